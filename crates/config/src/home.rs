use std::{
    fs,
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use crate::Error;

/// The folder that holds everything pagu keeps.
#[derive(Clone, Debug, PartialEq)]
pub struct Home(PathBuf);

impl Home {
    /// Creates the folder, readable by its owner alone, if it is not there.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let created = fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
        created.and_then(|()| path.canonicalize()).map(Self).map_err(|error| {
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

    pub fn database(&self) -> PathBuf {
        self.0.join("home.db")
    }

    pub fn shared_vault(&self) -> PathBuf {
        self.0.join("vault.db")
    }

    pub fn crabs(&self) -> PathBuf {
        self.0.join("crabs")
    }

    /// Sets one key in `config.toml`, or removes it, and keeps the file's comments and order.
    pub fn save(&self, key: &str, value: Option<&str>) -> Result<(), Error> {
        let path = self.config();
        let fail = |error: &dyn std::fmt::Display| Error(format!("cannot save `{key}` in {}: {error}", path.display()));
        let text = crate::layer::read(&path)?.unwrap_or_default();
        let mut document: toml_edit::DocumentMut = text.parse().map_err(|error| fail(&error))?;
        match value {
            Some(value) => {
                let mut value = toml_edit::Value::from(value);
                if let Some(old) = document.get(key).and_then(toml_edit::Item::as_value) {
                    *value.decor_mut() = old.decor().clone();
                }
                document[key] = value.into();
            }
            None => drop(document.remove(key)),
        }
        write_atomically(&path, document.to_string().as_bytes()).map_err(|error| fail(&error))
    }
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
