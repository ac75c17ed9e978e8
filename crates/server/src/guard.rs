//! Who may talk to the server, and what a browser may do with its answers.

use std::net::{IpAddr, SocketAddr};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{Html, IntoResponse, Redirect, Response},
};
use pagu_config::Config;
use pagu_protocol::text::{clip, hex};
use sha2::{Digest, Sha256};

use crate::{App, Shared, listener, refusal::Refusal, webhooks::is_signed_delivery};

const YEAR_SECONDS: u32 = 365 * 86_400;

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
    let mut query = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let offered = query.find(|(name, _)| is_page && name == "token").map(|(_, token)| token);
    let is_owner = is_signed_in(app, request.headers());
    if is_owner {
        listener::trust(request);
    }
    let admitted = is_owner || request.uri().path() == "/health" || is_signed_delivery(request);
    match offered {
        Some(token) if same(token.trim(), app.token.expose()) => Some(sign_in(app, request.headers())),
        Some(_) if admitted => Some(Redirect::to("/").into_response()),
        _ if admitted => None,
        _ => Some(ask_for_token(is_page)),
    }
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

fn is_signed_in(app: &App, headers: &HeaderMap) -> bool {
    if let Some(token) = bearer(headers) {
        return same(token, app.token.expose());
    }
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
    let value = Sha256::new().chain_update("pagu cookie ").chain_update(app.token.expose()).finalize();
    format!("pagu-{}={}", app.address.port(), hex(&value))
}

/// The redirect takes the token out of the address bar.
fn sign_in(app: &App, headers: &HeaderMap) -> Response {
    let behind_tls = text(headers, HeaderName::from_static("x-forwarded-proto")) == Some("https");
    let secure = if behind_tls { "; Secure" } else { "" };
    let cookie = format!("{}; Path=/; Max-Age={YEAR_SECONDS}; HttpOnly; SameSite=Lax{secure}", cookie(app));
    ([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response()
}

fn ask_for_token(is_page: bool) -> Response {
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    if is_page {
        let policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; \
                      frame-ancestors 'none'";
        let page = Html(include_str!("sign-in.html"));
        return (StatusCode::UNAUTHORIZED, challenge, [(header::CONTENT_SECURITY_POLICY, policy)], page)
            .into_response();
    }
    let why = "the token is missing or wrong. Send `Authorization: Bearer TOKEN`, with PAGU_TOKEN or the text of the \
               file `token` in pagu's home. In a browser, open the link that pagu prints";
    (challenge, Refusal::new(StatusCode::UNAUTHORIZED, why)).into_response()
}
