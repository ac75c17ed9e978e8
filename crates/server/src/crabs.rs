//! Listing and hatching crabs, and sending them inputs.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use pagu_crab::{Crab, Genome, Hatching, Status};
use pagu_protocol::{Image, Input};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    App, Routes, Shared,
    extract::{CrabId, Named, Sent},
    refusal::{Refusal, Result},
};

type Accepted = (StatusCode, Json<Value>);

pub(crate) fn list_and_hatch() -> Routes {
    Routes::new().routes(routes!(list_crabs, hatch_crab))
}

pub(crate) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_crab))
        .routes(routes!(send_message))
        .routes(routes!(set_focus))
        .routes(routes!(set_pause))
        .routes(routes!(stop))
        .routes(routes!(retry))
        .routes(routes!(show_snapshot))
}

/// A crab's status, and who it is.
#[derive(Serialize)]
struct Whole {
    #[serde(flatten)]
    status: Status,
    traits: pagu_crab::Traits,
    about: Option<String>,
    born: jiff::Timestamp,
}

fn whole(crab: &Crab) -> Result<Json<Whole>> {
    let identity = crab.identity().clone();
    Ok(Json(Whole { status: crab.status()?, traits: identity.traits, about: identity.about, born: identity.born }))
}

/// The status of every crab: `id`, `name`, `state`, `paused`, `last_seq`, `problem` and more.
#[utoipa::path(get, path = "/api/crabs", responses((status = OK, body = Vec<Object>)))]
async fn list_crabs(State(app): State<Shared>) -> Result<Json<Vec<Status>>> {
    crate::on_disk(move || Ok(Json(app.driver.crabs()?))).await
}

#[derive(Deserialize, ToSchema)]
struct NewCrab {
    name: String,
    /// A subject to work on.
    about: Option<String>,
    /// 64 hex digits. With neither this nor `keys`, the genome is random.
    genome: Option<String>,
    /// Mashed keys, each as `[character, milliseconds]`.
    #[serde(default)]
    #[schema(value_type = Vec<Vec<Value>>)]
    keys: Vec<(char, f64)>,
}

/// Hatches a crab, which starts to live at once.
#[utoipa::path(post, path = "/api/crabs", request_body = NewCrab, responses((status = OK, body = Object)))]
async fn hatch_crab(State(app): State<Shared>, Sent(new): Sent<NewCrab>) -> Result<Json<Whole>> {
    let timed = |&(key, ms): &(char, f64)| (key, Duration::try_from_secs_f64(ms / 1000.0).unwrap_or_default());
    let keys: Vec<_> = new.keys.iter().map(timed).collect();
    let given = new.genome.map(|genome| genome.parse::<Genome>()).transpose()?;
    let genome = given.or_else(|| (!keys.is_empty()).then(|| Genome::from_keys(&keys)));
    let identity = app.driver.hatch(Hatching { name: new.name, about: new.about, genome, project: None }).await?;
    whole(&app.driver.crab(&identity.id)?)
}

/// One crab's status, with its `traits`, `about` and `born`.
#[utoipa::path(get, path = "/api/crabs/{id}", params(CrabId), responses((status = OK, body = Object)))]
async fn get_crab(Named(crab): Named) -> Result<Json<Whole>> {
    whole(&crab)
}

async fn send(app: &App, id: &str, input: Input, key: Option<&str>) -> Result<Accepted> {
    app.driver.send(id, input, key).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({"ok": true}))))
}

#[derive(Deserialize, ToSchema)]
struct NewMessage {
    text: String,
    /// A message with the key of an earlier one changes nothing, so a retry is harmless.
    key: Option<String>,
}

/// Says something to a crab, or answers it. The message is on disk when this returns. A `said` event lists its `id`
/// under `answers`.
#[utoipa::path(
    post, path = "/api/crabs/{id}/messages", params(CrabId), request_body = NewMessage, responses((status = ACCEPTED)),
)]
async fn send_message(
    State(app): State<Shared>,
    Path(id): Path<String>,
    Sent(new): Sent<NewMessage>,
) -> Result<Accepted> {
    let key = new.key.filter(|key| !key.is_empty()).unwrap_or_else(|| format!("message {:016x}", fastrand::u64(..)));
    app.driver.send(&id, Input::message(new.text), Some(&key)).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({"ok": true, "id": key}))))
}

/// Ends the cycle and the jobs under way, with their model calls and commands. Messages that wait are kept and heard.
#[utoipa::path(post, path = "/api/crabs/{id}/stop", params(CrabId), responses((status = ACCEPTED)))]
async fn stop(State(app): State<Shared>, Path(id): Path<String>) -> Result<Accepted> {
    send(&app, &id, Input::Stop, None).await
}

/// Asks the model again at once, whether it has failed or does not answer.
#[utoipa::path(post, path = "/api/crabs/{id}/retry", params(CrabId), responses((status = ACCEPTED)))]
async fn retry(Named(crab): Named) -> Result<Accepted> {
    crab.retry()?;
    Ok((StatusCode::ACCEPTED, Json(json!({"ok": true}))))
}

#[derive(Deserialize, ToSchema)]
struct Switch {
    on: bool,
}

/// Turns focus mode on or off. While it is on, the crab works only on what its owner gave it.
#[utoipa::path(post, path = "/api/crabs/{id}/focus", params(CrabId), request_body = Switch, responses((status = ACCEPTED)))]
async fn set_focus(State(app): State<Shared>, Path(id): Path<String>, Sent(to): Sent<Switch>) -> Result<Accepted> {
    send(&app, &id, Input::Focus { on: to.on }, None).await
}

/// Pauses a crab, or lets it carry on.
#[utoipa::path(post, path = "/api/crabs/{id}/pause", params(CrabId), request_body = Switch, responses((status = ACCEPTED)))]
async fn set_pause(State(app): State<Shared>, Path(id): Path<String>, Sent(to): Sent<Switch>) -> Result<Accepted> {
    send(&app, &id, Input::Pause { on: to.on }, None).await
}

#[derive(Deserialize, ToSchema)]
pub(crate) struct Snapshot {
    /// `data:image/png;base64,...`
    image: String,
}

impl Snapshot {
    pub fn into_input(self) -> Result<Input> {
        let is_png = |base64: &&str| BASE64_STANDARD.decode(base64).is_ok_and(|bytes| bytes.starts_with(b"\x89PNG"));
        let base64 = self.image.strip_prefix("data:image/png;base64,").filter(is_png);
        let base64 = base64.ok_or(Refusal::invalid("`image` must be a PNG, written `data:image/png;base64,...`"))?;
        Ok(Input::Snapshot { image: Image { media_type: "image/png".into(), base64: base64.into() } })
    }
}

/// Gives a crab a picture of its room.
#[utoipa::path(
    post, path = "/api/crabs/{id}/snapshot", params(CrabId), request_body = Snapshot, responses((status = ACCEPTED)),
)]
async fn show_snapshot(
    State(app): State<Shared>,
    Path(id): Path<String>,
    Sent(shot): Sent<Snapshot>,
) -> Result<Accepted> {
    send(&app, &id, shot.into_input()?, None).await
}
