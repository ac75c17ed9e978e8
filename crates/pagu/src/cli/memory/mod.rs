//! `pagu memory`: the shared vault, or a crab's own.

mod change;
mod forget;
mod owner;
mod print;
mod search;
#[cfg(feature = "server")]
pub(super) mod serve;
mod upkeep;

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::{Result, ensure};
use clap::Subcommand;
use pagu_config::Config;
use pagu_crab::Crab;
use pagu_memory::{Listing, Vault};
use pagu_protocol::SystemClock;

use self::print::Printer;
pub(super) use self::print::exit;
use super::wiring;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Use this crab's vault in place of the shared one
    #[arg(long, global = true, value_name = "ID")]
    crab: Option<String>,
    /// Use this named vault in place of the default one
    #[arg(long, global = true, conflicts_with = "crab", value_name = "NAME")]
    pub vault: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

impl Args {
    pub fn lives_on(&self) -> bool {
        #[cfg(feature = "server")]
        return matches!(self.action, Action::Serve(_));
        #[cfg(not(feature = "server"))]
        false
    }
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Action {
    /// Remember something, and print its id
    Add(change::Add),
    /// Find the memories that answer a question
    Search(search::Args),
    /// Print one memory in full
    Show { id: String },
    /// List the latest memories
    List {
        #[arg(short = 'n', long, default_value_t = 20)]
        limit: u32,
        #[arg(long)]
        kind: Option<String>,
        #[arg(long)]
        session: Option<String>,
        /// List the sections of this collection
        #[arg(long)]
        collection: Option<String>,
        /// Only pinned memories
        #[arg(long)]
        pinned: bool,
        /// Only notes whose `review_by` date has come
        #[arg(long)]
        to_review: bool,
        /// Only archived and snoozed memories
        #[arg(long)]
        archived: bool,
    },
    /// Show what came before and after a memory
    Timeline {
        id: String,
        #[arg(long, default_value_t = 5)]
        before: u32,
        #[arg(long, default_value_t = 5)]
        after: u32,
    },
    /// Find the memories most like one
    Similar {
        id: String,
        #[arg(short = 'n', long, default_value_t = 5)]
        limit: usize,
    },
    #[command(flatten)]
    Change(change::Action),
    /// Show or edit core memory, which is in every prompt
    Core {
        #[command(subcommand)]
        action: Option<change::Core>,
    },
    /// Write an entry in the diary, or read the latest
    Diary {
        entry: Option<String>,
        #[arg(short = 'n', long, default_value_t = 10)]
        limit: u32,
    },
    /// Print what the vault knows of its owner
    Profile,
    /// Show or set what a host's session is working on. Memories about it are recalled first
    Focus {
        /// An empty one ends the focus
        topic: Option<String>,
        /// Left out, the latest session in this project
        #[arg(long, value_name = "ID")]
        session: Option<String>,
    },
    /// List the named vaults
    Vaults,
    /// Read memories from JSON Lines (`-` for standard input)
    Import { file: PathBuf },
    /// Write the whole vault as JSON Lines, to standard output or a file
    Export { file: Option<PathBuf> },
    /// List, add or remove indexed folders
    Collection {
        #[command(subcommand)]
        action: Option<upkeep::Collections>,
    },
    /// Read the files that changed in every collection
    Index,
    /// Embed every memory that has no vector yet, and look for changes of mind
    Embed,
    /// Count what the vault holds
    Status,
    /// Rewrite the vault's file, leaving out free space and all that was deleted
    Compact,
    /// Serve the shared vault on ClawMem's REST routes, waking no crab
    #[cfg(feature = "server")]
    Serve(serve::Args),
}

/// The vault that a command works on, and how to answer.
struct Session {
    config: Config,
    crab: Option<Crab>,
    vault: Vault,
    print: Printer,
}

impl Session {
    /// A misspelt name would otherwise look like a search that found nothing.
    fn check_collection(&self, name: &str) -> Result<()> {
        let is_known = self.vault.collections()?.iter().any(|collection| collection.name == name);
        ensure!(is_known, "there is no collection `{name}`. `pagu memory collection` lists them");
        Ok(())
    }

    /// Only commands that need models pay for setting them up.
    fn with_models(&self) -> Result<Vault> {
        let providers = wiring::providers(&self.config)?;
        Ok(match &self.crab {
            Some(crab) => crab.vault_served_by(&providers),
            None => self.vault.clone().served_by(&providers, &self.config),
        })
    }
}

pub async fn run(Args { action, crab, json, .. }: Args, config: Config) -> Result<ExitCode> {
    #[cfg(feature = "server")]
    if let Action::Serve(args) = action {
        ensure!(crab.is_none(), "only the shared vault is served this way. `pagu serve` has the crabs' own");
        return serve::run(args, config, None).await;
    }
    let (name, is_own) = (&config.memory.vault, crab.is_some() || matches!(action, Action::Vaults));
    let may_make = matches!(
        action,
        Action::Add(_)
            | Action::Import { .. }
            | Action::Collection { action: Some(_) }
            | Action::Core { action: Some(_) }
            | Action::Diary { entry: Some(_), .. }
    );
    ensure!(
        is_own || may_make || config.home.vaults().contains(name),
        "there is no vault `{name}`. `pagu memory vaults` lists them, and adding to one makes it"
    );
    let clock = Arc::new(SystemClock);
    let crab = crab.map(|id| Crab::open(&config, &id, clock.clone())).transpose()?;
    let (vault, config) = match &crab {
        Some(crab) => (crab.vault().clone(), crab.config().clone()),
        None => (Vault::shared(&config, clock)?, config),
    };
    let session = Session { config, crab, vault, print: Printer { json } };
    let may_change =
        !matches!(action, Action::Search(_) | Action::Show { .. } | Action::List { .. } | Action::Export { .. });
    let outcome = act(action, &session).await;
    session.crab.iter().filter(|_| may_change).try_for_each(|crab| crab.notes().write_soul())?;
    exit(outcome)
}

async fn act(action: Action, session: &Session) -> Result<()> {
    let Session { vault, print, .. } = session;
    match action {
        Action::Add(add) => change::add(add, session),
        Action::Search(args) => search::run(args, session).await,
        Action::Show { id } => print.memory(&vault.resolve(&id)?),
        Action::List { limit, kind, session: of_session, collection, pinned, to_review, archived: hidden } => {
            collection.iter().try_for_each(|name| session.check_collection(name))?;
            let listing = Listing {
                limit: limit as usize,
                kind,
                session: of_session,
                collection,
                pinned,
                to_review,
                hidden,
                ..Listing::default()
            };
            print.memories(&vault.list(&listing)?)
        }
        Action::Timeline { id, before, after } => {
            print.memories(&vault.timeline(&vault.resolve(&id)?.id, before as usize, after as usize)?)
        }
        Action::Similar { id, limit } => print.hits(&vault.similar(&vault.resolve(&id)?.id, limit)?, false),
        Action::Change(action) => change::run(action, session),
        Action::Core { action } => change::core(action, session),
        Action::Diary { entry, limit } => owner::diary(entry, limit, session),
        Action::Profile => owner::profile(session),
        Action::Focus { topic, session: id } => owner::focus(topic, id, session),
        Action::Vaults => print.list(&session.config.home.vaults(), ToString::to_string, ""),
        Action::Import { file } => upkeep::import(&file, session),
        Action::Export { file } => upkeep::export(file, vault),
        Action::Collection { action } => upkeep::collections(action, session),
        Action::Index => upkeep::index(session),
        Action::Embed => upkeep::embed(session).await,
        Action::Status => upkeep::status(session),
        Action::Compact => Ok(vault.compact()?),
        #[cfg(feature = "server")]
        Action::Serve(_) => unreachable!("it needs no session"),
    }
}
