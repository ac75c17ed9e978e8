//! A text file in whatever form it was saved, which can be written back in that same form.

use std::{io, ops::Range};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};
use pagu_documents::{Format, Label};
use pagu_protocol::text::encoding_of;

use super::refuse;

pub(super) struct TextFile {
    mark: Vec<u8>,
    encoding: &'static Encoding,
    /// Its encoding would not give all its bytes back. It is held as Windows-1252, which has a character for each.
    is_damaged: bool,
    /// Without a byte-order mark, with the file's own line ends.
    pub text: String,
}

impl TextFile {
    pub fn decode(path: &str, bytes: &[u8]) -> io::Result<Self> {
        if !matches!(Format::of(bytes, Label::file(path)), format if format.is_source() || [Format::Mail, Format::Rtf].contains(&format))
        {
            return refuse(format!("{path} is a binary file of {} bytes, not text", bytes.len()));
        }
        let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or_else(|| (encoding_of(bytes), 0));
        let held_as = |encoding: &'static Encoding, is_damaged| {
            let text = encoding.decode_without_bom_handling(&bytes[mark..]).0.into_owned();
            Self { mark: bytes[..mark].into(), encoding, is_damaged, text }
        };
        Ok(Some(held_as(encoding, false))
            .filter(|file| file.encode() == bytes)
            .unwrap_or_else(|| held_as(WINDOWS_1252, true)))
    }

    /// The text as a model sees it, every line ending in `\n`.
    pub fn readable(self) -> String {
        pagu_protocol::text::decode(&self.encode())
    }

    pub fn check_can_hold(&self, new: &str) -> io::Result<()> {
        if self.is_damaged && (!new.is_ascii() || self.mark.len() == 2) {
            refuse("the file has bytes that are not text, so only ASCII can be put in it. Convert it to UTF-8 first")
        } else if self.encoding.encode(new).2 {
            refuse(format!(
                "the file is in {}, which cannot hold the new text. Convert it to UTF-8 first",
                self.encoding.name()
            ))
        } else {
            Ok(())
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let utf16 = |unit: fn(u16) -> [u8; 2]| self.text.encode_utf16().flat_map(unit).collect::<Vec<_>>().into();
        let text = match self.encoding {
            encoding if encoding == UTF_16LE => utf16(u16::to_le_bytes),
            encoding if encoding == UTF_16BE => utf16(u16::to_be_bytes),
            encoding => encoding.encode(&self.text).0,
        };
        [&self.mark, &*text].concat()
    }
}

pub(super) fn with_plain_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Where each `\r\n`, `\n` or lone `\r` is.
pub(super) fn line_ends(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(['\r', '\n']).filter_map(|(at, found)| match found {
        "\r" if text[at..].starts_with("\r\n") => Some(at..at + 2),
        "\n" if text[..at].ends_with('\r') => None,
        _ => Some(at..at + 1),
    })
}
