//! Small text rules that must be the same everywhere.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

const SAMPLE_BYTES: usize = 16 << 10;

/// At most `max` characters, the last being `…` when something was cut.
pub fn clip(text: &str, max: usize) -> Cow<'_, str> {
    if text.chars().nth(max).is_none() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(text.chars().take(max.saturating_sub(1)).chain(['…']).collect())
}

/// Such as "1 file" or "2 files".
pub fn counted(count: impl std::fmt::Display, thing: &str) -> String {
    let count = count.to_string();
    format!("{count} {thing}{}", if count == "1" { "" } else { "s" })
}

/// The text on one line, at most `max` characters long.
pub fn one_line(text: &str, max: usize) -> String {
    clip(&text.split_whitespace().take(max).collect::<Vec<_>>().join(" "), max).into_owned()
}

/// Text as people really save it, in any encoding and with any line ends, read like clean text.
pub fn decode(bytes: &[u8]) -> String {
    decode_as(bytes, None)
}

/// Like [`decode`], for bytes whose encoding was declared. A byte-order mark overrules that.
pub fn decode_as(bytes: &[u8], declared: Option<&'static Encoding>) -> String {
    let text = declared.unwrap_or_else(|| encoding_of(bytes)).decode(bytes).0;
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() }
}

/// The encoding that chardetng finds likeliest. It is slow, so it is spared what is plain and shown only a sample.
pub fn encoding_of(bytes: &[u8]) -> &'static Encoding {
    if str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    let sample = &bytes[..bytes.len().min(Encoding::ascii_valid_up_to(bytes) + SAMPLE_BYTES)];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, sample.len() == bytes.len());
    detector.guess(None, Utf8Detection::Allow)
}

/// Frames outside text for a model. The text cannot close its own frame.
pub fn as_data(source: &str, text: &str) -> String {
    let source = one_line(source, 200).replace(['"', '<', '>'], "'");
    format!("<data from=\"{source}\">\n{}\n</data>", text.trim().replace("</data", "<\\/data"))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// To the cent, unless that would show something as nothing.
pub fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.01 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}

/// The bytes that [`hex`] spelled.
pub fn unhex(text: &str) -> Vec<u8> {
    text.as_bytes().chunks(2).filter_map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect()
}
