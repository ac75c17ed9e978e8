//! `pagu memory search`.

use std::{
    io::Read,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use pagu_memory::{Profile, Query};
use pagu_protocol::text;
use serde::Deserialize;

use super::{Session, print::Printer, upkeep, wiring};

/// Without a server nothing embeds in the background, so each search does some of that work first.
const CATCHING_UP_PER_QUERY: Duration = Duration::from_secs(10);
/// A larger backlog is left to `pagu memory embed` or the server.
const MOST_CAUGHT_UP: u64 = 5_000;
const MOST_WEIGHED: u64 = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Plain text, in any language
    #[arg(required_unless_present = "queries", allow_hyphen_values = true)]
    query: Option<String>,
    #[arg(short = 'n', long, default_value_t = 10)]
    limit: usize,
    /// Read {"query": …} lines from a file (`-` for standard input), and print one JSON array for each
    #[arg(long, value_name = "FILE", conflicts_with = "query")]
    queries: Option<PathBuf>,
    /// Show why each result ranks where it does
    #[arg(long)]
    explain: bool,
    /// speed (words alone), balanced (and embeddings) or deep (and a reranker)
    #[arg(long, value_parser = |name: &str| serde_json::from_value::<Profile>(name.to_lowercase().into()))]
    profile: Option<Profile>,
    /// Have the model word the question in other ways too. `--profile deep` does so if a model is chosen
    #[arg(long)]
    expand: bool,
    /// Show only clear matches, as when an agent recalls without being asked
    #[arg(long)]
    strict: bool,
    /// Search archived and snoozed memories too
    #[arg(long)]
    archived: bool,
    #[arg(long)]
    kind: Option<String>,
    /// Search only this collection. It can be repeated
    #[arg(long = "collection", value_name = "NAME")]
    collections: Vec<String>,
    /// Rank this project's memories first
    #[arg(long)]
    project: Option<String>,
}

pub async fn run(args: Args, session: &Session) -> Result<()> {
    let Args { limit, kind, collections, project, archived: hidden, strict: unasked, .. } = args;
    let query = Query { limit, kind, collections, project, hidden, unasked, ..Query::default() };
    let texts = match &args.queries {
        Some(file) => read_queries(file)?,
        None => args.query.into_iter().collect(),
    };
    let asked = args.profile.or(session.config.memory.memory_profile);
    let mut vault = if asked == Some(Profile::Speed) { session.vault.clone() } else { session.with_models()? };
    if let Some(asked) = asked {
        vault = vault.with_profile(asked);
        if vault.profile() < asked {
            eprintln!("That profile needs a model that is turned off. See PAGU_EMBEDDER and PAGU_RERANKER.");
        }
    }
    upkeep::refresh(session)?;
    query.collections.iter().try_for_each(|name| session.check_collection(name))?;
    let caught_up = match vault.unembedded()? {
        1..=MOST_CAUGHT_UP => upkeep::catch_up(&vault, CATCHING_UP_PER_QUERY * texts.len() as u32).await,
        _ => Ok(()),
    };
    match (caught_up, vault.unembedded()?) {
        (Err(error), _) => eprintln!("Cannot embed, so new memories are found by their words alone: {error:#}"),
        (Ok(()), 0) => {}
        (Ok(()), left) => eprintln!("{left} memories are found by their words alone until `pagu memory embed` is run."),
    }
    if vault.unweighed()? <= MOST_WEIGHED {
        while vault.weigh_if_able().await? {}
    }
    if let left @ 1.. = vault.unweighed()? {
        eprintln!(
            "{left} memories are checked for changes of mind by their wording alone until `pagu memory embed` is run."
        );
    }
    let print = Printer { json: session.print.json || args.queries.is_some() };
    let expands = args.expand || asked == Some(Profile::Deep) && pagu_hosts::hook::is_model_chosen(&session.config);
    let providers = expands.then(|| wiring::providers(&session.config)).transpose()?;
    for text in texts {
        let mut rewordings = Vec::new();
        if let Some(providers) = &providers {
            let reworded = pagu_hosts::rewordings(&text, &session.config, providers).await;
            rewordings = reworded
                .inspect_err(|error| eprintln!("Searching as asked, with no other wording: {error}"))
                .unwrap_or_default();
        }
        print.hits(&vault.search(&Query { text, rewordings, ..query.clone() }).await?, args.explain)?;
    }
    Ok(())
}

fn read_queries(file: &Path) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Line {
        query: String,
    }
    let mut bytes = Vec::new();
    upkeep::open(file)?.read_to_end(&mut bytes).with_context(|| format!("cannot read {}", file.display()))?;
    let read = |(number, line): (usize, &str)| {
        let mend = || format!("{}, line {number}: expected {{\"query\": \"…\"}}", file.display());
        Ok(serde_json::from_str::<Line>(line).ok().with_context(mend)?.query)
    };
    (1..).zip(text::decode(&bytes).lines()).filter(|(_, line)| !line.trim().is_empty()).map(read).collect()
}
