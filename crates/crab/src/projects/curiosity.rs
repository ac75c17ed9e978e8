//! The crab's own questions: only new ones become projects, and with nothing worth doing it rests.

use jiff::{SignedDuration, Timestamp, civil::Date};
use pagu_protocol::text::one_line;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{PROMPTS, Project, ProjectState, Projects, StepKind};
use crate::{
    Rest, Result,
    journal::Slot,
    prompt::{data, fill, list, section},
};

/// Questions in a row that were old or found nothing, after which it rests.
const MOST_MISSES: u32 = 5;
const FIRST_REST_HOURS: i64 = 1;
const LONGEST_REST_HOURS: i64 = 7 * 24;
const TIME_TO_CHOOSE: SignedDuration = SignedDuration::from_mins(10);
/// Questions of its own that may wait at once.
const MOST_OPEN: usize = 3;
const MOST_OWN_STEPS: usize = 2;
const REPORTS_GIVEN_WHOLE: usize = 4;
const REPORTS_NAMED: usize = 25;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Curiosity {
    misses: u32,
    /// Rests in a row with nothing found between them. Each is four times as long.
    rests: u32,
    resting_until: Timestamp,
    /// That rest is for its owner to choose a model in.
    awaits_model: bool,
    /// The project that its last question turned out to repeat.
    repeated: Option<String>,
    /// A day, and how many reports of its own it finished then.
    finished: (Date, u32),
}

/// Work that a reflection or a plan has found.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Finding {
    /// A project's id, or empty for a new question.
    #[serde(default)]
    #[schemars(!default)]
    pub project: String,
    #[schemars(length(min = 10, max = 300))]
    pub step: String,
}

impl Projects<'_> {
    /// A question that the crab has thought of.
    pub(crate) fn wonder(&self, question: &str) -> Result<()> {
        let question = one_line(question, 400);
        match self.known(&question)? {
            _ if pagu_research::subject_terms(&question).is_empty() => self.found_nothing(None),
            Some(known) => {
                self.tell(&known, &format!("Not asked again: {question}"))?;
                self.found_nothing(Some(known.id))
            }
            None if self.select("rank = 4", [])?.len() >= MOST_OPEN => Ok(()),
            None => self.feel(|it| it.repeated = None).and_then(|()| self.asked(&question, false).map(drop)),
        }
    }

    pub(crate) fn take_up(&self, findings: Vec<Finding>) -> Result<()> {
        for Finding { project, step } in findings.into_iter().take(MOST_OWN_STEPS) {
            let step = one_line(&step, 400);
            match self.get(&project) {
                Ok(project) if project.is_shelved() || project.report.is_none() || step.is_empty() => {}
                Ok(project) if project.steps.iter().any(|it| it.kind == StepKind::Work) => {}
                Ok(project) => {
                    let project = self.edit(&project.id, |project| {
                        project.add_step(StepKind::Work, &step, false);
                        project.reopen();
                    })?;
                    self.tell(&project, &format!("Next: {step}"))?;
                }
                Err(_) if step.ends_with(['?', '？']) && self.known(&step)?.is_none() => self.wonder(&step)?,
                Err(_) => {}
            }
        }
        Ok(())
    }

    pub(super) fn found_something(&self, is_own: bool) -> Result<()> {
        let today = self.clock.local().date();
        self.feel(|it| {
            let earlier = if it.finished.0 == today { it.finished.1 } else { 0 };
            *it = Curiosity { finished: (today, earlier + u32::from(is_own)), ..Curiosity::default() };
        })
    }

    pub(super) fn found_nothing(&self, repeated: Option<String>) -> Result<()> {
        let mut has_run_dry = false;
        self.feel(|it| {
            (it.misses, it.repeated) = (it.misses + 1, repeated);
            has_run_dry = it.misses >= MOST_MISSES;
        })?;
        if has_run_dry { self.run_dry() } else { Ok(()) }
    }

    /// The crab knows of nothing that is worth asking.
    pub(crate) fn run_dry(&self) -> Result<()> {
        self.feel(|it| {
            let hours = (FIRST_REST_HOURS << (2 * it.rests.min(5))).min(LONGEST_REST_HOURS);
            it.awaits_model = false;
            (it.misses, it.rests, it.resting_until) =
                (0, it.rests + 1, self.clock.now() + SignedDuration::from_hours(hours));
        })
    }

    /// Puts off its first thought, which would download a model that the owner has had no chance to decline.
    pub fn await_model(&self) -> Result<()> {
        self.feel(|it| (it.awaits_model, it.resting_until) = (true, self.clock.now() + TIME_TO_CHOOSE))
    }

    /// The owner has shown what they want, which is something new to think about.
    pub(crate) fn rouse(&self) -> Result<()> {
        self.feel(|it| *it = Curiosity { finished: it.finished, ..Curiosity::default() })
    }

    fn feel(&self, change: impl FnOnce(&mut Curiosity)) -> Result<()> {
        self.db.write(|tx| {
            let mut curiosity = Slot::Curiosity.get(tx)?;
            change(&mut curiosity);
            Slot::Curiosity.set(tx, &curiosity)
        })
    }

    /// Why the crab does no work of its own now, and until when.
    pub(crate) fn leisure(&self) -> Result<Option<Rest>> {
        let (it, now): (Curiosity, _) = (self.db.read(|tx| Slot::Curiosity.get(tx))?, self.clock.now());
        let rest = |reason: &str, until| Some(Rest { reason: reason.into(), until: Some(until) });
        let today = self.clock.local();
        if it.finished.0 == today.date() && it.finished.1 >= self.config.life.reports_per_day {
            let tomorrow = today.tomorrow().and_then(|day| day.start_of_day());
            return Ok(tomorrow.ok().and_then(|day| rest("today's reports are finished", day.timestamp())));
        }
        let left = it.resting_until.duration_since(now);
        let is_resting = left.is_positive() && left.as_hours() <= LONGEST_REST_HOURS && self.next()?.is_none();
        let reason = match it.awaits_model {
            true => "you may choose a model in the room, or say something, before it downloads one",
            false => "nothing is open, and it has no new question",
        };
        Ok(rest(reason, it.resting_until).filter(|_| is_resting))
    }

    /// All projects in a few lines, for choosing a question, reflecting and planning.
    pub(crate) fn overview(&self) -> Result<String> {
        let mut all = self.list()?;
        all.sort_by_key(|project| !project.liked);
        let (dropped, kept): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.state == ProjectState::Dropped);
        let line = |(place, project): (usize, &&Project)| {
            let Project { id, title, answer, .. } = project;
            let mut line = format!("{id} {title}");
            line.extend(project.liked.then_some(" (your owner wants more like this)"));
            line.extend((project.state == ProjectState::Unanswered).then_some(" (nothing was found)"));
            line.extend(project.steps.first().map(|step| format!(" (next: {step})")));
            if place < REPORTS_GIVEN_WHOLE {
                line.extend(
                    project
                        .report
                        .iter()
                        .map(|path| format!(", in {}: {}", self.crab.name_of(path), one_line(answer, 300))),
                );
                line.extend(
                    project.facts.iter().take(3).map(|fact| format!(" Your owner says: {}", one_line(fact, 150))),
                );
                line.extend(project.open_questions.first().map(|open| format!(" Not found: {open}")));
            }
            line
        };
        let lines = kept.iter().take(REPORTS_NAMED).enumerate().map(line);
        let dropped = dropped.iter().take(8).map(|it| format!("Dropped by your owner, so keep off it: {}", it.title));
        Ok(data("your projects", &list(lines.chain(dropped), 900)))
    }

    /// How a free cycle is to end.
    pub(crate) fn how_to_ask(&self) -> Result<String> {
        let it: Curiosity = self.db.read(|tx| Slot::Curiosity.get(tx))?;
        Ok(fill(section(PROMPTS, "ask"), &[("repeated", it.repeated.unwrap_or_default())]))
    }

    /// The report that a next question may start from: one that the owner liked, or else the latest.
    pub(crate) fn lead(&self, dice: &mut fastrand::Rng) -> Result<Option<Project>> {
        let all = self.library()?;
        let liked = dice.choice(all.iter().filter(|project| project.liked).collect::<Vec<_>>());
        Ok(liked.or(all.first()).cloned())
    }
}
