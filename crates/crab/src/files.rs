//! Who changed the box: the crab, or its owner.
//!
//! The journal holds a stamp for every file. A file whose stamp differs is the owner's news, unless the crab's
//! tools were at work on it.

use std::{
    collections::BTreeMap,
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use pagu_protocol::Event;
use pagu_sandbox::{DirEntry, DiskWorkspace, Finished, Stat, Workspace};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::{Crab, Error, Result, inbox, journal::Slot};

const MOST_FILES: usize = 50_000;
const DEEPEST_FOLDER: usize = 32;
const MOST_NAME_BYTES: usize = 200;
const UNWATCHED: [&str; 3] = ["node_modules", "__pycache__", "target"];
/// Names of files that are still being downloaded or edited.
const UNFINISHED: [&str; 5] = ["~", ".crdownload", ".part", ".swp", ".tmp"];
/// Where files that the owner gives through the page go.
const GIVEN: &str = "raw";

/// On disk while it lasts, so that a crash does not turn the crab's files into the owner's.
#[derive(Serialize, Deserialize)]
enum Work {
    Write { path: String, quietly: bool },
    Command(String),
}

impl Work {
    /// Commands run with `umask 077`, so a new file that the group can read came from outside, unless they name it.
    fn explains(&self, path: &str, file: &Metadata, is_new: bool) -> bool {
        match self {
            Self::Write { path: written, .. } => written == path,
            Self::Command(command) => {
                !is_new || file.mode() & 0o040 == 0 || path.split('/').any(|name| command.contains(name))
            }
        }
    }
}

impl Crab {
    /// The crab's box.
    pub fn workspace(&self) -> Result<Arc<dyn Workspace>> {
        Ok(Arc::new(DiskWorkspace::open(self.box_path(), &self.config)?))
    }

    /// Where the crab's tools work.
    pub(crate) fn hands(&self) -> Result<Arc<dyn Workspace>> {
        Ok(self.watched(self.workplace()?, false))
    }

    pub(crate) fn workplace(&self) -> Result<DiskWorkspace> {
        Ok(match &self.identity.project {
            Some(project) => DiskWorkspace::open(project, &self.config)?.with_root(self.box_path())?,
            None => DiskWorkspace::open(self.box_path(), &self.config)?,
        })
    }

    /// The box, for the files that pagu keeps there on the crab's behalf. These are nobody's news.
    pub(crate) fn desk(&self) -> Result<Arc<dyn Workspace>> {
        Ok(self.watched(DiskWorkspace::open(self.box_path(), &self.config)?, true))
    }

    fn watched(&self, inner: DiskWorkspace, quietly: bool) -> Arc<dyn Workspace> {
        Arc::new(Watched { inner, crab: self.clone(), quietly })
    }

    /// Puts the owner's file in the box, under a free name, and tells the crab. Returns its path there.
    pub fn give_file(&self, name: &str, content: &[u8]) -> Result<String> {
        let name = name.rsplit(['/', '\\']).next().unwrap_or(name).trim().trim_start_matches('.');
        if name.is_empty() || name.len() > MOST_NAME_BYTES || name.contains(char::is_control) {
            return Err(Error::Invalid(format!("a file needs a plain name of at most {MOST_NAME_BYTES} bytes")));
        }
        let workspace = self.workspace()?;
        let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
        let given = self.db.write_synced(|tx| {
            let numbered = (2..).map(|number| format!("{GIVEN}/{stem}-{number}{extension}"));
            let mut paths = std::iter::once(format!("{GIVEN}/{name}")).chain(numbered);
            let path = paths.find(|path| workspace.stat(Path::new(path)).is_err()).unwrap_or_default();
            workspace.write(Path::new(&path), content)?;
            remember(tx, &path, &fs::symlink_metadata(self.box_path().join(&path))?)?;
            self.dropped(tx, &path).map(|()| path)
        });
        given.inspect(|_| self.announce())
    }

    /// Compares the box with the journal, and ends the work under way.
    pub(crate) fn notice_files(&self) -> Result<()> {
        let mut files = BTreeMap::new();
        walk(&self.box_path(), "", &mut files);
        self.settle_in(&files)?;
        let (known, work) = self.db.read(|tx| Ok::<_, Error>((stamps(tx)?, Slot::Work.get::<Option<Work>>(tx)?)))?;
        if work.is_none()
            && files.iter().map(|(path, file)| (path, stamp(file))).eq(known.iter().map(|(a, b)| (a, b.clone())))
        {
            return Ok(());
        }
        self.commit(|tx| {
            // Read again under the lock: the owner may have given a file since the walk.
            let known = stamps(tx)?;
            for path in known.keys().filter(|path| !files.contains_key(*path) && !self.box_path().join(path).is_file())
            {
                tx.prepare_cached("DELETE FROM files WHERE path = ?")?.execute([path])?;
            }
            for (path, file) in files.iter().filter(|(path, file)| known.get(*path) != Some(&stamp(file))) {
                remember(tx, path, file)?;
                match work.as_ref().filter(|work| work.explains(path, file, !known.contains_key(path))) {
                    Some(Work::Write { quietly: true, .. }) => {}
                    Some(_) => self.log(Event::Wrote { path: path.clone() })?,
                    None => self.dropped(tx, path)?,
                }
            }
            Slot::Work.clear(tx)
        })
    }

    /// Copying a crab gives all its files new times. Those that kept their size are then no news.
    fn settle_in(&self, files: &BTreeMap<String, Metadata>) -> Result<()> {
        let place = fs::metadata(self.box_path()).ok().map(|folder| (folder.ino(), folder.created().ok()));
        if self.db.read(|tx| Slot::BoxPlace.get::<Option<_>>(tx))? == place {
            return Ok(());
        }
        self.db.write(|tx| {
            for (path, old) in stamps(tx)? {
                let same_size = files.get(&path).filter(|file| old.ends_with(&format!(" {}", file.len())));
                same_size.map(|file| remember(tx, &path, file)).transpose()?;
            }
            Slot::BoxPlace.set(tx, &place)
        })
    }

    fn dropped(&self, tx: &Connection, path: &str) -> Result<()> {
        inbox::add_file(tx, path)?;
        self.log(Event::FileDropped { path: path.into() })
    }

    /// The box's files, the most recently changed first.
    pub(crate) fn newest_files(&self, limit: u32) -> Result<Vec<String>> {
        self.db.read(|tx| {
            let mut select = tx.prepare_cached("SELECT path FROM files ORDER BY stamp DESC LIMIT ?")?;
            Ok(select.query_map([limit], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }
}

/// Sorts by time.
fn stamp(file: &Metadata) -> String {
    format!("{:012}.{:09} {}", file.mtime(), file.mtime_nsec(), file.len())
}

fn stamps(tx: &Connection) -> Result<BTreeMap<String, String>> {
    let mut select = tx.prepare_cached("SELECT path, stamp FROM files")?;
    Ok(select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
}

fn remember(tx: &Connection, path: &str, file: &Metadata) -> Result<()> {
    tx.prepare_cached("REPLACE INTO files VALUES (?, ?)")?.execute((path, stamp(file)))?;
    Ok(())
}

/// Reads names and stamps only, and follows no link.
pub(crate) fn walk(folder: &Path, prefix: &str, files: &mut BTreeMap<String, Metadata>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (Ok(name), Ok(file)) = (entry.file_name().into_string(), entry.metadata()) else { continue };
        if name.starts_with('.') || files.len() >= MOST_FILES {
            continue;
        }
        if file.is_file() && !UNFINISHED.iter().any(|ending| name.ends_with(ending)) {
            files.insert(format!("{prefix}{name}"), file);
        } else if file.is_dir() && !UNWATCHED.contains(&name.as_str()) && prefix.matches('/').count() < DEEPEST_FOLDER {
            walk(&entry.path(), &format!("{prefix}{name}/"), files);
        }
    }
}

/// A workspace that tells the journal what it is about to do.
struct Watched {
    inner: DiskWorkspace,
    crab: Crab,
    quietly: bool,
}

impl Watched {
    fn begin(&self, work: &Work) -> io::Result<()> {
        self.crab.db.write(|tx| Slot::Work.set(tx, work)).map_err(io::Error::other)
    }

    fn settle(&self) -> io::Result<()> {
        self.crab.notice_files().map_err(io::Error::other)
    }

    /// The path as the walk will name it, though neither the file nor its folders need exist yet.
    fn in_box(&self, path: &Path) -> Option<String> {
        let full = self.root().join(path);
        let (found, mut real) = full.ancestors().find_map(|found| Some((found, found.canonicalize().ok()?)))?;
        for part in full.strip_prefix(found).ok()? {
            if part == ".." {
                real.pop();
            } else {
                real.push(part);
            }
        }
        let the_box: PathBuf = self.crab.box_path().canonicalize().ok()?;
        Some(real.strip_prefix(the_box).ok()?.to_str()?.into())
    }
}

#[async_trait]
impl Workspace for Watched {
    fn root(&self) -> &Path {
        self.inner.root()
    }

    fn read(&self, path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
        self.inner.read(path, max_bytes)
    }

    fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let Some(inside) = self.in_box(path) else { return self.inner.write(path, content) };
        self.begin(&Work::Write { path: inside, quietly: self.quietly })?;
        let written = self.inner.write(path, content);
        self.settle().and(written)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.inner.remove(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<DirEntry>> {
        self.inner.list(path)
    }

    fn stat(&self, path: &Path) -> io::Result<Stat> {
        self.inner.stat(path)
    }

    async fn execute(&self, command: &str, timeout: Duration) -> io::Result<Finished> {
        self.settle()?;
        self.begin(&Work::Command(command.into()))?;
        // Files in the owner's project keep their usual modes.
        let marked =
            if self.crab.identity.project.is_some() { command.into() } else { format!("umask 077; {command}") };
        let finished = self.inner.execute(&marked, timeout).await;
        self.settle().and(finished)
    }
}
