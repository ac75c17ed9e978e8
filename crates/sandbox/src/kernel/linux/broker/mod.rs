//! The supervisor answers the calls that neither Landlock nor a fixed filter can judge, with namespaces and without.
//!
//! A call aimed at a process carries its target in a register, so it is judged and let through. A path or an address
//! lies in memory, where the caller could swap it after the check, so the supervisor carries that call out itself.

mod caller;
mod files;
mod sockets;

use std::{
    collections::HashSet,
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::net::UnixStream,
    },
    sync::Arc,
};

use libc::*;
use rustix::process::Pid;

use self::caller::Caller;
pub(super) use self::files::{FILE_CALLS, OPEN_CALLS};
use super::{checked, processes::Family};
use crate::kernel::{Brief, Walls};

const SYNC_WAKE_UP: c_ulong = 1;

struct Broker {
    /// Absent where the sandbox is off, and calls are only reported.
    walls: Option<Walls>,
    brief: Brief,
    guard: UnixStream,
    family: Family,
    /// The inodes of sockets that the family was seen to hold.
    own_sockets: HashSet<u64>,
}

enum Answer {
    /// The kernel makes the call, under the command's own Landlock.
    Proceed,
    Done,
    /// The call gives this descriptor. The flag closes it on `exec`.
    Give(OwnedFd, bool),
    /// The same, in place of one that the caller has.
    Replace(OwnedFd, bool, i32),
    /// It may block, so it gets a thread.
    Later(Box<dyn FnOnce() -> io::Result<Answer> + Send>),
}

/// Answers until no process is left that could ask.
pub(crate) fn answer(questions: OwnedFd, walls: Option<Walls>, brief: Brief, guard: UnixStream, session: Pid) {
    // Each new file gets the mask of the process that asked for it.
    rustix::process::umask(rustix::fs::Mode::empty());
    // SAFETY: the request reads no memory. From Linux 6.6 it hands the processor straight over, in both directions.
    unsafe { ioctl(questions.as_raw_fd(), SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
    let mut broker = Broker { walls, brief, guard, family: Family(session), own_sockets: HashSet::new() };
    let questions = Arc::new(questions);
    loop {
        // SAFETY: all zeros is a valid value, and the one that the kernel demands.
        let mut question: seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request fills in exactly this structure.
        match checked(unsafe { ioctl(questions.as_raw_fd(), SECCOMP_IOCTL_NOTIF_RECV, &mut question) }.into()) {
            Ok(_) => {}
            // The caller was interrupted or killed while it waited.
            Err(error) if matches!(error.raw_os_error(), Some(EINTR | ENOENT)) && is_open(&questions) => continue,
            Err(_) => return,
        }
        let answer = broker.judge(Caller(question.pid), question.data.nr.into(), question.data.args);
        reply(&questions, question.id, answer);
    }
}

impl Broker {
    #[allow(non_upper_case_globals)]
    fn judge(&mut self, caller: Caller, call: c_long, arguments: [u64; 6]) -> io::Result<Answer> {
        match call {
            _ if self.walls.is_none() => self.file_call(caller, call, arguments).or(Ok(Answer::Proceed)),
            SYS_socket => sockets::on_loopback(arguments),
            SYS_connect => self.connect(caller, arguments),
            _ if FILE_CALLS.contains(&call) || OPEN_CALLS.iter().any(|(open, _)| *open == call) => {
                self.file_call(caller, call, arguments)
            }
            _ => self.process_call(call, arguments),
        }
    }

    #[allow(non_upper_case_globals)]
    fn process_call(&self, call: c_long, arguments: [u64; 6]) -> io::Result<Answer> {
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
            ..0 => self.family.has_group(target.wrapping_neg()),
            _ => self.family.has(target),
        };
        match is_ours {
            Some(true) => Ok(Answer::Proceed),
            Some(false) => fail(EPERM),
            None => fail(ESRCH),
        }
    }
}

fn reply(questions: &Arc<OwnedFd>, id: u64, answer: io::Result<Answer>) {
    let add = |file: &OwnedFd, closes: bool, flags: c_ulong, number: i32| {
        let (srcfd, newfd_flags) = (file.as_raw_fd() as u32, if closes { O_CLOEXEC as u32 } else { 0 });
        let request = seccomp_notif_addfd { id, flags: flags as u32, srcfd, newfd: number as u32, newfd_flags };
        // SAFETY: the request reads exactly this structure.
        checked(unsafe { ioctl(questions.as_raw_fd(), SECCOMP_IOCTL_NOTIF_ADDFD, &request) }.into())
    };
    let outcome = match answer {
        Ok(Answer::Proceed) => Ok((0, SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32)),
        Ok(Answer::Done) => Ok((0, 0)),
        Ok(Answer::Give(file, closes)) => match add(&file, closes, SECCOMP_ADDFD_FLAG_SEND, 0) {
            Ok(_) => return,
            // Linux 5.13 takes two steps.
            Err(error) if error.raw_os_error() == Some(EINVAL) => add(&file, closes, 0, 0).map(|number| (number, 0)),
            Err(error) => Err(error),
        },
        Ok(Answer::Replace(file, closes, old)) => add(&file, closes, SECCOMP_ADDFD_FLAG_SETFD, old).map(|_| (0, 0)),
        Ok(Answer::Later(work)) => {
            let questions = questions.clone();
            let Err(error) = std::thread::Builder::new().spawn(move || reply(&questions, id, work())) else { return };
            Err(error)
        }
        Err(error) => Err(error),
    };
    let error = outcome.as_ref().map_or_else(|error| -error.raw_os_error().unwrap_or(EPERM), |_| 0);
    let (val, flags) = outcome.unwrap_or_default();
    // SAFETY: the request reads exactly this structure. It fails harmlessly if the caller is gone.
    unsafe { ioctl(questions.as_raw_fd(), SECCOMP_IOCTL_NOTIF_SEND, &seccomp_notif_resp { id, val, error, flags }) };
}

/// Whether any process is left that could ask.
fn is_open(questions: &OwnedFd) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let mut polled = [PollFd::new(questions, PollFlags::IN)];
    poll(&mut polled, Some(&Timespec::default())).is_err() || !polled[0].revents().contains(PollFlags::HUP)
}

fn fail<T>(errno: c_int) -> io::Result<T> {
    Err(io::Error::from_raw_os_error(errno))
}
