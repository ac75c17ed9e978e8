//! Writing a home into an archive while its crabs work.
//!
//! Every file is opened through its folder's handle, so a link that a crab swaps in meanwhile leads nowhere.

use std::{
    ffi::{OsStr, OsString},
    fs::{File, Metadata},
    io::{self, Read, Seek, Write},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use anyhow::Result;
use rustix::{
    fs::{Dir, Mode, OFlags, openat, readlinkat},
    io::Errno,
};
use serde::Serialize;
use tar::{Builder, EntryType, Header};

use super::{
    ROOT,
    places::{Place, is_database, may_be_link},
};
use crate::cli::upkeep::damage::stores_in;

const DEEPEST: usize = 100;
const MOST_READINGS: u32 = 3;

#[derive(Default, Serialize)]
pub struct Packed {
    pub crabs: u64,
    pub files: u64,
    /// Files of secrets, whether they were packed or left out.
    pub keys: Vec<String>,
    pub problems: Vec<String>,
}

pub struct Packer<'a, W: Write> {
    pub archive: &'a mut Builder<W>,
    pub home: &'a Path,
    /// Where a database's snapshot lies while it is packed.
    pub snapshot: PathBuf,
    /// The one crab to pack.
    pub crab: Option<&'a str>,
    pub with_keys: bool,
    pub packed: Packed,
}

impl<W: Write> Packer<'_, W> {
    /// A crab's journal comes before its files and the ledger last, so that neither is older than the journal.
    pub fn folder(&mut self, folder: &File, path: &Path) -> Result<()> {
        let name = |entry: rustix::fs::DirEntry| OsStr::from_bytes(entry.file_name().to_bytes()).to_owned();
        let mut names = Dir::read_from(folder)?.map(|entry| entry.map(name)).collect::<Result<Vec<OsString>, _>>()?;
        names.retain(|name| name != "." && name != "..");
        if is_database(&path.join("any.db")) {
            let lost = stores_in(&self.home.join(path)).into_iter().filter(|store| store.symlink_metadata().is_err());
            names.extend(lost.filter_map(|store| Some(store.file_name()?.to_owned())));
        }
        names.sort_by_cached_key(|name| (name == "home.db", !is_database(&path.join(name)), name.clone()));
        names.iter().try_for_each(|name| self.entry(folder, name, &path.join(name)))
    }

    fn entry(&mut self, folder: &File, name: &OsStr, path: &Path) -> Result<()> {
        let (place, only) = (Place::of(path), self.crab.map(|id| Path::new("crabs").join(id)));
        if place == Place::Passing || only.is_some_and(|only| !only.starts_with(path) && !path.starts_with(&only)) {
            return Ok(());
        }
        if place == Place::Key {
            self.packed.keys.push(path.display().to_string());
            if !self.with_keys {
                return Ok(());
            }
        }
        if path.iter().count() > DEEPEST {
            self.problem(path, &format!("it lies more than {DEEPEST} folders deep"));
            return Ok(());
        }
        if is_database(path) && self.database(path)? {
            return Ok(());
        }
        let follow = if may_be_link(path) { OFlags::NOFOLLOW } else { OFlags::empty() };
        match openat(folder, name, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | follow, Mode::empty()) {
            Ok(opened) => self.opened(opened.into(), path),
            Err(Errno::LOOP) if may_be_link(path) => {
                let Ok(target) = readlinkat(folder, name, Vec::new()) else { return Ok(()) };
                let (target, mut header) = (OsStr::from_bytes(target.as_bytes()), header(EntryType::Symlink, 0o777));
                self.packed.files += 1;
                Ok(self.archive.append_link(&mut header, Path::new(ROOT).join(path), target)?)
            }
            // It has gone since the folder was listed, or it is a socket.
            Err(Errno::NOENT | Errno::NXIO | Errno::OPNOTSUPP) => Ok(()),
            Err(error) => {
                self.problem(path, &format!("{error}. Let this user read it"));
                Ok(())
            }
        }
    }

    /// False for a damaged one, which is then packed as it lies: some of it may yet be rescued.
    fn database(&mut self, path: &Path) -> Result<bool> {
        let source = self.home.join(path);
        match pagu_store::copy(&source, &self.snapshot) {
            // The crab was retired meanwhile.
            Err(_) if !source.parent().is_some_and(Path::exists) => return Ok(true),
            Err(error @ pagu_store::Error::Damaged { .. }) => {
                self.packed.problems.push(format!("this backup is not whole, so keep the older ones. {error}"));
                if source.is_file() {
                    return Ok(false);
                }
                // An empty store is damage wherever it is restored, and a missing one would pass for new.
                let mut header = header(EntryType::Regular, 0o600);
                return Ok(self
                    .archive
                    .append_data(&mut header, Path::new(ROOT).join(path), io::empty())
                    .map(|()| true)?);
            }
            copied => copied?,
        }
        let (original, snapshot) = (source.metadata()?, File::open(&self.snapshot)?);
        self.packed.files += 1;
        self.append(&snapshot, path, &original, snapshot.metadata()?.len()).map(|()| true)
    }

    fn opened(&mut self, mut file: File, path: &Path) -> Result<()> {
        let mut about = file.metadata()?;
        if about.is_dir() {
            // A restore must be able to fill it.
            let mut header = header(EntryType::Directory, about.mode() | 0o700);
            header.set_mtime(about.mtime().try_into().unwrap_or_default());
            self.archive.append_data(&mut header, Path::new(ROOT).join(path), io::empty())?;
            self.packed.crabs += u64::from(path.parent() == Some(Path::new("crabs")));
            return self.folder(&file, path);
        }
        if !about.is_file() {
            return Ok(());
        }
        self.packed.files += 1;
        // A file that changed while it was read is packed again, and the later entry counts.
        for _ in 0..MOST_READINGS {
            self.append(&file, path, &about, about.len())?;
            let before = std::mem::replace(&mut about, file.metadata()?);
            if (before.len(), before.modified().ok()) == (about.len(), about.modified().ok()) {
                return Ok(());
            }
            file.rewind()?;
        }
        tracing::warn!("{} kept changing, and is packed as it was last read", path.display());
        Ok(())
    }

    fn append(&mut self, content: &File, path: &Path, about: &Metadata, size: u64) -> Result<()> {
        let mut header = header(EntryType::Regular, about.mode());
        header.set_mtime(about.mtime().try_into().unwrap_or_default());
        header.set_size(size);
        // An entry of another length than its header says would spoil all that follow.
        let exact = content.chain(io::repeat(0)).take(size);
        Ok(self.archive.append_data(&mut header, Path::new(ROOT).join(path), exact)?)
    }

    fn problem(&mut self, path: &Path, why: &str) {
        self.packed.problems.push(format!("{} is left out: {why}", self.home.join(path).display()));
    }
}

pub fn header(kind: EntryType, mode: u32) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode & 0o777);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(0);
    header
}
