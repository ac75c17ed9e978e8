//! What checking a report finds, and that in words.

use pagu_protocol::text::one_line;
use serde::Serialize;

use crate::{Passage, Receipt};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Verdict {
    /// In the order of the report: one for each source of each citing sentence.
    pub citations: Vec<Citation>,
    /// It cites nothing.
    pub unsourced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CitationStatus {
    Verified,
    Misquoted,
    Unfetched,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Citation {
    /// As the report writes it.
    pub url: String,
    pub status: CitationStatus,
    /// The citation ends on this line, counted from 1, after `column` characters.
    pub line: usize,
    pub column: usize,
    pub sentence: String,
    /// The sentence's quotations and figures that this source holds.
    pub found: Vec<String>,
    /// Those that none of the sentence's sources holds.
    pub missing: Vec<String>,
    pub receipt: Option<Receipt>,
    /// Where the first few of `found` stand.
    pub passages: Vec<Passage>,
    /// What is most like the sentence, when something was not found or there was nothing to look for.
    pub nearest: Option<Passage>,
}

impl Verdict {
    pub(crate) fn of(mut citations: Vec<Citation>) -> Self {
        citations.sort_by_key(|citation| (citation.line, citation.column));
        Self { unsourced: citations.is_empty(), citations }
    }

    pub fn faults(&self) -> impl Iterator<Item = &Citation> {
        self.citations.iter().filter(|citation| citation.status != CitationStatus::Verified)
    }

    /// Such as "3 citations: 2 verified, 1 misquoted".
    pub fn summary(&self) -> String {
        let counted = |status: CitationStatus| {
            let count = self.citations.iter().filter(|citation| citation.status == status).count();
            (count > 0).then(|| format!("{count} {}", status.name()))
        };
        let counts = [CitationStatus::Verified, CitationStatus::Misquoted, CitationStatus::Unfetched].map(counted);
        let counts = counts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        match self.citations.len() {
            0 => "unsourced: it cites nothing".into(),
            1 => format!("1 citation: {counts}"),
            all => format!("{all} citations: {counts}"),
        }
    }
}

impl CitationStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Misquoted => "misquoted",
            Self::Unfetched => "unfetched",
        }
    }
}

impl Citation {
    pub(crate) fn unfetched(url: &str, sentence: &str, line: usize, column: usize) -> Self {
        let (url, sentence, status) = (url.into(), sentence.into(), CitationStatus::Unfetched);
        let (found, missing, passages) = Default::default();
        Self { url, status, line, column, sentence, found, missing, receipt: None, passages, nearest: None }
    }

    /// What is wrong with it, if anything.
    pub fn fault(&self) -> Option<String> {
        match self.status {
            CitationStatus::Verified => None,
            CitationStatus::Misquoted => {
                Some(format!("the source does not hold {}", one_line(&self.missing.join("; "), 300)))
            }
            CitationStatus::Unfetched => Some("it was never fetched, nor given by the owner".into()),
        }
    }
}
