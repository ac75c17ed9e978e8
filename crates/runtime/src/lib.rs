//! Tasks, and the one way in which they act.
//!
//! A [`Runtime`] is a place to work: a crab, or a folder. It alone makes a [`Scope`], and a tool reaches files, the
//! web, models and memory only through the scope of the task that calls it. So the sandbox, undo, the address guard,
//! receipts and the caps hold for every front end and every tool, though neither knows of them.

mod addresses;
mod approver;
mod checking;
mod files;
mod owners_files;
mod review;
mod runtime;
mod scope;
mod tasks;
mod transcript;
mod web;

pub use addresses::KnownAddresses;
pub use approver::{Answer, Approver, Question, Why};
pub use checking::{Fetching, owners_word};
pub use files::Files;
pub use runtime::{Gate, OnChange, Place, Runtime};
pub use scope::{Advisor, Chooser, Scope};
pub use tasks::{Kind, NewTask, Record, Task, Tasks, drive};
pub use transcript::Transcript;
pub use web::Web;

pub type Result<T, E = pagu_store::Error> = std::result::Result<T, E>;
