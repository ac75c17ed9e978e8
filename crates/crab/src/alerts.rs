//! What monitors and the heartbeat have raised lately, so that an owner who was away still sees it.

use jiff::{SignedDuration, Timestamp};
use pagu_protocol::{Event, Origin, text::one_line};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::{
    Crab, Result,
    cycle::Cycle,
    journal::{self, Slot},
};

const MOST_KEPT: usize = 20;
pub(crate) const SHOWN_FOR: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecentAlert {
    pub at: Timestamp,
    pub text: String,
}

impl Crab {
    /// Notes what a cycle that a monitor or the heartbeat began has told the owner. Only the journal has the words.
    pub(crate) fn note_alerts(&self, tx: &Connection, cycle: &Cycle) -> Result<()> {
        let is_watchman =
            cycle.assignment.as_ref().is_some_and(|it| it.from == Some(Origin::Monitor) || it.purpose == "heartbeat");
        if !is_watchman || cycle.has_heard() {
            return Ok(());
        }
        let query = "WHERE type = 'said' AND seq > ? AND data ->> 'task' = ?";
        let mut raised: Vec<u64> = Slot::Alerts.get(tx)?;
        raised
            .extend(journal::select(tx, query, (journal::sql(cycle.after_seq), cycle.task()))?.iter().map(|it| it.seq));
        Slot::Alerts.set(tx, &&raised[raised.len().saturating_sub(MOST_KEPT)..])
    }

    /// Newest first, with the monitors that fail.
    pub fn alerts_since(&self, since: Timestamp) -> Result<Vec<RecentAlert>> {
        let mut alerts = Vec::new();
        for seq in self.db.read(|tx| Slot::Alerts.get::<Vec<u64>>(tx))?.into_iter().rev() {
            for entry in self.journal.events_after(seq - 1, 1)?.into_iter().filter(|entry| entry.at >= since) {
                if let Event::Said { text, .. } = entry.event {
                    alerts.push(RecentAlert { at: entry.at, text: one_line(&text, 300) });
                }
            }
        }
        for monitor in self.monitors().list()? {
            let text =
                monitor.problem.map(|why| one_line(&format!("The monitor `{}` fails: {why}", monitor.setup.name), 300));
            alerts.extend(text.map(|text| RecentAlert { at: monitor.last_heard.unwrap_or(since).max(since), text }));
        }
        Ok(alerts)
    }
}
