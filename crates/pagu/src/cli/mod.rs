//! The command line: one file a command.

mod background;
mod chat;
#[cfg(feature = "server")]
mod clawmem;
#[cfg(feature = "cluster")]
mod cluster;
mod connect;
mod cost;
mod export;
mod feed;
mod hatch;
mod hermit;
mod hook;
mod import;
#[cfg(feature = "mcp")]
mod mcp;
mod memory;
mod model;
mod parent;
mod project;
mod read;
mod research;
mod resident;
mod rhythm;
#[cfg_attr(not(feature = "server"), path = "no_room.rs")]
mod room;
mod run;
mod runs;
mod serve;
mod soul;
mod tool;
mod undo;
mod upkeep;
mod verify;
mod wiring;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};
use pagu_config::{Config, Sources};
use tokio::runtime::Builder;
use tracing_subscriber::{filter::Targets, prelude::*};

/// Keeps AI agents ("crabs") alive on your own machine.
///
/// With no command: hatches a crab if there is none, serves its room and shows its live feed.
#[derive(Parser)]
#[command(name = "pagu", version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    listen: serve::Args,
    /// A subject for the first crab
    #[arg(long, value_name = "TOPIC")]
    about: Option<String>,
    /// The same as `pagu run TASK`
    #[arg(long, value_name = "TASK")]
    task: Option<String>,
    /// Override a setting, as in `--set pace=30s`
    #[arg(long, global = true, value_name = "KEY=VALUE", value_parser = key_and_value)]
    set: Vec<(String, String)>,
    /// End when this process does
    #[arg(long, global = true, hide = true, value_name = "PID")]
    parent: Option<i32>,
}

// Only the chosen command's arguments are built. A doc comment on their struct would then replace the one here.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Hatch a crab
    Hatch(hatch::Args),
    /// Move in from HermitClaw, ClawMem, a hermit, Shadowclaw or OpenClaw, or read Claude Code's history
    Import(import::Args),
    /// Run every crab and the API
    Serve(serve::Args),
    /// Step the crabs of a cluster
    #[cfg(feature = "cluster")]
    Worker,
    /// List a cluster's crabs, and move them in and out
    #[cfg(feature = "cluster")]
    #[command(subcommand)]
    Cluster(cluster::Command),
    /// List, add and run a crab's jobs, or print a schedule's next times
    Cron(rhythm::cron::Args),
    /// List, add and run a crab's workflows
    Workflow(rhythm::workflow::Args),
    /// Show or change what a crab checks at each heartbeat
    Heartbeat(rhythm::heartbeat::Args),
    /// List and add commands whose output wakes a crab
    Monitor(rhythm::monitor::Args),
    /// Connect a crab to Telegram or Discord
    #[cfg(feature = "server")]
    Channel(rhythm::channel::Args),
    /// Post a crab's events to an address, or let a post wake it
    #[cfg(feature = "server")]
    Webhook(rhythm::webhook::Args),
    /// Give a crab a task, and follow its work sessions
    Session(rhythm::duty::SessionArgs),
    /// A short account of a crab's work
    Brief(rhythm::duty::BriefArgs),
    /// List and answer what waits for your yes
    Approval(rhythm::approval::Args),
    /// List and decide what a crab proposes
    Proposal(rhythm::duty::ProposalArgs),
    /// Give Claude Code, Hermes or OpenClaw pagu's memory, or list the connections
    Connect(connect::Args),
    /// Take back what `connect` changed
    Disconnect(connect::Args),
    /// Give a project in Claude Code a crab, and show its digest
    Hermit(hermit::Args),
    /// Research a question, and write a report in which every sentence is checked
    Research(research::Args),
    /// List and steer a crab's projects, and search its reports
    Project(project::Args),
    /// Turn a report into HTML, Word, PDF, Markdown or BibTeX, or a crab's library into a site
    Export(export::Args),
    /// Print a file or a web page as Markdown
    Read(read::Args),
    /// Check that a report's sources say what it says
    Verify(verify::Args),
    /// Talk with a crab in the terminal
    Chat(chat::Args),
    /// Carry out a task, or a session of them, in the current folder, sandboxed
    Run(run::Args),
    /// Call one tool, under the same rules as `run`
    Tool(tool::Args),
    /// List, show and search past runs, or list a crab's cycles and jobs
    Runs(runs::Args),
    /// Take back what a crab's cycle, or a run in this folder, did to files
    Undo(undo::Args),
    /// Show which model is in use and why, test it, or set another
    Model(model::Args),
    /// What has been spent, by day, crab, model and purpose
    Cost(cost::Args),
    /// Add to, search and look after the shared vault, or a crab's own
    Memory(memory::Args),
    /// Answer another agent's lifecycle hook: brief, recall or capture
    Hook(hook::Args),
    /// Offer the shared vault and the crabs to any MCP client
    #[cfg(feature = "mcp")]
    Mcp(mcp::Args),
    /// Print all that a crab is and knows, as Markdown
    Soul(soul::Args),
    #[command(flatten)]
    Upkeep(upkeep::Command),
}

pub fn run() -> Result<ExitCode> {
    // Libraries narrate what pagu already reports in its own words.
    let own = Targets::new().with_target("pagu", tracing::Level::INFO);
    // The log would report a closed standard error on that same stream, and panic.
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).log_internal_errors(false);
    log.without_time().with_target(false).finish().with(own).init();
    #[cfg(feature = "server")]
    if let Some(sources) = clawmem::sources() {
        return clawmem::run(sources);
    }
    if let Some(arguments) = hook::arguments() {
        return Ok(hook::run(arguments, Sources::from_process()));
    }
    let mut cli = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() {
            crate::printing::failure_as_json(
                error.to_string().trim_start_matches("error: ").split("\n\nUsage").next().unwrap_or_default(),
            );
        }
        error.exit()
    });
    if !cli.set.is_empty() {
        cli.set = every_setting();
    }
    cli.parent.into_iter().for_each(parent::end_with);
    let mut project = std::env::current_dir().ok();
    if let Some(task) = cli.task.take() {
        ensure!(cli.command.is_none(), "--task is a command of its own. Use `pagu run TASK`");
        (cli.command, project) = (Some(Command::Run(run::Args::for_task(task))), project.map(run::dotenv_folder));
    }
    if cli.listen.dry_run || matches!(&cli.command, Some(Command::Serve(args)) if args.dry_run) {
        cli.set.push(("dry_run".into(), "true".into()));
    }
    if matches!(&cli.command, Some(Command::Hermit(args)) if args.is_hook()) {
        return Ok(hermit::hook());
    }
    let serving = if let Some(Command::Serve(args)) = &cli.command { args.host.clone() } else { None };
    // As a setting, so that the server knows the name for its own.
    cli.set.extend(serving.or(cli.listen.host.clone()).map(|host| ("host".into(), host)));
    if let Some(Command::Chat(chat)) = &cli.command {
        cli.set.extend(chat.settings());
    }
    if let Some(Command::Run(run)) = &cli.command {
        cli.set.extend(run.settings());
    }
    let vault = match &cli.command {
        Some(Command::Memory(args)) => args.vault.clone(),
        Some(Command::Import(args)) => args.vault.clone(),
        #[cfg(feature = "mcp")]
        Some(Command::Mcp(args)) => args.vault.clone(),
        _ => None,
    };
    cli.set.extend(vault.map(|name| ("vault".into(), name)));
    let sources = Sources { flags: cli.set.clone(), project, ..Sources::from_process() };
    // One task has nothing to do side by side, and would only pay for waking other threads.
    let is_one_task = matches!(cli.command, Some(Command::Run(_) | Command::Tool(_) | Command::Read(_)));
    with_runtime(if is_one_task { Builder::new_current_thread() } else { threaded() }, dispatch(cli, sources))
}

/// Of a flag that is given both before and after a command's name, clap keeps only the later values.
fn every_setting() -> Vec<(String, String)> {
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let words = Vec::from_iter(words.take_while(|word| word != "--"));
    let given = words.array_windows().filter_map(|[before, word]| match before == "--set" {
        true => Some(word.as_str()),
        false => word.strip_prefix("--set="),
    });
    given.filter_map(|text| key_and_value(text).ok()).collect()
}

fn threaded() -> Builder {
    resident::share_one_heap();
    Builder::new_multi_thread()
}

fn with_runtime(mut builder: Builder, command: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    let runtime = builder.worker_threads(2).enable_all().build()?;
    let result = runtime.block_on(command);
    // A model call or a read of the terminal must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn load(sources: Sources) -> Result<Config> {
    let config = Config::load(sources)?;
    config.warnings().for_each(|warning| tracing::warn!("{warning}"));
    Ok(config)
}

async fn dispatch(cli: Cli, sources: Sources) -> Result<ExitCode> {
    match &cli.command {
        Some(Command::Memory(args)) if args.lives_on() => {}
        Some(Command::Upkeep(_) | Command::Memory(_) | Command::Soul(_) | Command::Runs(_) | Command::Cost(_)) => {
            pagu_store::read_on_full_disk();
        }
        _ => {}
    }
    if let Some(Command::Upkeep(command)) = cli.command {
        return upkeep::run(command, sources).await;
    }
    let config = match (load(sources), &cli.command) {
        (Err(error), Some(Command::Run(args))) => return args.refuse(error),
        (config, _) => config?,
    };
    match cli.command {
        Some(Command::Upkeep(_)) => unreachable!("it comes before the settings, which it may have to mend"),
        Some(Command::Hatch(args)) => hatch::run(args, &config),
        #[cfg(feature = "cluster")]
        Some(Command::Serve(args)) if args.cluster || cli.listen.cluster => {
            cluster::serve(args.or(cli.listen), config).await
        }
        #[cfg(feature = "cluster")]
        None if cli.listen.cluster => cluster::serve(cli.listen, config).await,
        Some(Command::Import(args)) => import::run(args, &config),
        Some(Command::Serve(args)) => serve::run(args.or(cli.listen), config).await,
        #[cfg(feature = "cluster")]
        Some(Command::Worker) => cluster::work(config).await,
        #[cfg(feature = "cluster")]
        Some(Command::Cluster(command)) => cluster::run(command, &config).await,
        Some(Command::Cron(args)) => rhythm::cron::run(args, config).await,
        Some(Command::Workflow(args)) => rhythm::workflow::run(args, config).await,
        Some(Command::Heartbeat(args)) => rhythm::heartbeat::run(args, &config),
        Some(Command::Monitor(args)) => rhythm::monitor::run(args, &config).await,
        #[cfg(feature = "server")]
        Some(Command::Channel(args)) => rhythm::channel::run(args, &config),
        #[cfg(feature = "server")]
        Some(Command::Webhook(args)) => rhythm::webhook::run(args, &config),
        Some(Command::Session(args)) => rhythm::duty::session(args, &config),
        Some(Command::Brief(args)) => rhythm::duty::brief(args, &config),
        Some(Command::Approval(args)) => rhythm::approval::run(args, &config),
        Some(Command::Proposal(args)) => rhythm::duty::proposal(args, &config),
        Some(Command::Connect(args)) => connect::connect(args, &config),
        Some(Command::Disconnect(args)) => connect::disconnect(args, &config),
        Some(Command::Hermit(args)) => hermit::run(args, &config),
        Some(Command::Run(args)) => run::run(args, config).await,
        Some(Command::Tool(args)) => tool::run(args, config).await,
        Some(Command::Read(args)) => read::run(args, &config).await,
        Some(Command::Research(args)) => research::run(args, config).await,
        Some(Command::Project(args)) => project::run(args, &config).await,
        Some(Command::Export(args)) => export::run(args, config).await,
        Some(Command::Runs(args)) => runs::run(args, &config),
        Some(Command::Undo(args)) => undo::run(args, &config),
        Some(Command::Verify(args)) => verify::run(args, &config).await,
        Some(Command::Chat(args)) => chat::run(args, config).await,
        Some(Command::Cost(args)) => cost::run(args, &config),
        Some(Command::Memory(args)) => memory::run(args, config).await,
        Some(Command::Hook(_)) => anyhow::bail!("`hook` must come before any flag but --set"),
        #[cfg(feature = "mcp")]
        Some(Command::Mcp(args)) => mcp::run(args, config, Sources { flags: cli.set, ..Sources::from_process() }).await,
        Some(Command::Soul(args)) => soul::run(args, config),
        Some(Command::Model(args)) => model::run(args, config).await,
        None => serve::live(cli.listen, cli.about, config).await,
    }
}

/// Adds a host to `trusted_hosts` in the home's settings.
fn trust_host(config: &Config, host: &str) -> Result<()> {
    let hosts = [config.reload()?.sandbox.trusted_hosts.clone(), vec![host.into()]].concat();
    config.home.save("trusted_hosts", Some(&hosts.join(",")))?;
    eprintln!("{host} is now in `trusted_hosts` in {}.", config.home.config().display());
    Ok(())
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}
