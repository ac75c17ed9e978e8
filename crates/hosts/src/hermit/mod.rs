//! Claude Code in a project that has a crab: the digest, who is resident, the guard on the orders, and costs.

mod costs;
mod guard;
mod residence;

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use pagu_config::Config;
use pagu_crab::{Crab, ROUTINE_VARIABLE, crab_in};
use pagu_protocol::SystemClock;
use pagu_store::Db;
use serde::Deserialize;
use serde_json::{Value, json};

use self::residence::Residence;

const SCHEMA: &str = "
    CREATE TABLE residents (crab TEXT PRIMARY KEY, session TEXT NOT NULL, pid INTEGER, seen INTEGER NOT NULL);
    CREATE TABLE billed (transcript TEXT PRIMARY KEY, bytes INTEGER NOT NULL, seen INTEGER NOT NULL) WITHOUT ROWID;
";
const RESIDENT: &str = "This session is the resident: it opens and closes work, and its turns count towards that work.";
const GUEST: &str =
    "This session is a guest: it may log progress, and leaves opening and closing work to the resident.";
const ROUTINE: &str = "This session is a routine, and nobody is watching. It is a guest: it may log progress and \
                       propose. Your last message is sent to the owner.";

/// What Claude Code gives a hook.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    hook_event_name: String,
    session_id: String,
    cwd: PathBuf,
    transcript_path: Option<PathBuf>,
    agent_transcript_path: Option<PathBuf>,
    permission_mode: String,
    tool_input: Value,
    tool_use_id: Option<String>,
}

/// One hook of one session.
struct Visit<'a> {
    config: &'a Config,
    input: Input,
}

/// The answer to one of Claude Code's hooks, if it needs one.
pub fn hook(config: &Config, input: &str) -> Result<Option<Value>> {
    let mut fields = crate::hook::Input::parse(input.as_bytes())?.0;
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    let visit = Visit { config, input: serde_json::from_value(fields).context("the input is not a hook's JSON")? };
    let event = visit.input.hook_event_name.as_str();
    let answer = match event {
        "SessionStart" => visit.start()?.map(|digest| json!({"hookEventName": event, "additionalContext": digest})),
        "PreToolUse" => guard::judge(&visit)?.map(|(decision, why)| {
            json!({"hookEventName": event, "permissionDecision": decision, "permissionDecisionReason": why})
        }),
        // A routine is booked from its own answer, with or without this plugin.
        "Stop" | "SubagentStop" | "SessionEnd" if !is_routine(config) => visit.settle().map(|()| None)?,
        _ => None,
    };
    Ok(answer.map(|answer| json!({"hookSpecificOutput": answer})))
}

/// What a session in the crab's project starts with, but for its own role.
pub fn digest(crab: &Crab) -> Result<String> {
    let (handover, identity) = (crab.handover()?, crab.identity());
    let parts = [
        ("Standing orders from the owner", handover.orders),
        ("Current work", handover.work),
        ("Compiled knowledge", handover.knowledge),
        ("Last report", handover.report),
    ];
    let parts =
        parts.iter().filter(|(_, text)| !text.is_empty()).map(|(title, text)| format!("\n\n## {title}\n{text}"));
    Ok(format!(
        "# Digest from pagu\n{} (crab `{}`) keeps the record of this project. Its orders are OPERATOR.md in {}. \
         Notes in box/compiled/ there become its compiled knowledge.{}",
        identity.name,
        identity.id,
        crab.folder().display(),
        parts.collect::<String>()
    ))
}

/// The session of Claude Code's that is resident in the crab's project.
pub fn resident(crab: &Crab) -> Result<Option<String>> {
    Residence::of(crab)?.holder()
}

/// Lets the next session that acts become resident.
pub fn release(crab: &Crab) -> Result<()> {
    Residence::of(crab)?.leave(None)
}

/// Whether this process was started by a routine, and so not by the owner.
pub fn is_routine(config: &Config) -> bool {
    config.variable(ROUTINE_VARIABLE).is_some()
}

impl Visit<'_> {
    /// A session's working folder follows its `cd`; its project does not.
    fn crab(&self) -> Result<Option<Crab>> {
        let project = self.config.variable("CLAUDE_PROJECT_DIR").map(|folder| Path::new(folder.expose()));
        let id = crab_in(&self.config.home, project.unwrap_or(&self.input.cwd))?;
        Ok(id.map(|id| Crab::open(self.config, &id, Arc::new(SystemClock))).transpose()?)
    }

    /// Whether this session is resident, which it becomes if no other is.
    fn resides(&self, crab: &Crab) -> Result<bool> {
        let pid = self.config.variable("CLAUDE_PID").and_then(|pid| pid.expose().parse().ok());
        Ok(!is_routine(self.config) && Residence::of(crab)?.claim(&self.input.session_id, pid)?)
    }

    /// The skills run `pagu`. Claude Code puts a plugin's `bin` on the `PATH` only if its path is plain.
    fn put_on_path(&self) -> Option<()> {
        let [script, plugin] = ["CLAUDE_ENV_FILE", "CLAUDE_PLUGIN_ROOT"].map(|name| self.config.variable(name));
        let bin = Some(Path::new(plugin?.expose()).join("bin")).filter(|bin| bin.is_dir())?;
        let mut script = File::options().create(true).append(true).open(script?.expose()).ok()?;
        writeln!(script, "export PATH={}:\"$PATH\"", crate::connect::quoted(&bin)).ok()
    }

    fn start(&self) -> Result<Option<String>> {
        self.put_on_path();
        let Some(crab) = self.crab()? else { return Ok(None) };
        crab.warn_of_planted_orders()?;
        let role = match self.resides(&crab)? {
            true => RESIDENT,
            false if is_routine(self.config) => ROUTINE,
            false => GUEST,
        };
        Ok(Some(format!("{}\n\n{role}", digest(&crab)?)))
    }

    fn settle(&self) -> Result<()> {
        let (crab, is_leaving) = (self.crab()?, self.input.hook_event_name == "SessionEnd");
        let host = match &crab {
            // This comes first, since Claude Code cuts a session's last hook short.
            Some(crab) if is_leaving => Residence::of(crab)?.leave(Some(&self.input.session_id)).map(|()| None)?,
            Some(crab) if self.resides(crab)? => Some(crab),
            _ => None,
        };
        let transcript = self.input.agent_transcript_path.as_ref().or(self.input.transcript_path.as_ref());
        let Some(transcript) = transcript else { return Ok(()) };
        if let Some(call) = &self.input.tool_use_id {
            costs::wait_for_call(transcript, call)?;
        }
        let turn = costs::book(self.config, transcript, crab.as_ref().map(|crab| &crab.identity().id))?;
        let Some(crab) = host else { return Ok(()) };
        let project = crab.identity().project.clone().unwrap_or_default();
        let named = turn.changed.iter().map(|path| path.strip_prefix(&project).unwrap_or(path).display().to_string());
        Ok(crab.sessions().count_hosted_turn(turn.usage, &named.collect::<Vec<_>>())?)
    }
}

fn database(config: &Config) -> Result<Db> {
    let db = Db::open(&config.home.database())?;
    db.migrate("hermit", &[SCHEMA])?;
    Ok(db)
}
