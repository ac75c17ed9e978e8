//! `pagu verify`: the state of each citation in a report, with the stored passage.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use pagu_config::Config;
use pagu_crab::Crab;
use pagu_evidence::{Citation, Passage};
use pagu_protocol::{SystemClock, text::one_line};
use pagu_runtime::{Place, Runtime};
use serde_json::json;

use super::rhythm::Common;

const AROUND_CHARS: usize = 60;

#[derive(clap::Args)]
pub struct Args {
    /// The report: a file that a run wrote, or one in the crab's box or project
    file: String,
    /// Exit with 1 unless it cites something and every citation is verified
    #[arg(long)]
    strict: bool,
    /// Print the whole stored text of the citation with this number
    #[arg(long, value_name = "N", conflicts_with = "strict")]
    open: Option<usize>,
    #[command(flatten)]
    common: Common,
}

pub async fn run(Args { file, strict, open, common }: Args, config: &Config) -> Result<ExitCode> {
    let (verdict, evidence) = match whose(&file, &common, config)? {
        Some((crab, path)) => (crab.receipts().verify(&path).await?, crab.runtime().evidence.clone()),
        None => {
            let runtime = Runtime::beside_ledger(
                config.clone().into(),
                super::wiring::providers(config)?.meter(),
                Place::Folder(folder_of(&file)?),
            )?;
            let report = runtime.report(&Path::new(&file).canonicalize()?)?;
            (runtime.evidence.check(&report, &[])?, runtime.evidence)
        }
    };
    if let Some(number) = open {
        let citation = number.checked_sub(1).and_then(|at| verdict.citations.get(at));
        let Some(citation) = citation else { bail!("there is no citation {number} ({})", verdict.summary()) };
        let text = citation.receipt.as_ref().map(|receipt| evidence.text(&receipt.hash)).transpose()?.flatten();
        let Some(text) = text else {
            bail!(
                "no text is stored for {}. A file of yours is stored when the crab next wakes",
                one_line(&citation.url, 200)
            )
        };
        return common.ended(json!({"receipt": citation.receipt, "text": text}), &text, true);
    }
    let entries = verdict.citations.iter().zip(1..).map(|(citation, number)| entry(number, citation));
    let text = format!("{}{file}: {}", entries.collect::<String>(), verdict.summary());
    common.ended(json!(verdict), &text, !strict || !verdict.unsourced && verdict.faults().next().is_none())
}

/// A report, and the place whose receipts it rests on.
pub fn open(file: &str, common: &Common, config: &Config) -> Result<(Runtime, pagu_evidence::Report)> {
    let (runtime, path) = match whose(file, common, config)? {
        Some((crab, path)) => (crab.runtime().clone(), path.into()),
        None => {
            let (providers, place) = (super::wiring::providers(config)?, Place::Folder(folder_of(file)?));
            (Runtime::beside_ledger(config.clone().into(), providers.meter(), place)?, Path::new(file).canonicalize()?)
        }
    };
    let report = runtime.report(&path)?;
    Ok((runtime, report))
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

/// The current folder if the file is below it, as a run there would see it, or else the file's own.
fn folder_of(file: &str) -> Result<PathBuf> {
    let (real, here) = (Path::new(file).canonicalize()?, std::env::current_dir()?);
    Ok(if real.starts_with(&here) { here } else { real.parent().unwrap_or(&real).into() })
}

fn entry(number: usize, citation: &Citation) -> String {
    let mut text = format!("{number}. {}, line {}: {}\n", citation.status.name(), citation.line, citation.url);
    let mut row = |name: &str, value: String| text += &format!("   {name:8} {value}\n");
    row("report", one_line(&citation.sentence, 300));
    citation.fault().into_iter().for_each(|fault| row("fault", fault));
    citation.passages.iter().for_each(|passage| row("source", marked(passage)));
    citation.nearest.iter().for_each(|passage| row("nearest", one_line(&passage.text, 300)));
    if let Some(receipt) = &citation.receipt {
        row("kept", format!("{:.0}, sha256 {:.12}", receipt.at, receipt.hash));
    }
    text + "\n"
}

fn marked(Passage { before, text, after }: &Passage) -> String {
    let backwards = |text: &str| text.chars().rev().collect::<String>();
    let before = backwards(&one_line(&backwards(before), AROUND_CHARS));
    format!("{before} »{}« {}", one_line(text, 300), one_line(after, AROUND_CHARS)).trim().into()
}
