//! A reply while it streams in, and the same reply when it is later sent back.
//!
//! Providers want their reasoning blocks and signatures returned in place. A turn's opaque data is therefore its
//! layout: the provider's own blocks, and slots for the text and the calls, which are stored only once.

use pagu_protocol::{Assistant, Opaque, ToolCall, Usage};
use serde_json::{Map, Value, json};

use crate::{Reply, client::quarter_tokens};

const MOST_PARTS: usize = 4_096;

#[derive(Default)]
pub(super) struct Draft {
    pub parts: Vec<Part>,
    /// Text that the caller has not been given yet.
    pub fresh: String,
    /// All that the model has written, by its length: text, reasoning and calls.
    pub quarter_tokens: u64,
    pub usage: Usage,
    pub searches: u32,
    pub cut_off: bool,
    /// The provider said why the reply ended. A stream that closes before that is broken.
    pub finished: bool,
}

#[derive(Default)]
pub(super) struct Part {
    pub kind: Kind,
    /// The provider's number for it.
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    /// The text, or the call's arguments.
    pub written: String,
    /// Fields to send back: beside the text or the call, or as the whole block.
    pub extra: Map<String, Value>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Kind {
    #[default]
    Text,
    Call,
    Block,
}

impl Part {
    pub fn call(id: &Value, name: &Value, arguments: &Value) -> Self {
        let (id, name) = (string(id).into(), string(name).into());
        Self { kind: Kind::Call, id, name, written: written(arguments), ..Self::default() }
    }

    pub fn block(block: &Value) -> Self {
        Self { kind: Kind::Block, extra: block.as_object().cloned().unwrap_or_default(), ..Self::default() }
    }

    /// Keeps those of `keys` that `from` has.
    pub fn keep(&mut self, from: &Value, keys: &[&str]) {
        let present = keys.iter().filter(|key| !from[key].is_null());
        self.extra.extend(present.map(|key| ((*key).into(), from[key].clone())));
    }
}

impl Draft {
    pub fn push(&mut self, part: Part) -> &mut Part {
        self.parts.push_mut(part)
    }

    pub fn is_oversized(&self) -> bool {
        self.parts.len() > MOST_PARTS
    }

    /// The text that is being written, which a part that was signed or of another kind ends.
    pub fn open_text(&mut self) -> &mut Part {
        if !self.parts.last().is_some_and(|last| last.kind == Kind::Text && last.extra.is_empty()) {
            self.parts.push(Part::default());
        }
        self.parts.last_mut().expect("one was just added")
    }

    pub fn has_text(&self) -> bool {
        self.parts.iter().any(|part| part.kind == Kind::Text && !part.written.is_empty())
    }

    pub fn count(&mut self, written: &str) {
        self.quarter_tokens += quarter_tokens(written.as_bytes());
    }

    /// The provider's counts, with what came since it last counted.
    pub fn usage_so_far(&self) -> Usage {
        match self.quarter_tokens.div_ceil(4) {
            came if came > self.usage.output_tokens => {
                Usage { output_tokens: came, usd: None, estimated: true, ..self.usage }
            }
            _ => self.usage,
        }
    }

    pub fn say(&mut self, text: &str) {
        self.count(text);
        if !text.is_empty() {
            self.fresh.push_str(text);
            self.open_text().written.push_str(text);
        }
    }

    pub fn into_reply(self, origin: &str) -> Reply {
        let usage = if self.usage.input_tokens == 0 { self.usage_so_far() } else { self.usage };
        let mut message = Assistant::default();
        let needs_layout = self.parts.iter().any(|part| !part.extra.is_empty());
        let mut layout = Vec::new();
        for Part { kind, id, name, written, extra, .. } in self.parts {
            layout.push(match kind {
                Kind::Block => json!({"block": extra}),
                Kind::Text => {
                    message.text.push_str(&written);
                    json!({"text": written.len(), "with": extra})
                }
                Kind::Call => {
                    message.calls.push(ToolCall { id, name, arguments: written.into() });
                    json!({"call": true, "with": extra})
                }
            });
        }
        message.opaque = needs_layout.then(|| Opaque { origin: origin.into(), data: layout.into() });
        Reply { message, cut_off: self.cut_off, usage }
    }
}

/// One piece of an earlier turn, with the fields to send beside it.
pub(super) enum Piece<'a> {
    /// May be empty.
    Text(&'a str, &'a Value),
    Call(&'a ToolCall, &'a Value),
    Block(&'a Value),
}

/// The turn as `origin` laid it out. For any other model, or if calls were dropped since, only its text and calls.
pub(super) fn pieces<'a>(turn: &'a Assistant, origin: Option<&str>) -> Vec<Piece<'a>> {
    laid_out(turn, origin).unwrap_or_else(|| {
        let text = (!turn.text.trim().is_empty()).then_some(Piece::Text(&turn.text, &Value::Null));
        text.into_iter().chain(turn.calls.iter().map(|call| Piece::Call(call, &Value::Null))).collect()
    })
}

fn laid_out<'a>(turn: &'a Assistant, origin: Option<&str>) -> Option<Vec<Piece<'a>>> {
    let layout = turn.opaque.as_ref().filter(|opaque| Some(opaque.origin.as_str()) == origin)?.data.as_array()?;
    let last_text = layout.iter().rposition(|slot| slot["text"].as_u64().is_some_and(|bytes| bytes > 0));
    let (mut text, mut calls) = (turn.text.as_str(), turn.calls.iter());
    let pieces = layout.iter().enumerate().map(|(at, slot)| match (slot.get("block"), slot["text"].as_u64()) {
        (Some(block), _) => Some(Piece::Block(block)),
        (_, Some(bytes)) => {
            let end = if Some(at) == last_text { text.len() } else { text.floor_char_boundary(bytes as usize) };
            let own;
            (own, text) = text.split_at(end);
            Some(Piece::Text(own, &slot["with"]))
        }
        _ => Some(Piece::Call(calls.next()?, &slot["with"])),
    });
    pieces.collect::<Option<_>>().filter(|_| text.is_empty() && calls.len() == 0)
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0).min(u32::MAX.into())
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Arguments as text, whether they came as text or as an object.
pub(super) fn written(arguments: &Value) -> String {
    match arguments {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Adds a fragment to a text field.
pub(super) fn append(fields: &mut Map<String, Value>, key: &str, fragment: &str) {
    match fields.get_mut(key) {
        Some(Value::String(text)) => text.push_str(fragment),
        _ => drop(fields.insert(key.into(), fragment.into())),
    }
}
