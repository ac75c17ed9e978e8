//! Files that come along: finding them in a source, and placing them so that it can be taken back.

use std::{
    fs::{self, Permissions},
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use crate::{
    Error, Result,
    collected::{Collected, hex},
    unreadable,
    workbench::{self, Workbench},
};

const MOST_FILES: usize = 100_000;
const DEEPEST_FOLDER: usize = 64;
/// What programs make again by themselves.
const REMADE: [&str; 5] = [".venv", ".cache", "__pycache__", "node_modules", ".DS_Store"];

pub(crate) struct File {
    /// Relative to the crab's folder. One in `skills/` is relative to the home.
    pub to: PathBuf,
    pub digest: String,
    content: Content,
}

enum Content {
    Text(String),
    Copy(PathBuf),
}

impl Collected {
    pub fn write(&mut self, to: &str, text: String) {
        let digest = hex(Sha256::new().chain_update(&text));
        self.files.push(File { to: to.into(), digest, content: Content::Text(text) });
    }

    /// Takes a file or a whole folder, if it is there. Links are never followed, since one could lead anywhere.
    pub fn copy(&mut self, from: &Path, to: impl AsRef<Path>) -> Result<()> {
        let to = to.as_ref();
        let Ok(kind) = fs::symlink_metadata(from).map(|file| file.file_type()) else { return Ok(()) };
        if kind.is_file() {
            let digest = digest_of(from).map_err(unreadable(from))?;
            self.files.push(File { to: to.into(), digest, content: Content::Copy(from.into()) });
        } else if !kind.is_dir() {
            self.skip(from.display(), "it is a link or a special file. Copy what it stands for yourself");
        } else if to.iter().count() > DEEPEST_FOLDER {
            self.skip(from.display(), format!("it lies more than {DEEPEST_FOLDER} folders deep"));
        } else if from.join(workbench::NAME).is_dir() {
            self.skip(from.display(), "it is pagu's own home");
        } else {
            self.copy_rest(from, to, |_| false)?;
        }
        if self.files.len() > MOST_FILES {
            let from = from.display();
            return Err(Error::Refused(format!(
                "an import takes at most {MOST_FILES} files. Move some away, such as {from}"
            )));
        }
        Ok(())
    }

    /// Takes what a folder holds, but for the names that the caller deals with.
    pub fn copy_rest(
        &mut self,
        folder: &Path,
        to: impl AsRef<Path>,
        is_dealt_with: impl Fn(&str) -> bool,
    ) -> Result<()> {
        for path in crate::reading::entries(folder)? {
            let name = path.file_name().unwrap_or_default();
            if !REMADE.iter().any(|remade| name == *remade) && !is_dealt_with(&name.to_string_lossy()) {
                self.copy(&path, to.as_ref().join(name))?;
            }
        }
        Ok(())
    }
}

pub(crate) fn digest_of(path: &Path) -> io::Result<String> {
    let (mut file, mut hash, mut buffer) = (fs::File::open(path)?, Sha256::new(), vec![0; 64 << 10]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex(hash)),
            read => hash.update(&buffer[..read]),
        }
    }
}

/// The files placed so far. Unless it is told to keep them, it takes them back when it is dropped.
pub(crate) struct Placed<'a> {
    bench: &'a Workbench,
    /// Each file, and where the one that it replaced waits.
    files: Vec<(PathBuf, Option<PathBuf>)>,
    folders: Vec<PathBuf>,
}

impl<'a> Placed<'a> {
    pub fn new(bench: &'a Workbench) -> Self {
        Self { bench, files: Vec::new(), folders: Vec::new() }
    }

    pub fn place(&mut self, file: &File, target: &Path) -> Result<()> {
        let draft = self.bench.path("draft");
        let mut out = fs::File::create(&draft)?;
        match &file.content {
            Content::Text(text) => io::Write::write_all(&mut out, text.as_bytes())?,
            Content::Copy(from) => {
                let mut original = fs::File::open(from).map_err(unreadable(from))?;
                let about = original.metadata()?;
                io::copy(&mut original, &mut out)?;
                out.set_permissions(Permissions::from_mode(about.permissions().mode() & 0o755 | 0o600))?;
                out.set_modified(about.modified()?)?;
            }
        }
        // The database will say that this file has arrived, and the owner may delete the source on its word.
        out.sync_data()?;
        let missing: Vec<_> = target.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
        for folder in missing.into_iter().rev() {
            fs::create_dir(folder)?;
            self.folders.push(folder.into());
        }
        let replaced = target.exists().then(|| self.bench.path(&format!("replaced-{}", self.files.len())));
        replaced.iter().try_for_each(|aside| fs::copy(target, aside).map(drop))?;
        fs::rename(draft, target)?;
        self.files.push((target.into(), replaced));
        Ok(())
    }

    pub fn keep(mut self) {
        self.files.clear();
        self.folders.clear();
    }
}

impl Drop for Placed<'_> {
    fn drop(&mut self) {
        for (target, replaced) in &self.files {
            let _ = replaced.as_ref().map_or_else(|| fs::remove_file(target), |aside| fs::rename(aside, target));
        }
        self.folders.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}
