//! `pagu heartbeat`: the checklist that a crab goes through at intervals.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use pagu_config::Config;
use pagu_protocol::text::decode;
use serde_json::json;

use super::{local, read};

pub type Args = super::Args<Command>;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the checklist, the next beat and the open alerts (the default)
    Show,
    /// Add an item to HEARTBEAT.md
    Add { item: String },
    /// Replace HEARTBEAT.md
    Set {
        /// The file, or `-` for standard input
        file: PathBuf,
    },
}

pub fn run(Args { command, common }: Args, config: &Config) -> Result<ExitCode> {
    let crab = common.open(config)?;
    match command.unwrap_or(Command::Show) {
        Command::Show => {}
        Command::Add { item } => {
            ensure!(item.contains(char::is_alphanumeric), "say what the crab is to check");
            crab.heartbeats().add(&item)?;
        }
        Command::Set { file } => crab.heartbeats().set(&decode(&read(&file)?))?,
    }
    crab.planted_orders().iter().for_each(|warning| tracing::warn!("{warning}"));
    let beat = crab.heartbeats().get()?;
    let hours = beat.active_hours.clone().map_or("all day".into(), String::from);
    let state = match &beat.every {
        None if pagu_import::waiting(&crab)?.iter().any(|held| held.starts_with("heartbeat =")) => {
            format!("The heartbeat waits for `pagu import --confirm {}`.", crab.identity().id)
        }
        None => "The heartbeat is off. The `heartbeat` setting turns it on.".into(),
        Some(_) if beat.items.is_empty() => "The checklist is empty. `pagu heartbeat add ITEM` adds to it.".into(),
        Some(every) => format!("Every {every}, {hours}. Last: {}. Next: {}.", local(beat.last), local(beat.next)),
    };
    let items = (1..).zip(&beat.items).map(|(number, item)| format!("{number}. {item}\n"));
    let alerts = beat.alerts.iter().map(|alert| format!("Alert since {}: {}\n", local(Some(alert.since)), alert.text));
    let text = format!("{}\n{state}\n{}", crab.heartbeats().path().display(), items.chain(alerts).collect::<String>());
    common.show(json!(beat), &text, "")
}
