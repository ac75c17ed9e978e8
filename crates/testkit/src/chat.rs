//! A scripted Chat Completions server.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Body,
    extract::{DefaultBodyLimit, State},
    response::Response,
    routing::post,
};
use pagu_llm::Reply;
use serde_json::{Value, json};

use crate::{
    Say, Served,
    script::{Script, first_unpaired, in_order},
    serve,
};

/// Streams its script over loopback. Like a real provider, it answers 400 to a call parted from its result.
pub struct ChatServer {
    served: Served,
    script: Arc<Script>,
}

impl ChatServer {
    pub fn new(replies: impl IntoIterator<Item = Say>) -> Self {
        Self::answering(in_order(replies))
    }

    /// `answer` gets each request's body. It may block, to play a slow model.
    pub fn answering(answer: impl FnMut(&Value) -> Say + Send + 'static) -> Self {
        let script = Arc::new(Script::new(answer));
        let router = Router::new().route("/v1/chat/completions", post(complete)).layer(DefaultBodyLimit::disable());
        Self { served: serve(router.with_state(script.clone())), script }
    }

    /// The value for `PAGU_BASE_URL`.
    pub fn url(&self) -> String {
        self.served.url("/v1")
    }

    pub fn requests(&self) -> Vec<Value> {
        self.script.requests.lock().unwrap().clone()
    }
}

async fn complete(State(script): State<Arc<Script>>, Json(request): Json<Value>) -> Response {
    let turns = request["messages"].as_array().into_iter().flatten().map(|message| {
        let calls = message["tool_calls"].as_array().into_iter().flatten();
        (calls.filter_map(|call| call["id"].as_str()).collect(), message["tool_call_id"].as_str())
    });
    if let Some(id) = first_unpaired(turns) {
        return refusal(&format!("tool call {id} is not paired with a result"));
    }
    match tokio::task::spawn_blocking(move || script.answer(request)).await.unwrap() {
        Say::Reply(reply) => response(200, vec![("content-type", "text/event-stream".into())], stream(&reply)),
        Say::Fail(error) => refusal(&error.to_string()),
        Say::Http { status, headers, body } => response(status, headers, body),
    }
}

fn refusal(message: &str) -> Response {
    response(400, Vec::new(), json!({"error": {"message": message}}).to_string())
}

fn response(status: u16, headers: Vec<(&str, String)>, body: String) -> Response {
    let builder = Response::builder().status(status);
    headers
        .into_iter()
        .fold(builder, |builder, (name, value)| builder.header(name, value))
        .body(Body::from(body))
        .unwrap()
}

fn stream(Reply { message, cut_off, usage }: &Reply) -> String {
    let words = message.text.split_inclusive(' ').map(|word| json!({"content": word}));
    let calls = message.calls.iter().enumerate().map(|(index, call)| {
        let function = json!({"name": call.name, "arguments": call.arguments.to_string()});
        json!({"tool_calls": [{"index": index, "id": call.id, "type": "function", "function": function}]})
    });
    let mut chunks: Vec<_> =
        words.chain(calls).map(|delta| json!({"choices": [{"index": 0, "delta": delta}]})).collect();
    let finish = match (cut_off, message.calls.is_empty()) {
        (true, _) => "length",
        (false, true) => "stop",
        (false, false) => "tool_calls",
    };
    chunks.push(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}));
    if usage.tokens() > 0 {
        let usage = json!({"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens});
        chunks.push(json!({"choices": [], "usage": usage}));
    }
    chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).chain(["data: [DONE]\n\n".into()]).collect()
}
