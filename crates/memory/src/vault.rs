//! Opening a vault and reading it in order.

use std::sync::Arc;

use pagu_llm::{Embedder, Reranker};
use pagu_protocol::Clock;
use pagu_store::Db;
use rusqlite::Params;

use crate::{Memory, Result, rows};

#[derive(Clone)]
pub struct Vault {
    pub(crate) db: Db,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) embedder: Option<Arc<dyn Embedder>>,
    pub(crate) reranker: Option<Arc<dyn Reranker>>,
}

impl Vault {
    /// The file may hold other parts, and a write made inside their transaction joins it.
    pub fn open(db: Db, clock: Arc<dyn Clock>) -> Result<Self> {
        db.migrate("memory", &[include_str!("schema.sql")])?;
        Ok(Self { db, clock, embedder: None, reranker: None })
    }

    pub fn with_models(self, embedder: Option<Arc<dyn Embedder>>, reranker: Option<Arc<dyn Reranker>>) -> Self {
        Self { embedder, reranker, ..self }
    }

    /// Any memory, archived or not.
    pub fn get(&self, id: &str) -> Result<Option<Memory>> {
        Ok(self.db.read(|db| rows::find(db, id))?.map(|stored| stored.memory))
    }

    /// The latest memories that are in use, newest first. Sections of files are left out.
    pub fn recent(&self, limit: usize) -> Result<Vec<Memory>> {
        let clause = "WHERE archived_at IS NULL AND collection IS NULL AND ifnull(snoozed_until, 0) <= ?
                      ORDER BY at DESC, n DESC LIMIT ?";
        self.select(clause, (self.clock.now().as_microsecond(), limit as i64))
    }

    /// How many memories there are, archived ones included.
    pub fn count(&self) -> Result<u64> {
        let count = |db: &rusqlite::Connection| db.query_row("SELECT memories FROM memory_state", [], |row| row.get(0));
        Ok(self.db.read::<i64, _>(count)? as u64)
    }

    pub(crate) fn select(&self, clause: &str, values: impl Params) -> Result<Vec<Memory>> {
        Ok(self.db.read(|db| rows::select(db, clause, values))?.into_iter().map(|stored| stored.memory).collect())
    }
}
