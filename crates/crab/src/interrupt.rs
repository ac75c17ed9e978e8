//! The owner breaking in: stopping a cycle, starting the talk afresh, trying the model again.

use pagu_agent::Conversation;
use pagu_protocol::{Event, Message};
use serde::{Deserialize, Serialize};

use crate::{
    Crab, Result, inbox,
    journal::{self, Slot},
    life::Life,
    recorder::Scribe,
};

/// Only a step may change a life, so a wish waits for the next one.
#[derive(Serialize, Deserialize)]
enum Wish {
    /// Up to this inbox item.
    Stop(i64),
    Retry,
}

impl Crab {
    /// Ends the cycle under way, kills its command, and withdraws what the crab has not answered yet.
    pub fn interrupt(&self) -> Result<()> {
        self.change(|tx| Slot::Wish.set(tx, &Wish::Stop(inbox::newest(tx)?)))
    }

    /// Ends the wait after a failure of the model.
    pub fn retry(&self) -> Result<()> {
        self.change(|tx| if self.is_interrupted()? { Ok(()) } else { Slot::Wish.set(tx, &Wish::Retry) })
    }

    /// Leaves what has been said so far out of later prompts. Memories and the journal stay.
    pub fn clear_talk(&self) -> Result<()> {
        self.change(|tx| Slot::Cleared.set(tx, &journal::last_seq(tx)?))
    }

    /// Whether a driver should drop the step under way.
    pub fn is_interrupted(&self) -> Result<bool> {
        Ok(matches!(self.db.read(|tx| Slot::Wish.get(tx))?, Some(Wish::Stop(_))))
    }

    /// Whether a message or file has yet to reach the model.
    pub fn has_unheard(&self) -> Result<bool> {
        Ok(self.db.read(inbox::newest)? > 0)
    }

    /// Whether the crab is at work on something that its owner sent.
    pub fn is_answering(&self) -> Result<bool> {
        let life: Life = self.db.read(|tx| Slot::Life.get(tx))?;
        Ok(life.cycle.is_some_and(|cycle| cycle.serves_owner() && cycle.listening_until.is_none()))
    }

    pub(crate) fn heed_wish(&self, life: &mut Life) -> Result<()> {
        if self.db.read(|tx| Slot::Wish.get::<Option<Wish>>(tx))?.is_none() {
            return Ok(());
        }
        self.commit(|tx| {
            match Slot::Wish.get(tx)? {
                Some(Wish::Stop(up_to)) => {
                    inbox::take(tx, up_to)?;
                    self.log(Event::Notice { text: "interrupted by the owner".into() })?;
                    self.stop_cycle(life, Slot::Conversation.get(tx)?)?;
                }
                _ => (life.next_attempt, life.failures, life.problem) = Default::default(),
            }
            Slot::Wish.clear(tx).and_then(|()| self.save(life, []))
        })
    }

    fn stop_cycle(&self, life: &mut Life, mut talk: Conversation) -> Result<()> {
        let Some(cycle) = life.cycle.take() else { return Ok(()) };
        // A message closes the open calls, so that each has its result in the journal.
        let before = talk.messages().len();
        talk.push(Message::user(""));
        for message in &talk.messages()[before..] {
            if let Message::Tool(result) = message {
                self.log(Scribe::result_event(result))?;
            }
        }
        if cycle.listening_until.is_some() {
            self.log(Event::ReplyWindowClosed { answered: false })?;
        }
        self.abandon_assignment(&cycle, "it was interrupted")?;
        self.close_cycle(life, &talk)
    }
}
