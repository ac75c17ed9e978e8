//! Erasing a forgotten memory from the texts that quote it, and from no others.
//!
//! They hold it whole, clipped or reflowed, so it is found by runs of its words rather than as a string.

mod records;
mod words;

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use jiff::Timestamp;
pub use records::Traces;
use serde::{Deserialize, Serialize};

use self::words::{WORD, Word, hash_of, words};
use crate::{Memory, Result, Source, Vault, mask_secrets, secrets::MASK};

const MARK: &str = "[forgotten]";
const PHRASE_WORDS: usize = 5;
/// A part of the memory that weighs less is never taken for a quotation, and one that weighs twice as much always.
const LEAST_PART: usize = PHRASE_WORDS * WORD;
/// A memory with fewer letters outside its links, such as "yes", is erased only where it is a whole text or line.
const DISTINCTIVE_BYTES: usize = 10;
const SIEVE_BITS: u32 = 12;
/// How many of the most similar memories are looked at for words that they share with it.
const NEIGHBOURS: usize = 100;

/// Knows a text by hashes alone, so it can be stored.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Eraser {
    phrases: BTreeMap<u64, Phrase>,
    /// A bit for each of its words, which spares looking up the phrases of most texts.
    sieve: Vec<u64>,
    words: usize,
    weight: usize,
    is_distinctive: bool,
    /// The vault has a secret masked where the journal has it as it was typed.
    has_secret: bool,
    /// When the owner told it, if they did.
    told: Option<Timestamp>,
}

/// Five words in a row, or all of a shorter memory.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Phrase {
    is_first: bool,
    is_last: bool,
    opens_clause: bool,
    closes_clause: bool,
    /// A memory that stays has it too, and did not get it from this one.
    is_shared: bool,
}

struct Quotation {
    place: Range<usize>,
    is_whole: bool,
}

impl Vault {
    /// An eraser that spares the phrases which a memory shares with older ones, and with others of the owner's.
    pub fn eraser(&self, memory: &Memory) -> Result<Eraser> {
        let told = (memory.source == Source::Owner).then_some(memory.timestamp);
        let mut eraser = Eraser { told, ..Eraser::of(&memory.content) };
        for other in self.similar(&memory.id, NEIGHBOURS)?.into_iter().map(|hit| hit.memory) {
            if other.timestamp < memory.timestamp || other.source == Source::Owner {
                eraser.spare(&other.content);
            }
        }
        Ok(eraser)
    }
}

impl Eraser {
    pub fn of(text: &str) -> Self {
        let all = Vec::from_iter(words(text));
        let letters: usize = all.iter().filter(|word| word.weight > 0).map(|word| word.end - word.start).sum();
        let mut eraser = Self {
            phrases: BTreeMap::new(),
            sieve: vec![0; (1 << SIEVE_BITS) / 64],
            words: all.len(),
            weight: all.iter().map(|word| word.weight).sum(),
            is_distinctive: letters >= DISTINCTIVE_BYTES,
            has_secret: text.contains(MASK),
            told: None,
        };
        all.iter().map(bit_of).for_each(|(index, bit)| eraser.sieve[index] |= bit);
        let length = eraser.phrase_words();
        for (at, run) in all.windows(length).enumerate() {
            let phrase = eraser.phrases.entry(hash_of(run)).or_default();
            phrase.is_first |= at == 0;
            phrase.is_last |= at + length == all.len();
            phrase.opens_clause |= has_break(text[..run[0].start].chars().rev());
            phrase.closes_clause |= has_break(text[run[length - 1].end..].chars());
        }
        eraser
    }

    fn spare(&mut self, other: &str) {
        for run in Vec::from_iter(words(other)).windows(self.phrase_words()) {
            self.phrases.entry(hash_of(run)).and_modify(|phrase| phrase.is_shared = true);
        }
        // "Good morning" is no quotation where others have said it too.
        self.is_distinctive &= self.weight >= LEAST_PART || self.phrases.values().any(|phrase| !phrase.is_shared);
    }

    pub fn is_in(&self, text: &str) -> bool {
        !self.quotations(&self.comparable(text)).is_empty()
    }

    /// For a file that would go as a whole, which a line that says only "yes" is no reason for. One that was `made` before
    /// the owner spoke did not get its words from them.
    pub fn is_in_file(&self, text: &str, made: Timestamp) -> bool {
        match self.told.is_some_and(|told| made.as_millisecond() < told.as_millisecond()) {
            true => self.is_whole_in(text),
            false => self.is_distinctive && self.is_in(text),
        }
    }

    /// For a source, which did not get its words from the memory: only all of them count.
    pub fn is_whole_in(&self, text: &str) -> bool {
        self.is_distinctive && self.quotations(&self.comparable(text)).iter().any(|quotation| quotation.is_whole)
    }

    /// The text without the memory, if it held any of it.
    pub fn erased(&self, text: &str) -> Option<String> {
        let text = self.comparable(text);
        let (mut clean, mut done) = (String::new(), 0);
        for Quotation { place, .. } in self.quotations(&text) {
            if place.start >= done {
                clean.extend([&text[done..place.start], MARK]);
            }
            done = done.max(place.end);
        }
        (done > 0).then(|| clean + &text[done..])
    }

    /// A quick look at a record as it is stored. Where a secret stands for a word, any two of the others must do.
    fn may_be_in(&self, stored: &str) -> bool {
        if self.has_secret {
            let mut last_fits = false;
            let mut completes_pair = |fits: bool| std::mem::replace(&mut last_fits, fits) && fits;
            return self.words < PHRASE_WORDS || words(stored).any(|word| completes_pair(self.may_have(&word)));
        }
        let mut is_found = false;
        self.for_each_run(stored, |_, _| is_found = true);
        is_found
    }

    fn comparable<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.has_secret { mask_secrets(text) } else { text.into() }
    }

    fn quotations(&self, text: &str) -> Vec<Quotation> {
        let mut found = Vec::new();
        self.for_each_run(text, |run, phrases| found.extend(self.judge(text, run, phrases)));
        found
    }

    /// Whether a run of the memory's words quotes it, or only happens to say the same.
    fn judge(&self, text: &str, run: &[Word], phrases: &[&Phrase]) -> Option<Quotation> {
        let (start, end) = (run.first()?.start, run.last()?.end);
        let (before, after) = (&text[..start], &text[end..]);
        let clipped = clipped_word(after);
        let any = |test: fn(&Phrase) -> bool| phrases.iter().any(|phrase| test(phrase));
        let is_whole = run.len() >= self.words && any(|it| it.is_first) && any(|it| it.is_last);
        let is_quotation = if is_whole {
            self.is_distinctive || stands_alone(before, after)
        } else {
            let weight: usize = run.iter().map(|word| word.weight).sum();
            let opens = phrases.first()?.opens_clause || has_break(before.chars().rev());
            let closes = phrases.last()?.closes_clause || has_break(after.chars()) || clipped > 0;
            let is_clause = opens && closes || (opens || closes) && weight * 2 >= self.weight;
            any(|it| !it.is_shared) && (weight >= 2 * LEAST_PART || weight >= LEAST_PART && is_clause)
        };
        let ends_in_secret = text.get(..=end).is_some_and(|with_bracket| with_bracket.ends_with(MASK));
        let end = end + if is_whole { usize::from(ends_in_secret) } else { clipped };
        is_quotation.then_some(Quotation { place: start..end, is_whole })
    }

    /// Each longest run of words in which every phrase is one of the memory's.
    fn for_each_run(&self, text: &str, mut visit: impl FnMut(&[Word], &[&Phrase])) {
        let (length, mut streak, mut phrases) = (self.phrase_words(), Vec::new(), Vec::new());
        for word in words(text).map(|word| self.may_have(&word).then_some(word)).chain([None]) {
            streak.extend(word);
            let last_words = word.and(streak.len().checked_sub(length)).map(|from| &streak[from..]);
            match last_words.and_then(|words| self.phrases.get(&hash_of(words))) {
                Some(phrase) => phrases.push(phrase),
                None if phrases.is_empty() => {}
                None => {
                    let end = streak.len() - usize::from(word.is_some());
                    visit(&streak[end + 1 - phrases.len() - length..end], &phrases);
                    phrases.clear();
                }
            }
            if word.is_none() {
                streak.clear();
            }
        }
    }

    fn may_have(&self, word: &Word) -> bool {
        let (index, bit) = bit_of(word);
        self.sieve.get(index).is_some_and(|bits| bits & bit != 0)
    }

    fn phrase_words(&self) -> usize {
        self.words.clamp(1, PHRASE_WORDS)
    }
}

fn bit_of(word: &Word) -> (usize, u64) {
    let place = word.hash >> (64 - SIEVE_BITS);
    (place as usize / 64, 1 << (place % 64))
}

/// Whether a clause, or the text, ends before the next word in this direction.
fn has_break(letters: impl Iterator<Item = char>) -> bool {
    let mut letters = letters.skip_while(|letter| letter.is_whitespace() && *letter != '\n');
    letters.next().is_none_or(|letter| !letter.is_alphanumeric())
}

/// A whole line, or all that follows a label such as `pet: ` or `(2026-06-17, owner) `.
fn stands_alone(before: &str, after: &str) -> bool {
    let (before, after) =
        (before.rsplit('\n').next().unwrap_or_default(), after.split('\n').next().unwrap_or_default());
    (before.ends_with(": ") || before.ends_with(") ") || !before.contains(char::is_alphanumeric))
        && !after.contains(char::is_alphanumeric)
}

/// How many bytes a word takes that comes next and was cut short.
fn clipped_word(after: &str) -> usize {
    words(after).next().filter(|word| word.start <= 2 && after[word.end..].starts_with('…')).map_or(0, |word| word.end)
}
