//! What the owner said that did not sound worth keeping. It is kept after all if it contradicts a statement.
//!
//! A change of mind can read like a complaint or an order, as in "morning calls wreck my focus, afternoons only".

use pagu_llm::{Checker, TextRole};
use rusqlite::{OptionalExtension, Row};

use super::{
    pairs,
    weigh::{contradiction, is_said},
};
use crate::{Error, Memory, NewMemory, Result, Vault, add::checked, embed::embed, rows};

/// The oldest go when more wait, so a vault with no checker does not hoard what was said.
const MOST_WAITING: u32 = 50;
/// The log-odds of a contradiction at which a remark is kept.
const KEEPS: f32 = -2.4;

impl Vault {
    /// Holds a remark until the checker has seen it. No search finds it meanwhile.
    pub fn overhear(&self, remark: NewMemory) -> Result<()> {
        let NewMemory { content, source, session, project, timestamp, .. } = remark;
        let timestamp = timestamp.unwrap_or(self.clock.now());
        let said = checked(Memory { content, source, session, project, timestamp, ..Memory::default() })?;
        if is_said(&said) {
            let values =
                (said.content, said.source.to_string(), said.session, said.project, timestamp.as_microsecond());
            self.db.write(|db| {
                db.prepare_cached("INSERT INTO memory_remarks VALUES (NULL, ?, ?, ?, ?, ?)")?.execute(values)?;
                db.prepare_cached("DELETE FROM memory_remarks WHERE n <= last_insert_rowid() - ?")?
                    .execute([MOST_WAITING])
            })?;
        }
        Ok(())
    }

    /// Keeps or drops the oldest remark, and says whether there was one.
    pub(super) async fn weigh_remark(&self, checker: &dyn Checker) -> Result<bool> {
        let sql = "SELECT * FROM memory_remarks ORDER BY n LIMIT 1";
        let Some((n, said)) = self.db.read(|db| db.query_row(sql, [], read).optional())? else { return Ok(false) };
        let mut contradicts = false;
        if let (Some(embedder), Some(space)) = (self.active_embedder(), self.space()?) {
            let vector = space.centred(&embed(&**embedder, &[said.passage()], TextRole::Document).await?[0]);
            for pair in self.snapshot(|db| pairs::of_remark(db, &said, &vector.unwrap_or_default()))? {
                contradicts = contradicts || pair.odds + contradiction(checker, &pair.old, &pair.new).await? > KEEPS;
            }
        }
        self.db.write(|db| {
            // It is gone if another process has weighed it, or something was forgotten.
            if db.execute("DELETE FROM memory_remarks WHERE n = ?", [n])? > 0 && contradicts {
                let Memory { content, source, session, project, timestamp, .. } = said;
                self.add(NewMemory {
                    content,
                    source,
                    session,
                    project,
                    timestamp: Some(timestamp),
                    ..NewMemory::default()
                })?;
            }
            Ok::<_, Error>(())
        })?;
        // It is then weighed like any statement, which takes its vector.
        self.embed_some(usize::from(contradicts)).await?;
        Ok(true)
    }
}

fn read(row: &Row) -> rusqlite::Result<(i64, Memory)> {
    let (n, content, source, session, project, at): (_, _, String, _, _, _) = row.try_into()?;
    let (source, timestamp) = (source.try_into().unwrap_or_default(), rows::instant(at));
    Ok((n, Memory { content, kind: "note".into(), source, session, project, timestamp, ..Memory::default() }))
}
