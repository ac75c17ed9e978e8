//! Briefs: a few lines for a phone, made from the journal with no model call.

use jiff::{SignedDuration, Timestamp};
use pagu_llm::Meter;
use pagu_protocol::text::{dollars, one_line};
use pagu_store::Db;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Journal;
use crate::{Action, Crab, Job, NewJob, Project, ProjectState, Result, RevisionKind, Step};
use pagu_config::Config;
use pagu_protocol::Clock;

const LINE_CHARS: usize = 200;
/// Alerts, findings and changes are what a brief is read for, so it gives several of each, and at more length.
const TOLD: usize = 4;
const NEWS_CHARS: usize = 400;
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

    fn job_id(self) -> String {
        format!("{}-brief", self.name())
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
    /// What needs the owner, what was learned, what changed and what it cost. With none of that, one line.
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
        // An owner who wants no model is not told every day that there is none.
        let wants_none = self.config.models.provider == Some(pagu_config::Provider::None);
        let is_waited_for = !wants_none || self.db.read(crate::inbox::newest)? > 0;
        let trouble = status
            .problem
            .filter(|_| is_waited_for)
            .or((digest.errors > 0).then(|| format!("errors in the feed: {}", digest.errors)));

        let title = if kind == BriefKind::Now { "brief".into() } else { format!("{} brief", kind.name()) };
        let heading = format!("{}'s {title}, {}", self.crab.identity.name, self.clock.local().strftime("%a %-d %b"));
        let looks_back = kind != BriefKind::Morning;
        let (learned, changed) = self.library_news(since)?;
        let alerts = self.crab.alerts_since(since.min(now - crate::alerts::SHOWN_FOR))?.into_iter().map(|it| it.text);
        let projects = self.crab.projects().list()?;
        let is_reports = |path: &str| {
            let stem = |path: &str| path.rsplit_once('.').map(|(stem, _)| stem.to_owned());
            projects.iter().any(|project| project.report.as_deref().and_then(stem) == stem(path))
        };
        let under_way = projects.iter().filter(|it| !it.steps.is_empty() && it.state != ProjectState::Stopped);
        let under_way = under_way.map(|it| format!("{} ({})", it.title, it.id));
        let waiting = self.crab.waiting()?.into_iter().map(|it| format!("{} {}", it.id, it.title));
        let lately =
            projects.iter().filter(|it| it.by_owner && it.updated >= since && it.state != ProjectState::Dropped);
        let asks = lately.filter_map(|it| Some(format!("{} ({})", it.assumptions.first()?.question, it.id)));
        let stuck = projects.iter().filter(|it| it.by_owner && it.state != ProjectState::Dropped);
        let stuck = stuck.filter(|it| it.state != ProjectState::Unanswered);
        let stuck = stuck.filter_map(|it| Some(format!("{}: {}", it.id, it.problem.as_ref()?)));
        let lines = [
            ("Alert", TOLD, alerts.collect()),
            ("Trouble", 1, trouble.into_iter().chain(status.paused.then(|| "paused".into())).chain(stuck).collect()),
            ("Your decision", 1, waiting.collect()),
            ("Changed", TOLD, changed),
            ("Learned", TOLD, learned),
            ("Your answer would help", 1, asks.collect()),
            ("Working on", 1, open.into_iter().chain(under_way).collect()),
            ("Done", 1, done.collect()),
            ("Wrote", 1, digest.files.into_iter().filter(|path| !is_reports(path)).collect()),
            ("Realised", 1, if looks_back { digest.insights } else { Vec::new() }),
            ("Next", 1, queued.collect()),
            ("Coming up", 1, self.coming_up(&jobs)),
        ];
        let lines = lines.into_iter().flat_map(|(label, most, items): (_, usize, Vec<String>)| {
            let most = if most > 1 && days > 1 { 2 * most } else { most };
            let (left, chars) = (items.len().saturating_sub(most), if most > 1 { NEWS_CHARS } else { LINE_CHARS });
            let more =
                move |number| if left > 0 && number == most { format!(" (+{left} more)") } else { String::new() };
            items
                .into_iter()
                .zip(1..=most)
                .map(move |(item, at)| format!("\n{label}: {}{}", one_line(&item, chars), more(at)))
        });
        let (lines, when, spent) =
            (lines.collect::<String>(), if days == 1 { "today" } else { "this week" }, self.spent(days)?);
        let lines = lines + &self.crab.question_lines(kind == BriefKind::Morning)?;
        Ok(match lines.is_empty() {
            true => format!("{heading}: nothing new. Spent {when}: {spent}"),
            false => format!("{heading}{lines}\nSpent {when}: {spent}"),
        })
    }

    /// The reports that are new, and the changes to others. A changed conclusion comes first.
    fn library_news(&self, since: Timestamp) -> Result<(Vec<String>, Vec<String>)> {
        let mut revised = self.crab.projects().revised_since(since)?;
        revised.retain(|(project, _)| project.state != ProjectState::Dropped);
        revised.sort_by_key(|(project, it)| {
            (it.conclusion_changed != Some(true), it.kind == RevisionKind::Gone, !project.by_owner)
        });
        let (mut learned, mut changed) = (Vec::new(), Vec::new());
        for (Project { id, title, answer, .. }, revision) in revised {
            let turned = if revision.conclusion_changed == Some(true) { "The conclusion has changed. " } else { "" };
            let (lines, words) = match revision.kind {
                RevisionKind::Edited => continue,
                RevisionKind::Written | RevisionKind::Deepened => (&mut learned, whole_sentences(&answer).into()),
                _ => (&mut changed, format!("{turned}{}", revision.summary)),
            };
            let line = format!("{} ({id}). {words}", one_line(title.trim_end_matches('.'), 80)).replace("? (", " (");
            lines.extend((!lines.contains(&line)).then_some(line));
        }
        Ok((learned, changed))
    }

    /// Makes a brief a job, in place of any earlier one. Without `schedule` it comes at its usual time.
    pub fn schedule(&self, kind: BriefKind, schedule: Option<&str>) -> Result<Job> {
        let id = kind.job_id();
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
        let own = [BriefKind::Now, BriefKind::Morning, BriefKind::Evening, BriefKind::Weekly].map(BriefKind::job_id);
        let mut due: Vec<_> =
            jobs.iter().filter(|job| !own.contains(&job.id)).filter_map(|job| Some((job.next?, job))).collect();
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

/// As many as fit a line beside a title, or the first.
fn whole_sentences(text: &str) -> &str {
    let ends = || text.match_indices(". ").map(|(at, _)| at + 1).chain([text.len()]);
    &text[..ends().take_while(|end| *end <= NEWS_CHARS - 100).last().or(ends().next()).unwrap_or_default()]
}
