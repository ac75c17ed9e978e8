//! Quotations, and finding them in a page whatever their case, accents, punctuation and line breaks.

use std::ops::Range;

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

const LONGEST_BYTES: usize = 3_000;
/// The most text that "…" may stand for.
const LONGEST_GAP_BYTES: usize = 1_500;
const MOST_TRIES: usize = 200;

pattern!(GAP, r"\[[^\]]*\]|\(?(?:…|\. ?\. ?\.)\)?");

/// What stands between each pair of quotation marks.
pub(crate) fn spans(text: &str) -> Vec<Range<usize>> {
    let is_word = |letter: Option<char>| letter.is_some_and(|letter| letter.is_alphanumeric() && !is_unspaced(letter));
    let (mut spans, mut done) = (Vec::new(), 0);
    for (at, mark) in text.char_indices() {
        let closers = match mark {
            '"' | '“' | '”' => "\"”",
            '„' => "“”\"",
            '«' => "»",
            '»' => "«",
            '「' => "」",
            '『' => "』",
            '\'' | '‘' => "'’",
            _ => continue,
        };
        let start = at + mark.len_utf8();
        let rest = &text[start..text.floor_char_boundary(start + LONGEST_BYTES)];
        // An apostrophe, inches, or the '90s.
        let is_single = closers.starts_with('\'');
        let is_loose =
            rest.starts_with(|next: char| next.is_whitespace() && mark != '«' || is_single && next.is_numeric());
        if at < done || is_loose || is_word(text[..at].chars().next_back()) {
            continue;
        }
        let closes = |(end, closer): &(usize, &str)| !is_single || !is_word(rest[end + closer.len()..].chars().next());
        let first = || rest.match_indices(|letter| closers.contains(letter)).find(closes);
        if let Some((end, closer)) = matching(rest).filter(|_| mark == '“').or_else(first) {
            spans.push(start..start + end);
            done = start + end + closer.len();
        }
    }
    spans
}

/// The ” that ends a quotation which may hold others.
fn matching(rest: &str) -> Option<(usize, &str)> {
    let mut open = 1;
    rest.match_indices(['“', '”']).find(|(_, mark)| {
        open += if *mark == "“" { 1 } else { -1 };
        open == 0
    })
}

/// One word between quotation marks is more often a name or irony than a quotation, and a title is a name.
pub(crate) fn in_sentence(sentence: &str) -> Vec<&str> {
    let is_long = |quote: &&str| {
        quote.split_whitespace().filter(|word| word.contains(char::is_alphanumeric)).count() > 1
            || quote.chars().filter(|letter| is_unspaced(*letter)).count() > 3
    };
    let is_title = |quote: &&str| {
        let long_words = || quote.split_whitespace().filter(|word| word.len() > 3);
        long_words().count() > 1
            && long_words().all(|word| word.starts_with(|first: char| first.is_uppercase() || first.is_ascii_digit()))
    };
    spans(sentence).into_iter().map(|span| sentence[span].trim()).filter(|it| is_long(it) && !is_title(it)).collect()
}

/// Of a script that puts no spaces between words.
pub(crate) fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}')
}

/// A text's letters and digits, and where in the text each of their bytes came from.
pub(crate) struct Letters {
    letters: String,
    places: Vec<u32>,
}

impl Letters {
    pub fn of(text: &str) -> Self {
        let (mut letters, mut places) = (String::new(), Vec::new());
        for (place, letter) in text.char_indices() {
            match letter {
                '&' => letters.push_str("and"),
                '%' => letters.push_str("percent"),
                _ if letter.is_ascii_alphanumeric() => letters.push(letter.to_ascii_lowercase()),
                _ if letter.is_ascii() || letter == 'ʼ' || !letter.is_alphanumeric() => {}
                _ => {
                    let plain = letter.nfkd().filter(|part| part.is_alphanumeric() && !is_combining_mark(*part));
                    letters.extend(plain.flat_map(char::to_uppercase).flat_map(char::to_lowercase));
                }
            }
            places.resize(letters.len(), place as u32);
        }
        Self { letters, places }
    }

    /// Where `quote` stands in `text`, of which these are the letters. "…" and "[words]" stand for any short stretch.
    pub fn find(&self, quote: &str, text: &str) -> Option<Range<usize>> {
        let pieces = GAP.split(quote).map(|piece| Self::of(piece).letters);
        let pieces: Vec<_> = pieces.filter(|piece| !piece.is_empty()).collect();
        let Some((first, others)) = pieces.split_first() else { return Some(0..0) };
        self.letters.match_indices(first.as_str()).take(MOST_TRIES).find_map(|(start, _)| {
            let end = others.iter().try_fold(start + first.len(), |from, piece| {
                let until = self.letters.floor_char_boundary(from + LONGEST_GAP_BYTES + piece.len());
                Some(from + self.letters[from..until].find(piece.as_str())? + piece.len())
            })?;
            let span = self.places[start] as usize..text.ceil_char_boundary(self.places[end - 1] as usize + 1);
            // "possible" is not in "impossible".
            let in_word = |letter: char| letter.is_alphabetic() && !is_unspaced(letter);
            let cuts_at = |at: usize| text[..at].ends_with(in_word) && text[at..].starts_with(in_word);
            let cuts = cuts_at(span.start) && !quote.starts_with('[') || cuts_at(span.end) && !quote.ends_with(']');
            (!cuts).then_some(span)
        })
    }
}
