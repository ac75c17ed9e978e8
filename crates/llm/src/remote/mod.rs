//! Models behind an HTTP API. Each dialect is one file, which writes a request and reads one event at a time.

mod anthropic;
mod chat;
mod draft;
mod failure;
mod frames;
mod gemini;
mod http;
mod json;
mod ollama;
mod prompted;
mod quirks;
mod responses;
mod retrieval;
mod schemas;
mod stream;

use std::{
    collections::HashSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use async_trait::async_trait;
use jiff::Timestamp;
use pagu_config::Provider;
use pagu_protocol::Assistant;
use parking_lot::Mutex;
use reqwest::Method;

use self::{draft::Piece, http::Rejection, json::Json, quirks::Off};
pub use self::{http::http_client_builder, schemas::portable_parameters};
pub(crate) use self::{
    http::{Endpoint, date_by},
    quirks::Quirks,
    retrieval::Retriever,
};
use crate::{Failed, Model, ModelError, ModelInfo, OnText, Reply, Request, meter::Tariff};

pub(crate) struct Remote {
    pub endpoint: Endpoint,
    pub info: ModelInfo,
    pub quirks: Mutex<Quirks>,
    /// By their hashes. That a server refused one schema says nothing of the next.
    pub refused_schemas: Mutex<HashSet<u64>>,
    pub reasoning_effort: Option<String>,
    pub hosted_searches: Option<u32>,
    pub tariff: Option<Tariff>,
}

/// One request, as a dialect needs it.
struct Call<'a> {
    request: Request<'a>,
    remote: &'a Remote,
    quirks: Quirks,
    origin: String,
    hang_up_after: Option<u64>,
}

impl<'a> Call<'a> {
    fn model(&self) -> &'a str {
        &self.remote.info.name
    }

    fn output_tokens(&self) -> u32 {
        self.request.max_output_tokens.min(self.quirks.most_output_tokens.unwrap_or(u32::MAX))
    }

    fn temperature(&self) -> Option<f64> {
        let temperature = self.request.temperature.filter(|_| !self.quirks.fixed_temperature)?;
        Some((f64::from(temperature) * 100.0).round() / 100.0)
    }

    /// Many servers cannot call a tool while they enforce a schema.
    fn answer_schema(&self) -> Option<Json<'a>> {
        let schema =
            self.request.answer_schema.filter(|_| self.request.tools.is_empty() && !self.quirks.no_answer_schema)?;
        Some(if self.quirks.plain_schemas { schemas::plain(schema).into() } else { schema.into() })
    }

    fn effort(&self) -> Option<&'a str> {
        self.remote.effort(self.quirks)
    }

    /// The effort as a number of tokens, which leaves at least half of the output for the answer.
    fn thinking_tokens(&self) -> Option<u32> {
        let tokens = match self.effort()? {
            "none" => 0,
            "minimal" | "low" => 1_024,
            "medium" => 4_096,
            _ => 16_384,
        };
        Some(tokens.min(self.output_tokens() / 2))
    }

    fn pieces(&self, turn: &'a Assistant) -> Vec<Piece<'a>> {
        draft::pieces(turn, (!self.quirks.no_replay).then_some(&self.origin))
    }
}

#[async_trait]
impl Model for Remote {
    fn info(&self) -> ModelInfo {
        ModelInfo { sees_images: !self.quirks.lock().blind, ..self.info.clone() }
    }

    async fn date(&self) -> Result<Option<Timestamp>, ModelError> {
        self.endpoint.date().await
    }

    async fn complete(&self, request: &Request<'_>, on_text: OnText<'_>) -> Result<Reply, ModelError> {
        self.attempt(request, None, on_text).await.map_err(|failed| failed.error)
    }

    async fn attempt(
        &self,
        request: &Request<'_>,
        hang_up_after: Option<u64>,
        on_text: OnText<'_>,
    ) -> Result<Reply, Failed> {
        let tools = schemas::portable_tools(request.tools);
        let request = &Request { tools: &tools, ..*request };
        let schema = BuildHasherDefault::<DefaultHasher>::new().hash_one(request.answer_schema);
        let known = Quirks { no_answer_schema: self.refused_schemas.lock().contains(&schema), ..*self.quirks.lock() };
        let mut quirks = known;
        loop {
            let reply = match quirks.prompted_tools && !request.tools.is_empty() {
                true => {
                    let prompt = prompted::Prompt::of(request);
                    self.call(prompt.request(request), quirks, hang_up_after, &|_| ()).await.map(prompted::read)
                }
                false => self.call(*request, quirks, hang_up_after, on_text).await,
            };
            let failure = match reply {
                Ok(reply) => {
                    // A guess at what the server disliked is kept only once it has proved right.
                    if quirks != known {
                        *self.quirks.lock() = quirks;
                        self.refused_schemas.lock().extend(quirks.no_answer_schema.then_some(schema));
                    }
                    return Ok(reply);
                }
                Err(Rejection::Lost(failed)) => return Err(failed),
                Err(Rejection::Said(failure)) => failure,
            };
            quirks = quirks.after(&failure).ok_or_else(|| self.endpoint.explain(&failure))?;
            if quirks.blind && !known.blind {
                // Taking images out of a history is the door's job.
                self.quirks.lock().blind = true;
                return Err(self.endpoint.explain(&failure).into());
            }
        }
    }
}

impl Remote {
    /// The tokens that its thinking is likely to take from an output limit.
    pub fn thinking_room(&self) -> u32 {
        let quirks = *self.quirks.lock();
        match self.effort(quirks) {
            Some("none") => 0,
            _ if !quirks.thinks => 0,
            None | Some("minimal" | "low") => 4_096,
            Some("medium") => 8_192,
            Some(_) => 16_384,
        }
    }

    fn effort(&self, quirks: Quirks) -> Option<&str> {
        let chosen = self.reasoning_effort.as_deref().filter(|it| *it != "none" || quirks.thinking_off != Off::Never);
        chosen.or(quirks.reasons.then_some("low"))
    }

    async fn call(
        &self,
        request: Request<'_>,
        quirks: Quirks,
        hang_up_after: Option<u64>,
        on_text: OnText<'_>,
    ) -> Result<Reply, Rejection> {
        let origin = format!("{}:{}", self.info.provider, self.info.name);
        let call = Call { request, remote: self, quirks, origin, hang_up_after };
        let (path, body, read): (String, Json, stream::Reader) = match self.endpoint.provider {
            Provider::OpenAi => ("responses".into(), responses::body(&call), responses::read),
            Provider::Anthropic => ("messages".into(), anthropic::body(&call), anthropic::read),
            Provider::Gemini => (gemini::path(call.model()), gemini::body(&call), gemini::read),
            Provider::Ollama => ("api/chat".into(), ollama::body(&call), ollama::read),
            _ => ("chat/completions".into(), chat::body(&call), chat::read),
        };
        let post = self.endpoint.request(Method::POST, &path).map_err(|error| Rejection::Lost(error.into()))?;
        let mut post = post.json(&body);
        drop(body);
        if quirks.bound_thinking && self.endpoint.provider == Provider::Anthropic {
            post = post.header("anthropic-beta", anthropic::BINDING_BETA);
        }
        let response = self.endpoint.send(post).await?;
        let mut draft = call.stream(response, read, on_text).await.map_err(Rejection::Lost)?;
        if let Some(tariff) = self.tariff.as_ref().filter(|_| draft.searches > 0 && draft.usage.input_tokens > 0) {
            draft.usage.usd = Some(tariff.usd(&draft.usage) + f64::from(draft.searches) * tariff.per_search);
        }
        Ok(draft.into_reply(&call.origin))
    }
}
