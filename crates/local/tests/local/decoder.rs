//! The arithmetic, against transformers and candle.

use std::{cell::Cell, path::Path};

use candle_core::quantized::GgmlDType::{BF16, F16, F32, Q3K, Q4_0, Q4K, Q5K, Q6K, Q8_0};
use pagu_local::{Backend, Decoder};
use serde::Deserialize;

use crate::tiny::{self, REFERENCE};

fn tokens() -> Vec<u32> {
    Vec::deserialize(&REFERENCE["tokens"]).unwrap()
}

fn open(path: &Path, backend: Backend) -> Decoder {
    Decoder::open(path, backend, 512).unwrap()
}

/// The logits after `prompt`, and how much of it was known.
fn logits(decoder: &mut Decoder, prompt: &[u32]) -> (Vec<f32>, usize) {
    let known = decoder.rewind(prompt);
    (decoder.read(&prompt[known..], &|| false).unwrap().unwrap(), known)
}

/// The length of the difference, as a share of the length of what was expected.
fn error(got: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(got.len(), expected.len());
    let squares = got.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
    (squares / expected.iter().map(|b| b * b).sum::<f32>()).sqrt()
}

#[test]
fn logits_match_transformers() {
    let folder = tempfile::tempdir().unwrap();
    for kind in ["qwen3", "llama"] {
        for path in [tiny::safetensors(kind, folder.path()), tiny::gguf(kind, F32, folder.path())] {
            // The processor's kernels round weights and inputs to 8 bits; candle's tensors keep all 32.
            for (backend, bound) in [(Backend::Fastest, 0.08), (Backend::Portable, 0.08), (Backend::Tensors, 0.001)] {
                let mut decoder = open(&path, backend);
                // These lengths take in one token, a cached start, two chunks, and a single token after them.
                for (length, expected) in REFERENCE[kind]["logits"].as_object().unwrap() {
                    let (got, _) = logits(&mut decoder, &tokens()[..length.parse().unwrap()]);
                    let error = error(&got, &Vec::deserialize(expected).unwrap());
                    println!("{path:?} on {backend:?} after {length} tokens: {error}");
                    assert!(error < bound);
                }
            }
        }
    }
}

#[test]
fn every_quantisation_reads_as_candle_reads_it() {
    let folder = tempfile::tempdir().unwrap();
    for format in [Q4K, Q6K, Q4_0, Q8_0, Q5K, Q3K, F16, BF16] {
        let path = tiny::gguf("qwen3", format, folder.path());
        let (expected, _) = logits(&mut open(&path, Backend::Tensors), &tokens()[..40]);
        for backend in [Backend::Fastest, Backend::Portable] {
            let error = error(&logits(&mut open(&path, backend), &tokens()[..40]).0, &expected);
            println!("{format:?} on {backend:?}: {error}");
            assert!(error < 0.08);
        }
    }
}

#[test]
fn alternating_prompts_keep_their_starts_and_give_the_same_logits_as_a_fresh_model() {
    let folder = tempfile::tempdir().unwrap();
    let path = tiny::gguf("qwen3", Q4K, folder.path());
    let mut decoder = open(&path, Backend::Fastest);
    // They part in the middle of a page, which must then be copied.
    let prompt = |own: u32, length| [&tokens()[..45], &vec![own; length][..]].concat();
    let mut known = |prompt: Vec<u32>| {
        let (got, known) = logits(&mut decoder, &prompt);
        assert_eq!(got, logits(&mut open(&path, Backend::Fastest), &prompt).0);
        known
    };
    assert_eq!([1, 2, 3].map(|own| known(prompt(own, 30))), [0, 45, 45]);
    assert_eq!([1, 2, 3].map(|own| known(prompt(own, 40))), [75; 3]);
    assert_eq!(known(prompt(1, 40)), 84);
    // A long prompt fills the room, so the others are forgotten.
    assert_eq!([known(prompt(4, 480)), known(prompt(2, 40))], [45, 45]);
}

#[test]
fn a_cancelled_prompt_stops_between_chunks_and_keeps_what_was_read() {
    let folder = tempfile::tempdir().unwrap();
    let mut decoder = open(&tiny::safetensors("llama", folder.path()), Backend::Fastest);
    let asked = Cell::new(false);
    assert_eq!(decoder.read(&tokens(), &|| asked.replace(true)).unwrap(), None);
    assert_eq!(decoder.rewind(&tokens()), 128);
}
