//! Landlock and seccomp, which stand alone, and namespaces around them where the system allows.

mod broker;
mod closes;
mod files;
mod filter;
mod namespaces;
mod offline;
mod processes;

use std::{
    io,
    net::{Ipv4Addr, TcpListener},
    os::fd::OwnedFd,
    path::PathBuf,
};

use rustix::{
    process::{Signal, geteuid, getpid, set_child_subreaper, set_parent_process_death_signal},
    thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_no_new_privs},
};

pub(crate) use self::offline::shut_in;
pub(crate) use self::{
    broker::answer,
    closes::Closes,
    processes::{kill_children, load, signal_all},
};
use super::Walls;

pub(crate) fn this_executable() -> io::Result<PathBuf> {
    // SAFETY: `getauxval` has no preconditions, and `dladdr` only fills in the zeroed structure.
    let loaded_at = |address: *const libc::c_void| unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address, &mut info);
        info.dli_fbase
    };
    // SAFETY: as above.
    let entry = unsafe { libc::getauxval(libc::AT_ENTRY) };
    if loaded_at(entry as *const _) != loaded_at(this_executable as *const _) {
        return Err(io::Error::other("pagu cannot start its helper process from a shared library"));
    }
    // Unlike the file's own path, this still works after an upgrade has replaced the file.
    Ok("/proc/self/exe".into())
}

/// Runs in the session before it knows its workspace.
pub(crate) fn begin(namespaces: bool) -> io::Result<()> {
    let _ = rustix::thread::set_name(c"pagu-helper");
    if namespaces { namespaces::enter().map_err(no_namespaces) } else { Ok(()) }
}

fn no_namespaces(error: io::Error) -> io::Error {
    io::Error::other(format!("no namespaces: {error}"))
}

/// Runs in the session before its first command. Gives a listener for each of the walls' ports.
pub(crate) fn prepare(walls: Option<&Walls>) -> io::Result<Vec<TcpListener>> {
    let mut listeners = Vec::new();
    if let Some(walls) = walls {
        if walls.namespaces {
            namespaces::arrange_mounts(walls).map_err(no_namespaces)?;
        }
        // On the machine's own loopback those ports are taken, and the supervisor leads a command to others.
        for port in &walls.ports {
            listeners.push(TcpListener::bind((Ipv4Addr::LOCALHOST, if walls.namespaces { *port } else { 0 }))?);
        }
        // Root keeps only its power over other users' files, which a project mounted into a container needs.
        let over_files = CapabilitySet::CHOWN | CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER;
        let kept =
            if geteuid().is_root() { capabilities(None)?.permitted & over_files } else { CapabilitySet::empty() };
        set_capabilities(
            None,
            CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
        )?;
        files::restrict_session(walls)?;
    }
    adopt_orphans().map(|()| listeners)
}

pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// Runs in the command's process. Gives the descriptor that the supervisor must [`answer`], if there is one.
pub(crate) fn confine(walls: &Walls) -> io::Result<Option<OwnedFd>> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    files::restrict_command(walls)?;
    let questions = filter::for_command(walls.namespaces, files::version(walls));
    questions.map(Some).map_err(|error| io::Error::other(format!("no seccomp: {error}")))
}

/// The same for a command that is not confined.
pub(crate) fn watch() -> Option<OwnedFd> {
    // Root needs to give up nothing for it.
    filter::for_watching()
        .or_else(|_| set_no_new_privs(true).map_err(Into::into).and_then(|()| filter::for_watching()))
        .ok()
}

pub(crate) fn allow_only_computing() -> io::Result<()> {
    set_no_new_privs(true)?;
    filter::for_parser()
}

fn checked(result: libc::c_long) -> io::Result<libc::c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
