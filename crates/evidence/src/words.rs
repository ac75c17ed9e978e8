//! The words of a text, as far as they carry its sense.

use std::{collections::HashSet, ops::Range, sync::LazyLock};

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::quotes::is_unspaced;

/// What only holds an English sentence together, or says who speaks. "Before", "only" and "without" are not here.
static FILLERS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "a an the and or of to in on at by for from with as is are was were be been being it its this that these those \
     there their they them he she his her him we our you your i which who whom whose what when where while how has \
     have had having do does did s t also but so such than then thus into will would can could about per each both \
     however additionally furthermore moreover including according say says said states stated notes noted writes \
     wrote via etc"
        .split(' ')
        .collect()
});
const FOREIGN: &str = "der das und ist nicht mit von ein eine hat sind auf für den le les des est une dans du et pour \
    el los las es una por con del que il di che è não uma het een zijn och är att på og się jest ve bir";
const DENIALS: &str = "no not never none neither nor cannot without nothing nobody nicht kein keine nie ne pas jamais \
    não nunca non niet geen не нет";
const DOUBTS: &str = "may might could if unless perhaps possibly allegedly false falsely myth denied claimed";

pattern!(WORD, r"[\w&&\D]\w*(?:['’]t\b)?|[0-9]+");

pub(crate) struct Word {
    pub span: Range<usize>,
    /// In lower case, and without accents.
    pub plain: String,
}

impl Word {
    pub fn stem(&self) -> String {
        match &*self.plain {
            _ if self.denies() && self.plain != "without" => "not".into(),
            name if name.contains('_') => name.into(),
            word => Stemmer::create(Algorithm::English).stem(word).into_owned(),
        }
    }

    pub fn is_filler(&self) -> bool {
        FILLERS.contains(&*self.plain)
    }

    pub fn denies(&self) -> bool {
        let word = &self.plain;
        word.ends_with("'t") || word.ends_with("’t") || word.contains(['不', '没', '無', '未']) || is_in(DENIALS, word)
    }

    pub fn doubts(&self) -> bool {
        is_in(DOUBTS, &self.plain)
    }
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

/// In a script without spaces, each pair of neighbouring signs stands for a word.
pub(crate) fn of(text: &str) -> Vec<Word> {
    let mut words = Vec::new();
    let mut push = |span: Range<usize>| {
        let word = &text[span.clone()];
        let plain = match word.is_ascii() {
            // In mid-sentence it is a program's value, and denies nothing.
            true if word == "None"
                && text[..span.start].trim_end().ends_with(|last: char| !".!?|>-".contains(last)) =>
            {
                "nil".into()
            }
            true => word.to_ascii_lowercase(),
            false => word.nfkd().filter(|part| !is_combining_mark(*part)).flat_map(char::to_lowercase).collect(),
        };
        words.push(Word { span, plain });
    };
    for found in WORD.find_iter(text) {
        if found.as_str().is_ascii() {
            push(found.range());
            continue;
        }
        let letters: Vec<_> = found.as_str().char_indices().map(|(at, letter)| (found.start() + at, letter)).collect();
        for run in letters.chunk_by(|a, b| is_unspaced(a.1) == is_unspaced(b.1)) {
            for piece in run.windows(if is_unspaced(run[0].1) { run.len().min(2) } else { run.len() }) {
                let (last, letter) = piece[piece.len() - 1];
                push(piece[0].0..last + letter.len_utf8());
            }
        }
    }
    words
}

/// The model that judges claims knows no other language.
pub(crate) fn is_english(text: &str) -> bool {
    let words: Vec<_> = text.split(|letter: char| !letter.is_alphabetic()).filter(|it| !it.is_empty()).collect();
    let english = words.iter().filter(|word| word.len() > 1 && FILLERS.contains(&*word.to_lowercase())).count();
    let foreign = words.iter().filter(|word| is_in(FOREIGN, &word.to_lowercase())).count();
    let other_script = text.chars().filter(|letter| letter.is_alphabetic() && *letter > '\u{36f}').count();
    foreign <= english && other_script * 4 <= text.chars().count() && (english > 0 || words.len() < 15)
}
