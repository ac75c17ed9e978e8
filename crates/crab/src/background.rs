//! What runs beside a crab's steps, so that none of it keeps the crab from hearing its owner: jobs, approved calls,
//! the reading of dropped documents and of sources, and monitors.

use std::{convert::Infallible, sync::Arc, time::Duration};

use pagu_sandbox::Hold;
use tokio::{
    sync::{Mutex, Semaphore, watch},
    task::{AbortHandle, JoinSet},
};

use crate::{Crab, NewMonitor, Result, journal::Slot, stop::STOPPED};

/// Each holds a few files open, and thousands of crabs may have a job at the same hour.
static AT_ONCE: Semaphore = Semaphore::const_new(64);
const AFTER_FAILURE: Duration = Duration::from_secs(5);

/// Work in one lane goes in order, and the lanes run side by side.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lane {
    Scheduled,
    /// What the owner has just asked for, or said yes to.
    ByHand,
    Documents,
    /// Cited pages and watches.
    Sources,
}

const LANES: [Lane; 4] = [Lane::Documents, Lane::Scheduled, Lane::ByHand, Lane::Sources];

/// A driver keeps one for each crab. Dropping it kills all that it runs.
#[derive(Default)]
pub struct Background {
    lanes: [Arc<Mutex<()>>; 4],
    workers: JoinSet<()>,
    looked: watch::Sender<()>,
    is_held_up: bool,
    tasks: JoinSet<Infallible>,
    monitors: Vec<(NewMonitor, AbortHandle)>,
    /// What the monitors were started under. A change, to the sandbox for one, starts them again.
    settings: Option<pagu_config::Settings>,
}

/// Tells a task in a lane when it must give way.
#[derive(Default)]
pub(crate) struct Halt(Option<watch::Receiver<()>>);

impl Halt {
    /// Completes once the owner has stopped the task, or paused the crab while no command runs.
    pub async fn of(&self, crab: &Crab, task: &str) {
        let mut looked = self.0.clone();
        while !crab.obey_pause().unwrap_or(false)
            && !crab.runtime.tasks.any("id = ? AND stopping", [task]).unwrap_or(false)
        {
            match &mut looked {
                Some(looked) => drop(looked.changed().await),
                None => tokio::time::sleep(Duration::from_millis(250)).await,
            }
        }
    }
}

impl Background {
    /// Whether nothing at all runs or waits to.
    pub fn is_empty(&self) -> bool {
        self.monitors.is_empty() && !self.is_working()
    }

    /// Whether ending it now would cut a job short.
    pub fn is_working(&self) -> bool {
        self.is_held_up || self.lanes.iter().any(|lane| lane.try_lock().is_err())
    }

    /// Whether work waits for room, so that `follow` should be called again soon.
    pub fn is_held_up(&self) -> bool {
        self.is_held_up
    }

    /// Starts and ends what the crab's tables now call for. A driver calls it after each step and at each ring.
    pub fn follow(&mut self, crab: &Crab) -> Result<()> {
        self.looked.send_replace(());
        self.is_held_up = false;
        while self.workers.try_join_next().is_some() {}
        for (lane, free) in LANES.into_iter().zip(&self.lanes) {
            let Ok(taken) = free.clone().try_lock_owned() else { continue };
            if !crab.has_work(lane)? {
                continue;
            }
            let Ok(turn) = AT_ONCE.try_acquire() else {
                self.is_held_up = true;
                continue;
            };
            let (crab, halt) = (crab.clone().held_by(&Hold::default()), Halt(Some(self.looked.subscribe())));
            self.workers.spawn(async move {
                if let Err(error) = crab.work_off(lane, &halt).await {
                    tracing::warn!("{} cannot go on with its jobs for now: {error}", crab.identity.id);
                    tokio::time::sleep(AFTER_FAILURE).await;
                }
                // Once so that a driver which finds the lane free has heard of it, and once to have it look again.
                crab.journal.ring();
                drop((taken, turn));
                crab.journal.ring();
            });
        }
        self.follow_monitors(crab)
    }

    fn follow_monitors(&mut self, crab: &Crab) -> Result<()> {
        let wanted = crab.monitors().wanted()?;
        let is_current = self.settings.as_ref() == Some(&**crab.config());
        let is_over = |(monitor, task): &mut (NewMonitor, AbortHandle)| {
            !is_current || task.is_finished() || !wanted.contains(monitor)
        };
        self.monitors.extract_if(.., is_over).for_each(|(_, task)| task.abort());
        while self.tasks.try_join_next().is_some() {}
        for monitor in wanted {
            if self.monitors.iter().all(|(running, _)| *running != monitor) {
                self.settings = Some((**crab.config()).clone());
                let crab = crab.clone().held_by(&Hold::default());
                self.monitors.push((
                    monitor.clone(),
                    self.tasks.spawn(async move { crab.monitors().keep_running(monitor).await }),
                ));
            }
        }
        Ok(())
    }
}

impl Crab {
    /// Does in turn what a [`Background`] would, but for monitors, and says whether there was anything. Like
    /// [`Crab::step`], it is for whoever holds the home's lock.
    pub async fn work_off_all(&self) -> Result<bool> {
        let had_work = self.has_any_work()?;
        for lane in LANES {
            self.work_off(lane, &Halt::default()).await?;
        }
        Ok(had_work)
    }

    pub(crate) fn has_any_work(&self) -> Result<bool> {
        LANES.into_iter().try_fold(false, |any, lane| Ok(any || self.has_work(lane)?))
    }

    fn has_work(&self, lane: Lane) -> Result<bool> {
        let waits = match lane {
            Lane::Documents => return Ok(self.receipts().next_unkept()?.is_some()),
            Lane::Sources => return Ok(self.projects().has_reading_due()? && !self.is_paused()?),
            Lane::Scheduled => !self.job_runs().open(lane)?.is_empty(),
            Lane::ByHand => !self.job_runs().open(lane)?.is_empty() || !self.approvals().approved()?.is_empty(),
        };
        // A paused crab begins nothing, but ends what was stopped.
        Ok(waits
            && (!self.is_paused()? || self.runtime.tasks.any("ended IS NULL AND stopping AND kind != 'cycle'", [])?))
    }

    async fn work_off(&self, lane: Lane, halt: &Halt) -> Result<()> {
        if lane == Lane::Documents {
            while let Some(path) = self.receipts().next_unkept()? {
                self.receipts().keep_document(&path).await?;
                tokio::task::yield_now().await;
            }
            return Ok(());
        }
        if lane == Lane::Sources {
            while self.has_work(lane)? {
                self.projects().read_due().await?;
                self.journal.ring();
            }
            return Ok(());
        }
        let may_go = |task: &str| {
            Ok::<_, crate::Error>(!self.is_paused()? || self.runtime.tasks.any("id = ? AND stopping", [task])?)
        };
        for run in self.job_runs().open(lane)? {
            if may_go(&run.task())? {
                self.in_task(&run.task()).job_runs().carry_out(run.id, halt).await?;
            }
        }
        for request in self.approvals().approved()?.into_iter().filter(|_| lane == Lane::ByHand) {
            if may_go(&request.approval.id)? {
                self.approvals().run(request, halt).await?;
            }
        }
        Ok(())
    }

    pub(crate) fn is_paused(&self) -> Result<bool> {
        self.db.read(|tx| Slot::Paused.get(tx))
    }

    /// Why a call of this task never came to its end.
    pub(crate) fn why_halted(&self, task: &str) -> Result<String> {
        let cause = match self.runtime.tasks.any("id = ? AND stopping", [task])? {
            true => STOPPED,
            false if self.is_paused()? => "the crab was paused",
            false => "pagu stopped",
        };
        Ok(format!("{cause} while it ran, so it may be half done. It was not run again"))
    }
}
