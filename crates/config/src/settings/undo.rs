use serde::{Deserialize, Serialize};

use crate::{Limit, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UndoSettings {
    /// How long a change can be taken back. With `off`, only `undo_mb` limits that.
    pub keep_undo: Limit<Span>,
    /// The room for one crab's history, and for that of all one-off runs, in MiB. With 0 nothing is recorded.
    pub undo_mb: u32,
}

impl Default for UndoSettings {
    fn default() -> Self {
        Self { keep_undo: Limit::At(Span::days(30)), undo_mb: 256 }
    }
}
