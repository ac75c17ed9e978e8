//! A session's own processes, network and mounts.

use std::{
    fs, io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

use rustix::{
    fs::CWD,
    mount::{
        MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change, move_mount, open_tree,
    },
    net::{AddressFamily, SocketType, socket},
    process::{Signal, WaitOptions, getegid, geteuid, set_parent_process_death_signal, wait},
    thread::{UnshareFlags, unshare_unsafe},
};

use super::checked;
use crate::{helper, kernel::Walls, reach::Access, workspace::at};

/// Returns in a child, the first process of the new namespaces. The caller's process only waits for it.
pub(super) fn enter() -> io::Result<()> {
    let (user, group) = (geteuid(), getegid());
    let unshare = |more| {
        let flags = UnshareFlags::NEWPID | UnshareFlags::NEWNET | UnshareFlags::NEWIPC;
        // SAFETY: the table of descriptors stays shared.
        unsafe { unshare_unsafe(flags | more) }
    };
    // In a user namespace root would lose sight of who owns other users' files.
    if !user.is_root() || unshare(UnshareFlags::empty()).is_err() {
        unshare(UnshareFlags::NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw()))?;
        fs::write("/proc/self/gid_map", format!("{0} {0} 1", group.as_raw()))?;
    }
    if helper::fork()?.is_some() {
        let _ = rustix::io::retry_on_intr(|| wait(WaitOptions::empty()));
        helper::exit(0);
    }
    set_parent_process_death_signal(Some(Signal::KILL))?;
    raise_loopback()
}

/// Everything becomes read-only, which also guards modes and times, but for what is granted as writable.
pub(super) fn arrange_mounts(walls: &Walls) -> io::Result<()> {
    // Only now, so that the command sees the mounts of today and an idle session holds no drive.
    // SAFETY: the table of descriptors stays shared.
    unsafe { unshare_unsafe(UnshareFlags::NEWNS) }?;
    mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)?;
    let granted = walls.grants.iter().filter(|(_, access)| *access == Access::Write).map(|(path, _)| path);
    let mut writable: Vec<_> = granted.chain(&walls.private).map(|path| (path.as_path(), path.as_path())).collect();
    writable.extend(walls.tmp.as_deref().map(|tmp| (Path::new("/tmp"), tmp)));
    writable.sort();
    // Within one mount, a file can be renamed from any folder to any other.
    writable.dedup_by(|(inner, _), (outer, _)| inner.starts_with(outer));
    let copy = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    let copies =
        writable.iter().map(|(_, source)| open_tree(CWD, *source, copy).map_err(|error| at(source, error.into())));
    let copies: Vec<OwnedFd> = copies.collect::<io::Result<_>>()?;
    make_read_only(Path::new("/"))?;
    for ((target, _), copy) in writable.iter().zip(copies) {
        move_mount(copy, "", CWD, *target, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
    }
    let plain = MountFlags::NOSUID | MountFlags::NOEXEC;
    mount("proc", "/proc", "proc", plain | MountFlags::NODEV | MountFlags::RDONLY, None)?;
    // Landlock will open these to the command, so the host's must not show through.
    for (target, kind, options) in [("/dev/shm", "tmpfs", c"size=1g"), ("/dev/pts", "devpts", c"ptmxmode=0666")] {
        if (target != "/dev/shm" || walls.has_own_shm()) && Path::new(target).exists() {
            mount(kind, target, kind, plain, options)?;
        }
    }
    Ok(())
}

fn make_read_only(path: &Path) -> io::Result<()> {
    let path = std::ffi::CString::new(path.as_os_str().as_bytes())?;
    let change = libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (from, how) = (libc::AT_FDCWD, libc::AT_RECURSIVE);
    // SAFETY: the path and the structure outlive the call, and the size is the structure's.
    checked(unsafe {
        libc::syscall(libc::SYS_mount_setattr, from, path.as_ptr(), how, &change, size_of_val(&change))
    })?;
    Ok(())
}

fn raise_loopback() -> io::Result<()> {
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeros is a valid request.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as i16;
    // SAFETY: the call reads exactly this structure.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }.into()).map(drop)
}
