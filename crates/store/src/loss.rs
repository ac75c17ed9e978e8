//! Telling a store that is new from one that was lost.
//!
//! SQLite takes a missing or empty file for a new database, and throws away the log that it finds beside one. So a new
//! store appears whole, by a rename, and an empty file is always damage; and a hidden mark beside each store outlasts
//! it.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use rusqlite::Connection;

use crate::{Error, VERSIONS, beside};

const MARK_ENDING: &str = ".db.made";
/// SQLite's smallest page.
const SMALLEST_BYTES: u64 = 512;

/// Whether there is a store at this path, or once was. Ask this, not `exists`, before passing one over.
pub fn existed(path: &Path) -> bool {
    is_marked(path) || path.symlink_metadata().is_ok() || beside(path, "-wal").metadata().is_ok_and(|log| log.len() > 0)
}

/// The stores that a folder has or has lost.
pub fn stores_in(folder: &Path) -> BTreeSet<PathBuf> {
    let names = fs::read_dir(folder).into_iter().flatten().flatten().flat_map(|file| file.file_name().into_string());
    let stores = names.filter_map(|name| match name.strip_prefix('.') {
        Some(hidden) => Some(format!("{}.db", hidden.strip_suffix(MARK_ENDING)?)),
        None => name.ends_with(".db").then_some(name),
    });
    stores.map(|name| folder.join(name)).collect()
}

/// Whether a file's name is that of a store's mark, which means nothing apart from its folder.
pub fn is_mark(name: &str) -> bool {
    name.starts_with('.') && name.ends_with(MARK_ENDING)
}

/// Refuses a store that is gone or empty, without opening it.
pub fn require(path: &Path) -> Result<(), Error> {
    let cause = match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => "it is gone",
        Ok(file) if !file.is_file() => "it is no longer a plain file",
        Ok(file) if file.len() < SMALLEST_BYTES => "it is empty",
        _ => return Ok(()),
    };
    Err(Error::Damaged { path: path.into(), cause: cause.into() })
}

/// Moves what is left of a store, with its log, into another folder. It counts as lost until one takes its place.
pub fn set_aside(path: &Path, folder: &Path) -> io::Result<()> {
    let files = ["", "-wal", "-shm"].map(|ending| beside(path, ending));
    for file in files.iter().filter(|file| file.symlink_metadata().is_ok()) {
        fs::create_dir_all(folder)?;
        fs::rename(file, folder.join(file.file_name().unwrap_or_default()))?;
    }
    Ok(())
}

/// Makes a store with nothing in it, unless a file is there already.
pub fn create(path: &Path) -> Result<(), Error> {
    let attempt = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        // Closing a second descriptor of an open database would drop SQLite's locks, so none outlives the rename.
        let draft = tempfile::Builder::new().prefix(".new-store").tempfile_in(folder)?.into_temp_path();
        let first_pages = format!("PRAGMA synchronous = OFF; {VERSIONS}; PRAGMA journal_mode = WAL");
        Connection::open(&draft).and_then(|new| new.execute_batch(&first_pages)).map_err(io::Error::other)?;
        File::open(&draft)?.sync_all()?;
        match draft.persist_noclobber(path) {
            Err(refused) if refused.error.kind() != ErrorKind::AlreadyExists => Err(refused.error),
            _ => Ok(()),
        }
    };
    attempt().map_err(|cause| Error::Open { path: path.into(), cause: cause.to_string() })
}

/// Refuses a sound database with no tables that has taken a store's place, and marks a store that has no mark yet.
pub(crate) fn recognise(connection: &Connection, path: &Path) -> Result<(), Error> {
    let was_marked = is_marked(path);
    let has_tables = connection.prepare("SELECT 1 FROM sqlite_schema").and_then(|mut select| select.exists([]));
    match (has_tables.map_err(|cause| crate::unopened(path, cause))?, was_marked) {
        (false, true) => return Err(Error::Damaged { path: path.into(), cause: "it has no tables".into() }),
        // A disk that cannot take the mark can still be read, and the next opening tries again.
        (true, false) => drop(mark_of(path).map(File::create)),
        _ => {}
    }
    Ok(())
}

fn is_marked(path: &Path) -> bool {
    mark_of(path).is_some_and(|mark| mark.exists())
}

fn mark_of(path: &Path) -> Option<PathBuf> {
    let stem = path.file_name()?.to_str()?.strip_suffix(".db")?;
    Some(path.with_file_name(format!(".{stem}{MARK_ENDING}")))
}
