//! Chat Completions, as OpenRouter and every compatible server speak it.

use pagu_config::Provider;
use pagu_protocol::{Assistant, Image, Message, ToolSpec, Usage};
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::{
    Call,
    draft::{Draft, Kind, Part, Piece, append, count, items, string, written},
    failure::Failure,
    json::{Json, object},
    quirks::Off,
};

pub(super) fn body<'a>(call: &Call<'a>) -> Json<'a> {
    let limit = if call.quirks.completion_tokens_field { "max_completion_tokens" } else { "max_tokens" };
    let routed = call.remote.endpoint.provider == Provider::OpenRouter;
    let schema =
        |schema: Json<'a>| object! {"type": "json_schema", "json_schema": object! {"name": "answer", "schema": schema}};
    // Anthropic's models cache only when asked to, and only a conversation comes back to use the cache.
    let cache = routed && call.model().starts_with("anthropic/") && !call.request.tools.is_empty();
    object! {
        "model": call.model(),
        "messages": messages(call),
        "tools": tools(call.request.tools),
        "stream": true,
        "stream_options": (!call.quirks.no_stream_usage).then(|| json!({"include_usage": true})),
        limit: call.output_tokens(),
        "temperature": call.temperature(),
        "response_format": call.answer_schema().map(schema),
        "reasoning": call.effort().filter(|_| routed).map(|effort| object! {"effort": effort}),
        "reasoning_effort": effort(call).filter(|_| !routed),
        "cache_control": cache.then(|| json!({"type": "ephemeral"})),
    }
}

/// Not every server knows the field, so it is sent only when the owner or the model needs it.
fn effort<'a>(call: &Call<'a>) -> Option<&'a str> {
    let needs_none = call.quirks.no_reasoning_with_tools && !call.request.tools.is_empty();
    match needs_none && call.quirks.thinking_off != Off::Never {
        true => Some("none"),
        false => call.remote.reasoning_effort.as_ref().and(call.effort()),
    }
}

pub(super) fn tools(tools: &[ToolSpec]) -> Json<'_> {
    Json::any(tools.iter().map(|ToolSpec { name, description, parameters }| {
        let function = object! {"name": name, "description": description, "parameters": parameters};
        object! {"type": "function", "function": function}
    }))
}

fn messages<'a>(call: &Call<'a>) -> Vec<Json<'a>> {
    let system = Some(call.request.system).filter(|system| !system.is_empty());
    let mut messages = Vec::from_iter(system.map(|system| object! {"role": "system", "content": system}));
    for run in call.request.messages.chunk_by(|a, b| matches!((a, b), (Message::Tool(_), Message::Tool(_)))) {
        let mut shown = Vec::new();
        messages.extend(run.iter().map(|message| match message {
            Message::User { text, images } => user(text, images.iter().collect()),
            Message::Assistant(turn) => assistant(call, turn),
            Message::Tool(result) => {
                shown.extend(&result.images);
                object! {"role": "tool", "tool_call_id": &result.call_id, "content": &result.text}
            }
        }));
        // A result holds only text, and nothing may come between the results of one turn.
        if !shown.is_empty() {
            messages.push(user(include_str!("../../prompts/result_images.md").trim(), shown));
        }
    }
    messages
}

fn user<'a>(text: &'a str, images: Vec<&'a Image>) -> Json<'a> {
    if images.is_empty() {
        return object! {"role": "user", "content": text};
    }
    let text = (!text.is_empty()).then(|| object! {"type": "text", "text": text});
    let image = |image| object! {"type": "image_url", "image_url": object! {"url": Json::DataUrl(image)}};
    object! {"role": "user", "content": Json::any(text.into_iter().chain(images.into_iter().map(image)))}
}

fn assistant<'a>(call: &Call<'a>, turn: &'a Assistant) -> Json<'a> {
    let (mut calls, mut reasoning) = (Vec::new(), &Value::Null);
    for piece in call.pieces(turn) {
        match piece {
            Piece::Call(call, extra) => {
                let function = object! {"name": &call.name, "arguments": Json::Encoded(&call.arguments)};
                calls.push(object! {"id": &call.id, "type": "function", "function": function}.with(extra));
            }
            Piece::Block(fields) => reasoning = fields,
            Piece::Text(..) => {}
        }
    }
    let content = if turn.text.is_empty() { Json::Owned(Value::Null) } else { Json::Text(&turn.text) };
    object! {"role": "assistant", "content": content, "tool_calls": Json::any(calls)}.with(reasoning)
}

pub(super) fn read(event: &Value, draft: &mut Draft) -> Result<(), Failure> {
    if let Some(usage) = [&event["usage"], &event["x_groq"]["usage"]].into_iter().find(|usage| usage.is_object()) {
        draft.usage = read_usage(usage);
    }
    let choice = &event["choices"][0];
    // A server that ignores `stream` sends the whole message.
    let delta = choice.get("delta").filter(|delta| delta.is_object()).unwrap_or(&choice["message"]);
    draft.finished |= choice["message"].is_object();
    read_reasoning(delta, draft);
    draft.say(string(&delta["content"]));
    items(&delta["content"]).iter().for_each(|part| draft.say(string(&part["text"])));
    draft.say(string(&delta["refusal"]));
    items(&delta["tool_calls"]).iter().for_each(|fragment| read_call(fragment, draft));
    match string(&choice["finish_reason"]) {
        "" => return Ok(()),
        "error" => return Err(Failure::of_event(choice)),
        "content_filter" => return Err(Failure::new(400, "its content filter stopped the reply")),
        reason => draft.cut_off = matches!(reason, "length" | "model_length"),
    }
    draft.finished = true;
    Ok(())
}

fn read_usage(usage: &Value) -> Usage {
    let (input_tokens, details) = (count(&usage["prompt_tokens"]), &usage["prompt_tokens_details"]);
    // With the owner's own key at OpenRouter, `cost` is only its commission.
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
    Usage {
        input_tokens,
        cache_read_tokens: count(&details["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"])),
        cache_write_tokens: count(&details["cache_write_tokens"]),
        // Some servers count reasoning only in the total.
        output_tokens: count(&usage["completion_tokens"])
            .max(count(&usage["total_tokens"]).saturating_sub(input_tokens)),
        usd: usage["cost"].as_f64().map(|cost| cost + upstream.unwrap_or(0.0)).filter(|cost| *cost > 0.0),
        estimated: false,
    }
}

/// DeepSeek and OpenRouter refuse a history that lacks the reasoning behind a call.
fn read_reasoning(delta: &Value, draft: &mut Draft) {
    let (text, details) = (string(&delta["reasoning_content"]), items(&delta["reasoning_details"]));
    // OpenRouter sends the same reasoning in two fields.
    let detailed = details.iter().flat_map(|detail| [&detail["text"], &detail["summary"]]).map(string);
    draft
        .count([text, string(&delta["reasoning"])].into_iter().chain(detailed).find(|it| !it.is_empty()).unwrap_or(""));
    if text.is_empty() && details.is_empty() {
        return;
    }
    if draft.parts.first().is_none_or(|part| part.kind != Kind::Block) {
        draft.parts.insert(0, Part::block(&Value::Null));
    }
    let fields = &mut draft.parts[0].extra;
    if !text.is_empty() {
        append(fields, "reasoning_content", text);
    }
    for detail in details {
        let Value::Array(all) = fields.entry("reasoning_details").or_insert(json!([])) else { continue };
        let continues = |last: &&mut Value| {
            last["type"] == detail["type"] && last["index"] == detail["index"] && last["data"].is_null()
        };
        match all.last_mut().filter(continues).and_then(Value::as_object_mut) {
            Some(last) => join_detail(last, detail),
            None => all.push(detail.clone()),
        }
    }
}

fn join_detail(joined: &mut Map<String, Value>, fragment: &Value) {
    for (key, value) in fragment.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        match key.as_str() {
            "text" | "summary" => append(joined, key, string(value)),
            _ if value == "" => {}
            _ => drop(joined.insert(key.clone(), value.clone())),
        }
    }
}

/// Servers repeat an index or an id across calls, change the id within one, or give neither. What holds is that a
/// call begins with its name, and that nothing follows arguments that are whole.
fn read_call(fragment: &Value, draft: &mut Draft) {
    let (id, index, function) = (string(&fragment["id"]), fragment["index"].as_u64(), &fragment["function"]);
    let (name, arguments) = (string(&function["name"]), written(&function["arguments"]));
    draft.count(&arguments);
    let latest = |fits: &dyn Fn(&Part) -> bool| draft.parts.iter().rposition(|it| it.kind == Kind::Call && fits(it));
    let same_id = |part: &Part| !id.is_empty() && part.id == id;
    let same_index = |part: &Part| index.is_none() || part.index == index;
    let found = latest(&|part| same_id(part) && same_index(part))
        .or_else(|| latest(&same_id).filter(|_| name.is_empty()))
        .or_else(|| latest(&same_index))
        .or_else(|| latest(&|_| name.is_empty()));
    // Some send `{}` with the name, or the whole arguments once more at the end.
    let replaces = |part: &Part| {
        let repeats = arguments.ends_with('}') && part.written == arguments && (name.is_empty() || same_id(part));
        arguments.starts_with('{') && (repeats || part.written == "{}" && name.is_empty())
    };
    let continues = |part: &Part| {
        let is_whole =
            || part.written.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(&part.written).is_ok();
        let is_another =
            !name.is_empty() && !part.name.is_empty() && (name != part.name || !id.is_empty() && !same_id(part));
        let adds_nothing = !arguments.starts_with('{') && (name.is_empty() && id.is_empty() || same_id(part));
        !is_another && (adds_nothing || replaces(part) || !is_whole())
    };
    let part = match found {
        Some(at) if continues(&draft.parts[at]) => &mut draft.parts[at],
        _ => {
            // Its name came in a fragment that looked like the end of the call before.
            let inherited = found.filter(|_| name.is_empty() && id.is_empty()).map(|at| draft.parts[at].name.clone());
            draft.push(Part { kind: Kind::Call, index, name: inherited.unwrap_or_default(), ..Part::default() })
        }
    };
    if replaces(part) {
        part.written.clear();
    }
    for (field, value) in [(&mut part.id, id), (&mut part.name, name)] {
        if field.is_empty() {
            field.push_str(value);
        }
    }
    part.written.push_str(&arguments);
    part.keep(fragment, &["extra_content"]);
}
