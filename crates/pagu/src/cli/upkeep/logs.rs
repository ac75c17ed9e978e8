//! `pagu logs`: the journals, read from outside the process that writes them.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Result, ensure};
use pagu_config::Config;
use pagu_crab::{Crab, crab_ids};
use pagu_protocol::Entry;
use serde_json::json;

use super::{NO_CRAB, Which, open};
use crate::cli::feed;

const LOOK_EVERY: Duration = Duration::from_millis(250);
const PAGE: usize = 500;
/// Of a large home, only the crabs that were last at work are opened.
const MOST_MERGED: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// How many of the latest entries
    #[arg(short = 'n', long, default_value_t = 50, value_name = "K")]
    lines: usize,
    /// Keep showing what comes, until Ctrl-C
    #[arg(short, long)]
    follow: bool,
    /// Print every entry whole, as a line of JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, config: &Config) -> Result<()> {
    let only = args.which.name().map(|name| open(config, Some(name))).transpose()?;
    let ends = || -> Result<BTreeMap<String, u64>> {
        let statuses = only.as_ref().map_or_else(|| pagu_crab::statuses(config), |crab| Ok(vec![crab.status()?]))?;
        Ok(statuses.into_iter().map(|crab| (crab.id, crab.last_seq)).collect())
    };
    let mut cursors = if args.follow { ends()? } else { BTreeMap::new() };
    let ids = only.as_ref().map_or_else(|| last_at_work(config), |crab| Ok(vec![crab.identity().id.clone()]))?;
    ensure!(args.follow || !ids.is_empty(), NO_CRAB);
    let mut latest = Vec::new();
    for id in ids {
        let end = cursors.get(&id).map_or(u64::MAX, |last| last + 1);
        match open(config, Some(&id)).and_then(|crab| Ok(crab.journal().events_before(end, args.lines)?)) {
            Ok(entries) => latest.extend(entries.into_iter().map(|entry| (id.clone(), entry))),
            Err(error) => tracing::warn!("{id} is left out: {error}"),
        }
    }
    if only.is_none() {
        latest.sort_by_key(|(_, entry)| entry.at);
    }
    for stretch in latest[latest.len().saturating_sub(args.lines)..].chunk_by(|(a, _), (b, _)| a == b) {
        let crab = open(config, Some(&stretch[0].0))?;
        stretch.iter().try_for_each(|(_, entry)| print(&crab, entry, args.json))?;
    }
    if !args.follow {
        return Ok(());
    }
    loop {
        let began = Instant::now();
        let ends = ends()?;
        // Watching thousands of crabs takes a tenth of a core at most.
        let rest = LOOK_EVERY.max(began.elapsed() * 9);
        for (id, end) in ends {
            let cursor = cursors.entry(id.clone()).or_default();
            if *cursor < end
                && let Ok(crab) = open(config, Some(&id))
            {
                for entry in crab.journal().events_after(*cursor, PAGE)? {
                    *cursor = entry.seq;
                    print(&crab, &entry, args.json)?;
                }
            }
        }
        std::thread::sleep(rest);
    }
}

fn last_at_work(config: &Config) -> Result<Vec<String>> {
    let written = |id: &String| -> Option<SystemTime> {
        let time = |name| config.home.crabs().join(id).join(name).metadata().and_then(|file| file.modified()).ok();
        time("state.db").max(time("state.db-wal"))
    };
    let mut ids = crab_ids(&config.home)?;
    ids.sort_by_cached_key(|id| std::cmp::Reverse(written(id)));
    ids.truncate(MOST_MERGED);
    Ok(ids)
}

fn print(crab: &Crab, entry: &Entry, json: bool) -> std::io::Result<()> {
    if !json {
        return feed::print(crab, entry);
    }
    let mut entry = json!(entry);
    entry["crab"] = crab.identity().id.as_str().into();
    crate::printing::write(&format!("{entry}\n"))
}
