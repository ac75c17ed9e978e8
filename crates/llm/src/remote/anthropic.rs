//! Anthropic's Messages API.

use std::sync::LazyLock;

use pagu_protocol::{Image, Message, ToolSpec};
use serde_json::{Value, json};

use super::{
    Call,
    draft::{Draft, Kind, Part, Piece, append, count, string},
    failure::Failure,
    json::{Json, object},
    quirks::Off,
};

pub(super) const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";
const LEAST_THINKING_TOKENS: u32 = 1_024;

static CACHED: LazyLock<Value> = LazyLock::new(|| json!({"cache_control": {"type": "ephemeral"}}));

pub(super) fn body<'a>(call: &Call<'a>) -> Json<'a> {
    let request = &call.request;
    let tools = request.tools.iter().map(|ToolSpec { name, description, parameters }| {
        object! {"name": name, "description": description, "input_schema": parameters}
    });
    let effort = call.effort().filter(|effort| *effort != "none" && !call.quirks.thinking_budget);
    let effort = effort.map(|effort| if effort == "minimal" { "low" } else { effort });
    let format = call.answer_schema().map(|schema| object! {"type": "json_schema", "schema": schema});
    object! {
        "model": call.model(),
        "max_tokens": call.output_tokens(),
        "system": Json::any(text(request.system).map(|block| block.with(&CACHED))),
        "messages": messages(call),
        "tools": Json::any(tools),
        "stream": true,
        "thinking": thinking(call, effort.is_some()),
        "output_config": (effort.is_some() || format.is_some()).then(|| object! {"effort": effort, "format": format}),
    }
}

fn thinking(call: &Call, adaptive: bool) -> Option<Value> {
    if call.quirks.thinks && call.effort() == Some("none") {
        Some(json!({"type": if call.quirks.thinking_off == Off::BetweenTools { "between_tools" } else { "disabled" }}))
    } else if call.quirks.bound_thinking {
        // Compaction rewrites the history, which would otherwise void every later request.
        Some(json!({"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}))
    } else if call.quirks.thinking_budget {
        let budget = call.thinking_tokens().filter(|tokens| *tokens >= LEAST_THINKING_TOKENS)?;
        may_think(call).then(|| json!({"type": "enabled", "budget_tokens": budget}))
    } else {
        adaptive.then(|| json!({"type": "adaptive"}))
    }
}

/// Thinking cannot be switched on in the middle of a run of calls that began without it.
fn may_think(call: &Call) -> bool {
    let since_user = call.request.messages.rsplit(|message| matches!(message, Message::User { .. })).next();
    match since_user.and_then(<[_]>::first) {
        Some(Message::Assistant(turn)) => matches!(call.pieces(turn).first(), Some(Piece::Block(_))),
        _ => true,
    }
}

fn messages<'a>(call: &Call<'a>) -> Vec<Json<'a>> {
    let is_model = |message: &Message| matches!(message, Message::Assistant(_));
    let mut turns = call.request.messages.chunk_by(|a, b| is_model(a) == is_model(b)).peekable();
    let mut messages = Vec::new();
    while let Some(turn) = turns.next() {
        let mut content: Vec<_> = turn.iter().flat_map(|message| blocks(call, message)).collect();
        // Writing the cache costs extra, and only a conversation with tools comes back to read it.
        if turns.peek().is_none() && !call.request.tools.is_empty() {
            let last = content.pop();
            content.extend(last.map(|block| block.with(&CACHED)));
        }
        messages.push(object! {"role": if is_model(&turn[0]) { "assistant" } else { "user" }, "content": content});
    }
    messages
}

fn blocks<'a>(call: &Call<'a>, message: &'a Message) -> Vec<Json<'a>> {
    let piece = |piece| match piece {
        Piece::Text(said, _) => text(said),
        Piece::Block(block) => Some(block.into()),
        Piece::Call(call, _) => {
            Some(object! {"type": "tool_use", "id": &call.id, "name": &call.name, "input": &call.arguments})
        }
    };
    match message {
        Message::User { text, images } => content(text, images),
        Message::Assistant(turn) => call.pieces(turn).into_iter().filter_map(piece).collect(),
        Message::Tool(result) => vec![object! {
            "type": "tool_result",
            "tool_use_id": &result.call_id,
            "content": Json::any(content(&result.text, &result.images)),
            "is_error": (!result.ok && !result.text.trim().is_empty()).then_some(true),
        }],
    }
}

fn content<'a>(said: &'a str, images: &'a [Image]) -> Vec<Json<'a>> {
    let images = images.iter().map(|Image { media_type, base64 }| {
        object! {"type": "image", "source": object! {"type": "base64", "media_type": media_type, "data": base64}}
    });
    text(said).into_iter().chain(images).collect()
}

/// A blank text block is refused.
fn text(text: &str) -> Option<Json<'_>> {
    (!text.trim().is_empty()).then(|| object! {"type": "text", "text": text})
}

pub(super) fn read(event: &Value, draft: &mut Draft) -> Result<(), Failure> {
    let (block, delta, index) = (&event["content_block"], &event["delta"], event["index"].as_u64());
    match string(&event["type"]) {
        "message_start" => read_usage(&event["message"]["usage"], draft),
        "content_block_start" => match string(&block["type"]) {
            "text" => draft.say(string(&block["text"])),
            "tool_use" => {
                draft.count(string(&block["name"]));
                draft.push(Part::call(&block["id"], &block["name"], &Value::Null)).index = index;
            }
            kind @ ("thinking" | "redacted_thinking") => {
                // Its text may be left out of the stream.
                draft.count(kind);
                draft.push(Part::block(block)).index = index;
            }
            _ => {}
        },
        "content_block_delta" => {
            draft.say(string(&delta["text"]));
            ["partial_json", "thinking"].into_iter().for_each(|key| draft.count(string(&delta[key])));
            if let Some(part) = draft.parts.iter_mut().rfind(|part| part.kind != Kind::Text && part.index == index) {
                part.written.push_str(string(&delta["partial_json"]));
                for key in ["thinking", "signature"].into_iter().filter(|key| delta[key].is_string()) {
                    append(&mut part.extra, key, string(&delta[key]));
                }
            }
        }
        "message_delta" => {
            read_usage(&event["usage"], draft);
            match string(&delta["stop_reason"]) {
                "refusal" => return Err(Failure::new(400, "the model declined to go on")),
                "schema_enforcement_failed" => return Err(Failure::new(500, "the reply did not follow its schema")),
                reason => draft.cut_off = matches!(reason, "max_tokens" | "model_context_window_exceeded"),
            }
        }
        "message_stop" => draft.finished = true,
        _ => {}
    }
    Ok(())
}

/// Counts are cumulative and may be partial, and `input_tokens` leaves out the cached ones.
fn read_usage(reported: &Value, draft: &mut Draft) {
    let usage = &mut draft.usage;
    let latest = |key: &str, before: u64| if reported[key].is_u64() { count(&reported[key]) } else { before };
    let fresh = latest("input_tokens", usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens);
    usage.cache_read_tokens = latest("cache_read_input_tokens", usage.cache_read_tokens);
    usage.cache_write_tokens = latest("cache_creation_input_tokens", usage.cache_write_tokens);
    usage.output_tokens = latest("output_tokens", usage.output_tokens);
    usage.input_tokens = fresh + usage.cache_read_tokens + usage.cache_write_tokens;
}
