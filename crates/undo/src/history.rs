//! The changes made in one workspace, and the bounds on what is kept of them.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use jiff::Timestamp;
use pagu_config::Config;
use pagu_protocol::{Clock, text};
use pagu_sandbox::Repository;
use pagu_store::Db;
use rusqlite::{Connection, OptionalExtension, Params};
use serde::Serialize;

use crate::{
    Error, Result,
    tables::{self, Edit},
};

const FILE: &str = "undo.db";

/// Making one costs nothing: its file is opened at the first change.
#[derive(Clone)]
pub struct History {
    /// Where its file lies.
    folder: PathBuf,
    /// Real paths. The first is the workspace's own root.
    roots: Vec<PathBuf>,
    /// In a subfolder of it, git also writes above the root.
    repository: Arc<OnceLock<Option<Repository>>>,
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
    /// Whether all of it was taken back.
    pub undone: bool,
    pub paths: Vec<String>,
    /// The paths that were not taken back.
    pub standing: Vec<String>,
    /// The paths that cannot be, as no copy is kept.
    pub lost: Vec<String>,
}

impl History {
    /// The history of a workspace with these roots, kept in `folder`, which is out of the workspace's reach.
    pub fn new(folder: &Path, roots: &[&Path], config: &Config, clock: Arc<dyn Clock>) -> Self {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        Self {
            folder: real(folder),
            roots: roots.iter().map(|root| real(root)).collect(),
            repository: Arc::default(),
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

    fn select(&self, test: &str, order: &str, values: impl Params) -> Result<Vec<Change>> {
        let numbers = self.numbers(test, order, values)?;
        numbers.into_iter().map(|number| self.db()?.read(|tx| self.change(tx, number))).collect()
    }

    /// Changes that outlived a crash are among them.
    pub(crate) fn numbers(&self, test: &str, order: &str, values: impl Params) -> Result<Vec<i64>> {
        let Some(db) = self.existing()? else { return Ok(Vec::new()) };
        self.recover()?;
        let sql = format!(
            "SELECT number FROM changes WHERE workspace = ?1 AND {test}
             AND EXISTS (SELECT 1 FROM edits WHERE change = number) ORDER BY {order}"
        );
        Ok(db.read(|tx| {
            tx.prepare_cached(&sql)?.query_map(values, |row| row.get(0))?.collect::<rusqlite::Result<_>>()
        })?)
    }

    pub(crate) fn change(&self, tx: &Connection, number: i64) -> Result<Change> {
        let mut select = tx.prepare_cached("SELECT id, work, at FROM changes WHERE number = ?")?;
        let (id, work, at) = select.query_row([number], |row| row.try_into())?;
        let (mut paths, mut standing, mut lost) = (Vec::new(), Vec::new(), Vec::new());
        for edit in self.shown(Edit::all(tx, number)?) {
            let needed =
                edit.old.as_ref().filter(|old| !old.is_folder() && edit.old_elsewhere.is_none() && !edit.is_undone);
            lost.extend((!needed.map_or(Ok(true), |old| tables::is_kept(tx, old))?).then(|| self.name(&edit)));
            standing.extend((!edit.is_undone || edit.is_built_on).then(|| self.name(&edit)));
            paths.push(self.name(&edit));
        }
        let at = Timestamp::from_millisecond(at).unwrap_or_default();
        Ok(Change { number, id, work, at, undone: standing.is_empty(), paths, standing, lost })
    }

    /// The edits to files or, where there are none, those to folders.
    pub(crate) fn shown(&self, mut edits: Vec<Edit>) -> Vec<Edit> {
        if edits.iter().any(Edit::is_of_file) {
            edits.retain(Edit::is_of_file);
        }
        edits
    }

    /// Applies the retention settings.
    pub fn expire(&self) -> Result<()> {
        self.existing()?.map_or(Ok(()), |_| self.write(|_| Ok(())))
    }

    /// The files with a change that could no longer be taken back after [`History::erase`].
    pub fn files_holding(&self, holds_it: impl Fn(&str, Timestamp) -> bool) -> Result<Vec<String>> {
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

    /// Drops every copy that holds a forgotten text. `holds_it` also hears by when the copy was made.
    pub fn erase(&self, holds_it: impl Fn(&str, Timestamp) -> bool) -> Result<()> {
        let Some(db) = self.existing()? else { return Ok(()) };
        let hashes = copies_holding(db, holds_it)?;
        self.write(|tx| {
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
        db.migrate("undo", &[include_str!("schema.sql"), include_str!("writers.sql")])?;
        Ok(self.db.get_or_init(|| db))
    }

    /// One transaction, which leaves the history within its bounds.
    pub(crate) fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.db()?.write(|tx| work(tx).and_then(|value| self.prune(tx).map(|()| value)))
    }

    /// The time before which changes are no longer kept.
    pub(crate) fn expiry(&self) -> Option<i64> {
        self.keep.map(|keep| self.home.time(&*self.clock).ago(keep).as_millisecond())
    }

    /// The change that a piece of work adds to. One that was taken back meanwhile is left as it is.
    pub(crate) fn open_change(&self, tx: &Connection, work: &str, is_background: bool) -> Result<i64> {
        let sql = "UPDATE changes SET at = ?3 WHERE number = (SELECT max(+number) FROM changes
                   WHERE workspace = ?1 AND work = ?2 AND NOT undone) RETURNING number";
        let values = (self.workspace(), work, self.now());
        if let Some(number) = tx.prepare_cached(sql)?.query_row(values.clone(), |row| row.get(0)).optional()? {
            return Ok(number);
        }
        let sql = "INSERT OR IGNORE INTO changes (workspace, work, at, background, id)
                   VALUES (?, ?, ?, ?, lower(hex(randomblob(4))))";
        while tx.prepare_cached(sql)?.execute((&values.0, work, values.2, is_background))? == 0 {}
        Ok(tx.last_insert_rowid())
    }

    pub(crate) fn repository(&self) -> Option<&Repository> {
        self.repository.get_or_init(|| Repository::around(self.roots.first()?)).as_ref()
    }

    /// A crab's box, which lies beside its history.
    pub(crate) fn the_box(&self) -> Option<&Path> {
        self.roots.last().filter(|root| root.parent() == Some(&self.folder)).map(PathBuf::as_path)
    }

    fn folders(&self) -> impl Iterator<Item = &Path> {
        let top = std::iter::once_with(|| self.repository()).flatten().map(|repository| &repository.top);
        self.roots.iter().chain(top).map(PathBuf::as_path)
    }

    /// The root that a real path lies in, and the path from there.
    pub(crate) fn split<'a>(&'a self, real: &'a Path) -> Option<(&'a Path, &'a Path)> {
        self.folders()
            .find_map(|root| Some((root, real.strip_prefix(root).ok().filter(|it| it.file_name().is_some())?)))
    }

    pub(crate) fn root(&self, key: &str) -> Option<&Path> {
        self.folders().find(|root| self.key(root) == key)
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
fn copies_holding(db: &Db, holds_it: impl Fn(&str, Timestamp) -> bool) -> rusqlite::Result<Vec<String>> {
    db.read(|tx| {
        let sql = "SELECT hash, content,
                   (SELECT min(at) FROM edits JOIN changes ON change = number WHERE old_hash = hash OR new_hash = hash)
                   FROM copies";
        let (mut select, mut hashes) = (tx.prepare(sql)?, Vec::new());
        for row in select.query_map([], |row| <(String, Vec<u8>, Option<i64>)>::try_from(row))? {
            let (hash, content, at) = row?;
            let made_by = at.and_then(|at| Timestamp::from_millisecond(at).ok()).unwrap_or(Timestamp::MAX);
            hashes.extend(holds_it(&text::decode(&content), made_by).then_some(hash));
        }
        Ok(hashes)
    })
}
