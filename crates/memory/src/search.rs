//! Finding the memories that answer a question.

use jiff::Timestamp;
use serde::Serialize;

use crate::{Memory, Result, Vault, index, rows, words};

#[derive(Clone, Debug)]
pub struct Query {
    /// Plain text, never search syntax.
    pub text: String,
    pub limit: usize,
    /// Only memories from before this time.
    pub before: Option<Timestamp>,
    /// Nobody asked to search, so only clear matches are worth showing.
    pub unasked: bool,
}

impl Default for Query {
    fn default() -> Self {
        Self { text: String::new(), limit: 10, before: None, unasked: false }
    }
}

impl From<&str> for Query {
    fn from(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Hit {
    #[serde(flatten)]
    pub memory: Memory,
    pub score: f32,
}

impl Vault {
    /// Best first.
    pub async fn search(&self, query: &Query) -> Result<Vec<Hit>> {
        self.db.read(|db| {
            let index = index::Reader::new(db)?;
            let mut scores = vec![0.0; index.end];
            for word in words::split(&query.text, &mut words::Stems::default()).iter().filter(|word| !word.stop) {
                let postings = index.postings(&word.term)?;
                let rarity = index.rarity(postings.len());
                postings.into_iter().for_each(|(n, impact)| scores[n as usize] += rarity * impact);
            }
            let mut best: Vec<(u32, f32)> = (0..).zip(scores).filter(|(_, score)| *score > 0.0).collect();
            best.sort_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
            let mut hits = Vec::new();
            for (n, score) in best {
                let clause = "WHERE n = ? AND archived_at IS NULL AND at < ?";
                let before = query.before.unwrap_or(Timestamp::MAX).as_microsecond();
                if hits.len() < query.limit {
                    hits.extend(rows::select(db, clause, (n, before))?.pop().map(|s| Hit { memory: s.memory, score }));
                }
            }
            Ok(hits)
        })
    }
}
