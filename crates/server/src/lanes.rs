//! Independent, bounded, first-come queues for the gateway's tasks.

use std::{collections::BTreeMap, sync::Arc};

use pagu_config::{AgentSettings, Lane};
use serde::Serialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MOST_PLACES: usize = 100_000;

pub(crate) struct Lanes(BTreeMap<Lane, Queue>);

struct Queue {
    /// One for each task, waiting or running.
    places: Pool,
    /// One for each running task.
    turns: Pool,
}

#[derive(Clone)]
struct Pool {
    free: Arc<Semaphore>,
    size: usize,
}

impl Pool {
    fn new(size: usize) -> Self {
        Self { free: Arc::new(Semaphore::new(size)), size }
    }

    fn taken(&self) -> usize {
        self.size - self.free.available_permits()
    }
}

/// A place in a lane, given up when it is dropped.
pub(crate) struct Ticket {
    pub lane: Lane,
    /// How many tasks were ahead of it.
    pub position: usize,
    turns: Pool,
    _place: OwnedSemaphorePermit,
}

#[derive(Serialize, utoipa::ToSchema)]
pub(crate) struct Load {
    /// Tasks in each lane, waiting or running.
    #[schema(value_type = BTreeMap<String, usize>)]
    lanes: BTreeMap<Lane, usize>,
    total: usize,
    /// Tasks that are running.
    active: usize,
}

impl Lanes {
    pub fn new(settings: &AgentSettings) -> Self {
        let queue = |lane| {
            let running = settings.lanes.get(&lane).unwrap_or(&settings.lane_concurrency).get().min(MOST_PLACES);
            (
                lane,
                Queue { places: Pool::new(running + settings.lane_queue.min(MOST_PLACES)), turns: Pool::new(running) },
            )
        };
        Self([Lane::Main, Lane::Cron, Lane::Subagent, Lane::Nested].map(queue).into())
    }

    /// `None` when the lane is full.
    pub fn join(&self, lane: Lane) -> Option<Ticket> {
        let Queue { places, turns } = &self.0[&lane];
        let _place = places.free.clone().try_acquire_owned().ok()?;
        Some(Ticket { lane, position: places.taken() - 1, turns: turns.clone(), _place })
    }

    pub fn load(&self) -> Load {
        let lanes: BTreeMap<_, _> = self.0.iter().map(|(lane, queue)| (*lane, queue.places.taken())).collect();
        Load { total: lanes.values().sum(), active: self.0.values().map(|queue| queue.turns.taken()).sum(), lanes }
    }
}

impl Ticket {
    /// Waits for its turn, then does the work.
    pub async fn serve<T>(self, work: impl Future<Output = T>) -> T {
        let _turn = self.turns.free.acquire().await.expect("a lane is never closed");
        work.await
    }
}
