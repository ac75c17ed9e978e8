//! `pagu say`, `stop`, `pause` and `resume`: inputs that go to a crab's folder, where a running pagu finds them.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use pagu_config::Config;
use pagu_crab::{Crab, HomeLock, Reply};
use pagu_protocol::{Event, Input, State};
use serde_json::json;

use super::{HOW_TO_START, Which, open, some_of, waiting_calls};
use crate::cli::run::{printable, read_input};

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A crab that has tried and is still resting this long after a message cannot answer it now.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct SayArgs {
    #[command(flatten)]
    which: Which,
    /// The message, in quotes; `-` reads it from standard input
    text: String,
    /// Wait for the answer, and print it
    #[arg(long)]
    wait: bool,
    /// A second message with the same key changes nothing, so that a script can try again
    #[arg(long, conflicts_with = "wait")]
    key: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct CrabsArgs {
    #[command(flatten)]
    which: Which,
    /// Every crab
    #[arg(long, conflicts_with_all = ["crab", "by_flag"])]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn say(args: SayArgs, config: &Config) -> Result<()> {
    if let Some(name) = &args.which.crab {
        let slip = |error| anyhow::anyhow!("{error}. A message of several words needs quotes");
        super::id_of(&config.home, name).map_err(slip)?;
    }
    let crab = open(config, args.which.name())?;
    let text = if args.text == "-" { read_input()?.trim_end().into() } else { args.text };
    let before = crab.status()?.last_seq;
    let id = crab.inbox().send(Input::message(text), args.key.as_deref())?;
    let answer = args.wait.then(|| answer(&crab, &id, before)).transpose()?;
    match answer {
        _ if args.json => println!("{}", json!({"crab": crab.identity().id, "sent": true, "id": id, "answer": answer})),
        Some(answer) => println!("{}", printable(&answer)),
        None => match hindrance(&crab)? {
            Some(why) => eprintln!("The message waits, because {why}."),
            None => eprintln!("Sent. `pagu logs -f {}` shows the answer; --wait waits for it.", crab.identity().id),
        },
    }
    Ok(())
}

fn hindrance(crab: &Crab) -> Result<Option<String>> {
    let status = crab.status()?;
    Ok(match HomeLock::is_held(&crab.config().home) {
        false => Some(format!("pagu is not running. {HOW_TO_START}")),
        true => status.paused.then(|| format!("{} is paused. `pagu resume {}` ends that", status.name, status.id)),
    })
}

/// What the crab says to one message, until it listens or is done.
fn answer(crab: &Crab, message: &str, mut cursor: u64) -> Result<String> {
    let mut last_news = Instant::now();
    loop {
        let Reply { mut words, is_whole } = crab.inbox().reply_to(message)?;
        for entry in crab.journal().events_after(cursor, usize::MAX)? {
            (cursor, last_news) = (entry.seq, Instant::now());
            if let Event::Approval { id, text, .. } = entry.event
                && waiting_calls(crab)?.contains(&id)
            {
                let yes = format!("pagu approval approve {id} --crab {}", crab.identity().id);
                words.push(format!("It asks to call: {text}\nTo say yes: {yes}"));
                return Ok(words.join("\n\n"));
            }
        }
        if is_whole {
            return Ok(words.join("\n\n"));
        }
        let status = crab.status()?;
        let is_stuck = status.state == State::Resting && last_news.elapsed() > PATIENCE;
        let trouble = status.problem.or(status.resting.map(|rest| rest.reason)).filter(|_| is_stuck);
        if let Some(why) = hindrance(crab)?.or(trouble) {
            bail!("the message waits, because {why}");
        }
        std::thread::sleep(LOOK_EVERY);
    }
}

pub fn stop(args: CrabsArgs, config: &Config) -> Result<()> {
    let ids = if args.all {
        pagu_crab::crab_ids(&config.home)?
    } else {
        vec![open(config, args.which.name())?.identity().id.clone()]
    };
    let mut stopped = Vec::new();
    for id in ids {
        let crab = open(config, Some(&id))?;
        stopped.extend(crab.under_way()?.into_iter().map(|task| (id.clone(), task)));
        bring_to_stop(&crab)?;
    }
    match stopped.is_empty() {
        _ if args.json => {
            let stopped: Vec<_> = stopped.iter().map(|(crab, task)| json!({"crab": crab, "task": task})).collect();
            println!("{}", json!({"stopped": stopped}));
        }
        true if args.all => println!("No crab was at work."),
        true => println!("Nothing was under way."),
        false => stopped.iter().for_each(|(crab, task)| println!("Stopped {task} of {crab}.")),
    }
    Ok(())
}

/// Returns once a running pagu has done it.
pub(super) fn bring_to_stop(crab: &Crab) -> Result<()> {
    let began = Instant::now();
    crab.inbox().send(Input::Stop, None)?;
    while HomeLock::is_held(&crab.config().home) && crab.is_stopping()? {
        ensure!(
            began.elapsed() < PATIENCE,
            "{} has been told, but has not stopped. Stop pagu itself",
            crab.identity().name
        );
        std::thread::sleep(LOOK_EVERY / 5);
    }
    Ok(())
}

pub fn pause(args: CrabsArgs, on: bool, config: &Config) -> Result<()> {
    let crabs = if args.all { pagu_crab::statuses(config)? } else { vec![open(config, args.which.name())?.status()?] };
    let (mut changed, mut failed) = (Vec::new(), Vec::new());
    for id in crabs.into_iter().filter(|crab| crab.paused != on).map(|crab| crab.id) {
        match open(config, Some(&id)).and_then(|crab| Ok(crab.inbox().send(Input::Pause { on }, None)?)) {
            Ok(_) => changed.push(id),
            Err(error) => {
                tracing::warn!("{id}: {error}");
                failed.push(id);
            }
        }
    }
    match (args.json, changed.is_empty(), on) {
        (true, ..) => println!("{}", json!({"paused": on, "changed": changed})),
        (_, true, true) => println!("Already paused."),
        (_, true, false) => println!("Not paused."),
        (_, false, true) => {
            let whom = if args.all { "--all" } else { changed[0].as_str() };
            println!(
                "Paused {}. A running command is held, and messages wait, until `pagu resume {whom}`.",
                some_of(&changed)
            );
        }
        (_, false, false) => println!("Resumed {}.", some_of(&changed)),
    }
    ensure!(failed.is_empty(), "{} could not be reached. `pagu doctor` says how to mend that", some_of(&failed));
    Ok(())
}
