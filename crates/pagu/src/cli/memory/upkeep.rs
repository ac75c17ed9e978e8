//! The commands that work on a whole vault.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use pagu_memory::{Collection, Imported, Indexed, Profile, Vault, project_documented_in};
use serde_json::json;

use super::Session;

const EMBEDDED_AT_ONCE: usize = 32;
const PROBLEMS_SHOWN: usize = 20;

#[derive(clap::Subcommand)]
pub enum Collections {
    /// Print each collection's name, folder and pattern
    List,
    /// Index a folder of notes and documents, and keep it indexed
    Add {
        folder: PathBuf,
        /// Left out, the folder's name
        #[arg(long)]
        name: Option<String>,
        #[arg(long, default_value = Collection::DEFAULT_PATTERN)]
        pattern: String,
        /// Recall it in every project, even if it lies in a repository of code
        #[arg(long)]
        everywhere: bool,
    },
    /// Take a collection out of the vault. Its files are not touched
    Remove { name: String },
}

pub fn open(file: &Path) -> Result<Box<dyn BufRead>> {
    if file == "-" {
        return Ok(Box::new(io::stdin().lock()));
    }
    ensure!(!file.is_dir(), "{} is a folder. To index its notes: pagu memory collection add FOLDER", file.display());
    Ok(Box::new(BufReader::new(File::open(file).with_context(|| format!("cannot read {}", file.display()))?)))
}

pub fn import(file: &Path, Session { vault, print, .. }: &Session) -> Result<()> {
    let imported = vault.import(open(file)?)?;
    let Imported { added, known, forgotten, skipped } = &imported;
    skipped.iter().take(PROBLEMS_SHOWN).for_each(|(line, why)| eprintln!("{}, line {line}: {why}", file.display()));
    let mut summary = format!("Imported {added}; {known} already known");
    if *forgotten > 0 {
        summary += &format!("; {forgotten} left out as forgotten");
    }
    print.either(&imported, &format!("{summary}."))?;
    ensure!(
        skipped.is_empty(),
        "lines skipped: {}. Mend them and import again; nothing will be doubled",
        skipped.len()
    );
    Ok(())
}

pub fn export(file: Option<PathBuf>, vault: &Vault) -> Result<()> {
    let Some(file) = file.filter(|file| file != "-") else {
        if io::IsTerminal::is_terminal(&io::stdout()) {
            let mut lines = Vec::new();
            vault.export(&mut lines)?;
            return Ok(crate::printing::write(&String::from_utf8_lossy(&lines))?);
        }
        return Ok(vault.export(BufWriter::new(io::stdout().lock()))?);
    };
    let created = File::options().write(true).create(true).truncate(true).mode(0o600).open(&file);
    Ok(vault.export(BufWriter::new(created.with_context(|| format!("cannot write {}", file.display()))?))?)
}

pub fn collections(action: Option<Collections>, session: &Session) -> Result<()> {
    let vault = &session.vault;
    match action.unwrap_or(Collections::List) {
        Collections::List => {
            let line = |each: &Collection| format!("{}  {}  {}", each.name, each.path.display(), each.pattern);
            session.print.list(
                &vault.collections()?,
                line,
                "No collections. `pagu memory collection add FOLDER` makes one.",
            )
        }
        Collections::Add { folder, name, pattern, everywhere } => {
            let path = fs::canonicalize(&folder).ok().filter(|path| path.is_dir());
            let path = path.with_context(|| format!("{} is not a folder", folder.display()))?;
            let own_name = path.file_name().unwrap_or_default().to_string_lossy();
            let name = name.unwrap_or_else(|| own_name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-"));
            if let Some(other) = vault.collections()?.iter().find(|other| other.name == name && other.path != path) {
                bail!("`{name}` already names {}. Choose another with --name", other.path.display());
            }
            let project = project_documented_in(&path).filter(|_| !everywhere && session.crab.is_none());
            if let Some(project) = &project {
                eprintln!(
                    "Agents recall it only in {project}. To share it with all projects, add it with --everywhere."
                );
            } else if !everywhere && session.crab.is_none() {
                eprintln!("Agents recall it in every project.");
            }
            let collection = Collection { name, path, pattern, project };
            vault.put_collection(&collection)?;
            report(&collection.name, &vault.index_collection(&collection)?, session)
        }
        Collections::Remove { name } => report(&name, &vault.remove_collection(&name)?, session),
    }
}

pub fn index(session: &Session) -> Result<()> {
    if let Some(crab) = &session.crab {
        report("its box", &crab.notes().index_box()?, session)?;
    }
    let mut outcome = Ok(());
    for collection in session.vault.collections()? {
        match session.vault.index_collection(&collection) {
            Ok(indexed) => report(&collection.name, &indexed, session)?,
            Err(error) => outcome = Err(error.into()),
        }
    }
    outcome
}

/// Without a server nothing watches the folders, so a search first looks for changed files.
pub fn refresh(Session { vault, crab, .. }: &Session) -> Result<()> {
    crab.iter().try_for_each(|crab| crab.notes().index_box().map(drop))?;
    for collection in vault.collections()? {
        if let Err(error) = vault.index_collection(&collection) {
            eprintln!("Searching what was last indexed: {error}");
        }
    }
    Ok(())
}

fn report(name: &str, indexed: &Indexed, session: &Session) -> Result<()> {
    let Indexed { added, changed, removed, skipped } = indexed;
    skipped.iter().take(PROBLEMS_SHOWN).for_each(|problem| eprintln!("Skipped {problem}"));
    let value = json!({"collection": name, "added": added, "changed": changed, "removed": removed, "skipped": skipped});
    session.print.either(&value, &format!("{name}: {added} sections added, {changed} changed, {removed} removed."))
}

pub async fn embed(session: &Session) -> Result<()> {
    let vault = session.with_models()?.with_profile(Profile::Balanced);
    ensure!(vault.profile() > Profile::Speed, "there is no embedder. Name one with PAGU_EMBEDDER");
    catch_up(&vault, Duration::MAX).await?;
    let bar = progress("Looking for changes of mind", vault.unweighed()?)?;
    let failed =
        |error: &_| bar.suspend(|| eprintln!("Changes of mind are found by their wording alone for now: {error}"));
    while vault.weigh_next().await.inspect_err(failed).unwrap_or(false) {
        bar.inc(1);
    }
    drop(bar);
    status(session)
}

pub async fn catch_up(vault: &Vault, at_most: Duration) -> Result<()> {
    let (bar, started) = (progress("Embedding", vault.unembedded()?)?, Instant::now());
    while started.elapsed() < at_most
        && let done @ 1.. = vault.embed_some(EMBEDDED_AT_ONCE).await?
    {
        bar.inc(done as u64);
    }
    Ok(())
}

fn progress(work: &str, count: u64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template(&format!("{work} {{bar:30}} {{pos}}/{{len}}, {{eta}} left"))?;
    Ok(ProgressBar::new(count).with_style(style).with_finish(ProgressFinish::AndClear))
}

pub fn status(session: &Session) -> Result<()> {
    let stats = session.with_models()?.stats()?;
    let vectors = stats.embedder.as_ref().map_or("none".into(), |name| format!("{} by {name}", stats.embedded));
    let text = format!(
        "Memories  {} ({} pinned, {} superseded, {} archived)\nVectors   {vectors}\nProfile   {}\nFile      {:.1} MiB",
        stats.memories,
        stats.pinned,
        stats.superseded,
        stats.archived,
        json!(stats.profile).as_str().unwrap_or_default(),
        stats.bytes as f64 / f64::from(1 << 20),
    );
    session.print.either(&stats, &text)
}
