//! What a path is to the owner: a secret, something that other programs run, or a part of git's own data.

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    ffi::OsStr,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Screen,
    ledger::{Fact, Ledger},
    names::is_within,
};
use crate::{
    Stamp,
    git::{Index, Repository, Settings},
    reach::{Reach, real_path_from},
};

/// What installers put here is public, and nobody's settings.
const INSTALLED: [&str; 2] = ["node_modules", "site-packages"];
const GIT_ENTRIES: [&str; 3] = [".git/hooks", ".git/config", ".git/commondir"];
const LONGEST_PEM_BYTES: u64 = 1 << 20;

/// Why a file is not freely changed. Folders always are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Protection {
    /// A file of the project that other programs run. git may put one of the owner's versions there.
    Runs,
    /// Likewise, inside `.git`.
    Hook,
    /// git's settings, of which some name programs.
    GitSettings,
    /// Sends git to another folder for its settings and hooks.
    GitLink,
    /// Says what git tracks, and so what is no secret.
    GitIndex,
}

/// With the stamp that its file had.
type ReadIndex = (Option<Stamp>, Arc<Index>);

pub(super) struct Rules {
    pub reach: Arc<Reach>,
    pub screen: Screen,
    pub ledger: Ledger,
    /// What protected names lead to, and what git's settings say that it runs.
    run: OnceCell<Vec<PathBuf>>,
    indexes: RefCell<HashMap<PathBuf, ReadIndex>>,
}

impl Rules {
    pub fn new(reach: Arc<Reach>) -> Self {
        let (screen, ledger) = (reach.screen(), Ledger(reach.base().join("ledger")));
        Self { reach, screen, ledger, run: OnceCell::new(), indexes: RefCell::default() }
    }

    /// Whether a file of this name would be a secret, unless git tracks it or a command made it.
    pub fn is_hidden(&self, path: &Path) -> bool {
        self.screen.is_hidden(path) && !self.is_installed(path) && self.in_git(path).is_none()
    }

    pub fn is_secret(&self, path: &Path) -> bool {
        let file = || path.symlink_metadata().ok().filter(fs::Metadata::is_file);
        let is_open = |file: fs::Metadata| {
            is_certificate(path, || io::read_to_string(fs::File::open(path)?.take(LONGEST_PEM_BYTES)))
                || self.is_tracked(path)
                || self.ledger.has(Fact::Open(path, Stamp::of(&file)))
        };
        self.is_hidden(path) && file().is_some_and(|file| !is_open(file))
    }

    pub fn is_tracked(&self, path: &Path) -> bool {
        let Some(repository) = self.repository_of(path) else { return false };
        let index = self.index(&repository, &repository.index());
        let Some(id) = path.strip_prefix(&repository.top).ok().and_then(|inside| index.get(inside)) else {
            return false;
        };
        // The guard vets only these indexes. In any other, only the content can show that git knows it, unless a
        // command could have learnt its id from a copy.
        self.authorities().contains(&repository)
            || fs::read(path).is_ok_and(|content| repository.id_of(&content) == id)
                && !self.ledger.secret_contents().contains(&pagu_protocol::text::hex(id))
    }

    /// Whether an index has the path, whatever the file now holds.
    pub fn is_listed(&self, path: &Path) -> bool {
        self.repository_of(path).is_some_and(|repository| {
            let index = self.index(&repository, &repository.index());
            path.strip_prefix(&repository.top).is_ok_and(|inside| index.get(inside).is_some())
        })
    }

    /// Whether a git in this current folder keeps the data at a path. To any other git, a repository is a folder that
    /// is in the way.
    pub fn is_kept_from(&self, git_folder: &Path, path: &Path) -> bool {
        let Some((folder, rest)) = self.in_git(path) else { return false };
        // A linked worktree's submodules are removed with it.
        let is_inner = rest.starts_with("worktrees") && rest.iter().nth(2).is_some_and(|name| name == "modules");
        let data: PathBuf = folder.iter().chain(rest.iter().take(if is_inner { 3 } else { 0 })).collect();
        let keeps = |repository: &Repository| repository.shared.starts_with(&data);
        self.reach.repository().is_some_and(keeps) || self.repository_of(&git_folder.join(".git")).iter().any(keeps)
    }

    pub fn index(&self, repository: &Repository, file: &Path) -> Arc<Index> {
        let (stamp, mut indexes) = (Stamp::at(file), self.indexes.borrow_mut());
        if let Some((_, index)) = indexes.get(file).filter(|(known, _)| *known == stamp) {
            return index.clone();
        }
        let index = Arc::new(Index::parse(fs::read(file).unwrap_or_default(), repository));
        indexes.insert(file.into(), (stamp, index.clone()));
        index
    }

    /// The innermost one.
    pub fn repository_of(&self, path: &Path) -> Option<Repository> {
        let top = self.reach.repository().map(|repository| &repository.top);
        let is_inside = |folder: &&Path| self.reach.roots.iter().chain(top).any(|root| folder.starts_with(root));
        path.ancestors().skip(1).take_while(is_inside).find_map(Repository::at)
    }

    /// The repositories of the workspace itself, with those that a command may yet make at its roots.
    pub fn authorities(&self) -> Vec<Repository> {
        self.reach
            .repository()
            .cloned()
            .into_iter()
            .chain(self.reach.roots.iter().map(|root| Repository::plain(root)))
            .collect()
    }

    /// The folder of git's own data that a path lies in, and the path from there.
    pub fn in_git<'a>(&self, path: &'a Path) -> Option<(&'a Path, &'a Path)> {
        let shared = self.reach.repository().map(|repository| &repository.shared);
        let is_git = |above: &&Path| {
            above.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"))
                || shared.is_some_and(|it| it == above)
        };
        let folder = path.ancestors().filter(is_git).last()?;
        Some((folder, path.strip_prefix(folder).ok()?))
    }

    /// For a path that is no folder.
    pub fn protection(&self, path: &Path) -> Option<Protection> {
        let is_listed = |entry: &str| self.reach.protected.iter().any(|name| name == Path::new(entry));
        let [hooks, settings, link] = GIT_ENTRIES.map(is_listed);
        let in_git = self.in_git(path).map(|(_, rest)| lower(rest));
        if let Some(rest) = &in_git {
            let is_under = |name: &str| rest.parent().is_some_and(|above| above.iter().any(|part| part == name));
            let name = rest.file_name().and_then(OsStr::to_str).unwrap_or_default();
            let found = match name {
                // A branch may have any name.
                _ if is_under("refs") && !rest.starts_with("hooks") => None,
                _ if is_under("hooks") || name == "hooks" => {
                    (hooks && !name.ends_with(".sample")).then_some(Protection::Hook)
                }
                "config" | "config.worktree" => settings.then_some(Protection::GitSettings),
                "" | "commondir" | ".git" => link.then_some(Protection::GitLink),
                "index" if self.authorities().iter().any(|it| lower(&it.index()) == lower(path)) => {
                    Some(Protection::GitIndex)
                }
                _ => None,
            };
            if found.is_some() {
                return found;
            }
        }
        let inside = lower(self.inside(path));
        let names =
            self.reach.protected.iter().filter(|name| !GIT_ENTRIES.iter().any(|entry| *name == Path::new(entry)));
        let is_named = |name: PathBuf| {
            inside.ancestors().any(|above| above.ends_with(&name))
                // A link in the place of a folder above the name would lead it elsewhere.
                || name.ancestors().any(|above| above.file_name().is_some() && inside.ends_with(above))
        };
        let runs = names.map(|name| lower(name)).any(is_named) && !self.is_installed(path)
            || self.run().iter().any(|run| is_within(path, run) || is_within(run, path))
                && path.extension().is_none_or(|it| it != "sample");
        runs.then_some(if in_git.is_some() { Protection::Hook } else { Protection::Runs })
    }

    fn run(&self) -> &[PathBuf] {
        self.run.get_or_init(|| {
            let top = self.reach.repository().map(|repository| &repository.top);
            let names = self.reach.protected.iter().filter(|name| !name.starts_with(".git"));
            let named = self.reach.roots.iter().chain(top).flat_map(|root| names.clone().map(|name| root.join(name)));
            let mut run: Vec<_> = named.filter(|path| path.is_symlink()).collect();
            if self.reach.repository().is_some() && self.reach.protected.iter().any(|name| name.starts_with(".git")) {
                run.extend(Settings::of(&self.reach).run.iter().cloned());
            }
            // Both the link and what it leads to.
            let real: Vec<_> = run.iter().flat_map(|path| real_path_from(Path::new("/"), path)).collect();
            let is_whole_project = |path: &PathBuf| self.reach.roots.iter().any(|root| root.starts_with(path));
            run.into_iter().chain(real).filter(|path| !is_whole_project(path)).collect()
        })
    }

    pub fn is_installed(&self, path: &Path) -> bool {
        self.inside(path).iter().any(|part| INSTALLED.iter().any(|name| part == *name))
    }

    /// From the folder that was granted.
    fn inside<'a>(&self, path: &'a Path) -> &'a Path {
        self.screen.folders.iter().find_map(|folder| path.strip_prefix(folder).ok()).unwrap_or(path)
    }

    /// As the model knows it.
    pub fn name(&self, path: &Path) -> PathBuf {
        Path::new(".")
            .join(path.strip_prefix(&self.reach.roots[0]).unwrap_or(path))
            .iter()
            .skip_while(|part| *part == "." && path != self.reach.roots[0])
            .collect()
    }
}

/// Letter case is ignored, as macOS ignores it.
fn lower(path: &Path) -> PathBuf {
    path.as_os_str().to_ascii_lowercase().into()
}

/// Most `.pem` files hold only public certificates.
pub(super) fn is_certificate(path: &Path, text: impl FnOnce() -> io::Result<String>) -> bool {
    let is_public = |text: String| {
        text.contains("-----BEGIN") && !text.contains("PRIVATE KEY") && (text.len() as u64) < LONGEST_PEM_BYTES
    };
    path.extension().is_some_and(|ending| ending == "pem") && text().is_ok_and(is_public)
}
