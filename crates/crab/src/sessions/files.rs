//! A session in words: `SHELL.md` while it is open, and `S-NNN-REPORT.md` after.

use std::fs;

use jiff::{Timestamp, tz::TimeZone};
use pagu_config::write_atomically;
use pagu_protocol::text::{dollars, one_line};

use super::{Session, SessionStatus};
use crate::Sessions;
use crate::{
    Result,
    prompt::{fill, list},
};

/// The model is shown only the end of the progress, so a long session does not grow dear.
const LINES_SHOWN: usize = 12;

impl Session {
    /// One line: `S-001 completed ($0.40): the task`.
    pub fn summary(&self) -> String {
        format!("{} {} ({}): {}", self.id, self.status(), self.cost(), one_line(&self.task, 80))
    }

    pub fn to_markdown(&self, zone: &TimeZone) -> String {
        let time = |at: Timestamp, format| zone.to_datetime(at).strftime(format).to_string();
        let progress = self.progress.iter().map(|(at, line)| format!("[{}] {line}", time(*at, "%H:%M")));
        let values = [
            ("id", self.id.clone()),
            ("status", self.status().into()),
            ("started", time(self.started, "%Y-%m-%d %H:%M")),
            ("cost", self.cost()),
            ("tokens", self.usage.tokens().to_string()),
            ("closed", self.closed.map(|at| time(at, "%Y-%m-%d %H:%M")).unwrap_or_default()),
            ("by", self.closed_by.clone()),
            ("task", self.task.clone()),
            ("plan", list(&self.plan, 2_000)),
            ("progress", list(progress, 2_100)),
            ("changed", list(&self.changed, 500)),
            ("lessons", list(self.closing.iter().flat_map(|closing| &closing.lessons), 2_000)),
        ];
        fill(include_str!("../../prompts/session-report.md"), &values) + "\n"
    }

    /// What the model needs to carry on.
    pub(crate) fn outline(&self) -> String {
        let latest = self.progress.iter().skip(self.progress.len().saturating_sub(LINES_SHOWN)).map(|(_, line)| line);
        let values = [("task", self.task.clone()), ("plan", list(&self.plan, 200)), ("progress", list(latest, 300))];
        fill("{task}\n\nYour plan:\n{plan}\n\nSo far:\n{progress}", &values)
    }

    fn status(&self) -> &'static str {
        match self.closed.and(self.closing.as_ref()).map(|closing| closing.status) {
            None => "open",
            Some(SessionStatus::Completed) => "completed",
            Some(SessionStatus::Partial) => "partial",
            Some(SessionStatus::Blocked) => "blocked",
            Some(SessionStatus::Cancelled) => "cancelled",
        }
    }

    fn cost(&self) -> String {
        match self.usage.usd {
            None if self.usage.tokens() > 0 => "price unknown".into(),
            usd => dollars(usd.unwrap_or_default()),
        }
    }
}

impl Sessions<'_> {
    pub(crate) fn write_files(&self, session: &Session) -> Result<()> {
        let (folder, text) = (self.crab.folder().join("sessions"), session.to_markdown(&self.clock.zone()));
        fs::create_dir_all(&folder)?;
        if session.closed.is_none() {
            return Ok(write_atomically(&folder.join("SHELL.md"), text.as_bytes())?);
        }
        write_atomically(&folder.join(format!("{}-REPORT.md", session.id)), text.as_bytes())?;
        let idle = format!("No session is open. The last was {}\n", session.summary());
        Ok(write_atomically(&folder.join("SHELL.md"), idle.as_bytes())?)
    }
}
