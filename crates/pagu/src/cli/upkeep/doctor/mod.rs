//! `pagu doctor`: what is wrong with a home, and how to mend it.

pub mod checkup;
mod crabs;
mod machine;
mod model;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use pagu_config::{Config, Home, Sources};
use serde::Serialize;
use serde_json::json;

use super::{counted, damage, id_of};
use crate::cli::run::printable;

const CHECKS: [&str; 11] = [
    "settings",
    "model",
    "sandbox",
    "files",
    "disk",
    "databases",
    "service",
    "crabs",
    "schedules",
    "channels",
    "hosts",
];
const MOST_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Of the crabs, check only this one, with its own settings
    #[arg(long, value_name = "ID")]
    crab: Option<String>,
    /// Leave out the one small call to the model
    #[arg(long)]
    no_call: bool,
    /// Check nothing: put an empty store in the place of this damaged one, and keep what is left of it
    #[arg(long, value_name = "FILE", conflicts_with_all = ["crab", "json"])]
    start_afresh: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Fail,
    Warn,
    Ok,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    level: Level,
    text: String,
    fix: Option<String>,
}

#[derive(Default)]
struct Report(Vec<Finding>);

impl Report {
    /// Said only if the check has found nothing else.
    fn ok(&mut self, check: &'static str, text: impl ToString) {
        if self.0.iter().all(|finding| finding.check != check) {
            self.0.push(Finding { check, level: Level::Ok, text: text.to_string(), fix: None });
        }
    }

    fn warn(&mut self, check: &'static str, text: impl ToString, fix: impl ToString) {
        self.0.push(Finding { check, level: Level::Warn, text: text.to_string(), fix: Some(fix.to_string()) });
    }

    fn fail(&mut self, check: &'static str, text: impl ToString, fix: impl ToString) {
        self.0.push(Finding { check, level: Level::Fail, text: text.to_string(), fix: Some(fix.to_string()) });
    }

    fn count(&self, level: Level) -> usize {
        self.0.iter().filter(|finding| finding.level == level).count()
    }

    fn print(&self) {
        for findings in self.0.chunk_by(|a, b| a.check == b.check) {
            for Finding { check, level, text, fix } in findings.iter().take(MOST_SHOWN) {
                let level = ["FAIL", "warn", "ok"][*level as usize];
                println!("{level:<4}  {check:<9}  {}", printable(text).replace('\n', " "));
                fix.iter().for_each(|fix| println!("{:17}fix: {}", "", printable(fix)));
            }
            if findings.len() > MOST_SHOWN {
                println!("{:17}and {} more, which --json lists", "", findings.len() - MOST_SHOWN);
            }
        }
        println!("\n{}, {}.", counted(self.count(Level::Fail), "failure"), counted(self.count(Level::Warn), "warning"));
    }
}

pub async fn run(args: Args, sources: Sources) -> Result<ExitCode> {
    let home = sources.home()?;
    if let Some(file) = args.start_afresh {
        return damage::start_afresh(&file, &home).map(|()| ExitCode::SUCCESS);
    }
    let only = args.crab.map(|name| id_of(&home, &name)).transpose()?;
    let config = Config::load(sources).and_then(|config| match &only {
        Some(id) => config.for_crab(&home.crabs().join(id).join("crab.toml")),
        None => Ok(config),
    });
    let report = examine(&home, config, only, !args.no_call).await?;
    let is_well = report.count(Level::Fail) == 0;
    if args.json {
        println!("{}", json!({"ok": is_well, "findings": report.0}));
    } else {
        report.print();
    }
    Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn examine(
    home: &Home,
    config: Result<Config, pagu_config::Error>,
    only: Option<String>,
    calls_model: bool,
) -> Result<Report> {
    let mut report = Report::default();
    machine::files(home, &mut report);
    machine::disk(home, &mut report);
    machine::service(home, &mut report);
    let databases = machine::databases(home.path(), &mut report);
    match config {
        Ok(config) => {
            settings(&config, &mut report);
            model::check(&config, calls_model, &mut report).await;
            machine::sandbox(&config, &mut report).await;
            hosts(&config, &mut report);
            let ids = only.map_or_else(|| pagu_crab::crab_ids(home), |id| Ok(vec![id]))?;
            let databases = databases + crabs::check(&config, &ids, &mut report);
            report.ok("databases", format!("{} read through, with no damage", counted(databases, "file")));
        }
        Err(error) => report.fail(
            "settings",
            error,
            "edit the file, or use `pagu config set` or `unset`; other checks wait for that",
        ),
    }
    report.0.sort_by_key(|finding| (CHECKS.iter().position(|check| *check == finding.check), finding.level));
    Ok(report)
}

fn settings(config: &Config, report: &mut Report) {
    config.warnings().for_each(|warning| report.warn("settings", warning, "correct or remove it there"));
    if config.agent.dry_run {
        report.warn("settings", "`dry_run` is on, so no tool changes anything", unset(config, "dry_run"));
    }
    if !config.server.host.parse().map_or(config.server.host == "localhost", |ip: std::net::IpAddr| ip.is_loopback()) {
        let text = format!("pagu listens on {}, and its token crosses the network unencrypted", config.server.host);
        report.warn("settings", text, format!("{}, or keep the port behind a TLS proxy", unset(config, "host")));
    }
    let changed = config.all().keys().filter(|key| *config.origin(key) != pagu_config::SetBy::Default).count();
    report.ok("settings", format!("all are valid; {changed} set, which `pagu config list --changed` shows"));
}

fn hosts(config: &Config, report: &mut Report) {
    let connections = pagu_hosts::connect::check(config);
    for (host, problem) in connections.iter().filter_map(|it| Some((&it.host, it.problem.as_deref()?))) {
        let (why, fix) = problem.rsplit_once(". Run ").unwrap_or((problem, "mend or delete connections.json"));
        report.fail("hosts", format!("{host}: {why}"), fix);
    }
    match Vec::from_iter(connections.into_iter().map(|it| it.host)).join(", ") {
        names if names.is_empty() => report.ok("hosts", "none is connected; `pagu connect` lends one pagu's memory"),
        names => report.ok("hosts", format!("connected to {names}")),
    }
}

fn unset(config: &Config, key: &str) -> String {
    match config.origin(key) {
        pagu_config::SetBy::File(file) if *file == config.home.config() => format!("pagu config unset {key}"),
        pagu_config::SetBy::Environment => format!("unset PAGU_{}", key.to_uppercase()),
        origin => format!("remove `{key}` from {origin}"),
    }
}
