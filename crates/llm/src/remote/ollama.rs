//! Ollama's own API, since its Chat Completions route cannot set the context window and cuts prompts silently.

use pagu_protocol::{Image, Message, Usage};
use serde_json::Value;

use super::{
    Call, chat,
    draft::{Draft, Part, count, items, string},
    failure::Failure,
    json::{Json, object},
};

pub(super) fn body<'a>(call: &Call<'a>) -> Json<'a> {
    let request = &call.request;
    let system = (!request.system.is_empty()).then(|| object! {"role": "system", "content": request.system});
    // Thinking is slow on an ordinary machine, so it waits to be asked for.
    let think = match call.remote.reasoning_effort.as_deref().filter(|_| call.quirks.reasons) {
        None | Some("none") => false.into(),
        Some(level) if call.model().starts_with("gpt-oss") => Json::Text(level),
        Some(_) => true.into(),
    };
    object! {
        "model": call.model(),
        "messages": Json::any(system.into_iter().chain(request.messages.iter().map(message))),
        "tools": chat::tools(request.tools),
        "stream": true,
        "think": call.quirks.reasons.then_some(think),
        "format": call.answer_schema(),
        "truncate": false,
        "options": object! {
            "num_ctx": call.remote.info.context_window,
            "num_predict": call.output_tokens(),
            "temperature": call.temperature(),
        },
    }
}

fn message(message: &Message) -> Json<'_> {
    match message {
        Message::User { text, images } => object! {"role": "user", "content": text, "images": encoded(images)},
        Message::Assistant(turn) => {
            let calls = turn.calls.iter().map(|call| {
                object! {"id": &call.id, "function": object! {"name": &call.name, "arguments": &call.arguments}}
            });
            object! {"role": "assistant", "content": &turn.text, "tool_calls": Json::any(calls)}
        }
        Message::Tool(result) => object! {
            "role": "tool",
            "content": &result.text,
            "tool_name": &result.name,
            "tool_call_id": &result.call_id,
            "images": encoded(&result.images),
        },
    }
}

fn encoded(images: &[Image]) -> Json<'_> {
    Json::any(images.iter().map(|image| Json::Text(&image.base64)))
}

pub(super) fn read(event: &Value, draft: &mut Draft) -> Result<(), Failure> {
    draft.say(string(&event["message"]["content"]));
    draft.count(string(&event["message"]["thinking"]));
    for call in items(&event["message"]["tool_calls"]) {
        draft.count(&call["function"].to_string());
        draft.push(Part::call(&call["id"], &call["function"]["name"], &call["function"]["arguments"]));
    }
    if event["done"] == true {
        let (input_tokens, output_tokens) = (count(&event["prompt_eval_count"]), count(&event["eval_count"]));
        draft.usage = Usage { input_tokens, output_tokens, ..Usage::default() };
        (draft.finished, draft.cut_off) = (true, event["done_reason"] == "length");
    }
    Ok(())
}
