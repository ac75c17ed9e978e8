//! One claim beside one source: all that rules can tell, and what a model is to be asked.

use std::ops::Range;

use pagu_protocol::text::one_line;

use crate::{
    arithmetic::{self, Working},
    claim::{Claim, Kind, Terms},
    figures::{self, Figure},
    page::{Page, Passage},
    passages::{Choice, Matches},
    words,
};

/// How often the model may be asked about one claim.
pub(crate) const PASSES: usize = 2;
const MOST_PASSAGES: usize = 5;
/// The model may not read a longer one to its end.
const LONGEST_CLAIM_BYTES: usize = 800;
/// How many words before a match may turn its sense.
const WORDS_BEFORE: usize = 3;

/// What is compared needs no page any more, so a report with many sources holds only one in memory.
#[derive(Clone, Default)]
pub(crate) struct Comparison {
    pub claim: String,
    /// The nearest sentence, and that with all else that bears on the claim. Empty if nothing does.
    pub narrow: String,
    pub wide: String,
    pub passages: Vec<Passage>,
    /// Quotations and figures.
    pub found: Vec<String>,
    /// Those that the source lacks, or gives otherwise.
    pub wrong: Vec<String>,
    /// Figures and identifiers that stand only far from the claim's subject.
    pub astray: Vec<String>,
    /// The claim is a quotation, and is found.
    pub is_quoted: bool,
    /// The nearest sentence has all the claim's terms, in their order and sense.
    pub is_literal: bool,
    /// It has the terms, but only one of the two is a denial.
    pub is_reversed: bool,
    pub is_worked_out: bool,
    /// The claim is too long for all of it to be read.
    pub is_cut: bool,
    pub is_english: bool,
    /// A chat model may be asked about it.
    pub is_worth_paying_for: bool,
    pub overlap: Overlap,
    /// The model's chances of entailment and contradiction, for each of its [questions](Self::question).
    pub chances: [Option<[f32; 2]>; PASSES],
    pub second_look: Option<SecondLook>,
}

/// What a chat model made of a claim.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SecondLook {
    /// And it could quote the words that bear it out.
    Yes,
    No,
    Unclear,
}

/// Shares of the claim's terms, and counts of them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Overlap {
    pub in_source: f32,
    pub in_wide: f32,
    pub in_narrow: f32,
    pub absent_names: u32,
}

/// The ways in which names in a program are written.
#[derive(PartialEq)]
enum Spelling {
    Underscores,
    Capitals,
    Humps,
}

impl Spelling {
    fn of(name: &str) -> Option<Self> {
        let is_hump = |word: &str| word.len() > 1 && word.chars().all(char::is_lowercase);
        let humps = name.split(char::is_uppercase).filter(|word| is_hump(word)).count();
        match name.matches(char::is_uppercase).count() {
            _ if name.contains('_') => Some(Self::Underscores),
            capitals if name.len() > 2 && capitals * 2 > name.len() => Some(Self::Capitals),
            _ => (humps > 1).then_some(Self::Humps),
        }
    }
}

impl Comparison {
    pub fn new(claim: &Claim, page: &Page) -> Self {
        let mut it = Self { claim: claim.text.clone(), is_worth_paying_for: true, ..Self::default() };
        it.is_cut = claim.is_cut || claim.text.len() > LONGEST_CLAIM_BYTES;
        let quoted = it.find_quotes(claim, page);
        if it.is_quoted {
            it.passages = quoted.into_iter().take(MOST_PASSAGES).map(|span| page.passage(span)).collect();
            return it;
        }
        let (matches, figures) = (Matches::new(claim, page), claim.those(|term| matches!(term.kind, Kind::Figure(_))));
        let Some(choice) = matches.choose() else {
            it.wrong.extend(claim.each(figures).map(|term| claim.written(term)));
            return it;
        };
        (it.narrow, it.wide) = (page.prose(&choice.narrow), page.prose(&choice.wide));
        it.is_english = words::is_english(&claim.text) && words::is_english(&it.wide);
        let (narrow, mut wide) = (matches.within(&choice.narrow), matches.within(&choice.wide));
        // Where the nearest sentence has the claim's words, it decides; a figure from elsewhere is about something else.
        let is_close = share(narrow, claim.those(|term| term.figure().is_none())) >= 0.75;
        let worked_out = it.find_figures(claim, page, &matches, &choice, is_close);
        (wide, it.is_worked_out) = (wide | worked_out, worked_out != 0);
        let (all, names) = (claim.those(|_| true), claim.those(|term| matches!(term.kind, Kind::Name)));
        it.overlap = Overlap {
            in_source: share(matches.anywhere() | worked_out, all),
            in_wide: share(wide, all),
            in_narrow: share(narrow | worked_out, all),
            absent_names: (names & !matches.anywhere()).count_ones(),
        };
        let near = Vec::from_iter(choice.wide.iter().copied().filter(|piece| page.are_near(*piece, choice.best)));
        it.find_swapped_names(claim, names & !matches.within(&near), wide);
        it.align(claim, &page.pieces[choice.best].text, matches.within(&[choice.best]), matches.own(choice.best));
        // The reader looks first for the figure that the source has in place of a wrong one.
        let wrong = Vec::from_iter(claim.each(figures).filter(|term| it.wrong.contains(&claim.written(term))));
        let is_rival = |other: &Figure| wrong.iter().filter_map(|term| term.figure()).any(|ours| ours.is_like(other));
        let (mut shown, mut covered) = (choice.wide, 0);
        shown.sort_by_key(|piece| !page.figures().iter().any(|(at, other)| at == piece && is_rival(other)));
        for &piece in shown.iter().take(MOST_PASSAGES) {
            if matches.own(piece) & !covered != 0 {
                it.passages.push(page.passage(page.pieces[piece].span.clone()));
            }
            covered |= matches.within(&[piece]);
        }
        it
    }

    /// Whether the page changed only around the words that bore the claim out in an `older` version.
    pub fn rests_on_the_same(&self, older: &Self) -> bool {
        let words = |it: &Self| Vec::from_iter(it.passages.iter().map(|passage| one_line(&passage.text, 2_000)));
        let is_unharmed = self.wrong.is_empty() && self.astray.len() <= older.astray.len() && !self.is_contradicted();
        is_unharmed && self.overlap.in_wide >= older.overlap.in_wide && words(self) == words(older)
    }

    fn find_quotes(&mut self, claim: &Claim, page: &Page) -> Vec<Range<usize>> {
        let (mut spans, mut is_fair) = (Vec::new(), true);
        for quote in &claim.quotes {
            let shown = format!("“{}”", one_line(quote, 200));
            let quote = &page.without_noise(quote);
            let found = page.find_quote(quote).filter(|span| !span.is_empty());
            let list = if found.is_some() { &mut self.found } else { &mut self.wrong };
            list.push(shown);
            let Some(span) = found else { continue };
            // Letters alone do not tell 1.6 from 16, nor show a "not" that was cut off or left out.
            let Passage { before, text, .. } = page.passage(span.clone());
            let sign = before.chars().next_back().filter(|sign| "-−$€£".contains(*sign)).unwrap_or(' ');
            let theirs = figures::in_page(&format!("{sign}{}", crate::page::plain(&text)));
            let quote = &crate::page::plain(quote);
            let ours = figures::in_sentence(quote);
            let lead = words::of(before.rsplit(['.', ';', ':', ',', '\n']).next().unwrap_or_default());
            is_fair &=
                ours.iter().all(|it| it.ends_near(quote.len()) || theirs.iter().any(|other| it.agrees_with(other)))
                    && ours.iter().all(|it| theirs.iter().any(|other| it.has_digits_of(other)))
                    && denials(&text) == denials(quote)
                    && !lead.iter().rev().take(WORDS_BEFORE).any(words::Word::denies);
            spans.push(span);
        }
        self.is_quoted = claim.only_quotes && self.wrong.is_empty() && is_fair;
        spans
    }

    /// Returns the figures that are worked out from the passage's.
    fn find_figures(
        &mut self,
        claim: &Claim,
        page: &Page,
        matches: &Matches,
        choice: &Choice,
        is_close: bool,
    ) -> Terms {
        let (narrow, wide, mut worked_out) = (matches.within(&choice.narrow), matches.within(&choice.wide), 0);
        for (at, term) in claim.terms.iter().enumerate() {
            let Kind::Figure(figure) = &term.kind else { continue };
            let among = |pieces: &[usize]| -> Vec<(&Figure, &str)> {
                let there = page.figures().iter().filter(|(piece, _)| pieces.contains(piece));
                there.map(|(piece, figure)| (figure, &*page.pieces[*piece].text)).collect()
            };
            let is_rival = |(other, _): &(&Figure, &str)| {
                figure.is_like(other)
                    && !claim.terms.iter().filter_map(|it| it.figure()).any(|it| it.agrees_with(other))
            };
            let has = |terms: Terms| terms >> at & 1 == 1;
            let is_displaced = is_close && !has(narrow) && among(&[choice.best]).iter().any(is_rival);
            if has(wide) && !is_displaced {
                self.found.push(claim.written(term));
            } else if let Some(Working { sum, said }) = [&choice.narrow, &choice.wide]
                .into_iter()
                .find_map(|pieces| arithmetic::working(figure, &claim.text, &among(pieces)))
            {
                let note = format!(" {}", said.replace("{}", &claim.written(term)));
                self.narrow += &note;
                self.wide += &note;
                self.found.push(format!("{} ({sum})", claim.written(term)));
                worked_out |= 1 << at;
            } else if is_displaced && !has(wide) || !has(matches.anywhere()) && !claim.numbers_a_name(at) {
                self.wrong.push(claim.written(term));
            } else {
                self.astray.push(claim.written(term));
            }
        }
        worked_out
    }

    /// The model hardly tells `pg_dump` from `pg_restore`, or `BRIN` from `GIN`. So a name that is `absent` around the
    /// nearest sentence is astray if that has another of its kind, and so is an identifier outside the `wide` passage.
    fn find_swapped_names(&mut self, claim: &Claim, absent: Terms, wide: Terms) {
        let others =
            words::of(&self.narrow).into_iter().filter(|it| claim.terms.iter().all(|own| own.stem != it.stem()));
        let others = Vec::from_iter(others.filter_map(|word| Spelling::of(&self.narrow[word.span])));
        let is_swapped = |name: &str| Spelling::of(name).is_some_and(|spelling| others.contains(&spelling));
        let swapped = absent & claim.those(|term| is_swapped(&claim.written(term)));
        let missing =
            !wide & claim.those(|term| Spelling::of(&claim.written(term)).is_some_and(|it| it != Spelling::Capitals));
        self.astray.extend(claim.each(swapped | missing).map(|term| claim.written(term)));
    }

    /// `held` are the terms of the nearest sentence with its topic, and `own` those of the sentence alone.
    fn align(&mut self, claim: &Claim, sentence: &str, held: Terms, own: Terms) {
        let (denial, all) = (claim.those(|term| term.stem == "not"), claim.those(|_| true));
        if claim.is_cut || all & !denial & !held != 0 {
            return;
        }
        let (words, figures) = (words::of(sentence), figures::in_page(sentence));
        let stems: Vec<_> = words.iter().map(words::Word::stem).collect();
        let places = claim.each(own & !denial).map(|term| match term.figure() {
            Some(ours) => figures.iter().filter(|it| ours.agrees_with(it)).map(|it| it.span.start).collect(),
            None => words.iter().zip(&stems).filter(|it| *it.1 == term.stem).map(|it| it.0.span.start).collect(),
        });
        let places: Vec<Vec<usize>> = places.collect();
        // The shortest stretch that holds every term.
        let from = |start: &usize| {
            let firsts = places.iter().map(|places| places.iter().copied().filter(|at| at >= start).min());
            Some(*start..=firsts.collect::<Option<Vec<_>>>()?.into_iter().max()?)
        };
        let Some(stretch) = places.iter().flatten().filter_map(from).min_by_key(|it| it.end() - it.start()) else {
            return;
        };
        let clause = sentence[..*stretch.start()].rfind([',', ';', ':', '(']).unwrap_or(0);
        let end = sentence[*stretch.end()..].find([',', ';', ':', '(']).map_or(sentence.len(), |at| at + stretch.end());
        let around = || words.iter().filter(|word| (clause..end).contains(&word.span.start));
        let denies = around().any(words::Word::denies);
        // The longest run of terms that stand in the claim's order.
        let mut run_ends: Vec<usize> = Vec::new();
        for &at in places.iter().flat_map(|places| places.iter().rev()).filter(|at| stretch.contains(at)) {
            let length = run_ends.partition_point(|end| *end < at);
            run_ends.splice(length..run_ends.len().min(length + 1), [at]);
        }
        let is_ours = |it: &Figure| places.iter().flatten().any(|at| it.span.contains(at));
        let other_figure = figures.iter().any(|it| it.is_amount() && stretch.contains(&it.span.start) && !is_ours(it));
        let may_move =
            usize::from(claim.each(own).filter(|term| term.figure().is_some_and(Figure::is_amount)).count() < 2);
        let breaks = |text: &str| text.matches(", ").count() + text.matches([';', '(']).count();
        let is_one_clause = breaks(&sentence[*stretch.start()..*stretch.end()]) <= breaks(&claim.text);
        let is_ordered = run_ends.len() + may_move >= places.len() && !other_figure && is_one_clause;
        self.is_literal = is_ordered && denies == claim.denies && (claim.doubts || !around().any(words::Word::doubts));
        let denies_there = around().any(|word| word.denies() && word.span.start <= *stretch.end());
        self.is_reversed = is_ordered && denies == denies_there && denies != claim.denies;
    }
}

fn denials(text: &str) -> usize {
    words::of(text).iter().filter(|word| word.denies()).count()
}

fn share(held: Terms, of: Terms) -> f32 {
    if of == 0 { 1.0 } else { (held & of).count_ones() as f32 / of.count_ones() as f32 }
}
