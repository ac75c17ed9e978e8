//! Where a piece of research stands. It is stored after every step.

use std::collections::BTreeSet;

use pagu_protocol::Usage;
use pagu_web::Library;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Project {
    pub stage: Stage,
    /// The first question, then each follow-up.
    pub questions: Vec<String>,
    /// What the owner answered when asked.
    pub told: Vec<String>,
    pub title: String,
    pub decision: String,
    pub unknowns: Vec<Unknown>,
    pub labels: Labels,
    pub related: Vec<Earlier>,
    /// It rests on the owner's files alone, so no search may carry their words out.
    pub is_offline: bool,
    pub libraries: Vec<Library>,
    pub since: Option<String>,
    /// Like each part's text, Markdown that cites excerpts as `[p7]`.
    pub answer: String,
    pub parts: Vec<Part>,
    pub sources: Vec<Source>,
    /// `[p1]` is the first.
    pub excerpts: Vec<Excerpt>,
    /// The searches made and the addresses tried.
    pub tried: BTreeSet<String>,
    /// What could not be searched or read, and why.
    pub troubles: Vec<String>,
    pub usage: Usage,
    /// The report, from the top of the workspace, and the hash of what was last written there.
    pub written: Option<(String, String)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Stage {
    #[default]
    Plan,
    Ask,
    Parts,
    Answer,
    Mend,
    Finish,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Unknown {
    pub question: String,
    pub assumption: String,
}

/// A report that a new one builds on, and links to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Earlier {
    pub title: String,
    /// From the folder of the new report.
    pub link: String,
    /// What it covers and concludes.
    pub gist: String,
}

/// The report's fixed words, in its language.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Labels {
    pub assumptions: String,
    pub not_found: String,
    pub sources: String,
    pub unconfirmed: String,
    pub nothing: String,
    #[serde(default = "related")]
    #[schemars(!default)]
    pub related: String,
}

fn related() -> String {
    "Related reports".into()
}

impl Default for Labels {
    fn default() -> Self {
        let [assumptions, not_found, sources, unconfirmed] =
            ["Assumptions", "What could not be found", "Sources", "unconfirmed"].map(Into::into);
        Self {
            assumptions,
            not_found,
            sources,
            unconfirmed,
            nothing: "Nothing was found: no source answers this question.".into(),
            related: related(),
        }
    }
}

/// A section of the report.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Part {
    pub heading: String,
    pub needs: Vec<Need>,
    pub text: String,
    pub missing: Vec<String>,
    /// The excerpts that its writer has seen.
    pub shown: BTreeSet<usize>,
    pub drafts: usize,
    pub is_done: bool,
}

/// A sub-question, or a cell of a comparison.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Need {
    pub ask: String,
    pub queries: Vec<String>,
    /// How many drafts its part had when it came up.
    pub after_drafts: usize,
    pub is_gathered: bool,
}

impl Need {
    /// As one question. Among what a report lacks, any other sentence would pass for a claim.
    pub fn as_question(&self) -> String {
        let bare = |range: std::ops::Range<usize>| self.ask[range].trim_end_matches(['.', '!', '。']);
        let text = Vec::from_iter(crate::draft::sentences(&self.ask).into_iter().map(bare)).join("; ");
        if text.ends_with(['?', '？']) { text } else { text + "?" }
    }
}

/// Its text lies with the receipts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Source {
    /// Its address, or the name under which a file is kept.
    pub name: String,
    /// How a report at the top of the workspace links to it.
    pub link: String,
    pub title: String,
    pub date: Option<String>,
    pub version: Option<String>,
    /// The day on which it was read.
    pub read: String,
    pub is_retracted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Excerpt {
    pub source: usize,
    /// The headings and the term that it stands under.
    pub context: String,
    pub text: String,
}

impl Project {
    pub fn question(&self) -> &str {
        self.questions.last().map_or("", String::as_str)
    }

    /// The number by which an excerpt is cited.
    pub fn number(&mut self, excerpt: Excerpt) -> usize {
        let known = self.excerpts.iter().position(|known| *known == excerpt);
        1 + known.unwrap_or_else(|| {
            self.excerpts.push(excerpt);
            self.excerpts.len() - 1
        })
    }

    pub fn excerpt(&self, number: usize) -> Option<&Excerpt> {
        self.excerpts.get(number.checked_sub(1)?)
    }

    /// What was not found, each thing once however many parts lack it.
    pub fn missing(&self) -> Vec<&str> {
        let mut all = Vec::<&str>::new();
        for next in self.parts.iter().flat_map(|part| &part.missing) {
            if !all.iter().any(|earlier| crate::shelf::asks_the_same(earlier, next)) {
                all.push(next);
            }
        }
        all
    }

    /// The answer, then each part's text.
    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.answer].into_iter().chain(self.parts.iter_mut().map(|part| &mut part.text))
    }
}

impl Need {
    /// Each way in which it is worded.
    pub fn wordings(&self) -> impl Iterator<Item = &str> {
        self.queries.iter().chain(Some(&self.ask).filter(|ask| !self.queries.contains(ask))).map(String::as_str)
    }
}

impl Source {
    /// Its version, date and standing, as far as they are known.
    pub fn particulars(&self) -> Vec<String> {
        let version = self.version.as_ref().map(|version| format!("version {version}"));
        [self.is_retracted.then(|| "RETRACTED".into()), version, self.date.clone()].into_iter().flatten().collect()
    }
}
