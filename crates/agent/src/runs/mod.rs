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
use pagu_evidence::{Evidence, Receipt};
use pagu_llm::Meter;
use pagu_memory::Eraser;
use pagu_protocol::{Clock, Message, Usage, text::one_line};
use pagu_runtime::{Record, Result, Tasks};
use pagu_store::Db;
use rusqlite::Params;
use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};

pub use self::log::RunLog;
use crate::{Conversation, Score, Status, Turn, conversation::State};

/// The tables and columns that may quote a memory.
const QUOTING: [(&str, &str); 5] = [
    ("tasks", "data"),
    ("task_states", "state"),
    ("task_messages", "message"),
    ("task_bases", "messages"),
    ("task_turns", "turn"),
];
const INTERRUPTED: &str = "interrupted";

/// What the history of tasks holds of a run.
#[derive(Clone, Serialize, Deserialize)]
struct About {
    folder: String,
    task: String,
    model: String,
    process: u32,
    result: Option<String>,
    warning: Option<String>,
    /// A client's name for the conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    session: Option<String>,
    /// The model that the owner named for it, in place of the usual one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    named_model: Option<String>,
}

pub(crate) fn new_run_id() -> String {
    format!("run {:012x}", fastrand::u64(..1 << 48))
}

fn short_id(task: &str) -> &str {
    task.trim_start_matches("run ")
}

#[derive(Clone)]
pub struct Runs {
    db: Db,
    tasks: Tasks,
    evidence: Evidence,
    clock: Arc<dyn Clock>,
    home: pagu_config::Home,
    keep: Option<Duration>,
    export_to: Option<PathBuf>,
}

/// A stored run.
#[derive(Clone, Debug, Serialize)]
pub struct Run {
    pub id: String,
    pub folder: String,
    pub task: String,
    pub model: String,
    #[serde(skip)]
    pub named_model: Option<String>,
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
    pub fn open(config: &Config, clock: Arc<dyn Clock>) -> Result<Self> {
        Self::on(Db::open(&config.home.database())?, config, clock)
    }

    /// On the ledger's connection: with two, each commit would empty the other's cache.
    pub fn beside_ledger(meter: &Meter, config: &Config) -> Result<Self> {
        Self::on(meter.db().clone(), config, meter.clock())
    }

    fn on(db: Db, config: &Config, clock: Arc<dyn Clock>) -> Result<Self> {
        let (tasks, evidence) = (Tasks::open(db.clone(), clock.clone())?, Evidence::open(db.clone(), clock.clone())?);
        db.migrate(
            "runs",
            &[
                include_str!("schema.sql"),
                include_str!("to_tasks.sql"),
                include_str!("roles.sql"),
                include_str!("sessions.sql"),
            ],
        )?;
        let keep = config.agent.keep_runs.value().map(|span| span.0);
        let export_to = config.agent.trajectories.then(|| config.home.path().join("trajectories"));
        Ok(Self { db, tasks, evidence, clock, home: config.home.clone(), keep, export_to })
    }

    /// The latest runs, newest first.
    pub fn list(&self, limit: u32) -> Result<Vec<Run>> {
        self.select("true ORDER BY number DESC LIMIT ?", [limit])
    }

    /// The latest run whose id starts with `id`.
    pub fn get(&self, id: &str) -> Result<Option<Run>> {
        Ok(self.select("instr(id, 'run ' || lower(?)) = 1 ORDER BY number DESC LIMIT 1", [id])?.pop())
    }

    pub fn latest_in(&self, folder: &Path) -> Result<Option<Run>> {
        Ok(self.select("data ->> 'folder' = ? ORDER BY number DESC LIMIT 1", [folder.to_string_lossy()])?.pop())
    }

    pub fn latest_of(&self, session: &str) -> Result<Option<Run>> {
        Ok(self.select("json_valid(data) AND data ->> 'session' = ? ORDER BY number DESC LIMIT 1", [session])?.pop())
    }

    /// Takes up a run of this very task, in this folder, that a crash has cut short within the last day.
    pub fn take_interrupted(&self, folder: &Path, task: &str) -> Result<Option<Conversation>> {
        let lately = self.clock.now().as_millisecond() - 86_400_000;
        let open = "kind = 'run' AND ended IS NULL AND +started > ? AND data ->> 'folder' = ?
            AND instr(?, rtrim(data ->> 'task', '…')) = 1";
        let mut records = self.tasks.select(open, (lately, folder.to_string_lossy(), task))?;
        // A busy gateway may have hundreds of its like under way.
        records.retain(|record| !is_alive(record));
        for record in records {
            let run = self.read(record)?;
            let conversation = self.conversation(&run)?;
            if conversation.messages().first().is_some_and(|first| first.text() == task) {
                self.tasks.end(&format!("run {}", run.id), INTERRUPTED)?;
                return Ok(Some(conversation));
            }
        }
        Ok(None)
    }

    /// The run's conversation as it stood after its last step.
    pub fn conversation(&self, run: &Run) -> Result<Conversation> {
        self.db.write(|_| Ok(Conversation::load(&self.tasks, &format!("run {}", run.id))?.0))
    }

    /// Every message of the run, whole, whether or not compaction has since removed it.
    pub fn archive(&self, run: &Run) -> Result<Vec<Message>> {
        self.tasks.transcript(&format!("run {}", run.id)).archive()
    }

    /// How many stored records quote a memory.
    pub fn count_holding(&self, eraser: &Eraser) -> Result<usize> {
        QUOTING.iter().map(|(table, column)| Ok(eraser.find(&self.db, table, column, "true")?.len())).sum()
    }

    /// The kept pages that hold all of a memory.
    pub fn sources_holding(&self, eraser: &Eraser) -> Result<Vec<Receipt>> {
        self.evidence.holding(|text| eraser.is_whole_in(text))
    }

    /// Removes a forgotten text from every stored run, and from the file's free space and log.
    pub fn erase(&self, eraser: &Eraser) -> Result<()> {
        let cleaned = QUOTING.iter().map(|(table, column)| eraser.clean(&self.db, table, column, "true"));
        let (changed, sources) = (cleaned.sum::<rusqlite::Result<usize>>()?, self.sources_holding(eraser)?);
        self.evidence.remove(&sources)?;
        if changed + sources.len() > 0 {
            self.db.drop_upgrade_copies();
            self.db.read(|db| {
                db.execute_batch("VACUUM")?;
                db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
            })?;
        }
        Ok(())
    }

    /// Archived messages that hold every one of the words, newest first; with a `folder`, only from runs there.
    pub fn search(&self, words: &str, folder: Option<&Path>, limit: usize) -> Result<Vec<Found>> {
        let words: Vec<_> = words.split_whitespace().map(str::to_lowercase).collect();
        let sql = "SELECT substr(id, 5), message ->> 'role', message ->> 'text' FROM task_messages \
            JOIN tasks ON tasks.number = task WHERE ?1 ISNULL OR data ->> 'folder' = ?1 ORDER BY task_messages.number DESC";
        Ok(self.db.read(|db| {
            let mut statement = db.prepare_cached(sql)?;
            let rows = statement.query_map([folder.map(Path::to_string_lossy)], |row| {
                let (run, role, text): (_, _, String) = row.try_into()?;
                Ok(excerpt(&text, &words).map(|excerpt| Found { run, role, excerpt }))
            })?;
            rows.filter_map(Result::transpose).take(limit).collect::<Result<_, _>>()
        })?)
    }

    fn select(&self, filter: &str, parameters: impl Params) -> Result<Vec<Run>> {
        let records = self.tasks.select(&format!("kind = 'run' AND {filter}"), parameters)?;
        records.into_iter().map(|record| self.read(record)).collect()
    }

    fn read(&self, record: Record<About>) -> Result<Run> {
        let is_alive = record.status.is_none() && is_alive(&record);
        let Record { id, started, ended, status, data, .. } = record;
        let About { folder, task, model, named_model, result, warning, .. } = data;
        let status = status.unwrap_or(if is_alive { "running" } else { INTERRUPTED }.into());
        let turns = self.tasks.transcript(&id).turns()?;
        let usage = self.tasks.saved::<State>(&id)?.unwrap_or_default().usage;
        let score = Score::of(&turns, if status == Status::Done.name() { Status::Done } else { Status::Error });
        let id = short_id(&id).into();
        Ok(Run { id, folder, task, model, named_model, started, ended, status, result, warning, usage, score, turns })
    }
}

/// The text around the first of the words, if it holds them all.
fn excerpt(text: &str, words: &[String]) -> Option<String> {
    let lower = text.to_lowercase();
    let places: Option<Vec<_>> = words.iter().map(|word| lower.find(word)).collect();
    let start = text.floor_char_boundary(places?.first()?.saturating_sub(100));
    Some(format!("{}{}", if start > 0 { "…" } else { "" }, one_line(&text[start..], 300)))
}

fn is_alive(Record { id, data, .. }: &Record<About>) -> bool {
    match data.process == std::process::id() {
        true => log::UNDER_WAY.lock().is_ok_and(|runs| runs.contains(id)),
        false => Pid::from_raw(data.process as i32).is_some_and(|process| test_kill_process(process).is_ok()),
    }
}
