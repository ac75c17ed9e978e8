//! All that a crab carries from one step to the next, beside its tasks.

use std::time::Duration;

use jiff::Timestamp;
use pagu_protocol::{Location, State, Usage};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Life {
    pub state: State,
    pub location: Location,
    pub cycles: u64,

    /// Summed since the last reflection.
    pub importance: u32,
    pub cycles_since_plan: u32,
    pub project_ended: bool,
    pub cycles_only_reading: u32,
    pub repeating: bool,
    /// The model has refused several inputs together, so it gets them one by one until the inbox is empty.
    pub hears_singly: bool,
    /// The model's last answer was to an empty conversation, straight after it refused or failed on the cycle's.
    pub model_is_sound: bool,
    /// How often in a row the cycle's conversation has failed straight after such an answer.
    pub failed_alone: u32,

    /// When the driver that last moved this life started.
    pub awake_since: Timestamp,
    /// No cycle of its own has run since then.
    pub waking: bool,
    /// The newest inbox item that the crab has tried to attend to.
    pub attempted: i64,
    /// Holds back free thought.
    pub next_thought: Timestamp,
    /// Holds back all work, until a new input comes.
    pub next_attempt: Timestamp,
    /// Work that no rest has made up for yet.
    pub effort: Option<Effort>,
    pub rest: Option<Rest>,
    /// A digest of the settings and keys under which that rest began.
    pub rests_on: String,
    pub failures: u32,
    pub problem: Option<String>,
    /// The failure that the owner last heard of from work that nobody was waiting for.
    pub reported: Option<String>,
    /// The start of the last step that saved anything. A clock that shows less has been set back.
    pub stepped: Timestamp,
    pub tidied: Timestamp,
    /// When it last looked for old thoughts to sum up.
    pub slept: Timestamp,
}

impl Life {
    /// A model has answered, so whatever held the crab back is over.
    pub fn replied(&mut self, usage: Usage) {
        self.effort.get_or_insert_default().usage += usage;
        (self.failures, self.problem, self.reported, self.rest) = (0, None, None, None);
        (self.next_attempt, self.model_is_sound, self.failed_alone) = Default::default();
    }

    /// Ends the reflection or the plan under way, done or not, until it is next due.
    pub fn end_chore(&mut self) {
        match self.state {
            State::Reflecting => self.importance = 0,
            State::Planning => (self.cycles_since_plan, self.project_ended) = (0, false),
            _ => return,
        }
        self.state = State::Idle;
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Effort {
    pub usage: Usage,
    pub time: Duration,
}

/// Why a crab is not thinking. Without `until`, it rests until an input comes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rest {
    pub reason: String,
    pub until: Option<Timestamp>,
}
