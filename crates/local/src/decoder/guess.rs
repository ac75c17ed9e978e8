//! Guessing what a reply says next, where it repeats its prompt.

/// A shorter match is chance.
const LEAST_MATCH: usize = 2;
/// More would waste too much where a quotation ends.
const MOST_GUESSES: usize = 11;

/// What followed the longest earlier occurrence of the end of `tokens`. The longer the match, the longer the guess.
pub fn guess(tokens: &[u32]) -> &[u32] {
    let matched = |end: usize| {
        let pairs = tokens[..end].iter().rev().zip(tokens.iter().rev());
        pairs.take(4 * MOST_GUESSES).take_while(|(a, b)| a == b).count()
    };
    match (1..tokens.len()).map(|end| (matched(end), end)).max() {
        Some((length, end)) if length >= LEAST_MATCH => &tokens[end..tokens.len().min(end + length.min(MOST_GUESSES))],
        _ => &[],
    }
}
