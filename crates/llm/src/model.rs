//! What a model is, wherever it runs.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use jiff::Timestamp;
use pagu_protocol::{Assistant, Message, ToolSpec, Usage};
use serde::{Deserialize, Serialize};

/// A language model. Dropping the future cancels the call.
#[async_trait]
pub trait Model: Send + Sync {
    fn info(&self) -> ModelInfo;

    /// Finds out which model will really answer, where that takes a question, so that `info` is true from the start.
    async fn settle(&self) {}

    /// The time by its provider's clock, which costs nothing to ask. An error means that the provider was not reached.
    #[doc(hidden)]
    async fn date(&self) -> Result<Option<Timestamp>, ModelError> {
        Ok(None)
    }

    /// Hands the answer to `on_text` piece by piece, then returns it whole.
    ///
    /// A call that fails after `on_text` was called, even with empty text, is taken to have been billed.
    /// A tool call's arguments may be left as the string that the model wrote: [`crate::Models`] parses them.
    async fn complete(&self, request: &Request<'_>, on_text: OnText<'_>) -> Result<Reply, ModelError>;

    /// [`Model::complete`] for the meter, which must know what a failure cost. A model that can run past its output
    /// limit stops at about `hang_up_after` tokens.
    #[doc(hidden)]
    async fn attempt(
        &self,
        request: &Request<'_>,
        _hang_up_after: Option<u64>,
        on_text: OnText<'_>,
    ) -> Result<Reply, Failed> {
        let has_begun = AtomicBool::new(false);
        let on_text = |text: &str| {
            has_begun.store(true, Relaxed);
            on_text(text);
        };
        self.complete(request, &on_text).await.map_err(|error| {
            let is_billed = has_begun.load(Relaxed) && !matches!(error, ModelError::Overflow(_) | ModelError::Quota(_));
            Failed { error, billed: if is_billed { Billed::AtLeast(Usage::default()) } else { Billed::Nothing } }
        })
    }
}

/// A call that brought no reply.
#[doc(hidden)]
pub struct Failed {
    pub(crate) error: ModelError,
    pub(crate) billed: Billed,
}

impl From<ModelError> for Failed {
    fn from(error: ModelError) -> Self {
        Self { error, billed: Billed::Nothing }
    }
}

/// What a provider bills for a call that failed. No input tokens means that it did not count them.
pub(crate) enum Billed {
    Nothing,
    /// It stopped, having used this much.
    Exactly(Usage),
    /// It may have gone on unheard.
    AtLeast(Usage),
}

pub type OnText<'a> = &'a (dyn Fn(&str) + Send + Sync);

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Message],
    pub max_output_tokens: u32,
    pub temperature: Option<f32>,
    /// A JSON Schema that the answer should follow. Models that can constrain their decoding enforce it.
    pub answer_schema: Option<&'a serde_json::Value>,
}

impl<'a> Request<'a> {
    pub fn new(system: &'a str, messages: &'a [Message], max_output_tokens: u32) -> Self {
        Self { system, tools: &[], messages, max_output_tokens, temperature: None, answer_schema: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    /// Holds only complete calls; one that was cut off is left out.
    pub message: Assistant,
    /// The output limit ended the reply before the model did.
    pub cut_off: bool,
    pub usage: Usage,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ModelInfo {
    pub provider: String,
    pub name: String,
    pub context_window: u32,
    /// `None` when unknown.
    pub price: Option<Price>,
    pub sees_images: bool,
    /// It computes on the owner's machine, so its cost is heat rather than money.
    pub on_this_machine: bool,
    /// It needs few tools and short prompts to do useful work.
    pub small: bool,
}

impl ModelInfo {
    /// A remote model of ordinary ability and unknown price.
    pub fn new(provider: &str, name: &str, context_window: u32) -> Self {
        let (provider, name) = (provider.into(), name.into());
        Self { provider, name, context_window, price: None, sees_images: true, on_this_machine: false, small: false }
    }
}

/// US dollars for a million tokens. The default is free.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub output: f64,
}

impl Price {
    pub fn usd(&self, usage: &Usage) -> f64 {
        let fresh = usage.input_tokens.saturating_sub(usage.cache_read_tokens.saturating_add(usage.cache_write_tokens));
        (fresh as f64 * self.input
            + usage.cache_read_tokens as f64 * self.cache_read
            + usage.cache_write_tokens as f64 * self.cache_write
            + usage.output_tokens as f64 * self.output)
            / 1e6
    }

    pub fn is_free(&self) -> bool {
        *self == Self::default()
    }
}

/// A failure, by what it means for the caller. No text here ever holds a key.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// Worth trying again later: a rate limit, or a server that is overloaded or stalls.
    #[error("{message}")]
    Transient { message: String, retry_after: Option<Duration> },
    /// Worth trying again, though the request may be the cause: a server error, or a stream that broke.
    #[error("{0}")]
    Fault(String),
    /// The request does not fit the context window; a smaller one may.
    #[error("{0}")]
    Overflow(String),
    /// The provider has no credit or quota left.
    #[error("{0}")]
    Quota(String),
    /// The call would pass one of pagu's own caps, which lifts at `until` if it ever does.
    #[error("{message}")]
    Budget { message: String, until: Option<Timestamp> },
    /// There is no model, or none can be reached or loaded.
    #[error("{0}")]
    Unavailable(String),
    /// The same request would fail again: a bad key, an unknown model, a refused request.
    #[error("{0}")]
    Refused(String),
}

/// Turns texts into unit vectors.
#[async_trait]
pub trait Embedder: Send + Sync {
    /// Vectors of different names are never compared.
    fn name(&self) -> &str;

    async fn embed(&self, texts: &[String], role: TextRole) -> Result<Vec<Vec<f32>>, ModelError>;

    /// The same at another's expense, if it costs anything.
    fn charged_to(&self, _: &crate::Budget) -> Option<Arc<dyn Embedder>> {
        None
    }
}

/// Some embedders treat a question and a note differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextRole {
    Query,
    Document,
}

/// Scores how well each document answers a query, as a logit: higher is better.
#[async_trait]
pub trait Reranker: Send + Sync {
    async fn rerank(&self, query: &str, documents: &[String]) -> Result<Vec<f32>, ModelError>;

    /// The same at another's expense, if it costs anything.
    fn charged_to(&self, _: &crate::Budget) -> Option<Arc<dyn Reranker>> {
        None
    }
}

/// The chances that a claim follows from a passage, and that the passage contradicts it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entailment {
    pub follows: f32,
    pub contradicted: f32,
}

/// A model that judges English claims.
#[async_trait]
pub trait Checker: Send + Sync {
    fn name(&self) -> &str;

    /// Each pair is a passage and a claim.
    async fn judge(&self, pairs: &[(String, String)]) -> Result<Vec<Entailment>, ModelError>;
}

/// Models that run in this process. Nothing is downloaded or loaded before its first use.
/// A name is a hub name or a path; `None` asks for the default.
pub trait LocalModels: Send + Sync {
    fn model(&self, name: Option<&str>, context_window: Option<u32>) -> Arc<dyn Model>;
    fn embedder(&self, name: Option<&str>) -> Arc<dyn Embedder>;
    fn reranker(&self, name: Option<&str>) -> Arc<dyn Reranker>;

    fn checker(&self, _name: Option<&str>) -> Option<Arc<dyn Checker>> {
        None
    }

    fn downloads(&self) -> Vec<Download> {
        Vec::new()
    }
}

/// A model's file on its way from the hub, in bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Download {
    pub model: String,
    pub done: u64,
    pub size: u64,
}
