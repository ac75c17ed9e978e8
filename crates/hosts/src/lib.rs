//! Serving other agents: hooks, transcripts and the MCP server.

mod caller;
pub mod clawmem;
pub mod connect;
mod expand;
mod forget;
mod general;
mod handoff;
pub mod hermit;
pub mod history;
pub mod hook;
#[cfg(feature = "mcp")]
pub mod mcp;
mod profile;
mod prose;
mod search;
mod sessions;
mod shared;
mod show;

pub use self::{
    caller::Caller,
    expand::rewordings,
    search::{VaultLock, has_checker, is_kept_by_serve},
    sessions::Session,
    shared::SharedVault,
    show::excerpt,
};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller's mistake; the text says how to mend it.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Crab(#[from] pagu_crab::Error),
    #[error(transparent)]
    Memory(#[from] pagu_memory::Error),
    #[error(transparent)]
    Model(#[from] pagu_llm::ModelError),
    #[error(transparent)]
    Store(#[from] pagu_store::Error),
    #[error(transparent)]
    Undo(#[from] pagu_undo::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Store(error.into())
    }
}
