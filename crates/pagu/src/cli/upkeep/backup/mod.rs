//! `pagu backup`: a home or one crab as a gzipped tar file, which begins with its manifest.

mod pack;
mod places;
pub mod restore;

use std::{
    fs::File,
    io::{BufWriter, IsTerminal, Write, stdout},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use flate2::{Compression, write::GzEncoder};
use jiff::Timestamp;
use pagu_config::Home;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::pack::{Packed, Packer};
pub use self::places::{NESTS, SCRATCH};
use super::{counted, id_of, size, some_of};
use crate::cli::run::printable;

const MANIFEST: &str = "pagu-backup.json";
/// The folder in the archive that stands for the home.
const ROOT: &str = "home";
const PLENTY_BYTES: u64 = 4 << 30;

#[derive(clap::Args)]
pub struct Args {
    /// A new file, a folder for one, or `-` for standard output [default: pagu-DATE-TIME.tar.gz]
    file: Option<PathBuf>,
    /// Only this crab
    #[arg(long, value_name = "ID")]
    crab: Option<String>,
    /// Also the keys, the token, and the channels and webhooks with their secrets
    #[arg(long)]
    with_keys: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: String,
    made: Timestamp,
    crab: Option<String>,
    with_keys: bool,
}

pub fn run(args: Args, home: &Home) -> Result<ExitCode> {
    let crab = args.crab.map(|name| id_of(home, &name)).transpose()?;
    let manifest =
        Manifest { version: env!("CARGO_PKG_VERSION").into(), made: Timestamp::now(), crab, with_keys: args.with_keys };
    let wanted = args.file.unwrap_or(".".into());
    let packed = if wanted == Path::new("-") {
        ensure!(
            !stdout().is_terminal() && !args.json,
            "`-` writes the backup itself. Send it to a file, with no --json"
        );
        write(&manifest, home, &roomy_folder(home), stdout().lock())?
    } else {
        let name =
            format!("pagu-{}{}.tar.gz", manifest.crab.as_ref().map_or(String::new(), |id| format!("{id}-")), now());
        let file = if wanted.is_dir() { wanted.join(name) } else { wanted };
        let (packed, bytes) = save(&manifest, home, &file)?;
        if args.json {
            let mut shown = json!(packed);
            (shown["file"], shown["bytes"]) = (json!(file.to_string_lossy()), json!(bytes));
            shown["with_keys"] = manifest.with_keys.into();
            println!("{shown}");
        } else {
            let (crabs, files) = (counted(packed.crabs, "crab"), counted(packed.files, "file"));
            println!("Saved {crabs} and {files} in {} ({}).", file.display(), size(bytes));
        }
        packed
    };
    let keys = printable(&some_of(&packed.keys));
    match manifest.with_keys {
        _ if keys.is_empty() => {}
        true => eprintln!("It holds secrets, so keep it as you would a key: {keys}."),
        false => eprintln!("Left out, since they hold secrets: {keys}. --with-keys takes them too."),
    }
    packed.problems.iter().for_each(|problem| eprintln!("pagu: {}", printable(problem)));
    Ok(if packed.problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Where a database's snapshot can lie while it is packed, though the home's disk be full.
fn roomy_folder(home: &Home) -> PathBuf {
    let free = |folder: &PathBuf| rustix::fs::statvfs(folder).map_or(0, |it| it.f_bavail.saturating_mul(it.f_frsize));
    // Of those with plenty, the last is taken.
    let folders = ["/dev/shm".into(), std::env::temp_dir(), home.path().into()];
    folders.into_iter().max_by_key(|folder| free(folder).min(PLENTY_BYTES)).unwrap_or_default()
}

/// A new folder for what is taken out of the way. It is not made yet.
pub fn folder_aside(home: &Home) -> PathBuf {
    let mut folders = (1..).map(|number| home.path().join(places::REPLACED).join(format!("{}-{number}", now())));
    folders.find(|folder| !folder.exists()).unwrap_or_default()
}

fn now() -> String {
    jiff::ZonedDateTime::now().strftime("%Y-%m-%d-%H%M%S").to_string()
}

/// The file appears whole or not at all, and only its owner can read it.
fn save(manifest: &Manifest, home: &Home, file: &Path) -> Result<(Packed, u64)> {
    ensure!(!file.exists(), "{} is already there. Choose another name, or name a folder", file.display());
    let unwritable = || format!("cannot write {}; choose a folder of your own that has room", file.display());
    let folder = std::path::absolute(file)?.parent().unwrap_or(file).canonicalize().with_context(unwritable)?;
    ensure!(!folder.starts_with(home.path()), "a backup inside the home is lost with it. Name a place outside");
    let draft = tempfile::Builder::new().prefix(SCRATCH).tempfile_in(&folder).with_context(unwritable)?;
    let packed = write(manifest, home, &folder, draft.as_file()).with_context(unwritable)?;
    draft.as_file().sync_all().with_context(unwritable)?;
    Ok((packed, draft.persist(file).with_context(unwritable)?.metadata()?.len()))
}

fn write(manifest: &Manifest, home: &Home, scratch: &Path, out: impl Write) -> Result<Packed> {
    let scratch = tempfile::Builder::new().prefix(SCRATCH).tempdir_in(scratch)?;
    let mut archive = tar::Builder::new(GzEncoder::new(BufWriter::new(out), Compression::new(3)));
    let (text, mut header) = (serde_json::to_vec(manifest)?, pack::header(tar::EntryType::Regular, 0o600));
    header.set_size(text.len() as u64);
    header.set_mtime(manifest.made.as_second().try_into().unwrap_or_default());
    archive.append_data(&mut header, MANIFEST, &text[..])?;
    let mut packer = Packer {
        archive: &mut archive,
        home: home.path(),
        snapshot: scratch.path().join("snapshot"),
        crab: manifest.crab.as_deref(),
        with_keys: manifest.with_keys,
        packed: Packed::default(),
    };
    packer.folder(&File::open(home.path())?, Path::new(""))?;
    let packed = packer.packed;
    archive.into_inner()?.finish()?.flush()?;
    Ok(packed)
}
