//! Narrowing the whole vault to the few hundred memories worth ranking.

use std::collections::{BTreeMap, BinaryHeap};

use jiff::Timestamp;
use rusqlite::Connection;

use super::{
    Query,
    query::Filter,
    question::{Question, RELATIVE},
    rank::{AUTHOR, DATE},
};
use crate::{Memory, Result, index::Reader, rows, vectors};

const BY_WORDS: usize = 100;
const BY_MEANING: usize = 50;
/// Matches that filters turn down are skipped, but not without end.
const MOST_SKIPPED: usize = 50_000;

pub(super) struct Candidate {
    pub memory: Memory,
    /// BM25, as a share of the best in the vault.
    pub words: f32,
    /// The cosine with the question, for those among the nearest.
    pub closeness: Option<f32>,
}

/// One search's view of the vault.
pub(super) struct Pool<'a> {
    pub db: &'a Connection,
    pub query: &'a Query,
    filter: Filter<'a>,
    pub question: &'a Question,
    pub now: Timestamp,
    pub candidates: BTreeMap<u32, Candidate>,
    words: Vec<f32>,
    best_words: f32,
}

impl<'a> Pool<'a> {
    pub fn new(db: &'a Connection, index: &Reader, query: &'a Query, question: &'a Question, now: Timestamp) -> Self {
        let mut words = vec![0.0; index.end];
        for term in &question.terms {
            for (n, impact) in term.holders.iter().copied().chain(term.relatives.iter().map(|n| (*n, RELATIVE))) {
                if let Some(score) = words.get_mut(n as usize) {
                    *score += term.weight * impact;
                }
            }
        }
        let best_words = words.iter().copied().fold(f32::EPSILON, f32::max);
        Self {
            db,
            query,
            filter: Filter::new(query, now),
            question,
            now,
            candidates: BTreeMap::new(),
            words,
            best_words,
        }
    }

    /// Takes the best matches by words, favouring the named authors and dates as the final ranking will.
    pub fn take_by_words(&mut self) -> Result<()> {
        let mut promise = self.words.clone();
        let mut lift = |n: u32, add: f32, times: f32| {
            if let Some(promise) = promise.get_mut(n as usize) {
                *promise = (*promise + add * self.best_words) * times;
            }
        };
        if let Some(period) = &self.question.period {
            let sql = "SELECT n, at FROM memories WHERE at BETWEEN ? AND ? ORDER BY at DESC LIMIT 100000";
            let margin = (period.blur * 1e6) as i64;
            let range = (period.start.as_microsecond() - margin, period.end.as_microsecond() + margin);
            for row in self.db.prepare_cached(sql)?.query_map(range, |row| row.try_into())? {
                let (n, at) = row?;
                let near = period.nearness(rows::instant(at));
                lift(n, DATE * near, 1.0 + near);
            }
        }
        let for_name_alone = if self.question.is_bare { f32::EPSILON } else { 0.0 };
        self.question.named.iter().for_each(|n| lift(*n, for_name_alone, AUTHOR));

        // Positive floats order as their bits do. Among equals the later memory comes first.
        let keyed = (0..).zip(promise).filter(|(_, promise)| *promise > 0.0);
        let mut best: BinaryHeap<u64> = keyed.map(|(n, promise)| u64::from(promise.to_bits()) << 32 | n).collect();
        let best = std::iter::from_fn(|| best.pop()).map(|key| (key as u32, None));
        self.take(best, BY_WORDS)
    }

    pub fn take_by_meaning(&mut self, vector: &[f32], memories: usize) -> Result<()> {
        let nearest = vectors::nearest(self.db, vector, memories)?;
        self.take(nearest.into_iter().map(|(n, cosine)| (n, Some(cosine))), BY_MEANING)
    }

    fn take(&mut self, best: impl Iterator<Item = (u32, Option<f32>)>, wanted: usize) -> Result<()> {
        let mut wanted = wanted.max(self.query.limit);
        for (n, closeness) in best.take(wanted + MOST_SKIPPED) {
            if let Some(candidate) = self.admit(n)? {
                candidate.closeness = closeness;
                wanted -= 1;
            }
            if wanted == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Makes a memory a candidate, unless the query rules it out.
    pub fn admit(&mut self, n: u32) -> Result<Option<&mut Candidate>> {
        if !self.candidates.contains_key(&n)
            && let Some(memory) = rows::numbered(self.db, n)?.filter(|memory| self.filter.admits(memory))
        {
            let words = self.words.get(n as usize).map_or(0.0, |score| score / self.best_words);
            self.candidates.insert(n, Candidate { memory, words, closeness: None });
        }
        Ok(self.candidates.get_mut(&n))
    }

    /// Up to two turns before a memory and two after, nearest first, if it is a turn in a conversation: one that
    /// follows or precedes another author's in its session.
    pub fn turns_around(&self, n: u32, memory: &Memory) -> Result<Option<[Vec<u32>; 2]>> {
        let (Some(session), Some(author)) = (&memory.session, &memory.author) else { return Ok(None) };
        let side = |sql: &str| -> Result<Vec<(u32, bool)>> {
            let mut side = self.db.prepare_cached(sql)?;
            Ok(side.query_map((author, session, n), |row| row.try_into())?.collect::<Result<_, _>>()?)
        };
        let sides = [
            side("SELECT n, ifnull(author != ?, 0) FROM memories WHERE session = ? AND n < ? ORDER BY n DESC LIMIT 2")?,
            side("SELECT n, ifnull(author != ?, 0) FROM memories WHERE session = ? AND n > ? ORDER BY n LIMIT 2")?,
        ];
        let is_turn = sides.iter().flatten().any(|(_, by_another)| *by_another);
        Ok(is_turn.then(|| sides.map(|side| side.into_iter().map(|(n, _)| n).collect())))
    }
}
