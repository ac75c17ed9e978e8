//! Which paths a workspace reaches. The file tools and the kernel sandbox both take their rules from here.

use std::{
    ffi::OsString,
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use pagu_config::Config;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    Repository,
    guard::{Names, Screen},
    workspace::{at, refusal},
};

pub(crate) const MAX_LINKS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) enum Access {
    /// The names in a folder, but not what the files hold.
    List,
    Read,
    Write,
}

/// Every path here is absolute and free of links, but for `protected` and `hidden`, which are relative.
#[derive(Clone)]
pub(crate) struct Reach {
    /// The workspace's own folders. Commands start in the first.
    pub roots: Vec<PathBuf>,
    /// What the owner added.
    pub granted: Vec<(PathBuf, Access)>,
    pub protected: Vec<PathBuf>,
    pub hidden: Names,
    pub pagu_home: PathBuf,
    /// The root that is a crab's box.
    pub the_box: Option<PathBuf>,
    pub config: Arc<Config>,
    repository: OnceLock<Option<Repository>>,
}

impl Reach {
    pub fn new(root: &Path, config: &Config) -> io::Result<Self> {
        let settings = &config.sandbox;
        let hidden = relative_paths("hidden_paths", &settings.hidden_paths)?;
        let mut reach = Self {
            roots: Vec::new(),
            granted: Vec::new(),
            protected: relative_paths("protected_paths", &settings.protected_paths)?,
            hidden: Names(hidden.iter().map(|name| name.to_string_lossy().into()).collect()),
            pagu_home: config.home.path().into(),
            the_box: None,
            config: Arc::new(config.clone()),
            repository: OnceLock::new(),
        };
        reach.add_root(root)?;
        let read = settings.sandbox_read.iter().map(|path| ("sandbox_read", path, Access::Read));
        let write = settings.sandbox_write.iter().map(|path| ("sandbox_write", path, Access::Write));
        for (key, written, access) in read.chain(write) {
            let path = match (Path::new(written).strip_prefix("~"), user_home(config)) {
                (Ok(rest), Some(user)) => user.join(rest),
                _ => written.into(),
            };
            if path.is_relative() {
                return Err(refusal(format!("`{key}` lists {written}, but its paths must start with / or ~/")));
            }
            // A drive that is not plugged in must not stop all other work.
            let Some(path) = reach.settled(&path) else { continue };
            if access == Access::Write && reach.exposes_home(&path) {
                return Err(refusal(format!(
                    "`{key}` lists {written}, which holds pagu's own keys and settings. List narrower folders"
                )));
            }
            reach.granted.push((path, access));
        }
        // A skill's instructions may say to run its scripts.
        let skills = config.home_skill_folders().into_iter().filter_map(|folder| reach.settled(&folder));
        let skills: Vec<_> = skills.filter(|folder| !reach.exposes_home(folder)).collect();
        reach.granted.extend(skills.into_iter().map(|folder| (folder, Access::Read)));
        Ok(reach)
    }

    pub fn add_root(&mut self, root: &Path) -> io::Result<()> {
        let real = root.canonicalize().map_err(|error| at(root, error))?;
        if !real.is_dir() {
            return Err(at(root, io::ErrorKind::NotADirectory.into()));
        }
        if self.exposes_home(&real) {
            return Err(refusal(format!(
                "{} cannot be a workspace: tools could reach the keys and settings in pagu's home, {}. \
                 Work in a project's own folder, or set PAGU_HOME to a folder outside this one",
                real.display(),
                self.pagu_home.display()
            )));
        }
        self.roots.push(real);
        Ok(())
    }

    /// The real form of a path that exists, unless a command could have planted a link on the way to it.
    pub fn settled(&self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok().filter(|_| path.is_absolute())?;
        let granted = self.granted.iter().filter(|(_, access)| *access == Access::Write).map(|(path, _)| path);
        let writable = |above: PathBuf| self.roots.iter().chain(granted.clone()).any(|root| above.starts_with(root));
        (real == path || !path.ancestors().skip(1).flat_map(Path::canonicalize).any(writable)).then_some(real)
    }

    /// The one that the first root belongs to. One that takes in the user's home, for its dotfiles say, is no project.
    pub fn repository(&self) -> Option<&Repository> {
        let is_project = |found: &Repository| {
            let holds_user = user_home(&self.config).is_some_and(|user| user.starts_with(&found.top));
            found.top == self.roots[0] || !holds_user && !self.exposes_home(&found.top)
        };
        let is_safe = |found: &Repository| is_project(found) && !self.exposes_home(&found.shared);
        self.repository.get_or_init(|| Repository::around(&self.roots[0]).filter(is_safe)).as_ref()
    }

    /// The folders in which the guard judges each change.
    pub fn guarded(&self) -> Vec<PathBuf> {
        let granted = self.granted.iter().filter(|(_, access)| *access == Access::Write).map(|(path, _)| path);
        let for_git = self.repository().into_iter().flat_map(|repository| [&repository.top, &repository.shared]);
        self.roots.iter().chain(granted).chain(for_git).cloned().collect()
    }

    pub fn screen(&self) -> Screen {
        let top = self.repository().map(|repository| &repository.top);
        let reached = || self.roots.iter().chain(self.granted.iter().map(|(path, _)| path)).cloned();
        let plain = self.hidden.0.iter().filter(|name| !name.contains(['*', '!']));
        let links =
            self.roots.iter().flat_map(|root| plain.clone().map(|name| root.join(name))).filter(|it| it.is_symlink());
        let outer = self.repository().filter(|repository| !self.roots.contains(&repository.top));
        let writable = self.granted.iter().filter(|(_, access)| *access == Access::Write).map(|(path, _)| path);
        Screen {
            names: self.hidden.clone(),
            folders: reached().chain(top.cloned()).collect(),
            linked: links.flat_map(fs::canonicalize).collect(),
            beyond: outer
                .map(|it| (it.top.clone(), self.roots.iter().chain(writable).chain([&it.shared]).cloned().collect())),
        }
    }

    /// The folder in pagu's home that is this workspace's.
    pub fn base(&self) -> PathBuf {
        let roots: Vec<_> = self.roots.iter().map(|root| root.as_os_str().as_bytes()).collect();
        self.pagu_home.join("sandbox").join(pagu_protocol::text::hex(&Sha256::digest(roots.join(&0))[..8]))
    }

    pub fn python(&self) -> Option<PathBuf> {
        Some(self.the_box.as_ref()?.join(".venv"))
    }

    pub fn exposes_home(&self, path: &Path) -> bool {
        let crabs = self.pagu_home.join("crabs");
        crabs.starts_with(path) || path.parent() == Some(&crabs)
    }

    /// The folder that permits `access` to a real path.
    pub fn permit(&self, path: &Path, access: Access) -> io::Result<&Path> {
        let own = self.roots.iter().map(|root| (root, Access::Write));
        let mut folders = own.chain(self.granted.iter().map(|(path, access)| (path, *access)));
        let in_home = path.starts_with(&self.pagu_home);
        let found = folders.find(|(folder, given)| {
            *given >= access && path.starts_with(folder) && !(in_home && self.exposes_home(folder))
        });
        let Some((folder, _)) = found else {
            let key = if access == Access::Read { "sandbox_read" } else { "sandbox_write" };
            return Err(refusal(format!(
                "it is outside the workspace, {}. The owner can grant other folders with the `{key}` setting",
                self.roots[0].display()
            )));
        };
        Ok(folder)
    }
}

pub(crate) fn user_home(config: &Config) -> Option<PathBuf> {
    config.variable("HOME").and_then(|home| Path::new(home.expose()).canonicalize().ok())
}

fn relative_paths(key: &str, written: &[String]) -> io::Result<Vec<PathBuf>> {
    let check = |written: &String| {
        let path: PathBuf = Path::new(written).iter().filter(|part| *part != ".").collect();
        if path.is_absolute() || path.file_name().is_none() || path.iter().any(|part| part == "..") {
            return Err(refusal(format!("`{key}` lists `{written}`, but its paths must lie inside the workspace")));
        }
        Ok(path)
    };
    written.iter().map(check).collect()
}

/// Where `path` leads from a real folder, without `..` or links. Unlike `canonicalize`, it need not exist.
pub(crate) fn real_path_from(folder: &Path, path: &Path) -> io::Result<PathBuf> {
    let mut ahead: Vec<OsString> = path.iter().rev().map(Into::into).collect();
    let (mut real, mut links) = (folder.to_path_buf(), 0);
    while let Some(part) = ahead.pop() {
        if part == ".." {
            real.pop();
        } else if part != "." {
            real.push(part);
            let Ok(target) = fs::read_link(&real) else { continue };
            links += 1;
            if links > MAX_LINKS {
                return Err(io::Error::other("its links lead in a circle"));
            }
            real.pop();
            ahead.extend(target.iter().rev().map(Into::into));
        }
    }
    Ok(real)
}
