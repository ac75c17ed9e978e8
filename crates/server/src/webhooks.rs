//! Managing webhooks, and taking incoming posts.

use axum::{
    Json,
    extract::{Path, Request, State},
    http::{Method, StatusCode},
};
use pagu_channels::{Connections, NewWebhook, Post};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa_axum::routes;

use crate::{
    Routes, Shared,
    extract::{CrabId, Named, Sent, body},
    guard, on_disk,
    refusal::{Refusal, Result},
};

const MOST_POST_BYTES: usize = 1 << 20;

pub(crate) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_webhooks, add_webhook))
        .routes(routes!(remove_webhook))
        .routes(routes!(resume_webhook))
        .routes(routes!(wake))
}

/// Such a request brings a signature in place of the token, and [`wake`] checks it.
pub(crate) fn is_signed_delivery(request: &Request) -> bool {
    let parts: Vec<_> = request.uri().path().split('/').collect();
    request.method() == Method::POST
        && matches!(parts[..], ["", "hooks", crab, name] if !crab.is_empty() && !name.is_empty())
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
struct WebhookName {
    /// The crab's id.
    id: String,
    /// The webhook's name.
    name: String,
}

/// A crab's webhooks, without their secrets.
#[utoipa::path(get, path = "/api/crabs/{id}/webhooks", params(CrabId), responses((status = OK, body = Vec<Object>)))]
async fn list_webhooks(Named(crab): Named) -> Result<Json<Vec<Value>>> {
    Ok(Json(Connections::look(crab)?.webhooks()?))
}

/// Adds a webhook. Only this answer shows its secret.
#[utoipa::path(
    post, path = "/api/crabs/{id}/webhooks", params(CrabId), request_body = NewWebhook,
    responses((status = CREATED, body = Object)),
)]
async fn add_webhook(Named(crab): Named, Sent(new): Sent<NewWebhook>) -> Result<(StatusCode, Json<Value>)> {
    on_disk(move || Ok((StatusCode::CREATED, Json(Connections::open(crab)?.add_webhook(new)?)))).await
}

/// Removes a webhook.
#[utoipa::path(
    delete, path = "/api/crabs/{id}/webhooks/{name}", params(WebhookName), responses((status = NO_CONTENT)),
)]
async fn remove_webhook(Named(crab): Named, Path(path): Path<WebhookName>) -> Result<StatusCode> {
    on_disk(move || Ok(Connections::look(crab)?.remove_webhook(&path.name)?)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Lets a paused or stopped webhook work again, from now on.
#[utoipa::path(
    post, path = "/api/crabs/{id}/webhooks/{name}/resume", params(WebhookName), responses((status = NO_CONTENT)),
)]
async fn resume_webhook(Named(crab): Named, Path(path): Path<WebhookName>) -> Result<StatusCode> {
    on_disk(move || Ok(Connections::look(crab)?.pause_webhook(&path.name, false)?)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Wakes a crab with a post. A signature of Standard Webhooks or GitHub, or the secret itself, stands in for the token.
#[utoipa::path(
    post, path = "/hooks/{id}/{name}", params(WebhookName), security(()), request_body = String,
    responses((status = ACCEPTED, body = Object)),
)]
async fn wake(
    State(app): State<Shared>,
    Path(WebhookName { id, name }): Path<WebhookName>,
    request: Request,
) -> Result<(StatusCode, Json<Value>)> {
    let headers = request.headers().clone();
    let post = body(request, MOST_POST_BYTES).await?;
    on_disk(move || {
        // One answer for every fault, so that a stranger cannot learn which crabs and webhooks there are.
        let unsigned = || {
            let why = "no incoming webhook here has that signature. Check the address and the secret. Sign as GitHub does \
                       (`X-Hub-Signature-256`) or as Standard Webhooks do (`webhook-signature`, within 5 minutes), or send \
                       the secret as `X-Gitlab-Token` or `Authorization: Bearer SECRET`";
            Refusal::new(StatusCode::UNAUTHORIZED, why)
        };
        let is_owner = guard::bears_token(&headers, &app.token);
        let crab = app.driver.crab(&id).map_err(|_| unsigned())?;
        match Connections::look(crab).map_err(|_| unsigned())?.take_post(&name, &headers, &post, is_owner) {
            Ok(Post::Unsigned) => Err(unsigned()),
            Ok(Post::Paused) => Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "this webhook is paused. Post again later")),
            Ok(post) => Ok((StatusCode::ACCEPTED, Json(json!({"duplicate": matches!(post, Post::Duplicate)})))),
            Err(error @ pagu_crab::Error::Invalid(_)) => Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, error)),
            Err(error) => Err(error.into()),
        }
    })
    .await
}
