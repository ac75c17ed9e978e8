//! A crab's own tables: events, stored prompts, and single values that change with them.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::Timestamp;
use pagu_config::LifeSettings;
use pagu_llm::Request;
use pagu_protocol::{Clock, Entry, Event, Live};
use pagu_store::Db;
use rusqlite::{Connection, OptionalExtension, Params};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::{broadcast, mpsc};

use crate::Result;

/// A file in the crab's folder that the driver watches.
pub(crate) const BELL: &str = ".bell";

/// Every change of a crab's state commits through this, together with its events.
#[derive(Clone)]
pub struct Journal {
    db: Db,
    clock: Arc<dyn Clock>,
    crab: Arc<str>,
    folder: Arc<Path>,
    /// The task that this handle's events belong to.
    pub(crate) task: Option<Arc<str>>,
    pub(crate) live: Option<broadcast::Sender<Live>>,
    /// The way to the driver, in the driver's own process.
    pub(crate) bell: Option<mpsc::UnboundedSender<PathBuf>>,
}

impl Journal {
    pub(crate) fn new(db: Db, clock: Arc<dyn Clock>, crab: &str, folder: &Path) -> Self {
        Self { db, clock, crab: crab.into(), folder: folder.into(), task: None, live: None, bell: None }
    }

    /// The first `limit` events after `seq`, oldest first.
    pub fn events_after(&self, seq: u64, limit: usize) -> Result<Vec<Entry>> {
        self.db.read(|tx| select(tx, "WHERE seq > ? ORDER BY seq LIMIT ?", [sql(seq), sql(limit as u64)]))
    }

    /// The last `limit` events before `seq`, oldest first.
    pub fn events_before(&self, seq: u64, limit: usize) -> Result<Vec<Entry>> {
        let query = "WHERE seq < ? ORDER BY seq DESC LIMIT ?";
        let newest_first = self.db.read(|tx| select(tx, query, [sql(seq), sql(limit as u64)]))?;
        Ok(newest_first.into_iter().rev().collect())
    }

    /// The exact request behind an event, while it is kept.
    pub fn prompt(&self, id: u64) -> Result<Option<serde_json::Value>> {
        self.db.read(|tx| prompt(tx, id))
    }

    /// One transaction, after which those who watch are told to read on.
    pub(crate) fn commit<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.db.write(work).inspect(|_| self.announce())
    }

    /// A change from outside a step: on the disk when this returns, and the driver woken. It can be nested.
    pub(crate) fn change<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let changed =
            self.db.read(|tx| if tx.is_autocommit() { self.db.write_synced(work) } else { self.db.write(work) })?;
        self.announce();
        self.ring();
        Ok(changed)
    }

    /// Makes the running driver, in this process or another, step the crab and read on in its journal.
    pub fn ring(&self) {
        let bell = self.folder.join(BELL);
        // A driver that misses it finds the change at its next wake.
        match &self.bell {
            Some(driver) => drop(driver.send(bell)),
            None => drop(std::fs::write(bell, "\n")),
        }
    }

    /// Joins the transaction under way.
    pub(crate) fn log(&self, event: Event) -> Result<()> {
        self.db.write(|tx| append(tx, self.clock.now(), self.task.as_deref(), &event))
    }

    pub(crate) fn announce(&self) {
        self.tell(|crab| Live::Journal { crab });
    }

    pub(crate) fn tell(&self, news: impl FnOnce(String) -> Live) {
        if let Some(live) = &self.live {
            // Nobody has to be listening.
            let _ = live.send(news(self.crab.to_string()));
        }
    }
}

/// A single value that is replaced rather than added to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Slot {
    Life,
    Focus,
    Paused,
    Snapshot,
    /// The owner has said stop, and no step has heeded it yet.
    Stop,
    /// The owner wants the model tried again.
    Retry,
    /// How many runs of jobs there have been.
    JobRuns,
    /// Which folder the box was when it was last looked at.
    BoxPlace,
    /// Events up to this `seq` are left out of prompts.
    Cleared,
    /// The start of the driver for which the boot skill has run.
    Booted,
    /// Cycles and jobs that may have changed files, and whose change is not in the journal yet.
    Changing,
    /// Tool output is gone up to this `seq`.
    Expired,
    /// The heartbeat's last beat and its alerts.
    Pulse,
    /// Which reports have been announced.
    Research,
    /// The zone in which the jobs' next times were worked out.
    JobZone,
    /// How the crab's own questions have fared lately.
    Curiosity,
    /// The events in which monitors and the heartbeat have raised something.
    Alerts,
    /// The day, and how often Claude Code has carried the crab's work on it.
    ClaudeRuns,
    /// What the briefs ask.
    Questions,
    /// When monitors last woke the crab.
    MonitorsHeard,
    /// What was forgotten since the last step began.
    Forgetting,
    /// How often a text has been erased from the journal.
    Erasures,
}

impl Slot {
    fn name(self) -> &'static str {
        match self {
            Self::Life => "life",
            Self::Focus => "focus",
            Self::Paused => "paused",
            Self::Snapshot => "snapshot",
            Self::Booted => "booted",
            Self::Stop => "stop",
            Self::Retry => "retry",
            Self::JobRuns => "job_runs",
            Self::Cleared => "cleared",
            Self::BoxPlace => "box_place",
            Self::Changing => "changing",
            Self::Expired => "expired",
            Self::Pulse => "pulse",
            Self::Research => "research",
            Self::JobZone => "job_zone",
            Self::Curiosity => "curiosity",
            Self::Alerts => "alerts",
            Self::ClaudeRuns => "claude_runs",
            Self::Questions => "questions",
            Self::MonitorsHeard => "monitors_heard",
            Self::Forgetting => "forgetting",
            Self::Erasures => "erasures",
        }
    }

    pub fn get<T: DeserializeOwned + Default>(self, tx: &Connection) -> Result<T> {
        let mut select = tx.prepare_cached("SELECT value FROM slots WHERE name = ?")?;
        let value: Option<String> = select.query_row([self.name()], |row| row.get(0)).optional()?;
        Ok(value.map(|value| serde_json::from_str(&value)).transpose()?.unwrap_or_default())
    }

    pub fn set(self, tx: &Connection, value: &impl Serialize) -> Result<()> {
        tx.prepare_cached("REPLACE INTO slots VALUES (?, ?)")?.execute((self.name(), serde_json::to_string(value)?))?;
        Ok(())
    }

    pub fn clear(self, tx: &Connection) -> Result<()> {
        tx.prepare_cached("DELETE FROM slots WHERE name = ?")?.execute([self.name()])?;
        Ok(())
    }
}

pub(crate) fn append(tx: &Connection, at: Timestamp, task: Option<&str>, event: &Event) -> Result<()> {
    let sql = "INSERT INTO events (at, type, data) VALUES (?1, ?2 ->> 'type', iif(?3 ISNULL, ?2, json_set(?2, '$.task', ?3)))";
    tx.prepare_cached(sql)?.execute((at.as_millisecond(), serde_json::to_string(event)?, task))?;
    Ok(())
}

/// `rest` is the query after `FROM events`.
pub(crate) fn select(tx: &Connection, rest: &str, params: impl Params) -> Result<Vec<Entry>> {
    let mut select = tx.prepare_cached(&format!(
        "SELECT seq, at, data, iif(json_valid(data), data ->> 'task', NULL) FROM events {rest}"
    ))?;
    let rows = select.query_map(params, |row| <(i64, i64, String, Option<String>)>::try_from(row))?;
    rows.map(|row| {
        let (seq, at, data, task) = row?;
        let at = Timestamp::from_millisecond(at).unwrap_or_default();
        // One damaged line must not hide the rest of the journal.
        let unreadable = |error| Event::Error { text: format!("this entry cannot be read: {error}") };
        Ok(Entry { seq: seq as u64, at, task, event: serde_json::from_str(&data).unwrap_or_else(unreadable) })
    })
    .collect()
}

/// The newest `limit` events of these types, oldest first.
pub(crate) fn latest(tx: &Connection, types: &[&str], limit: usize) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for kind in types {
        entries.extend(select(tx, "WHERE type = ? ORDER BY seq DESC LIMIT ?", (kind, limit as i64))?);
    }
    entries.sort_by_key(|entry| entry.seq);
    Ok(entries.split_off(entries.len().saturating_sub(limit)))
}

pub(crate) fn last_seq(tx: &Connection) -> Result<u64> {
    Ok(tx.query_row("SELECT coalesce(max(seq), 0) FROM events", [], |row| row.get::<_, i64>(0))? as u64)
}

/// Keeps the request as it was sent, but for the bytes of its images.
pub(crate) fn store_prompt(tx: &Connection, at: Timestamp, request: &Request) -> Result<u64> {
    let mut request = serde_json::to_value(request)?;
    let messages = request["messages"].as_array_mut().into_iter().flatten();
    let images = messages.filter_map(|message| message.get_mut("images")?.as_array_mut()).flatten();
    images.for_each(|image| image["base64"] = "".into());
    tx.prepare_cached("INSERT INTO prompts (at, request) VALUES (?, ?)")?
        .execute((at.as_millisecond(), request.to_string()))?;
    Ok(tx.last_insert_rowid() as u64)
}

pub(crate) fn prompt(tx: &Connection, id: u64) -> Result<Option<Value>> {
    let row = tx.query_row("SELECT request FROM prompts WHERE id = ?", [sql(id)], |row| row.get::<_, String>(0));
    Ok(row.optional()?.map(|request| serde_json::from_str(&request)).transpose()?)
}

/// Applies the retention settings. An expired tool result keeps its place, so `seq` has no gaps.
pub(crate) fn expire(tx: &Connection, time: &pagu_config::HomeTime, settings: &LifeSettings) -> Result<()> {
    let cutoff = |keep: pagu_config::Span| time.ago(keep.0).as_millisecond();
    if let Some(keep) = settings.keep_prompts.value() {
        tx.execute("DELETE FROM prompts WHERE at <= ?", [cutoff(keep)])?;
    }
    if let Some(keep) = settings.keep_tool_output.value() {
        let done: i64 = Slot::Expired.get(tx)?;
        // Taken out and put in again, since SQLite frees no page for a row that only shrinks.
        let mut take = tx.prepare_cached(
            "DELETE FROM events WHERE type = 'tool_result' AND seq > ? AND at <= ?
             RETURNING seq, at, json_set(data, '$.output', '(no longer kept)')",
        )?;
        let blanked = take.query_map([done, cutoff(keep)], |row| <(i64, i64, String)>::try_from(row))?;
        let blanked = blanked.collect::<Result<Vec<_>, _>>()?;
        for (seq, at, data) in &blanked {
            tx.prepare_cached("INSERT INTO events VALUES (?, ?, 'tool_result', ?)")?.execute((seq, at, data))?;
        }
        if let Some((last, ..)) = blanked.iter().max() {
            Slot::Expired.set(tx, last)?;
        }
    }
    Ok(())
}

/// A number from outside as SQLite holds it.
pub(crate) fn sql(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
