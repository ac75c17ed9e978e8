//! Hearing when a file that was open for writing is closed, by anyone.

use std::{
    collections::HashMap,
    ffi::OsStr,
    mem::MaybeUninit,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
};

use rustix::{
    fs::{
        Mode, OFlags,
        inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags},
    },
    io::Errno,
};

/// libc does not name it for every target.
const F_SETSIG: libc::c_int = 10;

pub(crate) struct Closes {
    queue: OwnedFd,
    folders: HashMap<i32, PathBuf>,
    files: HashMap<PathBuf, i32>,
}

impl Closes {
    pub fn new() -> Option<Self> {
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { queue, folders: HashMap::new(), files: HashMap::new() })
    }

    pub fn watch(&mut self, folder: &Path) {
        // The kernel merges two closes in a row, so it is asked for the opens between them.
        let events = WatchFlags::CLOSE_WRITE | WatchFlags::OPEN | WatchFlags::EXCL_UNLINK | WatchFlags::ONLYDIR;
        if let Ok(watched) = inotify::add_watch(&self.queue, folder, events) {
            self.folders.insert(watched, folder.into());
        }
    }

    /// Two who hold a file may close it with no open between. The file's own event then parts those of its folder.
    pub fn keep_apart(&mut self, file: &Path) {
        if let Ok(watched) = inotify::add_watch(&self.queue, file, WatchFlags::CLOSE_WRITE | WatchFlags::DONT_FOLLOW) {
            self.files.insert(file.into(), watched);
        }
    }

    /// Ends [`Self::keep_apart`], as a user has only so many watches.
    pub fn release(&mut self, file: &Path) {
        if let Some(watched) = self.files.remove(file) {
            // The kernel has dropped that of a removed file.
            let _ = inotify::remove_watch(&self.queue, watched);
        }
    }

    /// Whether someone may still have the file open for writing. The kernel grants a lease only if nobody has.
    pub fn is_due(file: &Path) -> bool {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = match rustix::fs::open(file, flags, Mode::empty()) {
            Ok(file) => file,
            Err(error) => return ![Errno::NOENT, Errno::NOTDIR, Errno::LOOP].contains(&error),
        };
        // SAFETY: these requests take a number, and read no memory.
        let set = |request, value: libc::c_int| unsafe { libc::fcntl(file.as_raw_fd(), request, value) } == 0;
        // A writer that comes during the lease raises a signal, and the usual one would end pagu.
        !(set(F_SETSIG, libc::SIGURG) && set(libc::F_SETLEASE, libc::F_RDLCK) && set(libc::F_SETLEASE, libc::F_UNLCK))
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
