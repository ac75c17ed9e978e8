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
use pagu_undo::Survey;
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use crate::{Crab, Error, Result, changes::Doer, inbox, journal::Slot, receipts};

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

/// The `umask` of commands and that of monitors, by which their new files are told from the owner's.
const COMMAND_MASK: u32 = 0o077;
pub(crate) const MONITOR_MASK: u32 = 0o073;

enum Author {
    Crab,
    /// pagu itself, or a monitor. These files are nobody's news.
    Chore,
    Owner,
}

impl Author {
    fn of(path: &str, file: &Metadata, is_new: bool, work: Option<&Work>, monitors: &[String]) -> Self {
        let names_file = |command: &String| {
            let mut words = command.split(|letter: char| letter.is_whitespace() || "/<>|;&'\"=()".contains(letter));
            words.any(|word| path.rsplit('/').next() == Some(word))
        };
        let is_monitors = !monitors.is_empty() && file.mode() & 0o077 == 0o066 & !MONITOR_MASK;
        match work {
            Some(Work::Write { path: written, quietly: true }) if written == path => Self::Chore,
            Some(Work::Write { path: written, .. }) if written == path => Self::Crab,
            Some(Work::Command(command)) if names_file(command) => Self::Crab,
            _ if is_monitors || monitors.iter().any(names_file) => Self::Chore,
            // A new file that the group can read came from outside, unless the command names it or its folder.
            Some(Work::Command(command))
                if !is_new || file.mode() & 0o040 == 0 || path.split('/').any(|name| command.contains(name)) =>
            {
                Self::Crab
            }
            _ => Self::Owner,
        }
    }
}

impl Crab {
    /// The crab's box.
    pub fn workspace(&self) -> Result<Arc<dyn Workspace>> {
        self.keep_box()?;
        Ok(Arc::new(DiskWorkspace::open(self.box_path(), &self.config)?))
    }

    /// Makes a deleted box again, and says so. A link that leads nowhere stays, since its disk may come back.
    pub(crate) fn keep_box(&self) -> Result<()> {
        if self.box_path().symlink_metadata().is_ok() {
            return Ok(());
        }
        match fs::create_dir(self.box_path()) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(()),
            made => made?,
        }
        let text = format!(
            "The box was gone, so there is a new, empty one. Its files can be copied back from a backup into {}",
            self.box_path().display()
        );
        self.commit(|_| self.log(Event::Notice { text }))
    }

    /// Where the crab's tools work.
    pub(crate) fn hands(&self) -> Result<Arc<dyn Workspace>> {
        Ok(self.watched(self.recorded(self.workplace()?), false))
    }

    pub(crate) fn workplace(&self) -> Result<DiskWorkspace> {
        let root = self.identity.project.clone().unwrap_or_else(|| self.box_path());
        Ok(DiskWorkspace::open(root, &self.config)?.with_box(self.box_path())?)
    }

    /// The box, for the files that pagu keeps there on the crab's behalf. These are nobody's news.
    pub(crate) fn desk(&self) -> Result<Arc<dyn Workspace>> {
        Ok(self.watched(DiskWorkspace::open(self.box_path(), &self.config)?, true))
    }

    fn watched(&self, inner: impl Workspace + 'static, quietly: bool) -> Arc<dyn Workspace> {
        Arc::new(Watched { inner: Box::new(inner), crab: self.clone(), quietly })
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
            self.learn_given(content)?;
            workspace.write(Path::new(&path), content)?;
            remember(tx, &path, &fs::symlink_metadata(self.box_path().join(&path))?)?;
            receipts::note_change(tx, &path, true)?;
            self.dropped(tx, &path).map(|()| path)
        });
        given.inspect(|_| self.announce())
    }

    /// Takes files in the box for the crab's own from an earlier life, so that they are no news.
    pub fn adopt_files(&self, paths: &[PathBuf]) -> Result<()> {
        let paths = paths.iter().filter_map(|path| path.to_str()).filter(|path| !is_unwatched(path, false));
        let mut files = paths.filter_map(|path| Some((path, self.box_file(path)?)));
        self.db.write(|tx| files.try_for_each(|(path, file)| remember(tx, path, &file)))
    }

    /// Files in the owner's project keep their usual modes.
    pub(crate) fn masked(&self, command: &str, mask: u32) -> String {
        if self.identity.project.is_some() { command.into() } else { format!("umask {mask:03o}; {command}") }
    }

    /// Compares what may have changed in the box with the journal, and ends the work under way.
    pub(crate) fn notice_files(&self) -> Result<()> {
        self.settle_in()?;
        let survey = Survey::since_last(0, &self.box_path(), &is_unwatched);
        let (known, work) = self.db.read(|tx| {
            let known = survey.rows(tx, "SELECT path, stamp FROM files WHERE true", |row| row.get::<_, String>(1))?;
            Ok::<_, Error>((known, Slot::Work.get::<Option<Work>>(tx)?))
        })?;
        let is_stale =
            |(path, file): &(&String, &Metadata)| known.get(*path) != file.is_file().then(|| stamp(file)).as_ref();
        let stale = survey.found.iter().filter(is_stale).map(|(path, _)| path);
        let stale: Vec<_> = known.keys().filter(|path| survey.is_gone(path)).chain(stale).collect();
        if work.is_some() || !stale.is_empty() {
            self.commit(|tx| self.account_for(tx, &stale, work.as_ref()))?;
        }
        survey.done();
        Ok(())
    }

    fn account_for(&self, tx: &Connection, paths: &[&String], work: Option<&Work>) -> Result<()> {
        let monitors: Vec<_> = self.monitors()?.into_iter().map(|monitor| monitor.setup.command).collect();
        let mut others = Vec::new();
        for &path in paths {
            // Looked at again under the lock: the owner may have given a file, or undone a change, since the survey.
            let mut select = tx.prepare_cached("SELECT stamp FROM files WHERE path = ?")?;
            let known: Option<String> = select.query_row([path], |row| row.get(0)).optional()?;
            let Some(file) = self.box_file(path) else {
                tx.prepare_cached("DELETE FROM files WHERE path = ?")?.execute([path])?;
                continue;
            };
            if known == Some(stamp(&file)) {
                continue;
            }
            remember(tx, path, &file)?;
            let author = Author::of(path, &file, known.is_none(), work, &monitors);
            // A command can make its file pass for the owner's news, but not for a source.
            receipts::note_change(
                tx,
                path,
                matches!(author, Author::Owner) && !matches!(work, Some(Work::Command(_))),
            )?;
            match author {
                Author::Crab => self.log(Event::Wrote { path: path.clone() })?,
                Author::Chore => others.push(path.clone()),
                Author::Owner => self.dropped(tx, path).map(|()| others.push(path.clone()))?,
            }
        }
        if matches!(work, Some(Work::Command(_))) && !others.is_empty() {
            let disowned = self.history().disown(&Doer::now(tx)?.name(), &self.box_path(), &others);
            disowned.unwrap_or_else(|error| tracing::warn!("{error}"));
        }
        Slot::Work.clear(tx)
    }

    /// A plain file that no link leads to.
    pub(crate) fn box_file(&self, path: &str) -> Option<Metadata> {
        let look = |path: &str| fs::symlink_metadata(self.box_path().join(path)).ok();
        let is_direct = path.match_indices('/').all(|(end, _)| look(&path[..end]).is_some_and(|it| it.is_dir()));
        look(path).filter(|file| is_direct && file.is_file())
    }

    /// Whether the owner has changed a file since a step last looked.
    pub(crate) fn is_unnoticed(&self, path: &str, file: &Metadata) -> Result<bool> {
        self.db.read(|tx| {
            let mut select = tx.prepare_cached("SELECT 1 FROM files WHERE path = ? AND stamp = ?")?;
            Ok(!select.exists((path, stamp(file)))? && Slot::Work.get::<Option<Work>>(tx)?.is_none())
        })
    }

    /// Copying a crab gives all its files new times. Those that kept their size are then no news.
    fn settle_in(&self) -> Result<()> {
        let place = fs::metadata(self.box_path()).ok().map(|folder| (folder.ino(), folder.created().ok()));
        if self.db.read(|tx| Slot::BoxPlace.get::<Option<_>>(tx))? == place {
            return Ok(());
        }
        self.db.write(|tx| {
            for (path, old) in stamps(tx)? {
                let same_size = self.box_file(&path).filter(|file| old.ends_with(&format!(" {}", file.len())));
                same_size.map(|file| remember(tx, &path, &file)).transpose()?;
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

pub(crate) fn remember(tx: &Connection, path: &str, file: &Metadata) -> Result<()> {
    tx.prepare_cached("REPLACE INTO files VALUES (?, ?)")?.execute((path, stamp(file)))?;
    Ok(())
}

/// Every file and folder that is watched.
pub(crate) fn walk(the_box: &Path) -> BTreeMap<String, Metadata> {
    Survey::whole(the_box, &is_unwatched).found
}

pub(crate) fn is_watched(path: &str, file: &Metadata) -> bool {
    file.is_file() && !is_unwatched(path, false)
}

fn is_unwatched(path: &str, is_folder: bool) -> bool {
    path.split('/').any(|name| name.starts_with('.'))
        || path.rsplit('/').skip(usize::from(!is_folder)).any(|folder| UNWATCHED.contains(&folder))
        || !is_folder && UNFINISHED.iter().any(|ending| path.ends_with(ending))
}

/// A workspace that tells the journal what it is about to do.
struct Watched {
    inner: Box<dyn Workspace>,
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
        let finished = self.inner.execute(&self.crab.masked(command, COMMAND_MASK), timeout).await;
        self.settle().and(finished)
    }
}
