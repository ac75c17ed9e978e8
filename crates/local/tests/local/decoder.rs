//! The arithmetic, against transformers and candle.

use std::{cell::Cell, path::Path};

use candle_core::quantized::GgmlDType::{BF16, F16, F32, Q2K, Q3K, Q4_0, Q4_1, Q4K, Q5_0, Q5_1, Q5K, Q6K, Q8_0};
use pagu_local::Decoder;
use pagu_math::Isa;
use serde::Deserialize;

use crate::tiny::{self, REFERENCE};

fn tokens() -> Vec<u32> {
    Vec::deserialize(&REFERENCE["tokens"]).unwrap()
}

fn open(path: &Path, isa: Isa) -> Decoder {
    Decoder::open(path, isa, 512).unwrap()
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
            for isa in [Isa::detect(), Isa::PORTABLE] {
                let mut decoder = open(&path, isa);
                // These lengths take in one token, a cached start, two chunks, and a single token after them.
                for (length, expected) in REFERENCE[kind]["logits"].as_object().unwrap() {
                    let (got, _) = logits(&mut decoder, &tokens()[..length.parse().unwrap()]);
                    let error = error(&got, &Vec::deserialize(expected).unwrap());
                    println!("{path:?} on {isa:?} after {length} tokens: {error}");
                    // The kernels round weights and inputs to 8 bits.
                    assert!(error < 0.08);
                }
            }
        }
    }
}

#[test]
fn every_quantisation_reads_as_candle_reads_it() {
    let folder = tempfile::tempdir().unwrap();
    for format in [Q4K, Q6K, Q4_0, Q8_0, Q5K, Q3K, Q2K, Q4_1, Q5_0, Q5_1, F16, BF16] {
        let path = tiny::gguf("qwen3", format, folder.path());
        let (expected, _) = logits(&mut open(&tiny::as_floats(&path), Isa::PORTABLE), &tokens()[..40]);
        for isa in [Isa::detect(), Isa::PORTABLE] {
            let error = error(&logits(&mut open(&path, isa), &tokens()[..40]).0, &expected);
            println!("{format:?} on {isa:?}: {error}");
            assert!(error < 0.08);
        }
    }
}

#[test]
fn alternating_prompts_keep_their_starts_and_give_the_same_logits_as_a_fresh_model() {
    let folder = tempfile::tempdir().unwrap();
    let path = tiny::gguf("qwen3", Q4K, folder.path());
    let mut decoder = open(&path, Isa::detect());
    // They part in the middle of a page, which must then be copied.
    let prompt = |own: u32, length| [&tokens()[..45], &vec![own; length][..]].concat();
    let mut known = |prompt: Vec<u32>| {
        let (got, known) = logits(&mut decoder, &prompt);
        assert_eq!(got, logits(&mut open(&path, Isa::detect()), &prompt).0);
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
    let mut decoder = open(&tiny::safetensors("llama", folder.path()), Isa::detect());
    let asked = Cell::new(false);
    assert_eq!(decoder.read(&tokens(), &|| asked.replace(true)).unwrap(), None);
    assert_eq!(decoder.rewind(&tokens()), 128);
}

#[test]
fn guessing_ahead_changes_no_bit_of_a_reply_that_quotes_in_parts() {
    let folder = tempfile::tempdir().unwrap();
    let path = tiny::gguf("qwen3", Q4K, folder.path());
    let (mut plain, mut guessing) = (open(&path, Isa::detect()), open(&path, Isa::detect()));
    let (prompt, mut random) = (tokens(), fastrand::Rng::with_seed(0));
    for _ in 0..2 {
        let mut reply = Vec::new();
        while reply.len() < 120 {
            reply.extend(prompt[random.usize(..100)..].iter().take(random.usize(1..30)));
        }
        assert_eq!(logits(&mut guessing, &prompt), logits(&mut plain, &prompt));
        while !reply.is_empty() {
            // A grammar may force several tokens at once.
            let step = Vec::from_iter(reply.drain(..reply.len().min(random.usize(1..4))));
            assert_eq!(guessing.read_guessing(&step, &|| false).unwrap(), plain.read(&step, &|| false).unwrap());
        }
    }
}
