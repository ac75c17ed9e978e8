//! Text to tokens and back, for models with a byte-level tokenizer and the ChatML format.

use std::collections::HashMap;

use anyhow::{Context, Error, Result, ensure};
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use tokenizers::{
    AddedVocabulary, DecoderWrapper, Tokenizer,
    pre_tokenizers::{byte_level::ByteLevel, digits::Digits, sequence::Sequence},
};

use crate::decoder::{Checkpoint, Source};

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
            Source::Gguf(content) => {
                let text = |key: &str| content.metadata.get(key).and_then(|value| value.to_string().ok().cloned());
                let mut tokenizer = Tokenizer::from_gguf(content).context("cannot read its tokenizer")?;
                match text("tokenizer.ggml.pre").unwrap_or_default().as_str() {
                    "qwen2" | "llama3" | "smaug-bpe" => {}
                    // candle's default would put a space before every text.
                    kind => {
                        let digits = (kind == "smollm").then(|| Digits::new(true).into());
                        let steps = digits.into_iter().chain([ByteLevel::new(false, true, true).into()]);
                        tokenizer.with_pre_tokenizer(Some(Sequence::new(steps.collect())));
                    }
                }
                (tokenizer, text("tokenizer.chat_template").unwrap_or_default())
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

/// Byte-level tokenizers spell visible Latin-1 bytes as themselves and number the others from U+0100.
fn letters_to_bytes() -> HashMap<char, u8> {
    let (visible, others): (Vec<u8>, Vec<u8>) =
        (0..=255).partition(|byte| matches!(byte, 33..=126 | 161..=172 | 174..));
    visible.into_iter().map(|byte| (byte.into(), byte)).chain(('\u{100}'..).zip(others)).collect()
}
