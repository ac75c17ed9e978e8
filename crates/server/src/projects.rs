//! A crab's projects, and the library of their reports.

use axum::{
    Json,
    extract::{Path, Query, Request},
};
use pagu_crab::{CitedPage, Match, Project, Revision, Steer};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{CrabId, MAX_JSON_BYTES, Named, Sent, body},
    on_disk,
    refusal::{Refusal, Result},
};

pub(crate) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_projects, add_project))
        .routes(routes!(get_project))
        .routes(routes!(steer_project))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Search {
    /// Words to look for in the cards and in the reports' claims.
    q: Option<String>,
}

#[derive(Deserialize, ToSchema)]
struct NewProject {
    question: String,
    /// Whether to keep the owner up to date on it.
    #[serde(default)]
    watch: bool,
}

#[derive(Default, Deserialize, ToSchema)]
struct Steering {
    #[serde(default)]
    text: Option<String>,
}

#[derive(Serialize)]
struct WholeProject {
    #[serde(flatten)]
    project: Project,
    history: Vec<Revision>,
    sources: Vec<CitedPage>,
}

/// The cards, the latest change first. With `q` the best come first, each with the claims that `matches`.
#[utoipa::path(get, path = "/api/crabs/{id}/projects", params(CrabId, Search), responses((status = OK, body = Vec<Object>)))]
async fn list_projects(Named(crab): Named, Query(Search { q }): Query<Search>) -> Result<Json<Vec<Match>>> {
    on_disk(move || match q.filter(|words| !words.trim().is_empty()) {
        Some(words) => Ok(Json(crab.projects().search(&words)?)),
        None => Ok(Json(crab.projects().list()?.into_iter().map(Into::into).collect())),
    })
    .await
}

/// Has the crab research a question at once, with or without a model. The same question again is the same project.
#[utoipa::path(
    post, path = "/api/crabs/{id}/projects", params(CrabId), request_body = NewProject,
    responses((status = OK, body = Object)),
)]
async fn add_project(Named(crab): Named, Sent(new): Sent<NewProject>) -> Result<Json<Project>> {
    on_disk(move || match crab.projects().add(&new.question)? {
        project if new.watch => Ok(Json(crab.projects().steer(&project.id, Steer::Watch, "")?.0)),
        project => Ok(Json(project)),
    })
    .await
}

/// A card, with its report's `history`, newest first, and the pages that are reread as its `sources`.
#[utoipa::path(
    get, path = "/api/crabs/{id}/projects/{project}", params(CrabId, ("project" = String, Path)),
    responses((status = OK, body = Object)),
)]
async fn get_project(Named(crab): Named, Path((_, id)): Path<(String, String)>) -> Result<Json<WholeProject>> {
    on_disk(move || {
        let projects = crab.projects();
        Ok(Json(WholeProject {
            project: projects.get(&id)?,
            history: projects.history(&id)?,
            sources: projects.sources(&id)?,
        }))
    })
    .await
}

/// `action` is `deeper`, `tell`, `watch` or `unwatch`, which take a `text`, or `more`, `drop`, `resume` or `recheck`.
#[utoipa::path(
    post, path = "/api/crabs/{id}/projects/{project}/{action}",
    params(CrabId, ("project" = String, Path), ("action" = String, Path)), request_body = Option<Steering>,
    responses((status = OK, body = Object)),
)]
async fn steer_project(
    Named(crab): Named,
    Path((_, id, action)): Path<(String, String, Steer)>,
    request: Request,
) -> Result<Json<Project>> {
    let Steering { text } = match body(request, MAX_JSON_BYTES).await? {
        sent if sent.is_empty() => Steering::default(),
        sent => serde_json::from_slice::<Option<_>>(&sent).map_err(Refusal::invalid)?.unwrap_or_default(),
    };
    on_disk(move || Ok(Json(crab.projects().steer(&id, action, &text.unwrap_or_default())?.0))).await
}
