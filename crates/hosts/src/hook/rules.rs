//! Finding what a message settles by its wording, with no model.
//!
//! What is worth keeping can be said in endless ways, and what is not in rather few: it asks, orders, supposes, chats,
//! reports a fault or holds only for now. So a user's sentence that does none of these needs only a sign of lasting,
//! or the form of a plain statement about something other than the work at hand.

use pagu_memory::{MASK, Sign, Wording, has_subject, terms};

use crate::general::is_general;

const LONGEST_BYTES: usize = 600;
/// The wishes and facts in a message with more sentences are one task's rules, or a pasted document's.
const LONGEST_WISH: usize = 12;
const LONGEST_FACT: usize = 6;
const LONGEST_REMARK: usize = 3;
const MOST_IN_A_MESSAGE: usize = 10;
/// A sentence with fewer terms, such as "That didn't work", needs its neighbour to mean anything.
const STANDS_ALONE: usize = 4;
/// People are brief about the work at hand, and take more words to say how things are.
const EXPLAINS: usize = 9;

struct Sentence<'a> {
    text: &'a str,
    wording: Wording,
    /// It neither asks nor supposes.
    is_settled: bool,
}

impl<'a> Sentence<'a> {
    fn of(text: &'a str) -> Self {
        let wording = Wording::of(text);
        let asks = text.trim_end_matches(|c: char| !c.is_alphanumeric() && !"?？".contains(c)).ends_with(['?', '？']);
        let is_settled =
            text.len() <= LONGEST_BYTES && !asks && !wording.has(Sign::Question) && !wording.is_unsettled();
        Self { text, wording, is_settled }
    }

    fn has(&self, sign: Sign) -> bool {
        self.wording.has(sign)
    }

    fn kind(&self, by_user: bool, among: usize) -> Option<&'static str> {
        Some(match () {
            () if self.has(Sign::Failed) => "antipattern",
            () if self.has(Sign::Decided) => "decision",
            () if !by_user || self.has(Sign::Passing) && !self.has(Sign::Change) => return None,
            () if self.has(Sign::Tried) && self.wording.length() >= 7 && !self.has(Sign::Chat) => "antipattern",
            () if self.has(Sign::Remember) => "note",
            () if self.has(Sign::Chosen) => "decision",
            () if among > LONGEST_WISH || self.text.contains(MASK) => return None,
            () if self.has(Sign::Wish) && !(self.has(Sign::Trouble) && self.has(Sign::Chat)) => "preference",
            () if self.reports_a_change() => "decision",
            () if among <= LONGEST_FACT && self.states_a_fact() => "note",
            () => return None,
        })
    }

    /// "It works now" and "the page no longer loads" have the words of a change too.
    fn reports_a_change(&self) -> bool {
        let is_passing_remark =
            self.has(Sign::Chat) || self.wording.opens_with(Sign::Order) && !self.has(Sign::Lasting);
        // In "people kept complaining, so the limit is eight now" the trouble is only the reason.
        let outcome = self.text.rsplit_once(", so ").map(|(_, outcome)| Wording::of(outcome));
        let is_reason =
            outcome.is_some_and(|it| it.has(Sign::Change) && !it.has(Sign::Trouble) && !it.has(Sign::Order));
        let is_fault = self.has(Sign::Trouble) && !self.has(Sign::Ours) && !is_reason;
        self.has(Sign::Change) && (self.has(Sign::Drops) || self.has(Sign::Retracts) || !is_passing_remark && !is_fault)
    }

    fn states_a_fact(&self) -> bool {
        let speaks_for = self.wording.count(Sign::Lasting).min(3)
            + usize::from(self.has(Sign::Ours))
            + usize::from(self.wording.length() >= EXPLAINS);
        let orders = if self.wording.opens_with(Sign::Order) { 3 } else { usize::from(self.has(Sign::Order)) };
        let against = orders + 2 * usize::from(self.has(Sign::Trouble)) + 2 * usize::from(self.has(Sign::Chat));
        let is_plain = against == 0 && self.has(Sign::States) && !self.has(Sign::AtHand);
        speaks_for > against && self.wording.length() >= 4 || is_plain && self.wording.length() >= 3
    }

    /// It could be a change of mind, or part of one.
    fn tells(&self) -> bool {
        self.is_settled && !self.has(Sign::Passing) && !self.wording.opens_with(Sign::Chat) && !self.text.contains(MASK)
    }

    /// Whether `other`, which is not worth keeping alone, gives its reason or says what it is about. "Replaced it with a
    /// MOSFET" means little without "the relay welded itself shut".
    fn rests_on(&self, other: &Self, came_before: bool) -> bool {
        let is_news = [Sign::Change, Sign::Lately, Sign::Drops].into_iter().any(|sign| self.has(sign));
        let is_of_the_moment = other.has(Sign::Trouble) || other.has(Sign::AtHand);
        // What holds in all projects must take nothing of this one along.
        let stays_here = !is_general(self.text) && !is_general(other.text);
        other.tells()
            && !other.wording.opens_with(Sign::Order)
            && (is_news && came_before || !is_of_the_moment)
            && stays_here
    }

    /// Whether `next` goes on about it, as a reason does, or says what takes the place of what it gives up.
    fn leads_to(&self, next: &Self, next_is_kept: bool) -> bool {
        let gives_up = self.has(Sign::Retracts) && terms(self.text).len() < STANDS_ALONE || self.has(Sign::Drops);
        let replaces =
            next.has(Sign::Change) || next.has(Sign::Chosen) || self.has(Sign::Change) && !next.has(Sign::Chat);
        self.text.ends_with(':') || next.has(Sign::Follows) && !next_is_kept || gives_up && replaces
    }
}

/// All that follows "Translate this:" is the text to be worked on.
fn own(texts: &[String]) -> &[String] {
    let hands_over = |text: &String| text.contains([':', '：']) && Wording::of(text).has(Sign::Dictates);
    &texts[..texts.iter().position(hands_over).unwrap_or(texts.len())]
}

/// What a short message of the user's says besides its findings, if that could be a change of mind.
pub(super) fn remark(texts: &[String], found: &[(&str, String)]) -> Option<String> {
    let texts = own(texts);
    let is_left = |text: &&String| found.iter().all(|(_, kept)| !kept.contains(*text));
    let left = Vec::from_iter(texts.iter().filter(is_left).map(|text| Sentence::of(text)).filter(Sentence::tells));
    let is_mere_order = left.iter().all(|it| it.wording.opens_with(Sign::Order));
    let text = Vec::from_iter(left.iter().map(|it| it.text)).join(" ");
    (texts.len() <= LONGEST_REMARK && !is_mere_order && terms(&text).len() > 2).then_some(text)
}

/// What a message's sentences settle, each with its kind.
pub(super) fn findings(texts: &[String], by_user: bool) -> Vec<(&'static str, String)> {
    let sentences: Vec<_> = own(texts).iter().map(|text| Sentence::of(text)).collect();
    let settled = |at: usize| sentences.get(at).filter(|sentence| sentence.is_settled);
    let kind_of = |at: usize| settled(at)?.kind(by_user, sentences.len());
    let (mut found, mut next) = (Vec::new(), 0);
    for (at, sentence) in sentences.iter().enumerate() {
        let Some(kind) = Some(at).filter(|at| *at >= next).and_then(kind_of) else { continue };
        // "I raised the limit. That didn't work." is one finding, and no decision. So are a fact and what was done about it.
        let is_sequel = |after: &Sentence| after.has(Sign::Failed) || kind == "note" && after.reports_a_change();
        if settled(at + 1).is_some_and(|after| after.has(Sign::Follows) && is_sequel(after)) {
            continue;
        }
        let leans_back = at > next && settled(at - 1).is_some_and(|before| before.leads_to(sentence, false));
        let goes_on = settled(at + 1).is_some_and(|after| sentence.leads_to(after, kind_of(at + 1).is_some()));
        let is_one_thought = by_user
            && sentences.len() == 2
            && kind_of(1 - at).is_none()
            && sentence.rests_on(&sentences[1 - at], at == 1);
        let taken = if is_one_thought { 0..=1 } else { at - usize::from(leans_back)..=at + usize::from(goes_on) };
        let text = texts[taken.clone()].join(" ");
        let is_whole = if kind == "antipattern" { terms(&text).len() >= STANDS_ALONE } else { terms(&text).len() > 1 };
        if is_whole
            && (sentence.has(Sign::Wish) || has_subject(&text))
            && !text.ends_with(':')
            && found.len() < MOST_IN_A_MESSAGE
        {
            found.push((kind, text));
            next = taken.end() + 1;
        }
    }
    found
}
