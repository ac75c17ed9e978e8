//! A row of tool calls that runs with no model, as a task that can be taken up again between two of them.

use pagu_agent::Agent;
use pagu_memory::Source;
use pagu_protocol::{Activity, Origin, ToolCall, text::one_line};
use pagu_runtime::{Chooser, Scope, Task, drive};
use pagu_tools::{Output, Profile};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Author, Call, Report, Step, invalid, template};
use crate::Actions;
use crate::{Crab, Result, approvals::Sequel, background::Halt, tools::Respond};

/// Shadowclaw's names.
const OTHER_NAMES: [(&str, &str); 5] = [
    ("file_read", "read_file"),
    ("file_write", "write_file"),
    ("list_dir", "ls"),
    ("http_get", "web_fetch"),
    ("shell", "execute"),
];

impl Step {
    /// pagu's name for a tool that Shadowclaw calls something else.
    pub fn own_name(tool: &str) -> &str {
        OTHER_NAMES.iter().find(|(other, _)| *other == tool).map_or(tool, |(_, name)| name)
    }
}

/// Where a row of steps stands.
#[derive(Serialize, Deserialize)]
pub(crate) struct Progress {
    steps: Vec<Step>,
    /// Absent where there are no placeholders.
    args: Option<String>,
    done: usize,
    /// The next step has begun to change something, so it must never begin again.
    is_changing: bool,
    report: Report,
    /// What a dry run has left out.
    skipped: String,
}

impl Progress {
    pub fn new(steps: Vec<Step>, args: Option<String>) -> Self {
        Self { steps, args, done: 0, is_changing: false, report: Report::of(true, ""), skipped: String::new() }
    }

    /// The steps that follow a call which was made on its own.
    pub fn after(tool: &str, output: &Output, steps: Vec<Step>, args: Option<String>) -> Self {
        let calls = vec![Call::of(tool, output.ok, &output.text)];
        Self { report: Report { calls, ..Report::of(output.ok, result(output)) }, ..Self::new(steps, args) }
    }
}

/// The crab's tools under the crab's permissions, with no model behind them.
pub(crate) struct JobTools {
    pub agent: Agent,
    pub(super) crab: Crab,
    pub(super) author: Author,
    pub(super) dry_run: bool,
}

struct Running<'a> {
    tools: &'a JobTools,
    progress: Progress,
    /// The steps are a task of their own, and not one call of a cycle.
    is_stored: bool,
}

impl Task for Running<'_> {
    type End = Report;

    async fn step(&mut self) -> Option<Report> {
        let Progress { steps, done, report, skipped, .. } = &self.progress;
        let Some(step) = steps.get(*done).filter(|_| report.ok).cloned() else {
            let output = format!("{skipped}{}", report.output).trim_end_matches('\n').into();
            return Some(Report { output, ..report.clone() });
        };
        self.make(&step).await.err().map(|error| Report::of(false, error.to_string()))
    }
}

impl Running<'_> {
    async fn make(&mut self, step: &Step) -> Result<()> {
        let (JobTools { agent, crab, author, dry_run }, number) = (self.tools, self.progress.done + 1);
        let call = self.tools.read(step).and_then(|(call, schema)| match &self.progress.args {
            Some(args) => {
                let targets = agent.toolbox().targets(&call.name);
                template::fill(call, &schema, targets, &template::Values { args, result: &self.progress.report.output })
            }
            None => Ok(call),
        });
        self.progress.is_changing = call.as_ref().is_ok_and(|call| !agent.toolbox().read_only(call));
        let output = match &call {
            Ok(call) if *dry_run && self.progress.is_changing => {
                self.progress.skipped +=
                    &format!("would call {} {}\n", call.name, one_line(&call.arguments.to_string(), 1_000));
                (self.progress.report.output, self.progress.done) = (String::new(), number);
                return Ok(());
            }
            Ok(call) if *dry_run => agent.call_tool(&call.name, call.arguments.clone()).await,
            Ok(call) => {
                self.store()?;
                let Progress { steps, args, .. } = &self.progress;
                let sequel = Sequel::Steps { steps: steps[number..].into(), args: args.clone(), author: *author };
                let agent = agent.clone().approver(crab.approvals().approver(sequel, agent.scope().origin()));
                agent.call_tool(&call.name, call.arguments.clone()).await
            }
            Err(why) => Output::error(why),
        };
        let (Progress { steps, report, .. }, name) =
            (&mut self.progress, call.as_ref().map_or(&step.tool, |call| &call.name));
        report.calls.push(Call::of(name, output.ok, &output.text));
        (report.ok, report.output) = (output.ok, result(&output));
        if !output.ok && steps.len() > 1 {
            report.output.insert_str(0, &format!("step {number}, {name}: "));
        }
        (self.progress.done, self.progress.is_changing) = (number, false);
        self.store()
    }

    fn store(&self) -> Result<()> {
        let scope = self.tools.agent.scope();
        if self.is_stored {
            scope.runtime().tasks.save(scope.task(), &self.progress)?;
        }
        Ok(())
    }
}

impl JobTools {
    /// The step as a call, with its placeholders still in it, and the schema of its arguments.
    pub fn read(&self, step: &Step) -> Result<(ToolCall, Value), String> {
        let name = Step::own_name(&step.tool);
        let Some(spec) = self.agent.toolbox().spec(name) else {
            let names = self.agent.toolbox().names().collect::<Vec<_>>().join(", ");
            return Err(format!("`{}` is not a tool that this crab may use. It has: {names}", one_line(name, 80)));
        };
        let arguments = match &step.args {
            Value::String(json) if json.trim_start().strip_prefix('{').is_some_and(is_json_object) => {
                serde_json::from_str(json).map_err(|error| format!("the arguments of {name} are not JSON: {error}"))?
            }
            Value::String(words) => positional(&spec.parameters, words),
            Value::Null | Value::Object(_) => step.args.clone(),
            _ => return Err(format!("the arguments of {name} must be an object or a string")),
        };
        let call = self.agent.toolbox().resolve(&ToolCall { id: String::new(), name: name.into(), arguments });
        match required(&spec.parameters).find(|needed| call.arguments.get(needed).is_none()) {
            Some(needed) => Err(format!("{name} needs the argument `{needed}`")),
            None => Ok((call, Value::clone(&spec.parameters))),
        }
    }

    /// Whether the step may run, or why not.
    pub async fn permit(&self, step: &Step) -> Result<(), String> {
        self.agent.permit(&self.read(step)?.0).await
    }

    /// Runs the steps in order, up to the first that fails.
    pub async fn run(&self, progress: Progress) -> Report {
        drive(&mut Running { tools: self, progress, is_stored: false }, std::future::pending())
            .await
            .unwrap_or_default()
    }
}

/// What the next step gets. pagu's notes are no part of it, unless they explain a failure.
fn result(output: &Output) -> String {
    if output.ok { output.text.clone() } else { output.whole() }.trim_end_matches('\n').into()
}

/// After a brace, a quote begins JSON, and anything else a placeholder.
fn is_json_object(after_brace: &str) -> bool {
    after_brace.trim_start().starts_with(['"', '}'])
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// A word for each required argument, and the rest for the last. With none required, the first takes it all.
fn positional(schema: &Value, words: &str) -> Value {
    let mut names: Vec<_> = required(schema).collect();
    if names.is_empty() {
        names.extend(schema["properties"].as_object().and_then(|all| all.keys().next()).map(String::as_str));
    }
    let values = words.trim_start().splitn(names.len(), ' ').filter(|value| !value.is_empty());
    names.into_iter().zip(values).map(|(name, value)| (name.to_owned(), value.into())).collect::<Map<_, _>>().into()
}

async fn respond(crab: Crab, _: Scope, Respond { message }: Respond) -> Result<Output> {
    if !message.trim().is_empty() {
        crab.assignments().tell_owner(&message)?;
    }
    Ok(Output::ok(message))
}

async fn update_core_memory(crab: Crab, _: Scope, keys: Map<String, Value>) -> Result<Output> {
    if keys.is_empty() {
        return invalid(r#"update_core_memory takes JSON such as {"harbour": "Oslo"}"#);
    }
    for (key, value) in keys {
        crab.vault().set_core(&key, &value.as_str().map_or_else(|| value.to_string(), Into::into), Source::Owner)?;
    }
    Ok(Output::ok(crab.vault().core()?.iter().map(|entry| entry.line() + "\n").collect::<String>()))
}

/// A job of this, with a webhook, tells another machine that the crab is alive.
async fn heartbeat(crab: Crab, _: Scope, _: Map<String, Value>) -> Result<Output> {
    Ok(Output::ok(format!("{} is alive.", crab.identity.name)))
}

impl Actions<'_> {
    /// The owner's steps fetch what they like, unless a model or an approved call has had a say in them.
    pub(crate) async fn job_tools(&self, mut scope: Scope, author: Author) -> JobTools {
        let is_owners = author == Author::Owner;
        scope.chooser = if is_owners && *scope.origin() != Origin::Crab { Chooser::Owner } else { Chooser::Plan };
        self.job_tools_in(scope, author).await
    }

    pub(super) async fn job_tools_in(&self, scope: Scope, author: Author) -> JobTools {
        // What a crab sets up for itself stays inside the sandbox.
        let mut tools = pagu_tools::standard(&scope, Profile::Job { has_servers: author == Author::Owner }).await;
        self.crab.add_duty_tools(&mut tools);
        tools.add(self.crab.own("respond", "Say something to the owner.", respond).shown_as(Activity::Talking));
        if author == Author::Owner && scope.chooser == Chooser::Owner {
            tools.add(self.crab.own("update_core_memory", "Set keys of core memory.", update_core_memory));
            tools.add(self.crab.own("heartbeat", "Say that the crab is alive.", heartbeat).reads_only());
        }
        let (agent, dry_run) = (Agent::new(scope, String::new(), tools), self.config.agent.dry_run);
        JobTools { agent, crab: self.crab.clone(), author, dry_run }
    }

    /// Goes on with the steps that a task has stored. `None` if a pause has left them to be taken up later.
    pub(crate) async fn resume_steps(
        &self,
        task: &str,
        origin: &Origin,
        author: Author,
        halt: &Halt,
    ) -> Result<Option<Report>> {
        let saved =
            || Ok::<_, crate::Error>(self.crab.runtime.tasks.saved::<Progress>(task)?.filter(|it| !it.is_changing));
        let halted = || Ok(Some(Report::of(false, self.crab.why_halted(task)?)));
        let Some(progress) = saved()? else { return halted() };
        let tools = self.job_tools(self.crab.scope(task, origin, false)?, author).await;
        match drive(&mut Running { tools: &tools, progress, is_stored: true }, halt.of(self.crab, task)).await {
            Some(report) => Ok(Some(report)),
            None if saved()?.is_none() || self.crab.runtime.tasks.any("id = ? AND stopping", [task])? => halted(),
            None => Ok(None),
        }
    }
}
