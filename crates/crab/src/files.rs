//! Who changed the box: the crab, or its owner.
//!
//! The journal holds a stamp for every file. A file whose stamp differs is the owner's news, unless the history says
//! that the crab's own work left it so.

use std::{
    collections::BTreeMap,
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use pagu_protocol::Event;
use pagu_sandbox::{DiskWorkspace, Workspace};
use pagu_undo::{Author, Survey};
use rusqlite::{Connection, OptionalExtension};

use crate::{Crab, Error, Result, inbox, journal::Slot, receipts};

const MOST_NAME_BYTES: usize = 200;
const UNWATCHED: [&str; 4] = ["node_modules", "__pycache__", "target", "venv"];
/// Names of files that are still being downloaded or edited.
const UNFINISHED: [&str; 5] = ["~", ".crdownload", ".part", ".swp", ".tmp"];
/// Where files that the owner gives through the page go.
const GIVEN: &str = "raw";
/// Stands for the stamp of a file that pagu itself is writing, so that a crash does not make it the owner's.
const CHORE: &str = "";

impl Crab {
    /// The crab's box.
    pub fn workspace(&self) -> Result<Arc<dyn Workspace>> {
        self.keep_box()?;
        Ok(Arc::new(DiskWorkspace::open(self.box_path(), &self.config)?))
    }

    /// Unlike the crab's tools, this does not reach the folders that the owner has opened to them.
    pub fn read_in_box(&self, path: &Path, max_bytes: u64) -> Result<Vec<u8>> {
        let workspace = self.workspace()?;
        if workspace.root().join(path).canonicalize().is_ok_and(|real| !real.starts_with(workspace.root())) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "that path leads out of the crab's box").into());
        }
        Ok(workspace.read(path, max_bytes)?)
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
        self.journal.commit(|_| self.journal.log(Event::Notice { text }))
    }

    /// Writes a file that pagu keeps in the box on the crab's behalf. It is nobody's news.
    pub(crate) fn write_chore(&self, path: &str, content: &str) -> Result<()> {
        let the_box = DiskWorkspace::open(self.box_path(), &self.config)?;
        let real = the_box.real_path(Path::new(path))?;
        if let Some(inside) = real.strip_prefix(the_box.root()).ok().and_then(Path::to_str) {
            self.db.write(|tx| tx.prepare_cached("REPLACE INTO files VALUES (?, ?)")?.execute((inside, CHORE)))?;
        }
        let written = the_box.write(Path::new(path), content.as_bytes());
        self.notice_files().and(written.map_err(Into::into))
    }

    /// Puts the owner's file in the box, under a free name, and tells the crab. Returns its path there.
    pub fn give_file(&self, name: &str, content: &[u8]) -> Result<String> {
        self.give(name, content, false)
    }

    /// The same, but a file that is there already with this content stands for it. So a retry makes no copy.
    pub fn give_file_once(&self, name: &str, content: &[u8]) -> Result<String> {
        self.give(name, content, true)
    }

    fn give(&self, name: &str, content: &[u8], once: bool) -> Result<String> {
        let name = name.rsplit(['/', '\\']).next().unwrap_or(name).trim().trim_start_matches('.');
        if name.is_empty() || name.len() > MOST_NAME_BYTES || name.contains(char::is_control) {
            return Err(Error::Invalid(format!("a file needs a plain name of at most {MOST_NAME_BYTES} bytes")));
        }
        let workspace = self.workspace()?;
        let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
        let given = self.db.write_synced(|tx| {
            let numbered = (2..).map(|number| format!("{GIVEN}/{stem}-{number}{extension}"));
            let mut paths = std::iter::once(format!("{GIVEN}/{name}")).chain(numbered);
            let is_taken = |path: &String| workspace.stat(Path::new(path)).is_ok();
            let is_same =
                |path: &String| workspace.read(Path::new(path), content.len() as u64).is_ok_and(|old| old == content);
            let path = paths.find(|path| !is_taken(path) || once && is_same(path)).unwrap_or_default();
            if is_taken(&path) {
                return Ok(path);
            }
            workspace.write(Path::new(&path), content)?;
            remember(tx, &path, &fs::symlink_metadata(self.box_path().join(&path))?)?;
            receipts::note_change(tx, &path, true)?;
            self.dropped(tx, &path).map(|()| path)
        });
        given.inspect(|_| self.journal.announce())
    }

    /// Takes files in the box for the crab's own from an earlier life, so that they are no news.
    pub fn adopt_files(&self, paths: &[PathBuf]) -> Result<()> {
        let paths = paths.iter().filter_map(|path| path.to_str()).filter(|path| !is_unwatched(path, false));
        let mut files = paths.filter_map(|path| Some((path, self.box_file(path)?)));
        self.db.write(|tx| files.try_for_each(|(path, file)| remember(tx, path, &file)))
    }

    /// Compares what may have changed in the box with the journal.
    pub(crate) fn notice_files(&self) -> Result<()> {
        self.settle_in()?;
        let survey = Survey::since_last(0, &self.box_path(), &is_unwatched);
        let select = "SELECT path, stamp FROM files WHERE true";
        let known = self.db.read(|tx| survey.rows(tx, select, |row| row.get::<_, String>(1)))?;
        let is_stale =
            |(path, file): &(&String, &Metadata)| known.get(*path) != file.is_file().then(|| stamp(file)).as_ref();
        let stale = survey.found.iter().filter(is_stale).map(|(path, _)| path);
        let stale: Vec<_> = known.keys().filter(|path| survey.is_gone(path)).chain(stale).collect();
        if !stale.is_empty() {
            self.journal.commit(|tx| self.account_for(tx, &stale))?;
        }
        survey.done();
        Ok(())
    }

    fn account_for(&self, tx: &Connection, paths: &[&String]) -> Result<()> {
        let history = self.history();
        for &path in paths {
            // Looked at again under the lock: the owner may have given a file, or undone a change, since the survey.
            let mut select = tx.prepare_cached("SELECT stamp FROM files WHERE path = ?")?;
            let known: Option<String> = select.query_row([path], |row| row.get(0)).optional()?;
            let Some((file, author)) = self.box_file_by(&history, path) else {
                tx.prepare_cached("DELETE FROM files WHERE path = ?")?.execute([path])?;
                continue;
            };
            if known == Some(stamp(&file)) {
                continue;
            }
            remember(tx, path, &file)?;
            let author = if known.as_deref() == Some(CHORE) { Author::Background } else { author };
            receipts::note_change(tx, path, author == Author::Other)?;
            match author {
                Author::Work => self.journal.log(Event::Wrote { path: path.clone() })?,
                Author::Background => {}
                Author::Other => self.dropped(tx, path)?,
            }
        }
        Ok(())
    }

    /// While the history is damaged, tools change nothing.
    fn box_file_by(&self, history: &pagu_undo::History, path: &str) -> Option<(Metadata, Author)> {
        let file = self.box_file(path)?;
        history.author(path).unwrap_or(Some((file, Author::Other))).filter(|(file, _)| file.is_file())
    }

    /// The path in the box of a file that lies there.
    pub fn in_box(&self, whole: &Path) -> Option<String> {
        let (the_box, real) = (self.box_path().canonicalize().ok()?, whole.canonicalize().ok()?);
        Some(real.strip_prefix(the_box).ok()?.to_str()?.into())
    }

    /// A plain file that no link leads to.
    pub(crate) fn box_file(&self, path: &str) -> Option<Metadata> {
        let look = |path: &str| fs::symlink_metadata(self.box_path().join(path)).ok();
        let is_direct = path.match_indices('/').all(|(end, _)| look(&path[..end]).is_some_and(|it| it.is_dir()));
        look(path).filter(|file| is_direct && file.is_file())
    }

    /// Whether the owner has changed a file since a step last looked.
    pub(crate) fn is_unnoticed(&self, path: &str, file: &Metadata) -> Result<bool> {
        let sql = "SELECT 1 FROM files WHERE path = ? AND stamp IN (?, ?)";
        let is_known = self.db.read(|tx| tx.prepare_cached(sql)?.exists((path, stamp(file), CHORE)))?;
        Ok(!is_known && self.box_file_by(&self.history(), path).is_some_and(|(_, author)| author == Author::Other))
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
        self.journal.log(Event::FileDropped { path: path.into() })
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
pub(crate) fn stamp(file: &Metadata) -> String {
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
