//! Storing a run as it happens. A step writes only what it added, so its cost does not grow with the history.

use std::{
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
};

use pagu_protocol::text::clip;
use rusqlite::Connection;
use serde_json::to_string;

use super::{Runs, export};
use crate::{AgentEvent, Conversation, Outcome, RecordError, Recorder};

const TASK_CHARS: usize = 2_000;

/// The [`Recorder`] of one stored run.
pub struct RunLog {
    runs: Runs,
    number: i64,
    id: String,
    /// How many of the conversation's messages are stored.
    stored: AtomicUsize,
}

impl Runs {
    /// Opens the record of a run that carries on from `earlier`, which is empty for a new conversation.
    pub fn begin(&self, folder: &Path, task: &str, model: &str, earlier: &Conversation) -> Result<RunLog, RecordError> {
        let (id, now) = (format!("{:012x}", fastrand::u64(..1 << 48)), self.clock.now().as_millisecond());
        self.db.write(|db| {
            if let Some(keep) = self.keep {
                let expired = "DELETE FROM runs WHERE started < ?1 AND coalesce(ended, started + 86400000) < ?1";
                db.prepare_cached(expired)?.execute([self.home.time(&*self.clock).ago(keep).as_millisecond()])?;
            }
            let sql = "INSERT INTO runs (id, folder, task, model, process, started) VALUES (?, ?, ?, ?, ?, ?)";
            let (folder, task) = (folder.to_string_lossy(), clip(task, TASK_CHARS));
            db.prepare_cached(sql)?.execute((&id, folder, task, model, std::process::id(), now))?;
            let log = RunLog { runs: self.clone(), number: db.last_insert_rowid(), id, stored: AtomicUsize::new(0) };
            log.rebase(db, earlier)?;
            Ok(log)
        })
    }
}

impl RunLog {
    pub fn id(&self) -> &str {
        &self.id
    }

    fn rebase(&self, db: &Connection, now: &Conversation) -> Result<(), RecordError> {
        let sql = "REPLACE INTO run_bases SELECT ?, ?, coalesce(max(number), 0) FROM run_messages";
        db.prepare_cached(sql)?.execute((self.number, to_string(&now.messages)?))?;
        self.stored.store(now.messages.len(), Ordering::Relaxed);
        self.append(db, now)
    }

    fn append(&self, db: &Connection, now: &Conversation) -> Result<(), RecordError> {
        for message in now.messages.iter().skip(self.stored.load(Ordering::Relaxed)) {
            let sql = "INSERT INTO run_messages (run, message) VALUES (?, ?)";
            db.prepare_cached(sql)?.execute((self.number, to_string(message)?))?;
        }
        let sql = "INSERT INTO run_states VALUES (?, ?) ON CONFLICT DO UPDATE SET state = excluded.state";
        db.prepare_cached(sql)?.execute((self.number, to_string(&now.state)?))?;
        Ok(())
    }

    fn finish(&self, db: &Connection, outcome: &Outcome) -> Result<(), RecordError> {
        let ended = self.runs.clock.now().as_millisecond();
        let mut update =
            db.prepare_cached("UPDATE runs SET ended = ?, status = ?, result = ?, warning = ? WHERE number = ?")?;
        update.execute((ended, outcome.status.name(), &outcome.result, &outcome.warning, self.number))?;
        Ok(())
    }
}

impl Recorder for RunLog {
    fn record(&self, event: &AgentEvent, now: &Conversation) -> Result<(), RecordError> {
        use AgentEvent::*;
        let db = &self.runs.db;
        match event {
            Request(_) | Text(_) | Skipped { .. } | Ran { .. } | Warning(_) | Sub(_) => return Ok(()),
            Started | Reply(_) | ToolCall(_) | Waiting(_) | ToolResult(_) | Advice(_) => {
                db.write(|db| self.append(db, now))?
            }
            Compacted { .. } => db.write(|db| self.rebase(db, now))?,
            Turn(turn) => db.write(|db| {
                db.prepare_cached("INSERT INTO run_turns VALUES (?, ?)")?.execute((self.number, to_string(turn)?))?;
                self.append(db, now)
            })?,
            Finished(outcome) => db.write(|db| self.finish(db, outcome).and_then(|()| self.append(db, now)))?,
        }
        self.stored.store(now.messages.len(), Ordering::Relaxed);
        if let (Finished(_), Some(folder)) = (event, &self.runs.export_to) {
            self.runs.get(&self.id)?.map_or(Ok(()), |run| export::write(folder, &run))?;
        }
        Ok(())
    }
}
