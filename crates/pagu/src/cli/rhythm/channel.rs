//! `pagu channel`: a crab on Telegram or Discord.

use std::{
    io::{IsTerminal, stdin},
    process::ExitCode,
};

use anyhow::Result;
use pagu_channels::Connections;
use pagu_config::{Config, Secret};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use serde_json::{Value, json};

use super::{Common, read_input, table};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Which {
    #[arg(value_parser = ["telegram", "discord"], ignore_case = true)]
    service: String,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the channels (the default)
    List,
    /// Connect a bot. Its token is asked for, or read from standard input
    Add(Which),
    /// Make a new pairing code
    Pair(Which),
    /// Set the hours in which the crab's messages wait
    Quiet {
        #[command(flatten)]
        which: Which,
        /// Like 22:00-07:00 or "22:00-07:00 Europe/Berlin", or off
        hours: String,
    },
    /// Disconnect a bot and forget its token
    #[command(alias = "rm")]
    Remove(Which),
}

pub fn run(Args { command, common }: Args, config: &Config) -> Result<ExitCode> {
    let crab = common.open(config)?;
    let changed = match command.unwrap_or(Command::List) {
        Command::List => {
            let all = Connections::look(crab)?.channels()?;
            let hint = "There are no channels. `pagu channel add telegram` or `pagu channel add discord` adds one.";
            return common.show(json!(all), &listed(&all), hint);
        }
        Command::Add(Which { service }) => Connections::open(crab)?.add_channel(&service, &ask_for_token()?)?,
        Command::Pair(Which { service }) => Connections::look(crab)?.pair_channel(&service)?,
        Command::Quiet { which, hours } => Connections::look(crab)?.set_quiet_hours(&which.service, &hours)?,
        Command::Remove(Which { service }) => {
            Connections::look(crab)?.remove_channel(&service)?;
            return common.show(json!({}), &format!("{service} is removed"), "");
        }
    };
    let text = match changed["code"].as_str() {
        Some(code) => format!("While pagu serves, send this to the bot in a private chat, within an hour: {code}"),
        None => listed(std::slice::from_ref(&changed)),
    };
    common.show(changed, &text, "")
}

fn listed(channels: &[Value]) -> String {
    let row = |channel: &Value| {
        ["service", "owner", "code", "quiet", "problem"].map(|key| channel[key].as_str().unwrap_or("-").to_owned())
    };
    table(["CHANNEL", "OWNER", "CODE", "QUIET", "PROBLEM"], channels.iter().map(row))
}

/// Never an argument, which the shell's history and every process could read.
fn ask_for_token() -> Result<Secret> {
    if !stdin().is_terminal() {
        return Ok(Secret::new(read_input()?));
    }
    let usual = tcgetattr(stdin())?;
    let (mut hidden, mut token) = (usual.clone(), String::new());
    hidden.local_modes.remove(LocalModes::ECHO);
    tcsetattr(stdin(), OptionalActions::Now, &hidden)?;
    eprint!("Paste the bot's token (it is not shown): ");
    let read = stdin().read_line(&mut token);
    tcsetattr(stdin(), OptionalActions::Now, &usual)?;
    eprintln!();
    Ok(read.map(|_| Secret::new(token))?)
}
