//! Google's Gemini API.

use pagu_protocol::{Image, Message, ToolSpec, Usage};
use serde_json::{Value, json};

use super::{
    Call,
    draft::{Draft, Part, Piece, count, items, string},
    failure::Failure,
    json::{Json, object},
};

const SIGNATURE: &str = "thoughtSignature";
/// Stands in for the signature of a call that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub(super) fn path(model: &str) -> String {
    format!("models/{}:streamGenerateContent?alt=sse", model.trim_start_matches("models/"))
}

pub(super) fn body<'a>(call: &Call<'a>) -> Json<'a> {
    let request = &call.request;
    let declarations = request.tools.iter().map(|ToolSpec { name, description, parameters }| {
        object! {"name": name, "description": description, "parametersJsonSchema": parameters}
    });
    let tools = (!request.tools.is_empty()).then(|| object! {"functionDeclarations": Json::any(declarations)});
    let thinking = match call.effort() {
        Some(effort) if !call.quirks.thinking_budget && effort != "none" => {
            Some(json!({"thinkingLevel": effort.to_uppercase()}))
        }
        _ => call.thinking_tokens().map(|tokens| json!({"thinkingBudget": tokens})),
    };
    object! {
        "systemInstruction": text(request.system).map(|part| object! {"parts": vec![part]}),
        "contents": contents(call),
        "tools": Json::any(tools),
        "generationConfig": object! {
            "maxOutputTokens": call.output_tokens(),
            "temperature": call.temperature(),
            "thinkingConfig": thinking,
            "responseMimeType": call.answer_schema().map(|_| "application/json"),
            "responseJsonSchema": call.answer_schema(),
        },
    }
}

/// All the results of a turn go in one turn of their own. Their images follow in the next.
fn contents<'a>(call: &Call<'a>) -> Vec<Json<'a>> {
    let mut contents = Vec::new();
    for run in call.request.messages.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b)) {
        let (mut role, mut parts, mut shown) = ("user", Vec::new(), Vec::new());
        for message in run {
            match message {
                Message::User { text: said, images } => parts.extend(text(said).into_iter().chain(inline(images))),
                Message::Assistant(turn) => {
                    role = "model";
                    parts.extend(model_parts(call.pieces(turn)));
                }
                Message::Tool(result) => {
                    let key = if result.ok { "output" } else { "error" };
                    let response = object! {key: &result.text};
                    let response = object! {"id": &result.call_id, "name": &result.name, "response": response};
                    parts.push(object! {"functionResponse": response});
                    shown.extend(inline(&result.images));
                }
            }
        }
        contents.push(object! {"role": role, "parts": parts});
        if !shown.is_empty() {
            shown.splice(..0, text(include_str!("../../prompts/result_images.md").trim()));
            contents.push(object! {"role": "user", "parts": shown});
        }
    }
    contents
}

fn model_parts(pieces: Vec<Piece<'_>>) -> impl Iterator<Item = Json<'_>> {
    // Of calls made together, only the first is signed.
    let mut first = true;
    pieces.into_iter().filter_map(move |piece| match piece {
        Piece::Block(part) => Some(part.into()),
        Piece::Text("", extra) if extra[SIGNATURE].is_null() => None,
        Piece::Text(text, extra) => Some(object! {"text": text}.with(extra)),
        Piece::Call(call, extra) => {
            let signature = extra[SIGNATURE].as_str().or(first.then_some(UNSIGNED));
            first = false;
            let call = object! {"id": &call.id, "name": &call.name, "args": &call.arguments};
            Some(object! {"functionCall": call, SIGNATURE: signature})
        }
    })
}

fn text(text: &str) -> Option<Json<'_>> {
    (!text.is_empty()).then(|| object! {"text": text})
}

fn inline(images: &[Image]) -> impl Iterator<Item = Json<'_>> {
    images.iter().map(|image| object! {"inlineData": object! {"mimeType": &image.media_type, "data": &image.base64}})
}

pub(super) fn read(event: &Value, draft: &mut Draft) -> Result<(), Failure> {
    if let Some(reason) = event["promptFeedback"]["blockReason"].as_str() {
        return Err(Failure::new(400, format!("it blocked the prompt for {reason}")));
    }
    if let Some(usage) = event.get("usageMetadata").filter(|usage| usage["promptTokenCount"].is_u64()) {
        draft.usage = Usage {
            input_tokens: count(&usage["promptTokenCount"]),
            cache_read_tokens: count(&usage["cachedContentTokenCount"]),
            output_tokens: count(&usage["candidatesTokenCount"]) + count(&usage["thoughtsTokenCount"]),
            ..Usage::default()
        };
    }
    let candidate = &event["candidates"][0];
    items(&candidate["content"]["parts"]).iter().for_each(|part| read_part(part, draft));
    match string(&candidate["finishReason"]) {
        "" | "FINISH_REASON_UNSPECIFIED" => return Ok(()),
        "STOP" => {}
        "MAX_TOKENS" | "CONTINUATION" => draft.cut_off = true,
        // A call with no name is one that cannot be read, which the door asks for again.
        "MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL" => {
            draft.push(Part::call(&Value::Null, &Value::Null, &Value::Null));
        }
        "OTHER" | "MALFORMED_RESPONSE" => return Err(Failure::new(500, "it gave up on the reply")),
        reason => return Err(Failure::new(400, format!("it stopped the reply for {reason}"))),
    }
    draft.finished = true;
    Ok(())
}

fn read_part(part: &Value, draft: &mut Draft) {
    let (signed, text) = (part[SIGNATURE].is_string(), string(&part["text"]));
    match part.get("functionCall") {
        Some(call) => {
            draft.count(&call.to_string());
            let arguments = call.get("args").cloned().unwrap_or(json!({}));
            draft.push(Part::call(&call["id"], &call["name"], &arguments)).keep(part, &[SIGNATURE]);
        }
        None if part["thought"] == true => {
            draft.count(text);
            draft.parts.extend(signed.then(|| Part::block(part)));
        }
        None if signed => {
            draft.count(text);
            draft.fresh.push_str(text);
            draft.push(Part { written: text.into(), ..Part::default() }).keep(part, &[SIGNATURE]);
        }
        None => draft.say(text),
    }
}
