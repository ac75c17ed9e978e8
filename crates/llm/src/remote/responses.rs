//! OpenAI's Responses API. Nothing is stored at OpenAI, so each request brings the earlier reasoning back.

use std::hash::{DefaultHasher, Hash, Hasher};

use pagu_protocol::{Image, Message, ToolSpec, Usage};
use serde_json::{Value, json};

use super::{
    Call,
    draft::{Draft, Part, Piece, count, items, string},
    failure::Failure,
    json::{Json, object},
};

pub(super) fn body<'a>(call: &Call<'a>) -> Json<'a> {
    let request = &call.request;
    let functions = request.tools.iter().map(|ToolSpec { name, description, parameters }| {
        object! {"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false}
    });
    let searches = call.remote.hosted_searches.filter(|_| !request.tools.is_empty());
    let format =
        |schema: Json<'a>| object! {"type": "json_schema", "name": "answer", "schema": schema, "strict": false};
    let mut prefix = DefaultHasher::new();
    request.system.hash(&mut prefix);
    object! {
        "model": call.model(),
        "instructions": Json::filled(request.system),
        "input": Json::any(request.messages.iter().flat_map(|message| input(call, message))),
        "tools": Json::any(functions.chain(searches.map(|_| object! {"type": "web_search"}))),
        "max_tool_calls": searches,
        "stream": true,
        "store": false,
        // The API takes no lower limit.
        "max_output_tokens": call.output_tokens().max(16),
        "temperature": call.temperature(),
        "reasoning": call.effort().map(|effort| object! {"effort": effort}),
        "include": call.effort().map(|_| json!(["reasoning.encrypted_content"])),
        "text": call.answer_schema().map(|schema| object! {"format": format(schema)}),
        "prompt_cache_key": format!("pagu-{:016x}", prefix.finish()),
    }
}

fn input<'a>(call: &Call<'a>, message: &'a Message) -> Vec<Json<'a>> {
    match message {
        Message::User { text, images } => vec![object! {"role": "user", "content": content(text, images)}],
        Message::Tool(result) => {
            let output = content(&result.text, &result.images);
            vec![object! {"type": "function_call_output", "call_id": &result.call_id, "output": output}]
        }
        Message::Assistant(turn) => {
            let mut pieces = call.pieces(turn);
            pieces.retain(|piece| !matches!(piece, Piece::Text("", _)));
            // Reasoning is refused without the item that followed it.
            while pieces.pop_if(|piece| matches!(piece, Piece::Block(_))).is_some() {}
            pieces.into_iter().map(item).collect()
        }
    }
}

fn item(piece: Piece<'_>) -> Json<'_> {
    match piece {
        Piece::Block(item) => item.into(),
        Piece::Text(text, extra) if extra["id"].is_null() => {
            object! {"type": "message", "role": "assistant", "content": text}.with(extra)
        }
        Piece::Text(text, extra) => {
            let content = vec![object! {"type": "output_text", "text": text, "annotations": json!([])}];
            object! {"type": "message", "role": "assistant", "status": "completed", "content": content}.with(extra)
        }
        Piece::Call(call, extra) => {
            let arguments = Json::Encoded(&call.arguments);
            object! {"type": "function_call", "call_id": &call.id, "name": &call.name, "arguments": arguments}
                .with(extra)
        }
    }
}

fn content<'a>(text: &'a str, images: &'a [Image]) -> Json<'a> {
    if images.is_empty() {
        return text.into();
    }
    let image = |image| object! {"type": "input_image", "image_url": Json::DataUrl(image), "detail": "auto"};
    let text = (!text.is_empty()).then(|| object! {"type": "input_text", "text": text});
    Json::any(text.into_iter().chain(images.iter().map(image)))
}

pub(super) fn read(event: &Value, draft: &mut Draft) -> Result<(), Failure> {
    let response = &event["response"];
    if response["usage"].is_object() {
        let (usage, details) = (&response["usage"], &response["usage"]["input_tokens_details"]);
        draft.usage = Usage {
            input_tokens: count(&usage["input_tokens"]),
            cache_read_tokens: count(&details["cached_tokens"]),
            cache_write_tokens: count(&details["cache_write_tokens"]),
            output_tokens: count(&usage["output_tokens"]),
            ..Usage::default()
        };
    }
    match string(&event["type"]) {
        "response.output_text.delta" | "response.refusal.delta" => {
            // Each message of a reply is a paragraph of its own.
            if draft.open_text().written.is_empty() && draft.has_text() {
                draft.say("\n\n");
            }
            draft.say(string(&event["delta"]));
        }
        // Reasoning and searches are not streamed, so that one begins is all that shows of them.
        "response.output_item.added" => draft.count(string(&event["item"]["type"])),
        kind if kind.ends_with(".delta") => draft.count(string(&event["delta"])),
        "response.output_item.done" => read_item(&event["item"], draft),
        "response.failed" => return Err(Failure::of_event(response)),
        _ if response["incomplete_details"]["reason"] == "content_filter" => {
            return Err(Failure::new(400, "its content filter stopped the reply"));
        }
        kind @ ("response.completed" | "response.incomplete") => {
            (draft.finished, draft.cut_off) = (true, kind == "response.incomplete");
        }
        _ => {}
    }
    Ok(())
}

fn read_item(item: &Value, draft: &mut Draft) {
    match string(&item["type"]) {
        "message" => {
            let cited = items(&item["content"]).iter().flat_map(|content| items(&content["annotations"]));
            for url in cited.filter_map(|annotation| annotation["url"].as_str()) {
                if !draft.open_text().written.contains(url) {
                    draft.say(&format!("\nSource: {url}"));
                }
            }
            draft.open_text().keep(item, &["id", "phase"]);
        }
        "function_call" => {
            draft.push(Part::call(&item["call_id"], &item["name"], &item["arguments"])).keep(item, &["id"]);
        }
        "reasoning" if !string(&item["encrypted_content"]).is_empty() => {
            draft.push(Part::block(&Value::Null)).keep(item, &["type", "id", "summary", "encrypted_content"]);
        }
        "web_search_call" => {
            draft.searches += 1;
            draft.push(Part::block(item));
        }
        _ => {}
    }
}
