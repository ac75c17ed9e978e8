//! Has a crab's worker answer every request that may change the crab, whatever its route.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    body::to_bytes,
    extract::{FromRequestParts, MatchedPath, RawPathParams, Request, State},
    http::StatusCode,
    middleware::Next,
    response::{IntoResponse, Response},
};
use pagu_config::Secret;
use pagu_crab::{Error, Result};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::Front;
use crate::{
    head::{Head, id_of},
    mail::{Forwarded, Letter, Mailbox, Reply},
};

/// The routes that belong to a crab, each with the most MiB that any route below it takes.
const OWNED: [(&str, usize); 2] = [("/api/crabs/{id}", 32), (HOOKS, 1)];
const HOOKS: &str = "/hooks/{id}";
/// It only posts an input, which is acknowledged without waiting for a worker.
const MESSAGES: &str = "/api/crabs/{id}/messages";
const LOOK_EVERY: Duration = Duration::from_millis(50);

pub(super) async fn changes(
    State((front, token)): State<(Arc<Front>, Secret)>,
    route: MatchedPath,
    request: Request,
    next: Next,
) -> Response {
    let route = route.as_str();
    let owned = OWNED.iter().find(|(start, _)| route.starts_with(start));
    let Some(&(start, most_mib)) = owned.filter(|_| !request.method().is_safe() && route != MESSAGES) else {
        return next.run(request).await;
    };
    let (mut parts, body) = request.into_parts();
    let params = RawPathParams::from_request_parts(&mut parts, &()).await.ok();
    let id = params.iter().flatten().find(|(name, _)| *name == "id").map(|(_, id)| id.to_owned());
    let id = match front.find(&id.unwrap_or_default()).await {
        Ok(id) => id,
        // That route does not tell a stranger which crabs there are.
        Err(Error::NoSuchCrab(_)) if start == HOOKS => return next.run(Request::from_parts(parts, body)).await,
        Err(error) => return refusal(&error),
    };
    let Ok(body) = to_bytes(body, most_mib << 20).await else {
        let why = format!("the body is over the limit of {most_mib} MiB for this route, or did not arrive whole");
        return (StatusCode::PAYLOAD_TOO_LARGE, Json(json!({"error": why}))).into_response();
    };
    let by_stranger = start == HOOKS && !pagu_server::bears_token(&parts.headers, &token);
    let letter = Letter::Request(Forwarded::new(&parts, body.into(), by_stranger));
    front.ask(&id, &letter).await.map_or_else(|error| refusal(&error), Reply::into_response)
}

impl Front {
    async fn find(&self, name: &str) -> Result<String> {
        let id = id_of(name)?;
        Head::fetch(&self.node.store, &id).await.map(|_| id)
    }

    /// Waits long enough for the crab to go to another worker.
    async fn ask(&self, id: &str, letter: &Letter) -> Result<Reply> {
        let (name, patience) = (self.post(id, letter).await?, self.node.temporal.lease * 3);
        let answered = async {
            loop {
                sleep(LOOK_EVERY).await;
                if let Some(Some(reply)) = Head::fetch(&self.node.store, id).await?.0.delivered.remove(&name) {
                    return Ok(reply);
                }
            }
        };
        let reply = timeout(patience, answered).await.unwrap_or_else(|_| {
            Err(Error::Unreachable(format!(
                "no worker answered for {id} in {} s, so the request was withdrawn. Check that a `pagu worker` runs, \
                 and look whether the change was made before you try again",
                patience.as_secs()
            )))
        });
        let _ = Mailbox::of(&self.node.store, id).take_out(vec![name]).await;
        reply
    }
}

fn refusal(error: &Error) -> Response {
    let status =
        if matches!(error, Error::NoSuchCrab(_)) { StatusCode::NOT_FOUND } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(json!({"error": error.to_string()}))).into_response()
}
