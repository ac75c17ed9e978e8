//! `pagu runs`: the record of one-off tasks.

use std::{fmt::Write as _, io::Write as _, process::ExitCode, sync::Arc};

use anyhow::{Context, Result};
use pagu_agent::{CallRecord, Run, Runs};
use pagu_config::Config;
use pagu_protocol::{Clock, SystemClock, text::one_line};
use pagu_runtime::Record;
use serde::de::IgnoredAny;
use serde_json::json;

use super::run::{cost, describe, printable};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// The most runs or matches to show
    #[arg(short = 'n', global = true, default_value_t = 20, value_name = "K")]
    limit: u32,
    /// List this crab's cycles and jobs instead
    #[arg(long, value_name = "ID")]
    crab: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the latest runs (the default)
    List,
    /// Show a run round by round; with --json, every message too
    Show {
        /// The run's id, or the start of it [default: the latest run]
        id: Option<String>,
    },
    /// Find messages that hold all these words, those removed by compaction included
    Search {
        #[arg(required = true)]
        words: Vec<String>,
    },
}

pub fn run(arguments: Args, config: &Config) -> Result<ExitCode> {
    let runs = Runs::open(config, Arc::new(SystemClock))?;
    let (json, text) = match arguments.command.unwrap_or(Command::List) {
        Command::List if let Some(id) = &arguments.crab => {
            let crab = pagu_crab::Crab::open(config, id, Arc::new(SystemClock))?;
            let tasks = crab.runtime().tasks.select("true ORDER BY number DESC LIMIT ?", [arguments.limit])?;
            (json!(tasks), tasks.iter().map(task_line).collect())
        }
        Command::List => {
            let latest = runs.list(arguments.limit)?;
            (json!(latest), latest.iter().map(line).collect())
        }
        Command::Show { id } => {
            let run = find(&runs, &id.unwrap_or_default())?;
            let mut whole = json!(run);
            whole["messages"] = json!(runs.archive(&run)?);
            (whole, story(&run)?)
        }
        Command::Search { words } => {
            let found = runs.search(&words.join(" "), None, arguments.limit as usize)?;
            (json!(found), found.iter().map(|hit| format!("{}  {:<9}  {}\n", hit.run, hit.role, hit.excerpt)).collect())
        }
    };
    match arguments.json {
        true => crate::printing::write(&format!("{json}\n"))?,
        false if text.is_empty() => eprintln!("Nothing found. `pagu run TASK` makes a run."),
        false => write!(std::io::stdout(), "{}", printable(&text))?,
    }
    Ok(ExitCode::SUCCESS)
}

pub fn find(runs: &Runs, id: &str) -> Result<Run> {
    runs.get(id)?.with_context(|| match id {
        "" => "there are no runs yet".into(),
        id => format!("there is no run `{id}`. `pagu runs` lists them"),
    })
}

fn line(run: &Run) -> String {
    let started = run.started.to_zoned_datetime(SystemClock.zone()).strftime("%Y-%m-%d %H:%M").to_string();
    let (id, status, rounds, task) = (&run.id, &run.status, run.turns.len(), one_line(&run.task, 50));
    let rounds = format!("{rounds:>3} round{}", if rounds == 1 { " " } else { "s" });
    format!("{id}  {started}  {status:<11} {:<15} {rounds}  {:<13}  {task}\n", grade(run), cost(&run.usage))
}

fn task_line(Record { id, origin, started, status, .. }: &Record<IgnoredAny>) -> String {
    let started = started.to_zoned_datetime(SystemClock.zone()).strftime("%Y-%m-%d %H:%M").to_string();
    format!("{id:<14} {started}  {:<11} {origin}\n", status.as_deref().unwrap_or("open"))
}

fn grade(run: &Run) -> String {
    match run.status.as_str() {
        "running" => String::new(),
        _ => format!("score {} {:?}", run.score.run_score, run.score.quality).to_lowercase(),
    }
}

fn story(run: &Run) -> Result<String> {
    let mut story = format!("{}\n\n", run.task.trim());
    for (number, turn) in (1..).zip(&run.turns) {
        writeln!(
            story,
            "{}",
            format!("Round {number} (score {})  {}", turn.score(), one_line(&turn.text, 200)).trim()
        )?;
        list_calls(&mut story, &turn.calls, "  ")?;
    }
    run.result.iter().try_for_each(|result| writeln!(story, "\n{}", result.trim()))?;
    run.warning.iter().try_for_each(|warning| writeln!(story, "warning: {warning}"))?;
    let (tokens, cost) = (run.usage.tokens(), cost(&run.usage));
    let facts = [run.status.clone(), grade(run), format!("{tokens} tokens"), cost];
    writeln!(story, "\nrun {}: {}", run.id, Vec::from_iter(facts.into_iter().filter(|it| !it.is_empty())).join(" · "))?;
    writeln!(story, "{} in {}", run.model, run.folder)?;
    Ok(story)
}

fn list_calls(story: &mut String, calls: &[CallRecord], indent: &str) -> std::fmt::Result {
    for call in calls {
        writeln!(story, "{indent}→ {}", describe(&call.name, &call.arguments))?;
        list_calls(story, &call.calls, &format!("{indent}  "))?;
        writeln!(story, "{indent}  {} {}", if call.ok { '✓' } else { '✗' }, one_line(&call.output, 200))?;
    }
    Ok(())
}
