//! Starting this program again, for work that a host must neither wait for nor end.

use std::{
    io,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::Arc,
};

use anyhow::Result;
use pagu_config::{Config, Sources};
use pagu_hosts::SharedVault;
use pagu_protocol::SystemClock;

/// This program in a process group of its own and with none of our pipes.
pub fn detached() -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    Ok(command)
}

/// The same with these settings.
pub fn command(sources: &Sources, arguments: &[&str]) -> io::Result<Command> {
    let mut command = detached()?;
    command.args(arguments).args(sources.flags.iter().map(|(key, value)| format!("--set={key}={value}")));
    command.envs(&sources.environment);
    Ok(command)
}

/// The shared vault for a host. When it wants to search by meaning and no server runs, it starts one.
pub fn vault_for_hosts(config: Config, sources: Sources) -> Result<SharedVault> {
    let home = config.home.path().to_owned();
    let start = move || -> io::Result<Child> {
        let mut server = command(&sources, &["memory", "serve", "--port=0", "--until-idle"])?;
        server.env("PAGU_HOME", &home).current_dir(&home).spawn()
    };
    let shared = SharedVault::open(config, Arc::new(SystemClock))?;
    Ok(if cfg!(feature = "server") { shared.starting_servers(Arc::new(start)) } else { shared })
}
