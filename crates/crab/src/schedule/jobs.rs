//! Jobs: an action and its schedule.

use jiff::{SignedDuration, Timestamp};
use pagu_protocol::{Event, JobState, text::one_line};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::{
    Action, Schedule, assignment, check_name, check_room, expected::Expected, invalid, missing, rows, time_zone,
};
use crate::Journal;
use crate::{Crab, Result, journal::Slot};
use pagu_protocol::Clock;
use pagu_store::Db;

const MOST_JOBS: u32 = 500;
const MOST_OWN_JOBS: u32 = 50;
const MOST_MODEL_BYTES: usize = 400;
const FINISHED_KEPT: u32 = 30;
const SHORTEST_OWN_INTERVAL: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    #[default]
    Owner,
    Crab,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewJob {
    /// `job-N` when absent.
    pub id: Option<String>,
    pub schedule: String,
    /// An IANA name. When absent, the owner's zone.
    pub zone: Option<String>,
    pub action: Action,
    /// Whether the output of a tool or workflow is said to the owner.
    #[serde(default)]
    pub tell: bool,
    /// For a routine, a model in place of the usual one.
    pub model: Option<String>,
    /// A file that each run must write or change, or else it has failed. `{date}` stands for the day.
    pub expect: Option<String>,
    #[serde(skip)]
    pub author: Author,
    /// It waits for the owner's yes. A crab's recurring routine always does.
    #[serde(default)]
    pub pending: bool,
}

impl NewJob {
    /// The owner's job.
    pub fn new(schedule: impl Into<String>, action: Action) -> Self {
        let (schedule, author) = (schedule.into(), Author::Owner);
        Self { id: None, schedule, zone: None, action, tell: false, model: None, expect: None, author, pending: false }
    }
}

/// What is to change in a job. An empty `zone`, `model` or `expect` takes that away.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobEdit {
    pub schedule: Option<String>,
    pub zone: Option<String>,
    pub action: Option<Action>,
    pub tell: Option<bool>,
    pub model: Option<String>,
    pub expect: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub id: String,
    pub schedule: String,
    pub zone: Option<String>,
    pub action: Action,
    pub tell: bool,
    pub model: Option<String>,
    pub expect: Option<String>,
    pub author: Author,
    pub state: JobState,
    /// Set while it is active.
    pub next: Option<Timestamp>,
}

/// What is to be done, and when.
#[derive(Clone, Copy)]
pub struct Jobs<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) db: &'a Db,
    pub(crate) journal: &'a Journal,
    pub(crate) clock: &'a dyn Clock,
}

impl Jobs<'_> {
    /// On disk when this returns, and a running driver has been told.
    /// [`Actions::check`](crate::Actions::check) catches slips first.
    pub fn add(&self, new: NewJob) -> Result<Job> {
        let NewJob { id, schedule, zone, action, tell, model, expect, author, pending } = new;
        id.as_deref().map(|id| check_name("job", id)).transpose()?;
        let mut job = Job {
            id: String::new(),
            schedule,
            zone,
            action,
            tell,
            model,
            expect,
            author,
            state: JobState::Active,
            next: None,
        };
        self.check(&job)?;
        // Read first, or "in 1s" could be over by the time that it is understood.
        let (now, schedule) = (self.clock.now(), self.schedule_of(&job)?);
        let first = schedule.after(now).ok_or_else(|| schedule.never())?;
        let is_own = author == Author::Crab;
        if is_own && schedule.after(first).is_some_and(|second| second < first + SHORTEST_OWN_INTERVAL) {
            return invalid("a crab's own job runs at most once a minute");
        }
        job.schedule = schedule.text().into();
        job.next = Some(first);
        if pending || is_own && schedule.recurs() && job.action.needs_model() {
            (job.state, job.next) = (JobState::Pending, None);
        }
        self.journal.change(|tx| {
            self.follow_zone()?;
            let standing = "jobs WHERE data ->> 'state' != 'finished'";
            check_room(tx, standing, MOST_JOBS, "jobs")?;
            if is_own {
                check_room(
                    tx,
                    &format!("{standing} AND data ->> 'author' = 'crab'"),
                    MOST_OWN_JOBS,
                    "jobs of its own",
                )?;
            }
            job.id = self.free_id(tx, id)?;
            tx.execute("INSERT INTO jobs (id, data) VALUES (?, '{}')", [&job.id])?;
            self.changed(tx, &job)?;
            if job.state == JobState::Pending {
                self.crab.put_to_owner(self.crab.waiting_job(job.clone()))?;
            }
            Ok(job)
        })
    }

    /// Changes a job in place, so that it keeps its name and its history. A new action makes it the owner's.
    pub fn edit(&self, id: &str, edit: JobEdit) -> Result<Job> {
        let JobEdit { schedule, zone, action, tell, model, expect } = edit;
        let or = |new: Option<String>, old| new.map_or(old, |new| Some(new).filter(|new| !new.trim().is_empty()));
        self.journal.change(|tx| {
            let old = self.get(id)?;
            let action = action.unwrap_or(old.action.clone());
            let mut job = Job {
                schedule: schedule.unwrap_or(old.schedule.clone()),
                zone: or(zone, old.zone.clone()),
                author: if action == old.action { old.author } else { Author::Owner },
                tell: tell.unwrap_or(old.tell),
                model: or(model, old.model.clone().filter(|_| action.is_routine())),
                expect: or(expect, old.expect.clone()),
                action,
                ..old.clone()
            };
            self.check(&job)?;
            let (now, schedule) = (self.clock.now(), self.schedule_of(&job)?);
            job.schedule = schedule.text().into();
            if (&job.schedule, &job.zone) != (&old.schedule, &old.zone) {
                let next = schedule.after(now).ok_or_else(|| schedule.never())?;
                if matches!(job.state, JobState::Active | JobState::Finished) {
                    (job.state, job.next) = (JobState::Active, Some(next));
                }
            }
            self.changed(tx, &job).map(|()| job)
        })
    }

    fn check(&self, job: &Job) -> Result<()> {
        let is_wrong = |name: &String| !job.action.is_routine() || !(1..=MOST_MODEL_BYTES).contains(&name.trim().len());
        if job.model.as_ref().is_some_and(is_wrong) {
            return invalid(format!("only a routine has a model, named in 1 to {MOST_MODEL_BYTES} bytes"));
        }
        job.expect.as_deref().map(Expected::check).transpose()?;
        job.action.check_size()?;
        if matches!(job.action, Action::Claude { .. }) {
            self.crab.claude_code().project(job.author)?;
        }
        Ok(())
    }

    /// When it runs, in words.
    pub fn words(&self, job: &Job) -> String {
        let words = self.schedule_of(job).map_or(job.schedule.clone(), |schedule| schedule.words());
        job.zone.as_ref().map_or(words.clone(), |zone| format!("{words} ({zone})"))
    }

    /// Moves the times that were worked out before the owner changed their zone.
    pub fn follow_zone(&self) -> Result<()> {
        let (zone, now) = (self.clock.zone().iana_name().unwrap_or_default().to_owned(), self.clock.now());
        if self.db.read(|tx| Slot::JobZone.get::<String>(tx))? == zone {
            return Ok(());
        }
        self.journal.commit(|tx| {
            for job in self.list()?.into_iter().filter(|job| job.zone.is_none() && job.next > Some(now)) {
                if let Some(schedule) = self.schedule_of(&job).ok().filter(Schedule::is_local) {
                    store(tx, &Job { next: schedule.after(now).or(job.next), ..job })?;
                }
            }
            Slot::JobZone.set(tx, &zone)
        })
    }

    fn free_id(&self, tx: &Connection, wanted: Option<String>) -> Result<String> {
        let Some(id) = wanted else {
            let query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'jobs'";
            let made: i64 = tx.query_row(query, [], |row| row.get(0))?;
            let mut ids = (made + 1..).map(|number| format!("job-{number}"));
            return Ok(ids.find(|id| self.get(id).is_err()).unwrap_or_default());
        };
        match self.get(&id) {
            Ok(old) if old.state == JobState::Finished => erase(tx, &old.id).map(|()| id),
            Ok(_) => invalid(format!("there is already a job `{id}`. Remove it, or choose another name")),
            Err(_) => Ok(id),
        }
    }

    /// In the order in which they were added.
    pub fn list(&self) -> Result<Vec<Job>> {
        self.db.read(|tx| rows(tx, "SELECT data FROM jobs ORDER BY number", []))
    }

    pub fn get(&self, id: &str) -> Result<Job> {
        let mut found = self.db.read(|tx| rows(tx, "SELECT data FROM jobs WHERE id = ?", [id]))?;
        found.pop().ok_or_else(|| missing("job", id))
    }

    /// The owner's yes to a pending job.
    pub fn approve(&self, id: &str) -> Result<Job> {
        self.move_job(id, JobState::Pending, JobState::Active)
    }

    /// The owner's no to a pending job, which removes it.
    pub fn refuse(&self, id: &str) -> Result<Job> {
        self.move_job(id, JobState::Pending, JobState::Removed)
    }

    pub fn pause(&self, id: &str) -> Result<Job> {
        self.move_job(id, JobState::Active, JobState::Paused)
    }

    /// What it missed while it was paused is not made up for.
    pub fn resume(&self, id: &str) -> Result<Job> {
        self.move_job(id, JobState::Paused, JobState::Active)
    }

    /// Its history goes with it; the journal keeps its events.
    pub fn remove(&self, id: &str) -> Result<Job> {
        self.journal.change(|_| self.move_job(id, self.get(id)?.state, JobState::Removed))
    }

    fn move_job(&self, id: &str, from: JobState, state: JobState) -> Result<Job> {
        self.journal.change(|tx| {
            let (job, now) = (self.get(id)?, self.clock.now());
            if job.state == state {
                return Ok(job);
            }
            if job.state != from {
                return invalid(format!("the job `{}` is {}, not {}", job.id, job.state.name(), from.name()));
            }
            // A single time that has passed meanwhile is now.
            let next = if state == JobState::Active { self.schedule_of(&job)?.after(now).or(Some(now)) } else { None };
            let job = Job { state, next, ..job };
            self.changed(tx, &job)?;
            if state == JobState::Removed {
                erase(tx, &job.id)?;
            }
            Ok(job)
        })
    }

    fn changed(&self, tx: &Connection, job: &Job) -> Result<()> {
        store(tx, job)?;
        let what = one_line(&job.action.to_string(), 200);
        let text = format!("the job `{}` is {} ({}, {what})", job.id, job.state.name(), self.words(job));
        self.journal.log(Event::JobChanged { job: job.id.clone(), state: job.state, text })
    }

    pub(crate) fn schedule_of(&self, job: &Job) -> Result<Schedule> {
        let zone = job.zone.as_deref().map_or_else(|| Ok(self.clock.zone()), time_zone)?;
        Schedule::parse(&job.schedule, zone, self.clock.now())
    }
}

pub(crate) fn store(tx: &Connection, job: &Job) -> Result<()> {
    let due = job.next.map(|next| next.as_millisecond());
    tx.prepare_cached("UPDATE jobs SET due = ?, data = ? WHERE id = ?")?.execute((
        due,
        serde_json::to_string(job)?,
        &job.id,
    ))?;
    Ok(())
}

/// Forgets all but the latest one-off jobs that have had their run.
pub(super) fn tidy(tx: &Connection) -> Result<()> {
    let query = "SELECT data FROM jobs WHERE data ->> 'state' = 'finished'
                 AND 'schedule:' || id NOT IN (SELECT origin FROM tasks WHERE kind = 'job' AND ended IS NULL)
                 ORDER BY (SELECT max(tasks.number) FROM tasks WHERE kind = 'job' AND origin = 'schedule:' || jobs.id) DESC
                 LIMIT -1 OFFSET ?";
    rows::<Job>(tx, query, [FINISHED_KEPT])?.iter().try_for_each(|job| erase(tx, &job.id))
}

fn erase(tx: &Connection, id: &str) -> Result<()> {
    assignment::withdraw(tx, id)?;
    tx.execute("DELETE FROM tasks WHERE kind = 'job' AND origin = 'schedule:' || ?", [id])?;
    Ok(tx.execute("DELETE FROM jobs WHERE id = ?", [id]).map(drop)?)
}
