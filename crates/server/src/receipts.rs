//! The state of a report's citations, and the stored texts behind them.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, State},
};
use pagu_evidence::{Judges, Verdict};
use serde_json::{Value, json};
use utoipa_axum::routes;

use crate::{
    Routes, Shared,
    extract::{CrabId, Named},
    on_disk,
    refusal::{Refusal, Result},
};

/// The checker goes on from there at the next request.
const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(get_citations)).routes(routes!(get_receipt))
}

/// Checks a report, as `pagu verify --json` does, but asks no chat model.
#[utoipa::path(
    get, path = "/api/crabs/{id}/citations/{*path}",
    params(CrabId, ("path" = String, Path, description = "Relative to the box")),
    responses((status = OK, body = Object)),
)]
async fn get_citations(
    State(app): State<Shared>,
    Named(crab): Named,
    Path((_, path)): Path<(String, String)>,
) -> Result<Json<Verdict>> {
    let judges =
        Judges { checker: app.providers.checker(crab.config()), patience: Some(PATIENCE), ..Judges::default() };
    Ok(Json(crab.receipts().verify(&path, &judges).await?))
}

/// The whole `text` of a fetched page or dropped document, while it is kept.
#[utoipa::path(
    get, path = "/api/crabs/{id}/receipts/{hash}",
    params(CrabId, ("hash" = String, Path, description = "From a citation's `receipt`")),
    responses((status = OK, body = Object)),
)]
async fn get_receipt(Named(crab): Named, Path((_, hash)): Path<(String, String)>) -> Result<Json<Value>> {
    let text = on_disk(move || Ok(crab.runtime().evidence.text(&hash).map_err(pagu_crab::Error::from)?)).await?;
    Ok(Json(json!({"text": text.ok_or(Refusal::missing("no text is stored under that hash"))?})))
}
