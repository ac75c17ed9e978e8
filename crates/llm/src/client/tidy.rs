//! Turning what a model wrote into what it meant: an answer with no markup, and calls that are whole.

use std::collections::HashSet;

use pagu_protocol::{Message, ToolCall, ToolSpec};
use serde_json::{Map, Value};

use super::{history::claim_id, json_repair, markup::Filter};
use crate::{Reply, Request};

/// Why a reply is of no use.
#[derive(Clone, Copy)]
pub(super) enum Flaw {
    Empty,
    BrokenCall,
}

impl Flaw {
    pub fn complaint(self) -> &'static str {
        match self {
            Self::Empty => "gave no answer",
            Self::BrokenCall => "wrote no tool call that can be read",
        }
    }

    pub fn nudge(self) -> &'static str {
        match self {
            Self::Empty => include_str!("../../prompts/empty_reply.md").trim(),
            Self::BrokenCall => include_str!("../../prompts/broken_call.md").trim(),
        }
    }
}

pub(super) struct Tidied {
    pub flaw: Option<Flaw>,
    pub began_in_thought: bool,
}

pub(super) fn tidy(reply: &mut Reply, request: &Request) -> Tidied {
    let message = &mut reply.message;
    let mut filter = Filter::whole(&message.text, !request.tools.is_empty());
    let mut calls: Vec<_> = std::mem::take(&mut message.calls).into_iter().map(Some).collect();
    // Some servers both parse a call and leave it in the text.
    if calls.is_empty() {
        calls.extend(filter.calls.iter().flat_map(|written| tagged_calls(written, request.tools)));
    }
    if let Some(bare) = bare_calls(&filter.answer, request.tools) {
        filter.answer.clear();
        if calls.is_empty() {
            calls.extend(bare.into_iter().map(Some));
        }
    }
    // A cut just after a call's name looks like a call with no arguments.
    if let Some(last) = calls.last_mut().filter(|_| reply.cut_off) {
        last.take_if(|call| call.arguments.is_null() || call.arguments.as_str().is_some_and(|a| a.trim().is_empty()));
    }
    let written = calls.len();
    let whole = |call: ToolCall| Some(ToolCall { arguments: json_repair::arguments(call.arguments)?, ..call });
    message.calls = calls.into_iter().flatten().filter(|call| !call.name.is_empty()).filter_map(whole).collect();
    message.text = filter.answer;
    if !message.calls.is_empty() {
        let mut taken = taken_ids(request.messages);
        message.calls.iter_mut().for_each(|call| claim_id(&mut call.id, &mut taken));
    }
    let flaw = match message.calls.len() {
        _ if reply.cut_off => None,
        read if read < written => Some(Flaw::BrokenCall),
        0 if message.text.is_empty() => Some(Flaw::Empty),
        _ => None,
    };
    Tidied { flaw, began_in_thought: filter.began_in_thought }
}

fn taken_ids(messages: &[Message]) -> HashSet<String> {
    let results = messages.iter().filter_map(|message| match message {
        Message::Tool(result) => Some(result.call_id.clone()),
        _ => None,
    });
    results.collect()
}

/// The calls inside a call tag, `None` standing for one that cannot be read.
fn tagged_calls(written: &str, tools: &[ToolSpec]) -> Vec<Option<ToolCall>> {
    let written = written.trim();
    if written.starts_with("<function=") {
        return written.split("<function=").skip(1).map(|function| xml_call(function, tools)).collect();
    }
    match (json_repair::parse(written), written.split_once("[ARGS]")) {
        (Some(Value::Array(calls)), _) => calls.iter().map(json_call).collect(),
        (Some(call), _) => vec![json_call(&call)],
        (None, Some((name, arguments))) => vec![Some(call(name, arguments.into()))],
        (None, None) => vec![None],
    }
}

/// An answer that is nothing but calls to offered tools. Any other JSON is an answer.
fn bare_calls(answer: &str, tools: &[ToolSpec]) -> Option<Vec<ToolCall>> {
    if tools.is_empty() || !answer.starts_with(['{', '[', '`']) {
        return None;
    }
    let offered = |value: &Value| {
        let known = ["name", "tool", "function", "arguments", "parameters", "args", "input", "type", "id"];
        let only_a_call = value.as_object()?.keys().all(|key| known.contains(&key.as_str()));
        json_call(value).filter(|call| only_a_call && tools.iter().any(|tool| tool.name == call.name))
    };
    match json_repair::parse(answer)? {
        Value::Array(calls) if !calls.is_empty() => calls.iter().map(offered).collect(),
        value => offered(&value).map(|call| vec![call]),
    }
}

fn json_call(value: &Value) -> Option<ToolCall> {
    let value = value.get("function").filter(|function| function.is_object()).unwrap_or(value);
    let name = ["name", "tool", "function"].iter().find_map(|key| value[key].as_str())?;
    let arguments = ["arguments", "parameters", "args", "input"].iter().find_map(|key| value.get(key));
    Some(call(name, arguments.cloned().unwrap_or_else(|| Map::new().into())))
}

/// `name><parameter=key>value</parameter></function>`, as Qwen's coding models write, or Llama's `name>{…}</function>`.
fn xml_call(function: &str, tools: &[ToolSpec]) -> Option<ToolCall> {
    let (name, body) = function.rsplit_once("</function>")?.0.split_once('>')?;
    if !body.contains("<parameter=") {
        return Some(call(name, body.into()));
    }
    let properties = tools.iter().find(|tool| tool.name == name).map(|tool| &tool.parameters["properties"]);
    let parameter = |parameter: &str| {
        let (key, text) = parameter.rsplit_once("</parameter>")?.0.split_once('>')?;
        let text = text.strip_prefix('\n').unwrap_or(text);
        let text = text.strip_suffix('\n').unwrap_or(text);
        let is_text = properties.is_none_or(|properties| properties[key]["type"].to_string().contains("string"));
        Some((key.to_owned(), json_repair::parse(text).filter(|_| !is_text).unwrap_or_else(|| text.into())))
    };
    let arguments: Option<Map<_, _>> = body.split("<parameter=").skip(1).map(parameter).collect();
    Some(call(name, arguments?.into()))
}

fn call(name: &str, arguments: Value) -> ToolCall {
    ToolCall { id: String::new(), name: name.trim().into(), arguments }
}
