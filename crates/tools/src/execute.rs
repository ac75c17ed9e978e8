//! The shell.

use std::{io, sync::Arc, time::Duration};

use pagu_sandbox::{Exit, Finished, Workspace};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Output, Tool, tool};

const DEFAULT_MILLISECONDS: u64 = 600_000;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    command: String,
    /// Milliseconds, default 600000
    #[schemars(range(min = 1, max = 3_600_000))]
    timeout: Option<u64>,
}

/// `execute`: a shell command, confined to `workspace`.
pub fn execute(workspace: Arc<dyn Workspace>) -> Arc<dyn Tool> {
    let run = move |Arguments { command, timeout }| {
        let workspace = workspace.clone();
        async move {
            let milliseconds = timeout.unwrap_or(DEFAULT_MILLISECONDS);
            let finished = workspace.execute(&command, Duration::from_millis(milliseconds)).await?;
            io::Result::Ok(report(finished, milliseconds).outside("execute"))
        }
    };
    let description =
        "Run a bash command in the workspace. No network but for pip, npm and cargo. A server started with & stays up.";
    Arc::new(tool("execute", description, run).with_time_limit(None).alias("cmd", "command"))
}

fn report(Finished { exit, output, notes, refused }: Finished, milliseconds: u64) -> Output {
    let mut text = match exit {
        Exit::Code(0) => output,
        Exit::Code(code) => format!("exit code {code}\n{output}"),
        Exit::Signal(signal) => format!("killed by signal {signal}\n{output}"),
        Exit::TimedOut => format!("timed out after {milliseconds} ms; a larger `timeout` allows more\n{output}"),
    };
    for note in notes.into_iter().chain(refused.iter().map(|it| format!("Refused: {it}."))) {
        text = format!("{}\n[{note}]", text.trim_end());
    }
    if exit == Exit::Code(0) { Output::ok(text) } else { Output::error(text) }
}
