//! Where a piece of research stands, for whoever keeps track of it.

use pagu_protocol::Usage;
use pagu_web::Library;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::project::{Part, Project, Unknown};

#[derive(Clone, Debug, Default)]
pub struct Standing {
    pub title: String,
    pub outline: Vec<Section>,
    pub questions: Vec<Question>,
    /// What was looked for and not found.
    pub missing: Vec<String>,
    pub assumptions: Vec<Unknown>,
    pub libraries: Vec<Library>,
    pub sources: usize,
    /// The titles of the latest of those.
    pub reading: Vec<String>,
    pub usage: Usage,
    /// It rests on the owner's files alone, so no search may carry its words out.
    pub is_offline: bool,
    /// It speaks of the owner's own situation.
    pub is_personal: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Section {
    pub heading: String,
    pub state: SectionState,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SectionState {
    Planned,
    Searching,
    Written,
}

/// A sub-question, and whether its sources have been read.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    pub ask: String,
    pub done: bool,
}

impl Standing {
    pub(crate) fn of(project: &Project) -> Self {
        let section = |part: &Part| Section {
            heading: part.heading.clone(),
            state: match part.needs.iter().any(|need| need.is_gathered) {
                _ if part.is_done => SectionState::Written,
                true => SectionState::Searching,
                false => SectionState::Planned,
            },
        };
        let needs = project.parts.iter().flat_map(|part| &part.needs);
        Self {
            title: project.title.clone(),
            outline: project.parts.iter().filter(|part| !part.heading.is_empty()).map(section).collect(),
            questions: needs.map(|need| Question { ask: need.ask.clone(), done: need.is_gathered }).collect(),
            missing: project.missing().into_iter().map(Into::into).collect(),
            assumptions: project.unknowns.clone(),
            libraries: project.libraries.clone(),
            sources: project.sources.len(),
            reading: project.sources.iter().rev().take(5).map(|source| source.title.clone()).collect(),
            usage: project.usage,
            is_offline: project.is_offline,
            is_personal: !project.unknowns.is_empty() || !project.told.is_empty(),
        }
    }
}
