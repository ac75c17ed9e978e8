//! Element-wise steps, written so that the compiler can vectorise them.

use rayon::prelude::*;

use crate::Isa;

const LANES: usize = 32;

/// Folds in independent lanes, because the compiler may not reorder sums of floats by itself.
#[inline(always)]
fn reduce(floats: &[f32], start: f32, term: impl Fn(f32) -> f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let (chunks, rest) = floats.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for chunk in chunks {
        for (lane, &float) in lanes.iter_mut().zip(chunk) {
            *lane = join(*lane, term(float));
        }
    }
    for width in [16, 8, 4, 2, 1] {
        for lane in 0..width {
            lanes[lane] = join(lanes[lane], lanes[lane + width]);
        }
    }
    rest.iter().map(|&float| term(float)).fold(lanes[0], join)
}

#[inline(always)]
fn sum(floats: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    reduce(floats, 0.0, term, |a, b| a + b)
}

/// Within a few parts in a million. The floor keeps products of the result clear of slow subnormal numbers.
#[inline(always)]
fn exp(x: f32) -> f32 {
    const ROUND: f32 = 12_582_912.0;
    let x = x.clamp(-60.0, 60.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUND;
    let rest = x - (shifted - ROUND) * std::f32::consts::LN_2;
    let series = 1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0)))));
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23))
}

/// Turns scores into weights and returns their sum, by which the caller divides.
#[inline(always)]
pub fn softmax_numerators(scores: &mut [f32]) -> f32 {
    let largest = reduce(scores, f32::MIN, |score| score, |a, b| if a > b { a } else { b });
    for score in &mut *scores {
        *score = exp(*score - largest);
    }
    sum(scores, |weight| weight)
}

#[inline(always)]
pub fn add(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// Normalises each run of `weights.len()` floats.
#[inline(always)]
pub fn rms_norm(floats: &mut [f32], weights: &[f32], epsilon: f32) {
    for row in floats.chunks_mut(weights.len()) {
        let scale = (sum(row, |float| float * float) / row.len() as f32 + epsilon).sqrt().recip();
        row.iter_mut().zip(weights).for_each(|(float, weight)| *float *= scale * weight);
    }
}

/// Normalises each run of `weights.len()` floats.
#[inline(always)]
pub fn layer_norm(floats: &mut [f32], weights: &[f32], biases: &[f32], epsilon: f32) {
    for row in floats.chunks_mut(weights.len()) {
        let mean = sum(row, |float| float) / row.len() as f32;
        row.iter_mut().for_each(|float| *float -= mean);
        rms_norm(row, weights, epsilon);
        add(row, biases);
    }
}

/// Enough work to be worth handing to another thread.
const SHARE: usize = 16_384;

pub fn swiglu(isa: Isa, gates: &mut [f32], ups: &[f32]) {
    gates.par_chunks_mut(SHARE).zip(ups.par_chunks(SHARE)).for_each(|(gates, ups)| {
        isa.vectorised(
            #[inline(always)]
            || {
                for (gate, up) in gates.iter_mut().zip(ups) {
                    *gate *= up / (1.0 + exp(-*gate));
                }
            },
        );
    });
}

/// The form with `tanh`, which is within 0.0005 of the one with `erf`.
pub fn gelu(isa: Isa, floats: &mut [f32]) {
    floats.par_chunks_mut(SHARE).for_each(|floats| {
        isa.vectorised(
            #[inline(always)]
            || {
                for x in floats {
                    *x /= 1.0 + exp(-1.595_769 * *x * (1.0 + 0.044_715 * *x * *x));
                }
            },
        );
    });
}
