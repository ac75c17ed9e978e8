//! Finding projects and their claims by words.

use std::collections::{HashMap, HashSet};

use pagu_evidence::CitationStatus;
use pagu_research::subject_terms;
use serde::Serialize;

use super::{Claim, Project, ProjectState, Projects};
use crate::{Result, schedule::rows};

const MOST_TERMS: usize = 24;
const CLAIMS_SHOWN: usize = 4;
const MOST_RELATED: usize = 4;
/// The share of a question's words, rare ones counting most, that a project must speak of to be about it.
const ABOUT_IT: f32 = 0.5;
/// The share at which two questions are one. What the owner has dropped is avoided more widely.
const SAME: f32 = 0.8;
const NEAR_A_DROPPED_ONE: f32 = 0.6;

#[derive(Clone, Debug, Serialize)]
pub struct Match {
    #[serde(flatten)]
    pub project: Project,
    /// The best first.
    pub matches: Vec<Claim>,
    /// How much of the words the best claim, or the card, speaks of.
    #[serde(skip)]
    pub(crate) share: f32,
}

impl From<Project> for Match {
    fn from(project: Project) -> Self {
        Self { project, matches: Vec::new(), share: 0.0 }
    }
}

impl Projects<'_> {
    /// The best first.
    pub fn search(&self, words: &str) -> Result<Vec<Match>> {
        let asked: Vec<_> = subject_terms(words).into_iter().take(MOST_TERMS).collect();
        if asked.is_empty() {
            return Ok(Vec::new());
        }
        // A stem is the start of its words, but for its last letter. So most texts need not be stemmed at all.
        let starts: Vec<_> = asked.iter().map(|it| &it[..it.floor_char_boundary((it.len() - 1).max(3))]).collect();
        let held = |text: &str| {
            let text = text.to_lowercase();
            let theirs =
                if starts.iter().any(|start| text.contains(start)) { subject_terms(&text) } else { HashSet::new() };
            asked.iter().map(|term| theirs.contains(term)).collect::<Vec<_>>()
        };
        let claims: Vec<(i64, Claim)> =
            self.db.read(|tx| rows(tx, "SELECT json_array(project, json(data)) FROM claims", []))?;
        let claims: Vec<_> = claims.into_iter().map(|(number, it)| (number, held(&it.sentence), it)).collect();
        let holders = |at: usize| claims.iter().filter(|(_, held, _)| held[at]).count() as f32;
        let weights: Vec<_> =
            (0..asked.len()).map(|at| 1.0 + ((claims.len() as f32 + 1.0) / (holders(at) + 1.0)).ln()).collect();
        let share = |held: &mut dyn Iterator<Item = bool>| {
            held.zip(&weights).map(|(is_held, weight)| f32::from(is_held) * weight).sum::<f32>()
                / weights.iter().sum::<f32>()
        };
        let mut by_project = HashMap::<_, Vec<_>>::new();
        for (number, held, claim) in claims.into_iter().filter(|(_, held, _)| held.contains(&true)) {
            by_project.entry(number).or_default().push((held, claim));
        }
        let scored = |project: Project| {
            let card = held(&format!("{} {} {}", project.title, project.question, project.answer));
            let own = by_project.remove(&project.number()).unwrap_or_default().into_iter().map(|(held, claim)| {
                // A sentence stands under its report's title.
                let whole = share(&mut held.iter().zip(&card).map(|(own, card)| *own || *card));
                ((whole + share(&mut held.into_iter())) / 2.0, claim)
            });
            let mut own: Vec<_> = own.collect();
            own.sort_by(|a, b| b.0.total_cmp(&a.0));
            own.dedup_by(|a, b| a.1.sentence == b.1.sentence);
            let best = own.first().map_or(0.0, |best| best.0);
            let matches =
                own.into_iter().take_while(|it| it.0 >= best * 0.6).take(CLAIMS_SHOWN).map(|it| it.1).collect();
            Match { share: best.max(share(&mut card.into_iter())), project, matches }
        };
        let mut found: Vec<_> = self.list()?.into_iter().map(scored).filter(|found| found.share > 0.0).collect();
        found.sort_by(|a, b| b.share.total_cmp(&a.share));
        Ok(found)
    }

    /// The reports that clearly bear on a message, each with only its verified claims.
    pub(crate) fn bearing_on(&self, words: &str) -> Result<Vec<Match>> {
        let mut found = self.search(words)?;
        found.retain(|it| it.share >= ABOUT_IT * 0.8 && it.project.state != ProjectState::Dropped);
        found.iter_mut().for_each(|it| it.matches.retain(|claim| claim.status == CitationStatus::Verified));
        Ok(found)
    }

    pub(super) fn related_to(&self, question: &str) -> Result<Vec<Project>> {
        let found = self.search(question)?.into_iter().filter(|it| it.share >= ABOUT_IT / 3.0).map(|it| it.project);
        Ok(found.filter(|it| it.report.is_some() && it.state != ProjectState::Dropped).take(MOST_RELATED).collect())
    }

    /// The project that has asked this already, whatever came of it.
    pub(super) fn known(&self, question: &str) -> Result<Option<Project>> {
        // All that a crab asks is about its subject, so those words tell nothing.
        let subject = subject_terms(self.crab.identity.about.as_deref().unwrap_or_default());
        let telling = |text: &str| {
            let all = subject_terms(text);
            Some(&all - &subject).filter(|rest| !rest.is_empty()).unwrap_or(all)
        };
        let asked = telling(question);
        let share = |of: &HashSet<String>, other: &HashSet<String>| {
            of.intersection(other).count() as f32 / of.len().max(1) as f32
        };
        Ok(self.list()?.into_iter().find(|project| {
            let headings = project.outline.iter().map(|section| &*section.heading).collect::<Vec<_>>().join(" ");
            let covered = share(&asked, &subject_terms(&format!("{} {} {headings}", project.question, project.title)));
            match project.state {
                ProjectState::Dropped => covered.max(share(&telling(&project.title), &asked)) >= NEAR_A_DROPPED_ONE,
                _ => covered >= SAME,
            }
        }))
    }

    /// The project that a message names by its id or its file.
    pub(crate) fn named_in(&self, message: &str) -> Result<Option<Project>> {
        for word in message.split_whitespace().take(200) {
            let word = word.trim_matches(|letter: char| !letter.is_alphanumeric());
            let is_id = word.starts_with('P') && super::card::number_of(word).is_some();
            let file = word.strip_suffix(".html").or(word.strip_suffix(".md")).map(|stem| format!("{stem}.md"));
            let found = match file {
                Some(file) => self.select("report = ?1 OR substr(report, -length(?1) - 1) = '/' || ?1", [file])?.pop(),
                None => is_id.then(|| self.get(word).ok()).flatten(),
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    pub(super) fn about(&self, words: &str) -> Result<Option<Project>> {
        let best = self.search(words)?.into_iter().find(|it| it.project.state != ProjectState::Dropped);
        Ok(best.filter(|it| it.share >= SAME).map(|it| it.project))
    }
}
