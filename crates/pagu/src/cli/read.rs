//! `pagu read`: a file or an address as Markdown.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use pagu_config::Config;
use pagu_documents::{Document, Format, Label, MAX_BYTES, Part};
use pagu_web::{Fetched, Fetcher, Request};
use serde_json::json;

use crate::printing::printable;

#[derive(clap::Args)]
pub struct Args {
    /// A file, an address, or `-` for standard input. An `#anchor` after it names a section
    target: PathBuf,
    /// Only the passages that best match these words
    #[arg(long, value_name = "WORDS")]
    find: Option<String>,
    /// Only this part: a heading, an anchor, `page 3` or a passage's id
    #[arg(long, value_name = "NAME")]
    section: Option<String>,
    /// Print the title, date, authors, headings, pages, passages and links too
    #[arg(long)]
    json: bool,
    /// The longest that a download may take
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,
}

pub async fn run(args: Args, config: &Config) -> Result<ExitCode> {
    let name = args.target.to_string_lossy();
    let (source, document, anchor) = open(&args, config).await.with_context(|| name.to_string())?;
    match document.format {
        Format::Picture => bail!("{name} is a picture, which only a model that sees can read"),
        _ if document.is_only_pictures() => bail!("{name} is a scan, with no text. Only a model that sees can read it"),
        _ => ensure!(!document.is_placeholder, "{name} has no text until a browser runs its JavaScript"),
    }
    let section = args.section.or(anchor.filter(|_| args.find.is_none()));
    if let Some(section) = section.as_ref().filter(|section| !document.has_section(section)) {
        bail!("{name} has no section `{section}`.\n{}", document.outline(4_000).unwrap_or_default());
    }
    let part = Part { find: args.find.as_deref(), section: section.as_deref(), offset: 0 };
    let view = document.show(&part, usize::MAX);
    if args.json {
        let Document { format, title, date, authors, links, .. } = &document;
        let pages: Vec<_> = document.places().into_iter().map(|(name, at)| json!({"name": name, "at": at})).collect();
        let described = json!({
            "source": source, "format": format, "title": title, "date": date, "authors": authors, "text": view.text,
            "headings": document.headings(), "pages": pages, "passages": view.passages, "links": links, "notes": view.notes,
        });
        println!("{described}");
    } else {
        if !view.passages.is_empty() {
            // A page is someone else's text even at the far end of a pipe.
            println!("{}", printable(&view.text));
        }
        view.notes.iter().for_each(|note| eprintln!("{note}"));
    }
    Ok(if view.passages.is_empty() && args.find.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Where it came from, the document, and the anchor in its name.
async fn open(args: &Args, config: &Config) -> Result<(String, Document, Option<String>)> {
    let name = args.target.to_string_lossy();
    if let Some((path, anchor)) = file(&args.target) {
        let input: Box<dyn Read> = if name == "-" { Box::new(io::stdin()) } else { Box::new(File::open(&path)?) };
        ensure!(!path.is_dir(), "it is a folder. Name a file in it");
        let (mut bytes, name) = (Vec::new(), path.to_string_lossy());
        input.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        return Ok((name.to_string(), pagu_documents::read(&bytes, Label::file(&name)).await?, anchor));
    }
    ensure!(is_address(&name), "no such file. To read a web page, start its address with https://");
    let request =
        Request { timeout: Duration::from_secs(args.timeout), ..Request::new(pagu_web::address(&name)?, true) };
    let Fetched::Page(page) = Fetcher::new(config)?.fetch(request).await? else { bail!("the server sent no page") };
    let anchor = page.anchor();
    Ok((page.url.into(), page.document, anchor))
}

/// The file that exists under this name as it is, as a `file:` address, or with an anchor cut off.
fn file(target: &Path) -> Option<(PathBuf, Option<String>)> {
    if target.exists() || target == Path::new("-") {
        return Some((target.into(), None));
    }
    let name = target.to_str()?;
    let (name, anchor) = name.rsplit_once('#').map_or((name, None), |(name, anchor)| (name, Some(anchor.into())));
    let path = url::Url::parse(name).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
    Some((path.unwrap_or_else(|| name.into()), anchor)).filter(|(path, _)| path.exists())
}

/// A mistyped `notes.md` must not be asked of a server in Moldova, so a bare name is never an address.
fn is_address(name: &str) -> bool {
    let name = name.trim().trim_start_matches('<').to_ascii_lowercase();
    name.starts_with("www.") || name.contains("://") && !name.starts_with("file:")
}
