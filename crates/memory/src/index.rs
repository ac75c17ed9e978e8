//! The inverted index: for each term, the memories that hold it.
//!
//! A posting is about two bytes and carries all that BM25 needs, so scoring a term is one pass over a few blobs.
//! FTS5 looks up every matching row's length instead, which takes a second for a common word in a large vault.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::Path,
    rc::Rc,
};

use pagu_store::Db;
use rusqlite::{Connection, OptionalExtension};
use serde_json::Value;

use crate::{
    Memory, Result, rows,
    words::{self, Stems},
};

/// Keeps a block within what SQLite stores on the page itself.
const BLOCK_BYTES: usize = 880;
/// A glance reads this many of a term's blocks, the latest.
const BLOCKS_AT_A_GLANCE: u32 = 2;
const REBUILT_AT_ONCE: i64 = 20_000;
const SATURATION: f32 = 1.2;
const LENGTH_EFFECT: f32 = 0.4;
const SHORTEST_ROOT: usize = 4;
/// Length classes for each doubling of a memory's words.
const CLASSES_PER_OCTAVE: f32 = 3.0;

/// A memory's number, and in one byte how often it holds the term (3 bits) and how long it is (5 bits).
type Posting = (i64, u8);

/// Postings that wait to be written together, so that a large import touches each term once.
#[derive(Default)]
pub(crate) struct Batch {
    postings: HashMap<Rc<str>, Vec<Posting>>,
    stems: Stems,
    memories: i64,
    words: i64,
}

impl Batch {
    pub fn add(&mut self, n: i64, memory: &Memory) {
        let (terms, length) = terms(memory, &mut self.stems);
        let class = ((length.max(1) as f32).log2() * CLASSES_PER_OCTAVE).round().min(31.0) as u8;
        for term in terms {
            let postings = self.postings.entry(term).or_default();
            match postings.last_mut().filter(|posting| posting.0 == n) {
                Some((_, byte)) => *byte = byte.checked_add(1 << 5).unwrap_or(*byte),
                None => postings.push((n, class)),
            }
        }
        self.memories += 1;
        self.words += length;
    }

    pub fn write(&mut self, db: &Connection) -> Result<()> {
        let mut tail = db.prepare_cached(
            "SELECT first, last, list FROM memory_postings WHERE term = ? ORDER BY first DESC LIMIT 1",
        )?;
        for (term, postings) in self.postings.drain().collect::<BTreeMap<_, _>>() {
            let open = tail.query_row([&term], Block::read).optional()?.filter(|block| !block.is_full());
            let mut block = open.unwrap_or_default();
            for posting in postings {
                if block.is_full() {
                    std::mem::take(&mut block).write(db, &term)?;
                }
                block.push(posting);
            }
            block.write(db, &term)?;
        }
        count(db, std::mem::take(&mut self.memories), std::mem::take(&mut self.words))
    }
}

/// Indexes every memory again, after an upgrade that changed how text becomes terms.
pub(crate) fn rebuild_if_old(file: &Db) -> Result<()> {
    let is_old =
        |db: &Connection| db.query_row("SELECT index_is_old FROM memory_state", [], |row| row.get::<_, bool>(0));
    if !file.read(is_old)? {
        return Ok(());
    }
    file.write(|db| {
        if !is_old(db)? {
            return Ok(());
        }
        db.execute_batch(
            "DELETE FROM memory_postings; UPDATE memory_state SET memories = 0, words = 0, index_is_old = 0",
        )?;
        let mut batch = Batch::default();
        for stored in db.prepare("SELECT * FROM memories ORDER BY n")?.query_map([], rows::read)? {
            let stored = stored?;
            batch.add(stored.n, &stored.memory);
            if batch.memories == REBUILT_AT_ONCE {
                batch.write(db)?;
            }
        }
        batch.write(db)
    })
}

pub(crate) fn remove(db: &Connection, n: i64, memory: &Memory) -> Result<()> {
    let (terms, length) = terms(memory, &mut Stems::default());
    let mut holder = db.prepare_cached(
        "SELECT first, last, list FROM memory_postings WHERE term = ? AND first <= ? ORDER BY first DESC LIMIT 1",
    )?;
    for term in &BTreeSet::from_iter(terms) {
        let Some(old) = holder.query_row((term, n), Block::read).optional()? else { continue };
        db.prepare_cached("DELETE FROM memory_postings WHERE term = ? AND first = ?")?.execute((term, old.first))?;
        let mut block = Block::default();
        decode(old.first, &old.list).filter(|posting| posting.0 != n).for_each(|posting| block.push(posting));
        if !block.list.is_empty() {
            block.write(db, term)?;
        }
    }
    count(db, -1, -length)
}

fn count(db: &Connection, memories: i64, words: i64) -> Result<()> {
    db.prepare_cached("UPDATE memory_state SET memories = memories + ?, words = words + ?")?
        .execute((memories, words))?;
    Ok(())
}

/// The term under which an author's memories are listed. No word starts with `@`.
pub(crate) fn author_term(stem: &str) -> String {
    format!("@{stem}")
}

/// The memory's terms, each as often as it holds them, and its length in words.
fn terms(memory: &Memory, stems: &mut Stems) -> (Vec<Rc<str>>, i64) {
    let texts = [Some(&memory.content), memory.title.as_ref()].into_iter().flatten();
    let mut words = Vec::from_iter(texts.flat_map(|text| words::split(text, stems)).filter(|word| !word.stop));
    let length = words.len() as i64;
    // A file's name mostly repeats its title, and must not count twice.
    let labels = labels(memory).into_iter().flat_map(|label| words::split(label, stems));
    let labels = Vec::from_iter(labels.filter(|label| !label.stop && !words.contains(label)));
    words.extend(labels);
    let mut terms = Vec::from_iter(words.into_iter().flat_map(|word| [Some(word.term), word.respelled]).flatten());
    // "Ada Lovelace" answers to either name, but `claude-code` is not meant by every question about code.
    for name in memory.author.iter().flat_map(|author| author.split_whitespace()) {
        terms.extend(words::split(name, stems).first().map(|word| author_term(&word.term).into()));
    }
    (terms, length)
}

/// Its tags and, for a section, its file's name and all that the front matter says.
fn labels(memory: &Memory) -> Vec<&str> {
    let file = memory.collection.as_ref().and(memory.path.as_deref());
    let mut labels = Vec::from_iter(file.and_then(|path| Path::new(path).file_stem()?.to_str()));
    let mut values = Vec::from_iter(memory.extra.iter().filter(|it| file.is_some() || it.0 == "tags").map(|it| it.1));
    while let Some(value) = values.pop() {
        match value {
            Value::String(text) => labels.push(text),
            Value::Array(items) => values.extend(items),
            Value::Object(fields) => values.extend(fields.values()),
            _ => {}
        }
    }
    labels
}

#[derive(Default)]
struct Block {
    first: i64,
    last: i64,
    /// For each posting, the distance from the one before as a varint, then its byte.
    list: Vec<u8>,
}

impl Block {
    fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        Ok(Self { first: row.get(0)?, last: row.get(1)?, list: row.get(2)? })
    }

    fn is_full(&self) -> bool {
        self.list.len() >= BLOCK_BYTES
    }

    fn push(&mut self, (n, byte): Posting) {
        if self.list.is_empty() {
            (self.first, self.last) = (n, n);
        }
        let mut distance = n - self.last;
        while distance >= 0x80 {
            self.list.push(distance as u8 | 0x80);
            distance >>= 7;
        }
        self.list.extend([distance as u8, byte]);
        self.last = n;
    }

    fn write(&self, db: &Connection, term: &str) -> Result<()> {
        let mut replace = db.prepare_cached("REPLACE INTO memory_postings VALUES (?, ?, ?, ?)")?;
        replace.execute((term, self.first, self.last, &self.list))?;
        Ok(())
    }
}

fn decode(mut n: i64, list: &[u8]) -> impl Iterator<Item = Posting> {
    let mut bytes = list.iter().copied();
    std::iter::from_fn(move || {
        for shift in (0..56).step_by(7) {
            let byte = bytes.next()?;
            n += i64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        Some((n, bytes.next()?))
    })
}

/// The index as one search sees it. It is used inside one transaction.
pub(crate) struct Reader<'a> {
    db: &'a Connection,
    pub memories: f32,
    /// One more than the highest memory number.
    pub end: usize,
    /// BM25's factor for each value of a posting's byte.
    impact: [f32; 256],
    at_a_glance: bool,
}

impl<'a> Reader<'a> {
    pub fn new(db: &'a Connection, at_a_glance: bool) -> Result<Self> {
        let sql = "SELECT memories, words, (SELECT ifnull(max(n), 0) FROM memories) FROM memory_state";
        let (memories, words, last): (i64, i64, u32) = db.prepare_cached(sql)?.query_row([], |row| row.try_into())?;
        let usual = (words as f32 / memories.max(1) as f32).max(1.0);
        let impact = std::array::from_fn(|byte| {
            let (count, length) = ((byte >> 5) as f32 + 1.0, ((byte & 31) as f32 / CLASSES_PER_OCTAVE).exp2());
            count * (SATURATION + 1.0) / (count + SATURATION * (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * length / usual))
        });
        Ok(Self { db, memories: memories as f32, end: last as usize + 1, impact, at_a_glance })
    }

    /// The memories that hold `term`, in order, each with how strongly: 1 for once in a text of usual length.
    pub fn postings(&self, term: &str) -> Result<Vec<(u32, f32)>> {
        let sql = "SELECT first, list FROM memory_postings WHERE term = ?1 AND first >= ifnull(
                   (SELECT first FROM memory_postings WHERE ?2 AND term = ?1 ORDER BY first DESC LIMIT 1 OFFSET ?3), 0)";
        let mut blocks = self.db.prepare_cached(sql)?;
        let (mut rows, mut found) = (blocks.query((term, self.at_a_glance, BLOCKS_AT_A_GLANCE - 1))?, Vec::new());
        while let Some(row) = rows.next()? {
            let list = row.get_ref(1)?.as_blob().unwrap_or_default();
            found.extend(decode(row.get(0)?, list).map(|(n, byte)| (n as u32, self.impact[usize::from(byte)])));
        }
        Ok(found)
    }

    pub fn first_holder(&self, term: &str) -> Result<Option<u32>> {
        let mut first = self.db.prepare_cached("SELECT min(first) FROM memory_postings WHERE term = ?")?;
        Ok(first.query_row([term], |row| row.get(0))?)
    }

    /// How many memories hold a term with these postings. A glance takes older ones to hold it as often as the latest.
    pub fn holders(&self, postings: &[(u32, f32)]) -> usize {
        match postings.first() {
            Some((first, _)) if self.at_a_glance && postings.len() > BLOCK_BYTES / 4 => {
                postings.len() * self.end / self.end.saturating_sub(*first as usize).max(1)
            }
            _ => postings.len(),
        }
    }

    /// The memories that hold a word which starts with `term`, or with which `term` starts: compounds, short forms
    /// and the endings of languages that have no stemmer here.
    pub fn relatives(&self, term: &str) -> Result<Vec<u32>> {
        let Some((shortest, _)) = term.char_indices().nth(SHORTEST_ROOT - 1) else { return Ok(Vec::new()) };
        let mut blocks =
            self.db.prepare_cached("SELECT first, list FROM memory_postings WHERE term BETWEEN ? AND ? LIMIT 12")?;
        let roots = term.char_indices().map(|(end, _)| end).filter(|end| *end > shortest);
        let ranges = roots.map(|end| (term[..end].to_string(), term[..end].to_string()));
        let mut found = Vec::new();
        for range in ranges.chain([(format!("{term}!"), format!("{term}{}", char::MAX))]) {
            let mut rows = blocks.query(range)?;
            while let Some(row) = rows.next()? {
                let list = row.get_ref(1)?.as_blob().unwrap_or_default();
                found.extend(decode(row.get(0)?, list).map(|posting| posting.0 as u32));
            }
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    /// How much a term tells when `holders` memories have it.
    pub fn rarity(&self, holders: usize) -> f32 {
        // The few extra memories keep a nearly empty vault from calling every word common.
        (1.0 + ((self.memories - holders as f32).max(0.0) + 10.5) / (holders as f32 + 0.5)).ln()
    }
}
