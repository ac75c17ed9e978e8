//! Seatbelt on macOS, which has never been run. On any other system, confinement is refused.

use std::{
    io,
    net::TcpListener,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::{Path, PathBuf},
};

use rustix::process::Pid;

use super::{Brief, DEVICES, Walls};
use crate::reach::Access;

pub(crate) fn this_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub(crate) fn begin(_: bool) -> io::Result<()> {
    Ok(())
}

pub(crate) fn prepare(_: Option<&Walls>) -> io::Result<Vec<TcpListener>> {
    Ok(Vec::new())
}

pub(crate) fn confine(walls: &Walls) -> io::Result<Option<OwnedFd>> {
    let rule = |verdict: &str, path: &Path| {
        format!("({verdict} (subpath \"{}\"))\n", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
    };
    let mut profile = String::from(include_str!("seatbelt.sb"));
    let devices = DEVICES.iter().chain(&["/dev/fd"]);
    profile.extend(devices.map(|device| rule("allow file-read* file-write-data", Path::new(device))));
    profile.extend(walls.grants.iter().map(|(path, access)| match access {
        Access::List => rule("allow file-read-data", path).replacen("subpath", "literal", 1),
        Access::Read => rule("allow file-read* file-map-executable", path),
        Access::Write => rule("allow file-read* file-map-executable file-write*", path),
    }));
    profile.extend(walls.private.iter().map(|path| rule("allow file-read* file-map-executable file-write*", path)));
    // The last rule that matches wins. Seatbelt cannot ask, so these hold by name alone, and no yes lifts them.
    let named = |verdict: &str, name: &str, rest: &str| {
        let spell = |letter: char| match letter {
            '*' => "[^/]*".into(),
            '"' | '\\' | '^' => ".".into(),
            _ if letter.is_alphanumeric() => letter.to_string(),
            _ => format!("[{letter}]"),
        };
        let name = name.chars().map(spell).collect::<String>();
        let writable = walls.grants.iter().filter(|(_, access)| *access == Access::Write);
        let only = |(folder, _): &(PathBuf, _)| {
            let test = format!("(require-all (regex #\"/{name}{rest}\") (subpath");
            rule(verdict, folder).replacen("(subpath", &test, 1).replace(")\n", "))\n")
        };
        writable.map(only).collect::<String>()
    };
    profile.extend(walls.hidden.iter().map(|name| match name.strip_prefix('!') {
        Some(name) => named("allow file-read-data file-write*", name, "$"),
        None => named("deny file-read-data file-write*", name, "$"),
    }));
    profile.extend(walls.protected.iter().map(|name| named("deny file-write*", &name.to_string_lossy(), "(/|$)")));
    enter(&profile).map(|()| None)
}

/// One Seatbelt profile cannot hold another, so a browser has only its own.
pub(crate) fn shut_in(_: &std::path::Path, _: &std::path::Path) -> io::Result<()> {
    Ok(())
}

pub(crate) fn allow_only_computing() -> io::Result<()> {
    enter("(version 1) (deny default) (allow sysctl-read)")
}

/// Nothing tells of a command's calls.
pub(crate) fn watch() -> Option<OwnedFd> {
    None
}

pub(crate) fn answer(_: OwnedFd, _: Option<Walls>, _: Brief, _: UnixStream, _: Pid) {}

pub(crate) struct Closes;

impl Closes {
    pub fn new() -> Option<Self> {
        None
    }

    pub fn watch(&mut self, _: &Path) {}

    pub fn keep_apart(&mut self, _: &Path) {}

    pub fn release(&mut self, _: &Path) {}

    pub fn is_due(_: &Path) -> bool {
        false
    }

    pub fn take(&mut self) -> Vec<PathBuf> {
        Vec::new()
    }
}

pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

/// There is no way to find a process that left the command's group. It stays confined.
pub(crate) fn kill_children() {}

pub(crate) fn signal_all(command: rustix::process::Pid, signal: rustix::process::Signal) {
    let _ = rustix::process::kill_process_group(command, signal);
}

/// Nor to count them.
pub(crate) fn load() -> (u64, u64) {
    (0, 0)
}

fn enter(profile: &str) -> io::Result<()> {
    let profile = std::ffi::CString::new(profile)?;
    #[cfg(target_os = "macos")]
    {
        unsafe extern "C" {
            fn sandbox_init(profile: *const libc::c_char, flags: u64, error: *mut *mut libc::c_char) -> libc::c_int;
        }
        let mut error = std::ptr::null_mut();
        // SAFETY: both pointers are valid for the call.
        match unsafe { sandbox_init(profile.as_ptr(), 0, &mut error) } {
            0 => Ok(()),
            _ => Err(io::Error::other("macOS refused the Seatbelt profile")),
        }
    }
    #[cfg(not(target_os = "macos"))]
    {
        drop(profile);
        Err(io::Error::other("pagu has no sandbox for this system"))
    }
}
