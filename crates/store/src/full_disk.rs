//! Reading a store whose disk is full. Even a reader needs 32 KiB beside the file, for the index of its log.

use std::{
    ffi::OsString,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

use rusqlite::{Connection, OpenFlags, ffi};

use crate::BUSY_TIMEOUT;

static IS_WANTED: AtomicBool = AtomicBool::new(false);

/// From now on a store on a full disk opens for reading, and stays so. That suits a command that soon ends; a process
/// that lives on must fail to open it, so that it tries again once there is room.
pub fn read_on_full_disk() {
    IS_WANTED.store(true, Ordering::Relaxed);
}

pub(crate) fn is_wanted() -> bool {
    IS_WANTED.load(Ordering::Relaxed)
}

pub(crate) fn is_cause_of(error: &rusqlite::Error) -> bool {
    error.sqlite_error().is_some_and(|it| [ffi::SQLITE_IOERR_SHMSIZE, ffi::SQLITE_FULL].contains(&it.extended_code))
}

pub(crate) fn refusal() -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_FULL), Some("the disk is full".into()))
}

/// Keeps the index in memory, and holds up no other process.
pub(crate) fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let escaped = path.as_os_str().as_bytes().iter().flat_map(|byte| format!("%{byte:02x}").into_bytes());
    let address = b"file:".iter().copied().chain(escaped).chain(*b"?readonly_shm=1");
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(OsString::from_vec(address.collect()), flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.execute_batch("PRAGMA temp_store = MEMORY").map(|()| connection)
}
