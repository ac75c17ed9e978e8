//! Finding a change of mind that has no word of the statement that it changes.

use rusqlite::Connection;

use super::{Hit, latest::put, query::Filter};
use crate::{Memory, Result, index::Reader, overturn, rows, vectors, words};

/// The least cosine of a change with the statement that it changes, and with the question if it is to come first.
const CLOSE: (f32, f32) = (0.25, 0.15);
const NEAREST: usize = 10;
const LOOKED_AT: usize = 100;

/// Brings in a later change whose nearest earlier statement, by meaning, is the first hit.
pub(super) fn bring_change(db: &Connection, hits: &mut Vec<Hit>, filter: &Filter, question: &[f32]) -> Result<()> {
    // To an embedder that knows only English, any two texts in another language are alike.
    let is_comparable = |memory: &Memory| overturn::is_statement(memory) && words::is_english(&memory.content);
    let Some(first) = hits.first().map(|hit| hit.memory.clone()).filter(is_comparable) else { return Ok(()) };
    for later in near(db, &vector_of(db, &first)?, filter)? {
        if later.superseded_by.is_some() || !is_comparable(&later) || !overturn::could_replace(&later, &first) {
            continue;
        }
        let vector = vector_of(db, &later)?;
        let is_earlier = |old: &Memory| overturn::could_replace(&later, old);
        if first.doubted_by.contains(&later.id)
            || !supersedes_any(db, &later)?
                && near(db, &vector, filter)?.into_iter().find(is_earlier).is_some_and(|old| old.id == first.id)
        {
            let closeness: f32 = vector.iter().zip(question).map(|(a, b)| a * b).sum();
            put(hits, 0, later, closeness >= CLOSE.1 && !first.pinned);
            break;
        }
    }
    Ok(())
}

/// Empty while it waits to be embedded.
fn vector_of(db: &Connection, memory: &Memory) -> Result<Vec<f32>> {
    let vector = rows::find(db, &memory.id)?.map(|stored| vectors::load(db, stored.n)).transpose()?;
    Ok(vector.flatten().unwrap_or_default())
}

/// The statements near a vector, nearest first.
fn near(db: &Connection, vector: &[f32], filter: &Filter) -> Result<Vec<Memory>> {
    if vector.is_empty() {
        return Ok(Vec::new());
    }
    let nearest = vectors::nearest(db, vector, Reader::new(db, false)?.memories as usize)?;
    let close = nearest.into_iter().take_while(|(_, cosine)| *cosine >= CLOSE.0).take(LOOKED_AT);
    let load = |(n, _)| Ok(rows::numbered(db, n)?.filter(|it| overturn::is_statement(it) && filter.admits(it)));
    close.map(load).filter_map(Result::transpose).take(NEAREST).collect()
}

fn supersedes_any(db: &Connection, memory: &Memory) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM memories WHERE superseded_by = ?")?.exists([&memory.id])?)
}
