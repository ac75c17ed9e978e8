//! Recording one command, or one call of a tool. What it replaces is in the history before the sandbox lets it go on,
//! so no crash comes between the two.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fs::Metadata,
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use pagu_sandbox::{Heed, Left, Loss, Record, Stamp};
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension};
use rustix::process::{Pid, test_kill_process};

use crate::{
    Error, History, Result,
    place::{Found, MOST_FILE_BYTES, Place, Version},
    tables::{self, Edit, millis},
};

/// A writer is marked as alive twice a second. After a crash, later changes are somebody else's.
const AFTERGLOW_MILLIS: i64 = 1_000;
/// A process of the same id that has been silent this long is another program.
const SILENCE_MILLIS: i64 = 24 * 3_600_000;
/// What a change leaves is on the disk, and is copied only for its diff.
const MOST_SHOWN_BYTES: u64 = 1 << 20;
/// Folders that tools make again, but for what git tracks in them.
#[rustfmt::skip]
const REMADE: [&str; 9] = [
    ".venv", "node_modules", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".tox", ".next", ".gradle",
];
/// People also keep their own work under these names, so each counts only with one of its marks.
const MAYBE_REMADE: [(&str, &[&str]); 2] =
    [("venv", &["pyvenv.cfg"]), ("target", &["CACHEDIR.TAG", "../Cargo.toml", "../pom.xml", "../build.sbt"])];

/// Who last wrote a file in a crab's box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Author {
    /// A tool or a command.
    Work,
    /// A command that was [followed](crate::Recorded::follow), as a monitor's is.
    Background,
    Other,
}

pub(crate) struct Writer {
    pub history: History,
    pub work: String,
    pub is_command: bool,
    pub is_background: bool,
    pub written: Arc<Mutex<BTreeSet<PathBuf>>>,
    pub state: State,
}

#[derive(Default)]
pub(crate) struct State {
    id: Option<i64>,
    /// The bytes of the copies that its change needs.
    kept: u64,
    /// How the pending paths were found.
    found: HashMap<PathBuf, Option<Stamp>>,
    /// Remembered, as removing such a folder removes its mark first.
    remade: HashSet<PathBuf>,
}

impl Record for Writer {
    fn before(&mut self, real: &Path, loss: Loss, is_tracked: &dyn Fn() -> bool) -> io::Result<Heed> {
        let history = self.history.clone();
        let Some((root, inside)) = history.split(real) else { return Ok(Heed::Ignored) };
        if self.is_command && self.is_remade(root, inside) && !is_tracked() {
            return Ok(Heed::Ignored);
        }
        let (found, is_on) = (Stamp::at(real), history.most_bytes > 0);
        let Some(path) = inside.to_str() else {
            let is_file = found.is_some() && !real.is_dir();
            return Ok(if is_file && is_on && loss == Loss::Forbidden { Heed::Irreversible } else { Heed::Ignored });
        };
        if is_on || history.the_box() == Some(root) {
            let noted = history.db().and_then(|db| db.write(|tx| self.note(tx, &Place { root, path }, loss)));
            let not_done =
                |error| io::Error::other(format!("nothing was changed, as it could not have been undone. {error}"));
            if !noted.map_err(not_done)? {
                return Ok(Heed::Irreversible);
            }
        }
        self.state.found.insert(real.into(), found);
        Ok(Heed::Noted)
    }

    fn after(&mut self, paths: &[(PathBuf, Left)]) -> io::Result<()> {
        let mut settled = Vec::new();
        for (real, left) in paths {
            let is_changed = self.state.found.remove(real).map(|it| it.map_or(Left::Nothing, Left::As)) != Some(*left);
            match left {
                Left::Nothing => drop(self.written.lock().remove(real)),
                _ => self.written.lock().extend((is_changed && real.is_file()).then(|| real.clone())),
            }
            settled.push((real, is_changed.then_some(*left)));
        }
        let (Some(id), history) = (self.state.id, &self.history) else { return Ok(()) };
        let recorded = history.write(|tx| {
            mark_alive(tx, id)?;
            for (real, left) in settled {
                let Some((root, Some(path))) = history.split(real).map(|(root, it)| (root, it.to_str())) else {
                    continue;
                };
                history.settle(tx, id, &Place { root, path }, left)?;
            }
            Ok(())
        });
        recorded.map_err(io::Error::other)
    }
}

impl Writer {
    /// Gives false if what is there can be neither kept nor lost.
    fn note(&mut self, tx: &Connection, place: &Place, loss: Loss) -> Result<bool> {
        let history = &self.history;
        let change =
            (history.most_bytes > 0).then(|| history.open_change(tx, &self.work, self.is_background)).transpose()?;
        let id = match self.state.id {
            Some(id) => mark_alive(tx, id).map(|()| id)?,
            None => {
                self.state.kept = change.map_or(Ok(0), |change| tables::bytes_of(tx, change))?;
                let mut insert = tx.prepare_cached("INSERT INTO writers (process, alive) VALUES (?, ?)")?;
                *self.state.id.insert(insert.insert((std::process::id(), millis(SystemTime::now())))?)
            }
        };
        let (old, mut elsewhere) = (change.and_then(|_| place.look(MOST_FILE_BYTES)), None);
        if let Some((old, change)) =
            old.as_ref().zip(change).filter(|(it, _)| it.entry.is_file() || it.entry.is_symlink())
        {
            // A copy in git can be lost to a rewritten history, so it serves only when a change grows large.
            let is_large = self.state.kept + old.entry.len() > history.most_bytes as u64 / 16 || old.content.is_none();
            let in_git =
                history.repository().filter(|_| is_large).and_then(|git| git.copy_of(place.file().ok()?).ok()?);
            let is_moving = is_large && loss == Loss::OnlyMoves && old.entry.is_file();
            elsewhere = in_git.map(|id| format!("git {id}")).or(is_moving.then(|| tables::moved(&old.entry)));
            let is_safe = elsewhere.is_some() || history.keep(tx, old, change, &mut self.state.kept)?;
            // What this change made itself is nobody's loss.
            let is_own = || -> Result<bool> {
                let is_left = Edit::has_left(tx, change, &history.key(place.root), place.path, &old.version)?;
                Ok(is_left && !tables::is_moved(tx, change, &old.entry)?)
            };
            if !is_safe && loss != Loss::Allowed && !is_own()? {
                return Ok(false);
            }
        }
        let (mode, hash) = old.map(|old| (old.version.mode, old.version.hash)).unzip();
        let row = (change, history.key(place.root), place.path, mode, hash, elsewhere, id, self.is_background);
        tx.prepare_cached("INSERT OR IGNORE INTO pending VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?.execute(row)?;
        Ok(true)
    }

    fn is_remade(&mut self, root: &Path, inside: &Path) -> bool {
        inside.ancestors().any(|above| {
            let (name, folder) = (above.file_name().unwrap_or_default(), || root.join(above));
            let is_folder = || above != inside || !folder().is_file();
            let Some((_, marks)) = MAYBE_REMADE.iter().find(|(known, _)| name == *known) else {
                return REMADE.iter().any(|known| name == *known) && is_folder();
            };
            let has = |mark: &&str| match mark.strip_prefix("../") {
                Some(beside) => folder().with_file_name(beside).exists(),
                None => folder().join(mark).exists() || inside == above.join(mark),
            };
            self.state.remade.contains(&folder())
                || marks.iter().any(has) && is_folder() && self.state.remade.insert(folder())
        })
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let ended =
            self.state.id.map_or(Ok(()), |id| self.history.write(|tx| self.history.end_writer(tx, id, i64::MAX)));
        ended.unwrap_or_else(|error| tracing::warn!("a command's changes may be beyond undo: {error}"));
    }
}

fn mark_alive(tx: &Connection, writer: i64) -> Result<()> {
    tx.prepare_cached("UPDATE writers SET alive = ? WHERE id = ?")?.execute((millis(SystemTime::now()), writer))?;
    Ok(())
}

impl History {
    /// What is at a path in the box, and who left it so. A file that a command is still writing is that command's.
    pub fn author(&self, path: &str) -> Result<Option<(Metadata, Author)>> {
        let Some(the_box) = self.the_box() else { return Ok(None) };
        let look = || the_box.join(path).symlink_metadata().ok();
        let Some(db) = self.existing()? else { return Ok(look().map(|file| (file, Author::Other))) };
        self.recover()?;
        // Under the lock, so that no command begins on the file between the look and the answer.
        db.write(|tx| {
            let Some(file) = look() else { return Ok(None) };
            let sql = "SELECT background FROM pending WHERE root = ?1 AND path = ?2
                       UNION ALL SELECT background FROM written WHERE path = ?2 AND stamp = ?3";
            let asked = (self.key(the_box), path, Stamp::of(&file).to_string());
            let author = match tx.prepare_cached(sql)?.query_row(asked, |row| row.get(0)).optional()? {
                Some(true) => Author::Background,
                Some(false) => Author::Work,
                None => Author::Other,
            };
            Ok::<_, Error>(Some((file, author)))
        })
    }

    /// Turns a pending path into an edit, unless it was `left` as it was found.
    fn settle(&self, tx: &Connection, writer: i64, place: &Place, left: Option<Left>) -> Result<()> {
        let (root, path) = (self.key(place.root), place.path);
        let sql = "DELETE FROM pending WHERE root = ? AND path = ? AND writer = ? RETURNING *";
        let read = |row: &rusqlite::Row| {
            Ok((row.get::<_, Option<i64>>(0)?, tables::version(row, 3)?, row.get(5)?, row.get::<_, bool>(7)?))
        };
        let pending = tx.prepare_cached(sql)?.query_row((&root, path, writer), read).optional()?;
        let (Some((change, old, old_elsewhere, is_background)), Some(left)) = (pending, left) else { return Ok(()) };
        match left {
            _ if self.the_box() != Some(place.root) => 0,
            Left::As(stamp) => tx.prepare_cached("REPLACE INTO written VALUES (?, ?, ?)")?.execute((
                path,
                stamp.to_string(),
                is_background,
            ))?,
            _ => tx.prepare_cached("DELETE FROM written WHERE path = ?")?.execute([path])?,
        };
        let Some(change) = change else { return Ok(()) };
        let is_as_left = |found: &Found| left == Left::As(Stamp::of(&found.entry));
        let new = match left {
            Left::Nothing => None,
            _ => Some(match place.look(MOST_FILE_BYTES).filter(is_as_left) {
                Some(Found { version, content: Some(content), .. }) if content.len() as u64 <= MOST_SHOWN_BYTES => {
                    if self.used(tx)? + content.len() as i64 <= self.most_bytes {
                        tables::keep(tx, &version, &content)?;
                    }
                    version
                }
                found => found.map_or_else(Version::shared, |found| found.version),
            }),
        };
        let edit = Edit { root, path: path.into(), old, new, old_elsewhere, is_built_on: false, is_undone: false };
        Ok(edit.record(tx, change)?)
    }

    /// What is still pending is the writer's if it last changed by `until`.
    fn end_writer(&self, tx: &Connection, writer: i64, until: i64) -> Result<()> {
        let mut select = tx.prepare_cached("SELECT root, path FROM pending WHERE writer = ?")?;
        let paths =
            select.query_map([writer], |row| <(String, String)>::try_from(row))?.collect::<Result<Vec<_>, _>>()?;
        for (root, path) in paths.iter().filter_map(|(key, path)| Some((self.root(key)?, path))) {
            let left = match root.join(path).symlink_metadata() {
                Ok(found) if found.is_dir() || found.ctime() * 1_000 + found.ctime_nsec() / 1_000_000 <= until => {
                    Left::As(Stamp::of(&found))
                }
                Ok(_) => Left::Shared,
                Err(_) => Left::Nothing,
            };
            self.settle(tx, writer, &Place { root, path }, Some(left))?;
        }
        // Another workspace's writer is left to that workspace.
        let idle = "DELETE FROM writers WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM pending WHERE writer = ?1)";
        tx.prepare_cached(idle)?.execute([writer])?;
        let idle = "DELETE FROM changes WHERE number = (SELECT max(number) FROM changes)
                    AND NOT EXISTS (SELECT 1 FROM edits WHERE change = number)
                    AND NOT EXISTS (SELECT 1 FROM pending WHERE change = number)";
        Ok(tx.prepare_cached(idle)?.execute([]).map(drop)?)
    }

    /// Records what the commands of a process that died had done.
    pub(crate) fn recover(&self) -> Result<()> {
        let Some(db) = self.existing()? else { return Ok(()) };
        let writers: Vec<(i64, i32, i64)> = db.read(|tx| {
            let mut select = tx.prepare_cached("SELECT id, process, alive FROM writers")?;
            select.query_map([], |row| row.try_into())?.collect::<rusqlite::Result<_>>()
        })?;
        for (id, process, alive) in writers {
            if millis(SystemTime::now()) - alive > SILENCE_MILLIS
                || Pid::from_raw(process).is_none_or(|it| test_kill_process(it).is_err())
            {
                self.write(|tx| self.end_writer(tx, id, alive + AFTERGLOW_MILLIS))?;
            }
        }
        Ok(())
    }
}
