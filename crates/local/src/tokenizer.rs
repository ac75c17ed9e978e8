//! An encoder's `tokenizer.json`.
//!
//! The library reads all of it but a SentencePiece vocabulary. Of that it builds a trie, which for a multilingual model
//! takes over a second and 300 MB: far more than the model itself.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::{Error, Result};
use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;
use tokenizers::{
    DecoderWrapper, Model, ModelWrapper, NormalizerWrapper, PostProcessorWrapper, PreTokenizerWrapper, Token,
    TokenizerImpl, TruncationParams,
    models::{TrainerWrapper, unigram::UnigramTrainer},
};

use crate::weights::read_json;

/// How much less likely than the rarest piece SentencePiece takes an unknown letter to be.
const UNKNOWN_PENALTY: f64 = 10.0;

pub type Tokenizer =
    TokenizerImpl<Vocabulary, NormalizerWrapper, PreTokenizerWrapper, PostProcessorWrapper, DecoderWrapper>;

/// It cuts a text at `longest` tokens, and pads none.
pub fn open(folder: &Path, longest: usize) -> Result<Tokenizer> {
    let mut tokenizer: Tokenizer = read_json(&folder.join("tokenizer.json"))?;
    let truncation = TruncationParams { max_length: longest, ..TruncationParams::default() };
    tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(Error::from_boxed)?;
    Ok(tokenizer)
}

pub enum Vocabulary {
    Pieces(Pieces),
    Other(Box<ModelWrapper>),
}

pub struct Pieces {
    /// Each with its id and the logarithm of its chance.
    known: HashMap<Box<str>, (u32, f64)>,
    unknown: (u32, f64),
    longest_bytes: usize,
}

impl Pieces {
    /// The likeliest way to cut a word. Unknown letters in a row make one token.
    fn split(&self, word: &str) -> Vec<Token> {
        // For each place: the best score of the text up to it, and the start and id of that cut's last piece.
        let mut best: Vec<Option<(f64, usize, u32)>> = vec![None; word.len() + 1];
        for (start, _) in word.char_indices() {
            let so_far = best[start].map_or(0.0, |(score, ..)| score);
            let ends = word[start..].char_indices().map(|(at, letter)| start + at + letter.len_utf8());
            for (letters, end) in ends.take_while(|end| end - start <= self.longest_bytes).enumerate() {
                if let Some((id, score)) = self.known.get(&word[start..end]).or((letters == 0).then_some(&self.unknown))
                    && best[end].is_none_or(|(known, ..)| so_far + score > known)
                {
                    best[end] = Some((so_far + score, start, *id));
                }
            }
        }
        let (mut tokens, mut end) = (Vec::new(), word.len());
        while let Some((_, mut start, id)) = best[end] {
            while let Some((_, earlier, _)) = best[start].filter(|before| id == self.unknown.0 && before.2 == id) {
                start = earlier;
            }
            tokens.push(Token::new(id, word[start..end].into(), (start, end)));
            end = start;
        }
        tokens.reverse();
        tokens
    }
}

impl<'de> Deserialize<'de> for Vocabulary {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Unigram {
            unk_id: u32,
            vocab: Vec<(Box<str>, f64)>,
            #[serde(default)]
            byte_fallback: bool,
        }
        let json = <&RawValue>::deserialize(deserializer)?.get();
        let Ok(Unigram { unk_id, vocab, byte_fallback: false }) = serde_json::from_str(json) else {
            return serde_json::from_str(json).map(Self::Other).map_err(de::Error::custom);
        };
        Ok(Self::Pieces(Pieces {
            unknown: (unk_id, vocab.iter().map(|(_, score)| *score).fold(0.0, f64::min) - UNKNOWN_PENALTY),
            longest_bytes: vocab.iter().map(|(piece, _)| piece.len()).fold(char::MAX.len_utf8(), usize::max),
            known: vocab.into_iter().zip(0..).map(|((piece, score), id)| (piece, (id, score))).collect(),
        }))
    }
}

impl Model for Vocabulary {
    type Trainer = TrainerWrapper;

    fn tokenize(&self, word: &str) -> tokenizers::Result<Vec<Token>> {
        match self {
            Self::Pieces(pieces) => Ok(pieces.split(word)),
            Self::Other(model) => model.tokenize(word),
        }
    }

    fn token_to_id(&self, token: &str) -> Option<u32> {
        match self {
            Self::Pieces(pieces) => pieces.known.get(token).map(|(id, _)| *id),
            Self::Other(model) => model.token_to_id(token),
        }
    }

    fn id_to_token(&self, id: u32) -> Option<String> {
        self.get_vocab().into_iter().find(|known| known.1 == id).map(|(token, _)| token)
    }

    fn get_vocab(&self) -> HashMap<String, u32> {
        match self {
            Self::Pieces(pieces) => pieces.known.iter().map(|(piece, (id, _))| (piece.to_string(), *id)).collect(),
            Self::Other(model) => model.get_vocab(),
        }
    }

    fn get_vocab_size(&self) -> usize {
        match self {
            Self::Pieces(pieces) => pieces.known.len(),
            Self::Other(model) => model.get_vocab_size(),
        }
    }

    fn save(&self, _: &Path, _: Option<&str>) -> tokenizers::Result<Vec<PathBuf>> {
        Err("a vocabulary is only read".into())
    }

    fn get_trainer(&self) -> TrainerWrapper {
        UnigramTrainer::default().into()
    }
}
