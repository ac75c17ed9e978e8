//! The changes made in one workspace, and the bounds on what is kept of them.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use jiff::Timestamp;
use pagu_config::Config;
use pagu_protocol::{Clock, text};
use pagu_store::Db;
use rusqlite::{Connection, OptionalExtension, Params};
use serde::Serialize;

use crate::{
    Error, Result,
    place::{Found, Place},
    tables::{self, Edit},
};

const FILE: &str = "undo.db";
/// Never read and never written, whoever changed them.
const VERSION_CONTROL: [&str; 4] = [".git", ".hg", ".jj", ".svn"];
/// Folders that tools make again, and that are too large to copy.
const REMADE: [&str; 11] = [
    ".venv",
    "venv",
    "node_modules",
    "target",
    "__pycache__",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".next",
    ".gradle",
];

/// Making one costs nothing: its file is opened at the first change.
#[derive(Clone)]
pub struct History {
    /// Where its file lies.
    folder: PathBuf,
    /// Real paths. The first is the workspace's own root.
    pub(crate) roots: Vec<PathBuf>,
    hidden: Vec<String>,
    pub(crate) most_bytes: i64,
    keep: Option<std::time::Duration>,
    home: pagu_config::Home,
    clock: Arc<dyn Clock>,
    db: Arc<OnceLock<Db>>,
}

/// All that one cycle, job or run did to files.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    #[serde(skip)]
    pub(crate) number: i64,
    pub id: String,
    /// Such as `cycle 12`.
    pub work: String,
    pub at: Timestamp,
    pub undone: bool,
    pub paths: Vec<String>,
}

impl History {
    /// The history of a workspace with these roots, kept in `folder`, which is out of the workspace's reach.
    pub fn new(folder: &Path, roots: &[&Path], config: &Config, clock: Arc<dyn Clock>) -> Self {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        Self {
            folder: real(folder),
            roots: roots.iter().map(|root| real(root)).collect(),
            hidden: config
                .sandbox
                .hidden_paths
                .iter()
                .map(|path| path.trim_start_matches("./").to_lowercase())
                .collect(),
            most_bytes: i64::from(config.undo.undo_mb) << 20,
            keep: config.undo.keep_undo.value().map(|keep| keep.0),
            home: config.home.clone(),
            clock,
            db: Arc::default(),
        }
    }

    /// The history of the one-off runs in a folder.
    pub fn of_runs(root: &Path, config: &Config) -> Self {
        Self::new(config.home.path(), &[root], config, Arc::new(pagu_protocol::SystemClock))
    }

    /// The latest changes, newest first.
    pub fn list(&self, limit: u32) -> Result<Vec<Change>> {
        self.select("true", &format!("number DESC LIMIT {limit}"), [self.workspace()])
    }

    /// What a piece of work has changed and still stands.
    pub fn of_work(&self, work: &str) -> Result<Option<Change>> {
        let found = self.select("work = ?2 AND NOT undone", "+number DESC LIMIT 1", (self.workspace(), work))?;
        Ok(found.into_iter().next())
    }

    pub fn get(&self, id: &str) -> Result<Change> {
        let found = self.select("id = lower(trim(?2))", "+number", (self.workspace(), id))?;
        let id = text::one_line(id, 40);
        let why =
            || format!("no change `{id}` is kept. `pagu undo --list` shows the latest, with --crab ID for a crab's");
        found.into_iter().next().ok_or_else(|| Error::Missing(why()))
    }

    /// The change that is next to be taken back or, with `redo`, to be put back.
    pub(crate) fn next(&self, redo: bool) -> Result<Option<Change>> {
        let (test, order) =
            if redo { ("undone", "undone DESC LIMIT 1") } else { ("NOT undone", "number DESC LIMIT 1") };
        Ok(self.select(test, order, [self.workspace()])?.pop())
    }

    /// Changes that outlived a crash are among them.
    fn select(&self, test: &str, order: &str, values: impl Params) -> Result<Vec<Change>> {
        let Some(db) = self.existing()? else { return Ok(Vec::new()) };
        self.recover()?;
        let sql = format!(
            "SELECT number, id, work, at, undone > 0 FROM changes WHERE workspace = ?1 AND {test}
             AND EXISTS (SELECT 1 FROM edits WHERE change = number) ORDER BY {order}"
        );
        Ok(db.read(|tx| {
            let mut select = tx.prepare_cached(&sql)?;
            let changes = select.query_map(values, |row| {
                let (number, id, work, at, undone) = row.try_into()?;
                let paths = self.shown(Edit::all(tx, number)?).iter().map(|edit| self.name(edit)).collect();
                Ok(Change { number, id, work, at: Timestamp::from_millisecond(at).unwrap_or_default(), undone, paths })
            })?;
            changes.collect::<rusqlite::Result<_>>()
        })?)
    }

    /// The edits to files or, where there are none, those to folders.
    pub(crate) fn shown(&self, mut edits: Vec<Edit>) -> Vec<Edit> {
        if edits.iter().any(Edit::is_of_file) {
            edits.retain(Edit::is_of_file);
        }
        edits
    }

    /// Leaves paths out of a piece of work's change, because someone else made them meanwhile.
    pub fn disown(&self, work: &str, root: &Path, paths: &[String]) -> Result<()> {
        let Some(change) = self.of_work(work)? else { return Ok(()) };
        let root = self.key(&root.canonicalize()?);
        self.write(|tx| {
            let mut delete = tx.prepare_cached("DELETE FROM edits WHERE change = ? AND root = ? AND path = ?")?;
            Ok(paths.iter().try_for_each(|path| delete.execute((change.number, &root, path)).map(drop))?)
        })
    }

    /// Applies the retention settings.
    pub fn expire(&self) -> Result<()> {
        self.existing()?.map_or(Ok(()), |_| self.write(|_| Ok(())))
    }

    /// The files with a change that could no longer be taken back after [`History::erase`].
    pub fn files_holding(&self, holds_it: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        let Some(db) = self.existing()? else { return Ok(Vec::new()) };
        let mut paths = std::collections::BTreeSet::new();
        for hash in copies_holding(db, holds_it)? {
            db.read(|tx| {
                let mut select = tx.prepare_cached("SELECT path FROM edits WHERE old_hash = ?1 OR new_hash = ?1")?;
                select.query_map([hash], |row| row.get(0))?.try_for_each(|path| path.map(|path| paths.extend([path])))
            })?;
        }
        Ok(paths.into_iter().collect::<Vec<String>>())
    }

    /// Drops every copy that holds a forgotten text. The folders are copied afresh before the next command.
    pub fn erase(&self, holds_it: impl Fn(&str) -> bool) -> Result<()> {
        let Some(db) = self.existing()? else { return Ok(()) };
        let hashes = copies_holding(db, holds_it)?;
        self.write(|tx| {
            if !hashes.is_empty() {
                tx.execute("DELETE FROM folders", [])?;
            }
            tables::sweep(tx)?;
            Ok(hashes.iter().try_for_each(|hash| tx.execute("DELETE FROM copies WHERE hash = ?", [hash]).map(drop))?)
        })?;
        db.drop_upgrade_copies();
        Ok(db.read(|tx| tx.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(())))?)
    }

    pub(crate) fn existing(&self) -> Result<Option<&Db>> {
        pagu_store::existed(&self.folder.join(FILE)).then(|| self.db()).transpose()
    }

    pub(crate) fn db(&self) -> Result<&Db> {
        if let Some(db) = self.db.get() {
            return Ok(db);
        }
        let db = Db::open(&self.folder.join(FILE))?;
        db.migrate("undo", &[include_str!("schema.sql")])?;
        Ok(self.db.get_or_init(|| db))
    }

    /// One transaction, which leaves the history within its bounds.
    pub(crate) fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.db()?.write(|tx| work(tx).and_then(|value| self.prune(tx).map(|()| value)))
    }

    fn prune(&self, tx: &Connection) -> Result<()> {
        if let Some(keep) = self.keep {
            let old = self.home.time(&*self.clock).ago(keep).as_millisecond();
            tx.prepare_cached("DELETE FROM changes WHERE at < ? AND process ISNULL")?.execute([old])?;
            tx.prepare_cached("DELETE FROM folders WHERE used < ?")?.execute([old])?;
        }
        let used = "SELECT (page_count - freelist_count) * page_size
                    FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        let oldest =
            "SELECT * FROM (SELECT 'changes', number, at FROM changes WHERE process ISNULL ORDER BY at LIMIT 1)
                      UNION ALL SELECT 'folders', id, used + 1 FROM folders ORDER BY 3 LIMIT 1";
        loop {
            tables::sweep(tx)?;
            if tx.prepare_cached(used)?.query_row([], |row| row.get::<_, i64>(0))? <= self.most_bytes {
                return Ok(());
            }
            let oldest = tx.query_row(oldest, [], |row| <(String, i64, i64)>::try_from(row)).optional()?;
            let Some((table, id, _)) = oldest else { return Ok(()) };
            tx.execute(&format!("DELETE FROM {table} WHERE rowid = ?"), [id])?;
        }
    }

    /// The change that a piece of work adds to. One that was taken back meanwhile is left as it is.
    pub(crate) fn open_change(&self, tx: &Connection, work: &str) -> Result<i64> {
        let sql = "UPDATE changes SET at = ?3 WHERE number = (SELECT max(+number) FROM changes
                   WHERE workspace = ?1 AND work = ?2 AND NOT undone) RETURNING number";
        let values = (self.workspace(), work, self.now());
        if let Some(number) = tx.prepare_cached(sql)?.query_row(values.clone(), |row| row.get(0)).optional()? {
            return Ok(number);
        }
        let sql = "INSERT OR IGNORE INTO changes (workspace, work, at, id) VALUES (?, ?, ?, lower(hex(randomblob(4))))";
        while tx.prepare_cached(sql)?.execute(values.clone())? == 0 {}
        Ok(tx.last_insert_rowid())
    }

    pub(crate) fn open_folder(&self, tx: &Connection, root: &Path) -> Result<i64> {
        let sql = "INSERT INTO folders VALUES (random(), ?1, ?2, 0) ON CONFLICT DO UPDATE SET used = ?2 RETURNING id";
        Ok(tx.prepare_cached(sql)?.query_row((self.key(root), self.now()), |row| row.get(0))?)
    }

    /// Looks at a path that pagu itself has just changed, so that no command is blamed for it.
    pub(crate) fn look_again(&self, tx: &Connection, place: &Place) -> Result<Option<Found>> {
        let found = place.look(self.most_file_bytes());
        let is_folder = found.as_ref().is_some_and(|found| found.version.is_folder());
        if !self.is_skipped(place.path, is_folder) {
            tables::see(tx, self.open_folder(tx, place.root)?, place.path, found.as_ref())?;
        }
        Ok(found)
    }

    pub(crate) fn most_file_bytes(&self) -> u64 {
        self.most_bytes as u64 / 8
    }

    /// Version control's own data, and files that may hold keys.
    pub(crate) fn is_out_of_bounds(&self, path: &str) -> bool {
        let path = path.to_lowercase();
        let is_hidden =
            |name: &String| path.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'));
        path.split('/').any(|name| VERSION_CONTROL.contains(&name)) || self.hidden.iter().any(is_hidden)
    }

    /// What a command does here is not recorded.
    pub(crate) fn is_skipped(&self, path: &str, is_folder: bool) -> bool {
        let is_draft = path.ends_with(".tmp") && path.rsplit('/').next().is_some_and(|name| name.starts_with(".pagu-"));
        let mut folders = path.rsplit('/').skip(usize::from(!is_folder));
        is_draft || folders.any(|name| REMADE.contains(&name)) || self.is_out_of_bounds(path)
    }

    /// How a root is stored: a crab's box keeps its history when the crab moves.
    pub(crate) fn key(&self, root: &Path) -> String {
        root.strip_prefix(&self.folder).unwrap_or(root).to_string_lossy().into()
    }

    pub(crate) fn workspace(&self) -> String {
        self.roots.first().map(|root| self.key(root)).unwrap_or_default()
    }

    pub(crate) fn name(&self, edit: &Edit) -> String {
        let root = if edit.root == self.workspace() { String::new() } else { format!("{}/", edit.root) };
        format!("{root}{}{}", edit.path, if edit.is_of_file() { "" } else { "/" })
    }

    fn now(&self) -> i64 {
        self.clock.now().as_millisecond()
    }
}

/// It only reads, so that tools go on meanwhile.
fn copies_holding(db: &Db, holds_it: impl Fn(&str) -> bool) -> rusqlite::Result<Vec<String>> {
    db.read(|tx| {
        let (mut select, mut hashes) = (tx.prepare("SELECT hash, content FROM copies")?, Vec::new());
        for row in select.query_map([], |row| <(String, Vec<u8>)>::try_from(row))? {
            let (hash, content) = row?;
            hashes.extend(holds_it(&text::decode(&content)).then_some(hash));
        }
        Ok(hashes)
    })
}
