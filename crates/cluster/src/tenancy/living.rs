//! Stepping a crab until it is idle, with a checkpoint after each step.

use std::{
    path::PathBuf,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use jiff::Timestamp;
use pagu_channels::Lines;
use pagu_crab::{Background, Crab, Driver, Next, Result, Status, World};
use tokio::{
    sync::mpsc::UnboundedReceiver,
    time::{sleep, timeout},
};

use super::{Tenancy, delivery::Lone};

/// Even a crab that only waits must apply its retention settings.
const LONGEST_SLEEP: Duration = Duration::from_secs(6 * 3600);
/// A step that takes longer is checkpointed as it goes, so that the room shows it.
const SLOW_STEP: Duration = Duration::from_secs(1);
/// The same for what monitors and channels note between steps.
const SAVE_EVERY: Duration = Duration::from_secs(5);

type Bell = UnboundedReceiver<PathBuf>;

impl Tenancy {
    /// Says when the crab is next due. One with jobs under way, monitors, channels or outgoing webhooks stays, to keep them running.
    pub async fn live(self) -> Result<Timestamp> {
        let (node, mut rung) = (&self.worker.node, self.ward.rung.lock().await);
        let (mut background, mut lines) = (Background::default(), Lines::default());
        let driver: Arc<dyn Driver> = Arc::new(Lone::saving(self.clone()));
        let is_winding_up = || self.ward.wind_up.load(Ordering::Relaxed);
        self.ward.wind_up.store(false, Ordering::Relaxed);
        self.read_mail().await?;
        loop {
            let awake = self.worker.awake.acquire().await;
            let crab = self.crab()?;
            let until = loop {
                background.follow(&crab)?;
                let next = self.step(&crab, &mut background, &mut rung).await?;
                background.follow(&crab)?;
                lines.follow(&node.config.home, &self.turn.id, &driver);
                match next {
                    Next::Now if !is_winding_up() => {}
                    Next::Now => break Timestamp::now(),
                    Next::At(time) => break time.min(Timestamp::now() + LONGEST_SLEEP),
                    Next::OnInput => break Timestamp::now() + LONGEST_SLEEP,
                }
            };
            // A job that has just ended has rung, and what it did is not in a checkpoint yet.
            let is_done =
                if is_winding_up() { !background.is_working() } else { background.is_empty() && lines.is_empty() };
            if is_done && rung.is_empty() {
                return Ok(until);
            }
            drop((crab, awake));
            let left = Duration::try_from(until.duration_since(Timestamp::now())).unwrap_or_default();
            let _ = timeout(left.min(SAVE_EVERY), rung.recv()).await;
        }
    }

    async fn step(&self, crab: &Crab, background: &mut Background, rung: &mut Bell) -> Result<Next> {
        let since = Timestamp::from_millisecond(self.turn.since as i64).unwrap_or_default();
        let (providers, crabs) = (self.worker.node.providers.clone(), self.worker.crabs.load(Ordering::Relaxed));
        let world = World { providers, since, seed: self.turn.since, crabs: crabs.max(1) };
        while rung.try_recv().is_ok() {}
        let mut has_rung = false;
        let interrupted = async {
            while rung.recv().await.is_some() && !crab.must_drop_step().unwrap_or(false) {
                // The next call, after the step, reports a failure.
                let _ = background.follow(crab);
                has_rung = true;
            }
        };
        let stepped = tokio::select! {
            stepped = Box::pin(step_and_embed(crab, &world)) => stepped,
            () = interrupted => Ok(Next::Now),
            failed = self.keep_saving(crab) => failed,
        };
        self.ward.steps.fetch_add(1, Ordering::Relaxed);
        let (status, problem) = (crab.status()?, stepped.as_ref().err().map(ToString::to_string));
        let is_broken = problem.is_some();
        self.save(Some(Status { problem: problem.or(status.problem), ..status }), is_broken).await?;
        stepped.map(|next| if has_rung { Next::Now } else { next })
    }

    /// Ends only if it fails.
    async fn keep_saving(&self, crab: &Crab) -> Result<Next> {
        sleep(SLOW_STEP).await;
        loop {
            self.save(Some(crab.status()?), false).await?;
            sleep(SAVE_EVERY).await;
        }
    }
}

async fn step_and_embed(crab: &Crab, world: &World) -> Result<Next> {
    let next = crab.step(world).await?;
    // Without an embedder, memories are still found by their words.
    let has_backlog = next != Next::Now && crab.vault().catch_up().await.unwrap_or(false);
    Ok(if has_backlog { Next::Now } else { next })
}
