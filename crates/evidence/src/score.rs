//! From what rules and models found to a score and a status.

use pagu_protocol::text::one_line;

use crate::{
    CitationStatus::{self, Misquoted, Unconfirmed, Verified},
    Finding,
    comparison::{Comparison, SecondLook},
};

/// The least score of a green claim.
const SURE: f32 = 0.55;
/// The least chance of entailment of a green claim, and the most of contradiction. A sentence with one word wrong still
/// seems to follow, but leaves the model that much doubt.
const FOLLOWS: f32 = 0.3;
const SUSPECT: f32 = 0.1;
/// The least chance of contradiction, in both passages, at which the source says otherwise.
const CONTRADICTED: f32 = 0.9;
/// With fewer of a claim's terms, a sentence that contradicts it may be about something else.
const ON_THE_SUBJECT: f32 = 0.5;
/// A claim is not green if it and its nearest sentence are this likely to contradict each other.
const DOUBTED: f32 = 0.5;

/// With fewer of its terms in the nearest sentence, a claim is freely reworded.
const IN_ITS_WORDS: f32 = 0.85;

// Two logistic regressions, with the model and without. The weights are of a constant, the shares of the claim's terms
// in the source and in its nearest sentence, its names that the source lacks, and the log odds of entailment.
const WITH_MODEL: [f32; 5] = [-0.62, 1.0, 1.02, -0.48, 0.14];
const RULES_ALONE: [f32; 5] = [-1.2, 0.98, 1.68, -0.68, 0.0];

fn log_odds(chance: f32) -> f32 {
    let chance = chance.clamp(0.002, 0.998);
    (chance / (1.0 - chance)).ln()
}

fn may_be_green([follows, contradicted]: [f32; 2]) -> bool {
    follows >= FOLLOWS && contradicted < SUSPECT
}

impl Comparison {
    /// The premise and hypothesis that the model has yet to judge in this pass, unless the outcome is settled without.
    pub fn question(&self, pass: usize) -> Option<(&str, &str)> {
        let is_open = self.is_english && self.wrong.is_empty() && self.chances[pass].is_none();
        let Some(wide @ [_, contradicted]) = self.chances[0] else {
            return (is_open && pass == 0).then_some((&self.wide, &self.claim));
        };
        match pass {
            // The nearest sentence alone is asked before blaming, and before trusting figures or names from elsewhere.
            1 if contradicted >= CONTRADICTED || may_be_green(wide) && self.overlap.scattered > 0 => {
                (is_open && self.wide != self.narrow).then_some((&self.narrow, &self.claim))
            }
            // A contradiction runs both ways, and the model often sees only one.
            2 if may_be_green(wide) && self.astray.is_empty() => is_open.then_some((&self.claim, &self.narrow)),
            _ => None,
        }
    }

    /// For the wide and the narrow passage, once the model has been asked all that it should be.
    fn judged(&self) -> Option<[[f32; 2]; 2]> {
        let wide = self.chances[0].filter(|_| self.question(1).or(self.question(2)).is_none())?;
        Some([wide, self.chances[1].unwrap_or(wide)])
    }

    fn signs(&self) -> [f32; 5] {
        let (it, follows) = (&self.overlap, self.judged().map_or(0.5, |[[follows, _], _]| follows));
        [1.0, it.in_source, it.in_narrow, it.absent_names.min(2) as f32, log_odds(follows)]
    }

    fn likelihood(&self) -> f32 {
        let weights = if self.judged().is_some() { WITH_MODEL } else { RULES_ALONE };
        let odds: f32 = weights.iter().zip(self.signs()).map(|(weight, sign)| weight * sign).sum();
        1.0 / (1.0 + (-odds).exp())
    }

    pub fn is_contradicted(&self) -> bool {
        match self.judged() {
            Some([wide, narrow]) => narrow[1].min(wide[1]) >= CONTRADICTED && self.overlap.in_narrow >= ON_THE_SUBJECT,
            None => self.is_reversed,
        }
    }

    pub fn status(&self) -> CitationStatus {
        let is_borne_out = match self.judged() {
            Some([wide, _]) => {
                let is_doubted = self.chances[1..].iter().flatten().any(|[_, contradicted]| *contradicted >= DOUBTED);
                may_be_green(wide) && !is_doubted && self.likelihood() >= SURE
            }
            None => self.is_literal,
        };
        match () {
            () if self.is_quoted => Verified,
            () if !self.wrong.is_empty() || self.is_contradicted() => Misquoted,
            () if self.second_look == Some(SecondLook::Yes) => Verified,
            () if self.second_look == Some(SecondLook::No) => Unconfirmed,
            () if is_borne_out && self.astray.is_empty() && !self.is_cut => Verified,
            () => Unconfirmed,
        }
    }

    /// The small model's mistakes lie among the claims that it cannot confirm, and those that are freely reworded.
    pub fn needs_second_look(&self) -> bool {
        let is_in_doubt = match self.status() {
            Verified => !self.is_quoted && !self.is_literal && self.overlap.in_narrow < IN_ITS_WORDS,
            status => status == Unconfirmed,
        };
        is_in_doubt && self.is_worth_paying_for && self.second_look.is_none() && !self.wide.is_empty()
    }

    pub fn finding(&self) -> Finding {
        let (status, listed) = (self.status(), |items: &[String]| one_line(&items.join("; "), 300));
        let (score, fault) = match status {
            Verified => (if self.is_quoted { 1.0 } else { self.likelihood().max(SURE) }, None),
            Misquoted if self.wrong.is_empty() => {
                (self.likelihood().min(0.25), Some("the source says otherwise".into()))
            }
            Misquoted => {
                (self.likelihood().min(0.25), Some(format!("the source does not hold {}", listed(&self.wrong))))
            }
            _ if self.second_look == Some(SecondLook::No) => {
                (self.likelihood().min(0.4), Some("no passage was found to say this".into()))
            }
            _ if self.astray.is_empty() => (self.likelihood(), Some("no passage was found to say this".into())),
            _ => (self.likelihood(), Some(format!("the source does not give {} for this", listed(&self.astray)))),
        };
        let score = (f64::from(score) * 1e3).floor() / 1e3;
        Finding { status, score, passage: self.passages.first().cloned(), fault, signs: self.signs() }
    }
}
