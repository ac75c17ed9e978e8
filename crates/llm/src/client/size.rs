//! How many tokens a request has, without its model's tokenizer: a fair guess, and a true upper bound.

use std::{
    collections::VecDeque,
    hash::{DefaultHasher, Hasher},
    io,
};

use pagu_protocol::{Assistant, Message};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{Request, schema_text::schema_text};

const TYPICAL_IMAGE_TOKENS: u64 = 1_200;
/// The dearest image known: eight tiles on gpt-4o-mini.
const MOST_IMAGE_TOKENS: u64 = 48_200;
/// Role markers and the wrapping of one message, call or tool.
const MOST_FRAME_TOKENS: u64 = 32;
/// What a provider writes into the prompt unasked, chiefly its instructions on calling tools.
const MOST_PREAMBLE_TOKENS: u64 = 128;
const MOST_TOOL_PREAMBLE_TOKENS: u64 = 640;
const REMEMBERED_PREFIXES: usize = 64;

/// About how many tokens the prompt has: four ASCII characters to a token, and one for any other character.
pub fn estimate_tokens(request: &Request) -> u64 {
    let mut guess = Guess::default();
    head(request, &mut guess);
    request.messages.iter().for_each(|message| turn(message, &mut guess));
    guess.quarters.div_ceil(4)
}

/// About four times the tokens of a text, so that the fragments of a stream can be added up.
pub(crate) fn quarter_tokens(bytes: &[u8]) -> u64 {
    let quarters = |byte: &u8| match byte {
        0x00..0x80 => 1,
        0x80..0xC0 => 0,
        0xC0..0xE0 => 2,
        0xE0.. => 4,
    };
    if bytes.is_ascii() { bytes.len() as u64 } else { bytes.iter().map(quarters).sum() }
}

pub(super) fn estimate_reply(reply: &Assistant) -> u64 {
    let mut guess = Guess::default();
    assistant(reply, &mut guess);
    // Its reasoning was written too.
    reply.opaque.iter().for_each(|opaque| guess.json(&opaque.data));
    guess.quarters.div_ceil(4)
}

/// The sizes that a provider reported for recent prompts.
///
/// No token is shorter than a byte, so bytes bound tokens. That is about four times too many, which would lock
/// a long conversation out of a cap that it fits. But each prompt of a conversation begins with the one before.
#[derive(Default)]
pub(crate) struct Prefixes(Mutex<VecDeque<(u64, u64)>>);

impl Prefixes {
    /// The most tokens that the prompt can have, and the fingerprint under which to `learn` the real number.
    pub(super) fn most_tokens(&self, request: &Request) -> (u64, Option<u64>) {
        let known = self.0.lock().clone();
        let preamble = MOST_PREAMBLE_TOKENS + if request.tools.is_empty() { 0 } else { MOST_TOOL_PREAMBLE_TOKENS };
        let mut bound = Bound { tokens: preamble, hasher: DefaultHasher::new() };
        head(request, &mut bound);
        for message in request.messages {
            turn(message, &mut bound);
            let fingerprint = bound.hasher.finish();
            if let Some((_, tokens)) = known.iter().rfind(|(seen, _)| *seen == fingerprint) {
                bound.tokens = *tokens;
            }
        }
        (bound.tokens, Some(bound.hasher.finish()))
    }

    pub(super) fn learn(&self, fingerprint: u64, tokens: u64) {
        let mut known = self.0.lock();
        if known.len() == REMEMBERED_PREFIXES {
            known.pop_front();
        }
        known.push_back((fingerprint, tokens.min(u32::MAX.into())));
    }
}

trait Scale: Sized {
    fn text(&mut self, bytes: &[u8]);
    fn frame(&mut self);
    fn image(&mut self, base64: &str);
    fn opaque(&mut self, data: &Value);

    fn json(&mut self, value: &Value) {
        let _ = serde_json::to_writer(Pan(self), value);
    }
}

struct Pan<'a, S>(&'a mut S);

impl<S: Scale> io::Write for Pan<'_, S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.text(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn head(request: &Request, scale: &mut impl Scale) {
    scale.text(request.system.as_bytes());
    for tool in request.tools {
        scale.frame();
        scale.text(tool.name.as_bytes());
        scale.text(tool.description.as_bytes());
        scale.text(schema_text(&tool.parameters).get().as_bytes());
    }
    request.answer_schema.into_iter().for_each(|schema| scale.json(schema));
}

fn turn(message: &Message, scale: &mut impl Scale) {
    scale.frame();
    let images = match message {
        Message::Assistant(reply) => return assistant(reply, scale),
        Message::User { images, .. } => images,
        Message::Tool(result) => &result.images,
    };
    scale.text(message.text().as_bytes());
    images.iter().for_each(|image| scale.image(&image.base64));
}

fn assistant(reply: &Assistant, scale: &mut impl Scale) {
    scale.text(reply.text.as_bytes());
    for call in &reply.calls {
        scale.frame();
        scale.text(call.id.as_bytes());
        scale.text(call.name.as_bytes());
        scale.json(&call.arguments);
    }
    reply.opaque.iter().for_each(|opaque| scale.opaque(&opaque.data));
}

#[derive(Default)]
struct Guess {
    quarters: u64,
}

impl Scale for Guess {
    fn text(&mut self, bytes: &[u8]) {
        self.quarters += quarter_tokens(bytes);
    }

    fn frame(&mut self) {
        self.quarters += 4 * 4;
    }

    fn image(&mut self, _: &str) {
        self.quarters += 4 * TYPICAL_IMAGE_TOKENS;
    }

    /// Mostly signatures, which are not tokens.
    fn opaque(&mut self, _: &Value) {}
}

struct Bound {
    tokens: u64,
    hasher: DefaultHasher,
}

impl Scale for Bound {
    fn text(&mut self, bytes: &[u8]) {
        self.tokens += bytes.len() as u64;
        self.hasher.write(bytes);
    }

    fn frame(&mut self) {
        self.tokens += MOST_FRAME_TOKENS;
        self.hasher.write_u8(0xFF);
    }

    fn image(&mut self, base64: &str) {
        self.tokens += MOST_IMAGE_TOKENS;
        self.hasher.write(base64.as_bytes());
    }

    fn opaque(&mut self, data: &Value) {
        self.json(data);
    }
}
