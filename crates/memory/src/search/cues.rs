//! Words that say what a question is after, and how a text stands to time.

use std::sync::LazyLock;

use crate::words;

/// In the order of the lines of `cues.txt`.
#[derive(Clone, Copy)]
pub(crate) enum Cue {
    /// It asks how things stand now.
    Present,
    /// It asks how things once stood.
    Past,
    /// It reports that something changed.
    Change,
    /// It asks for a time.
    When,
    /// It places something in time.
    Time,
    /// It speaks of other projects.
    Elsewhere,
    /// It asks, or has something looked up.
    Lookup,
}

/// Each phrase, padded with spaces where its script has them.
static PHRASES: LazyLock<Vec<Vec<String>>> = LazyLock::new(|| {
    let padded =
        |phrase: &str| if phrase.starts_with(words::is_unspaced) { phrase.into() } else { format!(" {phrase} ") };
    let lists = include_str!("../words/cues.txt").lines().filter_map(|line| line.split_once(": "));
    lists.map(|(_, list)| list.split(", ").map(padded).collect()).collect()
});

impl Cue {
    pub fn phrases(self, text: &str) -> impl Iterator<Item = &'static str> + use<> {
        let letters = text.chars().take(2_000).flat_map(char::to_lowercase);
        let text: String =
            [' '].into_iter().chain(letters.map(|c| if c.is_alphanumeric() { c } else { ' ' })).chain([' ']).collect();
        PHRASES[self as usize].iter().map(String::as_str).filter(move |phrase| text.contains(phrase))
    }

    pub fn opens(self, text: &str) -> bool {
        self.is_in(text.split_whitespace().next().unwrap_or_default())
    }

    pub fn is_in(self, text: &str) -> bool {
        self.phrases(text).next().is_some()
    }
}
