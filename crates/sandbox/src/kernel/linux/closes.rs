//! Hearing when a file that was open for writing is closed, by anyone.

use std::{
    collections::HashMap,
    ffi::OsStr,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};

pub(crate) struct Closes {
    queue: OwnedFd,
    folders: HashMap<i32, PathBuf>,
}

impl Closes {
    pub fn new() -> Option<Self> {
        Some(Self { queue: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?, folders: HashMap::new() })
    }

    pub fn watch(&mut self, folder: &Path) {
        // The kernel merges two closes in a row, so it is asked for the opens between them.
        let events = WatchFlags::CLOSE_WRITE | WatchFlags::OPEN | WatchFlags::EXCL_UNLINK | WatchFlags::ONLYDIR;
        if let Ok(watched) = inotify::add_watch(&self.queue, folder, events) {
            self.folders.insert(watched, folder.into());
        }
    }

    /// Those since the last call. The kernel queues each before the `close` returns.
    pub fn take(&mut self) -> Vec<PathBuf> {
        let (mut buffer, mut closed) = ([MaybeUninit::uninit(); 8192], Vec::new());
        let mut events = Reader::new(&self.queue, &mut buffer);
        while let Ok(event) = events.next() {
            let name = event.file_name().filter(|_| event.events().contains(ReadFlags::CLOSE_WRITE));
            let found = self.folders.get(&event.wd()).zip(name);
            closed.extend(found.map(|(folder, name)| folder.join(OsStr::from_bytes(name.to_bytes()))));
        }
        closed
    }
}
