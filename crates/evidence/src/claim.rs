//! What one sentence asserts: its words, names, figures and quotations.

use std::ops::Range;

use crate::{
    figures::{self, Figure},
    page::plain,
    quotes, words,
};

/// A set of a claim's terms, one bit each.
pub(crate) type Terms = u128;

pub(crate) enum Kind {
    Word,
    /// A capitalised word, or an identifier.
    Name,
    Figure(Figure),
    /// A small number in words, which is as often a turn of phrase.
    Count(Figure),
}

pub(crate) struct Term {
    pub span: Range<usize>,
    pub stem: String,
    pub kind: Kind,
}

pub(crate) struct Claim {
    pub text: String,
    /// In order. There are no more than [`Terms`] has bits.
    pub terms: Vec<Term>,
    /// It has more terms, which were left out.
    pub is_cut: bool,
    pub quotes: Vec<String>,
    /// It says nothing outside its quotation marks.
    pub only_quotes: bool,
    pub denies: bool,
    pub doubts: bool,
}

impl Term {
    pub fn figure(&self) -> Option<&Figure> {
        if let Kind::Figure(figure) | Kind::Count(figure) = &self.kind { Some(figure) } else { None }
    }
}

impl Claim {
    pub fn new(sentence: &str) -> Self {
        let text = plain(sentence);
        let of_figure = |figure: Figure| Term {
            span: figure.span.clone(),
            stem: text[figure.span.clone()].to_lowercase(),
            kind: if figure.is_count() { Kind::Count(figure) } else { Kind::Figure(figure) },
        };
        let mut terms: Vec<_> = figures::in_sentence(&text).into_iter().map(of_figure).collect();
        let (words, figures) = (words::of(&text), terms.len());
        for (number, word) in words.iter().enumerate() {
            let (written, after) = (&text[word.span.clone()], &text[word.span.end..]);
            // In "it is on by default", "on" is the point.
            let is_value = word.plain == "on" && (!after.starts_with(' ') || after.starts_with(" by "));
            let is_taken = terms[..figures].iter().any(|figure| figure.span.contains(&word.span.start));
            if is_taken || word.is_filler() && !is_value || written.starts_with(char::is_numeric) {
                continue;
            }
            let is_name = written.chars().skip(usize::from(number == 0)).any(char::is_uppercase)
                || written.contains(|letter: char| letter == '_' || letter.is_numeric());
            let (stem, kind) = (word.stem(), if is_name { Kind::Name } else { Kind::Word });
            if terms.len() <= figures + Terms::BITS as usize && terms.iter().all(|term| term.stem != stem) {
                terms.push(Term { span: word.span.clone(), stem, kind });
            }
        }
        terms.sort_by_key(|term| term.span.start);
        let is_cut = terms.len() > Terms::BITS as usize;
        terms.truncate(Terms::BITS as usize);
        let (quotes, quoted): (Vec<_>, _) =
            (quotes::in_sentence(sentence).into_iter().map(String::from).collect(), quotes::spans(&text));
        let is_quoted = |word: &words::Word| quoted.iter().any(|span| span.contains(&word.span.start));
        Self {
            only_quotes: quotes.len() == quoted.len().max(1) && words.iter().all(|it| it.is_filler() || is_quoted(it)),
            denies: words.iter().any(words::Word::denies),
            doubts: words.iter().any(words::Word::doubts),
            text,
            terms,
            is_cut,
            quotes,
        }
    }

    /// Whether this term is as the 15 of "PostgreSQL 15", which a page about it need not say.
    pub fn numbers_a_name(&self, at: usize) -> bool {
        let Some([name, number]) = at.checked_sub(1).and_then(|before| self.terms.get(before..=at)) else {
            return false;
        };
        matches!(name.kind, Kind::Name)
            && self.text.get(name.span.end..number.span.start) == Some(" ")
            && number.figure().is_some_and(|it| !it.has_unit() && !it.is_year())
    }

    pub fn those(&self, test: impl Fn(&Term) -> bool) -> Terms {
        self.terms.iter().enumerate().filter(|(_, term)| test(term)).map(|(at, _)| 1 << at).sum()
    }

    pub fn each(&self, terms: Terms) -> impl Iterator<Item = &Term> {
        self.terms.iter().enumerate().filter(move |(at, _)| terms >> at & 1 == 1).map(|(_, term)| term)
    }

    /// With the sign of a currency, in which alone a fault may lie.
    pub fn written(&self, term: &Term) -> String {
        let start = self.text[..term.span.start].trim_end_matches(['$', '€', '£']).len();
        pagu_protocol::text::one_line(&self.text[start..term.span.end], 60)
    }
}
