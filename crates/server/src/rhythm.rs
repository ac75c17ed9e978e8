//! A crab's jobs, workflows, heartbeat and monitors.

use axum::{
    Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use pagu_crab::{
    Action, Author, Crab, Heartbeat, Job, JobEdit, Monitor, NewJob, NewMonitor, Run, Schedule, Trial, Workflow,
    time_zone,
};
use pagu_protocol::{Clock, SystemClock};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    Routes, Shared,
    extract::{CrabId, Named, Sent},
    refusal::Result,
};

const MAX_RUNS: u32 = 200;

pub(crate) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_jobs, add_job))
        .routes(routes!(edit_job, remove_job))
        .routes(routes!(read_time))
        .routes(routes!(order_job))
        .routes(routes!(list_runs, start_run))
        .routes(routes!(list_workflows, save_workflow))
        .routes(routes!(remove_workflow))
        .routes(routes!(get_heartbeat, set_heartbeat))
        .routes(routes!(list_monitors, save_monitor))
        .routes(routes!(remove_monitor))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Name {
    /// Of the job, workflow or monitor.
    name: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Rehearsal {
    /// Runs only the tools that change nothing, and answers with `{ok, output, calls}`.
    dry_run: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Place {
    /// The one that is edited or renamed, or empty for a new one. With this, no other is overwritten.
    replaces: Option<String>,
}

#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    job: Job,
    /// The schedule in words.
    words: String,
    /// The action in words.
    does: String,
    last: Option<Run>,
}

/// A crab's jobs, each with its latest run.
#[utoipa::path(get, path = "/api/crabs/{id}/jobs", params(CrabId), responses((status = OK, body = Vec<Object>)))]
async fn list_jobs(Named(crab): Named) -> Result<Json<Vec<Listed>>> {
    let listed = |job: Job| {
        let last = crab.job_runs().list(Some(&job.id), 1)?.pop();
        Ok(Listed { last, words: crab.jobs().words(&job), does: job.action.to_string(), job })
    };
    crab.jobs().list()?.into_iter().map(listed).collect::<Result<_>>().map(Json)
}

/// Adds a job: `{schedule, action, id?, zone?, tell?, model?, expect?}`.
///
/// An action is `{type: "remind" | "prompt" | "claude", text}`, `{type: "tool", tool, args}` or
/// `{type: "workflow" | "skill", name, args}`.
#[utoipa::path(
    post, path = "/api/crabs/{id}/jobs", params(CrabId), request_body = Object,
    responses((status = CREATED, body = Object)),
)]
async fn add_job(Named(crab): Named, Sent(new): Sent<NewJob>) -> Result<(StatusCode, Json<Job>)> {
    crab.actions().check(&new.action, Author::Owner).await?;
    Ok((StatusCode::CREATED, Json(crab.jobs().add(new)?)))
}

/// Changes a job in place, so that it keeps its history.
#[utoipa::path(
    patch, path = "/api/crabs/{id}/jobs/{name}", params(CrabId, Name), request_body = Object,
    responses((status = OK, body = Object)),
)]
async fn edit_job(Named(crab): Named, Path(Name { name }): Path<Name>, Sent(edit): Sent<JobEdit>) -> Result<Json<Job>> {
    if let Some(action) = &edit.action {
        crab.actions().check(action, Author::Owner).await?;
    }
    Ok(Json(crab.jobs().edit(&name, edit)?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Typed {
    /// A time or a schedule, in words or as cron fields.
    text: String,
    /// The owner's by default.
    zone: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Understood {
    zone: String,
    /// The likeliest first. With several, ask which is meant.
    readings: Vec<Reading>,
}

#[derive(Serialize, ToSchema)]
struct Reading {
    /// A spelling that has this meaning alone.
    schedule: String,
    /// As in "every weekday at 09:00".
    words: String,
    recurs: bool,
    /// The first three instants, at most.
    next: Vec<String>,
}

/// How a typed time is understood.
#[utoipa::path(get, path = "/api/times", params(Typed), responses((status = OK, body = Understood)))]
async fn read_time(Query(Typed { text, zone }): Query<Typed>) -> Result<Json<Understood>> {
    let zone = zone.as_deref().filter(|zone| !zone.is_empty()).map_or_else(|| Ok(SystemClock.zone()), time_zone)?;
    let (now, name) = (SystemClock.now(), zone.iana_name().unwrap_or_default().to_owned());
    let reading = |schedule: Schedule| {
        let first = schedule.after(now).ok_or_else(|| schedule.never())?;
        let next =
            std::iter::successors(Some(first), |time| schedule.after(*time)).take(3).map(|time| time.to_string());
        Ok(Reading {
            next: next.collect(),
            schedule: schedule.text().into(),
            words: schedule.words(),
            recurs: schedule.recurs(),
        })
    };
    let readings = Schedule::readings(&text, zone, now)?.into_iter().map(reading).collect::<Result<_>>()?;
    Ok(Json(Understood { zone: name, readings }))
}

/// Removes a job and its history.
#[utoipa::path(delete, path = "/api/crabs/{id}/jobs/{name}", params(CrabId, Name), responses((status = NO_CONTENT)))]
async fn remove_job(Named(crab): Named, Path(Name { name }): Path<Name>) -> Result<StatusCode> {
    Ok(crab.jobs().remove(&name).map(|_| StatusCode::NO_CONTENT)?)
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Approve,
    Refuse,
    Pause,
    Resume,
    Run,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Order {
    /// The job's id.
    name: String,
    /// `approve`, `refuse`, `pause`, `resume` or `run`.
    #[param(value_type = String)]
    verb: Verb,
}

/// Approves, refuses, pauses or resumes a job and answers with it, or queues a run of it and answers with that.
#[utoipa::path(
    post, path = "/api/crabs/{id}/jobs/{name}/{verb}", params(CrabId, Order, Rehearsal),
    responses((status = OK, body = Object), (status = ACCEPTED, body = Object)),
)]
async fn order_job(
    Named(crab): Named,
    Path(Order { name, verb }): Path<Order>,
    Query(Rehearsal { dry_run }): Query<Rehearsal>,
) -> Result<(StatusCode, Json<Value>)> {
    let job = match verb {
        Verb::Approve => crab.jobs().approve(&name)?,
        Verb::Refuse => crab.jobs().refuse(&name)?,
        Verb::Pause => crab.jobs().pause(&name)?,
        Verb::Resume => crab.jobs().resume(&name)?,
        Verb::Run if dry_run == Some(true) => {
            let Job { action, author, .. } = crab.jobs().get(&name)?;
            return rehearse(&crab, &action, author).await;
        }
        Verb::Run => return Ok((StatusCode::ACCEPTED, Json(json!(crab.job_runs().start_job(&name)?)))),
    };
    Ok((StatusCode::OK, Json(json!(job))))
}

async fn rehearse(crab: &Crab, action: &Action, author: Author) -> Result<(StatusCode, Json<Value>)> {
    Ok((StatusCode::OK, Json(json!(crab.actions().rehearse(action, author).await?))))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct History {
    /// Only this job's runs.
    job: Option<String>,
    /// 20 by default, and at most 200.
    limit: Option<u32>,
}

/// The history of runs, newest first.
#[utoipa::path(
    get, path = "/api/crabs/{id}/runs", params(CrabId, History), responses((status = OK, body = Vec<Object>)),
)]
async fn list_runs(Named(crab): Named, Query(History { job, limit }): Query<History>) -> Result<Json<Vec<Run>>> {
    Ok(Json(crab.job_runs().list(job.as_deref(), limit.unwrap_or(20).min(MAX_RUNS))?))
}

/// Queues one run of an action, such as a workflow. A `job_end` event with the run's id tells how it went.
#[utoipa::path(
    post, path = "/api/crabs/{id}/runs", params(CrabId, Rehearsal), request_body = Object,
    responses((status = ACCEPTED, body = Object), (status = OK, body = Object)),
)]
async fn start_run(
    Named(crab): Named,
    Query(Rehearsal { dry_run }): Query<Rehearsal>,
    Sent(action): Sent<Action>,
) -> Result<(StatusCode, Json<Value>)> {
    if dry_run == Some(true) {
        return rehearse(&crab, &action, Author::Owner).await;
    }
    crab.actions().check(&action, Author::Owner).await?;
    Ok((StatusCode::ACCEPTED, Json(json!(crab.job_runs().start_action(action)?))))
}

/// A crab's workflows.
#[utoipa::path(get, path = "/api/crabs/{id}/workflows", params(CrabId), responses((status = OK, body = Vec<Object>)))]
async fn list_workflows(Named(crab): Named) -> Result<Json<Vec<Workflow>>> {
    Ok(Json(crab.workflows().list()?))
}

/// Adds or replaces a workflow: `{name, steps: [{tool, args}], description?, interpreter?}`.
#[utoipa::path(
    post, path = "/api/crabs/{id}/workflows", params(CrabId, Place), request_body = Object,
    responses((status = OK, body = Object)),
)]
async fn save_workflow(
    Named(crab): Named,
    Query(place): Query<Place>,
    Sent(workflow): Sent<Workflow>,
) -> Result<Json<Workflow>> {
    let workflow = Workflow { author: Author::Owner, ..workflow };
    crab.workflows().check(&workflow).await?;
    match place.replaces.as_deref() {
        Some(old) => crab.workflows().save_in_place_of(Some(old).filter(|old| !old.is_empty()), &workflow)?,
        None => crab.workflows().save(&workflow)?,
    }
    Ok(Json(workflow))
}

/// Removes a workflow that no job runs.
#[utoipa::path(
    delete, path = "/api/crabs/{id}/workflows/{name}", params(CrabId, Name), responses((status = NO_CONTENT)),
)]
async fn remove_workflow(Named(crab): Named, Path(Name { name }): Path<Name>) -> Result<StatusCode> {
    Ok(crab.workflows().remove(&name).map(|()| StatusCode::NO_CONTENT)?)
}

/// The heartbeat's checklist, its next beat and its open alerts.
#[utoipa::path(get, path = "/api/crabs/{id}/heartbeat", params(CrabId), responses((status = OK, body = Object)))]
async fn get_heartbeat(Named(crab): Named) -> Result<Json<Heartbeat>> {
    Ok(Json(crab.heartbeats().get()?))
}

#[derive(Deserialize, ToSchema)]
struct Checklist {
    /// All of `HEARTBEAT.md`.
    text: String,
}

/// Replaces the heartbeat's checklist.
#[utoipa::path(
    post, path = "/api/crabs/{id}/heartbeat", params(CrabId), request_body = Checklist,
    responses((status = OK, body = Object)),
)]
async fn set_heartbeat(Named(crab): Named, Sent(Checklist { text }): Sent<Checklist>) -> Result<Json<Heartbeat>> {
    crab.heartbeats().set(&text)?;
    Ok(Json(crab.heartbeats().get()?))
}

/// A crab's monitors, each with its last line.
#[utoipa::path(get, path = "/api/crabs/{id}/monitors", params(CrabId), responses((status = OK, body = Vec<Object>)))]
async fn list_monitors(Named(crab): Named) -> Result<Json<Vec<Monitor>>> {
    Ok(Json(crab.monitors().list()?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Leave {
    /// Adds the hosts that the trial `needs` to the crab's `trusted_hosts`.
    allow: Option<bool>,
}

#[derive(Serialize)]
struct Tried {
    #[serde(flatten)]
    monitor: NewMonitor,
    trial: Trial,
}

/// Tries a monitor's command, and adds or replaces the monitor.
#[utoipa::path(
    post, path = "/api/crabs/{id}/monitors", params(CrabId, Leave, Place), request_body = Object,
    responses((status = OK, body = Object)),
)]
async fn save_monitor(
    State(app): State<Shared>,
    Named(crab): Named,
    Query(Leave { allow }): Query<Leave>,
    Query(place): Query<Place>,
    Sent(monitor): Sent<NewMonitor>,
) -> Result<Json<Tried>> {
    let mut trial = crab.monitors().try_out(&monitor).await?;
    if allow == Some(true) && !trial.needs.is_empty() {
        crab.monitors().allow(&trial.needs)?;
        trial = app.driver.crab(&crab.identity().id)?.monitors().try_out(&monitor).await?;
    }
    match place.replaces.as_deref() {
        Some(old) => crab.monitors().save_in_place_of(Some(old).filter(|old| !old.is_empty()), monitor.clone())?,
        None => crab.monitors().save(monitor.clone())?,
    }
    Ok(Json(Tried { monitor, trial }))
}

/// Stops and removes a monitor.
#[utoipa::path(
    delete, path = "/api/crabs/{id}/monitors/{name}", params(CrabId, Name), responses((status = NO_CONTENT)),
)]
async fn remove_monitor(Named(crab): Named, Path(Name { name }): Path<Name>) -> Result<StatusCode> {
    Ok(crab.monitors().remove(&name).map(|()| StatusCode::NO_CONTENT)?)
}
