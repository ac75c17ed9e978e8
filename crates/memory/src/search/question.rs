//! Reading a question: its words and who holds them, its names, its date and its tense.

use jiff::{Timestamp, tz::TimeZone};
use pagu_protocol::Clock;

use super::{cues::Cue, dates::Period};
use crate::{
    Result,
    index::{self, Reader},
    words::{self, Shape, Stems, Word},
};

/// A longer question keeps its first and last terms. One bit of a `u64` stands for each.
const MAX_TERMS: usize = 64;
/// For words that narrow a question down but are not its subject: names and particles. Dates count for half of that.
const SLIGHT: f32 = 0.25;
/// How strongly a related word matches, where the word itself is 1.
pub(super) const RELATIVE: f32 = 0.4;
/// A word that this many memories hold needs no help from its relatives.
pub(super) const COMMON: usize = 1_000;
/// No memory covers all of a long prompt. Beyond this many rare words, each further one counts for less.
const FULLY_COUNTED_WORDS: f32 = 4.0;

pub(super) struct Term {
    pub text: String,
    /// Its rarity, times its standing in the question.
    pub weight: f32,
    pub holders: Vec<(u32, f32)>,
    /// Memories that hold only a related word.
    pub relatives: Vec<u32>,
    /// It says what the question is about.
    pub is_subject: bool,
}

impl Term {
    /// How strongly a memory holds it: 1 for once in a text of usual length.
    pub fn impact(&self, n: u32) -> f32 {
        match self.holders.binary_search_by_key(&n, |holder| holder.0) {
            Ok(at) => self.holders[at].1,
            Err(_) => self.presence(n),
        }
    }

    /// The same, whatever the text's length and however often.
    pub fn presence(&self, n: u32) -> f32 {
        match self.holders.binary_search_by_key(&n, |holder| holder.0) {
            Ok(_) => 1.0,
            Err(_) if self.relatives.binary_search(&n).is_ok() => RELATIVE,
            Err(_) => 0.0,
        }
    }
}

pub(super) struct Question {
    pub terms: Vec<Term>,
    /// The weight that a memory must match to cover the whole question.
    pub whole: f32,
    /// The same for its subjects alone.
    pub of_subjects: f32,
    /// The memories of the authors it names, in order.
    pub named: Vec<u32>,
    /// It has hardly a word but its names and its date.
    pub is_bare: bool,
    pub period: Option<Period>,
    /// It is a question, or has something looked up.
    pub asks: bool,
    pub asks_when: bool,
    pub asks_present: bool,
    pub asks_past: bool,
}

impl Question {
    pub fn read(index: &Reader, text: &str, unasked: bool, clock: &dyn Clock, latest: Timestamp) -> Result<Self> {
        let mut stems = Stems::default();
        let period_in = |zone| Period::named_in(&words::normalised(text), &clock.now().to_zoned_datetime(zone), latest);
        // Looking up the machine's zone takes a quarter of a hook's search, and few questions name a time.
        let period = period_in(TimeZone::UTC).and_then(|_| period_in(clock.zone()));
        let mut about_time: Vec<_> = Cue::Present.phrases(text).collect();
        about_time.extend(period.as_ref().map(|period| period.words.as_str()));
        let about_time = words::split(&about_time.join(" "), &mut stems);
        let (mut terms, mut named, mut whole, mut subjects) = (Vec::new(), Vec::new(), 0.0, 0);
        let mut of_subjects = 0.0;
        for word in telling_words(text, &mut stems) {
            let is_workaday = unasked && word.is_workaday();
            let authored = index.postings(&index::author_term(&word.term))?;
            let is_time = about_time.iter().any(|other| other.term == word.term);
            let is_aside = is_time || !authored.is_empty();
            named.extend(authored.into_iter().map(|(n, _)| n));
            let mut holders = index.postings(&word.term)?;
            if let Some(respelled) = &word.respelled {
                holders.extend(index.postings(respelled)?);
                holders.sort_by_key(|holder| holder.0);
                holders.dedup_by_key(|holder| holder.0);
            }
            let may_relate = word.shape == Shape::Plain && !is_aside && !word.term.starts_with(char::is_numeric);
            let mut relatives =
                if may_relate && index.holders(&holders) < COMMON { index.relatives(&word.term)? } else { vec![] };
            relatives.retain(|n| holders.binary_search_by_key(n, |holder| holder.0).is_err());
            let standing = if is_time {
                SLIGHT / 2.0
            } else if is_aside || word.is_particle() || is_workaday {
                SLIGHT
            } else {
                1.0
            };
            let weight =
                standing * index.rarity(index.holders(&holders) + (relatives.len() as f32 * RELATIVE) as usize);
            // Most pairs and joins that nothing holds are accidents of splitting, not words that the vault lacks.
            let needed = weight * if holders.is_empty() && word.shape != Shape::Plain { SLIGHT } else { 1.0 };
            let is_subject = standing == 1.0;
            whole += needed;
            of_subjects += if is_subject { needed } else { 0.0 };
            subjects += usize::from(!is_aside);
            terms.push(Term { text: word.term.to_string(), weight, holders, relatives, is_subject });
        }
        // Stable, because it only has to merge runs that are sorted.
        named.sort();
        let counted = FULLY_COUNTED_WORDS * index.rarity(0);
        let damped = |weight: f32| if weight > counted { (weight * counted).sqrt() } else { weight.max(f32::EPSILON) };
        Ok(Self {
            terms,
            whole: damped(whole),
            of_subjects: damped(of_subjects),
            asks: text.contains(['?', '？']) || Cue::Lookup.opens(text),
            named,
            is_bare: subjects <= usize::from(period.is_some()),
            period,
            asks_when: Cue::When.is_in(text),
            asks_present: Cue::Present.is_in(text),
            asks_past: Cue::Past.is_in(text),
        })
    }

    /// One bit for each term that a memory holds, and the share of the question that they cover.
    pub fn matched_by(&self, n: u32) -> (u64, f32) {
        let (mut bits, mut weight) = (0, 0.0);
        for (bit, term) in self.terms.iter().enumerate() {
            let presence = term.presence(n);
            bits |= u64::from(presence > 0.0) << bit;
            weight += term.weight * presence;
        }
        (bits, (weight / self.whole).min(1.0))
    }

    pub fn has(&self, term: &str) -> bool {
        self.terms.iter().any(|own| own.text == term)
    }

    pub fn terms_in(&self, bits: u64) -> impl Iterator<Item = &Term> {
        self.terms.iter().enumerate().filter(move |(bit, _)| bits >> bit & 1 == 1).map(|(_, term)| term)
    }
}

/// A question about an author as it would be put to them. They write "I" and never their name, so to an embedder the
/// name only makes all that they say look alike, and those who address them look best.
pub(super) fn addressed(index: &Reader, text: &str) -> Result<String> {
    let (mut put, mut stems, mut follows_name) = (Vec::new(), Stems::default(), false);
    for written in text.split(' ') {
        let word =
            words::split(written, &mut stems).into_iter().next().filter(|_| written.starts_with(char::is_uppercase));
        let is_name =
            word.map_or(Ok(false), |word| index.first_holder(&index::author_term(&word.term)).map(|it| it.is_some()))?;
        if is_name && follows_name {
            put.pop();
        }
        let owns = ["'s", "’s"].iter().any(|ending| written.contains(ending));
        let pronoun = format!(
            "you{}{}",
            if owns { "r" } else { "" },
            &written[written.trim_end_matches(['?', ',', '.']).len()..]
        );
        put.push(if is_name { pronoun } else { written.into() });
        follows_name = is_name;
    }
    Ok(put.join(" "))
}

/// Each word once, without those that mean little in English or in the language that the question seems to be in.
fn telling_words(text: &str, stems: &mut Stems) -> Vec<Word> {
    let mut words = words::split(text, stems);
    let language = words::language(&words);
    let mut seen = std::collections::HashSet::new();
    words.retain(|word| {
        let is_stop = word.stop || word.stop_in >> language & 1 == 1 || word.stop_in != 0 && !word.term.is_ascii();
        !is_stop && seen.insert(word.term.clone())
    });
    if words.len() > MAX_TERMS {
        words.drain(MAX_TERMS / 2..words.len() - MAX_TERMS / 2);
    }
    words
}
