//! Managing channels.

use axum::{Json, extract::Path, http::StatusCode};
use pagu_channels::Connections;
use pagu_config::Secret;
use serde::Deserialize;
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{CrabId, Named, Sent},
    on_disk,
    refusal::Result,
};

pub(crate) fn routes() -> Routes {
    (Routes::new().routes(routes!(list_channels, add_channel)).routes(routes!(remove_channel)))
        .routes(routes!(pair_channel))
        .routes(routes!(set_quiet_hours))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct ServiceName {
    /// `telegram` or `discord`.
    service: String,
}

#[derive(Deserialize, ToSchema)]
struct NewChannel {
    /// `telegram` or `discord`.
    service: String,
    /// The bot's token. No answer ever shows it.
    token: String,
}

#[derive(Deserialize, ToSchema)]
struct QuietHours {
    /// Like `22:00-07:00`, or `off`.
    hours: String,
}

/// A crab's channels.
#[utoipa::path(get, path = "/api/crabs/{id}/channels", params(CrabId), responses((status = OK, body = Vec<Object>)))]
async fn list_channels(Named(crab): Named) -> Result<Json<Vec<Value>>> {
    Ok(Json(Connections::look(crab)?.channels()?))
}

/// Connects a bot. The answer has the code that pairs it.
#[utoipa::path(
    post, path = "/api/crabs/{id}/channels", params(CrabId), request_body = NewChannel,
    responses((status = CREATED, body = Object)),
)]
async fn add_channel(Named(crab): Named, Sent(new): Sent<NewChannel>) -> Result<(StatusCode, Json<Value>)> {
    let added = on_disk(move || Ok(Connections::open(crab)?.add_channel(&new.service, &Secret::new(new.token))?));
    Ok((StatusCode::CREATED, Json(added.await?)))
}

/// Makes a new pairing code.
#[utoipa::path(
    post, path = "/api/crabs/{id}/channels/{service}/pair", params(CrabId, ServiceName),
    responses((status = OK, body = Object)),
)]
async fn pair_channel(Named(crab): Named, Path(path): Path<ServiceName>) -> Result<Json<Value>> {
    on_disk(move || Ok(Json(Connections::look(crab)?.pair_channel(&path.service)?))).await
}

/// Sets the hours in which the crab's messages wait.
#[utoipa::path(
    post, path = "/api/crabs/{id}/channels/{service}/quiet", params(CrabId, ServiceName), request_body = QuietHours,
    responses((status = OK, body = Object)),
)]
async fn set_quiet_hours(
    Named(crab): Named,
    Path(path): Path<ServiceName>,
    Sent(quiet): Sent<QuietHours>,
) -> Result<Json<Value>> {
    on_disk(move || Ok(Json(Connections::look(crab)?.set_quiet_hours(&path.service, &quiet.hours)?))).await
}

/// Disconnects a bot and forgets its token.
#[utoipa::path(
    delete, path = "/api/crabs/{id}/channels/{service}", params(CrabId, ServiceName), responses((status = NO_CONTENT)),
)]
async fn remove_channel(Named(crab): Named, Path(path): Path<ServiceName>) -> Result<StatusCode> {
    on_disk(move || Ok(Connections::look(crab)?.remove_channel(&path.service)?)).await?;
    Ok(StatusCode::NO_CONTENT)
}
