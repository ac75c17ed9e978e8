//! From what rules and models found to a score and a status.

use pagu_protocol::text::one_line;

use crate::{
    CitationStatus::{self, Misquoted, Unconfirmed, Verified},
    Finding,
    comparison::{Comparison, SecondLook},
};

/// The least score of a green claim.
const SURE: f32 = 0.62;
/// The least chance of entailment of a green claim. A sentence with one word wrong may still seem to follow, but leaves
/// the model some doubt.
const FOLLOWS: f32 = 0.75;
/// The least chance of contradiction, in both passages, at which the source says otherwise.
const CONTRADICTED: f32 = 0.9;
/// With fewer of a claim's terms, a sentence that contradicts it may be about something else.
const ON_THE_SUBJECT: f32 = 0.5;

/// With fewer of its terms in the nearest sentence, a claim is freely reworded.
const IN_ITS_WORDS: f32 = 0.85;

// Two logistic regressions, with the model and without. The weights are of a constant, the shares of the claim's terms
// in the source and in its nearest sentence, its names that the source lacks, and the log odds of entailment.
const WITH_MODEL: [f32; 5] = [-0.57, 0.73, 1.12, -0.48, 0.12];
const RULES_ALONE: [f32; 5] = [-1.2, 0.98, 1.68, -0.68, 0.0];

fn log_odds(chance: f32) -> f32 {
    let chance = chance.clamp(0.0001, 0.9999);
    (chance / (1.0 - chance)).ln()
}

impl Comparison {
    /// The premise and hypothesis that the model has yet to judge in this pass, unless the outcome is settled without.
    pub fn question(&self, pass: usize) -> Option<(&str, &str)> {
        let is_open = self.is_english && self.wrong.is_empty() && self.chances[pass].is_none();
        let may_be_blamed = self.overlap.in_narrow >= ON_THE_SUBJECT && self.wide != self.narrow;
        let premise = match (pass, self.chances[0]) {
            (0, _) => &self.wide,
            // The nearest sentence alone is asked before the source is said to contradict the claim.
            (_, Some([_, contradicted])) if contradicted >= CONTRADICTED && may_be_blamed => &self.narrow,
            _ => return None,
        };
        is_open.then_some((premise, &self.claim))
    }

    /// For the wide and the narrow passage, once the model has been asked all that it should be.
    fn judged(&self) -> Option<[[f32; 2]; 2]> {
        let wide = self.chances[0].filter(|_| self.question(1).is_none())?;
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
            Some([[follows, _], _]) => follows >= FOLLOWS && self.likelihood() >= SURE,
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

    /// The checker's mistakes lie among the claims that it cannot confirm, and those that are freely reworded.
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
