//! One-off tasks over HTTP, with ClawAgents' routes and fields.

use std::{convert::Infallible, error::Error, fs, sync::Arc, time::Instant};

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
use pagu_agent::{Agent, Outcome, Runs, Status};
use pagu_config::{Config, Lane};
use pagu_protocol::Message;
use pagu_runtime::{Place, Runtime};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use utoipa_axum::routes;

use crate::{
    App, Routes, Shared,
    extract::Sent,
    lanes::{Lanes, Load, Ticket},
    refusal::Refusal,
};

pub(crate) fn routes(config: &Config) -> Routes {
    let routes = Routes::new().routes(routes!(chat)).routes(routes!(chat_stream)).routes(routes!(queue));
    routes.routes(routes!(crate::research::research)).layer(Extension(Arc::new(Lanes::new(&config.agent))))
}

#[derive(Deserialize, utoipa::ToSchema)]
struct Job {
    task: String,
    /// `main`, `cron`, `subagent` or `nested`. Anything else means `main`.
    lane: Option<String>,
}

/// A task and its place in a lane.
struct Queued(String, Ticket);

impl FromRequest<Shared> for Queued {
    type Rejection = Response;

    async fn from_request(request: Request, app: &Shared) -> Result<Self, Response> {
        let lanes = request.extensions().get::<Arc<Lanes>>().cloned().expect("`routes` adds the lanes");
        let Sent::<Map<String, Value>>(body) =
            Sent::from_request(request, app).await.map_err(Refusal::into_response)?;
        let Some(job) = Job::deserialize(body).ok().filter(|job| !job.task.trim().is_empty()) else {
            return Err(Refusal::invalid(r#"send {"task": "what to do"}, and if you like a "lane""#).into_response());
        };
        let lane = job.lane.and_then(|name| Lane::deserialize(json!(name.trim().to_lowercase())).ok());
        let lane = lane.unwrap_or(Lane::Main);
        lanes.join(lane).map(|ticket| Self(job.task, ticket)).ok_or_else(|| full(lane))
    }
}

/// Runs a task in the gateway's workspace: `success`, `lane`, `status`, `result`, `iterations`, `tool_calls`, `usage`.
#[utoipa::path(post, path = "/chat", request_body = Job, responses(
    (status = OK, body = Object),
    (status = TOO_MANY_REQUESTS, description = "The lane is full"),
))]
async fn chat(State(app): State<Shared>, Queued(task, ticket): Queued) -> Response {
    // The server drops this future when the client leaves, and that cancels the run.
    match run(&app, ticket, task, |_, _| {}).await {
        Ok(report) => Json(report).into_response(),
        Err(failure) => (StatusCode::INTERNAL_SERVER_ERROR, Json(failure)).into_response(),
    }
}

/// The same as server-sent events: `queued`, `started`, many `agent`, then `done` or `error`.
#[utoipa::path(post, path = "/chat/stream", request_body = Job, responses(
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
                Err(failure) => send("error", failure),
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
async fn run(app: &App, ticket: Ticket, task: String, send: impl Fn(&str, Value)) -> Result<Value, Value> {
    let lane = ticket.lane;
    let work = async {
        send("started", json!({"lane": lane}));
        carry_out(app, task, |event| send("agent", event)).await
    };
    let (id, outcome) = ticket.serve(work).await.map_err(|error| failure(lane, error))?;
    Ok(json!({
        "success": true, "lane": lane, "status": outcome.status, "result": outcome.result,
        "iterations": outcome.rounds, "tool_calls": outcome.tool_calls, "usage": outcome.usage,
        "warning": outcome.warning, "id": id,
    }))
}

pub(crate) fn folder(config: &Config) -> Result<std::path::PathBuf, String> {
    let folder = config.agent.gateway_folder.clone().unwrap_or_else(|| config.home.path().join("gateway"));
    let made = fs::create_dir_all(&folder).and_then(|()| folder.canonicalize());
    made.map_err(|error| format!("cannot make {}: {error}", folder.display()))
}

async fn carry_out(
    app: &App,
    task: String,
    tell: impl Fn(Value),
) -> Result<(String, Outcome), Box<dyn Error + Send + Sync>> {
    let (config, began) = (app.config.reload()?, Instant::now());
    let (folder, models) = (folder(&config)?, app.providers.models(&config).await?);
    let runs = Runs::beside_ledger(models.meter(), &config)?;
    let runtime = Runtime::beside_ledger(config.into(), models.meter(), Place::Folder(folder.clone()))?;
    // A client that a crash cut off asks again, and must not have the same things done twice.
    let mut conversation = runs.take_interrupted(&folder, &task)?.unwrap_or_default();
    let (scope, log) = runs.begin(&runtime, &task, &models.info().name, &conversation)?;
    if conversation.messages().is_empty() {
        conversation.push(Message::user(task));
    }
    let (id, agent) = (log.id().into(), Agent::for_tasks(scope.with_models(models)).await);
    let mut running = agent.start_recorded(conversation, log);
    while let Some(event) = running.event().await {
        tell(json!(event));
    }
    let outcome = running.outcome().await;
    tell(match outcome.status {
        Status::Done => json!({"kind": "final_content", "data": {"content": outcome.result}}),
        status => json!({"kind": "error", "data": {"phase": status, "message": outcome.result}}),
    });
    let (calls, elapsed) = (outcome.tool_calls.len(), began.elapsed().as_secs_f64());
    tell(
        json!({"kind": "agent_done", "data": {"tool_calls": calls, "iterations": outcome.rounds, "elapsed": elapsed}}),
    );
    Ok((id, outcome))
}
