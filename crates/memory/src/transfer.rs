//! Export and import, as JSON Lines.

use std::io::{BufRead, Cursor, Read, Write};

use jiff::{Timestamp, civil, tz::TimeZone};
use pagu_protocol::text;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::{Collection, CoreEntry, Error, Memory, Result, Source, Vault, add, index::Batch, rows, words};

/// Other writers get their turn after this many memories or bytes.
const AT_ONCE: (usize, usize) = (10_000, 16 << 20);
/// Room for the longest memory with every character escaped.
const MAX_LINE_BYTES: u64 = 8 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Imported {
    pub added: usize,
    /// Already in the vault.
    pub known: usize,
    /// Left out because the owner had them forgotten.
    pub forgotten: usize,
    /// What could not be taken: its line or place, counted from 1, and why.
    pub skipped: Vec<(usize, String)>,
}

enum Line {
    Memory(Box<Memory>),
    Core(CoreEntry),
    Collection(Collection, Vec<i64>),
}

impl Vault {
    /// Writes core memory, collections and every memory, one a line. Vectors are left out: they can be made again.
    pub fn export(&self, mut out: impl Write) -> Result<()> {
        self.snapshot(|db| {
            for CoreEntry { key, value, source, timestamp } in self.core()? {
                let line = json!({"kind": "core", "key": key, "content": value, "source": source, "timestamp": timestamp});
                writeln!(out, "{line}")?;
            }
            for Collection { name, path, pattern, project } in self.collections()? {
                let mut hashes = db.prepare("SELECT format('%x', hash) FROM memory_forgotten WHERE collection = ?")?;
                let forgotten: Vec<String> = hashes.query_map([&name], |row| row.get(0))?.collect::<Result<_, _>>()?;
                let line = json!({"kind": "collection", "key": name, "content": path, "pattern": pattern, "project": project, "forgotten": forgotten});
                writeln!(out, "{line}")?;
            }
            for stored in db.prepare("SELECT * FROM memories ORDER BY n")?.query_map([], rows::read)? {
                serde_json::to_writer(&mut out, &stored?.memory).map_err(std::io::Error::from)?;
                writeln!(out)?;
            }
            Ok(out.flush()?)
        })
    }

    /// Reads what [`Vault::export`] writes, or any JSON Lines with `content`. A bad line costs only that line, and
    /// importing the same file again changes nothing.
    pub fn import(&self, mut input: impl BufRead) -> Result<Imported> {
        if input.fill_buf()?.first().is_some_and(|byte| *byte >= 0xFE) {
            let mut utf16 = Vec::new();
            input.read_to_end(&mut utf16)?;
            return self.import_utf8(Cursor::new(text::decode(&utf16)));
        }
        self.import_utf8(input)
    }

    fn import_utf8(&self, mut input: impl BufRead) -> Result<Imported> {
        let (now, zone) = (self.clock.now(), self.clock.zone());
        let (mut imported, mut waiting, mut waiting_bytes) = (Imported::default(), Vec::new(), 0);
        let (mut bytes, mut number) = (Vec::new(), 0);
        while input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? > 0 {
            if bytes.len() as u64 == MAX_LINE_BYTES && !bytes.ends_with(b"\n") {
                input.skip_until(b'\n')?;
                number += 1;
                imported.skipped.push((number, "the line is over 8 MiB".into()));
                bytes.clear();
            }
            for line in text::decode(&bytes).lines() {
                number += 1;
                let taken = match parse(line, now, &zone) {
                    _ if line.trim().is_empty() => continue,
                    Ok(Line::Memory(memory)) => {
                        waiting.push((number, *memory));
                        continue;
                    }
                    Ok(Line::Core(entry)) => self.import_core(entry),
                    Ok(Line::Collection(collection, forgotten)) => self.import_collection(&collection, &forgotten),
                    Err(why) => Err(Error::Invalid(why)),
                };
                imported.count(number, taken)?;
            }
            waiting_bytes += std::mem::take(&mut bytes).len();
            if waiting.len() >= AT_ONCE.0 || waiting_bytes >= AT_ONCE.1 {
                waiting_bytes = 0;
                self.store(waiting.drain(..), &mut imported)?;
            }
        }
        self.store(waiting, &mut imported)?;
        imported.skipped.sort();
        Ok(imported)
    }

    /// Stores memories exactly as given, in one transaction. One with an empty `id` gets an id, unless it is known.
    pub fn import_memories(&self, memories: impl IntoIterator<Item = Memory>) -> Result<Imported> {
        let mut imported = Imported::default();
        self.store((1..).zip(memories), &mut imported).map(|()| imported)
    }

    fn store(&self, memories: impl IntoIterator<Item = (usize, Memory)>, imported: &mut Imported) -> Result<()> {
        self.db.write(|db| {
            let mut batch = Batch::default();
            let mut store = |memory| {
                let mut memory = add::checked(memory)?;
                let fingerprint = words::fingerprint(&memory.content);
                if add::twin(db, &memory, fingerprint)?.is_some() {
                    return Ok(Taken::Known);
                } else if add::is_forgotten(db, fingerprint)? {
                    return Ok(Taken::Forgotten);
                } else if memory.depth == 0 {
                    memory.depth = add::depth(db, &memory.sources)?;
                }
                memory.id = add::new_id(db, &memory)?;
                rows::insert(db, &mut batch, &memory, fingerprint).map(|()| Taken::Added)
            };
            memories.into_iter().try_for_each(|(number, memory)| imported.count(number, store(memory)))?;
            batch.write(db)
        })
    }

    /// A value that was set since the export is kept.
    fn import_core(&self, entry: CoreEntry) -> Result<Taken> {
        let is_kept = |known: &CoreEntry| {
            known.key == entry.key && (known.value == entry.value || known.timestamp > entry.timestamp)
        };
        if self.core()?.iter().any(is_kept) { Ok(Taken::Known) } else { self.put_core(entry).map(|()| Taken::Added) }
    }

    fn import_collection(&self, collection: &Collection, forgotten: &[i64]) -> Result<Taken> {
        self.db.write(|db| {
            for hash in forgotten {
                db.execute("REPLACE INTO memory_forgotten VALUES (?, ?)", (hash, &collection.name))?;
            }
            let is_known = self.collections()?.iter().any(|known| known.name == collection.name);
            if is_known { Ok(Taken::Known) } else { self.put_collection(collection).map(|()| Taken::Added) }
        })
    }
}

enum Taken {
    Added,
    Known,
    Forgotten,
}

impl Imported {
    fn count(&mut self, number: usize, taken: Result<Taken>) -> Result<()> {
        match taken {
            Ok(Taken::Added) => self.added += 1,
            Ok(Taken::Known) => self.known += 1,
            Ok(Taken::Forgotten) => self.forgotten += 1,
            Err(Error::Invalid(why)) => self.skipped.push((number, why)),
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

fn parse(line: &str, now: Timestamp, zone: &TimeZone) -> Result<Line, String> {
    if line.trim_start().starts_with('[') {
        return Err("not a JSON object but an array. Put one memory on each line, as `jq -c '.[]'` does".into());
    }
    let fields =
        serde_json::from_str(line).map_err(|error| format!("not a JSON object (column {})", error.column()))?;
    let mut fields = Fields(fields, zone);
    let content = fields.text("content")?.ok_or("it has no `content`")?;
    let kind = fields.text("kind")?.unwrap_or_default();
    let timestamp = fields.time("timestamp")?.unwrap_or(now);
    // Another program's `source` means something else, and is kept with its other fields.
    let source = fields.0.get("source").and_then(|source| source.as_str()?.parse().ok());
    let source = source.inspect(|_| drop(fields.0.shift_remove("source"))).unwrap_or(Source::Owner);
    if let ("core" | "collection", true) = (kind.as_str(), fields.0.contains_key("key")) {
        let key = fields.text("key")?.unwrap_or_default();
        if kind == "core" {
            return Ok(Line::Core(CoreEntry { key, value: content, source, timestamp }));
        }
        let pattern = fields.text("pattern")?.unwrap_or(Collection::DEFAULT_PATTERN.into());
        let hashes: Vec<String> = fields.any("forgotten")?;
        let hashes = hashes.iter().filter_map(|hash| u64::from_str_radix(hash, 16).ok()).map(|hash| hash as i64);
        let project = fields.text("project")?;
        return Ok(Line::Collection(
            Collection { name: key, path: content.into(), pattern, project },
            hashes.collect(),
        ));
    }
    let importance = fields.text("importance")?.map(|text| text.parse::<f32>()).transpose();
    let importance = importance.map_err(|_| "`importance` should be a number from 1 to 10")?;
    let mut memory = Memory {
        id: fields.text("id")?.unwrap_or_default(),
        content,
        kind,
        source,
        importance: importance.map_or(0, |value| if value < 1.0 { value * 10.0 } else { value }.round().max(1.0) as u8),
        timestamp,
        session: fields.text("session")?,
        author: fields.text("author")?,
        project: fields.text("project")?,
        collection: fields.text("collection")?,
        path: fields.text("path")?,
        title: fields.text("title")?,
        depth: fields.any("depth")?,
        sources: fields.any("sources")?,
        pinned: fields.any("pinned")?,
        snoozed_until: fields.time("snoozed_until")?,
        archived_at: fields.time("archived_at")?,
        superseded_by: fields.text("superseded_by")?,
        doubted_by: fields.any("doubted_by")?,
        confirmed_at: fields.time("confirmed_at")?,
        uses: fields.any("uses")?,
        extra: fields.any("extra")?,
    };
    memory.extra.extend(fields.0);
    Ok(Line::Memory(memory.into()))
}

/// The fields of a line that are yet to be read. A null is as good as absent.
struct Fields<'a>(Map<String, Value>, &'a TimeZone);

impl Fields<'_> {
    fn any<T: DeserializeOwned + Default>(&mut self, name: &str) -> Result<T, String> {
        let value = self.0.shift_remove(name).filter(|value| !value.is_null());
        value.map_or(Ok(T::default()), |value| T::deserialize(value).map_err(|error| format!("`{name}`: {error}")))
    }

    fn text(&mut self, name: &str) -> Result<Option<String>, String> {
        match self.any(name)? {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text)),
            Value::Number(number) => Ok(Some(number.to_string())),
            _ => Err(format!("`{name}` should be text")),
        }
    }

    fn time(&mut self, name: &str) -> Result<Option<Timestamp>, String> {
        let Some(text) = self.text(name)?.filter(|text| !text.trim().is_empty()) else { return Ok(None) };
        parse_time(&text, self.1).map(Some).ok_or(format!("`{name}` should be a time such as 2026-03-14T08:00:00Z"))
    }
}

/// An instant, a date or time in the owner's zone, or seconds or milliseconds since 1970.
pub fn parse_time(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let text = text.trim();
    let local = || Some(text.parse::<civil::DateTime>().ok()?.to_zoned_datetime(zone.clone()).ok()?.timestamp());
    let counted = || {
        let count = text.parse::<f64>().ok().filter(|count| *count > 1e8)?;
        Timestamp::from_microsecond((count * if count > 1e11 { 1e3 } else { 1e6 }) as i64).ok()
    };
    text.parse().ok().or_else(counted).or_else(local)
}
