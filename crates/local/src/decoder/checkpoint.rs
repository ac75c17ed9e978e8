//! A model's shape and weights, the same whether they come from GGUF or safetensors.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pagu_math::{Isa, Matrix};
use serde_json::Value;

use crate::{
    gguf::Metadata,
    weights::{Weights, read_json},
};

const ELSEWHERE: &str = "Serve it with Ollama or llama-server and point pagu there";
/// No real model has a dimension near this; refusing keeps products of dimensions from overflowing.
const LARGEST_DIMENSION: u64 = 1 << 24;

#[derive(Clone, Copy)]
pub struct Shape {
    pub vocabulary: usize,
    pub width: usize,
    pub inner: usize,
    pub layers: usize,
    pub heads: usize,
    pub key_heads: usize,
    pub head_width: usize,
    pub trained_context: usize,
    pub epsilon: f32,
    pub rope_base: f32,
    /// Rotation pairs neighbours, as llama's GGUF files order them, rather than the two halves of a head.
    pub interleaved: bool,
}

impl Shape {
    /// The cosine and sine by which each pair of a head turns at this position.
    pub fn turns(&self, position: usize) -> impl Iterator<Item = (f32, f32)> {
        (0..self.head_width / 2).map(move |pair| {
            let angle = position as f32 * self.rope_base.powf(-2.0 * pair as f32 / self.head_width as f32);
            (angle.cos(), angle.sin())
        })
    }
}

pub enum Source {
    Gguf(Metadata),
    Folder(PathBuf),
}

pub struct Checkpoint {
    pub shape: Shape,
    pub source: Source,
    weights: Weights,
}

pub struct Parts {
    pub embeddings: Matrix,
    pub layers: Vec<Layer>,
    pub norm: Vec<f32>,
    /// Absent where the embeddings serve for both.
    pub output: Option<Matrix>,
}

pub struct Layer {
    pub attention_norm: Vec<f32>,
    pub query: Matrix,
    pub key: Matrix,
    pub value: Matrix,
    /// Qwen3 normalises each head of queries and of keys.
    pub head_norms: Option<[Vec<f32>; 2]>,
    pub mix: Matrix,
    pub feed_norm: Vec<f32>,
    pub gate: Matrix,
    pub up: Matrix,
    pub down: Matrix,
}

impl Checkpoint {
    pub fn open(path: &Path) -> Result<Self> {
        let (weights, source, config) = if path.is_dir() {
            let config = read_json(&path.join("config.json"))?;
            (Weights::safetensors(path)?, Source::Folder(path.into()), config)
        } else {
            let (weights, metadata) = Weights::gguf(path)?;
            let config = gguf_config(&metadata);
            (weights, Source::Gguf(metadata), config)
        };
        let kind = config["model_type"].as_str().unwrap_or("unknown");
        ensure!(
            matches!(kind, "llama" | "qwen3"),
            "its architecture is {kind}; pagu runs llama and qwen3. {ELSEWHERE}"
        );
        let scaling = [
            &config["rope_scaling"]["type"],
            &config["rope_scaling"]["rope_type"],
            &config["rope_parameters"]["rope_type"],
        ];
        let scaled = scaling.iter().filter_map(|kind| kind.as_str()).any(|kind| !matches!(kind, "default" | "none"));
        let extras = ["rope_freqs.weight", "blk.0.attn_q.bias", "model.layers.0.self_attn.q_proj.bias"];
        ensure!(
            !scaled && !extras.iter().any(|name| weights.has(name)),
            "it uses scaled positions or attention biases, which pagu does not run. {ELSEWHERE}"
        );
        let size = |key: &str| {
            let size = config[key].as_u64().filter(|size| (1..=LARGEST_DIMENSION).contains(size));
            size.map(|size| size as usize).with_context(|| format!("it gives no usable {key}"))
        };
        let (width, heads) = (size("hidden_size")?, size("num_attention_heads")?);
        let is_gguf = matches!(source, Source::Gguf(_));
        let rope_base = config["rope_theta"].as_f64().or(config["rope_parameters"]["rope_theta"].as_f64());
        let shape = Shape {
            vocabulary: weights
                .table(if is_gguf { "token_embd.weight" } else { "model.embed_tokens.weight" }, width)?
                .rows(),
            width,
            inner: size("intermediate_size")?,
            layers: size("num_hidden_layers")?,
            heads,
            key_heads: size("num_key_value_heads").unwrap_or(heads),
            head_width: size("head_dim").unwrap_or(width / heads),
            trained_context: size("max_position_embeddings")?,
            epsilon: config["rms_norm_eps"].as_f64().unwrap_or(1e-6) as f32,
            rope_base: rope_base.unwrap_or(10_000.0) as f32,
            interleaved: is_gguf && kind == "llama",
        };
        let regular = shape.head_width.is_multiple_of(32) && heads.is_multiple_of(shape.key_heads);
        ensure!(regular, "its attention heads have a shape that pagu does not run. {ELSEWHERE}");
        Ok(Self { shape, source, weights })
    }

    pub fn parts(&self, isa: Isa) -> Result<Parts> {
        let Shape { vocabulary, width, inner, head_width, .. } = self.shape;
        let (queries, keys) = (self.shape.heads * head_width, self.shape.key_heads * head_width);
        let name = |layer: Option<usize>, gguf: &str, hub: &str| match (&self.source, layer) {
            (Source::Gguf(_), None) => format!("{gguf}.weight"),
            (Source::Gguf(_), Some(layer)) => format!("blk.{layer}.{gguf}.weight"),
            (Source::Folder(_), None) => format!("{hub}.weight"),
            (Source::Folder(_), Some(layer)) => format!("model.layers.{layer}.{hub}.weight"),
        };
        let matrix = |name: String, shape: [usize; 2]| self.weights.get(&name, &shape)?.matrix(isa).context(name);
        let vector = |name: String, length: usize| self.weights.get(&name, &[length])?.floats();
        let layer = |index| {
            let name = |gguf, hub| name(Some(index), gguf, hub);
            let (query_norm, key_norm) =
                (name("attn_q_norm", "self_attn.q_norm"), name("attn_k_norm", "self_attn.k_norm"));
            Ok(Layer {
                attention_norm: vector(name("attn_norm", "input_layernorm"), width)?,
                query: matrix(name("attn_q", "self_attn.q_proj"), [queries, width])?,
                key: matrix(name("attn_k", "self_attn.k_proj"), [keys, width])?,
                value: matrix(name("attn_v", "self_attn.v_proj"), [keys, width])?,
                head_norms: match self.weights.has(&query_norm) {
                    true => Some([vector(query_norm, head_width)?, vector(key_norm, head_width)?]),
                    false => None,
                },
                mix: matrix(name("attn_output", "self_attn.o_proj"), [width, queries])?,
                feed_norm: vector(name("ffn_norm", "post_attention_layernorm"), width)?,
                gate: matrix(name("ffn_gate", "mlp.gate_proj"), [inner, width])?,
                up: matrix(name("ffn_up", "mlp.up_proj"), [inner, width])?,
                down: matrix(name("ffn_down", "mlp.down_proj"), [width, inner])?,
            })
        };
        let output = name(None, "output", "lm_head");
        Ok(Parts {
            embeddings: matrix(name(None, "token_embd", "model.embed_tokens"), [vocabulary, width])?,
            layers: (0..self.shape.layers).map(layer).collect::<Result<_>>()?,
            norm: vector(name(None, "output_norm", "model.norm"), width)?,
            output: self.weights.has(&output).then(|| matrix(output, [vocabulary, width])).transpose()?,
        })
    }
}

/// A GGUF file's description of its model, in the words of `config.json`.
fn gguf_config(metadata: &Metadata) -> Value {
    let text = |key: &str| metadata.get(key).and_then(Value::as_str);
    let kind = text("general.architecture").unwrap_or("unknown");
    let mut config = serde_json::json!({
        "model_type": kind,
        "rope_scaling": {"type": text(&format!("{kind}.rope.scaling.type"))},
    });
    for (key, gguf) in [
        ("hidden_size", "embedding_length"),
        ("intermediate_size", "feed_forward_length"),
        ("num_hidden_layers", "block_count"),
        ("num_attention_heads", "attention.head_count"),
        ("num_key_value_heads", "attention.head_count_kv"),
        ("head_dim", "attention.key_length"),
        ("max_position_embeddings", "context_length"),
        ("rms_norm_eps", "attention.layer_norm_rms_epsilon"),
        ("rope_theta", "rope.freq_base"),
    ] {
        if let Some(value) = metadata.get(&format!("{kind}.{gguf}")) {
            config[key] = value.clone();
        }
    }
    config
}
