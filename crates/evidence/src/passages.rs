//! Choosing the pieces of a page that bear on a claim.

use std::collections::{BTreeMap, HashSet};

use crate::{
    claim::{Claim, Kind, Terms},
    page::Page,
};

/// About 130 words: the model's time grows with the length, and its judgement blurs.
const MOST_BYTES: usize = 850;
/// Only so many of the likeliest pieces are weighed against each other.
const MOST_CANDIDATES: usize = 200;

pattern!(
    REFERS_BACK,
    r"^(?:It|Its|They|Their|This|These|That|Those|He|She|His|Her|Hence|Instead|However|But|Thus|So)\b"
);

pub(crate) struct Choice {
    /// The piece most like the claim.
    pub best: usize,
    /// That, and the sentence before it if it needs it.
    pub narrow: Vec<usize>,
    /// Those, and the pieces that hold the rest of the claim, the most telling first.
    pub wide: Vec<usize>,
}

/// Which of a claim's terms stand where in a page.
pub(crate) struct Matches<'a> {
    page: &'a Page<'a>,
    held: BTreeMap<usize, Terms>,
    anywhere: Terms,
    /// Rare terms say more about where a claim came from.
    weights: Vec<f32>,
    figures: Terms,
}

impl<'a> Matches<'a> {
    pub fn new(claim: &Claim, page: &'a Page<'a>) -> Self {
        let (mut held, mut weights) = (BTreeMap::<_, Terms>::new(), Vec::new());
        for (at, term) in claim.terms.iter().enumerate() {
            let mut places = match term.figure() {
                Some(ours) => page.figures().iter().filter(|(_, it)| ours.agrees_with(it)).map(|it| it.0).collect(),
                None => page.places(&term.stem).to_vec(),
            };
            places.dedup();
            let rarity = (1.0 + (page.pieces.len() + 3) as f32 / (places.len() + 1) as f32).ln();
            // A wrong figure must not lead away from the sentence that has the right one.
            weights.push(match term.kind {
                Kind::Word => rarity,
                Kind::Name => rarity * 1.3,
                Kind::Figure(_) | Kind::Count(_) => rarity * 0.8,
            });
            places.into_iter().for_each(|place| *held.entry(place).or_default() |= 1 << at);
        }
        // What a page says of one setting, row or command, it does not say of its neighbour.
        let subjects = HashSet::<_>::from_iter(page.pieces.iter().filter_map(|piece| piece.subject.as_deref()));
        let named =
            claim.those(|term| term.stem.contains('_') || term.figure().is_none() && subjects.contains(&*term.stem));
        let anywhere = held.values().fold(0, |all, terms| all | terms);
        held.retain(|piece, terms| named == 0 || *terms & named != 0 || !is_about_another(claim, page, *piece));
        Self { page, held, anywhere, weights, figures: claim.those(|term| term.figure().is_some()) }
    }

    pub fn anywhere(&self) -> Terms {
        self.anywhere
    }

    pub fn own(&self, piece: usize) -> Terms {
        self.held.get(&piece).copied().unwrap_or_default()
    }

    fn under_topic(&self, piece: usize) -> Terms {
        self.own(piece) | self.page.pieces[piece].topic.map_or(0, |topic| self.own(topic))
    }

    fn before(&self, piece: usize) -> Terms {
        if self.page.pieces[piece].follows { self.own(piece - 1) } else { 0 }
    }

    /// A figure counts only near some word of the claim.
    fn counted(&self, piece: usize) -> Terms {
        let (terms, has_words) = (self.under_topic(piece), self.figures.count_ones() < self.weights.len() as u32);
        if has_words && (terms | self.before(piece)) & !self.figures == 0 && terms.count_ones() < 2 { 0 } else { terms }
    }

    pub fn within(&self, pieces: &[usize]) -> Terms {
        pieces.iter().fold(0, |all, piece| all | self.counted(*piece))
    }

    fn weight(&self, terms: Terms) -> f32 {
        self.weights.iter().enumerate().filter(|(at, _)| terms >> at & 1 == 1).map(|(_, weight)| weight).sum()
    }

    fn likeness(&self, piece: usize) -> f32 {
        let (own, under, it) = (self.own(piece), self.under_topic(piece), &self.page.pieces[piece]);
        let in_topic = it.topic.map_or(0, |topic| self.own(topic));
        let near = self.weight(self.before(piece) & !under);
        let weight = self.weight(under) + 0.1 * self.weight(in_topic) + 0.05 * self.weight(own) + 0.5 * near;
        weight * if it.is_topic { 0.8 } else { 1.0 } / (1.0 + it.text.len() as f32 / 2_500.0)
    }

    pub fn choose(&self) -> Option<Choice> {
        let pieces = &self.page.pieces;
        let mut ranked: Vec<_> = self.held.keys().map(|piece| (self.likeness(*piece), *piece)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.truncate(MOST_CANDIDATES);
        let &(most, best) = ranked.first()?;
        let mut narrow = vec![best];
        if pieces[best].follows
            && (self.before(best) & !self.under_topic(best) != 0 || REFERS_BACK.is_match(&pieces[best].text))
        {
            narrow.push(best - 1);
        }
        let mut wide = narrow.clone();
        let fits = |wide: &[usize], piece: usize| {
            let bytes: usize = wide.iter().chain([&piece]).map(|at| pieces[*at].text.len()).sum();
            !wide.contains(&piece) && bytes <= MOST_BYTES
        };
        loop {
            let covered = self.within(&wide);
            let gain = |&(likeness, piece): &(f32, usize)| {
                let gain = self.weight(self.counted(piece) & !covered);
                let is_near = wide.iter().any(|other| other.abs_diff(piece) <= 2);
                (gain > 0.0 && fits(&wide, piece))
                    .then_some((gain * if is_near { 1.5 } else { 1.0 } + 0.3 * likeness, piece))
            };
            let Some((_, piece)) = ranked.iter().filter_map(gain).max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
            wide.push(piece);
        }
        // The claim may put in other words what a neighbour or a close second says.
        let seconds = ranked.iter().take(3).filter(|(likeness, _)| *likeness >= 0.7 * most).map(|it| it.1);
        let next =
            Some(best + 1).filter(|next| pieces.get(*next).is_some_and(|it| it.follows || pieces[best].is_topic));
        for piece in seconds.chain(next).chain(pieces[best].follows.then(|| best - 1)) {
            if fits(&wide, piece) {
                wide.push(piece);
            }
        }
        Some(Choice { best, narrow, wide })
    }
}

fn is_about_another(claim: &Claim, page: &Page, piece: usize) -> bool {
    page.pieces[piece].subject.as_ref().is_some_and(|subject| claim.terms.iter().all(|term| term.stem != *subject))
}
