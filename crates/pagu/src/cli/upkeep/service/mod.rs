//! `pagu service`: a systemd user unit or a launchd agent for one home.

mod carry;
mod manager;

use std::{
    fs,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use pagu_config::{Home, Sources, write_atomically};
use pagu_crab::HomeLock;
use serde_json::json;

use self::manager::Manager;
pub use self::manager::Service;

pub const LINGER: &str = "`loginctl enable-linger` keeps it running, and starts it with the machine";
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// The service manager [default: this system's]
    #[arg(long, global = true, ignore_case = true)]
    manager: Option<Manager>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Whether the service is installed and running (the default)
    Status,
    /// Install the service and start it. Settings from this shell's variables are saved in config.toml
    Install {
        /// Also copy this shell's keys to the home's .env
        #[arg(long)]
        with_keys: bool,
        /// Leave it stopped until `pagu service start` or the next login
        #[arg(long)]
        no_start: bool,
    },
    /// Start it
    Start,
    /// Stop it until `pagu service start` or the next login
    Stop,
    /// Stop it and start it, as after an upgrade
    Restart,
    /// Stop it and remove it. The home stays
    #[command(alias = "uninstall")]
    Remove,
    /// Print the file that `install` would write
    Show,
}

pub async fn run(args: Args, sources: Sources) -> Result<()> {
    let home = sources.home()?;
    let (service, action) = (Service::of(&home, args.manager)?, args.action.unwrap_or(Action::Status));
    let needs_file = matches!(action, Action::Start | Action::Stop | Action::Restart);
    ensure!(!needs_file || service.is_installed(), "this home has no service. `pagu service install` makes one");
    match action {
        Action::Status => {}
        Action::Show => {
            println!("{}", service.text()?.trim_end());
            return Ok(());
        }
        Action::Install { with_keys, no_start } => install(&service, sources, with_keys, no_start).await?,
        Action::Start if service.is_active() => {}
        Action::Start => start(&service, &home)?,
        Action::Stop => stop(&service, &home)?,
        Action::Restart => stop(&service, &home).and_then(|()| start(&service, &home))?,
        Action::Remove => remove(&service, &home)?,
    }
    let (name, is_installed) = (&service.name, service.is_installed());
    let (is_running, log) = (is_installed && service.is_active() && HomeLock::is_held(&home), service.log_command());
    if args.json {
        let file = service.file.to_string_lossy();
        println!("{}", json!({"name": name, "file": file, "installed": is_installed, "running": is_running}));
    } else if is_running {
        println!("The service {name} is running. `pagu status` shows the crabs, and `{log}` its warnings.");
    } else if is_installed {
        println!("The service {name} is not running. `pagu service start` starts it, and `{log}` shows its warnings.");
    } else {
        println!("This home has no service. `pagu service install` makes one.");
    }
    Ok(())
}

async fn install(service: &Service, sources: Sources, with_keys: bool, no_start: bool) -> Result<()> {
    let (home, text, file) = (sources.home()?, service.text()?, &service.file);
    let is_new = !service.is_installed();
    let written =
        file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| write_atomically(file, text.as_bytes()));
    written.with_context(|| format!("cannot write {}; check the folder's permissions", file.display()))?;
    let prepared = match service.enable(true) {
        Ok(()) => carry::settings_and_keys(sources, with_keys).await,
        failed => failed,
    };
    if prepared.is_err() && is_new {
        let _ = (service.enable(false), fs::remove_file(file));
    }
    prepared?;
    eprintln!("Installed {}.", file.display());
    if service.ends_at_logout() {
        tracing::warn!("systemd stops the service when you log out. {LINGER}");
    }
    if no_start { Ok(()) } else { stop(service, &home).and_then(|()| start(service, &home)) }
}

fn start(service: &Service, home: &Home) -> Result<()> {
    ensure!(
        !HomeLock::is_held(home),
        "another pagu runs this home's crabs. Stop it with Ctrl-C, then run `pagu service start`"
    );
    let advice = format!("the service did not start. `{}` says why, and `pagu doctor` may", service.log_command());
    service.start().context(advice.clone())?;
    ensure!(wait_until(|| HomeLock::is_held(home)), advice);
    Ok(())
}

fn stop(service: &Service, home: &Home) -> Result<()> {
    let was_active = service.is_active();
    service.stop()?;
    let has_stopped = !was_active || wait_until(|| !HomeLock::is_held(home) && !service.is_active());
    ensure!(has_stopped, "a pagu still runs this home's crabs. Its process is named in serve.lock; end it");
    Ok(())
}

fn remove(service: &Service, home: &Home) -> Result<()> {
    if !service.is_installed() {
        return Ok(());
    }
    let file = &service.file;
    let stopped = stop(service, home).and_then(|()| service.enable(false));
    stopped.with_context(|| format!("{} is left in place, and can be deleted by hand", file.display()))?;
    fs::remove_file(file)
        .with_context(|| format!("cannot remove {}; check the folder's permissions", file.display()))?;
    service.forget()
}

/// launchd answers before the process has started or ended.
fn wait_until(is_so: impl Fn() -> bool) -> bool {
    let began = Instant::now();
    while !is_so() && began.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(50));
    }
    is_so()
}
