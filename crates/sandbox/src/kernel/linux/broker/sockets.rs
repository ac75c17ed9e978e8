//! Connections. Without a network namespace, a command's sockets are tied to the loopback device, so nothing enters or
//! leaves the machine, and they connect only to the session's own servers and to pagu's proxy.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, BufRead, BufReader},
    net::{IpAddr, Ipv4Addr},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

use libc::*;
use rustix::{
    fs::{Mode, OFlags},
    net::{AddressFamily, SocketFlags, SocketType, socket_with},
    process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open},
};

use super::{
    Answer, Broker,
    caller::{Caller, open_exactly},
    checked, fail,
};

/// Answers `socket` for the internet's families. A datagram could be sent to any port, unseen.
pub(super) fn on_loopback([family, kind, protocol, ..]: [u64; 6]) -> io::Result<Answer> {
    let kind = kind as c_int;
    if kind & 0xF != SOCK_STREAM || ![0, IPPROTO_TCP].contains(&(protocol as c_int)) {
        return fail(ENETUNREACH);
    }
    let socket = stream(family as c_int)?;
    rustix::io::ioctl_fionbio(&socket, kind & SOCK_NONBLOCK != 0)?;
    Ok(Answer::Give(socket, kind & SOCK_CLOEXEC != 0))
}

/// Only `CAP_NET_RAW` unties a socket from its device.
fn stream(family: c_int) -> io::Result<OwnedFd> {
    let socket = socket_with(AddressFamily::from_raw(family as u16), SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    if family != AF_UNIX {
        // SAFETY: the call reads these three bytes.
        let tied = unsafe { setsockopt(socket.as_raw_fd(), SOL_SOCKET, SO_BINDTODEVICE, c"lo".as_ptr().cast(), 3) };
        checked(tied.into())?;
    }
    Ok(socket)
}

impl Broker {
    pub(super) fn connect(&mut self, caller: Caller, [number, at, size, ..]: [u64; 6]) -> io::Result<Answer> {
        let mut address = vec![0; (size as u32 as usize).min(size_of::<sockaddr_storage>())];
        caller.read(at, &mut address)?;
        let Some(family) = address.first_chunk().map(|bytes| c_int::from(u16::from_ne_bytes(*bytes))) else {
            return fail(EINVAL);
        };
        let Some(walls) = &self.walls else { return fail(EPERM) };
        let mut held = None;
        match family {
            AF_UNIX if address.get(2).is_some_and(|first| *first != 0) => {
                let written = address[2..].split(|byte| *byte == 0).next().unwrap_or_default();
                let path = self.locate(caller, AT_FDCWD as u64, Path::new(OsStr::from_bytes(written)), true)?.path()?;
                let file = held.insert(open_exactly(&path, OFlags::PATH, Mode::empty())?);
                if !walls.is_writable(&path) {
                    return fail(EACCES);
                }
                address.splice(2.., format!("/proc/self/fd/{}\0", file.as_raw_fd()).bytes());
            }
            _ if walls.namespaces => {}
            AF_INET | AF_INET6 => self.route(family, &mut address)?,
            _ => return fail(EACCES),
        }
        let process =
            Pid::from_raw(caller.fact("status", "Tgid:", 10)?.cast_signed()).ok_or(io::ErrorKind::NotFound)?;
        let theirs = pidfd_open(process, PidfdFlags::empty())
            .and_then(|process| pidfd_getfd(process, number as i32, PidfdGetfdFlags::empty()));
        let flags = caller.fact(&format!("fdinfo/{}", number as i32), "flags:", 8).or_else(|_| fail(EBADF))? as c_int;
        Ok(Answer::Later(Box::new(move || {
            let _held = held;
            let connect = |socket: &OwnedFd| {
                // SAFETY: the call reads only the address, whose length this is.
                checked(unsafe { connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as u32) }.into())
            };
            if let Ok(socket) = theirs {
                return connect(&socket).map(|_| Answer::Done);
            }
            // Docker forbids borrowing a descriptor, so a new socket takes the place of the caller's.
            let socket = stream(family)?;
            let _ = rustix::net::sockopt::set_tcp_nodelay(&socket, true);
            connect(&socket)?;
            rustix::io::ioctl_fionbio(&socket, flags & O_NONBLOCK != 0)?;
            Ok(Answer::Replace(socket, flags & O_CLOEXEC != 0, number as i32))
        })))
    }

    /// Judges an address on the machine's own network, and points it at pagu where pagu answers for its port.
    fn route(&mut self, family: c_int, address: &mut [u8]) -> io::Result<()> {
        let host = match family {
            AF_INET => address.get(4..).and_then(<[u8]>::first_chunk::<4>).map(|bytes| IpAddr::from(*bytes)),
            _ => address.get(8..).and_then(<[u8]>::first_chunk::<16>).map(|bytes| IpAddr::from(*bytes).to_canonical()),
        };
        let Some(host) = host else { return fail(EINVAL) };
        if !host.is_loopback() && !host.is_unspecified() {
            return fail(ENETUNREACH);
        }
        let port = u16::from_be_bytes([address[2], address[3]]);
        let answered = self.brief.ports.iter().find(|(asked, _)| *asked == port && host == Ipv4Addr::LOCALHOST);
        if let Some((_, actual)) = answered {
            address[2..4].copy_from_slice(&actual.to_be_bytes());
            return Ok(());
        }
        let listeners = listeners(port);
        if listeners.iter().any(|inode| !self.own_sockets.contains(inode)) {
            let descriptors = self.family.members().flat_map(|id| fs::read_dir(format!("/proc/{id}/fd"))).flatten();
            let called = descriptors.flatten().flat_map(|entry| fs::read_link(entry.path()));
            self.own_sockets = called
                .filter_map(|it| it.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok())
                .collect();
        }
        let is_own = !listeners.is_empty() && listeners.iter().all(|inode| self.own_sockets.contains(inode));
        if is_own { Ok(()) } else { fail(ECONNREFUSED) }
    }
}

/// The inodes of the sockets that listen on a port. The kernel lists those that listen first.
fn listeners(port: u16) -> Vec<u64> {
    let (ending, mut inodes) = (format!(":{port:04X}"), Vec::new());
    for table in ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open) {
        for line in BufReader::new(table).lines().map_while(Result::ok).skip(1) {
            let [_, local, _, "0A", _, _, _, _, _, inode, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
                break;
            };
            inodes.extend(inode.parse::<u64>().ok().filter(|_| local.ends_with(&ending)));
        }
    }
    inodes
}
