//! `pagu mcp`.

use std::process::ExitCode;

use anyhow::{Context, Result};
use pagu_config::{Config, Sources};
use pagu_hosts::{Caller, mcp::Server};
use pagu_memory::project_of;

#[derive(clap::Args)]
pub struct Args {
    /// Print the tools as a JSON array of {name, description, inputSchema}, and stop
    #[arg(long, conflicts_with = "call")]
    list: bool,
    /// Call one tool and print its text. `-` reads the JSON from standard input
    #[arg(long, num_args = 2, value_names = ["NAME", "JSON"])]
    call: Option<Vec<String>>,
    /// The agent that memories are credited to [default: the name that the client gives]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// The session that memories belong to
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// primary, or one that may only read: subagent, cron or flush
    #[arg(long)]
    context: Option<String>,
    /// Use this named vault in place of the default one
    #[arg(long, value_name = "NAME")]
    pub vault: Option<String>,
}

pub async fn run(
    Args { list, call, host, session, context, .. }: Args,
    config: Config,
    sources: Sources,
) -> Result<ExitCode> {
    let project = std::env::current_dir().ok().as_deref().and_then(project_of);
    let may_write = Caller::is_primary(&config, context.as_deref());
    let caller = Caller { host: host.unwrap_or_default(), session, project, may_write };
    let providers = super::wiring::providers(&config)?;
    let server = Server { shared: super::background::vault_for_hosts(config, sources)?, caller, providers };
    match call.as_deref() {
        _ if list => println!("{}", serde_json::to_string(&server.tools())?),
        Some([name, json]) => {
            let json = if json == "-" { super::run::read_input()? } else { json.clone() };
            let arguments =
                serde_json::from_str(&json).context("the arguments must be JSON, such as '{\"query\": \"…\"}'")?;
            let (ok, text) = server.call(None, name, arguments).await;
            println!("{}", crate::printing::printable(&text));
            return Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE });
        }
        _ => server.run().await?,
    }
    Ok(ExitCode::SUCCESS)
}
