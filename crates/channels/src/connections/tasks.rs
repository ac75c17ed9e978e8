//! Keeps one task running for each channel and outgoing webhook.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use pagu_config::Home;
use pagu_crab::{Crab, Driver, Error, Result, crab_ids};
use pagu_protocol::Live;
use tokio::{
    sync::{broadcast::error::RecvError, watch},
    task::JoinSet,
    time::{MissedTickBehavior, interval, sleep},
};

use super::{Connections, Record, file_in};
use crate::{
    chats::{self, Channel},
    webhooks::{self, Webhook},
};

/// Timers stand still while a laptop is suspended, so every task looks at the wall clock this often.
const ROUND: Duration = Duration::from_secs(60);
const AFTER_BREAKDOWN: Duration = Duration::from_secs(30);

/// A task's hold on its own record.
#[derive(Clone)]
pub(crate) struct Line {
    pub driver: Arc<dyn Driver>,
    /// Changes when the journal or a record may have.
    pub news: watch::Sender<()>,
    connections: Connections,
    number: i64,
}

impl Line {
    pub fn crab(&self) -> &Crab {
        &self.connections.crab
    }

    pub fn read<T: Record>(&self) -> Result<T> {
        self.connections.numbered(self.number)
    }

    pub fn update<T: Record>(&self, change: impl FnOnce(&mut T)) -> Result<T> {
        self.connections.update(self.number, change)
    }
}

struct Open {
    connections: Connections,
    news: watch::Sender<()>,
    /// Dropping a set ends its task.
    tasks: BTreeMap<(&'static str, i64), JoinSet<()>>,
}

/// The tasks of some crabs' channels and outgoing webhooks. Dropping it ends them.
#[derive(Default)]
pub struct Lines(BTreeMap<String, Open>);

impl Lines {
    /// Brings one crab's tasks in step with its records, and tells them to read on.
    pub fn follow(&mut self, home: &Home, id: &str, driver: &Arc<dyn Driver>) {
        if !pagu_store::existed(&file_in(&home.crabs().join(id))) {
            self.0.remove(id);
        } else if let Err(error) = follow(&mut self.0, id, driver) {
            tracing::warn!("cannot read the channels and webhooks of {id}: {error}");
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.values().all(|open| open.tasks.is_empty())
    }
}

/// Runs until it is dropped.
pub async fn keep_open(home: Home, driver: Arc<dyn Driver>) {
    let (mut live, mut round, mut lines) = (driver.watch(), interval(ROUND), Lines::default());
    round.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let changed = tokio::select! {
            _ = round.tick() => None,
            news = live.recv() => match news {
                Ok(Live::Journal { crab }) => Some(crab),
                Ok(_) => continue,
                Err(RecvError::Lagged(_)) => None,
                Err(RecvError::Closed) => return std::future::pending().await,
            },
        };
        let ids: BTreeSet<_> = match changed {
            Some(id) => [id].into(),
            None => crab_ids(&home).unwrap_or_default().into_iter().chain(lines.0.keys().cloned()).collect(),
        };
        ids.iter().for_each(|id| lines.follow(&home, id, &driver));
    }
}

fn follow(all: &mut BTreeMap<String, Open>, id: &str, driver: &Arc<dyn Driver>) -> Result<()> {
    if !all.contains_key(id) {
        let connections = Connections::open(driver.crab(id)?)?;
        connections.rewind_to_journal()?;
        all.insert(id.into(), Open { connections, news: watch::Sender::new(()), tasks: BTreeMap::new() });
    }
    let Some(Open { connections, news, tasks }) = all.get_mut(id) else { return Ok(()) };
    let channels = connections.all::<Channel>()?.into_iter().map(|(number, _)| (Channel::KIND, number));
    let outgoing = connections.all::<Webhook>()?.into_iter().filter(|(_, webhook)| webhook.url.is_some());
    let wanted: Vec<_> = channels.chain(outgoing.map(|(number, _)| (Webhook::KIND, number))).collect();
    tasks.retain(|key, task| wanted.contains(key) && task.try_join_next().is_none());
    for (kind, number) in wanted {
        tasks.entry((kind, number)).or_insert_with(|| {
            let line = Line { driver: driver.clone(), news: news.clone(), connections: connections.clone(), number };
            JoinSet::from_iter([persist(kind, line)])
        });
    }
    news.send_replace(());
    Ok(())
}

async fn persist(kind: &'static str, line: Line) {
    loop {
        let ended = if kind == Channel::KIND { chats::run(&line).await } else { webhooks::run(&line).await };
        match ended {
            Ok(()) | Err(Error::Missing(_)) => return std::future::pending().await,
            Err(error) => {
                tracing::warn!("a {kind} of {} broke down, and will restart: {error}", line.crab().identity().id)
            }
        }
        sleep(AFTER_BREAKDOWN).await;
    }
}
