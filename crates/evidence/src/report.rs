//! A report, and the folder in which its links are looked up.

use std::{collections::HashSet, path::Path, sync::Arc};

use pagu_protocol::text;
use pagu_sandbox::Workspace;

use crate::{Error, Result, address, check::MOST_CHECKS, statements};

const MOST_BYTES: u64 = 2 << 20;

pub struct Report {
    pub folder: Arc<dyn Workspace>,
    /// From the top of the folder.
    pub path: String,
    pub text: String,
}

impl Report {
    pub fn read(folder: Arc<dyn Workspace>, path: &str) -> Result<Self> {
        let inside = Path::new(path).strip_prefix(folder.root()).ok().and_then(Path::to_str);
        let tidied = address::tidied(inside.unwrap_or(path)).filter(|_| inside.is_some() || !path.starts_with('/'));
        // A workspace also reaches the folders that the owner opened to its tools.
        let is_inside =
            |path: &String| !folder.root().join(path).canonicalize().is_ok_and(|real| !real.starts_with(folder.root()));
        let Some(path) = tidied.filter(is_inside) else {
            return Err(Error::Invalid(format!("{path} leads out of {}", folder.root().display())));
        };
        let text = text::decode(&folder.read(Path::new(&path), MOST_BYTES)?);
        match text.contains('\0') || text.starts_with("%PDF-") {
            true => Err(Error::Invalid(format!("{path} is not text. Only Markdown and plain text can be checked"))),
            false => Ok(Self { folder, path, text }),
        }
    }

    /// Every file that one of its links may mean.
    pub fn files_cited(&self) -> HashSet<String> {
        self.keys_cited().iter().filter_map(|key| address::path_in(key)).map(Into::into).collect()
    }

    pub(crate) fn keys_cited(&self) -> HashSet<String> {
        let sources = statements::of(&self.text).into_iter().flat_map(|statement| statement.sources);
        sources.take(MOST_CHECKS).flat_map(|(source, _)| self.keys(&source)).collect()
    }

    pub(crate) fn keys(&self, source: &str) -> Vec<String> {
        address::keys(source, &self.path, self.folder.root())
    }
}

pub fn is_markdown(path: &str) -> bool {
    has_ending(path, &["md", "markdown"])
}

pub(crate) fn is_picture(path: &str) -> bool {
    has_ending(path, &["png", "jpg", "jpeg", "gif", "webp"])
}

fn has_ending(path: &str, endings: &[&str]) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| endings.contains(&&*ending.to_lowercase()))
}
