//! The file tools. They reach a [`Workspace`] and, for reading only, saved output and the files of home skills.

mod browse;
mod edit;
mod read;
mod search;
mod text;
mod walk;

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use pagu_documents::Reader;
use pagu_protocol::{Activity, text::counted};
use pagu_runtime::Scope;
use pagu_sandbox::{DirEntry, Kind, Stat, Workspace};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{
    FnTool, Output, Target,
    long_output::{self, SavedOutputs},
    scoped_tool, skills,
};

const MAX_FILE_BYTES: u64 = 64 << 20;

pub(crate) const READ_FILE: &str = "read_file";

/// What the file tools reach in one call.
#[derive(Clone)]
pub(crate) struct Files {
    pub workspace: Arc<dyn Workspace>,
    saved: SavedOutputs,
    reader: Reader,
    skill_folders: Vec<PathBuf>,
}

/// A small model, or a job's next step, would take line numbers for part of the text.
pub(crate) fn tools(numbers_lines: bool) -> [FnTool; 9] {
    [
        browse::ls(),
        read::read_file(numbers_lines).shown_as(Activity::Reading),
        edit::write_file().shown_as(Activity::Writing),
        edit::edit_file().shown_as(Activity::Writing),
        edit::insert_lines().shown_as(Activity::Writing),
        search::grep().shown_as(Activity::Reading),
        search::glob(),
        browse::tree(),
        browse::diff(),
    ]
}

/// A tool whose work blocks, and so runs off the async threads.
fn file_tool<A: DeserializeOwned + JsonSchema + Send + 'static>(
    name: &str,
    description: &str,
    work: fn(&Files, A) -> io::Result<Output>,
) -> FnTool {
    let run = move |scope, arguments| async move {
        tokio::task::spawn_blocking(move || work(&Files::of(&scope), arguments)).await?
    };
    scoped_tool(name, description, run).alias("file_path", "path").acting_on(&[Target::Path("path")])
}

fn refuse<T>(why: impl Into<String>) -> io::Result<T> {
    Err(io::Error::new(ErrorKind::InvalidInput, why.into()))
}

fn named(path: &str, why: io::Error) -> io::Error {
    io::Error::new(why.kind(), format!("{path}: {why}"))
}

pub(crate) fn is_outside_workspace(path: &str) -> bool {
    path.starts_with(long_output::SCHEME) || path.starts_with(skills::SCHEME)
}

impl Files {
    fn of(scope: &Scope) -> Self {
        let (saved, skill_folders) = (SavedOutputs::of(scope), scope.config().home_skill_folders());
        let reader = Reader::in_home(scope.config().home.path());
        Self { workspace: Arc::new(scope.files().clone()), saved, reader, skill_folders }
    }

    /// The real place of an `output://` or `skill://` path. Only the owner and pagu write in those folders.
    fn outside_workspace(&self, path: &str) -> io::Result<Option<PathBuf>> {
        let missing = |why| io::Error::new(ErrorKind::NotFound, format!("{path} {why}"));
        if let Some(id) = path.strip_prefix(long_output::SCHEME) {
            let file = self.saved.file(id).filter(|file| file.is_file());
            return file.map(Some).ok_or_else(|| missing("is not saved, or no longer. Make the call again"));
        }
        let Some(inside) = path.strip_prefix(skills::SCHEME) else { return Ok(None) };
        let mut parts = Path::new(inside).components();
        let skill = parts.next().filter(|skill| matches!(skill, Component::Normal(_)));
        let folder = self.skill_folders.iter().rev().find_map(|folder| folder.join(skill?).canonicalize().ok());
        let file = folder.and_then(|folder| folder.join(parts).canonicalize().ok().filter(|f| f.starts_with(folder)));
        file.map(Some).ok_or_else(|| missing("is not a file of a skill. use_skill names its files"))
    }

    fn read(&self, path: &str, max_bytes: u64) -> io::Result<Vec<u8>> {
        match self.outside_workspace(path)? {
            Some(file) => read_on_disk(&file, max_bytes),
            None => self.workspace.read(path.as_ref(), max_bytes),
        }
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        match self.outside_workspace(path)? {
            Some(file) => stat_on_disk(&file),
            None => self.workspace.stat(path.as_ref()),
        }
    }

    fn list(&self, path: &str) -> io::Result<Vec<DirEntry>> {
        match self.outside_workspace(path)? {
            Some(folder) => list_on_disk(&folder),
            None => self.workspace.list(path.as_ref()),
        }
    }

    fn write(&self, path: &str, content: &[u8]) -> io::Result<()> {
        if is_outside_workspace(path) {
            return refuse(format!("{path} can only be read. Write a copy in the workspace"));
        }
        self.workspace.write(path.as_ref(), content)
    }
}

pub(crate) fn read_on_disk(file: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    match stat_on_disk(file)? {
        Stat { kind: Kind::File, size, .. } if size <= max_bytes => fs::read(file),
        Stat { kind: Kind::File, .. } => refuse(format!("the file is over the limit of {max_bytes} bytes")),
        _ => refuse("it is not a file"),
    }
}

fn stat_on_disk(path: &Path) -> io::Result<Stat> {
    let metadata = fs::metadata(path)?;
    let kind = match metadata.file_type() {
        kind if kind.is_dir() => Kind::Folder,
        kind if kind.is_file() => Kind::File,
        _ => Kind::Other,
    };
    Ok(Stat { kind, size: metadata.len(), modified: metadata.modified()? })
}

pub(crate) fn list_on_disk(folder: &Path) -> io::Result<Vec<DirEntry>> {
    let describe = |entry: fs::DirEntry| {
        Some(DirEntry { name: entry.file_name().into_string().ok()?, stat: stat_on_disk(&entry.path()).ok()? })
    };
    let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}
