//! What a crab knows, beyond storing and finding it: its core memory, notes and files, its sleep, its forgetting.

mod forget;
mod knowledge;
mod sleep;
mod soul;

use std::{cmp::Reverse, collections::BTreeMap, fs::Metadata};

use pagu_memory::{FileStamp, Indexed, MAX_FILE_BYTES};

pub(crate) use self::soul::SOUL;
use crate::{Crab, Result, files, plan::PLAN, prompt::data};

/// The collection that holds the crab's own files. No collection of the owner's can have this name.
const BOX: &str = ".box";

impl Crab {
    /// Framed as data, because the crab may have copied it from a page.
    pub(crate) fn core_memory(&self) -> Result<String> {
        Ok(data("your core memory", &self.vault.core()?.iter().map(|entry| entry.line() + "\n").collect::<String>()))
    }

    /// Lets the crab recall the Markdown and text in its box, but for its plan, which it sees anyway.
    pub fn index_box(&self) -> Result<Indexed> {
        let notes = self.box_files().into_iter().filter(|(path, _)| is_note(path) && path != PLAN);
        let stamps = notes
            .filter_map(|(path, file)| Some(FileStamp { path, size: file.len(), modified: file.modified().ok()? }));
        let workspace = self.workspace()?;
        Ok(self.vault.index_files(BOX, &stamps.collect::<Vec<_>>(), |path| workspace.read(path, MAX_FILE_BYTES))?)
    }

    /// The most recently changed first. It looks at the box itself, so that it is right while no driver runs.
    fn box_files(&self) -> Vec<(String, Metadata)> {
        let mut files = BTreeMap::new();
        files::walk(&self.box_path(), "", &mut files);
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|(_, file)| Reverse(file.modified().ok()));
        files
    }
}

fn is_note(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| ["md", "markdown", "txt"].contains(&&*ending.to_lowercase()))
}
