//! A vault: storing, indexing, ranking, forgetting.
//!
//! Everything lives in one SQLite file and nothing is cached beside it, so opening a vault is cheap and any number of
//! processes can share one. Writing never calls a model.

mod add;
mod browse;
mod collections;
mod core;
mod embed;
mod eraser;
mod fresh;
mod index;
mod lifecycle;
mod markdown;
mod marks;
mod memory;
mod overturn;
mod project;
mod rows;
mod search;
mod secrets;
mod statement;
mod transfer;
mod vault;
mod vectors;
mod wording;
mod words;

pub use self::{
    add::Added,
    browse::{Listing, Stats},
    collections::{Collection, FileStamp, Indexed, MAX_FILE_BYTES},
    core::CoreEntry,
    eraser::{Eraser, Traces},
    markdown::Document,
    memory::{Memory, NewMemory, Source},
    overturn::STATEMENT_KINDS,
    project::{project_documented_in, project_of},
    search::{Hit, Query, Why},
    secrets::{MASK, mask_likely_secrets, mask_secrets},
    transfer::{Imported, parse_time},
    vault::Vault,
    wording::{Sign, Wording},
    words::{Splitter, has_subject, terms},
};
pub use pagu_config::MemoryProfile as Profile;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no memory `{0}`. Search to find its id")]
    NoSuchMemory(String),
    /// What was asked cannot be done; the text says why and what to do.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Model(#[from] pagu_llm::ModelError),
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

pub type Result<T, E = Error> = std::result::Result<T, E>;
