//! What a crab needs of its owner, counted cheaply enough to go with every status.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::{Crab, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attention {
    /// How many calls, proposals and jobs wait for a yes.
    pub calls: u32,
    pub proposals: u32,
    pub jobs: u32,
    /// The open task goes no further until the owner speaks.
    pub task: bool,
    /// The `seq` of the crab's latest words to its owner.
    pub said: u32,
}

impl Crab {
    pub(crate) fn attention(&self, tx: &Connection) -> Result<Attention> {
        let query = "SELECT (SELECT count(*) FROM approvals WHERE is_open AND data ->> '$.approval.state' = 'pending'),
                            (SELECT count(*) FROM proposals WHERE data ->> 'state' = 'proposed'),
                            (SELECT count(*) FROM jobs WHERE due IS NULL AND data ->> 'state' = 'pending'),
                            (SELECT ifnull(max(seq), 0) FROM events WHERE type = 'said')";
        let (calls, proposals, jobs, said) = tx.prepare_cached(query)?.query_row([], |row| row.try_into())?;
        Ok(Attention { calls, proposals, jobs, task: self.sessions().waits_for_owner(tx)?, said })
    }
}
