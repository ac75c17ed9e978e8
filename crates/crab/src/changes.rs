//! What a crab's cycles and jobs did to files, and the owner taking it back.

use std::{collections::BTreeSet, fs, io, sync::Arc};

use pagu_protocol::Event;
use pagu_runtime::OnChange;
use pagu_undo::{History, Restored};
use rusqlite::Connection;

use crate::{Crab, Result, files, journal::Slot};

const MOST_NAMED: usize = 10;

impl Crab {
    /// The changes in its box and its project.
    pub fn history(&self) -> History {
        self.runtime.history()
    }

    /// See [`History::undo`]. The files that it restores are no news to the crab.
    pub fn undo(&self, change: Option<&str>, redo: bool) -> Result<Restored> {
        self.undo_files(change, redo, &[])
    }

    /// See [`History::undo_files`].
    pub fn undo_files(&self, change: Option<&str>, redo: bool, names: &[String]) -> Result<Restored> {
        let the_box = self.box_path().canonicalize()?;
        // Under the journal's lock, so that no step looks at the box halfway.
        self.journal.change(|tx| {
            let outcome = self.history().undo_files(change, redo, names)?;
            for real in &outcome.files {
                let path = real.strip_prefix(&the_box).ok().and_then(|path| path.to_str());
                if let Some((path, file)) = path.zip(fs::symlink_metadata(real).ok())
                    && files::is_watched(path, &file)
                {
                    files::remember(tx, path, &file)?;
                }
            }
            self.journal.log(Event::Undone { change: outcome.id.clone(), undone: !redo, text: outcome.to_string() })?;
            Ok(outcome)
        })
    }

    /// Notes that a task changes files, so that its end looks for them.
    pub(crate) fn expects_change(&self) -> OnChange {
        let db = self.db.clone();
        let note = |tx: &Connection, task: &str| {
            let mut changing = Slot::Changing.get::<BTreeSet<String>>(tx)?;
            if changing.insert(task.into()) { Slot::Changing.set(tx, &changing) } else { Ok(()) }
        };
        Arc::new(move |task| db.write(|tx| note(tx, task)).map_err(io::Error::other))
    }

    /// Puts the change of a cycle or a job that ends into the journal. Most have none, and open no history.
    pub(crate) fn report_change(&self, tx: &Connection, task: &str) -> Result<()> {
        let mut changing = Slot::Changing.get::<BTreeSet<String>>(tx)?;
        if !changing.remove(task) {
            return Ok(());
        }
        Slot::Changing.set(tx, &changing)?;
        match self.history().of_work(task) {
            Ok(Some(pagu_undo::Change { id, mut paths, .. })) => {
                let files = paths.len();
                paths.truncate(MOST_NAMED);
                self.journal.log(Event::Changed { change: id, files, paths })
            }
            Ok(None) => Ok(()),
            Err(error) => self.journal.log(Event::Error { text: error.to_string() }),
        }
    }
}
