//! How a chat hears from its crab: over the running server's WebSocket, or from a driver of its own.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use pagu_config::Config;
use pagu_crab::{Crab, Driver, Error, HomeLock, Machine};
use pagu_protocol::{Entry, Live, SystemClock};
use serde::Deserialize;
use tokio::{
    sync::{broadcast::error::RecvError, mpsc},
    task::JoinSet,
};
use tungstenite::client::IntoClientRequest;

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

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Frame {
    Fragment { text: String },
    Journal { events: Vec<Entry> },
}

impl Line {
    pub async fn open(crab: &Crab, config: Config) -> Result<Self> {
        let (mut tasks, (sender, news)) = (JoinSet::new(), mpsc::unbounded_channel());
        let after = crab.status()?.last_seq;
        let lock = match HomeLock::acquire(&config.home) {
            Err(Error::Locked(holder)) => {
                let address = HomeLock::address(&config.home).ok_or(anyhow!(holder))?;
                attach(&address, crab, &config, after, sender)?;
                return Ok(Self { is_attached: true, news, _tasks: tasks });
            }
            lock => lock?.holding("in a chat")?,
        };
        let providers = wiring::providers(&config)?;
        super::super::serve::announce_model(&config, &providers).await?;
        let (machine, lives) = Machine::start(lock, config, providers, Arc::new(SystemClock))?;
        tasks.spawn(follow(machine.watch(), crab.clone(), after, sender));
        tasks.spawn(lives);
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
            for entry in crab.events_after(after, usize::MAX).unwrap_or_default() {
                after = entry.seq;
                let _ = sender.send(News::Entry(entry));
            }
        }
    }
}

fn attach(address: &str, crab: &Crab, config: &Config, after: u64, sender: mpsc::UnboundedSender<News>) -> Result<()> {
    let url = url::Url::parse(&format!("ws://{address}/api/crabs/{}/live?after={after}", crab.identity().id))?;
    let mut request = url.as_str().into_client_request()?;
    let token = pagu_server::token(config)?;
    request.headers_mut().insert("authorization", format!("Bearer {}", token.expose()).parse()?);
    let (mut socket, _) = tungstenite::connect(request).with_context(|| {
        format!("cannot attach to the pagu at {address}. If it was given PAGU_TOKEN, set the same here")
    })?;
    std::thread::spawn(move || {
        while let Ok(message) = socket.read() {
            let news = match serde_json::from_slice(&message.into_data()) {
                Ok(Frame::Fragment { text }) => vec![News::Fragment(text)],
                Ok(Frame::Journal { events }) => events.into_iter().map(News::Entry).collect(),
                Err(_) => Vec::new(),
            };
            news.into_iter().for_each(|news| drop(sender.send(news)));
        }
    });
    Ok(())
}
