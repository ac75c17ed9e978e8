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

use async_trait::async_trait;
use pagu_config::Provider;
use pagu_protocol::Assistant;
use parking_lot::Mutex;
use reqwest::{Method, Response};
use serde_json::Value;
use tokio::time::Instant;

pub use self::http::http_client_builder;
use self::{
    draft::{Draft, Piece},
    failure::Failure,
    frames::Frames,
    http::{MOST_RESPONSE_BYTES, Rejection},
    json::Json,
};
pub(crate) use self::{http::Endpoint, quirks::Quirks, retrieval::Retriever};
use crate::{Model, ModelError, ModelInfo, OnText, Reply, Request, meter::Tariff};

pub(crate) struct Remote {
    pub endpoint: Endpoint,
    pub info: ModelInfo,
    pub quirks: Mutex<Quirks>,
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
    fn answer_schema(&self) -> Option<&'a Value> {
        self.request.answer_schema.filter(|_| self.request.tools.is_empty() && !self.quirks.no_answer_schema)
    }

    fn effort(&self) -> Option<&'a str> {
        self.remote.reasoning_effort.as_deref().or(self.quirks.reasons.then_some("low"))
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

type Reader = fn(&Value, &mut Draft) -> Result<(), Failure>;

#[async_trait]
impl Model for Remote {
    fn info(&self) -> ModelInfo {
        ModelInfo { sees_images: !self.quirks.lock().blind, ..self.info.clone() }
    }

    async fn complete(&self, request: &Request<'_>, on_text: OnText<'_>) -> Result<Reply, ModelError> {
        let known = *self.quirks.lock();
        let mut quirks = known;
        loop {
            let reply = match quirks.prompted_tools && !request.tools.is_empty() {
                true => {
                    let prompt = prompted::Prompt::of(request);
                    self.call(prompt.request(request), quirks, &|_| on_text("")).await.map(prompted::read)
                }
                false => self.call(*request, quirks, on_text).await,
            };
            let failure = match reply {
                Ok(reply) => {
                    // A guess at what the server disliked is kept only once it has proved right.
                    if quirks != known {
                        *self.quirks.lock() = quirks;
                    }
                    return Ok(reply);
                }
                Err(Rejection::Lost(error)) => return Err(error),
                Err(Rejection::Said(failure)) => failure,
            };
            quirks = quirks.after(&failure).ok_or_else(|| self.endpoint.explain(&failure))?;
            if quirks.blind && !known.blind {
                // Taking images out of a history is the door's job.
                self.quirks.lock().blind = true;
                return Err(self.endpoint.explain(&failure));
            }
        }
    }
}

impl Remote {
    async fn call(&self, request: Request<'_>, quirks: Quirks, on_text: OnText<'_>) -> Result<Reply, Rejection> {
        let call = Call { request, remote: self, quirks, origin: format!("{}:{}", self.info.provider, self.info.name) };
        let (path, body, read): (String, Json, Reader) = match self.endpoint.provider {
            Provider::OpenAi => ("responses".into(), responses::body(&call), responses::read),
            Provider::Anthropic => ("messages".into(), anthropic::body(&call), anthropic::read),
            Provider::Gemini => (gemini::path(call.model()), gemini::body(&call), gemini::read),
            Provider::Ollama => ("api/chat".into(), ollama::body(&call), ollama::read),
            _ => ("chat/completions".into(), chat::body(&call), chat::read),
        };
        let mut post = self.endpoint.request(Method::POST, &path).map_err(Rejection::Lost)?.json(&body);
        drop(body);
        if quirks.bound_thinking && self.endpoint.provider == Provider::Anthropic {
            post = post.header("anthropic-beta", anthropic::BINDING_BETA);
        }
        let response = self.endpoint.send(post, on_text).await?;
        let mut draft = self.stream(response, read, on_text).await.map_err(Rejection::Lost)?;
        if let Some(tariff) = self.tariff.as_ref().filter(|_| draft.searches > 0 && draft.usage.input_tokens > 0) {
            draft.usage.usd = Some(tariff.usd(&draft.usage) + f64::from(draft.searches) * tariff.per_search);
        }
        Ok(draft.into_reply(&call.origin))
    }

    async fn stream(&self, mut response: Response, read: Reader, on_text: OnText<'_>) -> Result<Draft, ModelError> {
        let (mut frames, mut draft) = (Frames::default(), Draft::default());
        let (mut bytes, mut heard) = (0, Instant::now());
        loop {
            let chunk = match self.endpoint.chunk(&mut response).await {
                Err(_) if draft.finished => None,
                chunk => chunk?,
            };
            let events = match &chunk {
                Some(chunk) => frames.push(chunk.as_ref()),
                None => frames.finish(),
            };
            for event in events {
                if !event["error"].is_null() || event["type"] == "error" || event["object"] == "error" {
                    return Err(self.endpoint.explain(&Failure::of_event(&event)));
                }
                read(&event, &mut draft).map_err(|failure| self.endpoint.explain(&failure))?;
                if !draft.fresh.is_empty() {
                    on_text(&std::mem::take(&mut draft.fresh));
                }
                if event["type"] != "ping" {
                    heard = Instant::now();
                }
            }
            bytes += chunk.as_ref().map_or(0, |chunk| chunk.as_ref().len());
            if bytes > MOST_RESPONSE_BYTES || draft.is_oversized() {
                return Err(self.endpoint.broken("it passed the limit of 64 MiB or 4,096 parts"));
            }
            if frames.done || chunk.is_none() {
                break;
            }
            // Pings and comments keep a connection alive, but a model that sends nothing else has stalled.
            if heard.elapsed() > self.endpoint.stall_timeout() {
                return Err(self.endpoint.stalled());
            }
        }
        match (draft.finished || frames.done) && !frames.garbled {
            true => Ok(draft),
            false if frames.noise.is_empty() => Err(self.endpoint.broken("it ended before the model had finished")),
            false => Err(self.endpoint.broken(&format!("it is not a model's stream: {}", frames.noise))),
        }
    }
}
