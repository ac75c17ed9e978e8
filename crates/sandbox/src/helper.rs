//! Running this same executable again as a helper process.
//!
//! A helper takes over before `main`, so it works alike in pagu, in a program that embeds pagu and in a test. It
//! starts with one thread, no keys and none of its parent's memory. Its standard input is a socket to its parent.

use std::{
    fs, io,
    os::{
        fd::{FromRawFd, OwnedFd},
        unix::net::UnixStream,
    },
    process::Stdio,
};

use rustix::process::{getegid, geteuid, getgid, getuid};
use tokio::process::{Child, Command};

const ROLE: &str = "_PAGU_HELPER";

/// Declares a static function pointer, `NAME`, that the loader calls before `main`.
#[doc(hidden)]
#[macro_export]
macro_rules! before_main {
    ($name:ident, $body:expr) => {
        #[used]
        #[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
        #[cfg_attr(not(target_os = "macos"), unsafe(link_section = ".init_array"))]
        static $name: extern "C" fn() = {
            extern "C" fn start() {
                $body
            }
            start
        };
    };
}

/// Starts the helper for `role`. Its standard output and error go to `output`.
pub(crate) fn spawn(role: &str, output: Option<OwnedFd>) -> io::Result<(Child, tokio::net::UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(crate::kernel::this_executable()?);
    // In a group of its own it survives Ctrl-C, and so lives to clean up.
    command.arg0("pagu-helper").process_group(0).stdin(OwnedFd::from(theirs)).env_clear().env(ROLE, role);
    // An embedding program may not load without these.
    let loader = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"];
    command.envs(loader.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    match output {
        Some(output) => command.stdout(output.try_clone()?).stderr(output),
        None => command.stdout(Stdio::null()).stderr(Stdio::null()),
    };
    ours.set_nonblocking(true)?;
    Ok((command.spawn()?, tokio::net::UnixStream::from_std(ours)?))
}

/// If this process was started for `role`, does `work` and exits. Otherwise does nothing.
pub(crate) fn take_over(role: &str, work: impl FnOnce(UnixStream)) {
    let privileged = getuid() != geteuid() || getgid() != getegid();
    if std::env::var_os(ROLE).is_none_or(|asked| asked != role) || privileged {
        return;
    }
    // A descriptor that pagu inherited would be a way out that no rule on paths could see.
    let open = fs::read_dir("/dev/fd").or_else(|_| fs::read_dir("/proc/self/fd")).into_iter().flatten().flatten();
    let open: Vec<i32> = open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // SAFETY: the code that may own these never runs again, as this function does not return.
        unsafe { libc::close(descriptor) };
    }
    // SAFETY: `spawn` made standard input a socket, and nothing else here uses it.
    work(unsafe { UnixStream::from_raw_fd(0) });
    exit(0)
}

/// Exits without running the handlers of a program whose `main` never ran.
pub(crate) fn exit(code: i32) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(code) }
}

/// Gives `None` in the child. The caller must be a helper that has started no thread.
pub(crate) fn fork() -> io::Result<Option<rustix::process::Pid>> {
    // SAFETY: with one thread, the child inherits no lock that is held.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        child => Ok(rustix::process::Pid::from_raw(child)),
    }
}
