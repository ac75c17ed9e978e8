//! Research over HTTP.

use std::{future::pending, sync::Arc};

use axum::{
    Extension, Json,
    extract::State,
    response::{IntoResponse, Response},
};
use pagu_config::Lane;
use pagu_protocol::Origin;
use pagu_research::{Asked, Error, Outcome, Research};
use pagu_runtime::{Place, Runtime};
use serde::Deserialize;

use crate::{
    App, Shared,
    extract::Sent,
    gateway,
    lanes::Lanes,
    refusal::{Refusal, Result},
};

#[derive(Deserialize, utoipa::ToSchema)]
pub(crate) struct Question {
    question: String,
}

/// Writes a checked report in the gateway's workspace: `status`, `title`, `answer`, `path`, `report`, `verdict`, `usage`.
/// A client that was cut off sends the same question again, and the research goes on.
#[utoipa::path(post, path = "/api/research", request_body = Question, responses(
    (status = OK, body = Object),
    (status = TOO_MANY_REQUESTS, description = "The main lane is full"),
))]
pub(crate) async fn research(
    State(app): State<Shared>,
    Extension(lanes): Extension<Arc<Lanes>>,
    Sent(Question { question }): Sent<Question>,
) -> Response {
    match lanes.join(Lane::Main) {
        Some(ticket) => ticket.serve(carry_out(&app, question, |_| {})).await.map(Json).into_response(),
        None => gateway::full(Lane::Main),
    }
}

pub(crate) async fn carry_out(
    app: &App,
    question: String,
    tell: impl Fn(&str) + Send + Sync + 'static,
) -> Result<Outcome> {
    let config = app.settings()?;
    let place = Place::Folder(crate::one_off::folder(&config, None)?);
    let runtime = Runtime::beside_ledger(config, app.providers.meter(), place).map_err(Refusal::internal)?;
    let scope = runtime.scope(&pagu_research::new_id(), &Origin::Owner).map_err(Refusal::internal)?.told(&question);
    let asked = Asked { question, web: true, folder: "research".into(), is_typed: true, ..Asked::default() };
    let outcome = async {
        Research::open(pagu_research::with_models(scope, &app.providers).await?, asked)?
            .on_progress(tell)
            .run(pending())
            .await
    };
    outcome
        .await
        .map_err(|error| if let Error::Invalid(why) = error { Refusal::invalid(why) } else { Refusal::internal(error) })
}
