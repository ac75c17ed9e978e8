//! Running shell commands for a workspace: pagu's side. `session` and `supervisor` are the other.

mod advice;
mod capture;
mod gate;
mod hold;
mod home;
mod launcher;
mod limits;
mod python;
mod running;
mod selftest;
mod session;
mod supervisor;
mod view;

use std::{
    io,
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use pagu_config::SandboxMode;
use parking_lot::Mutex;
use tokio::task::{AbortHandle, spawn_blocking};

pub(crate) use self::limits::{Limits, bytes};
use self::{
    gate::Passage,
    running::{Running, Started},
    session::Session,
    supervisor::{Job, Plan},
    view::View,
};
pub use self::{gate::command_hosts, hold::Hold};
use crate::{
    Exit, Finished, Observer, Refusal,
    guard::Guard,
    kernel::Brief,
    quota::{Quota, Room},
    reach::Reach,
};

/// Linux takes no longer argument.
const MAX_COMMAND_BYTES: usize = 128 * 1024 - 1;
const MOST_LINGERING: usize = 16;

pub(crate) type OnOutput<'a> = &'a (dyn Fn(&[u8]) + Sync);

/// What holds a command in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confinement {
    /// `Basic`, inside mount, process and network namespaces.
    Namespaces,
    /// Landlock and seccomp on Linux, Seatbelt on macOS.
    Basic,
    Off,
}

pub(crate) struct Order<'a> {
    pub command: &'a str,
    pub timeout: Duration,
    pub leave: &'a [Refusal],
    pub on_output: OnOutput<'a>,
}

/// Dropping it kills what commands left running.
#[derive(Default)]
pub(crate) struct Shell {
    lingering: Mutex<Vec<(Arc<Running>, Aborts)>>,
    opened: tokio::sync::Mutex<Option<Arc<Opened>>>,
    /// Held while a command changes a path.
    turn: Arc<Mutex<()>>,
    pub hold: Hold,
}

/// What lasts from a workspace's first command to its end.
struct Opened {
    session: Session,
    variables: Vec<(String, String)>,
    ports: Vec<(u16, u16)>,
    proxy: Option<(Arc<Passage>, Aborts)>,
}

struct Aborts(AbortHandle);

impl Drop for Aborts {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub(crate) async fn confinement(reach: &Reach) -> io::Result<Confinement> {
    match reach.config.sandbox.sandbox {
        SandboxMode::Off => Ok(Confinement::Off),
        mode => selftest::strongest(mode, reach.config.sandbox.sandbox_landlock).await,
    }
}

impl Shell {
    pub async fn run(
        &self,
        reach: &Arc<Reach>,
        observers: &[Arc<dyn Observer>],
        order: Order<'_>,
    ) -> io::Result<Finished> {
        let _under_way = self.hold.enter();
        let finished = self.carry_out(reach, observers, order).await;
        // It may have ended just as it was held.
        self.hold.until(false).await;
        finished
    }

    async fn carry_out(
        &self,
        reach: &Arc<Reach>,
        observers: &[Arc<dyn Observer>],
        order: Order<'_>,
    ) -> io::Result<Finished> {
        if order.command.len() > MAX_COMMAND_BYTES || order.command.contains('\0') {
            let message = "a command must be under 128 KiB and hold no NUL byte. Write long text to a file instead";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let confinement = confinement(reach).await?;
        let (opened, is_off) = (self.open(reach, confinement).await?, confinement == Confinement::Off);
        let mut guard = Guard::for_command(reach.clone(), observers.into(), order.command, order.leave, is_off);
        if guard.release_held() {
            let (refused, notes) = guard.report(true);
            return Ok(Finished { exit: Exit::Code(0), output: advice::RELEASED.into(), notes, refused });
        }
        let quota = Quota::of(reach).filter(|_| !is_off);
        let used = match quota.clone() {
            Some(quota) => spawn_blocking(move || quota.used()).await?,
            None => 0,
        };
        let mut limits = if is_off { Limits::default() } else { Limits::new(&reach.config) };
        let left = quota.as_ref().map(|quota| quota.bytes.saturating_sub(used));
        limits.file_bytes = limits.file_bytes.into_iter().chain(left).min();
        let full = quota.as_ref().filter(|_| left == limits.file_bytes).map(Quota::full);
        // Being watched keeps a command from `sudo`, so with the sandbox off it is watched only for someone's sake.
        let guarded = if is_off && observers.is_empty() { Vec::new() } else { reach.guarded() };
        let brief = Brief { guarded, screen: guard.screen().clone(), ports: opened.ports.clone(), limits };
        let variables = python::with_projects_own(reach, opened.variables.clone());
        let plan = Plan { job: Job::Shell(order.command.into()), folder: reach.roots[0].clone(), variables, brief };

        let (guard, began) = (Arc::new(Mutex::new(guard)), SystemTime::now());
        let room = Room::new(reach, quota, used, &guard, is_off);
        let mut started = running::start(&opened.session, Some(guard.clone()), self.turn.clone())?;
        let (report, output) =
            started.follow(&plan, order.timeout, order.on_output, room.clone().overrun(), &self.hold).await?;
        let Started { running, output: rest, .. } = started;
        let running = Arc::new(running);
        let lingers = report.lingers && self.keep(&running, rest, room);
        let is_unseen = !report.was_watched && !observers.is_empty();
        let roots = if is_unseen { reach.roots.clone() } else { Vec::new() };
        let has_failed = report.exit != Exit::Code(0);
        let (refused, mut notes) = spawn_blocking(move || {
            if !lingers {
                report.lingers.then(|| running.kill());
                running.has_ended(Duration::from_secs(10));
            }
            let mut guard = guard.lock();
            guard.assume_changed(changed_since(roots, began));
            has_failed.then(|| guard.explain_failure());
            guard.report(!lingers)
        })
        .await?;
        if confinement == Confinement::Namespaces {
            launcher::keep_spare();
        }

        notes.extend(opened.proxy.iter().flat_map(|(passage, _)| passage.take_notes()));
        let mut finished = Finished { exit: report.exit, output, notes, refused };
        let advice = advice::on(&finished, confinement, opened.proxy.is_some(), full);
        let lingering = report.lingers.then_some(if lingers { advice::LINGERS } else { advice::TOO_MANY_LINGER });
        let said = lingering.into_iter().chain(is_unseen.then_some(advice::UNSEEN)).map(String::from);
        finished.notes.extend(report.stopped.into_iter().chain(advice.into_iter().filter(|_| !is_off)).chain(said));
        Ok(finished)
    }

    async fn open(&self, reach: &Arc<Reach>, confinement: Confinement) -> io::Result<Arc<Opened>> {
        let mut opened = self.opened.lock().await;
        // The proxy ends with the runtime that it was started in.
        let is_alive = |it: &&Arc<Opened>| {
            launcher::is_waiting(&it.session.0) && it.proxy.as_ref().is_none_or(|(_, task)| !task.0.is_finished())
        };
        if let Some(opened) = opened.as_ref().filter(is_alive) {
            return Ok(opened.clone());
        }
        let reach = reach.clone();
        let (View { walls, mut variables, gate }, (session, listeners)) = spawn_blocking(move || {
            let view = View::new(&reach, confinement)?;
            Session::start(view.walls.as_ref()).map(|started| (view, started))
        })
        .await??;
        let actual = listeners.iter().map(|it| Ok(it.local_addr()?.port())).collect::<io::Result<Vec<_>>>()?;
        let asked = walls.iter().flat_map(|walls| &walls.ports);
        let ports =
            asked.zip(&actual).map(|(asked, actual)| (if *asked == 0 { *actual } else { *asked }, *actual)).collect();
        variables.extend(actual.last().copied().into_iter().flat_map(gate::variables));
        let proxy = gate.map(|gate| {
            let passage = Passage::new(gate);
            passage.serve(listeners).map(|task| (passage, Aborts(task)))
        });
        Ok(opened.insert(Arc::new(Opened { session, variables, ports, proxy: proxy.transpose()? })).clone())
    }

    /// Lets a command's processes live on, within its limits, unless too many commands' do.
    fn keep(&self, running: &Arc<Running>, mut output: tokio::net::unix::pipe::Receiver, room: Room) -> bool {
        let mut lingering = self.lingering.lock();
        lingering.retain(|(running, _)| !running.has_ended(Duration::ZERO));
        if lingering.len() >= MOST_LINGERING {
            return false;
        }
        let (stop, hold) = (Arc::downgrade(running), self.hold.clone());
        let task = tokio::spawn(async move {
            let mut nowhere = tokio::io::sink();
            let obey = async {
                for is_held in [true, false].into_iter().cycle() {
                    hold.until(is_held).await;
                    stop.upgrade().inspect(|running| running.hold(is_held));
                }
            };
            tokio::select! {
                () = obey => {}
                _ = tokio::io::copy(&mut output, &mut nowhere) => {}
                why = room.overrun() => {
                    tracing::warn!("{why}");
                    stop.upgrade().inspect(|running| running.kill());
                }
            }
        });
        lingering.push((running.clone(), Aborts(task.abort_handle())));
        true
    }
}

/// Where the kernel tells of no call, all that changed while the command ran is taken for its work.
fn changed_since(mut ahead: Vec<PathBuf>, began: SystemTime) -> Vec<PathBuf> {
    use std::os::unix::fs::MetadataExt;
    let (began, mut changed) = (began.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default(), Vec::new());
    while let Some(folder) = ahead.pop() {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(found) if found.is_dir() => ahead.push(entry.path()),
                Ok(found) if found.ctime() >= began.as_secs().cast_signed() => changed.push(entry.path()),
                _ => {}
            }
        }
    }
    changed
}
