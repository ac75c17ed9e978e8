use serde::{Deserialize, Serialize};

use crate::{Image, Origin};

/// Something that reaches a crab from outside. It is on disk before anyone is told that it arrived.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Input {
    /// Words that open a conversation or answer the crab.
    Message {
        text: String,
        #[serde(default)]
        from: Origin,
    },
    /// A picture of the crab's room.
    Snapshot {
        image: Image,
    },
    Focus {
        on: bool,
    },
    Pause {
        on: bool,
    },
    /// Ends the cycle and the jobs under way. Whatever waits stays.
    Stop,
}

impl Input {
    /// The owner's words.
    pub fn message(text: impl Into<String>) -> Self {
        Self::Message { text: text.into(), from: Origin::Owner }
    }
}
