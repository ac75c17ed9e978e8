//! The home and temporary folders of a workspace's commands, and the variables that they start with.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use cap_std::{ambient_authority, fs::Dir};
use pagu_config::Config;

use super::gate::{CERTIFICATE_VARIABLES, Mirrors};
use crate::{
    git::Settings,
    guard::{IGNORE_LIST, ignored_names},
    reach::{Reach, user_home},
    workspace::at,
};

/// Readable in the user's home. Never a folder that also holds a login, as `.cargo` and `.m2` themselves do.
#[rustfmt::skip]
const TOOLCHAINS: &[&str] = &[
    ".cargo/bin", ".cargo/git", ".cargo/registry", ".rustup",
    ".pyenv", ".local/bin", ".local/lib", ".local/pipx", ".local/share/pipx", ".local/share/uv/python",
    ".local/share/uv/tools", "anaconda3", "miniconda3", "miniforge3",
    ".nvm", ".volta", ".local/share/fnm", ".local/share/pnpm", ".bun/bin", ".deno/bin",
    "go/bin", "go/pkg/mod", ".sdkman/candidates", ".m2/repository", ".rbenv", ".ghcup", ".opam",
    ".asdf", ".tool-versions", ".local/share/mise", ".cache/pre-commit",
];
/// Variables that name a toolchain's folder.
const TOOLCHAIN_VARIABLES: &[&str] =
    &["RUSTUP_HOME", "PYENV_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "NVM_DIR", "VOLTA_HOME", "JAVA_HOME", "GOROOT"];
/// Marks the files in a command's home that are pagu's to replace.
const MARK: &str = "# Written by pagu from the owner's mirrors.\n";
#[rustfmt::skip]
const PLAIN_VARIABLES: &[&str] = &[
    "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "RUSTUP_TOOLCHAIN", "PYENV_VERSION", "SSL_CERT_DIR",
    "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
];
/// pre-commit writes here, so a command gets a folder of its own, with the list of the hooks that the owner installed.
const PRE_COMMIT: &str = ".cache/pre-commit";
const DEFAULT_VARIABLES: &[(&str, &str)] = &[
    ("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"),
    ("LANG", "C.UTF-8"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("GIT_EDITOR", "true"),
    // So that what was printed before a time limit is not lost.
    ("PYTHONUNBUFFERED", "1"),
];
const TMP_LIFETIME: Duration = Duration::from_secs(24 * 3600);

pub(super) struct Home {
    /// `HOME`. Caches land here, and links lead to the user's toolchains and to what the owner granted.
    pub folder: PathBuf,
    pub tmp: PathBuf,
    /// Stands in for `/dev/shm` where that is the machine's.
    pub shm: PathBuf,
    /// An empty file.
    pub blank: PathBuf,
    pub toolchains: Vec<PathBuf>,
    /// Files that stay closed even if they lie in a system folder.
    pub credentials: Vec<PathBuf>,
}

impl Home {
    /// `mirrors` is absent where commands have no network.
    pub fn prepare(reach: &Reach, mirrors: Option<&Mirrors>) -> io::Result<Self> {
        let (base, config) = (reach.base(), &reach.config);
        let [folder, tmp, shm, blank] = ["home", "tmp", "shm", "blank"].map(|name| base.join(name));
        if !([&folder, &tmp, &shm].iter().all(|folder| folder.is_dir()) && blank.is_file()) {
            let made = [&folder, &tmp, &shm].into_iter().try_for_each(fs::create_dir_all);
            made.and_then(|()| fs::write(&blank, "")).map_err(|error| at(&base, error))?;
        }
        [&tmp, &shm].into_iter().for_each(|folder| sweep(folder, config));

        let variable = |name: &str| config.variable(name).map(|value| PathBuf::from(value.expose()));
        let user = user_home(config);
        let cargo = variable("CARGO_HOME").or_else(|| Some(user.as_ref()?.join(".cargo")));
        let usable = |path: &Path| {
            reach.settled(path).filter(|real| !user.as_deref().unwrap_or(Path::new("/")).starts_with(real))
        };
        // cargo cannot download into the owner's registry, which is read-only.
        let lent = TOOLCHAINS.iter().filter(|name| mirrors.is_none() || **name != ".cargo/registry");
        let in_home = lent.filter_map(|name| {
            let path = match name.strip_prefix(".cargo/") {
                Some(rest) => cargo.as_ref()?.join(rest),
                None => user.as_ref()?.join(name),
            };
            Some((Path::new(name), usable(&path)?))
        });
        let git = Settings::of(reach);
        let for_git = git.read.iter().filter_map(|path| Some((path.strip_prefix(user.as_ref()?).ok()?, usable(path)?)));
        let for_git = for_git.filter(|(_, real)| !reach.guarded().iter().any(|folder| real.starts_with(folder)));
        let in_home: Vec<_> = in_home.chain(for_git).collect();
        let bins: Vec<_> = variable("PATH").iter().flat_map(std::env::split_paths).collect();
        // An environment's Python is a link to an installation elsewhere.
        let behind = bins.iter().filter_map(|bin| Some(reach.settled(&bin.join("python3"))?.parent()?.to_path_buf()));
        let on_path: Vec<_> = behind.chain(bins.clone()).flat_map(installation).collect();
        let named =
            TOOLCHAIN_VARIABLES.iter().chain(CERTIFICATE_VARIABLES).filter_map(|name| variable(name)).chain(on_path);
        let named = named.chain(variable("SSL_CERT_DIR")).chain(git.read.iter().cloned());
        let toolchains = named.filter_map(|path| usable(&path)).chain(in_home.iter().map(|(_, real)| real.clone()));
        let toolchains = toolchains.collect();

        // Commands can write here, so pagu goes through a handle that their links cannot lead out of. They may
        // also have put something else in a link's place, which is their business.
        let home = Dir::open_ambient_dir(&folder, ambient_authority())?;
        if let Some(mirrors) = mirrors {
            // Only a link goes: this fails on a folder.
            let _ = home.remove_file(".cargo/registry");
            mirrors.files().iter().for_each(|(name, settings)| drop(keep_current(&home, Path::new(name), settings)));
        }
        let granted =
            reach.granted.iter().filter_map(|(path, _)| Some((path.strip_prefix(user.as_ref()?).ok()?, path.clone())));
        for (name, target) in granted.chain(in_home) {
            let _ = name.parent().map(|parent| home.create_dir_all(parent));
            let _ = match name == Path::new(PRE_COMMIT) {
                true => lend_hooks(&home, &target),
                false => home.symlink_contents(target, name),
            };
        }
        let _ = introduce_to_git(&home, &git, reach);

        let credentials =
            ["credentials", "credentials.toml"].iter().filter_map(|name| Some(cargo.as_ref()?.join(name)));
        Ok(Self { folder, tmp, shm, blank, toolchains, credentials: credentials.flat_map(fs::canonicalize).collect() })
    }

    /// Only listed variables pass, so a key under any name stays out.
    pub fn variables(&self, config: &Config, tmp: &Path, mirrors: Option<&Mirrors>) -> Vec<(String, String)> {
        let own = [("HOME", self.folder.as_path()), ("TMPDIR", tmp)];
        let own = own.map(|(name, path)| (name.into(), path.to_string_lossy().into()));
        let defaults = DEFAULT_VARIABLES.iter().map(|&(name, value)| (name.into(), value.into()));
        defaults.chain(own).chain(mirrors.into_iter().flat_map(Mirrors::variables)).chain(passed(config)).collect()
    }
}

fn passed(config: &Config) -> impl Iterator<Item = (String, String)> {
    let granted = config.sandbox.sandbox_env.iter().map(String::as_str);
    let names = PLAIN_VARIABLES.iter().chain(TOOLCHAIN_VARIABLES).chain(CERTIFICATE_VARIABLES).copied().chain(granted);
    names.filter_map(|name| Some((name.into(), config.variable(name)?.expose().into())))
}

/// With the sandbox off a command has the user's variables, but is not handed the keys that pagu itself uses.
pub(super) fn unconfined_variables(config: &Config) -> Vec<(String, String)> {
    let all = pagu_config::Sources::from_process().environment.into_iter();
    all.filter(|(name, _)| !name.ends_with("_API_KEY") && name != "PAGU_TOKEN").chain(passed(config)).collect()
}

/// A folder on `PATH` and what its Python needs, or the whole Python or conda environment whose `bin` it is.
fn installation(bin: PathBuf) -> impl Iterator<Item = PathBuf> {
    let is_environment = |prefix: &&Path| ["pyvenv.cfg", "conda-meta"].iter().any(|mark| prefix.join(mark).exists());
    std::iter::once(bin.parent().filter(is_environment).unwrap_or(&bin).into()).chain(python_library(&bin))
}

/// Not the folder above it, which may be one like `~/.local` that holds much else.
fn python_library(bin: &Path) -> Option<PathBuf> {
    let (versioned, lib) = (fs::read_link(bin.join("python3")).ok()?, bin.parent()?.join("lib"));
    lib.join(versioned.file_name()?).join("os.py").exists().then_some(lib)
}

/// Leaves alone a file that a command wrote, and a link to one that the owner granted.
fn keep_current(home: &Dir, path: &Path, settings: &str) -> io::Result<()> {
    let wanted = format!("{MARK}{settings}");
    match crate::disk::read(home, path, 1 << 16) {
        Ok(old) if !old.starts_with(MARK.as_bytes()) || old == wanted.as_bytes() => Ok(()),
        Err(error) if error.kind() != io::ErrorKind::NotFound || settings.is_empty() => Ok(()),
        _ => crate::disk::replace(home, path, wanted.as_bytes()),
    }
}

fn sweep(tmp: &Path, config: &Config) {
    let old = config.home.time(&pagu_protocol::SystemClock).file_time_ago(TMP_LIFETIME);
    for entry in fs::read_dir(tmp).into_iter().flatten().flatten() {
        if entry.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|modified| modified < old) {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
    }
}

fn lend_hooks(home: &Dir, installed: &Path) -> io::Result<()> {
    let (list, copy) = (installed.join("db.db"), Path::new(PRE_COMMIT).join("db.db"));
    let copied = home.metadata(&copy).and_then(|copy| copy.modified()).ok().map(|time| time.into_std());
    if copied < Some(list.metadata()?.modified()?) {
        crate::disk::replace(home, &copy, &fs::read(list)?)
    } else {
        Ok(())
    }
}

/// Gives git the owner's settings. It also ignores the secrets that it could not read, so that `git add -A` works.
fn introduce_to_git(home: &Dir, owners: &Settings, reach: &Reach) -> io::Result<()> {
    // Housekeeping is left to the owner's git. In the background it would be killed halfway when the work ends.
    let own =
        format!("[safe]\ndirectory = *\n[core]\nexcludesFile = ~/{IGNORE_LIST}\n[gc]\nauto = 0\nautoDetach = false\n");
    let settings = format!("{}{own}", owners.global);
    // git reads both files, and `git config --global` writes to this one if it exists.
    if home.symlink_metadata(".gitconfig").is_err() {
        crate::disk::replace(home, Path::new(".gitconfig"), b"")?;
    }
    for (name, text) in [(".config/git/config", settings), (IGNORE_LIST, ignored_names(reach, owners))] {
        let path = Path::new(name);
        if !crate::disk::read(home, path, 1 << 20).is_ok_and(|old| old == text.as_bytes()) {
            crate::disk::replace(home, path, text.as_bytes())?;
        }
    }
    Ok(())
}
