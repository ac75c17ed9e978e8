//! What a tool is, and how to make one from a function.

use std::{fmt::Display, future::ready, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::{FutureExt, future::BoxFuture};
use pagu_protocol::{Activity, ToolSpec};
use pagu_runtime::Scope;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Output, schema};

const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Something a model can call. [`tool`] makes one from a typed function.
#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> &ToolSpec;

    /// Whether it changes nothing, so that it may run beside other reads and in a dry run.
    fn read_only(&self) -> bool;

    async fn call(&self, arguments: Value) -> Output;

    /// How an agent calls it. A tool that reaches files, the web or memory does so through the task's scope.
    async fn call_in(&self, _scope: &Scope, arguments: Value) -> Output {
        self.call(arguments).await
    }

    fn activity(&self) -> Activity {
        Activity::Working
    }

    /// When a toolbox gives up on a call. `None` is for a tool that waits for a person or limits itself.
    fn time_limit(&self) -> Option<Duration> {
        Some(TIME_LIMIT)
    }

    /// Other names accepted for its arguments, as `(alias, name)`.
    fn aliases(&self) -> &[(&str, &str)] {
        &[]
    }

    /// The tools whose work it does. What holds for one of them holds for it.
    fn stands_for(&self) -> &[&str] {
        &[]
    }

    fn role(&self) -> Role {
        Role::Work
    }

    /// The arguments that say what a call acts on, which a skill's `allowed-tools` can narrow.
    fn targets(&self) -> &[Target] {
        &[]
    }
}

/// What a tool is for, where the rules around it differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Work,
    /// It keeps the model's own notes or asks for help, which says nothing of how the work is going.
    Notes,
    /// It runs a program.
    Command,
    /// It hands the work to models, which choose what to read.
    Delegation,
    /// It removes something for good.
    Erasure,
}

/// An argument, by what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Path(&'static str),
    Address(&'static str),
    CommandLine(&'static str),
}

#[async_trait]
impl<T: Tool + ?Sized> Tool for Arc<T> {
    fn spec(&self) -> &ToolSpec {
        (**self).spec()
    }

    fn read_only(&self) -> bool {
        (**self).read_only()
    }

    async fn call(&self, arguments: Value) -> Output {
        (**self).call(arguments).await
    }

    async fn call_in(&self, scope: &Scope, arguments: Value) -> Output {
        (**self).call_in(scope, arguments).await
    }

    fn activity(&self) -> Activity {
        (**self).activity()
    }

    fn time_limit(&self) -> Option<Duration> {
        (**self).time_limit()
    }

    fn aliases(&self) -> &[(&str, &str)] {
        (**self).aliases()
    }

    fn stands_for(&self) -> &[&str] {
        (**self).stands_for()
    }

    fn role(&self) -> Role {
        (**self).role()
    }

    fn targets(&self) -> &[Target] {
        (**self).targets()
    }
}

/// A tool made by [`tool`].
#[derive(Clone)]
pub struct FnTool {
    spec: ToolSpec,
    read_only: bool,
    time_limit: Option<Duration>,
    activity: Activity,
    aliases: Vec<(&'static str, &'static str)>,
    stands_for: &'static [&'static str],
    role: Role,
    targets: &'static [Target],
    run: Arc<Run>,
}

type Run = dyn Fn(Option<&Scope>, Value) -> BoxFuture<'static, Output> + Send + Sync;

/// Makes a tool of an async function. The fields of its argument, and their doc comments, become the schema.
pub fn tool<A, F, O, E>(
    name: impl Into<String>,
    description: impl Into<String>,
    function: impl Fn(A) -> F + Send + Sync + 'static,
) -> FnTool
where
    A: DeserializeOwned + JsonSchema + 'static,
    F: Future<Output = Result<O, E>> + Send + 'static,
    O: Into<Output> + 'static,
    E: Display + 'static,
{
    typed(name.into(), description.into(), move |_, arguments| function(arguments).map(Output::from).boxed())
}

/// The same for a function that acts through the [`Scope`] of the task that calls it, and so under all its rules.
pub fn scoped_tool<A, F, O, E>(
    name: impl Into<String>,
    description: impl Into<String>,
    function: impl Fn(Scope, A) -> F + Send + Sync + 'static,
) -> FnTool
where
    A: DeserializeOwned + JsonSchema + 'static,
    F: Future<Output = Result<O, E>> + Send + 'static,
    O: Into<Output> + 'static,
    E: Display + 'static,
{
    typed(name.into(), description.into(), move |scope, arguments| match scope {
        Some(scope) => function(scope.clone(), arguments).map(Output::from).boxed(),
        None => ready(Output::error("this tool needs a task's scope. Give it to an agent")).boxed(),
    })
}

fn typed<A: DeserializeOwned + JsonSchema + 'static>(
    name: String,
    description: String,
    function: impl Fn(Option<&Scope>, A) -> BoxFuture<'static, Output> + Send + Sync + 'static,
) -> FnTool {
    let spec = ToolSpec { name: name.clone(), description, parameters: schema::of::<A>() };
    let run: Arc<Run> = Arc::new(move |scope, arguments| match serde_json::from_value(arguments) {
        Ok(arguments) => function(scope, arguments),
        Err(error) => ready(Output::error(schema::correction(&name, &schema::of::<A>(), &error.to_string()))).boxed(),
    });
    FnTool {
        spec,
        read_only: false,
        time_limit: Some(TIME_LIMIT),
        activity: Activity::Working,
        aliases: Vec::new(),
        stands_for: &[],
        role: Role::Work,
        targets: &[],
        run,
    }
}

impl FnTool {
    /// Declares that it changes nothing.
    pub fn reads_only(self) -> Self {
        Self { read_only: true, ..self }
    }

    /// What a call looks like in the room.
    pub fn shown_as(self, activity: Activity) -> Self {
        Self { activity, ..self }
    }

    /// Replaces the limit of 120 seconds a call.
    pub fn with_time_limit(self, time_limit: Option<Duration>) -> Self {
        Self { time_limit, ..self }
    }

    /// Declares that it does the work of these tools, so that what blocks them blocks it.
    pub fn standing_for(self, stands_for: &'static [&'static str]) -> Self {
        Self { stands_for, ..self }
    }

    pub fn with_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub fn acting_on(self, targets: &'static [Target]) -> Self {
        Self { targets, ..self }
    }

    /// Accepts the argument `name` as `alias` too, without a word of it in the schema.
    pub fn alias(mut self, alias: &'static str, name: &'static str) -> Self {
        self.aliases.push((alias, name));
        self
    }
}

#[async_trait]
impl Tool for FnTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn read_only(&self) -> bool {
        self.read_only
    }

    async fn call(&self, arguments: Value) -> Output {
        (self.run)(None, arguments).await
    }

    async fn call_in(&self, scope: &Scope, arguments: Value) -> Output {
        (self.run)(Some(scope), arguments).await
    }

    fn activity(&self) -> Activity {
        self.activity
    }

    fn time_limit(&self) -> Option<Duration> {
        self.time_limit
    }

    fn aliases(&self) -> &[(&str, &str)] {
        &self.aliases
    }

    fn stands_for(&self) -> &[&str] {
        self.stands_for
    }

    fn role(&self) -> Role {
        self.role
    }

    fn targets(&self) -> &[Target] {
        self.targets
    }
}
