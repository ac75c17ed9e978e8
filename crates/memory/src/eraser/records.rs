//! Finding and erasing a memory in the rows of a database, a few at a time, so that its other users go on.

use std::fmt;

use pagu_store::Db;
use rusqlite::OptionalExtension;
use serde::Serialize;
use serde_json::Value;

use super::Eraser;

const ROWS_AT_ONCE: usize = 200;
const MOST_NAMED: usize = 8;
/// Fields that give a record its shape.
const STRUCTURE: [&str; 22] = [
    "type", "role", "id", "call_id", "name", "trigger", "activity", "location", "memory", "sources", "until", "base64",
    "state", "outcome", "kind", "status", "author", "started", "closed", "created", "decided", "job",
];

/// What would go with a memory.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Traces {
    /// Journal entries, stored prompts and the like, in which its words are blanked.
    pub records: usize,
    /// Files of which an undo copy goes, so that a change to them can no longer be taken back.
    pub undo_copies: Vec<String>,
    /// Pages and documents whose receipt goes, so that citations of them are no longer verified.
    pub receipts: Vec<String>,
}

impl Traces {
    pub fn add(&mut self, more: Self) {
        self.records += more.records;
        self.undo_copies.extend(more.undo_copies);
        self.receipts.extend(more.receipts);
    }
}

impl fmt::Display for Traces {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let named = |names: &[String]| match names.split_at_checked(MOST_NAMED) {
            Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
            _ if names.is_empty() => "none".into(),
            _ => names.join(", "),
        };
        writeln!(formatter, "Records in which its words are blanked: {}", self.records)?;
        writeln!(formatter, "Undo copies that hold it, and go: {}", named(&self.undo_copies))?;
        write!(formatter, "Receipts that hold it, and go: {}", named(&self.receipts))
    }
}

impl Eraser {
    /// The rows that meet an SQL condition and hold the memory in a column of JSON or plain text. It only reads.
    pub fn find(&self, db: &Db, table: &str, column: &str, rows: &str) -> rusqlite::Result<Vec<i64>> {
        let sql = format!(
            "SELECT rowid, {column} FROM {table} WHERE rowid > ? AND {column} NOTNULL AND {rows}
             ORDER BY rowid LIMIT {ROWS_AT_ONCE}"
        );
        let (mut found, mut next) = (Vec::new(), Some(i64::MIN));
        while let Some(after) = next.take() {
            db.read(|connection| {
                let mut select = connection.prepare_cached(&sql)?;
                let mut batch = select.query([after])?;
                while let Some(row) = batch.next()? {
                    next = Some(row.get(0)?);
                    let stored = row.get_ref(1)?.as_str()?;
                    found.extend(next.filter(|_| self.cleaned(stored).is_some()));
                }
                Ok::<_, rusqlite::Error>(())
            })?;
        }
        Ok(found)
    }

    /// Cleans the rows that [`Eraser::find`] names, and counts them.
    pub fn clean(&self, db: &Db, table: &str, column: &str, rows: &str) -> rusqlite::Result<usize> {
        let found = self.find(db, table, column, rows)?;
        for batch in found.chunks(ROWS_AT_ONCE) {
            db.write(|tx| {
                let mut select = tx.prepare_cached(&format!("SELECT {column} FROM {table} WHERE rowid = ?"))?;
                let mut update = tx.prepare_cached(&format!("UPDATE {table} SET {column} = ? WHERE rowid = ?"))?;
                for rowid in batch {
                    // It may have changed since it was found.
                    let stored: Option<String> = select.query_row([rowid], |row| row.get(0)).optional()?.flatten();
                    if let Some(clean) = stored.and_then(|stored| self.cleaned(&stored)) {
                        update.execute((clean, rowid))?;
                    }
                }
                Ok::<_, rusqlite::Error>(())
            })?;
        }
        Ok(found.len())
    }

    fn cleaned(&self, stored: &str) -> Option<String> {
        if !self.may_be_in(stored) {
            return None;
        }
        match serde_json::from_str(stored) {
            Ok(mut value @ (Value::Object(_) | Value::Array(_))) => {
                self.erase_in(&mut value).then(|| value.to_string())
            }
            _ => self.erased(stored),
        }
    }

    fn erase_in(&self, value: &mut Value) -> bool {
        let parts: Vec<_> = match value {
            Value::String(text) => return self.erased(text).map(|clean| *text = clean).is_some(),
            Value::Array(items) => items.iter_mut().collect(),
            Value::Object(fields) => {
                fields.iter_mut().filter(|(key, _)| !STRUCTURE.contains(&key.as_str())).map(|(_, part)| part).collect()
            }
            _ => Vec::new(),
        };
        parts.into_iter().filter_map(|part| self.erase_in(part).then_some(())).count() > 0
    }
}
