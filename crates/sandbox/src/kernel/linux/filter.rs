//! seccomp: the system calls that Landlock does not cover.
//!
//! The program is assembled here because seccompiler cannot refer a call to a supervisor, and allows one verdict a
//! filter.

use std::{
    io,
    os::fd::{FromRawFd, OwnedFd},
};

use landlock::ABI;
use libc::*;

use super::{broker, checked};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xC000_003E;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xC000_00B7;
/// `mseal`. Later calls look missing until someone has judged them, and programs fall back to older ones.
const NEWEST_CALL: u32 = 462;
const FIOSETOWN: u32 = 0x8901;
const SIOCSPGRP: u32 = 0x8902;
const F_SETOWN_EX: u32 = 15;
const FS_IOC_FSSETXATTR: u32 = 0x401C_5820;

const ALLOW: u32 = SECCOMP_RET_ALLOW;
const ASK: u32 = SECCOMP_RET_USER_NOTIF;

const fn fail(errno: c_int) -> u32 {
    SECCOMP_RET_ERRNO | errno as u32
}

/// Gives the descriptor on which the supervisor hears the calls that it must judge.
pub(super) fn for_command(namespaces: bool, landlock: ABI) -> io::Result<OwnedFd> {
    let mut filter = Filter::new(fail(ENOSYS));
    // io_uring works around this filter, and the flags of `clone3` and `openat2` are out of its sight.
    filter.calls(&[SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register], fail(ENOSYS));
    filter.calls(&[SYS_clone3, SYS_openat2], fail(ENOSYS));
    filter.calls(&[SYS_keyctl, SYS_add_key, SYS_request_key, SYS_syslog, SYS_setns], fail(EPERM));
    filter.calls(&[SYS_bpf, SYS_perf_event_open, SYS_userfaultfd, SYS_fanotify_init], fail(EPERM));
    for call in [SYS_clone, SYS_unshare] {
        filter.when_bits(call, 0, CLONE_NEWUSER, CLONE_NEWUSER, fail(EPERM));
    }
    filter.when(SYS_ioctl, 1, &[TIOCSTI as u32, TIOCLINUX as u32], fail(EPERM));
    // The supervisor could no longer read the paths of such a process, which cannot dump its core here anyway.
    filter.when(SYS_prctl, 0, &[PR_SET_DUMPABLE as u32], fail(0));
    sockets(&mut filter, namespaces);
    files(&mut filter, landlock);
    other_processes(&mut filter, namespaces);
    filter.listen()
}

/// With the sandbox off, the supervisor only hears of changes to files.
pub(super) fn for_watching() -> io::Result<OwnedFd> {
    let mut filter = Filter::new(ALLOW);
    for (call, flags) in broker::OPEN_CALLS {
        filter.when_bits(*call, *flags, O_WRONLY | O_RDWR | O_CREAT | O_TRUNC, 0, ALLOW);
        filter.calls(&[*call], ASK);
    }
    filter.calls(broker::FILE_CALLS, ASK);
    filter.listen()
}

/// Chromium listens on a socket in its own folder, and watches the network's state. It needs to connect to nothing.
pub(super) fn for_browser() -> io::Result<()> {
    let mut filter = Filter::new(fail(ENOSYS));
    filter.calls(&[SYS_io_uring_setup], fail(ENOSYS));
    filter.when(SYS_socket, 0, &[AF_UNIX as u32, AF_NETLINK as u32], ALLOW);
    filter.calls(&[SYS_socket, SYS_connect], fail(ENETUNREACH));
    filter.calls(&[SYS_keyctl, SYS_add_key, SYS_request_key, SYS_bpf, SYS_perf_event_open], fail(EPERM));
    filter.install(ALLOW, 0).map(drop)
}

pub(super) fn for_parser() -> io::Result<()> {
    let mut filter = Filter::new(fail(ENOSYS));
    filter.calls(&[SYS_brk, SYS_mmap, SYS_mremap, SYS_munmap, SYS_madvise, SYS_mprotect, SYS_futex], ALLOW);
    filter.calls(&[SYS_write, SYS_sendto, SYS_getrandom, SYS_clock_gettime, SYS_exit_group], ALLOW);
    filter.install(fail(EPERM), 0).map(drop)
}

fn sockets(filter: &mut Filter, namespaces: bool) {
    filter.when(SYS_socket, 0, &[AF_INET as u32, AF_INET6 as u32], if namespaces { ALLOW } else { ASK });
    if namespaces {
        filter.when(SYS_socket, 0, &[AF_NETLINK as u32], ALLOW);
    }
    // A socket with a path ignores network namespaces, and one for datagrams reaches it without `connect`.
    for call in [SYS_socket, SYS_socketpair] {
        for kind in [SOCK_STREAM, SOCK_SEQPACKET] {
            filter.when_both(call, (0, -1, AF_UNIX), (1, 0xF, kind), ALLOW);
        }
        filter.calls(&[call], fail(EACCES));
    }
    filter.calls(&[SYS_connect], ASK);
    // So does this flag.
    for (call, flags) in [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)] {
        filter.when_bits(call, flags, MSG_FASTOPEN, MSG_FASTOPEN, fail(EOPNOTSUPP));
    }
}

fn files(filter: &mut Filter, landlock: ABI) {
    for &(call, flags) in broker::OPEN_CALLS {
        // Before version 3, Landlock lets a file be emptied without being opened for writing.
        for mode in [O_RDONLY, O_RDWR | O_WRONLY].into_iter().filter(|_| landlock < ABI::V3) {
            filter.when_bits(call, flags, O_RDWR | O_WRONLY | O_TRUNC, mode | O_TRUNC, fail(EACCES));
        }
        // Neither of these reads or changes a file.
        filter.when_bits(call, flags, O_PATH, O_PATH, ALLOW);
        filter.when_bits(call, flags, O_TMPFILE | O_CREAT, O_DIRECTORY, ALLOW);
        filter.calls(&[call], ASK);
    }
    filter.calls(broker::FILE_CALLS, ASK);
    filter.calls(&[SYS_fchmodat2], fail(ENOSYS));
    #[cfg(target_arch = "x86_64")]
    filter.calls(&[SYS_utime, SYS_utimes, SYS_futimesat], fail(ENOSYS));
    filter.calls(&[SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr], fail(EOPNOTSUPP));
    filter.calls(&[SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr], fail(EOPNOTSUPP));
    filter.when(SYS_ioctl, 1, &[FS_IOC_SETFLAGS as u32, FS_IOC_FSSETXATTR], fail(EOPNOTSUPP));
}

/// A command may signal what earlier commands left running, but not the supervisors.
fn other_processes(filter: &mut Filter, namespaces: bool) {
    if !namespaces {
        filter.calls(&[SYS_shmget, SYS_shmat, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop], fail(EPERM));
        filter.calls(&[SYS_semctl, SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl], fail(EPERM));
        filter.calls(&[SYS_mq_open, SYS_mq_unlink], fail(EPERM));
    }
    filter.when(SYS_prlimit64, 0, &[0], ALLOW);
    filter.calls(&[SYS_prlimit64, SYS_setpriority, SYS_ioprio_set], ASK);
    filter.calls(&[SYS_sched_setaffinity, SYS_sched_setattr, SYS_sched_setparam, SYS_sched_setscheduler], ASK);
    filter.calls(&[SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo], ASK);
    filter.calls(&[SYS_pidfd_send_signal], fail(ENOSYS));
    // The owner of a descriptor is sent signals.
    filter.when(SYS_fcntl, 1, &[F_SETOWN as u32], ASK);
    filter.when(SYS_fcntl, 1, &[F_SETOWN_EX], fail(EPERM));
    filter.when(SYS_ioctl, 1, &[FIOSETOWN, SIOCSPGRP], fail(EPERM));
}

/// A BPF program in which the first rule that matches decides. Between rules it holds the number of the call.
struct Filter(Vec<sock_filter>);

impl Filter {
    const NUMBER_AT: u32 = 0;
    const ARCHITECTURE_AT: u32 = 4;
    const ARGUMENTS_AT: u32 = 16;

    /// `unknown` is the verdict on the calls of another architecture or a newer kernel.
    fn new(unknown: u32) -> Self {
        let mut filter = Self(Vec::new());
        filter.load(Self::ARCHITECTURE_AT).push(BPF_JMP | BPF_JEQ, ARCHITECTURE, 1, 0).give(unknown);
        filter.load(Self::NUMBER_AT).push(BPF_JMP | BPF_JGT, NEWEST_CALL, 0, 1).give(unknown);
        filter
    }

    fn calls(&mut self, calls: &[c_long], verdict: u32) {
        for call in calls {
            self.unless_equal_skip(*call as u32, 1).give(verdict);
        }
    }

    fn when(&mut self, call: c_long, argument: u32, values: &[u32], verdict: u32) {
        for value in values {
            self.when_bits(call, argument, -1, value.cast_signed(), verdict);
        }
    }

    /// Looks at the low half of the argument, as the kernel does for all that are judged here.
    fn when_bits(&mut self, call: c_long, argument: u32, mask: c_int, bits: c_int, verdict: u32) {
        self.unless_equal_skip(call as u32, 5).load(Self::ARGUMENTS_AT + 8 * argument);
        self.push(BPF_ALU | BPF_AND, mask.cast_unsigned(), 0, 0).unless_equal_skip(bits.cast_unsigned(), 1);
        self.give(verdict).load(Self::NUMBER_AT);
    }

    /// Each test is an argument, a mask and the bits that it must leave.
    fn when_both(&mut self, call: c_long, first: (u32, c_int, c_int), second: (u32, c_int, c_int), verdict: u32) {
        self.unless_equal_skip(call as u32, 8);
        for ((argument, mask, bits), rest) in [(first, 4), (second, 1)] {
            self.load(Self::ARGUMENTS_AT + 8 * argument).push(BPF_ALU | BPF_AND, mask.cast_unsigned(), 0, 0);
            self.unless_equal_skip(bits.cast_unsigned(), rest);
        }
        self.give(verdict).load(Self::NUMBER_AT);
    }

    /// From Linux 5.19, a signal does not interrupt a call that the supervisor has begun to carry out.
    fn listen(self) -> io::Result<OwnedFd> {
        let install = |more| Self(self.0.clone()).install(ALLOW, SECCOMP_FILTER_FLAG_NEW_LISTENER | more);
        let questions = install(SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))?;
        // SAFETY: with that flag the call returns a new descriptor.
        Ok(unsafe { OwnedFd::from_raw_fd(questions as i32) })
    }

    fn install(mut self, otherwise: u32, flags: c_ulong) -> io::Result<c_long> {
        self.give(otherwise);
        let program = sock_fprog { len: self.0.len() as u16, filter: self.0.as_mut_ptr() };
        // SAFETY: the program outlives the call, which copies it.
        checked(unsafe { syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) })
    }

    fn load(&mut self, offset: u32) -> &mut Self {
        self.push(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0)
    }

    fn unless_equal_skip(&mut self, value: u32, instructions: u8) -> &mut Self {
        self.push(BPF_JMP | BPF_JEQ, value, 0, instructions)
    }

    fn give(&mut self, verdict: u32) -> &mut Self {
        self.push(BPF_RET, verdict, 0, 0)
    }

    fn push(&mut self, code: u32, k: u32, jt: u8, jf: u8) -> &mut Self {
        self.0.push(sock_filter { code: code as u16, jt, jf, k });
        self
    }
}
