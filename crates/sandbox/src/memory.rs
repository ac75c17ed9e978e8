//! A workspace that never touches the disk.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{
    DirEntry, Finished, Kind, Stat, Workspace,
    workspace::{at, refusal, too_large},
};

const ROOT: &str = "/workspace";

/// Files in memory, rooted at `/workspace`. A folder exists while a file is in it. It cannot run commands.
#[derive(Default)]
pub struct MemoryWorkspace(Mutex<Files>);

#[derive(Default)]
struct Files(BTreeMap<PathBuf, (Vec<u8>, SystemTime)>);

impl MemoryWorkspace {
    /// Adds files, given as `(path, content)`.
    pub fn seed(&self, files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>) -> io::Result<()> {
        files.into_iter().try_for_each(|(path, content)| self.write(path.as_ref(), content.as_ref()))
    }

    /// Every file, by its path from the root.
    pub fn snapshot(&self) -> BTreeMap<String, Vec<u8>> {
        let files = self.0.lock();
        files.0.iter().map(|(path, (content, _))| (path.to_string_lossy().into(), content.clone())).collect()
    }

    fn with<T>(&self, path: &Path, act: impl FnOnce(&mut Files, &Path) -> io::Result<T>) -> io::Result<T> {
        let mut full = PathBuf::new();
        for part in Path::new(ROOT).join(path).components() {
            match part {
                Component::ParentDir => drop(full.pop()),
                part => full.push(part),
            }
        }
        let inside = full.strip_prefix(ROOT).map_err(|_| refusal("it is outside the workspace"));
        inside.and_then(|inside| act(&mut self.0.lock(), inside)).map_err(|error| at(path, error))
    }
}

impl Files {
    fn under<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        self.0.range(folder.to_path_buf()..).map_while(move |(path, _)| path.strip_prefix(folder).ok())
    }

    fn stat(&self, path: &Path) -> io::Result<Stat> {
        match self.0.get(path) {
            Some((content, modified)) => Ok(Stat { kind: Kind::File, size: content.len() as u64, modified: *modified }),
            None if path.as_os_str().is_empty() || self.under(path).next().is_some() => {
                Ok(Stat { kind: Kind::Folder, size: 0, modified: SystemTime::UNIX_EPOCH })
            }
            None if path.ancestors().any(|above| self.0.contains_key(above)) => Err(ErrorKind::NotADirectory.into()),
            None => Err(ErrorKind::NotFound.into()),
        }
    }
}

#[async_trait]
impl Workspace for MemoryWorkspace {
    fn root(&self) -> &Path {
        Path::new(ROOT)
    }

    fn read(&self, path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
        self.with(path, |files, path| match files.stat(path)? {
            Stat { kind: Kind::Folder, .. } => Err(ErrorKind::IsADirectory.into()),
            Stat { size, .. } if size > max_bytes => Err(too_large(size, max_bytes)),
            _ => Ok(files.0[path].0.clone()),
        })
    }

    fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        self.with(path, |files, path| match files.stat(path) {
            Ok(Stat { kind: Kind::Folder, .. }) => Err(ErrorKind::IsADirectory.into()),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => {
                files.0.insert(path.into(), (content.into(), SystemTime::now()));
                Ok(())
            }
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.with(path, |files, path| {
            files.stat(path)?;
            files.0.remove(path).map(drop).ok_or(ErrorKind::DirectoryNotEmpty.into())
        })
    }

    fn list(&self, path: &Path) -> io::Result<Vec<DirEntry>> {
        self.with(path, |files, folder| {
            if files.stat(folder)?.kind != Kind::Folder {
                return Err(ErrorKind::NotADirectory.into());
            }
            let mut names: Vec<_> = files.under(folder).filter_map(|path| path.iter().next()).collect();
            names.dedup();
            let entry = |name: &std::ffi::OsStr| {
                Ok(DirEntry { name: name.to_string_lossy().into(), stat: files.stat(&folder.join(name))? })
            };
            names.into_iter().map(entry).collect()
        })
    }

    fn stat(&self, path: &Path) -> io::Result<Stat> {
        self.with(path, |files, path| files.stat(path))
    }

    async fn execute(&self, _: &str, _: Duration) -> io::Result<Finished> {
        Err(io::Error::new(ErrorKind::Unsupported, "a workspace in memory cannot run commands; use the file tools"))
    }
}
