//! `pagu serve`, and `pagu` alone: every crab, the API and the live feed, until Ctrl-C.

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::Result;
use pagu_config::{Config, Provider, SetBy};
use pagu_crab::{Driver, HomeLock, LocalDriver};
use pagu_llm::Providers;
use pagu_protocol::{Input, SystemClock};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    signal::unix::{SignalKind, signal},
};

use super::{feed::Feed, hatch, room::Room, wiring};

const SHUTDOWN_TIME: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// The port to listen on; 0 takes a free one [default: 7248]
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
    /// The address to listen on [default: 127.0.0.1]
    #[arg(long, value_name = "H")]
    pub host: Option<String>,
    /// Run only the tools that change nothing, in jobs too
    #[arg(long)]
    pub dry_run: bool,
    /// Serve the crabs of the cluster in `cluster_store`, not those of this home
    #[cfg(feature = "cluster")]
    #[arg(long)]
    pub cluster: bool,
}

impl Args {
    /// The flags may also stand before the word `serve`.
    pub fn or(self, earlier: Self) -> Self {
        Self { port: self.port.or(earlier.port), host: self.host.or(earlier.host), ..self }
    }
}

/// `pagu` alone: hatches a crab if there is none, and serves.
pub async fn live(args: Args, about: Option<String>, config: Config) -> Result<ExitCode> {
    let lock = HomeLock::acquire(&config.home)?;
    if pagu_crab::crab_ids(&config.home)?.is_empty() {
        let id = hatch::first_crab(about, &config)?;
        let is_unchosen = config.models.provider.is_none() && config.models.model.is_none();
        if is_unchosen
            && wiring::providers(&config)?.choice(&config).await.is_ok_and(|it| it.provider == Provider::Local)
        {
            pagu_crab::Crab::open(&config, &id, Arc::new(SystemClock))?.projects().await_model()?;
        }
    } else if about.is_some() {
        tracing::warn!("--about is for a first crab. For another, run: pagu hatch NAME --about TOPIC");
    }
    serve(args, config, lock).await
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode> {
    let lock = HomeLock::acquire(&config.home)?;
    if pagu_crab::crab_ids(&config.home)?.is_empty() {
        eprintln!("There is no crab yet. To hatch one, run: pagu hatch NAME");
    }
    serve(args, config, lock).await
}

async fn serve(args: Args, config: Config, lock: HomeLock) -> Result<ExitCode> {
    let (room, lock) = Room::open(args.host, args.port, &config, lock).await?;
    let providers = wiring::providers(&config)?;
    announce_model(&config, &providers).await?;
    announce_own_settings(&config, &providers).await?;

    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (machine, lives) = LocalDriver::start(lock, config.clone(), providers.clone(), Arc::new(SystemClock))?;
    let driver: Arc<dyn Driver> = machine;
    Feed::new(driver.clone()).show();
    super::upkeep::watchdog::start();
    tokio::spawn(super::upkeep::doctor::checkup::repeat(config.clone(), driver.clone()));
    tokio::spawn(super::resident::shrink_at_rest(driver.watch()));
    let mut asked_to_stop = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
    let mut lives = std::pin::pin!(lives);
    tokio::select! {
        served = room.serve(config.clone(), driver.clone(), providers) => served?,
        () = &mut lives => {}
        () = relay_typing(&*driver) => {}
        () = asked_to_stop() => {}
    }
    tokio::select! {
        _ = tokio::time::timeout(SHUTDOWN_TIME, follow_shutdown_skills(&*driver, &config)) => {}
        () = lives => {}
        () = asked_to_stop() => {}
    }
    eprintln!("\nStopped. Every crab carries on from here at the next start.");
    Ok(ExitCode::SUCCESS)
}

/// A skill that the time runs out on is carried on at the next start.
async fn follow_shutdown_skills(driver: &dyn Driver, config: &Config) {
    let start = |id: &str| driver.crab(id).ok().and_then(|crab| Some((crab.start_shutdown().ok()??.id, crab)));
    let is_for_all = config.reload().is_ok_and(|config| config.duty.shutdown_skill.is_some());
    let ids = pagu_crab::crab_ids(&config.home).unwrap_or_default();
    let ids = ids.iter().filter(|id| is_for_all || has_own_settings(config, id));
    let runs: Vec<_> = ids.filter_map(|id| start(id)).collect();
    if !runs.is_empty() {
        eprintln!("\nFollowing the shutdown skill, for up to a minute. Ctrl-C again stops at once.");
    }
    while runs.iter().any(|(run, crab)| crab.job_runs().get(*run).is_ok_and(|run| !run.outcome.is_over())) {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// What each `crab.toml` has that is ignored, and any model of its own. A broken one is the driver's to report.
async fn announce_own_settings(config: &Config, providers: &Providers) -> Result<()> {
    for id in pagu_crab::crab_ids(&config.home)?.into_iter().filter(|id| has_own_settings(config, id)) {
        let file = config.home.crabs().join(&id).join("crab.toml");
        let Ok(own) = config.for_crab(&file) else { continue };
        for warning in own.warnings().filter(|warning| config.warnings().all(|shown| shown != *warning)) {
            tracing::warn!("{warning}");
        }
        if ["provider", "model", "base_url"].iter().any(|key| *own.origin(key) == SetBy::File(file.clone())) {
            eprintln!("The crab `{id}` has a model of its own:");
            announce_model(&own, providers).await?;
        }
    }
    Ok(())
}

/// A glance, which spares reading the settings of thousands of crabs that have none.
fn has_own_settings(config: &Config, id: &str) -> bool {
    let file = std::fs::read_to_string(config.home.crabs().join(id).join("crab.toml")).unwrap_or_default();
    file.lines().any(|line| !line.is_empty() && !line.starts_with('#') && !line.starts_with("identity."))
}

/// Names the model, the cap and what it buys, before anything is spent.
pub async fn announce_model(config: &Config, providers: &Providers) -> Result<()> {
    // A home with more crabs than that is no hermit's, and opening them all would be slow.
    for id in pagu_crab::crab_ids(&config.home)?.into_iter().take(10) {
        let own = config.for_crab(&config.home.crabs().join(&id).join("crab.toml"));
        if let Ok(own) = own
            && pagu_crab::leaves_work_to_claude(&own, providers).await
        {
            eprintln!("Claude Code does the work of {id}, at most {} times a day.", own.rhythm.claude_runs_per_day);
        }
    }
    let (choice, models) = match (providers.choice(config).await, providers.models(config).await) {
        (Ok(choice), Ok(models)) => (choice, models),
        (Err(error), _) | (_, Err(error)) => {
            eprintln!("No model: {error}\nMessages wait until there is one.");
            return Ok(());
        }
    };
    let (info, caps) = (models.info(), models.caps());
    eprintln!("Model: {} on {}, because {}.", info.name, info.provider, choice.why);
    let limits = [
        caps.usd.filter(|_| info.price.is_some()).map(|usd| format!("${usd:.2}")),
        caps.tokens.map(|tokens| format!("{tokens} tokens")),
    ];
    let limits = limits.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    match pagu_crab::cycles_per_day(&info, &caps) {
        Some(cycles) => eprintln!(
            "Cap: {limits} a day, which buys {} and keeps a fifth for you. \
             PAGU_USD_PER_DAY and PAGU_TOKENS_PER_DAY change it.",
            match cycles {
                0 => "less than one cycle".into(),
                1 => "about one cycle".into(),
                _ => format!("about {cycles} cycles"),
            }
        ),
        None if info.on_this_machine => eprintln!("It runs on this machine and costs nothing."),
        None => eprintln!("No cap limits this model. PAGU_USD_PER_DAY and PAGU_TOKENS_PER_DAY set one."),
    }
    if hatch::is_interactive() && *config.origin("provider") == SetBy::Default {
        config.home.save("provider", Some(&info.provider))?;
        eprintln!("That provider is now saved in {}; `pagu model` changes it.", config.home.config().display());
    }
    Ok(())
}

/// Sends each line typed in the terminal to the first crab, or after `@id` to that one.
async fn relay_typing(driver: &dyn Driver) {
    // Reading the terminal from the background would stop the whole process.
    if hatch::is_interactive() && super::run::terminal::is_in_front(&std::io::stdin()) {
        eprintln!("Type a line to talk. Ctrl-C stops.\n");
        let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
        while let Ok(Some(line)) = lines.next_segment().await {
            let line = pagu_protocol::text::decode(&line);
            let first = || driver.crabs().ok()?.into_iter().next().map(|crab| crab.id);
            let (id, text) = match line.trim().strip_prefix('@').and_then(|line| line.split_once(' ')) {
                Some((id, text)) => (id.into(), text),
                None if line.trim().is_empty() => continue,
                None => (first().unwrap_or_default(), line.trim()),
            };
            if let Err(error) = driver.send(&id, Input::message(text), None).await {
                eprintln!("Not sent: {error}");
            }
        }
    }
    std::future::pending().await
}
