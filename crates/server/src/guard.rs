//! Who may talk to the server, and what a browser may do with its answers.

use std::{
    borrow::Cow,
    net::{IpAddr, SocketAddr},
};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{Html, IntoResponse, Redirect, Response},
};
use pagu_config::{Config, Secret};
use pagu_protocol::text::{clip, hex};
use sha2::{Digest, Sha256};

use crate::{App, Shared, listener, page, refusal::Refusal, webhooks::is_signed_delivery};

const YEAR_SECONDS: u32 = 365 * 86_400;
/// A header, or a parameter where a browser can send none: for a picture, a download or a WebSocket.
const PAGE_KEY: &str = "page-key";

/// Every response has these, unless its handler set its own.
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", "default-src 'none'; frame-ancestors 'none'; sandbox"),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    // A page on another port of this machine is "the same site", and its requests carry the cookie.
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub(crate) async fn admit(State(app): State<Shared>, request: Request, next: Next) -> Response {
    answer(turn_away(&app, &request), request, next).await
}

pub(crate) async fn answer(refusal: Option<Response>, request: Request, next: Next) -> Response {
    let mut response = match refusal {
        Some(response) => response,
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// The answer to a request that goes no further.
fn turn_away(app: &App, request: &Request) -> Option<Response> {
    if let Err(why) = check_names(&app.config, app.address, request.headers()) {
        return Some(Refusal::new(StatusCode::FORBIDDEN, why).into_response());
    }
    let is_page = request.uri().path() == "/" && request.method() == Method::GET;
    let is_owner = is_signed_in(app, request);
    if is_owner {
        listener::trust(request);
    }
    let admitted = is_owner
        || request.uri().path() == "/health"
        || is_signed_delivery(request)
        || page::is_own_file(request) && has_cookie(app, request.headers());
    match parameter(request, "token").filter(|_| is_page) {
        Some(token) if same(token.trim(), app.token.expose()) => Some(sign_in(app, request.headers())),
        Some(token) => Some(sign_in_page(!token.is_empty())),
        None if admitted => None,
        None if is_page => Some(sign_in_page(false)),
        None => Some(ask_for_token()),
    }
}

fn parameter<'a>(request: &'a Request, wanted: &str) -> Option<Cow<'a, str>> {
    let mut query = url::form_urlencoded::parse(request.uri().query()?.as_bytes());
    query.find(|(name, _)| name == wanted).map(|(_, value)| value)
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// A foreign `Host` is a name that someone pointed at this machine; a foreign `Origin` is someone else's page.
pub(crate) fn check_names(config: &Config, address: SocketAddr, headers: &HeaderMap) -> Result<(), String> {
    let host = text(headers, header::HOST).unwrap_or_default();
    let listed = |name: &str| config.server.server_names.iter().any(|listed| listed.eq_ignore_ascii_case(name));
    let is_own = |name: &str| match name.trim_matches(['[', ']']).parse::<IpAddr>() {
        // Nobody else can serve a page from a bare address of this machine.
        Ok(ip) => ip.is_loopback() || ip == address.ip() || address.ip().is_unspecified(),
        Err(_) => ["localhost", &config.server.host].iter().any(|own| own.eq_ignore_ascii_case(name)),
    };
    // The port is not compared, because a tunnel or a container changes it.
    let authority = host.parse::<Authority>().ok().filter(|_| !host.contains('@'));
    if !listed(host) && !authority.is_some_and(|authority| is_own(authority.host()) || listed(authority.host())) {
        return Err(format!(
            "this server is not `{}`. If that name is yours, add it to the setting `server_names`",
            clip(host, 100)
        ));
    }
    let Some(origin) = text(headers, header::ORIGIN) else { return Ok(()) };
    match origin.split_once("://") {
        Some(("http" | "https", from)) if from.eq_ignore_ascii_case(host) || listed(from) => Ok(()),
        _ => Err(format!("a page at `{}` may not call this server. Only its own room may", clip(origin, 100))),
    }
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub fn bears_token(headers: &HeaderMap, token: &Secret) -> bool {
    bearer(headers).is_some_and(|given| same(given, token.expose()))
}

/// Browsers send a cookie to every port of a host, so it opens only the page's own files. The rest also takes the
/// page's key, which the browser keeps for this one port.
fn is_signed_in(app: &App, request: &Request) -> bool {
    let headers = request.headers();
    if let Some(token) = bearer(headers) {
        return same(token, app.token.expose());
    }
    let key = text(headers, HeaderName::from_static(PAGE_KEY)).map(Cow::from).or_else(|| parameter(request, PAGE_KEY));
    key.is_some_and(|key| same(&*key, &derived(app, "page key"))) && has_cookie(app, headers)
}

fn has_cookie(app: &App, headers: &HeaderMap) -> bool {
    let ours = cookie(app);
    let lines = headers.get_all(header::COOKIE).iter();
    lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';')).any(|given| same(given.trim_ascii(), &ours))
}

/// Comparing digests takes a time that says nothing about the secret.
pub(crate) fn same(given: impl AsRef<[u8]>, secret: &str) -> bool {
    Sha256::digest(given) == Sha256::digest(secret)
}

/// Browsers share cookies between ports, so the name keeps two servers on one machine apart.
fn cookie(app: &App) -> String {
    format!("pagu-{}={}", app.address.port(), derived(app, "cookie"))
}

/// A secret from which neither the token nor another of these follows.
fn derived(app: &App, purpose: &str) -> String {
    hex(&Sha256::digest(format!("pagu {purpose} {}", app.token.expose())))
}

/// The redirect takes the token out of the address bar, and the page takes its key out.
fn sign_in(app: &App, headers: &HeaderMap) -> Response {
    let behind_tls = text(headers, HeaderName::from_static("x-forwarded-proto")) == Some("https");
    let secure = if behind_tls { "; Secure" } else { "" };
    let cookie = format!("{}; Path=/; Max-Age={YEAR_SECONDS}; HttpOnly; SameSite=Lax{secure}", cookie(app));
    let page = Redirect::to(&format!("/?{PAGE_KEY}={}", derived(app, "page key")));
    ([(header::SET_COOKIE, cookie)], page).into_response()
}

fn sign_in_page(was_wrong: bool) -> Response {
    let policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; \
                  frame-ancestors 'none'";
    let page = include_str!("sign-in.html");
    let page = Html(if was_wrong { page.replace(" hidden>", ">") } else { page.into() });
    let head = [(header::WWW_AUTHENTICATE, "Bearer"), (header::CONTENT_SECURITY_POLICY, policy)];
    (StatusCode::UNAUTHORIZED, head, page).into_response()
}

fn ask_for_token() -> Response {
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    let why = "the token is missing or wrong. Send `Authorization: Bearer TOKEN`, with PAGU_TOKEN or the text of the \
               file `token` in pagu's home. In a browser, open the link that pagu prints";
    (challenge, Refusal::new(StatusCode::UNAUTHORIZED, why)).into_response()
}
