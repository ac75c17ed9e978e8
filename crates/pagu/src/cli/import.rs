//! `pagu import`: moving in from another program.

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::{Result, anyhow};
use pagu_config::Config;
use pagu_crab::Crab;
use pagu_import::{Importer, Report, Webhook, Webhooks};
use pagu_protocol::SystemClock;
use serde_json::json;

use super::run::printable;

const REASONS_SHOWN: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    /// The other program's folder. It is only read
    #[arg(required_unless_present = "confirm")]
    path: Option<PathBuf>,
    /// Say what would be imported, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Start the jobs, webhooks and heartbeat that were imported for this crab
    #[arg(long, value_name = "CRAB", conflicts_with_all = ["path", "dry_run"])]
    confirm: Option<String>,
    /// Use this named vault in place of the default one
    #[arg(long, value_name = "NAME")]
    pub vault: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Args { path, dry_run, confirm, json, .. }: Args, config: &Config) -> Result<ExitCode> {
    let clock = Arc::new(SystemClock);
    let (value, text) = match confirm {
        Some(id) => {
            super::rhythm::owner_only(config)?;
            let started = pagu_import::confirm(&Crab::open(config, &id, clock)?, &Served)?;
            let text = listed("These now run while `pagu` or `pagu serve` does:", started.iter().cloned());
            (json!({"started": started}), if started.is_empty() { "Nothing was waiting.".into() } else { text })
        }
        None => {
            let importer = Importer { config, clock, webhooks: &Served, dry_run };
            let report =
                importer.import(&path.unwrap_or_default()).map_err(|why| anyhow!("nothing was imported: {why}"))?;
            (json!(report), describe(&report))
        }
    };
    crate::printing::write(&format!("{}\n", if json { value.to_string() } else { printable(text.trim()) }))?;
    Ok(ExitCode::SUCCESS)
}

fn describe(report: &Report) -> String {
    let Report { source, crab, memories, files, schedules, skills, skipped, known, .. } = report;
    let counts = [("memories", memories), ("files", files), ("schedules", schedules), ("skills", skills)];
    let counts = counts.into_iter().chain(report.also.iter().map(|(what, count)| (*what, count)));
    let counts = counts.chain([("imported before", known)]).filter(|(_, count)| **count > 0);
    let counts: String = counts.map(|(what, count)| format!("  {what:<16}{count}\n")).collect();
    let verb = if report.dry_run { "Would import" } else { "Imported" };
    let place = crab.as_ref().map_or("the shared vault".into(), |id| format!("the crab {id}"));
    let reasons = report.reasons.iter().take(REASONS_SHOWN).map(|it| format!("{}: {}", it.what, it.why));
    let more = (*skipped > REASONS_SHOWN).then(|| format!("and {} more, which --json lists", skipped - REASONS_SHOWN));
    let confirm = format!(
        "Paused until you have stopped {source} and run `pagu import --confirm {}`:",
        crab.as_deref().unwrap_or("")
    );
    [
        format!("{verb} from {source} into {place}:\n{}", if counts.is_empty() { "  nothing\n" } else { &counts }),
        listed("Skipped:", reasons.chain(more)),
        listed("Notes:", report.notes.iter().cloned()),
        listed(&confirm, report.waiting.iter().cloned()),
    ]
    .concat()
}

fn listed(heading: &str, lines: impl Iterator<Item = String>) -> String {
    let lines: String = lines.map(|line| format!("  {line}\n")).collect();
    if lines.is_empty() { lines } else { format!("\n{heading}\n{lines}") }
}

/// The webhooks that `pagu serve` posts.
struct Served;

#[cfg(feature = "server")]
impl Webhooks for Served {
    fn add_paused(&self, crab: &Crab, Webhook { name, url, events }: &Webhook) -> pagu_crab::Result<()> {
        let (name, url, events) = (name.clone(), Some(url.clone()), events.clone());
        let new = pagu_channels::NewWebhook { name, url, events, paused: true, ..Default::default() };
        pagu_channels::Connections::open(crab.clone())?.add_webhook(new).map(drop)
    }

    fn resume(&self, crab: &Crab, name: &str) -> pagu_crab::Result<()> {
        pagu_channels::Connections::look(crab.clone())?.pause_webhook(name, false)
    }
}

#[cfg(not(feature = "server"))]
impl Webhooks for Served {
    fn add_paused(&self, crab: &Crab, webhook: &Webhook) -> pagu_crab::Result<()> {
        self.resume(crab, &webhook.name)
    }

    fn resume(&self, _: &Crab, _: &str) -> pagu_crab::Result<()> {
        Err(pagu_crab::Error::Invalid("the small build has no webhooks".into()))
    }
}
