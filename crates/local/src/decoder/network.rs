//! The forward pass.

use std::sync::Arc;

use anyhow::Result;
use rayon::{join, prelude::*};

use super::{
    Checkpoint,
    cache::Cache,
    checkpoint::{Layer, Parts, Shape},
};
use pagu_math::{Inputs, Isa, PAGE};

pub struct Network {
    isa: Isa,
    shape: Shape,
    parts: Parts,
}

impl Network {
    pub fn load(checkpoint: &Checkpoint, isa: Isa) -> Result<Self> {
        Ok(Self { isa, shape: checkpoint.shape, parts: checkpoint.parts(isa)? })
    }

    fn normalised(&self, states: &[f32], weights: &[f32]) -> Inputs {
        let mut states = states.to_vec();
        pagu_math::rms_norm(&mut states, weights, self.shape.epsilon);
        Inputs::new(self.isa, &states, self.shape.width)
    }

    /// Queries or keys, turned by each token's position.
    fn positioned(&self, mut heads: Vec<f32>, norm: Option<&Vec<f32>>, turns: &[Vec<(f32, f32)>]) -> Vec<f32> {
        let Shape { head_width, epsilon, interleaved, .. } = self.shape;
        let width = heads.len() / turns.len();
        heads.par_chunks_mut(width).zip(turns).with_min_len(8).for_each(|(heads, turns)| {
            if let Some(norm) = norm {
                pagu_math::rms_norm(heads, norm, epsilon);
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

    fn feed_forward(&self, layer: &Layer, states: &mut [f32]) {
        let inputs = self.normalised(states, &layer.feed_norm);
        let (mut gates, ups) = join(|| layer.gate.times(&inputs), || layer.up.times(&inputs));
        pagu_math::swiglu(self.isa, &mut gates, &ups);
        pagu_math::add(states, &layer.down.times(&Inputs::new(self.isa, &gates, self.shape.inner)));
    }

    /// Puts the keys and values of `tokens` after those in the cache, and gives the logits after the last `wanted`.
    pub fn read(&self, cache: &mut Cache, tokens: &[u32], wanted: usize) -> Vec<f32> {
        let Shape { width, heads, key_heads, head_width, layers, .. } = self.shape;
        let (query_width, key_width) = (heads * head_width, key_heads * head_width);
        let start = cache.current.tokens.len();
        let end = start + tokens.len();
        cache.make_room(end);
        let turns: Vec<_> = (start..end).map(|position| self.shape.turns(position).collect()).collect();
        let mut states: Vec<_> = tokens.iter().flat_map(|&token| self.parts.embeddings.row(token as usize)).collect();

        for (index, layer) in self.parts.layers.iter().enumerate() {
            let inputs = self.normalised(&states, &layer.attention_norm);
            let norm = |which: usize| layer.head_norms.as_ref().map(|norms| &norms[which]);
            let (mut queries, (keys, values)) = join(
                || self.positioned(layer.query.times(&inputs), norm(0), &turns),
                || join(|| self.positioned(layer.key.times(&inputs), norm(1), &turns), || layer.value.times(&inputs)),
            );
            let pages = &mut cache.current.pages;
            for (position, (keys, values)) in (start..).zip(keys.chunks(key_width).zip(values.chunks(key_width))) {
                Arc::make_mut(&mut pages[position / PAGE])[index].put(position % PAGE, keys, values);
            }
            if index + 1 == layers {
                // Past the last keys and values, only the wanted tokens' states are ever used.
                if wanted == 0 {
                    return Vec::new();
                }
                states.drain(..states.len() - wanted * width);
                queries.drain(..queries.len() - wanted * query_width);
            }
            let first = end - states.len() / width;
            let pages: Vec<_> = pages.iter().map(|page| &page[index]).collect();
            let mixed = pagu_math::attend(self.isa, &queries, query_width, &pages, |token| first + token + 1);
            pagu_math::add(&mut states, &layer.mix.times(&Inputs::new(self.isa, &mixed, query_width)));
            self.feed_forward(layer, &mut states);
        }
        let output = self.parts.output.as_ref().unwrap_or(&self.parts.embeddings);
        output.times(&self.normalised(&states, &self.parts.norm))
    }
}
