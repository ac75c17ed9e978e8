//! Whether a memory is likely to help someone who did not ask for it.
//!
//! In a large vault some page holds the words of any short prompt. So words of everyday work count for nothing here,
//! and a long text must hold most of the others, and rare ones.

use super::{Hit, question::Question};
use crate::{
    index::Reader,
    words::{self, Stems},
};

/// A text up to this long says one thing, so a word in it is part of its subject.
const SHORT_BYTES: usize = 400;
/// With more memories than this, even the short sections of files match by chance.
const FEW_MEMORIES: f32 = 500.0;
/// The cosine that speaks for itself, and by how much it must stand out from the others among the nearest.
const CLOSE: (f32, f32) = (0.45, 0.22);

/// `usual` is the cosine of the last among the nearest.
pub(super) fn would_help(hit: &Hit, question: &Question, index: &Reader, usual: f32) -> bool {
    let (n, memory) = (hit.why.place.0, &hit.memory);
    let subjects = || question.terms.iter().filter(|term| term.is_subject);
    if subjects().next().is_none() {
        return question.is_bare
            && question.asks
            && question.period.as_ref().is_some_and(|it| it.nearness(memory.timestamp) > 0.9);
    }
    if hit.why.closeness >= CLOSE.0.max(usual + CLOSE.1) {
        return true;
    }
    let held: Vec<_> = subjects().filter(|term| term.impact(n) > 0.0).collect();
    let weight: f32 = held.iter().map(|term| term.weight * term.presence(n)).sum();
    // How much of the prompt it has; the same by how often; and how many words that no other memory has that is worth.
    let share = weight / question.of_subjects;
    let strength = held.iter().map(|term| term.weight * term.impact(n)).sum::<f32>() / question.of_subjects;
    let rarity = weight / index.rarity(1);
    let stems = &mut Stems::default();
    let is_held = |word: &words::Word| held.iter().any(|term| *term.text == *word.term);
    if memory.content.len() <= SHORT_BYTES && (memory.collection.is_none() || index.memories <= FEW_MEMORIES) {
        let by_name = || {
            let inner = memory.content.split_once(' ').map_or("", |(_, rest)| rest);
            words::names(inner).any(|name| words::split(name, &mut Stems::default()).iter().all(is_held))
        };
        let least = if held.len() > 1 || question.asks || by_name() { 0.28 } else { 0.45 };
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
