//! The tables in a crab's `state.db`. The parts' names are stored in it, so they stay as they were released.

use std::sync::Arc;

use pagu_protocol::Clock;
use pagu_runtime::Tasks;
use pagu_store::Db;

use crate::Result;

/// In this order, because the last part moves rows from the others to the tables of [`Tasks`].
pub(crate) fn migrate(db: &Db, clock: Arc<dyn Clock>) -> Result<()> {
    db.migrate("trust", &[include_str!("approvals.sql")])?;
    db.migrate("rhythm", &[include_str!("schedule.sql")])?;
    db.migrate("duty", &[include_str!("sessions.sql"), "ALTER TABLE tasks RENAME TO session_queue"])?;
    db.migrate("box", &[include_str!("box.sql"), include_str!("projects.sql")])?;
    Tasks::open(db.clone(), clock)?;
    Ok(db.migrate("life", &[include_str!("life.sql"), include_str!("to_tasks.sql")])?)
}
