//! Tiny models with seeded weights, the same as in reference.py, and a token for each byte.

use std::{
    collections::HashMap,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use candle_core::{
    Device, Tensor,
    quantized::{
        GgmlDType, QTensor,
        gguf_file::{self, Value as Meta},
    },
};
use serde_json::{Value, json};

pub static REFERENCE: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(include_str!("reference.json")).unwrap());

const MARKERS: [&str; 4] = ["<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>"];

fn size(kind: &str, key: &str) -> usize {
    REFERENCE[kind]["config"][key].as_u64().unwrap() as usize
}

fn weights(name: &str, shape: &[usize]) -> Tensor {
    let seed: u64 = (1..).zip(name.bytes()).map(|(place, byte)| place * u64::from(byte)).sum();
    let values = (0..shape.iter().product::<usize>() as u64).map(|index| {
        let state = (index + (seed << 24)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let noise = ((state ^ state >> 31).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 48) as f32 / 32768.0 - 1.0;
        if shape.len() == 1 { 1.0 + noise / 2.0 } else { noise / 8.0 }
    });
    Tensor::from_vec(values.collect(), shape, &Device::Cpu).unwrap()
}

/// Each with its name on the hub and in GGUF.
fn tensors(kind: &str) -> Vec<(String, String, Tensor)> {
    let [words, width, inner, head] =
        ["vocab_size", "hidden_size", "intermediate_size", "head_dim"].map(|key| size(kind, key));
    let (queries, keys) = (size(kind, "num_attention_heads") * head, size(kind, "num_key_value_heads") * head);
    let mut all = Vec::new();
    let mut add = |hub: &str, gguf: &str, shape: &[usize]| {
        let hub = format!("{hub}.weight");
        all.push((hub.clone(), format!("{gguf}.weight"), weights(&hub, shape)));
    };
    add("model.embed_tokens", "token_embd", &[words, width]);
    add("model.norm", "output_norm", &[width]);
    if kind == "llama" {
        add("lm_head", "output", &[words, width]);
    }
    for layer in 0..size(kind, "num_hidden_layers") {
        let mut add = |hub, gguf, shape: &[usize]| {
            add(&format!("model.layers.{layer}.{hub}"), &format!("blk.{layer}.{gguf}"), shape)
        };
        add("input_layernorm", "attn_norm", &[width]);
        add("self_attn.q_proj", "attn_q", &[queries, width]);
        add("self_attn.k_proj", "attn_k", &[keys, width]);
        add("self_attn.v_proj", "attn_v", &[keys, width]);
        add("self_attn.o_proj", "attn_output", &[width, queries]);
        add("post_attention_layernorm", "ffn_norm", &[width]);
        add("mlp.gate_proj", "ffn_gate", &[inner, width]);
        add("mlp.up_proj", "ffn_up", &[inner, width]);
        add("mlp.down_proj", "ffn_down", &[width, inner]);
        if kind == "qwen3" {
            add("self_attn.q_norm", "attn_q_norm", &[head]);
            add("self_attn.k_norm", "attn_k_norm", &[head]);
        }
    }
    all
}

/// As in the real models, only Qwen3 has tokens for the tags of a call, and some ids are unused.
fn vocabulary(kind: &str) -> Vec<String> {
    let letters = ('!'..='~').chain('¡'..='¬').chain('®'..='\u{143}').map(String::from);
    letters.chain(MARKERS[..if kind == "qwen3" { 4 } else { 2 }].iter().map(|&marker| marker.into())).collect()
}

pub fn safetensors(kind: &str, parent: &Path) -> PathBuf {
    let folder = parent.join(kind);
    fs::create_dir_all(&folder).unwrap();
    let mut config = REFERENCE[kind]["config"].clone();
    config["model_type"] = kind.into();
    fs::write(folder.join("config.json"), config.to_string()).unwrap();
    let words = vocabulary(kind);
    let added = words.iter().enumerate().skip(256).map(|(id, content)| {
        json!({"id": id, "content": content, "special": true, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})
    });
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false});
    let ids: HashMap<_, _> = words[..256].iter().zip(0..).collect();
    let tokenizer = json!({
        "added_tokens": added.collect::<Vec<_>>(), "pre_tokenizer": bytes, "decoder": bytes,
        "model": {"type": "BPE", "vocab": ids, "merges": []},
    });
    fs::write(folder.join("tokenizer.json"), tokenizer.to_string()).unwrap();
    let tensors: HashMap<_, _> = tensors(kind).into_iter().map(|(name, _, tensor)| (name, tensor)).collect();
    candle_core::safetensors::save(&tensors, folder.join("model.safetensors")).unwrap();
    folder
}

pub fn gguf(kind: &str, format: GgmlDType, parent: &Path) -> PathBuf {
    let words = vocabulary(kind);
    let types = (0..words.len()).map(|id| Meta::I32(if id < 256 { 1 } else { 3 })).collect();
    let mut metadata = vec![
        ("general.architecture".to_owned(), Meta::String(kind.into())),
        ("tokenizer.ggml.model".into(), Meta::String("gpt2".into())),
        ("tokenizer.ggml.pre".into(), Meta::String(if kind == "qwen3" { "qwen2" } else { "smollm" }.into())),
        ("tokenizer.ggml.tokens".into(), Meta::Array(words.into_iter().map(Meta::String).collect())),
        ("tokenizer.ggml.token_type".into(), Meta::Array(types)),
        ("tokenizer.ggml.merges".into(), Meta::Array(Vec::new())),
        (format!("{kind}.rope.freq_base"), Meta::F32(REFERENCE[kind]["config"]["rope_theta"].as_f64().unwrap() as f32)),
        (format!("{kind}.attention.layer_norm_rms_epsilon"), Meta::F32(1e-6)),
    ];
    for (key, hub) in [
        ("block_count", "num_hidden_layers"),
        ("context_length", "max_position_embeddings"),
        ("embedding_length", "hidden_size"),
        ("feed_forward_length", "intermediate_size"),
        ("attention.head_count", "num_attention_heads"),
        ("attention.head_count_kv", "num_key_value_heads"),
        ("attention.key_length", "head_dim"),
    ] {
        metadata.push((format!("{kind}.{key}"), Meta::U32(size(kind, hub) as u32)));
    }
    let quantised = tensors(kind).into_iter().map(|(_, name, mut tensor)| {
        if kind == "llama" && (name.ends_with("attn_q.weight") || name.ends_with("attn_k.weight")) {
            let halves = tensor.reshape(((), 2, size(kind, "head_dim") / 2, size(kind, "hidden_size"))).unwrap();
            tensor = halves.transpose(1, 2).unwrap().reshape(tensor.shape()).unwrap();
        }
        (name, QTensor::quantize(&tensor, if tensor.rank() == 1 { GgmlDType::F32 } else { format }).unwrap())
    });
    let quantised: Vec<_> = quantised.collect();
    let metadata: Vec<_> = metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let tensors: Vec<_> = quantised.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    let path = parent.join(format!("{kind}-{format:?}.gguf"));
    gguf_file::write(&mut File::create(&path).unwrap(), &metadata, &tensors).unwrap();
    path
}

/// A copy of a GGUF file, with each tensor as candle decodes it.
pub fn as_floats(path: &Path) -> PathBuf {
    let mut file = File::open(path).unwrap();
    let content = gguf_file::Content::read(&mut file).unwrap();
    let decoded = content.tensor_infos.keys().map(|name| {
        let floats = content.tensor(&mut file, name, &Device::Cpu).unwrap().dequantize(&Device::Cpu).unwrap();
        (name.as_str(), QTensor::quantize(&floats, GgmlDType::F32).unwrap())
    });
    let decoded: Vec<_> = decoded.collect();
    let metadata: Vec<_> = content.metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let tensors: Vec<_> = decoded.iter().map(|(name, tensor)| (*name, tensor)).collect();
    let copy = path.with_extension("floats.gguf");
    gguf_file::write(&mut File::create(&copy).unwrap(), &metadata, &tensors).unwrap();
    copy
}
