//! Putting the latest word on a subject first.

use rusqlite::Connection;

use super::{Hit, Query, Why, cues::Cue, query::Filter};
use crate::{Result, Source, rows};

/// How far down the list a later word is looked for.
const RIVALS: usize = 10;
const LONGEST_CHAIN: usize = 100;

/// A memory that reports a change goes above an earlier one that matched the same words. Nothing is hidden, so a
/// wrong guess costs one place.
pub(super) fn promote_changes(hits: &mut [Hit], asks_present: bool) {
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
        hit.memory.as_of() > leader.memory.as_of()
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

/// Puts the memory that superseded a hit just above it, whether or not it matched.
pub(super) fn promote_successors(
    db: &Connection,
    hits: &mut Vec<Hit>,
    query: &Query,
    now: jiff::Timestamp,
) -> Result<()> {
    let (filter, mut at) = (Filter::new(query, now), 0);
    while at < hits.len().min(query.limit) {
        let mut newest = None;
        let mut next = hits[at].memory.superseded_by.clone();
        for _ in 0..LONGEST_CHAIN {
            let Some(stored) = next.map(|id| rows::find(db, &id)).transpose()?.flatten() else { break };
            next = stored.memory.superseded_by.clone();
            newest = Some(stored.memory).filter(|memory| filter.admits(memory)).or(newest);
        }
        if let Some(memory) = newest.filter(|newest| hits[..=at].iter().all(|hit| hit.memory.id != newest.id)) {
            let own = hits.iter().position(|hit| hit.memory.id == memory.id).map(|place| hits.remove(place).why);
            let why = Why { later_than: Some(hits[at].memory.id.clone()), ..own.unwrap_or_default() };
            hits.insert(at, Hit { memory, score: hits[at].score, why });
        }
        at += 1;
    }
    Ok(())
}
