//! Keeping a history within its bounds. Copies that serve only a diff go first, and then the oldest changes.

use rusqlite::{Connection, OptionalExtension};

use crate::{History, Result, place::Found, tables};

impl History {
    /// Keeps a copy that `change` needs, unless it would then take over three quarters of the room. `kept` is what it
    /// has taken so far.
    pub(crate) fn keep(&self, tx: &Connection, found: &Found, change: i64, kept: &mut u64) -> Result<bool> {
        let Some(content) = &found.content else { return Ok(false) };
        if tables::is_kept(tx, &found.version)? {
            return Ok(true);
        }
        let bytes = content.len() as u64;
        if *kept + bytes > self.most_bytes as u64 / 4 * 3 || !self.make_room(tx, bytes, Some(change))? {
            return Ok(false);
        }
        *kept += bytes;
        Ok(tables::keep(tx, &found.version, content).map(|()| true)?)
    }

    pub(crate) fn prune(&self, tx: &Connection) -> Result<()> {
        if let Some(expiry) = self.expiry() {
            let old = "DELETE FROM changes WHERE at < ? AND NOT EXISTS (SELECT 1 FROM pending WHERE change = number)";
            tx.prepare_cached(old)?.execute([expiry])?;
        }
        tables::sweep(tx)?;
        let latest = tx
            .prepare_cached("SELECT number FROM changes ORDER BY at DESC, number DESC LIMIT 1")?
            .query_row([], |row| row.get(0))
            .optional()?;
        self.make_room(tx, 0, latest.filter(|_| self.most_bytes > 0)).map(drop)
    }

    pub(crate) fn used(&self, tx: &Connection) -> Result<i64> {
        let number =
            |name: &str| tx.prepare_cached(&format!("PRAGMA {name}"))?.query_row([], |row| row.get::<_, i64>(0));
        Ok((number("page_count")? - number("freelist_count")?) * number("page_size")?)
    }

    fn make_room(&self, tx: &Connection, bytes: u64, spared: Option<i64>) -> Result<bool> {
        let fits = || Ok::<_, crate::Error>(self.used(tx)? + bytes as i64 <= self.most_bytes);
        if fits()? {
            return Ok(true);
        }
        let only_shown = "DELETE FROM copies WHERE NOT EXISTS (SELECT 1 FROM edits WHERE old_hash = copies.hash)
                          AND NOT EXISTS (SELECT 1 FROM edits WHERE new_hash = copies.hash AND undone)
                          AND NOT EXISTS (SELECT 1 FROM pending WHERE old_hash = copies.hash)";
        let oldest = "DELETE FROM changes WHERE number = (SELECT number FROM changes WHERE number IS NOT ?
                      AND NOT EXISTS (SELECT 1 FROM pending WHERE change = number) ORDER BY at LIMIT 1)";
        tx.prepare_cached(only_shown)?.execute([])?;
        while !fits()? {
            if tx.prepare_cached(oldest)?.execute([spared])? == 0 {
                return Ok(false);
            }
            tables::sweep(tx)?;
        }
        Ok(true)
    }
}
