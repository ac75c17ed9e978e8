//! What only the owner decides. Claude Code asks them, whatever its allow rules say, or refuses if nobody is there.
//!
//! A command is judged by its words. That stops a model that means well, and is no sandbox.

use std::path::Path;

use anyhow::Result;

use super::{Visit, is_routine};

const ORDERS: &str = "OPERATOR.md";
const ON_ORDERS: &str = "Only the owner changes a crab's standing orders. `pagu proposal add` suggests a change, and \
                         `pagu hermit` shows them.";
const ON_ROUTINES: &str = "Only the owner sets up a routine, since it runs while nobody is watching.";
const ON_CALLS: &str = "Only the owner answers what a crab has asked.";
const ON_WORK: &str = "Only the resident session opens and closes work. A guest can use `pagu session log`.";

/// The decision and its reason, or nothing where Claude Code's own rules are enough.
pub(super) fn judge(visit: &Visit) -> Result<Option<(&'static str, &'static str)>> {
    let field = |name: &str| visit.input.tool_input[name].as_str();
    let reason = match (field("command"), field("file_path").or(field("notebook_path"))) {
        (Some(command), _) if only_takes_a_note(command) => None,
        (Some(command), _) => objection(visit, command)?,
        (None, Some(file)) => is_orders(visit, &visit.input.cwd.join(file)).then_some(ON_ORDERS),
        (None, None) => None,
    };
    let is_unattended =
        is_routine(visit.config) || ["bypassPermissions", "dontAsk"].contains(&visit.input.permission_mode.as_str());
    Ok(reason.map(|reason| (if is_unattended { "deny" } else { "ask" }, reason)))
}

/// A line of progress or a proposal may speak of the orders. With none of these marks, no other command rides along.
fn only_takes_a_note(command: &str) -> bool {
    ["pagu session log ", "pagu proposal add "].iter().any(|start| command.starts_with(start))
        && !command.contains([';', '&', '|', '<', '>', '$', '`', '(', '\n'])
}

fn objection(visit: &Visit, command: &str) -> Result<Option<&'static str>> {
    let words = Vec::from_iter(command.split(|letter: char| !letter.is_alphanumeric() && !"-_.".contains(letter)));
    let has = |word: &str| words.iter().any(|found| found.eq_ignore_ascii_case(word));
    let runs = |verb: &str, what: &str| has("pagu") && is_subcommand(&words, verb, what);
    let starts_jobs = runs("cron", "approve") || runs("cron", "resume") || runs("import", "--confirm");
    let changes_runs = runs("hermit", "hatch") && (has("--may") || has("--runs-per-day")) || runs("cron", "edit");
    if starts_jobs || changes_runs || runs("cron", "add") && has("--claude") {
        return Ok(Some(ON_ROUTINES));
    } else if runs("approval", "approve") || runs("brief", "--answer") {
        return Ok(Some(ON_CALLS));
    } else if runs("proposal", "accept") || has(ORDERS) && has("crabs") {
        return Ok(Some(ON_ORDERS));
    }
    let is_on_orders = has(ORDERS) || runs("hermit", "hatch") && has("--orders");
    let is_on_work = runs("session", "open") || runs("session", "close") || runs("hermit", "release");
    // Finding the crab costs more than all the rest, and nearly every command stops short of it.
    let crab = if is_on_orders || is_on_work { visit.crab()? } else { None };
    Ok(match crab {
        Some(_) if is_on_orders => Some(ON_ORDERS),
        Some(crab) if !visit.resides(&crab)? => Some(ON_WORK),
        // What the turn has cost so far belongs to the work that is open now.
        Some(_) => visit.settle().map(|()| None)?,
        None => None,
    })
}

/// `--json`, `--crab ID` and `--set KEY=VALUE` may stand between the two.
fn is_subcommand(words: &[&str], verb: &str, what: &str) -> bool {
    words.split(|word| *word == verb).skip(1).any(|after| {
        let mut after = after.iter().filter(|word| !word.is_empty()).take(8);
        after.next().is_some_and(|next| *next == what || next.starts_with("--") && after.any(|word| *word == what))
    })
}

fn is_orders(visit: &Visit, file: &Path) -> bool {
    let crabs = visit.config.home.crabs().canonicalize().ok();
    let names_them = |file: &Path| {
        let above = || file.parent()?.canonicalize().ok()?.parent().map(Path::to_owned);
        file.file_name().is_some_and(|name| name.eq_ignore_ascii_case(ORDERS)) && crabs.is_some() && above() == crabs
    };
    names_them(file) || file.canonicalize().is_ok_and(|target| names_them(&target))
}
