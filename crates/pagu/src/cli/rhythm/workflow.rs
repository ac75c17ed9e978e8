//! `pagu workflow`: tool calls in a row, with no model.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use pagu_config::Config;
use pagu_crab::{Action, Author, Workflow};
use pagu_protocol::text::one_line;
use serde_json::json;

use super::{read, table};

pub type Args = super::Args<Command>;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the workflows (the default)
    List,
    /// Add a workflow from a JSON file, or replace the one of its name
    Add {
        /// The file, or `-` for standard input
        file: PathBuf,
    },
    /// Print a workflow as JSON
    Show { name: String },
    /// Run a workflow, and print the output of its last step
    Run {
        name: String,
        /// What `{args}`, `{0}`, `{1}` and so on stand for
        #[arg(allow_negative_numbers = true)]
        words: Vec<String>,
        /// Run only the tools that change nothing, and describe the rest
        #[arg(long)]
        dry_run: bool,
    },
    /// Remove a workflow
    #[command(alias = "rm")]
    Remove { name: String },
}

pub async fn run(Args { command, common }: Args, config: Config) -> Result<ExitCode> {
    let crab = common.open(&config)?;
    match command.unwrap_or(Command::List) {
        Command::List => {
            let all = crab.workflows().list()?;
            let row = |it: &Workflow| [it.name.clone(), it.steps.len().to_string(), one_line(&it.description, 80)];
            let text = table(["WORKFLOW", "STEPS", "DOES"], all.iter().map(row));
            common.show(json!(all), &text, "There are no workflows. `pagu workflow add FILE` adds one.")
        }
        Command::Add { file } => {
            let workflow = Workflow { author: Author::Owner, ..Workflow::parse(&read(&file)?)? };
            crab.workflows().check(&workflow).await?;
            crab.workflows().save(&workflow)?;
            common.show(json!(workflow), &format!("{} is saved", workflow.name), "")
        }
        Command::Show { name } => {
            let workflow = json!(crab.workflows().get(&name)?);
            common.show(workflow.clone(), &format!("{workflow:#}"), "")
        }
        Command::Run { name, words, dry_run } => {
            let action = Action::Workflow { name: crab.workflows().get(&name)?.name, args: words.join(" ") };
            match dry_run || crab.config().agent.dry_run {
                true => common.report(&crab.actions().rehearse(&action, Author::Owner).await?),
                false => common.see_through(&crab, crab.job_runs().start_action(action)?).await,
            }
        }
        Command::Remove { name } => {
            crab.workflows().remove(&name)?;
            common.show(json!({}), &format!("{name} is removed"), "")
        }
    }
}
