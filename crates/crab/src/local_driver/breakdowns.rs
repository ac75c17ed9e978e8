//! Failures that a crab cannot write down, such as a full disk. The driver holds them, so that they can be shown.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use jiff::Timestamp;
use pagu_protocol::{Event, Live};

use super::LocalDriver;
use crate::{Crab, Error, Result};

const FIRST_WAIT: Duration = Duration::from_secs(1);
/// A step may pay for a model call before it fails, so tries become rare.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Breakdowns(Mutex<BTreeMap<String, Breakdown>>);

struct Breakdown {
    problem: String,
    since: Timestamp,
    wait: Duration,
}

impl Breakdowns {
    pub fn problem(&self, id: &str) -> Option<String> {
        self.all().get(id).map(|breakdown| breakdown.problem.clone())
    }

    fn all(&self) -> MutexGuard<'_, BTreeMap<String, Breakdown>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl LocalDriver {
    /// Reports each new problem once, and says when to try again.
    pub(super) fn break_down(&self, id: &str, error: &Error) -> Timestamp {
        let (problem, now) = (error.to_string(), self.clock.now());
        let mut all = self.breakdowns.all();
        let first = Breakdown { problem: String::new(), since: now, wait: FIRST_WAIT / 2 };
        let breakdown = all.entry(id.into()).or_insert(first);
        breakdown.wait = (breakdown.wait * 2).min(LONGEST_WAIT);
        let (old, until) = (std::mem::replace(&mut breakdown.problem, problem.clone()), now + breakdown.wait);
        drop(all);
        if old != problem {
            let folder = self.config.home.crabs().join(id);
            tracing::error!("{id}, in {}, cannot go on and will keep trying: {problem}", folder.display());
            let _ = self.live.send(Live::Journal { crab: id.into() });
        }
        until
    }

    /// After a crab has done all that was due: tells its journal of the breakdown that is over, if there was one.
    pub(super) fn recover(&self, crab: &Crab) -> Result<()> {
        let id = &crab.identity.id;
        let text = self.breakdowns.all().get(id).map(|Breakdown { problem, since, .. }| {
            let since = self.clock.zone().to_datetime(*since).strftime("%a %H:%M");
            format!("Working again, after being held up since {since} by this: {problem}")
        });
        if let Some(text) = text {
            crab.journal.log(Event::Notice { text })?;
            self.breakdowns.all().remove(id);
            crab.journal.announce();
        }
        Ok(())
    }
}
