//! Answering a message while a cycle that nobody waits for is held up, as by a routine's long command or reply.

use std::{pin::Pin, sync::atomic::Ordering, time::Duration};

use tokio::sync::Notify;

use crate::{Crab, Next, Result, World, inbox, journal::Slot, recorder::CycleRecorder};

/// Most tools are done by then, and the cycle itself hears the message.
const LOOK_EVERY: Duration = Duration::from_millis(500);

impl Crab {
    /// Awaits a round, and meanwhile gives whoever speaks a cycle of their own.
    pub(crate) async fn answering_meanwhile<T>(
        &self,
        round: impl Future<Output = T>,
        recorder: &CycleRecorder<'_>,
        world: &World,
    ) -> Result<T> {
        let over = Notify::new();
        let round = async { (round.await, over.notify_one()).0 };
        let (ended, answered) = tokio::join!(round, self.answer_until(&over, recorder, world));
        answered.map(|()| ended)
    }

    /// Boxed, because a cycle is stepped from inside another's step here.
    fn answer_until<'a>(
        &'a self,
        over: &'a Notify,
        recorder: &'a CycleRecorder,
        world: &'a World,
    ) -> Pin<Box<dyn Future<Output = Result<()>> + Send + 'a>> {
        Box::pin(async move {
            let mut wait = LOOK_EVERY;
            loop {
                tokio::select! {
                    biased;
                    () = over.notified() => return Ok(()),
                    () = tokio::time::sleep(wait) => wait = LOOK_EVERY,
                }
                let (Some(busy_with), false) = (recorder.held_up(), self.is_paused()?) else { continue };
                let mut crab = Self { busy_with, ..self.clone() };
                crab.journal.task = None;
                if crab.open_cycle()?.is_some() || crab.db.read(inbox::newest)? > 0 {
                    recorder.is_overtaken.store(true, Ordering::Relaxed);
                    let mut life = crab.db.read(|tx| Slot::Life.get(tx))?;
                    if crab.attend(&mut life, world).await? == Next::Now {
                        wait = Duration::ZERO;
                    }
                }
            }
        })
    }
}
