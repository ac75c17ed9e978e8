//! 8-bit products for x86 processors that multiply and add 64 bytes in one instruction.

use std::{arch::x86_64::*, array::from_fn, mem::transmute};

use super::{
    layout::Format,
    matrix::{Inputs, PANEL_GROUPS, Sums},
};

/// Two groups fill one register.
const PAIRS: usize = PANEL_GROUPS / 2;

#[target_feature(enable = "avx512f,avx512dq,avx512vnni")]
pub fn eight(panel: &[u8], inputs: &Inputs, sums: &mut [Sums]) {
    let (tokens, bytes) = (inputs.tokens, Format::Eight.group_bytes());
    let mut totals = vec![[_mm512_setzero_ps(); PAIRS]; tokens];
    for (groups, inputs) in panel.chunks_exact(PANEL_GROUPS * bytes).zip(inputs.blocks.chunks_exact(tokens)) {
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
        for (input, totals) in inputs.iter().zip(&mut totals) {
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
    for (token, totals) in totals.into_iter().enumerate() {
        // SAFETY: both are 32 floats.
        let groups = unsafe { transmute::<[__m512; PAIRS], [Sums; PANEL_GROUPS]>(totals) };
        groups.into_iter().enumerate().for_each(|(group, floats)| sums[group * tokens + token] = floats);
    }
}
