//! Reading a crab's journal.

use axum::{
    Json,
    extract::{Path, Query, State, WebSocketUpgrade},
    response::Response,
};
use pagu_crab::Digest;
use pagu_protocol::Entry;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::IntoParams;
use utoipa_axum::routes;

use crate::{
    Routes, Shared,
    extract::{CrabId, Named},
    live::{News, follow},
    refusal::{Refusal, Result},
};

const MAX_PAGE: usize = 1000;

pub(crate) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_events))
        .routes(routes!(follow_crab))
        .routes(routes!(get_digest))
        .routes(routes!(get_prompt))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Page {
    /// The first events after this `seq`. The default is the start of the journal.
    after: Option<u64>,
    /// The last events before this `seq`, in place of `after`.
    before: Option<u64>,
    /// 200 by default, and at most 1,000.
    limit: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Cursor {
    /// The `seq` of the last event that the caller has seen.
    after: Option<u64>,
}

/// One page of `{seq, at, type, ...}`, oldest first, and empty at the end. `seq` starts at 1 and has no gaps.
#[utoipa::path(get, path = "/api/crabs/{id}/events", params(CrabId, Page), responses((status = OK, body = Vec<Object>)))]
async fn list_events(Named(crab): Named, Query(page): Query<Page>) -> Result<Json<Vec<Entry>>> {
    let limit = page.limit.unwrap_or(200).clamp(1, MAX_PAGE);
    Ok(Json(match (page.after, page.before) {
        (after, None) => crab.journal().events_after(after.unwrap_or(0), limit)?,
        (None, Some(before)) => crab.journal().events_before(before, limit)?,
        (Some(_), Some(_)) => return Err(Refusal::invalid("give `after` or `before`, not both")),
    }))
}

/// A WebSocket of `{type: "journal", events, status, now}` and `{type: "fragment", text}`, from `after` or from now.
#[utoipa::path(get, path = "/api/crabs/{id}/live", params(CrabId, Cursor), responses((status = SWITCHING_PROTOCOLS)))]
async fn follow_crab(
    State(app): State<Shared>,
    Named(crab): Named,
    Query(cursor): Query<Cursor>,
    upgrade: WebSocketUpgrade,
) -> Result<Response> {
    follow(&app, upgrade, crab, cursor.after, |news| {
        vec![match news {
            News::Fragment(text) => json!({"type": "fragment", "text": text}),
            News::Journal(events, status) => {
                json!({"type": "journal", "events": events, "status": status, "now": jiff::Timestamp::now()})
            }
        }]
    })
}

/// What a crab has done since `after`, summed up with no model call.
#[utoipa::path(get, path = "/api/crabs/{id}/digest", params(CrabId, Cursor), responses((status = OK, body = Object)))]
async fn get_digest(Named(crab): Named, Query(cursor): Query<Cursor>) -> Result<Json<Digest>> {
    Ok(Json(crab.digest(cursor.after.unwrap_or(0))?))
}

/// The exact request behind an event: `system`, `tools` and `messages`.
#[utoipa::path(
    get, path = "/api/crabs/{id}/prompts/{prompt}",
    params(CrabId, ("prompt" = u64, Path, description = "An event's `prompt`")),
    responses((status = OK, body = Object)),
)]
async fn get_prompt(Named(crab): Named, Path((_, prompt)): Path<(String, u64)>) -> Result<Json<Value>> {
    let expired =
        || Refusal::missing("that prompt is no longer kept. The setting `keep_prompts` says for how long they are");
    crab.journal().prompt(prompt)?.map(Json).ok_or_else(expired)
}
