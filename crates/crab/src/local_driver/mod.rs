//! The driver for one machine: a timer and a doorbell for each crab, and one file watcher.

mod alive;
mod breakdowns;
mod indexer;
mod lock;
mod watcher;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use alive::Doorbell;
use async_trait::async_trait;
pub(crate) use breakdowns::Breakdowns;
use indexer::Indexer;
use jiff::Timestamp;
pub use lock::HomeLock;
use pagu_config::Config;
use pagu_llm::{Providers, Turns};
use pagu_protocol::{Clock, Input, Live};
use tokio::{
    sync::{Semaphore, broadcast, mpsc},
    task::JoinSet,
};
use watcher::Watcher;

use crate::{Crab, Driver, Hatching, Identity, Result, Status, crab_ids, hatch, roster::Roster};

/// Each awake crab holds a few files open.
const MOST_AWAKE: usize = 64;
/// Lets a file that is being copied arrive whole.
const SETTLE: Duration = Duration::from_millis(250);

pub struct LocalDriver {
    config: Config,
    providers: Arc<Providers>,
    clock: Arc<dyn Clock>,
    started: Timestamp,
    seed: u64,
    doorbells: Mutex<BTreeMap<String, Arc<Doorbell>>>,
    breakdowns: Arc<Breakdowns>,
    awake: Turns,
    joining: Arc<Semaphore>,
    roster: Roster,
    watcher: Watcher,
    changed: mpsc::UnboundedSender<PathBuf>,
    live: broadcast::Sender<Live>,
    lock: HomeLock,
}

impl LocalDriver {
    /// The driver, and the future that keeps every crab in the home alive. Dropping that future stops them all.
    pub fn start(
        lock: HomeLock,
        config: Config,
        providers: Arc<Providers>,
        clock: Arc<dyn Clock>,
    ) -> Result<(Arc<Self>, impl Future<Output = ()>)> {
        std::fs::create_dir_all(config.home.crabs())?;
        let (changed, changes) = mpsc::unbounded_channel();
        let watcher = Watcher::new(config.home.path().into(), changed.clone());
        watcher.watch_own_folder(config.home.path());
        watcher.watch_own_folder(&config.home.crabs());
        let machine = Arc::new(Self {
            roster: Roster::open(&config, clock.clone())?,
            config,
            providers,
            started: clock.now(),
            clock,
            seed: fastrand::u64(..),
            doorbells: Mutex::default(),
            breakdowns: Arc::default(),
            awake: Turns::new(MOST_AWAKE),
            joining: Semaphore::new(1).into(),
            watcher,
            changed,
            live: broadcast::channel(1024).0,
            lock,
        });
        Ok((machine.clone(), machine.run(changes)))
    }

    async fn run(self: Arc<Self>, mut changes: mpsc::UnboundedReceiver<PathBuf>) {
        let mut lives = JoinSet::new();
        let (for_keeper, keepers_changes) = mpsc::unbounded_channel();
        lives.spawn(Indexer::new(self.clone()).run(keepers_changes));
        self.adopt(&mut lives);
        while let Some(first) = changes.recv().await {
            tokio::time::sleep(SETTLE).await;
            let paths: BTreeSet<_> = std::iter::successors(Some(first), |_| changes.try_recv().ok()).collect();
            let folders = Vec::from_iter(paths.iter().filter(|path| path.parent() == Some(&self.config.home.crabs())));
            if !folders.is_empty() {
                // A folder that was moved away and back has lost its watches, though its life went on.
                let is_alive = |id: &std::ffi::OsStr| self.doorbells().contains_key(&*id.to_string_lossy());
                let returned =
                    folders.iter().filter(|folder| folder.file_name().is_some_and(is_alive) && folder.is_dir());
                returned.for_each(|folder| self.watch_crab(folder));
                self.adopt(&mut lives);
            }
            for path in paths {
                if path == self.config.home.path().join(lock::FILE) {
                    self.lock.renew().unwrap_or_else(|error| tracing::warn!("cannot write serve.lock again: {error}"));
                    continue;
                }
                if path.ends_with("box") && path.ancestors().nth(2) == Some(&self.config.home.crabs()) && path.is_dir()
                {
                    // A box that was deleted and made again has lost its watch.
                    self.watcher.watch_contents(&path);
                }
                let _ = for_keeper.send(path.clone());
                if Indexer::owns(self.config.home.path(), &path) {
                    continue;
                }
                match path.strip_prefix(self.config.home.crabs()).ok().and_then(|inside| inside.iter().next()) {
                    Some(id) if path.ends_with(crate::journal::BELL) || !self.config.home.crabs().join(id).exists() => {
                        // Another process may have added to the journal, or retired the crab.
                        let _ = self.live.send(Live::Journal { crab: id.to_string_lossy().into() });
                        self.ring(&id.to_string_lossy(), true);
                    }
                    Some(id) => self.ring(&id.to_string_lossy(), false),
                    None => self.doorbells().values().for_each(|doorbell| doorbell.ring(false)),
                }
            }
        }
    }

    /// Starts a life for every crab folder that has none.
    fn adopt(self: &Arc<Self>, lives: &mut JoinSet<()>) {
        while lives.try_join_next().is_some() {}
        let ids = crab_ids(&self.config.home).inspect_err(|error| tracing::error!("cannot list the crabs: {error}"));
        for id in ids.unwrap_or_default() {
            if self.doorbells().contains_key(&id) {
                continue;
            }
            let doorbell = self.doorbells().entry(id.clone()).or_default().clone();
            lives.spawn(self.clone().keep_alive(id, doorbell));
        }
    }

    fn watch_crab(&self, folder: &Path) {
        self.watcher.watch_own_folder(folder);
        self.watcher.watch_contents(&folder.join("box"));
    }

    fn ring(&self, id: &str, by_owner: bool) {
        self.doorbells().get(id).inspect(|doorbell| doorbell.ring(by_owner));
    }

    fn doorbells(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Doorbell>>> {
        self.doorbells.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Driver for LocalDriver {
    fn crabs(&self) -> Result<Vec<Status>> {
        let with_problem = |it: Status| Status { problem: self.breakdowns.problem(&it.id).or(it.problem), ..it };
        Ok(self.roster.statuses()?.into_iter().map(with_problem).collect())
    }

    fn crab(&self, id: &str) -> Result<Crab> {
        let crab = Crab::open(&self.config, id, self.clock.clone())?.driven(&self.providers, self.changed.clone());
        let mut crab = Crab { breakdowns: self.breakdowns.clone(), ..crab };
        crab.journal.live = Some(self.live.clone());
        Ok(crab)
    }

    async fn hatch(&self, egg: Hatching) -> Result<Identity> {
        let identity = hatch(&self.config.home, egg, &*self.clock)?;
        // It must come alive even where the watcher could not start.
        let _ = self.changed.send(self.config.home.crabs().join(&identity.id));
        Ok(identity)
    }

    async fn send(&self, id: &str, input: Input, key: Option<&str>) -> Result<()> {
        let crab = self.crab(id)?;
        crab.inbox().send(input, key)?;
        self.ring(&crab.identity.id, true);
        Ok(())
    }

    fn watch(&self) -> broadcast::Receiver<Live> {
        self.live.subscribe()
    }
}
