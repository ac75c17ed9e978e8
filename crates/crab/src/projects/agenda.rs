//! Which step of which project comes next, and what becomes of one that fails.

use jiff::SignedDuration;
use pagu_protocol::{Event, text::one_line};

use super::{PROMPTS, Project, ProjectState, ProjectStep, Projects, StepKind, card::URGENT};
use crate::{
    Result,
    journal::{self, Slot},
    prompt::{data, fill, section},
};

pub(super) const MOST_TRIES: usize = 5;
/// After each try that failed. The first is short, because a restart counts as one.
const WAITS_IN_SECONDS: [i64; MOST_TRIES - 1] = [5, 600, 2 * 3600, 24 * 3600];
const MOST_FILES: usize = 20;

impl Projects<'_> {
    /// What the owner has asked for, or what keeps a report true.
    pub(crate) fn urgent(&self) -> Result<Option<Project>> {
        self.first(&format!("rank <= {URGENT}"))
    }

    /// The same, or else the work that the crab has set itself. Focus mode leaves its earlier interests for later.
    pub(crate) fn next(&self) -> Result<Option<Project>> {
        if !self.db.read(|tx| Slot::Focus.get::<bool>(tx))? {
            return self.first("true");
        }
        self.first(&format!(
            "(rank <= {URGENT} OR data ->> 'by_owner' OR unixepoch(data ->> 'created', 'subsec') * 1000 >=
              (SELECT at FROM events WHERE type = 'focus' ORDER BY seq DESC LIMIT 1))"
        ))
    }

    fn first(&self, condition: &str) -> Result<Option<Project>> {
        let ready = format!("rank NOTNULL AND {condition} AND due <= ? ORDER BY rank, number LIMIT 1");
        Ok(self.select(&ready, [self.clock.now().as_millisecond()])?.pop())
    }

    /// Marks the project's next step as under way.
    pub(crate) fn begin(&self, id: &str) -> Result<Project> {
        self.edit(id, |project| {
            if project.is_shelved() {
                project.steps.retain(|step| step.kind == StepKind::Revise);
            }
            (project.state, project.tries) = (ProjectState::Working, project.tries + 1);
        })
    }

    /// The words that open a cycle on the project's next step.
    pub(crate) fn opening(&self, project: &Project) -> String {
        let kind = project.steps.first().map(|step| step.kind);
        let ask = section(PROMPTS, if kind == Some(StepKind::Confirm) { "confirm" } else { "work" });
        format!("{}\n\n{}", self.card_for_model(project), fill(ask, &[("id", &project.id)]))
    }

    pub(crate) fn card_for_model(&self, project: &Project) -> String {
        let reached = |path: &String| self.crab.name_of(path);
        let (report, files) = (project.report.as_ref().map(reached), project.files.iter().map(reached).collect());
        data("the project's card", &Project { report, files, ..project.clone() }.described())
    }

    pub(super) fn done(&self, id: &str, step: &ProjectStep) -> Result<Project> {
        self.edit(id, |project| {
            project.steps.retain(|other| other != step);
            project.progress = None;
            if project.state != ProjectState::Dropped {
                project.state = ProjectState::Open;
                project.reopen();
            }
        })
    }

    /// Closes a cycle that began with this step, after the journal's `seq`. `failure` is why it did not end well.
    pub(crate) fn end(&self, id: &str, step: &ProjectStep, seq: u64, failure: Option<&str>) -> Result<()> {
        if step.is_a_call() {
            // The call has closed the card itself, unless it was refused or cut short.
            return self.set_back(id, failure.unwrap_or("it was cut short"));
        }
        let written =
            self.db.read(|tx| journal::select(tx, "WHERE type = 'wrote' AND seq > ?", [journal::sql(seq)]))?;
        self.edit(id, |project| {
            for entry in written {
                let Event::Wrote { path } = entry.event else { continue };
                if project.report.as_ref() != Some(&path) && !project.files.contains(&path) {
                    project.files.insert(0, path);
                }
            }
            project.files.truncate(MOST_FILES);
        })?;
        // A model that ran out of rounds would do the same again.
        self.tell(&self.done(id, step)?, &format!("{}: {step}", if failure.is_some() { "Gave up" } else { "Done" }))
    }

    /// Has a project that is still marked as under way tried again later, or stops it.
    pub(super) fn set_back(&self, id: &str, why: &str) -> Result<()> {
        if self.get(id).ok().is_none_or(|project| project.state != ProjectState::Working) {
            return Ok(());
        }
        let project = self.edit(id, |project| {
            let wait = WAITS_IN_SECONDS.get(project.tries.saturating_sub(1)).map(|it| SignedDuration::from_secs(*it));
            project.state = if wait.is_some() { project.state_at_rest() } else { ProjectState::Stopped };
            project.not_before = project.not_before.max(self.clock.now() + wait.unwrap_or_default());
            (project.problem, project.progress) = (Some(one_line(why, 300)), None);
        })?;
        if project.state == ProjectState::Stopped && project.by_owner {
            let (title, why) = (&project.title, one_line(why, 300));
            self.crab.assignments().tell_owner(&format!("I have stopped work on “{title}” ({id}): {why}"))?;
        }
        self.tell(&project, &one_line(why, 300))
    }

    /// The owner has said stop, so nothing that was under way begins again by itself.
    pub(crate) fn stop_all(&self) -> Result<()> {
        for project in self.select("rank NOTNULL AND data ->> 'state' = 'working'", [])? {
            let stopped = self.edit(&project.id, |project| {
                (project.state, project.progress) = (ProjectState::Stopped, None);
                project.not_before = self.clock.now() + SignedDuration::from_hours(24);
            })?;
            self.tell(&stopped, "Stopped by the owner")?;
        }
        Ok(())
    }
}
