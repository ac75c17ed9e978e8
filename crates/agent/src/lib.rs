//! One task: the loop, its history and its guards.
//!
//! [`Agent::round`] is the loop's body, and everything that thinks in pagu goes through it. All that it changes
//! lives in a [`Conversation`], which a [`Recorder`] can store after every step.

mod agent;
mod calls;
mod compaction;
mod control;
mod conversation;
mod events;
mod guards;
mod round;
mod run;
mod runs;
mod stream;
mod subagents;
mod task;
mod trajectory;

pub use agent::Agent;
pub use control::Permission;
pub use conversation::Conversation;
pub use events::{AgentError, AgentEvent, RecordError, Recorder, Round, Status};
pub use run::Outcome;
pub use runs::{Found, Run, RunLog, Runs};
pub use stream::{Event, Running};
pub use trajectory::{CallRecord, Quality, Score, Turn};
