//! `pagu run`: one task, or a session of them, in the current folder.

mod bridge;
pub mod keyboard;
mod owner;
mod progress;
mod runner;
mod session;
pub mod terminal;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, bail, ensure};
use pagu_agent::{Agent, Outcome, Status};
use pagu_config::Config;
use pagu_llm::Providers;
use pagu_protocol::{Usage, text::as_data};
use pagu_runtime::{Place, Runtime};
use pagu_undo::History;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use self::{progress::Progress, runner::Runner};
pub use self::{
    progress::{cost, describe, printable},
    terminal::{is_attended, read_input, typed_line},
};

#[derive(clap::Args, Default)]
pub struct Args {
    /// What to do. Piped input is added as context; with no task, or `-`, it is the task. With neither, a session opens
    task: Vec<String>,
    /// Carry on this folder's latest conversation
    #[arg(short = 'c', long = "continue")]
    latest: bool,
    /// Carry on the conversation of this run
    #[arg(long, value_name = "ID", conflicts_with = "latest")]
    resume: Option<String>,
    /// Stay for more after the task
    #[arg(short, long, conflicts_with_all = ["json", "stdin"])]
    interactive: bool,
    /// A model in place of the usual one; may be written provider:model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The most model replies [default: 200]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_rounds: Option<u32>,
    /// An allowance for this run alone, outside the daily cap
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_usd: Option<f64>,
    /// Add this to the system prompt
    #[arg(long, value_name = "TEXT")]
    context: Vec<String>,
    /// Wait for piped input however long it takes to begin
    #[arg(long)]
    stdin: bool,
    /// Print {status, result, tool_calls, usage}
    #[arg(long)]
    json: bool,
    /// Show no progress
    #[arg(short, long)]
    quiet: bool,
    /// For the Python package
    #[arg(long, hide = true)]
    bridge: bool,
    #[command(flatten)]
    rules: Rules,
}

// Flags that narrow what the settings allow.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Permissions")]
pub struct Rules {
    /// Allow only these tools
    #[arg(long, value_name = "TOOLS", value_delimiter = ',')]
    allow: Vec<String>,
    /// Never run these tools
    #[arg(long, value_name = "TOOLS", value_delimiter = ',')]
    block: Vec<String>,
    /// Ask on the terminal before running these tools
    #[arg(long, value_name = "TOOLS", value_delimiter = ',')]
    ask: Vec<String>,
    /// Run no commands
    #[arg(long)]
    no_shell: bool,
    /// Run only tools that change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn for_task(task: String) -> Self {
        Self { task: vec![task], ..Self::default() }
    }

    /// A bare name is the setting, which also tells which of several keys is meant.
    pub fn settings(&self) -> Option<(String, String)> {
        self.model.clone().filter(|name| !name.contains(':')).map(|name| ("model".into(), name))
    }

    /// Ends a run that could not start. A script still gets its JSON.
    pub fn refuse(&self, error: anyhow::Error) -> Result<ExitCode> {
        if self.json || self.bridge {
            let (why, usage) = (format!("{error:#}"), Usage::default());
            println!(
                "{}",
                json!({"status": Status::Error, "result": why, "error": why, "tool_calls": [], "usage": usage})
            );
        }
        if self.bridge { Ok(ExitCode::FAILURE) } else { Err(error) }
    }
}

/// `pagu --task` stands in for ClawAgents, which reads the `.env` of the folder above when this one has none.
pub fn dotenv_folder(here: PathBuf) -> PathBuf {
    here.parent().filter(|_| !here.join(".env").is_file()).map_or(here.clone(), Into::into)
}

pub async fn run(arguments: Args, config: Config) -> Result<ExitCode> {
    if arguments.bridge {
        return bridge::run(&arguments, &config).await.or_else(|error| arguments.refuse(error));
    }
    let config = owner::with_skills(config);
    // `--continue` alone finishes the task that was cut short, as it does in a script.
    let is_bare = arguments.task.is_empty() && !(arguments.json || arguments.latest || arguments.resume.is_some());
    if arguments.interactive || is_bare && super::hatch::is_interactive() {
        let runner = Runner::open(&arguments, &config, |providers| runtime(&config, providers))?;
        return session::run(runner, Some(arguments.task.join(" "))).await;
    }
    let progress = Progress::new(arguments.quiet, arguments.json);
    let (id, outcome) = match carry_out(&arguments, &config, &progress).await {
        Ok(ran) => ran,
        Err(error) => return arguments.refuse(error),
    };
    if arguments.json {
        let mut report = json!(outcome);
        report["id"] = id.as_str().into();
        crate::printing::write(&format!("{report}\n"))?;
    } else if outcome.status == Status::Done {
        progress.answer(&outcome.result)?;
    }
    if !outcome.tool_calls.is_empty() && !arguments.quiet {
        show_change(&id, &config, &progress).unwrap_or_else(|error| tracing::warn!("{error}"));
    }
    progress.end(&id, &outcome);
    Ok(match outcome.status {
        Status::Done => ExitCode::SUCCESS,
        Status::Cancelled => ExitCode::from(130),
        _ => ExitCode::FAILURE,
    })
}

fn show_change(run: &str, config: &Config, progress: &Progress) -> Result<()> {
    let history = History::of_runs(&std::env::current_dir()?, config);
    if let Some(change) = history.of_work(&format!("run {run}"))? {
        progress.diff(&super::undo::glimpse(&history, &change.id, "")?);
    }
    Ok(())
}

async fn carry_out(arguments: &Args, config: &Config, progress: &Progress) -> Result<(String, Outcome)> {
    let mut runner = Runner::open(arguments, config, |providers| runtime(config, providers))?;
    let message = message(arguments, runner.earlier_task.is_some())?;
    let (agent, log) = runner.begin(message, at_terminal).await?;
    progress.begin(&agent.scope().models(), arguments.max_usd);
    let outcome = agent.resume(&mut runner.conversation, &(&log, progress), interrupted()?).await;
    Ok((log.id().into(), costing(outcome, runner.providers.meter().booked_here())))
}

/// The current folder, with the shared vault.
pub fn runtime(config: &Config, providers: &Providers) -> Result<Runtime> {
    let folder = std::env::current_dir().context("cannot use the current folder")?;
    let vault = pagu::shared_vault(config, providers)?.in_project(pagu_memory::project_of(&folder));
    let place = Place::Folder(folder);
    Ok(Runtime::beside_ledger(config.clone().into(), providers.meter(), place)?.with_vault(Some(vault)))
}

pub fn asking(agent: Agent) -> Agent {
    let ask_user = terminal::ask_user().filter(|_| !agent.scope().models().info().small);
    let approver = terminal::approver(agent.scope().config());
    ask_user.into_iter().fold(agent.approver(approver), Agent::tool)
}

fn at_terminal(agent: Agent) -> Agent {
    let notes = owner::notes(agent.scope());
    asking(agent).add_context(&notes)
}

impl Rules {
    pub fn bind(&self, mut agent: Agent) -> Agent {
        agent = agent.block_tools(&self.block).ask_tools(&self.ask);
        if self.no_shell {
            agent = agent.ban_commands("`--no-shell`");
        }
        if !self.allow.is_empty() {
            agent = agent.allow_only_tools(&self.allow);
        }
        if self.dry_run {
            agent = agent.dry_run();
        }
        let settings = &agent.scope().config().agent;
        let lists =
            [&self.allow, &self.block, &self.ask, &settings.allow_tools, &settings.block_tools, &settings.ask_tools];
        for name in lists.into_iter().flatten().filter(|name| !agent.knows_tool(name)) {
            tracing::warn!("a permission names `{name}`, but no tool here has that name. `pagu tool` lists them");
        }
        agent
    }
}

/// Completes at Ctrl-C or a request to terminate, so that commands are stopped and the record is closed.
pub fn interrupted() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// The task with any piped input. A continued conversation needs neither.
fn message(arguments: &Args, continuing: bool) -> Result<Option<String>> {
    let task = arguments.task.join(" ");
    let (task, wait) = match task.trim() {
        "-" => ("", true),
        task => (task, arguments.stdin || arguments.task.is_empty() && !continuing),
    };
    Ok(match (task, terminal::piped_input(wait)?) {
        ("", None) if continuing => None,
        ("", None) => bail!("there is no task. Give one, as in: pagu run \"list the largest files here\""),
        ("", input) => input,
        (task, None) => Some(task.into()),
        (task, Some(input)) => Some(format!("{task}\n\n{}", as_data("standard input", &input))),
    })
}

pub fn dollars(text: &str) -> Result<f64> {
    let usd: f64 = text.trim_start_matches('$').parse()?;
    ensure!(usd.is_finite() && usd >= 0.0, "expected an amount such as 0.50");
    Ok(usd)
}

/// Replies say what they cost, but a call that broke off, or a search, is only in what was `booked`.
fn costing(mut outcome: Outcome, booked: f64) -> Outcome {
    if booked > outcome.usage.usd.unwrap_or(0.0) + 1e-6 {
        (outcome.usage.usd, outcome.usage.estimated) = (Some(booked), true);
    }
    outcome
}
