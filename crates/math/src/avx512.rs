//! The inner loops for x86 processors that multiply and add 64 bytes in one instruction.

use std::{
    arch::x86_64::*,
    array::from_fn,
    mem::{MaybeUninit, transmute},
    ops::Range,
};

use half::f16;

use crate::{
    attention::Line,
    layout::{BLOCK, Format, Input},
    matrix::{Inputs, PANEL_GROUPS, Sums},
};

/// Two groups fill one register.
const PAIRS: usize = PANEL_GROUPS / 2;

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
pub fn enabled<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[inline(always)]
fn halves(floats: &[f32; 32]) -> [__m512; 2] {
    // SAFETY: both are 32 floats.
    unsafe { transmute(*floats) }
}

/// The same as [`Input::quantise`].
#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
pub fn quantise(floats: &[f32; BLOCK]) -> Input {
    let [low, high] = halves(floats);
    let largest = _mm512_reduce_max_ps(_mm512_max_ps(_mm512_abs_ps(low), _mm512_abs_ps(high)));
    let inverse = _mm512_set1_ps(if largest > 1e-30 { 127.0 / largest } else { 0.0 });
    let low = _mm512_cvtepi32_epi8(_mm512_cvtps_epi32(_mm512_mul_ps(low, inverse)));
    let high = _mm512_cvtepi32_epi8(_mm512_cvtps_epi32(_mm512_mul_ps(high, inverse)));
    let values = _mm256_set_m128i(high, low);
    // Sums of bytes are unsigned, so each value gains 128, which is taken off again.
    let eighths = _mm256_sad_epu8(_mm256_xor_si256(values, _mm256_set1_epi8(i8::MIN)), _mm256_setzero_si256());
    // SAFETY: any 32 bytes are either.
    let (values, eighths) =
        unsafe { (transmute::<__m256i, [i8; BLOCK]>(values), transmute::<__m256i, [i64; 4]>(eighths)) };
    let sums = [eighths[0] + eighths[1], eighths[2] + eighths[3]].map(|sum| sum as i32 - 16 * 128);
    let scale = largest / 127.0;
    Input { values, scale, sum: scale * (sums[0] + sums[1]) as f32, offsets: [-32 * sums[0], -32 * sums[1]] }
}

/// Adds `factors[row] · lines` to `sums[row]`. Factors and sums come with their strides.
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
pub fn combine<const ROWS: usize>(factors: (&[f32], usize), lines: &[Line], sums: (&mut [f32], usize)) {
    assert!((ROWS - 1) * factors.1 + lines.len() <= factors.0.len());
    let mut totals = [[_mm512_setzero_ps(); 2]; ROWS];
    for (row, totals) in totals.iter_mut().enumerate() {
        *totals = halves(&sums.0[row * sums.1..].as_chunks().0[0]);
    }
    for (index, line) in lines.iter().enumerate() {
        // SAFETY: both are 64 plain bytes.
        let [low, high] = unsafe { transmute::<[f16; 32], [__m256i; 2]>(*line) };
        let (low, high) = (_mm512_cvtph_ps(low), _mm512_cvtph_ps(high));
        for (row, totals) in totals.iter_mut().enumerate() {
            // SAFETY: the assertion covers the last row's last factor. A check for each would take as long as the sums.
            let factor = _mm512_set1_ps(unsafe { *factors.0.get_unchecked(row * factors.1 + index) });
            *totals = [_mm512_fmadd_ps(low, factor, totals[0]), _mm512_fmadd_ps(high, factor, totals[1])];
        }
    }
    for (row, totals) in totals.into_iter().enumerate() {
        // SAFETY: both are 32 floats.
        sums.0[row * sums.1..].as_chunks_mut().0[0] = unsafe { transmute::<[__m512; 2], [f32; 32]>(totals) };
    }
}

#[target_feature(enable = "avx512f,avx512dq,avx512vnni")]
pub fn eight(panel: &[u8], inputs: &Inputs, sums: &mut [Sums]) {
    for (token, totals) in totals(panel, inputs, 0..inputs.tokens).into_iter().enumerate() {
        // SAFETY: both are 32 floats.
        let groups = unsafe { transmute::<[__m512; PAIRS], [Sums; PANEL_GROUPS]>(totals) };
        groups.into_iter().enumerate().for_each(|(group, floats)| sums[group * inputs.tokens + token] = floats);
    }
}

/// Writes a panel's products for some of the tokens, with its biases, to as many outputs.
#[target_feature(enable = "avx512f,avx512dq,avx512vnni")]
pub fn eight_into<'a>(
    (panel, biases): (&[u8], &[f32; 32]),
    inputs: &Inputs,
    tokens: Range<usize>,
    outputs: impl Iterator<Item = &'a mut [MaybeUninit<f32>; 32]>,
) {
    let [low, high] = halves(biases);
    for (totals, output) in totals(panel, inputs, tokens).into_iter().zip(outputs) {
        let sums = [_mm512_add_ps(low, totals[0]), _mm512_add_ps(high, totals[1])];
        // SAFETY: both are 32 floats.
        *output = unsafe { transmute::<[__m512; 2], [MaybeUninit<f32>; 32]>(sums) };
    }
}

#[target_feature(enable = "avx512f,avx512dq,avx512vnni")]
fn totals(panel: &[u8], inputs: &Inputs, tokens: Range<usize>) -> Vec<[__m512; PAIRS]> {
    let bytes = Format::Eight.group_bytes();
    let mut totals = vec![[_mm512_setzero_ps(); PAIRS]; tokens.len()];
    for (groups, inputs) in panel.chunks_exact(PANEL_GROUPS * bytes).zip(inputs.blocks.chunks_exact(inputs.tokens)) {
        let (mut scales, mut weights) = ([_mm512_setzero_ps(); PAIRS], [[_mm512_setzero_si512(); 8]; PAIRS]);
        for pair in 0..PAIRS {
            let both: [_; 2] = from_fn(|group| &groups[(pair * 2 + group) * bytes..][..bytes]);
            // SAFETY: any 32 bytes are a vector.
            let halves = unsafe { transmute::<[[u8; 16]; 2], __m256i>(from_fn(|at| both[at].as_chunks().0[0])) };
            scales[pair] = _mm512_cvtph_ps(halves);
            for (index, weights) in weights[pair].iter_mut().enumerate() {
                let planes = from_fn(|at| both[at][16..].as_chunks().0[index]);
                // SAFETY: any 64 bytes are a vector.
                let planes = unsafe { transmute::<[[u8; 32]; 2], __m512i>(planes) };
                // The instruction wants one side unsigned, so each weight gains 128, which `excess` takes back.
                *weights = _mm512_xor_si512(planes, _mm512_set1_epi8(i8::MIN));
            }
        }
        for (input, totals) in inputs[tokens.clone()].iter().zip(&mut totals) {
            let excess = _mm512_set1_epi32(4 * (input.offsets[0] + input.offsets[1]));
            let mut dots = [excess; PAIRS];
            for (index, quad) in input.values.as_chunks::<4>().0.iter().enumerate() {
                let quad = _mm512_set1_epi32(i32::from_le_bytes(quad.map(i8::cast_unsigned)));
                for pair in 0..PAIRS {
                    dots[pair] = _mm512_dpbusd_epi32(dots[pair], weights[pair][index], quad);
                }
            }
            for pair in 0..PAIRS {
                let scale = _mm512_mul_ps(scales[pair], _mm512_set1_ps(input.scale));
                totals[pair] = _mm512_fmadd_ps(_mm512_cvtepi32_ps(dots[pair]), scale, totals[pair]);
            }
        }
    }
    totals
}
