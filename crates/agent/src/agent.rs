//! What an agent is made of.

use pagu_llm::Allowance;
use pagu_protocol::ToolSpec;
use pagu_runtime::Scope;
use pagu_tools::{Tool, Toolbox};

use crate::{control::Control, subagents::SubAgents, trajectory::Excerpts};

/// A scope, a system prompt, tools and rules. It holds no conversation, so one agent can run many.
#[derive(Clone)]
pub struct Agent {
    pub(crate) scope: Scope,
    pub(crate) instruction: String,
    pub(crate) context: Vec<String>,
    pub(crate) tools: Toolbox,
    pub(crate) control: Control,
    pub(crate) subagents: SubAgents,
    pub(crate) max_rounds: u32,
    pub(crate) max_output_tokens: u32,
    pub(crate) temperature: Option<f32>,
    pub(crate) rethink: bool,
    pub(crate) excerpts: Excerpts,
    /// The user's messages are the owner's own words. Those of a cycle or a sub-agent are partly a model's.
    pub(crate) hears_owner: bool,
    /// Each run is a task of its own, as in a program that embeds pagu.
    pub(crate) starts_tasks: bool,
    pub(crate) offers_tools: bool,
}

impl Agent {
    /// Under the owner's permissions and limits.
    pub fn new(scope: Scope, system: String, tools: Toolbox) -> Self {
        let config = scope.runtime().config.clone();
        let settings = &config.agent;
        let agent = Self {
            scope,
            instruction: system,
            context: Vec::new(),
            tools,
            control: Control::default(),
            subagents: SubAgents::default(),
            max_rounds: settings.max_rounds,
            max_output_tokens: settings.max_output_tokens,
            temperature: settings.temperature,
            rethink: settings.rethink,
            excerpts: Excerpts::from(settings),
            hears_owner: false,
            starts_tasks: false,
            offers_tools: true,
        };
        agent.permitted_by(settings)
    }

    /// Replaces the base system prompt. Project memory, skills and injected context stay.
    pub fn instruction(self, instruction: impl Into<String>) -> Self {
        let instruction = instruction.into();
        Self { scope: self.scope.told(&instruction), instruction, ..self }
    }

    /// Adds a tool, in place of any of the same name.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.tools.add(tool);
        self
    }

    /// Spends from this allowance, with its sub-agents, searches and embeddings, instead of the daily cap.
    pub fn allowance(mut self, allowance: Allowance) -> Self {
        self.scope.budget.allowance = Some(allowance);
        self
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
        specs.filter(|spec| self.offers_tools && self.control.ban(&self.tools, &spec.name).is_none()).collect()
    }

    pub fn toolbox(&self) -> &Toolbox {
        &self.tools
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }
}
