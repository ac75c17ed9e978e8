//! Noticing that a model is stuck. Guards only watch; the loop asks them for advice and for a verdict.

use std::{
    collections::VecDeque,
    hash::{DefaultHasher, Hash, Hasher},
};

use pagu_protocol::{ToolCall, ToolResult};
use pagu_tools::Role;
use serde::{Deserialize, Serialize};

use crate::Status;

/// How many different calls are remembered, and so the longest cycle that is noticed.
const REMEMBERED_CALLS: usize = 64;
const IDLE_ROUNDS_TO_WARN: u32 = 3;
const IDLE_ROUNDS_TO_STOP: u32 = 6;
const FAILURES_TO_RETHINK: u32 = 3;
const MAX_RETHINKS: u32 = 3;
const CUT_OFFS_TO_STOP: u32 = 4;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Guards {
    seen: VecDeque<u64>,
    this_round: Novelty,
    idle_rounds: u32,
    failures: u32,
    rethinks: u32,
    cut_offs: u32,
    /// The model has been given the advice that its last reply earned.
    advised: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Novelty {
    /// New notes are not progress, or they would hide a loop between them; nor are they a repeat.
    #[default]
    Notes,
    Repeat,
    New,
}

impl Guards {
    pub fn replied(&mut self, cut_off: bool) {
        self.cut_offs = if cut_off { self.cut_offs + 1 } else { 0 };
        self.advised = false;
    }

    pub fn called(&mut self, call: &ToolCall, role: Role, result: &ToolResult) {
        let fingerprint = fingerprint(call, result);
        let is_repeat = self.seen.contains(&fingerprint);
        if !is_repeat {
            self.seen.push_front(fingerprint);
            self.seen.truncate(REMEMBERED_CALLS);
        }
        let counts = role != Role::Notes;
        self.this_round = self.this_round.max(match (is_repeat, counts) {
            (true, _) => Novelty::Repeat,
            (false, true) => Novelty::New,
            (false, false) => Novelty::Notes,
        });
        if counts {
            self.failures = if result.ok { 0 } else { self.failures + 1 };
        }
    }

    pub fn round_ended(&mut self) {
        match std::mem::take(&mut self.this_round) {
            Novelty::Notes => {}
            Novelty::Repeat => self.idle_rounds += 1,
            Novelty::New => self.idle_rounds = 0,
        }
    }

    pub fn forgive(&mut self) {
        (self.idle_rounds, self.cut_offs) = (0, self.cut_offs.min(1));
    }

    pub fn was_cut_off(&self) -> bool {
        self.cut_offs > 0
    }

    /// What the model should be told before its next reply.
    pub fn take_advice(&mut self, rethink: bool) -> Option<&'static str> {
        let advice = if std::mem::replace(&mut self.advised, true) {
            return None;
        } else if self.was_cut_off() {
            include_str!("../prompts/cut-off.md")
        } else if rethink && self.failures >= FAILURES_TO_RETHINK && self.rethinks < MAX_RETHINKS {
            (self.failures, self.rethinks) = (0, self.rethinks + 1);
            include_str!("../prompts/rethink.md")
        } else if self.idle_rounds >= IDLE_ROUNDS_TO_WARN {
            include_str!("../prompts/repeating.md")
        } else {
            return None;
        };
        Some(advice.trim_end())
    }

    pub fn verdict(&self) -> Option<Status> {
        let looping = (self.idle_rounds >= IDLE_ROUNDS_TO_STOP).then_some(Status::Loop);
        looping.or((self.cut_offs >= CUT_OFFS_TO_STOP).then_some(Status::Error))
    }
}

/// Equal for calls that asked the same and learnt the same. Numbers and switches are left out: a new limit or
/// timeout that changes nothing in the result is no progress.
fn fingerprint(call: &ToolCall, result: &ToolResult) -> u64 {
    let arguments = call.arguments.as_object().into_iter().flatten();
    let mut arguments: Vec<_> = arguments.filter(|(_, value)| !value.is_number() && !value.is_boolean()).collect();
    arguments.sort_by_key(|(name, _)| *name);
    let mut hasher = DefaultHasher::new();
    (&call.name, arguments, &result.text).hash(&mut hasher);
    result.images.iter().for_each(|image| image.base64.hash(&mut hasher));
    hasher.finish()
}
