//! `pagu hook`. It starts before anything that can fail or cost time, and whatever happens it exits with 0: a host
//! takes any other code for an objection, and 2 for an order to block the user's prompt.

use std::{
    ffi::OsString,
    io::{self, Read, Seek, Write},
    os::unix::process::CommandExt,
    process::ExitCode,
    sync::{Arc, Once},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use clap::Parser;
use pagu_config::{Config, Sources};
use pagu_hosts::{
    SharedVault,
    hook::{Answer, Hook, Input, MAX_INPUT_BYTES},
};
use pagu_protocol::SystemClock;

use super::{background, key_and_value, wiring};

/// The name under which a hook starts this program again, for the work that it does not wait for.
const CATCH_UP: &str = "catch-up";
/// Set for a hook that has left its host behind.
const DETACHED: &str = "_PAGU_DETACHED";
/// Half of what Claude Code gives a plugin's hooks when a session ends, whatever `timeout` they declare.
const LAST_MOMENTS: Duration = Duration::from_millis(750);

#[derive(clap::Args)]
pub struct Args {
    /// session-start, recall, capture, pre-compact or session-end. ClawMem's names work too
    name: String,
    /// Use this named vault in place of the default one
    #[arg(long, value_name = "NAME")]
    vault: Option<String>,
}

/// Answer a host's lifecycle hook: JSON on standard input, JSON on standard output, always exit code 0
#[derive(Parser)]
#[command(name = "pagu hook", no_binary_name = true)]
struct Alone {
    #[command(flatten)]
    args: Args,
    /// Override a setting, as in `--set memory_profile=speed`
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    set: Vec<(String, String)>,
}

/// The command line without the word `hook`, if that is its command.
pub fn arguments() -> Option<Vec<OsString>> {
    let (mut arguments, mut at): (Vec<_>, _) = (std::env::args_os().skip(1).collect(), 0);
    while let Some(rest) = arguments.get(at)?.to_str()?.strip_prefix("--set") {
        at += if rest.is_empty() { 2 } else { 1 };
    }
    (arguments.remove(at) == "hook").then_some(arguments)
}

pub fn run(arguments: Vec<OsString>, sources: Sources) -> ExitCode {
    let Alone { args: Args { name, vault }, set: mut flags } = match Alone::try_parse_from(arguments) {
        Ok(parsed) => parsed,
        Err(complaint) => {
            let _ = complaint.print();
            return ExitCode::SUCCESS;
        }
    };
    flags.extend(vault.map(|name| ("vault".into(), name)));
    let sources = Sources { flags, ..sources };
    let outcome = std::panic::catch_unwind(|| match name.as_str() {
        CATCH_UP => catch_up(sources),
        name => Hook::named(name).map_err(Into::into).and_then(|hook| answer(hook, sources)),
    });
    if let Ok(Err(error)) = outcome {
        eprintln!("pagu: {error:#}");
    }
    ExitCode::SUCCESS
}

fn answer(hook: Hook, sources: Sources) -> Result<()> {
    static ANSWERED: Once = Once::new();
    let print = move |context: &str| ANSWERED.call_once(|| drop(writeln!(io::stdout(), "{}", hook.output(context))));
    std::thread::Builder::new().spawn(move || {
        std::thread::sleep(hook.time_limit());
        eprintln!("pagu: the hook gave up after {:?}", hook.time_limit());
        print("");
        std::process::exit(0);
    })?;
    let answer = || {
        let mut bytes = Vec::new();
        io::stdin().take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        let input = Input::parse(&bytes)?;
        if outlive_session(&input, &bytes)? {
            return Ok(Answer::default());
        }
        anyhow::Ok(background::vault_for_hosts(Config::load(sources.clone())?, sources.clone())?.hook(hook, &input)?)
    };
    let answer = answer().inspect_err(|_| print(""))?;
    print(&answer.context);
    if answer.leaves_work { start_catching_up(&sources).context("cannot start the background work") } else { Ok(()) }
}

/// At the end of a session, hands this hook's work to a process that the host will not end. True if it did.
pub fn outlive_session(input: &Input, bytes: &[u8]) -> io::Result<bool> {
    if !input.ends_session() || std::env::var_os(DETACHED).is_some() {
        return Ok(false);
    }
    let (began, mut stdin, mut arguments) = (Instant::now(), tempfile::tempfile()?, std::env::args_os());
    stdin.write_all(bytes).and_then(|()| stdin.rewind())?;
    let mut command = background::detached()?;
    command.arg0(arguments.next().unwrap_or_default()).args(arguments).env(DETACHED, "1");
    let mut child = command.stdin(stdin).spawn()?;
    // It is usually done in time, and then a session that starts right away finds all of this one.
    while child.try_wait()?.is_none() && began.elapsed() < LAST_MOMENTS {
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(true)
}

fn start_catching_up(sources: &Sources) -> io::Result<()> {
    background::command(sources, &["hook", CATCH_UP])?.env("HF_HUB_OFFLINE", "1").spawn().map(drop)
}

fn catch_up(sources: Sources) -> Result<()> {
    let config = Config::load(sources)?;
    let (providers, shared) = (wiring::providers(&config)?, SharedVault::open(config, Arc::new(SystemClock))?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(shared.catch_up(&providers))?)
}
