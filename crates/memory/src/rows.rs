//! The `memories` table: the only place that turns rows into memories and back.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params, Row, params};

use crate::{Error, Memory, Result, index::Batch, statement::Statement, vectors, words};

/// A memory with its place in the index.
#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub n: i64,
    /// Of the text that a section has in its file, which the owner may have edited here.
    pub fingerprint: i64,
    pub memory: Memory,
}

/// The memories that `clause` picks, as in `WHERE id = ?`.
pub(crate) fn select(db: &Connection, clause: &str, values: impl Params) -> Result<Vec<Stored>> {
    let mut statement = db.prepare_cached(&format!("SELECT * FROM memories {clause}"))?;
    Ok(statement.query_map(values, read)?.collect::<Result<_, _>>()?)
}

pub(crate) fn find(db: &Connection, id: &str) -> Result<Option<Stored>> {
    Ok(select(db, "WHERE id = ?", [id])?.pop())
}

pub(crate) fn numbered(db: &Connection, n: u32) -> Result<Option<Memory>> {
    let mut statement = db.prepare_cached("SELECT * FROM memories WHERE n = ?")?;
    Ok(statement.query_row([n], read).optional()?.map(|stored| stored.memory))
}

pub(crate) fn require(db: &Connection, id: &str) -> Result<Stored> {
    find(db, id)?.ok_or_else(|| Error::NoSuchMemory(id.into()))
}

pub(crate) fn instant(microseconds: i64) -> Timestamp {
    Timestamp::from_microsecond(microseconds).unwrap_or_default()
}

pub(crate) fn read(row: &Row) -> rusqlite::Result<Stored> {
    let time = |column: usize| row.get::<_, Option<i64>>(column).map(|time| time.map(instant));
    let json = |column: usize| row.get::<_, Option<String>>(column);
    let memory = Memory {
        id: row.get(1)?,
        kind: row.get(3)?,
        source: row.get::<_, String>(4)?.parse().unwrap_or_default(),
        importance: row.get(5)?,
        timestamp: instant(row.get(6)?),
        session: row.get(7)?,
        author: row.get(8)?,
        project: row.get(9)?,
        collection: row.get(10)?,
        path: row.get(11)?,
        title: row.get(12)?,
        depth: row.get(13)?,
        sources: json(14)?.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default(),
        pinned: row.get(15)?,
        snoozed_until: time(16)?,
        archived_at: time(17)?,
        superseded_by: row.get(18)?,
        confirmed_at: time(19)?,
        uses: row.get(20)?,
        extra: json(21)?.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default(),
        content: row.get(23)?,
        doubted_by: json(24)?.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default(),
    };
    Ok(Stored { n: row.get(0)?, fingerprint: row.get(2)?, memory })
}

/// The memory can be searched once `batch` is written, which must happen in the same transaction.
pub(crate) fn insert(db: &Connection, batch: &mut Batch, memory: &Memory, fingerprint: i64) -> Result<()> {
    let time = |time: Option<Timestamp>| time.map(Timestamp::as_microsecond);
    let sql = "INSERT INTO memories
               VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let n = db.prepare_cached(sql)?.insert(params![
        memory.id,
        fingerprint,
        memory.kind,
        memory.source.to_string(),
        memory.importance,
        memory.timestamp.as_microsecond(),
        memory.session,
        memory.author,
        memory.project,
        memory.collection,
        memory.path,
        memory.title,
        memory.depth,
        (!memory.sources.is_empty()).then(|| serde_json::json!(memory.sources).to_string()),
        memory.pinned,
        time(memory.snoozed_until),
        time(memory.archived_at),
        memory.superseded_by,
        time(memory.confirmed_at),
        memory.uses,
        (!memory.extra.is_empty()).then(|| serde_json::json!(memory.extra).to_string()),
        Statement::of(&memory.content).map(|statement| statement.key),
        memory.content,
        (!memory.doubted_by.is_empty()).then(|| serde_json::json!(memory.doubted_by).to_string()),
    ])?;
    batch.add(n, memory);
    Ok(())
}

/// Removes the row with everything derived from it.
pub(crate) fn delete(db: &Connection, stored: &Stored) -> Result<()> {
    crate::index::remove(db, stored.n, &stored.memory)?;
    vectors::remove(db, stored.n)?;
    db.prepare_cached("DELETE FROM memories WHERE n = ?")?.execute([stored.n])?;
    Ok(())
}

/// Stores one memory and indexes it at once.
pub(crate) fn insert_one(db: &Connection, memory: &Memory) -> Result<()> {
    let mut batch = Batch::default();
    insert(db, &mut batch, memory, words::fingerprint(&memory.content))?;
    batch.write(db)
}
