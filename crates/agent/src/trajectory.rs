//! The runtime's own record of a run, turn by turn, and its score.

use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use pagu_config::AgentSettings;
use pagu_protocol::{Usage, text::clip};
use pagu_tools::Role;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    AgentEvent, Conversation, RecordError, Recorder, Status,
    compaction::{shorten, shorten_strings},
};

/// One reply and its calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub at: Timestamp,
    /// The start of the reply.
    pub text: String,
    pub usage: Usage,
    pub calls: Vec<CallRecord>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallRecord {
    pub id: String,
    pub name: String,
    #[serde(default)]
    pub role: Role,
    /// With long texts shortened.
    pub arguments: Value,
    pub ok: bool,
    /// An excerpt of the output, or of the error.
    pub output: String,
    pub duration_ms: u64,
    /// What the sub-agent called, if this call started one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<CallRecord>,
}

impl Turn {
    /// 1 if its calls mostly worked, −1 if they mostly failed, else 0. A command counts double.
    pub fn score(&self) -> i32 {
        let weight = |call: &CallRecord| match call.role {
            Role::Notes => 0,
            Role::Command => 2,
            _ => 1,
        };
        self.calls.iter().map(|call| if call.ok { weight(call) } else { -weight(call) }).sum::<i32>().signum()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Score {
    /// From −1 (stopped) to 3 (done with no failed turn).
    pub run_score: i32,
    pub quality: Quality,
    pub turn_scores: Vec<i32>,
    /// The mean of the turns' scores.
    pub aggregate_score: f64,
    pub tool_success_rate: f64,
    /// Turns that scored −1.
    pub mid_run_failures: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Quality {
    Clean,
    Noisy,
    Failed,
}

impl Score {
    pub fn of(turns: &[Turn], status: Status) -> Self {
        let turn_scores: Vec<_> = turns.iter().map(Turn::score).collect();
        let failures = turn_scores.iter().filter(|score| **score < 0).count();
        let scored = turn_scores.iter().filter(|score| **score != 0).count();
        let run_score = match status {
            Status::Done if turns.is_empty() => 0,
            Status::Done if failures == 0 => 3,
            Status::Done if failures * 5 <= scored => 2,
            Status::Done => 1,
            _ => -1,
        };
        let quality = match run_score {
            ..=0 => Quality::Failed,
            1 if failures * 5 > turns.len() * 2 => Quality::Noisy,
            _ => Quality::Clean,
        };
        let calls = || turns.iter().flat_map(|turn| &turn.calls);
        let (all, worked) = (calls().count(), calls().filter(|call| call.ok).count());
        Self {
            run_score,
            quality,
            aggregate_score: f64::from(turn_scores.iter().sum::<i32>()) / turns.len().max(1) as f64,
            tool_success_rate: if all == 0 { 1.0 } else { worked as f64 / all as f64 },
            mid_run_failures: failures,
            turn_scores,
        }
    }
}

/// How many characters a record keeps.
#[derive(Clone, Copy)]
pub(crate) struct Excerpts {
    output: usize,
    reply: usize,
}

impl From<&AgentSettings> for Excerpts {
    fn from(settings: &AgentSettings) -> Self {
        Self { output: settings.preview_chars, reply: settings.response_chars }
    }
}

/// Builds the record of the turn in progress.
pub(crate) struct Tally {
    excerpts: Excerpts,
    turn: Mutex<Option<Turn>>,
    /// What a running sub-agent has used, which reaches the conversation only if it ends.
    delegated: Mutex<Usage>,
}

impl Tally {
    pub fn new(excerpts: Excerpts) -> Self {
        Self { excerpts, turn: Mutex::default(), delegated: Mutex::default() }
    }

    pub fn turn(&self) -> MutexGuard<'_, Option<Turn>> {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn delegated(&self) -> MutexGuard<'_, Usage> {
        self.delegated.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, event: &AgentEvent, calls: &mut Vec<CallRecord>) {
        let (call, ok, text, took) = match *event {
            AgentEvent::ToolCall(call, role) => {
                let (id, name, mut arguments) = (call.id.clone(), call.name.clone(), call.arguments.clone());
                shorten_strings(&mut arguments, self.excerpts.reply);
                return calls.push(CallRecord {
                    id,
                    name,
                    role,
                    arguments,
                    output: "interrupted".into(),
                    ..Default::default()
                });
            }
            // A sub-agent runs alone, so its steps belong to the latest call.
            AgentEvent::Sub(event) => return calls.last_mut().map_or((), |task| self.note(event, &mut task.calls)),
            AgentEvent::Reply(reply) => return *self.delegated() += reply.usage,
            AgentEvent::Ran { call, output, took } => (call, output.ok, output.whole(), took),
            AgentEvent::Skipped { call, reason } => (call, false, reason.into(), Default::default()),
            _ => return,
        };
        if let Some(record) = calls.iter_mut().rfind(|record| record.id == call.id) {
            (record.ok, record.duration_ms) = (ok, took.as_millis() as u64);
            record.output = if ok { clip(&text, self.excerpts.output).into() } else { text };
            // The cause of a failure, such as an exit code, is as often at its end as at its start.
            shorten(&mut record.output, self.excerpts.output.max(self.excerpts.reply));
        }
    }
}

impl Recorder for Tally {
    fn record(&self, event: &AgentEvent, _: &Conversation) -> Result<(), RecordError> {
        let mut turn = self.turn();
        match event {
            AgentEvent::Reply(reply) => {
                let text = clip(&reply.message.text, self.excerpts.reply).into();
                *turn = Some(Turn { text, usage: reply.usage, ..Turn::default() });
            }
            AgentEvent::ToolResult(_) => *self.delegated() = Usage::default(),
            AgentEvent::ToolCall(..) => self.note(event, &mut turn.get_or_insert_default().calls),
            _ => turn.iter_mut().for_each(|turn| self.note(event, &mut turn.calls)),
        }
        Ok(())
    }
}
