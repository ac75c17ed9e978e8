//! What a crab's cycles and jobs did to files, and the owner taking it back.

use std::{collections::BTreeSet, fs, io};

use pagu_protocol::Event;
use pagu_sandbox::DiskWorkspace;
use pagu_undo::{History, Recorded, Restored};
use rusqlite::{Connection, OptionalExtension};

use crate::{Crab, Error, Result, files, journal::Slot, life::Life};

const MOST_NAMED: usize = 10;

#[derive(Clone, Copy)]
pub(crate) enum Doer {
    Cycle(u64),
    Job(u64),
    /// A call that ran after the owner's yes.
    Approval(u32),
}

impl Doer {
    /// Jobs run between the steps of a cycle, never during one.
    pub fn now(tx: &Connection) -> Result<Self> {
        if let Some(number) = crate::trust::running(tx)? {
            return Ok(Self::Approval(number));
        }
        let mut running = tx.prepare_cached("SELECT id FROM runs WHERE outcome = 'running'")?;
        Ok(match running.query_row([], |row| row.get::<_, i64>(0)).optional()? {
            Some(run) => Self::Job(run as u64),
            None => Self::Cycle(Slot::Life.get::<Life>(tx)?.cycles),
        })
    }

    pub fn name(self) -> String {
        match self {
            Self::Cycle(number) => format!("cycle {number}"),
            Self::Job(run) => format!("job run {run}"),
            Self::Approval(number) => format!("ASK-{number}"),
        }
    }
}

impl Crab {
    /// The changes in its box and its project.
    pub fn history(&self) -> History {
        let the_box = self.box_path();
        let roots: Vec<_> = self.identity.project.iter().chain([&the_box]).map(AsRef::as_ref).collect();
        History::new(&self.folder(), &roots, &self.config, self.clock.clone())
    }

    /// See [`History::undo`]. The files that it restores are no news to the crab.
    pub fn undo(&self, change: Option<&str>, redo: bool) -> Result<Restored> {
        self.undo_files(change, redo, &[])
    }

    /// See [`History::undo_files`].
    pub fn undo_files(&self, change: Option<&str>, redo: bool, names: &[String]) -> Result<Restored> {
        let the_box = self.box_path().canonicalize()?;
        // Under the journal's lock, so that no step looks at the box halfway.
        self.change(|tx| {
            let outcome = self.history().undo_files(change, redo, names)?;
            for real in &outcome.files {
                let path = real.strip_prefix(&the_box).ok().and_then(|path| path.to_str());
                if let Some((path, file)) = path.zip(fs::symlink_metadata(real).ok())
                    && files::is_watched(path, &file)
                {
                    files::remember(tx, path, &file)?;
                }
            }
            self.log(Event::Undone { change: outcome.id.clone(), undone: !redo, text: outcome.to_string() })?;
            Ok(outcome)
        })
    }

    pub(crate) fn recorded(&self, workspace: DiskWorkspace) -> Recorded {
        let db = self.db.clone();
        let begin = |tx: &Connection| {
            let (name, mut changing) = (Doer::now(tx)?.name(), Slot::Changing.get::<BTreeSet<String>>(tx)?);
            if changing.insert(name.clone()) {
                Slot::Changing.set(tx, &changing)?;
            }
            Ok::<_, Error>(name)
        };
        Recorded::new(workspace, self.history(), move || db.write(begin).map_err(io::Error::other))
    }

    /// Puts the change of a cycle or a job that ends into the journal. Most have none, and open no history.
    pub(crate) fn report_change(&self, tx: &Connection, doer: Doer) -> Result<()> {
        let (name, mut changing) = (doer.name(), Slot::Changing.get::<BTreeSet<String>>(tx)?);
        if !changing.remove(&name) {
            return Ok(());
        }
        Slot::Changing.set(tx, &changing)?;
        match self.history().of_work(&name) {
            Ok(Some(pagu_undo::Change { id, mut paths, .. })) => {
                let files = paths.len();
                paths.truncate(MOST_NAMED);
                self.log(Event::Changed { change: id, files, paths })
            }
            Ok(None) => Ok(()),
            Err(error) => self.log(Event::Error { text: error.to_string() }),
        }
    }
}
