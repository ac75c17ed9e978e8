//! Running this same executable again as a helper process.
//!
//! A helper takes over before `main`, so it works alike in pagu, in a program that embeds pagu and in a test. It
//! starts with one thread, no keys and none of its parent's memory. Its standard input is a socket to its parent.

use std::{
    fs,
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{Command, Stdio},
};

use rustix::{
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
        recvmsg, sendmsg,
    },
    process::{getegid, geteuid, getgid, getuid},
};

const ROLE: &str = "_PAGU_HELPER";
pub(crate) const MAX_DESCRIPTORS: usize = 16;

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

/// What starts the helper for `role`, and this end of its socket.
pub(crate) fn command(role: &str) -> io::Result<(Command, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(crate::kernel::this_executable()?);
    // In a group of its own it survives Ctrl-C, and so lives to clean up.
    command.arg0("pagu-helper").process_group(0).stdin(OwnedFd::from(theirs)).env_clear().env(ROLE, role);
    // An embedding program may not load without these.
    let loader = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"];
    command.envs(loader.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.stdout(Stdio::null()).stderr(Stdio::null());
    Ok((command, ours))
}

pub(crate) fn into_async(socket: UnixStream) -> io::Result<tokio::net::UnixStream> {
    socket.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(socket)
}

/// Sends a zero byte that carries up to [`MAX_DESCRIPTORS`].
pub(crate) fn send(socket: &UnixStream, descriptors: &[BorrowedFd]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() {
        attached.push(SendAncillaryMessage::ScmRights(descriptors));
    }
    rustix::io::retry_on_intr(|| sendmsg(socket, &[IoSlice::new(&[0])], &mut attached, SendFlags::empty()))?;
    Ok(())
}

/// The descriptors from one [`send`]. If the other end wrote text instead, or closed, that is the error.
pub(crate) fn receive(socket: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    match receive_byte(socket)? {
        (Some(0), descriptors) => Ok(descriptors),
        (first, _) => Err(io::Error::other(io::read_to_string(io::Read::chain(first.as_slice(), socket))?)),
    }
}

pub(crate) fn receive_byte(socket: impl AsFd) -> io::Result<(Option<u8>, Vec<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let (mut attached, mut first) = (RecvAncillaryBuffer::new(&mut space), [0]);
    let receive = || recvmsg(&socket, &mut [IoSliceMut::new(&mut first)], &mut attached, RecvFlags::empty());
    let size = rustix::io::retry_on_intr(receive)?.bytes;
    let descriptors: Vec<_> = match attached.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
        _ => Vec::new(),
    };
    descriptors.iter().try_for_each(|descriptor| rustix::io::fcntl_setfd(descriptor, rustix::io::FdFlags::CLOEXEC))?;
    Ok(((size == 1).then_some(first[0]), descriptors))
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
    // SAFETY: `command` made standard input a socket, and nothing else here uses it.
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
