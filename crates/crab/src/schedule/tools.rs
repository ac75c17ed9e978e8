//! A crab's own tools for jobs and workflows. They are on demand, so they cost a request nothing.

use pagu_protocol::{JobState, text::one_line};
use pagu_runtime::{Chooser, Scope};
use pagu_tools::{Output, Toolbox};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Action, Author, Job, NewJob, Progress, Step, Workflow, invalid};
use crate::{Crab, Result};

const SCHEDULE: &str = "`when`: your owner's own words (friday 9am, in 20m, on weekdays at 8), or cron. Give one of: \
                        `remind` (words for your owner), `prompt` (work for you), `tool` or `workflow` (with `args`).";
const ADD_WORKFLOW: &str =
    "Save tool calls to run in a row with no model. In `args`, {args}, {0}, {1} and {result} are filled in.";

#[derive(Deserialize, JsonSchema)]
struct Schedule {
    when: String,
    remind: Option<String>,
    prompt: Option<String>,
    tool: Option<String>,
    workflow: Option<String>,
    #[serde(default)]
    args: Value,
}

#[derive(Deserialize, JsonSchema)]
struct Unschedule {
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
struct AddWorkflow {
    name: String,
    #[serde(default)]
    description: String,
    steps: Vec<Step>,
}

#[derive(Deserialize, JsonSchema)]
struct RunWorkflow {
    name: String,
    #[serde(default)]
    args: String,
}

impl Crab {
    pub(crate) fn add_rhythm_tools(&self, tools: &mut Toolbox) {
        let schedule = self.own("schedule", SCHEDULE, schedule).alias("time", "when").alias("at", "when");
        let schedule = ["message", "text", "reminder"].into_iter().fold(schedule, |it, name| it.alias(name, "remind"));
        tools
            .add_on_demand(schedule)
            .add_on_demand(self.own("list_jobs", "List your scheduled jobs and workflows.", list).reads_only())
            .add_on_demand(self.own("unschedule", "Remove a job that you scheduled.", unschedule))
            .add_on_demand(self.own("add_workflow", ADD_WORKFLOW, add_workflow).alias("desc", "description"))
            .add_on_demand(self.own("run_workflow", "Run a saved workflow.", run_workflow).with_time_limit(None));
    }

    fn standing(&self, job: &Job) -> String {
        let next = job.next.map(|next| next.to_zoned_datetime(self.clock.zone()));
        match next {
            Some(next) => format!("runs {}", next.strftime("%A %-d %B %Y, %H:%M")),
            None if job.state == JobState::Pending => "waits for your owner's yes; they have been asked".into(),
            None => format!("is {}", job.state.name()),
        }
    }
}

async fn schedule(
    crab: Crab,
    scope: Scope,
    Schedule { when, remind, prompt, tool, workflow, args }: Schedule,
) -> Result<Output> {
    let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    let action = match (given(remind), given(prompt), given(tool), given(workflow)) {
        (Some(text), None, None, None) => Action::Remind { text },
        (None, Some(text), None, None) => Action::Prompt { text },
        (None, None, Some(tool), None) => Action::Tool(Step { tool, args }),
        (None, None, None, Some(name)) => Action::Workflow { name, args: args.as_str().unwrap_or_default().into() },
        _ => return invalid("give exactly one of `remind`, `prompt`, `tool` and `workflow`"),
    };
    crab.actions().check(&action, Author::Crab).await?;
    // A routine that schedules the next one recurs just as well, so only the owner's own request needs no yes.
    let is_outsiders = scope.origin().is_outsider() && !matches!(action, Action::Remind { .. });
    let pending = is_outsiders || action.needs_model() && !scope.origin().is_owner();
    let job = crab.jobs().add(NewJob { author: Author::Crab, pending, ..NewJob::new(when, action) })?;
    let words = crab.jobs().words(&job);
    Ok(Output::ok(format!(
        "{} {}. Tell your owner the time as it was understood: {words}.",
        job.id,
        crab.standing(&job)
    )))
}

async fn list(crab: Crab, _: Scope, _: Nothing) -> Result<Output> {
    let jobs = crab.jobs().list()?.into_iter().filter(|job| job.state != JobState::Finished).map(|job| {
        format!("{} ({}) {}: {}", job.id, job.schedule, crab.standing(&job), one_line(&job.action.to_string(), 200))
    });
    let workflows = crab.workflows().list()?.into_iter();
    let workflows = workflows.map(|it| format!("workflow {}: {}", it.name, one_line(&it.description, 200)));
    let lines: Vec<_> = jobs.chain(workflows).collect();
    Ok(Output::ok(if lines.is_empty() { "There are none.".into() } else { lines.join("\n") }))
}

async fn unschedule(crab: Crab, _: Scope, Unschedule { id }: Unschedule) -> Result<Output> {
    if crab.jobs().get(&id)?.author == Author::Owner {
        return invalid(format!("your owner made this job, and only they can remove it: `pagu cron remove {id}`"));
    }
    crab.jobs().remove(&id).map(|_| Output::ok("Removed."))
}

async fn add_workflow(crab: Crab, _: Scope, AddWorkflow { name, description, steps }: AddWorkflow) -> Result<Output> {
    let workflow = Workflow { name, description, steps, interpreter: None, author: Author::Crab };
    crab.workflows().check(&workflow).await?;
    crab.workflows().save(&workflow).map(|()| Output::ok("Saved."))
}

async fn run_workflow(crab: Crab, mut scope: Scope, RunWorkflow { name, args }: RunWorkflow) -> Result<Output> {
    let (workflow, source) = (crab.workflows().get(&name)?, format!("workflow {name}"));
    scope.chooser = Chooser::Plan;
    // A yes to running the workflow is no yes to its steps.
    let tools = crab.actions().job_tools_in(scope.granting(Vec::new()), workflow.author).await;
    let report = tools.run(Progress::new(workflow.steps_for(&args), Some(args))).await;
    Ok(Output { ok: report.ok, ..Output::ok(report.output) }.outside(source))
}
