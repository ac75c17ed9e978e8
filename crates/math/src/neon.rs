//! The inner loops for 64-bit Arm. They round as those for x86 do, so both give the same bits.

use std::{
    arch::{aarch64::*, asm},
    array::from_fn,
    mem::transmute,
};

use half::f16;

use crate::{
    attention::Line,
    layout::Format,
    matrix::{Inputs, Sums, each_group},
};

/// For processors with the dot product instruction: Apple's, servers', and a Raspberry Pi 5.
#[target_feature(enable = "neon,dotprod")]
pub fn multiply_by_dots(format: Format, panel: &[u8], inputs: &Inputs, sums: &mut [Sums]) {
    each_format(format, panel, inputs, sums, |mut dots, weights, quad| {
        // SAFETY: it touches only these registers. Stable Rust has no function for it.
        unsafe {
            asm!("sdot {:v}.4s, {:v}.16b, {:v}.16b", inout(vreg) dots, in(vreg) weights, in(vreg) quad, options(pure, nomem, nostack));
        }
        dots
    });
}

#[target_feature(enable = "neon")]
pub fn multiply(format: Format, panel: &[u8], inputs: &Inputs, sums: &mut [Sums]) {
    each_format(format, panel, inputs, sums, |dots, weights, quad| {
        let (low, high) = (vmull_s8(vget_low_s8(weights), vget_low_s8(quad)), vmull_high_s8(weights, quad));
        // Two products of at most 127 × 127 fit in 16 bits.
        vpadalq_s16(dots, vpaddq_s16(low, high))
    });
}

/// Adds, for each of four rows, its four weights times the four inputs.
trait Dot: Fn(int32x4_t, int8x16_t, int8x16_t) -> int32x4_t {}
impl<F: Fn(int32x4_t, int8x16_t, int8x16_t) -> int32x4_t> Dot for F {}

/// Gives each format a loop of its own.
#[inline(always)]
fn each_format(format: Format, panel: &[u8], inputs: &Inputs, sums: &mut [Sums], dot: impl Dot) {
    match format {
        Format::Four => groups(Format::Four, panel, inputs, sums, dot),
        Format::Six => groups(Format::Six, panel, inputs, sums, dot),
        Format::Eight => groups(Format::Eight, panel, inputs, sums, dot),
    }
}

#[inline(always)]
fn groups(format: Format, panel: &[u8], inputs: &Inputs, sums: &mut [Sums], dot: impl Dot) {
    each_group(
        format,
        panel,
        inputs,
        sums,
        #[inline(always)]
        |group, inputs, sums| {
            // SAFETY: every 64-bit Arm processor has NEON, and each transmutation is between plain numbers of one size.
            unsafe {
                // A register holds four of a group's eight rows.
                for side in 0..2 {
                    let scale =
                        |which: usize| floats(transmute::<[u8; 8], [f16; 4]>(group.as_chunks().0[which * 2 + side]));
                    let scales = [scale(0), scale(usize::from(format != Format::Eight))];
                    let mut weights = [vdupq_n_s8(0); 8];
                    for (index, weights) in weights.iter_mut().enumerate() {
                        *weights = unpacked(format, group, side, index);
                    }
                    for (input, sums) in inputs.iter().zip(&mut *sums) {
                        let mut dots = [vdupq_n_s32(0); 2];
                        for (index, &quad) in input.values.as_chunks::<4>().0.iter().enumerate() {
                            let quad = vdupq_n_s32(i32::from_le_bytes(quad.map(i8::cast_unsigned)));
                            dots[index / 4] = dot(dots[index / 4], weights[index], vreinterpretq_s8_s32(quad));
                        }
                        let sums = &mut sums.as_chunks_mut().0[side];
                        let mut total = transmute::<[f32; 4], float32x4_t>(*sums);
                        if format == Format::Six {
                            let high = vmulq_f32(vcvtq_f32_s32(dots[1]), scales[1]);
                            total = vfmaq_n_f32(total, vfmaq_f32(high, vcvtq_f32_s32(dots[0]), scales[0]), input.scale);
                        } else {
                            if format == Format::Four {
                                total = vfmsq_n_f32(total, scales[1], input.sum);
                            }
                            let whole = vcvtq_f32_s32(vaddq_s32(dots[0], dots[1]));
                            total = vfmaq_f32(total, whole, vmulq_n_f32(scales[0], input.scale));
                        }
                        *sums = transmute::<float32x4_t, [f32; 4]>(total);
                    }
                }
            }
        },
    );
}

/// The `index`th four weights of each row on one side of a group.
#[inline(always)]
fn unpacked(format: Format, group: &[u8], side: usize, index: usize) -> int8x16_t {
    // SAFETY: every 64-bit Arm processor has NEON, and any 16 bytes are a vector.
    unsafe {
        let bits = |plane: usize, shift: usize, mask: u8| {
            let plane = group[format.scale_bytes()..].as_chunks().0[plane * 2 + side];
            let shifted = vshlq_u8(transmute::<[u8; 16], uint8x16_t>(plane), vdupq_n_s8(-(shift as i8)));
            vreinterpretq_s8_u8(vandq_u8(shifted, vdupq_n_u8(mask)))
        };
        match format {
            Format::Four => bits(index % 4, index / 4 * 4, 15),
            Format::Six => {
                let high = vshlq_n_s8::<4>(bits(4 + index / 4, index % 4 * 2, 3));
                vsubq_s8(vorrq_s8(bits(index % 4, index / 4 * 4, 15), high), vdupq_n_s8(32))
            }
            Format::Eight => bits(index, 0, 255),
        }
    }
}

#[inline(always)]
fn floats(halves: [f16; 4]) -> float32x4_t {
    // SAFETY: every 64-bit Arm processor has NEON, and both are four halves.
    unsafe { vcvt_f32_f16(transmute::<[f16; 4], float16x4_t>(halves)) }
}

/// Adds `factors[row] · lines` to `sums[row]`.
#[target_feature(enable = "neon")]
pub fn combine<const ROWS: usize>(factors: [&[f32]; ROWS], lines: &[Line], sums: [&mut [f32; 32]; ROWS]) {
    let factors: [_; ROWS] = from_fn(|row| &factors[row][..lines.len()]);
    // SAFETY: both are 32 floats.
    let mut totals: [_; ROWS] = from_fn(|row| unsafe { transmute::<[f32; 32], [float32x4_t; 8]>(*sums[row]) });
    for (index, line) in lines.iter().enumerate() {
        for (part, &halves) in line.as_chunks().0.iter().enumerate() {
            for (totals, factors) in totals.iter_mut().zip(factors) {
                totals[part] = vfmaq_n_f32(totals[part], floats(halves), factors[index]);
            }
        }
    }
    for (sums, totals) in sums.into_iter().zip(totals) {
        // SAFETY: both are 32 floats.
        *sums = unsafe { transmute::<[float32x4_t; 8], [f32; 32]>(totals) };
    }
}
