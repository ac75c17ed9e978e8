//! How a chat hears from its crab: from the process that runs it, or from a driver of its own.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use pagu_config::{Config, Home};
use pagu_crab::{Crab, Driver, Error, HomeLock, LocalDriver};
use pagu_protocol::{Entry, Live, SystemClock};
use tokio::{
    sync::{broadcast::error::RecvError, mpsc},
    task::JoinSet,
};

use crate::cli::wiring;

pub enum News {
    Fragment(String),
    Entry(Entry),
}

pub struct Line {
    pub is_attached: bool,
    news: mpsc::UnboundedReceiver<News>,
    _tasks: JoinSet<()>,
}

impl Line {
    pub async fn open(crab: &Crab, config: Config) -> Result<Self> {
        let (mut tasks, (sender, news)) = (JoinSet::new(), mpsc::unbounded_channel());
        let after = crab.status()?.last_seq;
        let lock = match HomeLock::acquire(&config.home) {
            Err(Error::Locked(_)) => {
                match HomeLock::address(&config.home) {
                    #[cfg(feature = "server")]
                    Some(address) => super::socket::attach(&address, crab, &config, after, sender)?,
                    _ => drop(tasks.spawn(poll(crab.clone(), config.home, after, sender))),
                }
                return Ok(Self { is_attached: true, news, _tasks: tasks });
            }
            lock => lock?.holding("in a chat")?,
        };
        let providers = wiring::providers(&config)?;
        super::super::serve::announce_model(&config, &providers).await?;
        let (machine, lives) = LocalDriver::start(lock, config, providers, Arc::new(SystemClock))?;
        tasks.spawn(follow(machine.watch(), crab.clone(), after, sender));
        tasks.spawn(lives);
        #[cfg(feature = "server")]
        {
            let connections = pagu_channels::keep_open(crab.config().home.clone(), machine);
            tasks.spawn(async move { _ = connections.await });
        }
        Ok(Self { is_attached: false, news, _tasks: tasks })
    }

    pub async fn next(&mut self) -> Result<News> {
        self.news.recv().await.context("the server has stopped. Start it again, or run `pagu chat` to go on without it")
    }
}

async fn follow(
    mut live: tokio::sync::broadcast::Receiver<Live>,
    crab: Crab,
    mut after: u64,
    sender: mpsc::UnboundedSender<News>,
) {
    loop {
        match live.recv().await {
            Ok(Live::Fragment { crab: id, text }) if id == crab.identity().id => {
                drop(sender.send(News::Fragment(text)))
            }
            Err(RecvError::Closed) => return,
            // Fragments that are still on their way must come before the event that they spell.
            _ => {}
        }
        if live.is_empty() {
            pass_on(&crab, &mut after, &sender);
        }
    }
}

/// Reads the journal for as long as another process, which has no server, runs the crabs.
async fn poll(crab: Crab, home: Home, mut after: u64, sender: mpsc::UnboundedSender<News>) {
    while HomeLock::is_held(&home) {
        pass_on(&crab, &mut after, &sender);
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn pass_on(crab: &Crab, after: &mut u64, sender: &mpsc::UnboundedSender<News>) {
    for entry in crab.journal().events_after(*after, usize::MAX).unwrap_or_default() {
        *after = entry.seq;
        let _ = sender.send(News::Entry(entry));
    }
}
