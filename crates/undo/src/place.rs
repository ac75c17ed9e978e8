//! Reading and replacing one path. No link is followed on the way, so nothing that a command plants can lead a
//! read or a write anywhere else.

use std::{
    fs::{self, File, Metadata, Permissions},
    io::{self, Read},
    os::{
        fd::OwnedFd,
        unix::fs::{MetadataExt, PermissionsExt},
    },
    path::Path,
};

use rustix::{
    fs::{AtFlags, Mode, OFlags, mkdirat, openat, readlinkat, renameat, symlinkat, unlinkat},
    io::Errno,
};
use sha2::{Digest, Sha256};

pub(crate) const MOST_FILE_BYTES: u64 = 64 << 20;
const KIND: u32 = 0o170_000;
const FOLDER: u32 = 0o040_000;
const LINK: u32 = 0o120_000;
const OPEN: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK);

/// What is at a path.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Version {
    pub mode: u32,
    /// Of the content. It is empty for a folder, and the stamp for a file that was not read.
    pub hash: String,
}

impl Version {
    pub fn of(mode: u32, content: &[u8]) -> Self {
        let hash = Sha256::digest(content).iter().take(16).fold(0, |all, byte| all << 8 | u128::from(*byte));
        Self { mode, hash: format!("{hash:032x}") }
    }

    pub fn unread(entry: &Metadata) -> Self {
        Self { mode: entry.mode(), hash: if entry.is_dir() { String::new() } else { stamp(entry) } }
    }

    /// Stands for a file that someone else wrote before pagu had seen it, and equals nothing on a disk.
    pub fn shared() -> Self {
        Self { mode: 0o100_644, hash: "shared".into() }
    }

    pub fn is_folder(&self) -> bool {
        self.mode & KIND == FOLDER
    }

    pub fn is_link(&self) -> bool {
        self.mode & KIND == LINK
    }
}

/// Tells that a file has changed without reading it. No program can set a `ctime` back.
fn stamp(entry: &Metadata) -> String {
    format!("{}.{} {} {}", entry.ctime(), entry.ctime_nsec(), entry.len(), entry.ino())
}

pub(crate) struct Found {
    pub entry: Metadata,
    pub version: Version,
    pub content: Option<Vec<u8>>,
}

pub(crate) struct Place<'a> {
    pub root: &'a Path,
    pub path: &'a str,
}

impl Place<'_> {
    /// What is there, with its content if that can be read and is within the limit.
    pub fn look(&self, most_bytes: u64) -> Option<Found> {
        let (folder, name) = self.open(false).ok()?;
        let look = || fs::symlink_metadata(self.root.join(self.path)).ok();
        let entry = look()?;
        let read = || -> io::Result<_> {
            if entry.is_symlink() {
                return Ok(readlinkat(&folder, name, Vec::new())?.into_bytes());
            }
            let mut content = Vec::with_capacity(entry.len() as usize);
            File::from(openat(&folder, name, OPEN, Mode::empty())?).take(entry.len()).read_to_end(&mut content)?;
            Ok(content)
        };
        let has_content = entry.is_symlink() || entry.is_file() && entry.len() <= most_bytes.min(MOST_FILE_BYTES);
        let content = has_content.then(read).and_then(Result::ok);
        let version = content.as_ref().map_or_else(|| Version::unread(&entry), |it| Version::of(entry.mode(), it));
        // Looked at again, so that a write during the read shows.
        Some(Found { entry: look()?, version, content })
    }

    pub fn version(&self) -> Option<Version> {
        self.look(MOST_FILE_BYTES).map(|found| found.version)
    }

    pub fn file(&self) -> io::Result<File> {
        let (folder, name) = self.open(false)?;
        Ok(openat(&folder, name, OPEN, Mode::empty())?.into())
    }

    pub fn remove(&self, version: &Version) -> io::Result<()> {
        let (folder, name) = self.open(false)?;
        Ok(unlinkat(folder, name, if version.is_folder() { AtFlags::REMOVEDIR } else { AtFlags::empty() })?)
    }

    pub fn move_to(&self, other: &Place) -> io::Result<()> {
        let ((folder, name), (new_folder, new_name)) = (self.open(false)?, other.open(true)?);
        Ok(renameat(folder, name, new_folder, new_name)?)
    }

    /// Replaces a file or a link in one step, and makes missing folders. `fill` writes a file's content.
    pub fn put(&self, version: &Version, target: &[u8], fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        let (folder, name) = self.open(true)?;
        if version.is_folder() {
            // Its files come next, so it must take them.
            let permissions = Permissions::from_mode(version.mode & 0o777 | 0o700);
            return File::from(enter(&folder, name, true)?).set_permissions(permissions);
        }
        let draft = &format!(".pagu-{:x}.tmp", fastrand::u64(..));
        let write = || {
            if version.is_link() {
                symlinkat(target, &folder, draft)?;
            } else {
                let new = OPEN | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
                let file = File::from(openat(&folder, draft, new, Mode::RUSR)?);
                fill(&file)?;
                file.set_permissions(Permissions::from_mode(version.mode & 0o777))?;
                file.sync_data()?;
            }
            Ok(renameat(&folder, draft, &folder, name)?)
        };
        write().inspect_err(|_| _ = unlinkat(&folder, draft, AtFlags::empty()))
    }

    /// The folder that holds the path, and its name there.
    fn open(&self, create: bool) -> io::Result<(OwnedFd, &str)> {
        // A history may have come with a crab from somewhere else.
        if self.path.split('/').any(|name| matches!(name, "" | "." | "..")) {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        let (above, name) = self.path.rsplit_once('/').unwrap_or(("", self.path));
        let root = File::open(self.root)?.into();
        Ok((above.split_terminator('/').try_fold(root, |folder, name| enter(&folder, name, create))?, name))
    }
}

fn enter(folder: &OwnedFd, name: &str, create: bool) -> io::Result<OwnedFd> {
    match openat(folder, name, OPEN | OFlags::DIRECTORY, Mode::empty()) {
        Err(Errno::NOENT) if create => {
            mkdirat(folder, name, Mode::RWXU | Mode::RWXG | Mode::RWXO)?;
            enter(folder, name, false)
        }
        Err(Errno::NOTDIR | Errno::LOOP) => Err(io::Error::other(format!("`{name}` is no longer a folder"))),
        opened => Ok(opened?),
    }
}
