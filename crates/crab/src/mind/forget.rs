//! Forgetting a memory in the journal and the stored prompts too.
//!
//! They hold it whole, clipped, reflowed or quoted, so it is found by runs of its letters rather than as a string.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use pagu_memory::mask_secrets;
use pagu_protocol::State;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Crab, Result,
    journal::{self, Slot},
    life::Life,
};

const MARK: &str = "[forgotten]";
/// About five English words or eight ideographs.
const RUN_BYTES: usize = 24;
/// A memory shorter than this, such as "yes", is erased only where it is a whole text or ends a line after a colon.
const DISTINCTIVE_BYTES: usize = 10;
/// Fields that give a record its shape.
const STRUCTURE: [&str; 21] = [
    "type", "role", "id", "call_id", "name", "trigger", "activity", "location", "memory", "sources", "until", "base64",
    "state", "outcome", "kind", "status", "author", "started", "closed", "created", "decided",
];

#[derive(Serialize, Deserialize)]
struct Eraser {
    run_bytes: usize,
    runs: HashSet<u64>,
    /// Events and prompts up to these numbers are clean.
    after: (i64, i64),
}

impl Crab {
    /// Removes a memory from the vault, the journal, the stored prompts and the soul file. The box is left alone.
    pub fn forget(&self, memory_id: &str) -> Result<()> {
        self.commit(|tx| {
            let eraser = Eraser::of(&self.vault.forget(memory_id)?.content);
            eraser.clean(tx)?;
            // A step under way holds the text in its own memory, and will write it again before it ends.
            let life: Life = Slot::Life.get(tx)?;
            if life.cycle.is_some() || matches!(life.state, State::Reflecting | State::Planning) {
                let last_prompt = tx.query_row("SELECT ifnull(max(id), 0) FROM prompts", [], |row| row.get(0))?;
                let mut erasers: Vec<Eraser> = Slot::Forgetting.get(tx)?;
                erasers.push(Eraser { after: (journal::sql(journal::last_seq(tx)?), last_prompt), ..eraser });
                Slot::Forgetting.set(tx, &erasers)?;
            }
            Ok(())
        })?;
        self.vault.scrub()?;
        self.sessions(u32::MAX)?.iter().rev().try_for_each(|session| self.write_session_files(session))?;
        self.write_soul()
    }

    /// Cleans up after a step that ran while something was forgotten.
    pub(crate) fn finish_forgetting(&self) -> Result<()> {
        if self.db.read(|tx| Slot::Forgetting.get::<Vec<Eraser>>(tx))?.is_empty() {
            return Ok(());
        }
        self.commit(|tx| {
            Slot::Forgetting.get::<Vec<Eraser>>(tx)?.iter().try_for_each(|eraser| eraser.clean(tx))?;
            Slot::Forgetting.clear(tx)
        })?;
        Ok(self.vault.scrub()?)
    }
}

impl Eraser {
    fn of(text: &str) -> Self {
        let (letters, _) = letters(text);
        let run_bytes = letters.len().clamp(1, RUN_BYTES);
        Self { run_bytes, runs: letters.windows(run_bytes).map(hash).collect(), after: (0, 0) }
    }

    fn clean(&self, tx: &Connection) -> Result<()> {
        let places = [
            ("events", "data", format!("seq > {}", self.after.0)),
            ("prompts", "request", format!("id > {}", self.after.1)),
            ("slots", "value", "name = 'conversation'".into()),
            ("inbox", "waiting", "waiting NOTNULL".into()),
            ("assignments", "waiting", "waiting NOTNULL".into()),
            ("runs", "data", "true".into()),
            ("work_sessions", "data", "true".into()),
            ("proposals", "data", "true".into()),
        ];
        for (table, column, rows) in places {
            let mut select = tx.prepare(&format!("SELECT rowid, {column} FROM {table} WHERE {rows}"))?;
            let mut cleaned = Vec::new();
            for row in select.query_map([], |row| <(i64, String)>::try_from(row))? {
                let (rowid, json) = row?;
                let mut value = serde_json::from_str(&json).unwrap_or_default();
                if self.erase_in(&mut value) {
                    cleaned.push((value.to_string(), rowid));
                }
            }
            let mut update = tx.prepare(&format!("UPDATE {table} SET {column} = ? WHERE rowid = ?"))?;
            cleaned.into_iter().try_for_each(|row| update.execute(row).map(drop))?;
        }
        Ok(())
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

    /// The text without the memory, if it held any of it.
    fn erased(&self, text: &str) -> Option<String> {
        // The vault has a secret masked where the journal has it as it was typed.
        let text = mask_secrets(text);
        let (letters, places) = letters(&text);
        let (mut clean, mut done) = (String::new(), 0);
        for (at, _) in letters.windows(self.run_bytes).enumerate().filter(|(_, run)| self.runs.contains(&hash(run))) {
            let (start, end) = (places[at], text.ceil_char_boundary(places[at + self.run_bytes - 1] + 1));
            let stands_alone = || {
                let line_before = text[..start].rsplit('\n').next().unwrap_or_default();
                let line_after = text[end..].split('\n').next().unwrap_or_default();
                (line_before.ends_with(": ") || !line_before.contains(char::is_alphanumeric))
                    && !line_after.contains(char::is_alphanumeric)
            };
            if self.run_bytes >= DISTINCTIVE_BYTES || stands_alone() {
                if start >= done {
                    clean.extend([&text[done..start], MARK]);
                }
                done = end;
            }
        }
        (done > 0).then(|| clean + &text[done..])
    }
}

/// The text's letters, digits and pictures in lower case, as bytes, and where in the text each byte came from.
fn letters(text: &str) -> (Vec<u8>, Vec<usize>) {
    let (mut letters, mut places) = (String::new(), Vec::new());
    for (place, letter) in text.char_indices().filter(|(_, c)| c.is_alphanumeric() || *c >= '\u{1f000}') {
        letters.extend(letter.to_lowercase());
        places.resize(letters.len(), place);
    }
    (letters.into_bytes(), places)
}

fn hash(run: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    run.hash(&mut hasher);
    hasher.finish()
}
