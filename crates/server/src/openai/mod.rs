//! OpenAI's protocol, so that any chat front end can give a task, ask for research or talk to a crab.

mod answers;
mod request;

use std::{convert::Infallible, pin::pin, sync::Arc};

use axum::{
    Extension, Json,
    body::to_bytes,
    extract::{Path, Request, State},
    http::{HeaderValue, StatusCode, header},
    middleware::Next,
    response::{
        IntoResponse, Response, Sse,
        sse::{self, KeepAlive},
    },
};
use futures_util::{FutureExt, StreamExt, stream};
use pagu_config::Lane;
use pagu_protocol::{Usage, text::one_line};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use utoipa::ToSchema;
use utoipa_axum::routes;

use self::{
    answers::{Answer, Piece},
    request::ChatRequest,
};
use crate::{
    App, Routes, Shared,
    extract::Sent,
    gateway,
    lanes::Lanes,
    refusal::{Refusal, Result},
};

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(list_openai_models)).routes(routes!(get_openai_model)).routes(routes!(complete))
}

#[derive(Serialize, ToSchema)]
struct ModelList {
    object: &'static str,
    data: Vec<ListedModel>,
}

#[derive(Serialize, ToSchema)]
struct ListedModel {
    id: String,
    object: &'static str,
    created: i64,
    owned_by: &'static str,
}

#[derive(Serialize, ToSchema)]
struct Completion {
    id: String,
    object: &'static str,
    created: i64,
    model: String,
    choices: Vec<CompletionChoice>,
    usage: CompletionUsage,
}

#[derive(Serialize, ToSchema)]
struct CompletionChoice {
    index: u32,
    message: CompletionMessage,
    /// `stop`, or `length` for a task that was stopped unfinished.
    finish_reason: &'static str,
}

#[derive(Serialize, ToSchema)]
struct CompletionMessage {
    role: &'static str,
    content: String,
}

/// Of all the model calls behind the answer.
#[derive(Serialize, ToSchema)]
struct CompletionUsage {
    prompt_tokens: u64,
    completion_tokens: u64,
    total_tokens: u64,
}

impl From<Usage> for CompletionUsage {
    fn from(usage: Usage) -> Self {
        Self { prompt_tokens: usage.input_tokens, completion_tokens: usage.output_tokens, total_tokens: usage.tokens() }
    }
}

fn listed(id: String) -> ListedModel {
    ListedModel { id, object: "model", created: 0, owned_by: "pagu" }
}

fn check_model(app: &App, model: &str) -> Result<()> {
    let is_crab = model.strip_prefix("crab/").is_some_and(|id| app.driver.crab(id).is_ok());
    let why = || format!("there is no model `{}`. Use `pagu`, `research` or `crab/ID`", one_line(model, 80));
    (is_crab || ["pagu", "research"].contains(&model)).then_some(()).ok_or_else(|| Refusal::missing(why()))
}

/// What can be talked to: `pagu` (a task), `research` and each `crab/ID`.
#[utoipa::path(get, path = "/v1/models", responses((status = OK, body = ModelList)))]
async fn list_openai_models(State(app): State<Shared>) -> Result<Json<ModelList>> {
    let crabs =
        crate::on_disk(move || Ok(app.driver.crabs()?)).await?.into_iter().map(|crab| format!("crab/{}", crab.id));
    let data = ["pagu".into(), "research".into()].into_iter().chain(crabs).map(listed).collect();
    Ok(Json(ModelList { object: "list", data }))
}

/// One of those.
#[utoipa::path(get, path = "/v1/models/{*model}", params(("model" = String, Path)), responses((status = OK, body = ListedModel)))]
async fn get_openai_model(State(app): State<Shared>, Path(model): Path<String>) -> Result<Json<ListedModel>> {
    check_model(&app, &model).map(|()| Json(listed(model)))
}

/// Answers a conversation. A refusal has OpenAI's shape: `{error: {message, type, param, code}}`.
#[utoipa::path(post, path = "/v1/chat/completions", request_body = ChatRequest, responses(
    (status = OK, content((Completion = "application/json"), (String = "text/event-stream"))),
))]
async fn complete(
    State(app): State<Shared>,
    Extension(lanes): Extension<Arc<Lanes>>,
    Sent(request): Sent<ChatRequest>,
) -> Result<Response> {
    check_model(&app, &request.model)?;
    let (task, model) = (request.task()?, request.model.clone());
    let last = task.messages.last().map(|message| message.text().to_owned()).unwrap_or_default();
    let (pieces, heard) = mpsc::unbounded_channel();
    let work = match (model.strip_prefix("crab/").map(str::to_owned), || lanes.join(Lane::Main)) {
        (Some(id), _) => async move { answers::crab(&app, &id, last, pieces).await }.boxed(),
        (None, join) => match (join(), model == "research") {
            (None, _) => return Ok(gateway::full(Lane::Main)),
            (Some(ticket), true) => ticket.serve(async move { answers::research(&app, last, pieces).await }).boxed(),
            (Some(ticket), false) => ticket.serve(async move { answers::task(&app, task, pieces).await }).boxed(),
        },
    };
    let (id, created) = (format!("chatcmpl-{:016x}", fastrand::u64(..)), jiff::Timestamp::now().as_second());
    if request.stream == Some(true) {
        let head = json!({"id": id, "object": "chat.completion.chunk", "created": created, "model": model});
        return streamed(request, head, work, heard).await;
    }
    drop(heard);
    let answer = work.await?;
    let (finish_reason, usage) = (finish_reason(&answer), answer.usage.into());
    let message = CompletionMessage { role: "assistant", content: request.trimmed(answer.text)? };
    let choices = vec![CompletionChoice { index: 0, message, finish_reason }];
    Ok(Json(Completion { id, object: "chat.completion", created, model, choices, usage }).into_response())
}

fn finish_reason(answer: &Answer) -> &'static str {
    if answer.is_whole { "stop" } else { "length" }
}

async fn streamed(
    request: ChatRequest,
    head: Value,
    work: impl Future<Output = Result<Answer>> + Send + 'static,
    mut heard: mpsc::UnboundedReceiver<Piece>,
) -> Result<Response> {
    // The work has a task of its own and never waits for the client, so one that stops reading cannot hold the lane.
    let (sender, mut chunks) = mpsc::unbounded_channel::<Result<Value>>();
    let mut opening = head.clone();
    opening["choices"] = json!([{"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": null}]);
    tokio::spawn(async move {
        let chunk = |choices: Value| {
            let mut chunk = head.clone();
            chunk["choices"] = choices;
            chunk
        };
        let send = |delta: Value, reason: Option<&str>| {
            drop(sender.send(Ok(chunk(json!([{"index": 0, "delta": delta, "finish_reason": reason}])))));
        };
        let pass_on = |piece| match piece {
            Piece::Content(text) if request.takes_pieces() => send(json!({"content": text}), None),
            Piece::Content(_) => {}
            Piece::Progress(line) => send(json!({"reasoning_content": line + "\n"}), None),
        };
        let mut work = pin!(work);
        let ended = loop {
            tokio::select! {
                () = sender.closed() => return,
                Some(piece) = heard.recv() => pass_on(piece),
                ended = &mut work => break ended,
            }
        };
        std::iter::from_fn(|| heard.try_recv().ok()).for_each(pass_on);
        let closing = ended.and_then(|answer| {
            let (reason, usage) = (finish_reason(&answer), CompletionUsage::from(answer.usage));
            let rest = if request.takes_pieces() { answer.untold } else { request.trimmed(answer.text)? };
            send(json!({"content": rest}), None);
            send(json!({}), Some(reason));
            let mut last = chunk(json!([]));
            last["usage"] = json!(usage);
            Ok(request.stream_options.as_ref().and_then(|it| it.include_usage).unwrap_or(false).then_some(last))
        });
        closing.transpose().into_iter().for_each(|closing| drop(sender.send(closing)));
    });
    // A failure to begin still gets its status, unless the wait is long enough to look like a dead server.
    let first =
        tokio::time::timeout(std::time::Duration::from_secs(10), chunks.recv()).await.ok().flatten().transpose()?;
    let rest = stream::poll_fn(move |context| chunks.poll_recv(context));
    let all = stream::iter([opening].into_iter().chain(first).map(Ok)).chain(rest);
    let frames = all.map(|chunk| chunk.unwrap_or_else(|refusal| error(refusal.status, &refusal.error)).to_string());
    let frames = frames.chain(stream::iter(["[DONE]".to_owned()]));
    let frames = frames.map(|data| Ok::<_, Infallible>(sse::Event::default().data(data)));
    Ok(Sse::new(frames).keep_alive(KeepAlive::default()).into_response())
}

fn error(status: StatusCode, message: &str) -> Value {
    let (kind, code) = match status.as_u16() {
        401 => ("invalid_request_error", Some("invalid_api_key")),
        402 => ("insufficient_quota", Some("insufficient_quota")),
        404 if message.starts_with("there is no model") => ("invalid_request_error", Some("model_not_found")),
        429 => ("rate_limit_error", Some("rate_limit_exceeded")),
        ..500 => ("invalid_request_error", None),
        _ => ("server_error", None),
    };
    json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
}

/// Gives every refusal below `/v1`, the guard's too, the shape that OpenAI's clients read.
pub(crate) async fn shape_refusals(request: Request, next: Next) -> Response {
    let is_ours = request.uri().path().starts_with("/v1/");
    let response = next.run(request).await;
    if !is_ours || response.status().is_success() {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let refusal: Value = serde_json::from_slice(&to_bytes(body, 1 << 20).await.unwrap_or_default()).unwrap_or_default();
    let body = error(head.status, refusal["error"].as_str().or(head.status.canonical_reason()).unwrap_or_default());
    // Clients repeat a failed request by themselves, and a task's tools must not run twice.
    if head.status != StatusCode::TOO_MANY_REQUESTS {
        head.headers.insert("x-should-retry", HeaderValue::from_static("false"));
    }
    if head.status == StatusCode::PAYMENT_REQUIRED {
        head.status = StatusCode::TOO_MANY_REQUESTS;
    }
    head.headers.remove(header::CONTENT_LENGTH);
    (head, Json(body)).into_response()
}
