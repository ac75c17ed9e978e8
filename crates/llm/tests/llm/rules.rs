//! What each provider is documented to refuse. A signature or encrypted block is valid if it names its provider.

use std::collections::HashSet;

use serde_json::Value;

use crate::support::{Seen, items};

type Verdict = Result<(), String>;

fn require(holds: bool, rule: &str) -> Verdict {
    if holds { Ok(()) } else { Err(format!("broken rule: {rule}")) }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn check(seen: &Seen) -> Verdict {
    match seen.path.as_str() {
        "/v1/chat/completions" => chat(&seen.body),
        "/v1/responses" => responses(&seen.body),
        "/v1/messages" => anthropic(seen),
        "/api/chat" => ollama(&seen.body),
        path if path.ends_with(":streamGenerateContent?alt=sse") => gemini(&seen.body),
        _ => Ok(()),
    }
}

/// The calls that still wait for their results.
#[derive(Default)]
struct Open<'a> {
    waiting: Vec<&'a str>,
    ever: HashSet<&'a str>,
}

impl<'a> Open<'a> {
    fn call(&mut self, id: &'a Value, name: &Value) -> Verdict {
        let portable = |word: &str, most| {
            (1..=most).contains(&word.len()) && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        self.waiting.push(text(id));
        require(portable(text(id), 40) && self.ever.insert(text(id)), "ids are portable and distinct")?;
        require(portable(text(name), 64), "names are portable")
    }

    fn result(&mut self, id: &Value) -> Verdict {
        require(self.waiting.contains(&text(id)), "a result answers a call")?;
        self.waiting.retain(|call| *call != text(id));
        Ok(())
    }

    fn none(&self) -> Verdict {
        require(self.waiting.is_empty(), "results follow their calls at once")
    }
}

fn encodes_object(arguments: &Value) -> Verdict {
    require(serde_json::from_str(text(arguments)).is_ok_and(|it: Value| it.is_object()), "arguments are a JSON object")
}

fn paired(body: &Value, arguments: fn(&Value) -> Verdict) -> Verdict {
    let mut open = Open::default();
    for message in items(&body["messages"]) {
        if message["role"] == "tool" {
            require(message["content"].is_string(), "a result holds only text")?;
            open.result(&message["tool_call_id"])?;
            continue;
        }
        open.none()?;
        let is_empty = text(&message["content"]).trim().is_empty() && items(&message["tool_calls"]).is_empty();
        require(message["role"] != "assistant" || !is_empty, "no assistant message is empty")?;
        for call in items(&message["tool_calls"]) {
            open.call(&call["id"], &call["function"]["name"])?;
            arguments(&call["function"]["arguments"])?;
        }
    }
    open.none()
}

fn chat(body: &Value) -> Verdict {
    require(body.get("tools").is_none_or(|tools| !items(tools).is_empty()), "tools is not an empty list")?;
    if text(&body["model"]).starts_with("o3") {
        require(body["max_tokens"].is_null() && body["temperature"].is_null(), "o-series parameters")?;
    }
    let needs_none = ["gpt-5.6", "gpt-6"].iter().any(|name| text(&body["model"]).starts_with(name));
    require(!needs_none || body["tools"].is_null() || body["reasoning_effort"] == "none", "no tools with reasoning")?;
    paired(body, encodes_object)
}

fn ollama(body: &Value) -> Verdict {
    require(body["options"]["num_ctx"].is_u64() && body["truncate"] == false, "nothing is cut silently")?;
    paired(body, |arguments| require(arguments.is_object(), "arguments are an object"))
}

fn responses(body: &Value) -> Verdict {
    require(body["store"] == false && body["temperature"].is_null(), "nothing is stored, and no temperature")?;
    let loose = |tool: &Value| tool["type"] != "function" || tool["strict"] == false;
    require(items(&body["tools"]).iter().all(loose), "tools are not strict")?;
    let (mut open, input) = (Open::default(), items(&body["input"]));
    for (at, item) in input.iter().enumerate() {
        match text(&item["type"]) {
            "function_call" => {
                open.call(&item["call_id"], &item["name"])?;
                encodes_object(&item["arguments"])?;
            }
            "function_call_output" => open.result(&item["call_id"])?,
            "reasoning" => {
                require(item["encrypted_content"] == "openai-sealed", "reasoning is ours, and whole")?;
                require(input.get(at + 1).is_some_and(|next| next["id"].is_string()), "reasoning has its next item")?;
            }
            _ if item["role"] == "user" => open.none()?,
            _ => {}
        }
    }
    open.none()
}

fn anthropic(Seen { body, headers, .. }: &Seen) -> Verdict {
    require(headers.contains_key("anthropic-version") && body["max_tokens"].is_u64(), "version and max_tokens")?;
    require(body["temperature"].is_null(), "no temperature")?;
    require(body.to_string().matches("\"cache_control\"").count() <= 4, "at most four cache marks")?;
    let budget = body["thinking"]["budget_tokens"].as_u64();
    require(budget.is_none_or(|budget| budget >= 1_024 && Some(budget) < body["max_tokens"].as_u64()), "budget")?;
    let is_plain = |tool: &Value| ["anyOf", "oneOf", "allOf"].iter().all(|key| tool["input_schema"][key].is_null());
    require(items(&body["tools"]).iter().all(is_plain), "a tool's schema has no choice at its root")?;
    let binds = !body["thinking"]["block_binding"].is_null();
    require(!binds || headers.contains_key("anthropic-beta"), "block_binding needs its beta header")?;
    let (mut open, messages) = (Open::default(), items(&body["messages"]));
    require(
        [messages.first(), messages.last()].iter().all(|end| end.is_some_and(|end| end["role"] == "user")),
        "ends",
    )?;
    for message in messages {
        require(!items(&message["content"]).is_empty(), "no message is empty")?;
        for block in items(&message["content"]) {
            match text(&block["type"]) {
                "tool_result" => open.result(&block["tool_use_id"])?,
                "tool_use" => {
                    open.call(&block["id"], &block["name"]).and(require(block["input"].is_object(), "input"))?
                }
                "thinking" => require(block["signature"] == "anthropic-signed", "thinking is ours, and signed")?,
                "text" => require(!text(&block["text"]).trim().is_empty(), "no text block is blank")?,
                kind => require(["image", "redacted_thinking"].contains(&kind), "blocks are of known types")?,
            }
            if message["role"] == "user" && block["type"] != "tool_result" {
                open.none()?;
            }
        }
        if message["role"] == "user" {
            open.none()?;
        }
    }
    Ok(())
}

fn gemini(body: &Value) -> Verdict {
    let turns = items(&body["contents"]);
    let with = |turn: Option<&Value>, key: &str| -> Vec<Value> {
        turn.into_iter().flat_map(|turn| items(&turn["parts"])).filter(|part| part[key].is_object()).cloned().collect()
    };
    require(turns.first().is_some_and(|turn| turn["role"] == "user"), "the user begins")?;
    require(with(turns.first(), "functionResponse").is_empty(), "a result follows a call")?;
    for (at, turn) in turns.iter().enumerate() {
        require(!items(&turn["parts"]).is_empty(), "no turn is empty")?;
        let (calls, results) = (with(Some(turn), "functionCall"), with(turns.get(at + 1), "functionResponse"));
        let names = |parts: &[Value], key: &str| Vec::from_iter(parts.iter().map(|part| part[key]["name"].clone()));
        require(names(&calls, "functionCall") == names(&results, "functionResponse"), "all results in the next turn")?;
        if let Some(first) = calls.first() {
            require(turns[at - 1]["role"] == "user", "a call follows the user or a result")?;
            let signature = text(&first["thoughtSignature"]);
            require(["Z2VtaW5p", "skip_thought_signature_validator"].contains(&signature), "a call is signed")?;
        }
    }
    Ok(())
}
