//! A change as a person reads it.

use std::time::Duration;

use rusqlite::Connection;
use serde::Serialize;
use similar::TextDiff;

use crate::{
    Change, History, Result,
    place::Version,
    tables::{self, Edit},
};

const MOST_FILES: usize = 200;
const MOST_TEXT_BYTES: usize = 1 << 20;
const MOST_LINES: usize = 1_000;
const MOST_LINE_CHARS: usize = 500;
const MOST_TIME: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Default, Serialize)]
pub struct FileDiff {
    pub path: String,
    /// `added`, `changed` or `removed`.
    pub kind: &'static str,
    /// Unified, without the two lines that name the file.
    pub diff: String,
    pub added: usize,
    pub removed: usize,
    /// What the diff does not show.
    pub note: Option<String>,
}

impl History {
    /// For the first 200 of the change's paths.
    pub fn diff(&self, change: &Change) -> Result<Vec<FileDiff>> {
        self.db()?.read(|tx| {
            let edits = self.shown(Edit::all(tx, change.number)?);
            edits.iter().take(MOST_FILES).map(|edit| self.file_diff(tx, edit)).collect()
        })
    }

    fn file_diff(&self, tx: &Connection, edit: &Edit) -> Result<FileDiff> {
        let (kind, note) = match (&edit.old, &edit.new) {
            (None, new) => ("added", new.as_ref().filter(|new| new.is_link()).map(|_| "a link".into())),
            (old, None) => ("removed", old.as_ref().filter(|old| old.is_link()).map(|_| "a link".into())),
            (Some(old), Some(new)) => {
                ("changed", (old.mode != new.mode).then(|| format!("was {}, now {}", spelled(old), spelled(new))))
            }
        };
        let file = FileDiff { path: self.name(edit), kind, note, ..FileDiff::default() };
        let only = |note: &str| Ok(FileDiff { note: Some(note.into()), ..file.clone() });
        let copy = |side: &Option<Version>| side.as_ref().map_or(Ok(Some(Vec::new())), |it| tables::copy(tx, it));
        let (old, new) = match (copy(&edit.old)?, copy(&edit.new)?) {
            (Some(old), Some(new)) => (old, new),
            (None, _) if edit.git_id().is_some() => return only("git holds what it was"),
            (None, _) if edit.old_elsewhere.is_some() => return only("moved"),
            (None, _) => return only("no copy of it is kept, so it cannot be taken back"),
            _ if edit.new == Some(Version::shared()) => return only("someone else changed it too, so undo leaves it"),
            _ => return only("too long to compare, or its text is no longer kept"),
        };
        if old.len().max(new.len()) > MOST_TEXT_BYTES {
            return only("too long to compare");
        } else if old.contains(&0) || new.contains(&0) {
            return only("not text");
        }
        let (old, new) = (String::from_utf8_lossy(&old), String::from_utf8_lossy(&new));
        let diff = diff_lines(&old, &new, MOST_TIME);
        let whole = diff.unified_diff().missing_newline_hint(false).to_string();
        let count = |sign: char| whole.lines().filter(|line| line.starts_with(sign)).count();
        let lines = whole.lines().take(MOST_LINES).map(|line| pagu_protocol::text::clip(line, MOST_LINE_CHARS) + "\n");
        let cut = whole.lines().nth(MOST_LINES).map(|_| format!("only the first {MOST_LINES} lines are shown"));
        Ok(FileDiff { diff: lines.collect(), added: count('+'), removed: count('-'), note: cut.or(file.note), ..file })
    }
}

fn spelled(version: &Version) -> String {
    match version {
        _ if version.is_link() => "a link".into(),
        _ if version.is_folder() => format!("a folder of mode {:o}", version.mode & 0o777),
        _ => format!("mode {:o}", version.mode & 0o777),
    }
}

/// After `time` the diff is still right, only longer than it need be. Every crate that called `similar` for this would
/// compile its own copy of all its algorithms, a third of a megabyte.
pub fn diff_lines<'a>(old: &'a str, new: &'a str, time: Duration) -> TextDiff<'a, 'a, str> {
    TextDiff::configure().timeout(time).diff_lines(old, new)
}
