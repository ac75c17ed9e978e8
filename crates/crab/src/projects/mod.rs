//! A crab's body of work: a card for each question, and the reports that answer them.

mod agenda;
mod card;
mod curiosity;
mod library;
mod rereading;
mod research;
mod search;
mod steering;
mod watching;

use jiff::{SignedDuration, Timestamp};
use pagu_config::Config;
use pagu_protocol::{Clock, Event, text::one_line};
use pagu_store::Db;
use rusqlite::Params;

pub use self::{
    card::{Claim, Progress, Project, ProjectState, ProjectStep, Revision, RevisionKind, StepKind},
    rereading::CitedPage,
    search::Match,
    steering::Steer,
};
pub(crate) use self::{curiosity::Finding, library::INDEX};
use crate::{Crab, Error, Journal, Result, schedule::rows};

pub(crate) const PROMPTS: &str = include_str!("../../prompts/projects.md");
const MOST_QUESTION_CHARS: usize = 8_000;
const MOST_WAITING: u32 = 100;
const MOST_TITLE_CHARS: usize = 160;
/// So many of a report's latest revisions keep the whole text that they replaced.
const TEXTS_KEPT: u32 = 20;

#[derive(Clone, Copy)]
pub struct Projects<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) db: &'a Db,
    pub(crate) journal: &'a Journal,
    pub(crate) clock: &'a dyn Clock,
    pub(crate) config: &'a Config,
}

impl Projects<'_> {
    /// The latest change first.
    pub fn list(&self) -> Result<Vec<Project>> {
        let mut all = self.select("true ORDER BY number DESC", [])?;
        all.sort_by_key(|project| std::cmp::Reverse(project.updated));
        Ok(all)
    }

    /// By its id, or by the path of its report.
    pub fn get(&self, id: &str) -> Result<Project> {
        let found = self.select("number = ? OR report = ?", (card::number_of(id), id))?.pop();
        let missing = || format!("there is no project `{}`. `pagu project` lists them", one_line(id, 80));
        found.ok_or_else(|| Error::Missing(missing()))
    }

    /// Newest first.
    pub fn history(&self, id: &str) -> Result<Vec<Revision>> {
        let number = self.get(id)?.number();
        self.db.read(|tx| rows(tx, "SELECT data FROM revisions WHERE project = ? ORDER BY rowid DESC", [number]))
    }

    /// What has become of all reports since then, newest first and without their old texts.
    pub(crate) fn revised_since(&self, since: Timestamp) -> Result<Vec<(Project, Revision)>> {
        let query = "SELECT json_array(project, json_remove(data, '$.before')) FROM revisions WHERE at >= ?
                     ORDER BY rowid DESC LIMIT 500";
        let revisions: Vec<(i64, Revision)> = self.db.read(|tx| rows(tx, query, [since.as_millisecond()]))?;
        revisions.into_iter().map(|(number, revision)| Ok((self.get(&number.to_string())?, revision))).collect()
    }

    /// The owner's question, on disk when this returns. The same again is the same project.
    pub fn add(&self, question: &str) -> Result<Project> {
        self.journal.change(|tx| {
            crate::schedule::check_room(tx, "projects WHERE rank = 0", MOST_WAITING, "projects waiting")?;
            let project = self.asked(question, true)?;
            self.edit(&project.id, |project| project.is_typed = true)
        })
    }

    /// The card for a question, with research as a step unless it has its report.
    fn asked(&self, question: &str, by_owner: bool) -> Result<Project> {
        let question = question.trim();
        if !question.contains(char::is_alphanumeric) || question.chars().count() > MOST_QUESTION_CHARS {
            return Err(Error::Invalid(format!("a question has 1 to {MOST_QUESTION_CHARS} characters")));
        }
        self.journal.commit(|_| {
            let same = self.select("data ->> 'question' = ?", [question])?.pop();
            let mut project = same.map_or_else(|| self.create(question), Ok)?;
            project.by_owner |= by_owner;
            if project.report.is_none() {
                project.steps.clear();
                project.add_step(StepKind::Research, "", project.by_owner);
            }
            if by_owner || !project.is_shelved() {
                project.reopen();
            }
            self.store(&project)?;
            self.tell(&project, &one_line(question, 300)).map(|()| project)
        })
    }

    fn create(&self, question: &str) -> Result<Project> {
        let number = self
            .db
            .write(|tx| tx.execute("INSERT INTO projects (data) VALUES ('{}')", []).map(|_| tx.last_insert_rowid()))?;
        let (now, title) = (self.clock.now(), one_line(question, MOST_TITLE_CHARS));
        let (id, private) = (format!("P{number}"), is_about_the_asker(question));
        Ok(Project { id, question: question.into(), title, private, created: now, updated: now, ..Project::default() })
    }

    fn select(&self, condition: &str, params: impl Params) -> Result<Vec<Project>> {
        let query = format!("SELECT json_set(data, '$.id', 'P' || number) FROM projects WHERE {condition}");
        self.db.read(|tx| rows(tx, &query, params))
    }

    /// The owner may steer a project while it is worked on, so every change starts from the stored card.
    fn edit(&self, id: &str, change: impl FnOnce(&mut Project)) -> Result<Project> {
        self.journal.commit(|_| {
            let mut project = self.get(id)?;
            change(&mut project);
            self.store(&project).map(|()| project)
        })
    }

    fn store(&self, project: &Project) -> Result<()> {
        // A report is kept true even while other work on it is stopped.
        let may_go = |step: &&ProjectStep| match project.state {
            ProjectState::Dropped => false,
            _ => !project.is_shelved() || step.kind == StepKind::Revise && project.tries < agenda::MOST_TRIES,
        };
        let rank = project.steps.iter().find(may_go).map(ProjectStep::rank);
        let said: Vec<_> = project.is_typed.then_some(&project.question).into_iter().chain(&project.facts).collect();
        let said = (!said.is_empty()).then(|| serde_json::to_string(&said)).transpose()?;
        let (due, data) = (project.not_before.as_millisecond(), serde_json::to_string(project)?);
        let sql = "UPDATE projects SET rank = ?, due = ?, report = ?, said = ?, data = ? WHERE number = ?";
        self.db
            .write(|tx| tx.prepare_cached(sql)?.execute((rank, due, &project.report, said, data, project.number())))?;
        Ok(())
    }

    fn tell(&self, project: &Project, text: &str) -> Result<()> {
        self.journal.log(Event::Project { project: project.id.clone(), state: project.state.name(), text: text.into() })
    }

    fn record(&self, id: &str, revision: Revision) -> Result<Project> {
        let revision = Revision { at: self.clock.now(), ..revision };
        self.journal.commit(|tx| {
            let project = self.edit(id, |project| {
                project.updated = revision.at;
                if revision.kind != RevisionKind::Written {
                    project.changed = Some(revision.summary.clone());
                }
            })?;
            let row = (project.number(), revision.at.as_millisecond(), serde_json::to_string(&revision)?);
            tx.execute("INSERT INTO revisions VALUES (?, ?, ?)", row)?;
            tx.execute(
                "UPDATE revisions SET data = json_remove(data, '$.before') WHERE rowid =
                 (SELECT rowid FROM revisions WHERE project = ? ORDER BY rowid DESC LIMIT 1 OFFSET ?)",
                (project.number(), TEXTS_KEPT),
            )?;
            self.tell(&project, &revision.summary).map(|()| project)
        })
    }

    /// The clock has been set back, so what was due by the old time would wait too long.
    pub(crate) fn set_back_by(&self, back: SignedDuration) -> Result<()> {
        let back = back.as_millis() as i64;
        self.db.write(|tx| {
            tx.execute("UPDATE cited_pages SET due = due - ?", [back])?;
            tx.execute("UPDATE watches SET due = due - ?", [back])
        })?;
        for project in self.select("due > 0", [])? {
            self.edit(&project.id, |project| project.not_before = Timestamp::default())?;
        }
        Ok(())
    }

    /// Takes in reports that have been edited, and says when a step or a source is next due.
    pub(crate) fn tick(&self) -> Result<Option<Timestamp>> {
        self.follow_edits()?;
        let query = "SELECT min(due) FROM (
                         SELECT min(due) AS due FROM projects WHERE rank NOTNULL AND due > ?1
                         UNION ALL SELECT min(due) FROM cited_pages WHERE due > ?1
                         UNION ALL SELECT min(due) FROM watches WHERE due > ?1
                     )";
        let now = self.clock.now().as_millisecond();
        let due: Option<i64> = self.db.read(|tx| tx.prepare_cached(query)?.query_row([now], |row| row.get(0)))?;
        Ok(due.and_then(|due| Timestamp::from_millisecond(due).ok()))
    }
}

/// Without a capable model the question is the report's title, and nothing else would tell that it is personal.
fn is_about_the_asker(question: &str) -> bool {
    let is_first_person =
        |word: &str| word == "I" || ["my", "mine", "we", "our", "ours"].contains(&&*word.to_lowercase());
    question.split(|letter: char| !letter.is_alphanumeric() && letter != '/').any(is_first_person)
}
