//! The text of a PDF.

use std::{io, panic::AssertUnwindSafe};

use pdf_extract::{Document, PlainTextOutput, output_doc_page};

pagu_sandbox::parser!(PDF, extract);

/// Reads the PDF in a confined process, so that a hostile one can cost only a limited amount of time and memory.
pub async fn pdf_text(bytes: impl AsRef<[u8]>) -> io::Result<String> {
    PDF.parse(bytes.as_ref()).await.map_err(|why| io::Error::other(format!("cannot read the PDF: {why}")))
}

fn extract(bytes: &[u8]) -> Result<String, String> {
    let mut document = Document::load_mem(bytes).map_err(|error| format!("it is damaged ({error})"))?;
    if document.is_encrypted() && document.decrypt("").is_err() {
        return Err("it is locked with a password".into());
    }
    let pages: Vec<_> = document.get_pages().into_keys().map(|number| (number, page(&document, number))).collect();
    if pages.iter().all(|(_, text)| text.as_ref().is_none_or(String::is_empty)) {
        return Err("no text was found in it. It may be a scan, which is only pictures".into());
    }
    let numbered = pages.len() > 1;
    let shown = pages.into_iter().map(|(number, text)| match text {
        None => format!("[page {number} could not be read]"),
        Some(text) if numbered => format!("[page {number}]\n{text}"),
        Some(text) => text,
    });
    Ok(shown.collect::<Vec<_>>().join("\n\n"))
}

/// The library panics on fonts that it does not know, which must cost only the page that uses them.
fn page(document: &Document, number: u32) -> Option<String> {
    let mut text = String::new();
    let read = AssertUnwindSafe(|| output_doc_page(document, &mut PlainTextOutput::new(&mut text), number));
    std::panic::catch_unwind(read).ok()?.ok()?;
    let ligatures = [('ﬀ', "ff"), ('ﬁ', "fi"), ('ﬂ', "fl"), ('ﬃ', "ffi"), ('ﬄ', "ffl"), ('\0', "")];
    Some(ligatures.iter().fold(text.trim().to_owned(), |text, (joined, letters)| text.replace(*joined, letters)))
}
