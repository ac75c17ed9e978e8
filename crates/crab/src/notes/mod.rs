//! What a crab knows, beyond storing and finding it: its core memory, notes and files, its sleep, its forgetting.

pub(crate) mod forget;
pub(crate) mod knowledge;
mod sleep;
mod soul;

use std::{cmp::Reverse, fs::Metadata, io, path::Path};

use pagu_documents::{Format, Label, MAX_BYTES};
use pagu_memory::{FileStamp, Indexed};

pub(crate) use self::soul::SOUL;
use crate::Notes;
use crate::{Result, files, plan::PLAN, prompt::data};

/// The collection that holds the crab's own files. No collection of the owner's can have this name.
const BOX: &str = ".box";

impl Notes<'_> {
    /// Framed as data, because the crab may have copied it from a page.
    pub(crate) fn core_memory(&self) -> Result<String> {
        Ok(data(
            "your core memory",
            &self.crab.vault.core()?.iter().map(|entry| entry.line() + "\n").collect::<String>(),
        ))
    }

    /// Lets the crab recall the notes and documents in its box, but for its plan, which it sees anyway.
    pub fn index_box(&self) -> Result<Indexed> {
        let notes = Vec::from_iter(self.box_files().into_iter().filter_map(note));
        Ok(self.crab.vault.index_files(BOX, &notes, self.text_reader()?)?)
    }

    fn text_reader(&self) -> Result<impl Fn(&Path) -> io::Result<String>> {
        let (workspace, reader) = (self.crab.workspace()?, self.crab.receipts().reader());
        Ok(move |path: &Path| {
            Ok(reader.read_blocking(&workspace.read(path, MAX_BYTES)?, Label::file(&path.to_string_lossy()))?.text)
        })
    }

    /// The same for only the files that steps have seen change.
    pub(crate) fn index_changes(&self) -> Result<()> {
        let mut changed: Vec<String> = self.db.read(|tx| {
            tx.prepare_cached("SELECT path FROM unindexed")?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()
        })?;
        // The owner's documents are parsed beside the steps, which must not wait for a heap of them.
        changed.retain(|path| {
            has_ending(path, "md,markdown,txt") || !self.crab.receipts().is_unkept(path).unwrap_or(false)
        });
        if changed.is_empty() {
            return Ok(());
        }
        let named: Vec<_> = changed.iter().filter(|path| is_note(path)).cloned().collect();
        let notes: Vec<_> = named.iter().filter_map(|path| note((path.clone(), self.crab.box_file(path)?))).collect();
        self.crab.vault.index_changes(BOX, &named, &notes, self.text_reader()?)?;
        self.db.write(|tx| {
            let mut delete = tx.prepare_cached("DELETE FROM unindexed WHERE path = ?")?;
            Ok(changed.iter().try_for_each(|path| delete.execute([path]).map(drop))?)
        })
    }

    /// The most recently changed first. It looks at the box itself, so that it is right while no driver runs.
    pub(crate) fn box_files(&self) -> Vec<(String, Metadata)> {
        let mut files =
            Vec::from_iter(files::walk(&self.crab.box_path()).into_iter().filter(|(_, file)| file.is_file()));
        files.sort_by_key(|(_, file)| Reverse(file.modified().ok()));
        files
    }
}

fn note((path, file): (String, Metadata)) -> Option<FileStamp> {
    let modified = file.modified().ok().filter(|_| is_note(&path) && path != PLAN)?;
    Some(FileStamp { path, size: file.len(), modified })
}

fn is_note(path: &str) -> bool {
    has_ending(path, Format::ENDINGS)
}

fn has_ending(path: &str, endings: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, own)| endings.split(',').any(|ending| own.eq_ignore_ascii_case(ending)))
}
