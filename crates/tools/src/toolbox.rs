//! The tools of one agent, and the one way in which they are called.

use std::{any::Any, panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use pagu_protocol::{Activity, ToolCall, ToolSpec, text::one_line};
use pagu_runtime::Scope;
use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    Output, Role, Target, Tool, ToolState, arguments,
    files::READ_FILE,
    long_output::{self, SavedOutputs},
    on_demand::{self, USE_TOOL},
    schema,
    state::Caller,
};

const LEAST_OUTPUT_CHARS: usize = 500;

#[derive(Clone)]
struct Entry {
    tool: Arc<dyn Tool>,
    /// What a request shows of it, unless it is on demand.
    listed: Option<Arc<ToolSpec>>,
}

/// A set of tools. Clones share one [`ToolState`]; [`Toolbox::fork`] does not.
#[derive(Clone, Default)]
pub struct Toolbox {
    entries: Vec<Entry>,
    caller: Caller,
}

impl Toolbox {
    /// Adds a tool whose schema is in every request. It replaces any tool of the same name.
    pub fn add(&mut self, tool: impl Tool + 'static) -> &mut Self {
        let spec = tool.spec().clone();
        self.add_as(Arc::new(tool), Some(spec))
    }

    /// Adds a tool that costs no room in a request: the model finds and calls it through `use_tool`.
    pub fn add_on_demand(&mut self, tool: impl Tool + 'static) -> &mut Self {
        self.add_as(Arc::new(tool), None)
    }

    pub(crate) fn add_as(&mut self, tool: Arc<dyn Tool>, listed: Option<ToolSpec>) -> &mut Self {
        self.retain(|name| name != tool.spec().name).entries.push(Entry { tool, listed: listed.map(Arc::new) });
        self
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) -> &mut Self {
        self.entries.retain(|entry| keep(&entry.tool.spec().name));
        self
    }

    /// Sets the most characters of one output, at least 500.
    pub fn limit_output(&mut self, max_chars: usize) -> &mut Self {
        (self.caller.max_chars, self.caller.document_chars) = (max_chars.max(LEAST_OUTPUT_CHARS), None);
        self
    }

    /// Lets one view of a document take about a sixteenth of a model's window.
    pub(crate) fn fit_documents_to(&mut self, context_window: usize) {
        self.caller.document_chars = (context_window > 0).then(|| (context_window / 4).clamp(3_000, 24_000));
    }

    /// Every tool's name, listed or on demand.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.tool.spec().name.as_str())
    }

    /// The schemas for a request, the same bytes whatever has been called.
    pub fn specs(&self) -> Vec<ToolSpec> {
        let listed = self.entries.iter().filter_map(|entry| entry.listed.as_deref().cloned());
        listed.chain(self.entries.iter().any(|entry| entry.listed.is_none()).then(on_demand::spec)).collect()
    }

    /// The same tools for a sub-agent: a fresh to-do list, and no more permission than this one has now.
    pub fn fork(&self) -> Self {
        self.with_state(ToolState { todos: Vec::new(), ..self.state() })
    }

    /// The to-do list and the skills in use, to be saved with the conversation after each call.
    pub fn state(&self) -> ToolState {
        self.caller.state.lock().clone()
    }

    /// The same tools, carrying on from a conversation's saved state.
    pub fn with_state(&self, state: ToolState) -> Self {
        Self { caller: Caller { state: Arc::new(Mutex::new(state)), ..self.caller }, ..self.clone() }
    }

    /// One tool's whole schema, listed or on demand.
    pub fn spec(&self, name: &str) -> Option<&ToolSpec> {
        self.find(name).map(|tool| tool.spec())
    }

    fn find(&self, name: &str) -> Option<&Arc<dyn Tool>> {
        self.entries.iter().map(|entry| &entry.tool).find(|tool| tool.spec().name == name)
    }

    /// The call as it will run: the real tool behind `use_tool`, with its arguments under their real names.
    /// Permissions and hooks must judge this, not what the model wrote.
    pub fn resolve(&self, call: &ToolCall) -> ToolCall {
        let (name, arguments) = self.real_call(&call.name, call.arguments.clone());
        ToolCall { id: call.id.clone(), name, arguments }
    }

    fn real_call(&self, name: &str, arguments: Value) -> (String, Value) {
        let inner = (name == USE_TOOL).then(|| on_demand::inner_call(&arguments));
        let (name, arguments) = inner.filter(|(name, _)| self.find(name).is_some()).unwrap_or((name.into(), arguments));
        match self.find(&name) {
            Some(tool) => (name, arguments::mend(&tool.spec().parameters, tool.aliases(), arguments)),
            None => (name, arguments),
        }
    }

    /// What a call looks like in the room.
    pub fn activity(&self, name: &str) -> Activity {
        self.find(name).map_or(Activity::Working, |tool| tool.activity())
    }

    pub fn stands_for(&self, name: &str) -> &[&str] {
        self.find(name).map_or(&[], |tool| tool.stands_for())
    }

    pub fn role(&self, name: &str) -> Role {
        self.find(name).map_or(Role::Work, |tool| tool.role())
    }

    pub fn targets(&self, name: &str) -> &[Target] {
        self.find(name).map_or(&[], |tool| tool.targets())
    }

    /// Whether the name is the toolbox's own way to its tools on demand, and so no tool.
    pub fn leads_to_others(&self, name: &str) -> bool {
        name == USE_TOOL
    }

    /// Whether the call only speaks, walks or lists other tools, so that no yes could matter.
    pub fn is_harmless(&self, call: &ToolCall) -> bool {
        call.name == USE_TOOL || matches!(self.activity(&call.name), Activity::Talking | Activity::Moving)
    }

    pub fn read_only(&self, call: &ToolCall) -> bool {
        let name = self.resolve(call).name;
        self.find(&name).map_or(name == USE_TOOL, |tool| tool.read_only())
    }

    /// Checks the arguments, runs the tool within its time, and limits its output. Every failure is an [`Output`].
    pub fn call<'a>(&'a self, scope: &'a Scope, name: &'a str, arguments: Value) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let (name, arguments) = self.real_call(name, arguments);
            let output = match self.find(&name) {
                Some(tool) => {
                    let scope = scope.for_call(&ToolCall { id: String::new(), name, arguments: arguments.clone() });
                    let mut output = self.run(&scope, tool, arguments).await;
                    if !tool.read_only() {
                        scope.review().await;
                    }
                    output.notes.extend(scope.take_notes());
                    output
                }
                None if name == USE_TOOL => {
                    let tools = self.entries.iter().map(|entry| (entry.tool.spec(), entry.listed.is_none()));
                    on_demand::catalogue(tools, &arguments)
                }
                None => {
                    let names = self.names().collect::<Vec<_>>().join(", ");
                    Output::error(format!("there is no tool named `{}`. The tools are: {names}", one_line(&name, 80)))
                }
            };
            long_output::fit(output, self.caller.max_chars, || self.find(READ_FILE).map(|_| SavedOutputs::of(scope)))
                .await
        })
    }

    async fn run(&self, scope: &Scope, tool: &Arc<dyn Tool>, arguments: Value) -> Output {
        let spec = tool.spec();
        let problems = arguments::problems(&spec.parameters, &arguments);
        if !problems.is_empty() {
            return Output::error(schema::correction(&spec.name, &spec.parameters, &problems.join("; ")));
        }
        let refusal = self.caller.state.lock().skills.iter().find_map(|skill| skill.refusal(tool, &arguments));
        if let Some(refusal) = refusal {
            return Output::error(refusal);
        }
        if !tool.read_only()
            && let Err(why) = scope.before_change().await
        {
            return Output::error(format!("not run: {why}"));
        }
        let crashed = |panic| Output::error(format!("{} crashed: {}", spec.name, panic_message(panic)));
        let run = AssertUnwindSafe(self.caller.calls(async { tool.call_in(scope, arguments).await })).catch_unwind();
        let run = run.map(|output| output.unwrap_or_else(crashed));
        match tool.time_limit() {
            None => run.await,
            Some(limit) => (tokio::time::timeout(limit, run).await)
                .unwrap_or_else(|_| Output::error(format!("{} was stopped at its time limit of {limit:?}", spec.name))),
        }
    }
}

fn panic_message(panic: Box<dyn Any + Send>) -> String {
    let literal = panic.downcast_ref::<&str>().map(ToString::to_string);
    literal.or_else(|| panic.downcast_ref::<String>().cloned()).unwrap_or_default()
}
