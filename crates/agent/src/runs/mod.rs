//! One-off runs in the home's database: their conversations, archives and trajectories.

mod export;
mod log;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use pagu_config::Config;
use pagu_llm::Meter;
use pagu_memory::Eraser;
use pagu_protocol::{Clock, Message, Usage, text::one_line};
use pagu_store::{Db, Error};
use rusqlite::{Connection, OptionalExtension, Params, Row, types::Type};
use rustix::process::{Pid, test_kill_process};
use serde::{Serialize, de::DeserializeOwned};

pub use self::log::RunLog;
use crate::{Conversation, Score, Status, Turn, conversation::State};

/// The tables and columns that may quote a memory.
const QUOTING: [(&str, &str); 7] = [
    ("runs", "task"),
    ("runs", "result"),
    ("runs", "warning"),
    ("run_states", "state"),
    ("run_messages", "message"),
    ("run_bases", "messages"),
    ("run_turns", "turn"),
];

#[derive(Clone)]
pub struct Runs {
    db: Db,
    clock: Arc<dyn Clock>,
    home: pagu_config::Home,
    keep: Option<Duration>,
    export_to: Option<PathBuf>,
}

/// A stored run.
#[derive(Clone, Debug, Serialize)]
pub struct Run {
    #[serde(skip)]
    number: i64,
    pub id: String,
    pub folder: String,
    pub task: String,
    pub model: String,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    /// The name of a [`Status`], or `running`, or `interrupted` when its process died.
    pub status: String,
    pub result: Option<String>,
    pub warning: Option<String>,
    pub usage: Usage,
    #[serde(flatten)]
    pub score: Score,
    pub turns: Vec<Turn>,
}

/// A stored message that holds the words searched for.
#[derive(Clone, Debug, Serialize)]
pub struct Found {
    pub run: String,
    pub role: String,
    pub excerpt: String,
}

impl Runs {
    pub fn open(config: &Config, clock: Arc<dyn Clock>) -> Result<Self, Error> {
        Self::on(Db::open(&config.home.database())?, config, clock)
    }

    /// On the ledger's connection: with two, each commit would empty the other's cache.
    pub fn beside_ledger(meter: &Meter, config: &Config) -> Result<Self, Error> {
        Self::on(meter.db().clone(), config, meter.clock())
    }

    fn on(db: Db, config: &Config, clock: Arc<dyn Clock>) -> Result<Self, Error> {
        db.migrate("runs", &[include_str!("schema.sql")])?;
        let keep = config.agent.keep_runs.value().map(|span| span.0);
        let export_to = config.agent.trajectories.then(|| config.home.path().join("trajectories"));
        Ok(Self { db, clock, home: config.home.clone(), keep, export_to })
    }

    /// The latest runs, newest first.
    pub fn list(&self, limit: u32) -> Result<Vec<Run>, Error> {
        self.select("ORDER BY number DESC LIMIT ?", [limit])
    }

    /// The latest run whose id starts with `id`.
    pub fn get(&self, id: &str) -> Result<Option<Run>, Error> {
        Ok(self.select("WHERE instr(id, lower(?)) = 1 ORDER BY number DESC LIMIT 1", [id])?.pop())
    }

    pub fn latest_in(&self, folder: &Path) -> Result<Option<Run>, Error> {
        Ok(self.select("WHERE folder = ? ORDER BY number DESC LIMIT 1", [folder.to_string_lossy()])?.pop())
    }

    /// The run's conversation as it stood after its last step.
    pub fn conversation(&self, run: &Run) -> Result<Conversation, Error> {
        self.db.write(|db| {
            let base = "SELECT messages, until FROM run_bases WHERE run = ?";
            let base = db.query_row(base, [run.number], |row| Ok((json(row, 0)?, row.get(1)?))).optional()?;
            let (mut messages, until): (Vec<Message>, i64) = base.unwrap_or_default();
            messages.extend(messages_after(db, run.number, until)?);
            let state = db.query_row("SELECT state FROM run_states WHERE run = ?", [run.number], |row| json(row, 0))?;
            Ok(Conversation { messages, state })
        })
    }

    /// Every message of the run, whole, whether or not compaction has since removed it.
    pub fn archive(&self, run: &Run) -> Result<Vec<Message>, Error> {
        Ok(self.db.read(|db| messages_after(db, run.number, 0))?)
    }

    /// How many stored records quote a memory.
    pub fn count_holding(&self, eraser: &Eraser) -> Result<usize, Error> {
        QUOTING.iter().map(|(table, column)| Ok(eraser.find(&self.db, table, column, "true")?.len())).sum()
    }

    /// Removes a forgotten text from every stored run, and from the file's free space and log.
    pub fn erase(&self, eraser: &Eraser) -> Result<(), Error> {
        let cleaned = QUOTING.iter().map(|(table, column)| eraser.clean(&self.db, table, column, "true"));
        let changed = cleaned.sum::<rusqlite::Result<usize>>()?;
        if changed > 0 {
            self.db.drop_upgrade_copies();
            self.db.read(|db| {
                db.execute_batch("VACUUM")?;
                db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
            })?;
        }
        Ok(())
    }

    /// Archived messages that hold every one of the words, newest first; with a `folder`, only from runs there.
    pub fn search(&self, words: &str, folder: Option<&Path>, limit: usize) -> Result<Vec<Found>, Error> {
        let words: Vec<_> = words.split_whitespace().map(str::to_lowercase).collect();
        let sql = "SELECT runs.id, message ->> 'role', message ->> 'text' FROM run_messages \
            JOIN runs ON runs.number = run WHERE ?1 IS NULL OR folder = ?1 ORDER BY run_messages.number DESC";
        Ok(self.db.read(|db| {
            let mut statement = db.prepare_cached(sql)?;
            let rows = statement.query_map([folder.map(Path::to_string_lossy)], |row| {
                let (run, role, text): (_, _, String) = row.try_into()?;
                Ok(excerpt(&text, &words).map(|excerpt| Found { run, role, excerpt }))
            })?;
            rows.filter_map(Result::transpose).take(limit).collect::<Result<_, _>>()
        })?)
    }

    fn select(&self, filter: &str, parameters: impl Params) -> Result<Vec<Run>, Error> {
        let sql = format!("SELECT * FROM runs JOIN run_states ON run = number {filter}");
        Ok(self
            .db
            .read(|db| db.prepare(&sql)?.query_map(parameters, |row| read_run(db, row))?.collect::<Result<_, _>>())?)
    }
}

fn read_run(db: &Connection, row: &Row) -> rusqlite::Result<Run> {
    let number = row.get("number")?;
    let mut turns = db.prepare_cached("SELECT turn FROM run_turns WHERE run = ? ORDER BY rowid")?;
    let turns: Vec<Turn> = turns.query_map([number], |row| json(row, 0))?.collect::<Result<_, _>>()?;
    let is_alive = Pid::from_raw(row.get("process")?).is_some_and(|process| test_kill_process(process).is_ok());
    let status =
        row.get::<_, Option<String>>("status")?.unwrap_or(if is_alive { "running" } else { "interrupted" }.into());
    let instant = |millis| Timestamp::from_millisecond(millis).unwrap_or_default();
    Ok(Run {
        number,
        id: row.get("id")?,
        folder: row.get("folder")?,
        task: row.get("task")?,
        model: row.get("model")?,
        started: instant(row.get("started")?),
        ended: row.get::<_, Option<i64>>("ended")?.map(instant),
        result: row.get("result")?,
        warning: row.get("warning")?,
        usage: json::<State>(row, row.as_ref().column_index("state")?)?.usage,
        score: Score::of(&turns, if status == Status::Done.name() { Status::Done } else { Status::Error }),
        status,
        turns,
    })
}

fn messages_after(db: &Connection, run: i64, after: i64) -> rusqlite::Result<Vec<Message>> {
    let sql = "SELECT message FROM run_messages WHERE run = ? AND number > ? ORDER BY number";
    db.prepare_cached(sql)?.query_map([run, after], |row| json(row, 0))?.collect()
}

fn json<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}

/// The text around the first of the words, if it holds them all.
fn excerpt(text: &str, words: &[String]) -> Option<String> {
    let lower = text.to_lowercase();
    let places: Option<Vec<_>> = words.iter().map(|word| lower.find(word)).collect();
    let start = text.floor_char_boundary(places?.first()?.saturating_sub(100));
    Some(format!("{}{}", if start > 0 { "…" } else { "" }, one_line(&text[start..], 300)))
}
