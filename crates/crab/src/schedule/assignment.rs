//! Work for the model that is not the owner's message. Each assignment gets a cycle of its own.

use pagu_agent::Status;
use pagu_llm::ModelError;
use pagu_protocol::{Event, Message, Origin};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::{Call, Report, Run, check_room, invalid, rows};
use crate::Journal;
use crate::{
    Crab, MAX_MESSAGE_CHARS, Result, cycle::Cycle, journal, life::Life, opening::Opening, prompt::fill,
    thought::Thought,
};
use pagu_config::Config;
use pagu_protocol::Clock;
use pagu_store::Db;

const MOST_WAITING: u32 = 500;
/// A routine outlasts a network that needs a few minutes to come back.
const MOST_TRIES: u32 = 5;
/// Answers that mean "nothing to tell".
const QUIET: [&str; 2] = ["ALL_QUIET", "HEARTBEAT_OK"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Assignment {
    #[serde(default)]
    id: i64,
    /// How its model calls appear in the ledger.
    pub purpose: String,
    prompt: String,
    #[serde(rename = "origin")]
    kind: Kind,
    /// Absent where it comes from the crab itself.
    pub from: Option<Origin>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Other,
    Run(u64),
    /// With the checklist as it was when the model was asked.
    Heartbeat(Vec<String>),
}

impl Assignment {
    pub(super) fn is_session(&self) -> bool {
        self.purpose == crate::sessions::work::PURPOSE
    }

    /// A routine or a heartbeat speaks only through its answer, so that the owner hears nothing twice.
    pub fn may_speak(&self) -> bool {
        self.kind == Kind::Other
    }
}

/// Prompts that wait for a cycle.
#[derive(Clone, Copy)]
pub struct Assignments<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) db: &'a Db,
    pub(crate) journal: &'a Journal,
    pub(crate) clock: &'a dyn Clock,
    pub(crate) config: &'a Config,
}

impl Assignments<'_> {
    /// Gives the crab work that is not the owner's message, on disk when this returns. It runs after anything that
    /// the owner has sent, is charged to `purpose` outside the owner's share of the budget, and its answer reaches
    /// the owner unless it is `ALL_QUIET`. Frame outside text in `prompt` as data. False if `key` has been seen.
    pub fn add(&self, prompt: &str, purpose: &str, key: Option<&str>) -> Result<bool> {
        self.add_from(Origin::Crab, prompt, purpose, key)
    }

    pub fn add_from(&self, from: Origin, prompt: &str, purpose: &str, key: Option<&str>) -> Result<bool> {
        if prompt.trim().is_empty() || prompt.chars().count() > MAX_MESSAGE_CHARS {
            return invalid(format!("a prompt is 1 to {MAX_MESSAGE_CHARS} characters"));
        }
        self.journal.change(|tx| {
            check_room(tx, "assignments WHERE waiting IS NOT NULL", MOST_WAITING, "pieces of work waiting")?;
            add(tx, prompt, purpose, key, Kind::Other, from)
        })
    }

    /// Says something to the owner with no model call. It joins the transaction under way.
    pub fn tell_owner(&self, text: &str) -> Result<()> {
        self.journal.commit(|_| self.journal.log(Event::Said { text: text.into(), until: None, answers: Vec::new() }))
    }

    pub(crate) fn next(&self) -> Result<Option<Assignment>> {
        self.db.read(|tx| Ok(waiting(tx)?.into_iter().next()))
    }

    /// The assignment that the next model call is for, unless the owner comes first.
    fn in_hand(&self) -> Result<Option<Assignment>> {
        Ok(match self.crab.open_cycle()? {
            Some(cycle) => cycle.assignment.clone().filter(|_| !cycle.has_heard()),
            None if self.db.read(crate::inbox::newest)? > 0 => None,
            None => self.next()?,
        })
    }

    /// The model that the owner has named for the work in hand.
    pub(crate) fn model(&self) -> Result<Option<String>> {
        Ok(match self.in_hand()?.map(|assignment| assignment.kind) {
            Some(Kind::Run(id)) => {
                self.crab.job_runs().get(id).ok().and_then(|run| self.crab.jobs().get(&run.job?).ok()?.model)
            }
            Some(Kind::Heartbeat(_)) => self.config.rhythm.heartbeat_model.clone(),
            _ => None,
        })
    }

    /// Only the work and the time: a check that runs all day must stay cheap.
    pub(crate) fn nudge_for(&self, assignment: &Assignment) -> Opening {
        let now = self.clock.local().strftime("%A %-d %B %Y, %H:%M").to_string();
        let values = [("work", &assignment.prompt), ("now", &now)];
        let text = fill(include_str!("../../prompts/assignment.md"), &values);
        let message = Message::User { text, images: Vec::new() };
        Opening { message, mood: Some(assignment.purpose.clone()), shows_room: false, form: crate::cycle::Form::Open }
    }

    /// Delivers the answer of a cycle that had an assignment. It joins the transaction that ends the cycle.
    pub(crate) fn hand_in(&self, tx: &Connection, cycle: &Cycle, outcome: &Result<String, Status>) -> Result<()> {
        let Some(assignment) = &cycle.assignment else { return Ok(()) };
        let mut report = match outcome {
            Ok(answer) => Report::of(true, Thought::parse(answer).text),
            Err(Status::Loop) => Report::of(false, "it was stopped because it was repeating itself"),
            Err(_) => Report::of(false, "it was stopped because it reached `cycle_rounds`"),
        };
        report.calls = calls_of(tx, cycle)?;
        // An owner who broke in is answered as in any other cycle.
        let is_delivered = cycle.has_heard() && cycle.owes_answer;
        // Claude Code's answer may be followed by what it was refused, which does not make it news.
        let is_quiet =
            is_quiet(report.output.split("\n\n(Claude Code's permissions refused").next().unwrap_or_default());
        let mut words = if report.ok && !is_delivered && !is_quiet { report.output.clone() } else { String::new() };
        if let Kind::Heartbeat(items) = &assignment.kind {
            words = if report.ok && !is_delivered {
                self.crab.heartbeats().alerts_in(tx, items, &words)?
            } else {
                String::new()
            };
        }
        let has_news = !words.is_empty() || report.ok && matches!(assignment.kind, Kind::Run(_));
        if let Some(Call { tool, error: Some(error), .. }) = report.calls.last().filter(|_| has_news) {
            words += &format!("\n\n(pagu's own record: the last call, `{tool}`, failed: {error})");
        }
        if !words.is_empty() {
            self.tell_owner(words.trim())?;
        }
        self.settle(tx, assignment, report)
    }

    /// Decides, before the crab backs off, whether the assignment in hand outlives this failure of the model.
    pub(crate) fn set_back(&self, life: &mut Life, error: &ModelError) -> Result<()> {
        let Some(assignment) = self.in_hand()? else { return Ok(()) };
        let (why, is_budget) = (error.to_string(), matches!(error, ModelError::Budget { .. }));
        // Nobody is waiting for this answer, so neither the next beat nor a restart tells the owner again.
        if !is_budget && life.reported.replace(why.clone()).is_some_and(|reported| reported == why) {
            life.problem = Some(why.clone());
        }
        let is_passing = matches!(error, ModelError::Transient { .. } | ModelError::Fault(_));
        let may_pass = is_budget || is_passing && life.failures + 1 < MOST_TRIES;
        let is_over = match assignment.kind {
            Kind::Heartbeat(_) => true,
            Kind::Run(_) => !may_pass,
            Kind::Other => matches!(error, ModelError::Overflow(_)),
        };
        let talk = self.crab.open_cycle()?.map(|cycle| self.crab.talk(cycle)).transpose()?;
        self.journal.commit(|tx| {
            if is_over {
                let calls = talk.as_ref().map(|talk| calls_of(tx, &talk.cycle)).transpose()?;
                self.settle(tx, &assignment, Report { calls: calls.unwrap_or_default(), ..Report::of(false, why) })?;
            }
            // A cycle that has done nothing yet gives way, so that the owner's next message does not pay for it.
            let ends = talk.filter(|talk| is_over || talk.conversation.rounds() == 0);
            ends.map_or(Ok(()), |talk| {
                self.crab.close_cycle(life, &talk, if is_budget { Status::Budget } else { Status::Error })
            })
        })
    }

    /// For a cycle that is given up half-way: its tools have run, so it must not begin again.
    pub(crate) fn abandon(&self, cycle: &Cycle, why: &str) -> Result<()> {
        let Some(assignment) = &cycle.assignment else { return Ok(()) };
        self.journal.commit(|tx| self.settle(tx, assignment, Report::of(false, why)))
    }

    fn settle(&self, tx: &Connection, assignment: &Assignment, report: Report) -> Result<()> {
        tx.execute("DELETE FROM assignments WHERE id = ? AND key IS NULL", [assignment.id])?;
        tx.execute("UPDATE assignments SET waiting = NULL WHERE id = ?", [assignment.id])?;
        match assignment.kind {
            Kind::Run(run) => self.crab.in_task(&Run::task_of(run)).job_runs().finish(tx, run, report),
            _ => Ok(()),
        }
    }
}

pub(super) fn add(
    tx: &Connection,
    prompt: &str,
    purpose: &str,
    key: Option<&str>,
    kind: Kind,
    from: Origin,
) -> Result<bool> {
    let assignment = Assignment { id: 0, purpose: purpose.into(), prompt: prompt.into(), kind, from: Some(from) };
    let mut insert = tx.prepare_cached("INSERT OR IGNORE INTO assignments (key, waiting) VALUES (?, ?)")?;
    Ok(insert.execute((key.filter(|key| !key.is_empty()), serde_json::to_string(&assignment)?))? == 1)
}

pub(super) fn waiting(tx: &Connection) -> Result<Vec<Assignment>> {
    rows(tx, "SELECT json_set(waiting, '$.id', id) FROM assignments WHERE waiting IS NOT NULL ORDER BY id", [])
}

pub(crate) fn is_waiting(tx: &Connection, purpose: &str) -> Result<bool> {
    Ok(waiting(tx)?.iter().any(|assignment| assignment.purpose == purpose))
}

/// Takes back the assignments of a job's runs.
pub(super) fn withdraw(tx: &Connection, job: &str) -> Result<()> {
    let query = "DELETE FROM assignments WHERE waiting ->> '$.origin.run' IN (SELECT data ->> 'id' FROM tasks WHERE kind = 'job' AND origin = 'schedule:' || ?)";
    Ok(tx.execute(query, [job]).map(drop)?)
}

/// The word may stand alone, or on a line of its own at either end of a remark that nothing happened.
fn is_quiet(answer: &str) -> bool {
    let is_the_word = |word: &str| QUIET.contains(&word.trim_matches(|letter: char| !letter.is_alphanumeric()));
    let mut words = answer.split_whitespace();
    let (first, last) = (words.next(), words.next_back());
    let has_findings = super::heartbeat::findings(answer).iter().any(|(number, _)| number.is_some());
    !has_findings && (first.is_none_or(is_the_word) || last.is_some_and(is_the_word))
}

/// What the tools really did, whatever the model says of it.
fn calls_of(tx: &Connection, cycle: &Cycle) -> Result<Vec<Call>> {
    let query =
        "WHERE type IN ('tool_call', 'tool_result') AND seq > ? AND coalesce(data ->> 'task', ?2) = ?2 ORDER BY seq";
    let (mut names, mut calls) = (std::collections::BTreeMap::new(), Vec::new());
    for entry in journal::select(tx, query, (journal::sql(cycle.after_seq), cycle.task()))? {
        match entry.event {
            Event::ToolCall { id, name, .. } => drop(names.insert(id, name)),
            Event::ToolResult { id, name, ok, output } => {
                let plain = output.trim_start_matches("Error: ").lines().filter(|line| !line.starts_with('<'));
                calls.push(Call::of(names.get(&id).unwrap_or(&name), ok, &plain.collect::<Vec<_>>().join("\n")));
            }
            _ => {}
        }
    }
    Ok(calls)
}
