//! "Replace Jest with Vitest" is an order like any other, unless the vault holds Jest as a choice.

use std::sync::LazyLock;

use pagu_memory::{Memory, Query, Sign, Wording};
use regex::Regex;

use crate::{Caller, Result, SharedVault};

const SWAP: &str = concat!(
    r"(?i)\b(?:replace|swap(?: out)?|ersetze?|remplace|reemplaza) (?:the |our )?(\S+) (?:with|for|by|durch|par|por) \S",
    r"|\b(?:migrate|port|move|switch|convert)\b[^,.;]* from (\S+) to \S",
);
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
            || wording.is_unsettled()
            || doubts.into_iter().any(|sign| wording.has(sign))
        {
            return Ok(None);
        }
        let chooses_it = |memory: &Memory| {
            let words = Vec::from_iter(memory.content.split([' ', ',', ';']).map(|word| word.trim_end_matches('.')));
            ["decision", "note", "preference"].contains(&&*memory.kind)
                && memory.collection.is_none()
                && memory.superseded_by.is_none()
                && memory.project == caller.project
                && !memory.content.contains(sentence)
                && words
                    .windows(2)
                    .any(|two| two[1].eq_ignore_ascii_case(old) && CHOOSING.contains(&&*two[0].to_lowercase()))
        };
        let nearest = self.vault.search_words(&Query { at_a_glance: true, ..caller.query(old) })?;
        Ok(nearest.into_iter().map(|hit| hit.memory).find(chooses_it))
    }
}
