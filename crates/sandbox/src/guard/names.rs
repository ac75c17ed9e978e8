//! The names that may hold keys, and which reads must therefore be judged.

use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::IGNORE_LIST;

/// The `hidden_paths`. Each is the end of a path, with at most one `*` in a name. The last that fits decides, and one
/// that starts with `!` is an exception. Letter case is ignored, as macOS ignores it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Names(pub Vec<String>);

impl Names {
    pub fn fit(&self, path: &Path) -> bool {
        let path = path.as_os_str().as_bytes();
        let fits = |pattern: &&String| {
            let mut names = path.rsplit(|byte| *byte == b'/');
            let mut parts = pattern.strip_prefix('!').unwrap_or(pattern).as_bytes().rsplit(|byte| *byte == b'/');
            parts.all(|part| names.next().is_some_and(|name| name_fits(name, part)))
        };
        self.0.iter().rfind(fits).is_some_and(|pattern| !pattern.starts_with('!'))
    }
}

fn name_fits(name: &[u8], pattern: &[u8]) -> bool {
    let Some(star) = pattern.iter().position(|byte| *byte == b'*') else { return name.eq_ignore_ascii_case(pattern) };
    let (start, end) = (&pattern[..star], &pattern[star + 1..]);
    name.len() >= start.len() + end.len()
        && name[..star].eq_ignore_ascii_case(start)
        && name[name.len() - end.len()..].eq_ignore_ascii_case(end)
}

/// Picks the few reads that the guard must hear of.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Screen {
    pub names: Names,
    /// Where the names hold.
    pub folders: Vec<PathBuf>,
    /// What hidden names lead to, where they are links.
    pub linked: Vec<PathBuf>,
    /// The rest of a repository whose top is not in the workspace: that top, and the folders that are not meant.
    pub beyond: Option<(PathBuf, Vec<PathBuf>)>,
}

impl Screen {
    pub fn covers(&self, path: &Path) -> bool {
        self.is_hidden(path) || self.is_beyond(path) || is_git_settings(path) || is_ignore_list(path) || is_object(path)
    }

    pub fn is_hidden(&self, path: &Path) -> bool {
        self.folders.iter().any(|folder| is_within(path, folder)) && self.names.fit(path)
            || self.linked.iter().any(|target| target == path)
    }

    pub fn is_beyond(&self, path: &Path) -> bool {
        let holds = |folder: &PathBuf| is_within(path, folder);
        self.beyond.as_ref().is_some_and(|(top, reached)| holds(top) && !reached.iter().any(holds))
    }
}

pub(super) fn is_git_settings(path: &Path) -> bool {
    let path = path.as_os_str().as_bytes();
    path.rsplit(|byte| *byte == b'/').next().is_some_and(|name| name.starts_with(b"config"))
        && path.windows(5).any(|part| part == b".git/")
}

/// Whether it lies where git keeps a loose object or a pack.
pub(super) fn is_object(path: &Path) -> bool {
    path.as_os_str().as_bytes().rsplit(|byte| *byte == b'/').nth(2) == Some(b"objects")
}

pub(super) fn is_ignore_list(path: &Path) -> bool {
    path.as_os_str().as_bytes().ends_with(IGNORE_LIST.as_bytes())
}

/// Like `starts_with` for two paths in their plain form, and quick enough for every `open`.
pub(crate) fn is_within(path: &Path, folder: &Path) -> bool {
    let rest = path.as_os_str().as_bytes().strip_prefix(folder.as_os_str().as_bytes());
    rest.is_some_and(|rest| rest.is_empty() || rest[0] == b'/')
}
