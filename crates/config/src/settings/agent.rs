use std::{collections::BTreeMap, num::NonZeroUsize, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Limit, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentSettings {
    /// The most model calls in one task.
    #[serde(deserialize_with = "crate::values::at_least_one")]
    pub max_rounds: u32,
    /// The most tokens in one reply of a task. It is also held to a quarter of the context window.
    #[serde(deserialize_with = "crate::values::at_least_one")]
    pub max_output_tokens: u32,
    /// The sampling temperature. Unset, it is the model's own.
    pub temperature: Option<f32>,
    /// After three failed calls in a row, the model is asked for another approach.
    pub rethink: bool,
    /// When set, the only tools that may run. In all three lists a name may end in `*`.
    pub allow_tools: Vec<String>,
    /// Tools that never run.
    pub block_tools: Vec<String>,
    /// Tools that run only after the owner's yes. With nobody to ask, the answer is no.
    pub ask_tools: Vec<String>,
    /// With `off`, no command runs.
    pub shell: bool,
    /// Only tools that change nothing run.
    pub dry_run: bool,
    /// How deep sub-agents may nest. With 0 there are none.
    pub subagent_depth: u32,
    /// Named kinds of sub-agent, a table for each.
    pub subagents: BTreeMap<String, SubAgent>,
    /// How long one-off runs are kept, or `off` for ever.
    pub keep_runs: Limit<Span>,
    /// Also write each run as JSON Lines, in the home's `trajectories` folder. pagu never deletes those files.
    pub trajectories: bool,
    /// Characters of a tool's output in a run's record.
    pub preview_chars: usize,
    /// Characters of a reply, an argument or an error in a run's record.
    pub response_chars: usize,
    /// The gateway's workspace, in place of the home's `gateway` folder.
    pub gateway_folder: Option<PathBuf>,
    /// How many tasks each lane of the gateway runs at once. The sizes of lanes are read at the start.
    pub lane_concurrency: NonZeroUsize,
    /// Exceptions to `lane_concurrency` for `main`, `cron`, `subagent` or `nested`, as in `lanes = { main = 4 }`.
    pub lanes: BTreeMap<Lane, NonZeroUsize>,
    /// How many tasks may wait in each lane.
    pub lane_queue: usize,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self {
            max_rounds: 200,
            max_output_tokens: 8_192,
            temperature: None,
            rethink: true,
            allow_tools: Vec::new(),
            block_tools: Vec::new(),
            ask_tools: Vec::new(),
            shell: true,
            dry_run: false,
            subagent_depth: 2,
            subagents: BTreeMap::new(),
            keep_runs: Limit::At(Span::days(30)),
            trajectories: false,
            preview_chars: 120,
            response_chars: 500,
            gateway_folder: None,
            lane_concurrency: NonZeroUsize::MIN,
            lanes: BTreeMap::new(),
            lane_queue: 32,
        }
    }
}

/// A kind of sub-agent that the model can ask for by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SubAgent {
    /// Tells the model when to use it.
    pub description: String,
    /// Added to the parent's system prompt.
    pub instruction: String,
    /// When set, it has only these of its parent's tools.
    pub tools: Vec<String>,
    /// The most model calls that it makes, in place of 25. It never gets more than its parent.
    pub max_rounds: Option<u32>,
}

/// One of the gateway's independent queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lane {
    Main,
    Cron,
    Subagent,
    Nested,
}
