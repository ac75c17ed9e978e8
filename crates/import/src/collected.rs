//! What a source holds, in pagu's terms.

use std::{
    collections::{HashMap, HashSet},
    fmt::Display,
    path::Path,
};

use jiff::Timestamp;
use pagu_crab::{Hatching, NewJob, Proposal, Session, Traits, Workflow};
use pagu_llm::Reported;
use pagu_memory::{Collection, Memory};
use pagu_protocol::text::one_line;
use sha2::{Digest, Sha256};

use crate::{Skipped, Webhook, files::File, held::Held};

const MOST_NAME_CHARS: usize = 40;

/// Everything has a key, which is the same each time that the source is read. A key is imported once, so a repeat
/// doubles nothing, and brings back nothing that the owner has removed since.
#[derive(Default)]
pub(crate) struct Collected {
    pub source: &'static str,
    /// A repeat goes to the crab that has this mark.
    pub mark: String,
    /// Absent for the shared vault.
    pub egg: Option<Hatching>,
    /// The traits and birth of a crab that has lived before.
    pub past: Option<(Traits, Timestamp)>,
    /// For the `crab.toml` of a new crab.
    pub settings: Vec<(&'static str, String)>,
    /// A note is several memories, one a section, and counts once.
    pub memories: Vec<(String, Vec<Memory>)>,
    pub items: Vec<(String, Item)>,
    pub files: Vec<File>,
    pub costs: Vec<Reported>,
    pub skipped: Vec<Skipped>,
    pub notes: Vec<String>,
    repeats: HashMap<String, usize>,
    names: HashSet<(&'static str, String)>,
}

pub(crate) enum Item {
    Core {
        key: String,
        value: String,
    },
    Collection(Collection),
    /// Sections that indexing must not bring back.
    Gone {
        collection: String,
        sections: Vec<String>,
    },
    Job {
        job: NewJob,
        was_on: bool,
    },
    Workflow(Workflow),
    Webhook(Webhook),
    Session(Session),
    Proposal(Proposal),
    Held(Held),
}

impl Collected {
    /// For a source that only its place tells from others of its kind.
    pub fn at(source: &'static str, place: &Path) -> Self {
        Self { source, mark: place.display().to_string(), ..Self::default() }
    }

    /// A crab that acts only when it is asked or scheduled. The name is cut down to what a crab may have.
    pub fn assistant(&mut self, name: Option<&str>, otherwise: &str) {
        let name = name.unwrap_or_default().replace(|letter: char| letter.is_control() || "/\\".contains(letter), " ");
        let name =
            if name.contains(char::is_alphanumeric) { one_line(&name, MOST_NAME_CHARS) } else { otherwise.into() };
        self.egg = Some(Hatching { name, ..Hatching::default() });
        self.settings.push(("pace", "off".into()));
    }

    /// Equal parts get a new key each time, so that what the source holds twice arrives twice.
    pub fn key(&mut self, parts: &[&str]) -> String {
        let key = digest(parts);
        let earlier = self.repeats.entry(key.clone()).and_modify(|count| *count += 1).or_default();
        if *earlier == 0 { key } else { digest(&[&key, &earlier.to_string()]) }
    }

    pub fn add(&mut self, key: &[&str], item: Item) {
        let key = self.key(key);
        self.items.push((key, item));
    }

    /// One without an id gets one from its key.
    pub fn remember(&mut self, key: &[&str], mut memory: Memory) {
        let key = self.key(key);
        if memory.id.is_empty() {
            memory.id = key[..12].into();
        }
        self.memories.push((key, vec![memory]));
    }

    pub fn hold_setting(&mut self, key: &'static str, value: &str) {
        self.add(&["setting", key], Item::Held(Held::Setting { key: key.into(), value: value.into() }));
    }

    pub fn skip(&mut self, what: impl Display, why: impl Display) {
        self.skipped.push(Skipped::new(what, why));
    }

    /// A name that pagu accepts and that nothing else of this kind has.
    pub fn name(&mut self, kind: &'static str, wanted: &str) -> String {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        let words: Vec<_> = wanted.split(|letter| !is_plain(letter)).filter(|word| !word.is_empty()).collect();
        let mut plain = words.join("-").to_lowercase();
        plain.truncate(56);
        let plain = if plain.contains(char::is_alphanumeric) { plain } else { kind.into() };
        numbered(&plain).find(|name| self.names.insert((kind, name.clone()))).unwrap_or_default()
    }

    /// Tells a copy of a source, wherever it lies.
    pub fn content_mark(&self) -> String {
        let keys = self.memories.iter().map(|(key, _)| key).chain(self.items.iter().map(|(key, _)| key));
        let keys =
            keys.chain(self.files.iter().map(|file| &file.digest)).chain(self.costs.iter().map(|cost| &cost.key));
        digest(&keys.chain(self.egg.iter().map(|egg| &egg.name)).map(String::as_str).collect::<Vec<_>>())
    }
}

impl Skipped {
    pub(crate) fn new(what: impl Display, why: impl Display) -> Self {
        Self { what: one_line(&what.to_string(), 200), why: one_line(&why.to_string(), 400) }
    }
}

/// `name`, `name-2`, `name-3`, …
pub(crate) fn numbered(name: &str) -> impl Iterator<Item = String> {
    std::iter::once(name.into()).chain((2..).map(move |number| format!("{name}-{number}")))
}

/// Only digests of keys are stored, so a memory that is forgotten later leaves no text behind.
pub(crate) fn digest(parts: &[&str]) -> String {
    hex(parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0])))
}

pub(crate) fn hex(hash: Sha256) -> String {
    pagu_protocol::text::hex(&hash.finalize()[..16])
}
