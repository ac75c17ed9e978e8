//! Each processor's kernels against the portable ones, and against each other's bits.

use std::array::from_fn;

use fastrand::Rng;
use pagu_math::{BLOCK, Block, Format, Inputs, Isa, Matrix, Page, attend};

fn noise(random: &mut Rng, count: usize) -> Vec<f32> {
    (0..count).map(|_| f32::from(random.u16(..)) / 32768.0 - 1.0).collect()
}

fn products(isa: Isa, format: Format, rows: usize, tokens: usize) -> Vec<f32> {
    const WIDTH: usize = 3 * BLOCK;
    let block = |index: usize| {
        let random = &mut Rng::with_seed(index as u64);
        let values = from_fn(|_| match format {
            Format::Four => random.u8(..16),
            Format::Six => random.u8(..64),
            Format::Eight => random.i8(-127..).cast_unsigned(),
        });
        let scales = noise(random, 2);
        Block { scales: [scales[0], scales[1]], values }
    };
    let matrix = Matrix::pack(isa, format, [rows, WIDTH], |rows, blocks| {
        blocks.extend((rows.start * 3..rows.end * 3).map(block));
        Ok(())
    });
    let floats = noise(&mut Rng::with_seed(1), tokens * WIDTH);
    matrix.unwrap().times_plus(&Inputs::new(isa, &floats, WIDTH), &vec![0.5; rows])
}

fn attention(isa: Isa, tokens: usize) -> Vec<f32> {
    let random = &mut Rng::with_seed(2);
    let pages = Page::all(&noise(random, 70 * 128), &noise(random, 70 * 128), 128, 2);
    attend(isa, &noise(random, tokens * 256), 256, &Vec::from_iter(&pages), |token| 71 - tokens + token)
}

fn results(isa: Isa) -> Vec<Vec<f32>> {
    let mut results = Vec::new();
    for tokens in [1, 2, 17] {
        for format in [Format::Four, Format::Six, Format::Eight] {
            results.extend([45, 64].map(|rows| products(isa, format, rows, tokens)));
        }
        results.push(attention(isa, tokens));
    }
    results
}

#[test]
fn the_fast_kernels_agree_with_the_portable_ones() {
    for (case, (fast, portable)) in results(Isa::detect()).iter().zip(results(Isa::PORTABLE)).enumerate() {
        let largest = portable.iter().fold(0.0, |largest, float| float.abs().max(largest));
        assert_eq!(fast.len(), portable.len());
        assert!(fast.iter().zip(&portable).all(|(a, b)| (a - b).abs() <= largest * 1e-5), "case {case}");
    }
}

#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "this processor has no fast kernels")]
fn every_kind_of_processor_gives_the_same_bits() {
    let bits = results(Isa::detect()).concat().into_iter().map(f32::to_bits);
    let digest = bits.fold(0_u64, |digest, bits| (digest ^ u64::from(bits)).wrapping_mul(0x100_0000_01b3));
    // Without fused multiplication, the portable kernels round otherwise.
    assert_eq!(digest == 0x33d0_3b30_b122_5a17, Isa::detect() != Isa::PORTABLE, "{digest:#x}");
}
