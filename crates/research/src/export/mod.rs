//! A report with its receipts, as a file that can be sent.

mod html;
mod layout;
mod site;
mod text;
mod word;

use std::path::Path;

use pagu_config::Config;
use pagu_documents::Document;
use pagu_evidence::{Citation, CitationStatus, Evidence, Verdict};
use percent_encoding::percent_decode_str;

use self::layout::Block;
pub use self::site::{Entry, site};
use crate::{Error, Result, render::AT_WORDS, shelf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Html,
    Word,
    Pdf,
    Markdown,
    Bibtex,
}

impl Format {
    pub fn of(file: &Path) -> Result<Self> {
        Ok(match file.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "html" | "htm" => Self::Html,
            "docx" => Self::Word,
            "pdf" => Self::Pdf,
            "md" | "markdown" => Self::Markdown,
            "bib" => Self::Bibtex,
            _ => {
                let why = format!("{} names no format. End it in .html, .docx, .pdf, .md or .bib", file.display());
                return Err(Error::Invalid(why));
            }
        })
    }
}

pub struct Export {
    title: String,
    blocks: Vec<Block>,
    /// Numbered from 1, in the order of the report.
    notes: Vec<Note>,
    sources: Vec<Source>,
    summary: String,
    /// How many passages of the owner's own files were left out.
    pub withheld: usize,
}

/// One passage, as some sentences cite it.
#[derive(PartialEq)]
struct Note {
    source: usize,
    /// It opens at the passage, where it can.
    link: Option<String>,
    status: CitationStatus,
    fault: Option<String>,
    section: String,
    /// The words that bear the sentence out are the middle of the three.
    passage: Option<[String; 3]>,
}

struct Source {
    name: String,
    title: String,
    /// A file of the owner's has none.
    url: Option<String>,
    authors: Vec<String>,
    date: Option<String>,
    read: Option<String>,
    /// Why it can no longer be read.
    unreachable: Option<String>,
}

impl Export {
    /// `verdict` is the check of this very text. The owner's files are quoted only if `quotes_private`.
    pub fn new(report: &str, verdict: &Verdict, evidence: &Evidence, quotes_private: bool) -> Result<Self> {
        let (title, blocks, notes, sources) = Default::default();
        let mut export = Self { title, blocks, notes, sources, summary: verdict.summary(), withheld: 0 };
        let (mut marks, mut documents) = (Vec::new(), Vec::<Document>::new());
        for citation in &verdict.citations {
            let name =
                citation.receipt.as_ref().map_or(citation.url.split('#').next().unwrap_or_default(), |it| &it.source);
            let known = export.sources.iter().position(|source| source.name == name);
            if known.is_none() {
                let kept = citation.receipt.as_ref().map(|it| evidence.text(&it.hash)).transpose()?.flatten();
                let newest = evidence.source(name)?.map(|source| source.document).unwrap_or_default();
                documents.push(Document { text: kept.unwrap_or_default(), ..newest });
                export.sources.extend(documents.last().map(|document| Source::new(name, citation, document)));
            }
            let source = known.unwrap_or(documents.len() - 1);
            let mut note = Note::new(source, citation, &documents[source]);
            if export.sources[source].url.is_none() && !quotes_private {
                export.withheld += usize::from(note.passage.take().is_some());
                (note.section, note.fault) = (String::new(), None);
            }
            let number = export.notes.iter().position(|known| *known == note).unwrap_or_else(|| {
                export.notes.push(note);
                export.notes.len() - 1
            });
            marks.push((crate::render::offset(report, citation.line, citation.column), number));
        }
        export.blocks = layout::blocks(report, &marks);
        if !quotes_private {
            let is_private = |note: usize| export.sources[export.notes[note].source].url.is_none();
            layout::withhold(&mut export.blocks, is_private);
            layout::withhold_headings(&mut export.blocks, |note| {
                let source = export.notes[note].source;
                is_private(note).then(|| (&*export.sources[source].title, &documents[source]))
            });
        }
        export.title = layout::title(&export.blocks);
        Ok(export)
    }

    pub fn html(&self) -> String {
        html::page(self)
    }

    pub async fn bytes(&self, format: Format, config: &Config) -> Result<Vec<u8>> {
        Ok(match format {
            Format::Html => self.html().into(),
            Format::Word => word::file(self)?,
            Format::Markdown => text::markdown(self).into(),
            Format::Bibtex => text::bibtex(self).into(),
            Format::Pdf => pagu_web::print(config, &self.html()).await.map_err(|why| {
                Error::Invalid(format!("a PDF needs a browser: {why}. An .html file prints the same from any browser"))
            })?,
        })
    }

    /// The numbers of the notes that cite a source.
    fn notes_of(&self, source: usize) -> impl Iterator<Item = (usize, &Note)> {
        (1..).zip(&self.notes).filter(move |(_, note)| note.source == source)
    }
}

impl Source {
    fn new(name: &str, citation: &Citation, document: &Document) -> Self {
        let url = Some(name.to_owned()).filter(|name| is_web(name));
        // The folders above a private file are the owner's business too.
        let short = if url.is_some() { name } else { name.rsplit('/').next().unwrap_or(name) };
        Self {
            name: name.into(),
            title: document.title.as_deref().filter(|_| url.is_some()).unwrap_or(short).into(),
            authors: document.authors.iter().filter(|_| url.is_some()).cloned().collect(),
            url,
            date: document.date.clone(),
            read: citation.receipt.as_ref().map(|receipt| receipt.at.strftime("%F").to_string()),
            unreachable: citation.unreachable.clone().filter(|_| citation.receipt.is_some()),
        }
    }

    /// Such as "A. Turing, 1950-10-01, read 2026-03-04".
    fn particulars(&self) -> String {
        let authors = match &self.authors[..] {
            [] => None,
            [first, _, _, _, ..] => Some(format!("{first} and others")),
            all => Some(all.join(", ")),
        };
        let read = self.read.as_ref().map_or("never read".into(), |day| format!("read {day}"));
        let parts = [
            self.url.as_deref().map_or(Some("a private file".into()), crate::render::site),
            authors,
            self.date.clone(),
            Some(read),
            self.unreachable.clone(),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl Note {
    /// The passage is the one in which the check found the sentence, or else the one that the link names.
    fn new(source: usize, citation: &Citation, document: &Document) -> Self {
        let flat = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let named = citation.url.split_once(AT_WORDS).map(|(_, words)| percent_decode_str(words).decode_utf8_lossy());
        let found = citation.passages.first().or(citation.nearest.as_ref());
        let (passages, words) = (document.passages(), found.map(|it| flat(&it.text)).unwrap_or_default());
        let bodies: Vec<_> = passages.iter().map(|passage| flat(&shelf::body(passage))).collect();
        let is_named = |at: &usize| named.as_ref().is_some_and(|named| bodies[*at].contains(&**named));
        let is_found = |at: &usize| !words.is_empty() && bodies[*at].contains(&words);
        let all = || 0..passages.len();
        let borne_out = || all().find(is_found).filter(|_| !citation.passages.is_empty());
        let at = all().filter(is_named).find(is_found).or_else(borne_out);
        let at = at.or_else(|| all().find(is_named)).or_else(|| all().find(is_found));
        let passage = match at.map(|at| (&bodies[at], bodies[at].split_once(&words).filter(|_| !words.is_empty()))) {
            Some((_, Some((before, after)))) => Some([before.into(), words.clone(), after.into()]),
            Some((body, None)) => Some([body.clone(), String::new(), String::new()]),
            None => found.map(|it| [flat(&it.before) + " ", words.clone(), format!(" {}", flat(&it.after))]),
        };
        let section = at.map(|at| passages[at].place.into_iter().chain(passages[at].section.last().copied()));
        let section = section.into_iter().flatten().filter(|it| Some(*it) != document.title.as_deref());
        let link = Some(citation.url.clone()).filter(|url| is_web(url));
        let section = section.collect::<Vec<_>>().join(", ");
        Self { source, link, status: citation.status, fault: citation.fault(), section, passage }
    }
}

fn is_web(address: &str) -> bool {
    address.starts_with("https://") || address.starts_with("http://")
}

/// For XML and HTML alike.
fn escaped(text: &str) -> String {
    let text = text
        .replace(|it: char| it.is_control() && !matches!(it, '\n' | '\t') || matches!(it, '\u{fffe}' | '\u{ffff}'), "");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
