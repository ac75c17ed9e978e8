//! pagu's one door to files, processes and the network.

mod disk;
mod memory;
mod reach;
mod workspace;

pub use disk::DiskWorkspace;
pub use memory::MemoryWorkspace;
pub use workspace::{DirEntry, Exit, Finished, Kind, Stat, Workspace};
