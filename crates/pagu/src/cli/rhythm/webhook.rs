//! `pagu webhook`: events that a crab posts, and posts that wake it.

use std::process::ExitCode;

use anyhow::Result;
use pagu_channels::{Connections, NewWebhook};
use pagu_config::Config;
use serde_json::{Value, json};

use super::{Common, read_input, table};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the webhooks (the default)
    List,
    /// Add a webhook, and show its secret once
    Add {
        name: String,
        /// Where to post events. Without it, the webhook takes posts that wake the crab
        url: Option<String>,
        /// What to post: event types, tool, tool:NAME, job, job:ID or * [default: tool,job]
        #[arg(long, value_name = "EVENTS", value_delimiter = ',')]
        on: Vec<String>,
        /// What the crab is to do with an incoming post
        #[arg(long, value_name = "TEXT")]
        prompt: Option<String>,
        /// Read the secret from standard input instead of making one
        #[arg(long)]
        secret_stdin: bool,
    },
    /// Stop a webhook, and keep it
    Pause { name: String },
    /// Let a paused or stopped webhook work again, from now on
    Resume { name: String },
    /// Remove a webhook
    #[command(alias = "rm")]
    Remove { name: String },
}

pub fn run(Args { command, common }: Args, config: &Config) -> Result<ExitCode> {
    let crab = common.open(config)?;
    match command.unwrap_or(Command::List) {
        Command::List => {
            let all = Connections::look(crab)?.webhooks()?;
            let text = table(["WEBHOOK", "WHAT", "PROBLEM"], all.iter().map(row));
            common.show(json!(all), &text, "There are no webhooks. `pagu webhook add NAME [URL]` adds one.")
        }
        Command::Add { name, url, on, prompt, secret_stdin } => {
            let (events, secret) = (on.iter().map(|on| on.trim().into()).collect(), secret_stdin.then(read_input));
            let new = NewWebhook { name, url, events, prompt, secret: secret.transpose()?, paused: false };
            let added = Connections::open(crab)?.add_webhook(new)?;
            let ([name, what, _], secret) = (row(&added), added["secret"].as_str().unwrap_or_default());
            let text = format!("{name} {what}\nIts secret, shown only now: {secret}");
            common.show(added, &text, "")
        }
        Command::Pause { name } => {
            Connections::look(crab)?.pause_webhook(&name, true)?;
            common.show(json!({}), &format!("{name} is paused"), "")
        }
        Command::Resume { name } => {
            Connections::look(crab)?.pause_webhook(&name, false)?;
            common.show(json!({}), &format!("{name} works from now on"), "")
        }
        Command::Remove { name } => {
            Connections::look(crab)?.remove_webhook(&name)?;
            common.show(json!({}), &format!("{name} is removed"), "")
        }
    }
}

fn row(webhook: &Value) -> [String; 3] {
    let text = |key: &str| webhook[key].as_str().unwrap_or("-").to_owned();
    let what = match webhook["events"].as_array() {
        Some(events) => {
            let events: Vec<_> = events.iter().filter_map(Value::as_str).collect();
            format!("posts {} to {}", events.join(", "), text("url"))
        }
        None => format!("takes posts at {}", text("path")),
    };
    [text("name"), what, text("problem")]
}
