//! All that one task can reach.

use std::{io, sync::Arc};

use async_trait::async_trait;
use pagu_config::Config;
use pagu_llm::{Budget, Charged, Meter, Models};
use pagu_memory::Vault;
use pagu_protocol::{Origin, ToolCall};
use parking_lot::Mutex;

use crate::{Approver, Files, NewTask, Runtime, Web, Why};

/// Who chooses the arguments of a task's calls, and so whether an address in them can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chooser {
    Owner,
    /// Steps that a model wrote or filled in, and that now run without it.
    Plan,
    Model,
}

/// What a crab knows that the runtime does not. A failure here costs only the advice.
#[async_trait]
pub trait Advisor: Send + Sync {
    /// All that the owner has written and that names this host.
    fn owners_texts(&self, host: &str) -> Vec<String>;

    /// A note for a model that is about to search.
    async fn before_search(&self, query: &str) -> Option<String>;

    /// Called before a tool that may change files, and after one that has.
    fn look_at_files(&self);

    /// Whether this Markdown file is meant to cite its sources, and a note on it. Its path is the whole one.
    async fn after_write(&self, path: &std::path::Path) -> (bool, Option<String>);
}

/// What belongs to one call of a tool.
#[derive(Default)]
pub(crate) struct Call {
    pub made: Option<ToolCall>,
    pub granted: Mutex<Vec<Why>>,
    pub notes: Mutex<Vec<String>>,
}

/// Clones share the task's files. Only a [`Runtime`] makes one.
#[derive(Clone)]
pub struct Scope {
    pub budget: Budget,
    pub approver: Approver,
    pub chooser: Chooser,
    pub advisor: Option<Arc<dyn Advisor>>,
    pub(crate) runtime: Runtime,
    pub(crate) call: Arc<Call>,
    /// The owner's own words in this task.
    pub(crate) told: Vec<Arc<str>>,
    pub(crate) began: jiff::Timestamp,
    task: Arc<str>,
    origin: Origin,
    files: Files,
    models: Option<Arc<Models>>,
}

impl Scope {
    pub(crate) fn new(runtime: Runtime, task: &str, origin: &Origin, files: Files) -> Self {
        let (crab, for_owner) = (runtime.crab().map(Into::into), origin.is_owner());
        Self {
            budget: Budget { crab, purpose: "task".into(), for_owner, allowance: None },
            approver: Approver::default(),
            chooser: Chooser::Model,
            advisor: None,
            runtime,
            call: Arc::default(),
            told: Vec::new(),
            began: jiff::Timestamp::now(),
            task: task.into(),
            origin: origin.clone(),
            files,
            models: None,
        }
    }

    /// A new task under the same rules, with changes of its own.
    pub fn start_another(&self, task: NewTask) -> io::Result<Self> {
        let own = self.runtime.scope(task.id, task.origin)?;
        self.runtime.tasks.start(task, &()).map_err(io::Error::other)?;
        let Self { task, origin, files, began, .. } = own;
        Ok(Self { task, origin, began, files: files.having_read(&self.files), ..self.clone() })
    }

    pub fn with_models(self, models: Arc<Models>) -> Self {
        Self { models: Some(models), ..self }
    }

    /// Takes these for the owner's own words, which are a source, and whose addresses need no yes.
    pub fn told(mut self, words: &str) -> Self {
        self.told.push(words.into());
        self
    }

    /// For one call. It starts with no notes, and with whatever the owner has granted so far.
    pub fn for_call(&self, call: &ToolCall) -> Self {
        let granted = self.call.granted.lock().clone();
        Self {
            call: Call { made: Some(call.clone()), granted: granted.into(), ..Call::default() }.into(),
            ..self.clone()
        }
    }

    /// For a call that the owner has said yes to.
    pub fn granting(self, granted: Vec<Why>) -> Self {
        Self { call: Call { granted: granted.into(), ..Call::default() }.into(), ..self }
    }

    pub fn task(&self) -> &str {
        &self.task
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    pub fn config(&self) -> &Config {
        &self.runtime.config
    }

    /// Sandboxed, and recorded for undo.
    pub fn files(&self) -> &Files {
        &self.files
    }

    /// Guarded, charged to the budget, and kept as receipts.
    pub fn web(&self) -> Web<'_> {
        Web(self)
    }

    /// Charged to the budget. In a task that has no model, every request is refused.
    pub fn models(&self) -> Charged {
        let clock = &self.runtime.clock;
        let absent = || Arc::new(Models::absent(Meter::in_memory(clock.clone()), clock.clone()));
        Charged::new(self.models.clone().unwrap_or_else(absent), self.budget.clone())
    }

    /// Its embeddings are charged to the budget.
    pub fn memory(&self) -> Option<Vault> {
        self.runtime.vault.clone().map(|vault| vault.charged_to(&self.budget))
    }

    /// Adds pagu's own word to the result of the call under way. A model sees it apart from any outside text.
    pub fn advise(&self, note: impl Into<String>) {
        self.call.notes.lock().push(note.into());
    }

    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.call.notes.lock())
    }

    /// Must succeed before a tool changes anything.
    pub async fn before_change(&self) -> Result<(), String> {
        // What the owner dropped is their news, even if the tool goes on to change it.
        self.advisor.iter().for_each(|advisor| advisor.look_at_files());
        match &self.runtime.gate {
            Some(gate) => gate().await,
            None => Ok(()),
        }
    }
}
