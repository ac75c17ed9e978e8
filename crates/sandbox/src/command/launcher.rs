//! The helper that forks a supervisor for each command. It starts with the first command and ends with pagu.
//!
//! Loading a large executable takes longer than all the rest of starting a command, so it is done once.

use std::{
    io,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::net::UnixStream,
    },
    process::Child,
};

use parking_lot::Mutex;

use super::supervisor;
use crate::helper;

const ROLE: &str = "launcher";

static LAUNCHER: Mutex<Option<(Child, UnixStream)>> = Mutex::new(None);

crate::before_main!(HOOK, helper::take_over(ROLE, serve));

/// Gives the socket to a new supervisor, whose command will print to `output`.
pub(super) fn launch(output: OwnedFd) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    let order = |requests: &UnixStream| helper::send(requests, &[theirs.as_fd(), output.as_fd()]);
    let mut launcher = LAUNCHER.lock();
    if launcher.as_ref().is_none_or(|(_, requests)| order(requests).is_err()) {
        if let Some((mut dead, _)) = launcher.take() {
            let _ = dead.kill().and_then(|()| dead.wait());
        }
        let (mut command, requests) = helper::command(ROLE)?;
        order(&launcher.insert((command.spawn()?, requests)).1)?;
    }
    Ok(ours)
}

fn serve(requests: UnixStream) {
    let _ = std::env::set_current_dir("/");
    // SAFETY: the action is valid. It has the kernel reap the supervisors.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
    while let Ok(Ok([socket, output])) = helper::receive(&requests).map(<[OwnedFd; 2]>::try_from) {
        // If the fork fails, pagu sees the socket close.
        if let Ok(None) = helper::fork() {
            // SAFETY: all these descriptors are open. `requests` is the first, and so becomes the command's socket.
            unsafe {
                libc::signal(libc::SIGCHLD, libc::SIG_DFL);
                libc::dup2(socket.as_raw_fd(), 0);
                libc::dup2(output.as_raw_fd(), 1);
                libc::dup2(output.as_raw_fd(), 2);
            }
            drop((socket, output));
            let _ = rustix::process::setsid();
            return supervisor::serve(requests);
        }
    }
}
