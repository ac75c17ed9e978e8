use std::fmt;

use serde::{Deserialize, Serialize};

/// Who or what a message or a task comes from. It is written as `owner` or `agent:claude-code`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub enum Origin {
    #[default]
    Owner,
    /// A file that the owner put in the box.
    File,
    /// Another program that works for the owner, such as an MCP client. Its word is not the owner's.
    Agent(String),
    /// A job, by its id, or the heartbeat.
    Schedule(String),
    Webhook(String),
    Monitor,
    /// The crab itself.
    Crab,
}

impl Origin {
    pub fn is_owner(&self) -> bool {
        matches!(self, Self::Owner | Self::File)
    }

    /// Another program, which may ask for work but not set up what outlasts it.
    pub fn is_outsider(&self) -> bool {
        matches!(self, Self::Agent(_) | Self::Webhook(_))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Owner => write!(out, "owner"),
            Self::File => write!(out, "file"),
            Self::Agent(name) => write!(out, "agent:{name}"),
            Self::Schedule(job) => write!(out, "schedule:{job}"),
            Self::Webhook(name) => write!(out, "webhook:{name}"),
            Self::Monitor => write!(out, "monitor"),
            Self::Crab => write!(out, "crab"),
        }
    }
}

impl From<Origin> for String {
    fn from(origin: Origin) -> Self {
        origin.to_string()
    }
}

/// What is not understood is never taken for the owner.
impl From<String> for Origin {
    fn from(written: String) -> Self {
        match written.split_once(':').unwrap_or((&written, "")) {
            ("owner", "") => Self::Owner,
            ("file", "") => Self::File,
            ("agent", name) => Self::Agent(name.into()),
            ("schedule", job) => Self::Schedule(job.into()),
            ("webhook", name) => Self::Webhook(name.into()),
            ("monitor", _) => Self::Monitor,
            _ => Self::Crab,
        }
    }
}
