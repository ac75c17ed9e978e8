//! Hearing exactly which paths a workspace's tools and commands change.

use std::{
    fmt,
    fs::Metadata,
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

pub trait Observer: Send + Sync {
    /// Called at the first change of a command or of a tool's call. The record is dropped after the last.
    fn record(&self, is_command: bool) -> io::Result<Box<dyn Record>>;
}

/// Hears of no secret, and of nothing in `.git`. Paths are real, and may lie outside the roots.
pub trait Record: Send {
    /// The path is about to change. `is_tracked` asks git's index.
    fn before(&mut self, path: &Path, loss: Loss, is_tracked: &dyn Fn() -> bool) -> io::Result<Heed>;

    /// Follows each `before` that was noted, unless pagu dies first. While a command goes on writing, it also comes
    /// twice a second, if need be with no path.
    fn after(&mut self, paths: &[(PathBuf, Left)]) -> io::Result<()>;
}

/// What is to happen if an observer cannot keep what is at a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// It must say so, and the change is refused.
    Forbidden,
    Allowed,
    /// The file gets another name. The observer hears again before it is changed there.
    OnlyMoves,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Heed {
    Ignored,
    Noted,
    /// The change could not be taken back.
    Irreversible,
}

/// How a tool or a command left a path. Where the path is no longer so, someone else has changed it since.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Left {
    Nothing,
    As(Stamp),
    /// Someone else wrote it at the same time.
    Shared,
}

/// Tells one state of a file from another without reading it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub inode: u64,
    pub mode: u32,
    pub bytes: u64,
    /// Seconds and nanoseconds. Zero for a folder, whose time moves with its entries.
    pub modified: (i64, i64),
}

impl Stamp {
    pub fn of(entry: &Metadata) -> Self {
        let (bytes, modified) =
            if entry.is_dir() { Default::default() } else { (entry.len(), (entry.mtime(), entry.mtime_nsec())) };
        Self { inode: entry.ino(), mode: entry.mode(), bytes, modified }
    }

    pub fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().as_ref().map(Self::of)
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{:09} {} {}", self.modified.0, self.modified.1, self.bytes, self.inode)
    }
}
