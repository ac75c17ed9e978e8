//! A conversation that the model refuses. Left alone, it would be sent again for ever, and the crab would be deaf.

use pagu_agent::{Agent, Status};
use pagu_llm::ModelError;
use pagu_protocol::{Event, text::one_line};

use crate::{
    Crab, Result,
    cycle::Talk,
    inbox::{self, Item, Unheard},
    journal::{self, Slot},
    life::Life,
};

/// Some servers answer an input that they cannot take with a fault of their own. It is suspected after so many failed
/// attempts, and left out once it has failed so often straight after an empty conversation did not. Words are never
/// set aside for a rate limit or a slow server, which also let only short requests through.
const FAILURES_TO_SUSPECT: u32 = 2;
const FAILURES_ALONE: u32 = 3;

impl Crab {
    /// Takes out of the cycle what the model refuses, a little more each time, and tells the owner. If the model
    /// refuses an empty conversation too, the fault is a key or a setting: then nothing is touched, and this fails.
    pub(crate) async fn set_aside(
        &self,
        life: &mut Life,
        mut talk: Talk,
        agent: &Agent,
        refusal: ModelError,
    ) -> Result<()> {
        let is_sound = std::mem::take(&mut life.model_is_sound);
        let is_fault = match refusal {
            // While nobody waits, backing off costs less than looking for the cause.
            ModelError::Fault(_) if self.db.read(inbox::newest)? > 0 => true,
            ModelError::Fault(_) | ModelError::Transient { retry_after: None, .. } => talk.conversation.has_images(),
            _ => false,
        };
        let is_suspect = is_fault && life.failures >= FAILURES_TO_SUSPECT;
        if !is_suspect && !matches!(refusal, ModelError::Refused(_) | ModelError::Overflow(_)) {
            return Err(refusal.into());
        }
        if !is_sound {
            let (usage, so_far) = (agent.sound_out().await?, (life.failed_alone, life.problem.clone()));
            life.replied(usage);
            if is_fault {
                // The server is up, so the waits grow no longer.
                (life.failures, (life.failed_alone, life.problem)) = (FAILURES_TO_SUSPECT, so_far);
            }
            // The fault may have been mended just now, so the conversation gets one more try as it is.
            life.model_is_sound = true;
            return self.save(life, []);
        }
        life.failed_alone += u32::from(is_fault);
        if is_fault && life.failed_alone < FAILURES_ALONE {
            return Err(refusal.into());
        }
        life.failed_alone = 0;
        let why = one_line(&refusal.to_string(), 300);
        self.journal.commit(|tx| {
            if talk.conversation.drop_images() {
                self.assignments()
                    .tell_owner(&format!("The model refused a picture, so I go on without seeing it: {why}"))?;
                return self.save_cycle(&talk, true);
            }
            let (cycle, mut in_hand) = (&talk.cycle, inbox::waiting(tx, 0, 2)?);
            in_hand.retain(|unheard| unheard.number <= cycle.heard);
            let answer = |text| self.journal.log(Event::Said { text, until: None, answers: cycle.answers.clone() });
            match &in_hand[..] {
                [Unheard { number, item, .. }] if talk.conversation.messages().len() == 1 => {
                    inbox::take_one(tx, *number)?;
                    let what = match item {
                        Item::Message(text) => format!("your message “{}”", one_line(text, 60)),
                        Item::File(path) => format!("the file {}", one_line(path, 200)),
                    };
                    answer(format!("I have set aside {what}, because the model refuses it: {why}"))?;
                    // Or it would come back in the next prompt, as something said lately.
                    Slot::Cleared.set(tx, &journal::last_seq(tx)?)?;
                }
                [] if cycle.owes_answer => answer(format!("The model refused to go on with that: {why}"))?,
                [] => self.journal.log(Event::Error { text: format!("the model refused this cycle: {why}") })?,
                _ => life.hears_singly = true,
            }
            self.assignments().abandon(cycle, &format!("the model refused it: {why}"))?;
            self.close_cycle(life, &talk, Status::Error)
        })
    }
}
