//! The ways in which a file spells its weights.

use std::array::from_fn;

use anyhow::{Result, bail};
use half::f16;
use pagu_math::{BLOCK, Block, Format};

#[derive(Clone, Copy, Debug)]
pub enum Encoding {
    F32,
    F16,
    BF16,
    Q2K,
    Q3K,
    Q4_0,
    Q4_1,
    Q4K,
    Q5_0,
    Q5_1,
    Q5K,
    Q6K,
    Q8_0,
}

use Encoding::*;

impl Encoding {
    /// By its number in GGUF.
    pub fn numbered(number: u32) -> Option<Self> {
        let numbers = [0, 1, 30, 10, 11, 2, 3, 12, 6, 7, 13, 14, 8];
        let all = [F32, F16, BF16, Q2K, Q3K, Q4_0, Q4_1, Q4K, Q5_0, Q5_1, Q5K, Q6K, Q8_0];
        numbers.iter().position(|known| *known == number).map(|at| all[at])
    }

    /// How many weights are stored together, and in how many bytes.
    pub fn group(self) -> (usize, usize) {
        match self {
            F32 => (1, 4),
            F16 | BF16 => (1, 2),
            Q2K => (256, 84),
            Q3K => (256, 110),
            Q4_0 => (32, 18),
            Q4_1 => (32, 20),
            Q4K => (256, 144),
            Q5_0 => (32, 22),
            Q5_1 => (32, 24),
            Q5K => (256, 176),
            Q6K => (256, 210),
            Q8_0 => (32, 34),
        }
    }

    /// Q4_0, Q4_K and Q6_K keep their bits. Everything else becomes 8 bits a weight.
    pub fn in_memory(self) -> Format {
        match self {
            Q4_0 | Q4K => Format::Four,
            Q6K => Format::Six,
            _ => Format::Eight,
        }
    }

    #[inline(always)]
    pub fn add_blocks(self, bytes: &[u8], blocks: &mut Vec<Block>) -> Result<()> {
        match self {
            Q4_0 => blocks.extend(bytes.as_chunks().0.iter().map(q4_0)),
            Q4K => bytes.as_chunks().0.iter().for_each(|source| q4_k(source, blocks)),
            Q6K => bytes.as_chunks().0.iter().for_each(|source| q6_k(source, blocks)),
            _ => {
                for floats in self.floats(bytes)?.as_chunks().0 {
                    blocks.push(Block::quantise(floats));
                }
            }
        }
        Ok(())
    }

    pub fn floats(self, bytes: &[u8]) -> Result<Vec<f32>> {
        let pairs = bytes.as_chunks().0.iter();
        let block: fn(&[u8], usize) -> [f32; BLOCK] = match self {
            F32 => return Ok(bytes.as_chunks().0.iter().map(|&float| f32::from_le_bytes(float)).collect()),
            F16 => return Ok(pairs.map(|&half| f16::from_le_bytes(half).to_f32()).collect()),
            BF16 => return Ok(pairs.map(|&high| f32::from_bits(u32::from(u16::from_le_bytes(high)) << 16)).collect()),
            Q2K => q2_k,
            Q3K => q3_k,
            Q4_1 => |source, _| stepped(half_at(source, 0), half_at(source, 2), &source[4..], &[0; 4]),
            Q5_0 => |source, _| stepped(half_at(source, 0), -16.0 * half_at(source, 0), &source[6..], &source[2..]),
            Q5_1 => |source, _| stepped(half_at(source, 0), half_at(source, 2), &source[8..], &source[4..]),
            Q5K => q5_k,
            Q8_0 => q8_0,
            Q4_0 | Q4K | Q6K => bail!("only a matrix may be in {self:?}"),
        };
        let (weights, size) = self.group();
        let blocks = bytes.chunks_exact(size).flat_map(|source| (0..weights / BLOCK).map(move |at| block(source, at)));
        Ok(Vec::from_iter(blocks).into_flattened())
    }
}

fn half_at(bytes: &[u8], at: usize) -> f32 {
    f16::from_le_bytes([bytes[at], bytes[at + 1]]).to_f32()
}

/// A scale, then 16 bytes whose low nibbles come first.
fn q4_0(source: &[u8; 18]) -> Block {
    let scale = half_at(source, 0);
    Block { scales: [scale, 8.0 * scale], values: from_fn(|at| source[2 + at % 16] >> (at / 16 * 4) & 15) }
}

/// Two scales, 12 bytes with a 6-bit factor of each for 8 blocks, then 32 bytes for each pair of blocks.
fn q4_k(source: &[u8; 144], blocks: &mut Vec<Block>) {
    blocks.extend((0..8).map(|block| {
        let nibbles = &source[16 + block / 2 * BLOCK..][..BLOCK];
        Block { scales: k_scales(source, block), values: from_fn(|at| nibbles[at] >> (block % 2 * 4) & 15) }
    }));
}

/// The step and the minimum of one of the 8 blocks in Q4_K or Q5_K.
fn k_scales(source: &[u8], block: usize) -> [f32; 2] {
    let packed = &source[4..16];
    let factors = match block {
        0..4 => [packed[block] & 63, packed[block + 4] & 63],
        _ => [packed[block + 4] & 15 | packed[block - 4] >> 6 << 4, packed[block + 4] >> 4 | packed[block] >> 6 << 4],
    };
    from_fn(|at| half_at(source, 2 * at) * f32::from(factors[at]))
}

/// 128 bytes of low nibbles, 64 of high bit pairs, a signed factor for each half block, then the scale.
fn q6_k(source: &[u8; 210], blocks: &mut Vec<Block>) {
    let scale = half_at(source, 208);
    blocks.extend((0..8).map(|block| {
        let low = &source[block / 4 * 64 + block % 2 * BLOCK..][..BLOCK];
        let high = &source[128 + block / 4 * BLOCK..][..BLOCK];
        Block {
            scales: from_fn(|half| scale * f32::from(source[192 + block * 2 + half].cast_signed())),
            values: from_fn(|at| low[at] >> (block % 4 / 2 * 4) & 15 | (high[at] >> (block % 4 * 2) & 3) << 4),
        }
    }));
}

/// 16 bytes whose low nibbles come first, and a fifth bit for each weight.
fn stepped(step: f32, least: f32, nibbles: &[u8], fifths: &[u8]) -> [f32; BLOCK] {
    let value = |at: usize| nibbles[at % 16] >> (at / 16 * 4) & 15 | (fifths[at / 8] >> (at % 8) & 1) << 4;
    from_fn(|at| least + step * f32::from(value(at)))
}

fn q8_0(source: &[u8], _: usize) -> [f32; BLOCK] {
    let step = half_at(source, 0);
    from_fn(|at| step * f32::from(source[2 + at].cast_signed()))
}

/// Like Q4_K, with 32 bytes of fifth bits before the nibbles.
fn q5_k(source: &[u8], block: usize) -> [f32; BLOCK] {
    let ([step, minimum], nibbles) = (k_scales(source, block), &source[48 + block / 2 * BLOCK..]);
    let value = |at: usize| nibbles[at] >> (block % 2 * 4) & 15 | (source[16 + at] >> block & 1) << 4;
    from_fn(|at| step * f32::from(value(at)) - minimum)
}

/// For each half block a byte with a factor of each scale, 64 bytes of bit pairs, then the two scales.
fn q2_k(source: &[u8], block: usize) -> [f32; BLOCK] {
    let (scale, minimum, pairs) = (half_at(source, 80), half_at(source, 82), &source[16 + block / 4 * BLOCK..]);
    from_fn(|at| {
        let (factors, value) = (source[2 * block + at / 16], pairs[at] >> (block % 4 * 2) & 3);
        scale * f32::from((factors & 15) * value) - minimum * f32::from(factors >> 4)
    })
}

/// 32 bytes of third bits, 64 of bit pairs, 12 with a 6-bit factor for each half block, then the scale.
fn q3_k(source: &[u8], block: usize) -> [f32; BLOCK] {
    let (scale, pairs, packed) = (half_at(source, 108), &source[32 + block / 4 * BLOCK..], &source[96..108]);
    let factor =
        |half: usize| packed[half % 8] >> (half / 8 * 4) & 15 | (packed[8 + half % 4] >> (half / 4 * 2) & 3) << 4;
    let steps: [f32; 2] = from_fn(|half| scale * (f32::from(factor(2 * block + half)) - 32.0));
    let value = |at: usize| pairs[at] >> (block % 4 * 2) & 3 | (source[at] >> block & 1) << 2;
    from_fn(|at| steps[at / 16] * (f32::from(value(at)) - 4.0))
}
