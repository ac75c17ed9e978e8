//! Reading a reply as it streams in, for as long as it makes progress and is paid for.

use pagu_protocol::Usage;
use reqwest::Response;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{Call, draft::Draft, failure::Failure, frames::Frames, http::MOST_RESPONSE_BYTES};
use crate::{Billed, Failed, ModelError, OnText};

pub(super) type Reader = fn(&Value, &mut Draft) -> Result<(), Failure>;

/// How a stream ended without a reply.
enum End {
    /// The provider said that it failed, so it has stopped.
    Said(Failure),
    /// The connection ended, or carried something other than a reply.
    Broken(ModelError),
    Stalled,
}

impl Call<'_> {
    pub(super) async fn stream(&self, response: Response, read: Reader, on_text: OnText<'_>) -> Result<Draft, Failed> {
        let (mut draft, endpoint) = (Draft::default(), &self.remote.endpoint);
        let end = match self.fill(&mut draft, response, read, on_text).await {
            Ok(()) => return Ok(draft),
            Err(end) => end,
        };
        let usage = draft.usage_so_far();
        let billed = match end {
            End::Said(_) | End::Broken(_) if usage == Usage::default() => Billed::Nothing,
            // Reasoning that is not streamed shows only in the provider's last count.
            End::Said(_) if draft.searches == 0 && !(self.quirks.thinks && usage.estimated) => Billed::Exactly(usage),
            _ => Billed::AtLeast(usage),
        };
        let error = match end {
            End::Said(failure) => endpoint.explain(&failure),
            End::Broken(error) => error,
            End::Stalled => endpoint.stalled(),
        };
        Err(Failed { error, billed })
    }

    async fn fill(
        &self,
        draft: &mut Draft,
        mut response: Response,
        read: Reader,
        on_text: OnText<'_>,
    ) -> Result<(), End> {
        let endpoint = &self.remote.endpoint;
        let broken = |why: &str| End::Broken(endpoint.broken(why));
        let (mut frames, mut bytes, mut progressed) = (Frames::default(), 0, Instant::now());
        loop {
            // Pings and empty deltas keep a connection alive, but a model that sends nothing else has stalled.
            let deadline = progressed + endpoint.stall_timeout();
            let chunk = match timeout_at(deadline, endpoint.chunk(&mut response)).await {
                Ok(Ok(chunk)) if chunk.is_none() || Instant::now() < deadline => chunk,
                _ if draft.finished => None,
                Ok(Err(error)) => return Err(End::Broken(error)),
                _ => return Err(End::Stalled),
            };
            let before = (draft.quarter_tokens, draft.finished);
            let events = match &chunk {
                Some(chunk) => frames.push(chunk.as_ref()),
                None => frames.finish(),
            };
            for event in events {
                let is_error = !event["error"].is_null() || event["type"] == "error" || event["object"] == "error";
                // An error may bring the usage with it.
                let read = read(&event, draft);
                if is_error { Err(Failure::of_event(&event)) } else { read }.map_err(End::Said)?;
                if !draft.fresh.is_empty() {
                    on_text(&std::mem::take(&mut draft.fresh));
                }
            }
            if (draft.quarter_tokens, draft.finished) != before {
                progressed = Instant::now();
            }
            bytes += chunk.as_ref().map_or(0, |chunk| chunk.as_ref().len());
            if bytes > MOST_RESPONSE_BYTES || draft.is_oversized() {
                return Err(broken("it passed the limit of 64 MiB or 4,096 parts"));
            }
            if frames.done || chunk.is_none() {
                break;
            }
            // What follows a finish reason is the usage, unless the server goes on writing.
            let is_writing = !draft.finished || before.1 && draft.quarter_tokens > before.0;
            if is_writing && self.hang_up_after.is_some_and(|most| draft.quarter_tokens / 4 > most) {
                (draft.usage, draft.finished, draft.cut_off) = (draft.usage_so_far(), true, true);
                break;
            }
        }
        match (draft.finished || frames.done) && !frames.garbled {
            true => Ok(()),
            false if frames.noise.is_empty() => Err(broken("it ended before the model had finished")),
            false => Err(broken(&format!("it is not a model's stream: {}", frames.noise))),
        }
    }
}
