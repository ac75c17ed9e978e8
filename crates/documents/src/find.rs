//! Ranking a document's passages for some words.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::{Passage, document::MARGINS};

const MAX_TERMS: usize = 32;
/// A passage that scores under this share of the best is not an answer.
const LEAST_SHARE: f32 = 0.3;

/// Lower case, without accents.
pub(crate) fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.nfkd().filter(|letter| !is_combining_mark(*letter)).nfc().flat_map(char::to_lowercase).collect()
}

/// In a script that has no spaces, each character counts as a word.
pub(crate) fn words(folded: &str) -> impl Iterator<Item = &str> {
    folded.split(|letter: char| !letter.is_alphanumeric()).flat_map(|mut word| {
        std::iter::from_fn(move || {
            let first = word.chars().next()?;
            let end = if is_unspaced(first) { first.len_utf8() } else { word.find(is_unspaced).unwrap_or(word.len()) };
            let taken;
            (taken, word) = word.split_at(end);
            Some(taken)
        })
    })
}

/// Thai, Chinese and Japanese.
pub(crate) fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{E00}'..='\u{E7F}' | '\u{3000}'..='\u{9FFF}' | '\u{FF00}'..='\u{FFEF}')
}

/// 1 for the same word, and less for what may be another form of it.
fn likeness(term: &str, word: &str) -> f32 {
    let shared = term.bytes().zip(word.bytes()).take_while(|(a, b)| a == b).count();
    match shared {
        _ if term == word => 1.0,
        4.. if shared + 3 >= term.len().max(word.len()) && !term.contains(char::is_numeric) => 0.6,
        _ => 0.0,
    }
}

/// The passages that hold some of the words, best first: BM25, in which a pair of neighbouring words is a term too.
pub(crate) fn rank(passages: &[Passage], query: &str) -> Vec<usize> {
    let query = fold(query);
    let terms: Vec<_> = words(&query).take(MAX_TERMS).collect();
    let count = |passage: &Passage| {
        let mut counts = vec![0.0; terms.len() * 2];
        for (text, weight) in [(passage.text, 1.0), (passage.section.last().copied().unwrap_or_default(), 0.5)] {
            let mut before = 0u64;
            for word in words(&fold(text)) {
                let mut now = 0;
                for (index, term) in terms.iter().enumerate() {
                    let likeness = likeness(term, word) * weight;
                    counts[index] += likeness;
                    counts[terms.len() + index] += if before << 1 >> index & 1 == 1 { likeness } else { 0.0 };
                    now |= u64::from(likeness > 0.0) << index;
                }
                before = now;
            }
        }
        counts
    };
    let counts: Vec<Vec<f32>> = passages.iter().map(count).collect();
    let rarity = |term: usize| {
        let holders = counts.iter().filter(|counts| counts[term] > 0.0).count() as f32;
        (1.0 + (passages.len() as f32 - holders + 0.5) / (holders + 0.5)).ln()
    };
    let rarities: Vec<_> = (0..terms.len() * 2).map(rarity).collect();
    let usual = passages.iter().map(|passage| passage.text.len()).sum::<usize>() as f32 / passages.len() as f32;
    let score = |(passage, counts): (&Passage, &Vec<f32>)| {
        let damping = 0.7 + 0.3 * passage.text.len() as f32 / usual;
        let score: f32 = counts.iter().zip(&rarities).map(|(count, rarity)| rarity * count / (count + damping)).sum();
        if passage.place.is_some_and(|place| MARGINS.contains(place)) { score / 2.0 } else { score }
    };
    let scores: Vec<_> = passages.iter().zip(&counts).map(score).collect();
    let least = scores.iter().copied().fold(0.0, f32::max) * LEAST_SHARE;
    let mut ranked: Vec<_> = (0..passages.len()).filter(|index| scores[*index] > least).collect();
    ranked.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
    ranked
}
