//! The rows of a history.

use std::time::{SystemTime, UNIX_EPOCH};

use rusqlite::{Connection, OptionalExtension, Result, Row};

use crate::place::Version;

/// What one piece of work did to one path.
#[derive(Clone)]
pub(crate) struct Edit {
    pub root: String,
    pub path: String,
    pub old: Option<Version>,
    pub new: Option<Version>,
    pub old_elsewhere: Option<String>,
    pub is_built_on: bool,
    pub is_undone: bool,
}

impl Edit {
    /// People count files, and folders only follow them.
    pub fn is_of_file(&self) -> bool {
        self.old.iter().chain(&self.new).any(|version| !version.is_folder())
    }

    pub fn git_id(&self) -> Option<&str> {
        self.old_elsewhere.as_deref()?.strip_prefix("git ")
    }

    /// Adds to what the change has already done there.
    pub fn record(mut self, tx: &Connection, change: i64) -> Result<()> {
        if self.old == self.new {
            return Ok(());
        }
        let sql = "DELETE FROM edits WHERE change = ? AND root = ? AND path = ? RETURNING *";
        let earlier = tx.prepare_cached(sql)?.query_row((change, &self.root, &self.path), Self::read).optional()?;
        match earlier.filter(|earlier| !earlier.is_undone) {
            Some(earlier) if earlier.new == self.old => self = Self { new: self.new, ..earlier },
            // Someone else changed the file in between, and going further back would take their work too.
            Some(earlier) => self.is_built_on = earlier.old != self.old,
            None => {}
        }
        let Self { root, path, old, new, old_elsewhere, is_built_on, .. } = self;
        if old != new || is_built_on {
            let [(old_mode, old_hash), (new_mode, new_hash)] =
                [old, new].map(|it| it.map(|it| (it.mode, it.hash)).unzip());
            let mut insert = tx.prepare_cached("INSERT INTO edits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0)")?;
            insert.execute((change, root, path, old_mode, old_hash, new_mode, new_hash, old_elsewhere, is_built_on))?;
        }
        Ok(())
    }

    pub fn mark(&self, tx: &Connection, change: i64, is_undone: bool) -> Result<()> {
        let mut update = tx.prepare_cached("UPDATE edits SET undone = ? WHERE change = ? AND root = ? AND path = ?")?;
        update.execute((is_undone, change, &self.root, &self.path)).map(drop)
    }

    /// Whether the change itself put this version at the path.
    pub fn has_left(tx: &Connection, change: i64, root: &str, path: &str, version: &Version) -> Result<bool> {
        let sql = "SELECT 1 FROM edits WHERE change = ? AND root = ? AND path = ? AND new_hash = ?";
        tx.prepare_cached(sql)?.exists((change, root, path, &version.hash))
    }

    /// Each folder comes before what it holds.
    pub fn all(tx: &Connection, change: i64) -> Result<Vec<Self>> {
        let mut select = tx.prepare_cached("SELECT * FROM edits WHERE change = ? ORDER BY root, path")?;
        select.query_map([change], Self::read)?.collect()
    }

    fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            root: row.get(1)?,
            path: row.get(2)?,
            old: version(row, 3)?,
            new: version(row, 5)?,
            old_elsewhere: row.get(7)?,
            is_built_on: row.get(8)?,
            is_undone: row.get(9)?,
        })
    }
}

/// Names a file whatever its path, for `old_elsewhere`.
pub(crate) fn moved(file: &std::fs::Metadata) -> String {
    format!("moved {} {}", std::os::unix::fs::MetadataExt::ino(file), file.len())
}

/// Whether the file is the only copy of what the change moved away from another path.
pub(crate) fn is_moved(tx: &Connection, change: i64, file: &std::fs::Metadata) -> Result<bool> {
    let sql = "SELECT 1 FROM edits WHERE old_elsewhere = ?2 AND change = ?1 AND NOT undone
               UNION ALL SELECT 1 FROM pending WHERE change = ?1 AND old_elsewhere = ?2";
    tx.prepare_cached(sql)?.exists((change, moved(file)))
}

/// From a column of modes and the column of hashes after it.
pub(crate) fn version(row: &Row, column: usize) -> Result<Option<Version>> {
    let (mode, hash): (Option<_>, Option<_>) = (row.get(column)?, row.get(column + 1)?);
    Ok(mode.zip(hash).map(|(mode, hash)| Version { mode, hash }))
}

pub(crate) fn is_kept(tx: &Connection, version: &Version) -> Result<bool> {
    tx.prepare_cached("SELECT 1 FROM copies WHERE hash = ?")?.exists([&version.hash])
}

/// Of the copies that taking a change back needs.
pub(crate) fn bytes_of(tx: &Connection, change: i64) -> Result<u64> {
    let sql = "SELECT ifnull(sum(length(content)), 0) FROM copies WHERE hash IN (SELECT old_hash FROM edits WHERE change = ?)";
    tx.prepare_cached(sql)?.query_row([change], |row| row.get(0)).map(i64::unsigned_abs)
}

pub(crate) fn keep(tx: &Connection, version: &Version, content: &[u8]) -> Result<()> {
    if !is_kept(tx, version)? {
        tx.prepare_cached("INSERT INTO copies VALUES (?, ?)")?.execute((&version.hash, content))?;
        tx.prepare_cached("INSERT OR IGNORE INTO loose VALUES (?)")?.execute([&version.hash])?;
    }
    Ok(())
}

/// The content of a version, if a sound copy of it is kept.
pub(crate) fn copy(tx: &Connection, version: &Version) -> Result<Option<Vec<u8>>> {
    if version.is_folder() {
        return Ok(Some(Vec::new()));
    }
    let mut select = tx.prepare_cached("SELECT content FROM copies WHERE hash = ?")?;
    let content: Option<Vec<u8>> = select.query_row([&version.hash], |row| row.get(0)).optional()?;
    Ok(content.filter(|content| Version::of(version.mode, content) == *version))
}

/// Drops the copies that nothing uses any more.
pub(crate) fn sweep(tx: &Connection) -> Result<()> {
    let sql = "DELETE FROM copies WHERE hash IN loose
               AND NOT EXISTS (SELECT 1 FROM pending WHERE old_hash = copies.hash)
               AND NOT EXISTS (SELECT 1 FROM edits WHERE old_hash = copies.hash)
               AND NOT EXISTS (SELECT 1 FROM edits WHERE new_hash = copies.hash)";
    tx.prepare_cached(sql)?.execute([])?;
    tx.prepare_cached("DELETE FROM loose")?.execute([]).map(drop)
}

/// Times that are compared with those of files come from the system, not from pagu's clock.
pub(crate) fn millis(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
