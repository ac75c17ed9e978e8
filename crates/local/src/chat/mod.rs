//! A loaded language model answering one request.

mod draft;
mod grammar;
mod openings;
mod prompt;
mod sampler;
mod vocabulary;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use llguidance::toktrie::TokenizerEnv;
use pagu_llm::{ModelError, Reply, Request};
use pagu_math::Isa;
use pagu_protocol::{Message, ToolSpec, Usage};
use serde_json::Value;

use self::{
    draft::{Draft, Part},
    grammar::Grammars,
    openings::{Openings, Recalled},
    vocabulary::Vocabulary,
};
use crate::decoder::{Checkpoint, Decoder};

/// A prompt must leave this much room for the reply.
const LEAST_ROOM: usize = 64;

/// A request that can travel to the model's thread.
pub struct Job {
    system: String,
    tools: Vec<ToolSpec>,
    messages: Vec<Message>,
    /// How many of the messages are worked examples.
    examples: usize,
    /// What the user named last, where the model needs help to copy it.
    names: Vec<String>,
    answer_schema: Option<Value>,
    max_output_tokens: usize,
    temperature: Option<f32>,
    context_window: usize,
    habits: &'static Habits,
}

impl Job {
    pub fn new(request: &Request, context_window: u32, small: bool) -> Self {
        let asked = request.messages.iter().rfind(|message| small && matches!(message, Message::User { .. }));
        Self {
            system: request.system.into(),
            tools: request.tools.into(),
            messages: request.messages.into(),
            examples: pagu_llm::leading_examples(request),
            names: sampler::names(asked.map_or("", Message::text)).map(Into::into).collect(),
            answer_schema: request.answer_schema.cloned(),
            max_output_tokens: request.max_output_tokens as usize,
            temperature: request.temperature,
            context_window: context_window as usize,
            habits: if small { &SMALL } else { &CAPABLE },
        }
    }
}

/// How firmly a model is led.
struct Habits {
    temperature: f32,
    most_calls: usize,
    /// Tools are listed by their signatures rather than their schemas.
    brief_tools: bool,
    /// The longest repeats, in tokens, that go unpunished in prose and in a call.
    free_repeats: [usize; 2],
    /// After this many tokens of prose, or three times as many of JSON, ending grows likelier with each one.
    long_enough: usize,
}

const CAPABLE: Habits =
    Habits { temperature: 0.7, most_calls: 8, brief_tools: false, free_repeats: [48, 96], long_enough: 1 << 20 };
/// A small model loops, rambles, and plans a second call without the first one's result.
const SMALL: Habits =
    Habits { temperature: 0.3, most_calls: 1, brief_tools: true, free_repeats: [5, 12], long_enough: 120 };

pub struct Chat {
    decoder: Decoder,
    vocabulary: Arc<Vocabulary>,
    grammars: Grammars,
    openings: Openings,
    /// Tokens that end a reply, a string or a list.
    closers: Vec<u32>,
    /// Seeded alike in every process, so that a run can be repeated while a retry still differs.
    random: fastrand::Rng,
    pub trained_context: usize,
}

impl Chat {
    pub fn open(path: &Path, kept_tokens: usize, openings: PathBuf) -> Result<Self> {
        let checkpoint = Checkpoint::open(path)?;
        let words = || {
            let vocabulary = Arc::new(Vocabulary::load(&checkpoint)?);
            anyhow::Ok((Grammars::new(vocabulary.clone())?, vocabulary))
        };
        let (decoder, words) = rayon::join(|| Decoder::load(&checkpoint, Isa::detect(), kept_tokens), words);
        let (decoder, (grammars, vocabulary)) = (decoder?, words?);
        let closes =
            |token: &u32| matches!(vocabulary.bytes(*token), [b'"' | b']', ..] | [b'.' | b'!' | b'?', b'"', ..]);
        let closers = vocabulary.tokens().filter(closes).collect();
        let (random, trained_context) = (fastrand::Rng::with_seed(0), checkpoint.shape.trained_context);
        Ok(Self {
            decoder,
            vocabulary,
            grammars,
            openings: Openings::new(openings, path),
            closers,
            random,
            trained_context,
        })
    }

    /// The inner error is the request's fault; the outer one is the model's.
    pub fn answer(
        &mut self,
        job: &Job,
        on_text: impl Fn(String),
        cancelled: &dyn Fn() -> bool,
    ) -> Result<Result<Reply, ModelError>> {
        let window = job.context_window.min(self.trained_context);
        let (prompt, opening) = prompt::render(&self.vocabulary, job);
        if prompt.len() + LEAST_ROOM.min(job.max_output_tokens) > window {
            let problem = format!("a prompt of {} tokens leaves no room in a context window of {window}", prompt.len());
            return Ok(Err(ModelError::Overflow(problem)));
        }
        let answer = match job.answer_schema.as_ref().map(|schema| self.grammars.answer(schema)).transpose() {
            Ok(answer) => answer,
            Err(error) => return Ok(Err(ModelError::Refused(format!("the answer's schema is not usable: {error}")))),
        };
        let call = (!job.tools.is_empty()).then(|| self.grammars.call(&job.tools)).transpose()?;
        let vocabulary = self.vocabulary.clone();
        let mut draft = Draft::new(&vocabulary, call, answer, job.habits.most_calls);

        let limit = job.max_output_tokens.min(window - prompt.len());
        let Recalled { known, reused } = self.openings.recall(&mut self.decoder, &prompt, opening, cancelled)?;
        let (mut unread, mut written) = (prompt[known..].to_vec(), Vec::new());
        while draft.part != Part::Done && written.len() < limit {
            let mut logits = self.decoder.read_guessing(&unread, cancelled)?.context("the call was cancelled")?;
            draft.restrict(&mut logits)?;
            let token = self.choose(&mut logits, job, &draft, &written, limit)?;
            unread = draft.push(token)?;
            written.extend(&unread);
            Some(draft.take_text()).filter(|text| !text.is_empty()).map(&on_text);
        }
        let usage = Usage {
            input_tokens: prompt.len() as u64,
            cache_read_tokens: reused as u64,
            output_tokens: written.len().min(limit) as u64,
            ..Usage::default()
        };
        Ok(Ok(Reply { cut_off: draft.part != Part::Done, message: draft.finish(), usage }))
    }

    fn choose(&mut self, logits: &mut [f32], job: &Job, draft: &Draft, written: &[u32], limit: usize) -> Result<u32> {
        let habits = job.habits;
        let in_call = draft.part == Part::Call;
        sampler::discourage_repeats(logits, written, habits.free_repeats[usize::from(in_call)]);
        sampler::encourage_copying(logits, &draft.call, &job.names, self.vocabulary.tok_trie());
        let (closers, long_enough) = match draft.part {
            Part::Prose => (&[self.vocabulary.eos_token()][..], habits.long_enough),
            // An answer that is cut off is worthless, so it winds down before the limit whatever the model.
            Part::Answer => (&self.closers[..], (3 * habits.long_enough).min(limit / 2)),
            _ => (&self.closers[..], 3 * habits.long_enough),
        };
        if let Some(excess) = written.len().checked_sub(long_enough) {
            let urge = 12.0 * excess as f32 / long_enough.max(1) as f32;
            closers.iter().for_each(|&token| logits[token as usize] += urge);
        }
        // Whether to call, and with what, has one best answer; variety belongs in prose.
        let decisive = in_call || draft.is_blank() && !job.tools.is_empty();
        let temperature = job.temperature.unwrap_or(if decisive { 0.0 } else { habits.temperature });
        sampler::pick(logits, temperature, &mut self.random).context("it gave no usable logits")
    }
}
