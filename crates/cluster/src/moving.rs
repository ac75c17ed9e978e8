//! Moving a crab between a home and a cluster. It leaves the one only once it is safe in the other.

use std::{fs, path::PathBuf, sync::Arc};

use futures_util::{StreamExt, TryStreamExt, stream};
use pagu_config::Config;
use pagu_crab::{Crab, Error, HomeLock, Result};
use pagu_protocol::SystemClock;

use crate::{
    head::{HEADS, Head, LEAVING, id_of},
    mail::{Letter, Mailbox},
    mirror::Mirror,
    store::{REQUESTS_AT_ONCE, Store},
    temporal::Temporal,
};

/// Returns the crab's id in the cluster.
pub async fn move_in(config: &Config, name: &str) -> Result<String> {
    let _lock = HomeLock::acquire(&config.home)?.holding("moving a crab")?;
    let store = Store::connect(config).await?;
    let temporal = Temporal::connect(config, &store).await?;
    let (id, folder) = upload(config, &store, &temporal, name).await?;
    // Half a folder must never look like a crab.
    let bin = tempfile::tempdir_in(config.home.crabs())?;
    fs::rename(folder, bin.path().join(&id))?;
    let asleep = |error| Error::Unreachable(format!("{id} has moved, but sleeps until `pagu cluster wake`: {error}"));
    temporal.ring(&id).await.map_err(asleep).map(|()| id.clone())
}

/// Copies a crab to the store, and returns its id there and its folder here.
pub(crate) async fn upload(
    config: &Config,
    store: &Store,
    temporal: &Temporal,
    name: &str,
) -> Result<(String, PathBuf)> {
    let crab = Crab::open(config, name, Arc::new(SystemClock))?;
    if let Some(project) = &crab.identity().project {
        return Err(Error::Invalid(format!("{name} works in {}, which workers cannot reach", project.display())));
    }
    let (id, folder, status) = (id_of(&crab.identity().id)?, crab.folder(), crab.status()?);
    drop(crab);
    if store.get(&Head::key(&id)).await?.is_some() {
        return Err(Error::Taken(id));
    }
    // If Temporal is away, nothing has changed yet. A workflow without a crab just ends.
    temporal.ring(&id).await?;
    let mut mirror = Mirror::new(store.clone(), &id, folder.clone()).newcomer();
    mirror.head()?.status = serde_json::to_value(status)?;
    mirror.push(true).await.map(|()| (id, folder))
}

/// Returns the crab's new folder. It needs no worker and no Temporal, and can be run again if it is cut short.
pub async fn move_out(config: &Config, name: &str) -> Result<PathBuf> {
    let (store, id) = (Store::connect(config).await?, id_of(name)?);
    let (head, _) = Head::fetch_even_if_leaving(&store, &id).await.map_err(|error| match error {
        Error::NoSuchCrab(id) => Error::Missing(format!("the cluster has no crab `{id}`. See `pagu cluster list`")),
        other => other,
    })?;
    let folder = config.home.crabs().join(&id);
    let genome_here = || Some(Crab::open(config, &id, Arc::new(SystemClock)).ok()?.status().ok()?.genome);
    let has_arrived = folder.exists();
    if has_arrived && (head.epoch != LEAVING || genome_here() != Some(head.status(&id).genome)) {
        return Err(Error::Invalid(format!("{} is in the way. Rename it, or use another PAGU_HOME", folder.display())));
    }
    fs::create_dir_all(config.home.crabs())?;
    let (porch, mut arriving) = (tempfile::tempdir_in(config.home.crabs())?, config.clone());
    arriving.home = config.home.with_crabs_in(porch.path().into());
    let mut mirror = Mirror::new(store.clone(), &id, porch.path().join(&id));
    mirror.claim(LEAVING, None).await?;
    let mailbox = Mailbox::of(&store, &id);
    let letters = mailbox.names().await?;
    if !has_arrived {
        let crab = Crab::open(&arriving, &id, Arc::new(SystemClock))?;
        for name in &letters {
            // A request that no worker has answered was never acknowledged.
            if let Some(Letter::Input { input, key }) = mailbox.open(name).await? {
                crab.inbox().send(input, key.as_deref())?;
            }
        }
        drop(crab);
        fs::rename(porch.path().join(&id), &folder)?;
    }
    // SAFETY: it takes no arguments and touches no memory.
    unsafe { libc::sync() };
    mailbox.take_out(letters).await?;
    mirror.erase().await?;
    // Otherwise its workflow ends when it next wakes.
    if let Ok(temporal) = Temporal::connect(config, &store).await {
        let _ = temporal.ring(&id).await;
    }
    Ok(folder)
}

/// Rings every crab, which also starts the workflows that Temporal has lost. Says how many there are.
pub async fn wake_all(config: &Config) -> Result<usize> {
    let store = Store::connect(config).await?;
    let (temporal, ids) = (Temporal::connect(config, &store).await?, store.names(HEADS).await?);
    stream::iter(&ids).map(|id| temporal.ring(id)).buffer_unordered(REQUESTS_AT_ONCE).try_collect::<()>().await?;
    Ok(ids.len())
}
