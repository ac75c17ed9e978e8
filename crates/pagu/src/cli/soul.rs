//! `pagu soul`: all that a crab is and knows, as one Markdown file.

use std::{process::ExitCode, sync::Arc};

use anyhow::{Result, bail};
use pagu_config::Config;
use pagu_crab::Crab;
use pagu_protocol::SystemClock;

use crate::printing;

#[derive(clap::Args)]
pub struct Args {
    /// Needed only when there are several crabs
    #[arg(value_name = "CRAB")]
    id: Option<String>,
    /// The same, spelled as in other commands
    #[arg(long, value_name = "ID", conflicts_with = "id")]
    crab: Option<String>,
}

pub fn run(Args { id, crab }: Args, config: Config) -> Result<ExitCode> {
    let id = match (id.or(crab), pagu_crab::crab_ids(&config.home)?.as_slice()) {
        (Some(id), _) => id,
        (None, [only]) => only.clone(),
        (None, []) => bail!("there is no crab yet. `pagu hatch NAME` makes one"),
        (None, several) => bail!("say which crab: {}", several.join(", ")),
    };
    let crab = Crab::open(&config, &id, Arc::new(SystemClock))?;
    crab.notes().write_soul().unwrap_or_else(|error| tracing::warn!("soul.md is not brought up to date: {error}"));
    let soul = crab.notes().soul(true)?;
    super::memory::exit(printing::write(&printing::printable(&soul)).map_err(Into::into))
}
