//! Everything that the loop knows, as plain data.

use pagu_llm::Reply;
use pagu_protocol::{Message, ToolCall, ToolResult, Usage};
use pagu_runtime::{Tasks, Transcript};
use pagu_tools::{Output, Role, ToolState};
use serde::{Deserialize, Serialize};

use crate::{compaction::Room, guards::Guards};

pub(crate) const INTERRUPTED: &str = "this call was interrupted before it finished. \
    It may have had some of its effects, so check before you run it again.";
const NEVER_STARTED: &str = "this call did not run: the work was interrupted before it began.";

/// The messages so far and all the state of the loop. Stored and loaded again, it carries on where it was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub(crate) messages: Vec<Message>,
    pub(crate) state: State,
}

/// Its size does not grow with the conversation, so it can be stored after every step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    pub usage: Usage,
    pub rounds: u32,
    /// Where the user's latest words are, as opposed to a guard's.
    pub latest: usize,
    /// Calls whose intent is recorded and whose result is not.
    pub started: Vec<String>,
    /// Calls whose result will come from outside.
    pub waiting: Vec<String>,
    /// The earlier pieces of an answer that the output limit cut.
    pub unfinished: String,
    pub tools: ToolState,
    pub guards: Guards,
    pub room: Room,
}

impl Conversation {
    /// A conversation that opens with `task`.
    pub fn new(task: impl Into<String>) -> Self {
        Self { messages: vec![Message::user(task)], state: State::default() }
    }

    /// As the task's last step left it.
    pub fn load(tasks: &Tasks, task: &str) -> pagu_runtime::Result<(Self, Transcript)> {
        let transcript = tasks.transcript(task);
        Ok((Self { messages: transcript.load()?, state: tasks.saved(task)?.unwrap_or_default() }, transcript))
    }

    /// Stores what has been added. `is_rewritten` is for a change to earlier messages.
    pub fn store(&self, transcript: &Transcript, is_rewritten: bool) -> pagu_runtime::Result<()> {
        if is_rewritten { transcript.replace(&self.messages) } else { transcript.append(&self.messages) }?;
        transcript.save(&self.state)
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// What its model calls used, those of summaries and sub-agents included.
    pub fn usage(&self) -> Usage {
        self.state.usage
    }

    /// How many replies the model has given.
    pub fn rounds(&self) -> u32 {
        self.state.rounds
    }

    /// Whether every call has its result, so that a message can follow.
    pub fn can_hear(&self) -> bool {
        self.open_calls().next().is_none()
    }

    /// Adds a message. Unless [`Self::can_hear`], the open calls are first closed as interrupted.
    pub fn push(&mut self, message: Message) {
        for call in self.open_calls().cloned().collect::<Vec<_>>() {
            let why = if self.state.started.contains(&call.id) { INTERRUPTED } else { NEVER_STARTED };
            self.add_result(&call, Role::Work, Output::error(why));
        }
        if matches!(message, Message::User { .. }) {
            self.state.latest = self.messages.len();
            self.state.unfinished.clear();
            self.state.guards = Guards::default();
            self.state.tools.end_skills();
        }
        self.messages.push(message);
    }

    /// The call whose result must come from outside.
    pub fn waiting(&self) -> Option<&ToolCall> {
        self.open_calls().find(|call| self.state.waiting.contains(&call.id))
    }

    /// Gives the waiting call its result, and returns that. Does nothing if no call is waiting.
    pub fn resolve(&mut self, output: Output) -> Option<ToolResult> {
        let call = self.waiting()?.clone();
        Some(self.add_result(&call, Role::Work, output))
    }

    #[doc(hidden)]
    pub fn has_images(&self) -> bool {
        self.messages.iter().any(|message| {
            matches!(message, Message::User { images, .. } | Message::Tool(ToolResult { images, .. }) if !images.is_empty())
        })
    }

    /// Puts a note in the place of every picture. False if there was none.
    pub fn drop_images(&mut self) -> bool {
        let mut had_any = false;
        for message in &mut self.messages {
            if let Message::User { text, images } | Message::Tool(ToolResult { text, images, .. }) = message
                && !std::mem::take(images).is_empty()
            {
                text.push_str("\n[pagu] The model refused the picture, so it is left out.");
                had_any = true;
            }
        }
        if had_any {
            self.state.room = Room::default();
        }
        had_any
    }

    /// Gives a new run its own rounds and usage, and a stopped model another chance.
    pub(crate) fn begin_run(&mut self) {
        (self.state.rounds, self.state.usage, self.state.room) = Default::default();
        self.state.guards.forgive();
    }

    /// The user's first and latest messages. Others may be a guard's words, or a model's summary.
    pub(crate) fn users_words(&self) -> impl Iterator<Item = &str> {
        let messages = [0, self.state.latest].into_iter().filter_map(|at| self.messages.get(at));
        messages.filter(|message| matches!(message, Message::User { .. })).map(Message::text)
    }

    /// The model's final words, once it has finished.
    pub(crate) fn answer(&self) -> Option<String> {
        match self.messages.last()? {
            Message::Assistant(turn) if turn.calls.is_empty() && !self.state.guards.was_cut_off() => {
                Some(format!("{}{}", self.state.unfinished, turn.text))
            }
            _ => None,
        }
    }

    pub(crate) fn open_calls(&self) -> impl Iterator<Item = &ToolCall> {
        let (calls, results) = last_exchange(&self.messages);
        calls.iter().filter(move |call| results.iter().all(|result| result.call_id != call.id))
    }

    pub(crate) fn add_reply(&mut self, reply: &Reply) {
        let turn = &reply.message;
        let cut_off = reply.cut_off && turn.calls.is_empty();
        self.state.usage += reply.usage;
        self.state.rounds += 1;
        self.state.guards.replied(cut_off);
        if cut_off {
            self.state.unfinished.push_str(&turn.text);
        } else if !turn.calls.is_empty() {
            self.state.unfinished.clear();
        }
        if !turn.text.is_empty() || !turn.calls.is_empty() {
            self.messages.push(Message::Assistant(turn.clone()));
        }
    }

    pub(crate) fn add_result(&mut self, call: &ToolCall, role: Role, output: Output) -> ToolResult {
        let result = output.into_result(call);
        self.state.started.retain(|id| *id != call.id);
        self.state.waiting.retain(|id| *id != call.id);
        self.messages.push(Message::Tool(result.clone()));
        self.state.guards.called(call, role, &result);
        if self.can_hear() {
            self.state.guards.round_ended();
        }
        result
    }
}

/// The calls of the last reply and the results that they have so far.
fn last_exchange(messages: &[Message]) -> (&[ToolCall], Vec<&ToolResult>) {
    let mut results = Vec::new();
    for message in messages.iter().rev() {
        match message {
            Message::Tool(result) => results.push(result),
            Message::Assistant(turn) => return (&turn.calls, results),
            Message::User { .. } => break,
        }
    }
    (&[], results)
}
