//! "While you were away", summed up from the journal with no model call.

use jiff::Timestamp;
use pagu_protocol::{Event, Usage};
use serde::Serialize;

use crate::{Crab, Result, journal::sql};

const LISTED: u32 = 12;
const QUOTED: u32 = 3;

/// Lists hold the newest first.
#[derive(Clone, Debug, Serialize)]
pub struct Digest {
    pub since: Option<Timestamp>,
    pub cycles: u32,
    pub reflections: u32,
    pub errors: u32,
    pub files: Vec<String>,
    pub insights: Vec<String>,
    pub said: Vec<String>,
    /// The focus of the newest plan, if one was made.
    pub focus: Option<String>,
}

impl Crab {
    /// What the cycles have used that ended after this event, or are open.
    pub fn usage_after(&self, seq: u64) -> Result<Usage> {
        // One transaction, or a cycle that ends meanwhile would count twice or not at all.
        self.db.write(|tx| {
            let mut total = Usage::default();
            for entry in crate::journal::select(tx, "WHERE type = 'cycle_end' AND seq > ?", [sql(seq)])? {
                if let Event::CycleEnd { usage, .. } = entry.event {
                    total += usage;
                }
            }
            for cycle in self.open_cycles()? {
                total += self.talk(cycle)?.conversation.usage();
            }
            Ok(total)
        })
    }

    pub fn digest(&self, after_seq: u64) -> Result<Digest> {
        let since = self.journal.events_after(after_seq, 1)?.first().map(|entry| entry.at);
        let after = sql(after_seq);
        self.db.read(|tx| {
            let count = |kind: &str| {
                tx.query_row("SELECT count(*) FROM events WHERE type = ? AND seq > ?", (kind, after), |row| row.get(0))
            };
            let newest = |kind: &str, field: &str, limit: u32| -> rusqlite::Result<Vec<String>> {
                let mut select = tx.prepare_cached(
                    "SELECT value FROM (
                         SELECT data ->> ?1 AS value, seq FROM events WHERE type = ?2 AND seq > ?3
                         ORDER BY seq DESC LIMIT 1000
                     ) WHERE value IS NOT NULL GROUP BY value ORDER BY max(seq) DESC LIMIT ?4",
                )?;
                select.query_map((field, kind, after, limit), |row| row.get(0))?.collect()
            };
            Ok(Digest {
                since,
                cycles: count("cycle_end")?,
                reflections: count("reflection")?,
                errors: count("error")?,
                files: newest("wrote", "path", LISTED)?,
                insights: newest("reflection", "text", QUOTED)?,
                said: newest("said", "text", QUOTED)?,
                focus: newest("plan", "focus", 1)?.pop(),
            })
        })
    }
}
