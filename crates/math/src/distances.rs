//! DeBERTa's attention, in which a score also depends on how far apart two tokens stand.

use rayon::prelude::*;

use crate::{
    Isa, PAGE, Page,
    attention::{combine, mix},
};

/// The most tokens in a text.
pub const REACH: usize = 384;
/// Rows that share one pass over the pages of distances.
const ROWS_AT_ONCE: usize = 6;

/// One layer's key and query for each distance. Both are ordered so that the other token's place counts up from
/// `REACH - own place`, which makes a token's terms one stretch of pages.
pub struct Distances {
    width: usize,
    heads: usize,
    keys: Vec<Page>,
    queries: Vec<Page>,
}

impl Distances {
    /// `row` says which row of `queries` and `keys` serves a query that stands so far after its key.
    pub fn new(queries: &[f32], keys: &[f32], width: usize, heads: usize, row: impl Fn(isize) -> usize) -> Self {
        let table = |floats: &[f32], sign: isize| {
            let mut pages = vec![Page::new(heads, width / heads); 2 * REACH / PAGE];
            for at in 0..2 * REACH {
                let floats = &floats[row(sign * (at as isize - REACH as isize)) * width..][..width];
                pages[at / PAGE].put(at % PAGE, floats, floats);
            }
            pages
        };
        Self { width, heads, keys: table(keys, -1), queries: table(queries, 1) }
    }

    /// All are `[token][width]`. There may be queries for only the first tokens.
    pub fn attend(&self, isa: Isa, queries: &[f32], keys: &[f32], values: &[f32]) -> Vec<f32> {
        let (width, head_width) = (self.width, self.width / self.heads);
        let (rows, tokens) = (queries.len() / width, keys.len() / width);
        let pages = Page::all(keys, values, width, self.heads);
        let (pages, span) = (Vec::from_iter(&pages), pages.len() * PAGE);
        let scale = (3.0 * head_width as f32).sqrt().recip();
        let of_head = |head: usize| {
            let share = |floats: &[f32]| {
                let mut share = Vec::with_capacity(floats.len() / self.heads);
                for token in floats.chunks(width) {
                    share.extend(token[head * head_width..][..head_width].iter().map(|float| float * scale));
                }
                share
            };
            let (queries, mut scores) = (share(queries), vec![0.0; rows * span]);
            self.each_row(isa, &queries, &self.keys, head, tokens, |query, terms| {
                scores[query * span..][..tokens].copy_from_slice(terms);
            });
            self.each_row(isa, &share(keys), &self.queries, head, rows, |key, terms| {
                scores[key..].iter_mut().step_by(span).zip(terms).for_each(|(score, term)| *score += term);
            });
            mix(isa, &queries, scores, &pages, head, |_| tokens)
        };
        let heads: Vec<_> = (0..self.heads).into_par_iter().map(of_head).collect();
        let mut mixed = Vec::with_capacity(queries.len());
        for row in 0..rows {
            heads.iter().for_each(|head| mixed.extend_from_slice(&head[row * head_width..][..head_width]));
        }
        mixed
    }

    /// Hands `take` each row's products with the table, for its distances to the first `others` tokens.
    fn each_row(
        &self,
        isa: Isa,
        rows: &[f32],
        table: &[Page],
        head: usize,
        others: usize,
        mut take: impl FnMut(usize, &[f32]),
    ) {
        let (width, mut products) = (self.width / self.heads, Vec::new());
        for (run, floats) in rows.chunks(ROWS_AT_ONCE * width).enumerate() {
            let (first, count) = (run * ROWS_AT_ONCE, floats.len() / width);
            let pages = (REACH + 1 - first - count) / PAGE..(REACH - first + others).div_ceil(PAGE);
            let span = pages.len() * PAGE;
            products.clear();
            products.resize(count * span, 0.0);
            for (index, page) in table[pages.clone()].iter().enumerate() {
                combine(isa, count, (floats, width), page.keys(head), (&mut products[index * PAGE..], span));
            }
            for (row, products) in (first..).zip(products.chunks(span)) {
                take(row, &products[REACH - row - pages.start * PAGE..][..others]);
            }
        }
    }
}
