//! `pagu verify`: whether a report's sources say what it says.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use pagu_config::Config;
use pagu_crab::Crab;
use pagu_documents::{Label, MAX_BYTES};
use pagu_evidence::{Given, Judges, MOST_TEXT_BYTES, Receipt, Report, Verdict};
use pagu_llm::{Budget, Charged, Providers};
use pagu_protocol::{SystemClock, text::one_line};
use pagu_runtime::{Fetching, Place, Runtime};
use pagu_sandbox::{DiskWorkspace, MemoryWorkspace, Workspace};
use serde::Deserialize;
use serde_json::json;

use super::rhythm::Common;

/// Lines of `--claims` that are held in memory at once.
const CLAIMS_AT_ONCE: usize = 64;

#[derive(clap::Args)]
pub struct Args {
    /// The report, in Markdown, Word, PDF or HTML: any file, or one in the crab's box or project
    #[arg(required_unless_present = "claims")]
    file: Option<String>,
    /// Read the sources that are not kept yet
    #[arg(long)]
    fetch: bool,
    /// Read all sources again
    #[arg(long)]
    fresh: bool,
    /// Exit with 1 unless it makes claims and every one is cited and verified
    #[arg(long)]
    strict: bool,
    /// Print the whole stored text of the citation with this number
    #[arg(long, value_name = "N", conflicts_with = "strict")]
    open: Option<usize>,
    /// Judge lines of {"claim", "source"}, and print {"status", "score", "passage"} for each. `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["file", "fetch", "fresh", "strict", "open"])]
    claims: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

pub async fn run(Args { file, fetch, fresh, strict, open, claims, common }: Args, config: &Config) -> Result<ExitCode> {
    if let Some(path) = claims {
        let providers = super::wiring::providers(config)?;
        let judges = judges(&providers, config, None).await;
        return judge_lines(&path, &at(Place::Folder(".".into()), config, &providers)?, &judges).await;
    }
    let file = file.unwrap_or_default();
    let fetching = (fetch || fresh).then_some(Fetching { again: fresh, for_person: true });
    let (runtime, report, verdict) = check(&file, fetching, &common, config).await?;
    if let Some(number) = open {
        let citation = number.checked_sub(1).and_then(|at| verdict.citations.get(at));
        let Some(citation) = citation else { bail!("there is no citation {number} ({})", verdict.summary()) };
        let text = citation.receipt.as_ref().map(|receipt| runtime.evidence.text(&receipt.hash)).transpose()?.flatten();
        let Some(text) = text else {
            bail!(
                "no text is stored for {}. --fetch reads a page, and a file of yours is stored when the crab next wakes",
                one_line(&citation.url, 200)
            )
        };
        return common.ended(json!({"receipt": citation.receipt, "text": text}), &text, true);
    }
    let is_unkept = |file: &String| {
        report.folder.stat(Path::new(file)).is_ok() && runtime.evidence.source(file).is_ok_and(|kept| kept.is_none())
    };
    let lacks_files = !common.names_crab() && report.files_cited().iter().any(is_unkept);
    if !fetch && !fresh && (lacks_files || verdict.citations.iter().any(|citation| citation.receipt.is_none())) {
        eprintln!("Some sources are not kept. --fetch reads them.");
    }
    let text = format!("{}{file}: {}", verdict.listing(), verdict.summary());
    common.ended(json!(verdict), &text, !strict || verdict.is_sound())
}

/// A report with its verdict, and the place whose receipts it rests on.
pub async fn check(
    file: &str,
    fetching: Option<Fetching>,
    common: &Common,
    config: &Config,
) -> Result<(Runtime, Report, Verdict)> {
    let providers = super::wiring::providers(config)?;
    let (crab, runtime, path) = match whose(file, common, config)? {
        Some((crab, path)) => (Some(crab.clone()), crab.runtime().clone(), PathBuf::from(path)),
        None => {
            let (place, path) = place_of(file, config)?;
            (None, at(place, config, &providers)?, path)
        }
    };
    let report = runtime.any_report(&path).await?;
    let bar = ProgressBar::new(0).with_style(ProgressStyle::with_template("{msg} {pos}/{len} {wide_bar}")?);
    let mut failures = HashMap::new();
    if let Some(how) = fetching {
        failures = runtime.fetch_sources(&report, how, showing(&bar, "reading sources")).await?;
    }
    let given = match &crab {
        Some(crab) => crab.receipts().given(&report).await?,
        None if fetching.is_some() => Given { unkept: files_beside(&report, &runtime).await, said: Vec::new() },
        None => Given::default(),
    };
    let judges = judges(&providers, &runtime.config, crab.as_ref()).await;
    let judges = Judges { progress: Some(Arc::new(showing(&bar, "checking claims"))), ..judges };
    let mut verdict = runtime.evidence.judge(&report, given, &judges).await?;
    bar.finish_and_clear();
    verdict.note_unreachable(&failures);
    match &crab {
        Some(crab) if fetching.is_some() => crab.projects().report_checked(&report.path)?,
        Some(crab) => verdict = crab.projects().marking_gone(verdict)?,
        None => {}
    }
    verdict.note.iter().for_each(|note| eprintln!("{note}"));
    if crab.is_none() && fetching.is_some() {
        runtime.evidence.hold(&verdict)?;
    }
    Ok((runtime, report, verdict))
}

fn at(place: Place, config: &Config, providers: &Providers) -> Result<Runtime> {
    Ok(Runtime::beside_ledger(config.clone().into(), providers.meter(), place)?)
}

fn showing(bar: &ProgressBar, what: &'static str) -> impl Fn(usize, usize) + Send + Sync + use<> {
    let bar = bar.clone();
    move |done, all| {
        bar.set_message(what);
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    }
}

/// A chat model that cannot be had costs only the second look.
async fn judges(providers: &Providers, config: &Config, crab: Option<&Crab>) -> Judges {
    let Some(checker) = providers.checker(config) else { return Judges::default() };
    let crab = crab.map(|crab| crab.identity().id.clone());
    let budget = Budget { crab, purpose: "checking".into(), for_owner: true, allowance: None };
    let chat = providers.models(config).await.ok().and_then(|models| Judges::of(Charged::new(models, budget)).chat);
    Judges { checker: Some(checker), chat, ..Judges::default() }
}

/// The files in its folder that someone's report cites.
async fn files_beside(report: &Report, runtime: &Runtime) -> Vec<(Receipt, String)> {
    let mut sources = Vec::new();
    for file in report.files_cited() {
        if let Ok(bytes) = report.folder.read(Path::new(&file), MAX_BYTES)
            && let Ok(document) = pagu_documents::read(&bytes, Label::file(&file)).await
            && !document.is_only_pictures()
        {
            let text = &document.text[..document.text.floor_char_boundary(MOST_TEXT_BYTES)];
            sources.push((Receipt::of(&file, text, runtime.clock.now()), text.into()));
        }
    }
    sources
}

async fn judge_lines(path: &Path, runtime: &Runtime, judges: &Judges) -> Result<ExitCode> {
    #[derive(Deserialize)]
    struct Line {
        claim: String,
        source: String,
    }
    let input: Box<dyn BufRead + Send> = match path == Path::new("-") {
        true => Box::new(BufReader::new(std::io::stdin())),
        false => Box::new(BufReader::new(
            std::fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?,
        )),
    };
    let mut lines = input.lines().zip(1..).filter(|(line, _)| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));
    let mut told = None;
    loop {
        let pair = |(line, number): (std::io::Result<String>, usize)| {
            let parse = || anyhow::Ok(serde_json::from_str(line?.trim_start_matches('\u{feff}'))?);
            let Line { claim, mut source } =
                parse().with_context(|| format!("line {number} is not JSON with the texts `claim` and `source`"))?;
            source.truncate(source.floor_char_boundary(MOST_TEXT_BYTES));
            anyhow::Ok((claim, source))
        };
        let pairs: Vec<_> = lines.by_ref().take(CLAIMS_AT_ONCE).map(pair).collect::<Result<_>>()?;
        if pairs.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
        let (findings, note) = runtime.evidence.judge_claims(pairs, judges).await?;
        if let Some(note) = note.filter(|_| told.is_none()) {
            eprintln!("{}", told.insert(note));
        }
        for it in findings {
            let passage = it.passage.map(|passage| passage.text).unwrap_or_default();
            let line = json!({"status": it.status, "score": it.score, "passage": passage, "fault": it.fault, "signs": it.signs});
            crate::printing::write(&format!("{line}\n"))?;
        }
    }
}

/// The crab whose report this is, and its path for that crab. A file that is here and in no crab's reach is a run's.
fn whose(file: &str, common: &Common, config: &Config) -> Result<Option<(Crab, String)>> {
    let (here, crabs) = (Path::new(file).canonicalize().ok(), config.home.crabs().canonicalize().unwrap_or_default());
    let in_box = here.as_ref().and_then(|real| real.strip_prefix(&crabs).ok()?.iter().next()?.to_str());
    let crab = match (&here, common.names_crab(), in_box.filter(|_| crabs.is_dir())) {
        (Some(_), false, Some(id)) => Crab::open(config, id, Arc::new(SystemClock))?,
        (Some(_), false, None) => return Ok(None),
        (None, false, _) if pagu_crab::crab_ids(&config.home)?.is_empty() => {
            bail!("there is no file {}", one_line(file, 200))
        }
        _ => common.open(config)?,
    };
    let (the_box, project) = (crab.box_path().canonicalize()?, &crab.identity().project);
    let is_theirs = |real: &PathBuf| project.iter().chain([&the_box]).any(|folder| real.starts_with(folder));
    let path = match Path::new(file).is_relative() && the_box.join(file).exists() && in_box.is_none() {
        true => Some(file.into()),
        false => here.filter(is_theirs).map(|real| real.to_string_lossy().into_owned()),
    };
    let missing = || format!("there is no {} in the crab's box, {}", one_line(file, 200), the_box.display());
    Ok(Some((crab, path.with_context(missing)?)))
}

/// The current folder if the file is below it, as a run there would see it, or else the file's own. Where neither may
/// be a workspace, as the user's home may not, the file stands alone.
fn place_of(file: &str, config: &Config) -> Result<(Place, PathBuf)> {
    let (real, here) = (Path::new(file).canonicalize()?, std::env::current_dir()?);
    let is_fit = |folder: &&Path| real.starts_with(folder) && DiskWorkspace::open(folder, config).is_ok();
    if let Some(folder) = [&*here].into_iter().chain(real.parent()).find(is_fit) {
        return Ok((Place::Folder(folder.into()), real.clone()));
    }
    let (alone, name, mut bytes) =
        (MemoryWorkspace::default(), PathBuf::from(real.file_name().unwrap_or_default()), Vec::new());
    std::fs::File::open(&real)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    alone.write(&name, &bytes)?;
    Ok((Place::Given(Arc::new(alone)), name))
}
