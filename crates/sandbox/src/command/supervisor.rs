//! The helper process that starts one command, answers its calls, and outlives all that it started.
//!
//! pagu sends a [`Plan`] as a line of JSON, and gets a [`Report`] when the shell ends. When pagu's end of the socket
//! closes, for a limit, a cancellation, the end of the workspace or pagu's own death, all that is left is killed.
//! Before that, a byte of 1 makes the command's processes stand still, and a 0 lets them go on.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::OnceLock,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, setsid, wait};
use serde::{Deserialize, Serialize};

use super::selftest::Probe;
use crate::{
    Exit, helper,
    kernel::{self, Brief, Walls},
};

/// With `sandbox = "off"` a command can start a process, through sudo, that the supervisor may not kill.
const PATIENCE: Duration = Duration::from_secs(8);

/// Set once the command's processes are being killed, to the limit that they broke, if any.
static STOPPED: OnceLock<Option<String>> = OnceLock::new();

#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub job: Job,
    pub folder: PathBuf,
    pub variables: Vec<(String, String)>,
    pub brief: Brief,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Job {
    Shell(String),
    Probe(Probe),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub exit: Exit,
    pub stopped: Option<String>,
    /// Whether processes live on.
    pub lingers: bool,
    /// Whether the guard heard of its changes.
    pub was_watched: bool,
}

/// `descriptors` are the command's output and the socket to its guard.
pub(super) fn serve(mut socket: UnixStream, descriptors: Vec<OwnedFd>, walls: Option<Walls>, session: Pid) {
    let Ok([output, guard]) = <[OwnedFd; 2]>::try_from(descriptors) else { return };
    // SAFETY: all three are open.
    unsafe {
        libc::dup2(output.as_raw_fd(), 1);
        libc::dup2(output.as_raw_fd(), 2);
    }
    drop(output);
    let report = supervise(&socket, guard.into(), walls, session).map_err(|error| error.to_string());
    let _ = socket.write_all((serde_json::to_string(&report).unwrap_or_default() + "\n").as_bytes());
    while rustix::io::retry_on_intr(|| wait(WaitOptions::empty())).is_ok() {}
}

fn supervise(socket: &UnixStream, guard: UnixStream, walls: Option<Walls>, session: Pid) -> io::Result<Report> {
    let (mut orders, mut line) = (BufReader::new(socket.try_clone()?), String::new());
    orders.read_line(&mut line)?;
    let plan: Plan = serde_json::from_str(&line)?;
    kernel::adopt_orphans()?;
    let (ours, theirs) = UnixStream::pair()?;
    let Some(command) = helper::fork()? else { become_command(&plan, walls.as_ref(), theirs) };
    drop(theirs);
    let (questions, limits) = (helper::receive(&ours)?.pop(), plan.brief.limits);
    let was_watched = questions.is_some();
    // pagu takes the end of this socket for the end of all the command's processes.
    let (answers, guard) = (guard.try_clone()?, std::mem::ManuallyDrop::new(guard));
    if let Some(questions) = questions {
        std::thread::Builder::new().spawn(move || kernel::answer(questions, walls, plan.brief, answers, session))?;
    }
    std::thread::Builder::new().spawn(move || {
        let started = Instant::now();
        let (mut broken, mut order) = (None, [0]);
        while broken.is_none() {
            match orders.get_ref().set_read_timeout(limits.pause(started)).and_then(|()| orders.read(&mut order)) {
                Ok(1) => kernel::signal_all(command, if order == [1] { Signal::STOP } else { Signal::CONT }),
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                    broken = limits.broken();
                }
                _ => break,
            }
        }
        let _ = STOPPED.set(broken);
        if !cfg!(target_os = "linux") {
            let _ = kill_process_group(command, Signal::KILL);
        }
        // The first thread reaps them, and exits when none is left.
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            kernel::kill_children();
            std::thread::sleep(Duration::from_millis(2));
        }
        helper::exit(0)
    })?;
    let exit = loop {
        if let Some((_, status)) =
            rustix::io::retry_on_intr(|| wait(WaitOptions::empty()))?.filter(|it| it.0 == command)
        {
            let code = Exit::Code(status.exit_status().unwrap_or_default());
            break status.terminating_signal().map_or(code, Exit::Signal);
        }
    };
    if !cfg!(target_os = "linux") {
        // Nothing would find its processes later.
        let _ = kill_process_group(command, Signal::KILL);
    }
    let lingers = loop {
        match wait(if STOPPED.get().is_some() { WaitOptions::empty() } else { WaitOptions::NOHANG }) {
            Ok(Some(_)) | Err(rustix::io::Errno::INTR) => {}
            outcome => break outcome.is_ok(),
        }
    };
    if !lingers {
        let _ = guard.shutdown(std::net::Shutdown::Both);
    }
    Ok(Report { exit, stopped: STOPPED.get().cloned().flatten(), lingers, was_watched })
}

/// Runs in the session, whose children the kernel reaps.
pub(super) fn kill_descendants() {
    let started = Instant::now();
    while wait(WaitOptions::NOHANG).is_ok() && started.elapsed() < PATIENCE {
        kernel::kill_children();
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn become_command(plan: &Plan, walls: Option<&Walls>, mut start: UnixStream) -> ! {
    let confine = || {
        setsid()?;
        std::env::set_current_dir(&plan.folder).map_err(|error| crate::workspace::at(&plan.folder, error))?;
        let unconfined = || Ok(if plan.brief.guarded.is_empty() { None } else { kernel::watch() });
        let questions = walls.map_or_else(unconfined, kernel::confine)?;
        helper::send(&start, questions.as_ref().map(AsFd::as_fd).as_slice())
    };
    if let Err(error) = confine() {
        let _ = start.write_all(error.to_string().as_bytes());
        helper::exit(1);
    }
    match &plan.job {
        Job::Probe(probe) => helper::exit(probe.try_to_escape()),
        Job::Shell(script) => {
            // Models write for bash.
            let (shell, name) = if Path::new("/bin/bash").exists() { ("/bin/bash", "bash") } else { ("/bin/sh", "sh") };
            let mut command = Command::new(shell);
            command.arg0(name).args(["-c", "--", script]).stdin(Stdio::null());
            // Without `SHELL`, bash would look the user up.
            command.env_clear().env("SHELL", shell).envs(plan.variables.clone());
            if let Some(walls) = walls {
                plan.brief.limits.impose(walls.namespaces);
            }
            eprintln!("cannot start {shell}: {}", command.exec());
            helper::exit(127)
        }
    }
}
