//! Which statements are worth the checker's time, and what speaks for each pair before it is asked.

use std::collections::HashSet;

use rusqlite::Connection;

use super::{Reading, alike, may_change, weigh::is_said};
use crate::{Memory, Result, Sign, Wording, index::Reader, rows, vectors};

/// How many statements that are near it in meaning news is held against, and how many anything else.
const NEAR: (usize, usize) = (12, 2);
const LOOKED_AT: usize = 100;
/// Most remarks are about the work at hand, so one costs the checker's time only if it is this near to a statement.
const LEAST_COSINE_OF_A_REMARK: f32 = 0.3;

// Log-odds that the later of two statements replaces the earlier. The checker finds contradictions between strangers
// too, so its own odds are added to these. bench/README.md says how they were fitted.
const STRANGERS: f32 = -4.6;
const IS_NEWS: f32 = 1.5;
const IS_NEAREST: f32 = 1.5;
const SHARES_MOST: f32 = 2.0;
const IS_DOUBTED: f32 = 2.0;

/// Two statements in the order in which they were said.
pub(super) struct Pair {
    pub old: Memory,
    pub new: Memory,
    pub odds: f32,
}

impl Pair {
    fn of(one: &Memory, other: &Memory) -> Option<Self> {
        let (old, new) = if other.timestamp <= one.timestamp { (other, one) } else { (one, other) };
        (is_said(other) && may_change(new, &new.source, old)).then(|| Self {
            old: old.clone(),
            new: new.clone(),
            odds: STRANGERS,
        })
    }

    /// Their words do not tie the two together, and their meaning at most a little.
    pub fn is_a_guess(&self) -> bool {
        self.odds < STRANGERS + SHARES_MOST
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
        pairs.extend((is_close && !pair.is_a_guess()).then_some(pair));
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
    // An embedder finds any two reports of a change alike, for their wording.
    let is_telling = |other: &Memory| Pair::of(memory, other).is_some_and(|pair| !reports_change(&pair.old));
    let (mut by_meaning, wanted) = (Vec::new(), if said.may_overturn() { NEAR.0 } else { NEAR.1 });
    for other in nearest.take(LOOKED_AT) {
        let is_fit = |it: &Memory| Pair::of(memory, it).is_some() && by_meaning.is_empty() || is_telling(it);
        by_meaning.extend(rows::numbered(db, other)?.filter(is_fit));
        if by_meaning.len() == wanted {
            break;
        }
    }
    let is_in_doubt = |other: &Memory| other.doubted_by.contains(&memory.id) || memory.doubted_by.contains(&other.id);

    let mut seen = HashSet::new();
    let rivals = by_words.first().into_iter().chain(by_words.iter().filter(|it| is_in_doubt(it))).chain(&by_meaning);
    let weigh = |other: &Memory| {
        let mut pair = Pair::of(memory, other)?;
        let new = Reading::of(&pair.new);
        if new.is_sibling_of(&Reading::of(&pair.old)) && !is_in_doubt(other) {
            return None;
        }
        let signs = [
            (new.may_overturn(), IS_NEWS),
            (by_meaning.iter().find(|it| is_telling(it)) == Some(other), IS_NEAREST),
            (by_words.first() == Some(other), SHARES_MOST),
            (is_in_doubt(other), IS_DOUBTED),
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
