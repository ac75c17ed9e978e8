//! PDF. A page is only glyphs at places: `content` finds them, `layout` finds their order, and `blocks` their structure.

mod annotations;
mod blocks;
mod content;
mod font;
mod layout;
mod links;
mod scans;
mod spans;

use std::panic::{AssertUnwindSafe, catch_unwind};

use hayro_syntax::{DecryptionError, LoadPdfError, Pdf};

use self::{blocks::Habits, content::Canvas, font::Fonts};
use crate::{Result, writer::Writer};

const MAX_PAGES: usize = 20_000;
const MAX_SCAN_BYTES: usize = 48 << 20;
/// A scanner may stamp a page with a number or its own name.
const STAMP_BYTES: usize = 60;

pub(crate) fn write(bytes: &[u8], out: &mut Writer) -> Result {
    let pdf = Pdf::new(bytes.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(DecryptionError::PasswordProtected) => crate::office::LOCKED,
        LoadPdfError::Decryption(_) => "it is encrypted in a way that pagu cannot read",
        LoadPdfError::Invalid => "it is a damaged PDF",
    })?;
    if pdf.pages().len() > MAX_PAGES {
        return Err(format!("it has over {MAX_PAGES} pages. Split it"));
    }
    describe(&pdf, out);
    let (mut fonts, mut pages, mut scan_bytes) = (Fonts::default(), Vec::new(), 0);
    let (mut unread, mut garbled, mut scanned) = (Vec::new(), Vec::new(), Vec::new());
    for (page, number) in pdf.pages().iter().zip(1..) {
        // A fault in one page must cost only that page.
        let canvas = catch_unwind(AssertUnwindSafe(|| Canvas::draw(page, &mut fonts))).ok().flatten();
        unread.extend(canvas.as_ref().is_none_or(|canvas| canvas.is_incomplete).then_some(number));
        let mut canvas = canvas.unwrap_or_default();
        let comments = annotations::read(page, &mut canvas.spans);
        let text_bytes: usize = canvas.spans.all.iter().map(|span| span.text.len()).sum();
        let unknown: usize =
            canvas.spans.all.iter().map(|span| span.text.matches(char::REPLACEMENT_CHARACTER).count()).sum();
        garbled.extend((unknown * 10 > text_bytes).then_some(number));
        let (width, height) = page.render_dimensions();
        let picture = canvas
            .picture
            .filter(|(area, _)| text_bytes == 0 || text_bytes < STAMP_BYTES && *area > width * height / 2.0);
        scanned.extend(picture.is_some().then_some(number));
        let scan = picture.map(|(_, picture)| (scan_bytes < MAX_SCAN_BYTES).then(|| scans::image(&picture)).flatten());
        scan_bytes += scan.iter().flatten().map(|image| image.base64.len()).sum::<usize>();
        pages.push((layout::regions(canvas.spans.all), comments, canvas.spans.links, scan));
    }
    if pages
        .iter()
        .all(|(regions, comments, _, scan)| regions.is_empty() && comments.is_empty() && !matches!(scan, Some(Some(_))))
    {
        return Err(match (unread.is_empty() && !pages.is_empty(), scanned.is_empty()) {
            (false, _) => "it is a damaged PDF".into(),
            (true, false) => "it is a scan, in a kind of picture that pagu cannot show".into(),
            (true, true) => "it has no text: it may be a scan or a drawing".into(),
        });
    }
    let (habits, is_numbered) = (Habits::learn(pages.iter().flat_map(|(regions, ..)| regions)), pages.len() > 1);
    for ((regions, comments, links, scan), number) in pages.into_iter().zip(1..) {
        if is_numbered {
            out.place("page", number);
        }
        let start = out.document.text.len();
        if let Some(image) = scan {
            out.block("[a picture, with no text]");
            image.into_iter().for_each(|image| out.picture(image));
        }
        if unread.contains(&number) {
            out.block("[part of this page could not be read]");
        }
        blocks::write(regions, &habits, out)?;
        links.write(start, out);
        comments.iter().for_each(|comment| out.paragraph(comment));
    }
    note_pages(&unread, "could not be read in full", out);
    note_pages(&garbled, "have a font that does not say which letters it shows, marked \u{FFFD}", out);
    note_pages(&scanned, "are scans or pictures, which only a model that sees can read", out);
    Ok(())
}

fn note_pages(pages: &[usize], what: &str, out: &mut Writer) {
    let range = |run: &[usize]| {
        if run.len() == 1 { run[0].to_string() } else { format!("{} to {}", run[0], run[run.len() - 1]) }
    };
    let ranges: Vec<_> = pages.chunk_by(|a, b| a + 1 == *b).map(range).collect();
    if !ranges.is_empty() {
        out.note(format!("These pages {what}: {}.", pagu_protocol::text::clip(&ranges.join(", "), 200)));
    }
}

fn describe(pdf: &Pdf, out: &mut Writer) {
    let about = pdf.metadata();
    let [title, authors] = [&about.title, &about.author].map(|it| string(it.as_deref().unwrap_or_default()));
    // Programs put the name of their file here.
    if title.contains(' ') && !title.starts_with("Microsoft ") {
        out.title(&title);
    }
    authors.split(';').for_each(|name| out.author(name));
    about
        .creation_date
        .iter()
        .for_each(|date| out.date(&format!("{:04}-{:02}-{:02}", date.year, date.month, date.day)));
}

/// A string outside a page's content: UTF-16 or UTF-8 after a mark, or else in PDF's own superset of Latin-1.
fn string(bytes: &[u8]) -> String {
    const FROM_0X80: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{FFFD}€";
    let letter = |byte: &u8| {
        byte.checked_sub(0x80).and_then(|index| FROM_0X80.chars().nth(index.into())).unwrap_or(char::from(*byte))
    };
    match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, _)) => encoding.decode(bytes).0.into_owned(),
        None => bytes.iter().map(letter).collect(),
    }
}
