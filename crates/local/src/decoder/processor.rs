//! The forward pass on the processor.

use std::sync::Arc;

use anyhow::Result;
use rayon::{join, prelude::*};

use super::{
    Checkpoint, Network,
    cache::Cache,
    checkpoint::{Layer, Parts, Shape},
};
use crate::math::{self, Inputs, Isa, Matrix, PAGE};

pub struct Processor {
    isa: Isa,
    shape: Shape,
    parts: Parts<Matrix, Vec<f32>>,
    cache: Cache,
}

impl Processor {
    pub fn load(checkpoint: &Checkpoint, isa: Isa, kept_tokens: usize) -> Result<Self> {
        let parts = checkpoint.parts(|stored| stored.matrix(isa), Ok)?;
        Ok(Self { isa, shape: checkpoint.shape, parts, cache: Cache::new(checkpoint.shape, kept_tokens) })
    }

    fn normalised(&self, states: &[f32], weights: &[f32]) -> Inputs {
        let mut states = states.to_vec();
        math::rms_norm(&mut states, weights, self.shape.epsilon);
        Inputs::new(self.isa, &states, self.shape.width)
    }

    /// Queries or keys, turned by each token's position.
    fn positioned(&self, mut heads: Vec<f32>, norm: Option<&Vec<f32>>, turns: &[Vec<(f32, f32)>]) -> Vec<f32> {
        let Shape { head_width, epsilon, interleaved, .. } = self.shape;
        let width = heads.len() / turns.len();
        heads.par_chunks_mut(width).zip(turns).with_min_len(8).for_each(|(heads, turns)| {
            if let Some(norm) = norm {
                math::rms_norm(heads, norm, epsilon);
            }
            let turn = |a: &mut f32, b: &mut f32, (cos, sin): (f32, f32)| {
                (*a, *b) = (*a * cos - *b * sin, *a * sin + *b * cos)
            };
            for head in heads.chunks_mut(head_width) {
                if interleaved {
                    head.as_chunks_mut().0.iter_mut().zip(turns).for_each(|([a, b], &by)| turn(a, b, by));
                } else {
                    let (firsts, seconds) = head.split_at_mut(head_width / 2);
                    firsts.iter_mut().zip(seconds).zip(turns).for_each(|((a, b), &by)| turn(a, b, by));
                }
            }
        });
        heads
    }

    fn feed_forward(&self, layer: &Layer<Matrix, Vec<f32>>, states: &mut [f32]) {
        let inputs = self.normalised(states, &layer.feed_norm);
        let (mut gates, ups) = join(|| layer.gate.times(&inputs), || layer.up.times(&inputs));
        math::swiglu(self.isa, &mut gates, &ups);
        math::add(states, &layer.down.times(&Inputs::new(self.isa, &gates, self.shape.inner)));
    }
}

impl Network for Processor {
    fn rewind(&mut self, prompt: &[u32]) -> usize {
        self.cache.rewind(prompt)
    }

    fn cache(&mut self) -> Option<&mut Cache> {
        Some(&mut self.cache)
    }

    fn read(&mut self, tokens: &[u32], wants_logits: bool) -> Result<Vec<f32>> {
        let Shape { width, heads, key_heads, head_width, layers, .. } = self.shape;
        let (query_width, key_width) = (heads * head_width, key_heads * head_width);
        let start = self.cache.current.tokens.len();
        let end = start + tokens.len();
        self.cache.make_room(end);
        let turns: Vec<_> = (start..end).map(|position| self.shape.turns(position).collect()).collect();
        let mut states: Vec<_> = tokens.iter().flat_map(|&token| self.parts.embeddings.row(token as usize)).collect();

        for (index, layer) in self.parts.layers.iter().enumerate() {
            let inputs = self.normalised(&states, &layer.attention_norm);
            let norm = |which: usize| layer.head_norms.as_ref().map(|norms| &norms[which]);
            let (mut queries, (keys, values)) = join(
                || self.positioned(layer.query.times(&inputs), norm(0), &turns),
                || join(|| self.positioned(layer.key.times(&inputs), norm(1), &turns), || layer.value.times(&inputs)),
            );
            let pages = &mut self.cache.current.pages;
            for (position, (keys, values)) in (start..).zip(keys.chunks(key_width).zip(values.chunks(key_width))) {
                Arc::make_mut(&mut pages[position / PAGE])[index].put(position % PAGE, keys, values);
            }
            if index + 1 == layers {
                // Past the last keys and values, only the last token's state is ever used.
                states.drain(..states.len() - width);
                queries.drain(..queries.len() - query_width);
            }
            let first = end - states.len() / width;
            let pages: Vec<_> = pages.iter().map(|page| &page[index]).collect();
            let mixed = math::attend(self.isa, &queries, query_width, &pages, |token| first + token + 1);
            math::add(&mut states, &layer.mix.times(&Inputs::new(self.isa, &mixed, query_width)));
            self.feed_forward(layer, &mut states);
        }
        self.cache.current.tokens.extend(tokens);
        let output = self.parts.output.as_ref().unwrap_or(&self.parts.embeddings);
        Ok(if wants_logits { output.times(&self.normalised(&states, &self.parts.norm)) } else { Vec::new() })
    }
}
