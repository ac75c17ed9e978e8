//! Finding files by name and by content.

use std::{io, ops::ControlFlow};

use globset::{GlobBuilder, GlobMatcher};
use pagu_documents::{Format, Label};
use pagu_sandbox::Kind;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Files, MAX_FILE_BYTES, file_tool, named, refuse, walk::walk};
use crate::{FnTool, Output};

const MAX_MATCHES: usize = 100;
const MAX_PATHS: usize = 200;
const MAX_LINE_BYTES: usize = 300;

#[derive(Deserialize, JsonSchema)]
struct Grep {
    pattern: String,
    /// A file or folder
    path: Option<String>,
    /// Only files like this, e.g. *.rs
    glob_filter: Option<String>,
    /// Default true
    recursive: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Glob {
    pattern: String,
    path: Option<String>,
}

pub(super) fn grep() -> FnTool {
    let description = "Find lines that match a regular expression; (?i) ignores case. Skips ignored files.";
    file_tool("grep", description, search).reads_only().alias("include", "glob_filter")
}

pub(super) fn glob() -> FnTool {
    file_tool("glob", "Find files by a pattern such as src/**/*.{js,ts}. Skips ignored files.", find).reads_only()
}

fn matcher(pattern: &str) -> io::Result<GlobMatcher> {
    let glob = GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build();
    glob.map(|glob| glob.compile_matcher()).or_else(|why| refuse(why.to_string()))
}

fn search(files: &Files, grep: Grep) -> io::Result<Output> {
    let path = grep.path.as_deref().unwrap_or(".");
    let mut lines = match Regex::new(&grep.pattern) {
        Ok(regex) => matching_lines(files, path, &grep, &regex)?,
        Err(_) => Vec::new(),
    };
    // Code is full of text such as `items[0]` or `open(`, which a model often means literally.
    let literal = regex::escape(&grep.pattern);
    if lines.is_empty() && literal != grep.pattern {
        lines = matching_lines(files, path, &grep, &Regex::new(&literal).or_else(|why| refuse(why.to_string()))?)?;
    }
    if lines.is_empty() {
        return match Regex::new(&grep.pattern) {
            Ok(_) => Ok("No matches".into()),
            Err(why) => refuse(format!("`pattern` is not found as plain text, and is not a regular expression: {why}")),
        };
    }
    Ok(listing(lines, MAX_MATCHES, path))
}

fn matching_lines(files: &Files, path: &str, grep: &Grep, regex: &Regex) -> io::Result<Vec<String>> {
    let mut lines = Vec::new();
    let search_file = |path: &str, lines: &mut Vec<String>| {
        let text = searchable(files, path)?;
        let show = |(line, number)| Some(format!("{path}:{number}: {}", around(line, regex.find(line)?.start())));
        lines.extend(text.lines().zip(1..).filter_map(show).take(MAX_MATCHES + 1));
        io::Result::Ok(())
    };
    if files.list(path).is_err() {
        return search_file(path, &mut lines).map(|()| lines);
    }
    let filter = grep.glob_filter.as_deref().filter(|filter| !filter.is_empty()).map(matcher).transpose()?;
    walk(files, path, if grep.recursive == Some(false) { 1 } else { usize::MAX }, |found| {
        let names = [found.name, found.relative, found.path];
        if found.stat.kind == Kind::File && filter.as_ref().is_none_or(|f| names.iter().any(|name| f.is_match(name))) {
            // Binary, huge and protected files are passed over.
            let _ = search_file(found.path, &mut lines);
        }
        if lines.len() > MAX_MATCHES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(lines)
}

/// The lines that `read_file` shows.
fn searchable(files: &Files, path: &str) -> io::Result<String> {
    let bytes = files.read(path, MAX_FILE_BYTES)?;
    match Format::of(&bytes, Label::file(path)) {
        format if format.is_source() => Ok(pagu_protocol::text::decode(&bytes)),
        Format::Picture => refuse(format!("{path} is an image. Look at it with read_file")),
        _ => Ok(files.reader.read_blocking(&bytes, Label::file(path)).map_err(|why| named(path, why))?.text),
    }
}

/// The part of a long line that holds the match.
fn around(line: &str, at: usize) -> String {
    let start = if line.len() > MAX_LINE_BYTES { line.floor_char_boundary(at.saturating_sub(100)) } else { 0 };
    let end = line.floor_char_boundary(start + MAX_LINE_BYTES);
    let dots = |cut| if cut { "…" } else { "" };
    format!("{}{}{}", dots(start > 0), &line[start..end], dots(end < line.len()))
}

fn find(files: &Files, Glob { pattern, path }: Glob) -> io::Result<Output> {
    let path = path.as_deref().unwrap_or(".");
    let root = format!("{}/", files.workspace.root().display());
    let pattern = pattern.strip_prefix(&root).unwrap_or(&pattern);
    let glob = matcher(pattern.trim_end_matches('/'))?;
    let depth = if pattern.contains("**") { usize::MAX } else { pattern.split('/').count() };
    let mut paths = Vec::new();
    walk(files, path, depth, |found| {
        let is_folder = found.stat.kind == Kind::Folder;
        if glob.is_match(found.relative) && (is_folder || !pattern.ends_with('/')) {
            paths.push(format!("{}{}", found.path, if is_folder { "/" } else { "" }));
        }
        if paths.len() > MAX_PATHS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(match paths.is_empty() {
        true if depth == 1 => {
            format!("No matches at the top of `{path}`; **/{pattern} looks in its folders too").into()
        }
        true => "No matches".into(),
        false => listing(paths, MAX_PATHS, path),
    })
}

fn listing(mut lines: Vec<String>, max: usize, source: &str) -> Output {
    let advice = (lines.len() > max).then(|| format!("Only the first {max}: narrow the pattern or the path"));
    lines.truncate(max);
    Output::ok(lines.join("\n")).noting(advice).outside(source)
}
