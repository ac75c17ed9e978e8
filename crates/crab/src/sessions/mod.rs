//! What a crab does for its owner over days: work sessions, and the tools and skills around them.
//!
//! The database is the truth. The Markdown files beside the box are copies of it, for people to read.

mod files;
mod hosted;
pub(crate) mod work;

pub use hosted::{Handover, crab_in};
use pagu_runtime::Scope;
use pagu_tools::{Output, Toolbox};
use rusqlite::{Connection, Params};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
pub use work::{Closing, QueuedTask, Session, SessionStatus};

use crate::{Action, BriefKind, Crab, Result, Run, journal::Slot, life::Life};

#[derive(Deserialize, JsonSchema)]
struct Progress {
    /// What you have just done or found.
    note: Option<String>,
    /// Replaces the steps of your plan.
    plan: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
struct Brief {
    kind: BriefKind,
}

#[derive(Deserialize, JsonSchema)]
struct AskLater {
    question: String,
}

#[derive(Deserialize, JsonSchema)]
struct ChangeSetting {
    /// Such as heartbeat, active_hours, language, timezone or model.
    key: String,
    value: String,
}

async fn ask_later(crab: Crab, _: Scope, AskLater { question }: AskLater) -> Result<Output> {
    crab.ask_in_brief(&question).map(|_| Output::ok("It is in your owner's next brief."))
}

async fn change_setting(crab: Crab, scope: Scope, ChangeSetting { key, value }: ChangeSetting) -> Result<Output> {
    if !scope.origin().is_owner() {
        return Ok(Output::error("only your owner can ask for that"));
    }
    crab.proposals()
        .propose_setting(&key, &value)
        .map(|it| Output::ok(format!("{} waits for your owner's yes.", it.id)))
}

async fn progress(crab: Crab, _: Scope, Progress { note, plan }: Progress) -> Result<Output> {
    crab.sessions().note_progress(note.as_deref(), plan).map(|_| Output::ok("Noted."))
}

async fn close(crab: Crab, _: Scope, closing: Closing) -> Result<Output> {
    if crab.sessions().open()?.is_none() {
        return Ok(Output::ok("No session is open."));
    }
    crab.sessions().close_after_cycle(closing).map(|()| Output::ok("Closed."))
}

async fn brief(crab: Crab, _: Scope, Brief { kind }: Brief) -> Result<Output> {
    crab.briefs().write(kind).map(Output::ok)
}

impl Crab {
    pub(crate) fn add_duty_tools(&self, tools: &mut Toolbox) {
        tools
            .add_on_demand(self.own("progress", "Note progress on your task, or set its plan.", progress))
            .add_on_demand(self.own("close_session", "Close your task, with what it taught you.", close))
            .add_on_demand(self.own("ask_later", "Put a question that can wait into your owner's brief.", ask_later))
            .add_on_demand(self.own("change_setting", "Change a setting that your owner asks you to.", change_setting))
            .add_on_demand(self.own("brief", "A short account of your work for your owner.", brief).reads_only());
    }

    /// Starts the owner's boot skill, once for each start of the driver.
    pub(crate) fn boot(&self, life: &Life) -> Result<()> {
        let Some(skill) = &self.config.duty.boot_skill else { return Ok(()) };
        self.db.write(|tx| {
            if Slot::Booted.get::<jiff::Timestamp>(tx)? != life.awake_since {
                self.start_skill(skill)?;
                Slot::Booted.set(tx, &life.awake_since)?;
            }
            Ok(())
        })
    }

    /// Starts the owner's shutdown skill, if there is one and the crab is not paused.
    pub fn start_shutdown(&self) -> Result<Option<Run>> {
        let is_paused: bool = self.db.read(|tx| Slot::Paused.get(tx))?;
        self.config.duty.shutdown_skill.as_ref().filter(|_| !is_paused).map(|skill| self.start_skill(skill)).transpose()
    }

    fn start_skill(&self, line: &str) -> Result<Run> {
        let (name, args) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        self.job_runs().start_action(Action::Skill { name: name.into(), args: args.into() })
    }
}

/// `S-007`, `prop-7` and `7` are all 7.
pub(crate) fn number_in(id: &str) -> u32 {
    id.rsplit('-').next().and_then(|number| number.trim().parse().ok()).unwrap_or_default()
}

pub(crate) fn first<T: DeserializeOwned>(tx: &Connection, query: &str, params: impl Params) -> Result<Option<T>> {
    Ok(crate::schedule::rows(tx, query, params)?.into_iter().next())
}
