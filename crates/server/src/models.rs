//! The model in use, and what has been spent on models.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Query, State},
};
use pagu_llm::{Models, Spend, SpendRow};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    App, Routes, Shared,
    refusal::{Refusal, Result},
};

const MAX_DAYS: u32 = 366;

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(get_model)).routes(routes!(list_downloads)).routes(routes!(get_spend))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Whose {
    /// Applies this crab's own settings.
    crab: Option<String>,
}

/// The settings are read afresh, so that a mended file shows at once.
pub(crate) async fn models(app: &App, crab: Option<&str>) -> Result<Arc<Models>> {
    let config = match crab {
        Some(id) => app.driver.crab(id)?.config().clone().into(),
        None => app.settings()?,
    };
    app.providers.models(&config).await.map_err(Refusal::internal)
}

#[derive(Default, Serialize, ToSchema)]
struct Model {
    provider: Option<String>,
    model: Option<String>,
    /// Why there is no model, and how to mend it.
    problem: Option<String>,
    sees_images: bool,
    /// Its price is known to be nothing.
    is_free: bool,
    /// The day's caps that hold for it.
    usd_per_day: Option<f64>,
    tokens_per_day: Option<u64>,
    /// About how many cycles of a crab's own work those buy.
    cycles_per_day: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct Download {
    model: String,
    /// In bytes.
    done: u64,
    size: u64,
}

/// The local models that are being downloaded.
#[utoipa::path(get, path = "/api/downloads", responses((status = OK, body = Vec<Download>)))]
async fn list_downloads(State(app): State<Shared>) -> Json<Vec<Download>> {
    let shown = |pagu_llm::Download { model, done, size }| Download { model, done, size };
    Json(app.providers.downloads().into_iter().map(shown).collect())
}

/// The model that crabs think with.
#[utoipa::path(get, path = "/api/model", params(Whose), responses((status = OK, body = Model)))]
async fn get_model(State(app): State<Shared>, Query(whose): Query<Whose>) -> Json<Model> {
    Json(match models(&app, whose.crab.as_deref()).await.map(|models| (models.info(), models.caps())) {
        Ok((info, caps)) => Model {
            sees_images: info.sees_images,
            is_free: info.price.is_some_and(|price| price.is_free()),
            usd_per_day: caps.usd.filter(|_| info.price.is_some()),
            tokens_per_day: caps.tokens,
            cycles_per_day: pagu_crab::cycles_per_day(&info, &caps),
            provider: Some(info.provider),
            model: Some(info.name),
            problem: None,
        },
        Err(refusal) => Model { problem: Some(refusal.error), ..Model::default() },
    })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Period {
    /// 14 by default, and at most 366.
    days: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct Spending {
    /// Today's date where the server is.
    day: String,
    /// `usd`, `tokens`, `unpriced_tokens`, `calls`, `caps` and `resets_at`.
    #[schema(value_type = Object)]
    today: Spend,
    /// The weekly, monthly and per-crab caps that are set: `key`, `name`, `cap`, `usd` and `resets_at`.
    #[schema(value_type = Vec<Object>)]
    periods: Vec<pagu_llm::Period>,
    /// One row for each `day`, `crab`, `model` and `purpose`. Its `usd` is null when the price is unknown.
    #[schema(value_type = Vec<Object>)]
    history: Vec<SpendRow>,
}

/// What the whole home has spent: today against its caps, and by day.
#[utoipa::path(get, path = "/api/spend", params(Whose, Period), responses((status = OK, body = Spending)))]
async fn get_spend(
    State(app): State<Shared>,
    Query(whose): Query<Whose>,
    Query(period): Query<Period>,
) -> Result<Json<Spending>> {
    let models = models(&app, whose.crab.as_deref()).await.ok();
    let caps = models.as_ref().map(|models| models.caps()).unwrap_or_default();
    let periods = models.map_or(Ok(Vec::new()), |models| models.periods(whose.crab.as_deref()));
    let meter = app.providers.meter();
    Ok(Json(Spending {
        day: jiff::ZonedDateTime::now().date().to_string(),
        today: meter.today(&caps).map_err(Refusal::internal)?,
        periods: periods.map_err(Refusal::internal)?,
        history: meter.history(period.days.unwrap_or(14).clamp(1, MAX_DAYS)).map_err(Refusal::internal)?,
    }))
}
