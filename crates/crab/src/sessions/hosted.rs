//! What a crab hands to another agent that works in its project.

use std::path::Path;

use pagu_config::{Home, write_atomically};

use super::SessionStatus;
use crate::ProposalState;
use crate::{
    Crab, Error, Identity, Result, crab_ids,
    opening::MOST_ORDERS_BYTES,
    planted::without_planted,
    prompt::{data, fit, list},
};

// With their frame, the four parts stay under the 10,000 characters that Claude Code takes from a hook.
const ORDERS_BYTES: usize = 3_000;
const WORK_BYTES: usize = 2_000;
const KNOWLEDGE_BYTES: usize = 2_200;
const REPORT_BYTES: usize = 1_000;

/// Each part is bounded, and empty when there is nothing to say. All but the orders are framed as data.
pub struct Handover {
    pub orders: String,
    pub work: String,
    pub knowledge: String,
    pub report: String,
}

/// The crab whose project most closely holds this folder.
pub fn crab_in(home: &Home, folder: &Path) -> Result<Option<String>> {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let crabs = crab_ids(home)?.into_iter().rev().filter_map(|id| Some((Identity::load(home, &id).ok()?.project?, id)));
    let around = crabs.filter(|(project, _)| folder.starts_with(project));
    Ok(around.max_by_key(|(project, _)| project.as_os_str().len()).map(|(_, id)| id))
}

impl Crab {
    /// Writes `OPERATOR.md` only if it holds no orders yet, and says whether it now holds these.
    pub fn draft_orders(&self, text: &str) -> Result<bool> {
        let (text, old) = (text.trim(), self.prompts().orders()?);
        if text.len() > MOST_ORDERS_BYTES {
            return Err(Error::Invalid(format!("orders are at most {MOST_ORDERS_BYTES} bytes. Shorten them")));
        } else if old.is_empty() && !text.is_empty() {
            write_atomically(&self.folder().join("OPERATOR.md"), format!("{text}\n").as_bytes())?;
        }
        Ok(old.is_empty() || old == text)
    }

    pub fn handover(&self) -> Result<Handover> {
        let (closed, open): (Vec<_>, Vec<_>) = self.sessions().list(2)?.into_iter().partition(|it| it.closed.is_some());
        let work = open.first().map(|session| {
            let latest = session.progress.iter().rev().take(8).rev().map(|(_, line)| line);
            let (task, plan) = (fit(&session.task, 400), fit(&list(&session.plan, 100), 250));
            format!("{}: {task}\n{plan}\nLatest progress:\n{}", session.id, list(latest, 150))
        });
        let queued =
            self.sessions().queued_tasks()?.into_iter().map(|task| format!("\nQueued: {}", fit(&task.text, 100)));
        let waiting = self.proposals().list()?.into_iter().filter(|proposal| proposal.state == ProposalState::Proposed);
        let waiting = waiting.map(|it| format!("\n{} waits for the owner: {}", it.id, fit(&it.title, 60)));
        let work: String = work.into_iter().chain(waiting).chain(queued).collect();
        let report = closed.first().map(|session| {
            let closing = session.closing.clone().unwrap_or_default();
            let heading = if closing.status == SessionStatus::Completed { "It ended with" } else { "It stopped at" };
            let last = session.progress.last().map(|(_, line)| format!("{heading}: {}\n", fit(line, 300)));
            let lessons = closing.lessons.iter().map(|lesson| format!("Lesson: {lesson}"));
            format!("{}\n{}{}", session.summary(), last.unwrap_or_default(), list(lessons, 200))
        });
        let orders = self.prompts().orders()?;
        Ok(Handover {
            orders: self.prompts().manner()
                + &fit(&orders, ORDERS_BYTES)
                + if orders.len() > ORDERS_BYTES { "\n(Read the file for the rest.)" } else { "" },
            work: data("the work in hand", &fit(&without_planted(&work), WORK_BYTES)),
            knowledge: self.notes().compiled_now(KNOWLEDGE_BYTES)?,
            report: data("the last report", &fit(&without_planted(&report.unwrap_or_default()), REPORT_BYTES)),
        })
    }
}
