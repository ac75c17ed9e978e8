//! A crab's work sessions, standing orders, briefs and proposals.

use axum::{
    Json,
    extract::{Path, Query},
    http::StatusCode,
};
use pagu_crab::{BriefKind, Closing, Decision, Job, Proposal, QueuedTask, Session, SessionStatus};
use pagu_protocol::{Clock, Input, SystemClock};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{CrabId, Named, Sent},
    refusal::Result,
};

const SESSIONS_LISTED: u32 = 50;

pub(crate) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_sessions))
        .routes(routes!(note_progress))
        .routes(routes!(close_session))
        .routes(routes!(queue_task))
        .routes(routes!(drop_task))
        .routes(routes!(get_orders, set_orders))
        .routes(routes!(get_brief, schedule_brief))
        .routes(routes!(list_proposals))
        .routes(routes!(decide))
}

#[derive(Deserialize, ToSchema)]
struct Words {
    text: String,
}

/// The queued tasks and the latest 50 sessions, newest first, each with its `summary` and `report`.
#[utoipa::path(get, path = "/api/crabs/{id}/sessions", params(CrabId), responses((status = OK, body = Object)))]
async fn list_sessions(Named(crab): Named) -> Result<Json<Value>> {
    let listed = |session: Session| {
        let mut listed = json!(session);
        listed["summary"] = session.summary().into();
        listed["report"] = session.to_markdown(&SystemClock.zone()).into();
        listed
    };
    let sessions: Vec<_> = crab.sessions().list(SESSIONS_LISTED)?.into_iter().map(listed).collect();
    Ok(Json(json!({"queued": crab.sessions().queued_tasks()?, "sessions": sessions})))
}

/// Adds a line to the open session's progress.
#[utoipa::path(
    post, path = "/api/crabs/{id}/sessions/progress", params(CrabId), request_body = Words,
    responses((status = OK, body = Object)),
)]
async fn note_progress(Named(crab): Named, Sent(words): Sent<Words>) -> Result<Json<Session>> {
    Ok(Json(crab.sessions().note_progress(Some(&words.text), None)?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Which {
    /// Such as `S-007`. If another session is the open one, nothing is closed.
    session: Option<String>,
}

/// Closes the open session: `{status?: "completed" | "partial" | "blocked" | "cancelled", lessons?}`. Cancelling also
/// stops the work on it.
#[utoipa::path(
    post, path = "/api/crabs/{id}/sessions/close", params(CrabId, Which), request_body = Object,
    responses((status = OK, body = Object)),
)]
async fn close_session(
    Named(crab): Named,
    Query(which): Query<Which>,
    Sent(closing): Sent<Closing>,
) -> Result<Json<Session>> {
    let stops = closing.status == SessionStatus::Cancelled && crab.sessions().is_at_work()?;
    let closed = crab.sessions().close_named(which.session.as_deref(), closing)?;
    if stops {
        crab.inbox().send(Input::Stop, None)?;
        crab.journal().ring();
    }
    Ok(Json(closed))
}

#[derive(Serialize, ToSchema)]
struct Orders {
    /// All of `OPERATOR.md`.
    text: String,
    /// The same without its comments, as the crab is given it.
    orders: String,
}

/// A crab's standing orders.
#[utoipa::path(get, path = "/api/crabs/{id}/orders", params(CrabId), responses((status = OK, body = Orders)))]
async fn get_orders(Named(crab): Named) -> Result<Json<Orders>> {
    let (text, orders) = crab.standing_orders()?;
    Ok(Json(Orders { text, orders }))
}

#[derive(Deserialize, ToSchema)]
struct NewOrders {
    text: String,
    /// The `text` that was edited. If the file has changed since, nothing is saved.
    old: Option<String>,
}

/// Replaces a crab's standing orders.
#[utoipa::path(
    put, path = "/api/crabs/{id}/orders", params(CrabId), request_body = NewOrders, responses((status = OK, body = Orders)),
)]
async fn set_orders(Named(crab): Named, Sent(new): Sent<NewOrders>) -> Result<Json<Orders>> {
    crab.set_standing_orders(&new.text, new.old.as_deref())?;
    get_orders(Named(crab)).await
}

/// Queues a task, which opens a session as soon as no other is open.
#[utoipa::path(
    post, path = "/api/crabs/{id}/tasks", params(CrabId), request_body = Words,
    responses((status = CREATED, body = Object)),
)]
async fn queue_task(Named(crab): Named, Sent(words): Sent<Words>) -> Result<(StatusCode, Json<QueuedTask>)> {
    Ok((StatusCode::CREATED, Json(crab.sessions().queue_task(&words.text)?)))
}

/// Takes a task out of the queue.
#[utoipa::path(
    delete, path = "/api/crabs/{id}/tasks/{number}", params(CrabId, ("number" = u32, Path)),
    responses((status = NO_CONTENT)),
)]
async fn drop_task(Named(crab): Named, Path((_, number)): Path<(String, u32)>) -> Result<StatusCode> {
    crab.sessions().drop_task(number)?;
    Ok(StatusCode::NO_CONTENT)
}

/// A brief: `now`, `morning`, `evening` or `weekly`.
#[utoipa::path(
    get, path = "/api/crabs/{id}/briefs/{kind}", params(CrabId, ("kind" = String, Path)),
    responses((status = OK, body = Words)),
)]
async fn get_brief(Named(crab): Named, Path((_, kind)): Path<(String, BriefKind)>) -> Result<Json<Value>> {
    Ok(Json(json!({"text": crab.briefs().write(kind)?})))
}

#[derive(Deserialize, ToSchema)]
struct When {
    /// Without it, the brief's usual time.
    schedule: Option<String>,
}

/// Makes a brief the job `KIND-brief`.
#[utoipa::path(
    post, path = "/api/crabs/{id}/briefs/{kind}", params(CrabId, ("kind" = String, Path)), request_body = When,
    responses((status = OK, body = Object)),
)]
async fn schedule_brief(
    Named(crab): Named,
    Path((_, kind)): Path<(String, BriefKind)>,
    Sent(when): Sent<When>,
) -> Result<Json<Job>> {
    Ok(Json(crab.briefs().schedule(kind, when.schedule.as_deref())?))
}

/// A crab's proposals, newest first.
#[utoipa::path(get, path = "/api/crabs/{id}/proposals", params(CrabId), responses((status = OK, body = Vec<Object>)))]
async fn list_proposals(Named(crab): Named) -> Result<Json<Vec<Proposal>>> {
    Ok(Json(crab.proposals().list()?))
}

/// Decides a proposal: `accept` applies it, `defer` brings it back in a week, `dismiss` is for good.
#[utoipa::path(
    post, path = "/api/crabs/{id}/proposals/{proposal}/{decision}",
    params(CrabId, ("proposal" = String, Path), ("decision" = String, Path)), responses((status = OK, body = Object)),
)]
async fn decide(
    Named(crab): Named,
    Path((_, proposal, decision)): Path<(String, String, Decision)>,
) -> Result<Json<Proposal>> {
    Ok(Json(crab.proposals().decide(&proposal, decision)?))
}
