//! One conversation in the current folder, run by run. A task, a session and Python's bridge all go through here.

use std::sync::Arc;

use anyhow::{Context, Result};
use pagu_agent::{Agent, Conversation, RunLog, Runs};
use pagu_config::Config;
use pagu_llm::{Allowance, Models, Providers};
use pagu_protocol::Message;
use pagu_runtime::Runtime;

use super::Args;

pub struct Runner<'a> {
    pub arguments: &'a Args,
    pub config: &'a Config,
    pub providers: Arc<Providers>,
    pub runtime: Runtime,
    pub conversation: Conversation,
    /// In place of the setting `model`.
    pub model: Option<String>,
    /// The task of the run that this carries on.
    pub earlier_task: Option<String>,
    runs: Runs,
    /// All its runs share one.
    allowance: Option<Allowance>,
}

impl<'a> Runner<'a> {
    pub fn open(
        arguments: &'a Args,
        config: &'a Config,
        runtime: impl FnOnce(&Providers) -> Result<Runtime>,
    ) -> Result<Self> {
        let folder = std::env::current_dir().context("cannot use the current folder")?;
        let providers = crate::cli::wiring::providers(config)?;
        let runs = Runs::beside_ledger(providers.meter(), config)?;
        let earlier = match &arguments.resume {
            Some(id) => Some(crate::cli::runs::find(&runs, id)?),
            None if arguments.latest => Some(runs.latest_in(&folder)?.with_context(|| {
                format!("there is no run in {} to continue. Leave out --continue, or see `pagu runs`", folder.display())
            })?),
            None => None,
        };
        Ok(Self {
            conversation: earlier.as_ref().map(|run| runs.conversation(run)).transpose()?.unwrap_or_default(),
            model: arguments.model.clone().or(earlier.as_ref().and_then(|run| run.named_model.clone())),
            earlier_task: earlier.map(|run| run.task),
            runtime: runtime(&providers)?,
            allowance: arguments.max_usd.map(Allowance::new),
            arguments,
            config,
            providers,
            runs,
        })
    }

    pub async fn models(&self) -> Result<Arc<Models>> {
        Ok(self.providers.models_led_by(self.config, self.model.as_deref()).await?)
    }

    /// Starts the record of the next run, and adds the message. `equip` adds what only this front end has.
    pub async fn begin(
        &mut self,
        message: Option<String>,
        equip: impl FnOnce(Agent) -> Agent,
    ) -> Result<(Agent, RunLog)> {
        let (models, arguments) = (self.models().await?, self.arguments);
        let task = message.as_deref().or(self.earlier_task.as_deref()).unwrap_or_default();
        let begun = self.runs.begin(&self.runtime, task, &models.info().name, &self.conversation);
        let (scope, log) = begun.map_err(anyhow::Error::from_boxed)?;
        let mut agent = arguments.rules.bind(equip(Agent::for_tasks(scope.with_models(models)).await));
        agent = arguments.context.iter().fold(agent, |agent, text| agent.inject_context(text));
        agent = arguments.max_rounds.into_iter().fold(agent, Agent::max_rounds);
        agent = self.allowance.clone().into_iter().fold(agent, Agent::allowance);
        message.into_iter().for_each(|text| self.conversation.push(Message::user(text)));
        Ok((agent, log.by_named_model(self.model.clone())?))
    }
}
