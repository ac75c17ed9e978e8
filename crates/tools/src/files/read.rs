//! Reading text, PDFs and images.

use std::{io, path::Path, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use pagu_protocol::Image;
use pagu_sandbox::Workspace;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Files, MAX_FILE_BYTES, counted, refuse, text::TextFile};
use crate::{FnTool, Output, long_output, pdf_text, state::Caller, tool};

const MAX_IMAGE_BYTES: usize = 15 << 20;
const FOOTER_CHARS: usize = 140;

#[derive(Deserialize, JsonSchema)]
struct Read {
    path: String,
    /// Lines to skip
    #[serde(default)]
    offset: usize,
    #[schemars(range(min = 1))]
    limit: Option<usize>,
    // Characters of the first line to skip. A page that stops inside a line says what to pass.
    #[serde(default)]
    column: usize,
}

pub(super) fn read_file(files: &Arc<Files>) -> FnTool {
    let (files, numbered) = (files.clone(), files.numbers_lines);
    let run = move |read: Read| {
        let (files, path) = (files.clone(), read.path.clone());
        async move {
            let bytes = tokio::task::spawn_blocking(move || files.read(&path, MAX_FILE_BYTES)).await??;
            open(&read.path, bytes, |text| page(text, &read, numbered, Caller::current().max_chars)).await
        }
    };
    let description = if numbered { "Read a text file with line numbers, a PDF or an image." } else { "Read a file." };
    tool("read_file", description, run).reads_only().alias("file_path", "path")
}

/// A whole file for a model: an image, or the start of a text or PDF without line numbers.
pub async fn read_document(workspace: &dyn Workspace, path: impl AsRef<Path>, max_chars: usize) -> Output {
    let name = path.as_ref().display().to_string();
    let start = |text: &str| {
        let shown = long_output::head(text, max_chars);
        if shown.len() == text.len() {
            return Ok(shown.into());
        }
        let offset = shown.matches('\n').count();
        Ok(format!("{}\n[The file goes on: read_file it from offset {offset}]", shown.trim_end()))
    };
    async { open(&name, workspace.read(path.as_ref(), MAX_FILE_BYTES)?, start).await }.await.into()
}

/// Goes by a file's content, since names lie.
async fn open(path: &str, bytes: Vec<u8>, show: impl FnOnce(&str) -> io::Result<String>) -> io::Result<Output> {
    if let Some(media_type) = image_type(&bytes) {
        if bytes.len() > MAX_IMAGE_BYTES {
            return refuse(format!("{path} is over 15 MiB, the limit for an image. Read a smaller copy"));
        }
        let images = vec![Image { media_type: media_type.into(), base64: BASE64_STANDARD.encode(&bytes) }];
        return Ok(Output {
            images,
            ..Output::ok(format!("{path} is an image ({media_type}, {} bytes)", bytes.len()))
        });
    }
    let text = match bytes.starts_with(b"%PDF-") {
        true => pdf_text(bytes).await.map_err(|why| io::Error::other(format!("{path}: {why}")))?,
        false => TextFile::decode(path, &bytes)?.readable(),
    };
    if text.is_empty() {
        return Ok(format!("{path} is empty").into());
    }
    Ok(Output::ok(show(&text)?).outside(path))
}

fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xFF, 0xD8, 0xFF, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// As many lines as fit the output limit, so that a page is never cut and saved in its turn.
fn page(text: &str, read: &Read, numbered: bool, max_chars: usize) -> io::Result<String> {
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
                return Ok(format!(
                    "{number}{part}\n[The line goes on: continue with offset {shown}, column {column}]"
                ));
            }
            None if number.len() + length < room => room -= number.len() + length + 1,
            _ => break,
        }
        page.extend([&number, &part, "\n"]);
        shown += 1;
    }
    match shown < total {
        true => page += &format!("[Lines {} to {shown} of {total}: continue with offset {shown}]", read.offset + 1),
        false => page.truncate(page.len().saturating_sub(1)),
    }
    Ok(page)
}
