//! The room: the files of `web/`, which are held inside the binary.

use std::{borrow::Cow, fs};

use axum::{
    extract::Request,
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use pagu_protocol::text::{clip, hex};
use sha2::{Digest, Sha256};
use utoipa_axum::routes;

use crate::{
    Routes,
    refusal::{Refusal, Result},
};

/// Nothing from elsewhere, nothing inline, and no string may become markup or script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self' data:; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! web {
    () => {
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../web")
    };
}

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/web.rs"));

/// A debug build prefers the file on disk, so that a reload shows an edit.
fn content(path: &str) -> Option<Cow<'static, [u8]>> {
    let (path, held) = FILES.iter().find(|(known, _)| *known == path)?;
    let edited = cfg!(debug_assertions).then(|| fs::read(format!("{}{path}", web!())).ok()).flatten();
    Some(edited.map_or(Cow::Borrowed(*held), Cow::Owned))
}

/// These are the same in every copy of pagu, and tell nothing of this home.
pub(crate) fn is_own_file(request: &Request) -> bool {
    let path = request.uri().path();
    request.method().is_safe() && (path == "/" || FILES.iter().any(|(known, _)| *known == path))
}

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(room))
}

/// The room.
#[utoipa::path(
    get, path = "/",
    params(("token" = Option<String>, Query, description = "Signs a browser in, and redirects")),
    responses((status = OK, content_type = "text/html"), (status = SEE_OTHER)),
)]
async fn room(headers: HeaderMap) -> Result<Response> {
    // Told of every module at once, the browser need not discover them import by import.
    let modules = FILES.iter().map(|(path, _)| path).filter(|path| path.ends_with(".js"));
    let preload: Vec<_> = modules.map(|path| format!("<{path}>; rel=modulepreload")).collect();
    let page = asset(Method::GET, Uri::from_static("/index.html"), headers).await?;
    Ok(([(header::LINK, preload.join(","))], page).into_response())
}

pub(crate) async fn asset(method: Method, uri: Uri, headers: HeaderMap) -> Result<Response> {
    let path = uri.path();
    let content = content(path).filter(|_| method.is_safe()).ok_or_else(|| {
        Refusal::missing(format!("there is no route {}. /api/openapi.json describes them all", clip(path, 100)))
    })?;
    let tag = format!("\"{}\"", hex(&Sha256::digest(&content)[..12]));
    let is_cached = headers.get(header::IF_NONE_MATCH).is_some_and(|cached| *cached == tag);
    let head = [
        (header::CONTENT_TYPE, mime_guess::from_path(path).first_raw().unwrap_or("text/plain")),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "private, no-cache"),
        (header::ETAG, &tag),
    ];
    Ok(if is_cached { (StatusCode::NOT_MODIFIED, head).into_response() } else { (head, content).into_response() })
}
