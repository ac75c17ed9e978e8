//! Turning text in any language, code included, into index terms.
//!
//! Removing a memory splits its text again to find its postings, so a change here needs a migration that rebuilds
//! the index.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    rc::Rc,
    sync::LazyLock,
};

use rust_stemmers::{Algorithm, Stemmer};
use sha2::{Digest, Sha256};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Longer runs are hashes or encoded data, and their start identifies them.
const MAX_TERM_CHARS: usize = 48;
/// A shorter word starts others, or ends them, by chance.
const SHORTEST_PART: (usize, usize) = (6, 4);

/// Letters that are no plain letter with an accent, as a plain keyboard has them.
const PLAIN: [(char, &str); 11] = [
    ('ß', "ss"),
    ('ı', "i"),
    ('ł', "l"),
    ('ø', "o"),
    ('đ', "d"),
    ('ð', "d"),
    ('ħ', "h"),
    ('þ', "th"),
    ('æ', "ae"),
    ('œ', "oe"),
    ('ς', "σ"),
];
const CHINESE_PARTICLES: &str = "的了是在和吗呢吧么什怎为我你他她它们这那有个哪何";
const RESPELLED: [(char, &str); 6] = [('ä', "ae"), ('ö', "oe"), ('ü', "ue"), ('ø', "oe"), ('å', "aa"), ('đ', "dj")];

/// For each word, one bit for each language in which it means little. English is the lowest.
static STOP_WORDS: LazyLock<HashMap<&str, u16>> = LazyLock::new(|| {
    let mut languages = HashMap::new();
    for (language, line) in include_str!("words/stop.txt").lines().enumerate() {
        line.split(' ').skip(1).for_each(|word| *languages.entry(word).or_default() |= 1 << language);
    }
    languages
});

/// English forms that no suffix rule leads back to their root.
static IRREGULAR: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let lines = include_str!("words/irregular.txt").lines().filter_map(|line| line.split_once(' '));
    lines.flat_map(|(root, forms)| forms.split(' ').map(move |form| (form, root))).collect()
});

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Word {
    pub term: Rc<str>,
    /// The term as those write it who lack its letters: `mueller` for Müller.
    pub respelled: Option<Rc<str>>,
    pub shape: Shape,
    /// An English word that means little. These are not indexed.
    pub stop: bool,
    /// The languages in which it means little, as bits.
    pub stop_in: u16,
}

impl Word {
    /// It is said in any kind of work, and tells nothing of a prompt's subject.
    pub fn is_workaday(&self) -> bool {
        static TERMS: LazyLock<HashSet<String>> = LazyLock::new(|| terms(include_str!("words/workaday.txt")));
        TERMS.contains(&*self.term)
    }

    /// It says what a statement is about. It is no grammar, nor a word that makes any sentence a choice or a change.
    pub fn is_telling(&self) -> bool {
        static FILLING: LazyLock<HashSet<String>> = LazyLock::new(|| terms(include_str!("words/filling.txt")));
        self.stop_in == 0 && !self.term.contains(is_grammar) && !FILLING.contains(&*self.term)
    }

    pub fn is_particle(&self) -> bool {
        self.shape == Shape::Single || self.shape == Shape::Pair && self.term.contains(is_grammar)
    }

    fn unstemmed(letters: &[char], shape: Shape) -> Self {
        Self { term: String::from_iter(letters).into(), respelled: None, shape, stop: false, stop_in: 0 }
    }
}

/// Japanese writes its grammar in hiragana, and Chinese with a few characters.
fn is_grammar(c: char) -> bool {
    ('\u{3041}'..='\u{309f}').contains(&c) || CHINESE_PARTICLES.contains(c)
}

/// Whether two terms are the same, or one is a compound or a short form of the other: "Vereinskasse" and "Kasse".
pub(crate) fn are_akin(one: &str, other: &str) -> bool {
    let (part, whole) = if one.len() < other.len() { (one, other) } else { (other, one) };
    let length = part.chars().count();
    part == whole
        || length >= SHORTEST_PART.0 && whole.starts_with(part)
        || length >= SHORTEST_PART.1 && whole.len() >= part.len() + SHORTEST_PART.1 && whole.ends_with(part)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shape {
    Plain,
    /// The parts of an identifier run together, so that `get_user` equals `getUser`.
    Joined,
    /// Two neighbouring characters of a script that is written without spaces.
    Pair,
    /// One ideograph out of a longer run.
    Single,
}

/// Stemming is the slow part of indexing, and most words repeat.
#[derive(Default)]
pub(crate) struct Stems(HashMap<String, Word>);

impl Stems {
    fn word(&mut self, written: &str) -> Word {
        if let Some(known) = self.0.get(written) {
            return known.clone();
        }
        let lower = written.to_lowercase().replace('’', "'");
        let ending = ["'s", "'m", "'re", "'ve", "'ll", "'d"].iter().find_map(|ending| lower.strip_suffix(ending));
        let elided = || lower.split_once('\'').filter(|(article, _)| article.len() == 1).map(|(_, rest)| rest);
        let bare = ending.or_else(elided).unwrap_or(&lower);
        let is_acronym = written.len() > 1 && written.len() < 4 && written.bytes().all(|b| b.is_ascii_uppercase());
        let stop_in = if is_acronym { 0 } else { STOP_WORDS.get(bare).copied().unwrap_or(0) };
        let respelled = bare.contains(RESPELLED.map(|it| it.0)).then(|| stem(&replaced(bare, &RESPELLED)).into());
        let word = Word { term: stem(bare).into(), respelled, shape: Shape::Plain, stop: stop_in & 1 != 0, stop_in };
        self.0.insert(written.into(), word.clone());
        word
    }
}

fn stem(word: &str) -> String {
    let word = IRREGULAR.get(word).copied().unwrap_or(word);
    let word = word.char_indices().nth(MAX_TERM_CHARS).map_or(word, |(end, _)| &word[..end]);
    let plain = |word: &str| -> String {
        replaced(&word.nfd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).nfc().collect::<String>(), &PLAIN)
    };
    match word.chars().next() {
        _ if word.is_ascii() => Stemmer::create(Algorithm::English).stem(word).into_owned(),
        Some('\u{400}'..='\u{4ff}') => plain(&Stemmer::create(Algorithm::Russian).stem(&word.replace('ё', "е"))),
        Some('\u{370}'..='\u{3ff}') => plain(&Stemmer::create(Algorithm::Greek).stem(word)),
        Some('\u{600}'..='\u{6ff}') => Stemmer::create(Algorithm::Arabic).stem(word).into_owned(),
        _ => Stemmer::create(Algorithm::English).stem(&plain(word)).into_owned(),
    }
}

fn replaced(word: &str, letters: &[(char, &str)]) -> String {
    letters
        .iter()
        .filter(|(letter, _)| word.contains(*letter))
        .fold(word.into(), |word: String, it| word.replace(it.0, it.1))
}

pub(crate) fn normalised(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfkc().collect::<String>().into() }
}

pub(crate) fn split(text: &str, stems: &mut Stems) -> Vec<Word> {
    let mut words = Vec::new();
    for token in tokens(&normalised(text)) {
        match token {
            // A variation selector only says how to draw the sign before it.
            Token::Spaced("\u{fe0e}" | "\u{fe0f}") => {}
            Token::Spaced(run) => identifier(run, stems, &mut words),
            Token::Unspaced(run) => characters(run, &mut words),
            Token::Symbol(sign) if is_emoji(sign) => {
                words.push(Word::unstemmed(&[sign], Shape::Pair));
            }
            Token::Symbol(_) => {}
        }
    }
    words
}

/// The terms under which a text would be indexed, for comparing texts as a search does.
pub fn terms(text: &str) -> HashSet<String> {
    split(text, &mut Stems::default()).into_iter().filter(|word| !word.stop).map(|word| word.term.to_string()).collect()
}

/// The runs of words that start with a capital.
pub(crate) fn names(text: &str) -> impl Iterator<Item = &str> {
    let phrases = text.split(|c: char| !c.is_alphanumeric() && !" -'’".contains(c));
    phrases.flat_map(|phrase| {
        let (mut runs, mut start, mut offset) = (Vec::new(), None, 0);
        for word in phrase.split_inclusive(' ').chain([""]) {
            if word.starts_with(char::is_uppercase) {
                start.get_or_insert(offset);
            } else {
                runs.extend(start.take().map(|start| phrase[start..offset].trim_end()));
            }
            offset += word.len();
        }
        runs
    })
}

/// The same in their order, for many texts that share their words.
#[derive(Default)]
pub struct Splitter(Stems);

impl Splitter {
    pub fn terms(&mut self, text: &str) -> Vec<Rc<str>> {
        split(text, &mut self.0).into_iter().filter(|word| !word.stop).map(|word| word.term).collect()
    }
}

enum Token<'a> {
    /// A word, or several tied by `_`, `-`, `.`, `::` or an apostrophe.
    Spaced(&'a str),
    Unspaced(&'a str),
    Symbol(char),
}

fn tokens(mut text: &str) -> impl Iterator<Item = Token<'_>> {
    let is_letter = |c: char| {
        c.is_ascii_alphanumeric() || !c.is_ascii() && (c.is_alphanumeric() || is_combining_mark(c)) && !is_unspaced(c)
    };
    std::iter::from_fn(move || {
        text = text.trim_start();
        let first = text.chars().next()?;
        let (token, end) = if is_unspaced(first) {
            let end = run_of(text, is_unspaced);
            (Token::Unspaced(&text[..end]), end)
        } else if is_letter(first) {
            let mut end = run_of(text, is_letter);
            let tie = |rest: &str| ["::", "__", "_", "-", ".", "'", "’"].into_iter().find(|tie| rest.starts_with(tie));
            while !text[end..].starts_with(' ')
                && let Some(next) = tie(&text[end..]).map(|tie| end + tie.len())
                && text[next..].starts_with(is_letter)
            {
                end = next + run_of(&text[next..], is_letter);
            }
            // C++ and C# are not C.
            end += ["++", "#"].iter().find(|sign| end == 1 && text[1..].starts_with(**sign)).map_or(0, |s| s.len());
            (Token::Spaced(&text[..end]), end)
        } else {
            (Token::Symbol(first), first.len_utf8())
        };
        text = &text[end..];
        Some(token)
    })
}

fn run_of(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|c| !belongs(c)).unwrap_or(text.len())
}

fn identifier(run: &str, stems: &mut Stems, words: &mut Vec<Word>) {
    if run.bytes().skip(1).all(|byte| byte.is_ascii_lowercase()) {
        return words.push(stems.word(run));
    }
    let pieces: Vec<_> = run.split(['_', '-', '.', ':']).filter(|piece| !piece.is_empty()).collect();
    let mut join = |text: &str, words: &mut Vec<Word>| {
        words.push(Word { shape: Shape::Joined, stop: false, stop_in: 0, ..stems.word(text) });
    };
    if pieces.len() > 1 {
        // 2.4 is not 24.
        let keeps_ties = run.chars().filter(|c| c.is_alphabetic()).count() < 2;
        join(&if keeps_ties { run.into() } else { pieces.concat() }, words);
    }
    let parts: Vec<_> = pieces.iter().map(|piece| humps(piece)).collect();
    pieces.iter().zip(&parts).filter(|(_, parts)| parts.len() > 1).for_each(|(piece, _)| join(piece, words));
    words.extend(parts.into_iter().flatten().map(|part| stems.word(part)));
}

/// `parseHTTPResponse2` is `parse`, `HTTP`, `Response` and `2`.
fn humps(piece: &str) -> Vec<&str> {
    let letters: Vec<_> = piece.char_indices().collect();
    let (mut parts, mut start) = (Vec::new(), 0);
    for (at, pair) in letters.windows(2).enumerate() {
        let ((_, before), (offset, letter)) = (pair[0], pair[1]);
        // Two small letters, so that `URLs` stays whole.
        let word_follows = letters.get(at + 2..at + 4).is_some_and(|next| next.iter().all(|c| c.1.is_lowercase()));
        let rises = letter.is_uppercase() && (before.is_lowercase() || before.is_uppercase() && word_follows);
        if rises || before.is_ascii_digit() != letter.is_ascii_digit() {
            parts.push(&piece[std::mem::replace(&mut start, offset)..offset]);
        }
    }
    parts.push(&piece[start..]);
    // A hash has no parts worth finding.
    if parts.len() > 4 && piece.bytes().any(|byte| byte.is_ascii_digit()) { vec![piece] } else { parts }
}

fn characters(run: &str, words: &mut Vec<Word>) {
    let letters: Vec<_> = run.chars().collect();
    let word = Word::unstemmed;
    if letters.len() == 1 {
        return words.push(word(&letters, Shape::Pair));
    }
    words.extend(letters.windows(2).map(|pair| word(pair, Shape::Pair)));
    words.extend(letters.chunks(1).filter(|one| is_ideograph(one[0])).map(|one| word(one, Shape::Single)));
}

/// Skin tones are left out.
fn is_emoji(c: char) -> bool {
    matches!(c, '\u{231a}'..='\u{23ff}' | '\u{2600}'..='\u{27bf}' | '\u{2b50}'..='\u{2b55}')
        || matches!(c, '\u{1f000}'..='\u{1f3fa}' | '\u{1f400}'..='\u{1faff}')
}

fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}' | '々')
}

/// Chinese, Japanese, Thai, Lao, Burmese and Khmer have no spaces, and Korean ties its particles to the word.
pub(crate) fn is_unspaced(c: char) -> bool {
    !c.is_ascii()
        && (is_ideograph(c)
            || matches!(c, '\u{3041}'..='\u{30fa}' | 'ー' | '\u{ac00}'..='\u{d7af}')
            || matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'))
}

/// The words and signs that carry a text's meaning, in order: what is left without spacing,
/// punctuation and articles. Numbers, negations, tenses and operators all stay.
pub(crate) fn essence(text: &str) -> String {
    let text = normalised(text).replace('’', "'");
    let mut kept = String::with_capacity(text.len());
    for (at, token) in tokens(&text).enumerate() {
        match token {
            Token::Spaced("a" | "an" | "An" | "the" | "The" | "THE") => {}
            // A capital A inside a sentence is a name, as in "plan A" or "vitamin A".
            Token::Spaced("A") if at == 0 => {}
            Token::Spaced(run) | Token::Unspaced(run) => kept.extend([run, " "]),
            Token::Symbol(sign) if ".,;:!\"'`“”„«»()[]。、".contains(sign) => {}
            Token::Symbol(sign) => kept.extend([sign, ' ']),
        }
    }
    kept.pop();
    kept
}

/// Equal for texts that say the same in the same words.
pub(crate) fn fingerprint(text: &str) -> i64 {
    let essence = essence(text);
    hash(&[if essence.is_empty() { text.into() } else { essence.to_lowercase() }.as_str()])
}

pub(crate) fn hash(parts: &[&str]) -> i64 {
    let digest = parts.iter().fold(Sha256::new(), |digest, part| digest.chain_update(part).chain_update([0]));
    digest.finalize().iter().take(8).fold(0, |hash, byte| hash << 8 | i64::from(*byte))
}

/// Whether it means little in any of the languages.
pub(crate) fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.contains_key(word.to_lowercase().as_str())
}

/// Whether a text is about anything, as "go with the second option" is not.
pub fn has_subject(text: &str) -> bool {
    split(text, &mut Stems::default())
        .iter()
        .any(|word| word.stop_in == 0 && !word.is_workaday() && !word.is_particle())
}

/// The number of the language that has most of the little words. English is 0.
pub(crate) fn language(words: &[Word]) -> u32 {
    let votes = |language: &u32| words.iter().filter(|word| word.stop_in >> language & 1 == 1).count();
    // "die" or "war" alone is more likely an English word than a German text.
    (0..u16::BITS).rev().max_by_key(votes).filter(|language| votes(language) > 1).unwrap_or(0)
}

/// By its letters and its little words.
pub(crate) fn is_english(text: &str) -> bool {
    let words = split(text, &mut Stems::default());
    let has = |is_so: fn(&Word) -> bool| words.iter().any(is_so);
    language(&words) == 0
        && (has(|word| word.stop) || !has(|word| word.stop_in != 0))
        && !text.contains(|c: char| c.is_alphabetic() && !c.is_ascii())
}
