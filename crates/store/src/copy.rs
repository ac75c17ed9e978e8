//! Whole files: copying and checking one while others write to it.

use std::{
    fs, io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use rusqlite::Connection;

use crate::{Db, Error, damage, existing, full_disk, loss, unopened};

const BEFORE: &str = ".db.before-";

/// Copies a database as it was at one instant, without holding up its writers. Only its owner can read the copy.
pub fn copy(from: &Path, to: &Path) -> Result<(), Error> {
    let source = reader(from)?;
    let created = fs::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(to);
    drop(created.map_err(|error| not_copied(from, to, &error))?);
    let copied = source.execute("VACUUM INTO ?", [to.to_string_lossy()]);
    copied.map(drop).map_err(|error| {
        let _ = fs::remove_file(to);
        damage(from, &error).unwrap_or_else(|| not_copied(from, to, &error))
    })
}

/// Reads every page of a database.
pub fn check(path: &Path) -> Result<(), Error> {
    let verdict = reader(path)?.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0));
    match verdict {
        Ok(verdict) if verdict == "ok" => Ok(()),
        Ok(verdict) => Err(Error::Damaged { path: path.into(), cause: verdict.lines().last().unwrap_or("").into() }),
        Err(cause) => Err(unopened(path, cause)),
    }
}

/// Whether a file's name is that of the copy that an upgrade leaves beside a database.
pub fn is_upgrade_copy(name: &str) -> bool {
    name.contains(BEFORE)
}

impl Db {
    /// For when something has been forgotten, which such a copy would still hold.
    pub fn drop_upgrade_copies(&self) {
        self.upgrade_copies().for_each(|copy| drop(fs::remove_file(copy)));
    }

    /// One copy for each release, made before the first part is changed. It takes the place of the last release's.
    pub(crate) fn copy_before_upgrade(&self) -> Result<(), Error> {
        let kept = self.path.with_file_name(self.copy_prefix() + env!("CARGO_PKG_VERSION"));
        if kept.is_file() {
            return Ok(());
        }
        let draft = self.path.with_file_name(self.copy_prefix() + "draft");
        copy(&self.path, &draft)?;
        let saved = fs::File::open(&draft).and_then(|file| file.sync_all()).and_then(|()| fs::rename(&draft, &kept));
        self.upgrade_copies().filter(|old| *old == draft || saved.is_ok() && *old != kept).for_each(|old| {
            let _ = fs::remove_file(old);
        });
        saved.map_err(|error: io::Error| not_copied(&self.path, &kept, &error))
    }

    fn copy_prefix(&self) -> String {
        format!("{}{BEFORE}", self.path.file_stem().unwrap_or_default().display())
    }

    fn upgrade_copies(&self) -> impl Iterator<Item = PathBuf> {
        let (prefix, beside) = (self.copy_prefix(), self.path.parent().and_then(|folder| fs::read_dir(folder).ok()));
        let copies = beside.into_iter().flatten().flatten();
        copies.filter(move |file| file.file_name().to_string_lossy().starts_with(&prefix)).map(|file| file.path())
    }
}

fn reader(path: &Path) -> Result<Connection, Error> {
    loss::require(path)?;
    let connection =
        match existing(path).and_then(|db| db.query_row("PRAGMA schema_version", [], |_| Ok(())).map(|()| db)) {
            Err(error) if full_disk::is_cause_of(&error) => full_disk::connect(path),
            connection => connection,
        };
    let connection = connection.map_err(|cause| unopened(path, cause))?;
    loss::recognise(&connection, path).map(|()| connection)
}

fn not_copied(from: &Path, to: &Path, cause: &dyn std::error::Error) -> Error {
    Error::Copy { from: from.into(), to: to.into(), cause: cause.to_string() }
}
