//! What waits in the store for a crab's worker. Only the worker may change a crab, so all changes come this way.

use axum::{
    Router,
    body::{Body, to_bytes},
    http::{HeaderName, Request, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use jiff::{SignedDuration, Timestamp};
use pagu_config::Secret;
use pagu_crab::{Error, Result};
use pagu_protocol::Input;
use serde::{Deserialize, Serialize};
use tower_service::Service;

use crate::{random_name, store::Store};

/// A reply travels in the crab's head.
const MOST_REPLY_BYTES: usize = 1 << 20;
/// The front takes its own letter out when it has the reply, unless it has died.
const REPLY_KEPT: SignedDuration = SignedDuration::from_mins(10);
/// The front's guard has dealt with these.
const NOT_FORWARDED: [HeaderName; 3] = [header::COOKIE, header::HOST, header::ORIGIN];

#[derive(Serialize, Deserialize)]
pub(crate) enum Letter {
    Input { input: Input, key: Option<String> },
    Request(Forwarded),
}

/// A request to any route, which the worker answers with the same routes as a single machine.
#[derive(Serialize, Deserialize)]
pub(crate) struct Forwarded {
    pub method: String,
    target: String,
    headers: Vec<(String, String)>,
    /// A post to a webhook that lacks the token, and must prove itself to the worker.
    #[serde(default)]
    by_stranger: bool,
    /// Follows the letter's line of JSON.
    #[serde(skip)]
    body: Vec<u8>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reply {
    status: u16,
    kind: Option<String>,
    body: String,
}

pub(crate) struct Mailbox<'a> {
    store: &'a Store,
    folder: String,
}

impl<'a> Mailbox<'a> {
    pub fn of(store: &'a Store, id: &str) -> Self {
        Self { store, folder: format!("mail/{id}") }
    }

    /// Returns the letter's name, which sorts by time.
    pub async fn post(&self, letter: &Letter) -> Result<String> {
        let name = format!("{}-{}", Timestamp::now().as_microsecond(), random_name());
        let mut bytes = serde_json::to_vec(letter)?;
        bytes.push(b'\n');
        if let Letter::Request(request) = letter {
            bytes.extend(&request.body);
        }
        self.store.put(&format!("{}/{name}", self.folder), bytes).await.map(|()| name)
    }

    /// Oldest first.
    pub async fn names(&self) -> Result<Vec<String>> {
        self.store.names(&self.folder).await
    }

    /// `None` if it has been taken out. An input without a key gets the letter's name for one.
    pub async fn open(&self, name: &str) -> Result<Option<Letter>> {
        let Some(bytes) = self.store.get(&format!("{}/{name}", self.folder)).await? else { return Ok(None) };
        let mut parts = bytes.splitn(2, |byte| *byte == b'\n');
        Ok(Some(match serde_json::from_slice(parts.next().unwrap_or_default())? {
            Letter::Input { input, key } => {
                Letter::Input { input, key: key.filter(|key| !key.is_empty()).or_else(|| Some(name.into())) }
            }
            Letter::Request(request) => {
                Letter::Request(Forwarded { body: parts.next().unwrap_or_default().into(), ..request })
            }
        }))
    }

    pub async fn take_out(&self, names: Vec<String>) -> Result<()> {
        self.store.delete_in(&self.folder, names).await
    }
}

pub(crate) fn is_abandoned(name: &str) -> bool {
    let posted = name.split('-').next().and_then(|time| Timestamp::from_microsecond(time.parse().ok()?).ok());
    posted.is_none_or(|posted| Timestamp::now().duration_since(posted) > REPLY_KEPT)
}

impl Forwarded {
    pub fn new(request: &Parts, body: Vec<u8>, by_stranger: bool) -> Self {
        let headers = request.headers.iter().filter(|(name, _)| !NOT_FORWARDED.contains(name));
        // The store is no place for the token. A stranger's header may hold the webhook's secret.
        let headers = headers.filter(|(name, _)| by_stranger || *name != header::AUTHORIZATION);
        let headers = headers.filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())));
        let target = request.uri.path_and_query().map(ToString::to_string).unwrap_or_default();
        Self { method: request.method.to_string(), target, headers: headers.collect(), by_stranger, body }
    }

    pub async fn answer(self, mut routes: Router, token: &Secret) -> Result<Reply> {
        let request =
            Request::builder().method(self.method.as_str()).uri(self.target).header(header::HOST, "localhost");
        let own =
            (!self.by_stranger).then(|| (header::AUTHORIZATION.to_string(), format!("Bearer {}", token.expose())));
        let request =
            self.headers.into_iter().chain(own).fold(request, |request, (name, value)| request.header(name, value));
        let request = request.body(Body::from(self.body)).map_err(|error| Error::Invalid(error.to_string()))?;
        let Ok(response) = routes.call(request).await;
        let (head, body) = response.into_parts();
        let body = match to_bytes(body, MOST_REPLY_BYTES).await {
            Ok(body) => String::from_utf8_lossy(&body).into_owned(),
            Err(_) => r#"{"error":"it was carried out, but in a cluster an answer is at most 1 MiB"}"#.into(),
        };
        let kind = head.headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).map(Into::into);
        Ok(Reply { status: head.status.as_u16(), kind, body })
    }
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::BAD_GATEWAY);
        (status, self.kind.map(|kind| [(header::CONTENT_TYPE, kind)]), self.body).into_response()
    }
}
