//! From logits to the next token.

use llguidance::toktrie::TokTrie;

const MOST_CANDIDATES: usize = 20;
/// A candidate must be at least this likely, as a share of the likeliest.
const LEAST_SHARE: f32 = 0.05;

/// `None` when every token is ruled out.
pub fn pick(logits: &[f32], temperature: f32, random: &mut fastrand::Rng) -> Option<u32> {
    let best = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    if !best.is_finite() {
        return None;
    }
    let temperature = temperature.max(1e-6);
    let floor = best + temperature * LEAST_SHARE.ln();
    let mut candidates: Vec<_> = (0..).zip(logits).filter(|(_, logit)| **logit >= floor).collect();
    candidates.sort_by(|a, b| b.1.total_cmp(a.1));
    candidates.truncate(MOST_CANDIDATES);
    let weight = |logit: &f32| ((logit - best) / temperature).exp();
    let mut point = random.f32() * candidates.iter().map(|(_, logit)| weight(logit)).sum::<f32>();
    let chosen = candidates.iter().find(|(_, logit)| {
        point -= weight(logit);
        point <= 0.0
    });
    chosen.or(candidates.first()).map(|(token, _)| *token)
}

/// Lowers each token that would extend a repeat of more than `allowed` tokens, the more the longer the repeat.
/// Single words stay free to recur, which a plain repetition penalty would not allow.
pub fn discourage_repeats(logits: &mut [f32], written: &[u32], allowed: usize) {
    let mut longest = std::collections::HashMap::new();
    for (at, &next) in written.iter().enumerate() {
        let pairs = written[..at].iter().rev().zip(written.iter().rev());
        let length = pairs.take(allowed + 32).take_while(|(a, b)| a == b).count();
        if length >= allowed {
            longest.entry(next).and_modify(|most: &mut usize| *most = length.max(*most)).or_insert(length);
        }
    }
    for (token, length) in longest {
        logits[token as usize] -= 1.4_f32.powi((length - allowed) as i32);
    }
}

/// The paths, addresses and codes in a text.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split_whitespace().map(|word| word.trim_matches(|letter: char| !letter.is_alphanumeric()));
    words.filter(|word| word.contains(|letter: char| letter.is_ascii_digit() || "./_-".contains(letter)))
}

/// Raises the token that goes on spelling a name which `call` has begun, since a small model miscopies them.
pub fn encourage_copying(logits: &mut [f32], call: &[u8], names: &[String], trie: &TokTrie) {
    let begun = call.rsplit(|byte| b" \"'".contains(byte)).next().filter(|begun| begun.len() >= 2);
    let rests = names.iter().filter_map(|name| name.as_bytes().strip_prefix(begun?));
    let tokens: std::collections::HashSet<_> = rests.filter_map(|rest| trie.all_prefixes(rest).pop()).collect();
    tokens.into_iter().for_each(|token| logits[token as usize] += 3.0);
}
