//! The calls that wait for the owner's yes.

use axum::{Json, extract::Path};
use pagu_crab::Approval;
use serde::Deserialize;
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{CrabId, Named},
    refusal::Result,
};

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(list_approvals)).routes(routes!(answer_approval))
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Approve,
    Refuse,
}

/// The latest 200 requests, newest first. `state` is `pending`, `approved`, `refused` or `expired`.
#[utoipa::path(get, path = "/api/crabs/{id}/approvals", params(CrabId), responses((status = OK, body = Vec<Object>)))]
async fn list_approvals(Named(crab): Named) -> Result<Json<Vec<Approval>>> {
    Ok(Json(crab.approvals().list()?))
}

/// Answers a request: `approve` has the call made once, `refuse` drops it.
#[utoipa::path(
    post, path = "/api/crabs/{id}/approvals/{approval}/{answer}",
    params(CrabId, ("approval" = String, Path), ("answer" = String, Path)), responses((status = OK, body = Object)),
)]
async fn answer_approval(
    Named(crab): Named,
    Path((_, approval, answer)): Path<(String, String, Answer)>,
) -> Result<Json<Approval>> {
    Ok(Json(crab.approvals().answer(&approval, answer == Answer::Approve)?))
}
