//! Running shell commands for a workspace: pagu's side. `supervisor` is the other.

mod capture;
mod home;
mod launcher;
mod planted;
mod selftest;
mod supervisor;
mod view;

use std::{io, sync::Once, time::Duration};

use pagu_config::{Config, SandboxMode};
use tokio::sync::OnceCell;

use self::{
    supervisor::{Job, Plan},
    view::View,
};
use crate::{Finished, reach::Reach};

/// Linux takes no longer argument.
const MAX_COMMAND_BYTES: usize = 128 * 1024 - 1;

/// What a program prints when the sandbox refuses it, and what to tell the model then.
const REFUSALS: [(&[&str], &str); 3] = [
    (
        &["Permission denied", "Read-only file system", "Operation not permitted"],
        "The sandbox lets commands write only in the workspace and $TMPDIR, and read only those, system folders and \
         toolchains. The owner can grant more with the `sandbox_read` and `sandbox_write` settings.",
    ),
    (
        &["Network is unreachable", "ENETUNREACH", "name resolution", "Could not resolve", "EAI_AGAIN", "dns error"],
        "The sandbox gives commands no network; web_fetch reads pages. The setting `sandbox = \"off\"` lifts that.",
    ),
    (&["Device or resource busy"], PROTECTED),
];
const PROTECTED: &str = "The `protected_paths` and `hidden_paths` settings keep commands from changing files such \
                         as .git/config, .git/hooks and .env.";

pub(crate) type OnOutput<'a> = &'a (dyn Fn(&[u8]) + Sync);

/// What holds a command in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confinement {
    /// `Basic`, inside mount, process and network namespaces.
    Namespaces,
    /// Landlock and seccomp on Linux, Seatbelt on macOS.
    Basic,
    Off,
}

pub(crate) struct Shell {
    pub config: Config,
    view: OnceCell<View>,
}

impl Shell {
    pub fn new(config: &Config) -> Self {
        Self { config: config.clone(), view: OnceCell::new() }
    }

    pub async fn confinement(&self) -> io::Result<Confinement> {
        match self.config.sandbox.sandbox {
            SandboxMode::Off => Ok(Confinement::Off),
            mode => selftest::strongest(mode, self.config.sandbox.sandbox_landlock).await,
        }
    }

    pub async fn run(
        &self,
        reach: &Reach,
        command: &str,
        timeout: Duration,
        on_output: OnOutput<'_>,
    ) -> io::Result<Finished> {
        if command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
            let message = "a command must be under 128 KiB and hold no NUL byte. Write long text to a file instead";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let (job, folder) = (Job::Shell(command.into()), reach.roots[0].clone());
        let confinement = self.confinement().await?;
        if confinement == Confinement::Off {
            return Plan { job, folder, variables: home::unconfined_variables(&self.config), walls: None }
                .follow(timeout, on_output)
                .await;
        }
        let view = self.view.get_or_try_init(|| {
            let (reach, config) = (reach.clone(), self.config.clone());
            async move { tokio::task::spawn_blocking(move || View::new(&reach, &config, confinement)).await? }
        });
        let view = view.await?;
        let walls = view.walls(reach);
        if cfg!(target_os = "linux") && !walls.namespaces && !(walls.read_only.is_empty() && walls.hidden.is_empty()) {
            static SAID: Once = Once::new();
            SAID.call_once(|| {
                tracing::warn!(
                    "commands run without a mount namespace here, so they can read .env and change .git/hooks; \
                     only the file tools enforce `hidden_paths` and `protected_paths`"
                );
            });
        }
        let mut finished = Plan { job, folder, variables: view.variables.clone(), walls: Some(walls) }
            .follow(timeout, on_output)
            .await?;
        finished.notes.extend(refusals(&finished.output, reach).into_iter().map(String::from));
        Ok(finished)
    }
}

fn refusals(output: &str, reach: &Reach) -> Vec<&'static str> {
    let names = || reach.protected.iter().chain(&reach.hidden).filter_map(|name| name.to_str());
    let mut notes = Vec::new();
    for (signs, note) in REFUSALS {
        if let Some(at) = signs.iter().find_map(|sign| output.find(sign)) {
            let line = output[..at].rsplit('\n').next().unwrap_or_default();
            notes.push(if names().any(|name| line.contains(name)) { PROTECTED } else { note });
        }
    }
    notes.dedup();
    notes
}
