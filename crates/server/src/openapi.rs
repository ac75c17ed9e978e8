//! The description of every route, gathered from the routes themselves.

use axum::{Extension, Json, Router};
use serde_json::{Value, json};
use utoipa::PartialSchema;
use utoipa_axum::routes;

use crate::{Routes, Shared, refusal::Refusal};

#[derive(Clone)]
struct Description(std::sync::Arc<Value>);

pub(crate) fn described(routes: Routes) -> Router<Shared> {
    let (router, gathered) = routes.routes(routes!(description)).split_for_parts();
    let mut api = json!(gathered);
    api["info"] = json!({"title": "pagu", "version": env!("CARGO_PKG_VERSION")});
    api["security"] = json!([{"token": []}]);
    api["components"]["securitySchemes"] = json!({"token": {"type": "http", "scheme": "bearer"}});
    api["components"]["schemas"]["Refusal"] = json!(Refusal::schema());
    let refusal = json!({
        "description": "A refusal",
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}},
    });
    let paths = api["paths"].as_object().cloned().unwrap_or_default().into_iter().map(|(path, mut item)| {
        for operation in item.as_object_mut().into_iter().flat_map(|item| item.values_mut()) {
            operation["responses"]["default"] = refusal.clone();
        }
        // The router writes a parameter that spans slashes with a star.
        (path.replace("{*", "{"), item)
    });
    api["paths"] = paths.collect();
    router.layer(Extension(Description(api.into())))
}

/// This document.
#[utoipa::path(get, path = "/api/openapi.json", responses((status = OK, body = Object)))]
async fn description(Extension(Description(api)): Extension<Description>) -> Json<std::sync::Arc<Value>> {
    Json(api)
}
