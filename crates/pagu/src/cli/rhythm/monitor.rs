//! `pagu monitor`: commands whose output wakes a crab.

use std::process::ExitCode;

use anyhow::{Context, Result};
use pagu_config::Config;
use pagu_crab::{Crab, Monitor, NewMonitor, Trial};
use pagu_protocol::text::one_line;
use serde_json::json;

use super::{local, table};
use crate::cli::run::terminal::ask;

pub type Args = super::Args<Command>;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the monitors (the default)
    List,
    /// Try a command, and add it as a monitor or replace the one of that name
    Add {
        name: String,
        /// A shell command, run in the crab's sandbox
        command: String,
        /// How long after the command ends it starts again [default: 5m]
        #[arg(long, value_name = "TIME")]
        every: Option<String>,
        /// What the crab is to do about the output
        #[arg(long, value_name = "TEXT")]
        prompt: Option<String>,
        /// Let the crab's commands reach the hosts that it needs, without asking
        #[arg(long)]
        allow: bool,
    },
    /// Stop and remove a monitor
    #[command(alias = "rm")]
    Remove { name: String },
}

pub async fn run(Args { command, common }: Args, config: &Config) -> Result<ExitCode> {
    let crab = common.open(config)?;
    match command.unwrap_or(Command::List) {
        Command::List => {
            let all = crab.monitors().list()?;
            let row = |Monitor { setup, last_line, last_heard, problem }: &Monitor| {
                let failed = problem.as_ref().map(|problem| format!("failed: {problem}"));
                let last = one_line(&failed.or(last_line.clone()).unwrap_or_default(), 100);
                [setup.name.clone(), one_line(&setup.command, 50), local(*last_heard), last]
            };
            let text = table(["MONITOR", "COMMAND", "HEARD", "LAST"], all.iter().map(row));
            common.show(json!(all), &text, "There are no monitors. `pagu monitor add NAME COMMAND` adds one.")
        }
        Command::Add { name, command, every, prompt, allow } => {
            super::owner_only(config)?;
            let every = serde_json::from_value(json!(every)).context("--every")?;
            let monitor = NewMonitor { name, command, every, prompt: prompt.unwrap_or_default() };
            let mut trial = crab.monitors().try_out(&monitor).await?;
            if !trial.needs.is_empty() && (allow || agrees(&crab, &trial)) {
                crab.monitors().allow(&trial.needs)?;
                trial = common.open(config)?.monitors().try_out(&monitor).await?;
            }
            crab.monitors().save(monitor.clone())?;
            let printed = if trial.output.is_empty() { " nothing.".into() } else { format!(":\n{}", trial.output) };
            let text = match &trial.advice {
                Some(advice) => format!("{} is saved, but {advice}", monitor.name),
                None => {
                    format!("{} is saved, and runs while pagu serves. Tried now, it printed{printed}", monitor.name)
                }
            };
            let mut shown = json!(monitor);
            shown["trial"] = json!(trial);
            common.show(shown, &text, "")
        }
        Command::Remove { name } => {
            crab.monitors().remove(&name)?;
            common.show(json!({}), &format!("{name} is removed"), "")
        }
    }
}

fn agrees(crab: &Crab, trial: &Trial) -> bool {
    let (hosts, name) = (trial.needs.join(" and "), &crab.identity().name);
    let question =
        format!("The sandbox keeps this command from {hosts}. Let it, and {name}'s own commands, reach that? [y/N]");
    ask(&question).is_some_and(|answer| ["y", "yes"].contains(&answer.to_lowercase().as_str()))
}
