//! `pagu restore`: unpack beside the home's own files, check, then move into place. Nothing is deleted.

use std::{
    fs::{self, File},
    io::{self, BufReader, Read},
    path::{Component, Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use flate2::read::GzDecoder;
use pagu_config::Home;
use pagu_llm::Meter;
use pagu_protocol::SystemClock;
use pagu_store::Db;
use serde_json::json;
use tar::EntryType;

use super::{
    MANIFEST, Manifest, ROOT, folder_aside,
    places::{NESTS, SCRATCH, is_database, may_be_link},
};
use crate::cli::{
    rhythm::local,
    run::printable,
    upkeep::{counted, damage, some_of},
};

const MOST_MANIFEST_BYTES: u64 = 1 << 16;

#[derive(clap::Args)]
pub struct Args {
    /// What `pagu backup` wrote, or `-` for standard input
    file: PathBuf,
    /// Only this crab
    #[arg(long, value_name = "ID")]
    crab: Option<String>,
    /// Give the one crab another id, so that it can live beside its original
    #[arg(long = "as", value_name = "ID")]
    new_id: Option<String>,
    /// Move what is in the way to the folder `replaced` in the home
    #[arg(long)]
    replace: bool,
    /// Only the stores that are damaged or lost in the home; all else stays as it is now
    #[arg(long, conflicts_with_all = ["new_id", "replace"])]
    damaged: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A file or folder that moves as one: where it is in the backup, and where it goes in the home.
struct Part {
    from: PathBuf,
    to: PathBuf,
}

pub fn run(args: Args, home: &Home) -> Result<ExitCode> {
    let file = args.file.display();
    let input: Box<dyn Read> = match args.file.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(&args.file).with_context(|| format!("cannot read {file}; check its name"))?),
    };
    let scratch = tempfile::Builder::new().prefix(SCRATCH).tempdir_in(home.path())?;
    let wanted = args.crab.as_deref().map(pagu_crab::slug);
    let manifest =
        unpack(input, scratch.path(), wanted.as_deref()).with_context(|| format!("nothing is restored from {file}"))?;
    let (unpacked, one) = (scratch.path().join(ROOT), wanted.is_some() || manifest.crab.is_some());
    let mut parts = parts(&unpacked)?;
    ensure!(!one || parts.len() == 1, "{file} holds no such crab. `tar -tzf {file} | grep crab.toml` lists them");
    if let Some(id) = &args.new_id {
        ensure!(one, "--as is for one crab. Say which with --crab");
        ensure!(!pagu_crab::slug(id).is_empty(), "an id needs a letter or digit");
        parts[0].to.set_file_name(pagu_crab::slug(id));
    }

    let is_taken = |part: &Part| home.path().join(&part.to).symlink_metadata().is_ok();
    let (spoilt, mut problems) = (damage::damaged_in(&unpacked), Vec::new());
    if args.damaged {
        let is_wanted = |store: &PathBuf| !one || store.starts_with(&parts[0].to);
        let wanted = Vec::from_iter(damage::damaged_in(home.path()).into_iter().filter(is_wanted));
        ensure!(!wanted.is_empty(), "no store of the home is damaged. --replace goes back to the backup all the same");
        let is_sound = |store: &PathBuf| unpacked.join(store).is_file() && !spoilt.contains(store);
        let (sound, lacking): (Vec<_>, Vec<_>) = wanted.into_iter().partition(is_sound);
        parts = sound.into_iter().map(|store| Part { from: store.clone(), to: store }).collect();
        problems.extend(lacking.iter().map(|store| format!("{file} has no sound {}", store.display())));
    } else {
        // Damage never takes the place of what the home has. Where it has nothing, a crab's other files are worth having.
        parts.retain(|part| {
            let Some(store) = spoilt.iter().find(|store| store.starts_with(&part.from)) else { return true };
            let outcome = if is_taken(part) { "stays as the home has it" } else { "is restored with that damage" };
            problems.push(format!("{} is damaged in {file}, so {} {outcome}", store.display(), part.to.display()));
            !is_taken(part)
        });
    }
    ensure!(!parts.is_empty() || problems.is_empty(), "{}. Try an older backup", printable(&problems.join("; ")));

    let taken: Vec<_> = parts.iter().filter(|part| is_taken(part)).map(|part| part.to.display().to_string()).collect();
    let beside = if one { "--as ID restores the crab beside it" } else { "another PAGU_HOME leaves this one alone" };
    ensure!(
        taken.is_empty() || args.replace || args.damaged,
        "the home already has {}. --replace moves that out of the way, and {beside}",
        printable(&some_of(&taken))
    );
    // A running pagu adopts a new crab, but holds open the files of those it has.
    let needs_lock = !one || !taken.is_empty() || args.damaged;
    let _lock = needs_lock.then(|| damage::lock_out_server(home, "restoring a backup")).transpose()?;
    if let Some(ledger) = parts.iter().find(|part| home.path().join(&part.to) == home.database())
        && let Err(error) = keep_spending(&home.database(), &unpacked.join(&ledger.from))
    {
        let cause = if matches!(error, pagu_store::Error::Damaged { .. }) {
            "home.db is damaged".into()
        } else {
            error.to_string()
        };
        tracing::warn!("what was spent since the backup no longer counts against a cap: {cause}");
    }
    let aside = folder_aside(home);
    for part in &parts {
        let (new, place) = (unpacked.join(&part.from), home.path().join(&part.to));
        put(&new, &place, &aside.join(&part.to), is_database(&part.to)).with_context(|| {
            format!(
                "the restore stopped at {}; check its permissions, and run it again with --replace",
                place.display()
            )
        })?;
    }

    let ids = parts.iter().filter_map(|part| part.to.strip_prefix("crabs").ok()?.iter().next());
    let mut crabs = Vec::from_iter(ids.map(|id| id.display().to_string()));
    crabs.dedup();
    let aside = aside.exists().then(|| aside.display().to_string());
    if args.json {
        let Manifest { made, with_keys, .. } = manifest;
        let shown =
            json!({"crabs": crabs, "made": made, "with_keys": with_keys, "replaced": aside, "problems": problems});
        println!("{shown}");
    } else {
        let what = match (args.damaged, one) {
            (true, _) => some_of(&Vec::from_iter(parts.iter().map(|part| part.to.display().to_string()))),
            (false, true) => crabs.join(""),
            (false, false) => format!("the home with {}", counted(crabs.len(), "crab")),
        };
        println!("Restored {}, as of {}.", printable(&what), local(Some(manifest.made)));
        aside.inspect(|aside| println!("What was there is now in {aside}; delete it when all is well."));
        if !manifest.with_keys && !args.damaged {
            eprintln!(
                "The backup has no keys, channels or webhooks. Those of this home stay; `pagu doctor` checks them."
            );
        }
    }
    problems.iter().for_each(|it| eprintln!("pagu: {}. `pagu doctor` says what is left to mend", printable(it)));
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn unpack(input: impl Read, into: &Path, crab: Option<&str>) -> Result<Manifest> {
    let broken = |error: io::Error| anyhow!("{error}. It is damaged or cut short, or the disk is full");
    let mut archive = tar::Archive::new(GzDecoder::new(BufReader::new(input)));
    let mut entries = archive.entries()?;
    let first = entries.next().and_then(Result::ok).filter(|first| *first.path_bytes() == *MANIFEST.as_bytes());
    let manifest: Manifest = (first.and_then(|first| serde_json::from_reader(first.take(MOST_MANIFEST_BYTES)).ok()))
        .context("it is not a file that `pagu backup` wrote. For another program's data, use `pagu import`")?;
    let numbers = |version: &str| Vec::from_iter(version.split(['.', '-']).map_while(|part| part.parse::<u64>().ok()));
    let version = printable(&manifest.version);
    ensure!(numbers(&version) <= numbers(env!("CARGO_PKG_VERSION")), "pagu {version} wrote it. Upgrade pagu first");

    let only = crab.or(manifest.crab.as_deref()).map(|id| Path::new("crabs").join(id));
    fs::create_dir(into.join(ROOT))?;
    for entry in entries {
        let mut entry = entry.map_err(broken)?;
        let (name, kind) = (entry.path().map_err(broken)?.into_owned(), entry.header().entry_type());
        let is_plain = |path: &&Path| path.components().all(|part| matches!(part, Component::Normal(_)));
        let is_allowed =
            |path: &&Path| kind.is_file() || kind.is_dir() || kind == EntryType::Symlink && may_be_link(path);
        let path = name.strip_prefix(ROOT).ok().filter(is_plain).filter(is_allowed);
        let path =
            path.with_context(|| format!("it holds {name:?}, which no backup does. Use one that was not altered"))?;
        if only.as_ref().is_some_and(|only| !path.starts_with(only)) {
            continue;
        }
        entry.unpack_in(into).map_err(broken)?;
    }
    // The checksum comes last.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(broken)?;
    Ok(manifest)
}

fn parts(unpacked: &Path) -> io::Result<Vec<Part>> {
    let inside = |folder: &Path| -> io::Result<Vec<PathBuf>> {
        fs::read_dir(unpacked.join(folder))?.map(|entry| Ok(folder.join(entry?.file_name()))).collect()
    };
    let mut paths = Vec::new();
    for path in inside(Path::new(""))? {
        paths.extend(if NESTS.iter().any(|nest| path == Path::new(nest)) { inside(&path)? } else { vec![path] });
    }
    paths.sort();
    Ok(paths.into_iter().map(|path| Part { from: path.clone(), to: path }).collect())
}

fn keep_spending(ledger: &Path, restored: &Path) -> Result<(), pagu_store::Error> {
    if !pagu_store::existed(ledger) {
        return Ok(());
    }
    pagu_store::require(ledger)?;
    Meter::open(Db::open(restored)?, Arc::new(SystemClock))?.catch_up_with(ledger)
}

fn put(new: &Path, place: &Path, aside: &Path, is_store: bool) -> io::Result<()> {
    let connections = place.join("connections.db");
    if connections.is_file() && !new.join("connections.db").exists() {
        let _ =
            pagu_store::copy(&connections, &new.join("connections.db")).inspect_err(|error| tracing::warn!("{error}"));
    }
    if is_store {
        // A log that stayed behind would be played into the restored database.
        damage::set_aside(place, aside.parent().unwrap_or(aside))?;
    } else if place.symlink_metadata().is_ok() {
        shift(place, aside)?;
    }
    shift(new, place)
}

fn shift(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(from, to))
}
