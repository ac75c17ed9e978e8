//! Work sessions: one task at a time, from the owner's queue to a numbered report.

use jiff::{SignedDuration, Timestamp};
use pagu_memory::{NewMemory, Source};
use pagu_protocol::{Activity, Event, Trigger, Usage, text::one_line};
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{first, number_in};
use crate::Journal;
use crate::{
    Crab, Error, Result, journal,
    prompt::{fill, fit},
    schedule::{check_room, rows},
};
use pagu_config::Config;
use pagu_protocol::Clock;
use pagu_store::Db;

pub(crate) const PURPOSE: &str = "session";
const MOST_QUEUED: u32 = 200;
const MOST_TASK_CHARS: usize = 8_000;
const MOST_LINES: usize = 200;
const MOST_LESSONS: usize = 6;
const LINE_CHARS: usize = 500;
const LESSON_IMPORTANCE: u8 = 7;
/// Midnight closes a session only after this much quiet.
const LULL: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueuedTask {
    pub number: u32,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SessionStatus {
    #[default]
    Completed,
    Partial,
    Blocked,
    /// The owner no longer wants it.
    #[schemars(skip)]
    Cancelled,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Closing {
    pub status: SessionStatus,
    /// What is worth knowing next time.
    pub lessons: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    /// `S-001`.
    pub id: String,
    pub task: String,
    pub plan: Vec<String>,
    pub progress: Vec<(Timestamp, String)>,
    pub changed: Vec<String>,
    /// Of the session's own cycles and the owner's. Work by the clock is not the session's.
    pub usage: Usage,
    pub started: Timestamp,
    pub closing: Option<Closing>,
    pub closed: Option<Timestamp>,
    /// `owner`, `crab` or `auto`.
    pub closed_by: String,
    /// The last time that the session moved.
    touched: Timestamp,
    /// The journal is taken in up to here.
    seq: u64,
    /// Whether the cycle that the journal is in counts, and whether it has used a tool.
    in_cycle: Option<bool>,
    /// Its last cycle did something, so another may be worth its cost.
    is_moving: bool,
    /// Cycles since the owner last spoke.
    cycles: u32,
    /// The owner or another agent does the work, and the crab only keeps its record.
    is_hosted: bool,
}

/// Pieces of work for the owner, and the queue of them.
#[derive(Clone, Copy)]
pub struct Sessions<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) db: &'a Db,
    pub(crate) journal: &'a Journal,
    pub(crate) clock: &'a dyn Clock,
    pub(crate) config: &'a Config,
}

impl Sessions<'_> {
    /// Adds a task. The crab opens a session on it as soon as it has no other.
    pub fn queue_task(&self, text: &str) -> Result<QueuedTask> {
        let text = checked_task(text)?;
        self.journal.change(|tx| {
            check_room(tx, "session_queue", MOST_QUEUED, "queued tasks")?;
            let number =
                tx.query_row("INSERT INTO session_queue (text) VALUES (?) RETURNING number", [text], |row| row.get(0))?;
            self.journal.log(Event::Notice { text: format!("task {number} is queued: {}", one_line(text, 200)) })?;
            Ok(QueuedTask { number, text: text.into() })
        })
    }

    /// Opens a session at once, for work that the owner or another agent does.
    pub fn host(&self, task: &str) -> Result<Session> {
        let task = checked_task(task)?;
        self.journal.change(|tx| {
            if let Some(open) = self.open()? {
                return Err(Error::Invalid(format!("{}. `pagu session close` closes it", open.summary())));
            }
            let session = Session { is_hosted: true, ..self.begin(tx, task.into())? };
            self.keep(tx, &session).map(|()| session)
        })
    }

    /// Adds another agent's turn to the open session, if that is one that the crab only keeps the record of.
    pub fn count_hosted_turn(&self, usage: Usage, changed: &[String]) -> Result<()> {
        self.journal.change(|tx| {
            let Some(mut session) = self.open()?.filter(|session| session.is_hosted) else { return Ok(()) };
            session.usage += usage;
            session.touched = self.clock.now();
            for path in changed {
                if !session.changed.contains(path) && session.changed.len() < MOST_LINES {
                    session.changed.push(path.clone());
                }
            }
            self.keep(tx, &session)
        })
    }

    /// Takes in a session from an earlier life. If it is open, the crab keeps its record and does not carry it on.
    pub fn adopt(&self, mut session: Session) -> Result<()> {
        self.journal.change(|tx| {
            let (number, latest) = (number_in(&session.id), self.list(1)?.pop());
            let is_its_end = |old: &Session| old.is_hosted && old.task == session.task && session.closed.is_some();
            let is_free = match latest {
                Some(latest) if latest.closed.is_none() => number <= number_in(&latest.id) && session.closed.is_some(),
                latest => session.closed.is_some() || latest.is_none_or(|latest| number > number_in(&latest.id)),
            };
            if number == 0 || !is_free || self.get(&session.id).is_ok_and(|old| !is_its_end(&old)) {
                return Err(Error::Invalid("the crab has a session of that number, or another one open".into()));
            }
            session.progress.drain(..session.progress.len().saturating_sub(MOST_LINES));
            (session.touched, session.seq, session.is_hosted) = (self.clock.now(), journal::last_seq(tx)?, true);
            self.keep(tx, &session)
        })
    }

    pub fn queued_tasks(&self) -> Result<Vec<QueuedTask>> {
        self.db.read(|tx| {
            rows(tx, "SELECT json_object('number', number, 'text', text) FROM session_queue ORDER BY number", [])
        })
    }

    pub fn drop_task(&self, number: u32) -> Result<()> {
        self.journal.change(|tx| match tx.execute("DELETE FROM session_queue WHERE number = ?", [number])? {
            0 => Err(Error::Missing(format!("no task {number} is queued"))),
            _ => self.journal.log(Event::Notice { text: format!("task {number} is dropped") }),
        })
    }

    /// The newest `limit` sessions, newest first. Only the first can be open.
    pub fn list(&self, limit: u32) -> Result<Vec<Session>> {
        self.db.read(|tx| rows(tx, "SELECT data FROM work_sessions ORDER BY number DESC LIMIT ?", [limit]))
    }

    pub fn get(&self, id: &str) -> Result<Session> {
        let found = self.db.read(|tx| first(tx, "SELECT data FROM work_sessions WHERE number = ?", [number_in(id)]))?;
        found.ok_or_else(|| Error::Missing(format!("there is no session `{}`", one_line(id, 40))))
    }

    pub fn open(&self) -> Result<Option<Session>> {
        Ok(self.list(1)?.pop().filter(|session| session.closed.is_none()))
    }

    /// Any number of processes can do this at once, and no line is lost.
    pub fn note_progress(&self, note: Option<&str>, plan: Option<Vec<String>>) -> Result<Session> {
        self.edit(|session| {
            session.touched = self.clock.now();
            note.inspect(|note| session.note(session.touched, note));
            session.plan = plan.map_or(std::mem::take(&mut session.plan), |plan| lines(&plan, MOST_LINES));
            Ok(())
        })
    }

    pub fn close(&self, closing: Closing) -> Result<Session> {
        self.close_named(None, closing)
    }

    /// With an `id`, it refuses to close a session that has opened in the place of that one.
    pub fn close_named(&self, id: Option<&str>, closing: Closing) -> Result<Session> {
        self.edit(|session| match id.filter(|id| number_in(id) != number_in(&session.id)) {
            Some(id) => Err(Error::Invalid(format!("{} is not the open session", one_line(id, 40)))),
            None => self.close_as(session, closing, "owner"),
        })
    }

    /// Whether the cycle under way is a session's.
    pub fn is_at_work(&self) -> Result<bool> {
        let assignment = self.crab.open_cycle()?.and_then(|cycle| cycle.assignment);
        Ok(assignment.is_some_and(|assignment| assignment.purpose == PURPOSE))
    }

    pub(crate) fn waits_for_owner(&self, tx: &Connection) -> Result<bool> {
        let Some(mut session) = self.open()?.filter(|session| !session.is_hosted) else { return Ok(false) };
        session.take_in(tx)?;
        let goes_on = session.is_moving && session.cycles < self.config.duty.session_cycles;
        Ok(!goes_on && session.in_cycle.is_none() && !crate::schedule::is_waiting(tx, PURPOSE)?)
    }

    /// The report waits for the end of the cycle, so that it holds that cycle's cost and answer.
    pub(crate) fn close_after_cycle(&self, closing: Closing) -> Result<()> {
        self.edit(|session| {
            session.closing = Some(closing);
            Ok(())
        })
        .map(drop)
    }

    fn edit(&self, edit: impl FnOnce(&mut Session) -> Result<()>) -> Result<Session> {
        self.journal.change(|tx| {
            let none = || {
                Error::Missing(
                    "no work session is open. `pagu session open TASK` opens one now, and `start` queues one".into(),
                )
            };
            let mut session = self.open()?.ok_or_else(none)?;
            session.take_in(tx)?;
            edit(&mut session)?;
            self.keep(tx, &session).map(|()| session)
        })
    }

    /// Opens, carries on or closes the session, and says when it would close by itself.
    pub(crate) fn tick(&self) -> Result<Option<Timestamp>> {
        if self.open()?.is_none() && self.queued_tasks()?.is_empty() || self.crab.open_cycle()?.is_some() {
            return Ok(None);
        }
        self.journal.commit(|tx| {
            loop {
                let before = self.open()?;
                let Some(mut session) = before.clone().map_or_else(|| self.open_next(tx), |open| Ok(Some(open)))?
                else {
                    return Ok(None);
                };
                session.take_in(tx)?;
                let is_assigned = crate::schedule::is_waiting(tx, PURPOSE)?;
                let deadline = self.deadline(&session);
                if let Some(closing) = session.closing.clone() {
                    self.close_as(&mut session, closing, "crab")?;
                } else if !is_assigned
                    && !session.is_hosted
                    && session.is_moving
                    && session.cycles < self.config.duty.session_cycles
                {
                    (session.is_moving, session.cycles) = (false, session.cycles + 1);
                    let work =
                        fill(include_str!("../../prompts/session.md"), &[("session", fit(&session.outline(), 12_000))]);
                    self.crab.assignments().add(&work, PURPOSE, None)?;
                } else if !is_assigned && self.clock.now() >= deadline {
                    self.close_as(
                        &mut session,
                        Closing { status: SessionStatus::Partial, lessons: Vec::new() },
                        "auto",
                    )?;
                }
                if before.as_ref() != Some(&session) {
                    self.keep(tx, &session)?;
                }
                if session.closed.is_none() {
                    return Ok(Some(deadline).filter(|deadline| *deadline > self.clock.now()));
                }
            }
        })
    }

    fn open_next(&self, tx: &Connection) -> Result<Option<Session>> {
        let Some(QueuedTask { number, text: task }) = self.queued_tasks()?.into_iter().next() else { return Ok(None) };
        tx.execute("DELETE FROM session_queue WHERE number = ?", [number])?;
        self.begin(tx, task).map(Some)
    }

    fn begin(&self, tx: &Connection, task: String) -> Result<Session> {
        let id = format!("S-{:03}", self.list(1)?.pop().map_or(0, |last| number_in(&last.id)) + 1);
        self.journal.log(Event::Notice { text: format!("session {id} is open: {}", one_line(&task, 200)) })?;
        let (now, seq) = (self.clock.now(), journal::last_seq(tx)?);
        Ok(Session { id, task, started: now, touched: now, seq, is_moving: true, ..Session::default() })
    }

    fn deadline(&self, session: &Session) -> Timestamp {
        let zone = self.clock.zone();
        let midnight =
            zone.to_datetime(session.touched).date().tomorrow().and_then(|day| zone.to_timestamp(day.into()));
        let midnight = midnight.unwrap_or(Timestamp::MAX).max(session.touched + LULL);
        midnight.min(session.touched + self.config.duty.session_idle.0)
    }

    fn close_as(&self, session: &mut Session, mut closing: Closing, by: &str) -> Result<()> {
        closing.lessons = lines(&closing.lessons, MOST_LESSONS);
        for lesson in &closing.lessons {
            let source = if by == "owner" { Source::Owner } else { Source::Thought };
            let (content, kind, importance) = (lesson.clone(), "lesson".into(), LESSON_IMPORTANCE);
            self.crab.vault.add(NewMemory { content, kind, source, importance, ..NewMemory::default() })?;
        }
        (session.closing, session.closed, session.closed_by) = (Some(closing), Some(self.clock.now()), by.into());
        self.db.write(|tx| tx.execute("DELETE FROM assignments WHERE waiting ->> 'purpose' = ?", [PURPOSE]))?;
        self.journal.log(Event::Notice { text: format!("session {}", session.summary()) })
    }

    fn keep(&self, tx: &Connection, session: &Session) -> Result<()> {
        tx.execute(
            "REPLACE INTO work_sessions VALUES (?, ?)",
            (number_in(&session.id), serde_json::to_string(session)?),
        )?;
        self.write_files(session)
    }
}

impl Session {
    fn note(&mut self, at: Timestamp, text: &str) {
        self.progress.extend(Some((at, one_line(text, LINE_CHARS))).filter(|(_, line)| !line.is_empty()));
        self.progress.drain(..self.progress.len().saturating_sub(MOST_LINES));
    }

    /// Reads on in the journal, so that cost and changed files are pagu's record and not the model's claim.
    fn take_in(&mut self, tx: &Connection) -> Result<()> {
        let query = "WHERE seq > ? AND type IN ('cycle_start', 'tool_call', 'wrote', 'said', 'cycle_end') ORDER BY seq";
        for entry in journal::select(tx, query, [journal::sql(self.seq)])? {
            self.seq = entry.seq;
            match (entry.event, self.in_cycle) {
                // A job runs beside the cycles.
                _ if entry.task.is_some_and(|task| !task.starts_with("cycle")) => {}
                (Event::CycleStart { trigger, mood, .. }, _) => {
                    let is_owners = matches!(trigger, Trigger::Message | Trigger::File);
                    self.in_cycle = (is_owners || mood.as_deref() == Some(PURPOSE)).then_some(false);
                    self.cycles = if is_owners { 0 } else { self.cycles };
                }
                (Event::ToolCall { activity, .. }, Some(_)) if activity != Activity::Talking => {
                    self.in_cycle = Some(true)
                }
                (Event::Wrote { path }, Some(_))
                    if !self.changed.contains(&path) && self.changed.len() < MOST_LINES =>
                {
                    self.changed.push(path);
                }
                (Event::Said { text, .. }, Some(_)) => self.note(entry.at, &text),
                (Event::CycleEnd { usage, stopped, .. }, Some(has_worked)) => {
                    self.usage += usage;
                    (self.touched, self.is_moving, self.in_cycle) = (entry.at, has_worked && !stopped, None);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn checked_task(text: &str) -> Result<&str> {
    let text = Some(text.trim()).filter(|text| (1..=MOST_TASK_CHARS).contains(&text.chars().count()));
    text.ok_or_else(|| Error::Invalid(format!("a task is 1 to {MOST_TASK_CHARS} characters")))
}

fn lines(texts: &[String], most: usize) -> Vec<String> {
    texts.iter().map(|text| one_line(text, LINE_CHARS)).filter(|line| !line.is_empty()).take(most).collect()
}
