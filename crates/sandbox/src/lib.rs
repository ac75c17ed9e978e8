//! pagu's one door to files, processes and the network.

mod command;
mod disk;
mod git;
mod guard;
mod helper;
mod kernel;
mod memory;
mod network;
mod observer;
mod offline;
mod parser;
mod quota;
mod reach;
mod workspace;

pub use command::{Confinement, Hold, command_hosts};
pub use disk::DiskWorkspace;
pub use git::Repository;
pub use memory::MemoryWorkspace;
pub use network::{NetworkGuard, describe, is_public, stands_for_a_public_name};
pub use observer::{Heed, Left, Loss, Observer, Record, Stamp};
pub use offline::Offline;
pub use parser::Parser;
pub use workspace::{DirEntry, Exit, Finished, Kind, Refusal, Risk, Stat, Workspace};
