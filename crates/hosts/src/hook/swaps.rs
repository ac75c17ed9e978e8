//! "Replace Jest with Vitest" is an order like any other, unless the vault holds Jest as a choice. So is "go back to Jest",
//! unless it holds Jest as given up.

use std::sync::LazyLock;

use pagu_memory::{Memory, Query, Sign, Wording, has_subject, terms};
use regex::Regex;

use crate::{Caller, Result, SharedVault};

const SWAP: &str = concat!(
    r"(?i)\b(?:replace|swap(?: out)?|ersetze?|remplace|reemplaza) (?:the |our )?(\S+) (?:with|for|by|durch|par|por) \S",
    r"|\b(?:migrate|port|move|switch|convert)\b[^,.;]* from (\S+) to \S",
    r"|^(?:(?:ok|okay|please|actually),? )*(?:go|switch|revert|move) back to (?:using )?([^\s,;]*\w)(?: for [\w ]+)?[.!]?$",
);
/// To go back to one of these is a step in the work.
const BRANCHES: [&str; 6] = ["main", "master", "trunk", "develop", "dev", "staging"];
const CHOOSING: [&str; 9] = ["use", "uses", "using", "with", "on", "through", "via", "nutzen", "verwenden"];

impl SharedVault {
    /// The standing choice that the sentence orders to be replaced.
    pub(super) fn swapped_by(&self, caller: &Caller, sentence: &str) -> Result<Option<Memory>> {
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(SWAP).expect("the pattern is constant"));
        let Some((order, [old])) = PATTERN.captures(sentence).map(|found| found.extract()) else { return Ok(None) };
        let wording = Wording::of(sentence);
        let doubts = [Sign::Question, Sign::Passing, Sign::Chat];
        let until_ordered = sentence.split_inclusive(order).next().unwrap_or(sentence);
        if sentence.contains('?')
            || Wording::of(until_ordered).has(Sign::Refuses)
            || BRANCHES.contains(&old)
            || wording.is_unsettled()
            || doubts.into_iter().any(|sign| wording.has(sign))
        {
            return Ok(None);
        }
        let is_return = order.to_lowercase().contains(" back to ");
        let chooses_it = |memory: &Memory| {
            let words = Vec::from_iter(memory.content.split([' ', ',', ';']).map(|word| word.trim_end_matches('.')));
            words.windows(2).any(|two| two[1].eq_ignore_ascii_case(old) && CHOOSING.contains(&&*two[0].to_lowercase()))
        };
        let is_standing = |memory: &Memory| {
            ["decision", "note", "preference"].contains(&&*memory.kind)
                && memory.collection.is_none()
                && memory.superseded_by.is_none()
                && memory.project == caller.project
                && !memory.content.contains(sentence)
        };
        let nearest = self.vault.search_words(&Query { at_a_glance: true, ..caller.query(old) })?;
        let nearest = Vec::from_iter(nearest.into_iter().map(|hit| hit.memory));
        let gave_it_up = |memory: &Memory| {
            let replaced = |it: &Memory| it.superseded_by.as_ref() == Some(&memory.id) && chooses_it(it);
            let is_dropped = !Wording::of(&memory.content).terms(Sign::Drops).is_disjoint(&terms(old));
            !chooses_it(memory) && (is_dropped && has_subject(old) || nearest.iter().any(replaced))
        };
        let is_meant = |memory: &&Memory| if is_return { gave_it_up(memory) } else { chooses_it(memory) };
        Ok(nearest.iter().filter(|it| is_standing(it)).find(is_meant).cloned())
    }
}
