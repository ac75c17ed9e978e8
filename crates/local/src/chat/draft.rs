//! A reply as it is written: prose, tool calls or a JSON answer, and which tokens may come next.

use anyhow::{Context, Result};
use llguidance::{Matcher, toktrie::TokenizerEnv};
use pagu_protocol::{Assistant, ToolCall};
use serde_json::Value;

use super::{
    prompt::{CALL_END, CALL_START},
    vocabulary::Vocabulary,
};

/// A model that has no token for [`CALL_START`] has begun a call once it has spelled this much of it.
const CALL_BEGUN: &str = "<tool_";

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Prose,
    Answer,
    Call,
    Done,
}

pub struct Draft<'a> {
    vocabulary: &'a Vocabulary,
    pub part: Part,
    /// The grammar of a call, unread. `None` when no call may begin.
    call_grammar: Option<Matcher>,
    most_calls: usize,
    /// The grammar of the answer or call being written.
    matcher: Option<Matcher>,
    text: Vec<u8>,
    /// Bytes of `text` already handed out.
    shown: usize,
    /// The JSON of the call being written.
    pub call: Vec<u8>,
    calls: Vec<ToolCall>,
}

impl<'a> Draft<'a> {
    pub fn new(vocabulary: &'a Vocabulary, call: Option<Matcher>, answer: Option<Matcher>, most_calls: usize) -> Self {
        let part = if answer.is_some() { Part::Answer } else { Part::Prose };
        let (text, calls) = (Vec::new(), Vec::new());
        Self {
            vocabulary,
            part,
            call_grammar: call,
            most_calls,
            matcher: answer,
            text,
            shown: 0,
            call: Vec::new(),
            calls,
        }
    }

    pub fn is_blank(&self) -> bool {
        self.text.is_empty() && self.calls.is_empty() && self.part != Part::Call
    }

    /// The token that opens a call in this part, if one can.
    fn opener(&self) -> Option<u32> {
        self.call_grammar.as_ref()?;
        match self.part {
            Part::Prose => self.vocabulary.marker(CALL_START),
            Part::Answer if self.text.is_empty() => self.vocabulary.spell(CALL_START).first().copied(),
            _ => None,
        }
    }

    /// Rules out the tokens that cannot come next.
    pub fn restrict(&mut self, logits: &mut [f32]) -> Result<()> {
        let (opener, end, blank) = (self.opener(), self.vocabulary.eos_token(), self.is_blank());
        let mask = self.matcher.as_mut().map(Matcher::compute_mask).transpose()?;
        for (token, logit) in (0..).zip(logits) {
            let allowed = match &mask {
                Some(mask) => mask.is_allowed(token),
                None if token == end => !blank,
                None if blank => !self.vocabulary.bytes(token).trim_ascii().is_empty(),
                None => !self.vocabulary.bytes(token).is_empty(),
            };
            if !allowed && opener != Some(token) {
                *logit = f32::NEG_INFINITY;
            }
        }
        Ok(())
    }

    /// Takes a chosen token. Returns it with those that must follow, so that the model reads them in one pass.
    pub fn push(&mut self, token: u32) -> Result<Vec<u32>> {
        let mut tokens = vec![token];
        if token == self.vocabulary.eos_token() {
            self.part = Part::Done;
        } else if self.opener() == Some(token) {
            tokens = self.vocabulary.spell(CALL_START);
            tokens.extend(self.open_call(""));
        } else if let Some(matcher) = &mut self.matcher {
            matcher.consume_token(token)?;
            self.keep(&tokens);
        } else {
            self.keep(&tokens);
            let tail = self.text.len() - self.spelled_opener();
            if self.text.len() - tail >= CALL_BEGUN.len() {
                let rest = &CALL_START[self.text.len() - tail..];
                self.text.truncate(tail);
                tokens.extend(self.open_call(rest));
            }
        }
        if let Some(matcher) = self.matcher.as_mut().filter(|_| self.part != Part::Done) {
            let forced = if matcher.is_stopped() { Vec::new() } else { matcher.consume_ff_tokens() };
            let complete = matcher.is_stopped();
            self.keep(&forced);
            tokens.extend(forced);
            if complete {
                tokens.extend(self.close()?);
            }
        }
        Ok(tokens)
    }

    fn keep(&mut self, tokens: &[u32]) {
        let target = if self.part == Part::Call { &mut self.call } else { &mut self.text };
        target.extend(tokens.iter().flat_map(|&token| self.vocabulary.bytes(token)));
    }

    /// How much of [`CALL_START`] the prose ends with.
    fn spelled_opener(&self) -> usize {
        let may_call = self.part == Part::Prose && self.call_grammar.is_some();
        let spelled = |length: &usize| may_call && self.text.ends_with(&CALL_START.as_bytes()[..*length]);
        (1..=CALL_START.len()).rfind(spelled).unwrap_or(0)
    }

    fn open_call(&mut self, rest_of_opener: &str) -> Vec<u32> {
        (self.part, self.matcher) = (Part::Call, self.call_grammar.as_ref().map(Matcher::deep_clone));
        self.vocabulary.encode(&format!("{rest_of_opener}\n"))
    }

    fn close(&mut self) -> Result<Vec<u32>> {
        self.matcher = None;
        if std::mem::replace(&mut self.part, Part::Done) == Part::Answer {
            return Ok(Vec::new());
        }
        let mut call: Value = serde_json::from_slice(&std::mem::take(&mut self.call)).context("a call is not JSON")?;
        self.calls.push(ToolCall {
            id: format!("call_{:016x}", fastrand::u64(..)),
            name: call["name"].as_str().unwrap_or_default().into(),
            arguments: call["arguments"].take(),
        });
        if self.calls.len() < self.most_calls {
            self.part = Part::Prose;
        }
        Ok([self.vocabulary.encode("\n"), self.vocabulary.spell(CALL_END)].concat())
    }

    /// Text that is new and sure to stay: whole characters, without what may yet open a call or be trimmed.
    pub fn take_text(&mut self) -> String {
        let open = if self.part == Part::Done { 0 } else { self.spelled_opener() };
        let mut fresh = self.text[..self.text.len() - open].trim_ascii_end().get(self.shown..).unwrap_or_default();
        if let Some(last) = fresh.utf8_chunks().last() {
            fresh = &fresh[..fresh.len() - last.invalid().len()];
        }
        let first = self.shown == 0;
        self.shown += fresh.len();
        String::from_utf8_lossy(if first { fresh.trim_ascii_start() } else { fresh }).into()
    }

    /// A call that was not finished is left out.
    pub fn finish(self) -> Assistant {
        let text = String::from_utf8_lossy(self.text[..self.shown].trim_ascii_start()).into();
        Assistant { text, calls: self.calls, opaque: None }
    }
}
