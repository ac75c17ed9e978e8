//! Changes to other programs' files. All are worked out before any is written, and each can be taken back.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use pagu_config::write_atomically;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{json, yaml};

const MOST_BYTES: u64 = 4 << 20;
const BOM: &str = "\u{feff}";

pub(super) enum Edit {
    Set(&'static [&'static str], Value),
    List(&'static [&'static str], Value),
    HermesProvider,
    /// Lines for the end of the file. The first and the last mark them, so that those between may be edited.
    Block(String),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Step {
    /// The file or folder was not there. It goes again if it is left empty.
    Made,
    Json(json::Step),
    Yaml(yaml::Step),
    Appended(String),
}

struct File {
    read: Option<String>,
    text: String,
}

#[derive(Default)]
pub(super) struct Draft(BTreeMap<PathBuf, File>);

impl Draft {
    pub fn text(&mut self, path: &Path) -> Result<&mut String> {
        if !self.0.contains_key(path) {
            let read = read(path).with_context(|| format!("cannot read {}", path.display()))?;
            let text = read.as_deref().unwrap_or_default().trim_start_matches(BOM).into();
            self.0.insert(path.into(), File { read, text });
        }
        self.0.get_mut(path).map(|file| &mut file.text).context("the file was just read")
    }

    pub fn get(&mut self, path: &Path, keys: &[&str]) -> Result<Value> {
        Ok(json::get(self.text(path)?, keys).map_err(|why| unfit(path, why))?.unwrap_or_default())
    }

    /// The steps that it took: none, if the file is that way already.
    pub fn apply(&mut self, path: &Path, edit: &Edit) -> Result<Vec<(PathBuf, Step)>> {
        let text = self.text(path)?;
        let is_new = text.is_empty() && !path.exists();
        let steps: Result<Vec<_>, _> = match edit {
            Edit::Set(keys, value) => json::set(text, keys, value).map(|it| it.into_iter().map(Step::Json).collect()),
            Edit::List(keys, value) => json::list(text, keys, value).map(|it| it.into_iter().map(Step::Json).collect()),
            Edit::HermesProvider => yaml::set(text).map(|step| step.into_iter().map(Step::Yaml).collect()),
            Edit::Block(lines) => Ok(append(text, lines).into_iter().collect()),
        };
        let steps = steps.map_err(|why| unfit(path, why))?.into_iter().map(|step| (path.into(), step));
        if is_new && !text.ends_with('\n') {
            text.push('\n');
        }
        Ok(missing(path).into_iter().filter(|_| is_new).chain(steps).collect())
    }

    pub fn undo(&mut self, path: &Path, step: &Step) -> Result<()> {
        let undone = match step {
            Step::Made => Ok(()),
            Step::Json(step) => json::undo(self.text(path)?, step),
            Step::Yaml(step) => yaml::undo(self.text(path)?, step),
            Step::Appended(added) => {
                take_out(self.text(path)?, added);
                Ok(())
            }
        };
        undone.map_err(|why| unfit(path, why))
    }

    /// Returns the files that changed.
    pub fn write(self) -> Result<Vec<PathBuf>> {
        let mut changed = Vec::new();
        for (path, File { read, text }) in self.0 {
            let old = read.unwrap_or_default();
            let new = if old.starts_with(BOM) { format!("{BOM}{text}") } else { text };
            if new != old {
                write(&path, &new)?;
                changed.push(path);
            }
        }
        Ok(changed)
    }
}

/// `path` and the folders above it that are not there yet, outermost first.
pub(super) fn missing(path: &Path) -> Vec<(PathBuf, Step)> {
    let mut missing: Vec<_> = path.ancestors().take_while(|path| path.symlink_metadata().is_err()).collect();
    missing.reverse();
    missing.into_iter().map(|path| (path.into(), Step::Made)).collect()
}

pub(super) fn remove_if_empty(path: &Path) {
    // Whatever holds something stays, and so does whatever cannot be removed.
    let _ = match read(path) {
        Ok(Some(text)) if text.trim().is_empty() => fs::remove_file(path),
        _ => fs::remove_dir(path),
    };
}

pub(super) fn write(path: &Path, text: &str) -> Result<()> {
    let written =
        fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| write_atomically(path, text.as_bytes()));
    written.with_context(|| format!("cannot write {}", path.display()))
}

pub(super) fn read(path: &Path) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    match pagu_config::open_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => file?.take(MOST_BYTES + 1).read_to_end(&mut bytes)?,
    };
    ensure!(bytes.len() as u64 <= MOST_BYTES, "it is over 4 MiB");
    String::from_utf8(bytes).map(Some).map_err(|_| anyhow!("it is not UTF-8. Save it as that"))
}

pub(super) fn newline(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

fn unfit(path: &Path, why: String) -> anyhow::Error {
    anyhow!("cannot edit {}: {why}. Mend it and try again; nothing was changed", path.display())
}

fn append(text: &mut String, lines: &str) -> Option<Step> {
    if text.contains(lines.lines().next()?) {
        return None;
    }
    let gap = if text.is_empty() {
        ""
    } else if text.ends_with('\n') {
        "\n"
    } else {
        "\n\n"
    };
    let added = format!("{gap}{lines}").replace("\r\n", "\n").replace('\n', newline(text));
    text.push_str(&added);
    Some(Step::Appended(added))
}

fn take_out(text: &mut String, added: &str) {
    let marked = || {
        let (first, last) = (added.trim().lines().next()?, added.trim().lines().last()?);
        let start = text.find(first)?;
        Some(start..start + text[start..].find(last)? + last.len())
    };
    let joins_no_lines = |at: &usize| *at == 0 || text[..*at].ends_with('\n') || text.ends_with(added);
    let whole = text.rfind(added).filter(joins_no_lines).map(|at| at..at + added.len());
    if let Some(range) = whole.or_else(marked) {
        text.replace_range(range, "");
    }
}
