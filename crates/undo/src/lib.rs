//! What tools and commands changed in a folder, and taking it back.
//!
//! The sandbox tells a [`Recorded`] workspace of each path that is about to change, and later how it was left. The
//! [`History`] keeps both sides.

mod diff;
mod history;
mod place;
mod recorded;
mod restore;
mod room;
mod survey;
mod tables;
mod watch;
mod writer;

pub use diff::{FileDiff, diff_lines};
pub use history::{Change, History};
pub use recorded::Recorded;
pub use restore::{Left, Restored};
pub use survey::Survey;
pub use writer::Author;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Missing(String),
    /// Nothing was changed, and the text says why.
    #[error("{0}")]
    Refused(String),
    #[error("{0}. All that undo.db holds is the power to undo earlier changes")]
    Store(pagu_store::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

// By hand, since `#[from]` would make it a source too, which is then printed twice.
impl From<pagu_store::Error> for Error {
    fn from(error: pagu_store::Error) -> Self {
        Self::Store(error)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Store(error.into())
    }
}
