use std::num::NonZeroU8;

use serde::{Deserialize, Serialize};

use crate::{Limit, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LocalSettings {
    /// Where downloaded models are kept. Several homes can share it. Unset, it is `pagu/models` in the user's cache
    /// folder.
    pub models_folder: Option<String>,
    /// Threads that a model on this machine computes with. Unset, there is one for each physical core.
    pub local_threads: Option<NonZeroU8>,
    /// A model that has been idle this long leaves memory, or never with `off`.
    pub unload_after: Limit<Span>,
}

impl Default for LocalSettings {
    fn default() -> Self {
        Self { models_folder: None, local_threads: None, unload_after: Limit::At(Span::seconds(900)) }
    }
}
