//! The one place that makes a history acceptable to every provider.
//!
//! A sound history begins with the user and does not end with the model. No turn is empty, each call has a portable
//! name and id of its own, and its result follows at once, in the order of the calls.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use pagu_protocol::{Assistant, Image, Message, ToolCall, ToolResult};

const LONGEST_ID: usize = 40;
const LONGEST_NAME: usize = 64;

/// Copies nothing when the history is already sound.
pub(super) fn repair(messages: &[Message], sees_images: bool) -> Cow<'_, [Message]> {
    if is_sound(messages, sees_images) { Cow::Borrowed(messages) } else { Cow::Owned(rebuild(messages, sees_images)) }
}

fn is_sound(messages: &[Message], sees_images: bool) -> bool {
    let mut ids = HashSet::new();
    let mut open: &[ToolCall] = &[];
    let each = messages.iter().all(|message| match message {
        Message::User { text, images } => {
            open.is_empty() && if images.is_empty() { !text.trim().is_empty() } else { sees_images }
        }
        Message::Assistant(turn) => {
            let sound = |call: &ToolCall| is_portable(&call.name, LONGEST_NAME) && call.arguments.is_object();
            std::mem::replace(&mut open, &turn.calls).is_empty()
                && !is_empty(turn)
                && turn.calls.iter().all(|call| sound(call) && is_portable_id(&call.id) && ids.insert(&call.id))
        }
        Message::Tool(result) => {
            open.split_off_first().is_some_and(|call| call.id == result.call_id && call.name == result.name)
                && (sees_images || result.images.is_empty())
        }
    });
    each && open.is_empty()
        && matches!(messages.first(), Some(Message::User { .. }))
        && !matches!(messages.last(), Some(Message::Assistant(_)))
}

fn rebuild(messages: &[Message], sees_images: bool) -> Vec<Message> {
    let mut results = results_by_call(messages);
    let mut ids = HashSet::new();
    let mut sound = Vec::with_capacity(messages.len() + 2);
    for (at, message) in messages.iter().enumerate() {
        match message {
            Message::User { text, images } if !text.trim().is_empty() || !images.is_empty() => {
                let (text, images) = visible(text, images, sees_images);
                sound.push(Message::User { text, images });
            }
            Message::Assistant(turn) if !is_empty(turn) => {
                let mut turn = turn.clone();
                let mut answers = Vec::new();
                for (index, call) in turn.calls.iter_mut().enumerate() {
                    make_portable(call, &mut ids);
                    let result = results.remove(&(at, index));
                    let (text, images) = match result {
                        Some(result) => visible(&result.text, &result.images, sees_images),
                        None => (include_str!("../../prompts/interrupted.md").trim().into(), Vec::new()),
                    };
                    let (call_id, name, ok) = (call.id.clone(), call.name.clone(), result.is_some_and(|r| r.ok));
                    answers.push(Message::Tool(ToolResult { call_id, name, ok, text, images }));
                }
                sound.push(Message::Assistant(turn));
                sound.append(&mut answers);
            }
            _ => {}
        }
    }
    let go_on = || Message::user(include_str!("../../prompts/continue.md").trim());
    if !matches!(sound.first(), Some(Message::User { .. })) {
        sound.insert(0, go_on());
    }
    if matches!(sound.last(), Some(Message::Assistant(_))) {
        sound.push(go_on());
    }
    sound
}

/// Each result, wherever it strayed, under the turn and position of the call that it answers.
fn results_by_call(messages: &[Message]) -> HashMap<(usize, usize), &ToolResult> {
    let mut open: HashMap<&str, Vec<(usize, usize)>> = HashMap::new();
    let mut results = HashMap::new();
    for (at, message) in messages.iter().enumerate() {
        match message {
            Message::Assistant(turn) => {
                for (index, call) in turn.calls.iter().enumerate().rev() {
                    open.entry(&call.id).or_default().push((at, index));
                }
            }
            Message::Tool(result) => {
                results.extend(open.get_mut(result.call_id.as_str()).and_then(Vec::pop).map(|call| (call, result)));
            }
            Message::User { .. } => {}
        }
    }
    results
}

fn make_portable(call: &mut ToolCall, taken: &mut HashSet<String>) {
    claim_id(&mut call.id, taken);
    if !is_portable(&call.name, LONGEST_NAME) {
        let portable = |letter| if is_portable_letter(letter) { letter } else { '_' };
        call.name = call.name.chars().map(portable).chain(call.name.is_empty().then_some('_')).collect();
        call.name.truncate(LONGEST_NAME);
    }
    if !call.arguments.is_object() {
        call.arguments = serde_json::json!({});
    }
}

/// Keeps `id` if it is portable and free. Its replacement depends only on the calls before it, so that a
/// provider's cache still matches, and has the nine letters and digits on which Mistral insists.
pub(super) fn claim_id(id: &mut String, taken: &mut HashSet<String>) {
    let mut number = taken.len();
    while !is_portable_id(id) || taken.contains(id) {
        number += 1;
        *id = format!("call{number:05}");
    }
    taken.insert(id.clone());
}

fn visible(text: &str, images: &[Image], sees_images: bool) -> (String, Vec<Image>) {
    if sees_images || images.is_empty() {
        return (text.into(), images.into());
    }
    (format!("{text}\n{}", include_str!("../../prompts/unseen_image.md")).trim().into(), Vec::new())
}

fn is_empty(turn: &Assistant) -> bool {
    turn.calls.is_empty() && turn.text.trim().is_empty()
}

fn is_portable_id(id: &str) -> bool {
    is_portable(id, LONGEST_ID)
}

fn is_portable(word: &str, longest: usize) -> bool {
    (1..=longest).contains(&word.len()) && word.chars().all(is_portable_letter)
}

fn is_portable_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}
