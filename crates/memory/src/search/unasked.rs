//! Whether a memory is likely to help someone who did not ask for it.
//!
//! In a large vault some page holds the words of any short prompt. So words of everyday work count for nothing here,
//! and a long text must hold most of the others, and rare ones.

use super::{Hit, dates::Period, gather::Pool};
use crate::{
    index::Reader,
    words::{self, Stems},
};

/// A text up to this long says one thing, so a word in it is part of its subject.
const SHORT_BYTES: usize = 400;
/// With more memories than this, even the short sections of files match by chance.
const FEW_MEMORIES: f32 = 500.0;
/// What a cosine gains from each word in common that no other memory has, up to two, and from the prompt's asking.
const RARE_WORD: f32 = 0.13;
const ASKING: f32 = 0.12;
/// What it must then come to, and by how much it must lead what is usual.
const CLOSE: f32 = 0.49;
const LEAD: f32 = 0.18;
/// The cosine that makes one shared word more than chance.
const AKIN: f32 = 0.24;

/// `usual` is the cosine of a memory a few places down.
pub(super) fn would_help(hit: &Hit, pool: &Pool, index: &Reader, usual: f32) -> bool {
    let (n, memory, question) = (hit.why.place.0, &hit.memory, pool.question);
    let is_statement = memory.content.len() <= SHORT_BYTES && memory.collection.is_none();
    // "Where do I work?" has one word, and an everyday one.
    let is_about_it = hit.why.terms.len() > 1 || hit.why.closeness >= AKIN;
    if is_statement && question.asks && is_about_it && hit.why.coverage >= 0.7 {
        return true;
    }
    let subjects = || question.terms.iter().filter(|term| term.is_subject);
    if subjects().next().is_none() {
        let is_then = |period: &Period| period.end <= pool.now && period.nearness(memory.timestamp) > 0.9;
        return question.asks && question.period.as_ref().is_some_and(is_then);
    }
    let held: Vec<_> = subjects().filter(|term| term.impact(n) > 0.0).collect();
    let weight: f32 = held.iter().map(|term| term.weight * term.presence(n)).sum();
    // How much of the prompt it has; the same by how often; and how many words that no other memory has that is worth.
    let share = weight / question.of_subjects;
    let strength = held.iter().map(|term| term.weight * term.impact(n)).sum::<f32>() / question.of_subjects;
    let rarity = weight / index.rarity(1);
    let is_short =
        memory.content.len() <= SHORT_BYTES && (memory.collection.is_none() || index.memories <= FEW_MEMORIES);
    let backing = if is_short { RARE_WORD * rarity.min(2.0) } else { 0.0 } + if question.asks { ASKING } else { 0.0 };
    let is_close = hit.why.closeness > 0.0 && hit.why.closeness + backing >= CLOSE.max(usual + LEAD);
    // An embedder reads all of a short text, so it can also tell that a shared word has another sense there.
    if is_close || is_short && hit.why.closeness > 0.0 {
        return is_close || share >= 0.95;
    }
    let stems = &mut Stems::default();
    let is_held = |word: &words::Word| held.iter().any(|term| *term.text == *word.term);
    if is_short {
        let by_name = || {
            let inner = memory.content.split_once(' ').map_or("", |(_, rest)| rest);
            words::names(inner).any(|name| words::split(name, &mut Stems::default()).iter().all(is_held))
        };
        let least = match () {
            () if question.asks && is_statement => 0.22,
            () if question.asks || held.len() > 1 || by_name() => 0.28,
            () => 0.55,
        };
        return share >= 0.95 || share >= least && rarity >= 0.6;
    }
    let mut is_phrase = || {
        words::split(&memory.text(usize::MAX), stems).windows(2).any(|two| two[0] != two[1] && two.iter().all(is_held))
    };
    let is_its_subject =
        || memory.headings().any(|heading| words::split(heading, &mut Stems::default()).iter().any(is_held));
    strength >= 0.8 && rarity >= 1.25
        || strength >= 1.25 && rarity >= 0.8
        || strength >= 0.65 && rarity >= 0.9 && (question.asks || held.len() > 1) && is_its_subject()
        || share >= 0.95 && held.len() > 1 && is_phrase()
}
