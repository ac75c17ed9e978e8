//! Finding a home's damaged stores, and going on without one.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use pagu_config::Home;
use pagu_crab::HomeLock;

use super::backup::{NESTS, folder_aside};

const STATE: &str = "state.db";
const SOUL: &str = "soul.md";

/// The stores that a home's or a crab's folder has, or should have.
pub fn stores_in(folder: &Path) -> BTreeSet<PathBuf> {
    let mut stores = pagu_store::stores_in(folder);
    stores.extend(folder.join("crab.toml").exists().then(|| folder.join(STATE)));
    stores
}

/// The damaged stores of a home and of its crabs, by their paths inside it.
pub fn damaged_in(home: &Path) -> Vec<PathBuf> {
    let crabs = NESTS.iter().flat_map(|nest| fs::read_dir(home.join(nest))).flatten().flatten().map(|it| it.path());
    let stores = crabs.chain([home.into()]).flat_map(|folder| stores_in(&folder));
    stores.filter(|store| is_damaged(store)).filter_map(|store| Some(store.strip_prefix(home).ok()?.into())).collect()
}

fn is_damaged(store: &Path) -> bool {
    matches!(pagu_store::check(store), Err(pagu_store::Error::Damaged { .. }))
}

/// Moves what is left of a store out of the way. The soul file is written anew from a crab's state, and may be the
/// last record of it, so a copy goes along.
pub fn set_aside(store: &Path, folder: &Path) -> io::Result<()> {
    let soul = store.with_file_name(SOUL);
    if store.ends_with(STATE) && soul.is_file() {
        fs::create_dir_all(folder)?;
        fs::copy(soul, folder.join(SOUL))?;
    }
    pagu_store::set_aside(store, folder)
}

/// A running pagu holds its stores open.
pub fn lock_out_server(home: &Home, doing: &str) -> Result<HomeLock> {
    match HomeLock::acquire(home) {
        Err(pagu_crab::Error::Locked(_)) => bail!("pagu is running. Stop it with Ctrl-C or `pagu service stop` first"),
        lock => Ok(lock?.holding(doing)?),
    }
}

/// `pagu doctor --start-afresh`.
pub fn start_afresh(file: &Path, home: &Home) -> Result<()> {
    let given = home.path().join(file);
    let real = given.parent().and_then(|folder| Some(folder.canonicalize().ok()?.join(given.file_name()?)));
    let damaged = damaged_in(home.path());
    let inside = damaged.iter().find(|inside| [Some(&given), real.as_ref()].contains(&Some(&home.path().join(inside))));
    let inside =
        inside.with_context(|| format!("{} is not a damaged store. `pagu doctor` names those", file.display()))?;
    let (_lock, store) = (lock_out_server(home, "mending a store")?, home.path().join(inside));
    ensure!(is_damaged(&store), "{} was mended meanwhile", store.display());
    let aside = folder_aside(home).join(inside.parent().unwrap_or(inside));
    set_aside(&store, &aside).with_context(|| format!("cannot move {} out of the way", store.display()))?;
    pagu_store::create(&store)?;
    println!("{} starts afresh.", store.display());
    if aside.exists() {
        println!("What was left of it is in {}.", aside.display());
    }
    Ok(())
}
