//! Handing a question to the research workflow.

use std::{future::pending, path::PathBuf};

use pagu_protocol::Activity;
use pagu_research::{Asked, Outcome, Research};
use pagu_runtime::Scope;
use pagu_sandbox::Workspace;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{FnTool, Output, Role, scoped_tool};

/// The tools whose work it does.
pub const RESEARCH_USES: [&str; 4] = ["web_search", "web_fetch", "read_file", "write_file"];

#[derive(Deserialize, JsonSchema)]
struct Question {
    question: String,
    /// Files, not the web
    #[serde(default)]
    from: Vec<PathBuf>,
}

/// Reports go to `folder`. `then` hears of each.
pub fn research(
    folder: PathBuf,
    then: impl Fn(&Scope, &Outcome) -> Result<(), String> + Clone + Send + Sync + 'static,
) -> FnTool {
    let run = move |scope: Scope, Question { question, from }| {
        let (folder, then) = (folder.to_string_lossy().into_owned(), then.clone());
        async move {
            let asked = Asked { question, web: from.is_empty(), from, folder, ..Asked::default() };
            let outcome = async { Research::open(scope.clone(), asked)?.run(pending()).await };
            let outcome = outcome.await.map_err(|error| error.to_string())?;
            then(&scope, &outcome)?;
            let path = outcome.path.strip_prefix(scope.files().root()).unwrap_or(&outcome.path).display();
            let note = format!("The report is in {path} ({})", outcome.verdict.summary());
            Ok::<_, String>(
                Output::ok(&*outcome.answer)
                    .outside("the report")
                    .noting(outcome.note.clone().into_iter().chain([note])),
            )
        }
    };
    scoped_tool("research", "Write a cited report.", run)
        .with_time_limit(None)
        .shown_as(Activity::Searching)
        .standing_for(&RESEARCH_USES)
        .with_role(Role::Delegation)
}
