//! The one store of conversations. A step writes only what it added, so its cost does not grow with the history.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pagu_protocol::Message;
use rusqlite::OptionalExtension;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Result, Tasks,
    tasks::{from_json, to_json},
};

const TASK: &str = "(SELECT number FROM tasks WHERE id = ?1)";

/// One task's messages. After a write has failed, it must be loaded anew.
pub struct Transcript {
    tasks: Tasks,
    id: String,
    /// How many of the conversation's messages are stored.
    stored: AtomicUsize,
}

impl Tasks {
    pub fn transcript(&self, id: &str) -> Transcript {
        Transcript { tasks: self.clone(), id: id.into(), stored: AtomicUsize::new(0) }
    }
}

impl Transcript {
    /// The conversation as it stood after the last step.
    pub fn load(&self) -> Result<Vec<Message>> {
        let sql = format!("SELECT messages, until FROM task_bases WHERE task = {TASK}");
        let base = self.tasks.db.read(|tx| {
            tx.prepare_cached(&sql)?.query_row([&self.id], |row| <(String, i64)>::try_from(row)).optional()
        })?;
        let (base, until) = base.unwrap_or(("[]".into(), 0));
        let messages = [from_json(&base)?, self.messages_after(until)?].concat();
        self.stored.store(messages.len(), Relaxed);
        Ok(messages)
    }

    /// Every message, whole, whether or not compaction has since removed it.
    pub fn archive(&self) -> Result<Vec<Message>> {
        self.messages_after(0)
    }

    fn messages_after(&self, after: i64) -> Result<Vec<Message>> {
        let sql = format!("SELECT message FROM task_messages WHERE task = {TASK} AND number > ?2 ORDER BY number");
        self.json_rows(&sql, (&self.id, after))
    }

    /// Stores the messages that have been added since the last call.
    pub fn append(&self, messages: &[Message]) -> Result<()> {
        for message in messages.iter().skip(self.stored.swap(messages.len(), Relaxed)) {
            let sql = "INSERT INTO task_messages (task, message) SELECT number, ?2 FROM tasks WHERE id = ?1";
            self.tasks.execute(sql, (&self.id, to_json(message)?))?;
        }
        Ok(())
    }

    /// For a conversation that was inherited or rewritten.
    pub fn replace(&self, messages: &[Message]) -> Result<()> {
        let sql = format!("REPLACE INTO task_bases SELECT {TASK}, ?2, coalesce(max(number), 0) FROM task_messages");
        self.stored.store(messages.len(), Relaxed);
        self.tasks.execute(&sql, (&self.id, to_json(messages)?))
    }

    /// Stores the state of the loop beside its messages.
    pub fn save(&self, state: &impl Serialize) -> Result<()> {
        self.tasks.save(&self.id, state)
    }

    /// Adds to the record of what each reply did.
    pub fn add_turn(&self, turn: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO task_turns SELECT number, ?2 FROM tasks WHERE id = ?1";
        self.tasks.execute(sql, (&self.id, to_json(turn)?))
    }

    pub fn turns<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.json_rows(&format!("SELECT turn FROM task_turns WHERE task = {TASK} ORDER BY rowid"), [&self.id])
    }

    fn json_rows<T: DeserializeOwned>(&self, sql: &str, params: impl rusqlite::Params) -> Result<Vec<T>> {
        self.tasks.db.read(|tx| {
            tx.prepare_cached(sql)?.query_and_then(params, |row| Ok(from_json(&row.get::<_, String>(0)?)?))?.collect()
        })
    }
}
