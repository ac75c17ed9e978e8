//! What one statement does to an earlier one, by their wording alone.
//!
//! It takes a sign of change or of giving something up, or a second choice for the same purpose. Likeness alone is not
//! enough, since "backend tests use pytest" stands beside "frontend tests use vitest".

use std::collections::{HashMap, HashSet};

use crate::{
    Memory, Sign, Wording,
    words::{self, Shape, Stems, Word},
};

/// The share of an earlier statement's words that a change must repeat to put it in doubt, and the same for other
/// news.
const REPEATED: (f32, f32) = (0.1, 0.3);
/// In words: what is left of a statement once its subject is taken away, and what tells two like subjects apart.
const A_VALUE: f32 = 1.0;
const A_QUALIFIER: f32 = 2.5;

type Terms = HashSet<String>;

/// From the least sure to the surest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    /// Something about its subject has changed, which may or may not be what it says.
    Doubted,
    Changed,
    Dropped,
    DroppedForItsPurpose,
}

pub(super) struct Reading {
    pub wording: Wording,
    /// Its telling words and ideographs, in order.
    words: Vec<String>,
    pub subject: Terms,
    /// Those of its subject that are no words of everyday work.
    specific: Terms,
    /// Many Chinese words share just one character with their synonyms.
    pub ideographs: Terms,
    /// For "the garage door": `door` under `garage`.
    qualified: HashMap<String, String>,
    dropped: Terms,
    pub purpose: Terms,
    amounts: Terms,
    pub is_english: bool,
    changes: bool,
    chooses: bool,
}

impl Reading {
    pub fn of(memory: &Memory) -> Self {
        let wording = Wording::of(&memory.content).without(Sign::Refuses).without(Sign::Reported);
        let all = words::split(&memory.content, &mut Stems::default());
        let telling = || all.iter().filter(|word| word.is_telling());
        let term = |word: &Word| word.term.to_string();
        let subject = Terms::from_iter(telling().filter(|word| word.shape != Shape::Single).map(term));
        let specific = telling().filter(|word| !word.is_workaday()).map(term).collect();
        let ideographs = telling().filter(|word| word.shape == Shape::Single).map(term).collect();
        let words = telling().filter(|word| word.shape != Shape::Pair).map(term).collect();
        let is_qualifier = |three: &&[Word]| ["the", "our"].contains(&&*three[0].term) && three[2].is_telling();
        let qualified = all.windows(3).filter(is_qualifier).map(|three| (term(&three[1]), term(&three[2]))).collect();
        let [dropped, purpose] = [Sign::Drops, Sign::Purpose].map(|sign| &wording.terms(sign) & &subject);
        // In a mere note "now" may add as well as replace: "The app now runs on Windows".
        let changes = wording.has(Sign::Change)
            && (memory.kind != "note" || Wording::of(&memory.content.replace(" now ", " ")).has(Sign::Change));
        let chooses = [Sign::Decided, Sign::Chosen, Sign::Wish].into_iter().any(|sign| wording.has(sign));
        let amounts = wording.terms(Sign::Amount);
        let is_english = words::is_english(&memory.content);
        Self {
            is_english,
            wording,
            words,
            subject,
            specific,
            ideographs,
            qualified,
            dropped,
            purpose,
            amounts,
            changes,
            chooses,
        }
    }

    pub fn shares_a_subject_with(&self, other: &Self) -> bool {
        self.specific.iter().any(|own| other.specific.iter().any(|term| words::are_akin(own, term)))
    }

    /// It names only what is given up, and perhaps what takes its place.
    pub fn is_a_bare_swap(&self) -> bool {
        !self.dropped.is_empty() && size(&self.subject) <= 2.0 * A_VALUE
    }

    fn has_any(&self, signs: &[Sign]) -> bool {
        signs.iter().any(|sign| self.wording.has(*sign))
    }

    fn is_sure(&self) -> bool {
        self.changes || self.chooses || self.has_any(&[Sign::Failed, Sign::Tried])
    }

    fn is_news(&self) -> bool {
        self.has_any(&[Sign::Change, Sign::Lately, Sign::Decided, Sign::Chosen])
    }

    pub fn may_overturn(&self) -> bool {
        (self.is_sure() || self.is_news()) && !self.wording.is_unsettled() && !self.wording.has(Sign::Adds)
    }

    pub fn judge(&self, old: &Self) -> Option<Verdict> {
        let shared = &self.subject & &old.subject;
        if self.has_another_purpose_than(old) {
            return None;
        }
        // One gives up what the other holds to, as opposed to both giving it up.
        let disputed = shared.iter().filter(|term| self.dropped.contains(*term) != old.dropped.contains(*term));
        let disputed = disputed.filter(|term| self.dropped.contains(*term) || self.changes || self.chooses);
        // To replace the garage door is not to give up the garage roof.
        let qualify_others = |term: &&String| {
            self.qualified.get(*term).zip(old.qualified.get(*term)).is_some_and(|(new, old)| new != old)
        };
        let disputed = disputed.filter(|term| !qualify_others(term)).count();
        // "Offers hold for 30 days, not 14" gives up no other 14 days.
        if disputed > 0 && self.is_sure() && !shared.is_subset(&old.amounts) {
            // That Redis failed as a lock for the stock says little about Redis for sessions.
            let is_of_another_use = !self.changes && !self.chooses && size(&self.subject) > A_VALUE + A_QUALIFIER;
            return Some(match () {
                () if shared.len() > disputed => Verdict::DroppedForItsPurpose,
                () if is_of_another_use => Verdict::Doubted,
                () => Verdict::Dropped,
            });
        }
        let says_more = !self.subject.is_subset(&old.subject) && !old.subject.is_subset(&self.subject);
        if !says_more || disputed == 0 && !self.dropped.is_disjoint(&shared) {
            return None;
        }
        if self.chooses
            && !self.purpose.is_empty()
            && self.purpose.is_subset(&old.subject)
            && (old.purpose.is_empty() || self.purpose == old.purpose)
        {
            return Some(Verdict::Changed);
        }
        let repeated =
            size(old.subject.iter().filter(|term| self.subject.iter().any(|own| words::are_akin(own, term))))
                .max(self.ideographs.intersection(&old.ideographs).count() as f32 / 2.0);
        let least = if self.wording.has(Sign::Change) { REPEATED.0 } else { REPEATED.1 };
        if !self.could_replace(old) || repeated < least * size(&old.subject) {
            return None;
        }
        // All but the value is said again, so there is nothing else that the change could be about. To repeat the value
        // and not the subject is another matter: "photos are in S3", "backups now go to S3".
        let is_restated = size((&old.subject - &shared).difference(&old.amounts)) <= A_VALUE
            && size(shared.difference(&old.amounts)) >= A_VALUE
            && size((&self.subject - &shared).difference(&self.amounts)) <= A_QUALIFIER
            && self.amounts.is_empty() == old.amounts.is_empty()
            && old.words.first().is_some_and(|subject| self.words.contains(subject));
        let is_sure = self.changes && is_restated && !self.wording.has(Sign::Ends);
        Some(if is_sure { Verdict::Changed } else { Verdict::Doubted })
    }

    /// Whether it would take the place of `old`, if the two were about the same thing. A time or a number gives way
    /// only to another.
    pub fn could_replace(&self, old: &Self) -> bool {
        self.is_news()
            && (old.amounts.is_empty() || !self.amounts.is_empty())
            && !self.has_another_purpose_than(old)
            && !self.runs_parallel_to(old)
    }

    /// It [runs parallel](Self::runs_parallel_to) to `old`, in a frame that is half of each. The checker takes any such
    /// pair for a contradiction.
    pub fn is_sibling_of(&self, old: &Self) -> bool {
        let frame = size(self.words.iter().filter(|word| old.words.contains(word)));
        self.runs_parallel_to(old) && 2.0 * frame >= size(&self.words).max(size(&old.words))
    }

    /// It opens as `old` does but for the first word, as "weekend trains" does beside "weekday trains".
    pub fn opens_apart_from(&self, old: &Self) -> bool {
        let ([own, second, ..], [other, same, ..]) = (&self.words[..], &old.words[..]) else { return false };
        second == same && !words::are_akin(own, other)
    }

    fn has_another_purpose_than(&self, old: &Self) -> bool {
        let is_elsewhere =
            |one: &Self, other: &Self| !one.purpose.is_empty() && one.purpose.is_disjoint(&other.subject);
        is_elsewhere(self, old) && is_elsewhere(old, self)
    }

    /// "Weekend trains now leave at nine" has the frame of "weekday trains leave at seven", and differs in two places:
    /// it is another value for another subject. A change differs in one.
    fn runs_parallel_to(&self, old: &Self) -> bool {
        let frame = |one: &'_ Self, other: &Self| {
            Vec::from_iter(one.words.iter().filter(|word| other.words.contains(word)).cloned())
        };
        let shared = frame(self, old);
        if shared.is_empty() || shared != frame(old, self) {
            return false;
        }
        let gaps = |one: &Self| Vec::from_iter(one.words.split(|word| shared.contains(word)).map(size));
        let mut differing = gaps(self).into_iter().zip(gaps(old)).filter(|(new, old)| new.min(*old) > 0.0);
        differing.next().is_some_and(|(new, old)| new.max(old) <= A_QUALIFIER) && differing.next().is_some()
    }
}

/// In words. A word has about two ideographs, or two of their overlapping pairs.
fn size<'a>(terms: impl IntoIterator<Item = &'a String>) -> f32 {
    terms.into_iter().map(|term| if term.starts_with(words::is_unspaced) { 0.5 } else { 1.0 }).sum()
}
