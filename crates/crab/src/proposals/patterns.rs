//! What recurs in a crab's journal. Code counts, so a proposal's evidence is never the model's own claim.

use std::collections::BTreeMap;

use pagu_protocol::{Entry, Event, Origin, text::one_line};

use crate::Proposals;
use crate::{
    Result, journal,
    thought::{Wording, is_same},
};

/// Something recurs when it has happened this often.
pub(super) const RECURS: usize = 3;
const MESSAGES_READ: usize = 60;
const TOOL_EVENTS_READ: usize = 600;
const MOST_OF_A_KIND: usize = 2;

pub(crate) struct Pattern {
    /// For the model.
    pub text: String,
    /// What it is about, so that it is put forward only once.
    pub(super) key: String,
    pub(super) evidence: Vec<String>,
    pub(super) is_clean_run: bool,
}

impl Proposals<'_> {
    /// The owner's repeated words and the crab's repeated clean runs, but for those that a proposal has used.
    pub(crate) fn patterns(&self) -> Result<Vec<Pattern>> {
        let (messages, work) = self.db.read(|tx| {
            let work =
                journal::latest(tx, &["cycle_start", "tool_call", "tool_result", "cycle_end"], TOOL_EVENTS_READ)?;
            Ok::<_, crate::Error>((journal::latest(tx, &["message"], MESSAGES_READ)?, work))
        })?;
        let used: Vec<_> = self.list()?.into_iter().flat_map(|proposal| proposal.patterns).collect();
        let fresh = |patterns: Vec<Pattern>| {
            let is_fresh = |pattern: &Pattern| !used.iter().any(|key| is_same(key, &pattern.key));
            patterns.into_iter().filter(is_fresh).take(MOST_OF_A_KIND).collect::<Vec<_>>()
        };
        Ok([self.repeated_words(&messages), self.clean_runs(&work)].into_iter().flat_map(fresh).collect())
    }

    fn repeated_words(&self, messages: &[Entry]) -> Vec<Pattern> {
        let mut groups: Vec<(String, Wording, Vec<String>)> = Vec::new();
        for entry in messages {
            let Event::Message { text, from: Origin::Owner, .. } = &entry.event else { continue };
            let text = one_line(text, 200);
            let evidence = format!("{}: you said \"{text}\"", self.when(entry));
            let wording = Wording::of(&text);
            match groups.iter_mut().find(|(_, first, _)| first.is_like(&wording)) {
                Some((.., group)) => group.push(evidence),
                None => groups.push((text, wording, vec![evidence])),
            }
        }
        // "Thanks" and "yes" recur without meaning anything.
        groups.retain(|(text, _, evidence)| evidence.len() >= RECURS && text.len() > 15);
        let pattern = |(key, _, evidence): (String, Wording, Vec<String>)| {
            let times: Vec<_> = evidence.iter().filter_map(|line| Some(line.split_once(": ")?.0)).take(5).collect();
            let text = format!("Your owner said this {} times ({}): {key}", evidence.len(), times.join("; "));
            Pattern { text, key, evidence, is_clean_run: false }
        };
        groups.into_iter().map(pattern).collect()
    }

    /// Cycles that used the same tools in the same order, with no failure.
    fn clean_runs(&self, work: &[Entry]) -> Vec<Pattern> {
        let mut runs: BTreeMap<String, (Vec<String>, String)> = BTreeMap::new();
        let mut calls = None;
        for entry in work {
            match (&entry.event, &mut calls) {
                (Event::CycleStart { .. }, _) => calls = Some(Vec::new()),
                (Event::ToolResult { ok: false, .. }, _) => calls = None,
                (Event::ToolCall { name, arguments, .. }, Some(calls)) => calls.push((name.as_str(), arguments)),
                (Event::CycleEnd { cycle, .. }, Some(calls)) if calls.len() > 1 => {
                    let key = calls.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
                    let steps = calls.iter().take(8).map(|(name, it)| one_line(&format!("{name} {it}"), 100));
                    let (evidence, example) = runs.entry(key.clone()).or_default();
                    evidence.push(format!("{}: cycle {cycle} ran {key} with no failure", self.when(entry)));
                    *example = steps.collect::<Vec<_>>().join("; ");
                }
                _ => {}
            }
        }
        runs.retain(|_, (evidence, _)| evidence.len() >= RECURS);
        let pattern = |(key, (evidence, example)): (String, (Vec<String>, String))| {
            let text = format!("{} cycles took the same steps with no failure. The last: {example}", evidence.len());
            Pattern { text, key, evidence, is_clean_run: true }
        };
        runs.into_iter().map(pattern).collect()
    }

    fn when(&self, entry: &Entry) -> String {
        self.clock.zone().to_datetime(entry.at).strftime("%a %-d %b %H:%M").to_string()
    }
}
