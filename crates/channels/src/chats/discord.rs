//! Discord: direct messages arrive over the gateway, and those that were missed are read from the chat's history.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::{SinkExt, StreamExt};
use pagu_config::Secret;
use reqwest::{Client, Method, RequestBuilder, Upgraded};
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message, handshake::client::generate_key, protocol::Role},
};

use super::{
    Person,
    hearing::Ear,
    service::{self, Attachment, Heard, Limits, Service},
};
use crate::connections::Failure;

const AGENT: &str = concat!("DiscordBot (pagu, ", env!("CARGO_PKG_VERSION"), ")");
/// The one intent that is needed, and it takes no permission.
const DIRECT_MESSAGES: u32 = 1 << 12;
/// Discord resets the token of a bot that uses up its day's sessions.
const SPARE_SESSIONS: u64 = 20;
const PAGE: usize = 100;
/// Past this many unread events the connection starts over, and the history fills the gap.
const MOST_UNREAD: usize = 1000;

const DISPATCH: u64 = 0;
const HEARTBEAT: u64 = 1;
const IDENTIFY: u64 = 2;
const RECONNECT: u64 = 7;
const INVALID_SESSION: u64 = 9;
const HELLO: u64 = 10;
const HEARTBEAT_ACK: u64 = 11;

type Socket = WebSocketStream<Upgraded>;

pub(super) struct Discord {
    pub client: Client,
    pub token: Secret,
    pub base: String,
}

impl Discord {
    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.base.trim_end_matches('/')));
        let request = request.header("authorization", format!("Bot {}", self.token.expose()));
        request.header("user-agent", AGENT).timeout(service::TIMEOUT)
    }

    async fn call(&self, request: RequestBuilder) -> Result<Value, Failure> {
        let response = request.send().await?;
        let header = |name: &str| response.headers().get(name)?.to_str().ok()?.parse::<f64>().ok();
        let spent_for = header("x-ratelimit-reset-after").filter(|_| header("x-ratelimit-remaining") == Some(0.0));
        let (status, answer) = service::answer(response).await?;
        let why = service::complaint(status, &answer["message"], &self.token);
        match status {
            200..300 => {
                tokio::time::sleep(Duration::try_from_secs_f64(spent_for.unwrap_or(0.0).min(60.0)).unwrap_or_default())
                    .await;
                Ok(answer)
            }
            401 => Err(service::bad_token(self.name())),
            400 | 413 => Err(Failure::Refused(why)),
            _ => Err(Failure::Passing { why, wait: answer["retry_after"].as_f64() }),
        }
    }

    /// An upgraded request brings TLS, the system's roots and its proxies with it.
    async fn connect(&self) -> Result<Socket, Failure> {
        let gateway = self.call(self.request(Method::GET, "/gateway/bot")).await?;
        let sessions = &gateway["session_start_limit"];
        if sessions["remaining"].as_u64().is_some_and(|left| left < SPARE_SESSIONS) {
            let wait = sessions["reset_after"].as_f64().map(|milliseconds| milliseconds / 1000.0);
            return Err(Failure::Passing { why: "the bot has used up today's connections".into(), wait });
        }
        let url = gateway["url"].as_str().unwrap_or_default().trim_end_matches('/').replacen("ws", "http", 1);
        let request = (self.client.get(format!("{url}/?v=10&encoding=json")).header("user-agent", AGENT))
            .header("connection", "Upgrade")
            .header("upgrade", "websocket")
            .header("sec-websocket-version", "13")
            .header("sec-websocket-key", generate_key());
        let response = tokio::time::timeout(service::TIMEOUT, request.send()).await.map_err(Failure::passing)??;
        if response.status() != 101 {
            return Err(Failure::passing(format!("the gateway answered {}", response.status())));
        }
        Ok(WebSocketStream::from_raw_socket(response.upgrade().await?, Role::Client, None).await)
    }

    /// Keeps the session alive and passes its events on. `Ok` when Discord asks for a new one.
    async fn converse(&self, mut socket: Socket, events: mpsc::Sender<Value>) -> Result<(), Failure> {
        let (mut gap, mut seq, mut is_answered) = (service::TIMEOUT, Value::Null, false);
        let mut beat = Instant::now() + gap;
        loop {
            let frame = tokio::select! {
                biased;
                frame = next_frame(&mut socket) => frame?,
                () = sleep_until(beat) => {
                    if !std::mem::take(&mut is_answered) {
                        return Err(Failure::passing("the gateway stopped answering"));
                    }
                    beat = Instant::now() + gap;
                    json!({"op": HEARTBEAT})
                }
            };
            match frame["op"].as_u64() {
                Some(HELLO) => {
                    let asked = frame["d"]["heartbeat_interval"].as_u64().unwrap_or(40_000);
                    gap = Duration::from_millis(asked.clamp(1_000, 600_000));
                    (beat, is_answered) = (Instant::now() + gap.mul_f64(fastrand::f64()), true);
                    let properties = json!({"os": std::env::consts::OS, "browser": "pagu", "device": "pagu"});
                    let who =
                        json!({"token": self.token.expose(), "intents": DIRECT_MESSAGES, "properties": properties});
                    send_frame(&mut socket, IDENTIFY, who).await?;
                }
                Some(HEARTBEAT) => send_frame(&mut socket, HEARTBEAT, seq.clone()).await?,
                Some(HEARTBEAT_ACK) => is_answered = true,
                Some(RECONNECT | INVALID_SESSION) => return Ok(()),
                Some(DISPATCH) => {
                    seq = frame["s"].clone();
                    events.try_send(frame).map_err(|_| Failure::passing("too many messages came at once"))?;
                }
                _ => {}
            }
        }
    }

    async fn attend(&self, ear: &Ear<'_>, mut events: mpsc::Receiver<Value>) -> Result<(), Failure> {
        while let Some(event) = events.recv().await {
            if event["t"] == "READY" {
                self.catch_up(ear).await?;
                ear.connected()?;
            } else if event["t"] == "MESSAGE_CREATE"
                && let Some(heard) = heard(&event["d"])
                && Some(heard.id) > ear.channel()?.position
            {
                ear.hear(heard).await?;
            }
        }
        Ok(())
    }

    async fn catch_up(&self, ear: &Ear<'_>) -> Result<(), Failure> {
        let channel = ear.channel()?;
        let (Some(owner), Some(mut after)) = (channel.owner, channel.position) else { return Ok(()) };
        loop {
            let path = format!("/channels/{}/messages?after={after}&limit={PAGE}", owner.chat);
            let mut page = self.call(self.request(Method::GET, &path)).await?.as_array().cloned().unwrap_or_default();
            page.sort_by_key(id_of);
            for heard in page.iter().filter_map(heard) {
                ear.hear(heard).await?;
            }
            match page.last().and_then(id_of) {
                Some(last) if page.len() >= PAGE && last > after => after = last,
                _ => return Ok(()),
            }
        }
    }

    fn post(&self, chat: &str) -> RequestBuilder {
        self.request(Method::POST, &format!("/channels/{chat}/messages"))
    }
}

#[async_trait]
impl Service for Discord {
    fn name(&self) -> &'static str {
        "discord"
    }

    fn limits(&self) -> Limits {
        Limits { utf16_units: 2000, upload_bytes: 10 << 20, gap: Duration::from_millis(250) }
    }

    async fn listen(&self, ear: &Ear<'_>) -> Result<(), Failure> {
        let (socket, (sender, events)) = (self.connect().await?, mpsc::channel(MOST_UNREAD));
        // What has arrived is dealt with even if the connection then ends.
        let conversation = async { Ok::<_, Failure>(self.converse(socket, sender).await) };
        tokio::try_join!(conversation, self.attend(ear, events))?.0
    }

    async fn say(&self, chat: &str, text: &str, nonce: u64) -> Result<(), Failure> {
        self.call(self.post(chat).json(&message(text, nonce))).await.map(drop)
    }

    async fn upload(&self, chat: &str, name: &str, content: &[u8], nonce: u64) -> Result<(), Failure> {
        let payload = message("", nonce).to_string();
        let request = service::with_file(self.post(chat), ("payload_json", &payload), ("files[0]", name), content);
        self.call(request).await.map(drop)
    }

    async fn download(&self, file: &Attachment) -> Result<Vec<u8>, Failure> {
        service::fetch(self.client.get(&file.handle)).await
    }
}

async fn next_frame(socket: &mut Socket) -> Result<Value, Failure> {
    loop {
        return match socket.next().await.transpose().map_err(Failure::passing)? {
            Some(Message::Text(text)) => serde_json::from_str(&text).map_err(Failure::passing),
            Some(Message::Close(Some(close))) => Err(match u16::from(close.code) {
                4004 => service::bad_token("discord"),
                code @ 4010..=4014 => Failure::Final(format!("the gateway refused this bot with code {code}")),
                code => Failure::passing(format!("the gateway closed with code {code}")),
            }),
            Some(_) => continue,
            None => Err(Failure::passing("the gateway hung up")),
        };
    }
}

async fn send_frame(socket: &mut Socket, op: u64, data: Value) -> Result<(), Failure> {
    socket.send(Message::text(json!({"op": op, "d": data}).to_string())).await.map_err(Failure::passing)
}

/// A crab's words never notify anyone whom they name, and never make Discord fetch an address for a preview.
fn message(text: &str, nonce: u64) -> Value {
    const SUPPRESS_EMBEDS: u32 = 1 << 2;
    json!({
        "content": text, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS,
        "nonce": nonce.to_string(), "enforce_nonce": true,
    })
}

fn id_of(message: &Value) -> Option<u64> {
    message["id"].as_str()?.parse().ok()
}

fn heard(message: &Value) -> Option<Heard> {
    // The other types are Discord's own notes, such as of a pin.
    let is_written = matches!(message["type"].as_u64(), None | Some(0 | 19));
    if !is_written || message["author"]["bot"] == true || !message["guild_id"].is_null() {
        return None;
    }
    let text = |value: &Value| value.as_str().map(String::from);
    let author = &message["author"];
    let from =
        Person { user: text(&author["id"])?, name: text(&author["username"])?, chat: text(&message["channel_id"])? };
    let files = message["attachments"].as_array().into_iter().flatten().filter_map(|file| {
        Some(Attachment { name: text(&file["filename"])?, size: file["size"].as_u64()?, handle: text(&file["url"])? })
    });
    Some(Heard {
        id: id_of(message)?,
        from,
        text: text(&message["content"]).unwrap_or_default(),
        files: files.collect(),
    })
}
