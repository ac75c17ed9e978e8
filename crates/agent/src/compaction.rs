//! Keeping a conversation inside the context window.

use pagu_llm::{ModelError, Request, estimate_tokens};
use pagu_protocol::{Message, Usage, text::as_data};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Agent, AgentError, AgentEvent, Conversation, Recorder};

const KEPT_MESSAGES: usize = 6;
const MAX_OVERFLOWS: u32 = 3;
const MAX_UNDERCOUNT: u64 = 300;
const MAX_SUMMARY_TOKENS: u64 = 2_000;
const MIN_OUTPUT_TOKENS: u32 = 512;
/// No text is cut shorter than this many characters; the user's own words get ten times as many.
const SHORTEST: usize = 200;

/// What this conversation has learnt about the context window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Room {
    /// Our estimate of the smallest request that the server refused. It outranks what the model claims.
    refused: Option<u64>,
    /// By how many percent the model's count of the last request passed our estimate. Digits and code count high,
    /// and some servers cut a long prompt without a word.
    undercount: u64,
    overflows: u32,
    just_compacted: bool,
}

impl Room {
    /// In estimated tokens.
    fn for_input(&self, window: u32) -> u64 {
        (u64::from(window) * 100 / (100 + self.undercount)).min(self.refused.unwrap_or(u64::MAX)) * 3 / 4
    }

    pub fn for_output(&self, window: u32, wanted: u32) -> u32 {
        let window = self.refused.unwrap_or(u64::MAX).min(window.into()) as u32;
        wanted.min((window / 4).max(MIN_OUTPUT_TOKENS))
    }

    pub fn is_crowded(&self, window: u32, estimate: u64) -> bool {
        !self.just_compacted && estimate > self.for_input(window)
    }

    pub fn replied(&mut self, estimate: u64, counted: u64) {
        self.undercount = (counted.saturating_mul(100) / estimate.max(1)).saturating_sub(100).min(MAX_UNDERCOUNT);
        (self.overflows, self.just_compacted) = (0, false);
    }

    pub fn overflowed(&mut self, tokens: u64, why: &str) -> Result<(), ModelError> {
        if self.overflows == MAX_OVERFLOWS {
            return Err(ModelError::Overflow(format!(
                "the request is still too long after it was shortened {MAX_OVERFLOWS} times ({why}). \
                 Use a model with a larger context window, fewer tools or a shorter AGENTS.md"
            )));
        }
        *self = Self { refused: Some(tokens), overflows: self.overflows + 1, just_compacted: false, ..*self };
        Ok(())
    }
}

impl Agent {
    /// Replaces the middle of the history with a summary. The first task and the user's latest words stay.
    /// `empty` is the request without its messages. Says whether anything changed.
    pub(crate) async fn compact(
        &self,
        empty: &Request<'_>,
        conversation: &mut Conversation,
        recorder: &dyn Recorder,
    ) -> Result<bool, AgentError> {
        let limit = conversation.state.room.for_input(self.scope.models().info().context_window);
        let room = limit.saturating_sub(estimate_tokens(empty));
        let (old, latest) = (&conversation.messages, conversation.state.latest);
        let tail = tail_start(old, room / 3);
        let is_pinned = |at: usize| (at == 0 || at == latest) && matches!(old[at], Message::User { .. });
        let (pinned, removed): (Vec<_>, Vec<_>) = (0..tail).partition(|at| is_pinned(*at));
        let copy = |places: &[usize]| places.iter().map(|at| old[*at].clone()).collect::<Vec<_>>();

        let mut kept = copy(&pinned);
        let mut warning = None;
        if !removed.is_empty() {
            let tokens = (room / 6).clamp(100, MAX_SUMMARY_TOKENS);
            let whole = transcript(copy(&removed), limit * 3 / 4);
            let note = match self.summarise(&whole, tokens, &mut conversation.state.usage).await {
                Ok(summary) => format!("These notes replace them.\n{}", as_data("summary", &summary)),
                Err(error @ ModelError::Budget { .. }) => return Err(error.into()),
                Err(error) => {
                    warning = Some(format!("earlier turns were shortened without a summary: {error}"));
                    let [excerpts] = transcript(copy(&removed), tokens * 2);
                    format!("These excerpts remain. Look again at anything else that you need.\n{}", excerpts.text())
                }
            };
            kept.push(Message::user(format!("[pagu] {} earlier messages no longer fit. {note}", removed.len())));
        }
        conversation.state.latest =
            latest.checked_sub(tail).map_or(pinned.len().saturating_sub(1), |at| kept.len() + at);
        kept.extend_from_slice(&old[tail..]);
        squeeze(&mut kept, room * 2 / 3, false);
        if squeeze(&mut kept, room, true) {
            warning.get_or_insert("a message is too long for the model, which sees only its start and its end".into());
        }

        conversation.state.room.just_compacted = true;
        let has_changed = kept != conversation.messages;
        if has_changed {
            let before = std::mem::replace(&mut conversation.messages, kept);
            recorder.record(&AgentEvent::Compacted { before: &before }, conversation)?;
        }
        warning.map_or(Ok(()), |warning| recorder.record(&AgentEvent::Warning(&warning), conversation))?;
        Ok(has_changed)
    }

    /// Whole notes of about `tokens`. A reply that was cut off lacks its end, which is what remains to do.
    async fn summarise(&self, transcript: &[Message], tokens: u64, usage: &mut Usage) -> Result<String, ModelError> {
        let models = self.scope.models().for_chore("summary");
        for (words, output_tokens) in [(tokens / 2, tokens), (tokens / 4, tokens * 2)] {
            let system = include_str!("../prompts/summarise.md").replace("{words}", &words.to_string());
            let request = Request::new(&system, transcript, output_tokens as u32);
            let reply = models.reply(&request, &|_| {}).await?;
            *usage += reply.usage;
            if !reply.cut_off && reply.message.text.contains(char::is_alphanumeric) {
                return Ok(reply.message.text);
            }
        }
        Err(ModelError::Refused("the model's summary was empty or cut off, twice".into()))
    }
}

fn size(messages: &[Message]) -> u64 {
    estimate_tokens(&Request::new("", messages, 0))
}

/// Where the messages that stay begin: never at a result, which would part it from its call. The last reply that
/// the model must react to stays whatever its size.
fn tail_start(messages: &[Message], tokens: u64) -> usize {
    let mut starts = (0..messages.len()).rev().filter(|at| !matches!(messages[*at], Message::Tool(_)));
    let last = starts.next().unwrap_or(0);
    starts
        .take_while(|at| messages.len() - at <= KEPT_MESSAGES && size(&messages[*at..]) <= tokens)
        .last()
        .unwrap_or(last)
}

/// The messages as one text of about `tokens` at most. The user's words are the last to be cut.
fn transcript(mut messages: Vec<Message>, tokens: u64) -> [Message; 1] {
    squeeze(&mut messages, tokens, false);
    let lines = messages.iter().map(|message| match message {
        Message::User { text, .. } => format!("User: {text}\n"),
        Message::Assistant(turn) => {
            let calls = turn.calls.iter().map(|call| format!("\nCalled {} {}", call.name, call.arguments));
            format!("Agent: {}{}\n", turn.text, calls.collect::<String>())
        }
        Message::Tool(result) => format!("{}: {}\n", if result.ok { "Result" } else { "Failure" }, result.text),
    });
    let mut transcript = [Message::user(as_data("transcript", &lines.collect::<String>()))];
    squeeze(&mut transcript, tokens, true);
    transcript
}

/// Cuts the longest texts, the user's or everyone else's, until the messages fit. Says whether it cut any.
fn squeeze(messages: &mut [Message], tokens: u64, users: bool) -> bool {
    let shortest = if users { SHORTEST * 10 } else { SHORTEST };
    let (mut max_chars, mut cut) = ((tokens as usize * 4).max(shortest), false);
    let original = messages.to_vec();
    while size(messages) > tokens {
        let last_try = max_chars == shortest;
        for (message, original) in messages.iter_mut().zip(&original) {
            message.clone_from(original);
            match message {
                Message::User { text, .. } if users => cut |= shorten(text, max_chars),
                Message::Assistant(turn) if !users => {
                    let mut changed = shorten(&mut turn.text, max_chars);
                    turn.calls.iter_mut().for_each(|call| changed |= shorten_strings(&mut call.arguments, max_chars));
                    // A provider's own copy of the turn would bring the long text back.
                    turn.opaque.take_if(|_| changed);
                    cut |= changed;
                }
                Message::Tool(result) if !users => {
                    cut |= shorten(&mut result.text, max_chars);
                    result.images.truncate(if last_try { 0 } else { usize::MAX });
                }
                _ => {}
            }
        }
        if last_try {
            break;
        }
        max_chars = (max_chars * 3 / 4).max(shortest);
    }
    cut
}

pub(crate) fn shorten_strings(value: &mut Value, max_chars: usize) -> bool {
    match value {
        Value::String(text) => shorten(text, max_chars),
        Value::Array(items) => items.iter_mut().fold(false, |cut, item| shorten_strings(item, max_chars) | cut),
        Value::Object(fields) => fields.values_mut().fold(false, |cut, field| shorten_strings(field, max_chars) | cut),
        _ => false,
    }
}

/// Keeps `max_chars` of the text, from its start and its end, and says how much is missing between them.
pub(crate) fn shorten(text: &mut String, max_chars: usize) -> bool {
    let Some(excess) = text.chars().count().checked_sub(max_chars).filter(|excess| *excess > 0) else { return false };
    let offset = |chars: usize| text.char_indices().nth(chars).map_or(text.len(), |(offset, _)| offset);
    let head = max_chars - max_chars / 3;
    text.replace_range(offset(head)..offset(head + excess), &format!("\n[… {excess} characters left out …]\n"));
    true
}
