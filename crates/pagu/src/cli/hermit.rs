//! `pagu hermit`: a project's crab, as Claude Code's plugin uses it.

use std::{path::Path, process::ExitCode, sync::Arc};

use anyhow::{Context, Result, ensure};
use pagu_config::{ClaudeMay, Config, SetBy, Sources};
use pagu_crab::{Crab, Hatching, crab_in};
use pagu_hosts::{
    connect::{self, Host, Scope},
    hermit,
    hook::Input,
};
use pagu_protocol::SystemClock;

use super::{
    connect::{one_of, show},
    run::{printable, read_input},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the digest that a session here starts with, and who is resident (the default)
    Show,
    /// Give this project a crab, and Claude Code its notes and permissions for it
    Hatch(Hatch),
    /// Let another session become resident
    Release,
    /// Answer a hook of Claude Code's
    #[command(hide = true)]
    Hook,
}

#[derive(clap::Args)]
struct Hatch {
    /// The crab's name [default: the folder's]
    name: Option<String>,
    /// Its first standing orders, or - to read them. Orders that it has are kept
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    orders: Option<String>,
    /// Write to the files that the team shares, or to your own [default: as the plugin is installed]
    #[arg(long, ignore_case = true, value_parser = one_of::<Scope>(&["project", "local"]))]
    scope: Option<Scope>,
    /// What Claude Code may do while nobody watches [default: permitted]
    #[arg(long, value_parser = ["read", "permitted", "edit"])]
    may: Option<String>,
    /// How often a day it may be started for that, or 0 for never [default: 50]
    #[arg(long, value_name = "N")]
    runs_per_day: Option<u32>,
    /// The language in which the crab speaks to you
    #[arg(long)]
    language: Option<String>,
    /// How readily it stops to ask you [default: balanced]
    #[arg(long, value_parser = ["conservative", "balanced", "autonomous"])]
    escalation: Option<String>,
}

/// A day's 30 heartbeats, and room for messages and tasks.
const RUNS_PER_DAY: u32 = 50;

impl Args {
    pub fn is_hook(&self) -> bool {
        matches!(self.command, Some(Command::Hook))
    }
}

/// Whatever goes wrong, broken settings included, must not cost the user their turn.
pub fn hook() -> ExitCode {
    let answer = |input: String| match super::hook::outlive_session(&Input::parse(input.as_bytes())?, input.as_bytes())?
    {
        true => Ok(None),
        false => hermit::hook(&Config::load(Sources::from_process())?, &input),
    };
    match read_input().and_then(answer) {
        Ok(answer) => answer.iter().for_each(|answer| println!("{answer}")),
        Err(error) => eprintln!("pagu: {error:#}"),
    }
    ExitCode::SUCCESS
}

pub fn run(args: Args, config: &Config) -> Result<ExitCode> {
    let here = std::env::current_dir()?;
    let crab = || {
        let id = crab_in(&config.home, &here)?;
        let id =
            id.context("this project has no crab. /pagu:hatch in Claude Code, or `pagu hermit hatch`, makes one")?;
        anyhow::Ok(Crab::open(config, &id, Arc::new(SystemClock))?)
    };
    match args.command.unwrap_or(Command::Show) {
        Command::Show => {
            let crab = crab()?;
            crab.planted_orders().iter().for_each(|warning| tracing::warn!("{warning}"));
            let resident = hermit::resident(&crab)?.unwrap_or("none".into());
            println!("{}", printable(&format!("{}\n\nResident session: {resident}", hermit::digest(&crab)?)));
        }
        Command::Hatch(args) => hatch(args, config, &here)?,
        Command::Release => {
            super::rhythm::owner_only(config)?;
            hermit::release(&crab()?)?;
            println!("The next session to start or finish a turn here becomes resident.");
        }
        Command::Hook => return Ok(hook()),
    }
    Ok(ExitCode::SUCCESS)
}

fn hatch(
    Hatch { name, orders, scope, may, runs_per_day, language, escalation }: Hatch,
    config: &Config,
    here: &Path,
) -> Result<()> {
    super::rhythm::owner_only(config)?;
    let orders = orders.map(|orders| if orders == "-" { read_input() } else { Ok(orders) }).transpose()?;
    let open = |id: &str| Crab::open(config, id, Arc::new(SystemClock));
    let (crab, news) = match crab_in(&config.home, here)? {
        Some(id) => (open(&id)?, "already keeps"),
        None => {
            let folder = here.file_name().unwrap_or_default().to_string_lossy().chars().take(40).collect();
            let egg = Hatching { name: name.unwrap_or(folder), project: Some(here.into()), ..Hatching::default() };
            (open(&pagu_crab::hatch(&config.home, egg, &SystemClock)?.id)?, "has hatched, and keeps")
        }
    };
    let project = crab.identity().project.as_deref().unwrap_or(here);
    println!("{} {news} the record of {}.", crab.identity().name, project.display());
    let is_drafted = orders.as_deref().map(|orders| crab.draft_orders(orders)).transpose()?;
    let file = crab.folder().join("OPERATOR.md");
    println!("  orders   {}", file.display());
    show(&connect::connect(config, Host::Project, scope, project)?);
    let runs =
        runs_per_day.or((*crab.config().origin("claude_runs_per_day") == SetBy::Default).then_some(RUNS_PER_DAY));
    let runs = runs.map(|runs| runs.to_string());
    for (key, value) in
        [("claude_may", may), ("claude_runs_per_day", runs), ("language", language), ("escalation", escalation)]
    {
        value.map(|value| config.home.save_for_crab(&crab.identity().id, key, Some(&value))).transpose()?;
    }
    println!("{}", unattended(open(&crab.identity().id)?.config()));
    ensure!(is_drafted != Some(false), "it has orders already, which were kept. Edit {}", file.display());
    Ok(())
}

/// What the owner has agreed to.
fn unattended(config: &Config) -> String {
    let may = match config.rhythm.claude_may {
        ClaudeMay::Read => "read and search the project's files, and nothing else",
        ClaudeMay::Permitted => "do what its permissions for this project allow without asking you",
        ClaudeMay::Edit => "edit the project's files, and do what its permissions allow without asking you",
    };
    match config.rhythm.claude_runs_per_day {
        0 => {
            "Its messages, heartbeat, monitors and queued tasks need a model, or --runs-per-day for Claude Code.".into()
        }
        runs => format!(
            "While pagu runs with no model of its own, Claude Code answers the crab's messages, heartbeat, monitors and queued \
             tasks, at most {runs} times a day. It runs outside pagu's sandbox, and may {may}. --may and --runs-per-day change that."
        ),
    }
}
