//! The home and temporary folders of a workspace's commands, and the variables that they start with.

use std::{
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Duration,
};

use cap_std::{ambient_authority, fs::Dir};
use pagu_config::Config;
use pagu_protocol::text::hex;
use sha2::{Digest, Sha256};

use super::gate::Mirrors;
use crate::{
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
    ".asdf", ".tool-versions", ".local/share/mise", ".config/git/ignore",
];
/// Variables that name a toolchain's folder.
const TOOLCHAIN_VARIABLES: &[&str] =
    &["RUSTUP_HOME", "PYENV_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "NVM_DIR", "VOLTA_HOME", "JAVA_HOME", "GOROOT"];
/// Variables that name the certificates to trust, which a mirror or a company's proxy may need.
#[rustfmt::skip]
const CERTIFICATE_VARIABLES: &[&str] = &[
    "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS",
    "NPM_CONFIG_CAFILE", "CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO",
];
/// Marks the files in a command's home that are pagu's to replace.
const MARK: &str = "# Written by pagu from the owner's mirrors.\n";
const PLAIN_VARIABLES: &[&str] =
    &["PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "RUSTUP_TOOLCHAIN", "PYENV_VERSION"];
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
    /// An empty file, to lay over a hidden one.
    pub blank: PathBuf,
    pub toolchains: Vec<PathBuf>,
    /// Files that stay closed even if they lie in a system folder.
    pub credentials: Vec<PathBuf>,
}

impl Home {
    /// The folder that holds both the home and the temporary folder.
    pub fn base(reach: &Reach) -> PathBuf {
        let roots: Vec<_> = reach.roots.iter().map(|root| root.as_os_str().as_bytes()).collect();
        let name = hex(&Sha256::digest(roots.join(&0))[..8]);
        reach.pagu_home.join("sandbox").join(name)
    }

    /// `mirrors` is absent where commands have no network.
    pub fn prepare(reach: &Reach, config: &Config, mirrors: Option<&Mirrors>) -> io::Result<Self> {
        let base = Self::base(reach);
        let (folder, tmp, blank) = (base.join("home"), base.join("tmp"), base.join("blank"));
        if !(folder.is_dir() && tmp.is_dir() && blank.is_file()) {
            let made = [&folder, &tmp].into_iter().try_for_each(fs::create_dir_all);
            made.and_then(|()| fs::write(&blank, "")).map_err(|error| at(&base, error))?;
        }
        sweep(&tmp, config);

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
        let in_home: Vec<_> = in_home.collect();
        let on_path: Vec<_> = variable("PATH").iter().flat_map(std::env::split_paths).flat_map(installation).collect();
        let named =
            TOOLCHAIN_VARIABLES.iter().chain(CERTIFICATE_VARIABLES).filter_map(|name| variable(name)).chain(on_path);
        let named = named.chain(mirrors.iter().flat_map(|it| &it.certificates).map(|(_, path)| path.clone()));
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
            let _ = home.symlink_contents(target, name);
        }
        let _ = introduce_to_git(&home, user.as_deref());

        let credentials =
            ["credentials", "credentials.toml"].iter().filter_map(|name| Some(cargo.as_ref()?.join(name)));
        Ok(Self { folder, tmp, blank, toolchains, credentials: credentials.flat_map(fs::canonicalize).collect() })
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

/// Copies the user's name and address, and nothing else: git's settings often hold tokens and signing keys.
fn introduce_to_git(home: &Dir, user: Option<&Path>) -> io::Result<()> {
    let mut settings = String::from("[safe]\ndirectory = *\n[user]\nname = pagu\nemail = pagu@localhost\n");
    for file in [".config/git/config", ".gitconfig"].iter().filter_map(|name| fs::read(user?.join(name)).ok()) {
        let mut in_user = false;
        for line in pagu_protocol::text::decode(&file).lines().map(str::trim) {
            let key = line.split('=').next().unwrap_or_default().trim().to_lowercase();
            if line.starts_with('[') {
                in_user = key.starts_with("[user]");
            } else if in_user && ["name", "email"].contains(&key.as_str()) {
                settings.extend([line, "\n"]);
            }
        }
    }
    // git reads both files, and `git config --global` writes to this one if it exists.
    if home.symlink_metadata(".gitconfig").is_err() {
        crate::disk::replace(home, Path::new(".gitconfig"), b"")?;
    }
    let path = Path::new(".config/git/config");
    match crate::disk::read(home, path, 1 << 16) {
        Ok(old) if old == settings.as_bytes() => Ok(()),
        _ => crate::disk::replace(home, path, settings.as_bytes()),
    }
}
