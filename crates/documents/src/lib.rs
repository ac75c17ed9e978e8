//! Turns the bytes of a page or a file into a [`Document`]. Whatever has to be parsed is parsed in a confined process.

mod archive;
mod cache;
mod delimited;
mod document;
mod epub;
mod feed;
mod find;
mod format;
mod html;
mod mail;
mod math;
mod office;
mod passages;
#[cfg(feature = "pdf")]
mod pdf;
mod rtf;
mod scripts;
mod table;
mod tree;
mod view;
mod writer;
mod xml;

use std::io;

use base64::{Engine, prelude::BASE64_STANDARD};
use pagu_protocol::Image;

use self::writer::Writer;
pub use self::{
    cache::Reader,
    document::{Anchor, Document, Link, Picture},
    format::{Format, Label},
    passages::{Heading, Passage},
    view::{Part, View, search},
};

/// The largest file that is read.
pub const MAX_BYTES: u64 = 64 << 20;
const MAX_PICTURE_BYTES: usize = 15 << 20;

/// The error says why a document cannot be read, and follows its name in a sentence.
type Result<T = ()> = std::result::Result<T, String>;

pagu_sandbox::parser!(PARSER, answer);

/// Reads a page or a file. What is wrong with the content itself gives [`io::ErrorKind::InvalidData`].
pub async fn read(bytes: &[u8], label: Label<'_>) -> io::Result<Document> {
    match unparsed(bytes, label) {
        Some(document) => document,
        None => received(PARSER.parse(&question(bytes, label)).await),
    }
}

/// For a caller that is not async.
pub fn read_blocking(bytes: &[u8], label: Label) -> io::Result<Document> {
    unparsed(bytes, label).unwrap_or_else(|| received(PARSER.parse_blocking(&question(bytes, label))))
}

/// What needs no parser, and so no process.
fn unparsed(bytes: &[u8], label: Label) -> Option<io::Result<Document>> {
    let format = Format::of(bytes, label);
    let is_large = bytes.len() as u64 > MAX_BYTES;
    let document = match format {
        _ if is_large => Err(format!("it is over the limit of {} MiB", MAX_BYTES >> 20)),
        Format::Text => Ok(Document::plain(label.decode(bytes))),
        Format::Markdown => Ok(Document::markdown(label.decode(bytes))),
        Format::Picture | Format::Binary => parse(bytes, label),
        _ => return None,
    };
    Some(document.map_err(unreadable))
}

fn unreadable(why: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.to_string())
}

fn question(bytes: &[u8], label: Label) -> Vec<u8> {
    let [name, content_type] = [label.name, label.content_type].map(|text| text.replace('\0', ""));
    [name.as_bytes(), content_type.as_bytes(), bytes].join(&0)
}

/// Runs in the confined process.
fn answer(question: &[u8]) -> Result<String> {
    let mut parts = question.splitn(3, |byte| *byte == 0);
    let [name, content_type] = [(); 2].map(|()| parts.next().and_then(|it| str::from_utf8(it).ok()).unwrap_or(""));
    let document = parse(parts.next().unwrap_or_default(), Label { name, content_type });
    serde_json::to_string(&document).map_err(|error| error.to_string())
}

fn received(answer: io::Result<String>) -> io::Result<Document> {
    serde_json::from_str::<Result<Document>>(&answer?)?.map_err(unreadable)
}

fn parse(bytes: &[u8], label: Label) -> Result<Document> {
    let mut out = Writer::new(label.name);
    out.document.format = write(bytes, label, &mut out)?;
    out.finish()
}

/// Writes the content, which may be an attachment of something else, and gives its format.
fn write(bytes: &[u8], label: Label, out: &mut Writer) -> Result<Format> {
    let format = Format::of(bytes, label);
    match format {
        Format::Text | Format::Markdown => out.lines(&label.decode(bytes)),
        Format::Csv => delimited::write(&label.decode(bytes), out)?,
        Format::Html => html::write_page(bytes, label, out)?,
        Format::Feed => feed::write(bytes, label, out)?,
        Format::Mail => mail::write(bytes, out)?,
        Format::Rtf => rtf::write(bytes, out)?,
        Format::Epub => epub::write(bytes, out)?,
        Format::Office => office::write(bytes, out)?,
        #[cfg(feature = "pdf")]
        Format::Pdf => pdf::write(bytes, out)?,
        #[cfg(not(feature = "pdf"))]
        Format::Pdf => return Err("this build of pagu reads no PDF. Build it with `--features pdf`".into()),
        Format::Picture if bytes.len() > MAX_PICTURE_BYTES => {
            return Err(format!(
                "it is over {} MiB, the limit for an image. Read a smaller copy",
                MAX_PICTURE_BYTES >> 20
            ));
        }
        Format::Picture => {
            out.picture(image(format::picture_type(bytes).unwrap_or_default(), bytes));
            out.note(if out.nesting == 0 {
                "It is a picture, which only a model that sees can read."
            } else {
                "A picture is attached."
            });
        }
        Format::Binary => return Err(format::describe_binary(bytes, label)),
    }
    Ok(format)
}

fn image(media_type: &str, bytes: &[u8]) -> Image {
    Image { media_type: media_type.into(), base64: BASE64_STANDARD.encode(bytes) }
}
