//! A damaged model is refused with a reason, or it computes something.

use std::{fs, path::Path};

use candle_core::quantized::GgmlDType::Q8_0;
use pagu_llm::{LocalModels, ModelError, Request, TextRole};
use pagu_local::Engine;
use pagu_protocol::Message;
use pagu_testkit::fuzz;
use serde_json::{Map, Value, json};

use crate::{support::engine, tiny};

/// A panic on a model's thread comes back in these words.
#[track_caller]
fn survived(is_whole: bool, result: Result<(), ModelError>) {
    assert!(
        result.as_ref().err().is_none_or(|why| !is_whole && !why.to_string().contains("while computing")),
        "{result:?}"
    );
}

fn fresh_engine(folder: &Path) -> Engine {
    engine(folder, &[("HF_HUB_OFFLINE", "1"), ("PAGU_LOCAL_THREADS", "1")])
}

async fn chat(engine: Engine, name: &str) -> Result<(), ModelError> {
    let messages = [Message::user("ab")];
    engine.model(Some(name), None).complete(&Request::new("", &messages, 2), &|_| ()).await.map(drop)
}

#[tokio::test]
async fn a_gguf_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = tiny::gguf("qwen3", Q8_0, folder.path());
    let mut whole = fs::read(&path).unwrap();
    // One more entry, of 8 KiB, makes the header longer than a reader's buffer, as real ones are.
    whole[16] += 1;
    let long = [&1_u64.to_le_bytes()[..], b"a\x08\0\0\0", &8_171_u64.to_le_bytes(), &[b'a'; 8_171]].concat();
    let tensors = whole.windows(10).position(|name| name == b"token_embd").unwrap() - 8;
    // The counts, the entries, the places of the tensors, and the first weights.
    let samples = [&whole[..24], &whole[24..tensors], &whole[tensors..][..1_400], &whole[tensors + 1_400..16_384]];
    for (number, parts) in fuzz(100, &samples).binary().parts().enumerate() {
        fs::write(&path, [&parts[0], &long, &parts[1..].concat(), &whole[16_384..]].concat()).unwrap();
        survived(number < samples.len(), chat(fresh_engine(folder.path()), path.to_str().unwrap()).await);
    }
}

/// Each line is a name and a shape. A name with `*` stands for a weight and its bias.
fn header(tensors: &str) -> String {
    let mut header = Map::new();
    for (name, shape) in tensors.lines().filter_map(|line| line.trim().split_once(' ')) {
        let shape = Vec::from_iter(shape.split(' ').map(|size| size.parse::<usize>().unwrap()));
        for (part, shape) in [("bias", &shape[..1]), ("weight", &shape)] {
            let entry = json!({"dtype": "F16", "shape": shape, "data_offsets": [0, 2]});
            header.insert(name.replace('*', part), entry);
        }
    }
    Value::from(header).to_string()
}

async fn folders(
    config: Value,
    tensors: &str,
    tokenizer: Value,
    work: impl AsyncFn(Engine, &str) -> Result<(), ModelError>,
) {
    let folder = tempfile::tempdir().unwrap();
    let samples = [config.to_string(), tokenizer.to_string(), header(tensors)];
    // All tensors start at the same weights.
    let weights = Vec::from_iter((0..4_096_u16).flat_map(|index| (0x2C00 + index % 997).to_le_bytes()));
    // Each is a count or an id that lies beyond the weights.
    let beyond = [("\"1\":", "\"9\":"), ("\"flow\":4", "\"flow\":5"), ("[6,32]", "[4294967295,32]")];
    let beyond = beyond.map(|(old, new)| Vec::from_iter(samples.iter().map(|it| it.replace(old, new).into_bytes())));
    // The tokenizers library panics on some broken JSON, which the owner is told is a damaged file.
    let cases = fuzz(150, &samples).parts().filter(|parts| serde_json::from_slice::<Value>(&parts[1]).is_ok());
    for (number, parts) in cases.chain(beyond).enumerate() {
        let file = [&(parts[2].len() as u64).to_le_bytes()[..], &parts[2], &weights].concat();
        for (name, content) in [("config.json", &parts[0]), ("tokenizer.json", &parts[1]), ("model.safetensors", &file)]
        {
            fs::write(folder.path().join(name), content).unwrap();
        }
        survived(number < samples.len(), work(fresh_engine(folder.path()), folder.path().to_str().unwrap()).await);
    }
}

fn config(own: Value) -> Value {
    let mut config = json!({
        "hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 1, "num_hidden_layers": 1,
        "max_position_embeddings": 128, "hidden_act": "gelu", "layer_norm_eps": 1e-7,
    });
    own.as_object().unwrap().iter().for_each(|(key, value)| config[key] = value.clone());
    config
}

fn encoders_layer(root: &str, ending: &str) -> String {
    let attention = ["query", "key", "value"].map(|part| format!("attention.self.{part}{ending}.* 32 32"));
    let rest = "attention.output.dense.* 32 32,attention.output.LayerNorm.* 32,intermediate.dense.* 64 32,\
                output.dense.* 32 64,output.LayerNorm.* 32";
    let parts = attention.iter().map(String::as_str).chain(rest.split(','));
    parts.map(|part| format!("{root}encoder.layer.0.{part}\n")).collect()
}

fn encoders_tokenizer() -> Value {
    json!({
        "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 0], "sep": ["[SEP]", 1]},
        "model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 2, "ebb": 3, "flow": 4}},
    })
}

#[tokio::test]
async fn the_folder_of_a_language_model() {
    let layer = "input_layernorm.weight 32,post_attention_layernorm.weight 32,self_attn.q_proj.weight 32 32,\
        self_attn.k_proj.weight 32 32,self_attn.v_proj.weight 32 32,self_attn.o_proj.weight 32 32,\
        mlp.gate_proj.weight 64 32,mlp.up_proj.weight 64 32,mlp.down_proj.weight 32 64";
    let layer = String::from_iter(layer.split(',').map(|part| format!("model.layers.0.{part}\n")));
    let markers = [(3, "<|im_start|>"), (4, "<|im_end|>")].map(|(id, content)| {
        json!({"id": id, "content": content, "special": true, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})
    });
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false});
    let tokenizer = json!({
        "added_tokens": markers, "pre_tokenizer": bytes, "decoder": bytes,
        "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]},
    });
    let own = json!({"model_type": "llama", "head_dim": 32, "num_key_value_heads": 1, "rope_theta": 1e4});
    folders(config(own), &(layer + "model.embed_tokens.weight 6 32\nmodel.norm.weight 32"), tokenizer, chat).await;
}

#[tokio::test]
async fn the_folder_of_a_reranker() {
    let tensors = encoders_layer("", "")
        + "embeddings.word_embeddings.weight 5 32\nembeddings.position_embeddings.weight 128 32
           embeddings.token_type_embeddings.weight 2 32\nembeddings.LayerNorm.* 32\npooler.dense.* 32 32\nclassifier.* 1 32";
    let rank = async |engine: Engine, name: &str| {
        let texts = ["flow".into(), "ebb and flow ".repeat(50)];
        // Without its classifier it is an embedder.
        match engine.reranker(Some(name)).rerank("ebb", &texts).await {
            Err(why) if why.to_string().contains("is an embedder") => {
                engine.embedder(Some(name)).embed(&texts, TextRole::Query).await.map(|all| assert_eq!(all.len(), 2))
            }
            scores => scores.map(|all| assert_eq!(all.len(), 2)),
        }
    };
    folders(config(json!({"model_type": "bert", "type_vocab_size": 2})), &tensors, encoders_tokenizer(), rank).await;
}

#[tokio::test]
async fn the_folder_of_a_multilingual_embedder() {
    let tensors = encoders_layer("", "")
        + "embeddings.word_embeddings.weight 6 32\nembeddings.position_embeddings.weight 128 32
           embeddings.token_type_embeddings.weight 1 32\nembeddings.LayerNorm.* 32";
    let mut tokenizer = encoders_tokenizer();
    let pieces = json!([["[CLS]", 0.0], ["[SEP]", 0.0], ["?", 0.0], ["eb", -1.5], ["b", -1e308], ["潮", -2.0]]);
    tokenizer["model"] = json!({"type": "Unigram", "unk_id": 2, "vocab": pieces});
    let embed = async |engine: Engine, name: &str| {
        let texts = ["退潮水 bbbb".into(), "ebb and flow ".repeat(50)];
        engine.embedder(Some(name)).embed(&texts, TextRole::Query).await.map(|all| assert_eq!(all.len(), 2))
    };
    folders(config(json!({"model_type": "xlm-roberta", "type_vocab_size": 1})), &tensors, tokenizer, embed).await;
}

#[tokio::test]
async fn the_folder_of_a_checker() {
    let own = json!({
        "model_type": "deberta-v2", "norm_rel_ebd": "layer_norm", "share_att_key": true, "position_biased_input": false,
        "type_vocab_size": 0, "position_buckets": 8, "id2label": {"0": "entailment", "1": "contradiction"},
    });
    let tensors = encoders_layer("deberta.", "_proj")
        + "deberta.embeddings.word_embeddings.weight 5 32\ndeberta.embeddings.LayerNorm.* 32\ndeberta.encoder.LayerNorm.* 32
           deberta.encoder.rel_embeddings.weight 16 32\npooler.dense.* 32 32\nclassifier.* 2 32";
    let judge = async |engine: Engine, name: &str| {
        let pairs = [("ebb and flow".into(), "flow".into()), Default::default()];
        engine.checker(Some(name)).unwrap().judge(&pairs).await.map(|all| assert_eq!(all.len(), 2))
    };
    folders(config(own), &tensors, encoders_tokenizer(), judge).await;
}
