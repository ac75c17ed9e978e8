//! Putting the latest word on a subject first.

use std::{cmp::Reverse, collections::HashSet};

use pagu_protocol::text::clip;
use rusqlite::Connection;

use super::{Hit, Query, Why, cues::Cue, query::Filter};
use crate::{
    Memory, Result, Source, Vault,
    overturn::{self, Weighed},
    rows,
    words::{self, Shape, Stems},
};

/// How far down the list a later word is looked for.
const RIVALS: usize = 10;
const MOST_DOUBTS: usize = 2;
/// The share of an earlier statement's words of the question that a doubt needs to go above it.
const ANSWERS: f32 = 0.25;
const READ_CHARS: usize = 2_000;

/// A memory that reports a change goes above an earlier one that matched the same words. Nothing is hidden, so a
/// wrong guess costs one place.
pub(super) fn promote_changes(hits: &mut [Hit], asks_present: bool, weighed: &Weighed) {
    let rivals = hits.len().min(RIVALS);
    let Some(first) = hits.first().cloned() else { return };
    // A question about the present is answered by the newest word even if that is worded quite differently.
    let (least_overlap, least_score) = if asks_present { (0.35, 0.25) } else { (0.75, 0.6) };
    let follows = |hit: &Hit, leader: &Hit| {
        let shared = first.why.matched & hit.why.matched;
        let shared_terms = first.why.terms.iter().filter(|(term, _)| hit.why.terms.contains_key(*term));
        let overlap = shared_terms.map(|(_, weight)| weight).sum::<f32>() / first.why.terms.values().sum::<f32>();
        // Of two things said to an agent that answer equally, the later is the safer to go by.
        let is_said = |hit: &Hit| matches!(hit.memory.source, Source::Host(_)) && hit.memory.kind != "handoff";
        let answers_too = shared == first.why.matched && (asks_present || is_said(hit) && is_said(leader));
        let is_update = answers_too || Cue::Change.is_in(&hit.memory.content);
        let is_weighed = |hit: &Hit| weighed.holds(hit.why.place.0.into(), &hit.memory);
        hit.memory.as_of() > leader.memory.as_of()
            && (answers_too || !(is_weighed(hit) && is_weighed(leader)))
            && hit.memory.superseded_by.is_none()
            && hit.memory.belongs_in(leader.memory.project.as_deref())
            && hit.memory.source.may_overrule(&leader.memory.source)
            && (asks_present || is_plain_note(hit) && !leader.memory.pinned)
            && (shared.count_ones() > 1 || shared == first.why.matched)
            && overlap >= least_overlap
            && hit.score >= least_score * first.score
            && is_update
    };
    while let Some(later) = (1..rivals).find(|at| follows(&hits[*at], &hits[0])) {
        hits[later].why.later_than = Some(hits[0].memory.id.clone());
        hits[later].score = hits[0].score;
        hits[..=later].rotate_right(1);
    }
}

/// In talk, or somewhere in a long text, a word such as "now" is no report of a change.
fn is_plain_note(hit: &Hit) -> bool {
    !hit.why.is_turn && hit.memory.collection.is_none() && hit.memory.content.len() <= 600
}

/// Brings in the memory that superseded a hit, or those that put it in doubt, whether or not they matched.
pub(super) fn promote_successors(db: &Connection, hits: &mut Vec<Hit>, filter: &Filter, query: &Query) -> Result<()> {
    let (mut at, mut looked_at, weighed) = (0, HashSet::new(), Weighed::read(db)?);
    while at < hits.len().min(query.limit) {
        let earlier = hits[at].memory.clone();
        if !looked_at.insert(earlier.id.clone()) {
            at += 1;
            continue;
        }
        let mut place = at;
        for later in later_words(db, &earlier, filter, &query.text)? {
            if hits[..=place].iter().all(|hit| hit.memory.id != later.id) {
                let [has, had] = [&later, &earlier].map(|memory| asked(&query.text, memory) as f32);
                // Unless the checker has tied the two, a change that has much less of the question is more likely about
                // something else. So is a change of a change.
                let is_meant = match hits[at].why.later_than {
                    None => has >= ANSWERS * had || weighed.holds(rows::require(db, &later.id)?.n, &later),
                    Some(_) => has >= had.max(1.0),
                };
                let leads = earlier.superseded_by.is_some() || !earlier.pinned && is_meant;
                put(hits, place, later, leads);
                place += usize::from(leads);
            }
        }
    }
    Ok(())
}

impl Vault {
    /// The same memories, each after the later statements that put it in doubt, of those that `query` would admit. A list
    /// of one kind of memory would otherwise tell an agent only what may no longer hold.
    pub fn with_doubts(&self, memories: Vec<Memory>, query: &Query) -> Result<Vec<Memory>> {
        let query = &self.confine(query);
        let (filter, mut all, mut seen) = (Filter::new(query, self.clock.now()), Vec::new(), HashSet::new());
        for mut memory in memories {
            let later = self.db.read(|db| later_words(db, &memory, &filter, &memory.content))?;
            // A doubt may have been superseded in its turn.
            memory.doubted_by = later.iter().map(|it| it.id.clone()).collect();
            all.extend(later.into_iter().chain([memory]).filter(|it| seen.insert(it.id.clone())));
        }
        Ok(all)
    }
}

/// The likeliest first, and each as it now stands.
fn later_words(db: &Connection, memory: &Memory, filter: &Filter, question: &str) -> Result<Vec<Memory>> {
    let newest = |id: &str| overturn::successors(db, id).map(|all| all.into_iter().rfind(|it| filter.admits(it)));
    if memory.superseded_by.is_some() {
        return Ok(Vec::from_iter(newest(&memory.id)?));
    }
    let mut later = Vec::new();
    for id in memory.doubted_by.iter().rev().take(RIVALS) {
        let doubt = rows::find(db, id)?.map(|stored| stored.memory).filter(|it| filter.admits(it));
        // Saying it again has settled the doubts before that.
        if let Some(doubt) = doubt.filter(|doubt| doubt.timestamp >= memory.as_of()) {
            later.push(newest(id)?.unwrap_or(doubt));
        }
    }
    later.sort_by_cached_key(|doubt| Reverse((asked(question, doubt), doubt.as_of())));
    later.truncate(MOST_DOUBTS);
    Ok(later)
}

/// How many of the question's telling words and ideographs a statement has.
fn asked(question: &str, statement: &Memory) -> usize {
    let stems = &mut Stems::default();
    let (asked, said) = (words::split(&clip(question, READ_CHARS), stems), words::split(&statement.content, stems));
    asked
        .iter()
        .filter(|word| word.is_telling() && word.shape != Shape::Pair)
        .filter(|word| said.iter().any(|own| words::are_akin(&own.term, &word.term)))
        .count()
}

/// Puts a later memory just above the hit at `at`, or else just below it.
fn put(hits: &mut Vec<Hit>, at: usize, memory: Memory, above: bool) {
    let own = hits.iter().position(|hit| hit.memory.id == memory.id).map(|place| hits.remove(place).why);
    let why = Why { later_than: Some(hits[at].memory.id.clone()), ..own.unwrap_or_default() };
    hits.insert(at + usize::from(!above), Hit { memory, score: hits[at].score, why });
}
