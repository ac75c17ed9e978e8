//! The llama and qwen3 architectures: tokens in, logits out.

mod cache;
mod checkpoint;
mod processor;
mod tensors;

use std::path::Path;

use anyhow::{Result, ensure};
use candle_core::Device;

pub(crate) use checkpoint::{Checkpoint, Source};

pub(crate) use cache::Cache;

use crate::math::Isa;

/// Tokens that pass through the layers together.
const CHUNK: usize = 128;

/// What does the arithmetic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    /// A graphics card where the `cuda` or `metal` feature finds one, else the best kernels for this processor.
    Fastest,
    /// The kernels that need no particular instructions.
    Portable,
    /// candle's tensors, as on a graphics card, but on the processor.
    Tensors,
}

trait Network: Send {
    fn rewind(&mut self, prompt: &[u32]) -> usize;
    /// Reads at most [`CHUNK`] tokens. The logits are empty unless they are wanted.
    fn read(&mut self, tokens: &[u32], wants_logits: bool) -> Result<Vec<f32>>;

    fn cache(&mut self) -> Option<&mut Cache> {
        None
    }
}

/// A language model without its tokenizer. It computes on the calling thread's rayon pool.
pub struct Decoder {
    network: Box<dyn Network>,
    vocabulary: usize,
}

impl Decoder {
    /// Opens a GGUF file or a folder of safetensors. Earlier prompts are kept up to about `kept_tokens`.
    pub fn open(path: &Path, backend: Backend, kept_tokens: usize) -> Result<Self> {
        Self::load(&Checkpoint::open(path)?, backend, kept_tokens)
    }

    pub(crate) fn load(checkpoint: &Checkpoint, backend: Backend, kept_tokens: usize) -> Result<Self> {
        let on_processor = |isa| processor::Processor::load(checkpoint, isa, kept_tokens);
        let network: Box<dyn Network> = match backend {
            Backend::Fastest => match Device::new_cuda(0).or_else(|_| Device::new_metal(0)) {
                Ok(card) => Box::new(tensors::Tensors::load(checkpoint, card)?),
                Err(_) => Box::new(on_processor(Isa::detect())?),
            },
            Backend::Portable => Box::new(on_processor(Isa::PORTABLE)?),
            Backend::Tensors => Box::new(tensors::Tensors::load(checkpoint, Device::Cpu)?),
        };
        Ok(Self { network, vocabulary: checkpoint.shape.vocabulary })
    }

    /// Starts on a new prompt and says how many of its tokens are read already. The last never is.
    pub fn rewind(&mut self, prompt: &[u32]) -> usize {
        self.network.rewind(&prompt[..prompt.len().saturating_sub(1)])
    }

    /// What has been read, where it is in a form that can be saved.
    pub(crate) fn cache(&mut self) -> Option<&mut Cache> {
        self.network.cache()
    }

    /// Reads on and gives the logits of the next token, or `None` once `cancelled` says so.
    pub fn read(&mut self, tokens: &[u32], cancelled: &dyn Fn() -> bool) -> Result<Option<Vec<f32>>> {
        ensure!(tokens.iter().all(|&token| (token as usize) < self.vocabulary), "its tokenizer is another model's");
        let mut logits = None;
        for (index, chunk) in tokens.chunks(CHUNK).enumerate() {
            if cancelled() {
                return Ok(None);
            }
            logits = Some(self.network.read(chunk, (index + 1) * CHUNK >= tokens.len())?);
        }
        Ok(logits)
    }
}

fn shared_start(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
