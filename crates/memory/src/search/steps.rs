//! Following a question for a second step: the names in the best memories lead to those that hold the rest of it.

use std::collections::{BTreeMap, HashMap};

use super::{gather::Pool, question::Question};
use crate::{
    Memory, Result,
    index::Reader,
    words::{self, Stems},
};

/// The weights, where the best match has 1, of a memory that is followed, of sharing a rare name with one, of being
/// what it names, and of holding the words of the question that it lacks.
const FOLLOWED: f32 = 0.45;
const SHARES_A_NAME: f32 = 0.8;
const IS_NAMED: f32 = 0.5;
const HOLDS_THE_REST: f32 = 0.5;
const MOST_FOLLOWED: usize = 3;
/// A memory that scores this much below the best is followed with about a third of its weight.
const FADES_OVER: f32 = 0.15;
/// A memory that leaves less of the question open than this is followed less.
const OPEN_ENOUGH: f32 = 0.25;
const MOST_NAMES: usize = 60;
const MOST_REACHED: usize = 30;
const READ_BYTES: usize = 4_000;

/// What the second step adds to each memory's score. `best` has the first step's memories in order, with their scores.
pub(super) fn follow(pool: &mut Pool, index: &Reader, best: &[(u32, f32)]) -> Result<BTreeMap<u32, f32>> {
    let (question, mut stems, mut added) = (pool.question, Stems::default(), BTreeMap::<u32, [f32; 4]>::new());
    for &(from, score) in best.iter().take(MOST_FOLLOWED) {
        let Some(memory) = pool.candidates.get(&from).map(|candidate| candidate.memory.clone()) else { continue };
        let (held, _) = question.matched_by(from);
        let open: f32 = question.terms_in(!held).map(|term| term.weight).sum();
        let weight = ((score / best[0].1 - 1.0) / FADES_OVER).exp() * (open / question.whole / OPEN_ENOUGH).min(1.0);
        let rest = |n: u32| {
            question.terms_in(!held).map(|it| it.weight * it.impact(n)).sum::<f32>() / open.max(index.rarity(1))
        };
        let text = &memory.content[..memory.content.floor_char_boundary(READ_BYTES)];
        let links = links(index, question, text, from, &mut stems)?;
        let mut reached: Vec<_> =
            links.iter().map(|(n, link)| (*n, SHARES_A_NAME * link + HOLDS_THE_REST * rest(*n))).collect();
        reached.sort_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        for (n, _) in reached.into_iter().take(MOST_REACHED) {
            pool.admit(n)?;
        }
        let (said, own) = (in_order(text, &mut stems), subjects(&memory, &mut stems));
        for (&n, candidate) in &pool.candidates {
            let parts = if n == from {
                [FOLLOWED, 0.0, 0.0, 0.0]
            } else {
                let link = links.get(&n).copied().unwrap_or(0.0);
                let is_new = |name: &Vec<String>| !own.contains(name) && !name.iter().all(|term| question.has(term));
                let is_said = |name: &Vec<String>| said.windows(name.len()).any(|run| run == name);
                let is_named =
                    link > 0.0 && subjects(&candidate.memory, &mut stems).iter().any(|it| is_new(it) && is_said(it));
                [0.0, SHARES_A_NAME * link, if is_named { IS_NAMED } else { 0.0 }, HOLDS_THE_REST * rest(n)]
            };
            added.entry(n).or_default().iter_mut().zip(parts).for_each(|(most, part)| *most = most.max(weight * part));
        }
    }
    Ok(added.into_iter().map(|(n, parts)| (n, parts.iter().sum())).collect())
}

/// For each memory that shares a name with a text, how rare its rarest is, up to 1. The question's own names lead
/// nowhere new.
fn links(index: &Reader, question: &Question, text: &str, from: u32, stems: &mut Stems) -> Result<HashMap<u32, f32>> {
    let mut links = HashMap::new();
    let mut names = Vec::new();
    for name in words::names(text).map(|name| in_order(name, stems)) {
        if !name.iter().all(|term| question.has(term)) && !names.contains(&name) && names.len() < MOST_NAMES {
            names.push(name);
        }
    }
    for name in names {
        let mut holders = index.postings(&name[0])?;
        for term in &name[1..] {
            let others = index.postings(term)?;
            holders.retain(|(n, _)| others.binary_search_by_key(n, |other| other.0).is_ok());
        }
        holders.retain(|(n, _)| *n != from);
        let rarity = index.rarity(holders.len()) / index.rarity(1);
        for (n, _) in holders.into_iter().rev().take(super::question::COMMON) {
            links.entry(n).and_modify(|most: &mut f32| *most = most.max(rarity)).or_insert(rarity);
        }
    }
    Ok(links)
}

fn in_order(text: &str, stems: &mut Stems) -> Vec<String> {
    words::split(text, stems).into_iter().filter(|word| !word.stop).map(|word| word.term.to_string()).collect()
}

/// The terms of each of its headings, without what only tells it from a namesake, as in "Mercury (planet)".
pub(super) fn subjects(memory: &Memory, stems: &mut Stems) -> Vec<Vec<String>> {
    let headings = memory.headings().map(|heading| heading.split_once(" (").map_or(heading, |(name, _)| name));
    headings.map(|heading| in_order(heading, stems)).filter(|terms| !terms.is_empty()).collect()
}
