//! The llama and qwen3 architectures: tokens in, logits out.

mod cache;
mod checkpoint;
mod guess;
mod network;

use std::{collections::VecDeque, path::Path};

use anyhow::{Result, ensure};
use pagu_math::Isa;

use self::network::Network;
pub(crate) use self::{
    cache::Cache,
    checkpoint::{Checkpoint, Source},
};

/// Tokens that pass through the layers together.
const CHUNK: usize = 128;

/// A language model without its tokenizer. It computes on the calling thread's rayon pool.
pub struct Decoder {
    network: Network,
    pub(crate) cache: Cache,
    vocabulary: usize,
    /// Guessed tokens, each with the logits after it. Their keys and values lie in the cache, past its last token.
    ahead: VecDeque<(u32, Vec<f32>)>,
}

impl Decoder {
    /// Opens a GGUF file or a folder of safetensors. Earlier prompts are kept up to about `kept_tokens`.
    pub fn open(path: &Path, isa: Isa, kept_tokens: usize) -> Result<Self> {
        Self::load(&Checkpoint::open(path)?, isa, kept_tokens)
    }

    pub(crate) fn load(checkpoint: &Checkpoint, isa: Isa, kept_tokens: usize) -> Result<Self> {
        let (network, cache) = (Network::load(checkpoint, isa)?, Cache::new(checkpoint.shape, kept_tokens));
        Ok(Self { network, cache, vocabulary: checkpoint.shape.vocabulary, ahead: VecDeque::new() })
    }

    /// Starts on a new prompt and says how many of its tokens are read already. The last never is.
    pub fn rewind(&mut self, prompt: &[u32]) -> usize {
        self.ahead.clear();
        self.cache.rewind(&prompt[..prompt.len().saturating_sub(1)])
    }

    /// Reads on and gives the logits of the next token, or `None` once `cancelled` says so.
    pub fn read(&mut self, tokens: &[u32], cancelled: &dyn Fn() -> bool) -> Result<Option<Vec<f32>>> {
        self.read_with(tokens, &[], cancelled)
    }

    /// The same as [`Self::read`], to the bit, and faster for a reply that quotes what came before it. Several tokens
    /// take little longer than one, which waits for memory, so those that are likely to follow are read along.
    pub fn read_guessing(&mut self, mut tokens: &[u32], cancelled: &dyn Fn() -> bool) -> Result<Option<Vec<f32>>> {
        while let Some((guessed, logits)) = self.ahead.pop_front()
            && let Some(rest) = tokens.strip_prefix(&[guessed])
        {
            self.cache.current.tokens.push(guessed);
            tokens = rest;
            if tokens.is_empty() {
                return Ok((!cancelled()).then_some(logits));
            }
        }
        let all = [&self.cache.current.tokens, tokens].concat();
        self.read_with(tokens, guess::guess(&all), cancelled)
    }

    fn read_with(&mut self, tokens: &[u32], guesses: &[u32], cancelled: &dyn Fn() -> bool) -> Result<Option<Vec<f32>>> {
        ensure!(tokens.iter().all(|&token| (token as usize) < self.vocabulary), "its tokenizer is another model's");
        self.ahead.clear();
        let mut logits = Vec::new();
        for (index, chunk) in tokens.chunks(CHUNK).enumerate() {
            if cancelled() {
                return Ok(None);
            }
            let is_last = (index + 1) * CHUNK >= tokens.len();
            let (guesses, wanted) = if is_last { (guesses, 1 + guesses.len()) } else { (&[][..], 0) };
            logits = self.network.read(&mut self.cache, &[chunk, guesses].concat(), wanted);
            self.cache.current.tokens.extend(chunk);
        }
        let mut logits = logits.chunks(self.vocabulary).map(Vec::from);
        let next = logits.next();
        self.ahead = guesses.iter().copied().zip(logits).collect();
        Ok(next)
    }
}
