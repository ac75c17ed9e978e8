//! The helper process that starts one command, outlives it, and kills all that it started.
//!
//! pagu sends a [`Plan`] as a line of JSON and gets a [`Report`] back. When pagu's end of the socket closes, for a
//! time limit, a cancellation or pagu's own death, the command is killed.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    os::{
        fd::AsFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, setsid, wait};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};

use super::{OnOutput, capture::Capture, launcher, planted::Vacancy, selftest::Probe};
use crate::{
    Exit, Finished, helper,
    kernel::{self, Walls},
};

/// Only a process stuck in the kernel takes this long to die.
const TIME_TO_DIE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub job: Job,
    pub folder: PathBuf,
    pub variables: Vec<(String, String)>,
    pub walls: Option<Walls>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Job {
    Shell(String),
    Probe(Probe),
}

#[derive(Serialize, Deserialize)]
struct Report {
    exit: Exit,
    notes: Vec<String>,
}

impl Plan {
    pub async fn run(&self, timeout: Duration) -> io::Result<Finished> {
        self.follow(timeout, &|_| {}).await
    }

    pub async fn follow(&self, timeout: Duration, on_output: OnOutput<'_>) -> io::Result<Finished> {
        let (their_output, mut output) = tokio::net::unix::pipe::pipe()?;
        let mut socket = helper::into_async(launcher::launch(their_output.into_blocking_fd()?)?)?;
        let (reports, mut orders) = socket.split();
        orders.write_all((serde_json::to_string(self)? + "\n").as_bytes()).await?;

        let (mut capture, mut buffer) = (Capture::default(), vec![0; 64 * 1024]);
        let mut hear = |bytes: &[u8]| {
            capture.push(bytes);
            on_output(bytes);
        };
        let (mut reports, mut timed_out) = (tokio::io::BufReader::new(reports).lines(), false);
        let mut deadline = std::pin::pin!(tokio::time::sleep(timeout));
        let report = loop {
            tokio::select! {
                report = reports.next_line() => break report?,
                read = output.read(&mut buffer) => match read? {
                    0 => break reports.next_line().await?,
                    size => hear(&buffer[..size]),
                },
                () = &mut deadline => {
                    if std::mem::replace(&mut timed_out, true) {
                        break None;
                    }
                    // The supervisor may have just finished.
                    let _ = orders.shutdown().await;
                    deadline.set(tokio::time::sleep(TIME_TO_DIE));
                }
            }
        };
        // Every writer is dead, so what is left fits in the pipe. Not waiting for its end saves the time that the
        // kernel takes to dismantle the namespaces.
        for _ in 0..16 {
            let Ok(size @ 1..) = rustix::io::read(&output, &mut buffer[..]) else { break };
            hear(&buffer[..size]);
        }
        let output = capture.into_text();
        let Report { exit, notes } = match report {
            Some(report) => serde_json::from_str::<Result<Report, String>>(&report)?.map_err(io::Error::other)?,
            None if timed_out => Report { exit: Exit::TimedOut, notes: Vec::new() },
            None => return Err(io::Error::other(format!("the process that watches the command died. {output}"))),
        };
        Ok(Finished { exit: if timed_out { Exit::TimedOut } else { exit }, output, notes })
    }
}

pub(super) fn serve(mut socket: UnixStream) {
    let report = supervise(&socket).map_err(|error| error.to_string());
    let _ = socket.write_all((serde_json::to_string(&report).unwrap_or_default() + "\n").as_bytes());
}

fn supervise(socket: &UnixStream) -> io::Result<Report> {
    let mut line = String::new();
    BufReader::new(socket).read_line(&mut line)?;
    let plan: Plan = serde_json::from_str(&line)?;
    kernel::prepare(plan.walls.as_ref())?;
    let vacancies: Vec<_> = plan.walls.iter().flat_map(|walls| &walls.protected).filter_map(Vacancy::note).collect();

    let (ours, theirs) = UnixStream::pair()?;
    let Some(command) = helper::fork()? else { become_command(&plan, theirs) };
    drop(theirs);
    let exit = watch(command, &ours, socket, plan.walls);
    let _ = kill_process_group(command, Signal::KILL);
    kernel::kill_descendants();
    Ok(Report { exit: exit?, notes: vacancies.iter().filter_map(Vacancy::restore).collect() })
}

fn watch(command: Pid, start: &UnixStream, socket: &UnixStream, walls: Option<Walls>) -> io::Result<Exit> {
    if let Some((questions, walls)) = helper::receive(start)?.pop().zip(walls) {
        std::thread::Builder::new().spawn(move || kernel::answer(&questions, &walls))?;
    }
    let mut socket = socket.try_clone()?;
    std::thread::Builder::new().spawn(move || {
        let _ = socket.read_to_end(&mut Vec::new());
        kill_process_group(command, Signal::KILL)
    })?;
    loop {
        match rustix::io::retry_on_intr(|| wait(WaitOptions::empty()))? {
            Some((pid, status)) if pid == command => {
                let code = Exit::Code(status.exit_status().unwrap_or_default());
                return Ok(status.terminating_signal().map_or(code, Exit::Signal));
            }
            _ => {}
        }
    }
}

fn become_command(plan: &Plan, mut start: UnixStream) -> ! {
    let confine = || {
        setsid()?;
        std::env::set_current_dir(&plan.folder).map_err(|error| crate::workspace::at(&plan.folder, error))?;
        let questions = plan.walls.as_ref().map_or(Ok(None), kernel::confine)?;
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
            eprintln!("cannot start {shell}: {}", command.env_clear().envs(plan.variables.clone()).exec());
            helper::exit(127)
        }
    }
}
