//! Receipts: the sources that a task was shown, and whether they say what a report says.
//!
//! [`Evidence`] needs only a database, and a folder in which the report lies.

macro_rules! pattern {
    ($visibility:vis $name:ident, $pattern:literal) => {
        $visibility static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("the pattern is valid"));
    };
}

mod address;
mod arithmetic;
mod blocks;
mod check;
mod claim;
mod comparison;
mod figures;
mod judges;
mod listing;
mod page;
mod passages;
mod quoted;
mod quotes;
mod report;
mod score;
mod sentence;
mod sources;
mod statements;
mod store;
mod units;
mod verdict;
mod words;

pub use check::Given;
pub use judges::{Judges, Progress};
pub use page::Passage;
pub use report::{Report, is_markdown};
pub use sources::Source;
pub use statements::WITHHELD;
pub use store::{Evidence, MOST_TEXT_BYTES, Receipt};
pub use verdict::{Citation, CitationStatus, Finding, OtherFault, Uncited, Verdict};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The report cannot be checked; the text says why.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Store(#[from] pagu_store::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Store(error.into())
    }
}
