//! Research for an MCP client.

use std::{future::pending, sync::Arc};

use pagu_llm::Providers;
use pagu_research::{Asked, Error, Research};
use pagu_runtime::{Place, Runtime, Scope};
use pagu_tools::{FnTool, Output, Role, scoped_tool};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct Question {
    /// With the background that could change the answer
    question: String,
}

pub(super) fn tool(providers: Arc<Providers>) -> FnTool {
    let description = "Research a question on the web, and get a report in which each sentence is checked against its \
                       source. It takes minutes. If the call is cut off, ask the same again and it goes on.";
    scoped_tool("research", description, move |scope, question| research(providers.clone(), scope, question))
        .with_role(Role::Delegation)
        .with_time_limit(None)
}

/// A client has no files here, so its reports lie in pagu's home, beside the gateway's work.
async fn research(providers: Arc<Providers>, client: Scope, Question { question }: Question) -> Result<Output, Error> {
    let config = client.runtime().config.clone();
    let folder = config.home.path().join("gateway");
    std::fs::create_dir_all(&folder)?;
    let runtime = Runtime::beside_ledger(config, providers.meter(), Place::Folder(folder))?;
    let scope =
        pagu_research::with_models(runtime.scope(&pagu_research::new_id(), client.origin())?, &providers).await?;
    let asked = Asked { question, web: true, folder: "research".into(), ..Asked::default() };
    let outcome = Research::open(scope, asked)?.run(pending()).await?;
    let text = format!("Saved as {} ({}).\n\n{}", outcome.path.display(), outcome.verdict.summary(), outcome.report);
    Ok(Output::ok(text).outside("a report"))
}
