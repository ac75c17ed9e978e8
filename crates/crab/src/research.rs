//! A crab's research and reports: what it knows already, and telling its owner when one is finished.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use pagu_evidence::is_markdown;
use pagu_memory::{Document, Query};
use pagu_protocol::{Event, text::one_line};
use serde::{Deserialize, Serialize};

use crate::{
    Crab, Result,
    journal::{self, Slot},
    plan::PLAN,
    projects::INDEX,
    prompt::{fill, fit, list, section},
};

pub(crate) const RESEARCH: &str = include_str!("../prompts/research.md");
const MOST_TITLE_CHARS: usize = 200;
const FILES_COMPARED: u32 = 40;
/// A crab may finish a report of its own every few minutes, and its owner's phone should not ring for each.
const BETWEEN_ROUTINE_REPORTS: SignedDuration = SignedDuration::from_hours(6);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Told {
    /// What was written up to this `seq` has been announced, or passed over.
    announced: u64,
    last_told: Timestamp,
}

impl Crab {
    pub(crate) fn announce(&self, text: Option<String>, is_routine: bool) -> Result<()> {
        self.db.write(|tx| {
            let (now, mut last_told) = (self.clock.now(), Slot::Research.get::<Told>(tx)?.last_told);
            match text {
                Some(text) if is_routine && now.duration_since(last_told).abs() < BETWEEN_ROUTINE_REPORTS => {
                    self.journal.log(Event::Notice { text })?;
                }
                Some(text) => {
                    self.journal.log(Event::Said { text, until: None, answers: Vec::new() })?;
                    last_told = now;
                }
                None => {}
            }
            Slot::Research.set(tx, &Told { announced: journal::last_seq(tx)?, last_told })
        })
    }

    /// The notes and memories that clearly bear on a question; nothing if there are none.
    pub(crate) async fn already_known(&self, question: &str) -> Result<String> {
        let query = Query { text: fit(question, 600), limit: 8, unasked: true, ..Query::default() };
        let memories = self.vault.search(&query).await?.into_iter().map(|hit| hit.memory).filter(|memory| {
            memory.kind != "message"
                && memory.path.as_deref().is_none_or(|path| ![PLAN, INDEX].contains(&path) && !is_reading_list(path))
        });
        let lines = memories.take(3).map(|memory| {
            // An address that the crab wrote itself must not pass for one that a search found.
            let words = memory.content.split_whitespace().filter(|word| !word.contains("://"));
            let place = memory.path.as_ref().map(|path| format!("in {}: ", path.replace("://", " ")));
            place.unwrap_or_default() + &words.collect::<Vec<_>>().join(" ")
        });
        Ok(fill(section(RESEARCH, "known"), &[("known", list(lines, 300))]))
    }

    /// The Markdown that the crab's tools wrote after `seq`, newest first.
    pub(crate) fn reports_written(&self, seq: u64) -> Result<Vec<String>> {
        let query = "WHERE type = 'wrote' AND seq > ? ORDER BY seq DESC LIMIT 500";
        let mut paths = Vec::new();
        for entry in self.db.read(|tx| journal::select(tx, query, [journal::sql(seq)]))? {
            if let Event::Wrote { path } = entry.event
                && is_report(&path)
                && !paths.contains(&path)
            {
                paths.push(path);
            }
        }
        Ok(paths)
    }

    /// Another recent file with the same title. Dated files and those of one project may share theirs.
    pub(crate) fn twin_of(&self, path: &str) -> Result<Option<String>> {
        let is_dated = |path: &str| path.split(|letter: char| !letter.is_ascii_digit()).any(|digits| digits.len() >= 4);
        let title = |path: &str| {
            Some(BTreeSet::from_iter(pagu_memory::terms(Document::parse(&self.read_own(path).ok()?).title()?)))
        };
        let Some(ours) = title(path).filter(|title| title.len() > 1 && !is_dated(path)) else { return Ok(None) };
        let is_notes =
            |path: &str| path.ends_with("notes.md") || path.starts_with("notes/") || path.starts_with("raw/");
        let mut others =
            self.newest_files(FILES_COMPARED)?.into_iter().filter(|other| other != path && is_markdown(other));
        Ok(others.find(|other| is_notes(other) == is_notes(path) && title(other).is_some_and(|theirs| theirs == ours)))
    }

    /// Tells the owner of a report that the crab wrote by hand, with the state of its citations. `said_since` is where
    /// the cycle began in which the model called it done.
    pub(crate) fn finish_project(&self, said_since: u64) -> Result<()> {
        let mut paths = self.reports_written(self.db.read(|tx| Slot::Research.get::<Told>(tx))?.announced)?;
        paths.sort_by_key(|path| !path.to_lowercase().contains("report"));
        let just_written = self.reports_written(said_since)?;
        // Research has announced its own.
        paths.retain(|path| just_written.contains(path) || self.projects().get(path).is_err());
        let report = paths.into_iter().take(10).find_map(|path| {
            let text = self.read_own(&path).ok().filter(|text| !text.is_empty())?;
            let verdict = self.receipts().check(&path, &text).ok()?;
            let title = one_line(Document::parse(&text).title().unwrap_or("untitled"), MOST_TITLE_CHARS);
            let is_report = !verdict.unsourced || just_written.contains(&path);
            is_report.then(|| (format!("I have finished a report, “{title}”: {path} ({}).", verdict.summary()), path))
        });
        let (text, path) = report.unzip();
        path.map(|path| self.projects().keep(&path, false)).transpose()?;
        self.announce(text, false)
    }
}

/// Any Markdown in the box but the plan, the index and the diary.
pub(crate) fn is_report(path: &str) -> bool {
    is_markdown(path) && ![PLAN, INDEX].contains(&path) && !path.starts_with("logs/")
}

/// The list of a project's sources that older boxes hold. Being on it is not being cited.
pub(crate) fn is_reading_list(path: &str) -> bool {
    path.starts_with("research/") && path.ends_with("/sources.md")
}
