//! HermitClaw's routes and WebSocket frames, in its own words. Nothing else in the server knows them.

use axum::{
    Json,
    body::to_bytes,
    extract::{FromRequestParts, Path, Query, State, WebSocketUpgrade},
    http::{StatusCode, request::Parts},
    middleware::map_response,
    response::{IntoResponse, Response},
};
use jiff::Timestamp;
use pagu_crab::Crab;
use pagu_protocol::{Activity, Clock, Entry, Event, Input, Location, SystemClock, text};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    App, Routes, Shared,
    crabs::Snapshot,
    extract::Sent,
    files,
    live::{self, News},
    models::models,
    refusal::{Refusal, Result},
};

const MAX_ENTRIES: usize = 10_000;
const MAX_FILE_BYTES: u64 = 4 << 20;

pub(crate) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(identity))
        .routes(routes!(status))
        .routes(routes!(events))
        .routes(routes!(message))
        .routes(routes!(focus_mode))
        .routes(routes!(snapshot))
        .routes(routes!(file_names))
        .routes(routes!(file_content))
        .routes(routes!(first_socket))
        .routes(routes!(socket))
}

/// `/api/crabs` is a route of both programs, so its answers carry the fields of both.
pub(crate) fn widen(routes: Routes) -> Routes {
    routes.layer(map_response(|response: Response| async move {
        let status = response.status();
        let body = to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
        let Ok(mut answer) = serde_json::from_slice::<Value>(&body) else { return status.into_response() };
        match answer.as_array_mut() {
            Some(crabs) => crabs.iter_mut().for_each(|crab| crab["thought_count"] = crab["cycles"].clone()),
            None => answer["ok"] = status.is_success().into(),
        }
        (status, Json(answer)).into_response()
    }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Which {
    /// A missing or unknown id means the first crab.
    crab: Option<String>,
}

struct Chosen(Crab);

impl FromRequestParts<Shared> for Chosen {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self> {
        let Query(Which { crab }) = Query::try_from_uri(&parts.uri).map_err(Refusal::invalid)?;
        match crab.map(|id| app.driver.crab(&id)) {
            None | Some(Err(pagu_crab::Error::NoSuchCrab(_))) => {}
            Some(crab) => return Ok(Self(crab?)),
        }
        let first = app.driver.crabs()?.into_iter().next();
        let first = first.ok_or(Refusal::missing("there is no crab yet. `pagu hatch NAME` makes one"))?;
        Ok(Self(app.driver.crab(&first.id)?))
    }
}

fn local(at: Timestamp, format: &str) -> String {
    at.to_zoned_datetime(SystemClock.zone()).strftime(format).to_string()
}

fn state_name(state: pagu_protocol::State) -> &'static str {
    use pagu_protocol::State::{Listening, Planning, Reflecting, Thinking, Working};
    match state {
        Thinking | Working | Listening => "thinking",
        Reflecting => "reflecting",
        Planning => "planning",
        _ => "idle",
    }
}

fn position(location: Location) -> Value {
    let (x, y) = match location {
        Location::Desk => (10, 1),
        Location::Bookshelf => (1, 2),
        Location::Window => (4, 0),
        Location::Plant => (0, 8),
        Location::Bed => (3, 10),
        Location::Rug => (5, 5),
    };
    json!({"x": x, "y": y})
}

fn entry(entry: &Entry, thought_number: u64) -> Option<Value> {
    let mut data = match &entry.event {
        // An answer that ends a cycle is a thought there.
        Event::Thought { text, .. } | Event::Said { text, until: None, .. } => json!({"type": "thought", "text": text}),
        Event::Reflection { text, .. } => json!({"type": "reflection", "text": text}),
        Event::Plan { text, .. } => json!({"type": "planning", "text": text}),
        Event::Error { text } => json!({"type": "error", "text": text}),
        Event::ToolCall { name, arguments, .. } => json!({"type": "tool_call", "tool": name, "args": arguments}),
        Event::ToolResult { name, output, .. } => json!({"type": "tool_result", "tool": name, "output": output}),
        Event::ReflectionStart => json!({"type": "reflection_start"}),
        _ => return None,
    };
    data["timestamp"] = local(entry.at, "%FT%T%.6f").into();
    data["thought_number"] = thought_number.into();
    Some(data)
}

/// A crab's name, genome, traits and time of birth.
#[utoipa::path(get, path = "/api/identity", tag = "HermitClaw", params(Which), responses((status = OK, body = Object)))]
async fn identity(Chosen(crab): Chosen) -> Json<Value> {
    let who = crab.identity();
    Json(json!({"name": who.name, "genome": who.genome, "traits": who.traits, "born": local(who.born, "%F %T")}))
}

/// A crab's state and counters.
#[utoipa::path(get, path = "/api/status", tag = "HermitClaw", params(Which), responses((status = OK, body = Object)))]
async fn status(State(app): State<Shared>, Chosen(crab): Chosen) -> Result<Json<Value>> {
    let status = crab.status()?;
    let model = models(&app, Some(&status.id)).await.map_or("none".into(), |models| models.info().name);
    Ok(Json(json!({
        "state": state_name(status.state),
        "thought_count": status.cycles,
        "importance_sum": f64::from(status.importance),
        "reflection_threshold": status.reflect_at,
        "memory_count": crab.vault().count()?,
        "model": model,
        "name": status.name,
        "position": position(status.location),
        "focus_mode": status.focus_mode,
    })))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Last {
    /// 100 by default. With 0, the most that there can be: 10,000.
    limit: Option<usize>,
}

/// The last entries, oldest first.
#[utoipa::path(
    get, path = "/api/events", tag = "HermitClaw", params(Which, Last), responses((status = OK, body = Vec<Object>)),
)]
async fn events(Chosen(crab): Chosen, Query(last): Query<Last>) -> Result<Json<Vec<Value>>> {
    let limit = Some(last.limit.unwrap_or(100)).filter(|limit| (1..MAX_ENTRIES).contains(limit)).unwrap_or(MAX_ENTRIES);
    let (mut entries, mut before, mut cycle) = (Vec::new(), u64::MAX, crab.status()?.cycles);
    while entries.len() < limit && before > 1 {
        let page = crab.journal().events_before(before, 500)?;
        before = page.first().map_or(0, |first| first.seq);
        for line in page.iter().rev() {
            if let Event::CycleEnd { cycle: ended, .. } = line.event {
                cycle = ended;
            }
            entries.extend(entry(line, cycle));
        }
    }
    Ok(Json(entries.into_iter().take(limit).rev().collect()))
}

/// HermitClaw refuses with status 200.
async fn send(app: &App, crab: &Crab, input: Result<Input>) -> Json<Value> {
    let sent = async { Ok::<_, Refusal>(app.driver.send(&crab.identity().id, input?, None).await?) };
    Json(sent.await.map_or_else(|refusal| json!({"ok": false, "error": refusal.error}), |()| json!({"ok": true})))
}

#[derive(Deserialize, ToSchema)]
struct Words {
    #[serde(default)]
    text: String,
}

/// Says something to a crab, or answers it.
#[utoipa::path(post, path = "/api/message", tag = "HermitClaw", params(Which), request_body = Words, responses((status = OK)))]
async fn message(State(app): State<Shared>, Chosen(crab): Chosen, Sent(words): Sent<Words>) -> Json<Value> {
    send(&app, &crab, Ok(Input::message(words.text))).await
}

#[derive(Deserialize, ToSchema)]
struct FocusMode {
    #[serde(default)]
    enabled: bool,
}

/// Turns focus mode on or off.
#[utoipa::path(
    post, path = "/api/focus-mode", tag = "HermitClaw", params(Which), request_body = FocusMode, responses((status = OK)),
)]
async fn focus_mode(
    State(app): State<Shared>,
    Chosen(crab): Chosen,
    Sent(mode): Sent<FocusMode>,
) -> Result<Json<Value>> {
    let mut answer = send(&app, &crab, Ok(Input::Focus { on: mode.enabled })).await;
    answer["focus_mode"] = crab.status()?.focus_mode.into();
    Ok(answer)
}

/// Gives a crab a picture of its room.
#[utoipa::path(
    post, path = "/api/snapshot", tag = "HermitClaw", params(Which), request_body = Snapshot, responses((status = OK)),
)]
async fn snapshot(State(app): State<Shared>, Chosen(crab): Chosen, Sent(shot): Sent<Snapshot>) -> Json<Value> {
    send(&app, &crab, shot.into_input()).await
}

/// The paths of the files in a crab's box.
#[utoipa::path(get, path = "/api/files", tag = "HermitClaw", params(Which), responses((status = OK, body = Object)))]
async fn file_names(Chosen(crab): Chosen) -> Result<Json<Value>> {
    let paths: Vec<_> = files::listing(crab).await?.files.into_iter().map(|file| file.path).collect();
    Ok(Json(json!({"files": paths})))
}

/// The text of a file of at most 4 MiB. A failure is a `content` that starts with `Error:` or `Blocked:`.
#[utoipa::path(
    get, path = "/api/files/{*path}", tag = "HermitClaw", params(Which, ("path" = String, Path)),
    responses((status = OK, body = Object)),
)]
async fn file_content(Chosen(crab): Chosen, Path(path): Path<String>) -> Json<Value> {
    let content = match files::read(crab, path.clone().into(), MAX_FILE_BYTES).await {
        Ok(bytes) => text::decode(&bytes),
        Err(Refusal { status: StatusCode::FORBIDDEN, error }) => format!("Blocked: {error}"),
        Err(Refusal { error, .. }) => format!("Error: {error}"),
    };
    Json(json!({"path": path, "content": content}))
}

/// A WebSocket of the first crab's `{event, data}` frames.
#[utoipa::path(get, path = "/ws", tag = "HermitClaw", responses((status = SWITCHING_PROTOCOLS)))]
async fn first_socket(State(app): State<Shared>, Chosen(crab): Chosen, upgrade: WebSocketUpgrade) -> Result<Response> {
    let status = crab.status()?;
    let mut teller = Teller { state: state_name(status.state), cycle: status.cycles };
    live::follow(&app, upgrade, crab, None, move |news| teller.tell(news))
}

/// A WebSocket of one crab's `{event, data}` frames.
#[utoipa::path(
    get, path = "/ws/{id}", tag = "HermitClaw", params(("id" = String, Path)), responses((status = SWITCHING_PROTOCOLS)),
)]
async fn socket(State(app): State<Shared>, Path(id): Path<String>, upgrade: WebSocketUpgrade) -> Result<Response> {
    let crab = app.driver.crab(&id).map_err(|error| Refusal::new(StatusCode::FORBIDDEN, error))?;
    first_socket(State(app), Chosen(crab), upgrade).await
}

/// What the other end of a socket was last told.
struct Teller {
    state: &'static str,
    cycle: u64,
}

impl Teller {
    fn tell(&mut self, news: News) -> Vec<Value> {
        let News::Journal(lines, now) = news else { return Vec::new() };
        let mut frames = Vec::new();
        for line in &lines {
            frames.extend(self.sign_of(line));
            frames.extend(entry(line, self.cycle).map(|data| frame("entry", data)));
        }
        let caught_up = lines.last().is_none_or(|last| last.seq == now.last_seq);
        if caught_up && state_name(now.state) != self.state {
            frames.push(self.turn(state_name(now.state)));
        }
        frames
    }

    fn turn(&mut self, state: &'static str) -> Value {
        self.state = state;
        frame("status", json!({"state": state, "thought_count": self.cycle}))
    }

    fn sign_of(&mut self, line: &Entry) -> Option<Value> {
        Some(match &line.event {
            Event::CycleStart { cycle, .. } => {
                self.cycle = *cycle;
                self.turn("thinking")
            }
            Event::CycleEnd { .. } => self.turn("idle"),
            Event::ReflectionStart => self.turn("reflecting"),
            Event::PlanningStart => self.turn("planning"),
            Event::Moved { location } => frame("position", position(*location)),
            Event::ToolCall { name, arguments, activity, .. } => frame("activity", doing(*activity, name, arguments)),
            Event::ToolResult { .. } => frame("activity", json!({"type": "idle", "detail": ""})),
            Event::FileDropped { .. } => json!({"event": "alert"}),
            Event::Focus { on } => frame("focus_mode", json!({"enabled": on})),
            Event::Said { text, until: Some(until), .. } => {
                let timeout = until.duration_since(line.at).as_secs_f64().round() as u64;
                frame("conversation", json!({"state": "waiting", "message": text, "timeout": timeout}))
            }
            Event::ReplyWindowClosed { .. } => frame("conversation", json!({"state": "ended"})),
            _ => return None,
        })
    }
}

fn frame(event: &str, data: Value) -> Value {
    json!({"event": event, "data": data})
}

fn doing(activity: Activity, tool: &str, arguments: &Value) -> Value {
    let keys = ["path", "query", "url", "command", "location"];
    let subject = keys.iter().find_map(|key| arguments[key].as_str()).unwrap_or(tool);
    let (kind, verb) = match activity {
        Activity::Searching => ("searching", "Searching"),
        Activity::Reading => ("reading", "Reading"),
        Activity::Writing => ("writing", "Writing"),
        Activity::Coding if subject.starts_with("python") => ("python", "Running"),
        Activity::Coding => ("shell", "Running"),
        Activity::Talking => ("conversing", "Using"),
        Activity::Moving => ("moving", "Going to"),
        Activity::Remembering | Activity::Working => ("working", "Using"),
    };
    json!({"type": kind, "detail": format!("{verb} {}", text::one_line(subject, 80))})
}
