//! Keeping one crab alive: step it until it is idle, then sleep until its time or its doorbell.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp};
use pagu_sandbox::Hold;
use tokio::{
    sync::{Notify, OwnedSemaphorePermit},
    task::{JoinError, JoinSet},
};

use super::LocalDriver;
use crate::{Background, Crab, Driver, Error, Next, Result, World, jumps::JUMP, notes::SOUL};

/// Even a crab that only waits must apply its retention settings.
const LONGEST_SLEEP: Duration = Duration::from_secs(6 * 3600);
/// Timers stand still while a laptop is suspended, so the wall clock is read at least this often.
const LONGEST_TIMER: Duration = Duration::from_secs(60);
/// A crab that never rests is opened afresh this often, which reads its settings and lets others have a turn.
const LONGEST_TURN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Doorbell {
    rung: Notify,
    by_owner: Notify,
}

impl Doorbell {
    pub fn ring(&self, by_owner: bool) {
        if by_owner {
            self.by_owner.notify_one();
        }
        self.rung.notify_one();
    }
}

impl LocalDriver {
    pub(super) async fn keep_alive(self: Arc<Self>, id: String, doorbell: Arc<Doorbell>) {
        // Crabs join one at a time, so that thousands of them leave the server free to answer. A call skips the queue.
        let mut joining = tokio::select! {
            biased;
            () = doorbell.rung.notified() => None,
            turn = self.joining.clone().acquire_owned() => turn.ok(),
        };
        let folder = self.config.home.crabs().join(&id);
        self.watch_crab(&folder);
        if let Some(until) = joining.as_ref().and_then(|_| self.roster.wake_of(&id)) {
            joining = None;
            self.sleep(&id, self.moment(), until.min(self.clock.now() + LONGEST_SLEEP), &doorbell).await;
        }

        let background = Arc::default();
        loop {
            let began = self.moment();
            let until = match Box::pin(self.wake(&id, &doorbell, &background, joining.take())).await {
                Err(Error::NoSuchCrab(_)) => return drop(self.doorbells().remove(&id)),
                stepped => stepped.unwrap_or_else(|error| self.break_down(&id, &error)),
            };
            // The steps may have left memories to embed.
            let _ = self.changed.send(folder.join(SOUL));
            self.sleep(&id, began, until, &doorbell).await;
        }
    }

    /// Steps in a task of its own, so that a panic costs one step of one crab and the owner can break in.
    async fn wake(
        self: &Arc<Self>,
        id: &str,
        doorbell: &Arc<Doorbell>,
        background: &Arc<Mutex<Background>>,
        joining: Option<OwnedSemaphorePermit>,
    ) -> Result<Timestamp> {
        let hold = Hold::default();
        let steps = self.clone().step_until_idle(id.into(), doorbell.clone(), background.clone(), hold.clone());
        // The next crab may join as soon as this one has to wait for anything.
        let mut waking = JoinSet::from_iter([async { tokio::join!(biased; steps, async { drop(joining) }).0 }]);
        let mut has_rung = false;
        let stepped = loop {
            tokio::select! {
                Some(joined) = waking.join_next() => break joined.unwrap_or_else(|panic| Err(bug(panic))),
                () = doorbell.rung.notified() => has_rung = true,
            }
            let Ok(crab) = self.crab(id) else { continue };
            // The step reports whatever keeps this from working.
            let _ = follow(background, &crab);
            if crab.held_by(&hold).must_drop_step().unwrap_or(false) {
                waking.shutdown().await;
                // The next step is due at once. Another ring would drop it too, before it could heed the owner.
                return Ok(self.clock.now());
            }
        };
        if has_rung {
            doorbell.ring(false);
        }
        stepped
    }

    async fn step_until_idle(
        self: Arc<Self>,
        id: String,
        doorbell: Arc<Doorbell>,
        background: Arc<Mutex<Background>>,
        hold: Hold,
    ) -> Result<Timestamp> {
        let _awake = tokio::select! {
            biased;
            () = doorbell.by_owner.notified() => self.awake.take(true).await,
            turn = self.awake.take(false) => turn,
        };
        let (crab, opened) = (self.crab(&id)?.held_by(&hold), Instant::now());
        let crabs = self.doorbells().len() as u32;
        let world = World { providers: self.providers.clone(), since: self.started, seed: self.seed, crabs };
        loop {
            let (seen, looked) = (crab.outside_changes()?, Timestamp::now());
            follow(&background, &crab)?;
            let next = crab.step(&world).await?;
            let wanted = match next.no_later_than(follow(&background, &crab)?) {
                Next::At(time) if time > self.clock.now() || opened.elapsed() > LONGEST_TURN => time,
                Next::Now | Next::At(_) => {
                    tokio::task::yield_now().await;
                    continue;
                }
                Next::OnInput => Timestamp::MAX,
            };
            self.recover(&crab)?;
            let until = wanted.min(self.clock.now() + LONGEST_SLEEP);
            if until > self.clock.now() + LONGEST_TIMER {
                // Without the note, the next start only has to step the crab once.
                let _ = self.roster.note_sleep(&crab, seen, looked, until);
            }
            return Ok(until);
        }
    }

    /// By the clock, and by a timer, which neither jumps nor runs while the machine sleeps.
    fn moment(&self) -> (Timestamp, Instant) {
        (self.clock.now(), Instant::now())
    }

    /// Ends early if the clock was set back since `began`, because a step must then work out `until` anew.
    async fn sleep(&self, id: &str, (began, timer): (Timestamp, Instant), until: Timestamp, doorbell: &Doorbell) {
        let jump =
            || self.clock.now().duration_since(began) - SignedDuration::try_from(timer.elapsed()).unwrap_or_default();
        while let Ok(left) = Duration::try_from(until.duration_since(self.clock.now()))
            && !left.is_zero()
            && jump() > -JUMP
        {
            tokio::select! {
                () = doorbell.rung.notified() => break,
                () = self.clock.sleep(left.min(LONGEST_TIMER)) => {}
            }
        }
        if jump() > JUMP && self.clock.now() > until + JUMP {
            // A journal that cannot take this fails the next step too, which reports it.
            let _ = self.crab(id).and_then(|crab| crab.overslept(jump()));
        }
    }
}

/// Says when to look again, if that is before anything rings.
fn follow(background: &Mutex<Background>, crab: &Crab) -> Result<Option<Timestamp>> {
    let mut background = background.lock().unwrap_or_else(PoisonError::into_inner);
    background.follow(crab)?;
    Ok(background.is_held_up().then(|| crab.clock.now() + LONGEST_TURN))
}

fn bug(panic: JoinError) -> Error {
    let panic = panic.try_into_panic().ok();
    let said =
        panic.as_ref().and_then(|it| it.downcast_ref::<&str>().copied().or(it.downcast_ref().map(String::as_str)));
    Error::Io(std::io::Error::other(format!(
        "a bug in pagu stopped its step ({}). Please report it",
        said.unwrap_or("?")
    )))
}
