use serde::{Deserialize, Serialize};

use crate::{Limit, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DutySettings {
    /// The most cycles that a crab gives to a task before it waits for its owner.
    pub session_cycles: u32,
    /// A work session closes by itself after this long without progress.
    pub session_idle: Span,
    /// A skill to follow when pagu starts, with any arguments after its name.
    pub boot_skill: Option<String>,
    /// A skill to follow on Ctrl-C or `SIGTERM`. It gets a minute, or until a second signal; the rest waits for the
    /// next start.
    pub shutdown_skill: Option<String>,
    /// How often a running pagu calls its doctor and tells the owner what is new, or `off`. It is read at the start.
    pub checkup: Limit<Span>,
    /// The language in which a crab speaks to its owner. pagu's own lines stay English.
    pub language: Option<String>,
    /// How readily a crab stops to ask: `conservative` before any step that was not named, `balanced`, or `autonomous`
    /// only when it is blocked.
    pub escalation: Escalation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Escalation {
    Conservative,
    Balanced,
    Autonomous,
}

impl Default for DutySettings {
    fn default() -> Self {
        Self {
            session_cycles: 5,
            session_idle: Span::seconds(12 * 3600),
            language: None,
            escalation: Escalation::Balanced,
            boot_skill: None,
            shutdown_skill: None,
            checkup: Limit::At(Span::days(7)),
        }
    }
}
