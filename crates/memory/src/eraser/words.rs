//! A text as the words by which a quotation is recognised. It runs over every stored record, so it allocates nothing.

/// What a word of a language with spaces weighs. An ideograph weighs 1, and an address or a path nothing.
pub(super) const WORD: usize = 2;

#[derive(Clone, Copy)]
pub(super) struct Word {
    /// The same in any case.
    pub hash: u64,
    pub start: usize,
    pub end: usize,
    pub weight: usize,
}

/// An address, a path and a name such as `tide-table.md` are one word each, so no part of one can match.
pub(super) fn words(text: &str) -> impl Iterator<Item = Word> {
    let mut letters = text.char_indices().peekable();
    std::iter::from_fn(move || {
        let (start, first) = loop {
            match letters.next()? {
                // Records hold JSON, and JSON inside JSON.
                (_, '\\') => drop(letters.next_if(|(_, next)| matches!(next, 'n' | 'r' | 't'))),
                (at, letter) if letter.is_alphanumeric() || is_sign(letter) => break (at, letter),
                _ => {}
            }
        };
        let mut word = Word { hash: with_letter(0, first), start, end: start + first.len_utf8(), weight: WORD };
        if is_sign(first) {
            return Some(Word { weight: 1, ..word });
        }
        let (mut hash, mut has_slash) = (word.hash, false);
        while let Some(&(at, letter)) = letters.peek() {
            let is_letter = letter.is_alphanumeric() && !is_sign(letter);
            let joins = || match letter {
                '-' | '_' | '.' | '/' => true,
                ':' | '?' | '=' | '&' | '%' | '#' | '@' | '~' | '+' => has_slash || text[at..].starts_with("://"),
                _ => false,
            };
            if !is_letter && !joins() {
                break;
            }
            letters.next();
            (hash, has_slash) = (with_letter(hash, letter), has_slash || letter == '/');
            if is_letter {
                word = Word { hash, start, end: at + letter.len_utf8(), weight: if has_slash { 0 } else { WORD } };
            }
        }
        Some(word)
    })
}

pub(super) fn hash_of(words: &[Word]) -> u64 {
    words.iter().fold(0, |hash, word| mix(hash, word.hash))
}

/// A picture, or a letter of a script without spaces: each is a word by itself.
fn is_sign(letter: char) -> bool {
    match letter {
        ..'\u{e00}' => false,
        '\u{1f000}'.. => true,
        '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{2e80}'..='\u{9fff}' => letter.is_alphanumeric(),
        _ => false,
    }
}

fn with_letter(hash: u64, letter: char) -> u64 {
    match letter.is_ascii() {
        true => mix(hash, letter.to_ascii_lowercase().into()),
        false => letter.to_lowercase().fold(hash, |hash, lower| mix(hash, lower.into())),
    }
}

/// The standard hasher is slower, and may differ from one release to the next.
fn mix(hash: u64, more: u64) -> u64 {
    (hash.rotate_left(26) ^ more).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
