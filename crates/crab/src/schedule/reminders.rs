//! "Remind me at six", for a crab with no model or one too small to use the `schedule` tool.

use pagu_protocol::{Event, text::one_line};

use super::{Action, NewJob, Schedule, when::which, words::WEEKDAYS};
use crate::{
    Crab, Result, World,
    inbox::{self, Item, Unheard},
    life::Life,
};

const MOST_CHARS: usize = 1_000;
const MOST_TIME_WORDS: usize = 12;
const DAYS: [&str; 10] =
    ["today", "tonight", "tomorrow", "every", "each", "daily", "weekly", "monthly", "weekdays", "weekends"];

impl Crab {
    /// Answers the new messages that plainly ask for a reminder.
    pub(crate) async fn take_reminders(&self, life: &Life, world: &World) -> Result<()> {
        for Unheard { number, id, from, item } in self.db.read(|tx| inbox::waiting(tx, life.attempted, u32::MAX))? {
            let Item::Message(message) = item else { continue };
            let Some((readings, text)) = self.reminder_in(&message).filter(|_| from.is_owner()) else { continue };
            if !self.is_carried(world).await
                && world.providers.models(&self.config).await.is_ok_and(|models| !models.info().small)
            {
                break;
            }
            self.journal.commit(|tx| {
                let answer = self.set_reminder(&readings, text);
                inbox::take_one(tx, number)?;
                self.journal.log(Event::Said { text: answer, until: None, answers: vec![id] })
            })?;
        }
        Ok(())
    }

    fn set_reminder(&self, readings: &[Schedule], text: String) -> String {
        let schedule = match readings {
            [schedule] if !text.split(' ').any(is_day) => schedule,
            [schedule] => {
                return format!(
                    "Is that {}? I have not set it yet. Say the whole time in one place, as in \"remind me on Sunday at 3pm to call Ana\".",
                    schedule.words()
                );
            }
            _ => return format!("{} I have not set it yet. Ask me again with the one that you mean.", which(readings)),
        };
        match self.jobs().add(NewJob::new(schedule.text(), Action::Remind { text })) {
            Ok(_) => format!(
                "I will remind you {}.",
                schedule.words().replace(&format!(" {} at", self.clock.local().year()), " at")
            ),
            Err(error) => format!("I cannot set that reminder: {error}"),
        }
    }

    /// The time, which stands first, last or in both places, and the rest.
    fn reminder_in(&self, message: &str) -> Option<(Vec<Schedule>, String)> {
        let message = one_line(message, MOST_CHARS);
        let words: Vec<_> = message.trim_end_matches(['.', '!', '?']).split(' ').collect();
        let start = words.iter().position(|word| !is(word, &["please", "can", "could", "will", "you"]))?;
        let [remind, me, words @ ..] = &words[start..] else { return None };
        if !is(remind, &["remind"]) || !is(me, &["me"]) {
            return None;
        }
        let words = if is(words.last()?, &["please"]) { &words[..words.len() - 1] } else { words };
        let lengths = (1..=MOST_TIME_WORDS.min(words.len())).rev();
        lengths.flat_map(|length| (0..=length).rev().map(move |first| (first, length - first))).find_map(
            |(first, last)| {
                let (head, rest, tail) =
                    (&words[..first], &words[first..words.len() - last], &words[words.len() - last..]);
                let opens = |time: &[&str]| {
                    time.first().is_none_or(|word| is_day(word) || is(word, &["at", "in", "on", "next", "this"]))
                };
                let errand = match rest {
                    _ if !opens(head) || !opens(tail) => return None,
                    // "For Friday" is what the errand is about, and "in the sun" where it is.
                    [.., last]
                        if !tail.is_empty() && is(last, &["for", "about", "of", "by", "until", "before", "since"]) =>
                    {
                        return None;
                    }
                    _ if tail.windows(2).any(|pair| is(pair[0], &["the"]) && is(pair[1], &["sun", "sat"])) => {
                        return None;
                    }
                    [] => "it is time".into(),
                    [link, rest @ ..] if is(link, &["to", "that", "about", "of"]) && !rest.is_empty() => rest.join(" "),
                    _ => return None,
                };
                let when = [head, tail].concat().join(" ");
                let readings =
                    Schedule::readings(when.trim_end_matches([',', ':']), self.clock.zone(), self.clock.now());
                Some((readings.ok()?, errand.trim_end_matches(',').to_owned()))
            },
        )
    }
}

fn is(word: &str, any: &[&str]) -> bool {
    any.contains(&word.trim_end_matches([',', ':']).to_lowercase().as_str())
}

fn is_day(word: &str) -> bool {
    is(word, &DAYS) || is(word.trim_end_matches('s'), &WEEKDAYS)
}
