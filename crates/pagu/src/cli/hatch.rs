//! `pagu hatch`, and the first crab of a home.

use std::{
    io::{self, IsTerminal, Read, Write},
    path::PathBuf,
    process::ExitCode,
    time::Instant,
};

use anyhow::{Result, bail};
use pagu_config::Config;
use pagu_crab::{Genome, Hatching, Identity};
use pagu_protocol::SystemClock;
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex};

const DEFAULT_NAME: &str = "Pagu";
const KEYS_TO_HATCH: usize = 24;

#[derive(clap::Args)]
pub struct Args {
    /// The crab's name
    name: String,
    /// A subject for it to work on
    #[arg(long, value_name = "TOPIC")]
    about: Option<String>,
    /// 64 hex digits that decide its traits [default: from keys that you mash, or random]
    #[arg(long, value_name = "HEX")]
    genome: Option<String>,
    /// A project folder in which it also works, and only when asked
    #[arg(long = "in", value_name = "DIR")]
    project: Option<PathBuf>,
    /// Print the crab as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, config: &Config) -> Result<ExitCode> {
    let genome = match args.genome {
        Some(genome) => Some(genome.parse()?),
        None if is_interactive() && !args.json => Some(mash_keys()?),
        None => None,
    };
    let egg = Hatching { name: args.name, about: args.about, genome, project: args.project };
    let crab = pagu_crab::hatch(&config.home, egg, &SystemClock)?;
    let the_box = config.home.crabs().join(&crab.id).join("box");
    if args.json {
        let mut json = serde_json::to_value(&crab)?;
        json["box"] = the_box.to_string_lossy().into();
        writeln!(io::stdout(), "{json}")?;
    } else {
        writeln!(io::stdout(), "{}  box         {}", portrait(&crab), the_box.display())?;
        eprintln!("\nIt lives while `pagu` or `pagu serve` runs.");
    }
    Ok(ExitCode::SUCCESS)
}

/// Asks the owner when there is one to ask.
pub fn first_crab(about: Option<String>, config: &Config) -> Result<String> {
    let mut egg = Hatching { name: DEFAULT_NAME.into(), about, ..Hatching::default() };
    let show = |crab: pagu_crab::Identity| {
        eprintln!("{}", portrait(&crab));
        crab.id
    };
    if !is_interactive() {
        return Ok(show(pagu_crab::hatch(&config.home, egg, &SystemClock)?));
    }
    eprintln!("There is an egg here.\n");
    let ask_name =
        || Ok::<_, anyhow::Error>(ask(&format!("Name your crab [{DEFAULT_NAME}]:"))?.unwrap_or(DEFAULT_NAME.into()));
    egg.name = ask_name()?;
    if egg.about.is_none() {
        egg.about = ask("Give it a subject, or press Enter to let it choose:")?;
    }
    egg.genome = Some(mash_keys()?);
    loop {
        match pagu_crab::hatch(&config.home, egg.clone(), &SystemClock) {
            Ok(crab) => return Ok(show(crab)),
            Err(pagu_crab::Error::Invalid(why)) if why.contains("name") => eprintln!("Sorry: {why}."),
            Err(error) => bail!(error),
        }
        egg.name = ask_name()?;
    }
}

pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

fn ask(question: &str) -> Result<Option<String>> {
    eprint!("{question} ");
    Ok(super::run::typed_line(&mut io::stdin().lock())?.filter(|answer| !answer.is_empty()))
}

fn mash_keys() -> Result<Genome> {
    eprintln!("Mash the keyboard to crack the egg, then press Enter. The keys and their timing become the genome.");
    let normal = termios::tcgetattr(io::stdin())?;
    let mut raw = normal.clone();
    // Ctrl-C is read as a key, so that the terminal is put back before pagu stops.
    raw.local_modes -= LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG;
    raw.special_codes[SpecialCodeIndex::VMIN] = 1;
    termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
    let genome = read_keys();
    termios::tcsetattr(io::stdin(), OptionalActions::Flush, &normal)?;
    eprintln!("\n");
    genome
}

fn read_keys() -> Result<Genome> {
    let (began, mut keys) = (Instant::now(), Vec::new());
    for key in io::stdin().lock().bytes() {
        let key = char::from(key?);
        keys.push((key, began.elapsed()));
        match key {
            '\u{3}' => bail!("stopped; nothing was hatched"),
            '\n' | '\r' | '\u{4}' => break,
            _ => {}
        }
        let cracked = keys.len().min(KEYS_TO_HATCH);
        let hint = if cracked == KEYS_TO_HATCH { " Something moves. Press Enter." } else { "" };
        let (cracks, shell) = ("/\\".repeat(cracked), "·".repeat(KEYS_TO_HATCH - cracked));
        let _ = write!(io::stderr(), "\r  ({}{shell}){hint}", &cracks[..cracked]);
    }
    Ok(Genome::from_keys(&keys))
}

fn portrait(crab: &Identity) -> String {
    let Identity { name, genome, traits, about, .. } = crab;
    let about = about.as_ref().map(|about| format!("  subject     {about}\n")).unwrap_or_default();
    format!(
        "{name} has hatched.\n  temperament {}\n  curiosities {}\n  thinks by   {}\n{about}  genome      {genome}\n",
        traits.temperament,
        traits.domains.join("; "),
        traits.thinking_styles.join("; "),
    )
}
