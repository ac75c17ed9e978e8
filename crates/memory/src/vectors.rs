//! Stored vectors: a byte a dimension for scoring, and a bit a dimension for scanning them all.

use std::collections::BinaryHeap;

use rusqlite::{Connection, OptionalExtension};

use crate::Result;

/// Memories whose sign bits share a row.
const BLOCK: usize = 256;
/// The scan of bits keeps this many for scoring. A vault up to twice this size is scored whole.
const SHORTLIST: usize = 600;

/// The model whose vectors the vault holds.
pub(crate) struct Space {
    pub embedder: String,
    pub embedded_through: i64,
    /// The model's mean vector for unrelated texts. Some models put every text near one point; with it taken away,
    /// signs are worth storing and unrelated texts score near 0 whatever the model.
    pub background: Vec<f32>,
}

impl Space {
    pub fn read(db: &Connection) -> Result<Option<Self>> {
        let sql = "SELECT embedder, embedded_through, background FROM memory_state WHERE embedder NOTNULL";
        let read = |row: &rusqlite::Row| {
            let (embedder, embedded_through, bytes): (_, _, Vec<u8>) = row.try_into()?;
            let background = bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
            Ok(Self { embedder, embedded_through, background })
        };
        Ok(db.prepare_cached(sql)?.query_row([], read).optional()?)
    }

    /// Drops all vectors and starts again with this model.
    pub fn start(&self, db: &Connection) -> Result<()> {
        db.execute_batch("DELETE FROM memory_vectors; DELETE FROM memory_signs")?;
        let bytes: Vec<_> = self.background.iter().flat_map(|value| value.to_le_bytes()).collect();
        let sql = "UPDATE memory_state SET embedder = ?, embedded_through = 0, background = ?";
        db.execute(sql, (&self.embedder, bytes))?;
        Ok(())
    }

    /// `vector` as a unit vector from the background, if it is of this space.
    pub fn centred(&self, vector: &[f32]) -> Option<Vec<f32>> {
        let centred: Vec<_> = vector.iter().zip(&self.background).map(|(value, mean)| value - mean).collect();
        let length = centred.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::EPSILON);
        (vector.len() == self.background.len()).then(|| centred.iter().map(|value| value / length).collect())
    }
}

/// Stores centred vectors, given in the order of their memories' numbers.
pub(crate) fn store(db: &Connection, vectors: &[(i64, Vec<f32>)]) -> Result<()> {
    for block in vectors.chunk_by(|a, b| place(a.0).0 == place(b.0).0) {
        let width = signs(&block[0].1).len();
        let mut bits = read_block(db, block[0].0)?.unwrap_or_else(|| vec![0; BLOCK * width]);
        for (n, vector) in block {
            let step = vector.iter().fold(f32::EPSILON, |most, value| value.abs().max(most)) / 127.0;
            let levels = vector.iter().map(|value| (value / step).round() as i8 as u8);
            let bytes: Vec<_> = step.to_le_bytes().into_iter().chain(levels).collect();
            db.prepare_cached("REPLACE INTO memory_vectors VALUES (?, ?)")?.execute((n, bytes))?;
            bits[place(*n).1 * width..][..width].copy_from_slice(&signs(vector));
        }
        write_block(db, block[0].0, &bits)?;
    }
    Ok(())
}

pub(crate) fn remove(db: &Connection, n: i64) -> Result<()> {
    if db.prepare_cached("DELETE FROM memory_vectors WHERE n = ?")?.execute([n])? > 0
        && let Some(mut bits) = read_block(db, n)?
    {
        let width = bits.len() / BLOCK;
        bits[place(n).1 * width..][..width].fill(0);
        write_block(db, n, &bits)?;
    }
    Ok(())
}

pub(crate) fn load(db: &Connection, n: i64) -> Result<Option<Vec<f32>>> {
    let mut one = db.prepare_cached("SELECT vector FROM memory_vectors WHERE n = ?")?;
    let bytes: Option<Vec<u8>> = one.query_row([n], |row| row.get(0)).optional()?;
    Ok(bytes.map(|bytes| values(&bytes).collect()))
}

/// The memories nearest to a centred vector, nearest first, each with its cosine.
pub(crate) fn nearest(db: &Connection, query: &[f32], memories: usize) -> Result<Vec<(u32, f32)>> {
    let score = |row: &rusqlite::Row| {
        let stored = values(row.get_ref(1)?.as_blob().unwrap_or_default());
        Ok((row.get(0)?, stored.zip(query).map(|(a, b)| a * b).sum::<f32>()))
    };
    let mut scored = Vec::new();
    if memories <= 2 * SHORTLIST {
        let mut all = db.prepare_cached("SELECT n, vector FROM memory_vectors")?;
        scored = all.query_map([], score)?.collect::<Result<_, _>>()?;
    } else {
        let mut one = db.prepare_cached("SELECT n, vector FROM memory_vectors WHERE n = ?")?;
        for n in shortlist(db, query)? {
            scored.extend(one.query_row([n], score).optional()?);
        }
    }
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(scored)
}

/// The memories whose signs differ least from the query's, in order of number.
fn shortlist(db: &Connection, query: &[f32]) -> Result<Vec<u32>> {
    let wanted = signs(query);
    let wanted_words: Vec<u64> = wanted.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect();
    let mut best = BinaryHeap::from(vec![(u32::MAX, 0); SHORTLIST]);
    let mut worst = u32::MAX;
    let mut blocks = db.prepare_cached("SELECT block, bits FROM memory_signs")?;
    let mut rows = blocks.query([])?;
    while let Some(row) = rows.next()? {
        let first = row.get::<_, u32>(0)? * BLOCK as u32;
        for (n, bits) in (first..).zip(row.get_ref(1)?.as_blob().unwrap_or_default().chunks_exact(wanted.len())) {
            let pairs = bits.as_chunks().0.iter().zip(&wanted_words);
            let distance = pairs.map(|(stored, wanted)| (u64::from_ne_bytes(*stored) ^ wanted).count_ones()).sum();
            // A slot of zeroes has no vector.
            if distance < worst && bits.iter().any(|byte| *byte != 0) {
                best.pop();
                best.push((distance, n));
                worst = best.peek().map_or(0, |worst| worst.0);
            }
        }
    }
    let mut numbers: Vec<_> = best.into_iter().map(|(_, n)| n).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

fn values(bytes: &[u8]) -> impl Iterator<Item = f32> {
    let (step, levels) = bytes.split_first_chunk().map_or((0.0, bytes), |(s, levels)| (f32::from_le_bytes(*s), levels));
    levels.iter().map(move |level| f32::from(*level as i8) * step)
}

/// Padded to whole 64-bit words.
fn signs(vector: &[f32]) -> Vec<u8> {
    let word = |values: &[f32]| values.iter().fold(0u64, |word, value| word << 1 | u64::from(*value > 0.0));
    vector.chunks(64).flat_map(|values| word(values).to_le_bytes()).collect()
}

/// The block and slot of a memory.
fn place(n: i64) -> (i64, usize) {
    (n / BLOCK as i64, n as usize % BLOCK)
}

fn read_block(db: &Connection, n: i64) -> Result<Option<Vec<u8>>> {
    let mut block = db.prepare_cached("SELECT bits FROM memory_signs WHERE block = ?")?;
    Ok(block.query_row([place(n).0], |row| row.get(0)).optional()?)
}

fn write_block(db: &Connection, n: i64, bits: &[u8]) -> Result<()> {
    db.prepare_cached("REPLACE INTO memory_signs VALUES (?, ?)")?.execute((place(n).0, bits))?;
    Ok(())
}
