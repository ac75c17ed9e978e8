//! What checking a report finds, and that in words.

use std::collections::HashMap;

use pagu_protocol::{Usage, text::one_line};
use serde::{Deserialize, Serialize};

use crate::{Passage, Receipt};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Verdict {
    /// In the order of the report: one for each source of each citing sentence.
    pub citations: Vec<Citation>,
    /// Sentences that state a fact and name no source.
    pub uncited: Vec<Uncited>,
    /// Its factual sentences, items and cells, cited or not.
    pub claims: usize,
    /// The claims that a source bears out.
    pub verified: usize,
    /// It cites nothing.
    pub unsourced: bool,
    /// Why a model that should have judged some claims did not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// What this check's second look used.
    #[serde(skip)]
    pub usage: Usage,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CitationStatus {
    Verified,
    Outdated,
    Unconfirmed,
    Unfetched,
    Misquoted,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Citation {
    /// As the report writes it.
    pub url: String,
    pub status: CitationStatus,
    /// The citation ends on this line, counted from 1, after `column` characters.
    pub line: usize,
    pub column: usize,
    /// Of several sentences or cells that it covers, the one that fares worst.
    pub sentence: String,
    /// From 0.5, more likely supported than not.
    pub score: f64,
    /// How many claims rest on it. None may, as in a list of further reading.
    pub claims: usize,
    /// What is wrong with it.
    pub fault: Option<String>,
    /// The sentence's quotations and figures that this source holds.
    pub found: Vec<String>,
    /// Those that it lacks, or gives otherwise.
    pub missing: Vec<String>,
    pub receipt: Option<Receipt>,
    /// What bears it out, or did.
    pub passages: Vec<Passage>,
    /// What is most like the sentence, when nothing bears it out.
    pub nearest: Option<Passage>,
    /// The other sentences or cells that it covers and does not bear out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_faults: Vec<OtherFault>,
    /// Why the source could not be read just now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreachable: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OtherFault {
    pub sentence: String,
    pub status: CitationStatus,
    pub fault: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Uncited {
    /// Where it ends, as for a citation.
    pub line: usize,
    pub column: usize,
    pub sentence: String,
}

/// How one claim fares against one text.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub status: CitationStatus,
    /// From 0.5, more likely supported than not.
    pub score: f64,
    /// What is most like the claim.
    pub passage: Option<Passage>,
    pub fault: Option<String>,
    /// What the score is made from, for fitting its weights.
    pub signs: [f32; 5],
}

impl Verdict {
    pub fn faults(&self) -> impl Iterator<Item = &Citation> {
        self.citations.iter().filter(|citation| citation.fault.is_some())
    }

    /// It makes claims, and every one is verified.
    pub fn is_sound(&self) -> bool {
        self.claims > 0 && self.verified == self.claims && self.faults().next().is_none()
    }

    /// Such as "31 of 45 claims verified; 9 uncited; citations: 1 misquoted, 4 unconfirmed".
    pub fn summary(&self) -> String {
        if self.unsourced {
            return "unsourced: it cites nothing".into();
        }
        let counted = |status: CitationStatus| {
            let count = self.faults().filter(|citation| citation.status == status).count();
            (count > 0).then(|| format!("{count} {}", status.name()))
        };
        use CitationStatus::{Misquoted, Outdated, Unconfirmed, Unfetched};
        let faults = Vec::from_iter([Misquoted, Unfetched, Unconfirmed, Outdated].into_iter().filter_map(counted));
        let dead = self.citations.iter().filter(|it| it.unreachable.is_some() && it.receipt.is_some()).count();
        let parts = [
            Some(format!(
                "{} of {} claim{} verified",
                self.verified,
                self.claims,
                if self.claims == 1 { "" } else { "s" }
            )),
            (!self.uncited.is_empty()).then(|| format!("{} uncited", self.uncited.len())),
            (!faults.is_empty()).then(|| format!("citations: {}", faults.join(", "))),
            (dead > 0).then(|| format!("{dead} checked against a copy, since the link could not be read")),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join("; ")
    }

    /// Tells a dead link from a wrong claim. `failures` are by the address as the report writes it.
    pub fn note_unreachable(&mut self, failures: &HashMap<String, String>) {
        for citation in &mut self.citations {
            citation.unreachable = failures.get(&citation.url).map(|why| one_line(why, 300));
            if let Some(why) = citation.unreachable.as_ref().filter(|_| citation.status == CitationStatus::Unfetched) {
                citation.fault = Some(format!("the link could not be read, so the claim was not judged: {why}"));
            }
        }
    }
}

impl CitationStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Outdated => "outdated",
            Self::Unconfirmed => "unconfirmed",
            Self::Unfetched => "unfetched",
            Self::Misquoted => "misquoted",
        }
    }
}

impl Citation {
    /// What is wrong with it, if anything.
    pub fn fault(&self) -> Option<String> {
        self.fault.clone()
    }
}
