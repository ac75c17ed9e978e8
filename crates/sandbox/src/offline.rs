//! Running a browser with no network and no files of the owner's. It has only a socket to pagu.

use std::{
    ffi::OsStr,
    io::{self, Write},
    os::{fd::AsRawFd, unix::process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use pagu_config::{Config, SandboxMode};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};

use crate::{helper, kernel};

const ROLE: &str = "offline";
const PLAN: &str = "_PAGU_PLAN";

crate::before_main!(HOOK, helper::take_over(ROLE, become_program));

#[derive(Serialize, Deserialize)]
struct Plan {
    program: PathBuf,
    arguments: Vec<String>,
    folder: PathBuf,
    is_confined: bool,
}

/// Dropping it ends all the program's processes and removes its folder.
pub struct Offline {
    /// The program has the other end as its descriptors 3 and 4. If it cannot start, this says why and closes.
    pub socket: tokio::net::UnixStream,
    child: tokio::process::Child,
    _folder: tempfile::TempDir,
}

impl Offline {
    /// `arguments` is told of the one folder in which the program may write.
    pub fn start(program: &Path, arguments: impl FnOnce(&Path) -> Vec<String>, config: &Config) -> io::Result<Self> {
        let _folder = tempfile::Builder::new().prefix("pagu-browser").tempdir()?;
        let (folder, is_confined) = (_folder.path().to_owned(), config.sandbox.sandbox != SandboxMode::Off);
        let plan = Plan { program: program.into(), arguments: arguments(&folder), folder, is_confined };
        let (mut command, socket) = helper::command(ROLE)?;
        command.env(PLAN, serde_json::to_string(&plan)?);
        let child = tokio::process::Command::from(command).spawn()?;
        Ok(Self { socket: helper::into_async(socket)?, child, _folder })
    }

    /// Chromium's own sandbox refuses to run for root.
    pub fn is_root() -> bool {
        rustix::process::geteuid().is_root()
    }
}

impl Drop for Offline {
    fn drop(&mut self) {
        if let Some(group) = self.child.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

fn become_program(mut socket: std::os::unix::net::UnixStream) {
    let start = || -> io::Result<()> {
        let Plan { program, arguments, folder, is_confined } =
            serde_json::from_str(&std::env::var(PLAN).unwrap_or_default())?;
        if is_confined {
            kernel::shut_in(&program, &folder)?;
        }
        for descriptor in [3, 4] {
            // SAFETY: the helper has closed all descriptors above 2, so none that is in use is replaced.
            unsafe { libc::dup2(socket.as_raw_fd(), descriptor) };
        }
        let variables =
            [("HOME", folder.as_os_str()), ("TMPDIR", folder.as_os_str()), ("PATH", OsStr::new("/usr/bin:/bin"))];
        Err(Command::new(program).args(arguments).env_clear().envs(variables).current_dir(&folder).exec())
    };
    if let Err(error) = start() {
        let _ = write!(socket, "{error}");
    }
}
