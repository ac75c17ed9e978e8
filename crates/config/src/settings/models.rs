use std::{fmt, num::NonZeroUsize, str::FromStr};

use serde::{Deserialize, Serialize, de::IntoDeserializer};

use crate::{Limit, Span};

/// A model other than `model` may be named with its provider: `ollama:qwen3:4b-instruct`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelSettings {
    /// Who runs the model: `openai`, `anthropic`, `gemini`, `openrouter`, `ollama`, `custom`, `local` or `none`. Unset,
    /// it is the first whose key is set, else a running Ollama, else `local`.
    pub provider: Option<Provider>,
    /// The model's name, or for `local` a hub name or a path. Unset, it is the provider's default.
    pub model: Option<String>,
    /// The provider's address, with `/v1`. Given alone, it means the provider `custom`.
    pub base_url: Option<String>,
    /// The model's window in tokens. Unset, it is the server's or the price table's, else 128,000; for Ollama at most
    /// 16,384, and for `local` 8,192.
    pub context_window: Option<u32>,
    /// Whether the model gets few tools, examples and constrained decoding. Unset, one of under 3.9 billion parameters
    /// does.
    pub small_model: Option<bool>,
    /// How hard a reasoning model thinks, in its provider's words (`low`, `high`), or `none`. Unset, it is `low` for
    /// GPT-5, Gemini 3, Claude 5 and later, and off for Ollama.
    pub reasoning_effort: Option<String>,
    /// The most searches that OpenAI's own web search may run in one call; with 0 it is not offered. Its fee is
    /// metered. It runs at OpenAI, so `allow_hosts` does not bind it.
    pub hosted_searches: u32,
    /// How long a server may go without adding to its reply. Pings and empty deltas add nothing. Unset, it is `5m`, or
    /// `15m` over plain HTTP.
    pub stall_timeout: Option<Span>,
    /// The most calls that crabs make to one provider at once. A quarter of the places are kept for answers to the
    /// owner. Unset, it is 16, or 1 for Ollama and a local model.
    pub parallel_calls: Option<NonZeroUsize>,
    /// Models to try, in order, when the one before fails. Here and in every setting but `model`, a model may be
    /// written `provider:model`.
    pub fallback: Vec<String>,
    /// A cheaper model for summaries, second looks and other chores. Unset, it is `model`.
    pub chore_model: Option<String>,
    /// The model for search by meaning: a hub name or path, one such as `openai:text-embedding-3-small`, or `none`.
    /// Unset, it is `ibm-granite/granite-embedding-107m-multilingual` and `intfloat/e5-small-v2` together, in this
    /// process.
    pub embedder: Option<String>,
    /// The embedder's server, when it is not its provider's. With this, a bare name means `custom`.
    pub embedder_url: Option<String>,
    /// The model that reorders a search's best results, named like `embedder`. A remote one needs a `/rerank` route.
    /// Unset, the `deep` profile uses `cross-encoder/ms-marco-MiniLM-L6-v2`.
    pub reranker: Option<String>,
    /// The reranker's server, like `embedder_url`.
    pub reranker_url: Option<String>,
    /// The model that checks a sentence against a passage, and a statement against earlier ones: a hub name or path of a
    /// DeBERTa-v3 entailment model, or `none` for rules alone. Unset, it is `MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli`.
    pub checker: Option<String>,
    /// US dollars a day for the whole home, or `off`. Unset, a paid model gets 1.
    pub usd_per_day: Option<Limit<f64>>,
    /// US dollars for the whole home from Monday to Sunday.
    pub usd_per_week: Option<Limit<f64>>,
    /// US dollars for the whole home in a calendar month.
    pub usd_per_month: Option<Limit<f64>>,
    /// US dollars a day for each crab, within the home's caps. In a `crab.toml`, for that one.
    pub crab_usd_per_day: Option<Limit<f64>>,
    /// Tokens a day for the whole home, or `off`. Once set, it counts free and priced models too. Unset, a remote model
    /// with no known price gets 2,000,000.
    pub tokens_per_day: Option<Limit<u64>>,
    /// US dollars for a million prompt tokens of `model`, in place of the listed price. Set it with `price_output`.
    pub price_input: Option<f64>,
    /// The same for output tokens, reasoning included.
    pub price_output: Option<f64>,
    /// The same for tokens read from the provider's cache. Unset, it is `price_input`, or the listed price.
    pub price_cache_read: Option<f64>,
    /// The same for tokens written to that cache.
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
