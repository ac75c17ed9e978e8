//! The files in a folder that are the owner's word, since no task can have written them.
//!
//! A crab's tasks leave no gaps in time, so it notes its owner's files as they arrive instead.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use jiff::Timestamp;
use pagu_documents::{Label, MAX_BYTES, Reader};
use pagu_evidence::{Error, Report};
use pagu_sandbox::Workspace;

use crate::{Place, Scope};

impl Scope {
    /// The content of a file, by its whole path, if it was last changed while no task was at work.
    pub(crate) fn owners_file(&self, path: &Path, most_bytes: u64) -> Option<Vec<u8>> {
        let Place::Folder(_) = *self.runtime.place else { return None };
        let content = self.files().read(path, most_bytes).ok()?;
        let file = fs::metadata(path).ok()?;
        let changed = Timestamp::new(file.ctime(), file.ctime_nsec() as i32).ok()?;
        (changed < self.began && !self.runtime.tasks.covers(changed).ok()?).then_some(content)
    }

    /// Makes receipts of those that the task has read and the report cites. Says whether there was one.
    pub(crate) async fn keep_owners_files(&self, report: &Report) -> Result<bool, Error> {
        let (read, reader, mut has_kept) =
            (self.files().read_so_far(), Reader::in_home(self.config().home.path()), false);
        for name in report.files_cited() {
            let path = self.files().root().join(&name);
            if read.contains(&path)
                && let Some(content) = self.owners_file(&path, MAX_BYTES)
                && let Ok(document) = reader.read(&content, Label::file(&name)).await
                && !document.is_only_pictures()
            {
                self.runtime.evidence.keep_file(&name, &document)?;
                has_kept = true;
            }
        }
        Ok(has_kept)
    }
}
