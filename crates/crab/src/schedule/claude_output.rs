//! What `claude -p --output-format stream-json` prints: a line for each reply, and the answer with its totals last.

use std::collections::BTreeMap;

use pagu_llm::{Listing, Meter, Reported, Reservation};
use pagu_protocol::{Usage, text::one_line};
use pagu_store::Db;
use serde::Deserialize;

use crate::{Crab, Result};

#[derive(Deserialize)]
pub(super) struct Answer {
    #[serde(default)]
    pub result: String,
    pub is_error: bool,
    pub subtype: String,
    #[serde(default)]
    pub permission_denials: Vec<Denial>,
    #[serde(default, rename = "modelUsage")]
    models: BTreeMap<String, Used>,
}

#[derive(Deserialize)]
pub(super) struct Denial {
    pub tool_name: String,
}

#[derive(Deserialize)]
struct Line {
    message: Reply,
}

#[derive(Deserialize)]
struct Reply {
    id: String,
    model: String,
    usage: Used,
}

/// The totals spell their fields one way, and a reply another.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Used {
    #[serde(alias = "inputTokens")]
    input_tokens: u64,
    #[serde(alias = "outputTokens")]
    output_tokens: u64,
    #[serde(alias = "cacheReadInputTokens")]
    cache_read_input_tokens: u64,
    #[serde(alias = "cacheCreationInputTokens")]
    cache_creation_input_tokens: u64,
    #[serde(rename = "costUSD")]
    usd: Option<f64>,
}

impl Used {
    fn usage(&self) -> Usage {
        let (cache_read_tokens, cache_write_tokens) = (self.cache_read_input_tokens, self.cache_creation_input_tokens);
        let input_tokens = self.input_tokens.saturating_add(cache_read_tokens).saturating_add(cache_write_tokens);
        let (output_tokens, usd) = (self.output_tokens, self.usd);
        Usage { input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, usd, estimated: false }
    }
}

impl Answer {
    pub fn last_in(printed: &str) -> Option<Self> {
        printed.lines().rev().find_map(|line| serde_json::from_str(line).ok())
    }
}

/// Books the totals or, for a run that never got to them, its replies at their listed price. A run that printed
/// neither is booked too, at an unknown cost.
pub(super) fn book(crab: &Crab, model: Option<&str>, printed: &str, reserved: Option<Reservation>) -> Result<()> {
    let at = crab.clock.now();
    let used: Vec<(String, Usage)> = match Answer::last_in(printed) {
        Some(answer) => answer.models.iter().map(|(model, used)| (model.clone(), used.usage())).collect(),
        None => {
            // A reply is printed once for each of its blocks.
            let lines = printed.lines().filter_map(|line| serde_json::from_str::<Line>(line).ok());
            let replies: BTreeMap<_, _> = lines.map(|line| (line.message.id.clone(), line.message)).collect();
            let priced = |Reply { model, usage, .. }: Reply| {
                let usd = Listing::look_up("anthropic", &model, at).usd(&usage.usage());
                (model, Usage { usd, estimated: true, ..usage.usage() })
            };
            let unknown = (model.unwrap_or("claude-code").into(), Usage { estimated: true, ..Usage::default() });
            if replies.is_empty() { vec![unknown] } else { replies.into_values().map(priced).collect() }
        }
    };
    if let Some(reserved) = reserved {
        // Where a cost is unknown, all that was set aside stays booked.
        if let Some(usd) = used.iter().map(|(_, usage)| usage.usd).sum::<Option<f64>>() {
            let mut total = Usage::default();
            used.iter().for_each(|(_, usage)| total += *usage);
            reserved.settle(&Usage { usd: Some(usd), ..total });
        }
        return Ok(());
    }
    let meter = Meter::open(Db::open(&crab.config.home.database())?, crab.clock.clone())?;
    for (number, (model, usage)) in used.into_iter().enumerate() {
        let (id, source) = (&crab.identity.id, "claude-code-routine".into());
        let (key, model) = (format!("routine {id} {at} {number}"), one_line(&model, 100));
        meter.report(&Reported { key, at, crab: Some(id.clone()), model, source, usage })?;
    }
    Ok(())
}
