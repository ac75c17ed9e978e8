//! The commands that look after a home. Those that mend one work while its settings are broken.

mod backup;
mod config;
mod damage;
pub mod doctor;
mod logs;
mod manual;
mod retire;
mod service;
mod status;
mod talk;
pub mod watchdog;

use std::{process::ExitCode, sync::Arc};

use anyhow::{Result, bail};
use pagu_config::{Config, Home, Sources};
use pagu_crab::Crab;
use pagu_protocol::{
    ApprovalState, SystemClock,
    text::{counted, one_line},
};

use super::load;

const NO_CRAB: &str = "there is no crab yet. `pagu hatch NAME` makes one";
const HOW_TO_START: &str = "`pagu` starts it here, and `pagu service install` keeps it running";
const MOST_NAMED: usize = 8;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Whether pagu runs, what it has spent today, and how the crabs are
    Status(status::Args),
    /// List the crabs
    Crabs(status::ListArgs),
    /// Show what the crabs have done, and follow it
    Logs(logs::Args),
    /// Send a crab a message
    Say(talk::SayArgs),
    /// End what a crab is doing now. Waiting messages are kept
    Stop(talk::CrabsArgs),
    /// Keep a crab from thinking and from running its jobs
    Pause(talk::CrabsArgs),
    /// Let a paused crab carry on
    Resume(talk::CrabsArgs),
    /// Take a crab out of the home's life, and keep its folder
    Retire(retire::Args),
    /// Bring a retired crab back
    Revive(retire::Args),
    /// Keep pagu running with systemd or launchd
    Service(service::Args),
    /// Check the settings, the model, the sandbox, the files and the connections
    Doctor(doctor::Args),
    /// Save the home, or one crab, in one file
    Backup(backup::Args),
    /// Bring back a home, or one crab, from a backup
    Restore(backup::restore::Args),
    /// Show the settings and where each comes from, or change one
    Config(config::Args),
    /// Print the script that completes pagu's commands in a shell
    Completions(manual::CompletionArgs),
    /// Print every command and option as Markdown, or write man pages
    Manual(manual::Args),
}

pub async fn run(command: Command, sources: Sources) -> Result<ExitCode> {
    match command {
        Command::Status(args) => status::run(args, &load(sources)?).await,
        Command::Crabs(args) => status::list(args, &load(sources)?),
        Command::Logs(args) => logs::run(args, &load(sources)?),
        Command::Say(args) => talk::say(args, &load(sources)?),
        Command::Stop(args) => talk::stop(args, &load(sources)?),
        Command::Pause(args) => talk::pause(args, true, &load(sources)?),
        Command::Resume(args) => talk::pause(args, false, &load(sources)?),
        Command::Retire(args) => retire::retire(args, &load(sources)?),
        Command::Revive(args) => retire::revive(args, &sources.home()?),
        Command::Service(args) => service::run(args, sources).await,
        Command::Config(args) => config::run(args, sources),
        Command::Completions(args) => manual::completions(args),
        Command::Manual(args) => manual::run(args),
        Command::Restore(args) => return backup::restore::run(args, &sources.home()?),
        Command::Backup(args) => return backup::run(args, &sources.home()?),
        Command::Doctor(args) => return doctor::run(args, sources).await,
    }
    .map(|()| ExitCode::SUCCESS)
}

// A crab, named as an argument or, as in other commands, with `--crab`.
#[derive(clap::Args)]
struct Which {
    /// A crab's id or name
    #[arg(value_name = "CRAB")]
    crab: Option<String>,
    #[arg(long = "crab", hide = true, conflicts_with = "crab")]
    by_flag: Option<String>,
}

impl Which {
    fn name(&self) -> Option<&str> {
        self.crab.as_deref().or(self.by_flag.as_deref())
    }
}

/// The named crab, or the one that works in this folder, or the only one.
pub fn open(config: &Config, name: Option<&str>) -> Result<Crab> {
    let of_this_folder = || pagu_crab::crab_in(&config.home, &std::env::current_dir().ok()?).ok()?;
    let id = match name.map(String::from).or_else(of_this_folder) {
        Some(name) => name,
        None => match &pagu_crab::crab_ids(&config.home)?[..] {
            [] => bail!(NO_CRAB),
            [only] => only.clone(),
            ids => bail!("say which crab with --crab: {}", some_of(ids)),
        },
    };
    Ok(Crab::open(config, &id, Arc::new(SystemClock))?)
}

/// A crab's id, found without opening it, since it may be broken.
fn id_of(home: &Home, name: &str) -> Result<String> {
    Ok(find(&pagu_crab::crab_ids(home)?, name).ok_or(pagu_crab::Error::NoSuchCrab(one_line(name, 60)))?)
}

fn find(ids: &[String], name: &str) -> Option<String> {
    [name.into(), pagu_crab::slug(name)].into_iter().find(|id| ids.contains(id))
}

/// The calls that wait for the owner's yes.
fn waiting_calls(crab: &Crab) -> Result<Vec<String>> {
    let pending = crab.approvals().list()?.into_iter().filter(|approval| approval.state == ApprovalState::Pending);
    Ok(pending.map(|approval| approval.id).collect())
}

fn some_of(names: &[String]) -> String {
    match names.split_at_checked(MOST_NAMED) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}
