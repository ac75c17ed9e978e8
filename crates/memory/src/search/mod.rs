//! Finding the memories that answer a question: read it, gather candidates, rank them, put the latest first.

pub(crate) mod cues;
mod dates;
mod gather;
mod latest;
mod query;
mod question;
mod rank;
mod steps;
mod unasked;

use std::{collections::BTreeMap, fmt, time::Duration};

use pagu_llm::{ModelError, TextRole};
use pagu_protocol::text::clip;
use serde::Serialize;

pub use self::query::Query;
use self::{gather::Pool, question::Question};
use crate::{Memory, Profile, Result, Vault, embed::embed, index, overturn::Weighed, rows, vectors};

const MAX_QUERY_CHARS: usize = 20_000;
const MAX_LIMIT: usize = 10_000;
/// What a hit of a rewording counts for.
const REWORDED: f32 = 0.9;
const RERANKED: usize = 30;
/// After this a search goes on without its embedder.
const EMBEDDER_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Serialize)]
pub struct Hit {
    #[serde(flatten)]
    pub memory: Memory,
    /// From 0 to 1. The first hit's score says how well the vault answers the question at all.
    pub score: f32,
    #[serde(skip)]
    pub why: Why,
}

/// Why a hit ranks where it does: `words + meaning + conversation + date`, times each of the `factors`,
/// as a share of the best, plus `heading + link`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Why {
    /// The question's terms that it holds, with their weights.
    pub terms: BTreeMap<String, f32>,
    pub words: f32,
    pub meaning: f32,
    /// Lent by the turns around it, and by its session.
    pub conversation: f32,
    pub date: f32,
    /// The question names what it is titled.
    pub heading: f32,
    /// It was reached from one of the best memories, or is one of them.
    pub link: f32,
    /// The cosine with the question, if it is among the nearest.
    pub closeness: f32,
    /// Those that are not 1.
    pub factors: BTreeMap<&'static str, f32>,
    /// The reranker's logit.
    pub reranker: Option<f32>,
    /// It was moved next to this memory, as the later word on the same thing.
    pub later_than: Option<String>,
    #[serde(skip)]
    matched: u64,
    #[serde(skip)]
    coverage: f32,
    #[serde(skip)]
    evidence: f32,
    #[serde(skip)]
    is_turn: bool,
    /// Its number, and the numbers of the turns that it lends to, with their shares.
    #[serde(skip)]
    place: (u32, Vec<(u32, f32)>),
}

impl Why {
    fn scale(&mut self, name: &'static str, factor: f32) {
        if factor != 1.0 {
            self.factors.insert(name, factor);
        }
    }
}

impl fmt::Display for Why {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let terms: Vec<_> = self.terms.keys().map(String::as_str).collect();
        write!(formatter, "(words {:.2} [{}]", self.words, terms.join(" "))?;
        for (name, part) in [("meaning", self.meaning), ("conversation", self.conversation), ("date", self.date)] {
            if part >= 0.005 {
                write!(formatter, " + {name} {part:.2}")?;
            }
        }
        formatter.write_str(")")?;
        for (name, factor) in self.factors.iter().filter(|(_, factor)| (**factor - 1.0).abs() >= 0.005) {
            write!(formatter, " × {name} {factor:.2}")?;
        }
        for (name, part) in [("heading", self.heading), ("link", self.link)].into_iter().filter(|it| it.1 >= 0.005) {
            write!(formatter, " + {name} {part:.2}")?;
        }
        self.reranker.iter().try_for_each(|logit| write!(formatter, "; reranker {logit:+.1}"))?;
        self.later_than.iter().try_for_each(|id| write!(formatter, "; later than {id}"))
    }
}

impl Vault {
    /// Best first; nothing if nothing is relevant. A model that fails is warned of and done without.
    pub async fn search(&self, query: &Query) -> Result<Vec<Hit>> {
        let query = &self.confine(query);
        let mut hits = self.search_here(query).await?;
        for reworded in query.reworded() {
            hits = self.merged(hits, self.search_here(&reworded).await?, query)?;
        }
        if let Some(other) = &self.also_reads {
            hits.extend(other.search_here(query).await?);
            hits.sort_by(|a, b| b.score.total_cmp(&a.score));
            hits.truncate(query.limit);
        }
        Ok(hits)
    }

    /// A search of this vault with the `speed` profile, for callers that have no async runtime.
    pub fn search_words(&self, query: &Query) -> Result<Vec<Hit>> {
        let query = &self.confine(query);
        let by_words = |query: &Query| {
            let (hits, tense) = self.ranked(query, None, true)?;
            self.latest_first(hits, tense, query)
        };
        query.reworded().try_fold(by_words(query)?, |hits, reworded| self.merged(hits, by_words(&reworded)?, query))
    }

    fn merged(&self, mut hits: Vec<Hit>, of_rewording: Vec<Hit>, query: &Query) -> Result<Vec<Hit>> {
        // A rewording must not be the one to open other projects.
        let filter = query::Filter::new(query, self.clock.now());
        for mut hit in of_rewording.into_iter().filter(|hit| filter.admits(&hit.memory)) {
            hit.score *= REWORDED;
            match hits.iter_mut().find(|known| known.memory.id == hit.memory.id) {
                Some(known) => known.score = known.score.max(hit.score),
                None => hits.push(hit),
            }
        }
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        self.latest_first(hits, Tense::Unsaid, query)
    }

    /// The memories most like one that is stored. It needs no model: the memory's vector is used if it has one.
    pub fn similar(&self, id: &str, limit: usize) -> Result<Vec<Hit>> {
        let stored = self.db.read(|db| rows::require(db, id))?;
        let vector = self.db.read(|db| vectors::load(db, stored.n))?;
        let query = Query { text: stored.memory.content, limit: limit.saturating_add(1), ..Query::default() };
        let (mut hits, _) = self.ranked(&query, vector.as_deref(), false)?;
        hits.retain(|hit| hit.memory.id != id && hit.why.evidence > 0.0);
        hits.truncate(limit);
        Ok(hits)
    }

    fn confine(&self, query: &Query) -> Query {
        match self.confined_to.clone() {
            Some(project) => Query { confined: project.is_some(), project, ..query.clone() },
            None => query.clone(),
        }
    }

    async fn search_here(&self, query: &Query) -> Result<Vec<Hit>> {
        let vector = self.embed_query(&query.text).await.unwrap_or_else(|error| {
            tracing::warn!("searching by words alone: {error}");
            None
        });
        let (mut hits, tense) = self.ranked(query, vector.as_deref(), true)?;
        if let Err(error) = self.rerank(&query.text, &mut hits).await {
            tracing::warn!("searching without the reranker: {error}");
        }
        self.latest_first(hits, tense, query)
    }

    /// A vault with no vectors of this model does not load the model, let alone download it.
    async fn embed_query(&self, text: &str) -> Result<Option<Vec<f32>>> {
        let (Some(embedder), Some(space)) = (self.active_embedder(), self.space()?) else { return Ok(None) };
        if !text.contains(char::is_alphanumeric) {
            return Ok(None);
        }
        let text = [self.db.read(|db| question::addressed(&index::Reader::new(db, false)?, &clip(text, 2_000)))?];
        let vectors = tokio::time::timeout(EMBEDDER_PATIENCE, embed(&**embedder, &text, TextRole::Query)).await;
        let vectors = vectors.map_err(|_| ModelError::Unavailable("the embedder did not answer in time".into()))??;
        // Another process may have changed the vault's model meanwhile.
        Ok(self.space()?.and(space.centred(&vectors[0])))
    }

    fn ranked(&self, query: &Query, vector: Option<&[f32]>, is_question: bool) -> Result<(Vec<Hit>, Tense)> {
        let query = &Query { limit: query.limit.min(MAX_LIMIT), ..query.clone() };
        self.snapshot(|db| {
            let index = index::Reader::new(db, query.at_a_glance)?;
            let latest = rows::instant(self.number("SELECT ifnull(max(at), 0) FROM memories")? as i64);
            let question =
                Question::read(&index, &clip(&query.text, MAX_QUERY_CHARS), query.unasked, &*self.clock, latest)?;
            let mut pool = Pool::new(db, &index, query, &question, self.clock.now());
            pool.take_by_words()?;
            if let Some(vector) = vector {
                pool.take_by_meaning(vector, index.memories as usize)?;
            }
            let tense = match (question.asks_present, question.asks_past || question.period.is_some()) {
                (true, _) => Tense::Present,
                (false, true) => Tense::Past,
                (false, false) => Tense::Unsaid,
            };
            let embedded_through = self.number("SELECT embedded_through FROM memory_state")? as i64;
            Ok((
                rank::rank(pool, &index, embedded_through, is_question && !query.unasked && !query.at_a_glance)?,
                tense,
            ))
        })
    }

    async fn rerank(&self, text: &str, hits: &mut [Hit]) -> Result<()> {
        let reranker = self.reranker.as_ref().filter(|_| self.profile() == Profile::Deep && hits.len() > 1);
        let Some(reranker) = reranker else { return Ok(()) };
        let passages: Vec<_> = hits.iter().take(RERANKED).map(|hit| hit.memory.passage()).collect();
        let logits = reranker.rerank(&clip(text, 1_000), &passages).await?;
        rank::weigh_in(hits, &logits);
        Ok(())
    }

    fn latest_first(&self, mut hits: Vec<Hit>, tense: Tense, query: &Query) -> Result<Vec<Hit>> {
        if tense != Tense::Past {
            latest::promote_changes(&mut hits, tense == Tense::Present, &self.db.read(Weighed::read)?);
            let filter = query::Filter::new(query, self.clock.now());
            self.db.read(|db| latest::promote_successors(db, &mut hits, &filter, query))?;
        }
        hits.truncate(query.limit.min(MAX_LIMIT));
        Ok(hits)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Tense {
    Present,
    Past,
    Unsaid,
}
