//! The checks of each crab: its files, its settings, its schedules and its connections.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use pagu_config::{Config, SandboxMode};
use pagu_crab::{Crab, HomeLock, Outcome};
use pagu_protocol::{JobState, text::one_line};

use super::{Report, machine};
use crate::cli::{
    rhythm::local,
    upkeep::{counted, open, waiting_calls},
};

const OVERDUE: SignedDuration = SignedDuration::from_mins(15);

#[derive(Default)]
struct Seen {
    databases: usize,
    paused: usize,
    jobs: usize,
    connections: usize,
}

/// Returns how many databases it checked.
pub fn check(config: &Config, ids: &[String], report: &mut Report) -> usize {
    let (mut seen, progress) = (Seen::default(), indicatif::ProgressBar::new(ids.len() as u64));
    for id in progress.wrap_iter(ids.iter()) {
        let known = report.0.len();
        seen.databases += machine::databases(&config.home.crabs().join(id), report);
        let is_damaged = report.0.len() > known;
        if let Err(error) = open(config, Some(id)).and_then(|crab| examine(&crab, config, &mut seen, report)) {
            let fix = if is_damaged { "mend its database" } else { "mend what it names" };
            report.fail("crabs", format!("{id}: {error}"), format!("{fix}, or `pagu retire {id}`"));
        }
    }
    progress.finish_and_clear();
    if ids.is_empty() {
        report.warn("crabs", "there is none yet", "pagu hatch NAME");
    }
    report.ok("crabs", format!("{}, {} paused, none in trouble", counted(ids.len(), "crab"), seen.paused));
    report.ok("schedules", format!("{}, none failing, late or waiting for you", counted(seen.jobs, "job")));
    if cfg!(feature = "server") {
        report.ok("channels", format!("{} channels and webhooks, none failing", seen.connections));
    }
    seen.databases
}

fn examine(crab: &Crab, home: &Config, seen: &mut Seen, report: &mut Report) -> Result<()> {
    let (status, own) = (crab.status()?, crab.config());
    let id = &status.id;
    seen.paused += usize::from(status.paused);
    for warning in own.warnings().filter(|warning| home.warnings().all(|shown| shown != *warning)) {
        report.warn("settings", warning, "correct or remove it there");
    }
    if own.sandbox.sandbox == SandboxMode::Off && home.sandbox.sandbox != SandboxMode::Off {
        machine::sandbox_is_off(&format!("the sandbox of {id}"), own, report);
    }
    if let Some(problem) = &status.problem {
        let fix = format!("it tries again by itself once that is mended, and at once after `pagu say {id} hello`");
        report.warn("crabs", format!("{id} could not think: {problem}"), fix);
    }
    for ask in waiting_calls(crab)? {
        report.warn(
            "crabs",
            format!("{id} waits for your yes to {ask}"),
            format!("`pagu approval --crab {id}` shows it"),
        );
    }
    for folder in crab.identity().project.iter().chain([&crab.box_path()]).filter(|folder| !folder.is_dir()) {
        let fix = format!("make that folder again, or `pagu retire {id}`");
        report.fail("crabs", format!("{id} works in {}, which is gone", folder.display()), fix);
    }
    seen.jobs += schedules(crab, !status.paused && HomeLock::is_held(&own.home), report)?;
    seen.connections += connections(crab, report)?;
    Ok(())
}

fn schedules(crab: &Crab, is_alive: bool, report: &mut Report) -> Result<usize> {
    let (id, jobs) = (&crab.identity().id, crab.jobs().list()?);
    for job in &jobs {
        let (name, cron) =
            (format!("the job `{}` of {id}", job.id), |verb| format!("`pagu cron {verb} {} --crab {id}`", job.id));
        let last = crab.job_runs().list(Some(&job.id), 2)?.into_iter().find(|run| run.outcome.is_over());
        if job.state == JobState::Pending {
            report.warn(
                "schedules",
                format!("{name} waits for your yes"),
                format!("{} or {}", cron("approve"), cron("refuse")),
            );
        } else if let Some(run) = last.filter(|run| job.state == JobState::Active && run.outcome == Outcome::Failed) {
            let fix = format!("mend it and try {}, or {}", cron("run"), cron("pause"));
            report.warn("schedules", format!("{name} failed last time: {}", one_line(&run.output, 200)), fix);
        } else if is_alive && job.next.is_some_and(|next| next < Timestamp::now() - OVERDUE) {
            let fix = format!("`pagu logs {id}` shows what holds it up; starting pagu again runs it");
            report.warn("schedules", format!("{name} has been due since {}", local(job.next)), fix);
        }
    }
    if let held @ [_, ..] = &pagu_import::waiting(crab)?[..] {
        let fix = format!("stop the old program, and run `pagu import --confirm {id}`");
        report.warn("schedules", format!("{id} has imports on hold: {}", one_line(&held.join("; "), 200)), fix);
    }
    for monitor in crab.monitors().list()? {
        let (name, Some(problem)) = (monitor.setup.name, monitor.problem) else { continue };
        let fix =
            format!("`pagu monitor add` replaces its command, and `pagu monitor remove {name} --crab {id}` ends it");
        report.warn("schedules", format!("the monitor `{name}` of {id} failed: {}", one_line(&problem, 200)), fix);
    }
    Ok(jobs.len())
}

#[cfg(feature = "server")]
fn connections(crab: &Crab, report: &mut Report) -> Result<usize> {
    let id = &crab.identity().id;
    if !pagu_store::existed(&crab.folder().join("connections.db")) {
        return Ok(0);
    }
    let connections = pagu_channels::Connections::look(crab.clone())?;
    let (channels, webhooks) = (connections.channels()?, connections.webhooks()?);
    for channel in &channels {
        let service = channel["service"].as_str().unwrap_or_default();
        if let Some(problem) = channel["problem"].as_str() {
            let fix = format!("check the network; `pagu channel add {service} --crab {id}` takes a new token");
            report.fail("channels", format!("{service} of {id}: {problem}"), fix);
        } else if channel["owner"].is_null() {
            let fix = format!("`pagu channel pair {service} --crab {id}`, and send the bot its code");
            report.warn("channels", format!("{service} of {id} is not paired with you"), fix);
        }
    }
    for webhook in &webhooks {
        let (Some(name), Some(problem)) = (webhook["name"].as_str(), webhook["problem"].as_str()) else { continue };
        let command = |verb: &str| format!("`pagu webhook {verb} {name} --crab {id}`");
        let fix = match webhook["stopped"] == true {
            true => format!("{} starts it, and {} ends it", command("resume"), command("remove")),
            false => format!("check its receiver, or {} and add it anew", command("remove")),
        };
        report.warn("channels", format!("the webhook `{name}` of {id}: {problem}"), fix);
    }
    Ok(channels.len() + webhooks.len())
}

#[cfg(not(feature = "server"))]
fn connections(crab: &Crab, report: &mut Report) -> Result<usize> {
    if crab.folder().join("connections.db").exists() {
        let text = format!("this build does not serve the channels and webhooks of {}", crab.identity().id);
        report.warn("channels", text, "use a build with the feature `server`");
    }
    Ok(0)
}
