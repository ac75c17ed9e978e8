//! Reading text, documents and images.

use std::{io, sync::Arc};

use pagu_documents::{Document, Format, Label, Part};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Files, MAX_FILE_BYTES, READ_FILE, counted, named, refuse};
use crate::{FnTool, Output, Target, documents, scoped_tool, state::Caller};

const FOOTER_CHARS: usize = 140;

#[derive(Deserialize, JsonSchema)]
struct Read {
    path: String,
    // Only the passages about these words. Each answer that is cut short tells of this and the next.
    find: Option<String>,
    section: Option<String>,
    /// Lines to skip
    #[serde(default)]
    offset: usize,
    #[schemars(range(min = 1))]
    limit: Option<usize>,
    // Characters of the first line to skip. A page that stops inside a line says what to pass.
    #[serde(default)]
    column: usize,
}

pub(super) fn read_file(numbered: bool) -> FnTool {
    let description = if numbered { "Read text with line numbers, a document or an image." } else { "Read a file." };
    scoped_tool(READ_FILE, description, move |scope, read| open(Files::of(&scope).into(), read, numbered))
        .reads_only()
        .alias("file_path", "path")
        .acting_on(&[Target::Path("path")])
}

async fn open(files: Arc<Files>, read: Read, numbered: bool) -> io::Result<Output> {
    let (path, on_disk) = (&read.path, (files.clone(), read.path.clone()));
    let bytes = tokio::task::spawn_blocking(move || on_disk.0.read(&on_disk.1, MAX_FILE_BYTES)).await??;
    let part = Part { find: read.find.as_deref(), section: read.section.as_deref(), offset: read.offset };
    let is_part = [part.find, part.section].iter().flatten().any(|asked| !asked.trim().is_empty());
    // What may be edited next is shown as it is written.
    let document = match Format::of(&bytes, Label::file(path)).is_source() && !is_part {
        true => Document::plain(pagu_protocol::text::decode(&bytes)),
        false => files.reader.read(&bytes, Label::file(path)).await.map_err(|why| named(path, why))?,
    };
    if let Some(output) = without_text(&document, path) {
        return Ok(output);
    } else if is_part || document.is_only_pictures() {
        return Ok(documents::show(&document, &part, path, documents::room()));
    }
    let max_chars = if document.format.is_source() { Caller::current().max_chars } else { documents::room() };
    let is_opening = read.offset == 0 && read.limit.is_none() && document.text.len() > max_chars;
    let outline = document.outline(max_chars / 3).filter(|_| is_opening);
    let advice = outline.as_ref().map(|_| "Ask for a part with `section` or `find`".to_owned());
    let outline = outline.map(|outline| outline + "\n\n").unwrap_or_default();
    let mut notes: Vec<_> = advice.into_iter().chain(document.notes.iter().cloned()).collect();
    let room = max_chars.saturating_sub(outline.len() + notes.concat().len()).max(2 * FOOTER_CHARS);
    let (page, rest) = page(&document.text, &read, numbered, room)?;
    notes.extend(rest);
    Ok(Output { is_fitted: true, ..Output::ok(outline + &page) }.noting(notes).outside(path))
}

fn without_text(document: &Document, path: &str) -> Option<Output> {
    match document.pictures.first() {
        _ if !document.text.is_empty() => None,
        Some(picture) => {
            let text = format!("{path} is an image ({})", picture.image.media_type);
            Some(Output { images: vec![picture.image.clone()], ..Output::ok(text) })
        }
        None => Some(format!("{path} is empty").into()),
    }
}

/// As many lines as fit the output limit, so that a page is never cut and saved in its turn, and how to go on.
fn page(text: &str, read: &Read, numbered: bool, max_chars: usize) -> io::Result<(String, Option<String>)> {
    let total = text.lines().count();
    if read.offset >= total {
        return refuse(format!("{} has {}, so `offset` must be under {total}", read.path, counted(total, "line")));
    }
    let (mut page, mut room, mut shown) = (String::new(), max_chars - FOOTER_CHARS, read.offset);
    for line in text.lines().skip(read.offset).take(read.limit.unwrap_or(usize::MAX)) {
        let is_first = shown == read.offset;
        let mut rest = line.chars().skip(if is_first { read.column } else { 0 });
        let number = if numbered { format!("{}\t", shown + 1) } else { String::new() };
        let part: String = rest.by_ref().take(room.saturating_sub(number.len() + 1)).collect();
        let length = part.chars().count();
        match rest.next() {
            Some(_) if is_first => {
                let column = read.column + length;
                let rest = format!("The line goes on: continue with offset {shown}, column {column}");
                return Ok((number + &part, Some(rest)));
            }
            None if number.len() + length < room => room -= number.len() + length + 1,
            _ => break,
        }
        page.extend([&number, &part, "\n"]);
        shown += 1;
    }
    page.pop();
    Ok((
        page,
        (shown < total)
            .then(|| format!("Lines {} to {shown} of {total}: continue with offset {shown}", read.offset + 1)),
    ))
}
