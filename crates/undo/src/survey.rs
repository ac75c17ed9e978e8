//! Looking at a folder again, at a cost that follows what has changed in it.

use std::{
    collections::{BTreeMap, VecDeque},
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rusqlite::{Connection, Row};

use crate::watch::Watch;

const MOST_ENTRIES: usize = 50_000;
const DEEPEST_FOLDER: usize = 32;
/// Walking this many costs less than keeping a watch on them.
const FEW_ENTRIES: usize = 100;
/// A user may have only 128 queues, in all programs together.
const MOST_WATCHES: usize = 32;
/// The kernel hears nothing of what another machine does to a shared folder.
const WALK_AGAIN_AFTER: Duration = Duration::from_secs(600);

/// The least recently used first.
static WATCHES: Mutex<Vec<Watching>> = Mutex::new(Vec::new());

struct Watching {
    reader: i64,
    root: PathBuf,
    inode: Option<u64>,
    since: Instant,
    watch: Watch,
}

/// Whether a path, which may be a folder's, is left out with all below it.
type Skip<'a> = &'a dyn Fn(&str, bool) -> bool;

/// What is in the parts of a folder that may have changed. It reads names and stamps only, and follows no link.
pub struct Survey {
    /// Files, links and folders, by their paths from the root.
    pub found: BTreeMap<String, Metadata>,
    /// The paths that were looked at, each with all below it. `None` is the whole folder.
    parts: Option<Vec<String>>,
    root: PathBuf,
    is_cut_short: bool,
    watching: Option<Watching>,
}

impl Survey {
    pub fn whole(root: &Path, skip: Skip) -> Self {
        Self::of(root, None, skip, MOST_ENTRIES, None)
    }

    /// Covers at least what has changed since `reader` was last [done](Self::done) with this folder.
    pub fn since_last(reader: i64, root: &Path, skip: Skip) -> Self {
        let inode = fs::metadata(root).ok().map(|root| root.ino());
        let last = WATCHES.lock().extract_if(.., |it| it.reader == reader && it.root == root).last();
        if let Some(mut last) = last.filter(|last| last.inode == inode && last.since.elapsed() < WALK_AGAIN_AFTER)
            && let Some(changed) = last.watch.changed()
        {
            let is_below_another = |path: &str| above(path).any(|folder| changed.contains(folder));
            let parts = changed.iter().filter(|path| !is_below_another(path)).cloned().collect();
            return Self::of(root, Some(parts), skip, MOST_ENTRIES, Some(last));
        }
        let small = Self::of(root, None, skip, FEW_ENTRIES, None);
        if !small.is_cut_short {
            return small;
        }
        let watching =
            Watch::new().map(|watch| Watching { reader, root: root.into(), inode, since: Instant::now(), watch });
        Self::of(root, None, skip, MOST_ENTRIES, watching)
    }

    /// Says that the findings are safely stored. Without this, the next survey covers the whole folder.
    pub fn done(self) {
        let mut watches = WATCHES.lock();
        watches.extend(self.watching);
        let oldest = (watches.len() > MOST_WATCHES).then(|| watches.remove(0));
        // Closing a queue makes the caller wait, and nobody else has to.
        drop(watches);
        drop(oldest);
    }

    /// Whether a known path among the [`rows`](Self::rows) is there no longer.
    pub fn is_gone(&self, path: &str) -> bool {
        !(self.found.contains_key(path) || self.is_cut_short && fs::symlink_metadata(self.root.join(path)).is_ok())
    }

    /// The rows for the parts that were looked at. `select` has `path` first and ends in a `WHERE` clause.
    pub fn rows<T>(
        &self,
        db: &Connection,
        select: &str,
        read: impl Fn(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<BTreeMap<String, T>> {
        let read = |row: &Row| Ok((row.get(0)?, read(row)?));
        let Some(parts) = &self.parts else { return db.prepare_cached(select)?.query_map([], read)?.collect() };
        // `0` is the character after the slash.
        let sql = format!("{select} AND path = ?1 UNION ALL {select} AND path > ?1 || '/' AND path < ?1 || '0'");
        let mut rows = BTreeMap::new();
        for part in parts {
            rows.extend(db.prepare_cached(&sql)?.query_map([part], read)?.collect::<rusqlite::Result<Vec<_>>>()?);
        }
        Ok(rows)
    }

    fn of(root: &Path, parts: Option<Vec<String>>, skip: Skip, most: usize, watching: Option<Watching>) -> Self {
        let mut survey = Self { found: BTreeMap::new(), parts: None, root: root.into(), is_cut_short: false, watching };
        let mut ahead = VecDeque::from_iter(parts.is_none().then(String::new));
        for path in parts.iter().flatten() {
            ahead.extend(survey.take_in(path.clone(), fs::symlink_metadata(root.join(path)).ok(), skip));
        }
        survey.parts = parts;
        // Level by level, so that a limit leaves out what lies deepest.
        while let Some(prefix) = ahead.pop_front() {
            let folder = root.join(&prefix);
            if let Some(watching) = &mut survey.watching {
                watching.watch.add(&folder, &prefix);
            }
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                if survey.found.len() >= most {
                    return Self { is_cut_short: true, ..survey };
                }
                let Ok(name) = entry.file_name().into_string() else { continue };
                ahead.extend(survey.take_in(format!("{prefix}{name}"), entry.metadata().ok(), skip));
            }
        }
        survey
    }

    /// Returns the prefix of a folder that is to be entered.
    fn take_in(&mut self, path: String, entry: Option<Metadata>, skip: Skip) -> Option<String> {
        let entry = entry.filter(|it| (it.is_file() || it.is_dir() || it.is_symlink()) && !skip(&path, it.is_dir()))?;
        let prefix = (entry.is_dir() && above(&path).count() < DEEPEST_FOLDER).then(|| format!("{path}/"));
        self.found.insert(path, entry);
        prefix
    }
}

/// The folders above a path, outermost first.
fn above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}
