//! The one place that decides what kind of thing some bytes are.

use encoding_rs::Encoding;
use pagu_protocol::text::{decode_as, one_line};
use serde::{Deserialize, Serialize};

const OPENING_BYTES: usize = 8 << 10;
pub(crate) const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1";

/// What is said of some bytes. It may be wrong, so the content has the last word.
#[derive(Clone, Copy, Debug, Default)]
pub struct Label<'a> {
    /// A path or an address.
    pub name: &'a str,
    /// A server's `Content-Type`, or nothing.
    pub content_type: &'a str,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Text,
    Markdown,
    Csv,
    Html,
    Feed,
    Mail,
    Rtf,
    Pdf,
    /// Word, Excel, PowerPoint and OpenDocument.
    Office,
    Epub,
    Picture,
    Binary,
}

impl<'a> Label<'a> {
    pub fn file(name: &'a str) -> Self {
        Self { name, content_type: "" }
    }

    pub(crate) fn is_address(&self) -> bool {
        self.name.starts_with("http://") || self.name.starts_with("https://")
    }

    fn ending(&self) -> String {
        let path = if self.is_address() { self.name.split(['?', '#']).next() } else { Some(self.name) };
        let name = path.and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        name.rsplit_once('.').map_or("", |(_, ending)| ending).to_ascii_lowercase()
    }

    fn media_type(&self) -> String {
        self.content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
    }

    pub(crate) fn charset(&self) -> Option<&'static Encoding> {
        encoding_after(self.content_type, "charset")
    }

    pub(crate) fn decode(&self, bytes: &[u8]) -> String {
        decode_as(bytes, self.charset())
    }
}

/// The encoding that `key=` names in a header or a tag.
pub(crate) fn encoding_after(text: &str, key: &str) -> Option<&'static Encoding> {
    let text = text.to_ascii_lowercase();
    let value = text.split_once(key)?.1.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
    Encoding::for_label_no_replacement(value.split([' ', '"', '\'', ';', ',', '>', '/']).next()?.as_bytes())
}

impl Format {
    /// The endings of the files that are documents, for a glob.
    pub const ENDINGS: &str = "md,markdown,txt,pdf,docx,doc,xlsx,xls,pptx,ppt,odt,ods,odp,epub,rtf,eml";

    pub fn of(bytes: &[u8], label: Label) -> Self {
        let (opening, ending, media_type) =
            (&bytes[..bytes.len().min(OPENING_BYTES)], label.ending(), label.media_type());
        let holds = |sign: &[u8]| opening.windows(sign.len()).any(|window| window == sign);
        let is_said = |format: &str| ending == format || media_type.ends_with(format);
        if picture_type(bytes).is_some() {
            return Self::Picture;
        } else if opening.trim_ascii_start().starts_with(b"%PDF-") || is_said("pdf") && holds(b"%PDF-") {
            return Self::Pdf;
        } else if opening.starts_with(COMPOUND_FILE) {
            return Self::Office;
        } else if opening.starts_with(b"PK\x03\x04") {
            let signs = ["[Content_Types].xml", "_rels/", "docProps/", "word/", "xl/", "ppt/", "opendocument"];
            let is_office = signs.iter().any(|sign| holds(sign.as_bytes())) || Self::ENDINGS.split(',').any(is_said);
            return match is_office {
                _ if is_said("epub") || holds(b"application/epub+zip") => Self::Epub,
                true => Self::Office,
                false => Self::Binary,
            };
        } else if opening.trim_ascii_start().starts_with(b"{\\rtf") {
            return Self::Rtf;
        }
        let opening = decode_as(opening, label.charset().or(Some(encoding_rs::UTF_8))).to_ascii_lowercase();
        let is_page = media_type.contains("html") && !media_type.contains("multipart");
        let is_stray = is_page && opening.contains("<html") || is_said("csv") && opening.matches('\0').count() < 3;
        if opening.contains('\0') && !is_stray {
            return Self::Binary;
        }
        let is_unnamed = label.is_address() || ["", "xml", "xls", "doc", "txt", "rss", "atom"].contains(&&*ending);
        match (first_tag(&opening), &*ending) {
            ("rss" | "feed" | "rdf:rdf", _) if is_unnamed && holds(b"title") => Self::Feed,
            ("office:document", _) => Self::Office,
            _ if is_page => Self::Html,
            (_, "html" | "htm" | "xhtml") if !media_type.starts_with("text/") => Self::Html,
            ("!doctype html" | "html", _) if is_unnamed && media_type != "text/plain" => Self::Html,
            ("table", "xls") => Self::Html,
            _ if is_mail(&opening, ["eml", "mht", "mhtml", "rfc822"].into_iter().any(is_said), is_unnamed) => {
                Self::Mail
            }
            _ if ["csv", "tsv", "tab-separated-values"].into_iter().any(is_said) => Self::Csv,
            _ if ["md", "mdx", "markdown"].into_iter().any(is_said) => Self::Markdown,
            _ => Self::Text,
        }
    }

    /// Whether people also read and edit such a file line by line.
    pub fn is_source(self) -> bool {
        matches!(self, Self::Text | Self::Markdown | Self::Csv | Self::Html | Self::Feed)
    }
}

/// Past any declaration and comments.
fn first_tag(mut text: &str) -> &str {
    loop {
        let Some(tag) = text.trim_start().strip_prefix('<') else { return "" };
        text = match tag {
            _ if tag.starts_with("!doctype html") => return "!doctype html",
            _ if tag.starts_with("!--") => tag.split_once("-->").map_or("", |(_, rest)| rest),
            _ if tag.starts_with(['?', '!']) => tag.split_once('>').map_or("", |(_, rest)| rest),
            _ => return tag.split([' ', '\n', '\t', '>', '/']).next().unwrap_or_default(),
        };
    }
}

fn is_mail(opening: &str, is_said: bool, is_unnamed: bool) -> bool {
    let names = opening.lines().take_while(|line| !line.is_empty()).filter_map(|line| Some(line.split_once(':')?.0));
    let has = |wanted: &[&str]| names.clone().any(|name| wanted.contains(&name));
    let has_envelope = has(&["from"]) && has(&["message-id", "mime-version", "received"]);
    is_said && names.clone().next().is_some() || is_unnamed && has_envelope
}

pub(crate) fn picture_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xFF, 0xD8, 0xFF, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

pub(crate) fn describe_binary(bytes: &[u8], label: Label) -> String {
    match (bytes, label.media_type()) {
        ([b'P', b'K', 3, 4, ..] | [0x1F, 0x8B, ..], _) => {
            "it is an archive. Unpack it, and read the files in it".into()
        }
        ([b'I', b'I', b'*', 0, ..] | [b'M', b'M', 0, b'*', ..], _)
        | ([_, _, _, _, b'f', b't', b'y', b'p', b'h', b'e', ..], _) => {
            "it is a TIFF or HEIC picture, which models do not take. Convert it to PNG or JPEG".into()
        }
        (_, kind) if kind.is_empty() => format!("it is a binary file of {} bytes, not a document", bytes.len()),
        (_, kind) => format!("it is a binary file ({}), not a document", one_line(&kind, 60)),
    }
}
