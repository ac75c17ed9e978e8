//! The agent behind `pagu run`, the gateway and the library.

use std::sync::Arc;

use pagu_config::Config;
use pagu_llm::Models;
use pagu_memory::Vault;
use pagu_sandbox::Workspace;
use pagu_tools::Profile;

use crate::Agent;

impl Agent {
    /// An agent with the standard tools and the owner's settings. With a vault it can remember and recall.
    pub async fn for_tasks(
        config: &Config,
        models: Arc<Models>,
        workspace: Arc<dyn Workspace>,
        vault: Option<Vault>,
    ) -> Self {
        let (settings, small) = (&config.agent, models.info().small);
        let (profile, prompt) = match small {
            true => (Profile::Small, include_str!("../prompts/task-small.md")),
            false => (Profile::Task, include_str!("../prompts/task.md")),
        };
        let notes = pagu_tools::instructions(&*workspace, config, profile);
        let mut tools = pagu_tools::standard(workspace, config, profile).await;
        if let Some(vault) = vault {
            tools.add(pagu_tools::remember(vault.clone())).add(pagu_tools::recall(vault));
        }
        let today = format!("Today is {}.", models.clock().local().date());
        let mut agent = Self::new(models, prompt.trim_end().into(), tools)
            .inject_context(&notes)
            .configured(config)
            .max_rounds(settings.max_rounds)
            .max_output_tokens(settings.max_output_tokens);
        if !small {
            agent = agent.with_subagents(settings.subagent_depth).inject_context(&today);
        }
        settings.subagents.iter().fold(agent, |agent, (name, kind)| agent.subagent(name, kind.clone()))
    }
}
