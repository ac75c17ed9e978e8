//! What a memory is.

use std::{fmt, str::FromStr};

use jiff::Timestamp;
use pagu_protocol::text::one_line;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

const HEADING_BYTES: usize = 120;

/// One thing remembered. Its JSON is also a line of an export.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Memory {
    pub id: String,
    pub content: String,
    /// Any word, such as `note`, `thought`, `decision` or `preference`. It sets how fast the memory fades.
    pub kind: String,
    pub source: Source,
    /// From 1 to 10.
    pub importance: u8,
    pub timestamp: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// Set on a section of an indexed file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collection: Option<String>,
    /// The file or page it came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// 0 for something seen or said, else 1 more than the deepest memory it cites.
    pub depth: u32,
    /// The ids of the memories it cites.
    pub sources: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub pinned: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snoozed_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archived_at: Option<Timestamp>,
    /// The id of the later memory that made this one history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<String>,
    /// The ids of later statements that may have changed it, with which it is recalled. One that has superseded it by
    /// its wording alone stays among them until the checker agrees.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubted_by: Vec<String>,
    /// When it was last said again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmed_at: Option<Timestamp>,
    /// How often it proved useful after being recalled.
    #[serde(skip_serializing_if = "is_default")]
    pub uses: u32,
    /// A file's front matter, or another program's fields. Front matter and `tags` are searched too.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub extra: Map<String, Value>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Memory {
    /// One line for a model or a person: id, date, source and text.
    pub fn line(&self, max_chars: usize) -> String {
        let origin =
            self.path.as_deref().or(self.author.as_deref()).map(|origin| format!(", {}", one_line(origin, 120)));
        let history = self.superseded_by.as_ref().map(|id| format!(", outdated by {id}"));
        let labels = format!("{}{}{}", self.source, origin.unwrap_or_default(), history.unwrap_or_default());
        format!("[{}] ({}, {labels}) {}", self.id, self.timestamp.strftime("%F"), self.text(max_chars))
    }

    /// Its title and content, on one line.
    pub fn text(&self, max_chars: usize) -> String {
        let title = self.title.as_ref().map(|title| format!("{}: ", one_line(title, 120)));
        title.unwrap_or_default() + &one_line(&self.content, max_chars)
    }

    /// What a model reads to embed or rerank it. Models this small see little more than 2,000 characters.
    pub(crate) fn passage(&self) -> String {
        let labels = [&self.author, &self.title].into_iter().flatten().map(|label| format!("{label}: "));
        labels.collect::<String>() + &pagu_protocol::text::clip(&self.content, 2_000)
    }

    /// What it calls itself: its title, or a short first line that is no sentence.
    pub(crate) fn headings(&self) -> impl Iterator<Item = &str> {
        let first = self.content.split_once('\n').map(|(line, _)| line.trim_matches(['#', ' ', '\r']));
        let first = first.filter(|line| line.len() <= HEADING_BYTES && !line.ends_with([',', ':', '。']));
        self.title.iter().flat_map(|title| title.split(" > ")).chain(first.filter(|_| self.title.is_none()))
    }

    /// The one among `shown` that may have changed it, unless it has been said again since.
    pub fn doubt_among<'a>(&self, shown: &'a [Memory]) -> Option<&'a Memory> {
        let is_cause =
            |later: &&Memory| self.doubted_by.contains(&later.id) && self.confirmed_at < Some(later.timestamp);
        shown.iter().find(is_cause).filter(|_| self.superseded_by.is_none())
    }

    /// When it was last known to hold.
    pub fn as_of(&self) -> Timestamp {
        self.confirmed_at.map_or(self.timestamp, |confirmed| confirmed.max(self.timestamp))
    }
}

/// What [`Vault::add`](crate::Vault::add) takes. Only `content` is needed.
#[derive(Clone, Debug, Default)]
pub struct NewMemory {
    pub content: String,
    /// `note` if empty.
    pub kind: String,
    pub source: Source,
    /// From 1 to 10; 0 stands for 5.
    pub importance: u8,
    pub sources: Vec<String>,
    /// A memory with an id of its own is never merged into another.
    pub id: Option<String>,
    pub timestamp: Option<Timestamp>,
    pub session: Option<String>,
    pub author: Option<String>,
    pub project: Option<String>,
    pub path: Option<String>,
    pub title: Option<String>,
    /// The id of a memory that this one makes history.
    pub replaces: Option<String>,
    /// The owner said it, whatever `source` passed it on, so it may take back what the owner said before.
    pub quotes_owner: bool,
}

impl From<&str> for NewMemory {
    fn from(content: &str) -> Self {
        Self { content: content.into(), ..Self::default() }
    }
}

/// Whose word a memory rests on. Written `owner`, `thought`, `web`, `file` or `host:NAME`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Source {
    Owner,
    /// The agent's own.
    #[default]
    Thought,
    Web,
    File,
    /// Another agent, such as `claude-code`.
    Host(String),
}

impl Source {
    /// Whether a claim from here may make one from `other` history without being told to.
    pub(crate) fn may_overrule(&self, other: &Self) -> bool {
        let trust = |source: &Self| match source {
            Self::Owner => 2,
            Self::Thought | Self::File | Self::Host(_) => 1,
            Self::Web => 0,
        };
        trust(self) >= trust(other)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Owner => formatter.write_str("owner"),
            Self::Thought => formatter.write_str("thought"),
            Self::Web => formatter.write_str("web"),
            Self::File => formatter.write_str("file"),
            Self::Host(name) => write!(formatter, "host:{name}"),
        }
    }
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text.to_lowercase().as_str(), text.strip_prefix("host:")) {
            ("owner", _) => Ok(Self::Owner),
            ("thought", _) => Ok(Self::Thought),
            ("web", _) => Ok(Self::Web),
            ("file", _) => Ok(Self::File),
            (_, Some(name)) => Ok(Self::Host(name.into())),
            _ => Err(format!("`{text}` is not a source: use owner, thought, web, file or host:NAME")),
        }
    }
}

impl From<Source> for String {
    fn from(source: Source) -> Self {
        source.to_string()
    }
}

impl TryFrom<String> for Source {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
