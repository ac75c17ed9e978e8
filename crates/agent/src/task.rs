//! The agent behind `pagu run`, the gateway and the library.

use futures_util::future::BoxFuture;
use pagu_runtime::Scope;
use pagu_tools::Profile;

use crate::Agent;

impl Agent {
    /// An agent with the standard tools and the owner's settings.
    pub fn for_tasks(scope: Scope) -> BoxFuture<'static, Self> {
        Box::pin(async move {
            let (config, small) = (scope.runtime().config.clone(), scope.models().info().small);
            let (profile, prompt) = match small {
                true => (Profile::Small, include_str!("../prompts/task-small.md")),
                false => (Profile::Task, include_str!("../prompts/task.md")),
            };
            let notes = pagu_tools::instructions(scope.files(), &config, profile);
            let tools = pagu_tools::standard(&scope, profile).await;
            let today = format!("Today is {}.", scope.runtime().clock.local().date());
            let mut agent =
                Self { hears_owner: true, ..Self::new(scope, prompt.trim_end().into(), tools) }.add_context(&notes);
            if !small {
                agent = agent.with_subagents(config.agent.subagent_depth).add_context(&today);
            }
            config.agent.subagents.iter().fold(agent, |agent, (name, kind)| agent.subagent(name, kind.clone()))
        })
    }

    /// Makes each run a task of its own, so that each can be undone alone.
    #[doc(hidden)]
    pub fn starting_tasks(self) -> Self {
        Self { starts_tasks: true, ..self }
    }
}
