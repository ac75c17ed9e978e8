//! Without namespaces, the supervisor judges the calls that neither Landlock nor a fixed filter can.
//!
//! A call aimed at a process carries its target in a register, so it is judged and let through. A call aimed at a
//! file carries a path that the caller could swap after the check, so the supervisor carries it out itself.

use std::{
    ffi::CStr,
    fs::{self, File},
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::fs::FileExt,
    },
};

use libc::*;
use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps, openat};

use super::{checked, processes};
use crate::kernel::Walls;

#[rustfmt::skip]
pub(super) const ATTRIBUTE_CALLS: &[c_long] = &[
    SYS_fchmod, SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_utimensat,
    #[cfg(target_arch = "x86_64")] SYS_chmod,
    #[cfg(target_arch = "x86_64")] SYS_chown,
    #[cfg(target_arch = "x86_64")] SYS_lchown,
];

/// Answers until the supervisor exits.
pub(crate) fn answer(questions: &OwnedFd, walls: &Walls) {
    loop {
        // SAFETY: all zeros is a valid value, and the one that the kernel demands.
        let mut question: seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request fills in exactly this structure.
        match checked(unsafe { ioctl(questions.as_raw_fd(), SECCOMP_IOCTL_NOTIF_RECV, &mut question) }.into()) {
            Ok(_) => {}
            // The caller was interrupted or killed while it waited.
            Err(error) if matches!(error.raw_os_error(), Some(EINTR | ENOENT)) && is_open(questions) => continue,
            Err(_) => return,
        }
        let (call, arguments) = (c_long::from(question.data.nr), question.data.args);
        let verdict = match ATTRIBUTE_CALLS.contains(&call) {
            true => Caller(question.pid).change_attribute(call, arguments, walls).map(|()| 0),
            false => judge_target(call, arguments).map(|()| SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        };
        let error = verdict.as_ref().map_or_else(|error| -error.raw_os_error().unwrap_or(EPERM), |_| 0);
        let reply = seccomp_notif_resp { id: question.id, val: 0, error, flags: verdict.unwrap_or(0) };
        // SAFETY: the request reads exactly this structure. It fails harmlessly if the caller is gone.
        unsafe { ioctl(questions.as_raw_fd(), SECCOMP_IOCTL_NOTIF_SEND, &reply) };
    }
}

/// Whether any process is left that could ask.
fn is_open(questions: &OwnedFd) -> bool {
    use rustix::event::{PollFd, PollFlags, poll};
    let mut polled = [PollFd::new(questions, PollFlags::IN)];
    poll(&mut polled, Some(&Timespec::default())).is_err() || !polled[0].revents().contains(PollFlags::HUP)
}

#[allow(non_upper_case_globals)]
fn judge_target(call: c_long, arguments: [u64; 6]) -> io::Result<()> {
    const IOPRIO_WHO_PROCESS: i32 = 1;
    let [first, second, third, ..] = arguments.map(|argument| argument as i32);
    let target = match call {
        SYS_setpriority if first == PRIO_PROCESS as i32 => second,
        SYS_ioprio_set if first == IOPRIO_WHO_PROCESS => second,
        SYS_setpriority | SYS_ioprio_set => -1,
        SYS_fcntl => third,
        _ => first,
    };
    let is_ours = match target {
        0 => Some(true),
        -1 => Some(false),
        ..0 => processes::group_is_ours(target.wrapping_neg()),
        _ => processes::is_ours(target),
    };
    match is_ours {
        Some(true) => Ok(()),
        Some(false) => Err(io::Error::from_raw_os_error(EPERM)),
        None => Err(io::Error::from_raw_os_error(ESRCH)),
    }
}

enum Change {
    Mode(u64),
    Owner(u64, u64),
    /// The address of two times, or 0 for now.
    Times(u64),
}

struct Caller(u32);

impl Caller {
    #[allow(non_upper_case_globals)]
    fn change_attribute(&self, call: c_long, [a, b, c, d, e, _]: [u64; 6], walls: &Walls) -> io::Result<()> {
        let (file, change) = match call {
            SYS_fchmod => (self.descriptor(a)?, Change::Mode(b)),
            SYS_fchmodat => (self.open(a, b, 0)?, Change::Mode(c)),
            SYS_fchown => (self.descriptor(a)?, Change::Owner(b, c)),
            SYS_fchownat => (self.open(a, b, e)?, Change::Owner(c, d)),
            SYS_utimensat if b == 0 => (self.descriptor(a)?, Change::Times(c)),
            SYS_utimensat => (self.open(a, b, d)?, Change::Times(c)),
            #[cfg(target_arch = "x86_64")]
            SYS_chmod => (self.open(AT_FDCWD as u64, a, 0)?, Change::Mode(b)),
            #[cfg(target_arch = "x86_64")]
            SYS_chown => (self.open(AT_FDCWD as u64, a, 0)?, Change::Owner(b, c)),
            #[cfg(target_arch = "x86_64")]
            SYS_lchown => (self.open(AT_FDCWD as u64, a, AT_SYMLINK_NOFOLLOW as u64)?, Change::Owner(b, c)),
            _ => return Err(io::Error::from_raw_os_error(ENOSYS)),
        };
        let handle = format!("/proc/self/fd/{}", file.as_raw_fd());
        let path = fs::read_link(&handle)?;
        if !walls.writable().any(|folder| path.starts_with(folder)) {
            return Err(io::Error::from_raw_os_error(EPERM));
        }
        match change {
            Change::Mode(mode) => Ok(rustix::fs::chmod(handle, Mode::from_bits_truncate(mode as u32))?),
            Change::Owner(user, group) => std::os::unix::fs::chown(handle, Some(user as u32), Some(group as u32)),
            Change::Times(address) => Ok(rustix::fs::utimensat(CWD, handle, &self.times(address)?, AtFlags::empty())?),
        }
    }

    fn descriptor(&self, number: u64) -> io::Result<OwnedFd> {
        let name = if number as i32 == AT_FDCWD { "cwd".into() } else { format!("fd/{}", number as i32) };
        let opened = openat(CWD, format!("/proc/{}/{name}", self.0), OFlags::PATH, Mode::empty());
        opened.map_err(|_| io::Error::from_raw_os_error(EBADF))
    }

    fn open(&self, folder: u64, path_address: u64, flags: u64) -> io::Result<OwnedFd> {
        let mut bytes = [0; PATH_MAX as usize];
        let size = self.memory()?.read_at(&mut bytes, path_address)?;
        let path =
            CStr::from_bytes_until_nul(&bytes[..size]).map_err(|_| io::Error::from_raw_os_error(ENAMETOOLONG))?;
        let has = |flag: c_int| flags as c_int & flag != 0;
        let how = if has(AT_SYMLINK_NOFOLLOW) { OFlags::PATH | OFlags::NOFOLLOW } else { OFlags::PATH };
        let open = |from: &dyn std::os::fd::AsFd, path: &[u8]| Ok(openat(from, path, how, Mode::empty())?);
        match path.to_bytes() {
            [] if has(AT_EMPTY_PATH) => self.descriptor(folder),
            // The C library names a descriptor this way, and means the caller's.
            path if let Some(rest) = path.strip_prefix(b"/proc/self/") => {
                open(&CWD, &[format!("/proc/{}/", self.0).as_bytes(), rest].concat())
            }
            path @ [b'/', ..] => open(&CWD, path),
            path => open(&self.descriptor(folder)?, path),
        }
    }

    fn times(&self, address: u64) -> io::Result<Timestamps> {
        let mut words = [0, UTIME_NOW, 0, UTIME_NOW].map(i64::to_ne_bytes);
        if address != 0 {
            self.memory()?.read_exact_at(words.as_flattened_mut(), address)?;
        }
        let time =
            |at: usize| Timespec { tv_sec: i64::from_ne_bytes(words[at]), tv_nsec: i64::from_ne_bytes(words[at + 1]) };
        Ok(Timestamps { last_access: time(0), last_modification: time(2) })
    }

    fn memory(&self) -> io::Result<File> {
        File::open(format!("/proc/{}/mem", self.0))
    }
}
