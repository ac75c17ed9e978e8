//! A one-off task that a client has sent, in whichever dialect.

use std::{
    fs,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use axum::http::StatusCode;
use pagu_agent::{Agent, AgentEvent, Conversation, Event, Outcome, Recorder, RunLog, Runs};
use pagu_config::Config;
use pagu_llm::Models;
use pagu_protocol::Message;
use pagu_runtime::{Place, Runtime, Scope};

use crate::{
    App,
    refusal::{Refusal, Result},
};

#[derive(Default)]
pub(crate) struct OneOff {
    /// The client's own record of the conversation, which ends with the task.
    pub messages: Vec<Message>,
    /// The client's name for a conversation that pagu keeps.
    pub session: Option<String>,
    /// In place of the base system prompt.
    pub instruction: Option<String>,
    pub context: Vec<String>,
    pub model: Option<String>,
    /// Below the gateway's folder.
    pub cwd: Option<PathBuf>,
    pub max_rounds: Option<u32>,
    pub max_output_tokens: Option<u32>,
    pub temperature: Option<f32>,
}

/// The gateway's folder, or one below it, made if need be.
pub(crate) fn folder(config: &Config, below: Option<&Path>) -> Result<PathBuf> {
    let made = |folder: &Path| {
        let made = fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
        made.map_err(|error| format!("cannot make {}: {error}", folder.display()))
    };
    let root = config.agent.gateway_folder.clone().unwrap_or_else(|| config.home.path().join("gateway"));
    let root = made(&root).map_err(Refusal::internal)?;
    let Some(folder) = below.map(|below| root.join(below)) else { return Ok(root) };
    // A task may have left a link here, so what exists of the path is resolved before anything is made.
    let existing = folder.ancestors().find(|above| above.symlink_metadata().is_ok());
    let is_inside = existing.and_then(|above| above.canonicalize().ok()).is_some_and(|real| real.starts_with(&root));
    if !is_inside || folder.components().any(|part| part == Component::ParentDir) {
        let why = format!("`cwd` must lie in {}. The setting `gateway_folder` moves that", root.display());
        return Err(Refusal::invalid(why));
    }
    made(&folder).map_err(Refusal::invalid)
}

impl OneOff {
    /// The run's id and how it ended. Dropping the future cancels it.
    pub async fn run(mut self, app: &App, mut tell: impl FnMut(Event)) -> Result<(String, Outcome)> {
        let config = app.settings()?;
        let (folder, most) = (folder(&config, self.cwd.as_deref())?, config.agent.clone());
        let models = app.providers.models_led_by(&config, self.model.as_deref()).await.map_err(Refusal::internal)?;
        let db = models.meter().db();
        // As one transaction, so that of two requests in one session only one can begin.
        let (scope, log, conversation) = db.write(|_| self.begin(config, &models, folder))?;

        let mut agent = (Agent::for_tasks(scope.with_models(models)).await)
            .max_rounds(self.max_rounds.unwrap_or(u32::MAX).clamp(1, most.max_rounds))
            .max_output_tokens(self.max_output_tokens.unwrap_or(u32::MAX).clamp(1, most.max_output_tokens));
        agent = self.instruction.into_iter().fold(agent, Agent::instruction);
        agent = self.temperature.into_iter().fold(agent, Agent::temperature);
        agent = self.context.iter().fold(agent, |agent, text| agent.inject_context(text));
        let (id, mut running) = (log.id().to_owned(), agent.start_recorded(conversation, log));
        while let Some(event) = running.event().await {
            tell(event);
        }
        Ok((id, running.outcome().await))
    }

    /// Stores the run with its messages, after whatever it carries on from.
    fn begin(
        &mut self,
        config: Arc<Config>,
        models: &Models,
        folder: PathBuf,
    ) -> Result<(Scope, RunLog, Conversation)> {
        let runs = Runs::beside_ledger(models.meter(), &config).map_err(Refusal::internal)?;
        let task = self.messages.last().map(Message::text).unwrap_or_default().to_owned();
        let earlier = match &self.session {
            Some(session) => match runs.latest_of(session).map_err(Refusal::internal)? {
                Some(run) if run.status == "running" => {
                    return Err(Refusal::new(
                        StatusCode::CONFLICT,
                        "this session is still at work. Wait for its answer",
                    ));
                }
                run => run.map(|run| runs.conversation(&run)).transpose(),
            },
            // A client that a crash cut off asks again, and must not have the same things done twice.
            None if self.messages.len() == 1 => runs.take_interrupted(&folder, &task).inspect(|taken| {
                self.messages.retain(|_| taken.is_none());
            }),
            None => Ok(None),
        };
        let mut conversation = earlier.map_err(Refusal::internal)?.unwrap_or_default();
        let runtime =
            Runtime::beside_ledger(config, models.meter(), Place::Folder(folder)).map_err(Refusal::internal)?;
        let (scope, log) =
            runs.begin(&runtime, &task, &models.info().name, &conversation).map_err(Refusal::internal)?;
        let log = log.in_session(self.session.take()).map_err(Refusal::internal)?;
        self.messages.drain(..).for_each(|message| conversation.push(message));
        log.record(&AgentEvent::Started, &conversation).map_err(Refusal::internal)?;
        Ok((scope, log, conversation))
    }
}
