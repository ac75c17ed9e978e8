use std::{
    fs,
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, FileTypeExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use crate::Error;

/// The folder that holds everything pagu keeps.
#[derive(Clone, Debug, PartialEq)]
pub struct Home(
    PathBuf,
    /// Where its crabs are, if not in the usual place.
    Option<PathBuf>,
);

impl Home {
    /// Creates the folder, readable by its owner alone, if it is not there.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let created = fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
        created.and_then(|()| path.canonicalize()).map(|path| Self(path, None)).map_err(|error| {
            Error(format!(
                "cannot use {} as pagu's home: {error}. Set PAGU_HOME to a folder you can write",
                path.display()
            ))
        })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    pub fn keys(&self) -> PathBuf {
        self.0.join(".env")
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("home.db")
    }

    pub fn shared_vault(&self) -> PathBuf {
        self.0.join("vault.db")
    }

    pub fn crabs(&self) -> PathBuf {
        self.1.clone().unwrap_or_else(|| self.0.join("crabs"))
    }

    pub fn retired(&self) -> PathBuf {
        self.0.join("retired")
    }

    /// The same home with other crabs: a cluster's copies, which must not mix with the home's own.
    pub fn with_crabs_in(&self, folder: PathBuf) -> Self {
        Self(self.0.clone(), Some(folder))
    }
}

/// Opens a file that pagu looks for by itself. A named pipe in its place is refused, where `File::open` would wait for
/// a writer for ever.
pub fn open_file(path: &Path) -> io::Result<fs::File> {
    let file = fs::OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    if file.metadata()?.file_type().is_fifo() {
        let why = format!("{} is a named pipe. Put a plain file in its place, or remove it", path.display());
        return Err(io::Error::new(io::ErrorKind::InvalidInput, why));
    }
    Ok(file)
}

/// `fs::read` by way of [`open_file`].
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = open_file(path)?;
    // A device has no length, and may have no end.
    let length = file.metadata()?.len();
    let mut bytes = Vec::with_capacity(length.min(1 << 20) as usize);
    file.take(length).read_to_end(&mut bytes).map(|_| bytes)
}

/// Replaces a file so that a crash leaves the old content or the new. A new file is readable by its owner alone.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    static WRITES: AtomicU64 = AtomicU64::new(0);
    // Following a link keeps a file that lives in the owner's dotfiles where it is.
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let mode = fs::metadata(&path).map_or(0o600, |old| old.permissions().mode());
    let draft = path.with_extension(format!("{}-{}.tmp", std::process::id(), WRITES.fetch_add(1, Ordering::Relaxed)));
    let mut file = fs::OpenOptions::new().write(true).create(true).truncate(true).mode(mode).open(&draft)?;
    let written = file.write_all(content).and_then(|()| file.sync_all()).and_then(|()| fs::rename(&draft, &path));
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}
