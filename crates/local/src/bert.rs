//! A BERT or XLM-RoBERTa encoder, read from a folder of safetensors.

use std::path::Path;

use anyhow::{Error, Result, ensure};
use pagu_math::{Inputs, Isa, Matrix, Page};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;
use tokenizers::{EncodeInput, Encoding};

use crate::{
    tokenizer::{self, Tokenizer},
    weights::{Stored, Weights, read_json},
};

pub const POOLING: &str = "1_Pooling/config.json";
pub const LENGTH: &str = "sentence_bert_config.json";
/// Texts are packed end to end, without padding, up to about this many tokens: more would fall out of the cache.
const BATCH_TOKENS: usize = 128;

#[derive(Deserialize)]
struct Shape {
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    max_position_embeddings: usize,
    type_vocab_size: usize,
    layer_norm_eps: f32,
}

pub struct Linear(Matrix, Vec<f32>);

pub struct Norm(Vec<f32>, Vec<f32>);

pub struct Layer {
    pub query: Linear,
    pub key: Linear,
    value: Linear,
    mix: Linear,
    mix_norm: Norm,
    up: Linear,
    down: Linear,
    down_norm: Norm,
}

pub struct Bert {
    isa: Isa,
    shape: Shape,
    tokenizer: Tokenizer,
    /// Most of the model, and a text needs few of its rows, so it stays in its file.
    words: Stored,
    positions: Vec<f32>,
    segments: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer>,
    pools_first_token: bool,
    /// A cross-encoder's pooler and classifier.
    scorer: Option<(Linear, Linear)>,
}

impl Linear {
    pub fn read(weights: &Weights, isa: Isa, name: &str, [rows, columns]: [usize; 2]) -> Result<Self> {
        let matrix = weights.get(&format!("{name}.weight"), &[rows, columns])?.matrix(isa)?;
        Ok(Self(matrix, weights.get(&format!("{name}.bias"), &[rows])?.floats()?))
    }

    pub fn apply(&self, inputs: &Inputs) -> Vec<f32> {
        self.0.times_plus(inputs, &self.1)
    }
}

impl Norm {
    pub fn read(weights: &Weights, name: &str, width: usize) -> Result<Self> {
        let part = |part| weights.get(&format!("{name}.LayerNorm.{part}"), &[width])?.floats();
        Ok(Self(part("weight")?, part("bias")?))
    }

    pub fn apply(&self, states: &mut [f32], epsilon: f32) {
        Isa::detect().vectorised(
            #[inline(always)]
            || pagu_math::layer_norm(states, &self.0, &self.1, epsilon),
        );
    }
}

impl Layer {
    /// Models differ in what they call the query, key and value.
    pub fn read(weights: &Weights, isa: Isa, name: &str, parts: [&str; 3], [width, inner]: [usize; 2]) -> Result<Self> {
        let linear = |part: &str, shape| Linear::read(weights, isa, &format!("{name}.{part}"), shape);
        let [query, key, value] = parts.map(|part| linear(&format!("attention.self.{part}"), [width, width]));
        Ok(Self {
            query: query?,
            key: key?,
            value: value?,
            mix: linear("attention.output.dense", [width, width])?,
            mix_norm: Norm::read(weights, &format!("{name}.attention.output"), width)?,
            up: linear("intermediate.dense", [inner, width])?,
            down: linear("output.dense", [width, inner])?,
            down_norm: Norm::read(weights, &format!("{name}.output"), width)?,
        })
    }

    /// The queries, keys and values.
    pub fn project(&self, inputs: &Inputs) -> [Vec<f32>; 3] {
        [&self.query, &self.key, &self.value].map(|linear| linear.apply(inputs))
    }

    /// All that follows attention, whose result is `mixed`.
    pub fn finish(&self, isa: Isa, states: &mut [f32], mixed: &[f32], epsilon: f32) {
        let (width, inner) = (self.down.1.len(), self.up.1.len());
        pagu_math::add(states, &self.mix.apply(&Inputs::new(isa, mixed, width)));
        self.mix_norm.apply(states, epsilon);
        let mut raised = self.up.apply(&Inputs::new(isa, states, width));
        pagu_math::gelu(isa, &mut raised);
        pagu_math::add(states, &self.down.apply(&Inputs::new(isa, &raised, inner)));
        self.down_norm.apply(states, epsilon);
    }
}

impl Bert {
    pub fn open(folder: &Path) -> Result<Self> {
        let config: Value = read_json(&folder.join("config.json"))?;
        let kind = &config["model_type"];
        ensure!(
            (kind == "bert" || kind == "xlm-roberta") && config["hidden_act"] == "gelu",
            "its type is {kind}, and pagu embeds only with BERT and XLM-RoBERTa models, and reranks only with BERT"
        );
        // XLM-RoBERTa differs only in keeping its first positions for padding.
        let skipped = if kind == "bert" { 0 } else { 2 };
        let shape = Shape::deserialize(config)?;
        let (width, inner) = (shape.hidden_size, shape.intermediate_size);
        ensure!(
            width > 0 && width.is_multiple_of(shape.num_attention_heads.saturating_mul(32)),
            "its heads are not a multiple of 32 wide"
        );
        let optional = |name: &str| {
            let path = folder.join(name);
            if path.exists() { read_json(&path) } else { Ok(Value::Null) }
        };
        let longest = optional(LENGTH)?["max_seq_length"].as_u64().map_or(usize::MAX, |length| length as usize);
        let longest = longest.min(shape.max_position_embeddings.saturating_sub(skipped));
        ensure!(longest > 3, "it has no room for text");
        let tokenizer = tokenizer::open(folder, longest)?;

        let (isa, weights) = (Isa::detect(), Weights::safetensors(folder)?);
        let root = if weights.has("embeddings.word_embeddings.weight") { "" } else { "bert." };
        let floats = |name: &str, shape: &[usize]| weights.get(&format!("{root}{name}"), shape)?.floats();
        let linear = |name: &str, rows, columns| Linear::read(&weights, isa, name, [rows, columns]);
        let layer = |index| {
            let name = format!("{root}encoder.layer.{index}");
            Layer::read(&weights, isa, &name, ["query", "key", "value"], [width, inner])
        };
        let scorer =
            || anyhow::Ok((linear(&format!("{root}pooler.dense"), width, width)?, linear("classifier", 1, width)?));
        let mut positions = floats("embeddings.position_embeddings.weight", &[shape.max_position_embeddings, width])?;
        Ok(Self {
            words: weights.table(&format!("{root}embeddings.word_embeddings.weight"), width)?.clone(),
            positions: positions.split_off(skipped * width),
            segments: floats("embeddings.token_type_embeddings.weight", &[shape.type_vocab_size, width])?,
            norm: Norm::read(&weights, &format!("{root}embeddings"), width)?,
            layers: (0..shape.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            pools_first_token: optional(POOLING)?["pooling_mode_cls_token"] == true,
            scorer: weights.has("classifier.weight").then(scorer).transpose()?,
            isa,
            shape,
            tokenizer,
        })
    }

    pub fn embed(&self, texts: Vec<String>) -> Result<Vec<Vec<f32>>> {
        ensure!(self.scorer.is_none(), "it is a reranker, not an embedder");
        let width = self.shape.hidden_size;
        self.encode(texts, |states| {
            let mut vector = vec![0.0; width];
            let pooled = if self.pools_first_token { &states[..width] } else { states };
            pooled.chunks(width).for_each(|state| pagu_math::add(&mut vector, state));
            let length = vector.iter().map(|float| float * float).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
            vector.iter_mut().for_each(|float| *float /= length);
            vector
        })
    }

    pub fn score(&self, pairs: Vec<(String, String)>) -> Result<Vec<f32>> {
        let Some((pooler, classifier)) = &self.scorer else { anyhow::bail!("it is an embedder, not a reranker") };
        let width = self.shape.hidden_size;
        self.encode(pairs, |states| {
            let mut pooled = pooler.apply(&Inputs::new(self.isa, &states[..width], width));
            pooled.iter_mut().for_each(|float| *float = float.tanh());
            classifier.apply(&Inputs::new(self.isa, &pooled, width))[0]
        })
    }

    /// Hands `finish` the last states of each input's tokens.
    fn encode<T: Send>(
        &self,
        inputs: Vec<impl Into<EncodeInput<'static>> + Send>,
        finish: impl Fn(&[f32]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let encodings = inputs.into_par_iter().map(|input| self.tokenizer.encode_fast(input, true));
        let encodings: Vec<_> = encodings.collect::<Result<_, _>>().map_err(Error::from_boxed)?;
        ensure!(encodings.iter().all(|text| !text.is_empty()), "its tokenizer does not mark the start of a text");
        let are_below = |ids: &[u32], end: usize| ids.iter().all(|id| (*id as usize) < end);
        let fits = |text: &Encoding| {
            are_below(text.get_ids(), self.words.rows()) && are_below(text.get_type_ids(), self.shape.type_vocab_size)
        };
        ensure!(encodings.iter().all(fits), "its tokenizer is another model's");
        let mut tokens = 0;
        let batches = encodings.chunk_by(|last, next| {
            tokens += last.len();
            let fits = tokens + next.len() <= BATCH_TOKENS;
            tokens = if fits { tokens } else { 0 };
            fits
        });
        let finished = |batch| Ok(self.split(batch, &self.states(batch)?).map(&finish).collect());
        let results: Vec<Vec<T>> = Vec::from_iter(batches).into_par_iter().map(finished).collect::<Result<_>>()?;
        Ok(results.into_iter().flatten().collect())
    }

    fn split<'a>(&self, batch: &[Encoding], mut floats: &'a [f32]) -> impl Iterator<Item = &'a [f32]> {
        batch.iter().filter_map(move |text| floats.split_off(..text.len() * self.shape.hidden_size))
    }

    fn states(&self, batch: &[Encoding]) -> Result<Vec<f32>> {
        let Shape { hidden_size: width, layer_norm_eps: epsilon, .. } = self.shape;
        let mut states = Vec::new();
        for text in batch {
            for (position, (&word, &segment)) in text.get_ids().iter().zip(text.get_type_ids()).enumerate() {
                let extras = self.positions[position * width..].iter().zip(&self.segments[segment as usize * width..]);
                states
                    .extend(self.words.row(word as usize)?.into_iter().zip(extras).map(|(word, (a, b))| word + a + b));
            }
        }
        self.norm.apply(&mut states, epsilon);
        for layer in &self.layers {
            let [queries, keys, values] = layer.project(&Inputs::new(self.isa, &states, width));
            let texts = self.split(batch, &queries).zip(self.split(batch, &keys)).zip(self.split(batch, &values));
            let mixed: Vec<_> = texts.map(|((queries, keys), values)| self.attend(queries, keys, values)).collect();
            layer.finish(self.isa, &mut states, &mixed.concat(), epsilon);
        }
        Ok(states)
    }

    fn attend(&self, queries: &[f32], keys: &[f32], values: &[f32]) -> Vec<f32> {
        let (width, heads) = (self.shape.hidden_size, self.shape.num_attention_heads);
        let tokens = queries.len() / width;
        let pages = Page::all(keys, values, width, heads);
        pagu_math::attend(self.isa, queries, width, &pages.iter().collect::<Vec<_>>(), |_| tokens)
    }
}
