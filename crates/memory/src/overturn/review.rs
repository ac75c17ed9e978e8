//! A second look at what wording alone has superseded.
//!
//! "Client calls are 30 minutes at most from now on" has all the signs of replacing "I take no client calls on
//! Wednesdays". Only their meaning shows that both can be true.

use pagu_llm::Checker;
use rusqlite::Connection;

use super::{Reading, drop_doubt, weigh::contradiction};
use crate::{Error, Memory, Result, Vault, rows};

/// The checker's log-odds of a contradiction below which the earlier statement stands again.
const BOTH_TRUE: f32 = -1.9;
/// What was superseded on nobody's word keeps its successor among its doubts until the checker has seen the two.
const UNREVIEWED: &str = "superseded_by IN (SELECT value FROM json_each(doubted_by))";

impl Vault {
    /// Looks again at what a statement superseded, or was superseded by. What stands again is left in doubt, and is then
    /// weighed like any pair.
    pub(super) async fn review(&self, checker: &dyn Checker, statement: &Memory) -> Result<()> {
        for (old, new) in self.db.read(|db| unreviewed(db, &statement.id))? {
            // The checker cannot know that "scratch that" means what was said last, or what "switch from Stripe to
            // Paddle" is about.
            let said = Reading::of(&new);
            let is_telling = said.judge(&Reading::of(&old)).is_some() && !said.is_a_bare_swap();
            let stands = is_telling && contradiction(checker, &old, &new).await? < BOTH_TRUE;
            self.db.write(|db| {
                if !stands {
                    return drop_doubt(db, &old.id, &new.id);
                }
                let sql = format!(
                    "UPDATE memories SET superseded_by = NULL WHERE id = ? AND superseded_by = ? AND {UNREVIEWED}"
                );
                db.execute(&sql, (&old.id, &new.id)).map(drop).map_err(Error::from)
            })?;
        }
        Ok(())
    }
}

fn unreviewed(db: &Connection, id: &str) -> Result<Vec<(Memory, Memory)>> {
    let mut pairs = Vec::new();
    for old in rows::select(db, &format!("WHERE (superseded_by = ?1 OR id = ?1) AND {UNREVIEWED}"), [id])? {
        let new = rows::find(db, old.memory.superseded_by.as_deref().unwrap_or_default())?;
        pairs.extend(new.map(|new| (old.memory, new.memory)));
    }
    Ok(pairs)
}
