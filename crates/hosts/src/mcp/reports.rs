//! Checking a client's report.

use std::{path::Path, sync::Arc, time::Duration};

use pagu_evidence::{Error, Given, Judges, Report};
use pagu_llm::Providers;
use pagu_runtime::{Fetching, Place, Runtime};
use pagu_sandbox::MemoryWorkspace;
use pagu_tools::{FnTool, Output, Role, scoped_tool};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Client, memory::given};

/// Clients commonly give up on a call after a minute.
const PATIENCE: Duration = Duration::from_secs(40);

#[derive(Deserialize, JsonSchema)]
struct Verify {
    /// A Markdown, Word, PDF or HTML file in the current folder
    path: Option<String>,
    /// Or the report itself, as Markdown
    text: Option<String>,
    /// Read the cited pages that pagu has not kept yet
    #[serde(default)]
    fetch: bool,
}

pub(super) fn verify(client: Client, providers: Arc<Providers>) -> FnTool {
    let description = "Check each sentence of a report against the source that it cites. Lists what is misquoted, \
                       unconfirmed or uncited, each with the source's nearest passage.";
    scoped_tool("verify_report", description, move |_, verify| client.clone().verify(verify, providers.clone()))
        .with_role(Role::Delegation)
}

impl Client {
    async fn verify(self, Verify { path, text, fetch }: Verify, providers: Arc<Providers>) -> Result<Output, Error> {
        let (config, place) = (&self.shared.config, Place::Folder(std::env::current_dir()?));
        let runtime = Runtime::beside_ledger(pagu_config::Config::clone(config).into(), providers.meter(), place)?;
        let report = match (given(path), given(text)) {
            (Some(path), None) => runtime.any_report(Path::new(&path)).await?,
            (None, Some(text)) => {
                Report { folder: Arc::new(MemoryWorkspace::default()), path: "report.md".into(), text }
            }
            _ => return Err(Error::Invalid("give either `path` or `text`".into())),
        };
        let failures = match fetch {
            true => runtime.fetch_sources(&report, Fetching { again: false, for_person: false }, |_, _| {}).await?,
            false => Default::default(),
        };
        let judges = Judges { checker: providers.checker(config), patience: Some(PATIENCE), ..Judges::default() };
        let mut verdict = runtime.evidence.judge(&report, Given::default(), &judges).await?;
        verdict.note_unreachable(&failures);
        let note = verdict.note.as_deref().unwrap_or_default();
        Ok(Output::ok(format!("{}\n{note}\n{}", verdict.summary(), verdict.listing())).outside("the report's sources"))
    }
}
