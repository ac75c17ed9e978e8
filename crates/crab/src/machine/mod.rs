//! The driver for one machine: a timer and a doorbell for each crab, and one file watcher.

mod keeper;
mod lock;
mod monitors;
mod watcher;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use jiff::Timestamp;
use keeper::Keeper;
pub use lock::HomeLock;
use monitors::Monitors;
use notify::RecursiveMode;
use pagu_config::Config;
use pagu_llm::Providers;
use pagu_protocol::{Clock, Input, Live};
use tokio::{
    sync::{Notify, Semaphore, broadcast, mpsc},
    task::JoinSet,
};
use watcher::Watcher;

use crate::{Crab, Driver, Egg, Identity, Next, Result, Status, World, crab_ids, hatch};

/// Each awake crab holds a few files open.
const MOST_AWAKE: usize = 64;
/// Even a crab that only waits must apply its retention settings.
const LONGEST_SLEEP: Duration = Duration::from_secs(6 * 3600);
/// Timers stand still while a laptop is suspended, so the wall clock is read at least this often.
const LONGEST_TIMER: Duration = Duration::from_secs(60);
/// The wait after a failure that the crab could not even write down.
const AFTER_BREAKDOWN: Duration = Duration::from_secs(30);
/// Lets a file that is being copied arrive whole.
const SETTLE: Duration = Duration::from_millis(250);

pub struct Machine {
    config: Config,
    providers: Arc<Providers>,
    clock: Arc<dyn Clock>,
    started: Timestamp,
    seed: u64,
    doorbells: Mutex<BTreeMap<String, Arc<Notify>>>,
    awake: Semaphore,
    watcher: Watcher,
    changed: mpsc::UnboundedSender<PathBuf>,
    live: broadcast::Sender<Live>,
    _lock: HomeLock,
}

impl Machine {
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
        watcher.watch(config.home.path(), RecursiveMode::NonRecursive);
        watcher.watch(&config.home.crabs(), RecursiveMode::NonRecursive);
        let machine = Arc::new(Self {
            config,
            providers,
            started: clock.now(),
            clock,
            seed: fastrand::u64(..),
            doorbells: Mutex::default(),
            awake: Semaphore::new(MOST_AWAKE),
            watcher,
            changed,
            live: broadcast::channel(1024).0,
            _lock: lock,
        });
        Ok((machine.clone(), machine.run(changes)))
    }

    async fn run(self: Arc<Self>, mut changes: mpsc::UnboundedReceiver<PathBuf>) {
        let mut lives = JoinSet::new();
        let (for_keeper, keepers_changes) = mpsc::unbounded_channel();
        lives.spawn(Keeper::new(self.clone()).run(keepers_changes));
        self.adopt(&mut lives);
        while let Some(first) = changes.recv().await {
            tokio::time::sleep(SETTLE).await;
            let paths: BTreeSet<_> = std::iter::successors(Some(first), |_| changes.try_recv().ok()).collect();
            if paths.iter().any(|path| path.parent() == Some(&self.config.home.crabs())) {
                self.adopt(&mut lives);
            }
            for path in paths {
                let _ = for_keeper.send(path.clone());
                if Keeper::owns(self.config.home.path(), &path) {
                    continue;
                }
                match path.strip_prefix(self.config.home.crabs()).ok().and_then(|inside| inside.iter().next()) {
                    Some(id) if path.ends_with(crate::crab::BELL) => {
                        // Another process may have added to the journal.
                        let _ = self.live.send(Live::Journal { crab: id.to_string_lossy().into() });
                        self.ring(&id.to_string_lossy());
                    }
                    Some(id) => self.ring(&id.to_string_lossy()),
                    None => self.doorbells().values().for_each(|doorbell| doorbell.notify_one()),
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
            let folder = self.config.home.crabs().join(&id);
            self.watcher.watch(&folder, RecursiveMode::NonRecursive);
            self.watcher.watch(&folder.join("box"), RecursiveMode::Recursive);
            lives.spawn(self.clone().keep_alive(id, doorbell));
        }
    }

    async fn keep_alive(self: Arc<Self>, id: String, doorbell: Arc<Notify>) {
        let (mut reported, monitors) = (None, Arc::default());
        loop {
            // In a task of its own, a panic costs one step of one crab.
            let mut waking = JoinSet::from_iter([self.clone().step_until_idle(id.clone(), Arc::clone(&monitors))]);
            let mut has_rung = false;
            let joined = loop {
                tokio::select! {
                    joined = waking.join_next() => break joined,
                    () = doorbell.notified() => has_rung = true,
                }
                if self.crab(&id).and_then(|crab| crab.is_interrupted()).unwrap_or(false) {
                    waking.shutdown().await;
                    break Some(Ok(Ok(Next::At(self.clock.now()))));
                }
            };
            if has_rung {
                doorbell.notify_one();
            }
            let outcome = match joined {
                Some(Ok(Err(crate::Error::NoSuchCrab(_)))) | None => return drop(self.doorbells().remove(&id)),
                Some(Ok(stepped)) => stepped.map_err(|error| error.to_string()),
                Some(Err(panic)) => Err(panic.to_string()),
            };
            let latest = self.clock.now() + LONGEST_SLEEP;
            let until = match &outcome {
                Ok(Next::At(time)) => latest.min(*time),
                Ok(_) => latest,
                Err(error) if reported.as_ref() == Some(error) => self.clock.now() + AFTER_BREAKDOWN,
                Err(error) => {
                    tracing::error!("{id} cannot go on, and will keep trying: {error}");
                    self.clock.now() + AFTER_BREAKDOWN
                }
            };
            reported = outcome.err();
            // The steps may have left memories to embed.
            let _ = self.changed.send(self.config.home.crabs().join(&id).join(crate::mind::SOUL));
            tokio::select! {
                () = doorbell.notified() => {}
                () = self.sleep_until(until) => {}
            }
        }
    }

    async fn step_until_idle(self: Arc<Self>, id: String, monitors: Arc<Mutex<Monitors>>) -> Result<Next> {
        let _awake = self.awake.acquire().await;
        let crab = self.crab(&id)?;
        let crabs = self.doorbells().len() as u32;
        let world = World { providers: self.providers.clone(), since: self.started, seed: self.seed, crabs };
        loop {
            monitors.lock().unwrap_or_else(PoisonError::into_inner).follow(&crab)?;
            match crab.step(&world).await? {
                Next::Now => tokio::task::yield_now().await,
                later => return Ok(later),
            }
        }
    }

    async fn sleep_until(&self, until: Timestamp) {
        while let Ok(left) = Duration::try_from(until.duration_since(self.clock.now()))
            && !left.is_zero()
        {
            self.clock.sleep(left.min(LONGEST_TIMER)).await;
        }
    }

    fn ring(&self, id: &str) {
        self.doorbells().get(id).inspect(|doorbell| doorbell.notify_one());
    }

    fn doorbells(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Notify>>> {
        self.doorbells.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Driver for Machine {
    fn crabs(&self) -> Result<Vec<Status>> {
        let status = |id: String| {
            let broken = |error: crate::Error| Status {
                id: id.clone(),
                name: id.clone(),
                problem: Some(error.to_string()),
                ..Status::default()
            };
            self.crab(&id).and_then(|crab| crab.status()).unwrap_or_else(broken)
        };
        Ok(crab_ids(&self.config.home)?.into_iter().map(status).collect())
    }

    fn crab(&self, id: &str) -> Result<Crab> {
        let crab = Crab::open(&self.config, id, self.clock.clone())?;
        let (embedder, reranker) = (self.providers.embedder(&crab.config), self.providers.reranker(&crab.config));
        let (live, bell) = (Some(self.live.clone()), Some(self.changed.clone()));
        Ok(Crab { live, bell, vault: crab.vault.with_models(embedder, reranker), ..crab })
    }

    async fn hatch(&self, egg: Egg) -> Result<Identity> {
        let identity = hatch(&self.config.home, egg, &*self.clock)?;
        // It must come alive even where the watcher could not start.
        let _ = self.changed.send(self.config.home.crabs().join(&identity.id));
        Ok(identity)
    }

    async fn send(&self, id: &str, input: Input, key: Option<&str>) -> Result<()> {
        let crab = self.crab(id)?;
        crab.send(input, key)?;
        self.ring(&crab.identity.id);
        Ok(())
    }

    fn watch(&self) -> broadcast::Receiver<Live> {
        self.live.subscribe()
    }
}
