//! `pagu undo`, and a change as the terminal shows it.

use std::{process::ExitCode, sync::Arc};

use anyhow::{Result, bail};
use pagu_config::Config;
use pagu_crab::Crab;
use pagu_protocol::{Clock, SystemClock, text::one_line};
use pagu_undo::{Change, FileDiff, History};
use serde_json::json;

use super::{feed::COLOURED, run::printable};

const MOST_LISTED: u32 = 30;
/// Of a diff that nobody asked for.
const GLIMPSE_LINES: usize = 24;

#[derive(clap::Args)]
pub struct Args {
    /// Which change [default: the latest]
    change: Option<String>,
    /// A crab's changes, in place of those of `pagu run` in this folder
    #[arg(long, value_name = "ID")]
    crab: Option<String>,
    /// List the latest changes, and change nothing
    #[arg(long, group = "verb", conflicts_with = "change")]
    list: bool,
    /// Print the diff, and change nothing
    #[arg(long, group = "verb")]
    show: bool,
    /// Put back what was taken back
    #[arg(long, group = "verb")]
    redo: bool,
    /// Only this file or folder of the change, as its list names it. May be repeated
    #[arg(long = "file", value_name = "PATH", conflicts_with_all = ["list", "show"])]
    files: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, config: &Config) -> Result<ExitCode> {
    let crab = args.crab.as_ref().map(|id| Crab::open(config, id, Arc::new(SystemClock))).transpose()?;
    let history = match &crab {
        Some(crab) => crab.history(),
        None => History::of_runs(&std::env::current_dir()?, config),
    };
    let (id, latest) = (args.change.as_deref(), history.list(MOST_LISTED)?);
    let names: Vec<_> = args.files.iter().map(|name| name.trim_start_matches("./").to_owned()).collect();
    let mut fell_short = false;
    let (json, text) = match (&latest[..], &crab) {
        _ if args.list => (json!(latest), latest.iter().map(row).collect::<Vec<_>>().join("\n")),
        ([], Some(crab)) => bail!("{} has made no change that is still kept", crab.identity().name),
        ([], None) => bail!("no change by `pagu run` in this folder is kept. For a crab's, add --crab ID"),
        ([newest, ..], _) if args.show => {
            let standing = latest.iter().find(|change| !change.undone).unwrap_or(newest);
            let change = history.get(id.unwrap_or(&standing.id))?;
            let files = history.diff(&change)?;
            let lines = files.iter().flat_map(lines).map(|line| if *COLOURED { painted(&line) } else { line });
            let text = std::iter::once(row(&change)).chain(lines).collect::<Vec<_>>().join("\n");
            let mut json = json!(change);
            json["files"] = json!(files);
            (json, text)
        }
        _ => {
            let outcome = match &crab {
                Some(crab) => crab.undo_files(id, args.redo, &names)?,
                None => history.undo_files(id, args.redo, &names)?,
            };
            fell_short = outcome.fell_short();
            (json!(outcome), printable(&outcome.to_string()))
        }
    };
    match args.json {
        true => println!("{json}"),
        false if text.is_empty() => eprintln!("No change is kept."),
        // Its colours are pagu's own, and `println!` would take them out.
        false => std::io::Write::write_all(&mut std::io::stdout(), format!("{text}\n").as_bytes())?,
    }
    Ok(if fell_short { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn row(Change { id, work, at, paths, standing, .. }: &Change) -> String {
    let at = at.to_zoned_datetime(SystemClock.zone()).strftime("%F %H:%M").to_string();
    let undone = match standing.len() {
        0 => " (taken back)".into(),
        left if left < paths.len() => {
            format!(" (taken back but for {})", printable(&one_line(&standing.join(", "), 80)))
        }
        _ => String::new(),
    };
    format!("{id}  {at}  {work}{undone}: {}", printable(&one_line(&paths.join(", "), 80)))
}

/// The start of a change's diff, and last the command that takes it back. `whose` is the rest of that command.
pub fn glimpse(history: &History, id: &str, whose: &str) -> Result<Vec<String>> {
    let change = history.get(id)?;
    let mut files = history.diff(&change)?;
    // The page that is exported beside a report begins with its styles.
    files.sort_by_key(|file| file.path.ends_with(".html"));
    let mut lines: Vec<_> = files.iter().flat_map(lines).take(GLIMPSE_LINES + 1).collect();
    let rest = lines.drain(GLIMPSE_LINES.min(lines.len())..).next().map(|_| ", and with --show prints the rest");
    let but = match &change.lost[..] {
        [] => String::new(),
        lost => format!(" but for {}", printable(&one_line(&lost.join(", "), 200))),
    };
    lines.push(format!("`pagu undo {id}{whose}` takes this back{but}{}", rest.unwrap_or_default()));
    Ok(lines)
}

fn lines(FileDiff { path, kind, diff, added, removed, note }: &FileDiff) -> impl Iterator<Item = String> {
    let counts = if diff.is_empty() { String::new() } else { format!(" (+{added} -{removed})") };
    let note = note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
    let title = format!("{kind} {}{counts}{note}", one_line(path, 300));
    std::iter::once(printable(&title)).chain(diff.lines().map(printable))
}

pub fn painted(line: &str) -> String {
    let colour = match line.as_bytes().first() {
        Some(b'+') => 32,
        Some(b'-') => 31,
        Some(b' ' | b'@' | b'`') => 2,
        _ => 1,
    };
    format!("\x1b[{colour}m{line}\x1b[0m")
}
