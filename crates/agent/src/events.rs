//! What the loop tells the world.

use std::time::Duration;

use pagu_llm::{ModelError, Reply, Request};
use pagu_protocol::{Message, ToolCall, ToolResult};
use pagu_tools::{Output, Role};
use serde::{Deserialize, Serialize};

use crate::{Conversation, Outcome, Turn};

/// One step of the loop, reported after it has changed the conversation.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum AgentEvent<'a> {
    /// A run begins. Only [`crate::Agent::resume`] and its callers report this, `Turn` and `Finished`.
    Started,
    /// About to be sent.
    Request(&'a Request<'a>),
    /// A piece of the reply, as it is generated.
    Text(&'a str),
    Reply(&'a Reply),
    /// About to run. A call made through `use_tool` appears as the tool behind it.
    ToolCall(&'a ToolCall, Role),
    /// The call was not allowed. Its result follows and says the same to the model.
    Skipped {
        call: &'a ToolCall,
        reason: &'a str,
    },
    /// The call has ended. Its result joins the conversation once those before it have.
    Ran {
        call: &'a ToolCall,
        output: &'a Output,
        took: Duration,
    },
    /// The call's result will come from outside, through [`Conversation::resolve`].
    Waiting(&'a ToolCall),
    ToolResult(&'a ToolResult),
    /// A guard spoke to the model.
    Advice(&'a str),
    /// The history was rewritten to fit the context window. `before` is all of it as it was.
    Compacted {
        before: &'a [Message],
    },
    Warning(&'a str),
    /// A step of a sub-agent, which changes nothing in this conversation.
    Sub(&'a AgentEvent<'a>),
    /// The record of one reply and its calls.
    Turn(&'a Turn),
    Finished(&'a Outcome),
}

pub type RecordError = Box<dyn std::error::Error + Send + Sync>;

/// Hears each step together with the state after it, so that both can be stored in one transaction.
/// An error stops the round before anything else runs.
pub trait Recorder: Send + Sync {
    fn record(&self, event: &AgentEvent, now: &Conversation) -> Result<(), RecordError>;
}

/// Records nothing.
impl Recorder for () {
    fn record(&self, _: &AgentEvent, _: &Conversation) -> Result<(), RecordError> {
        Ok(())
    }
}

impl<A: Recorder + ?Sized, B: Recorder + ?Sized> Recorder for (&A, &B) {
    fn record(&self, event: &AgentEvent, now: &Conversation) -> Result<(), RecordError> {
        self.0.record(event, now)?;
        self.1.record(event, now)
    }
}

/// Where a conversation stands after a round.
#[derive(Clone, Debug, PartialEq)]
pub enum Round {
    Continue,
    /// A call's result must come from outside.
    Waiting,
    Done(String),
    Stopped(Status),
}

/// How a run ended. Only the runtime sets it, never the model's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Done,
    MaxRounds,
    Loop,
    Budget,
    Error,
    Cancelled,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::MaxRounds => "max_rounds",
            Self::Loop => "loop",
            Self::Budget => "budget",
            Self::Error => "error",
            Self::Cancelled => "cancelled",
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    /// The conversation is intact, and the round can be tried again.
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("cannot record the run: {0}")]
    Record(#[from] RecordError),
}
