//! What each operating system does to hold a process in. Both modules offer the same functions.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod linux;
// Compiled everywhere, so that a change made on Linux cannot break it unseen.
#[allow(dead_code)]
mod seatbelt;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) use self::linux::*;
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub(crate) use self::seatbelt::*;
use crate::{command::Limits, guard::Screen, reach::Access};

/// Open to every command, for reading and writing.
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// The confinement of one workspace's commands. Every path is absolute, with no link on the way to it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Walls {
    pub namespaces: bool,
    /// The newest version of Landlock to use.
    pub landlock: Option<u8>,
    pub grants: Vec<(PathBuf, Access)>,
    /// The folders that are the commands' alone, which nobody guards.
    pub private: Vec<PathBuf>,
    /// The folder to show as `/tmp`.
    pub tmp: Option<PathBuf>,
    /// Paths outside the grants, each with what a command gets in its place.
    pub stand_ins: Vec<(PathBuf, PathBuf)>,
    /// Loopback ports for pagu to answer.
    pub ports: Vec<u16>,
    /// For a kernel that cannot ask the guard: the names that are not to be read, and those not to be changed.
    pub hidden: Vec<String>,
    pub protected: Vec<PathBuf>,
}

/// What a supervisor must know to answer for one command.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Brief {
    /// The guard is asked before each change in these.
    pub guarded: Vec<PathBuf>,
    pub screen: Screen,
    /// Each of the walls' ports, and the one that pagu really listens on.
    pub ports: Vec<(u16, u16)>,
    pub limits: Limits,
}

#[cfg(target_os = "linux")]
impl Walls {
    /// The private folders, by every name that a command knows them.
    fn own(&self) -> impl Iterator<Item = &std::path::Path> {
        let covered = [self.tmp.as_ref().map(|_| "/tmp"), self.has_own_shm().then_some("/dev/shm")];
        self.private.iter().map(PathBuf::as_path).chain(covered.into_iter().flatten().map(std::path::Path::new))
    }

    fn is_writable(&self, path: &std::path::Path) -> bool {
        let granted = self.grants.iter().filter(|(_, access)| *access == Access::Write).map(|(path, _)| path.as_path());
        self.own().chain(granted).any(|folder| path.starts_with(folder))
    }

    /// Covering the machine's would hide what is granted inside it.
    fn has_own_shm(&self) -> bool {
        let mut folders = self.grants.iter().map(|(path, _)| path).chain(&self.private);
        self.namespaces && !folders.any(|path| path.starts_with("/dev/shm"))
    }

    /// Whether a stand-in for `/dev/shm` must leave this path as it is.
    fn is_granted_below_shm(&self, path: &std::path::Path) -> bool {
        let mut folders = self.grants.iter().map(|(path, _)| path.as_path()).chain(self.own());
        path.starts_with("/dev/shm") && folders.any(|folder| path.starts_with(folder) || folder.starts_with(path))
    }
}
