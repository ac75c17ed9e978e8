//! How quantised weights lie in memory.
//!
//! A row is cut into blocks of 32 weights. The same block of 8 neighbouring rows makes a *group*: first the rows'
//! scales as `f16`, then *planes* of 32 bytes, each holding 4 bytes of every row. One plane times 4 repeated inputs
//! then advances all 8 rows at once, with no sums across a register.

use std::array::from_fn;

use half::f16;

pub const BLOCK: usize = 32;
pub const GROUP_ROWS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// `scales[0] * value - scales[1]`, with values below 16.
    Four,
    /// `scales[half] * (value - 32)`, with values below 64 and a scale for each half of the block.
    Six,
    /// `scales[0] * value as i8`, never -128.
    Eight,
}

/// One row's share of a group.
pub struct Block {
    pub scales: [f32; 2],
    pub values: [u8; BLOCK],
}

impl Block {
    /// The nearest block in [`Format::Eight`].
    #[inline(always)]
    pub fn quantise(floats: &[f32; BLOCK]) -> Self {
        // Adding this leaves the nearest integer in the low bits, which vectorises where `round` does not.
        const ROUND: f32 = 12_582_912.0;
        let largest = f32::from_bits(floats.iter().fold(0, |largest, float| largest.max(float.abs().to_bits())));
        let inverse = if largest > 1e-30 { 127.0 / largest } else { 0.0 };
        let mut values = [0; BLOCK];
        for (value, float) in values.iter_mut().zip(floats) {
            *value = (float * inverse + ROUND).to_bits() as u8;
        }
        Self { scales: [largest / 127.0, 0.0], values }
    }
}

impl Format {
    pub(crate) const fn scale_bytes(self) -> usize {
        if matches!(self, Self::Eight) { 16 } else { 32 }
    }

    const fn planes(self) -> usize {
        match self {
            Self::Four => 4,
            Self::Six => 6,
            Self::Eight => 8,
        }
    }

    pub const fn group_bytes(self) -> usize {
        self.scale_bytes() + self.planes() * 32
    }

    #[inline(always)]
    pub fn put(self, group: &mut [u8], row: usize, block: &Block) {
        let (scales, planes) = group.split_at_mut(self.scale_bytes());
        for (scales, scale) in scales.chunks_exact_mut(16).zip(block.scales) {
            scales[row * 2..][..2].copy_from_slice(&f16::from_f32_const(scale).to_le_bytes());
        }
        let quads: [u32; 8] = from_fn(|quad| u32::from_le_bytes(block.values.as_chunks().0[quad]));
        for plane in 0..self.planes() {
            let packed = match (self, plane) {
                (Self::Eight, _) => quads[plane],
                (_, 0..4) => quads[plane] & NIBBLES | (quads[plane + 4] & NIBBLES) << 4,
                _ => (0..4).fold(0, |packed, at| packed | (quads[(plane - 4) * 4 + at] >> 4 & PAIRS) << (2 * at)),
            };
            planes[plane * 32 + row * 4..][..4].copy_from_slice(&packed.to_le_bytes());
        }
    }

    #[inline(always)]
    pub fn get(self, group: &[u8], row: usize) -> Terms {
        let (scales, planes) = group.split_at(self.scale_bytes());
        let scale = |which: usize| f16::from_le_bytes(scales.as_chunks().0[which * GROUP_ROWS + row]).to_f32();
        let plane = |plane: usize| u32::from_le_bytes(planes.as_chunks().0[plane * GROUP_ROWS + row]);
        let low = |quad: usize| plane(quad % 4) >> (quad / 4 * 4) & NIBBLES;
        let quads: [[u8; 4]; 8] = from_fn(|quad| match self {
            Self::Four => low(quad).to_le_bytes(),
            Self::Six => (low(quad) | (plane(4 + quad / 4) >> (quad % 4 * 2) & PAIRS) << 4).to_le_bytes(),
            Self::Eight => plane(quad).to_le_bytes(),
        });
        let (scales, minimum, zero) = match self {
            Self::Four => ([scale(0); 2], scale(1), 0),
            Self::Six => ([scale(0), scale(1)], 0.0, 32),
            Self::Eight => ([scale(0); 2], 0.0, 0),
        };
        Terms { scales, minimum, values: from_fn(|at| quads.as_flattened()[at] as i8 - zero) }
    }
}

const NIBBLES: u32 = 0x0f0f_0f0f;
const PAIRS: u32 = 0x0303_0303;

/// A block of any format: a weight is `scales[half] * value - minimum`.
pub struct Terms {
    pub scales: [f32; 2],
    pub minimum: f32,
    pub values: [i8; BLOCK],
}

/// 32 inputs of one token in 8 bits, with the sums that the formats' offsets multiply.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Input {
    pub values: [i8; BLOCK],
    pub scale: f32,
    pub sum: f32,
    /// -32 times the sum of each half's values.
    pub offsets: [i32; 2],
}

impl Input {
    #[inline(always)]
    pub fn quantise(floats: &[f32; BLOCK]) -> Self {
        let Block { scales: [scale, _], values } = Block::quantise(floats);
        let values = values.map(u8::cast_signed);
        let sums: [i32; 2] = from_fn(|half| values[half * 16..][..16].iter().map(|&value| i32::from(value)).sum());
        Self { values, scale, sum: scale * (sums[0] + sums[1]) as f32, offsets: sums.map(|sum| -32 * sum) }
    }
}
