//! Following a crab over a WebSocket. Events come from the journal by cursor, so a slow reader misses none.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::ws::{Message, WebSocket, WebSocketUpgrade},
    response::Response,
};
use pagu_crab::{Crab, Driver, Status};
use pagu_protocol::{Entry, Live};
use serde_json::Value;
use tokio::sync::broadcast::{Receiver, error::RecvError};

use crate::{App, refusal::Result};

const PAGE: usize = 200;
/// The journal is read at least this often, which also keeps a proxy from closing a quiet socket.
const HEARTBEAT: Duration = Duration::from_secs(25);
/// A reader that takes nothing for this long is dropped. It can resume from its cursor.
const STALLED: Duration = Duration::from_secs(120);
/// What a client sends is ignored.
const MAX_INCOMING_BYTES: usize = 4096;

pub(crate) enum News {
    Fragment(String),
    /// The next events, if any, and the status after them.
    Journal(Vec<Entry>, Box<Status>),
}

/// Sends the frames that `render` makes of the news, from `after` or else from now.
pub(crate) fn follow(
    app: &App,
    upgrade: WebSocketUpgrade,
    crab: Crab,
    after: Option<u64>,
    render: impl FnMut(News) -> Vec<Value> + Send + 'static,
) -> Result<Response> {
    let live = app.driver.watch();
    let last = crab.status()?.last_seq;
    let (driver, id) = (app.driver.clone(), crab.identity().id.clone());
    let follower = Follower { driver, id, cursor: after.map_or(last, |after| after.min(last)), behind: true, live };
    let upgrade = upgrade.max_message_size(MAX_INCOMING_BYTES).max_frame_size(MAX_INCOMING_BYTES);
    Ok(upgrade.on_upgrade(|socket| relay(socket, follower, render)))
}

async fn relay(mut socket: WebSocket, mut follower: Follower, mut render: impl FnMut(News) -> Vec<Value>) {
    loop {
        tokio::select! {
            news = follower.next() => {
                let Some(news) = news else { return };
                for frame in render(news) {
                    let sent = tokio::time::timeout(STALLED, socket.send(Message::text(frame.to_string())));
                    let Ok(Ok(())) = sent.await else { return };
                }
            }
            incoming = socket.recv() => if !matches!(incoming, Some(Ok(_))) { return },
        }
    }
}

/// It opens the crab for each reading, since a driver cannot renew a folder that is held open.
struct Follower {
    driver: Arc<dyn Driver>,
    id: String,
    cursor: u64,
    /// The journal may hold events past the cursor.
    behind: bool,
    live: Receiver<Live>,
}

impl Follower {
    /// `None` when the driver has stopped or the crab cannot be read. Safe to cancel.
    async fn next(&mut self) -> Option<News> {
        let id = &self.id;
        let heartbeat = tokio::time::Instant::now() + HEARTBEAT;
        // Waiting fragments go first: sent after the thought that they spell, they would look like a new one.
        while !self.behind || !self.live.is_empty() {
            match tokio::time::timeout_at(heartbeat, self.live.recv()).await {
                Ok(Ok(Live::Fragment { crab, text })) if crab == *id => return Some(News::Fragment(text)),
                Ok(Ok(Live::Journal { crab })) => self.behind |= crab == *id,
                Ok(Ok(_)) => {}
                Ok(Err(RecvError::Closed)) => return None,
                Ok(Err(RecvError::Lagged(_))) | Err(_) => self.behind = true,
            }
        }
        let crab = self.driver.crab(id).ok()?;
        let events = crab.journal().events_after(self.cursor, PAGE).ok()?;
        let status = crab.status().ok()?;
        self.cursor = events.last().map_or(self.cursor, |entry| entry.seq);
        self.behind = self.cursor < status.last_seq;
        Some(News::Journal(events, status.into()))
    }
}
