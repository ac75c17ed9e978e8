//! One provider's address and key. Every byte to or from a provider passes here, and no error leaves with the key.

use std::{
    error::Error,
    net::IpAddr,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use pagu_config::{Provider, Secret};
use pagu_protocol::{Clock, Usage, text::one_line};
use reqwest::{Client, ClientBuilder, Method, RequestBuilder, Response, Url, header::HeaderValue};
use serde::Serialize;
use serde_json::Value;
use tokio::time::timeout;

use super::failure::{Failure, Meaning};
use crate::{Billed, Failed, ModelError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
pub(super) const MOST_RESPONSE_BYTES: usize = 64 << 20;
const MOST_ERROR_BYTES: usize = 64 << 10;
/// The version that compatible servers speak too. Requests keep to what later versions also accept.
const ANTHROPIC_VERSION: &str = "2023-06-01";

/// A client with pagu's TLS (ring, the system's roots) and the usual proxy variables.
pub fn http_client_builder() -> ClientBuilder {
    // It fails only if a provider is installed already.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but the alternative needs cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().user_agent(concat!("pagu/", env!("CARGO_PKG_VERSION"))).connect_timeout(CONNECT_TIMEOUT)
}

/// Any response has the server's time, an error too.
pub(crate) async fn date_by(request: RequestBuilder) -> reqwest::Result<Option<Timestamp>> {
    let response = request.timeout(CONNECT_TIMEOUT).send().await?;
    Ok(response.headers().get("date").and_then(|date| DateTimeParser::new().parse_timestamp(date).ok()))
}

pub(crate) struct Endpoint {
    pub provider: Provider,
    pub url: Url,
    /// The variable that holds the key, and the key.
    key: Option<(&'static str, Secret)>,
    stall_timeout: Duration,
    clock: Arc<dyn Clock>,
    client: OnceLock<Result<Client, String>>,
    /// A server that has answered before is probably restarting. One that never has is probably not there.
    has_answered: AtomicBool,
}

/// Why a request brought no response to read.
pub(super) enum Rejection {
    /// The provider answered with an error.
    Said(Failure),
    Lost(Failed),
}

impl Endpoint {
    pub fn new(
        provider: Provider,
        url: Url,
        key: Option<(&'static str, Secret)>,
        stall_timeout: Duration,
        clock: Arc<dyn Clock>,
    ) -> Self {
        Self { provider, url, key, stall_timeout, clock, client: OnceLock::new(), has_answered: false.into() }
    }

    pub fn is_on_this_machine(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified())
    }

    /// The URL without its password and query, either of which may be a secret.
    pub fn address(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path().trim_end_matches('/'))
    }

    /// `path` may climb with `..` and bring a query.
    pub(super) fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, ModelError> {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{path}", self.url.path().trim_end_matches('/')));
        if let Some((name, value)) = query.split_once('=') {
            url.query_pairs_mut().append_pair(name, value);
        }
        let mut request = self.client()?.request(method, url);
        if self.provider == Provider::Anthropic {
            request = request.header("anthropic-version", ANTHROPIC_VERSION);
        }
        let Some((variable, key)) = &self.key else { return Ok(request) };
        let (name, value) = match self.provider {
            Provider::Anthropic => ("x-api-key", key.expose().into()),
            Provider::Gemini => ("x-goog-api-key", key.expose().into()),
            _ => ("authorization", format!("Bearer {}", key.expose())),
        };
        let mut value = HeaderValue::try_from(value)
            .map_err(|_| ModelError::Refused(format!("{variable} holds a character that no key has. Copy it again")))?;
        value.set_sensitive(true);
        Ok(request.header(name, value))
    }

    fn client(&self) -> Result<&Client, ModelError> {
        let client = self.client.get_or_init(|| {
            // A redirect would carry the key to wherever it points.
            let mut builder = http_client_builder().redirect(reqwest::redirect::Policy::none());
            if self.url.scheme() == "http" {
                // Reading the system's roots costs more than the rest of a short task.
                builder = builder.tls_certs_only([]);
            }
            if self.is_on_this_machine() {
                builder = builder.no_proxy();
            }
            builder.build().map_err(|error| cause(&error))
        });
        client.as_ref().map_err(|why| ModelError::Unavailable(self.safe(&format!("cannot set up HTTPS: {why}"))))
    }

    pub(super) async fn send(&self, request: RequestBuilder) -> Result<Response, Rejection> {
        let response = match timeout(self.stall_timeout, request.send()).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) if error.is_connect() || error.is_builder() => {
                return Err(Rejection::Lost(self.unreachable(&error).into()));
            }
            lost => {
                let error = lost.ok().and_then(Result::err);
                return Err(Rejection::Lost(unheard(
                    error.map_or_else(|| self.stalled(), |error| self.broken(&cause(&error))),
                )));
            }
        };
        self.has_answered.store(true, Relaxed);
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body = self.body(response, MOST_ERROR_BYTES).await.unwrap_or_default();
        Err(Rejection::Said(Failure::of_response(status, &headers, &String::from_utf8_lossy(&body), self.clock.now())))
    }

    pub(super) async fn chunk(&self, response: &mut Response) -> Result<Option<impl AsRef<[u8]> + use<>>, ModelError> {
        response.chunk().await.map_err(|error| self.broken(&cause(&error)))
    }

    async fn body(&self, mut response: Response, most_bytes: usize) -> Result<Vec<u8>, ModelError> {
        let read = async {
            let mut body = Vec::new();
            while body.len() < most_bytes
                && let Some(chunk) = self.chunk(&mut response).await?
            {
                body.extend_from_slice(chunk.as_ref());
            }
            Ok(body)
        };
        // For the whole body, since a server may keep a connection alive with spaces.
        timeout(self.stall_timeout, read).await.map_err(|_| self.stalled())?
    }

    pub(super) async fn post(&self, path: &str, body: &impl Serialize) -> Result<Value, Failed> {
        self.json(self.request(Method::POST, path)?.json(body)).await
    }

    /// A quick question about the server itself, which costs nothing.
    pub async fn probe(&self, path: &str, body: Option<Value>) -> Result<Value, ModelError> {
        let request = match body {
            Some(body) => self.request(Method::POST, path)?.json(&body),
            None => self.request(Method::GET, path)?,
        };
        self.json(request.timeout(PROBE_TIMEOUT)).await.map_err(|failed| failed.error)
    }

    pub(super) async fn date(&self) -> Result<Option<Timestamp>, ModelError> {
        date_by(self.request(Method::GET, "models")?).await.map_err(|error| self.unreachable(&error))
    }

    async fn json(&self, request: RequestBuilder) -> Result<Value, Failed> {
        let response = self.send(request).await.map_err(|rejection| match rejection {
            Rejection::Said(failure) => self.explain(&failure).into(),
            Rejection::Lost(failed) => failed,
        })?;
        let body = self.body(response, MOST_RESPONSE_BYTES).await.map_err(unheard)?;
        match serde_json::from_slice::<Value>(&body) {
            Ok(reply) if reply["error"].is_null() => Ok(reply),
            Ok(error) => Err(self.explain(&Failure::of_event(&error)).into()),
            Err(_) => Err(unheard(self.broken(&format!("it is not JSON: {}", String::from_utf8_lossy(&body))))),
        }
    }

    pub(super) fn explain(&self, failure: &Failure) -> ModelError {
        let (provider, status) = (self.provider, failure.status);
        let said = format!("{status}: {}", self.safe(&failure.message));
        match failure.meaning() {
            Meaning::Overflow => ModelError::Overflow(format!("the request is too long for the model ({said})")),
            Meaning::Quota => ModelError::Quota(format!(
                "the quota or credit at {} is spent ({said}). Add credit there, or name a `fallback` model",
                self.address()
            )),
            Meaning::Transient => ModelError::Transient {
                message: format!("the {provider} provider is busy or failing ({said})"),
                retry_after: failure.retry_after,
            },
            Meaning::Fault => ModelError::Fault(format!("the {provider} provider is failing ({said})")),
            Meaning::BadKey => ModelError::Refused(match &self.key {
                Some((variable, _)) => format!("{} refused the key ({said}). Check {variable}", self.address()),
                None => format!("{} wants a key ({said}). Set PAGU_API_KEY", self.address()),
            }),
            Meaning::Refused if matches!(status, 300..400 | 404 | 405) => ModelError::Refused(format!(
                "{} has no such model or route ({said}). Check PAGU_MODEL, and PAGU_BASE_URL with its /v1",
                self.address()
            )),
            Meaning::Refused => ModelError::Refused(format!("the {provider} provider refused the request ({said})")),
        }
    }

    pub(super) fn broken(&self, why: &str) -> ModelError {
        ModelError::Fault(format!("the reply from {} broke off: {}", self.address(), self.safe(why)))
    }

    pub(super) fn stall_timeout(&self) -> Duration {
        self.stall_timeout
    }

    pub(super) fn stalled(&self) -> ModelError {
        let (address, limit) = (self.address(), self.stall_timeout);
        let message = format!("{address} made no progress for {limit:?}. If it is just slow, raise `stall_timeout`");
        ModelError::Transient { message, retry_after: None }
    }

    fn unreachable(&self, error: &reqwest::Error) -> ModelError {
        let fix = match self.provider {
            Provider::Ollama => "Start it with `ollama serve`, or check OLLAMA_HOST",
            Provider::Custom => "Start the server, or check PAGU_BASE_URL",
            _ => "Check the network and any proxy",
        };
        let message = format!("cannot reach {}: {}. {fix}", self.address(), self.safe(&cause(error)));
        if self.has_answered.load(Relaxed) {
            ModelError::Transient { message, retry_after: None }
        } else {
            ModelError::Unavailable(message)
        }
    }

    /// Outside text made fit for a log: no key, no terminal controls, one short line.
    fn safe(&self, text: &str) -> String {
        let secrets = [self.key.as_ref().map(|(_, key)| key.expose()), self.url.password(), self.url.query()];
        // A placeholder such as `x`, for a server that wants no key, would blot out letters everywhere.
        let secrets = secrets.into_iter().flatten().filter(|secret| secret.len() > 3);
        let text = secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]"));
        one_line(&text.replace(char::is_control, " "), 400)
    }
}

/// The provider has the request, and may do the work though nobody hears of it.
fn unheard(error: ModelError) -> Failed {
    Failed { error, billed: Billed::AtLeast(Usage::default()) }
}

/// The innermost cause. The outer ones only repeat the URL.
fn cause(error: &reqwest::Error) -> String {
    let innermost = std::iter::successors(error.source(), |error| (*error).source()).last();
    innermost.map_or_else(|| "the request failed".into(), ToString::to_string)
}
