//! `pagu research`: a question to a checked report.

use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use indicatif::HumanCount;
use pagu_config::Config;
use pagu_crab::Crab;
use pagu_protocol::{Origin, SystemClock, text::counted};
use pagu_research::{
    Asked, Outcome, Research,
    export::{Export, Format},
};
use pagu_runtime::{Place, Runtime};
use serde_json::json;

use super::run::{cost, dollars, interrupted, is_attended, typed_line};

#[derive(clap::Args)]
pub struct Args {
    /// What to find out. Asking the same again takes up research that was cut short
    #[arg(required = true)]
    question: Vec<String>,
    /// Read this file or folder, and not the web
    #[arg(long, value_name = "PATH")]
    from: Vec<PathBuf>,
    /// Search the web as well as the files. A search can carry words from them
    #[arg(long, requires = "from")]
    web: bool,
    /// Work in this crab's box, with what it has read before
    #[arg(long, value_name = "ID")]
    crab: Option<String>,
    /// The report [default: named after its title]. For .html, .docx or .pdf, the Markdown is written beside it
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Revise this earlier report, with the evidence behind it
    #[arg(long, value_name = "REPORT")]
    follow: Option<PathBuf>,
    /// An allowance for this research alone, outside the daily cap
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_usd: Option<f64>,
    /// Ask nothing; the report states its assumptions
    #[arg(long)]
    no_questions: bool,
    /// Print {status, title, answer, path, report, verdict, usage}
    #[arg(long)]
    json: bool,
    /// Show no progress
    #[arg(short, long)]
    quiet: bool,
}

pub async fn run(arguments: Args, config: Config) -> Result<ExitCode> {
    let outcome = research(&arguments, &config).await.inspect_err(|error| {
        arguments.json.then(|| println!("{}", json!({"status": "error", "error": format!("{error:#}")})));
    })?;
    match arguments.json {
        true => println!("{}", json!(outcome)),
        false => println!("{}\n\n{}", outcome.answer, arguments.out.as_ref().unwrap_or(&outcome.path).display()),
    }
    let Outcome { verdict, removed, sources_read, usage, .. } = outcome;
    let removed = if removed > 0 { format!(" · {removed} removed") } else { String::new() };
    if !arguments.quiet {
        let (summary, tokens) = (verdict.summary(), HumanCount(usage.tokens()));
        let sources = counted(sources_read, "source");
        eprintln!("{summary}{removed} · {sources} read · {tokens} tokens · {}", cost(&usage));
    }
    Ok(ExitCode::SUCCESS)
}

async fn research(arguments: &Args, config: &Config) -> Result<Outcome> {
    let out = arguments.out.as_deref().map(whole).transpose()?;
    let format = out.as_deref().map(Format::of).transpose()?.unwrap_or(Format::Markdown);
    let follow = arguments.follow.as_deref().map(whole).transpose()?;
    let providers = super::wiring::providers(config)?;
    let crab = arguments.crab.as_deref().map(|id| Crab::open(config, id, Arc::new(SystemClock))).transpose()?;
    let runtime = match &crab {
        Some(crab) => crab.runtime().clone(),
        None => {
            let folder = folder_for(follow.as_ref().or(out.as_ref()), config)?;
            Runtime::beside_ledger(config.clone().into(), providers.meter(), Place::Folder(folder))?
        }
    };
    let scope = runtime.scope(&pagu_research::new_id(), &Origin::Owner)?;
    let root = pagu_sandbox::Workspace::root(scope.files()).to_owned();
    let inside = |path: &Path| path.strip_prefix(&root).ok().map(|path| path.to_string_lossy().into_owned());
    let named = out.as_deref().filter(|_| format == Format::Markdown).and_then(inside);
    // Only the file that was named may be replaced.
    let report = named.clone().or_else(|| {
        let twin = out.as_ref()?.with_extension("md");
        let name = || twin.file_name().filter(|_| crab.is_none()).map(|name| name.to_string_lossy().into_owned());
        inside(&twin).or_else(name).filter(|report| !root.join(report).exists())
    });
    let question = arguments.question.join(" ");
    let asked = Asked {
        from: arguments
            .from
            .iter()
            .map(|path| path.canonicalize().with_context(|| format!("cannot read {}", path.display())))
            .collect::<Result<_>>()?,
        web: arguments.web || arguments.from.is_empty(),
        out: report,
        folder: crab
            .as_ref()
            .map(|crab| crab.box_path().join("research"))
            .map(|it| inside(&it).unwrap_or_else(|| it.to_string_lossy().into()))
            .unwrap_or_default(),
        follow: follow
            .map(|path| inside(&path).with_context(|| format!("{} is not in {}", path.display(), root.display())))
            .transpose()?,
        max_usd: arguments.max_usd,
        is_typed: true,
        question: question.clone(),
        ..Asked::default()
    };
    let scope = pagu_research::with_models(scope, &providers).await?.told(&question);
    let mut research = Research::open(scope, asked)?;
    if !arguments.quiet {
        research = research.on_progress(|line| eprintln!("{line}"));
    }
    if !arguments.no_questions && is_attended() {
        research =
            research.asking(|question| Box::pin(async { tokio::task::spawn_blocking(|| ask(question)).await.ok()? }));
    }
    let outcome = research.run(interrupted()?).await?;
    crab.iter().try_for_each(|crab| crab.projects().take_in(&question, &outcome))?;
    if let Some(out) = out.filter(|_| named.is_none()) {
        let (written, kind) = if format == Format::Markdown && crab.is_none() {
            (link(&out, &outcome.path), "a link to")
        } else {
            let export = Export::new(&outcome.report, &outcome.verdict, &runtime.evidence, false)?;
            (super::export::write(&export, &out, config).await, "an export of")
        };
        written.with_context(|| format!("the report is in {}", outcome.path.display()))?;
        if !arguments.quiet {
            eprintln!("{} is {kind} {}", out.display(), outcome.path.display());
        }
    }
    Ok(outcome)
}

/// A report's receipts belong to the folder that it was written in, so a copy could not be checked or followed up.
fn link(out: &Path, report: &Path) -> Result<()> {
    let make = || {
        out.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        if out.symlink_metadata().is_ok() {
            std::fs::remove_file(out)?;
        }
        std::os::unix::fs::symlink(report, out)
    };
    make().with_context(|| format!("cannot write {}", out.display()))
}

fn ask(question: String) -> Option<String> {
    eprint!("\n{question}\n> ");
    typed_line(&mut BufReader::new(File::open("/dev/tty").ok()?)).ok()?.filter(|answer| !answer.is_empty())
}

/// With the links among its folders resolved. Those that do not exist yet stay as they are.
fn whole(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    ensure!(!path.is_dir(), "{} is a folder. Name a file, such as report.md", path.display());
    let real = path.ancestors().find_map(|above| Some((above, above.canonicalize().ok()?)));
    let (above, real) = real.with_context(|| format!("cannot use {}", path.display()))?;
    Ok(real.join(path.strip_prefix(above)?).components().collect())
}

/// The current folder if the report is below it, and else the report's own. No task may work in a folder that holds
/// pagu's home, so from there reports go to a folder of their own.
fn folder_for(report: Option<&PathBuf>, config: &Config) -> Result<PathBuf> {
    let (here, home) =
        (std::env::current_dir().context("cannot use the current folder")?, config.home.path().canonicalize()?);
    let folder = match report.and_then(|report| report.parent()) {
        Some(folder) if !folder.starts_with(&here) || home.starts_with(&here) => folder.to_owned(),
        _ => here,
    };
    let folder = if home.starts_with(&folder) { folder.join("pagu-reports") } else { folder };
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}
