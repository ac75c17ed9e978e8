//! The conversations in an export from ChatGPT or Claude go into the shared vault, a memory a turn.

use std::{collections::HashMap, path::Path};

use pagu_memory::{Memory, Source};
use serde_json::{Value, value::RawValue};

use super::Setting;
use crate::{
    Result,
    collected::Collected,
    damaged,
    reading::{self, list, name_of, scalar},
};

struct Turn<'a> {
    host: &'static str,
    role: &'a Value,
    text: String,
    time: &'a Value,
}

pub(super) fn read(path: &Path, setting: &Setting) -> Result<Option<Collected>> {
    // A long history comes as `conversations-000.json` and so on.
    let mut files = if path.is_dir() { reading::entries(path)? } else { vec![path.into()] };
    files.retain(|file| name_of(file).starts_with("conversations") && name_of(file).ends_with(".json"));
    let mut collected = Collected::at("chats", path);
    for file in &files {
        let text = reading::text(file)?.unwrap_or_default();
        let conversations: Vec<&RawValue> = serde_json::from_str(&text).map_err(|why| damaged(file, why))?;
        for (number, conversation) in (1..).zip(conversations) {
            match serde_json::from_str::<Value>(conversation.get()) {
                Ok(it) if it["mapping"].is_object() => remember(&it, chatgpt(&it), setting, &mut collected),
                Ok(it) if it["chat_messages"].is_array() => remember(&it, claude(&it), setting, &mut collected),
                _ => collected
                    .skip(format!("{}, conversation {number}", name_of(file)), "it is neither ChatGPT's nor Claude's"),
            }
        }
    }
    Ok((!files.is_empty()).then_some(collected))
}

fn remember(conversation: &Value, turns: Vec<Turn>, setting: &Setting, collected: &mut Collected) {
    let first = |keys: &[&str]| keys.iter().find_map(|key| scalar(&conversation[key]));
    let (session, title) = (first(&["conversation_id", "id", "uuid"]).unwrap_or_default(), first(&["title", "name"]));
    let began = first(&["create_time", "created_at"]).and_then(|time| setting.time(&time));
    let mut timestamp = began.unwrap_or(setting.clock.now());
    for Turn { host, role, text, time } in turns.into_iter().filter(|turn| !turn.text.trim().is_empty()) {
        let author = match role.as_str() {
            Some("user" | "human") => "user",
            Some("assistant") => "assistant",
            _ => continue,
        };
        timestamp = scalar(time).and_then(|time| setting.time(&time)).unwrap_or(timestamp);
        let memory = Memory {
            content: text.trim().into(),
            kind: "message".into(),
            source: Source::Host(host.into()),
            timestamp,
            session: Some(session.clone()),
            author: Some(author.into()),
            title: title.clone(),
            ..Memory::default()
        };
        collected.remember(&["turn", &session, author, &text], memory);
    }
}

/// Its messages are a tree, in which an edit starts a branch. Only the branch that was last shown counts.
fn chatgpt(conversation: &Value) -> Vec<Turn<'_>> {
    let mut unvisited: HashMap<_, _> =
        conversation["mapping"].as_object().into_iter().flatten().map(|(id, node)| (id.as_str(), node)).collect();
    let last = conversation["current_node"].as_str().and_then(|id| unvisited.remove(id));
    let branch = std::iter::successors(last, |child| unvisited.remove(child["parent"].as_str()?));
    let messages = branch.map(|node| &node["message"]);
    let is_shown = |message: &&Value| {
        message["metadata"]["is_visually_hidden_from_conversation"] != true
            && message["recipient"].as_str().is_none_or(|recipient| recipient == "all")
    };
    let mut turns = Vec::from_iter(messages.filter(is_shown).map(|message| {
        let text = Vec::from_iter(list(&message["content"]["parts"]).iter().filter_map(Value::as_str)).join("\n");
        Turn { host: "chatgpt", role: &message["author"]["role"], text, time: &message["create_time"] }
    }));
    turns.reverse();
    turns
}

fn claude(conversation: &Value) -> Vec<Turn<'_>> {
    let turns = list(&conversation["chat_messages"]).iter().map(|message| {
        let blocks = list(&message["content"]).iter().filter(|block| block["type"] == "text");
        let blocks = Vec::from_iter(blocks.filter_map(|block| block["text"].as_str()));
        let text = if blocks.is_empty() { scalar(&message["text"]).unwrap_or_default() } else { blocks.join("\n\n") };
        Turn { host: "claude", role: &message["sender"], text, time: &message["created_at"] }
    });
    turns.collect()
}
