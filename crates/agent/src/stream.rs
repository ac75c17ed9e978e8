//! A run in the background, watched as a stream of events.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::Stream;
use pagu_protocol::text::clip;
use serde::Serialize;
use serde_json::Value;
use tokio::{sync::mpsc, task::JoinHandle};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Agent, AgentEvent, Conversation, Outcome, RecordError, Recorder, Status};

const PREVIEW_CHARS: usize = 2_000;

/// What someone watching a run sees. `depth` is 0 for the agent itself and 1 or more for its sub-agents.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", content = "data", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A piece of the agent's reply, as it is generated.
    Text {
        text: String,
    },
    ToolCall {
        name: String,
        arguments: Value,
        depth: u32,
    },
    ToolResult {
        name: String,
        success: bool,
        preview: String,
        depth: u32,
    },
    ToolSkipped {
        name: String,
        reason: String,
        depth: u32,
    },
    /// The history was compacted, or a guard spoke to the model.
    Context {
        message: String,
    },
    Warn {
        message: String,
    },
}

impl Event {
    /// What a watcher should see of this step, if anything.
    pub fn of(event: &AgentEvent) -> Option<Self> {
        Self::at_depth(event, 0)
    }

    fn at_depth(event: &AgentEvent, depth: u32) -> Option<Self> {
        Some(match *event {
            AgentEvent::Text(text) if depth == 0 => Self::Text { text: text.into() },
            AgentEvent::ToolCall(call, _) => {
                Self::ToolCall { name: call.name.clone(), arguments: call.arguments.clone(), depth }
            }
            AgentEvent::Ran { call, output, .. } => {
                let preview = clip(&output.whole(), PREVIEW_CHARS).into();
                Self::ToolResult { name: call.name.clone(), success: output.ok, preview, depth }
            }
            AgentEvent::Skipped { call, reason } => {
                Self::ToolSkipped { name: call.name.clone(), reason: reason.into(), depth }
            }
            AgentEvent::Advice(advice) => {
                Self::Context { message: format!("told the model: {}", advice.trim_start_matches("[pagu] ")) }
            }
            AgentEvent::Compacted { before } => {
                Self::Context { message: format!("compacted a history of {} messages", before.len()) }
            }
            AgentEvent::Warning(message) => Self::Warn { message: message.into() },
            AgentEvent::Sub(event) => return Self::at_depth(event, depth + 1),
            _ => return None,
        })
    }
}

/// A run in the background: a [`Stream`] of its events. Dropping it cancels the run.
pub struct Running {
    events: mpsc::UnboundedReceiver<Event>,
    task: JoinHandle<Outcome>,
    cancel: DropGuard,
}

impl Running {
    /// The next event, or `None` once the run has ended.
    pub async fn event(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    /// Stops the model call or the tools in progress. The outcome's status will be `Cancelled`.
    pub fn cancel(&self) {
        self.cancel.token().cancel();
    }

    /// Waits for the end of the run.
    pub async fn outcome(self) -> Outcome {
        self.task.await.unwrap_or_else(|error| {
            Outcome::new(Status::Error, format!("the run crashed: {error}"), Vec::new(), &Conversation::default())
        })
    }
}

impl Stream for Running {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Event>> {
        self.events.poll_recv(context)
    }
}

impl Agent {
    /// Starts a task on the current Tokio runtime.
    pub fn start(&self, task: impl Into<String>) -> Running {
        self.start_recorded(Conversation::new(task), ())
    }

    /// Like [`Agent::start`], for any conversation and with a recorder.
    pub fn start_recorded(&self, mut conversation: Conversation, recorder: impl Recorder + 'static) -> Running {
        let (sender, events) = mpsc::unbounded_channel();
        let (agent, cancel) = (self.clone(), CancellationToken::new());
        let cancelled = cancel.clone().cancelled_owned();
        let run = async move { agent.resume(&mut conversation, &(&recorder, &Watcher(sender)), cancelled).await };
        Running { events, task: tokio::spawn(run), cancel: cancel.drop_guard() }
    }
}

struct Watcher(mpsc::UnboundedSender<Event>);

impl Recorder for Watcher {
    fn record(&self, event: &AgentEvent, _: &Conversation) -> Result<(), RecordError> {
        // A watcher that has left has also cancelled the run.
        Event::of(event).into_iter().for_each(|event| drop(self.0.send(event)));
        Ok(())
    }
}
