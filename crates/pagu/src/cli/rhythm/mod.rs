//! The commands for a crab's day. They write to the crab's folder, and a running server notices.

pub mod approval;
#[cfg(feature = "server")]
pub mod channel;
pub mod cron;
pub mod duty;
pub mod heartbeat;
pub mod monitor;
#[cfg(feature = "server")]
pub mod webhook;
pub mod workflow;

use std::{io::Write, path::Path, process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use pagu_config::Config;
use pagu_crab::{Crab, HomeLock, Next, Outcome, Report, Run, World};
use pagu_protocol::{Clock, SystemClock};
use serde_json::{Value, json};

use super::run::{printable, read_input};

const LOOK_EVERY: Duration = Duration::from_millis(100);
const LONGEST_WAIT: SignedDuration = SignedDuration::from_mins(2);

#[derive(clap::Args)]
pub struct Args<C: clap::Subcommand> {
    #[command(subcommand)]
    command: Option<C>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub(super) struct Common {
    /// Which crab [default: that of this project, or the only one]
    #[arg(long, global = true, value_name = "ID")]
    crab: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

impl Common {
    pub(super) fn open(&self, config: &Config) -> Result<Crab> {
        super::upkeep::open(config, self.crab.as_deref())
    }

    /// `hint` stands in for a text that is empty.
    pub(super) fn show(&self, json: Value, text: &str, hint: &str) -> Result<ExitCode> {
        match self.json {
            true => crate::printing::write(&format!("{json}\n"))?,
            false if text.is_empty() => eprintln!("{hint}"),
            false => writeln!(std::io::stdout(), "{}", printable(text.trim_end()))?,
        }
        Ok(ExitCode::SUCCESS)
    }

    pub(super) fn names_crab(&self) -> bool {
        self.crab.is_some()
    }

    fn report(&self, report: &Report) -> Result<ExitCode> {
        self.ended(json!(report), &report.output, report.ok)
    }

    pub(super) fn ended(&self, json: Value, output: &str, ok: bool) -> Result<ExitCode> {
        self.show(json, output, "It printed nothing.").map(|code| if ok { code } else { ExitCode::FAILURE })
    }

    /// Waits for the server to carry out a run. With no server, this process stands in for it.
    async fn see_through(&self, crab: &Crab, Run { id, .. }: Run) -> Result<ExitCode> {
        let mut driving = None;
        let run = loop {
            let run = crab.job_runs().get(id)?;
            if run.outcome.is_over() {
                break run;
            }
            let status = crab.status()?;
            let held_until = status.resting.as_ref().and_then(|rest| rest.until).filter(|_| run.action.needs_model());
            if status.paused {
                bail!("{} is paused. The run is queued, and starts when it is resumed", status.name);
            }
            if driving.is_none() && !HomeLock::is_held(&crab.config().home) {
                driving = stand_in(crab)?;
            }
            let next = match &driving {
                Some(_) if run.outcome != Outcome::Assigned => crab.work_off_all().await.map(|_| Next::Now)?,
                Some((_, world)) => crab.step(world).await?,
                None => Next::OnInput,
            };
            if next == Next::Now {
                continue;
            }
            let is_held =
                held_until > Some(Timestamp::now() + LONGEST_WAIT) && crab.status()?.resting == status.resting;
            if let Some(rest) = status.resting.filter(|_| is_held && run.outcome == Outcome::Assigned) {
                bail!("the run is queued, and waits until {}: {}", local(rest.until), rest.reason);
            }
            tokio::time::sleep(LOOK_EVERY).await;
        };
        if let Some(last) = run.calls.last().filter(|last| !last.ok && run.outcome == Outcome::Done) {
            tracing::warn!(
                "the last call, {}, failed: {}",
                last.tool,
                printable(last.error.as_deref().unwrap_or_default())
            );
        }
        self.ended(json!(run), &run.output, run.outcome == Outcome::Done)
    }
}

/// Refuses a command that a routine has started.
pub fn owner_only(config: &Config) -> Result<()> {
    ensure!(!pagu_hosts::hermit::is_routine(config), "a routine cannot do this. Tell the owner, who can");
    Ok(())
}

fn stand_in(crab: &Crab) -> Result<Option<(HomeLock, World)>> {
    let lock = match HomeLock::acquire(&crab.config().home) {
        Err(pagu_crab::Error::Locked(_)) => return Ok(None),
        lock => lock?.holding("running one job")?,
    };
    let providers = super::wiring::providers(crab.config())?;
    Ok(Some((lock, World { providers, since: Timestamp::now(), seed: 0, crabs: 1 })))
}

pub(super) fn local(time: Option<Timestamp>) -> String {
    let spell = |time: Timestamp| time.to_zoned_datetime(SystemClock.zone()).strftime("%a %Y-%m-%d %H:%M").to_string();
    time.map_or("-".into(), spell)
}

/// Rows with their columns lined up.
pub(super) fn table<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = std::iter::once(head.map(String::from)).chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    if rows.len() > 1 { rows.iter().map(line).collect() } else { String::new() }
}

/// A file, or with `-` standard input.
fn read(file: &Path) -> Result<Vec<u8>> {
    if file == Path::new("-") {
        return Ok(read_input()?.into_bytes());
    }
    std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}
