//! The built-in tools, put together for each kind of agent.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use pagu_protocol::Activity;
use pagu_runtime::Scope;

use crate::{
    FnTool, Tool, Toolbox, execute::execute, files, math::math, memory, planning, schema, skills, sources::sources, web,
};

/// How much room an agent's requests have for tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// Every tool is listed.
    Task,
    /// The common tools are listed and the rest are on demand.
    Crab,
    /// For the smallest models: a few tools, showing only their required arguments.
    Small,
    /// For a job, whose steps pass their output on whole. MCP servers run outside the sandbox, so not every job has them.
    Job { has_servers: bool },
}

const CRAB_LISTED: [&str; 7] = ["ls", "read_file", "write_file", "edit_file", "execute", "web_search", "web_fetch"];
const SMALL_LISTED: [&str; 8] =
    ["ls", "read_file", "write_file", "edit_file", "execute", "math", "web_search", "web_fetch"];
const SMALL_OUTPUT_CHARS: usize = 3_000;
const JOB_OUTPUT_CHARS: usize = 1 << 20;
#[cfg(feature = "mcp")]
const MAX_LISTED_PER_SERVER: usize = 20;

/// The built-in tools, with the skills and the owner's MCP servers. It is cheap to call again: connections to servers
/// outlive the toolbox.
pub fn standard(scope: &Scope, profile: Profile) -> BoxFuture<'_, Toolbox> {
    Box::pin(async move {
        let (config, mut toolbox) = (scope.config(), Toolbox::default());
        let built_in = (files::tools(matches!(profile, Profile::Task | Profile::Crab)).into_iter())
            .chain([
                execute(scope.config()),
                web::web_search(),
                web::web_fetch(),
                sources(),
                math().shown_as(Activity::Coding),
            ])
            .chain(planning::tools())
            .chain(skills::tools(scope))
            .map(|tool: FnTool| Arc::new(tool) as Arc<dyn Tool>);
        if profile == Profile::Small {
            toolbox.limit_output(config.tools.tool_output_chars.min(SMALL_OUTPUT_CHARS));
            for tool in built_in.filter(|tool| SMALL_LISTED.contains(&tool.spec().name.as_str())) {
                let spec = schema::required_only(tool.spec());
                toolbox.add_as(tool, Some(spec));
            }
            return with_memory(toolbox, scope);
        }
        let is_job = matches!(profile, Profile::Job { .. });
        toolbox.limit_output(if is_job { JOB_OUTPUT_CHARS } else { config.tools.tool_output_chars });
        if !is_job && *config.origin("tool_output_chars") == pagu_config::SetBy::Default {
            toolbox.fit_documents_to(scope.models().info().context_window as usize);
        }
        let mut add = |tool: Arc<dyn Tool>, listed: bool| {
            let spec = listed.then(|| tool.spec().clone());
            toolbox.add_as(tool, spec);
        };
        for tool in built_in {
            let listed = profile == Profile::Task || CRAB_LISTED.contains(&tool.spec().name.as_str());
            add(tool, listed);
        }
        if profile == Profile::Task {
            add(Arc::new(crate::research("research".into(), |_, _| Ok(()))), true);
        }
        #[cfg(not(feature = "mcp"))]
        if !config.tools.mcp_servers.is_empty() {
            static TOLD: std::sync::Once = std::sync::Once::new();
            TOLD.call_once(|| {
                tracing::warn!("this build of pagu ignores `mcp_servers`. Build it with `--features mcp`")
            });
        }
        #[cfg(feature = "mcp")]
        if profile != (Profile::Job { has_servers: false }) {
            for server in crate::mcp::tools_by_server(config).await {
                let listed = profile == Profile::Task && server.len() <= MAX_LISTED_PER_SERVER;
                server.into_iter().for_each(|tool| add(tool, listed));
            }
        }
        with_memory(toolbox, scope)
    })
}

fn with_memory(mut toolbox: Toolbox, scope: &Scope) -> Toolbox {
    if scope.runtime().vault.is_some() {
        toolbox.add(memory::remember()).add(memory::recall());
    }
    toolbox
}
