//! Changing files. An edit changes no byte outside the text that it names.

use std::{io, ops::Range};

use pagu_protocol::text::clip;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Files, MAX_FILE_BYTES, counted, file_tool, refuse,
    text::{TextFile, line_ends, with_plain_line_ends},
};
use crate::{FnTool, Output};

/// Agents that share a workspace must not undo each other's edits between a read and its write.
static EDITING: Mutex<()> = Mutex::new(());

#[derive(Deserialize, JsonSchema)]
struct Write {
    path: String,
    content: String,
}

#[derive(Deserialize, JsonSchema)]
struct Edit {
    path: String,
    target: String,
    replacement: String,
    #[serde(default)]
    replace_all: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Insert {
    path: String,
    line: usize,
    content: String,
}

pub(super) fn write_file() -> FnTool {
    file_tool("write_file", "Create or replace a whole file.", |files, Write { path, content }| {
        if path.ends_with('/') {
            return refuse(format!("{path} names a folder. Write a file in it, and the folder is made too"));
        }
        // Whoever tidies away a folder named `~` is one slip from removing their home.
        if path.split('/').next() == Some("~") {
            return refuse(format!("{path}: `~` is not expanded here. Give a path relative to the workspace"));
        }
        let _editing = EDITING.lock();
        files.write(&path, content.as_bytes())?;
        Ok(format!("Wrote {} to {path}", counted(content.len(), "byte")).into())
    })
}

pub(super) fn edit_file() -> FnTool {
    let description = "Replace the exact text `target`, which must occur once.";
    let tool = file_tool("edit_file", description, |files, edit: Edit| {
        change(files, &edit.path, &edit.replacement, |text| replace(text, &edit))
    });
    let tool = tool.alias("old", "target").alias("new", "replacement");
    tool.alias("old_string", "target").alias("new_string", "replacement")
}

pub(super) fn insert_lines() -> FnTool {
    let description = "Insert lines after line number `line`; 0 is the top of the file.";
    file_tool("insert_lines", description, |files, insertion: Insert| {
        change(files, &insertion.path, &insertion.content, |text| insert(text, &insertion))
    })
}

fn change(
    files: &Files,
    path: &str,
    new: &str,
    edit: impl Fn(&mut String) -> io::Result<Output>,
) -> io::Result<Output> {
    let _editing = EDITING.lock();
    let mut file = TextFile::decode(path, &files.read(path, MAX_FILE_BYTES)?)?;
    file.check_can_hold(new)?;
    let report = edit(&mut file.text)?;
    if report.ok {
        files.write(path, &file.encode())?;
    }
    Ok(report)
}

fn replace(text: &mut String, edit: &Edit) -> io::Result<Output> {
    let Edit { path, target, replacement, replace_all } = edit;
    if target.is_empty() {
        return refuse("`target` is empty. Use insert_lines to add text, or write_file to replace it all");
    }
    if target == replacement {
        return refuse("`target` and `replacement` are the same, so nothing would change");
    }
    let ends: Vec<_> = line_ends(text).collect();
    let line_of = |at: usize| ends.partition_point(|end| end.end <= at);
    // A model reads every line end as `\n`. One that spells out a `\r` which is really there means it.
    let literal = target.contains('\r') && text.contains(target);
    let places = match literal {
        true => find(text, target, *replace_all),
        false => find_across_line_ends(text, &ends, &with_plain_line_ends(target), *replace_all),
    };
    let lines = places.iter().take(10).map(|place| (line_of(place.start) + 1).to_string());
    let lines = lines.collect::<Vec<_>>().join(", ") + if places.len() > 10 { " and more" } else { "" };
    if places.is_empty() {
        return Ok(miss(path, &with_plain_line_ends(text), target));
    }
    if places.len() > 1 && !replace_all {
        return refuse(format!(
            "`target` occurs more than once in {path}, at lines {lines}. Include more of the text around it, or set replace_all"
        ));
    }
    if places.len().saturating_mul(replacement.len()) as u64 > MAX_FILE_BYTES {
        return refuse("the result would be over 64 MiB, the limit for a file");
    }
    let (plain, mut edited, mut copied) = (with_plain_line_ends(replacement), String::new(), 0);
    for place in &places {
        edited += &text[copied..place.start];
        match literal {
            true => edited += replacement,
            false => edited += &plain.replace('\n', line_end_near(text, &ends, line_of(place.start))),
        }
        copied = place.end;
    }
    *text = edited + &text[copied..];
    let plural = if places.len() == 1 { "" } else { "s" };
    Ok(format!("Edited {path}: {} at line{plural} {lines}", counted(places.len(), "replacement")).into())
}

/// With `all`, the matches that do not overlap. Without, enough to show an ambiguity, such as `aa` in `aaa`.
fn find(text: &str, target: &str, all: bool) -> Vec<Range<usize>> {
    let next_after = |at: &usize| {
        let from = if all { at + target.len() } else { text.ceil_char_boundary(at + 1) };
        text[from..].find(target).map(|found| from + found)
    };
    let starts = std::iter::successors(text.find(target), next_after).take(if all { usize::MAX } else { 11 });
    starts.map(|at| at..at + target.len()).collect()
}

fn find_across_line_ends(text: &str, ends: &[Range<usize>], target: &str, all: bool) -> Vec<Range<usize>> {
    let wide_ends = ends.iter().filter(|end| end.len() == 2);
    let shrunk_at: Vec<_> = wide_ends.enumerate().map(|(earlier, end)| end.start - earlier).collect();
    let real = |at: usize| at + shrunk_at.partition_point(|shrunk| *shrunk < at);
    find(&with_plain_line_ends(text), target, all).into_iter().map(|place| real(place.start)..real(place.end)).collect()
}

fn line_end_near<'a>(text: &'a str, ends: &[Range<usize>], line: usize) -> &'a str {
    ends.get(line).or(ends.last()).map_or("\n", |end| &text[end.clone()])
}

/// The lines that the model most likely meant, so that it can mend the call without reading the file again.
fn miss(path: &str, text: &str, target: &str) -> Output {
    let wanted: Vec<_> = target.trim().lines().take(40).map(|line| clip(line.trim(), 200)).collect();
    let lines: Vec<_> = text.lines().take(20_000).collect();
    let likeness = |line: &str, wanted: &str| strsim::sorensen_dice(&clip(line.trim(), 200), wanted);
    let score = |start: usize| {
        let likenesses = lines[start..].iter().zip(&wanted).take(3).map(|(line, wanted)| likeness(line, wanted));
        likenesses.sum::<f64>() / wanted.len().clamp(1, 3) as f64
    };
    match (0..lines.len()).rev().map(|start| (start, score(start))).max_by(|a, b| a.1.total_cmp(&b.1)) {
        Some((start, score)) if score > 0.6 => {
            let shown = lines[start..].iter().take(wanted.len()).map(|line| clip(line, 300)).collect::<Vec<_>>();
            let advice =
                format!("`target` is not in {path}. Spaces count. Above is the nearest text, from line {}", start + 1);
            Output::error(shown.join("\n")).outside(path).noting([advice])
        }
        _ => Output::error(format!(
            "`target` is not in {path}. Read the file and copy the text exactly, without line numbers"
        )),
    }
}

fn insert(text: &mut String, Insert { path, line, content }: &Insert) -> io::Result<Output> {
    let ends: Vec<_> = line_ends(text).collect();
    let lines = ends.len() + usize::from(ends.last().map_or(0, |end| end.end) < text.len());
    if *line > lines {
        return refuse(format!("{path} has {}, so `line` must be from 0 to {lines}", counted(lines, "line")));
    }
    let line_end = line_end_near(text, &ends, line.saturating_sub(1));
    let content = with_plain_line_ends(content);
    let new: Vec<_> = content.strip_suffix('\n').unwrap_or(&content).split('\n').collect();
    let (at, added) = match line.checked_sub(1).map(|before| ends.get(before)) {
        None => (0, new.join(line_end) + line_end),
        Some(Some(end)) => (end.end, new.join(line_end) + line_end),
        Some(None) => (text.len(), line_end.to_owned() + &new.join(line_end)),
    };
    text.insert_str(at, &added);
    Ok(format!("Inserted {} after line {line} of {path}", counted(new.len(), "line")).into())
}
