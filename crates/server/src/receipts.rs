//! The state of a report's citations, and the stored texts behind them.

use axum::{Json, extract::Path};
use pagu_evidence::Verdict;
use serde_json::{Value, json};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{CrabId, Named},
    on_disk,
    refusal::{Refusal, Result},
};

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(get_citations)).routes(routes!(get_receipt))
}

/// Checks a report, as `pagu verify --json` does.
#[utoipa::path(
    get, path = "/api/crabs/{id}/citations/{*path}",
    params(CrabId, ("path" = String, Path, description = "Relative to the box")),
    responses((status = OK, body = Object)),
)]
async fn get_citations(Named(crab): Named, Path((_, path)): Path<(String, String)>) -> Result<Json<Verdict>> {
    Ok(Json(crab.receipts().verify(&path).await?))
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
