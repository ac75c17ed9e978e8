//! A project's card, and the history of its report.

use jiff::Timestamp;
use pagu_evidence::CitationStatus;
use pagu_protocol::{Usage, text::one_line};
use pagu_research::{Change, Item, Question, Section, Unknown};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MOST_STEPS: usize = 12;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Project {
    /// Such as `P3`.
    pub id: String,
    pub question: String,
    pub title: String,
    pub state: ProjectState,
    pub by_owner: bool,
    /// The question is the owner's own words, and not a model's.
    pub is_typed: bool,
    pub created: Timestamp,
    /// When its report, or with none the card, last changed.
    pub updated: Timestamp,
    /// Its path in the box.
    pub report: Option<String>,
    pub answer: String,
    pub claims: usize,
    pub verified: usize,
    /// The sentences that no source bears out.
    pub unchecked: Vec<String>,
    pub outline: Vec<Section>,
    pub open_questions: Vec<String>,
    pub assumptions: Vec<Unknown>,
    /// What the owner has said of their situation.
    pub facts: Vec<String>,
    /// What it reads in place of the web.
    pub from: Vec<String>,
    /// What work on it has written, beside the report.
    pub files: Vec<String>,
    /// The next comes first.
    pub steps: Vec<ProjectStep>,
    pub related: Vec<String>,
    pub liked: bool,
    /// It may hold the owner's own affairs, so it is not published unless they name it.
    pub private: bool,
    /// It rests on the owner's files alone, so no search may carry its words out.
    pub offline: bool,
    pub libraries: Vec<String>,
    pub watching: Vec<String>,
    /// What watching has found and the report has yet to take in.
    pub news: Vec<Item>,
    /// The cited pages that can no longer be read.
    pub gone: Vec<String>,
    /// The last change to the finished report, in a line.
    pub changed: Option<String>,
    pub problem: Option<String>,
    pub progress: Option<Progress>,
    /// How often its next step has been begun, and when it may be again.
    pub tries: usize,
    pub not_before: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProjectState {
    #[default]
    Open,
    Working,
    Finished,
    /// A source has changed or is new, and the report has yet to be revised.
    Outdated,
    /// By the owner, or by failing too often. It waits to be resumed.
    Stopped,
    /// Nothing was found.
    Unanswered,
    Dropped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProjectStep {
    pub kind: StepKind,
    pub text: String,
    pub by_owner: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    /// Write the report.
    Research,
    /// Add to it or rewrite parts of it.
    Deepen,
    /// Take in what has changed or is new.
    Revise,
    /// Find sources for what is unchecked, or take it out.
    Confirm,
    /// Whatever a reflection or a plan has found to do.
    Work,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub line: String,
    pub questions: Vec<Question>,
    pub sources: usize,
    /// The titles of the latest of those.
    pub reading: Vec<String>,
    pub usage: Usage,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Revision {
    pub at: Timestamp,
    pub kind: RevisionKind,
    pub summary: String,
    pub conclusion_changed: Option<bool>,
    pub changes: Vec<Change>,
    /// The whole report as it was.
    pub before: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RevisionKind {
    #[default]
    Written,
    Deepened,
    Revised,
    News,
    Edited,
    Gone,
}

/// A cited sentence of a report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub sentence: String,
    pub url: String,
    pub status: CitationStatus,
}

/// Steps up to this rank are the owner's, or keep a report true, so they do not wait for the pace.
pub(super) const URGENT: u8 = 1;

impl ProjectStep {
    pub(super) fn rank(&self) -> u8 {
        match self.kind {
            _ if self.by_owner => 0,
            StepKind::Revise => URGENT,
            StepKind::Confirm => 2,
            StepKind::Deepen | StepKind::Work => 3,
            StepKind::Research => 4,
        }
    }

    /// Code makes the call, where other steps are left to the model and its tools.
    pub(crate) fn is_a_call(&self) -> bool {
        matches!(self.kind, StepKind::Research | StepKind::Deepen | StepKind::Revise)
    }
}

impl std::fmt::Display for ProjectStep {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.kind {
            StepKind::Research => write!(out, "research it and write the report"),
            StepKind::Deepen if self.text.is_empty() => write!(out, "go deeper"),
            StepKind::Deepen => write!(out, "work in: {}", self.text),
            StepKind::Revise => write!(out, "bring the report up to date"),
            StepKind::Confirm => write!(out, "confirm its unchecked claims"),
            StepKind::Work => write!(out, "{}", self.text),
        }
    }
}

impl ProjectState {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Project {
    pub(super) fn number(&self) -> i64 {
        number_of(&self.id).unwrap_or_default()
    }

    /// False if it has that step already, or too many.
    pub(super) fn add_step(&mut self, kind: StepKind, text: &str, by_owner: bool) -> bool {
        let step = ProjectStep { kind, text: text.into(), by_owner };
        let is_new = !self.steps.contains(&step) && (self.steps.len() < MOST_STEPS || kind == StepKind::Revise);
        if is_new {
            self.steps.push(step);
            self.steps.sort_by_key(ProjectStep::rank);
        }
        is_new
    }

    pub(super) fn is_shelved(&self) -> bool {
        matches!(self.state, ProjectState::Stopped | ProjectState::Unanswered | ProjectState::Dropped)
    }

    /// Gives it the state that its steps call for, and a fresh start at them.
    pub(super) fn reopen(&mut self) {
        (self.tries, self.not_before, self.problem) = Default::default();
        if self.state != ProjectState::Working {
            self.state = self.state_at_rest();
        }
    }

    pub(super) fn state_at_rest(&self) -> ProjectState {
        match &self.steps[..] {
            steps if steps.iter().any(|step| step.kind == StepKind::Revise) => ProjectState::Outdated,
            [] if self.report.is_some() => ProjectState::Finished,
            _ => ProjectState::Open,
        }
    }

    /// The card in words, for the model and for the terminal.
    pub fn described(&self) -> String {
        let all = |items: Vec<String>| one_line(&items.iter().take(8).cloned().collect::<Vec<_>>().join("; "), 900);
        let state = |section: &Section| format!("{} ({:?})", section.heading, section.state).replace(" (Written)", "");
        let checked = |path: &String| format!("{path}, {} of {} claims verified", self.verified, self.claims);
        let lines = [
            ("Question", one_line(&self.question, 600)),
            ("The owner says", all(self.facts.clone())),
            ("Assumed", all(self.assumptions.iter().map(|it| it.assumption.clone()).collect())),
            ("Report", self.report.iter().map(checked).collect()),
            ("Answer", one_line(&self.answer, 500)),
            ("Outline", all(self.outline.iter().map(state).collect())),
            ("Files", all([self.from.clone(), self.files.clone()].concat())),
            ("Open questions", all(self.open_questions.clone())),
            ("Unchecked", all(self.unchecked.clone())),
            ("Watching", all(self.watching.clone())),
            ("Gone, with a stored copy", all(self.gone.clone())),
            ("Last change", self.changed.clone().unwrap_or_default()),
            ("Problem", self.problem.clone().unwrap_or_default()),
            ("Next step", self.steps.first().map(ToString::to_string).unwrap_or_default()),
        ];
        let lines =
            lines.into_iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| format!("\n{name}: {text}"));
        format!("{} “{}” ({}){}", self.id, self.title, self.state.name(), lines.collect::<String>())
    }
}

pub(super) fn number_of(id: &str) -> Option<i64> {
    id.trim().trim_start_matches(['P', 'p']).parse().ok()
}
