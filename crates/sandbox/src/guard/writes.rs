//! Which paths one command has changed, and how it left each.
//!
//! The supervisor reports every call but the writes to an open file. That file is the command's until the kernel says
//! that it was closed. A close that the command has no open for is someone else's. The kernel does not say whose a
//! close is, so the count holds only once nobody has the file open for writing.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{Heed, Left, Loss, Observer, Record, Stamp, kernel::Closes};

/// So that empty files are not free.
const LEAST_BYTES: u64 = 4096;

struct Written {
    first: Option<Stamp>,
    left: Option<Stamp>,
    /// The opens for writing that no close has matched yet.
    open: u32,
    was_opened: bool,
    is_shared: bool,
    /// It came from another path, and may be the only copy of what was there.
    was_moved: bool,
    /// The records, by number, that have heard `before` and not yet `after`.
    noted: Option<Vec<usize>>,
}

pub(super) struct Writes {
    observers: Vec<Arc<dyn Observer>>,
    is_command: bool,
    records: Vec<Box<dyn Record>>,
    written: HashMap<PathBuf, Written>,
    closes: Option<Closes>,
}

impl Written {
    fn outcome(&self, path: &Path) -> Left {
        let now = if self.open > 0 { Stamp::at(path) } else { self.left };
        let is_replaced = self.left.is_some_and(|left| now.is_none_or(|now| now.inode != left.inode));
        if self.is_shared || is_replaced { Left::Shared } else { now.map_or(Left::Nothing, Left::As) }
    }

    fn is_noted(&self) -> bool {
        self.noted.as_ref().is_some_and(|noted| !noted.is_empty())
    }

    fn stands(&self, path: &Path) -> bool {
        self.outcome(path) == Stamp::at(path).map_or(Left::Nothing, Left::As)
    }
}

impl Writes {
    pub fn new(observers: Vec<Arc<dyn Observer>>, is_command: bool) -> Self {
        Self { observers, is_command, records: Vec::new(), written: HashMap::new(), closes: None }
    }

    /// Tells the observers, if `is_public`. Gives false if one of them cannot keep what is there.
    pub fn before(
        &mut self,
        path: &Path,
        is_public: bool,
        loss: Loss,
        is_tracked: &dyn Fn() -> bool,
    ) -> io::Result<bool> {
        match self.written.get(path) {
            Some(written)
                if written.noted.is_some()
                    && !(written.was_moved && loss == Loss::Forbidden)
                    && written.stands(path) =>
            {
                return Ok(true);
            }
            Some(written) if written.noted.is_some() => self.tell(vec![path.into()])?,
            _ => {}
        }
        while let Some(observer) = self.observers.get(self.records.len()).filter(|_| is_public) {
            self.records.push(observer.record(self.is_command)?);
        }
        let (now, mut noted, mut outcome) = (Stamp::at(path), Vec::new(), Ok(true));
        for (number, record) in self.records.iter_mut().enumerate().filter(|_| is_public) {
            match record.before(path, loss, is_tracked) {
                Ok(Heed::Ignored) => {}
                Ok(Heed::Noted) => noted.push(number),
                refused => {
                    outcome = refused.map(|_| false);
                    break;
                }
            }
        }
        if !matches!(outcome, Ok(true)) {
            let unchanged = [(path.into(), now.map_or(Left::Nothing, Left::As))];
            return noted.into_iter().try_for_each(|number| self.records[number].after(&unchanged)).and(outcome);
        }
        let (first, open) = self.written.get(path).map_or((now, 0), |earlier| (earlier.first, earlier.open));
        let was_opened = open > 0;
        self.written.insert(
            path.into(),
            Written { first, left: now, open, was_opened, is_shared: false, was_moved: false, noted: Some(noted) },
        );
        outcome
    }

    /// Listens for the file's closes if an observer has noted it, or if it `matters` anyway.
    pub fn watch(&mut self, path: &Path, matters: bool) {
        if matters || self.is_noted(path) {
            self.closes = self.closes.take().or_else(Closes::new);
            self.closes.iter_mut().zip(path.parent()).for_each(|(closes, folder)| closes.watch(folder));
        }
    }

    /// The call has been made.
    pub fn done(&mut self, path: &Path, is_open: bool) {
        if let Some(written) = self.written.get_mut(path) {
            (written.left, written.open) = (Stamp::at(path), written.open + u32::from(is_open));
            written.was_opened |= is_open;
            if is_open && written.is_noted() {
                self.closes.iter_mut().for_each(|closes| closes.keep_apart(path));
            }
        }
    }

    pub fn removed(&mut self, path: &Path) {
        if let Some(written) = self.written.get_mut(path) {
            (written.left, written.open) = (None, 0);
        }
    }

    pub fn moved(&mut self, from: &Path, to: &Path) {
        let open = self.written.get(from).map_or(0, |written| written.open);
        if let Some(written) = self.written.get_mut(to) {
            (written.left, written.open, written.was_moved) = (Stamp::at(to), open, true);
            written.was_opened |= open > 0;
        }
    }

    pub fn is_noted(&self, path: &Path) -> bool {
        self.written.get(path).is_some_and(Written::is_noted)
    }

    pub fn is_open(&self, path: &Path) -> bool {
        self.written.get(path).is_some_and(|written| written.open > 0)
    }

    /// A call that the kernel makes after pagu has heard of it. What is at the path in the end counts.
    pub fn leave_open(&mut self, path: &Path) {
        if let Some(written) = self.written.get_mut(path) {
            (written.left, written.open) = (None, u32::MAX);
        }
    }

    pub fn hear_closes(&mut self) {
        for path in self.closes.as_mut().map(Closes::take).unwrap_or_default() {
            let Some(written) = self.written.get_mut(&path) else { continue };
            match (written.open, written.outcome(&path)) {
                (0, outcome) => written.is_shared = outcome != Left::Nothing,
                (1, Left::As(stamp)) => (written.open, written.left) = (0, Some(stamp)),
                (_, outcome) => (written.open, written.is_shared) = (written.open - 1, outcome == Left::Shared),
            }
            if written.open == 0 {
                self.closes.iter_mut().for_each(|closes| closes.release(&path));
            }
        }
    }

    /// Whether the path is as this command left it.
    pub fn is_own(&self, path: &Path) -> bool {
        self.written.get(path).is_some_and(|written| written.stands(path))
    }

    pub fn is_as_found(&self, path: &Path) -> bool {
        self.written.get(path).is_none_or(|written| written.first == Stamp::at(path))
    }

    pub fn has_made(&self, path: &Path) -> bool {
        self.written.get(path).is_some_and(|written| written.first.is_none())
    }

    /// Whether the observers have more to hear.
    pub fn is_pending(&self) -> bool {
        self.written.values().any(|written| written.noted.is_some())
    }

    /// Tells the observers of the files that are closed or, when the command `has_ended`, of all. Gives those paths.
    pub fn settle(&mut self, has_ended: bool) -> io::Result<Vec<PathBuf>> {
        self.hear_closes();
        let is_closed =
            |path: &Path, it: &Written| it.open == 0 && !(it.was_opened && it.is_noted() && Closes::is_due(path));
        let ripe = self.written.iter().filter(|(path, it)| it.noted.is_some() && (has_ended || is_closed(path, it)));
        let ripe: Vec<_> = ripe.map(|(path, _)| path.clone()).collect();
        // The last of them may have come only now.
        self.hear_closes();
        let told = self.tell(ripe.clone());
        if has_ended {
            self.records.clear();
        }
        told.map(|()| ripe)
    }

    fn tell(&mut self, paths: Vec<PathBuf>) -> io::Result<()> {
        let mut news = vec![Vec::new(); self.records.len()];
        for path in paths {
            let Some(written) = self.written.get_mut(&path) else { continue };
            let outcome = written.outcome(&path);
            written.noted.take().into_iter().flatten().for_each(|number| news[number].push((path.clone(), outcome)));
        }
        let told: Vec<_> = self.records.iter_mut().zip(news).map(|(record, news)| record.after(&news)).collect();
        told.into_iter().collect()
    }

    /// How many more bytes its paths hold than before.
    pub fn grown(&self) -> u64 {
        let bytes = |stamp: Option<Stamp>| stamp.map_or(0, |stamp| stamp.bytes.max(LEAST_BYTES));
        let now = self.written.iter().map(|(path, it)| bytes(if it.open > 0 { Stamp::at(path) } else { it.left }));
        now.fold(0, u64::saturating_add).saturating_sub(self.written.values().map(|it| bytes(it.first)).sum())
    }
}
