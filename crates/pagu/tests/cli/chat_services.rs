//! Imitations of Telegram and Discord that enforce those services' documented limits.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    extract::{
        Path, Query, State, WebSocketUpgrade,
        ws::{CloseFrame, Message, WebSocket},
    },
    http::{HeaderMap, StatusCode},
    response::Response,
    routing::{get, post},
};
use pagu_testkit::{Served, TestHome, eventually, serve};
use serde_json::{Value, json};

pub const TOKEN: &str = "4242:the-secret-half-of-the-token";
pub const OWNER: u64 = 7;
pub const FILE: &str = "High tide at noon.";
const LOOK: Duration = Duration::from_millis(20);

type Answer = (StatusCode, Json<Value>);
type Shared = Arc<Mutex<World>>;

#[derive(Default)]
pub struct World {
    /// What people wrote: id, user, text and the name of a file.
    written: Vec<(u64, u64, String, Option<&'static str>)>,
    /// By id, what is sent in the place of a well-formed message.
    replaced: HashMap<u64, Value>,
    confirmed: u64,
    /// What the bot delivered, by chat. A file is its whole form.
    pub delivered: Vec<(u64, String)>,
    last_delivery: HashMap<u64, Instant>,
    nonces: Vec<String>,
    /// While set, every message of the bot gets this status.
    pub outage: Option<u16>,
    pub turned_away: usize,
    pub refuses_markup: bool,
    /// Discord takes the next message, but its answer is lost.
    pub loses_an_answer: bool,
    pub asks_to_reconnect: bool,
    pub wants_quick_heartbeats: bool,
    pub sessions: usize,
    pub heartbeats: usize,
    /// Limits that the bot broke.
    pub faults: Vec<String>,
}

pub struct Chat {
    served: Served,
    world: Shared,
}

impl Chat {
    pub fn start() -> Self {
        let world = Shared::default();
        let router = Router::new()
            .route("/telegram/{bot}/{method}", post(telegram))
            .route(&format!("/telegram/file/bot{TOKEN}/documents/1"), get(FILE))
            .route("/discord/gateway/bot", get(gateway_address))
            .route("/discord/channels/{chat}/messages", get(history).post(discord_message))
            .route("/attachment", get(FILE))
            .route("/", get(gateway));
        Self { served: serve(router.with_state(world.clone())), world }
    }

    pub fn home(&self) -> TestHome {
        let home = TestHome::default().set("PAGU_TELEGRAM_URL", &self.served.url("/telegram"));
        home.set("PAGU_DISCORD_URL", &self.served.url("/discord"))
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    pub fn write(&self, user: u64, text: &str, file: Option<&'static str>) {
        let written = &mut self.world().written;
        written.push((written.len() as u64 + 100, user, text.into(), file));
    }

    /// Sends any JSON as a message. It keeps only a message's id, and its files stay on this server.
    pub fn write_raw(&self, mut message: Value) {
        let world = &mut *self.world();
        let id = world.written.len() as u64 + 100;
        message.get_mut("id").into_iter().for_each(|own| *own = id.to_string().into());
        let files = message.get_mut("attachments").and_then(Value::as_array_mut).into_iter().flatten();
        files.filter_map(|file| file.get_mut("url")).for_each(|url| *url = self.served.url("/attachment").into());
        world.written.push((id, OWNER, String::new(), None));
        world.replaced.insert(id, message);
    }

    pub fn delivered_to(&self, chat: u64) -> Vec<String> {
        self.world().delivered.iter().filter(|(to, _)| *to == chat).map(|(_, text)| text.clone()).collect()
    }

    /// Waits for a message to the owner with these words in it.
    pub fn expect(&self, words: &str) -> String {
        eventually(words, || self.delivered_to(OWNER).into_iter().find(|text| text.contains(words)))
    }

    /// The bot's next message after the owner's.
    pub fn ask(&self, text: &str) -> String {
        let before = self.delivered_to(OWNER).len();
        self.write(OWNER, text, None);
        eventually(text, || self.delivered_to(OWNER).into_iter().nth(before))
    }
}

fn answer(status: u16, body: Value) -> Answer {
    (StatusCode::from_u16(status).unwrap(), Json(body))
}

fn telegram_error(status: u16, why: &str) -> Answer {
    answer(status, json!({"ok": false, "error_code": status, "description": why, "parameters": {"retry_after": 1}}))
}

async fn telegram(State(world): State<Shared>, Path((bot, method)): Path<(String, String)>, body: String) -> Answer {
    if bot != format!("bot{TOKEN}") {
        return telegram_error(401, "Unauthorized");
    }
    let request: Value = serde_json::from_str(&body).unwrap_or_default();
    let result = match &*method {
        "getUpdates" => updates(&world, &request).await,
        "getFile" => json!({"file_path": "documents/1"}),
        "sendMessage" | "sendDocument" => {
            let world = &mut *world.lock().unwrap();
            let in_form = || body.split_once("name=\"chat_id\"\r\n\r\n")?.1.lines().next();
            let chat = request["chat_id"].as_str().or_else(in_form).unwrap().parse().unwrap();
            let text = request["text"].as_str().unwrap_or(&body);
            if let Some(status) = world.outage {
                world.turned_away += 1;
                return telegram_error(status, &format!("trouble at /bot{TOKEN}/{method}"));
            } else if world.refuses_markup && request["parse_mode"].is_string() {
                return telegram_error(400, "Bad Request: can't parse entities");
            } else if method == "sendMessage" && request["link_preview_options"]["is_disabled"] != true {
                world.faults.push("a message whose links would be fetched".into());
                return telegram_error(400, "Bad Request");
            } else if text.trim().is_empty() || method == "sendMessage" && text.encode_utf16().count() > 4096 {
                world.faults.push("a message of the wrong length".into());
                return telegram_error(400, "Bad Request: message is too long");
            } else if world.last_delivery.get(&chat).is_some_and(|last| last.elapsed().as_secs() < 1) {
                return telegram_error(429, "Too Many Requests");
            }
            world.last_delivery.insert(chat, Instant::now());
            world.delivered.push((chat, text.into()));
            json!({})
        }
        _ => return telegram_error(404, "Not Found"),
    };
    answer(200, json!({"ok": true, "result": result}))
}

async fn updates(world: &Shared, request: &Value) -> Value {
    let began = Instant::now();
    loop {
        let updates: Vec<_> = {
            let world = &mut *world.lock().unwrap();
            world.confirmed = world.confirmed.max(request["offset"].as_u64().unwrap_or(0));
            let waiting = world.written.iter().filter(|(id, ..)| *id >= world.confirmed).take(100);
            let update = |(id, user, text, file): &(u64, u64, String, Option<&str>)| {
                let mut message =
                    json!({"from": {"id": user, "username": "ann"}, "chat": {"id": user, "type": "private"}});
                message[if file.is_some() { "caption" } else { "text" }] = json!(text);
                message["document"] = json!(file.map(|name| json!({"file_id": "1", "file_name": name})));
                json!({"update_id": id, "message": world.replaced.get(id).unwrap_or(&message)})
            };
            waiting.map(update).collect()
        };
        if !updates.is_empty() || began.elapsed().as_secs() >= request["timeout"].as_u64().unwrap_or(0) {
            return updates.into();
        }
        tokio::time::sleep(LOOK).await;
    }
}

fn host(headers: &HeaderMap) -> String {
    headers["host"].to_str().unwrap().into()
}

fn is_bot(headers: &HeaderMap) -> bool {
    headers["authorization"] == format!("Bot {TOKEN}") && headers["user-agent"].as_bytes().starts_with(b"DiscordBot (")
}

async fn gateway_address(headers: HeaderMap) -> Answer {
    let body = json!({"url": format!("ws://{}", host(&headers)), "session_start_limit": {"remaining": 999}});
    answer(if is_bot(&headers) { 200 } else { 401 }, body)
}

fn discord_form(host: &str, (id, user, text, file): &(u64, u64, String, Option<&str>)) -> Value {
    let file =
        file.map(|name| json!({"filename": name, "size": FILE.len(), "url": format!("http://{host}/attachment")}));
    json!({
        "id": id.to_string(), "type": 0, "channel_id": user.to_string(), "content": text,
        "author": {"id": user.to_string(), "username": "ann"}, "attachments": Vec::from_iter(file),
    })
}

async fn history(
    State(world): State<Shared>,
    Path(chat): Path<u64>,
    Query(query): Query<HashMap<String, u64>>,
    headers: HeaderMap,
) -> Answer {
    let world = world.lock().unwrap();
    let later = world.written.iter().filter(|(id, user, ..)| *user == chat && *id > query["after"]);
    let mut page: Vec<_> = later.take(100).map(|written| discord_form(&host(&headers), written)).collect();
    page.reverse();
    answer(if is_bot(&headers) { 200 } else { 401 }, page.into())
}

async fn discord_message(
    State(world): State<Shared>,
    Path(chat): Path<u64>,
    headers: HeaderMap,
    body: String,
) -> Answer {
    let world = &mut *world.lock().unwrap();
    let in_form = body.split_once("name=\"payload_json\"\r\n\r\n").and_then(|(_, rest)| rest.lines().next());
    let request: Value = serde_json::from_str(in_form.unwrap_or(&body)).unwrap();
    let (text, nonce) = (request["content"].as_str().unwrap(), request["nonce"].as_str().unwrap().to_owned());
    if let Some(status) = world.outage {
        world.turned_away += 1;
        return answer(status, json!({"message": format!("trouble with {TOKEN}"), "retry_after": 0.5}));
    }
    let is_too_long = text.chars().count() > 2000 || nonce.len() > 25;
    if !is_bot(&headers) || is_too_long || request["allowed_mentions"] != json!({"parse": []}) || request["flags"] != 4
    {
        world.faults.push(body);
        return answer(400, json!({"message": "Invalid Form Body"}));
    }
    if request["enforce_nonce"] != true || !world.nonces.contains(&nonce) {
        world.nonces.push(nonce);
        world.delivered.push((chat, if in_form.is_some() { body.clone() } else { text.into() }));
    }
    answer(if std::mem::take(&mut world.loses_an_answer) { 502 } else { 200 }, json!({}))
}

async fn gateway(State(world): State<Shared>, headers: HeaderMap, upgrade: WebSocketUpgrade) -> Response {
    upgrade.on_upgrade(move |socket| async move {
        session(socket, world, host(&headers)).await;
    })
}

/// Like the real one, it passes on only what is written while the session lasts.
async fn session(mut socket: WebSocket, world: Shared, host: String) -> Option<()> {
    let interval = if world.lock().unwrap().wants_quick_heartbeats { 1_000 } else { 41_250 };
    let (mut frames, mut seen) = (vec![json!({"op": 10, "d": {"heartbeat_interval": interval}})], None);
    loop {
        for frame in std::mem::take(&mut frames) {
            socket.send(Message::text(frame.to_string())).await.ok()?;
        }
        let frame: Value = match tokio::time::timeout(LOOK, socket.recv()).await {
            Ok(frame) => serde_json::from_str(frame?.ok()?.to_text().ok()?).ok()?,
            Err(_) => Value::Null,
        };
        if frame["op"] == 2 && (frame["d"]["token"] != TOKEN || frame["d"]["intents"] != 1 << 12) {
            return socket.send(Message::Close(Some(CloseFrame { code: 4004, reason: "".into() }))).await.ok();
        }
        let world = &mut *world.lock().unwrap();
        if frame["op"] == 1 {
            world.heartbeats += 1;
            frames.push(json!({"op": 11}));
        } else if frame["op"] == 2 {
            (seen, world.sessions) = (Some(world.written.len()), world.sessions + 1);
            frames.push(json!({"op": 0, "s": 1, "t": "READY", "d": {}}));
        }
        if std::mem::take(&mut world.asks_to_reconnect) {
            seen = None;
            frames.push(json!({"op": 7}));
        }
        if let Some(seen) = &mut seen {
            let event = |written: &(u64, _, _, _)| {
                let message = world.replaced.get(&written.0).cloned().unwrap_or_else(|| discord_form(&host, written));
                json!({"op": 0, "s": 2, "t": "MESSAGE_CREATE", "d": message})
            };
            frames.extend(world.written[*seen..].iter().map(event));
            *seen = world.written.len();
        }
    }
}
