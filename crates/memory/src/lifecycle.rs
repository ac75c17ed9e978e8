//! Pinning, hiding, superseding and forgetting.

use jiff::Timestamp;
use rusqlite::Params;

use crate::{Error, Memory, NewMemory, Result, Vault, collections, overturn, rows, words};

/// A larger file takes too long to rewrite at every `forget`.
const REWRITE_UP_TO_BYTES: u64 = 256 << 20;

impl Vault {
    /// A pinned memory ranks higher, never fades and is never archived by sleep.
    pub fn pin(&self, id: &str, pinned: bool) -> Result<()> {
        self.update(id, "pinned = ?2", (id, pinned))
    }

    /// Keeps a memory out of searches until a time.
    pub fn snooze(&self, id: &str, until: Timestamp) -> Result<()> {
        self.update(id, "snoozed_until = ?2", (id, until.as_microsecond()))
    }

    /// Keeps a memory out of searches until it is restored.
    pub fn archive(&self, id: &str) -> Result<()> {
        self.update(id, "archived_at = ifnull(archived_at, ?2)", (id, self.clock.now().as_microsecond()))
    }

    /// Undoes archiving, snoozing, superseding and doubt.
    pub fn restore(&self, id: &str) -> Result<()> {
        // Dated anew, it is not taken back again by what had overturned it.
        let change = "archived_at = NULL, snoozed_until = NULL, superseded_by = NULL, doubted_by = NULL,
                      confirmed_at = iif(superseded_by ISNULL AND doubted_by ISNULL, confirmed_at, ?2)";
        self.update(id, change, (id, self.clock.now().as_microsecond()))
    }

    /// Notes that a recalled memory proved useful, which lifts it a little from then on.
    pub fn mark_used(&self, id: &str) -> Result<()> {
        self.update(id, "uses = uses + 1", [id])
    }

    /// Makes `old` history: it is still found, but marked, and below `new`.
    pub fn supersede(&self, old: &str, new: &str) -> Result<()> {
        if old == new {
            return Err(Error::Invalid("a memory cannot supersede itself".into()));
        }
        self.db.write(|db| {
            // It is on someone's word, so the checker has no say in it.
            overturn::drop_doubt(db, old, new)?;
            // The newest memory has no successor, so a chain can never become a ring.
            self.update(new, "superseded_by = NULL", [new])?;
            self.update(old, "superseded_by = ?2", (old, new))
        })
    }

    /// Stores a summary and archives the memories that it cites, and returns its id. A summary that only repeats a
    /// memory could cite nothing, so then nothing is archived.
    pub fn consolidate(&self, summary: NewMemory) -> Result<Option<String>> {
        self.db.write(|_| {
            let (sources, added) = (summary.sources.clone(), self.add(summary)?);
            if added.merged {
                return Ok(None);
            }
            sources.iter().try_for_each(|id| self.archive(id)).map(|()| Some(added.id))
        })
    }

    fn update(&self, id: &str, change: &str, values: impl Params) -> Result<()> {
        let sql = format!("UPDATE memories SET {change} WHERE id = ?1");
        match self.db.write(|db| db.prepare_cached(&sql)?.execute(values))? {
            0 => Err(Error::NoSuchMemory(id.into())),
            _ => Ok(()),
        }
    }

    /// Removes a memory for good and returns it. Only a hash stays, so that indexing cannot bring it back.
    /// A caller that has a transaction open calls [`Vault::scrub`] after committing it.
    pub fn forget(&self, id: &str) -> Result<Memory> {
        let memory = self.db.write(|db| {
            let stored = rows::require(db, id)?;
            rows::delete(db, &stored)?;
            let memory = stored.memory;
            let of_section = memory.collection.iter().flat_map(|_| collections::traces(&memory));
            for hash in of_section.chain([words::fingerprint(&memory.content)]) {
                db.execute("REPLACE INTO memory_forgotten VALUES (?, ?)", (hash, &memory.collection))?;
            }
            // Any of them may repeat it.
            db.execute("DELETE FROM memory_remarks", [])?;
            // An old doubt must not make the new successor look like one that the checker has yet to review.
            let sql = "UPDATE memories SET superseded_by = ?1, doubted_by = iif(?1 ISNULL, doubted_by, NULL)
                       WHERE superseded_by = ?2";
            db.execute(sql, (&memory.superseded_by, id))?;
            Ok::<_, Error>(memory)
        })?;
        self.scrub()?;
        Ok(memory)
    }

    /// Clears deleted text out of the file and its write-ahead log. Inside a transaction it does nothing.
    pub fn scrub(&self) -> Result<()> {
        self.clear_traces(self.bytes()? <= REWRITE_UP_TO_BYTES)
    }

    /// Rewrites the file whatever its size, leaving out free space and all that was deleted.
    pub fn compact(&self) -> Result<()> {
        self.clear_traces(true)
    }

    fn clear_traces(&self, rewrite: bool) -> Result<()> {
        self.db.read(|db| {
            if !db.is_autocommit() {
                return Ok(());
            }
            self.db.drop_upgrade_copies();
            // SQLite zeroes what it deletes, but a page split can leave an older copy of a row in a page's slack.
            if rewrite {
                db.execute_batch("VACUUM")?;
            }
            if db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
                tracing::warn!("another program is reading the vault, so its log still holds deleted text. Run `pagu memory compact` later");
            }
            Ok(())
        })
    }
}
