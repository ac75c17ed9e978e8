//! How pagu opens, migrates and writes its SQLite files.
//!
//! Several parts share one file (a crab's journal and its vault, say), so that one transaction can span them.
//! Each part numbers its own migrations.

mod copy;
mod full_disk;
mod loss;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

pub use copy::{check, copy, is_upgrade_copy};
pub use full_disk::read_on_full_disk;
pub use loss::{create, existed, is_mark, require, set_aside, stores_in};
use parking_lot::ReentrantMutex;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, config::DbConfig};

/// How long a writer waits for other processes.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
/// Whoever opens the file next reads its whole log.
const SHORT_LOG_BYTES: u64 = 256 << 10;
const VERSIONS: &str = "CREATE TABLE IF NOT EXISTS versions (part TEXT PRIMARY KEY, version INTEGER)";
const IN_MEMORY: &str = ":memory:";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open {path}: {cause}. Check its permissions and the free disk space, or restore a copy")]
    Open { path: PathBuf, cause: String },
    #[error("{0} was written by a newer pagu and was left untouched. Upgrade pagu to open it")]
    Newer(PathBuf),
    #[error(
        "{path} is damaged: {cause}. `pagu restore BACKUP --damaged` brings it back; with no backup, \
         `pagu doctor --start-afresh '{path}'` goes on without what it held"
    )]
    Damaged { path: PathBuf, cause: String },
    #[error("cannot copy {from} to {to}: {cause}. Check the permissions and the free disk space")]
    Copy { from: PathBuf, to: PathBuf, cause: String },
    #[error("database: {0}{advice}", advice = advice(.0))]
    Sql(rusqlite::Error),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sql(error)
    }
}

fn advice(error: &rusqlite::Error) -> &'static str {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => ". Free some space on the disk",
        Some(ErrorCode::SystemIoFailure) => ". Check the disk and its free space",
        Some(ErrorCode::ReadOnly) => ". Make its folder and the files in it writable",
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            ". It is damaged: `pagu doctor` says how to restore it"
        }
        _ => "",
    }
}

/// One connection, shared by cloning.
#[derive(Clone)]
pub struct Db {
    connection: Arc<ReentrantMutex<Connection>>,
    path: Arc<Path>,
    /// The disk was full when it was opened.
    only_reads: bool,
}

impl Db {
    /// Opens the file, in WAL mode with `synchronous=NORMAL`, or makes it if there never was one, for its owner
    /// alone to read. One that is now gone or empty is [`Error::Damaged`], and is left as it is.
    pub fn open(path: &Path) -> Result<Self, Error> {
        if path == Path::new(IN_MEMORY) {
            return Self::in_memory();
        }
        if !existed(path) {
            create(path)?;
        }
        Self::open_existing(path)
    }

    /// For a store that must be there.
    pub fn open_existing(path: &Path) -> Result<Self, Error> {
        require(path)?;
        let (connection, only_reads) = match connect(path) {
            Err(error) if full_disk::is_cause_of(&error) && full_disk::is_wanted() => (full_disk::connect(path), true),
            connection => (connection, false),
        };
        let connection = connection.map_err(|cause| unopened(path, cause))?;
        loss::recognise(&connection, path)?;
        Ok(Self { connection: Arc::new(connection.into()), path: path.into(), only_reads })
    }

    pub fn in_memory() -> Result<Self, Error> {
        let path = Path::new(IN_MEMORY);
        Ok(Self { connection: Arc::new(connect(path)?.into()), path: path.into(), only_reads: false })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Applies the migrations of `part` that the file has not seen. A released migration is never edited.
    ///
    /// Before it changes a part that was already there, it leaves a copy of the file beside it.
    pub fn migrate(&self, part: &str, migrations: &[&str]) -> Result<(), Error> {
        if self.read(|connection| version(connection, part))? == migrations.len() {
            return Ok(());
        }
        self.write(|connection| {
            let seen = version(connection, part)?;
            let pending = migrations.get(seen..).ok_or(Error::Newer(self.path().into()))?;
            if seen > 0 && !pending.is_empty() && connection.path() != Some("") {
                self.copy_before_upgrade()?;
            }
            connection.execute_batch(VERSIONS)?;
            pending.iter().try_for_each(|migration| connection.execute_batch(migration))?;
            connection.execute("REPLACE INTO versions VALUES (?, ?)", (part, migrations.len() as i64))?;
            Ok(())
        })
    }

    /// For a process that writes little and ends: it leaves a short log to the next one, and spares four syncs.
    pub fn close_lightly(&self) -> Result<(), Error> {
        let is_short = beside(&self.path, "-wal").metadata().is_ok_and(|log| log.len() < SHORT_LOG_BYTES);
        self.connection.lock().set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, is_short)?;
        Ok(())
    }

    pub fn read<T, E>(&self, work: impl FnOnce(&Connection) -> Result<T, E>) -> Result<T, E> {
        work(&self.connection.lock())
    }

    /// Runs `work` all or nothing. Called from inside another `write`, it joins that transaction.
    pub fn write<T, E: From<rusqlite::Error>>(&self, work: impl FnOnce(&Connection) -> Result<T, E>) -> Result<T, E> {
        let connection = self.connection.lock();
        let (commit, mut on_exit) = self.begin(&connection)?;
        let value = work(&connection)?;
        run(&connection, commit)?;
        on_exit.1 = None;
        Ok(value)
    }

    /// Gives the statement that commits, and what rolls back.
    fn begin<'a>(&self, connection: &'a Connection) -> rusqlite::Result<(&'static str, OnExit<'a>)> {
        let (begin, commit, undo) = if connection.is_autocommit() {
            self.can_keep_writes()?;
            ("BEGIN IMMEDIATE", "COMMIT", "ROLLBACK")
        } else {
            ("SAVEPOINT inner", "RELEASE inner", "ROLLBACK TO inner; RELEASE inner")
        };
        run(connection, begin).map(|()| (commit, OnExit(connection, Some(undo))))
    }

    /// Like [`Db::write`], but on the disk when it returns, so that it outlives a power cut. It cannot be nested.
    pub fn write_synced<T, E: From<rusqlite::Error>>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<T, E> {
        let connection = self.connection.lock();
        connection.execute_batch("PRAGMA synchronous = FULL")?;
        let _on_exit = OnExit(&connection, Some("PRAGMA synchronous = NORMAL"));
        self.write(work)
    }

    /// SQLite would go on writing to a file that was deleted or emptied under it, and all that would be lost.
    fn can_keep_writes(&self) -> rusqlite::Result<()> {
        if self.only_reads {
            return Err(full_disk::refusal());
        }
        match require(&self.path) {
            // A file that has moved with its folder is not lost, and one in memory has no folder.
            Err(Error::Damaged { cause, .. }) if self.path.parent().is_some_and(Path::is_dir) => {
                let code = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
                Err(rusqlite::Error::SqliteFailure(code, Some(format!("{}: {cause}", self.path.display()))))
            }
            _ => Ok(()),
        }
    }
}

/// Runs its statement on every way out, a panic included.
struct OnExit<'a>(&'a Connection, Option<&'static str>);

impl Drop for OnExit<'_> {
    fn drop(&mut self) {
        if let Some(sql) = self.1 {
            // SQLite has already rolled back after some errors, such as a full disk.
            let _ = self.0.execute_batch(sql);
        }
    }
}

fn run(connection: &Connection, sql: &str) -> rusqlite::Result<()> {
    connection.prepare_cached(sql)?.execute([]).map(drop)
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = existing(path)?;
    connection.set_prepared_statement_cache_capacity(64);
    // Otherwise SQLite plans a cached statement anew whenever a limit or a range is bound to it.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // Two processes that switch a new file to WAL at once fail without consulting the busy handler.
    let started = Instant::now();
    while let Err(error) = connection.execute_batch("PRAGMA journal_mode = WAL") {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || started.elapsed() > BUSY_TIMEOUT {
            return Err(error);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")?;
    Ok(connection)
}

fn existing(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?;
    connection.busy_timeout(BUSY_TIMEOUT).map(|()| connection)
}

fn beside(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

fn unopened(path: &Path, cause: rusqlite::Error) -> Error {
    damage(path, &cause).unwrap_or(Error::Open { path: path.into(), cause: cause.to_string() })
}

fn damage(path: &Path, error: &rusqlite::Error) -> Option<Error> {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
        .then(|| Error::Damaged { path: path.into(), cause: error.to_string() })
}

fn version(connection: &Connection, part: &str) -> rusqlite::Result<usize> {
    // `table_exists` would answer from this connection's copy of the schema, which another process may have outdated.
    let has_table = || connection.prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = 'versions'")?.exists([]);
    let sql = "SELECT version FROM versions WHERE part = ?";
    let row = connection.prepare_cached(sql).and_then(|mut it| it.query_row([part], |row| row.get::<_, u32>(0)));
    match row.optional() {
        Err(_) if !has_table()? => Ok(0),
        row => Ok(row?.unwrap_or(0) as usize),
    }
}
