//! The supervisor's descendants. It adopts their orphans, so none can leave the family by forking or `setsid`.

use std::{
    collections::{HashMap, HashSet},
    fs,
};

use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group};

const MOST_SWEEPS: usize = 16;

struct Process {
    id: Pid,
    parent: Option<Pid>,
    group: Option<Pid>,
    terminal: i32,
}

impl Process {
    fn find(id: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        // The name comes first, in brackets, and may hold anything.
        let after_name = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let mut numbers = after_name.split_whitespace().skip(1).map(|it| it.parse::<i32>().unwrap_or_default().max(0));
        let (parent, group) = (Pid::from_raw(numbers.next()?), Pid::from_raw(numbers.next()?));
        Some(Self { id: Pid::from_raw(id)?, parent, group, terminal: numbers.nth(1)? })
    }

    fn all() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::find(entry.file_name().to_str()?.parse().ok()?))
    }
}

/// The processes of a session's commands. The session's own children are their supervisors, and do not belong.
pub(super) struct Family(pub Pid);

impl Family {
    /// `None` if there is no such process or thread.
    pub fn has(&self, id: i32) -> Option<bool> {
        let mut process = Process::find(id)?;
        loop {
            match process.parent {
                None => return Some(false),
                Some(parent) if parent == self.0 => return Some(process.id.as_raw_pid() != id),
                // If the parent has just died, its child has a new one.
                Some(parent) => {
                    let adopted = || Process::find(process.id.as_raw_pid()).filter(|it| it.parent != process.parent);
                    let Some(next) = Process::find(parent.as_raw_pid()).or_else(adopted) else { return Some(false) };
                    process = next;
                }
            }
        }
    }

    /// A group cannot span the `setsid` that a command starts with, so one member speaks for all.
    pub fn has_group(&self, group: i32) -> Option<bool> {
        let mut members = Process::all().filter(|process| process.group.is_some_and(|id| id.as_raw_pid() == group));
        members.find_map(|member| self.has(member.id.as_raw_pid()))
    }

    pub fn members(&self) -> impl Iterator<Item = Pid> {
        descendants(self.0).into_iter()
    }

    /// The number in `/dev/pts` of the terminal that controls a process.
    pub fn terminal(&self, id: i32) -> Option<i32> {
        const PSEUDO_TERMINALS: u32 = 136;
        let device = Process::find(id)?.terminal as u64;
        (rustix::fs::major(device) == PSEUDO_TERMINALS).then(|| rustix::fs::minor(device).cast_signed())
    }
}

fn descendants(of: Pid) -> Vec<Pid> {
    let mut children = HashMap::<_, Vec<_>>::new();
    Process::all().for_each(|process| children.entry(process.parent).or_default().push(process.id));
    let (mut ahead, mut found) = (vec![of], Vec::new());
    while let Some(id) = ahead.pop() {
        let next = children.remove(&Some(id)).unwrap_or_default();
        found.extend(&next);
        ahead.extend(next);
    }
    found
}

/// The threads of all descendants, and the bytes of memory that they hold and no file backs.
pub(crate) fn load() -> (u64, u64) {
    let (mut threads, mut kilobytes) = (0, 0);
    for id in descendants(getpid()) {
        let status = fs::read(format!("/proc/{id}/status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let number = |key: &str| {
            let line = status.lines().find_map(|line| line.strip_prefix(key));
            line.and_then(|rest| rest.split_whitespace().next()?.parse::<u64>().ok()).unwrap_or_default()
        };
        threads += number("Threads:");
        kilobytes += number("RssAnon:") + number("RssShmem:") + number("VmSwap:");
    }
    (threads, kilobytes << 10)
}

/// Their own children are then adopted, and die in the next round.
pub(crate) fn kill_children() {
    // The first process of a namespace reaches all the others in it at once, and nothing outside it.
    if getpid() == Pid::INIT {
        // SAFETY: it has no preconditions.
        unsafe { libc::kill(-1, libc::SIGKILL) };
    }
    for child in Process::all().filter(|process| process.parent == Some(getpid())) {
        // A group dies at once, so forking fast does not save it.
        if let Some(group) = child.group.filter(|group| *group != Pid::INIT && *group != getpid()) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        let _ = kill_process(child.id, Signal::KILL);
    }
}

/// Goes on until it finds no new process, since one may have forked meanwhile.
pub(crate) fn signal_all(_command: Pid, signal: Signal) {
    let mut reached = HashSet::new();
    for _ in 0..MOST_SWEEPS {
        let new = Vec::from_iter(descendants(getpid()).into_iter().filter(|id| reached.insert(*id)));
        if new.is_empty() {
            break;
        }
        for id in new {
            let _ = kill_process(id, signal);
        }
    }
}
