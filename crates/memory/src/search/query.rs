//! What is asked of a vault, and which memories that rules out.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Memory, project::Invited};

const MAX_REWORDINGS: usize = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Query {
    /// Plain text, never search syntax.
    #[serde(rename = "query")]
    pub text: String,
    pub limit: usize,
    /// Only memories from before this time.
    pub before: Option<Timestamp>,
    /// Only memories of this kind.
    pub kind: Option<String>,
    /// No memories of this kind.
    pub not_kind: Option<String>,
    /// Only sections from these collections, if any are named.
    pub collections: Vec<String>,
    /// This project's memories rank higher, and other projects' lower.
    pub project: Option<String>,
    /// Other projects' memories are left out, unless the text asks about them.
    pub confined: bool,
    /// What the asker is working on. Memories about it rank higher.
    pub focus: Option<String>,
    /// The same question in other words. What they find counts nearly as much.
    pub rewordings: Vec<String>,
    /// Archived and snoozed memories too.
    pub hidden: bool,
    /// Nobody asked to search, so only what is likely to help is worth showing.
    pub unasked: bool,
    /// A word that hundreds hold counts only for the latest of them, so that the cost does not follow the vault's size.
    pub at_a_glance: bool,
}

impl Default for Query {
    fn default() -> Self {
        "".into()
    }
}

impl From<&str> for Query {
    fn from(text: &str) -> Self {
        let (text, collections) = (text.into(), Vec::new());
        Self {
            text,
            limit: 10,
            before: None,
            kind: None,
            not_kind: None,
            collections,
            project: None,
            confined: false,
            focus: None,
            rewordings: Vec::new(),
            hidden: false,
            unasked: false,
            at_a_glance: false,
        }
    }
}

impl Query {
    pub(super) fn reworded(&self) -> impl Iterator<Item = Self> {
        self.rewordings.iter().take(MAX_REWORDINGS).map(|text| Self { text: text.clone(), ..self.clone() })
    }
}

pub(super) struct Filter<'a> {
    query: &'a Query,
    now: Timestamp,
    invited: Invited,
}

impl<'a> Filter<'a> {
    pub fn new(query: &'a Query, now: Timestamp) -> Self {
        let invited = if query.confined { Invited::by(&query.text, query.project.as_deref()) } else { Invited::All };
        Self { query, now, invited }
    }

    pub fn admits(&self, memory: &Memory) -> bool {
        let Self { query, now, invited } = self;
        let is_hidden = memory.archived_at.is_some() || memory.snoozed_until.is_some_and(|until| until > *now);
        let in_collections = memory.collection.as_ref().is_some_and(|name| query.collections.contains(name));
        (query.hidden || !is_hidden)
            && query.before.is_none_or(|before| memory.timestamp < before)
            && query.kind.as_ref().is_none_or(|kind| kind.eq_ignore_ascii_case(&memory.kind))
            && query.not_kind.as_ref().is_none_or(|kind| !kind.eq_ignore_ascii_case(&memory.kind))
            && (query.collections.is_empty() || in_collections)
            && (memory.belongs_in(query.project.as_deref()) || memory.project.iter().any(|it| invited.includes(it)))
    }
}
