//! `pagu memory forget`.

use std::{io, sync::Arc};

use anyhow::{Result, ensure};
use pagu_hosts::SharedVault;
use pagu_memory::{Eraser, Error, Memory, Traces, terms};
use pagu_protocol::{SystemClock, text::one_line};
use serde_json::json;

use super::Session;
use crate::cli::hatch::is_interactive;

/// How many of the most similar memories are checked for the forgotten words.
const NEIGHBOURS: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// A memory's id, or a key of core memory
    id: String,
    /// Only say what would go
    #[arg(long)]
    dry_run: bool,
    /// On a terminal, do not ask before undo copies or receipts go
    #[arg(short, long)]
    yes: bool,
}

pub fn run(args: &Args, session @ Session { config, vault, crab, print }: &Session) -> Result<()> {
    let memory = match vault.resolve(&args.id) {
        Err(missing @ Error::NoSuchMemory(_)) => {
            return if core(args, session)? { Ok(()) } else { Err(missing.into()) };
        }
        found => found?,
    };
    let (id, eraser) = (&memory.id, Eraser::of(&memory.content));
    let Some(traces) = announce(args, id, &memory.content, &vault.eraser(&memory)?, session)? else { return Ok(()) };
    let mut repeating: Vec<_> = vault.similar(id, NEIGHBOURS)?.into_iter().map(|hit| hit.memory.id).collect();
    match crab {
        Some(crab) => crab.forgetting().forget(id)?,
        None => drop(SharedVault::open(config.clone(), Arc::new(SystemClock))?.forget(id)?),
    }
    let own = terms(&memory.content);
    let rewords = |other: &Memory| {
        let shared = terms(&other.content).intersection(&own).count();
        other.timestamp >= memory.timestamp && shared > 2 && 2 * shared >= own.len()
    };
    repeating
        .retain(|other| vault.get(other).ok().flatten().is_some_and(|it| eraser.is_in(&it.content) || rewords(&it)));
    if let Memory { path: Some(path), collection: Some(_), .. } = &memory {
        eprintln!("The text is still in {path}, but will not be indexed again.");
    }
    if !repeating.is_empty() {
        eprintln!("These memories still hold its words, so you may want to forget them too: {}", repeating.join(", "));
    }
    let citing: Vec<_> = vault.citing(id)?.into_iter().map(|memory| memory.id).collect();
    if !citing.is_empty() {
        eprintln!("These memories drew on it, and may say it in other words: {}", citing.join(", "));
    }
    let forgotten =
        json!({"id": id, "forgotten": true, "cited_by": citing, "repeated_by": repeating, "traces": traces});
    print.either(&forgotten, &format!("{id} is forgotten."))
}

/// Whether core memory had the key.
fn core(args: &Args, session @ Session { config, vault, crab, print }: &Session) -> Result<bool> {
    let key = args.id.trim().to_lowercase();
    let Some(entry) = vault.core()?.into_iter().find(|entry| entry.key == key) else { return Ok(false) };
    let eraser = Eraser::of(&entry.value);
    let Some(traces) = announce(args, &key, &entry.value, &eraser, session)? else { return Ok(true) };
    vault.remove_core(&key)?;
    match crab {
        Some(crab) => crab.forgetting().erase(&eraser)?,
        None => {
            vault.scrub()?;
            SharedVault::open(config.clone(), Arc::new(SystemClock))?.erase(&eraser)?;
        }
    }
    let forgotten = json!({"id": key, "forgotten": true, "traces": traces});
    print.either(&forgotten, &format!("{key} is forgotten.")).map(|()| true)
}

/// Says what will go with a text. `None` if that is all that was asked for.
fn announce(args: &Args, id: &str, text: &str, eraser: &Eraser, session: &Session) -> Result<Option<Traces>> {
    let traces = match &session.crab {
        Some(crab) => crab.forgetting().traces(eraser)?,
        None => SharedVault::open(session.config.clone(), Arc::new(SystemClock))?.traces(eraser)?,
    };
    let account = format!("To be forgotten: {}\n{traces}", one_line(text, 200));
    if args.dry_run {
        return session.print.either(&json!({"id": id, "forgotten": false, "traces": traces}), &account).map(|()| None);
    }
    eprintln!("{account}");
    if is_interactive() && !args.yes && traces.undo_copies.len() + traces.receipts.len() > 0 {
        eprint!("Go on? [y/N] ");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        ensure!(answer.trim().to_lowercase().starts_with('y'), "nothing is forgotten");
    }
    Ok(Some(traces))
}
