//! Scoring the candidates. Relevance leads, and everything else only multiplies it.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::{
    Hit, Query, Why,
    cues::Cue,
    gather::Pool,
    question::{Question, Term},
    steps, unasked,
};
use crate::{Memory, Result, Source, index::Reader, project::same_project, terms, words::Stems};

/// Meaning's weight, where words have 1.
const MEANING: f32 = 1.15;
/// What a turn lends to the two before it and the two after. An answer follows the turn that names its topic.
const LENT: [[f32; 2]; 2] = [[0.25, 0.2], [0.5, 0.2]];
/// A turn that asks lends more to its answer, and keeps less.
const LENT_BY_A_QUESTION: f32 = 0.25;
const KEPT_BY_A_QUESTION: f32 = 0.8;
/// Only the best turns bring in neighbours that matched nothing themselves.
const LENDERS: usize = 40;
/// For holding the question's words together with the turns around it, and what those before and after count for.
const EXCHANGE: (f32, [[f32; 2]; 2]) = (0.5, [[0.8, 0.5], [0.5, 0.0]]);
/// How many of the best turns are looked at for words that nobody had said before.
const NEWS_AMONG: usize = 40;
/// For a heading that is all in the question, and all of it.
const HEADING: f32 = 1.0;
const FOCUS: f32 = 1.4;
const SESSION: f32 = 0.35;
pub(super) const AUTHOR: f32 = 2.0;
pub(super) const DATE: f32 = 0.25;
/// The reranker's weight, where the ranking before it has 1, and how much of its verdict a turn lends.
const RERANKER: (f32, f32) = (0.5, 0.6);
/// Unrelated texts come about this close.
const CHANCE_CLOSENESS: f32 = 0.2;

/// The evidence that the best memory needs, and the share of its score that the others need.
const WHEN_ASKED: (f32, f32) = (0.18, 0.05);
const WHEN_UNASKED: (f32, f32) = (0.0, 0.4);

const UNASKED_AMONG: usize = 5;
const USUAL_PLACE: usize = 4;

/// Best first. Memories numbered above `embedded_through` have no vector yet.
pub(super) fn rank(mut pool: Pool, index: &Reader, embedded_through: i64, follows: bool) -> Result<Vec<Hit>> {
    let (query, question, now) = (pool.query, pool.question, pool.now);
    let mut scored = relevance(&pool, embedded_through);
    let evidence = scored.values().map(|why| why.evidence).fold(0.0, f32::max);
    let (least_evidence, least_share) = if query.unasked { WHEN_UNASKED } else { WHEN_ASKED };
    if evidence < least_evidence {
        return Ok(Vec::new());
    }
    lend_to_neighbours(&mut pool, &mut scored)?;
    add_sessions(&pool, &mut scored);
    add_exchanges(&pool, &mut scored)?;

    let (mut hits, focus) = (Vec::new(), query.focus.as_deref().map(terms).unwrap_or_default());
    // Later memories first, so that they stay ahead among equals.
    for (n, mut why) in scored.into_iter().rev() {
        let Some(memory) = pool.candidates.get(&n).map(|candidate| candidate.memory.clone()) else { continue };
        if !focus.is_empty() && 2 * terms(&memory.text(2_000)).intersection(&focus).count() >= focus.len() {
            why.scale("focus", FOCUS);
        }
        let near = question.period.as_ref().map_or(0.0, |period| period.nearness(memory.timestamp));
        why.date = DATE * near;
        why.scale("date", 1.0 + near);
        why.scale("author", if question.named.binary_search(&n).is_ok() { AUTHOR } else { 1.0 });
        if why.is_turn {
            why.scale("substance", substance(&memory, question));
        }
        standing(&memory, query, now).into_iter().for_each(|(name, factor)| why.scale(name, factor));
        why.place.0 = n;
        let relevance = why.words + why.meaning + why.conversation + why.date;
        let relevance = if question.is_bare { relevance.max(0.1) } else { relevance };
        hits.push(Hit { score: relevance * why.factors.values().product::<f32>(), memory, why });
    }
    settle(&mut hits, 1.0);
    let mut stems = Stems::default();
    for (place, hit) in hits.iter_mut().enumerate() {
        if !hit.why.is_turn {
            hit.why.heading = if hit.why.matched == 0 { 0.0 } else { heading(&hit.memory, question, &mut stems) };
            hit.score += hit.why.heading;
        } else if place < NEWS_AMONG {
            let news = news(hit, index)?;
            hit.why.scale("news", news);
            hit.score *= news;
        }
    }
    hits.sort_by(|a, b| b.score.total_cmp(&a.score));
    // The turns around a turn are its second step.
    if follows && hits.first().is_some_and(|best| !best.why.is_turn) {
        take_second_step(&mut pool, index, &mut hits)?;
    }
    if query.unasked {
        let mut cosines: Vec<_> = pool.candidates.values().filter_map(|candidate| candidate.closeness).collect();
        cosines.sort_by(|a, b| b.total_cmp(a));
        let usual = cosines.get(USUAL_PLACE).map_or(CHANCE_CLOSENESS, |cosine| cosine.max(CHANCE_CLOSENESS));
        hits.truncate(query.limit + UNASKED_AMONG);
        hits.retain(|hit| unasked::would_help(hit, &pool, index, usual));
    }
    let sureness = evidence.min(1.0);
    settle(&mut hits, sureness);
    hits.retain(|hit| hit.score > least_share * sureness);
    Ok(hits)
}

/// The best match stays first, however well another is linked.
fn take_second_step(pool: &mut Pool, index: &Reader, hits: &mut Vec<Hit>) -> Result<()> {
    let best: Vec<_> = hits.iter().filter(|hit| !hit.why.is_turn).map(|hit| (hit.why.place.0, hit.score)).collect();
    let mut added = steps::follow(pool, index, &best)?;
    for hit in hits.iter_mut() {
        hit.why.link = added.remove(&hit.why.place.0).unwrap_or(0.0);
        hit.score += hit.why.link;
    }
    for (n, link) in added.into_iter().rev() {
        let why = Why { link, place: (n, Vec::new()), ..Why::default() };
        hits.extend(pool.candidates.remove(&n).map(|candidate| Hit { memory: candidate.memory, score: link, why }));
    }
    hits[0].score = hits.iter().map(|hit| hit.score).fold(0.0, f32::max);
    Ok(())
}

/// How well the question and one of the memory's headings cover each other.
fn heading(memory: &Memory, question: &Question, stems: &mut Stems) -> f32 {
    let fit = |heading: Vec<String>| {
        let asked: f32 =
            question.terms.iter().filter(|term| heading.contains(&term.text)).map(|term| term.weight).sum();
        let share = heading.iter().filter(|term| question.has(term)).count() as f32 / heading.len() as f32;
        (asked / question.whole).min(1.0).sqrt() * share.powi(4)
    };
    HEADING * steps::subjects(memory, stems).into_iter().map(fit).fold(0.0, f32::max)
}

/// A fact is told once and alluded to afterwards, so it is in the turn that first brought its words up.
fn news(turn: &Hit, index: &Reader) -> Result<f32> {
    let mut new_words = 0.0f32;
    for term in terms(&turn.memory.text(600)) {
        new_words += f32::from(index.first_holder(&term)? == Some(turn.why.place.0));
    }
    Ok(1.0 + 0.05 * (5.0 * new_words).ln_1p())
}

/// Adds a reranker's logits for the first hits to the ranking. It sees each turn alone, so its verdict is lent too.
pub(super) fn weigh_in(hits: &mut [Hit], logits: &[f32]) {
    let best_logit = logits.iter().copied().fold(f32::MIN, f32::max);
    let mut verdicts: HashMap<u32, f32> = HashMap::new();
    for (hit, logit) in hits.iter_mut().zip(logits).filter(|(_, logit)| logit.is_finite()) {
        hit.why.reranker = Some(*logit);
        let (n, loans) = &hit.why.place;
        for (n, share) in loans.iter().map(|(n, share)| (*n, RERANKER.1 * share)).chain([(*n, 1.0)]) {
            *verdicts.entry(n).or_default() += share * ((logit - best_logit) / 6.0).exp();
        }
    }
    let sureness = hits.first().map_or(0.0, |best| best.score);
    for hit in hits.iter_mut() {
        hit.score += RERANKER.0 * sureness * verdicts.get(&hit.why.place.0).unwrap_or(&0.0);
    }
    settle(hits, sureness);
}

/// Sorts the hits and makes the best score say how sure the search is, so that scores from two vaults compare.
fn settle(hits: &mut [Hit], sureness: f32) {
    hits.sort_by(|a, b| b.score.total_cmp(&a.score));
    let best = hits.first().map_or(1.0, |best| best.score.max(f32::EPSILON));
    hits.iter_mut().for_each(|hit| hit.score *= sureness / best);
}

/// Words and meaning, each as a share of the best, and together at most 1.
fn relevance(pool: &Pool, embedded_through: i64) -> BTreeMap<u32, Why> {
    let question = pool.question;
    let cosines = || pool.candidates.values().filter_map(|candidate| candidate.closeness);
    let nearest = cosines().fold(0.0, f32::max);
    let farthest = cosines().fold(nearest - 0.1, f32::min).max(CHANCE_CLOSENESS / 2.0);
    let mut scored = BTreeMap::new();
    for (n, candidate) in &pool.candidates {
        let (matched, coverage) = question.matched_by(*n);
        let closeness = candidate.closeness.unwrap_or(0.0);
        let is_dated = question.period.as_ref().is_some_and(|period| period.nearness(candidate.memory.timestamp) > 0.9);
        let is_meant = question.is_bare && is_dated || question.named.binary_search(n).is_ok();
        let why = Why {
            matched,
            terms: question.terms_in(matched).map(|term| (term.text.clone(), term.weight)).collect(),
            evidence: (coverage + 1.9 * (closeness - CHANCE_CLOSENESS).max(0.0)).max(if is_meant { 0.3 } else { 0.0 }),
            coverage,
            closeness,
            words: candidate.words,
            meaning: MEANING * ((closeness - farthest) / (nearest - farthest).max(0.1)).max(0.0),
            ..Why::default()
        };
        scored.insert(*n, why);
    }
    // When even the best match has few of the question's words, words are poor evidence and meaning should decide.
    let trust = scored.values().map(|why| why.coverage).fold(0.0, f32::max).sqrt();
    for (n, why) in &mut scored {
        // A memory must not lose its place only because it is still waiting to be embedded.
        if nearest > 0.0 && i64::from(*n) > embedded_through {
            why.meaning = MEANING * why.words * trust;
        }
        why.words *= trust;
    }
    let best = scored.values().map(|why| why.words + why.meaning).fold(f32::EPSILON, f32::max);
    for why in scored.values_mut() {
        (why.words, why.meaning) = (why.words / best, why.meaning / best);
    }
    scored
}

fn lend_to_neighbours(pool: &mut Pool, scored: &mut BTreeMap<u32, Why>) -> Result<()> {
    let mut lenders: Vec<_> = scored.iter().map(|(n, why)| (*n, why.words + why.meaning)).collect();
    lenders.sort_by(|a, b| b.1.total_cmp(&a.1));
    for (place, (n, score)) in lenders.into_iter().enumerate() {
        let memory = &pool.candidates[&n].memory;
        let Some(sides) = pool.turns_around(n, memory)? else { continue };
        let mut lent = LENT;
        let asks = memory.content.contains(['?', '？']);
        lent[1][0] += if asks { LENT_BY_A_QUESTION } else { 0.0 };
        let loans: Vec<_> =
            sides.into_iter().zip(lent).flat_map(|(side, shares)| side.into_iter().zip(shares)).collect();
        let lender = scored.entry(n).or_default();
        (lender.is_turn, lender.place.1) = (true, loans.clone());
        if asks {
            (lender.words, lender.meaning) = (KEPT_BY_A_QUESTION * lender.words, KEPT_BY_A_QUESTION * lender.meaning);
        }
        for (neighbour, share) in loans {
            if scored.contains_key(&neighbour) || place < LENDERS && pool.admit(neighbour)?.is_some() {
                let neighbour = scored.entry(neighbour).or_default();
                neighbour.conversation += share * score;
                neighbour.is_turn = true;
            }
        }
    }
    Ok(())
}

/// A question's words are often spread over a turn and those that it answers.
fn add_exchanges(pool: &Pool, scored: &mut BTreeMap<u32, Why>) -> Result<()> {
    for (n, turn) in scored.iter_mut().filter(|(_, why)| why.is_turn) {
        let sides = pool.candidates.get(n).map(|it| pool.turns_around(*n, &it.memory)).transpose()?.flatten();
        let around =
            sides.into_iter().flatten().zip(EXCHANGE.1).flat_map(|(side, shares)| side.into_iter().zip(shares));
        let around: Vec<_> = around.chain([(*n, 1.0)]).collect();
        let held = |term: &Term| around.iter().map(|(n, share)| share * term.presence(*n)).fold(0.0, f32::max);
        let weight: f32 = pool.question.terms.iter().map(|term| term.weight * held(term)).sum();
        turn.conversation += EXCHANGE.0 * (weight / pool.question.whole).min(1.0);
    }
    Ok(())
}

/// Lifts every turn of a conversation by how well the conversation as a whole matches.
fn add_sessions(pool: &Pool, scored: &mut BTreeMap<u32, Why>) {
    let session_of = |n: &u32| pool.candidates.get(n).and_then(|candidate| candidate.memory.session.as_deref());
    let mut sessions: HashMap<_, Vec<u64>> = HashMap::new();
    for (n, turn) in scored.iter().filter(|(_, why)| why.is_turn) {
        sessions.entry(session_of(n)).or_default().push(turn.matched);
    }
    let score = |turns: &[u64]| -> f32 {
        let holders = |bit: usize| turns.iter().filter(|matched| *matched >> bit & 1 == 1).count() as f32;
        pool.question
            .terms
            .iter()
            .enumerate()
            .map(|(bit, term)| term.weight * holders(bit) / (holders(bit) + 1.2))
            .sum()
    };
    let scores: HashMap<_, _> = sessions.iter().map(|(session, turns)| (*session, score(turns))).collect();
    let best = scores.values().copied().fold(f32::EPSILON, f32::max);
    for (n, turn) in scored.iter_mut().filter(|(_, why)| why.is_turn) {
        turn.conversation += SESSION * scores[&session_of(n)] / best;
    }
}

/// Much of a conversation is greeting and asking. Facts are in the longer turns that say when something happened.
fn substance(turn: &Memory, question: &Question) -> f32 {
    let length = (turn.content.len() as f32 / 150.0).clamp(0.2, 2.0).powf(0.1);
    let dated = match (Cue::Time.is_in(&turn.content), question.asks_when) {
        (false, _) => 1.0,
        (true, false) => 1.15,
        (true, true) => 1.5,
    };
    length * dated
}

/// What a memory brings to every search, whatever the question.
fn standing(memory: &Memory, query: &Query, now: Timestamp) -> [(&'static str, f32); 6] {
    let half_life_days = match memory.kind.as_str() {
        _ if memory.pinned => f32::INFINITY,
        "thought" => 14.0,
        "handoff" => 30.0,
        "research" | "summary" | "reflection" => 90.0,
        "decision" | "antipattern" => 180.0,
        "preference" => f32::INFINITY,
        _ => 60.0,
    };
    let age_days = now.duration_since(memory.as_of()).as_secs_f32().max(0.0) / 86_400.0;
    let project = match (&query.project, &memory.project) {
        (Some(here), Some(there)) if same_project(here, there) => 1.25,
        (Some(_), Some(_)) => 0.75,
        _ => 1.0,
    };
    [
        ("recency", 0.92 + 0.08 * (-age_days / half_life_days).exp2()),
        ("importance", 1.0 + 0.015 * (f32::from(memory.importance) - 5.0)),
        ("pinned", if memory.pinned { 1.3 } else { 1.0 }),
        ("use", 1.0 + (0.04 * (memory.uses as f32).ln_1p()).min(0.12)),
        ("project", project),
        ("hearsay", if memory.source == Source::Web { 0.9 } else { 1.0 }),
    ]
}
