//! Holding a folder's SQLite files still, so that they can be read as plain files while their writers go on.

use std::{fs, io, path::Path, time::Duration};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::BOX;

const TRIES: usize = 100;

/// Until the connections are dropped, each `.db` file outside the box is whole by itself, and does not change.
pub(super) fn pin_all(folder: &Path) -> io::Result<Vec<Connection>> {
    // The last checkpoint may be all that is left of a store that was lost here.
    pagu_store::stores_in(folder).iter().try_for_each(|store| pagu_store::require(store)).map_err(io::Error::other)?;
    let (mut pins, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(next) = folders.pop() {
        for entry in fs::read_dir(next).into_iter().flatten().flatten() {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            if kind.is_dir() && path != folder.join(BOX) {
                folders.push(path);
            } else if kind.is_file() && path.extension().is_some_and(|extension| extension == "db") {
                let failure = |why: String| io::Error::other(format!("cannot checkpoint {}: {why}", path.display()));
                match pin(&path) {
                    Ok(pin) => pins.push(pin.ok_or_else(|| failure("it is never left alone".into()))?),
                    Err(error) if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) => {}
                    Err(error) => return Err(failure(error.to_string())),
                }
            }
        }
    }
    Ok(pins)
}

pub(super) fn is_companion(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    !path.starts_with(BOX) && ["db-wal", "db-shm", "db-journal"].iter().any(|own| extension == *own)
}

/// While a reader that began with an empty write-ahead log lasts, SQLite moves nothing from the log to the file.
fn pin(path: &Path) -> rusqlite::Result<Option<Connection>> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(Duration::from_millis(200))?;
    // It is the store that must outlive a power cut.
    connection.execute_batch("PRAGMA synchronous = OFF")?;
    for _ in 0..TRIES {
        connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        connection.execute_batch("BEGIN")?;
        connection.query_row("PRAGMA schema_version", [], |_| Ok(()))?;
        if !fs::metadata(path.with_extension("db-wal")).is_ok_and(|log| log.len() > 0) {
            return Ok(Some(connection));
        }
        connection.execute_batch("ROLLBACK")?;
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(None)
}
