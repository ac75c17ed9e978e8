//! A setting changed from a chat: it is a proposal, so it takes the owner's yes.

use pagu_protocol::text::one_line;

use super::{Change, Proposal, ProposalState};
use crate::{Error, Proposals, Result, sessions::number_in};

/// Whoever has the owner's phone must not widen what a crab may reach, run or spend in all, so the rest need a terminal.
#[rustfmt::skip]
const FROM_CHAT: [&str; 14] = [
    "language", "escalation", "timezone", "pace", "heartbeat", "active_hours", "heartbeat_cooldown", "heartbeat_model",
    "monitor_gap", "reply_window", "session_cycles", "model", "crab_usd_per_day", "claude_runs_per_day",
];
const MOST_CHARS: usize = 200;

impl Proposals<'_> {
    pub fn propose_setting(&self, key: &str, value: &str) -> Result<Proposal> {
        let (key, value) = (key.trim().to_lowercase().replace('-', "_"), one_line(value, MOST_CHARS));
        if !FROM_CHAT.contains(&key.as_str()) || value.is_empty() {
            let names = FROM_CHAT.join(", ");
            return Err(Error::Invalid(format!(
                "name one of {names}, and its new value. For the rest, use `pagu config set`"
            )));
        } else if key == "claude_runs_per_day" && self.config.rhythm.claude_runs_per_day == 0 {
            return Err(Error::Invalid(
                "Claude Code is not set up for this crab. `pagu hermit hatch` does that".into(),
            ));
        }
        self.config.check_change(&key, &value)?;
        let text = format!("{key} = {value} (now {})", self.config.get(&key)?.1);
        self.journal.change(|_| {
            let earlier = self.list()?;
            if earlier.iter().filter(|old| old.state == ProposalState::Proposed).count() >= 2 * super::MOST_OPEN {
                return Err(Error::Invalid("too many proposals wait already. Decide one first".into()));
            }
            let number = earlier.first().map_or(0, |last| number_in(&last.id)) + 1;
            let proposal = self.draft(number, format!("Change {key}"), Change::Setting { key, value, text });
            self.put_forward(&proposal).map(|()| proposal)
        })
    }

    pub(super) fn save_setting(&self, key: &str, value: &str) -> Result<()> {
        Ok(match key {
            "timezone" => self.config.home.save(key, Some(value)),
            _ => self.config.home.save_for_crab(&self.crab.identity.id, key, Some(value)),
        }?)
    }
}
