//! `pagu monitor`: commands whose output wakes a crab.

use std::process::ExitCode;

use anyhow::{Context, Result};
use pagu_config::Config;
use pagu_crab::{Monitor, NewMonitor};
use pagu_protocol::text::one_line;
use serde_json::json;

use super::{local, table};

pub type Args = super::Args<Command>;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the monitors (the default)
    List,
    /// Add a monitor, or replace the one of that name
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
    },
    /// Stop and remove a monitor
    #[command(alias = "rm")]
    Remove { name: String },
}

pub fn run(Args { command, common }: Args, config: &Config) -> Result<ExitCode> {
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
        Command::Add { name, command, every, prompt } => {
            let every = serde_json::from_value(json!(every)).context("--every")?;
            let monitor = NewMonitor { name, command, every, prompt: prompt.unwrap_or_default() };
            crab.monitors().save(monitor.clone())?;
            common.show(json!(monitor), &format!("{} is saved, and runs while pagu serves", monitor.name), "")
        }
        Command::Remove { name } => {
            crab.monitors().remove(&name)?;
            common.show(json!({}), &format!("{name} is removed"), "")
        }
    }
}
