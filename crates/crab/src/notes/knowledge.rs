//! `raw/` holds inputs, which expire; `compiled/` holds what was made of them, which the crab wakes up with.

use std::{io, path::Path};

use pagu_memory::Document;
use pagu_protocol::{Event, text};
use pagu_sandbox::Workspace;

use super::is_note;
use crate::Journal;
use crate::{
    Crab, Error, Result, inbox,
    journal::Slot,
    prompt::{data, fit},
};
use pagu_config::Config;
use pagu_protocol::Clock;
use pagu_store::Db;

const MOST_NOTES: usize = 500;
const MOST_NOTE_BYTES: u64 = 1 << 20;
/// A larger input stays where it is: moving it means holding it in memory.
const MOST_MOVED_BYTES: u64 = 256 << 20;
const CATALOG_LINE_BYTES: usize = 160;

pub(super) struct Note {
    pub path: String,
    pub text: String,
}

/// What the crab has written down for itself.
#[derive(Clone, Copy)]
pub struct Notes<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) db: &'a Db,
    pub(crate) journal: &'a Journal,
    pub(crate) clock: &'a dyn Clock,
    pub(crate) config: &'a Config,
}

impl Notes<'_> {
    /// The notes in `compiled/` as the last step saw it, the most recently changed first.
    pub(super) fn compiled_notes(&self) -> Result<Vec<Note>> {
        let sql = "SELECT path FROM files WHERE path GLOB 'compiled/*' ORDER BY +stamp DESC";
        let paths =
            self.db.read(|tx| tx.prepare_cached(sql)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>())?;
        self.notes_among(paths)
    }

    pub(super) fn notes_among(&self, paths: Vec<String>) -> Result<Vec<Note>> {
        let (paths, workspace) = (paths.into_iter(), self.crab.workspace()?);
        let read = |path: String| {
            let text = text::decode(&workspace.read(Path::new(&path), MOST_NOTE_BYTES).ok()?);
            Some(Note { path, text })
        };
        Ok(paths
            .filter(|path| path.starts_with("compiled/") && is_note(path))
            .take(MOST_NOTES)
            .filter_map(read)
            .collect())
    }

    /// Every note if they all fit the budget. Else foundational ones share half of it, and the rest get a line each.
    pub(crate) fn compiled(&self) -> Result<String> {
        Ok(Self::catalog(&self.compiled_notes()?, self.config.memory.compiled_bytes))
    }

    /// From the disk, since a crab that only keeps a project's record may not have taken a step in weeks.
    pub(crate) fn compiled_now(&self, budget: usize) -> Result<String> {
        let mut files = Vec::from_iter(crate::files::walk(&self.crab.box_path().join("compiled")));
        files.sort_by_key(|(_, file)| std::cmp::Reverse(file.modified().ok()));
        let paths = files.iter().map(|(path, _)| format!("compiled/{path}"));
        let mut notes = self.notes_among(paths.collect())?;
        notes.iter_mut().for_each(|note| note.text = crate::planted::without_planted(&note.text));
        Ok(Self::catalog(&notes, budget))
    }

    fn catalog(notes: &[Note], budget: usize) -> String {
        let mut notes: Vec<_> = notes.iter().map(|note| (&note.path, Document::parse(&note.text))).collect();
        notes.sort_by_key(|(_, note)| !is_foundational(note));
        let all_fit = notes.iter().map(|(path, note)| path.len() + note.body.len() + 4).sum::<usize>() <= budget;
        let foundations = notes.iter().filter(|(_, note)| is_foundational(note)).count();
        let for_foundations = if foundations == notes.len() { budget * 9 / 10 } else { budget / 2 };
        let mut shown = String::new();
        for (at, (path, note)) in notes.iter().enumerate() {
            let entry = format!("{path}: {}", note.field(&["summary"]).filter(|_| !all_fit).unwrap_or(note.body));
            let entry = match at < foundations {
                _ if all_fit => entry,
                true => fit(&format!("{path}: {}", note.body), (for_foundations / foundations).max(CATALOG_LINE_BYTES)),
                false => fit(&text::one_line(&entry, CATALOG_LINE_BYTES), CATALOG_LINE_BYTES),
            };
            if shown.len() + entry.len() > budget {
                shown += &format!("and {} more", notes.len() - at);
                break;
            }
            shown.extend([&entry, "\n"]);
        }
        data("compiled/", &shown)
    }

    /// Moves inputs that no compiled note names to `raw/.archive/`. Age counts from when the crab last saw a file
    /// change, since a file that was copied in may bring an old date with it.
    pub(crate) fn expire_raw(&self) -> Result<()> {
        // A crab that was imported brings files that no event tells of.
        let is_reached = |keep: &pagu_config::Span| self.crab.identity.born + keep.0 <= self.clock.now();
        let Some(keep) = self.config.memory.keep_raw.value().filter(is_reached) else { return Ok(()) };
        if self.db.read(|tx| Ok::<_, Error>(inbox::newest(tx)? > 0 || Slot::Focus.get(tx)?))? {
            return Ok(());
        }
        let sql = "SELECT path FROM files WHERE path GLOB 'raw/*' AND path NOT IN
                   (SELECT data ->> 'path' FROM events WHERE type IN ('file_dropped', 'wrote') AND at > ?)";
        let cutoff = self.config.home.time(self.clock).ago(keep.0).as_millisecond();
        let mut old = self.db.read(|tx| {
            tx.prepare_cached(sql)?.query_map([cutoff], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()
        })?;
        if old.is_empty() {
            return Ok(());
        }
        let (notes, workspace) = (self.compiled_notes()?, self.crab.workspace()?);
        old.retain(|path| !notes.iter().any(|note| note.text.contains(path.rsplit('/').next().unwrap_or(path))));
        old.retain(|path| {
            archive(&*workspace, path).inspect_err(|error| tracing::debug!("{path} stays: {error}")).is_ok()
        });
        let text = format!("Moved to raw/.archive/, as no compiled note names them: {}", fit(&old.join(", "), 500));
        self.journal.commit(|_| if old.is_empty() { Ok(()) } else { self.journal.log(Event::Notice { text }) })?;
        self.crab.notice_files()
    }
}

fn is_foundational(note: &Document) -> bool {
    let field = |key: &str| note.front_matter.get(key).unwrap_or_default();
    let is_tagged = field("tags").as_array().is_some_and(|tags| tags.iter().any(|tag| tag == "foundational"));
    is_tagged || field("foundational") == true || field("type") == "foundational"
}

/// An earlier file of the same name is kept too.
fn archive(workspace: &dyn Workspace, path: &str) -> io::Result<()> {
    let name = path.strip_prefix("raw/").unwrap_or(path);
    let numbered = (2..).map(|number| format!("raw/.archive/{number}/{name}"));
    let mut places = std::iter::once(format!("raw/.archive/{name}")).chain(numbered);
    let place = places.find(|place| workspace.stat(Path::new(place)).is_err()).unwrap_or_default();
    workspace.write(Path::new(&place), &workspace.read(Path::new(path), MOST_MOVED_BYTES)?)?;
    workspace.remove(Path::new(path))
}
