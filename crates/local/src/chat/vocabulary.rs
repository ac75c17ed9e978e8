//! Text to tokens and back, for models with a byte-level tokenizer and the ChatML format.

use std::collections::HashMap;

use anyhow::{Context, Error, Result, ensure};
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use serde::Deserialize;
use serde_json::Value;
use tokenizers::{
    AddedToken, AddedVocabulary, DecoderWrapper, PreTokenizerWrapper, SplitDelimiterBehavior, Tokenizer,
    models::bpe::{BPE, Vocab},
    normalizers::NFC,
    pre_tokenizers::{
        byte_level::ByteLevel,
        digits::Digits,
        sequence::Sequence,
        split::{Split, SplitPattern},
    },
};

use crate::{
    decoder::{Checkpoint, Source},
    gguf::Metadata,
};

pub const TURN_START: &str = "<|im_start|>";
pub const TURN_END: &str = "<|im_end|>";

pub struct Vocabulary {
    /// Knows no markers, so that no text can pass itself off as one.
    tokenizer: Tokenizer,
    trie: TokTrie,
    markers: HashMap<String, u32>,
    /// The model reasons before each answer unless its turn opens with an empty thought.
    pub thinks: bool,
}

impl Vocabulary {
    pub fn load(checkpoint: &Checkpoint) -> Result<Self> {
        let (mut tokenizer, template) = match &checkpoint.source {
            Source::Folder(folder) => {
                let tokenizer = Tokenizer::from_file(folder.join("tokenizer.json")).map_err(Error::from_boxed);
                let template = std::fs::read_to_string(folder.join("tokenizer_config.json"));
                (tokenizer.context("cannot read tokenizer.json")?, template.unwrap_or_default())
            }
            Source::Gguf(metadata) => {
                let template = metadata.get("tokenizer.chat_template").and_then(Value::as_str).unwrap_or_default();
                (from_gguf(metadata).context("cannot read its tokenizer")?, template.into())
            }
        };
        let markers = tokenizer.get_added_tokens_decoder().into_iter().map(|(id, token)| (token.content, id));
        let markers: HashMap<_, _> = markers.filter(|(_, id)| (*id as usize) < checkpoint.shape.vocabulary).collect();
        ensure!(
            matches!(tokenizer.get_decoder(), Some(DecoderWrapper::ByteLevel(_)))
                && [TURN_START, TURN_END].iter().all(|marker| markers.contains_key(*marker)),
            "it does not chat in the ChatML format, as Qwen3 and SmolLM2 do. Serve it with Ollama or llama-server"
        );
        tokenizer.with_added_vocabulary(AddedVocabulary::new()).with_padding(None);
        tokenizer.with_truncation(None).map_err(Error::from_boxed)?;

        let bytes = letters_to_bytes();
        let word =
            |id| tokenizer.id_to_token(id).unwrap_or_default().chars().filter_map(|c| bytes.get(&c)).copied().collect();
        let mut words: Vec<Vec<u8>> = (0..checkpoint.shape.vocabulary as u32).map(word).collect();
        for (marker, &id) in &markers {
            words[id as usize] = [&[TokTrie::SPECIAL_TOKEN_MARKER], marker.as_bytes()].concat();
        }
        let trie = TokTrie::from(&TokRxInfo::new(words.len() as u32, markers[TURN_END]), &words);
        Ok(Self { tokenizer, trie, markers, thinks: template.contains("enable_thinking") })
    }

    pub fn encode(&self, text: &str) -> Vec<u32> {
        match self.tokenizer.encode_fast(text, false) {
            Ok(encoding) => encoding.get_ids().into(),
            // The pattern that splits words gives up on very long runs.
            Err(_) => self.trie.greedy_tokenize(text.as_bytes()),
        }
    }

    pub fn marker(&self, marker: &str) -> Option<u32> {
        self.markers.get(marker).copied()
    }

    /// A marker's own token, or its spelling where the model has none.
    pub fn spell(&self, marker: &str) -> Vec<u32> {
        self.marker(marker).map_or_else(|| self.encode(marker), |token| vec![token])
    }

    /// Empty for a marker and for an unused token.
    pub fn bytes(&self, token: u32) -> &[u8] {
        if self.trie.is_special_token(token) { &[] } else { self.trie.token(token) }
    }

    pub fn tokens(&self) -> std::ops::Range<u32> {
        0..self.trie.vocab_size() as u32
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| self.encode(text))
    }
}

fn from_gguf(metadata: &Metadata) -> Result<Tokenizer> {
    let field = |name: &str| metadata.get(&format!("tokenizer.ggml.{name}")).unwrap_or(&Value::Null);
    ensure!(field("model") == "gpt2", "it is not byte-level. Serve the model with Ollama or llama-server");
    let (words, merges) = (Vec::<&str>::deserialize(field("tokens"))?, Vec::<&str>::deserialize(field("merges"))?);
    let merges =
        merges.iter().filter_map(|merge| merge.split_once(' ')).map(|(left, right)| (left.into(), right.into()));
    let numbered = Vocab::from_iter(words.iter().map(|word| word.to_string()).zip(0..));
    let model = BPE::builder().vocab_and_merges(numbered, merges.collect()).build().map_err(Error::from_boxed)?;
    let mut tokenizer = Tokenizer::new(model);

    // The file only names the way in which text is split into words.
    let family = field("pre").as_str().unwrap_or_default();
    let by_pattern = |digits: u8| -> Result<[PreTokenizerWrapper; 2]> {
        let pattern = format!(
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{{1,{digits}}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        );
        let split = Split::new(SplitPattern::Regex(pattern), SplitDelimiterBehavior::Isolated, false);
        Ok([split.map_err(Error::from_boxed)?.into(), ByteLevel::new(false, false, false).into()])
    };
    let steps = match family {
        "qwen2" => by_pattern(1)?.into(),
        "llama3" | "llama-bpe" | "smaug-bpe" => by_pattern(3)?.into(),
        "smollm" => vec![Digits::new(true).into(), ByteLevel::new(false, true, true).into()],
        _ => vec![ByteLevel::new(false, true, true).into()],
    };
    tokenizer.with_pre_tokenizer(Some(Sequence::new(steps))).with_decoder(Some(ByteLevel::default()));
    tokenizer.with_normalizer((family == "qwen2").then_some(NFC)).map_err(Error::from_boxed)?;

    // The kinds of token are: ordinary, unknown, control, defined by the user, unused, and byte.
    let kinds = field("token_type").as_array().into_iter().flatten();
    let markers =
        words.iter().zip(kinds).filter(|(_, kind)| matches!(kind.as_u64(), Some(2..=5))).map(|(word, _)| word);
    let ends =
        ["bos_token_id", "eos_token_id"].into_iter().filter_map(|name| words.get(field(name).as_u64()? as usize));
    let markers = Vec::from_iter(markers.chain(ends).map(|word| AddedToken::from(*word, true)));
    tokenizer.add_special_tokens(markers).map_err(Error::from_boxed)?;
    Ok(tokenizer)
}

/// Byte-level tokenizers spell visible Latin-1 bytes as themselves and number the others from U+0100.
fn letters_to_bytes() -> HashMap<char, u8> {
    let (visible, others): (Vec<u8>, Vec<u8>) =
        (0..=255).partition(|byte| matches!(byte, 33..=126 | 161..=172 | 174..));
    visible.into_iter().map(|byte| (byte.into(), byte)).chain(('\u{100}'..).zip(others)).collect()
}
