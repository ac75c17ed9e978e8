//! `pagu export`: a report with its receipts, in a format that can be sent.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use pagu_config::Config;
use pagu_crab::Crab;
use pagu_research::export::{Export, Format};
use serde_json::json;

use super::{rhythm::Common, verify};

#[derive(clap::Args)]
pub struct Args {
    /// The report, in Markdown [default: the crab's whole library, as a static site]
    report: Option<String>,
    /// The file to make, whose ending names the format: .html, .docx, .pdf, .md or .bib. For a site, its folder
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Put this project in the site although it may hold your own affairs
    #[arg(long, value_name = "ID", conflicts_with = "report")]
    include: Vec<String>,
    /// Include the passages of your own files
    #[arg(long)]
    quote_private: bool,
    #[command(flatten)]
    common: Common,
}

pub async fn run(Args { report, out, include, quote_private, common }: Args, config: Config) -> Result<ExitCode> {
    let Some(file) = report else {
        ensure!(Format::of(&out).is_err(), "name the report to export, or a folder for the crab's whole library");
        return write_site(&common.open(&config)?, &out, &include, quote_private, &common);
    };
    Format::of(&out)?;
    let (runtime, report, verdict) = verify::check(&file, None, &common, &config).await?;
    let is_itself = out.canonicalize().is_ok_and(|out| {
        out == report.folder.root().join(&report.path) || Path::new(&file).canonicalize().is_ok_and(|file| file == out)
    });
    ensure!(!is_itself, "{} is the report itself. Name another file", out.display());
    let export = Export::new(&report.text, &verdict, &runtime.evidence, quote_private)?;
    write(&export, &out, &config).await?;
    let summary = verdict.summary();
    common.ended(
        json!({"path": out, "summary": summary, "withheld": export.withheld}),
        &format!("{}: {summary}", out.display()),
        true,
    )
}

/// The pages of an earlier export that are no longer wanted are removed, since one may have become private.
fn write_site(crab: &Crab, out: &Path, include: &[String], quote_private: bool, common: &Common) -> Result<ExitCode> {
    let is_a_site = std::fs::read_to_string(out.join("feed.xml")).is_ok_and(|feed| feed.contains("urn:pagu:"));
    let is_free = ["index.html", "feed.xml", "reports"].iter().all(|name| !out.join(name).exists());
    ensure!(is_a_site || is_free, "{} holds another site. Name another folder", out.display());
    let (files, left_out) = crab.projects().site(include, quote_private)?;
    let write = || {
        std::fs::create_dir_all(out.join("reports"))?;
        for entry in std::fs::read_dir(out.join("reports"))? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            let number = name.strip_prefix('P').and_then(|rest| rest.strip_suffix(".html")?.parse::<u64>().ok());
            number.map_or(Ok(()), |_| std::fs::remove_file(out.join("reports").join(&name)))?;
        }
        files.iter().try_for_each(|(path, content)| std::fs::write(out.join(path), content))
    };
    write().with_context(|| format!("cannot write {}", out.display()))?;
    let (reports, left_out) = (files.len() - 2, Vec::from_iter(left_out.into_iter().map(|project| project.id)));
    if !left_out.is_empty() {
        eprintln!("Left out, as they may hold your own affairs: {}. `--include ID` puts one in.", left_out.join(", "));
    }
    let text = format!("{}: {reports} report{}", out.join("index.html").display(), if reports == 1 { "" } else { "s" });
    common.ended(json!({"path": out, "reports": reports, "left_out": left_out}), &text, true)
}

pub async fn write(export: &Export, out: &Path, config: &Config) -> Result<()> {
    let bytes = export.bytes(Format::of(out)?, config).await?;
    out.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(out, bytes))
        .with_context(|| format!("cannot write {}", out.display()))?;
    if export.withheld > 0 {
        eprintln!("The passages of your own files are left out. `pagu export --quote-private` includes them.");
    }
    Ok(())
}
