//! Briefs: a few lines for a phone, made from the journal with no model call.

use jiff::{SignedDuration, Timestamp};
use pagu_llm::Meter;
use pagu_protocol::text::{dollars, one_line};
use pagu_store::Db;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Journal;
use crate::{Action, Crab, Job, NewJob, Result, Step};
use pagu_config::Config;
use pagu_protocol::Clock;

const LINE_CHARS: usize = 110;
const SESSIONS_READ: u32 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BriefKind {
    Now,
    Morning,
    Evening,
    Weekly,
}

impl BriefKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Now => "now",
            Self::Morning => "morning",
            Self::Evening => "evening",
            Self::Weekly => "weekly",
        }
    }

    fn usual_schedule(self) -> &'static str {
        match self {
            Self::Morning | Self::Now => "0 8 * * *",
            Self::Evening => "0 20 * * *",
            Self::Weekly => "0 18 * * 0",
        }
    }
}

/// Summaries of a day or a week, made from the journal.
#[derive(Clone, Copy)]
pub struct Briefs<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) db: &'a Db,
    pub(crate) journal: &'a Journal,
    pub(crate) clock: &'a dyn Clock,
    pub(crate) config: &'a Config,
}

impl Briefs<'_> {
    /// At most ten short lines.
    pub fn write(&self, kind: BriefKind) -> Result<String> {
        let (now, days) = (self.clock.now(), if kind == BriefKind::Weekly { 7 } else { 1 });
        let since = match kind {
            BriefKind::Weekly | BriefKind::Morning => now - SignedDuration::from_hours(24 * i64::from(days)),
            _ => self.clock.local().start_of_day().map_or(now, |midnight| midnight.timestamp()),
        };
        let digest = self.crab.digest(self.seq_before(since)?)?;
        let status = self.crab.status()?;
        let sessions = self.crab.sessions().list(SESSIONS_READ)?;
        let done = sessions.iter().filter(|session| session.closed >= Some(since)).map(|session| session.summary());
        let open = sessions.first().filter(|session| session.closed.is_none()).map(|session| session.task.clone());
        let jobs = self.crab.jobs().list()?;
        let queued = self.crab.sessions().queued_tasks()?.into_iter().map(|task| task.text);
        let trouble = status.problem.or((digest.errors > 0).then(|| format!("{} errors in the feed", digest.errors)));

        let title = if kind == BriefKind::Now { "brief".into() } else { format!("{} brief", kind.name()) };
        let heading = format!("{}'s {title}, {}", self.crab.identity.name, self.clock.local().strftime("%a %-d %b"));
        let looks_back = kind != BriefKind::Morning;
        let lines = [
            ("Trouble", trouble.into_iter().chain(status.paused.then(|| "paused".into())).collect()),
            (
                "Working on",
                open.or(Some(self.crab.prompts().focus()).filter(|focus| !focus.is_empty())).into_iter().collect(),
            ),
            ("Done", done.collect()),
            ("Wrote", digest.files),
            ("Realised", if looks_back { digest.insights } else { Vec::new() }),
            ("Next", queued.collect()),
            ("Coming up", self.coming_up(&jobs)),
            ("Your decision", self.crab.waiting()?.into_iter().map(|it| format!("{} {}", it.id, it.title)).collect()),
            (if days == 1 { "Spent today" } else { "Spent this week" }, vec![self.spent(days)?]),
        ];
        let lines = lines.into_iter().filter_map(|(label, items): (_, Vec<String>)| {
            let more = if items.len() > 1 { format!(" (+{} more)", items.len() - 1) } else { String::new() };
            Some(format!("\n{label}: {}{more}", one_line(items.first()?, LINE_CHARS)))
        });
        Ok(heading + &lines.collect::<String>())
    }

    /// Makes a brief a job, in place of any earlier one. Without `schedule` it comes at its usual time.
    pub fn schedule(&self, kind: BriefKind, schedule: Option<&str>) -> Result<Job> {
        let id = format!("{}-brief", kind.name());
        let action = Action::Tool(Step { tool: "brief".into(), args: kind.name().into() });
        let job = NewJob::new(schedule.unwrap_or(kind.usual_schedule()), action);
        self.journal.change(|_| {
            if self.crab.jobs().get(&id).is_ok() {
                self.crab.jobs().remove(&id)?;
            }
            self.crab.jobs().add(NewJob { id: Some(id.clone()), tell: true, ..job })
        })
    }

    fn coming_up(&self, jobs: &[Job]) -> Vec<String> {
        let soon = self.clock.now() + SignedDuration::from_hours(24);
        let is_brief = |job: &Job| matches!(&job.action, Action::Tool(step) if step.tool == "brief");
        let mut due: Vec<_> =
            jobs.iter().filter(|job| !is_brief(job)).filter_map(|job| Some((job.next?, job))).collect();
        due.retain(|(next, _)| *next < soon);
        due.sort_by_key(|(next, _)| *next);
        let time = |next: Timestamp| self.clock.zone().to_datetime(next).strftime("%H:%M").to_string();
        due.into_iter().map(|(next, job)| format!("{} {}", time(next), job.action)).collect()
    }

    /// The last event before `time`. It searches from the end, so its cost follows the period and not the journal.
    fn seq_before(&self, time: Timestamp) -> Result<u64> {
        let query = "SELECT coalesce((SELECT seq FROM events WHERE at < ? ORDER BY seq DESC LIMIT 1), 0)";
        Ok(self.db.read(|tx| tx.query_row(query, [time.as_millisecond()], |row| row.get::<_, i64>(0)))? as u64)
    }

    fn spent(&self, days: u32) -> Result<String> {
        let mut rows = Meter::open(Db::open(&self.config.home.database())?, self.crab.clock.clone())?.history(days)?;
        rows.retain(|row| row.crab.as_deref() == Some(&self.crab.identity.id));
        let usd = dollars(rows.iter().filter_map(|row| row.usd).fold(0.0, |sum, usd| sum + usd));
        Ok(match rows.iter().filter(|row| row.usd.is_none()).map(|row| row.tokens).sum() {
            0_u64 => usd,
            tokens => format!("{tokens} tokens of unknown price"),
        })
    }
}
