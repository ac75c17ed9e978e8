//! What has been settled in a project, as the last part of a briefing.
//!
//! A task seldom has the words of the decision that it depends on. "Install zod" recalls nothing, while a model that has
//! read "we switched to pnpm" makes the link by itself.

use std::{cmp::Reverse, collections::HashSet};

use pagu_memory::{Memory, Sign, Source, Wording};
use pagu_protocol::text::one_line;

use crate::{Caller, Result, SharedVault, show::Page};

const HEADING: &str = "Decisions and facts, the latest first:";
const KINDS: [&str; 3] = ["decision", "preference", "note"];
/// Of each kind. It is more than a page holds.
const LOOKED_AT: usize = 200;
const LINE_CHARS: usize = 240;
/// The share of the room that goes first to decisions and changes, since the code and its notes may still say otherwise.
const FOR_CHANGES: f32 = 0.8;

impl SharedVault {
    /// Fills what is left of the page. Lines have no ids, which would take a third of it.
    pub(super) fn tell_settled(&self, caller: &Caller, page: &mut Page) -> Result<()> {
        let mut all = Vec::new();
        for kind in KINDS {
            all.extend(self.to_tell(caller, kind, LOOKED_AT)?);
        }
        let causes = HashSet::<String>::from_iter(all.iter().flat_map(|it| it.doubted_by.clone()));
        let mut seen = HashSet::<String>::from_iter(page.ids.clone());
        all.retain(|it| seen.insert(it.id.clone()));
        all.sort_by_key(|it| Reverse(it.as_of()));

        let is_change = |memory: &Memory| {
            let has = |sign| Wording::of(&memory.content).has(sign);
            memory.kind == "decision" || causes.contains(&memory.id) || has(Sign::Change) || has(Sign::Lately)
        };
        let chosen = fitting(&all, page.room().saturating_sub(HEADING.len() + 1), is_change);
        if !chosen.is_empty() {
            page.push(HEADING);
        }
        for day in chosen.chunk_by(|one, other| date(one) == date(other)) {
            page.push(&date(day[0]));
            for memory in day {
                page.push(&line(memory));
                page.ids.push(memory.id.clone());
            }
        }
        Ok(())
    }
}

/// Those of `all` that fit, in their order. Each pass ends at the first that does not, so nothing is told without the
/// changes that came after it.
fn fitting(all: &[Memory], room: usize, is_change: impl Fn(&Memory) -> bool) -> Vec<&Memory> {
    let (mut is_chosen, mut days, mut used) = (vec![false; all.len()], HashSet::new(), 0);
    for (room, changes_only) in [((FOR_CHANGES * room as f32) as usize, true), (room, false)] {
        for (memory, is_chosen) in all.iter().zip(&mut is_chosen) {
            if *is_chosen || changes_only && !is_change(memory) {
                continue;
            }
            let day = date(memory);
            let size = line(memory).chars().count() + 1 + if days.contains(&day) { 0 } else { day.len() + 1 };
            if used + size > room {
                break;
            }
            (used, *is_chosen) = (used + size, true);
            days.insert(day);
        }
    }
    all.iter().zip(is_chosen).filter_map(|(memory, is_chosen)| is_chosen.then_some(memory)).collect()
}

fn date(memory: &Memory) -> String {
    memory.as_of().strftime("%F").to_string()
}

fn line(memory: &Memory) -> String {
    let is_said = matches!(memory.source, Source::Owner | Source::Host(_));
    let origin = if is_said { String::new() } else { format!("({}) ", one_line(&memory.source.to_string(), 80)) };
    let doubt = if memory.doubted_by.is_empty() { "" } else { "(may have been changed since) " };
    let title = memory.title.as_ref().map(|title| format!("{title}: ")).unwrap_or_default();
    format!("- {origin}{doubt}{}", one_line(&(title + &memory.content), LINE_CHARS))
}
