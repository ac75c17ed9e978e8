//! The owner breaking in: stopping work, starting the talk afresh, trying the model again.
//!
//! Only a step may change a life, so each of these leaves word for the next one.

use pagu_agent::Status;
use pagu_protocol::{Event, Message, State};
use rusqlite::Connection;
use serde::de::IgnoredAny;

use crate::{
    Crab, Result,
    cycle::{Cycle, Talk},
    journal::{self, Slot},
    life::Life,
    recorder::result_event,
};

/// A job that has not begun is not stopped, and a routine ends with its cycle.
const UNDER_WAY: &str = "(kind IN ('cycle', 'approved') OR data ->> 'outcome' = 'running')";
pub(crate) const STOPPED: &str = "the owner stopped it";

impl Crab {
    /// What a stop would end.
    pub fn under_way(&self) -> Result<Vec<String>> {
        let chore = match self.db.read(|tx| Slot::Life.get::<Life>(tx))?.state {
            State::Reflecting => Some("the reflection".into()),
            State::Planning => Some("the plan".into()),
            _ => None,
        };
        let tasks = self.runtime.tasks.select::<IgnoredAny>(&format!("ended IS NULL AND {UNDER_WAY}"), [])?;
        Ok(tasks.into_iter().map(|task| task.id).chain(chore).collect())
    }

    pub(crate) fn is_on_a_job(&self) -> Result<bool> {
        Ok(self.runtime.tasks.any(&format!("ended IS NULL AND kind != 'cycle' AND {UNDER_WAY}"), [])?)
    }

    /// What to tell an owner who says stop now.
    pub fn stop_words(&self) -> Result<String> {
        let tasks = self.under_way()?;
        Ok(if tasks.is_empty() { "Nothing was under way.".into() } else { format!("Stopped {}.", tasks.join(" and ")) })
    }

    pub(crate) fn ask_to_stop(&self, tx: &Connection) -> Result<()> {
        self.runtime.tasks.cancel(UNDER_WAY)?;
        Slot::Stop.set(tx, &true)
    }

    /// Whether a stop has yet to take its full effect.
    pub fn is_stopping(&self) -> Result<bool> {
        Ok(self.db.read(|tx| Slot::Stop.get(tx))? || self.runtime.tasks.any("ended IS NULL AND stopping", [])?)
    }

    /// Whether a driver should drop the step under way, which ends its model call or its command.
    pub fn must_drop_step(&self) -> Result<bool> {
        Ok(self.db.read(|tx| Slot::Stop.get(tx))? || self.obey_pause()? || self.must_ask_again()?)
    }

    /// Trying again ends a call to the model that hangs, and never a tool.
    fn must_ask_again(&self) -> Result<bool> {
        let is_in_tool = "SELECT (SELECT ifnull(max(seq), 0) FROM events WHERE type = 'tool_call')
                               > (SELECT ifnull(max(seq), 0) FROM events WHERE type = 'tool_result')";
        self.db.read(|tx| Ok(Slot::Retry.get(tx)? && !tx.query_row(is_in_tool, [], |row| row.get::<_, bool>(0))?))
    }

    /// A command stands still for a pause, and goes on after it. Says whether the work must be dropped instead, to be
    /// taken up again from its last step.
    pub(crate) fn obey_pause(&self) -> Result<bool> {
        let is_paused = self.is_paused()?;
        Ok(!self.runtime.hold.set(is_paused) && is_paused)
    }

    /// Ends the wait after a failure of the model, or for one that does not answer.
    pub fn retry(&self) -> Result<()> {
        self.journal.change(|tx| Slot::Retry.set(tx, &true))
    }

    /// Leaves what has been said so far out of later prompts. Memories and the journal stay.
    pub fn clear_talk(&self) -> Result<()> {
        self.journal.change(|tx| Slot::Cleared.set(tx, &journal::last_seq(tx)?))
    }

    pub(crate) fn heed_owner(&self, life: &mut Life) -> Result<()> {
        if !self.db.read(|tx| Ok::<bool, crate::Error>(Slot::Stop.get(tx)? || Slot::Retry.get(tx)?))? {
            return Ok(());
        }
        self.journal.commit(|tx| {
            if Slot::Retry.get(tx)? {
                (life.next_attempt, life.failures, life.problem) = Default::default();
            }
            if Slot::Stop.get(tx)? {
                life.end_chore();
                self.projects().stop_all()?;
                for task in self.runtime.tasks.select::<Cycle>("kind = 'cycle' AND ended IS NULL AND stopping", [])? {
                    self.in_task(&task.id).stop_cycle(tx, life, self.talk(task.data)?)?;
                }
            }
            Slot::Stop.clear(tx).and(Slot::Retry.clear(tx)).and_then(|()| self.save(life, []))
        })
    }

    fn stop_cycle(&self, tx: &Connection, life: &mut Life, mut talk: Talk) -> Result<()> {
        // The model was at work on what the cycle had heard, so that is over, and is remembered. A message that
        // waits for a cap or a failing model has not been begun.
        if life.state != State::Resting {
            self.keep_heard(tx, life, &talk.cycle, "(Stopped by the owner, so not to be done.) ")?;
            // Whoever waits for an answer gets one, and no later prompt shows the request as still open.
            if !talk.cycle.answers.is_empty() {
                let (text, answers) = ("Stopped. I will not go on with that.".into(), talk.cycle.answers.clone());
                self.journal.log(Event::Said { text, until: None, answers })?;
            }
        }
        // A message closes the open calls, so that each has its result in the journal.
        let before = talk.conversation.messages().len();
        talk.conversation.push(Message::user(""));
        for message in &talk.conversation.messages()[before..] {
            if let Message::Tool(result) = message {
                self.journal.log(result_event(result))?;
            }
        }
        if talk.cycle.listening_until.is_some() {
            self.journal.log(Event::ReplyWindowClosed { answered: false })?;
        }
        self.journal.log(Event::Notice { text: format!("{} was stopped by the owner", talk.cycle.task()) })?;
        self.assignments().abandon(&talk.cycle, STOPPED)?;
        let state = life.state;
        self.close_cycle(life, &talk, Status::Cancelled)?;
        life.state = if state == State::Resting { state } else { life.state };
        Ok(())
    }
}
