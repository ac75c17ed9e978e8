//! "Remind me at six", for a crab with no model or one too small to use the `schedule` tool.

use pagu_protocol::{Event, text::one_line};

use super::{Action, NewJob, Schedule};
use crate::{
    Crab, Result, World,
    inbox::{self, Item, Unheard},
    life::Life,
};

const MOST_CHARS: usize = 1_000;
const MOST_TIME_WORDS: usize = 6;

impl Crab {
    /// Answers the new messages that plainly ask for a reminder.
    pub(crate) async fn take_reminders(&self, life: &Life, world: &World) -> Result<()> {
        for Unheard { number, id, from, item } in self.db.read(|tx| inbox::waiting(tx, life.attempted, u32::MAX))? {
            let Item::Message(message) = item else { continue };
            let Some((when, text)) = self.reminder_in(&message).filter(|_| from.is_owner()) else { continue };
            if world.providers.models(&self.config).await.is_ok_and(|models| !models.info().small) {
                break;
            }
            self.journal.commit(|tx| {
                let answer = match self.jobs().add(NewJob::new(when, Action::Remind { text })) {
                    Ok(job) => {
                        let next = job.next.unwrap_or_default().to_zoned_datetime(self.clock.zone());
                        format!("I will remind you on {}.", next.strftime("%A %-d %B at %H:%M"))
                    }
                    Err(error) => format!("I cannot set that reminder: {error}"),
                };
                inbox::take_one(tx, number)?;
                self.journal.log(Event::Said { text: answer, until: None, answers: vec![id] })
            })?;
        }
        Ok(())
    }

    /// The time, which stands first or last, and the rest.
    fn reminder_in(&self, message: &str) -> Option<(String, String)> {
        let message = one_line(message, MOST_CHARS);
        let words: Vec<_> = message.trim_end_matches(['.', '!', '?']).split(' ').collect();
        let is = |word: &str, any: &[&str]| any.contains(&word.trim_end_matches(',').to_lowercase().as_str());
        let start = words.iter().position(|word| !is(word, &["please", "can", "could", "will", "you"]))?;
        let [remind, me, words @ ..] = &words[start..] else { return None };
        if !is(remind, &["remind"]) || !is(me, &["me"]) {
            return None;
        }
        let mut splits = (1..=MOST_TIME_WORDS.min(words.len())).rev().flat_map(|length| {
            let (before, last) = words.split_at(words.len() - length);
            [words.split_at(length), (last, before)]
        });
        splits.find_map(|(time, rest)| {
            let when = time.join(" ").trim_end_matches([',', ':']).to_owned();
            let schedule = Schedule::parse(&when, self.clock.zone(), self.clock.now()).ok()?;
            let rest = match rest {
                [] => "it is time".into(),
                [link, rest @ ..] if is(link, &["to", "that", "about", "of"]) && !rest.is_empty() => rest.join(" "),
                _ => return None,
            };
            let is_repeating = rest.split(' ').any(|word| is(word, &["every", "each", "daily", "tomorrow"]));
            (is(time[0], &["at", "in", "today", "tomorrow"]) && !schedule.recurs() && !is_repeating)
                .then_some((when, rest))
        })
    }
}
