//! The inner loops for x86 processors with AVX2, FMA and F16C. Each has a portable twin that gives the same sums.

use std::{arch::x86_64::*, array::from_fn, mem::transmute};

use half::f16;

use crate::{
    attention::Line,
    layout::{Format, Input},
    matrix::{Inputs, Sums, each_group},
};

#[target_feature(enable = "avx2,fma,f16c")]
pub fn enabled<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn plane(bytes: &[u8], index: usize) -> __m256i {
    // SAFETY: any 32 bytes are a vector.
    unsafe { transmute::<[u8; 32], _>(bytes.as_chunks().0[index]) }
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn scales(group: &[u8], index: usize) -> __m256 {
    // SAFETY: any 16 bytes are a vector.
    _mm256_cvtph_ps(unsafe { transmute::<[u8; 16], __m128i>(group.as_chunks().0[index]) })
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn quad(input: &Input, index: usize) -> __m256i {
    _mm256_set1_epi32(i32::from_le_bytes(input.values.as_chunks::<4>().0[index].map(i8::cast_unsigned)))
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn widen(pairs: __m256i) -> __m256i {
    _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))
}

#[inline(always)]
fn load(floats: Sums) -> __m256 {
    // SAFETY: both are eight floats.
    unsafe { transmute(floats) }
}

#[inline(always)]
fn store(vector: __m256) -> Sums {
    // SAFETY: both are eight floats.
    unsafe { transmute(vector) }
}

/// Decoding is bound by memory, and the processor's own read-ahead stops at the end of each page.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn read_ahead<T>(data: &[T]) {
    for line in 0..size_of_val(data).div_ceil(64) {
        _mm_prefetch::<_MM_HINT_T0>(data.as_ptr().cast::<i8>().wrapping_add(2048 + line * 64));
    }
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn nibbles(group: &[u8], index: usize) -> __m256i {
    let plane = plane(group, 1 + index % 4);
    _mm256_and_si256(if index < 4 { plane } else { _mm256_srli_epi16::<4>(plane) }, _mm256_set1_epi8(15))
}

#[target_feature(enable = "avx2,fma,f16c")]
pub fn four(panel: &[u8], inputs: &Inputs, sums: &mut [Sums]) {
    each_group(Format::Four, panel, inputs, sums, |group, inputs, sums| {
        read_ahead(group);
        let (scale, minimum) = (scales(group, 0), scales(group, 1));
        let mut weights = [_mm256_setzero_si256(); 8];
        for (index, weights) in weights.iter_mut().enumerate() {
            *weights = nibbles(group, index);
        }
        for (input, sums) in inputs.iter().zip(sums) {
            // Sixteen products of at most 15 × 127 fit in 16 bits.
            let mut pairs = _mm256_setzero_si256();
            for (index, &weights) in weights.iter().enumerate() {
                pairs = _mm256_add_epi16(pairs, _mm256_maddubs_epi16(weights, quad(input, index)));
            }
            let scale = _mm256_mul_ps(scale, _mm256_set1_ps(input.scale));
            let rest = _mm256_fnmadd_ps(minimum, _mm256_set1_ps(input.sum), load(*sums));
            *sums = store(_mm256_fmadd_ps(_mm256_cvtepi32_ps(widen(pairs)), scale, rest));
        }
    });
}

#[target_feature(enable = "avx2,fma,f16c")]
pub fn six(panel: &[u8], inputs: &Inputs, sums: &mut [Sums]) {
    each_group(Format::Six, panel, inputs, sums, |group, inputs, sums| {
        read_ahead(group);
        let scales = [scales(group, 0), scales(group, 1)];
        let mut weights = [_mm256_setzero_si256(); 8];
        for (index, weights) in weights.iter_mut().enumerate() {
            let high = plane(group, 5 + index / 4);
            let high = match index % 4 {
                0 => _mm256_slli_epi16::<4>(high),
                1 => _mm256_slli_epi16::<2>(high),
                2 => high,
                _ => _mm256_srli_epi16::<2>(high),
            };
            *weights = _mm256_or_si256(nibbles(group, index), _mm256_and_si256(high, _mm256_set1_epi8(0x30)));
        }
        for (input, sums) in inputs.iter().zip(sums) {
            let product = |index: usize| _mm256_maddubs_epi16(weights[index], quad(input, index));
            // Only four products of at most 63 × 127 fit in 16 bits.
            let two = |index: usize| widen(_mm256_add_epi16(product(index), product(index + 1)));
            let half = |half: usize| {
                let dot = _mm256_add_epi32(two(half * 4), two(half * 4 + 2));
                _mm256_cvtepi32_ps(_mm256_add_epi32(dot, _mm256_set1_epi32(input.offsets[half])))
            };
            let dot = _mm256_fmadd_ps(half(0), scales[0], _mm256_mul_ps(half(1), scales[1]));
            *sums = store(_mm256_fmadd_ps(dot, _mm256_set1_ps(input.scale), load(*sums)));
        }
    });
}

#[target_feature(enable = "avx2,fma,f16c")]
pub fn eight(panel: &[u8], inputs: &Inputs, sums: &mut [Sums]) {
    each_group(Format::Eight, panel, inputs, sums, |group, inputs, sums| {
        read_ahead(group);
        let scale = scales(group, 0);
        for (input, sums) in inputs.iter().zip(sums) {
            let mut dot = _mm256_setzero_si256();
            for index in 0..8 {
                // The instruction wants one side unsigned, so the weight's sign moves to the input.
                let weights = plane(&group[16..], index);
                let signed = _mm256_sign_epi8(quad(input, index), weights);
                dot = _mm256_add_epi32(dot, widen(_mm256_maddubs_epi16(_mm256_abs_epi8(weights), signed)));
            }
            let scale = _mm256_mul_ps(scale, _mm256_set1_ps(input.scale));
            *sums = store(_mm256_fmadd_ps(_mm256_cvtepi32_ps(dot), scale, load(*sums)));
        }
    });
}

/// Adds `factors[row] · lines` to `sums[row]`.
#[target_feature(enable = "avx2,fma,f16c")]
pub fn combine<const ROWS: usize>(factors: [&[f32]; ROWS], lines: &[Line], sums: [&mut [f32; 32]; ROWS]) {
    let factors: [_; ROWS] = from_fn(|row| &factors[row][..lines.len()]);
    let mut totals: [[__m256; 4]; ROWS] = from_fn(|row| from_fn(|part| load(sums[row].as_chunks().0[part])));
    for (index, line) in lines.iter().enumerate() {
        read_ahead(line);
        for (part, halves) in line.as_chunks().0.iter().enumerate() {
            // SAFETY: both are 16 plain bytes.
            let floats = _mm256_cvtph_ps(unsafe { transmute::<[f16; 8], __m128i>(*halves) });
            for (totals, factors) in totals.iter_mut().zip(factors) {
                totals[part] = _mm256_fmadd_ps(floats, _mm256_set1_ps(factors[index]), totals[part]);
            }
        }
    }
    for (sums, totals) in sums.into_iter().zip(totals) {
        sums.copy_from_slice(totals.map(store).as_flattened());
    }
}
