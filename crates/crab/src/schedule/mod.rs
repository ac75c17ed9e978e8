//! A crab's day: jobs, workflows, the heartbeat and monitors.
//!
//! Code decides what is due. Whatever needs the model becomes an [`Assignment`], which is an ordinary cycle.

pub(crate) mod action;
pub(crate) mod assignment;
mod carried;
mod checklist;
pub(crate) mod claude;
mod claude_output;
mod expected;
pub(crate) mod heartbeat;
pub(crate) mod jobs;
pub(crate) mod monitors;
mod reminders;
pub(crate) mod runs;
mod steps;
mod template;
mod tools;
mod trial;
mod when;
mod words;
pub(crate) mod workflows;

pub use action::{Action, Call, Report, Step};
pub(crate) use assignment::{Assignment, is_waiting};
pub use carried::leaves_work_to_claude;
pub use claude::ROUTINE_VARIABLE;
pub use heartbeat::{Alert, Heartbeat};
pub(crate) use jobs::store as store_job;
pub use jobs::{Author, Job, JobEdit, NewJob};
pub use monitors::{Monitor, NewMonitor};
pub use runs::{Outcome, Run};
use rusqlite::{Connection, Params};
use serde::de::DeserializeOwned;
pub(crate) use steps::Progress;
pub use trial::Trial;
pub use when::{Schedule, time_zone};
pub use workflows::Workflow;

use crate::{Error, Result};

const MOST_NAME_BYTES: usize = 64;

/// The rows of a query whose one column is JSON.
pub(crate) fn rows<T: DeserializeOwned>(tx: &Connection, query: &str, params: impl Params) -> Result<Vec<T>> {
    let mut select = tx.prepare_cached(query)?;
    let rows = select.query_map(params, |row| row.get::<_, String>(0))?;
    rows.map(|row| Ok(serde_json::from_str(&row?)?)).collect()
}

fn invalid<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(why.into()))
}

fn check_name(of: &str, name: &str) -> Result<()> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if is_plain && name.len() <= MOST_NAME_BYTES && name.contains(|letter: char| letter.is_alphanumeric()) {
        return Ok(());
    }
    invalid(format!("a {of}'s name is 1 to {MOST_NAME_BYTES} letters, digits, dots, dashes or underscores"))
}

/// Refuses a name that something other than `old` has, and says whether it is a new name.
fn check_free(of: &str, name: &str, old: Option<&str>, exists: bool) -> Result<bool> {
    if exists && !old.is_some_and(|old| old.eq_ignore_ascii_case(name)) {
        return invalid(format!("there is already a {of} `{name}`. Choose another name, or edit that one"));
    }
    Ok(!exists)
}

pub(crate) fn check_room(tx: &Connection, rows: &str, most: u32, what: &str) -> Result<()> {
    let count: u32 = tx.query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0))?;
    if count < most { Ok(()) } else { invalid(format!("a crab has at most {most} {what}. Remove one first")) }
}

fn missing(kind: &str, name: &str) -> Error {
    Error::Missing(format!("there is no {kind} `{}`", pagu_protocol::text::one_line(name, MOST_NAME_BYTES)))
}
