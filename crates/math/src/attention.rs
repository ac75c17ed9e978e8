//! Attention over keys and values kept in pages of `f16`.

use std::{array::from_fn, io};

use half::{f16, slice::HalfFloatSliceExt};
use rayon::prelude::*;

use crate::{Isa, vector::softmax_numerators};

/// Tokens in a page.
pub const PAGE: usize = 32;
/// Tokens whose queries share one pass over the pages.
const TOKENS_AT_ONCE: usize = 12;

pub type Line = [f16; 32];

/// One layer's keys and values for [`PAGE`] tokens. For each head it holds the keys as `[dimension][token]`, then
/// the values as `[dimension / 32][token][dimension % 32]`, so that both halves of attention are sums of lines.
#[derive(Clone)]
pub struct Page {
    head_width: usize,
    lines: Box<[Line]>,
}

impl Page {
    pub fn new(heads: usize, head_width: usize) -> Self {
        Self { head_width, lines: vec![[f16::ZERO; 32]; heads * 2 * head_width].into() }
    }

    /// The pages of one whole text.
    pub fn all(keys: &[f32], values: &[f32], width: usize, heads: usize) -> Vec<Self> {
        let mut pages = vec![Self::new(heads, width / heads); (keys.len() / width).div_ceil(PAGE)];
        for (token, (keys, values)) in keys.chunks(width).zip(values.chunks(width)).enumerate() {
            pages[token / PAGE].put(token % PAGE, keys, values);
        }
        pages
    }

    pub fn put(&mut self, slot: usize, keys: &[f32], values: &[f32]) {
        let width = self.head_width;
        let mut halves = [f16::ZERO; 32];
        for (part, (keys, values)) in keys.chunks(32).zip(values.chunks(32)).enumerate() {
            let first = part * 32 / width * 2 * width + part * 32 % width;
            halves.convert_from_f32_slice(keys);
            self.lines[first..].iter_mut().zip(halves).for_each(|(line, key)| line[slot] = key);
            self.lines[first + width + slot].convert_from_f32_slice(values);
        }
    }

    pub fn save(&self, file: &mut dyn io::Write) -> io::Result<()> {
        self.lines.iter().try_for_each(|line| file.write_all(line.map(f16::to_le_bytes).as_flattened()))
    }

    pub fn restore(&mut self, file: &mut dyn io::Read) -> io::Result<()> {
        let mut bytes = vec![0; size_of_val(&*self.lines)];
        file.read_exact(&mut bytes)?;
        let halves = self.lines.as_flattened_mut().iter_mut();
        halves.zip(bytes.as_chunks().0).for_each(|(half, &bytes)| *half = f16::from_le_bytes(bytes));
        Ok(())
    }

    fn heads(&self) -> usize {
        self.lines.len() / (2 * self.head_width)
    }

    pub(crate) fn keys(&self, head: usize) -> &[Line] {
        &self.lines[head * 2 * self.head_width..][..self.head_width]
    }

    fn values(&self, head: usize) -> &[Line] {
        &self.lines[(head * 2 + 1) * self.head_width..][..self.head_width]
    }
}

/// `queries` and the result are `[token][width]`. A query sees the first `seen(token)` tokens of the pages.
pub fn attend(
    isa: Isa,
    queries: &[f32],
    width: usize,
    pages: &[&Page],
    seen: impl Fn(usize) -> usize + Sync,
) -> Vec<f32> {
    let (heads, head_width) = (pages[0].heads(), pages[0].head_width);
    // The query heads that share one head of keys lie side by side.
    let shared = width / heads;
    let scale = (head_width as f32).sqrt().recip();
    let mut mixed = vec![0.0; queries.len()];
    let runs = mixed.par_chunks_mut(TOKENS_AT_ONCE * width).zip(queries.par_chunks(TOKENS_AT_ONCE * width));
    runs.enumerate().with_max_len(1).for_each(|(run, (mixed, queries))| {
        let of_head = |head: usize| {
            let mut rows = Vec::with_capacity(queries.len() / heads);
            for token in queries.chunks(width) {
                rows.extend(token[head * shared..][..shared].iter().map(|query| query * scale));
            }
            attend_head(isa, &rows, pages, head, |row| seen(run * TOKENS_AT_ONCE + row * head_width / shared))
        };
        let results: Vec<_> = (0..heads).into_par_iter().with_max_len(1).map(of_head).collect();
        for (index, mixed) in mixed.chunks_mut(shared).enumerate() {
            mixed.copy_from_slice(&results[index % heads][index / heads * shared..][..shared]);
        }
    });
    mixed
}

fn attend_head(isa: Isa, queries: &[f32], pages: &[&Page], head: usize, seen: impl Fn(usize) -> usize) -> Vec<f32> {
    let rows = queries.len() / pages[0].head_width;
    let pages = &pages[..seen(rows - 1).div_ceil(PAGE)];
    mix(isa, queries, vec![0.0; rows * pages.len() * PAGE], pages, head, seen)
}

/// One head's attention, with `scores`, as `[query][slot]`, added to those of the queries and keys.
pub(crate) fn mix(
    isa: Isa,
    queries: &[f32],
    mut scores: Vec<f32>,
    pages: &[&Page],
    head: usize,
    seen: impl Fn(usize) -> usize,
) -> Vec<f32> {
    let width = pages[0].head_width;
    let (rows, span) = (queries.len() / width, pages.len() * PAGE);
    for (index, page) in pages.iter().enumerate() {
        combine(isa, rows, (queries, width), page.keys(head), (&mut scores[index * PAGE..], span));
    }
    let mut totals = Vec::with_capacity(rows);
    isa.vectorised(
        #[inline(always)]
        || {
            for (row, scores) in scores.chunks_mut(span).enumerate() {
                // Whole pages are quicker than their visible part, and what is hidden then weighs next to nothing.
                let seen = seen(row);
                scores[seen..].fill(f32::MIN);
                totals.push(softmax_numerators(&mut scores[..seen.next_multiple_of(PAGE)]));
                scores[seen..].fill(0.0);
            }
        },
    );
    let mut mixed = vec![0.0; queries.len()];
    for (index, page) in pages.iter().enumerate() {
        for (part, values) in page.values(head).chunks(PAGE).enumerate() {
            combine(isa, rows, (&scores[index * PAGE..], span), values, (&mut mixed[part * 32..], width));
        }
    }
    for (mixed, total) in mixed.chunks_mut(width).zip(totals) {
        let share = total.recip();
        mixed.iter_mut().for_each(|float| *float *= share);
    }
    mixed
}

/// For each row, adds the lines, weighted by its factors, to its 32 sums. Factors and sums come with their strides.
pub(crate) fn combine(isa: Isa, rows: usize, factors: (&[f32], usize), lines: &[Line], sums: (&mut [f32], usize)) {
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_mut))]
    let mut done = 0;
    #[cfg(target_arch = "x86_64")]
    while isa.vnni && rows - done >= 4 {
        let (factors, sums) = ((&factors.0[done * factors.1..], factors.1), (&mut sums.0[done * sums.1..], sums.1));
        let is_wide = rows - done >= 12;
        let kernel = if is_wide { crate::avx512::combine::<12> } else { crate::avx512::combine::<4> };
        // SAFETY: the features were detected.
        unsafe { kernel(factors, lines, sums) };
        done += if is_wide { 12 } else { 4 };
    }
    for first in (done..rows).step_by(3) {
        let (factors, sums) = ((&factors.0[first * factors.1..], factors.1), (&mut sums.0[first * sums.1..], sums.1));
        match rows - first {
            1 => combine_rows::<1>(isa, factors, lines, sums),
            2 => combine_rows::<2>(isa, factors, lines, sums),
            _ => combine_rows::<3>(isa, factors, lines, sums),
        }
    }
}

#[inline(always)]
fn combine_rows<const ROWS: usize>(isa: Isa, factors: (&[f32], usize), lines: &[Line], sums: (&mut [f32], usize)) {
    let factors: [_; ROWS] = from_fn(|row| &factors.0[row * factors.1..]);
    let mut rows = sums.0.chunks_mut(sums.1);
    let mut sums: [&mut [f32; 32]; ROWS] =
        from_fn(|_| rows.next().and_then(|row| row.first_chunk_mut()).expect("every row has its sums"));
    #[cfg(target_arch = "x86_64")]
    if isa.avx2 {
        // SAFETY: the features were detected.
        return unsafe { crate::avx2::combine(factors, lines, sums) };
    }
    #[cfg(target_arch = "aarch64")]
    if isa.neon {
        // SAFETY: every 64-bit Arm processor has NEON.
        return unsafe { crate::neon::combine(factors, lines, sums) };
    }
    isa.vectorised(|| {
        let mut floats = [0.0; 32];
        for (index, line) in lines.iter().enumerate() {
            line.convert_to_f32_slice(&mut floats);
            for (sums, factors) in sums.iter_mut().zip(factors) {
                sums.iter_mut().zip(floats).for_each(|(sum, float)| *sum += factors[index] * float);
            }
        }
    });
}
