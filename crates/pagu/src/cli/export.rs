//! `pagu export`: a report with its receipts, in a format that can be sent.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use pagu_config::Config;
use pagu_research::export::{Export, Format};
use serde_json::json;

use super::{rhythm::Common, verify};

#[derive(clap::Args)]
pub struct Args {
    /// The report, in Markdown
    report: String,
    /// The file to make. Its ending names the format: .html, .docx, .pdf, .md or .bib
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Include the passages of your own files
    #[arg(long)]
    quote_private: bool,
    #[command(flatten)]
    common: Common,
}

pub async fn run(Args { report: file, out, quote_private, common }: Args, config: Config) -> Result<ExitCode> {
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
