use serde::{Deserialize, Serialize};

use crate::Limit;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelSettings {
    pub provider: Option<Provider>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub context_window: Option<u32>,
    pub embedder: Option<String>,
    pub reranker: Option<String>,
    pub usd_per_day: Option<Limit<f64>>,
    pub tokens_per_day: Option<Limit<u64>>,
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
