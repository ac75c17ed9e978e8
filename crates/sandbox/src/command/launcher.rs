//! The helper that forks a session for each workspace. It starts with the first command and ends with pagu.
//!
//! Loading a large executable takes longer than all the rest of starting a command, so it is done once. Making
//! namespaces comes next, so one session makes its own ahead of its workspace.

use std::{
    io::{self, Read, Write},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::net::UnixStream,
    },
    process::Child,
};

use parking_lot::Mutex;

use super::session;
use crate::helper;

const ROLE: &str = "launcher";

static LAUNCHER: Mutex<Option<(Child, UnixStream)>> = Mutex::new(None);
static SPARE: Mutex<Option<UnixStream>> = Mutex::new(None);

crate::before_main!(HOOK, helper::take_over(ROLE, serve));

/// The socket of a session that waits for its walls.
pub(super) fn take(namespaces: bool) -> io::Result<UnixStream> {
    let spare = SPARE.lock().take_if(|_| namespaces);
    spare.filter(is_waiting).map_or_else(|| launch(namespaces), Ok)
}

/// Whether a helper that has nothing to say is still there.
pub(super) fn is_waiting(mut socket: &UnixStream) -> bool {
    let heard = socket.set_nonblocking(true).and_then(|()| socket.read(&mut [0]));
    socket.set_nonblocking(false).is_ok() && heard.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

pub(super) fn keep_spare() {
    let mut spare = SPARE.lock();
    *spare = spare.take().or_else(|| launch(true).ok());
}

fn launch(namespaces: bool) -> io::Result<UnixStream> {
    let (mut ours, theirs) = UnixStream::pair()?;
    ours.write_all(&[namespaces.into()])?;
    let order = |requests: &UnixStream| helper::send(requests, &[theirs.as_fd()]);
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
    if fork_for_each(&requests).is_some() {
        session::serve(requests);
    }
}

/// Forks whenever descriptors arrive. In the child, the first has taken the place of `requests`, and this gives the
/// others. The parent returns when pagu hangs up.
pub(super) fn fork_for_each(requests: &UnixStream) -> Option<Vec<OwnedFd>> {
    // SAFETY: the action is valid. It has the kernel reap the children.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
    loop {
        let mut descriptors = helper::receive(requests).ok()?.into_iter();
        // If the fork fails, pagu sees the socket close.
        if let (Some(socket), Ok(None)) = (descriptors.next(), helper::fork()) {
            // SAFETY: the action is valid, and both descriptors are open.
            unsafe {
                libc::signal(libc::SIGCHLD, libc::SIG_DFL);
                libc::dup2(socket.as_raw_fd(), requests.as_raw_fd());
            }
            let _ = rustix::process::setsid();
            return Some(descriptors.collect());
        }
    }
}
