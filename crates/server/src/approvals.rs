//! The calls that wait for the owner's yes.

use axum::{Json, extract::Path};
use pagu_crab::{Approval, Decided, Decision, Waiting};
use serde::Deserialize;
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{CrabId, Named},
    refusal::Result,
};

pub(crate) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_approvals))
        .routes(routes!(answer_approval))
        .routes(routes!(list_waiting))
        .routes(routes!(decide_waiting))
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

/// All that waits for the owner's yes: calls, proposals and jobs.
#[utoipa::path(get, path = "/api/crabs/{id}/waiting", params(CrabId), responses((status = OK, body = Vec<Object>)))]
async fn list_waiting(Named(crab): Named) -> Result<Json<Vec<Waiting>>> {
    Ok(Json(crab.waiting()?))
}

/// Decides any of them: `accept`, `dismiss` or `defer`.
#[utoipa::path(
    post, path = "/api/crabs/{id}/waiting/{what}/{decision}",
    params(CrabId, ("what" = String, Path), ("decision" = String, Path)), responses((status = OK, body = Object)),
)]
async fn decide_waiting(
    Named(crab): Named,
    Path((_, what, decision)): Path<(String, String, Decision)>,
) -> Result<Json<Decided>> {
    Ok(Json(crab.decide(&what, decision)?))
}
