//! A stored text, made ready for looking up quotations, figures and passages.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use regex::Regex;
use serde::Serialize;

use crate::{
    figures::{self, Figure},
    quotes::Letters,
};

const CONTEXT_BYTES: usize = 240;
const LONGEST_SENTENCE_BYTES: usize = 400;
/// A word in more sentences than this says nothing about where a claim came from.
const MOST_PLACES: usize = 500;

// What a page holds beside its words: addresses, reference marks, and the page breaks of a PDF.
pattern!(NOISE, r"\]\([^()\s]*\)|https?://\S+|\[(?:(?:page |note )?[0-9]{1,3}|[a-z]|citation needed|edit)\]");

pub(crate) enum Claim<'a> {
    Quote(&'a str),
    Figure(&'a str, Figure),
}

impl Claim<'_> {
    pub fn words(&self) -> String {
        match self {
            Self::Quote(quote) => format!("“{}”", pagu_protocol::text::one_line(quote, 200)),
            Self::Figure(written, _) => pagu_protocol::text::one_line(written, 60),
        }
    }
}

/// A stretch of a stored text, with what stands around it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Passage {
    pub before: String,
    pub text: String,
    pub after: String,
}

pub(crate) struct Page<'a> {
    text: &'a str,
    /// The same length as `text`.
    words: String,
    letters: OnceCell<Letters>,
    figures: OnceCell<Vec<Figure>>,
    sentences: Vec<Range<usize>>,
    /// The sentences that hold each word.
    places: HashMap<String, Vec<usize>>,
}

/// How much each of a page's sentences has in common with a report's.
pub(crate) struct Likeness(HashMap<usize, f32>);

impl<'a> Page<'a> {
    pub fn new(text: &'a str) -> Self {
        let (words, mut sentences, mut places) = (blanked(text, &NOISE), Vec::new(), HashMap::<_, Vec<_>>::new());
        let mut start = 0;
        while start < text.len() {
            let window = &text[start..text.floor_char_boundary(start + LONGEST_SENTENCE_BYTES)];
            let stops = [". ", ".\n", "\n\n", "。"].iter().filter_map(|stop| Some(window.find(stop)? + stop.len()));
            let end = start + stops.min().unwrap_or(window.len());
            stems(&words[start..end])
                .into_iter()
                .for_each(|stem| places.entry(stem).or_default().push(sentences.len()));
            sentences.push(start..end);
            start = end;
        }
        Self { text, words, letters: OnceCell::new(), figures: OnceCell::new(), sentences, places }
    }

    pub fn likeness(&self, sentence: &str) -> Likeness {
        let mut scores = HashMap::new();
        let stems = stems(sentence);
        for places in stems.iter().filter_map(|stem| self.places.get(stem)).filter(|it| it.len() <= MOST_PLACES) {
            places.iter().for_each(|place| *scores.entry(*place).or_default() += 1.0 / (places.len() as f32).sqrt());
        }
        Likeness(scores)
    }

    /// Of several places with a figure, the one most like the sentence.
    pub fn find(&self, claim: &Claim, likeness: &Likeness) -> Option<Range<usize>> {
        match claim {
            Claim::Quote(quote) => self.letters.get_or_init(|| Letters::of(&self.words)).find(quote, &self.words),
            Claim::Figure(_, figure) => {
                let all = self.figures.get_or_init(|| figures::in_page(&self.words));
                let score = |it: &Figure| {
                    let sentence = self.sentences.partition_point(|sentence| sentence.end <= it.span.start);
                    likeness.0.get(&sentence).copied().unwrap_or_default()
                };
                let agreeing = all.iter().rev().filter(|other| figure.agrees_with(other));
                agreeing.max_by(|a, b| score(a).total_cmp(&score(b))).map(|found| found.span.clone())
            }
        }
    }

    pub fn nearest(&self, Likeness(scores): &Likeness) -> Option<Passage> {
        let (place, _) = scores.iter().max_by(|a, b| a.1.total_cmp(b.1).then(b.0.cmp(a.0)))?;
        Some(self.passage(self.sentences[*place].clone()))
    }

    pub fn passage(&self, span: Range<usize>) -> Passage {
        let text = self.text;
        let (start, end) = (text.floor_char_boundary(span.start), text.ceil_char_boundary(span.end));
        let from = text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES));
        let (before, after) = (&text[from..start], &text[end..text.ceil_char_boundary(end + CONTEXT_BYTES)]);
        let cut_before = before.split_once(' ').filter(|_| from > 0).map(|(_, rest)| format!("…{rest}"));
        let cut_after =
            after.rsplit_once(' ').filter(|_| end + after.len() < text.len()).map(|(rest, _)| format!("{rest}…"));
        Passage {
            before: cut_before.unwrap_or(before.into()),
            text: text[start..end].into(),
            after: cut_after.unwrap_or(after.into()),
        }
    }
}

/// The first five letters of each longer word.
fn stems(text: &str) -> BTreeSet<String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| word.len() > 3);
    words.map(|word| word.chars().take(5).flat_map(char::to_lowercase).collect()).collect()
}

/// Spaces in place of each match, so that all else keeps its place.
pub(crate) fn blanked(text: &str, pattern: &Regex) -> String {
    pattern.replace_all(text, |found: &regex::Captures| " ".repeat(found[0].len())).into_owned()
}
