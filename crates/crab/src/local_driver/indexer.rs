//! The work on vaults that nobody waits for: reading changed collections, embedding, and weighing statements.
//!
//! It sleeps until the watcher or a finished step points at a vault, so an idle home costs nothing.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use pagu_memory::{Collection, Vault};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout_at},
};

use super::LocalDriver;
use crate::{Error, Result, notes::SOUL};

const SHARED_LOG: &str = "vault.db-wal";
const RETRY_AFTER: Duration = Duration::from_secs(300);

/// A crab's id, or `None` for the shared vault.
type Whose = Option<String>;

pub(super) struct Indexer {
    machine: Arc<LocalDriver>,
    /// Kept open: opening and closing it changes the very file whose changes wake the indexer.
    shared: Option<Vault>,
    /// Vaults to look at, which take turns.
    due: VecDeque<Whose>,
    /// Watched collections, and whether each is in step with its folder.
    collections: BTreeMap<Whose, Vec<(Collection, bool)>>,
    /// Vaults whose embedder failed, and which wait for `retry`.
    failed: BTreeSet<Whose>,
    retry: Instant,
}

impl Indexer {
    pub fn new(machine: Arc<LocalDriver>) -> Self {
        let (collections, failed) = Default::default();
        Self { machine, shared: None, due: [None].into(), collections, failed, retry: Instant::now() }
    }

    /// Whether a changed path is the indexer's business rather than a crab's.
    pub fn owns(home: &Path, path: &Path) -> bool {
        let Ok(inside) = path.strip_prefix(home) else { return true };
        let names: Vec<_> = inside.iter().filter_map(|name| name.to_str()).collect();
        matches!(names[..], [SHARED_LOG] | ["crabs", _, SOUL])
    }

    pub async fn run(mut self, mut changes: mpsc::UnboundedReceiver<PathBuf>) {
        loop {
            std::iter::from_fn(|| changes.try_recv().ok()).for_each(|path| self.notice(&path));
            if Instant::now() >= self.retry {
                self.due.extend(std::mem::take(&mut self.failed));
            }
            if let Some(whose) = self.due.pop_front() {
                // A long row of vaults never waits for anything, and would keep this thread from the sockets.
                tokio::task::yield_now().await;
                match self.tend(&whose).await {
                    Ok(()) | Err(Error::NoSuchCrab(_)) => {}
                    // The crab's own step reports a file that cannot be opened.
                    Err(Error::Store(_)) if whose.is_some() => {}
                    Err(error) => {
                        // Once for each failure of the model, not once for each vault that needs it.
                        if self.failed.is_empty() {
                            tracing::warn!("new memories are found by their words alone for now: {error}");
                            self.retry = Instant::now() + RETRY_AFTER;
                        }
                        self.failed.insert(whose);
                    }
                }
            } else if self.failed.is_empty() {
                let Some(path) = changes.recv().await else { return };
                self.notice(&path);
            } else if let Ok(Some(path)) = timeout_at(self.retry, changes.recv()).await {
                self.notice(&path);
            }
        }
    }

    fn notice(&mut self, path: &Path) {
        let home = &self.machine.config.home;
        let mut touched = match path.strip_prefix(home.crabs()).ok().and_then(|inside| inside.iter().next()) {
            Some(id) => vec![Some(id.to_string_lossy().into_owned())],
            None => Vec::from_iter(path.starts_with(home.path()).then_some(None)),
        };
        for (whose, collections) in &mut self.collections {
            for (collection, in_step) in collections {
                if path.strip_prefix(&collection.path).is_ok_and(|inside| !inside.starts_with(".git")) {
                    *in_step = false;
                    touched.push(whose.clone());
                }
            }
        }
        touched.into_iter().for_each(|whose| self.queue(whose));
    }

    fn queue(&mut self, whose: Whose) {
        if !self.due.contains(&whose) {
            self.due.push_back(whose);
        }
    }

    async fn tend(&mut self, whose: &Whose) -> Result<()> {
        let vault = self.open(whose)?;
        let known = self.collections.remove(whose).unwrap_or_default();
        for collection in vault.collections()? {
            let state = known.iter().find(|(known, _)| *known == collection).map(|(_, in_step)| *in_step);
            if state.is_none() {
                self.machine.watcher.watch_contents(&collection.path);
            }
            if state != Some(true) {
                let (vault, collection) = (vault.clone(), collection.clone());
                if let Ok(Err(error)) = tokio::task::spawn_blocking(move || vault.index_collection(&collection)).await {
                    tracing::warn!("{error}");
                }
            }
            self.collections.entry(whose.clone()).or_default().push((collection, true));
        }
        let started = Instant::now();
        if !self.failed.contains(whose) && vault.catch_up().await? {
            self.queue(whose.clone());
            // A long backlog takes half the time at most, so that the machine stays usable.
            sleep(started.elapsed().min(Duration::from_secs(5))).await;
        }
        Ok(())
    }

    fn open(&mut self, whose: &Whose) -> Result<Vault> {
        let machine = &self.machine;
        if let Some(id) = whose {
            return Ok(crate::Driver::crab(&**machine, id)?.vault);
        }
        let config = machine.config.reload()?;
        let open = || {
            let vault = Vault::shared(&config, machine.clock.clone());
            vault.inspect(|_| machine.watcher.watch_contents(&config.home.path().join(SHARED_LOG)))
        };
        let vault = self.shared.clone().map_or_else(open, Ok)?;
        Ok(self.shared.insert(vault).clone().configured(&config).served_by(&machine.providers, &config))
    }
}
