//! What an agent is made of.

use std::sync::Arc;

use pagu_config::Config;
use pagu_llm::{Allowance, Charge, Models};
use pagu_protocol::ToolSpec;
use pagu_tools::{Tool, Toolbox};

use crate::{control::Control, subagents::SubAgents, trajectory::Excerpts};

/// A model, a system prompt, tools and rules. It holds no conversation, so one agent can run many.
#[derive(Clone)]
pub struct Agent {
    pub(crate) models: Arc<Models>,
    instruction: String,
    pub(crate) context: Vec<String>,
    pub(crate) tools: Toolbox,
    pub(crate) control: Control,
    pub(crate) subagents: SubAgents,
    pub(crate) max_rounds: u32,
    pub(crate) max_output_tokens: u32,
    pub(crate) temperature: Option<f32>,
    pub(crate) rethink: bool,
    pub(crate) excerpts: Excerpts,
    crab: Option<String>,
    purpose: String,
    for_owner: bool,
    offers_tools: bool,
    allowance: Option<Allowance>,
}

impl Agent {
    pub fn new(models: Arc<Models>, system: String, tools: Toolbox) -> Self {
        let defaults = pagu_config::AgentSettings::default();
        Self {
            models,
            instruction: system,
            context: Vec::new(),
            tools,
            control: Control::default(),
            subagents: SubAgents::default(),
            max_rounds: defaults.max_rounds,
            max_output_tokens: defaults.max_output_tokens,
            temperature: defaults.temperature,
            rethink: defaults.rethink,
            excerpts: Excerpts::from(&defaults),
            crab: None,
            purpose: "task".into(),
            for_owner: true,
            offers_tools: true,
            allowance: None,
        }
    }

    /// Applies the owner's permissions, temperature and `rethink`. Limits on rounds and output are the caller's.
    pub fn configured(self, config: &Config) -> Self {
        let settings = &config.agent;
        let (temperature, rethink, excerpts) = (settings.temperature, settings.rethink, settings.into());
        Self { temperature, rethink, excerpts, ..self.permitted_by(settings) }
    }

    /// Replaces the base system prompt. Project memory, skills and injected context stay.
    pub fn instruction(self, instruction: impl Into<String>) -> Self {
        Self { instruction: instruction.into(), ..self }
    }

    /// Adds a tool, in place of any of the same name.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.tools.add(tool);
        self
    }

    /// How its model calls appear in the ledger.
    pub fn charged_to(self, crab: Option<&str>, purpose: &str, for_owner: bool) -> Self {
        Self { crab: crab.map(Into::into), purpose: purpose.into(), for_owner, ..self }
    }

    /// Spends from this allowance, with its sub-agents, instead of the daily cap.
    pub fn allowance(self, allowance: Allowance) -> Self {
        Self { allowance: Some(allowance), ..self }
    }

    /// The most replies in one run.
    pub fn max_rounds(self, max_rounds: u32) -> Self {
        Self { max_rounds, ..self }
    }

    /// The most tokens in one reply.
    pub fn max_output_tokens(self, max_output_tokens: u32) -> Self {
        Self { max_output_tokens, ..self }
    }

    pub fn temperature(self, temperature: f32) -> Self {
        Self { temperature: Some(temperature), ..self }
    }

    /// The system prompt as the model gets it.
    pub fn system(&self) -> String {
        self.context.iter().fold(self.instruction.clone(), |system, text| system + "\n\n" + text)
    }

    /// Shows the model no tools. Calls that the caller puts into the conversation still run.
    pub fn without_offering_tools(self) -> Self {
        Self { offers_tools: false, ..self }
    }

    /// The tools that the model is offered.
    pub fn specs(&self) -> Vec<ToolSpec> {
        let specs = self.tools.specs().into_iter().chain(self.subagents.spec());
        specs.filter(|spec| self.offers_tools && self.control.ban(&spec.name).is_none()).collect()
    }

    pub fn toolbox(&self) -> &Toolbox {
        &self.tools
    }

    pub(crate) fn charge(&self) -> Charge<'_> {
        let (crab, allowance) = (self.crab.as_deref(), self.allowance.as_ref());
        Charge { crab, purpose: &self.purpose, for_owner: self.for_owner, allowance }
    }
}
