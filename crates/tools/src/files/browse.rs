//! Looking at folders, and at how two files differ.

use std::{io, ops::ControlFlow, time::Duration};

use jiff::Timestamp;
use pagu_protocol::{Clock, SystemClock};
use pagu_sandbox::{DirEntry, Kind};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Files, file_tool, text::TextFile, walk::walk};
use crate::{FnTool, Output, Target};

const MAX_TREE_ENTRIES: usize = 500;
const MAX_DIFF_BYTES: u64 = 8 << 20;

#[derive(Deserialize, JsonSchema)]
struct Ls {
    path: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Tree {
    path: Option<String>,
    #[schemars(range(min = 1, max = 10))]
    max_depth: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Diff {
    file_a: String,
    file_b: String,
    #[schemars(range(max = 20))]
    context_lines: Option<usize>,
}

pub(super) fn ls() -> FnTool {
    file_tool("ls", "List a folder.", list).reads_only()
}

pub(super) fn tree() -> FnTool {
    file_tool("tree", "Outline a folder and those in it. Skips ignored files.", outline).reads_only()
}

pub(super) fn diff() -> FnTool {
    file_tool("diff", "Compare two files as a unified diff.", compare)
        .reads_only()
        .acting_on(&[Target::Path("file_a"), Target::Path("file_b")])
}

fn list(files: &Files, Ls { path }: Ls) -> io::Result<Output> {
    let path = path.as_deref().unwrap_or(".");
    let mut entries = files.list(path).or_else(|error| match files.stat(path) {
        Ok(stat) if stat.kind == Kind::File => Ok(vec![DirEntry { name: path.into(), stat }]),
        _ => Err(error),
    })?;
    if entries.is_empty() {
        return Ok("The folder is empty".into());
    }
    entries.sort_by_key(|entry| entry.stat.kind != Kind::Folder);
    let zone = SystemClock.zone();
    let line = |DirEntry { name, stat }: &DirEntry| match stat.kind {
        Kind::Folder => format!("{name}/"),
        Kind::Link => format!("{name}  (link)"),
        Kind::Other => format!("{name}  (special file)"),
        Kind::File => {
            let modified = Timestamp::try_from(stat.modified).unwrap_or_default().to_zoned_datetime(zone.clone());
            format!("{name}  ({}, {})", size(stat.size), modified.strftime("%Y-%m-%d %H:%M"))
        }
    };
    Ok(Output::ok(entries.iter().map(line).collect::<Vec<_>>().join("\n")).outside(path))
}

fn size(bytes: u64) -> String {
    let unit = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")].into_iter().find(|(unit, _)| bytes >= *unit);
    unit.map_or(format!("{bytes} B"), |(unit, name)| format!("{:.1} {name}", bytes as f64 / unit as f64))
}

/// A large tree loses its deepest levels rather than its last folders.
fn outline(files: &Files, Tree { path, max_depth }: Tree) -> io::Result<Output> {
    let path = path.as_deref().unwrap_or(".");
    let asked = max_depth.unwrap_or(4);
    let mut depth = asked;
    let mut lines = loop {
        let mut lines = Vec::new();
        walk(files, path, depth, |found| {
            let slash = if found.stat.kind == Kind::Folder { "/" } else { "" };
            lines.push(format!("{}{}{slash}", "  ".repeat(found.depth), found.name));
            if lines.len() > MAX_TREE_ENTRIES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        if lines.len() <= MAX_TREE_ENTRIES || depth == 1 {
            break lines;
        }
        depth -= 1;
    };
    let advice = match lines.len() > MAX_TREE_ENTRIES {
        true => Some(format!("Only the first {MAX_TREE_ENTRIES} entries: use ls or glob")),
        false => (depth < asked).then(|| {
            format!("Only to depth {depth}, as deeper is over {MAX_TREE_ENTRIES} entries: give a narrower path")
        }),
    };
    lines.truncate(MAX_TREE_ENTRIES);
    lines.insert(0, format!("{}/", path.trim_end_matches('/')));
    Ok(Output::ok(lines.join("\n")).noting(advice).outside(path))
}

fn compare(files: &Files, Diff { file_a, file_b, context_lines }: Diff) -> io::Result<Output> {
    let (a, b) = (files.read(&file_a, MAX_DIFF_BYTES)?, files.read(&file_b, MAX_DIFF_BYTES)?);
    if a == b {
        return Ok("The files are identical".into());
    }
    let (a, b) = (TextFile::decode(&file_a, &a)?.readable(), TextFile::decode(&file_b, &b)?.readable());
    if a == b {
        return Ok("The files differ only in encoding or line ends".into());
    }
    // Past its time the algorithm settles for a longer diff, which is still a true one.
    let diff = pagu_undo::diff_lines(&a, &b, Duration::from_secs(5));
    let unified = diff.unified_diff().context_radius(context_lines.unwrap_or(3)).header(&file_a, &file_b).to_string();
    Ok(Output::ok(unified).outside(format!("{file_a} and {file_b}")))
}
