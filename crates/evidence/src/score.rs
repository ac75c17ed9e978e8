//! From what rules and models found to a score and a status.

use pagu_protocol::text::one_line;

use crate::{
    CitationStatus::{self, Misquoted, Unconfirmed, Verified},
    Finding,
    comparison::Comparison,
};

/// The least score of a green claim. The model must also hold it more likely entailed than not.
const SURE: f32 = 0.55;
/// The least chance of contradiction, in both passages, at which the source says otherwise.
const CONTRADICTED: f32 = 0.9;
/// With fewer of a claim's terms, a sentence that contradicts it may be about something else.
const ON_THE_SUBJECT: f32 = 0.5;
/// A claim is not green if its nearest sentence is this likely to contradict it.
const DOUBTED: f32 = 0.75;

// Two logistic regressions, with the model and without. The weights are of a constant, the shares of the claim's terms
// in the source and in its nearest sentence, its names that the source lacks, and the log odds of entailment.
const WITH_MODEL: [f32; 5] = [-0.62, 1.0, 1.02, -0.48, 0.14];
const RULES_ALONE: [f32; 5] = [-1.2, 0.98, 1.68, -0.68, 0.0];

fn log_odds(chance: f32) -> f32 {
    let chance = chance.clamp(0.002, 0.998);
    (chance / (1.0 - chance)).ln()
}

impl Comparison {
    /// The passage that the model has yet to judge in this pass, unless the outcome is settled without it.
    pub fn question(&self, pass: usize) -> Option<&str> {
        let is_open = self.is_english && self.wrong.is_empty() && self.chances[pass].is_none();
        let Some([follows, contradicted]) = self.chances[0] else {
            return (is_open && pass == 0).then_some(&self.wide);
        };
        // The nearest sentence alone is asked before blaming, and before trusting figures or names from elsewhere.
        let matters = contradicted >= CONTRADICTED || follows >= 0.5 && self.overlap.scattered > 0;
        (is_open && matters && self.wide != self.narrow).then_some(&self.narrow)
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
            Some([wide, narrow]) => wide[0] >= 0.5 && narrow[1] < DOUBTED && self.likelihood() >= SURE,
            None => self.is_literal,
        };
        match () {
            () if self.is_quoted => Verified,
            () if !self.wrong.is_empty() || self.is_contradicted() => Misquoted,
            () if is_borne_out && self.astray.is_empty() && !self.is_cut || self.second_look == Some(true) => Verified,
            () => Unconfirmed,
        }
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
            _ if self.astray.is_empty() => (self.likelihood(), Some("no passage was found to say this".into())),
            _ => (self.likelihood(), Some(format!("the source does not give {} for this", listed(&self.astray)))),
        };
        let score = (f64::from(score) * 1e3).floor() / 1e3;
        Finding { status, score, passage: self.passages.first().cloned(), fault, signs: self.signs() }
    }
}
