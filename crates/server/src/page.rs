//! The room: the files of `web/`, which a release build holds inside the binary.

use axum::{
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use pagu_protocol::text::clip;
use utoipa_axum::routes;

use crate::{
    Routes,
    refusal::{Refusal, Result},
    token::hex,
};

/// Nothing from elsewhere, nothing inline, and no string may become markup or script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self' data:; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

#[derive(rust_embed::Embed)]
#[folder = "../../web"]
struct Web;

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(room))
}

/// The room.
#[utoipa::path(
    get, path = "/",
    params(("token" = Option<String>, Query, description = "Signs a browser in with a cookie, and redirects")),
    responses((status = OK, content_type = "text/html"), (status = SEE_OTHER)),
)]
async fn room(headers: HeaderMap) -> Result<Response> {
    asset(Method::GET, Uri::from_static("/index.html"), headers).await
}

pub(crate) async fn asset(method: Method, uri: Uri, headers: HeaderMap) -> Result<Response> {
    let path = uri.path().trim_start_matches('/');
    let file = Web::get(path).filter(|_| method.is_safe() && !path.contains("..")).ok_or_else(|| {
        Refusal::missing(format!("there is no route /{}. /api/openapi.json describes them all", clip(path, 100)))
    })?;
    let tag = format!("\"{}\"", hex(&file.metadata.sha256_hash()[..12]));
    let is_cached = headers.get(header::IF_NONE_MATCH).is_some_and(|cached| *cached == tag);
    let head = [
        (header::CONTENT_TYPE, file.metadata.mimetype()),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "private, no-cache"),
        (header::ETAG, &tag),
    ];
    Ok(if is_cached {
        (StatusCode::NOT_MODIFIED, head).into_response()
    } else {
        (head, file.data.clone()).into_response()
    })
}
