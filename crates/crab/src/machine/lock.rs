use std::{
    fs::{self, File, TryLockError},
    net::SocketAddr,
    os::unix::fs::FileExt,
    time::Duration,
};

use pagu_config::Home;

use crate::{Error, Result};

const FILE: &str = "serve.lock";
const SERVING: &str = "serving http://";

/// The right to step a home's crabs. The kernel frees it however its holder ends.
pub struct HomeLock(File);

impl HomeLock {
    pub fn acquire(home: &Home) -> Result<Self> {
        let path = home.path().join(FILE);
        let file = File::options().write(true).create(true).truncate(false).open(&path)?;
        // A holder that was just killed may need a moment to let go.
        for _ in 0..20 {
            match file.try_lock() {
                Ok(()) => return Self(file).holding("starting"),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(25)),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        Err(Error::Locked(format!(
            "another pagu already runs the crabs in {}: {}. Use that one, stop it, or set another PAGU_HOME",
            home.path().display(),
            fs::read_to_string(&path)?.trim()
        )))
    }

    /// Whether some process runs the home's crabs now.
    pub fn is_held(home: &Home) -> bool {
        File::open(home.path().join(FILE)).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    pub fn serving(self, address: SocketAddr) -> Result<Self> {
        self.holding(&format!("{SERVING}{address}"))
    }

    /// Where the holder listens, if it is a server.
    pub fn address(home: &Home) -> Option<String> {
        let holder = fs::read_to_string(home.path().join(FILE)).ok()?;
        Some(holder.split_once(SERVING)?.1.trim().replace("0.0.0.0", "127.0.0.1").replace("[::]", "[::1]"))
    }

    /// Says what the holder is doing, for anyone who is refused.
    pub fn holding(self, doing: &str) -> Result<Self> {
        self.0.set_len(0)?;
        self.0.write_all_at(format!("pid {}, {doing}\n", std::process::id()).as_bytes(), 0)?;
        Ok(self)
    }
}
