//! Writes each step of a cycle into the journal, in one transaction with the state after it.

use std::sync::{
    Mutex, MutexGuard, PoisonError,
    atomic::{AtomicBool, Ordering},
};

use pagu_agent::{Agent, AgentEvent, Conversation, RecordError, Recorder};
use pagu_llm::Reply;
use pagu_memory::{NewMemory, Source};
use pagu_protocol::{Activity, Event, Live, Origin, ToolCall, ToolResult};
use pagu_runtime::Transcript;
use rusqlite::Connection;

use crate::{
    Crab, Result,
    cycle::Cycle,
    inbox::{self, Item, Unheard},
    journal::{self, Slot},
    life::Life,
    thought::Thought,
};

const OWNER_IMPORTANCE: u8 = 7;
const AGENT_IMPORTANCE: u8 = 5;

pub(crate) struct CycleRecorder<'a> {
    crab: &'a Crab,
    agent: &'a Agent,
    transcript: &'a Transcript,
    /// With whether a tool has been called.
    cycle: Mutex<(Cycle, bool)>,
    /// A later cycle has begun, and whoever waits for that one would take this one's words for its answer.
    pub is_overtaken: AtomicBool,
}

impl Recorder for CycleRecorder<'_> {
    fn record(&self, event: &AgentEvent, now: &Conversation) -> Result<(), RecordError> {
        match event {
            AgentEvent::Text(_) if self.is_overtaken.load(Ordering::Relaxed) => {}
            AgentEvent::Text(text) => self.crab.journal.tell(|crab| Live::Fragment { crab, text: text.to_string() }),
            AgentEvent::Ran { .. } | AgentEvent::Skipped { .. } | AgentEvent::Sub(_) => {}
            _ => self.crab.journal.commit(|tx| {
                let (cycle, is_calling) = &mut *self.cycle();
                *is_calling |= matches!(event, AgentEvent::ToolCall(..));
                self.apply(tx, event, cycle)?.map(|event| self.crab.journal.log(event)).transpose()?;
                self.crab.runtime.tasks.update(&cycle.task(), cycle)?;
                Ok(now.store(self.transcript, matches!(event, AgentEvent::Compacted { .. }))?)
            })?,
        }
        Ok(())
    }
}

impl<'a> CycleRecorder<'a> {
    pub fn new(crab: &'a Crab, agent: &'a Agent, cycle: Cycle, transcript: &'a Transcript) -> Self {
        Self { crab, agent, transcript, cycle: Mutex::new((cycle, false)), is_overtaken: false.into() }
    }

    pub fn into_cycle(self) -> Cycle {
        self.cycle.into_inner().unwrap_or_else(PoisonError::into_inner).0
    }

    /// The number of the cycle, if nobody waits for it, and it is in its tools or is a job's. A crab's own thought
    /// hears the message itself, after the reply that is under way.
    pub fn held_up(&self) -> Option<u64> {
        let (cycle, is_calling) = &*self.cycle();
        ((*is_calling || cycle.assignment.is_some()) && !cycle.has_heard()).then_some(cycle.number)
    }

    fn cycle(&self) -> MutexGuard<'_, (Cycle, bool)> {
        self.cycle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn apply(&self, tx: &Connection, event: &AgentEvent, cycle: &mut Cycle) -> Result<Option<Event>> {
        Ok(match event {
            AgentEvent::Request(request) => {
                cycle.prompt = Some(journal::store_prompt(tx, self.crab.clock.now(), request)?);
                None
            }
            AgentEvent::Reply(reply) => self.replied(tx, reply, cycle)?,
            AgentEvent::ToolCall(ToolCall { id, name, arguments }, _) => {
                let activity = self.agent.toolbox().activity(name);
                cycle.has_read |= matches!(activity, Activity::Searching | Activity::Reading);
                Some(Event::ToolCall { id: id.clone(), name: name.clone(), arguments: arguments.clone(), activity })
            }
            AgentEvent::Waiting(call) => {
                cycle.owes_answer = false;
                cycle.listening_until = Some(self.crab.clock.now() + self.crab.config.life.reply_window.0);
                let text = Thought::parse(call.arguments["message"].as_str().unwrap_or_default()).text;
                Some(Event::Said { text, until: cycle.listening_until, answers: cycle.answers.clone() })
            }
            AgentEvent::ToolResult(result) => Some(result_event(result)),
            AgentEvent::Warning(text) => Some(Event::Notice { text: text.to_string() }),
            _ => None,
        })
    }

    fn replied(&self, tx: &Connection, reply: &Reply, cycle: &Cycle) -> Result<Option<Event>> {
        let mut life: Life = Slot::Life.get(tx)?;
        life.replied(reply.usage);
        // Only now has the model surely seen what the inbox gave it, so only now does that leave the inbox.
        self.crab.keep_heard(tx, &mut life, cycle, "")?;
        Slot::Life.set(tx, &life)?;
        let text = Thought::parse(&reply.message.text).text;
        let is_remark = !text.is_empty() && !reply.message.calls.is_empty();
        Ok(is_remark.then_some(Event::Thought { text, importance: None, memory: None, prompt: cycle.prompt }))
    }
}

impl Crab {
    /// Moves the messages that a cycle has heard from the inbox to the vault, each under the name of its sender.
    pub(crate) fn keep_heard(&self, tx: &Connection, life: &mut Life, cycle: &Cycle, remark: &str) -> Result<()> {
        for Unheard { from, item, .. } in inbox::take(tx, cycle.heard)? {
            let Item::Message(content) = item else { continue };
            let content = match &from {
                Origin::Agent(_) => format!("{remark}{} said: {content}", crate::news::speaker(&from)),
                _ => format!("{remark}{content}"),
            };
            let (source, importance) = match from {
                Origin::Agent(name) => (Source::Host(name), AGENT_IMPORTANCE),
                _ => (Source::Owner, OWNER_IMPORTANCE),
            };
            self.vault.add(NewMemory {
                content,
                kind: "message".into(),
                source,
                importance,
                ..NewMemory::default()
            })?;
            life.importance += u32::from(importance);
        }
        Ok(())
    }
}

pub(crate) fn result_event(ToolResult { call_id, name, ok, text, .. }: &ToolResult) -> Event {
    Event::ToolResult { id: call_id.clone(), name: name.clone(), ok: *ok, output: text.clone() }
}
