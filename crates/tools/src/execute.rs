//! The shell.

use std::{io, time::Duration};

use pagu_config::{CommandNetwork, Config, SandboxMode};
use pagu_protocol::Activity;
use pagu_runtime::{Scope, Why};
use pagu_sandbox::{Exit, Finished, Workspace};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{FnTool, Output, Role, Target, scoped_tool};

const DEFAULT_MILLISECONDS: u64 = 600_000;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    command: String,
    /// Milliseconds
    #[schemars(range(min = 1, max = 3_600_000))]
    timeout: Option<u64>,
}

/// `execute`: a shell command, confined to the task's files.
pub(crate) fn execute(config: &Config) -> FnTool {
    let (settings, is_linux) = (&config.sandbox, cfg!(target_os = "linux"));
    let network = match settings.command_network {
        _ if settings.sandbox == SandboxMode::Off => "",
        CommandNetwork::Listed if is_linux => " No network but for pip, npm and cargo.",
        CommandNetwork::Log if is_linux => "",
        _ => " No network, so no installs.",
    };
    let background = if is_linux { "A server started with & stays up." } else { "Background processes end with it." };
    let description = format!("Run a bash command.{network} {background}");
    scoped_tool("execute", &description, run)
        .with_time_limit(None)
        .alias("cmd", "command")
        .shown_as(Activity::Coding)
        .with_role(Role::Command)
        .acting_on(&[Target::CommandLine("command")])
}

/// After each yes the command runs again, with leave for what it was kept from.
async fn run(scope: Scope, Arguments { command, timeout }: Arguments) -> io::Result<Output> {
    let (milliseconds, mut leave) = (timeout.unwrap_or(DEFAULT_MILLISECONDS), scope.leave());
    loop {
        let finished = scope.files().execute_with_leave(&command, Duration::from_millis(milliseconds), &leave).await?;
        let refused: Vec<_> = finished.refused.iter().filter(|it| !leave.contains(it)).cloned().collect();
        let mut output = report(finished, milliseconds).outside("execute");
        if refused.is_empty() {
            return Ok(output);
        }
        if let Err(why) = scope.approve(Why::Risk(refused.clone())).await {
            let paths: Vec<_> = refused.iter().map(|it| format!("{:?}", it.path)).collect();
            output.notes.push(format!("[The command was kept from changing {}: {why}]", paths.join(", ")));
            return Ok(Output { ok: false, ..output });
        }
        leave.extend(refused);
    }
}

fn report(Finished { exit, output, notes, .. }: Finished, milliseconds: u64) -> Output {
    let text = match exit {
        Exit::Code(0) => output,
        Exit::Code(code) => format!("exit code {code}\n{output}"),
        Exit::Signal(signal) => format!("killed by signal {signal}\n{output}"),
        Exit::TimedOut => format!("timed out after {milliseconds} ms\n{output}"),
    };
    let notes = notes.into_iter().chain((exit == Exit::TimedOut).then(|| "a larger `timeout` allows more".into()));
    Output {
        ok: exit == Exit::Code(0),
        text,
        notes: notes.map(|note| format!("[{note}]")).collect(),
        ..Output::default()
    }
}
