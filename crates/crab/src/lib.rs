//! One life, and the driver that keeps lives going.
//!
//! A crab is a folder. [`Crab::step`] moves its life on by at most one model call, and a [`Driver`] decides when.

mod advisor;
mod alerts;
mod approvals;
mod attention;
mod background;
mod briefs;
mod calls;
mod changes;
mod crab;
mod cycle;
mod decisions;
mod digest;
mod driver;
mod files;
mod genome;
mod identity;
mod inbox;
mod journal;
mod jumps;
mod life;
mod local_driver;
mod meanwhile;
mod news;
mod notes;
mod opening;
mod orders;
mod parts;
mod plan;
mod planted;
mod projects;
mod prompt;
mod proposals;
mod questions;
mod receipts;
mod recorder;
mod reflect;
mod refusal;
mod research;
mod rest;
mod roster;
mod schedule;
mod schema;
mod sessions;
mod small;
mod step;
mod stop;
mod thought;
mod tools;

pub use alerts::RecentAlert;
pub use approvals::{Approval, Approvals};
pub use attention::Attention;
pub use background::Background;
pub use briefs::{BriefKind, Briefs};
pub use crab::{Crab, Status};
pub use decisions::{Decided, Decision, Waiting};
pub use digest::Digest;
pub use driver::Driver;
pub use genome::{Genome, Traits};
pub use identity::{Hatching, Identity, crab_ids, hatch, rehatch, slug};
pub(crate) use inbox::MAX_MESSAGE_CHARS;
pub use inbox::{Inbox, Reply, check_input};
pub use journal::Journal;
pub use life::Rest;
pub use local_driver::{HomeLock, LocalDriver};
pub use notes::forget::Forgetting;
pub use notes::knowledge::Notes;
pub use opening::MOST_ORDERS_BYTES;
pub(crate) use opening::Prompts;
pub use projects::{
    CitedPage, Claim, Match, Progress, Project, ProjectState, ProjectStep, Projects, Revision, RevisionKind, Steer,
    StepKind,
};
pub use proposals::{Change, Proposal, ProposalState, Proposals};
pub use questions::Question;
pub use receipts::Receipts;
pub use rest::cycles_per_day;
pub use roster::statuses;
pub use schedule::action::Actions;
pub use schedule::assignment::Assignments;
pub(crate) use schedule::claude::ClaudeCode;
pub use schedule::heartbeat::Heartbeats;
pub use schedule::jobs::Jobs;
pub use schedule::monitors::Monitors;
pub use schedule::runs::JobRuns;
pub use schedule::workflows::Workflows;
pub use schedule::{
    Action, Alert, Author, Call, Heartbeat, Job, JobEdit, Monitor, NewJob, NewMonitor, Outcome, ROUTINE_VARIABLE,
    Report, Run, Schedule, Step, Trial, Workflow, leaves_work_to_claude, time_zone,
};
pub use sessions::work::Sessions;
pub use sessions::{Closing, Handover, QueuedTask, Session, SessionStatus, crab_in};
pub use step::{Next, World};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("there is no crab `{0}`. `pagu crabs [--retired]` lists them, and `pagu hatch NAME` makes one")]
    NoSuchCrab(String),
    #[error("there is already a crab `{0}`. Choose another name")]
    Taken(String),
    /// A job, a workflow or the like that is not there.
    #[error("{0}")]
    Missing(String),
    /// The caller's mistake; the text says how to mend it.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Locked(String),
    /// A service that the driver needs is away, and a later try may work.
    #[error("{0}")]
    Unreachable(String),
    #[error(transparent)]
    Model(#[from] pagu_llm::ModelError),
    #[error(transparent)]
    Config(#[from] pagu_config::Error),
    #[error(transparent)]
    Memory(#[from] pagu_memory::Error),
    #[error(transparent)]
    Store(#[from] pagu_store::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("a stored record is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
}

impl From<pagu_undo::Error> for Error {
    fn from(error: pagu_undo::Error) -> Self {
        match error {
            pagu_undo::Error::Missing(why) => Self::Missing(why),
            pagu_undo::Error::Refused(why) => Self::Invalid(why),
            other => Self::Io(std::io::Error::other(other)),
        }
    }
}

impl From<pagu_evidence::Error> for Error {
    fn from(error: pagu_evidence::Error) -> Self {
        match error {
            pagu_evidence::Error::Invalid(why) => Self::Invalid(why),
            pagu_evidence::Error::Store(error) => error.into(),
            pagu_evidence::Error::Io(error) => error.into(),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Store(error.into())
    }
}
