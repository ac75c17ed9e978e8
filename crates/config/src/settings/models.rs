use std::{fmt, num::NonZeroUsize, str::FromStr};

use serde::{Deserialize, Serialize, de::IntoDeserializer};

use crate::{Limit, Span};

/// A model other than `model` may be named with its provider: `ollama:qwen3:4b-instruct`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelSettings {
    pub provider: Option<Provider>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub context_window: Option<u32>,
    /// Whether the model gets few tools, examples and constrained decoding. Unset, its size decides.
    pub small_model: Option<bool>,
    /// How hard a reasoning model thinks, in its provider's words (`low`, `high`).
    pub reasoning_effort: Option<String>,
    /// The most searches that OpenAI's hosted web search may run in one call. With 0 it is not offered.
    pub hosted_searches: u32,
    /// How long a model server may stay silent.
    pub stall_timeout: Option<Span>,
    /// The most calls that crabs make to one provider at once.
    pub parallel_calls: Option<NonZeroUsize>,
    /// Models to try, in order, when the one before fails.
    pub fallback: Vec<String>,
    /// A cheaper model for summaries and other chores.
    pub chore_model: Option<String>,
    pub embedder: Option<String>,
    /// The server of a `custom:` embedder, when it is not `base_url`.
    pub embedder_url: Option<String>,
    pub reranker: Option<String>,
    /// The server of a `custom:` reranker, when it is not `base_url`.
    pub reranker_url: Option<String>,
    /// The model that checks a sentence against a passage, or `none` for rules alone.
    pub checker: Option<String>,
    pub usd_per_day: Option<Limit<f64>>,
    pub usd_per_week: Option<Limit<f64>>,
    pub usd_per_month: Option<Limit<f64>>,
    /// What each crab may spend of the home's caps.
    pub crab_usd_per_day: Option<Limit<f64>>,
    pub tokens_per_day: Option<Limit<u64>>,
    /// US dollars for a million tokens of `model`, in place of the listed price.
    pub price_input: Option<f64>,
    pub price_output: Option<f64>,
    pub price_cache_read: Option<f64>,
    pub price_cache_write: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    OpenAi,
    Anthropic,
    Gemini,
    Ollama,
    OpenRouter,
    Custom,
    Local,
    None,
}

impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for Provider {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.trim().to_lowercase().into_deserializer())
    }
}
