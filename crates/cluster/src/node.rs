//! What a worker and a front share.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use pagu_config::Config;
use pagu_crab::Result;
use pagu_llm::{Meter, Providers};
use pagu_protocol::SystemClock;
use pagu_store::Db;

use crate::{random_name, spending::Spending, store::Store, temporal::Temporal};

/// One process's part in a cluster.
#[derive(Clone)]
pub struct Node {
    /// Its `crabs` are this process's copies.
    pub(crate) config: Arc<Config>,
    pub(crate) name: String,
    pub(crate) store: Store,
    pub(crate) temporal: Temporal,
    pub(crate) spending: Arc<Spending>,
    pub(crate) providers: Arc<Providers>,
    _lock: Arc<File>,
}

impl Node {
    /// `providers` must be unused, since they get the cluster's meter in place of the home's.
    pub async fn join(mut config: Config, providers: Providers) -> Result<Self> {
        let store = Store::connect(&config).await?;
        let temporal = Temporal::connect(&config, &store).await?;
        let (folder, lock) = empty_folder_in(&config.home.path().join("cluster"))?;
        config.home = config.home.with_crabs_in(folder.join("crabs"));
        fs::create_dir_all(config.home.crabs())?;
        let name = random_name();
        let spending = Arc::new(Spending::new(store.clone(), &name, temporal.lease));
        let meter = Meter::open(Db::open(&folder.join("ledger.db"))?, Arc::new(SystemClock))?;
        let zone = spending.agree_on_zone(pagu_config::HomeTime::of(&SystemClock).zone_name()).await?;
        let meter = meter.on_time_of(&config.home, zone);
        let providers = Arc::new(providers.with_meter(meter.with_peers(spending.clone())));
        spending.settle(providers.meter()).await?;
        Ok(Self { config: config.into(), name, store, temporal, spending, providers, _lock: lock.into() })
    }

    pub fn providers(&self) -> &Providers {
        &self.providers
    }

    /// This process's name, and the cluster's.
    pub fn names(&self) -> (&str, &str) {
        (&self.name, &self.temporal.queue)
    }

    /// Shares this process's spending while `work` runs, and once more after it.
    pub(crate) async fn sharing_spending<T>(&self, work: impl Future<Output = T>) -> T {
        let (spending, meter, period) =
            (self.spending.clone(), self.providers.meter().clone(), self.temporal.lease / 4);
        let sharing = tokio::spawn(async move {
            let mut was_failing = false;
            loop {
                tokio::time::sleep(period).await;
                let failure = spending.settle(&meter).await.err();
                failure.iter().filter(|_| !was_failing).for_each(|error| tracing::warn!("{error}"));
                was_failing = failure.is_some();
            }
        });
        let result = work.await;
        sharing.abort();
        // What is not given back stands, like any reservation whose process died.
        let _ = tokio::time::timeout(period, self.spending.settle(self.providers.meter())).await;
        result
    }
}

/// The first numbered folder that no running process holds, so that several can share a home.
fn empty_folder_in(parent: &Path) -> io::Result<(PathBuf, File)> {
    fs::create_dir_all(parent)?;
    let mut number = 0;
    loop {
        number += 1;
        let (folder, lock) = (parent.join(number.to_string()), File::create(parent.join(format!("{number}.lock")))?);
        match lock.try_lock() {
            Ok(()) if folder.exists() => return fs::remove_dir_all(&folder).map(|()| (folder, lock)),
            Ok(()) => return Ok((folder, lock)),
            Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}
