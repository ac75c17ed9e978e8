//! Making sure, in a millisecond, that what is about to be shown of a file is what the file says now.

use std::{collections::BTreeSet, fs, path::Path};

use rusqlite::OptionalExtension;

use crate::{Collection, FileStamp, Memory, Result, Vault};

/// With no more files than this, looking at them all is as cheap as a search.
const FEW_FILES: usize = 300;

/// A collection's name, and a path in it.
type File = (String, String);

impl Vault {
    /// What `find` gives once the notes behind it, or all notes if they are few, have been read again where they changed.
    /// A section that cannot be brought up to date at once is left out.
    pub fn current<E: From<crate::Error>>(&self, find: impl Fn() -> Result<Vec<Memory>, E>) -> Result<Vec<Memory>, E> {
        let collections = self.collections()?;
        if collections.is_empty() {
            return find();
        }
        self.read_again(&collections, &self.changed(&collections, self.files_if_few()?)?);
        let mut found = find()?;
        let mut changed = self.changed(&collections, found.iter().filter_map(file_of).collect())?;
        if !changed.is_empty() {
            self.read_again(&collections, &changed);
            found = find()?;
            changed = self.changed(&collections, found.iter().filter_map(file_of).collect())?;
        }
        found.retain(|memory| file_of(memory).is_none_or(|file| !changed.contains(&file)));
        Ok(found)
    }

    fn files_if_few(&self) -> Result<BTreeSet<File>> {
        let sql = format!(
            "SELECT collection, path FROM memory_files WHERE NOT EXISTS (SELECT 1 FROM memory_files LIMIT 1 OFFSET {FEW_FILES})"
        );
        Ok(self
            .db
            .read(|db| db.prepare_cached(&sql)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>())?)
    }

    fn changed(&self, collections: &[Collection], files: BTreeSet<File>) -> Result<BTreeSet<File>> {
        self.db.read(|db| {
            let mut known =
                db.prepare_cached("SELECT size, modified FROM memory_files WHERE collection = ? AND path = ?")?;
            let mut changed = BTreeSet::new();
            for (name, path) in files {
                let Some(collection) = collections.iter().find(|collection| collection.name == name) else { continue };
                let then: Option<(i64, i64)> = known.query_row((&name, &path), |row| row.try_into()).optional()?;
                if then.is_none() || then != stamp(collection, &path).map(|now| now.key()) {
                    changed.insert((name, path));
                }
            }
            Ok(changed)
        })
    }

    /// Other formats take a helper and seconds, and a folder that is away may come back. Both wait for the indexer.
    fn read_again(&self, collections: &[Collection], changed: &BTreeSet<File>) {
        let is_note = |path: &str| {
            Path::new(path)
                .extension()
                .is_some_and(|end| ["md", "markdown", "txt"].iter().any(|it| end.eq_ignore_ascii_case(it)))
        };
        for collection in collections {
            let paths = changed.iter().filter(|(name, path)| *name == collection.name && is_note(path));
            let paths: Vec<_> = paths.map(|(_, path)| path.clone()).collect();
            if !paths.is_empty() && collection.path.is_dir() {
                let files: Vec<_> = paths.iter().filter_map(|path| stamp(collection, path)).collect();
                if let Err(error) = self.index_changes(&collection.name, &paths, &files, |path| collection.read(path)) {
                    tracing::warn!("notes that changed are left out for now: {error}");
                }
            }
        }
    }
}

fn file_of(memory: &Memory) -> Option<File> {
    memory.collection.clone().zip(memory.path.clone())
}

fn stamp(collection: &Collection, path: &str) -> Option<FileStamp> {
    let file = fs::symlink_metadata(collection.path.join(path)).ok().filter(fs::Metadata::is_file)?;
    Some(FileStamp { path: path.into(), size: file.len(), modified: file.modified().ok()? })
}
