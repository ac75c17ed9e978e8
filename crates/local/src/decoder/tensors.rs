//! The forward pass in candle's tensors, for graphics cards. It remembers only the latest prompt.

use anyhow::Result;
use candle_core::{Device, Module, Tensor, quantized::QMatMul};
use candle_nn::{
    ops::{rms_norm, softmax_last_dim},
    rotary_emb::{rope, rope_i},
};

use super::{
    Checkpoint, Network,
    checkpoint::{Parts, Shape},
    shared_start,
};

pub struct Tensors {
    device: Device,
    shape: Shape,
    parts: Parts<QMatMul, Tensor>,
    tokens: Vec<u32>,
    /// Each layer's keys and values as `[head, token, dimension]`; they may run past `tokens`.
    past: Vec<Option<[Tensor; 2]>>,
}

impl Tensors {
    pub fn load(checkpoint: &Checkpoint, device: Device) -> Result<Self> {
        let parts = checkpoint.parts(
            |stored| Ok(QMatMul::from_qtensor(stored.tensor(&device)?)?),
            |floats| Ok(Tensor::new(floats, &device)?),
        )?;
        let shape = checkpoint.shape;
        Ok(Self { device, shape, parts, tokens: Vec::new(), past: vec![None; shape.layers] })
    }
}

impl Network for Tensors {
    fn rewind(&mut self, prompt: &[u32]) -> usize {
        self.tokens.truncate(shared_start(&self.tokens, prompt));
        self.tokens.len()
    }

    fn read(&mut self, tokens: &[u32], _wants_logits: bool) -> Result<Vec<f32>> {
        let Shape { heads, key_heads, head_width, epsilon, interleaved, .. } = self.shape;
        let (count, start) = (tokens.len(), self.tokens.len());
        let end = start + count;
        let (cos, sin): (Vec<_>, Vec<_>) = (start..end).flat_map(|position| self.shape.turns(position)).unzip();
        let table = |floats| Tensor::from_vec(floats, (count, head_width / 2), &self.device);
        let (cos, sin) = (table(cos)?, table(sin)?);
        let hidden = |own| (0..end).map(move |other| if other > own { f32::NEG_INFINITY } else { 0.0 });
        let mask = Tensor::from_iter((start..end).flat_map(hidden), &self.device)?.reshape((count, end))?;
        let by_head = |all: Tensor| all.reshape((count, (), head_width))?.transpose(0, 1)?.contiguous();
        let positioned = |all: Tensor, norm: Option<&Tensor>| {
            let all = by_head(all)?;
            let all = norm.map_or(Ok(all.clone()), |norm| rms_norm(&all, norm, epsilon))?.unsqueeze(0)?;
            if interleaved { rope_i(&all, &cos, &sin) } else { rope(&all, &cos, &sin) }?.squeeze(0)
        };

        let mut states = self.parts.embeddings.embedding(&Tensor::new(tokens, &self.device)?)?;
        for (layer, past) in self.parts.layers.iter().zip(&mut self.past) {
            let inputs = rms_norm(&states, &layer.attention_norm, epsilon)?;
            let norm = |which: usize| layer.head_norms.as_ref().map(|norms| &norms[which]);
            let queries = positioned(layer.query.forward(&inputs)?, norm(0))?;
            let mut all = [positioned(layer.key.forward(&inputs)?, norm(1))?, by_head(layer.value.forward(&inputs)?)?];
            for (all, old) in all.iter_mut().zip(past.iter().flatten().filter(|_| start > 0)) {
                *all = Tensor::cat(&[&old.narrow(1, 0, start)?, all], 1)?.contiguous()?;
            }
            let [keys, values] = past.insert(all);
            let scores = queries.reshape((key_heads, (), head_width))?.matmul(&keys.t()?)?;
            let scores = (scores.reshape((heads, count, end))? / (head_width as f64).sqrt())?.broadcast_add(&mask)?;
            let mixed = softmax_last_dim(&scores)?.reshape((key_heads, (), end))?.matmul(values)?;
            let mixed = mixed.reshape((heads, count, head_width))?.transpose(0, 1)?.reshape((count, ()))?;
            states = (states + layer.mix.forward(&mixed)?)?;
            let inputs = rms_norm(&states, &layer.feed_norm, epsilon)?;
            let raised = (layer.gate.forward(&inputs)?.silu()? * layer.up.forward(&inputs)?)?;
            states = (states + layer.down.forward(&raised)?)?;
        }
        self.tokens.extend(tokens);
        let last = rms_norm(&states.narrow(0, count - 1, 1)?, &self.parts.norm, epsilon)?;
        Ok(self.parts.output.as_ref().unwrap_or(&self.parts.embeddings).forward(&last)?.flatten_all()?.to_vec1()?)
    }
}
