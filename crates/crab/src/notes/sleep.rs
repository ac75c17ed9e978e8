//! Sleep: old, unimportant thoughts become one summary that cites them, and go to the archive.

use jiff::SignedDuration;
use pagu_llm::{Charged, Request};
use pagu_memory::{Memory, NewMemory};
use pagu_protocol::{Event, Message};

use crate::{
    Crab, Result,
    life::Life,
    prompt::{data, fill, list},
    thought::Thought,
};

const MOST_IMPORTANCE: u8 = 4;
/// Fewer are not worth a model call.
const FEWEST_THOUGHTS: usize = 8;
const MOST_THOUGHTS: usize = 30;
const LOOK_EVERY: SignedDuration = SignedDuration::from_hours(1);
const OUTPUT_TOKENS: u32 = 1_000;
/// A shorter reply is a refusal or a slip, and no ground for putting anything away.
const SHORTEST_SUMMARY_BYTES: usize = 40;

impl Crab {
    /// The thoughts to sleep on, if there are enough.
    pub(crate) fn drowsy(&self, life: &mut Life) -> Result<Option<Vec<Memory>>> {
        let now = self.clock.now();
        let age = self.config.memory.consolidate_after.value();
        let Some(age) = age.filter(|_| now.duration_since(life.slept).abs() >= LOOK_EVERY) else { return Ok(None) };
        let thoughts = self.vault.faded_thoughts(now - age.0, MOST_IMPORTANCE, MOST_THOUGHTS)?;
        // Set before the call, so that a model which refuses this chore does not keep the crab from thinking.
        life.slept = now;
        Ok((thoughts.len() >= FEWEST_THOUGHTS).then_some(thoughts))
    }

    pub(crate) async fn sleep(&self, life: &mut Life, models: Charged, thoughts: Vec<Memory>) -> Result<()> {
        let listed = data("your memory", &list(thoughts.iter().map(|thought| &thought.content), 300));
        let messages = [Message::user(fill(include_str!("../../prompts/sleep.md"), &[("thoughts", &listed)]))];
        let persona = self.prompts().persona(&models.info());
        let reply =
            models.for_chore("summary").reply(&Request::new(&persona, &messages, OUTPUT_TOKENS), &|_| {}).await?;
        life.replied(reply.usage);
        let content = Thought::parse(&reply.message.text).text;
        self.journal.commit(|_| {
            // The owner may have pinned or forgotten one of them meanwhile.
            let unchanged = thoughts
                .iter()
                .all(|thought| self.vault.get(&thought.id).is_ok_and(|now| now.as_ref() == Some(thought)));
            if reply.cut_off || content.len() < SHORTEST_SUMMARY_BYTES || !unchanged {
                return self.save(life, []);
            }
            let summary = self.vault.consolidate(NewMemory {
                content,
                kind: "summary".into(),
                importance: MOST_IMPORTANCE + 1,
                timestamp: thoughts.last().map(|thought| thought.timestamp),
                sources: thoughts.iter().map(|thought| thought.id.clone()).collect(),
                ..NewMemory::default()
            })?;
            if thoughts.len() == MOST_THOUGHTS && summary.is_some() {
                life.slept = Default::default();
            }
            let notice = |id| Event::Notice {
                text: format!("Slept on {} old thoughts. Memory {id} sums them up", thoughts.len()),
            };
            self.save(life, summary.map(notice))
        })
    }
}
