//! Tools for a model that is too small to call them reliably, or whose server has no way to.
//!
//! The tools are described in the prompt, and the server constrains the reply to one valid call or an answer.

use pagu_protocol::{Assistant, Message, ToolCall};
use serde_json::{Value, json};

use crate::{Reply, Request};

pub(super) struct Prompt {
    system: String,
    messages: Vec<Message>,
    schema: Value,
}

impl Prompt {
    pub fn of(request: &Request) -> Self {
        let mut system = format!("{}\n\n{}", request.system, include_str!("../../prompts/prompted_tools.md"));
        let mut choices = Vec::new();
        for tool in request.tools {
            system += &format!("- {}({}): {}\n", tool.name, signature(&tool.parameters), tool.description);
            choices.push(exactly(json!({"tool": {"const": tool.name}, "arguments": closed(&tool.parameters)})));
        }
        choices.push(exactly(json!({"answer": {"type": "string"}})));
        let messages = request.messages.iter().flat_map(plain).collect();
        Self { system: system.trim().into(), messages, schema: json!({"anyOf": choices}) }
    }

    pub fn request<'a>(&'a self, like: &Request<'a>) -> Request<'a> {
        let Self { system, messages, schema } = self;
        // Sampling at a server's usual warmth makes a small model miscopy names and numbers.
        let temperature = like.temperature.or(Some(0.2));
        Request { system, messages, tools: &[], answer_schema: Some(schema), temperature, ..*like }
    }
}

fn signature(parameters: &Value) -> String {
    let required = |name: &str| parameters["required"].as_array().is_some_and(|all| all.contains(&name.into()));
    let each = parameters["properties"].as_object().into_iter().flatten().map(|(name, schema)| {
        let kind = schema.get("enum").unwrap_or(&schema["type"]).to_string().replace('"', "");
        format!("{name}{}: {kind}", if required(name) { "" } else { "?" })
    });
    each.collect::<Vec<_>>().join(", ")
}

/// The parameters, with no room for made-up ones. A `$ref` would point elsewhere once nested, so any object does then.
fn closed(parameters: &Value) -> Value {
    match parameters.clone() {
        Value::Object(mut schema) if !parameters.to_string().contains("\"$ref\"") => {
            if schema.contains_key("properties") {
                schema.entry("additionalProperties").or_insert(false.into());
            }
            schema.into()
        }
        _ => json!({"type": "object"}),
    }
}

fn exactly(properties: Value) -> Value {
    let names: Vec<_> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    json!({"type": "object", "required": names, "properties": properties, "additionalProperties": false})
}

fn plain(message: &Message) -> Vec<Message> {
    let said = |value: Value| Message::assistant(value.to_string());
    match message {
        Message::User { .. } => vec![message.clone()],
        Message::Assistant(turn) if turn.calls.is_empty() => vec![said(json!({"answer": turn.text}))],
        Message::Assistant(turn) => {
            turn.calls.iter().map(|call| said(json!({"tool": call.name, "arguments": call.arguments}))).collect()
        }
        Message::Tool(result) => {
            let text = format!("{} from {}:\n{}", if result.ok { "Result" } else { "Error" }, result.name, result.text);
            vec![Message::User { text, images: result.images.clone() }]
        }
    }
}

/// A server that does not enforce the schema may send anything, which is left for the door to read.
pub(super) fn read(reply: Reply) -> Reply {
    let written = reply.message.text.trim();
    // What there is of an answer that was cut off is still text. A call is never completed.
    let cut_answer = || serde_json::from_str(&format!("{written}\"}}")).ok().filter(|it: &Value| it["tool"].is_null());
    let value = serde_json::from_str(written).ok().or_else(|| cut_answer().filter(|_| reply.cut_off));
    let value: Value = value.unwrap_or_default();
    let mut message = Assistant::default();
    match (value["tool"].as_str(), value["answer"].as_str()) {
        (Some(name), _) => {
            message.calls.push(ToolCall {
                id: String::new(),
                name: name.into(),
                arguments: value["arguments"].clone(),
            });
        }
        (None, Some(answer)) => message.text = answer.into(),
        (None, None) if reply.cut_off && written.starts_with('{') => {}
        (None, None) => return reply,
    }
    Reply { message, ..reply }
}
