//! Taking in a memory: checking it, masking it, and merging it with what is known.

use std::collections::HashSet;

use jiff::Timestamp;
use rusqlite::Connection;
use serde::Serialize;
use serde_json::Value;

use crate::{Error, Memory, NewMemory, Result, Source, Vault, mask_secrets, overturn, rows, words};

const MAX_CONTENT_BYTES: usize = 1 << 20;
pub(crate) const MAX_LABEL_BYTES: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Added {
    pub id: String,
    /// Nothing new was stored: the vault knew this already, under `id`, or was told to forget it.
    pub merged: bool,
    pub depth: u32,
    /// The owner had this forgotten, and only the owner can add it again. No memory has `id`.
    pub forgotten: bool,
    /// The id of the memory that this one made history, or of the likeliest among several.
    pub replaced: Option<String>,
}

impl Vault {
    /// Stores a memory, or confirms the one that says the same. It never waits for a model.
    pub fn add(&self, new: NewMemory) -> Result<Added> {
        let now = self.clock.now();
        let NewMemory { content, kind, source, importance, sources, session, author, project, path, title, .. } = new;
        let (id, timestamp) = (new.id.unwrap_or_default(), new.timestamp.unwrap_or(now));
        let given = Memory { id, content, kind, source, importance, timestamp, sources, ..Memory::default() };
        let project = project.or(self.confined_to.clone().flatten());
        let mut memory = checked(Memory { session, author, project, path, title, ..given })?;
        let fingerprint = words::fingerprint(&memory.content);
        self.db.write(|db| {
            if memory.source == Source::Owner {
                db.prepare_cached("DELETE FROM memory_forgotten WHERE hash = ?")?.execute([fingerprint])?;
            } else if is_forgotten(db, fingerprint)? {
                return Ok(Added { id: new_id(db, &memory)?, merged: true, forgotten: true, ..Added::default() });
            }
            if let Some(recalled) = recalled(db, &memory.content)? {
                return Ok(Added { id: recalled.id, merged: true, depth: recalled.depth, ..Added::default() });
            }
            let known = twin(db, &memory, fingerprint)?;
            match &known {
                Some(known) if memory.id.is_empty() => confirm(db, known, &memory)?,
                Some(_) => {}
                None => {
                    memory.depth = depth(db, &memory.sources)?;
                    memory.id = new_id(db, &memory)?;
                    rows::insert_one(db, &memory)?;
                }
            }
            let stored = known.as_ref().unwrap_or(&memory);
            let speaker = if new.quotes_owner { &Source::Owner } else { &memory.source };
            let replaced = match new.replaces {
                Some(old) if old == stored.id => None,
                Some(old) => self.supersede(&old, &stored.id).map(|()| Some(old))?,
                None => overturn::overturn(db, &Memory { id: stored.id.clone(), ..memory.clone() }, speaker)?,
            };
            if known.is_none() {
                overturn::give_way(db, &stored.id, &HashSet::new())?;
            }
            Ok(Added {
                id: stored.id.clone(),
                merged: known.is_some(),
                depth: stored.depth,
                forgotten: false,
                replaced,
            })
        })
    }

    /// Changes a memory's text. Its id, date and everything else stay.
    pub fn edit(&self, id: &str, content: &str) -> Result<()> {
        self.rewrite(id, content, None)
    }

    /// Like [`Vault::edit`], for a running record: its date becomes `at`.
    pub fn revise(&self, id: &str, content: &str, at: Timestamp) -> Result<()> {
        self.rewrite(id, content, Some(at))
    }

    fn rewrite(&self, id: &str, content: &str, at: Option<Timestamp>) -> Result<()> {
        self.db.write(|db| {
            let old = rows::require(db, id)?;
            rows::delete(db, &old)?;
            let timestamp = at.unwrap_or(old.memory.timestamp);
            let new = checked(Memory { content: content.into(), timestamp, ..old.memory })?;
            rows::insert_one(db, &new)?;
            if new.collection.is_some() {
                db.execute("UPDATE memories SET fingerprint = ? WHERE id = ?", (old.fingerprint, id))?;
            }
            Ok(())
        })
    }
}

/// The memory as it may be stored: within the limits, with defaults filled in and secrets masked.
pub(crate) fn checked(mut memory: Memory) -> Result<Memory> {
    if memory.content.trim().is_empty() {
        return Err(Error::Invalid("a memory needs some text".into()));
    }
    if memory.content.len() > MAX_CONTENT_BYTES {
        return Err(Error::Invalid("a memory holds at most 1 MiB. Split it, or index its file as a collection".into()));
    }
    let mask = |text: &mut String| *text = mask_secrets(text).into_owned();
    let labels = [&memory.session, &memory.author, &memory.project, &memory.path, &memory.title];
    if labels.into_iter().flatten().chain([&memory.id, &memory.kind]).any(|label| label.len() > MAX_LABEL_BYTES) {
        return Err(Error::Invalid("an id, kind, session, author, project, path or title holds at most 4 KiB".into()));
    }
    [&mut memory.path, &mut memory.title].into_iter().flatten().chain([&mut memory.content]).for_each(mask);
    let mut values: Vec<_> = memory.extra.values_mut().collect();
    while let Some(value) = values.pop() {
        match value {
            Value::String(text) => mask(text),
            Value::Array(items) => values.extend(items),
            Value::Object(fields) => values.extend(fields.values_mut()),
            _ => {}
        }
    }
    memory.kind = if memory.kind.trim().is_empty() { "note".into() } else { memory.kind.trim().to_lowercase() };
    memory.importance = if memory.importance == 0 { 5 } else { memory.importance.min(10) };
    Ok(memory)
}

pub(crate) fn is_forgotten(db: &Connection, hash: i64) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM memory_forgotten WHERE hash = ?")?.exists([hash])?)
}

/// The stored memory that is this one: the one with its id, or, if it has none, one that says the same.
pub(crate) fn twin(db: &Connection, memory: &Memory, fingerprint: i64) -> Result<Option<Memory>> {
    if memory.id.is_empty() {
        let clause = "WHERE fingerprint = ? AND collection IS NULL AND (project IS NULL OR project = ?2)
                      AND (author IS NULL OR ?3 IS NULL OR author = ?3) LIMIT 1";
        return Ok(rows::select(db, clause, (fingerprint, &memory.project, &memory.author))?.pop().map(|s| s.memory));
    }
    match rows::find(db, &memory.id)? {
        // An earlier release masked less.
        Some(known)
            if known.memory.content != memory.content && mask_secrets(&known.memory.content) != memory.content =>
        {
            Err(Error::Invalid(format!("the id `{}` belongs to another memory. Give this one a new id", memory.id)))
        }
        known => Ok(known.map(|known| known.memory)),
    }
}

/// The memory that a text only echoes, when the text is nothing but lines that a recall printed.
fn recalled(db: &Connection, text: &str) -> Result<Option<Memory>> {
    let mut first = None;
    let is_frame = |line: &str| line.is_empty() || line.starts_with("<data from=") || line == "</data>";
    for line in text.lines().map(|line| line.trim().trim_start_matches("- ")).filter(|line| !is_frame(line)) {
        let id = line.strip_prefix('[').and_then(|rest| rest.split_once("] (")).map(|(id, _)| id);
        let known = id.map(|id| rows::find(db, id)).transpose()?.flatten();
        // The date and labels in brackets may have changed since.
        let is_echo = |known: &rows::Stored| {
            let texts = line.match_indices(") ").map(|(at, _)| line[at + 2..].trim_end_matches('…'));
            texts.take(3).any(|text| known.memory.text(usize::MAX).starts_with(text))
        };
        let Some(known) = known.filter(is_echo) else {
            return Ok(None);
        };
        first.get_or_insert(known.memory);
    }
    Ok(first)
}

/// Saying something again refreshes it. Only someone who could have overruled it can bring it back into use.
fn confirm(db: &Connection, known: &Memory, again: &Memory) -> Result<()> {
    let source = if again.source == Source::Owner { &again.source } else { &known.source };
    let latest = again.timestamp.max(known.as_of());
    db.prepare_cached(
        "UPDATE memories SET confirmed_at = ?, importance = max(importance, ?), source = ? WHERE id = ?",
    )?
    .execute((latest.as_microsecond(), again.importance, source.to_string(), &known.id))?;
    let successor = known.superseded_by.as_deref().map(|id| rows::find(db, id)).transpose()?.flatten();
    let rival = successor.as_ref().map_or(known, |successor| &successor.memory);
    if again.source.may_overrule(&rival.source) && again.timestamp >= rival.as_of() {
        db.execute("UPDATE memories SET archived_at = NULL, superseded_by = NULL WHERE id = ?", [&known.id])?;
    }
    Ok(())
}

pub(crate) fn depth(db: &Connection, sources: &[String]) -> Result<u32> {
    let depth_over = |id: &String| Ok(rows::find(db, id)?.map_or(1, |cited| cited.memory.depth.saturating_add(1)));
    sources.iter().try_fold(0, |deepest, id| depth_over(id).map(|depth| depth.max(deepest)))
}

/// The memory's own id, or eight hex digits that no other has.
pub(crate) fn new_id(db: &Connection, memory: &Memory) -> Result<String> {
    let mut id = memory.id.clone();
    let moment = Timestamp::as_microsecond(memory.timestamp).to_string();
    let mut taken = db.prepare_cached("SELECT 1 FROM memories WHERE id = ?")?;
    while id.is_empty() || memory.id.is_empty() && taken.exists([&id])? {
        id = format!("{:08x}", words::hash(&[&memory.content, &moment, &id]) as u32);
    }
    Ok(id)
}
