//! One-off tasks over HTTP, with ClawAgents' routes and fields.

use std::{convert::Infallible, path::PathBuf, sync::Arc, time::Instant};

use axum::{
    Extension, Json,
    extract::{FromRequest, Request, State},
    http::{StatusCode, header},
    response::{
        IntoResponse, Response, Sse,
        sse::{self, KeepAlive},
    },
};
use futures_util::stream;
use pagu_agent::Status;
use pagu_config::{Config, Lane};
use pagu_protocol::Message;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use utoipa_axum::routes;

use crate::{
    App, Routes, Shared,
    extract::Sent,
    lanes::{Lanes, Load, Ticket},
    one_off::{self, OneOff},
    refusal::{Refusal, Result},
};

const MOST_NAME_BYTES: usize = 200;

pub(crate) fn routes(config: &Config) -> Routes {
    let routes = Routes::new().routes(routes!(chat)).routes(routes!(chat_stream)).routes(routes!(queue));
    routes
        .routes(routes!(crate::research::research))
        .merge(crate::openai::routes())
        .layer(Extension(Arc::new(Lanes::new(&config.agent))))
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct GatewayTask {
    task: String,
    /// `main`, `cron`, `subagent` or `nested`. Anything else means `main`.
    lane: Option<String>,
    /// Any name of up to 200 bytes. Tasks with the same one are one conversation.
    session_id: Option<String>,
    /// Replaces the base system prompt.
    instruction: Option<String>,
    /// In place of the setting `model`. It may be written `provider:model`.
    model: Option<String>,
    /// A folder below the gateway's, to which the task is confined.
    #[schema(value_type = Option<String>)]
    cwd: Option<PathBuf>,
    /// Lowers `max_rounds`.
    max_iterations: Option<u32>,
}

/// A task and its place in a lane.
struct Queued(OneOff, Ticket);

impl FromRequest<Shared> for Queued {
    type Rejection = Response;

    async fn from_request(request: Request, app: &Shared) -> Result<Self, Response> {
        let lanes = request.extensions().get::<Arc<Lanes>>().cloned().expect("`routes` adds the lanes");
        let Sent::<Map<String, Value>>(body) =
            Sent::from_request(request, app).await.map_err(Refusal::into_response)?;
        let (task, lane) = read(body, app).map_err(Refusal::into_response)?;
        let lane = lane.and_then(|name| Lane::deserialize(json!(name.trim().to_lowercase())).ok());
        let lane = lane.unwrap_or(Lane::Main);
        lanes.join(lane).map(|ticket| Self(task, ticket)).ok_or_else(|| full(lane))
    }
}

fn read(body: Map<String, Value>, app: &App) -> Result<(OneOff, Option<String>)> {
    let refuse = |why: &str| Refusal::invalid(format!(r#"{why}. Send {{"task": "what to do"}}"#));
    let GatewayTask { task, lane, session_id, instruction, model, cwd, max_iterations } =
        GatewayTask::deserialize(body).map_err(|error| refuse(&pagu_protocol::text::clip(&error.to_string(), 300)))?;
    if task.trim().is_empty() {
        return Err(refuse("the task is empty"));
    } else if session_id.iter().chain(&model).any(|name| name.len() > MOST_NAME_BYTES) {
        return Err(Refusal::invalid(format!("`session_id` and `model` are at most {MOST_NAME_BYTES} bytes")));
    } else if cwd.is_some() {
        one_off::folder(&*app.settings()?, cwd.as_deref())?;
    }
    let [session, instruction, model] =
        [session_id, instruction, model].map(|it| it.filter(|it| !it.trim().is_empty()));
    let messages = vec![Message::user(task)];
    Ok((OneOff { messages, session, instruction, model, cwd, max_rounds: max_iterations, ..OneOff::default() }, lane))
}

/// Runs a task in the gateway's workspace: `success`, `lane`, `status`, `result`, `iterations`, `tool_calls`, `usage`.
#[utoipa::path(post, path = "/chat", request_body = GatewayTask, responses(
    (status = OK, body = Object),
    (status = TOO_MANY_REQUESTS, description = "The lane is full"),
))]
async fn chat(State(app): State<Shared>, Queued(task, ticket): Queued) -> Response {
    // The server drops this future when the client leaves, and that cancels the run.
    match run(&app, ticket, task, |_, _| {}).await {
        Ok(report) => Json(report).into_response(),
        Err((status, failure)) => (status, Json(failure)).into_response(),
    }
}

/// The same as server-sent events: `queued`, `started`, many `agent`, then `done` or `error`.
#[utoipa::path(post, path = "/chat/stream", request_body = GatewayTask, responses(
    (status = OK, content_type = "text/event-stream", body = String),
    (status = TOO_MANY_REQUESTS, description = "The lane is full"),
))]
async fn chat_stream(State(app): State<Shared>, Queued(task, ticket): Queued) -> Response {
    // The run has a task of its own and never waits for the client, so one that stops reading cannot hold the lane.
    let (sender, mut frames) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let send = |name: &str, data: Value| {
            drop(sender.send(Ok::<_, Infallible>(sse::Event::default().event(name).data(data.to_string()))));
        };
        send("queued", json!({"lane": ticket.lane, "position": ticket.position}));
        tokio::select! {
            () = sender.closed() => {}
            ended = run(&app, ticket, task, send) => match ended {
                Ok(report) => send("done", report),
                Err((_, failure)) => send("error", failure),
            }
        }
    });
    let frames = stream::poll_fn(move |context| frames.poll_recv(context));
    Sse::new(frames).keep_alive(KeepAlive::default()).into_response()
}

/// How many tasks each lane holds.
#[utoipa::path(get, path = "/queue", responses((status = OK, body = Load)))]
async fn queue(Extension(lanes): Extension<Arc<Lanes>>) -> Json<Load> {
    Json(lanes.load())
}

pub(crate) fn full(lane: Lane) -> Response {
    let why = "this lane is full. Try again later, or raise `lane_queue` or `lane_concurrency`";
    (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "5")], Json(failure(lane, why))).into_response()
}

fn failure(lane: Lane, why: impl ToString) -> Value {
    json!({"success": false, "lane": lane, "error": why.to_string()})
}

/// `success` says that the task was run; `status` says how it ended.
async fn run(
    app: &App,
    ticket: Ticket,
    task: OneOff,
    send: impl Fn(&str, Value),
) -> Result<Value, (StatusCode, Value)> {
    let (lane, session) = (ticket.lane, task.session.clone());
    let work = async {
        let began = Instant::now();
        send("started", json!({"lane": lane}));
        task.run(app, |event| send("agent", json!(event))).await.map(|ran| (ran, began.elapsed().as_secs_f64()))
    };
    let ((id, outcome), elapsed) = ticket.serve(work).await.map_err(|it| (it.status, failure(lane, it.error)))?;
    let ending = match outcome.status {
        Status::Done => json!({"kind": "final_content", "data": {"content": outcome.result}}),
        status => json!({"kind": "error", "data": {"phase": status, "message": outcome.result}}),
    };
    let totals = json!({"tool_calls": outcome.tool_calls.len(), "iterations": outcome.rounds, "elapsed": elapsed});
    send("agent", ending);
    send("agent", json!({"kind": "agent_done", "data": totals}));
    Ok(json!({
        "success": true, "lane": lane, "status": outcome.status, "result": outcome.result,
        "iterations": outcome.rounds, "tool_calls": outcome.tool_calls, "usage": outcome.usage,
        "warning": outcome.warning, "id": id, "session_id": session,
    }))
}
