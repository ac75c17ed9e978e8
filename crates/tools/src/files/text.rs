//! A text file in whatever form it was saved, which can be written back in that same form.

use std::{io, ops::Range};

use encoding_rs::WINDOWS_1252;

use super::refuse;

const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Utf8,
    MarkedUtf8,
    Utf16Le,
    Utf16Be,
    Windows1252,
    /// UTF-8 with stray bytes. It is held as Windows-1252, which has a character for every byte and so loses none.
    DamagedUtf8,
}

pub(super) struct TextFile {
    encoding: Encoding,
    /// Without a byte-order mark, with the file's own line ends.
    pub text: String,
}

impl TextFile {
    pub fn decode(path: &str, bytes: &[u8]) -> io::Result<Self> {
        let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| match rest.as_chunks() {
            (pairs, []) => String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).ok(),
            _ => None,
        };
        let (encoding, text) = match bytes {
            [0xFF, 0xFE, rest @ ..] => (Encoding::Utf16Le, utf16(rest, u16::from_le_bytes)),
            [0xFE, 0xFF, rest @ ..] => (Encoding::Utf16Be, utf16(rest, u16::from_be_bytes)),
            _ if bytes[..bytes.len().min(8_000)].contains(&0) => (Encoding::Utf8, None),
            _ => match (str::from_utf8(bytes), bytes.starts_with(UTF8_MARK)) {
                (Ok(text), true) => (Encoding::MarkedUtf8, Some(text[UTF8_MARK.len()..].into())),
                (Ok(text), false) => (Encoding::Utf8, Some(text.into())),
                (Err(_), _) => {
                    let damaged = bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
                    let text = WINDOWS_1252.decode_without_bom_handling(bytes).0.into_owned();
                    (if damaged { Encoding::DamagedUtf8 } else { Encoding::Windows1252 }, Some(text))
                }
            },
        };
        match text {
            Some(text) => Ok(Self { encoding, text }),
            None => refuse(format!("{path} is a binary file of {} bytes, not text", bytes.len())),
        }
    }

    /// The text as a model sees it, every line ending in `\n`.
    pub fn readable(self) -> String {
        match self.encoding {
            Encoding::DamagedUtf8 => pagu_protocol::text::decode(&self.encode()),
            _ if self.text.contains('\r') => with_plain_line_ends(&self.text),
            _ => self.text,
        }
    }

    pub fn check_can_hold(&self, new: &str) -> io::Result<()> {
        match self.encoding {
            Encoding::Windows1252 if WINDOWS_1252.encode(new).2 => {
                refuse("the file is in Windows-1252, which cannot hold the new text. Convert it to UTF-8 first")
            }
            Encoding::DamagedUtf8 if !new.is_ascii() => {
                refuse("the file is not valid UTF-8, so only ASCII can be put in it. Convert it to UTF-8 first")
            }
            _ => Ok(()),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let utf16 =
            |unit: fn(u16) -> [u8; 2]| [0xFEFF].into_iter().chain(self.text.encode_utf16()).flat_map(unit).collect();
        match self.encoding {
            Encoding::Utf8 => self.text.as_bytes().into(),
            Encoding::MarkedUtf8 => [UTF8_MARK, self.text.as_bytes()].concat(),
            Encoding::Utf16Le => utf16(u16::to_le_bytes),
            Encoding::Utf16Be => utf16(u16::to_be_bytes),
            Encoding::Windows1252 | Encoding::DamagedUtf8 => WINDOWS_1252.encode(&self.text).0.into_owned(),
        }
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
