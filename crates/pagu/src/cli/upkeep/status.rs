//! `pagu status` and `pagu crabs`.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use pagu_config::Config;
use pagu_crab::{Crab, HomeLock, Status};
use pagu_protocol::{JobState, State, text::one_line};
use serde_json::json;

use super::{HOW_TO_START, Which, counted, retire, some_of, waiting_calls};
use crate::cli::{
    model,
    rhythm::{local, table},
    run::printable,
    wiring,
};

const MOST_SHOWN: usize = 20;
/// Finding a default model may mean asking its server.
const MODEL_PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Print only the link that signs a browser in to the room. It holds the token
    #[cfg(feature = "server")]
    #[arg(long, conflicts_with_all = ["crab", "json"])]
    link: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct ListArgs {
    /// Only those in this state; `trouble` are those that cannot think
    #[arg(long, ignore_case = true, value_parser =
        ["idle", "thinking", "working", "reflecting", "planning", "listening", "resting", "paused", "trouble"])]
    state: Option<String>,
    /// The retired ones instead
    #[arg(long, conflicts_with = "state")]
    retired: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, config: &Config) -> Result<()> {
    #[cfg(feature = "server")]
    if args.link {
        let address = room(config).ok_or(anyhow::anyhow!("pagu is not serving. {HOW_TO_START}"))?;
        println!("{}", pagu_server::link(address.parse()?, &pagu_server::token(config)?));
        return Ok(());
    }
    match args.which.name() {
        Some(name) => of_crab(&super::open(config, Some(name))?, args.json),
        None => of_home(config, args.json).await,
    }
}

fn room(config: &Config) -> Option<String> {
    HomeLock::address(&config.home).filter(|_| HomeLock::is_held(&config.home))
}

async fn of_home(config: &Config, json: bool) -> Result<()> {
    let (providers, is_running) = (wiring::providers(config)?, HomeLock::is_held(&config.home));
    let models = match tokio::time::timeout(MODEL_PATIENCE, providers.models(config)).await {
        Ok(models) => models.map_err(|error| error.to_string()),
        Err(_) => Err("its server is slow to answer. `pagu doctor` looks into it".into()),
    };
    let today = providers.meter().today(&models.as_ref().map(|models| models.caps()).unwrap_or_default())?;
    let model = models.map(|models| models.info()).map(|info| format!("{}:{}", info.provider, info.name));
    let (mut crabs, mut states) = (pagu_crab::statuses(config)?, BTreeMap::<_, usize>::new());
    crabs.iter().for_each(|crab| *states.entry(state(crab)).or_default() += 1);
    if json {
        let status = json!({
            "version": env!("CARGO_PKG_VERSION"), "home": config.home.path().to_string_lossy(), "running": is_running,
            "address": room(config), "model": model.as_ref().ok(), "model_problem": model.as_ref().err(),
            "today": today, "states": states, "crabs": crabs,
        });
        println!("{status}");
        return Ok(());
    }
    match (is_running, room(config)) {
        (true, Some(address)) => line("pagu", &format!("runs at http://{address}; `pagu status --link` lets you in")),
        (true, None) => line("pagu", "runs, with no room"),
        (false, _) => line("pagu", &format!("is not running. {HOW_TO_START}")),
    }
    line("Home", &config.home.path().to_string_lossy());
    line("Model", &model.unwrap_or_else(|problem| problem));
    line("Today", &model::used(&today));
    line("Caps", &model::caps(today.caps));
    if crabs.is_empty() {
        line("Crabs", "none. `pagu hatch NAME` makes one");
        return Ok(());
    }
    line("Crabs", &Vec::from_iter(states.iter().map(|(state, count)| format!("{count} {state}"))).join(", "));
    crabs.sort_by_key(|crab| (crab.problem.is_none(), matches!(crab.state, State::Idle | State::Paused)));
    let rest = crabs.split_off(crabs.len().min(MOST_SHOWN));
    println!("\n{}", listed(&crabs));
    if !rest.is_empty() {
        println!("and {} more, which `pagu crabs` lists", rest.len());
    }
    Ok(())
}

fn of_crab(crab: &Crab, json: bool) -> Result<()> {
    let (status, jobs, memories) = (crab.status()?, crab.jobs().list()?, crab.vault().count()?);
    let mut spent = wiring::providers(crab.config())?.meter().history(1)?;
    spent.retain(|row| row.crab.as_ref() == Some(&status.id));
    let (calls, usd) = (spent.iter().map(|row| row.calls).sum::<u64>(), spent.iter().map(|row| row.usd).sum());
    let next = jobs.iter().filter_map(|job| Some((job.next?, &job.id))).min();
    let pending = jobs.iter().filter(|job| job.state == JobState::Pending).count();
    let asks = waiting_calls(crab)?;
    let (is_running, the_box) = (HomeLock::is_held(&crab.config().home), crab.box_path().display().to_string());
    if json {
        let mut shown = json!(status);
        (shown["running"], shown["box"], shown["memories"]) = (json!(is_running), json!(the_box), json!(memories));
        shown["pending_calls"] = json!(asks);
        shown["next_job"] = json!(next.map(|(at, id)| json!({"id": id, "at": at})));
        (shown["pending_jobs"], shown["today"]) = (json!(pending), json!({"calls": calls, "usd": usd}));
        println!("{shown}");
        return Ok(());
    }
    line("Crab", &format!("{} ({})", status.name, status.id));
    line("State", format!("{}  {}", state(&status), note(&status)).trim_end());
    line("Life", &format!("{}, {memories} in memory", counted(status.cycles, "cycle")));
    line(
        "Today",
        &format!("{}, cost {}", counted(calls, "call"), model::dollars(Some(0.0).filter(|_| calls == 0).or(usd))),
    );
    if let Some((at, id)) = next {
        line("Next", &format!("the job `{id}`, {}", local(Some(at))));
    }
    if pending > 0 {
        line("Waits", &format!("for your yes to {}: pagu cron --crab {}", counted(pending, "job"), status.id));
    }
    if !asks.is_empty() {
        line("Waits", &format!("for your yes to {}: pagu approval --crab {}", some_of(&asks), status.id));
    }
    status.alerts.iter().for_each(|alert| line("Alert", &format!("{}: {}", local(Some(alert.at)), alert.text)));
    line("Box", &the_box);
    if !is_running {
        eprintln!("pagu is not running. {HOW_TO_START}.");
    }
    Ok(())
}

pub fn list(args: ListArgs, config: &Config) -> Result<()> {
    let (json, text, hint) = if args.retired {
        let ids = retire::ids(&config.home);
        (json!(Vec::from_iter(ids.iter().map(|id| json!({"id": id})))), ids.join("\n"), "No crab is retired.")
    } else {
        let mut crabs = pagu_crab::statuses(config)?;
        let hint = if crabs.is_empty() { "There is no crab yet. `pagu hatch NAME` makes one." } else { "None is." };
        crabs.retain(|crab| args.state.as_ref().is_none_or(|wanted| state(crab).ends_with(&wanted.to_lowercase())));
        (json!(crabs), listed(&crabs), hint)
    };
    match args.json {
        true => println!("{json}"),
        false if text.is_empty() => eprintln!("{hint}"),
        false => println!("{text}"),
    }
    Ok(())
}

fn line(label: &str, text: &str) {
    println!("{label:<6} {}", printable(text));
}

fn listed(crabs: &[Status]) -> String {
    let row = |crab: &Status| [crab.id.clone(), crab.name.clone(), state(crab), crab.cycles.to_string(), note(crab)];
    printable(table(["CRAB", "NAME", "STATE", "CYCLES", "NOTE"], crabs.iter().map(row)).trim_end())
}

fn state(crab: &Status) -> String {
    if crab.problem.is_some() && !crab.paused {
        "in trouble".into()
    } else {
        format!("{:?}", crab.state).to_lowercase()
    }
}

fn note(crab: &Status) -> String {
    let rest = crab.resting.as_ref().map(|rest| match rest.until {
        Some(_) => format!("until {}: {}", local(rest.until), rest.reason),
        None => rest.reason.clone(),
    });
    let alert = crab.alerts.first().filter(|alert| jiff::Timestamp::now().duration_since(alert.at).as_hours() < 24);
    one_line(
        &crab.problem.clone().or(alert.map(|alert| format!("alert: {}", alert.text))).or(rest).unwrap_or_default(),
        400,
    )
}
