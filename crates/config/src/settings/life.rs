use serde::{Deserialize, Serialize};

use crate::{Limit, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LifeSettings {
    /// The least time between think cycles. With `off` a crab acts only on inputs and schedules.
    pub pace: Limit<Span>,
    /// How long a crab listens for an answer after it speaks.
    pub reply_window: Span,
    /// The most model calls in one cycle.
    #[serde(deserialize_with = "crate::values::at_least_one")]
    pub cycle_rounds: u32,
    /// The most tokens in one reply of a cycle.
    #[serde(deserialize_with = "crate::values::at_least_one")]
    pub cycle_output_tokens: u32,
    /// A crab reflects when the importance of its new memories sums to this.
    pub reflect_at: u32,
    /// Cycles between plans.
    pub plan_every: u32,
    /// After finishing this many reports of its own accord, a crab rests until the next day.
    #[serde(deserialize_with = "crate::values::at_least_one")]
    pub reports_per_day: u32,
    /// A model on this machine rests this many times as long as it worked.
    pub local_rest: u32,
    /// How long the exact prompts of a crab are kept, or `off` for ever.
    pub keep_prompts: Limit<Span>,
    /// How long the output of a crab's tools is kept, or `off` for ever.
    pub keep_tool_output: Limit<Span>,
    /// How long a source is kept once no Markdown in the box cites it, or `off` for ever.
    pub keep_pages: Limit<Span>,
}

impl Default for LifeSettings {
    fn default() -> Self {
        Self {
            pace: Limit::At(Span::seconds(5)),
            reply_window: Span::seconds(15),
            cycle_rounds: 15,
            cycle_output_tokens: 2_000,
            reflect_at: 50,
            plan_every: 10,
            reports_per_day: 6,
            local_rest: 2,
            keep_prompts: Limit::At(Span::days(2)),
            keep_tool_output: Limit::At(Span::days(30)),
            keep_pages: Limit::At(Span::days(30)),
        }
    }
}
