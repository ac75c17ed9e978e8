//! Taking a change back, and putting it back again.
//!
//! A path is touched only while it is exactly as the change left it, so nobody's later work is overwritten. Each file
//! is marked by itself, so a change reads as taken back only when all of it is.

use std::{
    collections::HashMap,
    fmt,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use pagu_protocol::text::one_line;
use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;

use crate::{
    Change, Error, History, Result,
    place::{MOST_FILE_BYTES, Place, Version},
    tables::{self, Edit},
};

const MOST_NAMED: usize = 10;
/// How far back an undo looks for a change that has something to take back.
const MOST_TRIED: u32 = 1_000;
const CHANGED_SINCE: &str = "it has changed since";
const BUILT_ON: &str = "an earlier edit stays, as someone built on it";

/// What came of an undo or a redo.
#[derive(Clone, Debug, Serialize)]
pub struct Restored {
    pub id: String,
    pub work: String,
    /// False after a redo.
    pub undone: bool,
    pub restored: Vec<String>,
    pub left: Vec<Left>,
    /// The real paths of `restored`.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
}

/// A file that was left as it is.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Left {
    pub path: String,
    pub why: String,
}

#[derive(Clone, PartialEq)]
enum Outcome {
    Done,
    /// It was as wanted already.
    Needless,
    Left(String),
}

impl History {
    /// Takes back a change, or the latest that stands. With `redo`, puts back one that was taken back.
    pub fn undo(&self, id: Option<&str>, redo: bool) -> Result<Restored> {
        self.undo_files(id, redo, &[])
    }

    /// The same for some of its files or folders, named as [`Change::paths`] has them. None means all.
    pub fn undo_files(&self, id: Option<&str>, redo: bool, names: &[String]) -> Result<Restored> {
        let verb = if redo { "put back" } else { "take back" };
        self.refuse_if_running(id)?;
        let change = match id {
            Some(id) => self.get(id)?,
            None => self.next(redo, names)?.ok_or_else(|| {
                let of = if names.is_empty() { String::new() } else { format!(" to {}", some_of(names.into())) };
                Error::Missing(format!(
                    "there is no change{of} to {verb}. `pagu undo --list` shows those that are kept"
                ))
            })?,
        };
        self.write(|tx| {
            let edits = self.chosen(tx, &change, redo, names)?;
            let outcomes = self.restore(tx, change.number, &edits)?;
            let (id, work, (restored, left, files)) = (change.id, change.work, Default::default());
            let mut all = Restored { id, work, undone: !redo, restored, left, files };
            let (has_files, mut is_moved) = (edits.iter().any(Edit::is_of_file), false);
            for (edit, outcome) in edits.iter().zip(outcomes) {
                let (is_shown, path) = (edit.is_of_file() || !has_files, self.name(edit));
                if let Outcome::Left(why) = outcome {
                    all.left.extend(is_shown.then_some(Left { path, why }));
                    continue;
                }
                edit.mark(tx, change.number, !redo)?;
                is_moved |= is_shown;
                all.left.extend((edit.is_built_on && !redo).then(|| Left { path: path.clone(), why: BUILT_ON.into() }));
                if is_shown && outcome == Outcome::Done {
                    all.restored.push(path);
                    all.files.extend(self.place(edit).map(|place| place.root.join(place.path)));
                }
            }
            if !is_moved {
                let way = "`pagu undo --list` shows the other changes, and `pagu undo ID` picks one";
                return Err(Error::Refused(format!(
                    "there is nothing of {} to {verb}: {way}.{}",
                    all.work,
                    all.left_out()
                )));
            }
            // Counting up, so that a redo finds the one that was taken back last.
            let sql = "UPDATE changes SET undone = EXISTS (SELECT 1 FROM edits WHERE change = ?1 AND edits.undone)
                       * (1 + (SELECT max(undone) FROM changes)) WHERE number = ?1";
            tx.execute(sql, [change.number])?;
            Ok(all)
        })
    }

    /// What a command is still writing would be left out unseen.
    fn refuse_if_running(&self, id: Option<&str>) -> Result<()> {
        let Some(db) = self.existing()? else { return Ok(()) };
        self.recover()?;
        let sql = "SELECT work FROM pending JOIN changes ON number = change
                   WHERE workspace = ?1 AND (id = lower(trim(?2)) OR ?2 ISNULL AND NOT changes.background)";
        match db.read(|tx| tx.query_row(sql, (self.workspace(), id), |row| row.get::<_, String>(0)).optional())? {
            Some(work) => Err(Error::Refused(format!("a command of {work} is still running. Let it end, or stop it"))),
            None => Ok(()),
        }
    }

    /// One that was tried before is passed over until more of it can be done.
    fn next(&self, redo: bool, names: &[String]) -> Result<Option<Change>> {
        let (test, order) = if redo { ("undone", "undone DESC") } else { ("NOT background", "number DESC") };
        for number in self.numbers(test, &format!("{order} LIMIT {MOST_TRIED}"), [self.workspace()])? {
            let found = self.db()?.read(|tx| {
                let change = self.change(tx, number)?;
                let edits = self.shown(self.chosen(tx, &change, redo, names)?);
                let is_untried = if redo { change.undone } else { change.standing.len() == change.paths.len() };
                let is_ready = |edit: &Edit| self.place(edit).is_some_and(|place| place.version() == edit.new);
                let has_work = |edit: &&Edit| edit.is_of_file() || is_untried;
                let is_next =
                    edits.iter().filter(has_work).any(|edit| is_untried && !edit.is_built_on || is_ready(edit));
                Ok::<_, Error>(is_next.then_some(change))
            })?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// The edits to act on, each with the side that is wanted as its old one.
    fn chosen(&self, tx: &Connection, change: &Change, redo: bool, names: &[String]) -> Result<Vec<Edit>> {
        let mut edits = Edit::all(tx, change.number)?;
        edits.retain(|edit| {
            let name = PathBuf::from(self.name(edit));
            let is_meant =
                |asked: &String| name.starts_with(asked) || !edit.is_of_file() && Path::new(asked).starts_with(&name);
            edit.is_undone == redo && (names.is_empty() || names.iter().any(is_meant))
        });
        for edit in edits.iter_mut().filter(|_| redo) {
            std::mem::swap(&mut edit.old, &mut edit.new);
            edit.old_elsewhere = None;
        }
        Ok(edits)
    }

    /// Turns the new side of each edit into its old side.
    fn restore(&self, tx: &Connection, change: i64, edits: &[Edit]) -> Result<Vec<Outcome>> {
        let (mut outcomes, mut kept) = (vec![None; edits.len()], tables::bytes_of(tx, change)?);
        let emptied = self.move_back(edits, &mut outcomes);
        // Removals go from the inside out, and make way for the rest.
        for (at, edit) in edits.iter().enumerate().rev() {
            let is_in_the_way = |new: &&Version| edit.old.as_ref().is_none_or(|old| old.is_folder() != new.is_folder());
            if let Some(new) = edit.new.as_ref().filter(is_in_the_way).filter(|_| outcomes[at].is_none()) {
                outcomes[at] =
                    Some(self.attempt(tx, (change, &mut kept), edit, Some(new), |place, _| place.remove(new))?);
            }
        }
        for (at, (edit, outcome)) in edits.iter().zip(&mut outcomes).enumerate() {
            if outcome.is_some() && emptied.get(&at) == Some(&false) {
                continue;
            }
            let Some(old) = edit.old.as_ref().filter(|_| matches!(outcome, None | Some(Outcome::Done))) else {
                continue;
            };
            let put = |place: &Place, content: Option<Vec<u8>>| match (content, self.repository().zip(edit.git_id())) {
                (None, Some((git, id))) => place.put(old, &[], |file| git.fetch(id, file.try_clone()?)),
                (content, _) => {
                    let content = content.unwrap_or_default();
                    place.put(old, &content, |mut file| file.write_all(&content))
                }
            };
            let expected = edit.new.as_ref().filter(|_| outcome.is_none());
            *outcome = Some(self.attempt(tx, (change, &mut kept), edit, expected, put)?);
        }
        Ok(outcomes.into_iter().map(|outcome| outcome.unwrap_or(Outcome::Needless)).collect())
    }

    /// Gives files that were moved without a copy their old names. For each edit that it acts on, says whether the
    /// path was left empty.
    fn move_back(&self, edits: &[Edit], outcomes: &mut [Option<Outcome>]) -> HashMap<usize, bool> {
        let (mut emptied, mut files) = (HashMap::new(), HashMap::new());
        let is_moved = |edit: &Edit| edit.old_elsewhere.is_some() && edit.git_id().is_none();
        if !edits.iter().any(is_moved) {
            return emptied;
        }
        for (at, edit) in edits.iter().enumerate() {
            let file = self.place(edit).and_then(|place| place.file().ok()?.metadata().ok());
            files.extend(file.map(|file| (tables::moved(&file), at)));
        }
        // A file can go back only once its old name is free of the one that was moved there.
        let mut waiting: Vec<_> = edits.iter().enumerate().filter(|(_, edit)| is_moved(edit)).collect();
        loop {
            let before = waiting.len();
            waiting.retain(|(at, edit)| {
                let Some(&now) = edit.old_elsewhere.as_ref().and_then(|moved| files.get(moved)) else { return false };
                let (Some(from), Some(to)) = (self.place(&edits[now]), self.place(edit)) else { return false };
                let is_carrier =
                    |other: &Edit| other.old_elsewhere.as_ref().and_then(|moved| files.get(moved)) == Some(at);
                let is_free = to.version().is_none_or(|it| Some(it) == edit.new && !edits.iter().any(is_carrier));
                if !is_free || from.version() != edits[now].new || from.move_to(&to).is_err() {
                    return true;
                }
                emptied.extend([(now, true), (*at, false)]);
                [now, *at].into_iter().for_each(|at| outcomes[at] = Some(Outcome::Done));
                false
            });
            if waiting.len() == before {
                return emptied;
            }
        }
    }

    /// Acts if the path is as expected, with the old content in hand or in git.
    fn attempt(
        &self,
        tx: &Connection,
        (change, kept): (i64, &mut u64),
        edit: &Edit,
        expected: Option<&Version>,
        act: impl FnOnce(&Place, Option<Vec<u8>>) -> io::Result<()>,
    ) -> Result<Outcome> {
        let left = |why: &str| Ok(Outcome::Left(why.into()));
        let Some(place) = self.place(edit) else { return left("it is outside the workspace now") };
        if tx.prepare_cached("SELECT 1 FROM pending WHERE root = ? AND path = ?")?.exists((&edit.root, &edit.path))? {
            return left("a command is still writing it");
        }
        let found = place.look(MOST_FILE_BYTES);
        let now = found.as_ref().map(|found| &found.version);
        let content = edit.old.as_ref().map_or(Ok(Some(Vec::new())), |old| tables::copy(tx, old))?;
        if now == edit.old.as_ref() {
            return Ok(Outcome::Needless);
        } else if now != expected {
            return left(CHANGED_SINCE);
        } else if content.is_none() && (edit.git_id().is_none() || self.repository().is_none()) {
            return left("no copy of it is kept");
        }
        // Marked first, as only that keeps the copy for a redo from giving way to the next.
        let is_only_copy = found.as_ref().map_or(Ok(false), |found| tables::is_moved(tx, change, &found.entry))?;
        edit.mark(tx, change, true)?;
        let is_kept =
            found.as_ref().filter(|it| !it.entry.is_dir()).map_or(Ok(true), |it| self.keep(tx, it, change, kept))?;
        let is_in_git = || {
            self.repository()
                .is_some_and(|git| place.file().and_then(|it| git.copy_of(it)).is_ok_and(|id| id.is_some()))
        };
        // What a change made may go without a copy. What the owner had may not.
        if !is_kept && (is_only_copy || edit.is_undone) && !is_in_git() {
            edit.mark(tx, change, edit.is_undone)?;
            return left("it is too large to keep a copy of");
        }
        let Err(error) = act(&place, content) else { return Ok(Outcome::Done) };
        edit.mark(tx, change, edit.is_undone)?;
        left(&if error.kind() == ErrorKind::DirectoryNotEmpty {
            "it holds other files now".into()
        } else {
            error.to_string()
        })
    }

    fn place<'a>(&'a self, edit: &'a Edit) -> Option<Place<'a>> {
        let is_gits = edit.path.split('/').any(|name| name.eq_ignore_ascii_case(".git"));
        self.root(&edit.root).filter(|_| !is_gits).map(|root| Place { root, path: &edit.path })
    }
}

impl Restored {
    /// Whether a file was left for another reason than that someone has worked on it since.
    pub fn fell_short(&self) -> bool {
        self.left.iter().any(|left| ![CHANGED_SINCE, BUILT_ON].contains(&left.why.as_str()))
    }

    fn left_out(&self) -> String {
        let left = self.left.iter().map(|Left { path, why }| format!("{} ({why})", one_line(path, 200)));
        if self.left.is_empty() { String::new() } else { format!(" Left alone: {}.", some_of(left.collect())) }
    }
}

impl fmt::Display for Restored {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let verb = if self.undone { "Took back" } else { "Put back" };
        let paths = some_of(self.restored.iter().map(|path| one_line(path, 200)).collect());
        match self.restored.is_empty() {
            true => write!(out, "No file of {} needed changing.{}", self.work, self.left_out()),
            false => write!(out, "{verb} what {} did to {paths}.{}", self.work, self.left_out()),
        }
    }
}

fn some_of(mut names: Vec<String>) -> String {
    let more = names.drain(MOST_NAMED.min(names.len())..).count();
    format!("{}{}", names.join(", "), if more > 0 { format!(" and {more} more") } else { String::new() })
}
