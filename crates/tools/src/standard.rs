//! The built-in tools, put together for each kind of agent.

use std::sync::Arc;

use pagu_config::Config;
use pagu_documents::Reader;
use pagu_sandbox::Workspace;

use crate::{
    FnTool, Tool, Toolbox, execute,
    files::{self, Files},
    long_output::SavedOutputs,
    math::math,
    planning, schema, skills, web_fetch, web_search,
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
}

const CRAB_LISTED: [&str; 7] = ["ls", "read_file", "write_file", "edit_file", "execute", "web_search", "web_fetch"];
const SMALL_LISTED: [&str; 8] =
    ["ls", "read_file", "write_file", "edit_file", "execute", "math", "web_search", "web_fetch"];
const SMALL_OUTPUT_CHARS: usize = 3_000;
#[cfg(feature = "mcp")]
const MAX_LISTED_PER_SERVER: usize = 20;

/// The built-in tools on `workspace`, with the skills and the owner's MCP servers. It is cheap to call again:
/// connections to servers outlive the toolbox.
pub async fn standard(workspace: Arc<dyn Workspace>, config: &Config, profile: Profile) -> Toolbox {
    let saved = SavedOutputs::new(&config.home, workspace.root());
    let skill_folders = config.home_skill_folders();
    let shared = |tool: FnTool| Arc::new(tool) as Arc<dyn Tool>;
    let skill_tools = skills::tools(&workspace, &skill_folders);
    let numbers_lines = profile != Profile::Small;
    let reader = Reader::in_home(config.home.path());
    let built_in = (files::tools(Files {
        workspace: workspace.clone(),
        saved: saved.clone(),
        skill_folders,
        numbers_lines,
        reader,
    }))
    .map(shared)
    .into_iter()
    .chain([execute(workspace), web_search(config), web_fetch(config), shared(math())])
    .chain(planning::tools().into_iter().chain(skill_tools).map(shared));

    let mut toolbox = Toolbox::saving_to(saved);
    if profile == Profile::Small {
        toolbox.limit_output(config.tools.tool_output_chars.min(SMALL_OUTPUT_CHARS));
        for tool in built_in.filter(|tool| SMALL_LISTED.contains(&tool.spec().name.as_str())) {
            let spec = schema::required_only(tool.spec());
            toolbox.add_as(tool, Some(spec));
        }
        return toolbox;
    }
    toolbox.limit_output(config.tools.tool_output_chars);
    let mut add = |tool: Arc<dyn Tool>, listed: bool| {
        let spec = listed.then(|| tool.spec().clone());
        toolbox.add_as(tool, spec);
    };
    for tool in built_in {
        let listed = profile == Profile::Task || CRAB_LISTED.contains(&tool.spec().name.as_str());
        add(tool, listed);
    }
    #[cfg(not(feature = "mcp"))]
    if !config.tools.mcp_servers.is_empty() {
        static TOLD: std::sync::Once = std::sync::Once::new();
        TOLD.call_once(|| tracing::warn!("this build of pagu ignores `mcp_servers`. Build it with `--features mcp`"));
    }
    #[cfg(feature = "mcp")]
    for server in crate::mcp::tools_by_server(config).await {
        let listed = profile == Profile::Task && server.len() <= MAX_LISTED_PER_SERVER;
        server.into_iter().for_each(|tool| add(tool, listed));
    }
    toolbox
}
