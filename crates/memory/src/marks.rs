//! What the owner did to a section of a file, kept while the section is away: renamed, moved, or on another branch.

use rusqlite::{Connection, OptionalExtension};

use crate::{
    Memory, Result,
    rows::{self, Stored},
    terms,
};

/// Keeps the marks of a section that is about to leave the vault, for the one of `arriving` that has most of its words,
/// or else for its own return. They hold none of its text.
pub(crate) fn keep<'a>(db: &Connection, gone: &'a Stored, arriving: impl Iterator<Item = &'a Memory>) -> Result<()> {
    let Memory { pinned, uses, snoozed_until, archived_at, superseded_by, content, .. } = &gone.memory;
    if !pinned && *uses == 0 && snoozed_until.or(*archived_at).is_none() && superseded_by.is_none() {
        return Ok(());
    }
    let own = terms(content);
    let shared = arriving.map(|section| (terms(&section.content).intersection(&own).count(), section));
    let heir = shared.filter(|(shared, _)| 2 * shared > own.len()).max_by_key(|(shared, _)| *shared);
    let sql = "REPLACE INTO memory_marks
               SELECT ?, collection, fingerprint, pinned, snoozed_until, archived_at, superseded_by, uses
               FROM memories WHERE n = ?";
    Ok(db.prepare_cached(sql)?.execute((&heir.map_or(&gone.memory, |heir| heir.1).id, gone.n)).map(drop)?)
}

/// Gives a new section the marks of one that had its place or its text.
pub(crate) fn take(db: &Connection, section: &mut Memory, fingerprint: i64) -> Result<()> {
    let sql = "SELECT id, pinned, snoozed_until, archived_at, superseded_by, uses FROM memory_marks
               WHERE collection = ? AND fingerprint = ? OR id = ?3 ORDER BY fingerprint = ?2 DESC LIMIT 1";
    let key = (&section.collection, fingerprint, &section.id);
    let kept: Option<(String, _, Option<i64>, Option<i64>, _, _)> =
        db.prepare_cached(sql)?.query_row(key, |row| row.try_into()).optional()?;
    if let Some((id, pinned, snoozed_until, archived_at, superseded_by, uses)) = kept {
        (section.pinned, section.superseded_by, section.uses) = (pinned, superseded_by, uses);
        (section.snoozed_until, section.archived_at) =
            (snoozed_until.map(rows::instant), archived_at.map(rows::instant));
        db.execute("DELETE FROM memory_marks WHERE id = ?", [id])?;
    }
    Ok(())
}
