//! Reading other programs' data.
//!
//! A file in `sources/` reads one program's data into a [`collected::Collected`], and writes nothing. `landing` then stores a
//! collected, and knows no program.

mod collected;
mod files;
mod held;
mod reading;
mod sources;
mod storing;
mod workbench;

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use held::{confirm, waiting};
use pagu_config::Config;
use pagu_crab::Crab;
use pagu_protocol::Clock;
use serde::Serialize;

/// What an import added, or with `dry_run` would add.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub source: &'static str,
    /// Absent for the shared vault.
    pub crab: Option<String>,
    pub memories: usize,
    pub files: usize,
    pub schedules: usize,
    pub skills: usize,
    pub skipped: usize,
    /// Counts of what only some sources have, such as `webhooks`.
    pub also: BTreeMap<&'static str, usize>,
    /// What an earlier import brought already.
    pub known: usize,
    /// One for each thing that was skipped.
    pub reasons: Vec<Skipped>,
    /// What [`confirm`] would start.
    pub waiting: Vec<String>,
    /// What the owner should know about the move.
    pub notes: Vec<String>,
    pub dry_run: bool,
}

#[derive(Debug, Serialize)]
pub struct Skipped {
    pub what: String,
    pub why: String,
}

/// An address that a crab posts these events to.
pub struct Webhook {
    pub name: String,
    pub url: String,
    pub events: Vec<String>,
}

/// Webhooks belong to the server, which this crate does not know.
pub trait Webhooks {
    fn add_paused(&self, crab: &Crab, webhook: &Webhook) -> pagu_crab::Result<()>;
    fn resume(&self, crab: &Crab, name: &str) -> pagu_crab::Result<()>;
}

pub struct Importer<'a> {
    pub config: &'a Config,
    pub clock: Arc<dyn Clock>,
    pub webhooks: &'a dyn Webhooks,
    pub dry_run: bool,
}

impl Importer<'_> {
    /// Imports all that is at `path` and was not imported before, or nothing.
    pub fn import(&self, path: &Path) -> Result<Report> {
        let path = path.canonicalize().map_err(unreadable(path))?;
        if path.starts_with(self.config.home.path()) {
            return Err(Error::Refused(format!(
                "{} is inside pagu's home. Name the other program's folder",
                path.display()
            )));
        }
        let bench = workbench::Workbench::take(&self.config.home)?;
        let collected =
            sources::read(&path, &sources::Setting { config: self.config, clock: &self.clock, bench: &bench })?;
        self.land(collected, &bench)
    }
}

type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text says why, and what to do.
    #[error("{0}")]
    Refused(String),
    #[error("cannot read {0}: {1}. Check the path and its permissions")]
    Unreadable(PathBuf, io::Error),
    #[error("cannot write in pagu's home: {0}. Check its permissions and the free disk space")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Config(#[from] pagu_config::Error),
    #[error(transparent)]
    Crab(#[from] pagu_crab::Error),
    #[error(transparent)]
    Hosts(#[from] pagu_hosts::Error),
    #[error(transparent)]
    Memory(#[from] pagu_memory::Error),
    #[error(transparent)]
    Store(#[from] pagu_store::Error),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Store(error.into())
    }
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Unreadable(path.into(), error)
}

/// For a file without which the rest of a source makes no sense.
fn damaged(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::Refused(format!("{} is damaged: {why}. Mend it or restore a copy, and import again", path.display()))
}
