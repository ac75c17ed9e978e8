//! Research that builds up: one folder for each question, with its sources, its notes and its report.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use pagu_evidence::is_markdown;
use pagu_memory::{Document, Query};
use pagu_protocol::{Event, text::one_line};
use pagu_runtime::Scope;
use pagu_tools::{Output, Toolbox};
use rusqlite::OptionalExtension;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Crab, Error, Result, identity,
    journal::{self, Slot},
    plan::PLAN,
    prompt::{data, fill, fit, list, section},
};

pub(crate) const RESEARCH: &str = include_str!("../prompts/research.md");
const MOST_QUESTION_CHARS: usize = 200;
const MOST_SOURCES: usize = 200;
const PROJECTS_COMPARED: u32 = 2_000;
const FILES_COMPARED: u32 = 40;
/// Questions that share this much of their words are one question, and with half of it they are related.
const SAME_QUESTION: f64 = 0.8;
/// A small model ends a project every few minutes, and its owner's phone should not ring for each.
const BETWEEN_ROUTINE_REPORTS: SignedDuration = SignedDuration::from_hours(6);
const FILLERS: &str =
    "a an and are at can did do does exactly for in is it its of on really the their they to was were";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Project {
    pub folder: String,
    pub question: String,
}

impl Project {
    pub fn file(&self, name: &str) -> String {
        format!("{}/{name}.md", self.folder)
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Desk {
    /// The folder of the project in hand.
    folder: Option<String>,
    /// What was written up to this `seq` has been announced, or passed over.
    announced: u64,
    last_told: Timestamp,
}

#[derive(Deserialize, JsonSchema)]
struct Research {
    question: String,
}

async fn research(crab: Crab, _: Scope, Research { question }: Research) -> Result<Output> {
    if words(&question).is_empty() {
        return Err(Error::Invalid("`question` is empty. Say what you want to find out".into()));
    }
    let project = crab.take_up(&question)?;
    let read = |name: &str| crab.read_own(&project.file(name)).unwrap_or_default();
    let (notes, sources) = (read("notes"), read("sources"));
    let latest_notes = &notes[notes.floor_char_boundary(notes.len().saturating_sub(1_500))..];
    let sources = sources.lines().rev().filter_map(|line| line.strip_prefix("- ")).take(15);
    let related = crab.projects_like(&question, SAME_QUESTION / 2.0)?.into_iter();
    let related = related.filter(|other| other.folder != project.folder).take(3).map(|other| other.question);
    let values = [
        ("question", project.question.clone()),
        ("folder", crab.name_of(&project.folder)),
        ("report", data(&project.file("report"), &fit(&read("report"), 3_000))),
        ("notes", data(&project.file("notes"), latest_notes)),
        ("sources", data(&project.file("sources"), &list(sources, 250))),
        ("known", data("your memory", &crab.already_known(&question).await?)),
        ("related", list(related, 250)),
    ];
    Ok(Output::ok(fill(section(RESEARCH, "opened"), &values)))
}

impl Crab {
    pub(crate) fn add_research_tool(&self, tools: &mut Toolbox) {
        let description = "Open or resume the project on a question, and see what you already know of it.";
        tools.add_on_demand(self.own("research", description, research));
    }

    pub(crate) fn project_in_hand(&self) -> Result<Option<Project>> {
        self.db.read(|tx| {
            let Some(folder) = Slot::Research.get::<Desk>(tx)?.folder else { return Ok(None) };
            let mut select = tx.prepare_cached("SELECT question FROM research WHERE folder = ?")?;
            let question = select.query_row([&folder], |row| row.get(0)).optional()?;
            Ok(question.map(|question| Project { folder, question }))
        })
    }

    /// A line for the opening of a cycle.
    pub(crate) fn project_reminder(&self) -> Result<String> {
        let line = |it: Project| format!("{} ({}/)", it.question, self.name_of(&it.folder));
        Ok(self.project_in_hand()?.map(line).unwrap_or_default())
    }

    /// Resumes the project that asks the same, or else begins one.
    pub(crate) fn take_up(&self, question: &str) -> Result<Project> {
        let question = one_line(question, MOST_QUESTION_CHARS);
        self.db.write(|tx| {
            let project = match self.projects_like(&question, SAME_QUESTION)?.into_iter().next() {
                Some(project) => project,
                None => {
                    let name = format!("research/{}", file_name(&question));
                    let (mut folder, mut number) = (name.clone(), 1);
                    while tx.execute("INSERT OR IGNORE INTO research VALUES (?, ?)", (&folder, &question))? == 0 {
                        number += 1;
                        folder = format!("{name}-{number}");
                    }
                    Project { folder, question }
                }
            };
            Slot::Research.set(tx, &Desk { folder: Some(project.folder.clone()), ..Slot::Research.get(tx)? })?;
            Ok(project)
        })
    }

    /// The most alike first.
    fn projects_like(&self, question: &str, least: f64) -> Result<Vec<Project>> {
        let projects = self.db.read(|tx| {
            let mut select = tx.prepare_cached("SELECT folder, question FROM research ORDER BY rowid DESC LIMIT ?")?;
            let project = |(folder, question)| Project { folder, question };
            select.query_map([PROJECTS_COMPARED], |row| row.try_into().map(project))?.collect::<Result<Vec<_>, _>>()
        })?;
        let asked = words(question);
        let mut alike: Vec<_> = projects.into_iter().map(|it| (overlap(&asked, &words(&it.question)), it)).collect();
        alike.retain(|(overlap, _)| *overlap >= least);
        alike.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(alike.into_iter().map(|(_, project)| project).collect())
    }

    /// Lists a fetched page among the sources of the project in hand.
    pub(crate) fn add_source(&self, url: &str, title: &str) -> Result<()> {
        let Some(project) = self.project_in_hand()?.filter(|_| !self.config.agent.dry_run) else { return Ok(()) };
        let (path, link) = (project.file("sources"), format!("(<{url}>)"));
        let old = self.read_own(&path)?;
        if old.contains(&link) || old.lines().count() > MOST_SOURCES {
            return Ok(());
        }
        let old =
            if old.is_empty() { format!("# Sources\n\nRead for: {}\n\n## Links\n\n", project.question) } else { old };
        let title = title.replace(|it: char| !it.is_alphanumeric() && !",.:-".contains(it), " ");
        let line = format!("- [{}]{link}, {}\n", one_line(&title, 80), self.clock.local().date());
        self.write_chore(&path, &(old + &line))
    }

    /// The notes and memories that clearly bear on a question; nothing if there are none.
    pub(crate) async fn already_known(&self, question: &str) -> Result<String> {
        let query = Query { text: fit(question, 600), limit: 8, unasked: true, ..Query::default() };
        let memories = self.vault.search(&query).await?.into_iter().map(|hit| hit.memory).filter(|memory| {
            memory.kind != "message" && memory.path.as_deref().is_none_or(|path| path != PLAN && !is_reading_list(path))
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
        let title = |path: &str| Some(words(Document::parse(&self.read_own(path).ok()?).title()?));
        let Some(ours) = title(path).filter(|title| title.len() > 1 && !is_dated(path)) else { return Ok(None) };
        let is_notes =
            |path: &str| path.ends_with("notes.md") || path.starts_with("notes/") || path.starts_with("raw/");
        let mut others =
            self.newest_files(FILES_COMPARED)?.into_iter().filter(|other| other != path && is_markdown(other));
        Ok(others.find(|other| is_notes(other) == is_notes(path) && title(other).is_some_and(|theirs| theirs == ours)))
    }

    /// Tells the owner of the report that a project left, with the state of its citations. `said_since` is where
    /// the cycle began in which the model called it done; a small model's guide gives none.
    pub(crate) fn finish_project(&self, said_since: Option<u64>) -> Result<()> {
        let (project, desk) = (self.project_in_hand()?, self.db.read(|tx| Slot::Research.get::<Desk>(tx))?);
        let (now, own) = (self.clock.now(), project.as_ref().map(|project| project.file("report")));
        let mut paths = self.reports_written(desk.announced)?;
        paths.sort_by_key(|path| (Some(path) != own.as_ref(), !path.to_lowercase().contains("report")));
        let just_written = self.reports_written(said_since.unwrap_or(u64::MAX))?;
        let report = paths.into_iter().take(10).find_map(|path| {
            let text = self.read_own(&path).ok().filter(|text| !text.is_empty())?;
            let verdict = self.receipts().check(&path, &text).ok()?;
            let is_report = !verdict.unsourced || Some(&path) == own.as_ref() || just_written.contains(&path);
            let title = one_line(Document::parse(&text).title().unwrap_or("untitled"), MOST_QUESTION_CHARS);
            is_report.then(|| format!("I have finished a report, “{title}”: {path} ({}).", verdict.summary()))
        });
        let is_routine = said_since.is_none() && now.duration_since(desk.last_told).abs() < BETWEEN_ROUTINE_REPORTS;
        let last_told = if report.is_some() && !is_routine { now } else { desk.last_told };
        self.db.write(|tx| {
            if let Some(text) = report {
                self.journal.log(if is_routine {
                    Event::Notice { text }
                } else {
                    Event::Said { text, until: None, answers: Vec::new() }
                })?;
            }
            Slot::Research.set(tx, &Desk { folder: None, announced: journal::last_seq(tx)?, last_told })
        })
    }
}

pub(crate) fn file_name(title: &str) -> String {
    let name: String = identity::slug(title).chars().take(50).collect();
    if name.is_empty() { "untitled" } else { name.trim_end_matches('-') }.into()
}

/// Any Markdown in the box but the plan and the diary.
pub(crate) fn is_report(path: &str) -> bool {
    is_markdown(path) && path != PLAN && !path.starts_with("logs/")
}

/// The list that pagu keeps of a project's sources. Being on it is not being cited.
pub(crate) fn is_reading_list(path: &str) -> bool {
    path.starts_with("research/") && path.ends_with("/sources.md")
}

fn words(text: &str) -> BTreeSet<String> {
    let text = text.to_lowercase();
    let words = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    let words = words.filter(|word| !FILLERS.split(' ').any(|filler| filler == *word));
    words.map(|word| word.strip_suffix('s').unwrap_or(word).into()).collect()
}

fn overlap(a: &BTreeSet<String>, b: &BTreeSet<String>) -> f64 {
    if a == b { 1.0 } else { a.intersection(b).count() as f64 / a.union(b).count() as f64 }
}
