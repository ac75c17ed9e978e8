//! The `task` tool: the same loop on a fresh conversation.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use pagu_config::SubAgent;
use pagu_protocol::{ToolCall, ToolSpec, Usage};
use pagu_runtime::Scope;
use pagu_tools::{Output, Toolbox};
use serde::Deserialize;
use serde_json::json;

use crate::{Agent, AgentError, AgentEvent, Conversation, RecordError, Recorder, Round};

pub(crate) const TOOL: &str = "task";
const DEFAULT_ROUNDS: u32 = 25;

#[derive(Clone, Default)]
pub(crate) struct SubAgents {
    /// How many levels may still open below this agent.
    depth: u32,
    named: BTreeMap<String, SubAgent>,
}

#[derive(Deserialize)]
struct Arguments {
    description: String,
    agent: Option<String>,
    max_iterations: Option<u32>,
}

impl SubAgents {
    pub fn spec(&self) -> Option<ToolSpec> {
        let mut description =
            "Hand a self-contained job to a sub-agent that has your tools but not this conversation.".to_owned();
        let mut properties = json!({"description": {"type": "string"}, "max_iterations": {"type": "integer"}});
        if !self.named.is_empty() {
            properties["agent"] = json!({"type": "string", "enum": self.named.keys().collect::<Vec<_>>()});
            description.extend(self.named.iter().map(|(name, kind)| format!("\n- {name}: {}", kind.description)));
        }
        let parameters = json!({"type": "object", "properties": properties, "required": ["description"]}).into();
        (self.depth > 0).then(|| ToolSpec { name: TOOL.into(), description, parameters })
    }
}

impl Agent {
    /// Offers the `task` tool. Sub-agents may nest `depth` levels deep.
    pub fn with_subagents(mut self, depth: u32) -> Self {
        self.subagents.depth = depth;
        self
    }

    /// Adds a kind of sub-agent that the model can ask for by name.
    pub fn subagent(mut self, name: &str, kind: SubAgent) -> Self {
        self.subagents.named.insert(name.into(), kind);
        self
    }

    pub(crate) fn delegates(&self, tool: &str) -> bool {
        tool == TOOL && self.subagents.depth > 0
    }

    /// Boxed, because the loop calls itself here.
    pub(crate) fn delegate<'a>(
        &'a self,
        scope: &'a Scope,
        call: &'a ToolCall,
        tools: &'a Toolbox,
        parent: &'a Conversation,
        recorder: &'a dyn Recorder,
    ) -> BoxFuture<'a, Result<(Output, Usage), RecordError>> {
        Box::pin(async move {
            let (child, mut conversation) = match self.child(scope, call) {
                Ok(child) => child,
                Err(problem) => return Ok((Output::error(problem), Usage::default())),
            };
            conversation.state.tools = tools.fork().state();
            let output = loop {
                let why = match child.round(&mut conversation, &Relay { parent, recorder }).await {
                    Ok(Round::Continue) => continue,
                    Ok(Round::Done(answer)) => break Output::ok(answer),
                    Ok(Round::Waiting) => {
                        conversation.resolve(Output::error("a sub-agent cannot wait for an answer. Go on without it."));
                        continue;
                    }
                    Ok(Round::Stopped(status)) => child.why_stopped(status),
                    Err(AgentError::Model(error)) => error.to_string(),
                    Err(AgentError::Record(error)) => return Err(error),
                };
                break Output::error(format!("the sub-agent did not finish: {why}"));
            };
            Ok((output, conversation.usage()))
        })
    }

    /// A copy of this agent, with its permissions, hooks and allowance, that can only be narrower.
    fn child(&self, scope: &Scope, call: &ToolCall) -> Result<(Self, Conversation), String> {
        let arguments = Arguments::deserialize(&call.arguments)
            .map_err(|error| format!("{error}. Call `task` with a `description` that holds the whole job."))?;
        if arguments.description.trim().is_empty() {
            return Err("`description` is empty. Put the whole job in it.".into());
        }
        let kind = match arguments.agent.filter(|name| !name.is_empty()) {
            None => SubAgent::default(),
            Some(name) => self.subagents.named.get(&name).cloned().ok_or_else(|| {
                let known: Vec<_> = self.subagents.named.keys().collect();
                format!("there is no sub-agent `{name}`. Leave `agent` out, or name one of {known:?}.")
            })?,
        };
        let most = kind.max_rounds.unwrap_or(u32::MAX).min(self.max_rounds);
        let rounds = arguments.max_iterations.or(kind.max_rounds).unwrap_or(DEFAULT_ROUNDS).min(most).max(1);
        let mut child = self.clone().max_rounds(rounds).with_subagents(self.subagents.depth - 1);
        // Its task is in a model's words, and a yes to starting it is no yes to its calls.
        (child.scope, child.hears_owner) = (scope.clone().granting(Vec::new()), false);
        if !kind.tools.is_empty() {
            child = child.ban(kind.tools, false, "this sub-agent's list of `tools`");
        }
        child = child.add_context(include_str!("../prompts/subagent.md")).inject_context(&kind.instruction);
        Ok((child, Conversation::new(arguments.description)))
    }
}

/// Shows a sub-agent's steps to its parent's recorder.
struct Relay<'a> {
    parent: &'a Conversation,
    recorder: &'a dyn Recorder,
}

impl Recorder for Relay<'_> {
    fn record(&self, event: &AgentEvent, _: &Conversation) -> Result<(), RecordError> {
        self.recorder.record(&AgentEvent::Sub(event), self.parent)
    }
}
