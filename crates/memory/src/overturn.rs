//! Noticing that someone has changed their mind: which earlier statements a new one takes back.
//!
//! It takes a sign of change or of giving something up, or a second choice for the same purpose. Likeness alone is not
//! enough, since "backend tests use pytest" stands beside "frontend tests use vitest".

use std::collections::{BTreeMap, HashSet};

use rusqlite::Connection;

use crate::{
    Memory, Result, Sign, Source, Wording,
    index::Reader,
    rows,
    words::{self, Shape, Stems},
};

const KINDS: [&str; 4] = ["decision", "preference", "antipattern", "note"];
const LONGEST_BYTES: usize = 600;
/// A word that more memories hold points at none of them.
const MOST_HOLDERS: usize = 300;
const MOST_RIVALS: usize = 40;
/// The share of an earlier statement's words that a change must repeat: with one word, and with more.
const REPEATED: (f32, f32) = (0.24, 0.15);
const MOST_DROPPED: usize = 3;
const MOST_IN_A_RETRACTION: usize = 4;
const A_MOMENT_SECONDS: i64 = 1_800;

type Terms = HashSet<String>;

struct Reading {
    wording: Wording,
    subject: Terms,
    dropped: Terms,
    purpose: Terms,
}

impl Reading {
    fn of(text: &str) -> Self {
        let wording = Wording::of(text);
        let words = words::split(text, &mut Stems::default()).into_iter();
        let words = words.filter(|word| word.stop_in == 0 && word.shape != Shape::Single && !word.is_particle());
        let all: Terms = words.filter(|word| !word.is_filling()).map(|word| word.term.to_string()).collect();
        let (dropped, purpose) = (&wording.terms(Sign::Drops) & &all, &wording.terms(Sign::Purpose) & &all);
        Self { wording, subject: all, dropped, purpose }
    }

    /// Pairs of ideographs overlap, so there are about two to a word.
    fn size(&self) -> f32 {
        self.subject.iter().map(|term| if term.starts_with(words::is_unspaced) { 0.5 } else { 1.0 }).sum()
    }

    fn has_any(&self, signs: &[Sign]) -> bool {
        signs.iter().any(|sign| self.wording.has(*sign))
    }
}

fn is_statement(memory: &Memory) -> bool {
    KINDS.contains(&memory.kind.as_str())
        && memory.content.len() <= LONGEST_BYTES
        && memory.collection.is_none()
        && memory.author.is_none()
        && memory.superseded_by.is_none()
}

/// The ids of the standing statements that `new`, stored as `id` on the word of `speaker`, takes back.
pub(crate) fn overturned_by(db: &Connection, new: &Memory, id: &str, speaker: &Source) -> Result<Vec<String>> {
    if !is_statement(new) || !matches!(speaker, Source::Owner | Source::Host(_)) || new.content.contains(['?', '？']) {
        return Ok(Vec::new());
    }
    let said = Reading::of(&new.content);
    // In a mere note "now" may add as well as replace: "The app now runs on Windows".
    let changes = said.wording.has(Sign::Change)
        && (new.kind != "note" || Wording::of(&new.content.replace(" now ", " ")).has(Sign::Change));
    let chooses = said.has_any(&[Sign::Decided, Sign::Chosen, Sign::Wish]);
    if !(changes || chooses || said.has_any(&[Sign::Failed, Sign::Tried]))
        || said.has_any(&[Sign::Unsettled, Sign::Adds])
    {
        return Ok(Vec::new());
    }
    let (index, mut weights) = (Reader::new(db, false)?, BTreeMap::<u32, f32>::new());
    for term in &said.subject {
        let holders = index.postings(term)?;
        for (n, _) in holders.iter().filter(|_| holders.len() <= MOST_HOLDERS) {
            *weights.entry(*n).or_default() += index.rarity(holders.len());
        }
    }
    let mut weights = Vec::from_iter(weights.into_iter().rev());
    weights.sort_by(|a, b| b.1.total_cmp(&a.1));
    let (mut rivals, mut looked_at) = (Vec::new(), 0);
    for (n, weight) in weights {
        let Some(old) = rows::numbered(db, n)?.filter(is_statement) else { continue };
        // What was said in one project changes nothing in another, nor what holds in all of them.
        let is_near = old.belongs_in(new.project.as_deref())
            && (old.project.is_some() || new.project.is_none() || old.kind != "preference");
        if old.id != id && is_near && speaker.may_overrule(&old.source) && old.as_of() <= new.timestamp {
            let judged = judge(&said, &Reading::of(&old.content), changes, chooses);
            rivals.extend(judged.map(|verdict| (verdict, weight, old.id)));
            looked_at += 1;
        }
        if looked_at == MOST_RIVALS {
            break;
        }
    }
    rivals.sort_by(|a, b| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
    // "Drop Redis" ends all that rested on it. "Drop Redis for sessions" ends only what is about sessions.
    let Some(surest) = rivals.first().map(|best| best.0) else { return retracted(db, new, id, &said) };
    let rivals = rivals.into_iter().filter(|rival| rival.0 == surest).map(|rival| rival.2);
    Ok(rivals.take(if surest == Verdict::Changed { 1 } else { MOST_DROPPED }).collect())
}

/// "Scratch that, use Redis" names nothing, because it means what was chosen a moment ago.
fn retracted(db: &Connection, new: &Memory, id: &str, said: &Reading) -> Result<Vec<String>> {
    if !said.wording.has(Sign::Retracts) || said.subject.len() > MOST_IN_A_RETRACTION || !said.purpose.is_empty() {
        return Ok(Vec::new());
    }
    let clause = "WHERE session = ? AND id != ? AND kind IN ('decision', 'preference') ORDER BY n DESC LIMIT 1";
    let last = rows::select(db, clause, (&new.session, id))?.into_iter().map(|stored| stored.memory);
    let is_recent = |old: &Memory| (0..A_MOMENT_SECONDS).contains(&new.timestamp.duration_since(old.as_of()).as_secs());
    Ok(last.filter(|old| is_statement(old) && is_recent(old)).map(|old| old.id).collect())
}

/// From the least sure to the surest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Changed,
    Dropped,
    DroppedForItsPurpose,
}

fn judge(new: &Reading, old: &Reading, changes: bool, chooses: bool) -> Option<Verdict> {
    let shared = &new.subject & &old.subject;
    let purposes = Some(()).filter(|()| !new.purpose.is_empty() && !old.purpose.is_empty());
    if purposes.is_some() && new.purpose.is_disjoint(&old.subject) && old.purpose.is_disjoint(&new.subject) {
        return None;
    }
    // One gives up what the other holds to, as opposed to both giving it up.
    let disputed = shared.iter().filter(|term| new.dropped.contains(*term) != old.dropped.contains(*term));
    let disputed = disputed.filter(|term| new.dropped.contains(*term) || changes || chooses).count();
    if disputed > 0 {
        return Some(if shared.len() > disputed { Verdict::DroppedForItsPurpose } else { Verdict::Dropped });
    }
    let says_more = !new.subject.is_subset(&old.subject) && !old.subject.is_subset(&new.subject);
    let least = if shared.len() > 1 { REPEATED.1 } else { REPEATED.0 };
    let is_changed = changes && shared.len() as f32 >= least * old.size();
    let is_chosen_anew = chooses
        && !new.purpose.is_empty()
        && new.purpose.is_subset(&old.subject)
        && (purposes.is_none() || new.purpose == old.purpose);
    (says_more && new.dropped.is_disjoint(&shared) && (is_changed || is_chosen_anew)).then_some(Verdict::Changed)
}
