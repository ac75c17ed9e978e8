//! The commands that change one memory.

use std::io::Read;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use pagu_memory::{CoreEntry, NewMemory, Source, parse_time};
use pagu_protocol::{Clock, SystemClock, text};

use super::Session;

#[derive(clap::Args)]
pub struct Add {
    /// What to remember (`-` for standard input)
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Such as note, decision, preference, handoff or research. It sets how fast the memory fades
    #[arg(long, default_value = "note")]
    kind: String,
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..=10))]
    importance: u8,
    /// The memory that this one makes history
    #[arg(long, value_name = "ID")]
    replaces: Option<String>,
    /// Whose word it is: owner, thought, web, file or host:NAME
    #[arg(long, default_value = "owner")]
    source: Source,
    #[arg(long)]
    project: Option<String>,
    #[arg(long)]
    pin: bool,
}

#[derive(clap::Subcommand)]
pub enum Action {
    /// Change a memory's text and keep its id
    Edit { id: String, text: String },
    /// Rank a memory higher and keep it from fading
    Pin { id: String },
    /// Undo a pin
    Unpin { id: String },
    /// Hide a memory for a while
    Snooze {
        id: String,
        /// A date, or a length of time such as `2w`
        #[arg(default_value = "30d", value_parser = moment)]
        until: Timestamp,
    },
    /// Hide a memory until it is restored
    Archive { id: String },
    /// Bring back a memory that was archived, snoozed or superseded
    Restore { id: String },
    /// Remove a memory for good. It leaves the journal, stored prompts and past runs too
    Forget(super::forget::Args),
}

#[derive(clap::Subcommand)]
pub enum Core {
    /// Print every key and value
    List,
    /// Set a key
    Set { key: String, value: String },
    /// Remove a key
    Remove { key: String },
}

pub fn add(add: Add, Session { vault, print, .. }: &Session) -> Result<()> {
    let Add { kind, importance, source, project, .. } = add;
    let replaces = add.replaces.map(|id| vault.resolve(&id)).transpose()?.map(|memory| memory.id);
    let content = text_or_input(add.text)?;
    let added =
        vault.add(NewMemory { content, kind, importance, source, project, replaces, ..NewMemory::default() })?;
    let Some(stored) = vault.get(&added.id)? else { bail!("this was forgotten, and only the owner can add it again") };
    if add.pin {
        vault.pin(&added.id, true)?;
    }
    if added.merged {
        eprintln!("The vault knew this already.");
    }
    if stored.content.contains("[secret]") {
        eprintln!("Stored with a secret masked: {}", text::one_line(&stored.content, 200));
    }
    if let Some(old) = &added.replaced {
        eprintln!("It supersedes {old}, which stays as history. `pagu memory restore {old}` undoes that.");
    }
    print.either(&added, &added.id)
}

pub fn run(action: Action, session: &Session) -> Result<()> {
    let vault = &session.vault;
    let change = |id: &str, done: &str, change: &dyn Fn(&str) -> pagu_memory::Result<()>| {
        let id = vault.resolve(id)?.id;
        change(&id)?;
        session.print.either(&vault.get(&id)?, &format!("{id} is {done}."))
    };
    match action {
        Action::Edit { id, text } => {
            let text = text_or_input(text)?;
            change(&id, "edited", &|id| vault.edit(id, &text))
        }
        Action::Pin { id } => change(&id, "pinned", &|id| vault.pin(id, true)),
        Action::Unpin { id } => change(&id, "no longer pinned", &|id| vault.pin(id, false)),
        Action::Snooze { id, until } => {
            let when = until.to_zoned_datetime(SystemClock.zone());
            change(&id, &format!("snoozed until {}", when.strftime("%F %R")), &|id| vault.snooze(id, until))
        }
        Action::Archive { id } => change(&id, "archived", &|id| vault.archive(id)),
        Action::Restore { id } => change(&id, "restored", &|id| vault.restore(id)),
        Action::Forget(args) => super::forget::run(&args, session),
    }
}

pub fn core(action: Option<Core>, Session { vault, print, .. }: &Session) -> Result<()> {
    match action {
        None | Some(Core::List) => {}
        Some(Core::Set { key, value }) => vault.set_core(&key, &value, Source::Owner)?,
        Some(Core::Remove { key }) if vault.remove_core(&key)? => vault.scrub()?,
        Some(Core::Remove { key }) => bail!("core memory has no `{key}`. `pagu memory core` lists its keys"),
    }
    print.list(&vault.core()?, CoreEntry::line, "Core memory is empty. `pagu memory core set KEY VALUE` adds to it.")
}

fn text_or_input(text: String) -> Result<String> {
    if text != "-" {
        return Ok(text);
    }
    // Past the vault's own limit, so that it is the one to refuse.
    let mut bytes = Vec::new();
    std::io::stdin().take(4 << 20).read_to_end(&mut bytes).context("cannot read standard input")?;
    Ok(text::decode(&bytes).trim_end().into())
}

/// A date or time, or a length of time from now.
fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let from_now = || Some(SystemClock.local().checked_add(text.parse::<jiff::Span>().ok()?).ok()?.timestamp());
    let in_words = || pagu_crab::Schedule::moment(text, SystemClock.zone(), SystemClock.now()).ok();
    let moment = parse_time(text, &SystemClock.zone())
        .or_else(from_now)
        .or_else(in_words)
        .filter(|moment| *moment > SystemClock.now());
    moment.ok_or("expected a date ahead, such as 2030-03-14, or a length of time such as 2w")
}
