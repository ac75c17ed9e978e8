//! What tools remember between calls, and how a running tool reaches it.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{planning::Todo, skills::AllowedTools};

/// What tools remember during one conversation. Save it with the conversation; see [`crate::Toolbox::with_state`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolState {
    pub(crate) todos: Vec<Todo>,
    /// A call must pass all of these, so loading another skill cannot widen what is allowed.
    pub(crate) skills: Vec<AllowedTools>,
}

impl ToolState {
    /// Lifts every skill's `allowed-tools`. The owner's next message does this; the model cannot.
    pub fn end_skills(&mut self) {
        self.skills.clear();
    }
}

/// The part of a toolbox that its tools may use while it calls them. One tool can so serve many agents at once.
#[derive(Clone)]
pub(crate) struct Caller {
    pub state: Arc<Mutex<ToolState>>,
    pub max_chars: usize,
    /// For a page or a document, if it differs.
    pub document_chars: Option<usize>,
}

tokio::task_local! {
    static CALLER: Caller;
}

impl Default for Caller {
    fn default() -> Self {
        Self { state: Arc::default(), max_chars: 12_000, document_chars: None }
    }
}

impl Caller {
    pub fn current() -> Self {
        CALLER.try_with(Self::clone).unwrap_or_default()
    }

    pub async fn calls<T>(&self, call: impl Future<Output = T>) -> T {
        CALLER.scope(self.clone(), call).await
    }
}
