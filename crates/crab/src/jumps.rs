//! A clock that jumps. Ahead, things simply fall due. Back, every wait would grow by the length of the jump.

use jiff::{SignedDuration, SpanRound, Timestamp, Unit};
use pagu_protocol::{Event, JobState};

use crate::{Crab, Result, life::Life};

/// A smaller correction is waited out.
pub(crate) const JUMP: SignedDuration = SignedDuration::from_mins(1);
/// After a smaller jump jobs keep their times, so that none runs twice for the same hour.
const RESET: SignedDuration = SignedDuration::from_hours(3);

impl Crab {
    pub(crate) fn follow_clock(&self, life: &mut Life) -> Result<()> {
        let now = self.clock.now();
        let back = std::mem::replace(&mut life.stepped, now).duration_since(now);
        if back < JUMP {
            return Ok(());
        }
        let mut cycle = self.open_cycle()?;
        let listening = cycle.as_mut().and_then(|cycle| cycle.listening_until.as_mut());
        let resting = life.rest.as_mut().and_then(|rest| rest.until.as_mut());
        for time in [&mut life.next_thought, &mut life.next_attempt].into_iter().chain(listening).chain(resting) {
            *time = time.checked_sub(back).unwrap_or(now).max(Timestamp::UNIX_EPOCH);
        }
        self.journal.commit(|tx| {
            cycle.iter().try_for_each(|cycle| self.runtime.tasks.update(&cycle.task(), cycle))?;
            for mut job in self.jobs().list()?.into_iter().filter(|job| back > RESET && job.state == JobState::Active) {
                if let Some(schedule) = self.jobs().schedule_of(&job).ok().filter(|schedule| schedule.recurs()) {
                    job.next = schedule.after(now).or(job.next);
                    crate::schedule::store_job(tx, &job)?;
                }
            }
            self.projects().set_back_by(back)?;
            let text = format!("The clock was set back by about {}. Waits now follow the new time", spelled(back));
            self.save(life, [Event::Notice { text }])
        })
    }

    /// For the driver, which alone can tell such a gap from a wait.
    pub(crate) fn overslept(&self, by: SignedDuration) -> Result<()> {
        let text = format!(
            "This machine slept, or its clock jumped, for about {}. What fell due meanwhile is done once",
            spelled(by)
        );
        self.journal.commit(|_| self.journal.log(Event::Notice { text }))
    }
}

fn spelled(length: SignedDuration) -> String {
    let rounding = SpanRound::new().largest(Unit::Day).smallest(Unit::Minute).days_are_24_hours();
    let span = jiff::Span::try_from(length).and_then(|span| span.round(rounding));
    span.map_or_else(|_| format!("{length:#}"), |span| format!("{span:#}"))
}
