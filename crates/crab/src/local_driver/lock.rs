use std::{
    fs::{self, File, TryLockError},
    net::SocketAddr,
    os::unix::fs::FileExt,
    path::PathBuf,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use pagu_config::{Home, open_file, read_file};

use crate::{Error, Result};

pub(super) const FILE: &str = "serve.lock";
const SERVING: &str = "serving http://";

/// The right to step a home's crabs. The kernel frees it however its holder ends.
///
/// The file says who holds it. People delete lock files, so the folder of the crabs is locked as well.
pub struct HomeLock {
    path: PathBuf,
    file: Mutex<File>,
    doing: String,
    _crabs: File,
}

impl HomeLock {
    pub fn acquire(home: &Home) -> Result<Self> {
        fs::create_dir_all(home.crabs())?;
        let (path, crabs) = (home.path().join(FILE), File::open(home.crabs())?);
        // A holder that was just killed may need a moment to let go.
        for _ in 0..20 {
            // Some network file systems cannot lock a folder.
            if !matches!(crabs.try_lock(), Err(TryLockError::WouldBlock)) {
                let file = open_to_write(&path)?;
                match file.try_lock() {
                    Ok(()) => {
                        return Self { path, file: file.into(), doing: String::new(), _crabs: crabs }
                            .holding("starting");
                    }
                    Err(TryLockError::WouldBlock) => {}
                    Err(TryLockError::Error(error)) => return Err(error.into()),
                }
            }
            std::thread::sleep(Duration::from_millis(25));
        }
        Err(Error::Locked(format!(
            "another pagu already runs the crabs in {}: {}. Use that one, stop it, or set another PAGU_HOME",
            home.path().display(),
            holder(home).as_deref().unwrap_or("its serve.lock was deleted")
        )))
    }

    /// Whether some process runs the home's crabs now.
    pub fn is_held(home: &Home) -> bool {
        let mut locks = open_file(&home.path().join(FILE)).into_iter().chain(File::open(home.crabs()));
        locks.any(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn serving(self, address: SocketAddr) -> Result<Self> {
        self.holding(&format!("{SERVING}{address}"))
    }

    /// Where the holder listens, if it is a server.
    pub fn address(home: &Home) -> Option<String> {
        Some(holder(home)?.split_once(SERVING)?.1.replace("0.0.0.0", "127.0.0.1").replace("[::]", "[::1]"))
    }

    /// Says what the holder is doing, for anyone who is refused.
    pub fn holding(mut self, doing: &str) -> Result<Self> {
        self.doing = doing.into();
        self.write().map(|()| self)
    }

    /// Writes the file again if it was deleted, since commands find the server by it.
    pub(super) fn renew(&self) -> Result<()> {
        if self.path.exists() {
            return Ok(());
        }
        let file = open_to_write(&self.path)?;
        file.lock()?;
        *self.file.lock().unwrap_or_else(PoisonError::into_inner) = file;
        self.write()
    }

    fn write(&self) -> Result<()> {
        let file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.set_len(0)?;
        Ok(file.write_all_at(format!("pid {}, {}\n", std::process::id(), self.doing).as_bytes(), 0)?)
    }
}

/// Reading too, so that a named pipe in its place fails at the first write and does not wait for a reader.
fn open_to_write(path: &std::path::Path) -> std::io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

fn holder(home: &Home) -> Option<String> {
    Some(String::from_utf8(read_file(&home.path().join(FILE)).ok()?).ok()?.trim().into())
}
