//! `pagu connect` and `pagu disconnect`.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use pagu_config::{Capture, Config, SetBy};
use pagu_hosts::{
    connect::{self, Changes, Host, Scope},
    hook::is_model_chosen,
};
use serde::de::DeserializeOwned;

const HOSTS: [&str; 4] = ["claude-code", "hermes", "openclaw", "project"];

#[derive(clap::Args)]
pub struct Args {
    /// The agent; `project` is what /pagu:hatch adds to this folder [default: list the connections]
    #[arg(ignore_case = true, value_parser = one_of::<Host>(&HOSTS))]
    host: Option<Host>,
    /// For Claude Code: all your projects, this one for everyone, or this one for you [default: user]
    #[arg(long, requires = "host", ignore_case = true, value_parser = one_of::<Scope>(&["user", "project", "local"]))]
    scope: Option<Scope>,
}

pub fn connect(Args { host, scope }: Args, config: &Config) -> Result<ExitCode> {
    let Some(host) = host else { return Ok(list(config)) };
    let changes = connect::connect(config, host, scope, &std::env::current_dir()?)?;
    let next = if host == Host::OpenClaw { "Restart its gateway" } else { "Start a new session" };
    println!("{host} is connected. {next} to use it.");
    show(&changes);
    if host != Host::Project {
        settle_capture(config)?;
        if cfg!(feature = "local") && config.models.checker.is_none() && pagu_hosts::has_checker(config) {
            println!(
                "To notice changes of mind, pagu downloads a model of 880 MB. `pagu config set checker none` does without."
            );
        }
    }
    if let Some(other) = changes.replaced {
        println!("It has one memory at a time, so `{other}` is off until `pagu disconnect {host}`.");
    }
    Ok(ExitCode::SUCCESS)
}

/// Conversations go to a provider only after the owner has said yes, here or in the settings.
fn settle_capture(config: &Config) -> Result<()> {
    const SENT: &str = "the words of your conversations, and their project's memories, to your model's provider";
    let mut capture = config.memory.capture;
    if *config.origin("capture") == SetBy::Default {
        let mut answer = String::new();
        if super::hatch::is_interactive() && is_model_chosen(config) {
            eprint!(
                "A model finds more to remember than pagu's rules do. That sends {SENT}, after every turn. Do so? [y/N] "
            );
            std::io::stdin().read_line(&mut answer)?;
        }
        let agrees = answer.trim().to_lowercase().starts_with('y');
        capture = if agrees { Capture::Model } else { Capture::Rules };
        config.home.save("capture", Some(if agrees { "model" } else { "rules" }))?;
    }
    match capture {
        Capture::Model => println!("Capture sends {SENT}. `pagu config set capture rules` keeps them on this machine."),
        Capture::Rules => println!(
            "Conversations are read on this machine only. `pagu config set capture model` finds more, and sends {SENT}."
        ),
        Capture::Off => println!("Nothing is taken from conversations, since `capture` is off."),
    }
    Ok(())
}

pub fn disconnect(Args { host, scope }: Args, config: &Config) -> Result<ExitCode> {
    let Some(host) = host else { anyhow::bail!("say which: {}", HOSTS.join(", ")) };
    match connect::disconnect(config, host, scope, &std::env::current_dir()?)? {
        Some(changes) => {
            println!("{host} is disconnected. Its memories stay in the vault.");
            show(&changes);
        }
        None => println!("{host} was not connected here. `pagu connect` lists the connections."),
    }
    Ok(ExitCode::SUCCESS)
}

pub fn show(Changes { files, plugin, .. }: &Changes) {
    plugin.iter().for_each(|folder| println!("  plugin   {}", folder.display()));
    files.iter().for_each(|file| println!("  changed  {}", file.display()));
}

pub fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    words: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words).try_map(|word| serde_json::from_value::<T>(word.to_lowercase().into()))
}

fn list(config: &Config) -> ExitCode {
    let connections = connect::check(config);
    if connections.is_empty() {
        eprintln!("Nothing is connected. Try `pagu connect claude-code`, `hermes` or `openclaw`.");
    }
    for connection in &connections {
        println!("{}: {}", connection.host, connection.problem.as_deref().unwrap_or("ok"));
    }
    ExitCode::from(u8::from(connections.iter().any(|connection| connection.problem.is_some())))
}
