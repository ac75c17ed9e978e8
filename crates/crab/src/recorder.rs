//! Writes each step of the loop into the journal, in one transaction with the state after it.

use std::sync::{Mutex, PoisonError};

use pagu_agent::{AgentEvent, Conversation, RecordError, Recorder};
use pagu_llm::Reply;
use pagu_memory::{NewMemory, Source};
use pagu_protocol::{Activity, Event, Live, Message, ToolCall, ToolResult};
use rusqlite::Connection;
use serde::Deserialize;

use crate::{
    Crab, Result,
    inbox::{self, Item},
    journal,
    life::{Cycle, Life},
    thought::Thought,
    tools::activity,
};

const OWNER_IMPORTANCE: u8 = 7;

pub(crate) struct Scribe<'a> {
    crab: &'a Crab,
    life: Mutex<&'a mut Life>,
}

impl Recorder for Scribe<'_> {
    fn record(&self, event: &AgentEvent, now: &Conversation) -> Result<(), RecordError> {
        match event {
            AgentEvent::Text(text) => self.crab.tell(|crab| Live::Fragment { crab, text: text.to_string() }),
            AgentEvent::Ran { .. } | AgentEvent::Skipped { .. } | AgentEvent::Sub(_) => {}
            _ => self.crab.commit(|tx| {
                let life = &mut **self.life.lock().unwrap_or_else(PoisonError::into_inner);
                let Some(mut cycle) = life.cycle.clone() else { return Ok(()) };
                let entry = self.apply(tx, event, now, life, &mut cycle)?;
                life.cycle = Some(cycle);
                self.crab.save_cycle(life, now, entry)
            })?,
        }
        Ok(())
    }
}

impl<'a> Scribe<'a> {
    pub fn new(crab: &'a Crab, life: &'a mut Life) -> Self {
        Self { crab, life: Mutex::new(life) }
    }

    fn apply(
        &self,
        tx: &Connection,
        event: &AgentEvent,
        now: &Conversation,
        life: &mut Life,
        cycle: &mut Cycle,
    ) -> Result<Option<Event>> {
        Ok(match event {
            AgentEvent::Request(request) => {
                cycle.prompt = Some(journal::store_prompt(tx, self.crab.clock.now(), request)?);
                None
            }
            AgentEvent::Reply(reply) => self.replied(tx, reply, life, cycle)?,
            AgentEvent::ToolCall(ToolCall { id, name, arguments }) => {
                let activity = activity(name);
                cycle.has_read |= matches!(activity, Activity::Searching | Activity::Reading);
                Some(Event::ToolCall { id: id.clone(), name: name.clone(), arguments: arguments.clone(), activity })
            }
            AgentEvent::Waiting(call) => {
                cycle.owes_answer = false;
                cycle.listening_until = Some(self.crab.clock.now() + self.crab.config.life.reply_window.0);
                let text = Thought::parse(call.arguments["message"].as_str().unwrap_or_default()).text;
                Some(Event::Said { text, until: cycle.listening_until })
            }
            AgentEvent::ToolResult(result) => {
                if let Some(location) = destination(result, now) {
                    life.location = location;
                    self.crab.log(Event::Moved { location })?;
                }
                Some(Self::result_event(result))
            }
            AgentEvent::Warning(text) => Some(Event::Notice { text: text.to_string() }),
            _ => None,
        })
    }

    /// Only now has the model surely seen what the inbox gave it, so only now does that leave the inbox.
    fn replied(&self, tx: &Connection, reply: &Reply, life: &mut Life, cycle: &Cycle) -> Result<Option<Event>> {
        life.replied(reply.usage);
        for item in inbox::take(tx, cycle.heard)? {
            if let Item::Message(content) = item {
                let (kind, source, importance) = ("message".into(), Source::Owner, OWNER_IMPORTANCE);
                self.crab.vault.add(NewMemory { content, kind, source, importance, ..NewMemory::default() })?;
                life.importance += u32::from(importance);
            }
        }
        let text = Thought::parse(&reply.message.text).text;
        let is_remark = !text.is_empty() && !reply.message.calls.is_empty();
        Ok(is_remark.then_some(Event::Thought { text, importance: None, memory: None, prompt: cycle.prompt }))
    }

    pub fn result_event(ToolResult { call_id, name, ok, text, .. }: &ToolResult) -> Event {
        Event::ToolResult { id: call_id.clone(), name: name.clone(), ok: *ok, output: text.clone() }
    }
}

fn destination(result: &ToolResult, talk: &Conversation) -> Option<pagu_protocol::Location> {
    let mut calls = talk.messages().iter().rev().flat_map(|message| match message {
        Message::Assistant(turn) => turn.calls.as_slice(),
        _ => &[],
    });
    let call = calls.find(|call| call.id == result.call_id).filter(|call| result.ok && call.name == "move")?;
    Some(crate::tools::Move::deserialize(&call.arguments).ok()?.location)
}
