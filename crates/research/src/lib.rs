//! From a question to a checked report, and from a report to a file that can be sent.
//!
//! Code searches, reads and ranks. A model sees only numbered passages and cites their numbers, which code turns into
//! links. What a model cannot do, because it is small, absent or out of money, is done by quoting.

macro_rules! pattern {
    ($visibility:vis $name:ident, $pattern:literal) => {
        $visibility static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("the pattern is valid"));
    };
}

mod absorb;
mod budget;
mod draft;
pub mod export;
mod files;
mod gather;
mod mend;
mod plan;
mod project;
mod quote;
mod render;
mod revise;
mod shelf;
mod standing;
mod task;
mod watch;
mod write;

pub use draft::opening;
pub use project::{Earlier, Unknown};
pub use revise::{Change, Revised, is_another_page, revise};
pub use shelf::subject_terms;
pub use standing::{Question, Section, SectionState, Standing};
pub use task::{Asked, Ending, Outcome, Research, new_id, with_models};
pub use watch::{Item, Sieve, is_address};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text names the cause and the fix.
    #[error("{0}")]
    Invalid(String),
    /// With what went wrong on the way, if anything did. It `may_pass` if a search failed.
    #[error("nothing was found that answers this question.{why}")]
    NothingFound { why: String, may_pass: bool },
    #[error(transparent)]
    Model(#[from] pagu_llm::ModelError),
    #[error(transparent)]
    Evidence(#[from] pagu_evidence::Error),
    #[error(transparent)]
    Store(#[from] pagu_store::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// Fills each `{name}` in one pass, so that a value which holds such a name stays as it is.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    pattern!(SLOT, r"\{([a-z]+)\}");
    let value = |slot: &regex::Captures| {
        values.iter().find(|(name, _)| *name == &slot[1]).map_or(&slot[0], |(_, value)| value).to_owned()
    };
    SLOT.replace_all(template, value).into_owned()
}
