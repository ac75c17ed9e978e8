//! What a tool may ask of the place where it works.

use std::{
    fmt,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use async_trait::async_trait;

/// Paths are relative to the root; absolute ones inside it are accepted. An error names the path and the cause.
#[async_trait]
pub trait Workspace: Send + Sync {
    fn root(&self) -> &Path;

    /// Refuses a larger file with [`ErrorKind::FileTooLarge`], and never blocks on a pipe or a device.
    fn read(&self, path: &Path, max_bytes: u64) -> io::Result<Vec<u8>>;

    /// Replaces the file in one step and keeps its mode. Creates missing folders.
    fn write(&self, path: &Path, content: &[u8]) -> io::Result<()>;

    /// Removes a file, a link or an empty folder.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Sorted by name. Links are listed as links.
    fn list(&self, path: &Path) -> io::Result<Vec<DirEntry>>;

    /// Follows links.
    fn stat(&self, path: &Path) -> io::Result<Stat>;

    /// Runs a shell command in the root. Dropping the future kills all its processes. Those that it leaves running
    /// when its shell ends are killed when the workspace is dropped.
    async fn execute(&self, command: &str, timeout: Duration) -> io::Result<Finished>;

    /// Like `execute`, after the owner's yes to what [`Finished::refused`] listed.
    async fn execute_with_leave(&self, command: &str, timeout: Duration, _leave: &[Refusal]) -> io::Result<Finished> {
        self.execute(command, timeout).await
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct DirEntry {
    pub name: String,
    pub stat: Stat,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stat {
    pub kind: Kind,
    pub size: u64,
    pub modified: SystemTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link,
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finished {
    pub exit: Exit,
    /// Standard output and error, in the order written. Past 1 MiB the middle is cut, and the text says so.
    pub output: String,
    /// What the sandbox may have refused, with the setting that changes it.
    pub notes: Vec<String>,
    /// What the command was kept from because it needs the owner's yes.
    pub refused: Vec<Refusal>,
}

/// A change to a path, or to anything below it, that needs the owner's yes.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Refusal {
    /// From the root, if it lies there.
    pub path: PathBuf,
    pub risk: Risk,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Risk {
    /// git, a shell or an editor would later run it.
    Runs,
    /// Undo could not take it back.
    Irreversible,
}

impl fmt::Display for Risk {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Runs => "git, a shell or an editor would later run what it holds (`protected_paths`)",
            Self::Irreversible => "undo could not bring back what it holds",
        })
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: {}", pagu_protocol::text::one_line(&self.path.to_string_lossy(), 300), self.risk)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
}

/// Puts the path in front of an error, and the common errors into plain words.
pub(crate) fn at(path: &Path, error: io::Error) -> io::Error {
    let cause = match error.kind() {
        _ if error.get_ref().is_some() => error.to_string(),
        ErrorKind::NotFound => "no such file or folder".into(),
        ErrorKind::IsADirectory => "it is a folder, not a file".into(),
        ErrorKind::NotADirectory => "a file stands where a folder is needed".into(),
        ErrorKind::DirectoryNotEmpty => "the folder is not empty".into(),
        _ => error.to_string(),
    };
    io::Error::new(error.kind(), format!("{}: {cause}", pagu_protocol::text::clip(&path.to_string_lossy(), 300)))
}

pub(crate) fn refusal(reason: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, reason.into())
}

pub(crate) fn too_large(size: u64, max_bytes: u64) -> io::Error {
    io::Error::new(ErrorKind::FileTooLarge, format!("the file has {size} bytes, over the limit of {max_bytes}"))
}
