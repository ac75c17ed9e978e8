//! The inner loops for x86 processors that multiply and add 64 bytes in one instruction.

use std::{
    arch::x86_64::*,
    mem::{MaybeUninit, transmute},
    ops::Range,
};

use half::f16;

use crate::{
    attention::Line,
    avx2::read_ahead,
    layout::{BLOCK, Format, Input},
    matrix::{Inputs, PANEL_GROUPS, Sums},
};

/// Two groups fill one register.
const PAIRS: usize = PANEL_GROUPS / 2;

/// A float for each row of a panel.
type Totals = [__m512; PAIRS];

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

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vnni")]
pub fn multiply(format: Format, panel: &[u8], inputs: &Inputs, sums: &mut [Sums]) {
    for (token, totals) in totals(format, panel, inputs, 0..inputs.tokens).into_iter().enumerate() {
        // SAFETY: both are 32 floats.
        let groups = unsafe { transmute::<Totals, [Sums; PANEL_GROUPS]>(totals) };
        groups.into_iter().enumerate().for_each(|(group, floats)| sums[group * inputs.tokens + token] = floats);
    }
}

/// Writes a panel's products for some of the tokens, with its biases, to as many outputs.
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vnni")]
pub fn multiply_into<'a>(
    (format, panel, biases): (Format, &[u8], &[f32; 32]),
    inputs: &Inputs,
    tokens: Range<usize>,
    outputs: impl Iterator<Item = &'a mut [MaybeUninit<f32>; 32]>,
) {
    let [low, high] = halves(biases);
    for (totals, output) in totals(format, panel, inputs, tokens).into_iter().zip(outputs) {
        let sums = [_mm512_add_ps(low, totals[0]), _mm512_add_ps(high, totals[1])];
        // SAFETY: both are 32 floats.
        *output = unsafe { transmute::<[__m512; 2], [MaybeUninit<f32>; 32]>(sums) };
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vnni")]
fn totals(format: Format, panel: &[u8], inputs: &Inputs, tokens: Range<usize>) -> Vec<Totals> {
    let mut totals = vec![[_mm512_setzero_ps(); PAIRS]; tokens.len()];
    let blocks = panel.chunks_exact(PANEL_GROUPS * format.group_bytes());
    for (groups, inputs) in blocks.zip(inputs.blocks.chunks_exact(inputs.tokens)) {
        let inputs = &inputs[tokens.clone()];
        match format {
            Format::Four => four(&Groups::of(Format::Four, groups), inputs, &mut totals),
            Format::Six => six(&Groups::of(Format::Six, groups), inputs, &mut totals),
            Format::Eight => eight(&Groups::of(Format::Eight, groups), inputs, &mut totals),
        }
    }
    totals
}

/// One block of a panel, read two groups at a time.
struct Groups<'a> {
    format: Format,
    bytes: &'a [u8],
}

impl<'a> Groups<'a> {
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn of(format: Format, bytes: &'a [u8]) -> Self {
        let bytes = &bytes[..PANEL_GROUPS * format.group_bytes()];
        read_ahead(bytes);
        Self { format, bytes }
    }

    #[inline(always)]
    fn both<const BYTES: usize>(&self, pair: usize, offset: usize) -> [[u8; BYTES]; 2] {
        let at = |group: usize| (pair * 2 + group) * self.format.group_bytes() + offset;
        [self.bytes[at(0)..].as_chunks().0[0], self.bytes[at(1)..].as_chunks().0[0]]
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn scales(&self, index: usize) -> Totals {
        let mut scales = [_mm512_setzero_ps(); PAIRS];
        for (pair, scales) in scales.iter_mut().enumerate() {
            // SAFETY: any 32 bytes are a vector.
            *scales = _mm512_cvtph_ps(unsafe { transmute::<[[u8; 16]; 2], __m256i>(self.both(pair, index * 16)) });
        }
        scales
    }

    #[inline(always)]
    fn plane(&self, pair: usize, index: usize) -> __m512i {
        // SAFETY: any 64 bytes are a vector.
        unsafe { transmute::<[[u8; 32]; 2], _>(self.both(pair, self.format.scale_bytes() + index * 32)) }
    }

    /// As unsigned bytes, which the instruction wants on one side. For that, eight-bit weights gain 128.
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw")]
    fn weights(&self) -> [[__m512i; PAIRS]; 8] {
        let mut all = [[_mm512_setzero_si512(); PAIRS]; 8];
        for (index, weights) in all.iter_mut().enumerate() {
            for (pair, weights) in weights.iter_mut().enumerate() {
                if self.format == Format::Eight {
                    *weights = _mm512_xor_si512(self.plane(pair, index), _mm512_set1_epi8(i8::MIN));
                    continue;
                }
                let low = self.plane(pair, index % 4);
                let low = if index < 4 { low } else { _mm512_srli_epi16::<4>(low) };
                *weights = _mm512_and_si512(low, _mm512_set1_epi8(15));
                if self.format == Format::Six {
                    let high = self.plane(pair, 4 + index / 4);
                    let high = match index % 4 {
                        0 => _mm512_slli_epi16::<4>(high),
                        1 => _mm512_slli_epi16::<2>(high),
                        2 => high,
                        _ => _mm512_srli_epi16::<2>(high),
                    };
                    *weights = _mm512_or_si512(*weights, _mm512_and_si512(high, _mm512_set1_epi8(0x30)));
                }
            }
        }
        all
    }
}

/// `start` plus the products of some weights with as many values.
#[inline]
#[target_feature(enable = "avx512f,avx512vnni")]
fn dots(start: i32, weights: &[[__m512i; PAIRS]], values: &[i8]) -> Totals {
    let mut dots = [_mm512_set1_epi32(start); PAIRS];
    for (weights, quad) in weights.iter().zip(values.as_chunks::<4>().0) {
        let quad = _mm512_set1_epi32(i32::from_le_bytes(quad.map(i8::cast_unsigned)));
        for pair in 0..PAIRS {
            dots[pair] = _mm512_dpbusd_epi32(dots[pair], weights[pair], quad);
        }
    }
    [_mm512_cvtepi32_ps(dots[0]), _mm512_cvtepi32_ps(dots[1])]
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
fn four(groups: &Groups, inputs: &[Input], totals: &mut [Totals]) {
    let (scales, minima, weights) = (groups.scales(0), groups.scales(1), groups.weights());
    for (input, totals) in inputs.iter().zip(totals) {
        let dots = dots(0, &weights, &input.values);
        for pair in 0..PAIRS {
            let scale = _mm512_mul_ps(scales[pair], _mm512_set1_ps(input.scale));
            let rest = _mm512_fnmadd_ps(minima[pair], _mm512_set1_ps(input.sum), totals[pair]);
            totals[pair] = _mm512_fmadd_ps(dots[pair], scale, rest);
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
fn six(groups: &Groups, inputs: &[Input], totals: &mut [Totals]) {
    let (scales, weights) = ([groups.scales(0), groups.scales(1)], groups.weights());
    for (input, totals) in inputs.iter().zip(totals) {
        let first = dots(input.offsets[0], &weights[..4], &input.values[..16]);
        let second = dots(input.offsets[1], &weights[4..], &input.values[16..]);
        for pair in 0..PAIRS {
            let dot = _mm512_fmadd_ps(first[pair], scales[0][pair], _mm512_mul_ps(second[pair], scales[1][pair]));
            totals[pair] = _mm512_fmadd_ps(dot, _mm512_set1_ps(input.scale), totals[pair]);
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
fn eight(groups: &Groups, inputs: &[Input], totals: &mut [Totals]) {
    let (scales, weights) = (groups.scales(0), groups.weights());
    for (input, totals) in inputs.iter().zip(totals) {
        // This takes back the 128 that each weight gained.
        let dots = dots(4 * (input.offsets[0] + input.offsets[1]), &weights, &input.values);
        for pair in 0..PAIRS {
            let scale = _mm512_mul_ps(scales[pair], _mm512_set1_ps(input.scale));
            totals[pair] = _mm512_fmadd_ps(dots[pair], scale, totals[pair]);
        }
    }
}
