//! Firing jobs, and their history.
//!
//! A run is queued in the transaction that moves its job on, and marked as running before it does anything. So no
//! crash loses a run or repeats one.

use jiff::{SignedDuration, Timestamp};
use pagu_protocol::{
    Event, JobState, Origin,
    text::{clip, one_line},
};
use pagu_runtime::NewTask;
use rusqlite::{Connection, Params};
use serde::{Deserialize, Serialize};

use super::{
    Action, Author, Call, Job, Report,
    assignment::{self, Kind},
    expected::Expected,
    invalid, jobs, missing, rows,
};
use crate::Journal;
use crate::{
    Crab, MAX_MESSAGE_CHARS, Result,
    background::{Halt, Lane},
    journal::Slot,
    prompt::fill,
};
use pagu_config::Config;
use pagu_protocol::Clock;
use pagu_store::Db;

const RUNS_KEPT: u32 = 100;
const MOST_QUEUED: u32 = 1_000;
const MOST_EVENT_CHARS: usize = 2_000;
/// A run that starts later than this has missed its time.
const PUNCTUAL: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Queued,
    Running,
    /// A routine that waits for its cycle, or is in it.
    Assigned,
    /// It stopped at a call that needs the owner's yes, and takes its outcome from the answer.
    Waiting,
    Done,
    Failed,
    /// It was stopped, or pagu was, in the middle of a change. It is not run again.
    Interrupted,
}

impl Outcome {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Waiting | Self::Done | Self::Failed | Self::Interrupted)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: u64,
    /// Absent for an action that was started by hand.
    pub job: Option<String>,
    pub action: Action,
    pub due: Timestamp,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    /// How many scheduled times passed unserved. This one run makes up for them all.
    pub missed: u32,
    pub outcome: Outcome,
    pub output: String,
    /// pagu's own record of the tools that ran, whatever a model says.
    pub calls: Vec<Call>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expected: Option<Expected>,
    /// The request that it waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub awaits: Option<String>,
}

impl Run {
    pub(crate) fn task_of(id: u64) -> String {
        format!("job run {id}")
    }

    pub(crate) fn task(&self) -> String {
        Self::task_of(self.id)
    }
}

fn origin(job: Option<&str>) -> Origin {
    job.map_or(Origin::Owner, |job| Origin::Schedule(job.into()))
}

/// Each time that a job is carried out.
#[derive(Clone, Copy)]
pub struct JobRuns<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) db: &'a Db,
    pub(crate) journal: &'a Journal,
    pub(crate) clock: &'a dyn Clock,
    pub(crate) config: &'a Config,
}

impl JobRuns<'_> {
    /// The history of one job or of all, newest first.
    pub fn list(&self, job: Option<&str>, limit: u32) -> Result<Vec<Run>> {
        match job {
            Some(job) => self.select(
                "origin = ? ORDER BY number DESC LIMIT ?",
                (origin(Some(&self.crab.jobs().get(job)?.id)).to_string(), limit),
            ),
            None => self.select("true ORDER BY number DESC LIMIT ?", [limit]),
        }
    }

    pub fn get(&self, id: u64) -> Result<Run> {
        self.select("id = ?", [Run::task_of(id)])?.pop().ok_or_else(|| missing("run", &id.to_string()))
    }

    /// Those that are queued, or were cut short, oldest first.
    pub(crate) fn open(&self, lane: Lane) -> Result<Vec<Run>> {
        let mut runs = self.select("ended IS NULL AND data ->> 'outcome' != 'assigned'", [])?;
        runs.retain(|run| run.job.is_none() == (lane == Lane::ByHand));
        runs.sort_by_key(|run| run.id);
        Ok(runs)
    }

    fn select(&self, condition: &str, params: impl Params) -> Result<Vec<Run>> {
        let tasks = self.crab.runtime.tasks.select(&format!("kind = 'job' AND {condition}"), params)?;
        Ok(tasks.into_iter().map(|task| task.data).collect())
    }

    /// Queues a run of the job now, beside its schedule.
    pub fn start_job(&self, id: &str) -> Result<Run> {
        self.journal.change(|tx| match self.crab.jobs().get(id)? {
            job if job.state == JobState::Pending => {
                invalid(format!("the job `{id}` waits for a yes. Approve it first"))
            }
            job => self.queue(tx, Some(job.id), job.action, self.clock.now(), 0),
        })
    }

    /// Queues one run of an action that is no job.
    pub fn start_action(&self, action: Action) -> Result<Run> {
        action.check_size()?;
        self.journal.change(|tx| self.queue(tx, None, action, self.clock.now(), 0))
    }

    /// Queues what is due, and says when the next job is.
    pub(crate) fn tick(&self) -> Result<Option<Timestamp>> {
        let now = self.clock.now();
        let first_after = |time: i64| {
            let sql = "SELECT min(due) FROM jobs WHERE due > ?";
            let due: Option<i64> = self.db.read(|tx| tx.prepare_cached(sql)?.query_row([time], |row| row.get(0)))?;
            Ok::<_, crate::Error>(due.and_then(|due| Timestamp::from_millisecond(due).ok()))
        };
        if first_after(i64::MIN)?.is_some() {
            self.crab.jobs().follow_zone()?;
        }
        if first_after(i64::MIN)?.is_some_and(|due| due <= now) {
            self.journal.commit(|tx| {
                let due =
                    rows(tx, "SELECT data FROM jobs WHERE due <= ? ORDER BY due, number", [now.as_millisecond()])?;
                due.into_iter().try_for_each(|job| self.fire(tx, job, now))
            })?;
        }
        first_after(now.as_millisecond())
    }

    fn fire(&self, tx: &Connection, mut job: Job, now: Timestamp) -> Result<()> {
        let due = job.next.unwrap_or(now);
        let schedule = match self.crab.jobs().schedule_of(&job) {
            Ok(schedule) => schedule,
            // A crab can move to a machine that does not know its zone.
            Err(error) => {
                self.crab.assignments().tell_owner(&format!("I have paused the job `{}`: {error}", job.id))?;
                return jobs::store(tx, &Job { state: JobState::Paused, next: None, ..job });
            }
        };
        let (come, next) = schedule.catch_up(due, now);
        let is_reminder = matches!(job.action, Action::Remind { .. });
        // A dry run must not use up the one time of a job that it does not do.
        if next.is_none() && self.config.agent.dry_run && !is_reminder {
            return Ok(());
        }
        job.next = next;
        job.state = if next.is_some() { JobState::Active } else { JobState::Finished };
        jobs::store(tx, &job)?;
        // A run that is still waiting, for the budget or for the job before it, stands for this time too.
        let waiting = "ended IS NULL AND origin = ? AND data ->> 'outcome' != 'running'";
        if let Some(open) = self.select(waiting, [origin(Some(&job.id)).to_string()])?.pop() {
            return self.store(&Run { missed: open.missed.saturating_add(come), ..open });
        }
        let missed = if come > 1 || now > due + PUNCTUAL { come } else { 0 };
        let run = self.queue(tx, Some(job.id), job.action, due, missed)?;
        // A reminder takes no time, so it does not wait behind a long job.
        if is_reminder { self.crab.in_task(&run.task()).job_runs().begin(tx, run, Ok(())).map(drop) } else { Ok(()) }
    }

    /// Does what a run calls for, or goes on with it after a crash or a pause.
    pub(crate) async fn carry_out(&self, id: u64, halt: &Halt) -> Result<()> {
        // Its job may have been removed meanwhile.
        let Ok(run) = self.get(id) else { return Ok(()) };
        let Ok(job) = run.job.as_deref().map(|id| self.crab.jobs().get(id)).transpose() else { return Ok(()) };
        let (author, model) = job.map_or((Author::Owner, None), |job| (job.author, job.model));
        let (task, action, is_new) = (run.task(), run.action.clone(), run.outcome == Outcome::Queued);
        let from = origin(run.job.as_deref());
        if is_new {
            let checked = if action.needs_model() { self.crab.actions().check(&action, author).await } else { Ok(()) };
            if !self.journal.commit(|tx| self.get(id).map_or(Ok(false), |run| self.begin(tx, run, checked)))? {
                return Ok(());
            }
        }
        let report = match &action {
            Action::Claude { .. } if self.config.agent.dry_run => {
                self.crab.actions().rehearse(&action, author).await.map(Some)
            }
            Action::Claude { text } if is_new => tokio::select! {
                report = async { self.crab.claude_code().ask(text, author, model.as_deref()).await } => report.map(Some),
                () = halt.of(self.crab, &task) => self.crab.why_halted(&task).map(|why| Some(Report::of(false, why))),
            },
            _ => self.crab.actions().resume_steps(&task, &from, author, halt).await,
        };
        let Some(report) = report.unwrap_or_else(|error| Some(Report::of(false, error.to_string()))) else {
            return Ok(());
        };
        let is_halted = !report.ok && report.output == self.crab.why_halted(&task)?;
        self.journal.commit(|tx| match self.get(id) {
            Ok(run) if is_halted => self.end(tx, run, Outcome::Interrupted, report),
            _ => self.finish(tx, id, report),
        })
    }

    /// Marks a run as begun before it does anything. False if it is already over, or has been handed to the model.
    fn begin(&self, tx: &Connection, mut run: Run, checked: Result<()>) -> Result<bool> {
        run.expected = run.job.as_deref().and_then(|id| Expected::of(&self.crab.jobs().get(id).ok()?, self.crab));
        run.started = Some(self.clock.now());
        run.outcome = if run.action.needs_model() { Outcome::Assigned } else { Outcome::Running };
        self.store(&run)?;
        self.journal.log(Event::JobStart { job: run.job.clone(), run: run.id, missed: run.missed })?;
        match (&run.action, checked.and_then(|()| self.crab.actions().steps_of(&run.action))) {
            (_, Err(error)) => self.finish(tx, run.id, Report::of(false, error.to_string()))?,
            (_, Ok(Some(steps))) => return Ok(self.crab.runtime.tasks.save(&run.task(), &steps).map(|()| true)?),
            (Action::Remind { text }, _) => {
                let due = run.due.to_zoned_datetime(self.clock.zone()).strftime("%a %-d %b, %H:%M").to_string();
                let late = if run.missed > 0 { format!(" (This was due {due}.)") } else { String::new() };
                self.crab.assignments().tell_owner(&format!("Reminder: {text}{late}"))?;
                self.finish(tx, run.id, Report::of(true, text))?;
            }
            (Action::Prompt { text }, _) => assign(tx, &run, "", text)?,
            (Action::Skill { name, args }, _) => assign(tx, &run, name, args)?,
            _ => return Ok(true),
        }
        Ok(false)
    }

    pub(super) fn finish(&self, tx: &Connection, id: u64, report: Report) -> Result<()> {
        // Its job may have been removed meanwhile.
        let Ok(mut run) = self.get(id) else { return Ok(()) };
        let expected = run.expected.take().filter(|_| report.ok && !self.config.agent.dry_run);
        let report = match expected.and_then(|expected| expected.complaint(self.crab)) {
            Some(complaint) => {
                Report { ok: false, output: format!("{complaint}. It ended with: {}", report.output), ..report }
            }
            None => report,
        };
        let outcome = self.outcome(&Run::task_of(id), &mut run, &report)?;
        self.end(tx, run, outcome, report)
    }

    /// `task` is the one that made its last call.
    fn outcome(&self, task: &str, run: &mut Run, report: &Report) -> Result<Outcome> {
        run.awaits = if report.ok { None } else { self.crab.approvals().awaited_by(task)? };
        Ok(match (report.ok, &run.awaits) {
            (true, _) => Outcome::Done,
            (false, Some(_)) => Outcome::Waiting,
            (false, None) => Outcome::Failed,
        })
    }

    /// Gives the runs that waited for a request the end that it came to. `report` begins with the call that waited.
    pub(crate) fn answered(&self, request: &str, report: &Report) -> Result<()> {
        for mut run in self.select("data ->> 'awaits' = ?", [request])? {
            run.outcome = self.outcome(request, &mut run, report)?;
            run.calls.truncate(run.calls.len() - usize::from(!report.calls.is_empty() && !run.calls.is_empty()));
            run.calls.extend(report.calls.iter().cloned());
            self.store(&Run { output: clip(&report.output, MAX_MESSAGE_CHARS).into(), ..run })?;
        }
        Ok(())
    }

    fn end(&self, tx: &Connection, run: Run, outcome: Outcome, Report { ok, output, calls }: Report) -> Result<()> {
        let (task, from) = (run.task(), origin(run.job.as_deref()).to_string());
        let previous = self.select("origin = ? AND ended NOTNULL ORDER BY number DESC LIMIT 1", [&from])?.pop();
        let was_failing =
            previous.is_some_and(|previous| !matches!(previous.outcome, Outcome::Done | Outcome::Waiting));
        let (ended, short) = (Some(self.clock.now()), clip(&output, MOST_EVENT_CHARS).into_owned());
        let run = Run { outcome, ended, calls, output: clip(&output, MAX_MESSAGE_CHARS).into(), ..run };
        self.store(&run)?;
        self.crab.runtime.tasks.end(&task, serde_json::json!(outcome).as_str().unwrap_or_default())?;
        self.crab.runtime.tasks.discard_state(&task)?;
        self.crab.report_change(tx, &task)?;
        self.journal.log(Event::JobEnd { job: run.job.clone(), run: run.id, ok, output: short.clone() })?;
        if let Some(job) = run.job.as_deref().and_then(|id| self.crab.jobs().get(id).ok()) {
            let has_own_words =
                run.action.needs_model() || matches!(run.action, Action::Remind { .. } | Action::Claude { .. });
            match (ok, was_failing) {
                // The request has been put to the owner already.
                _ if outcome == Outcome::Waiting => {}
                (false, false) => self.crab.assignments().tell_owner(&format!(
                    "The job `{}` {}: {}",
                    job.id,
                    if outcome == Outcome::Interrupted { "was cut short" } else { "failed" },
                    one_line(&short, 400)
                ))?,
                (true, _) if job.tell && !has_own_words && !short.trim().is_empty() => {
                    self.crab.assignments().tell_owner(&short)?
                }
                (true, true) => {
                    self.journal.log(Event::Notice { text: format!("the job `{}` works again", job.id) })?
                }
                _ => {}
            }
            if job.state == JobState::Finished {
                jobs::tidy(tx)?;
            }
        }
        let old = "kind = 'job' AND origin = ? AND ended NOTNULL ORDER BY number DESC LIMIT -1 OFFSET ?";
        Ok(self.crab.runtime.tasks.delete(old, (from, RUNS_KEPT))?)
    }

    fn queue(&self, tx: &Connection, job: Option<String>, action: Action, due: Timestamp, missed: u32) -> Result<Run> {
        if job.is_none() {
            super::check_room(tx, "tasks WHERE kind = 'job' AND ended IS NULL", MOST_QUEUED, "runs waiting")?;
        }
        let (id, outcome) = (Slot::JobRuns.get::<u64>(tx)? + 1, Outcome::Queued);
        Slot::JobRuns.set(tx, &id)?;
        let (origin, (output, calls)) = (origin(job.as_deref()), Default::default());
        let run = Run {
            id,
            job,
            action,
            due,
            started: None,
            ended: None,
            missed,
            outcome,
            output,
            calls,
            expected: None,
            awaits: None,
        };
        self.crab
            .runtime
            .tasks
            .start(NewTask { id: &run.task(), kind: pagu_runtime::Kind::Job, origin: &origin }, &run)?;
        Ok(run)
    }

    fn store(&self, run: &Run) -> Result<()> {
        Ok(self.crab.runtime.tasks.update(&run.task(), run)?)
    }
}

fn assign(tx: &Connection, run: &Run, skill: &str, text: &str) -> Result<()> {
    let prompt = fill(include_str!("../../prompts/routine.md"), &[("skill", skill), ("text", text)]);
    // Even one that the owner starts by hand is nobody's talk, and keeps out of their share of the budget.
    let from = Origin::Schedule(run.job.clone().unwrap_or("by hand".into()));
    assignment::add(tx, &prompt, "routine", None, Kind::Run(run.id), from).map(drop)
}
