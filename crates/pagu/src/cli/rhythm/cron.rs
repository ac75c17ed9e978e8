//! `pagu cron`: a crab's jobs.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use pagu_config::Config;
use pagu_crab::{Action, Author, Crab, Job, JobEdit, NewJob, Run, Schedule, Step, time_zone};
use pagu_protocol::{Clock, SystemClock, text::one_line};
use serde_json::json;

use super::{Common, local, table};
use crate::cli::run::terminal::ask;

pub type Args = super::Args<Command>;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the jobs (the default)
    List,
    /// Add a job
    Add(Box<Add>),
    /// Change a job, which keeps its name and its history
    Edit(Box<Edit>),
    /// Print the next times of a schedule, in UTC
    Next(Times),
    /// Show the latest runs of one job, or of all
    History {
        id: Option<String>,
        /// How many
        #[arg(short = 'n', default_value_t = 20, value_name = "K")]
        limit: u32,
    },
    /// Run a job now, and print its output
    Run {
        id: String,
        /// Run only the tools that change nothing, and describe the rest
        #[arg(long)]
        dry_run: bool,
    },
    /// Say yes to a job that the crab has asked for
    Approve { id: String },
    /// Say no to it
    Refuse { id: String },
    /// Stop a job from running, and keep it
    Pause { id: String },
    /// Let a paused job run again
    Resume { id: String },
    /// Remove a job and its history
    #[command(alias = "rm")]
    Remove { id: String },
}

#[derive(clap::Args)]
struct When {
    /// In words (`friday 9am`, `in 20m`, `on weekdays at 8`, `every 30m`), or five cron fields
    schedule: String,
    /// A time zone such as Europe/Berlin [default: yours, the setting `timezone`]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
}

#[derive(clap::Args)]
pub struct Times {
    #[command(flatten)]
    when: When,
    /// An instant such as 2027-03-01T12:00:00Z [default: now]
    #[arg(long, value_name = "INSTANT")]
    after: Option<Timestamp>,
    /// How many
    #[arg(short = 'n', default_value_t = 1, value_name = "K", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    count: u32,
}

#[derive(clap::Args)]
#[command(mut_group("What", |group| group.required(true)))]
pub struct Add {
    #[command(flatten)]
    when: When,
    #[command(flatten)]
    what: What,
    /// For --tool, a JSON object or its main argument; for --workflow and --skill, words
    #[arg(long, allow_hyphen_values = true, conflicts_with_all = ["remind", "prompt", "claude"])]
    args: Option<String>,
    /// The job's name [default: job-N]
    #[arg(long)]
    name: Option<String>,
    /// Have the crab tell you the output of the tool or workflow
    #[arg(long)]
    tell: bool,
    /// For a routine, a model in place of the usual one
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// A file that each run must write, or else it has failed. {date} stands for the day
    #[arg(long, value_name = "FILE")]
    expect: Option<String>,
    /// Show what it would do, and add nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct Edit {
    id: String,
    /// A new schedule, as for `add`
    schedule: Option<String>,
    /// Its own time zone, or '' for yours
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    #[command(flatten)]
    what: What,
    /// For a tool, a workflow or a skill
    #[arg(long, allow_hyphen_values = true, conflicts_with_all = ["remind", "prompt", "claude"])]
    args: Option<String>,
    /// Whether the crab tells you the output
    #[arg(long, value_name = "true|false", num_args = 0..=1, default_missing_value = "true")]
    tell: Option<bool>,
    /// The routine's own model, or '' for the usual one
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// A file that each run must write, or '' for none
    #[arg(long, value_name = "FILE")]
    expect: Option<String>,
}

#[derive(clap::Args)]
#[group(multiple = false)]
struct What {
    /// Say this to you, with no model
    #[arg(long, value_name = "TEXT")]
    remind: Option<String>,
    /// Call a tool, with no model
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Run a workflow, with no model
    #[arg(long, value_name = "NAME")]
    workflow: Option<String>,
    /// Give the crab this to do, and send you its answer
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// Have the crab follow a skill, and send you its answer
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    /// Have `claude -p` do this in the crab's project, under Claude Code's permissions and outside the sandbox
    #[arg(long, value_name = "TEXT")]
    claude: Option<String>,
}

impl What {
    fn action(self, args: String) -> Option<Action> {
        (self.remind.map(|text| Action::Remind { text }))
            .or(self.prompt.map(|text| Action::Prompt { text }))
            .or(self.claude.map(|text| Action::Claude { text }))
            .or(self.tool.map(|tool| Action::Tool(Step { tool, args: args.as_str().into() })))
            .or(self.workflow.map(|name| Action::Workflow { name, args: args.clone() }))
            .or(self.skill.map(|name| Action::Skill { name, args }))
    }
}

pub async fn run(Args { command, common }: Args, config: Config) -> Result<ExitCode> {
    let crab = || common.open(&config);
    if !matches!(command, None | Some(Command::Next(_) | Command::List | Command::History { .. })) {
        super::owner_only(&config)?;
    }
    let job = match command.unwrap_or(Command::List) {
        Command::Next(times) => return next(times, &common),
        Command::Add(new) => return add(*new, &crab()?, &common).await,
        Command::Edit(change) => edit(*change, &crab()?).await?,
        Command::List => return list(&crab()?, &common),
        Command::History { id, limit } => {
            let runs = crab()?.job_runs().list(id.as_deref(), limit)?;
            let text = table(["STARTED", "JOB", "OUTCOME", "CALLS", "OUTPUT"], runs.iter().map(history_row));
            return common.show(json!(runs), &text, "Nothing has run yet.");
        }
        Command::Run { id, dry_run } => {
            let crab = crab()?;
            let job = crab.jobs().get(&id)?;
            return match dry_run || crab.config().agent.dry_run {
                true => common.report(&crab.actions().rehearse(&job.action, job.author).await?),
                false => common.see_through(&crab, crab.job_runs().start_job(&id)?).await,
            };
        }
        Command::Approve { id } => crab()?.jobs().approve(&id)?,
        Command::Refuse { id } => crab()?.jobs().refuse(&id)?,
        Command::Pause { id } => crab()?.jobs().pause(&id)?,
        Command::Resume { id } => crab()?.jobs().resume(&id)?,
        Command::Remove { id } => crab()?.jobs().remove(&id)?,
    };
    common.show(json!(job), &standing(&crab()?, &job), "")
}

/// A spelling with one meaning. Where the words have several, someone at the terminal is asked.
fn settled(words: String, tz: Option<&str>) -> Result<String> {
    let zone = tz.filter(|tz| !tz.is_empty()).map_or_else(|| Ok(SystemClock.zone()), time_zone)?;
    let readings = Schedule::readings(&words, zone, Timestamp::now())?;
    let choices: String = (1..).zip(&readings).map(|(number, it)| format!("  {number}: {}\n", it.words())).collect();
    let answer = (readings.len() > 1).then(|| ask(&format!("Which do you mean?\n{choices}>"))).flatten();
    let chosen = answer.and_then(|answer| readings.get(answer.parse::<usize>().ok()?.checked_sub(1)?));
    Ok(chosen.map_or(words, |schedule| schedule.text().into()))
}

async fn edit(Edit { id, schedule, tz, what, args, tell, model, expect }: Edit, crab: &Crab) -> Result<Job> {
    let old = crab.jobs().get(&id)?;
    let action = match (what.action(args.clone().unwrap_or_default()), args, old.action) {
        (Some(action), ..) => Some(action),
        (None, None, _) => None,
        (None, Some(args), Action::Tool(step)) => Some(Action::Tool(Step { args: args.into(), ..step })),
        (None, Some(args), Action::Workflow { name, .. }) => Some(Action::Workflow { name, args }),
        (None, Some(args), Action::Skill { name, .. }) => Some(Action::Skill { name, args }),
        (None, Some(_), _) => bail!("--args is for a job that runs a tool, a workflow or a skill"),
    };
    if let Some(action) = &action {
        crab.actions().check(action, Author::Owner).await?;
    }
    let schedule = schedule.map(|words| settled(words, tz.as_deref().or(old.zone.as_deref()))).transpose()?;
    Ok(crab.jobs().edit(&id, JobEdit { schedule, zone: tz, action, tell, model, expect })?)
}

/// The schedule, and its first time.
fn first(When { schedule, tz }: &When, after: Timestamp) -> Result<(Schedule, Timestamp)> {
    let zone = tz.as_deref().map_or_else(|| Ok(SystemClock.zone()), time_zone)?;
    let schedule = Schedule::parse(schedule, zone, after)?;
    let first = schedule.after(after).ok_or_else(|| schedule.never())?;
    Ok((schedule, first))
}

fn next(Times { when, after, count }: Times, common: &Common) -> Result<ExitCode> {
    let (schedule, first) = first(&when, after.unwrap_or_else(Timestamp::now))?;
    let times = std::iter::successors(Some(first), |time| schedule.after(*time)).take(count as usize);
    let times: Vec<_> = times.map(|time| time.to_string()).collect();
    common.show(json!(times), &times.join("\n"), "")
}

async fn add(
    Add { mut when, what, args, name, tell, model, expect, dry_run }: Add,
    crab: &Crab,
    common: &Common,
) -> Result<ExitCode> {
    let action = what.action(args.unwrap_or_default()).context("say what the job is to do")?;
    when.schedule = settled(when.schedule, when.tz.as_deref())?;
    if dry_run {
        eprintln!("Not added. It would first run {}.", local(Some(first(&when, Timestamp::now())?.1)));
        return common.report(&crab.actions().rehearse(&action, Author::Owner).await?);
    }
    crab.actions().check(&action, Author::Owner).await?;
    let job = crab.jobs().add(NewJob {
        id: name,
        zone: when.tz,
        tell,
        model,
        expect,
        ..NewJob::new(when.schedule, action)
    })?;
    if !pagu_crab::HomeLock::is_held(&crab.config().home) {
        eprintln!("Jobs run while `pagu` or `pagu serve` does, and neither is running now.");
    }
    common.show(json!(job), &standing(crab, &job), "")
}

fn list(crab: &Crab, common: &Common) -> Result<ExitCode> {
    crab.jobs().follow_zone()?;
    let (jobs, mut rows) = (crab.jobs().list()?, Vec::new());
    for job in &jobs {
        let last = crab.job_runs().list(Some(&job.id), 1)?.first().map_or("-".into(), outcome);
        let schedule = format!("{} {}", job.schedule, job.zone.as_deref().unwrap_or_default());
        let next = job.next.map_or(job.state.name().into(), |next| local(Some(next)));
        rows.push([job.id.clone(), schedule.trim().into(), next, last, one_line(&job.action.to_string(), 70)]);
    }
    let text = table(["JOB", "SCHEDULE", "NEXT", "LAST", "DOES"], rows);
    common.show(json!(jobs), &text, "There are no jobs. Try: pagu cron add 18:00 --remind 'Water the plants'")
}

fn standing(crab: &Crab, job: &Job) -> String {
    match job.next {
        Some(_) => format!("{} runs next {}. It is set to run {}", job.id, local(job.next), crab.jobs().words(job)),
        None => format!("{} is {}", job.id, job.state.name()),
    }
}

fn outcome(run: &Run) -> String {
    let missed = if run.missed > 0 { format!(", {} missed", run.missed) } else { String::new() };
    format!("{:?}{missed}", run.outcome).to_lowercase()
}

fn history_row(run: &Run) -> [String; 5] {
    let calls = match run.calls.iter().filter(|call| !call.ok).count() {
        0 => run.calls.len().to_string(),
        failed => format!("{}, {failed} failed", run.calls.len()),
    };
    [local(run.started), run.job.clone().unwrap_or("-".into()), outcome(run), calls, one_line(&run.output, 80)]
}
