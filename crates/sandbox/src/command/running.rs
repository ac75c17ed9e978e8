//! pagu's side of one command: its output, its report, and the thread in which its guard answers the supervisor.

use std::{
    io::{self, BufReader, Write},
    net::Shutdown,
    os::{fd::AsFd, unix::net::UnixStream},
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt},
    net::unix::pipe::Receiver,
};

use super::{
    Hold, OnOutput,
    capture::Capture,
    session::Session,
    supervisor::{Plan, Report},
};
use crate::{
    Exit,
    guard::{Act, Guard, read_flag},
    helper,
};

/// Only a process stuck in the kernel takes this long to die.
const TIME_TO_DIE: Duration = Duration::from_secs(10);
/// How long dropping a command waits until what it wrote is recorded. After that the guard goes on alone.
const TIME_TO_RECORD: Duration = Duration::from_millis(900);
/// How often the observers hear of a command that is writing.
const PULSE: Duration = Duration::from_millis(500);

/// Dropping it kills all the command's processes.
pub(super) struct Running {
    orders: UnixStream,
    /// Closed by the guard's thread when all is recorded.
    recorded: Option<Mutex<mpsc::Receiver<()>>>,
}

pub(super) struct Started {
    pub running: Running,
    pub output: Receiver,
    socket: tokio::net::UnixStream,
}

/// `turn` is held from the judgement of an act until it is done, so that no other command changes its paths between.
pub(super) fn start(session: &Session, guard: Option<Arc<Mutex<Guard>>>, turn: Arc<Mutex<()>>) -> io::Result<Started> {
    let ((orders, their_orders), (asks, their_asks)) = (UnixStream::pair()?, UnixStream::pair()?);
    let (output, their_output) = io::pipe()?;
    helper::send(&session.0, &[their_orders.as_fd(), their_output.as_fd(), their_asks.as_fd()])?;
    let mut running = Running { orders: orders.try_clone()?, recorded: None };
    if let Some(guard) = guard {
        let (done, recorded) = mpsc::channel();
        std::thread::Builder::new().name("pagu-guard".into()).spawn(move || {
            // It ends with an error when the supervisor has exited.
            let _ = attend(&asks, &guard, &turn);
            guard.lock().settle(true);
            // Before the guard, whose watches take the kernel a while to drop.
            drop(done);
        })?;
        running.recorded = Some(Mutex::new(recorded));
    }
    Ok(Started { running, output: Receiver::from_owned_fd(output.into())?, socket: helper::into_async(orders)? })
}

fn attend(asks: &UnixStream, guard: &Mutex<Guard>, turn: &Mutex<()>) -> io::Result<()> {
    let (mut heard, mut pulse) = (BufReader::new(asks), None::<Instant>);
    loop {
        let patience = pulse.and_then(|due| Timespec::try_from(due.saturating_duration_since(Instant::now())).ok());
        let wait = || poll(&mut [PollFd::new(asks, PollFlags::IN)], patience.as_ref());
        if !heard.buffer().is_empty() || rustix::io::retry_on_intr(wait)? > 0 {
            let act = Act::receive(&mut heard)?;
            let (_turn, mut guard) = (turn.lock(), guard.lock());
            let verdict = guard.begin(&act).ok();
            Act::answer(asks, verdict.as_ref())?;
            if verdict.is_some() {
                // A supervisor that dies now may have made the call.
                guard.end(&act, read_flag(&mut heard).unwrap_or(true));
                pulse.get_or_insert_with(|| Instant::now() + PULSE);
            }
        }
        if pulse.is_some_and(|due| due <= Instant::now()) {
            let mut guard = guard.lock();
            guard.settle(false);
            pulse = guard.is_pending().then(|| Instant::now() + PULSE);
        }
    }
}

impl Started {
    /// Until the shell ends. `limit` kills the command by giving a reason.
    pub async fn follow(
        &mut self,
        plan: &Plan,
        timeout: Duration,
        on_output: OnOutput<'_>,
        limit: impl Future<Output = String>,
        hold: &Hold,
    ) -> io::Result<(Report, String)> {
        self.socket.write_all((serde_json::to_string(plan)? + "\n").as_bytes()).await?;
        let (mut capture, mut buffer) = (Capture::default(), vec![0; 64 * 1024]);
        let mut hear = |bytes: &[u8]| {
            capture.push(bytes);
            on_output(bytes);
        };
        let mut reports = tokio::io::BufReader::new(&mut self.socket).lines();
        let (mut limit, mut stopped) = (std::pin::pin!(limit), None);
        let (mut deadline, mut timed_out) = (std::pin::pin!(tokio::time::sleep(timeout)), false);
        // While it is held, the time that it has left.
        let mut left = None;
        let report = loop {
            tokio::select! {
                () = hold.until(left.is_none()) => {
                    self.running.hold(left.is_none());
                    match left.take() {
                        Some(left) => deadline.set(tokio::time::sleep(left)),
                        None => left = Some(deadline.deadline().duration_since(tokio::time::Instant::now())),
                    }
                }
                report = reports.next_line() => break report?,
                read = self.output.read(&mut buffer) => match read? {
                    0 => break reports.next_line().await?,
                    size => hear(&buffer[..size]),
                },
                why = &mut limit, if stopped.is_none() => {
                    stopped = Some(why);
                    self.running.kill();
                }
                () = &mut deadline, if left.is_none() => {
                    if std::mem::replace(&mut timed_out, true) {
                        break None;
                    }
                    self.running.kill();
                    deadline.set(tokio::time::sleep(TIME_TO_DIE));
                }
            }
        };
        // What the shell wrote last fits in the pipe, whose end may never come.
        for _ in 0..16 {
            let Ok(size @ 1..) = rustix::io::read(&self.output, &mut buffer[..]) else { break };
            hear(&buffer[..size]);
        }
        let output = capture.into_text();
        let report = match report {
            Some(report) => serde_json::from_str::<Result<Report, String>>(&report)?.map_err(io::Error::other)?,
            None if timed_out => Report { exit: Exit::TimedOut, stopped: None, lingers: false, was_watched: true },
            None => return Err(io::Error::other(format!("the process that watches the command died. {output}"))),
        };
        let lingers = report.lingers && !timed_out && stopped.is_none();
        let exit = if timed_out { Exit::TimedOut } else { report.exit };
        Ok((Report { exit, lingers, stopped: report.stopped.or(stopped), ..report }, output))
    }
}

impl Running {
    pub fn kill(&self) {
        // The supervisor may have just finished.
        let _ = self.orders.shutdown(Shutdown::Write);
    }

    pub fn hold(&self, on: bool) {
        // The supervisor may have just finished.
        let _ = (&self.orders).write(&[on.into()]);
    }

    /// Blocks until every process has died and what they wrote is recorded, or for `patience`.
    pub fn has_ended(&self, patience: Duration) -> bool {
        let is_done =
            |it: &Mutex<mpsc::Receiver<()>>| it.lock().recv_timeout(patience) != Err(mpsc::RecvTimeoutError::Timeout);
        self.recorded.as_ref().is_none_or(is_done)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
        self.has_ended(TIME_TO_RECORD);
    }
}
