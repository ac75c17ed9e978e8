//! What is worth bringing up for a prompt.

use std::time::Duration;

use pagu_memory::{Memory, Profile, Query};
use pagu_protocol::text::clip;

use super::is_own_handoff;
use crate::{Caller, Result, SharedVault, handoff, prose};

/// The share of the best score that the others need.
const LEAST_SHARE: f32 = 0.5;
const MAX_PROMPT_CHARS: usize = 20_000;

pub(super) struct Budget {
    /// Four to a token.
    pub chars: usize,
    memories: usize,
    patience: Duration,
}

impl Budget {
    pub fn of(profile: Profile) -> Self {
        let (tokens, memories, milliseconds) = match profile {
            Profile::Speed => (400, 5, 0),
            Profile::Balanced => (800, 10, 900),
            Profile::Deep => (1_200, 15, 2_500),
        };
        Self { chars: 4 * tokens, memories, patience: Duration::from_millis(milliseconds) }
    }
}

impl SharedVault {
    pub(super) fn recall(&self, caller: &Caller, prompt: &str, budget: &Budget) -> Result<Vec<Memory>> {
        let prompt = prose::unframed(prompt);
        let text = clip(without_command(&prompt), MAX_PROMPT_CHARS);
        if prose::is_pleasantry(&text) {
            return Ok(Vec::new());
        }
        let query =
            Query { limit: budget.memories + 1, unasked: true, focus: self.focus(caller)?, ..caller.query(&text) };
        self.vault.current(|| self.worth_showing(caller, &query, budget))
    }

    fn worth_showing(&self, caller: &Caller, query: &Query, budget: &Budget) -> Result<Vec<Memory>> {
        let search = |query: &Query| -> Result<Vec<Memory>> {
            let hits = self.search(query, budget.patience)?;
            let least = hits.first().map_or(0.0, |best| LEAST_SHARE * best.score);
            Ok(hits.into_iter().filter(|hit| hit.score >= least).map(|hit| hit.memory).collect())
        };
        let (handoffs, mut found): (Vec<_>, Vec<_>) =
            search(query)?.into_iter().partition(|it| it.kind == handoff::KIND);
        // A handoff quotes earlier prompts, so it would outscore the very memory that answers one asked again.
        if !handoffs.is_empty() {
            found = search(&Query { not_kind: Some(handoff::KIND.into()), ..query.clone() })?;
        }
        // Beside a memory from its own session it says the same again, and cannot be marked as outdated.
        let is_news =
            |it: &Memory| !is_own_handoff(caller, &it.id) && found.iter().all(|other| other.session != it.session);
        let handoff = handoffs.into_iter().find(is_news);
        found.truncate(budget.memories - usize::from(handoff.is_some()));
        Ok(found.into_iter().chain(handoff).collect())
    }
}

/// The arguments of `/command arguments`. A path is not a command.
fn without_command(prompt: &str) -> &str {
    let (first, rest) = prompt.split_once(char::is_whitespace).unwrap_or((prompt, ""));
    if first.strip_prefix('/').is_some_and(|name| !name.contains(['/', '.'])) { rest } else { prompt }
}
