//! Which statements are worth the checker's time, and what speaks for each pair before it is asked.

use std::collections::HashSet;

use rusqlite::Connection;

use super::{Reading, alike, may_change, weigh::is_said};
use crate::{Memory, Result, Sign, Wording, index::Reader, rows, vectors};

/// How many statements that are near it in meaning news is held against, and how many anything else.
const NEAR: (usize, usize) = (12, 3);
const LOOKED_AT: usize = 100;
/// Most remarks are about the work at hand, so one costs the checker's time only if it is this near to a statement.
const LEAST_COSINE_OF_A_REMARK: f32 = 0.3;

// Log-odds that the later of two statements replaces the earlier. The checker finds contradictions between strangers
// too, so its own odds are added to these. bench/README.md says how they were fitted.
const STRANGERS: f32 = -5.2;
const IS_NEWS: f32 = 2.1;
const SHARES_MOST: f32 = 2.6;
const IS_DOUBTED: f32 = 1.5;
/// Times the logarithm of its place by meaning.
const FARTHER: f32 = -0.95;
/// For none, one and both of the two being in English.
const ENGLISH: [f32; 3] = [0.0, -2.9, 1.2];
/// Where the earlier one gives a number or a time: for the later one's giving none, and its giving one.
const AMOUNT: [f32; 2] = [-1.6, 0.8];
/// For a guess at what is itself a report of a change. Any two of those are alike, for their wording.
const GUESSES_AT_A_CHANGE: f32 = -2.2;
/// For a guess, when the later one has already replaced something.
pub(super) const GUESSES_AGAIN: f32 = -1.6;

/// Two statements in the order in which they were said.
pub(super) struct Pair {
    pub old: Memory,
    pub new: Memory,
    pub odds: f32,
    /// Their words do not tie the two together.
    pub is_a_guess: bool,
}

impl Pair {
    fn of(one: &Memory, other: &Memory) -> Option<Self> {
        let (old, new) = if other.timestamp <= one.timestamp { (other, one) } else { (one, other) };
        (is_said(other) && may_change(new, &new.source, old)).then(|| Self {
            old: old.clone(),
            new: new.clone(),
            odds: STRANGERS,
            is_a_guess: true,
        })
    }
}

/// The pairs of memory number `n` with those that came in before it, the likeliest first.
pub(super) fn of_statement(db: &Connection, n: i64, memory: &Memory) -> Result<Vec<Pair>> {
    let vector = vectors::load(db, n)?.unwrap_or_default();
    let nearest = nearest(db, &vector)?.into_iter().map(|(other, _)| other).filter(|other| i64::from(*other) < n);
    likeliest(db, n, memory, nearest)
}

/// The same for a remark, with the statements that were said before it.
pub(super) fn of_remark(db: &Connection, remark: &Memory, vector: &[f32]) -> Result<Vec<Pair>> {
    let close =
        Vec::from_iter(nearest(db, vector)?.into_iter().filter(|it| it.1 >= LEAST_COSINE_OF_A_REMARK).map(|it| it.0));
    let mut pairs = Vec::new();
    for pair in likeliest(db, i64::MAX, remark, close.iter().copied())? {
        let is_close = pair.new == *remark && close.contains(&(rows::require(db, &pair.old.id)?.n as u32));
        pairs.extend(is_close.then_some(pair));
    }
    Ok(pairs)
}

fn nearest(db: &Connection, vector: &[f32]) -> Result<Vec<(u32, f32)>> {
    if vector.is_empty() {
        Ok(Vec::new())
    } else {
        vectors::nearest(db, vector, Reader::new(db, false)?.memories as usize)
    }
}

fn likeliest(db: &Connection, n: i64, memory: &Memory, nearest: impl Iterator<Item = u32>) -> Result<Vec<Pair>> {
    let (said, end) = (Reading::of(memory), Reader::new(db, false)?.end as i64);
    let by_words = alike(db, &said, &HashSet::from_iter(n..=end), |other| Pair::of(memory, other).is_some())?;
    let by_words = Vec::from_iter(by_words.into_iter().map(|(other, _)| other));
    // Reports of a change take up no place, since an embedder finds any two of them alike.
    let (mut by_meaning, mut place, wanted) = (Vec::new(), 0, if said.may_overturn() { NEAR.0 } else { NEAR.1 });
    for other in nearest.take(LOOKED_AT) {
        let Some(other) = rows::numbered(db, other)? else { continue };
        let Some(is_change) = Pair::of(memory, &other).map(|pair| reports_change(&pair.old)) else { continue };
        by_meaning.push((other, place, place < wanted && (!is_change || by_meaning.is_empty())));
        place += usize::from(!is_change);
        if place == NEAR.0 {
            break;
        }
    }
    let is_in_doubt = |other: &Memory| other.doubted_by.contains(&memory.id) || memory.doubted_by.contains(&other.id);

    let mut seen = HashSet::new();
    let rivals = by_words.first().into_iter().chain(by_words.iter().filter(|it| is_in_doubt(it)));
    let rivals = rivals.chain(by_meaning.iter().filter(|(.., is_rival)| *is_rival).map(|(other, ..)| other));
    let weigh = |other: &Memory| {
        let mut pair = Pair::of(memory, other)?;
        let (old, new) = (Reading::of(&pair.old), Reading::of(&pair.new));
        if new.is_sibling_of(&old) && !is_in_doubt(other) {
            return None;
        }
        let place = by_meaning.iter().find(|it| it.0 == *other).map_or(NEAR.0, |it| it.1);
        pair.is_a_guess = by_words.first() != Some(other) && !is_in_doubt(other);
        let signs = [
            (true, FARTHER * (place as f32).ln_1p()),
            (true, ENGLISH[usize::from(old.is_english) + usize::from(new.is_english)]),
            (new.may_overturn(), IS_NEWS),
            (by_words.first() == Some(other), SHARES_MOST),
            (is_in_doubt(other), IS_DOUBTED),
            (old.wording.has(Sign::Amount), AMOUNT[usize::from(new.wording.has(Sign::Amount))]),
            (pair.is_a_guess && reports_change(&pair.old), GUESSES_AT_A_CHANGE),
        ];
        pair.odds += signs.into_iter().filter_map(|(holds, odds)| holds.then_some(odds)).sum::<f32>();
        Some(pair)
    };
    Ok(rivals.filter(|other| seen.insert(&other.id)).filter_map(weigh).collect())
}

fn reports_change(memory: &Memory) -> bool {
    let wording = Wording::of(&memory.content);
    wording.has(Sign::Change) || wording.has(Sign::Lately)
}
