use serde::{Deserialize, Serialize};

use crate::Image;

/// Something that reaches a crab from outside. It is on disk before anyone is told that it arrived.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Input {
    /// The owner's words, whether they open a conversation or answer the crab.
    Message {
        text: String,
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
}
