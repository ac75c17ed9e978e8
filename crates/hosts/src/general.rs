//! Which statements leave the project that they were made in.

use std::{collections::HashSet, sync::LazyLock};

use pagu_memory::{Sign, Wording, terms};

/// The words in which people say how they like to work, in several languages. None can give a client away.
const HABITS: &str = include_str!("habits.txt");
const INTRODUCTIONS: [&str; 8] =
    ["call me ", "my name is ", "nenn mich ", "ich heiße ", "je m'appelle ", "me llamo ", "меня зовут ", "叫我"];
const MOST_IN_A_NAME: usize = 3;

/// Whether it is about the person and holds wherever they work. One word that is not known to be harmless keeps it in
/// its project, unless the owner says that it is for all of them.
pub(crate) fn is_general(text: &str) -> bool {
    let wording = Wording::of(text);
    let is_personal = wording.has(Sign::Personal) && (wording.has(Sign::Wish) || wording.has(Sign::Remember));
    wording.has(Sign::Everywhere) || is_personal && !wording.has(Sign::Local) && (is_habit(text) || is_a_name(text))
}

fn is_habit(text: &str) -> bool {
    static KNOWN: LazyLock<HashSet<String>> = LazyLock::new(|| HABITS.split_whitespace().flat_map(terms).collect());
    // Ideographs are indexed in overlapping pairs, so their words are taken out first.
    let unspaced = HABITS.split_whitespace().filter(|word| word.starts_with(|letter| letter >= '\u{3000}'));
    let rest = unspaced.fold(text.to_owned(), |text, word| text.replace(word, " "));
    rest.split_whitespace().all(|word| terms(word).is_subset(&KNOWN))
}

fn is_a_name(text: &str) -> bool {
    let text = text.to_lowercase();
    let is_only_that = |(before, name): (&str, &str)| is_habit(before) && terms(name).len() <= MOST_IN_A_NAME;
    INTRODUCTIONS.iter().filter_map(|words| text.split_once(words)).any(is_only_that)
}
