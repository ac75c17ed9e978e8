//! The diary, the profile and a session's focus.

use std::sync::Arc;

use anyhow::{Result, ensure};
use pagu_hosts::{Caller, SharedVault};
use pagu_memory::{Listing, NewMemory, Source, project_of};
use pagu_protocol::SystemClock;
use serde_json::json;

use super::Session;

const DIARY: &str = "diary";

pub fn diary(entry: Option<String>, limit: u32, Session { vault, print, .. }: &Session) -> Result<()> {
    let kind = DIARY.to_owned();
    let Some(content) = entry else {
        return print.memories(&vault.list(&Listing {
            kind: Some(kind),
            limit: limit as usize,
            ..Listing::default()
        })?);
    };
    let added = vault.add(NewMemory { content, kind, source: Source::Owner, ..NewMemory::default() })?;
    print.either(&added, &added.id)
}

pub fn profile(session: &Session) -> Result<()> {
    let text = shared(session)?.profile(None)?;
    if text.is_empty() {
        eprintln!("The profile is empty. It is made of core memory, pinned memories, preferences and decisions.");
    }
    session.print.either(&json!({"profile": text}), &text)
}

pub fn focus(topic: Option<String>, id: Option<String>, session: &Session) -> Result<()> {
    let (shared, project) = (shared(session)?, project_of(&std::env::current_dir()?));
    let caller = Caller { host: "claude-code".into(), session: id, project, may_write: true };
    if let Some(topic) = topic {
        ensure!(
            shared.set_focus(&caller, Some(&topic))?,
            "no session is under way in this project. Name one with --session"
        );
    }
    let focus = shared.focus(&caller)?;
    session.print.either(&json!({"focus": focus}), focus.as_deref().unwrap_or("There is no focus."))
}

fn shared(Session { config, crab, .. }: &Session) -> Result<SharedVault> {
    ensure!(crab.is_none(), "that is of a shared vault. For a crab there is `pagu soul`");
    Ok(SharedVault::open(config.clone(), Arc::new(SystemClock))?)
}
