//! A report, and the folder in which its links are looked up.

use std::{collections::HashSet, path::Path, sync::Arc};

use pagu_documents::{Document, Label, MAX_BYTES};
use pagu_protocol::text;
use pagu_sandbox::Workspace;

use crate::{
    Error, Result, address,
    blocks::{self, Target},
    check::MOST_CHECKS,
    quotes,
    statements::{self, Statement},
};

const MOST_BYTES: u64 = 2 << 20;
/// How far after the start of its block a link's words are looked for.
const LONGEST_BLOCK_BYTES: usize = 8_000;

#[derive(Clone)]
pub struct Report {
    pub folder: Arc<dyn Workspace>,
    /// From the top of the folder.
    pub path: String,
    pub text: String,
}

impl Report {
    /// A report in Markdown or plain text.
    pub fn read(folder: Arc<dyn Workspace>, path: &str) -> Result<Self> {
        let path = Self::inside(&*folder, path)?;
        let text = text::decode(&folder.read(Path::new(&path), MOST_BYTES)?);
        match text.contains('\0') || text.starts_with("%PDF-") {
            true => Err(Error::Invalid(format!("{path} is not text, nor named as a Word, PDF or HTML file"))),
            false => Ok(Self { folder, path, text }),
        }
    }

    /// A report in any format. The lines of one that is not text are those that `pagu read` prints.
    pub async fn open(folder: Arc<dyn Workspace>, path: &str) -> Result<Self> {
        if !has_ending(path, &["docx", "odt", "rtf", "pdf", "html", "htm", "epub", "pptx"]) {
            return Self::read(folder, path);
        }
        let path = Self::inside(&*folder, path)?;
        let document = pagu_documents::read(&folder.read(Path::new(&path), MAX_BYTES)?, Label::file(&path)).await?;
        match across_pages(&with_links(&document)) {
            _ if document.is_only_pictures() => Err(Error::Invalid(format!("{path} is a scan, with no text to check"))),
            text if text.len() as u64 > MOST_BYTES => {
                Err(Error::Invalid(format!("{path} has over 2 MiB of text. Split it")))
            }
            text => Ok(Self { folder, path, text }),
        }
    }

    fn inside(folder: &dyn Workspace, path: &str) -> Result<String> {
        let inside = Path::new(path).strip_prefix(folder.root()).ok().and_then(Path::to_str);
        let tidied = address::tidied(inside.unwrap_or(path)).filter(|_| inside.is_some() || !path.starts_with('/'));
        // A workspace also reaches the folders that the owner opened to its tools.
        let is_inside =
            |path: &String| !folder.root().join(path).canonicalize().is_ok_and(|real| !real.starts_with(folder.root()));
        tidied
            .filter(is_inside)
            .ok_or_else(|| Error::Invalid(format!("{path} leads out of {}", folder.root().display())))
    }

    /// The web addresses that it cites, as it writes them, each once.
    pub fn addresses_cited(&self) -> Vec<String> {
        let mut seen = HashSet::new();
        self.sources().filter(|source| address::is_web(source) && seen.insert(source.clone())).collect()
    }

    /// Whether it cites as research does, with notes or quotations, where a README only links.
    pub fn cites_formally(&self) -> bool {
        let is_note = |it: &blocks::Mention| matches!(&it.target, Target::Note(label) if label.starts_with('^') || label.parse::<u32>().is_ok());
        let quotes = |(claim, _): (String, _)| !quotes::in_sentence(&claim).is_empty();
        blocks::read(&self.text).mentions.iter().any(is_note)
            || statements::of(&self.text).0.iter().flat_map(Statement::claims).any(quotes)
    }

    fn sources(&self) -> impl Iterator<Item = String> {
        statements::of(&self.text).0.into_iter().flat_map(|it| it.sources).take(MOST_CHECKS).map(|(source, _)| source)
    }

    /// Every file that one of its links may mean.
    pub fn files_cited(&self) -> HashSet<String> {
        self.keys_cited().iter().filter_map(|key| address::path_in(key)).map(Into::into).collect()
    }

    pub(crate) fn keys_cited(&self) -> HashSet<String> {
        self.sources().flat_map(|source| self.keys(&source)).collect()
    }

    pub(crate) fn keys(&self, source: &str) -> Vec<String> {
        address::keys(source, &self.path, self.folder.root())
    }
}

/// A document keeps its links apart from its text. This writes them into it, as Markdown does.
fn with_links(document: &Document) -> String {
    let (text, mut linked, mut done) = (&document.text, String::new(), 0);
    for link in &document.links {
        let start = text[text.floor_char_boundary(link.at)..].trim_start_matches('\n');
        let from = (text.len() - start.len()).max(done);
        let block = &text[from..text.floor_char_boundary(from + LONGEST_BLOCK_BYTES)];
        // The link "1" is not the 1 of "1,248", and the link "survey" is more likely in brackets than in the sentence.
        let places = Vec::from_iter(
            block.match_indices(&link.text).map(|(at, _)| (&block[..at], &block[at + link.text.len()..])),
        );
        let is_apart = |(before, after): &&(&str, &str)| {
            !before.ends_with(char::is_alphanumeric)
                && !after.trim_start_matches([',', '.']).starts_with(char::is_numeric)
        };
        let is_aside = |(before, _): &&(&str, &str)| before.ends_with(['(', '[']) && !before.contains('\n');
        let is_exact = |(before, _): &&(&str, &str)| before.is_empty() && from == link.at;
        let found = places
            .iter()
            .find(is_exact)
            .or(places.iter().find(is_aside))
            .or(places.iter().find(is_apart))
            .or(places.first());
        let end_of_block = (block.split("\n\n").next().unwrap_or_default().trim_end().len(), "");
        let (at, label) = found.map_or(end_of_block, |(before, _)| (before.len(), &link.text));
        // The brackets of "[1]" and the sign of "^1" belong to it.
        let (before, after) = (&text[done..from + at], &text[from + at + label.len()..]);
        let is_bracketed = before.ends_with('[') && after.starts_with(']');
        let before = before.strip_suffix(if is_bracketed { '[' } else { '^' }).unwrap_or(before);
        linked += &format!("{before}[{label}](<{}>)", link.url);
        done = from + at + label.len() + usize::from(is_bracketed);
    }
    linked + &text[done..]
}

/// Joins a sentence that a page's end has cut, with lines that only look blank, so that the others keep their numbers.
fn across_pages(text: &str) -> String {
    pattern!(CUT, r"([\w,;])\n\n\[page [0-9]+\]\n\n(\p{Ll})");
    CUT.replace_all(text, "$1\n&#32;\n&#32;\n&#32;\n$2").into_owned()
}

pub fn is_markdown(path: &str) -> bool {
    has_ending(path, &["md", "markdown"])
}

pub(crate) fn is_picture(path: &str) -> bool {
    has_ending(path, &["png", "jpg", "jpeg", "gif", "webp"])
}

fn has_ending(path: &str, endings: &[&str]) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| endings.contains(&&*ending.to_lowercase()))
}
