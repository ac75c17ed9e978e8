//! A DeBERTa-v3 model that tells whether one text follows from another, read from a folder of safetensors.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Error, Result, ensure};
use pagu_math::{Distances, Inputs, Isa, REACH};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    bert::{Layer, Linear, Norm},
    tokenizer::{self, Tokenizer},
    weights::{Stored, Weights, read_json},
};

#[derive(Deserialize)]
struct Shape {
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    max_position_embeddings: usize,
    position_buckets: usize,
    layer_norm_eps: f32,
    id2label: HashMap<usize, String>,
}

pub struct Deberta {
    isa: Isa,
    shape: Shape,
    tokenizer: Tokenizer,
    /// Over half of the model, and a text needs few of its rows, so it stays in its file.
    words: Stored,
    norm: Norm,
    layers: Vec<(Layer, Distances)>,
    pooler: Linear,
    classifier: Linear,
    entailment: usize,
    contradiction: Option<usize>,
}

impl Shape {
    /// The row of the position table for a query that stands `distance` after its key. Far ones share rows.
    fn bucket(&self, distance: isize) -> usize {
        let (middle, far) = ((self.position_buckets / 2) as f32, distance.abs() as f32);
        let share = (far / middle).ln() / ((self.max_position_embeddings as f32 - 1.0) / middle).ln();
        let steps = if far <= middle { far } else { (share * (middle - 1.0)).ceil() + middle };
        let row = self.position_buckets as isize + steps as isize * distance.signum();
        row.clamp(0, 2 * self.position_buckets as isize - 1) as usize
    }
}

impl Deberta {
    pub fn open(folder: &Path) -> Result<Self> {
        let config: Value = read_json(&folder.join("config.json"))?;
        let version_3 = json!({
            "model_type": "deberta-v2", "hidden_act": "gelu", "norm_rel_ebd": "layer_norm", "share_att_key": true,
            "position_biased_input": false, "type_vocab_size": 0, "conv_kernel_size": null,
        });
        let fits = version_3.as_object().into_iter().flatten().all(|(key, value)| config[key] == *value);
        ensure!(fits, "pagu checks claims only with DeBERTa-v3 models, and this is none");
        let shape = Shape::deserialize(config)?;
        let (width, heads) = (shape.hidden_size, shape.num_attention_heads);
        ensure!(width > 0 && width.is_multiple_of(heads.saturating_mul(32)), "its heads are not a multiple of 32 wide");
        ensure!(shape.id2label.keys().all(|id| *id < shape.id2label.len()), "its labels are not numbered from 0");
        let label = |name: &str| shape.id2label.iter().find(|it| it.1.eq_ignore_ascii_case(name)).map(|it| *it.0);
        let tokenizer = tokenizer::open(folder, REACH)?;

        let (isa, weights) = (Isa::detect(), Weights::safetensors(folder)?);
        let mut table = weights
            .get("deberta.encoder.rel_embeddings.weight", &[shape.position_buckets.saturating_mul(2), width])?
            .floats()?;
        Norm::read(&weights, "deberta.encoder", width)?.apply(&mut table, shape.layer_norm_eps);
        let table = Inputs::new(isa, &table, width);
        let layer = |index| {
            let (name, parts) = (format!("deberta.encoder.layer.{index}"), ["query_proj", "key_proj", "value_proj"]);
            let layer = Layer::read(&weights, isa, &name, parts, [width, shape.intermediate_size])?;
            let (queries, keys) = (layer.query.apply(&table), layer.key.apply(&table));
            Ok((layer, Distances::new(&queries, &keys, width, heads, |distance| shape.bucket(distance))))
        };
        Ok(Self {
            words: weights.table("deberta.embeddings.word_embeddings.weight", width)?.clone(),
            norm: Norm::read(&weights, "deberta.embeddings", width)?,
            layers: (0..shape.num_hidden_layers).into_par_iter().map(layer).collect::<Result<_>>()?,
            pooler: Linear::read(&weights, isa, "pooler.dense", [width, width])?,
            classifier: Linear::read(&weights, isa, "classifier", [shape.id2label.len(), width])?,
            entailment: label("entailment").context("none of its labels is `entailment`")?,
            contradiction: label("contradiction"),
            isa,
            shape,
            tokenizer,
        })
    }

    /// For each passage and claim, the chances that the claim follows and that it is contradicted.
    pub fn judge(&self, pairs: Vec<(String, String)>) -> Result<Vec<[f32; 2]>> {
        pairs.into_par_iter().map(|pair| self.judge_one(pair)).collect()
    }

    fn judge_one(&self, pair: (String, String)) -> Result<[f32; 2]> {
        let (isa, Shape { hidden_size: width, layer_norm_eps: epsilon, .. }) = (self.isa, &self.shape);
        let mut states = Vec::new();
        for &word in self.tokenizer.encode_fast(pair, true).map_err(Error::from_boxed)?.get_ids() {
            states.extend(self.words.row(word as usize)?);
        }
        self.norm.apply(&mut states, *epsilon);
        for (index, (layer, distances)) in self.layers.iter().enumerate() {
            let [mut queries, keys, values] = layer.project(&Inputs::new(isa, &states, *width));
            // Only the first token's last state is read.
            if index + 1 == self.layers.len() {
                queries.truncate(*width);
                states.truncate(*width);
            }
            layer.finish(isa, &mut states, &distances.attend(isa, &queries, &keys, &values), *epsilon);
        }
        let mut pooled = self.pooler.apply(&Inputs::new(isa, &states[..*width], *width));
        pagu_math::gelu(isa, &mut pooled);
        let logits = self.classifier.apply(&Inputs::new(isa, &pooled, *width));
        let chance = |label: usize| logits.iter().map(|other| (other - logits[label]).exp()).sum::<f32>().recip();
        Ok([chance(self.entailment), self.contradiction.map_or(0.0, chance)])
    }
}
