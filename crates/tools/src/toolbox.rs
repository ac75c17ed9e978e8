//! The tools of one agent, and the one way in which they are called.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use pagu_protocol::{ToolCall, ToolSpec};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{Output, Tool, ToolState, arguments, schema};

#[derive(Clone)]
struct Entry {
    tool: Arc<dyn Tool>,
    listed: bool,
}

/// A set of tools. Clones share one [`ToolState`]; [`Toolbox::fork`] does not.
#[derive(Clone, Default)]
pub struct Toolbox {
    entries: Vec<Entry>,
    state: Arc<Mutex<ToolState>>,
}

impl Toolbox {
    /// Adds a tool whose schema is in every request. It replaces any tool of the same name.
    pub fn add(&mut self, tool: impl Tool + 'static) -> &mut Self {
        self.insert(Entry { tool: Arc::new(tool), listed: true })
    }

    /// Adds a tool that costs no room in a request: the model finds and calls it through `use_tool`.
    pub fn add_on_demand(&mut self, tool: impl Tool + 'static) -> &mut Self {
        self.insert(Entry { tool: Arc::new(tool), listed: false })
    }

    fn insert(&mut self, entry: Entry) -> &mut Self {
        self.retain(|name| name != entry.tool.spec().name).entries.push(entry);
        self
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) -> &mut Self {
        self.entries.retain(|entry| keep(&entry.tool.spec().name));
        self
    }

    /// Every tool's name, listed or on demand.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.tool.spec().name.as_str())
    }

    /// The schemas for a request, the same bytes whatever has been called.
    pub fn specs(&self) -> Vec<ToolSpec> {
        self.entries.iter().filter(|entry| entry.listed).map(|entry| entry.tool.spec().clone()).collect()
    }

    /// The same tools for a sub-agent: a fresh to-do list, and no more permission than this one has now.
    pub fn fork(&self) -> Self {
        self.with_state(self.state())
    }

    /// The to-do list and the skill in use, to be saved with the conversation after each call.
    pub fn state(&self) -> ToolState {
        self.state.lock().clone()
    }

    /// The same tools, carrying on from a conversation's saved state.
    pub fn with_state(&self, state: ToolState) -> Self {
        Self { state: Arc::new(Mutex::new(state)), ..self.clone() }
    }

    fn find(&self, name: &str) -> Option<&Arc<dyn Tool>> {
        self.entries.iter().map(|entry| &entry.tool).find(|tool| tool.spec().name == name)
    }

    /// The call as it will run: the real tool behind `use_tool`, with its arguments under their real names.
    /// Permissions and hooks must judge this, not what the model wrote.
    pub fn resolve(&self, call: &ToolCall) -> ToolCall {
        let mut call = call.clone();
        if let Some(tool) = self.find(&call.name) {
            call.arguments = arguments::mend(&tool.spec().parameters, tool.aliases(), call.arguments);
        }
        call
    }

    pub fn read_only(&self, call: &ToolCall) -> bool {
        self.find(&self.resolve(call).name).is_some_and(|tool| tool.read_only())
    }

    /// Checks the arguments, runs the tool within its time, and limits its output. Every failure is an [`Output`].
    pub async fn call(&self, name: &str, arguments: Value) -> Output {
        let ToolCall { name, arguments, .. } =
            self.resolve(&ToolCall { id: String::new(), name: name.into(), arguments });
        let Some(tool) = self.find(&name) else {
            let names = self.names().collect::<Vec<_>>().join(", ");
            return Output::error(format!("there is no tool named `{name}`. The tools are: {names}"));
        };
        let problems = arguments::problems(&tool.spec().parameters, &arguments);
        if !problems.is_empty() {
            return Output::error(schema::correction(tool.spec(), &problems.join("; ")));
        }
        let run = AssertUnwindSafe(async { tool.call(arguments).await }).catch_unwind();
        let run = run.map(|output| output.unwrap_or_else(|_| Output::error(format!("{name} crashed"))));
        match tool.time_limit() {
            None => run.await,
            Some(limit) => (tokio::time::timeout(limit, run).await)
                .unwrap_or_else(|_| Output::error(format!("{name} was stopped at its time limit of {limit:?}"))),
        }
    }
}
