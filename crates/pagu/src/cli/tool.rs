//! `pagu tool`: one tool, under the same rules as `pagu run`.

use std::{io::Write, process::ExitCode};

use anyhow::{Context, Result, ensure};
use pagu_agent::Agent;
use pagu_config::Config;
use pagu_protocol::{Origin, text::one_line};
use pagu_runtime::Chooser;
use pagu_tools::{Role, Target};
use serde_json::Value;

use super::run::{Rules, asking, interrupted, printable, read_input, runtime};

#[derive(clap::Args)]
pub struct Args {
    /// With none, lists the tools
    name: Option<String>,
    /// Its arguments as a JSON object, or `-` to read them from standard input
    #[arg(default_value = "{}", value_name = "JSON")]
    arguments: String,
    #[command(flatten)]
    rules: Rules,
}

pub async fn run(Args { name, arguments, rules }: Args, config: Config) -> Result<ExitCode> {
    let arguments = if arguments == "-" { read_input()? } else { arguments };
    let hint = r#"the arguments must be a JSON object, as in: pagu tool ls '{"path": "."}'"#;
    let arguments: Value = serde_json::from_str(&arguments).context(hint)?;
    ensure!(arguments.is_object(), hint);

    let providers = super::wiring::providers(&config)?;
    let work = format!("{} at {:.3}", one_line(name.as_deref().unwrap_or_default(), 60), jiff::Timestamp::now());
    let scope = runtime(&config, &providers)?.scope(&work, &Origin::Owner)?;
    let mut by_hand = scope.clone();
    by_hand.chooser = Chooser::Owner;
    // Most tools need no model, and so work where there is none.
    let mut agent = Agent::for_tasks(by_hand).await;
    if name.as_ref().is_some_and(|name| agent.role(name) == Role::Delegation) {
        agent = Agent::for_tasks(pagu_research::with_models(scope, &providers).await?).await;
    }
    let (models, agent) = (agent.scope().models(), rules.bind(asking(agent)));
    let mut stdout = std::io::stdout();
    let Some(name) = name else {
        let listed = agent.specs();
        let unlisted = agent.toolbox().names().filter(|name| listed.iter().all(|spec| spec.name != *name));
        let described = listed.iter().map(|spec| (spec.name.as_str(), spec.description.as_str()));
        for (name, description) in described.chain(unlisted.map(|name| (name, "(on demand)"))) {
            writeln!(stdout, "{name:<14} {}", printable(&one_line(description, 100)))?;
        }
        return Ok(ExitCode::SUCCESS);
    };
    let interrupted = interrupted()?;
    let output = tokio::select! {
        output = agent.call_tool(&name, arguments) => output,
        () = interrupted => return Ok(ExitCode::from(130)),
    };
    models.take_alerts(None)?.iter().for_each(|alert| tracing::warn!("{alert}"));
    let text = output.whole();
    let line_end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    // A page is someone else's text even at the far end of a pipe. A file or a command's output is passed on exactly.
    let is_owners = |target: &Target| matches!(target, Target::Path(_) | Target::CommandLine(_));
    let text = if agent.toolbox().targets(&name).iter().any(is_owners) { text } else { printable(&text) };
    crate::printing::write(&(text + line_end))?;
    Ok(if output.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
