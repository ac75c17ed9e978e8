//! The description of every route, gathered from the routes themselves. `shapes.txt` fills in each `Object` of theirs.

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
    let shapes = crate::shapes::all();
    for (name, _, schema) in shapes.iter().filter(|(_, sign, _)| sign == "=") {
        let schemas = &mut api["components"]["schemas"];
        match name.split_once('.') {
            Some((name, field)) => schemas[name]["properties"][field] = schema.clone(),
            None => schemas[name] = schema.clone(),
        }
    }
    let refusal = json!({
        "description": "A refusal",
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}},
    });
    let paths = api["paths"].as_object().cloned().unwrap_or_default().into_iter().map(|(path, mut item)| {
        for operation in item.as_object_mut().into_iter().flat_map(|item| item.values_mut()) {
            let handler = operation["operationId"].clone();
            for (_, sign, schema) in shapes.iter().filter(|(name, sign, _)| handler == *name && sign != "=") {
                let bodies = match sign.as_str() {
                    "<-" => vec![&mut operation["requestBody"]],
                    _ => operation["responses"].as_object_mut().into_iter().flat_map(|all| all.values_mut()).collect(),
                };
                let places =
                    bodies.into_iter().filter_map(|body| body.pointer_mut("/content/application~1json/schema"));
                places.for_each(|place| place.clone_from(schema));
            }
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
