//! The state of a report's citations, the stored texts behind them, and the report as a file to send.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, Query, State},
    http::header,
    response::{IntoResponse, Response},
};
use pagu_crab::Crab;
use pagu_evidence::{Judges, Report, Verdict};
use pagu_research::export::{Export, Format};
use pagu_runtime::Fetching;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    App, Routes, Shared,
    extract::{CrabId, Named},
    on_disk,
    refusal::{Refusal, Result},
};

/// The checker goes on from there at the next request.
const PATIENCE: Duration = Duration::from_secs(20);
/// What is sent on should not hold claims that the checker had no time for.
const EXPORT_PATIENCE: Duration = Duration::from_secs(600);

pub(crate) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_document))
        .routes(routes!(get_citations))
        .routes(routes!(fetch_sources))
        .routes(routes!(export))
        .routes(routes!(get_receipt))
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
    Ok(Json(judge(&app, &crab, &open(&crab, &path).await?, PATIENCE).await?))
}

async fn open(crab: &Crab, path: &str) -> pagu_crab::Result<Report> {
    Ok(crab.runtime().any_report(path.as_ref()).await?)
}

async fn judge(app: &App, crab: &Crab, report: &Report, patience: Duration) -> pagu_crab::Result<Verdict> {
    let judges =
        Judges { checker: app.providers.checker(crab.config()), patience: Some(patience), ..Judges::default() };
    Ok(crab.runtime().evidence.judge(report, crab.receipts().given(report).await?, &judges).await?)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct InBox {
    /// Relative to the box.
    path: String,
}

#[derive(Serialize, ToSchema)]
struct Document {
    text: String,
}

/// A report in any format as the Markdown whose lines its citations name.
#[utoipa::path(
    get, path = "/api/crabs/{id}/documents/{*path}", params(CrabId, InBox), responses((status = OK, body = Document)),
)]
async fn get_document(Named(crab): Named, Path(InBox { path }): Path<InBox>) -> Result<Json<Document>> {
    Ok(Json(Document { text: open(&crab, &path).await?.text }))
}

#[derive(Serialize, ToSchema)]
struct Fetched {
    /// Why a page could not be read, by its address.
    failures: std::collections::HashMap<String, String>,
}

/// Reads the pages that a report cites and that are not kept yet, as `pagu verify --fetch` does.
#[utoipa::path(
    post, path = "/api/crabs/{id}/sources/{*path}", params(CrabId, InBox), responses((status = OK, body = Fetched)),
)]
async fn fetch_sources(Named(crab): Named, Path(InBox { path }): Path<InBox>) -> Result<Json<Fetched>> {
    let (report, how) = (open(&crab, &path).await?, Fetching { again: false, for_person: true });
    let failures = crab.runtime().fetch_sources(&report, how, |_, _| ()).await.map_err(pagu_crab::Error::from)?;
    Ok(Json(Fetched { failures }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Wanted {
    /// `html`, `docx`, `pdf`, `md` or `bib`.
    format: String,
    /// Relative to the box.
    path: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Form {
    /// Includes the passages of the owner's own files.
    #[serde(default)]
    quote_private: bool,
}

/// A report with its receipts, as `pagu export` writes it.
#[utoipa::path(
    get, path = "/api/crabs/{id}/export/{format}/{*path}", params(CrabId, Wanted, Form),
    responses((status = OK, content_type = "application/octet-stream")),
)]
async fn export(
    State(app): State<Shared>,
    Named(crab): Named,
    Path(Wanted { format, path }): Path<Wanted>,
    Query(form): Query<Form>,
) -> Result<Response> {
    let format = Format::of(format!("report.{format}").as_ref()).map_err(Refusal::invalid)?;
    let report = open(&crab, &path).await?;
    let verdict = judge(&app, &crab, &report, EXPORT_PATIENCE).await?;
    let export = Export::new(&report.text, &verdict, &crab.runtime().evidence, form.quote_private);
    let bytes = export.map_err(Refusal::internal)?.bytes(format, crab.config()).await.map_err(Refusal::invalid)?;
    Ok(([(header::CONTENT_DISPOSITION, "attachment")], bytes).into_response())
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
