//! Projects: which one a folder belongs to, and when a question reaches beyond its own.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{Memory, search::cues::Cue};

/// Where personal assistants live. What they learn there is about the user.
const ASSISTANTS: [&str; 2] = [".openclaw", ".hermes"];
/// A whole repository with none of these is someone's notes under version control.
const MANIFESTS: &str = "package.json Cargo.toml pyproject.toml setup.py requirements.txt go.mod pom.xml build.gradle \
    build.gradle.kts Gemfile composer.json mix.exs Package.swift CMakeLists.txt Makefile Dockerfile src";
const PROJECT_WORDS: [&str; 7] = ["project", "repo", "repository", "projekt", "projet", "proyecto", "проекте"];
const LEADS: [&str; 7] = ["in", "from", "im", "aus", "dans", "en", "в"];
const ARTICLES: [&str; 6] = ["the", "my", "our", "dem", "le", "el"];

/// The repository that holds a folder, or else the folder. The user's home and `/` are no project.
pub fn project_of(folder: &Path) -> Option<String> {
    let (folder, home) = (real(folder), std::env::home_dir().map(|home| real(&home)));
    if is_an_assistants(&folder) {
        return None;
    }
    let mut folders = folder.ancestors().take_while(|it| it.parent().is_some() && Some(*it) != home.as_deref());
    let own = folders.clone().next()?;
    let root = folders.find(|folder| folder.join(".git").exists()).unwrap_or(own);
    Some(main_checkout(root).map_or(root.into(), |main| real(&main)).to_string_lossy().into_owned())
}

/// The project whose own documents a folder holds, if it is part of a repository or one of code.
pub fn project_documented_in(folder: &Path) -> Option<String> {
    let has = |root: &str, name: &str| Path::new(root).join(name).exists();
    let is_notes =
        |root: &str| Path::new(root) == real(folder) && !MANIFESTS.split_whitespace().any(|name| has(root, name));
    project_of(folder).filter(|root| has(root, ".git") && !is_notes(root))
}

fn is_an_assistants(folder: &Path) -> bool {
    folder.iter().any(|name| ASSISTANTS.iter().any(|own| name == *own))
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.components().collect())
}

/// All worktrees of a repository are one project.
fn main_checkout(root: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(Some(root.join(".git")).filter(|link| link.is_file())?).ok()?;
    Some(root.join(link.strip_prefix("gitdir:")?.trim().rsplit_once("/.git/worktrees/")?.0))
}

/// A project is named by its folder's whole path, or by the last part of it.
pub(crate) fn same_project(a: &str, b: &str) -> bool {
    a == b || folder_name(a) == b || folder_name(b) == a
}

fn folder_name(project: &str) -> &str {
    project.rsplit('/').next().unwrap_or(project)
}

impl Memory {
    /// Whether it may come up in a project, or outside all of them, without being asked for.
    pub fn belongs_in(&self, here: Option<&str>) -> bool {
        self.project
            .as_deref()
            .is_none_or(|own| here.is_some_and(|here| same_project(here, own)) || is_an_assistants(Path::new(own)))
    }
}

/// The other projects that a question asks about.
pub(crate) enum Invited {
    All,
    Named(Vec<String>),
}

impl Invited {
    /// A folder's name alone invites nothing, since folders are called `blog` and `api`. Outside every project, a
    /// question can only be about all of them.
    pub fn by(text: &str, here: Option<&str>) -> Self {
        let asks = text.contains(['?', '？']) || Cue::Lookup.opens(text);
        if asks && here.is_none() || Cue::Elsewhere.is_in(text) && (asks || Cue::Lookup.is_in(text)) {
            return Self::All;
        }
        let text =
            text.to_lowercase().replace("-projekt", " projekt").replace("项目", " project ").replace('在', " in ");
        let words = text.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
        let words: Vec<_> = words.filter(|word| !ARTICLES.contains(word)).collect();
        let names = words.windows(3).filter(|three| LEADS.contains(&three[0])).filter_map(|three| {
            let at = three[1..].iter().position(|word| PROJECT_WORDS.contains(word))?;
            Some(three[2 - at].to_owned())
        });
        Self::Named(names.collect())
    }

    pub fn includes(&self, project: &str) -> bool {
        let Self::Named(names) = self else { return true };
        let is_it = |name: &String| {
            let folder = folder_name(project).to_lowercase();
            folder.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '_']))
        };
        names.iter().any(is_it)
    }
}
