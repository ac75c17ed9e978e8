//! The package registries: the usual ones, or the mirrors in the owner's own settings for pip, npm and cargo.
//!
//! A project's settings are never read, as a command could have written them. Only addresses are passed on, and
//! without their passwords.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use pagu_config::Config;
use url::Url;

use crate::{network::Place, reach::user_home};

const PYTHON: &[&str] = &["pypi.org:443"];
const NPM: &[&str] = &["registry.npmjs.org:443", "registry.yarnpkg.com:443"];
const RUST: &[&str] = &["index.crates.io:443"];
/// A mirror of an index often leaves the downloads here.
const DOWNLOADS: &[&str] = &["files.pythonhosted.org:443", "static.crates.io:443"];

pub(crate) struct Mirrors {
    python: Option<Url>,
    more_python: Vec<Url>,
    npm: Option<Url>,
    /// As `("@scope:registry", address)`.
    npm_scopes: Vec<(String, Url)>,
    /// With whether it speaks the sparse protocol.
    rust: Option<(Url, bool)>,
    /// Files of certificates that a mirror needs.
    pub certificates: Vec<PathBuf>,
}

impl Mirrors {
    pub fn find(config: &Config) -> Self {
        let variable = |name: &str| config.variable(name).map(|value| value.expose().to_owned());
        let path = |name: &str| variable(name).map(PathBuf::from);
        let in_home = |name: &str| Some(user_home(config)?.join(name));
        let xdg = path("XDG_CONFIG_HOME").or_else(|| in_home(".config")).map(|folder| folder.join("pip/pip.conf"));
        let pip = settings([Some("/etc/pip.conf".into()), in_home(".pip/pip.conf"), xdg, path("PIP_CONFIG_FILE")]);
        let pip = |name: &str, key: &str| variable(name).or_else(|| pip.get(key).cloned());
        let npmrc = settings([Some("/etc/npmrc".into()), path("NPM_CONFIG_USERCONFIG").or_else(|| in_home(".npmrc"))]);
        let npm = variable("npm_config_registry").or_else(|| variable("NPM_CONFIG_REGISTRY"));
        let scopes = npmrc.iter().filter(|(key, _)| key.starts_with('@') && key.ends_with(":registry"));
        let python = pip("PIP_INDEX_URL", "index-url").or_else(|| variable("UV_DEFAULT_INDEX"));
        let more_python = pip("PIP_EXTRA_INDEX_URL", "extra-index-url").unwrap_or_default();
        let cargo = Self::cargo_settings(config).iter().find_map(|path| text(path)?.parse::<toml::Table>().ok());
        let cainfo = cargo.as_ref().and_then(|it| Some(it.get("http")?.get("cainfo")?.as_str()?.into()));
        let certificates = [pip("PIP_CERT", "cert"), npmrc.get("cafile").cloned(), cainfo];
        let certificates = certificates.into_iter().flatten().map(|path| unquoted(&path).into());
        Self {
            certificates: certificates.collect(),
            python: python.as_deref().and_then(address),
            more_python: more_python.split_whitespace().filter_map(address).collect(),
            npm: npm.as_ref().or(npmrc.get("registry")).and_then(|written| address(written)),
            npm_scopes: scopes.filter_map(|(key, written)| Some((key.clone(), address(written)?))).collect(),
            rust: cargo.as_ref().and_then(crates_io_replacement),
        }
    }

    pub(super) fn places(&self) -> Vec<Place> {
        let rust = self.rust.as_ref().map(|(url, _)| url);
        let indexes = [(self.python.as_ref(), PYTHON), (self.npm.as_ref(), NPM), (rust, RUST)];
        let usual = indexes.iter().filter(|(mirror, _)| mirror.is_none()).flat_map(|(_, usual)| *usual);
        let mirrors = indexes.iter().filter_map(|(mirror, _)| *mirror).chain(&self.more_python);
        let mirrors = mirrors.chain(self.npm_scopes.iter().map(|(_, url)| url)).filter_map(Place::of);
        usual.chain(DOWNLOADS).filter_map(|written| Place::parse(written)).chain(mirrors).collect()
    }

    pub fn variables(&self) -> Vec<(String, String)> {
        let words = |words: Vec<&str>| words.join(" ");
        let index = words(self.python.iter().map(Url::as_str).collect());
        // pip ignores an index without TLS unless it is told to trust it.
        let plain = self.python.iter().chain(&self.more_python).filter(|url| url.scheme() == "http");
        let variables = [
            ("PIP_INDEX_URL", index.clone()),
            ("UV_DEFAULT_INDEX", index),
            ("PIP_EXTRA_INDEX_URL", words(self.more_python.iter().map(Url::as_str).collect())),
            ("PIP_TRUSTED_HOST", words(plain.filter_map(Url::host_str).collect())),
            ("NPM_CONFIG_REGISTRY", words(self.npm.iter().map(Url::as_str).collect())),
        ];
        variables.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.into(), value)).collect()
    }

    /// What no variable can say, as files in a command's home.
    pub fn files(&self) -> [(&'static str, String); 2] {
        let cargo = self.rust.as_ref().map(|(url, is_sparse)| {
            let index = format!("{}{url}", if *is_sparse { "sparse+" } else { "" });
            format!("[source.crates-io]\nreplace-with = \"mirror\"\n[source.mirror]\nregistry = {index:?}\n")
        });
        let scopes = self.npm_scopes.iter().map(|(key, url)| format!("{key}={url}\n"));
        [(".cargo/config.toml", cargo.unwrap_or_default()), (".npmrc", scopes.collect())]
    }

    /// The owner's files of cargo settings, whether or not they exist.
    pub fn cargo_settings(config: &Config) -> Vec<PathBuf> {
        let named = config.variable("CARGO_HOME").map(|folder| PathBuf::from(folder.expose()));
        let folder = named.or_else(|| Some(user_home(config)?.join(".cargo")));
        folder.iter().flat_map(|folder| ["config", "config.toml"].map(|name| folder.join(name))).collect()
    }
}

fn text(path: &Path) -> Option<String> {
    Some(pagu_protocol::text::decode(&fs::read(path).ok()?))
}

/// The keys of INI files, whatever their section. A later file wins.
fn settings(files: impl IntoIterator<Item = Option<PathBuf>>) -> BTreeMap<String, String> {
    let (mut settings, mut key) = (BTreeMap::<String, String>::new(), String::new());
    for file in files.into_iter().filter_map(|path| text(&path?)) {
        for line in file.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';', '['])) {
            // A list goes on over the next lines.
            if address(line).is_some() {
                settings.entry(key.clone()).or_default().extend([" ", line]);
            } else if let Some((name, value)) = line.split_once('=').or(line.split_once(": ")) {
                key = if name.starts_with('@') {
                    name.trim().into()
                } else {
                    name.trim().to_lowercase().replace('_', "-")
                };
                settings.insert(key.clone(), value.into());
            }
        }
    }
    settings
}

fn crates_io_replacement(settings: &toml::Table) -> Option<(Url, bool)> {
    let value = |table: &str, name: &str, key: &str| settings.get(table)?.get(name)?.get(key)?.as_str();
    let first = value("source", "crates-io", "replace-with");
    let name = std::iter::successors(first, |name| value("source", name, "replace-with")).take(8).last()?;
    let written = value("source", name, "registry").or(value("registries", name, "index"))?;
    Some((address(written.trim_start_matches("sparse+"))?, written.starts_with("sparse+")))
}

fn unquoted(written: &str) -> &str {
    written.trim().trim_matches(['"', '\''])
}

fn address(written: &str) -> Option<Url> {
    let mut url = Url::parse(unquoted(written)).ok()?;
    url.set_username("").and(url.set_password(None)).ok()?;
    ["http", "https"].contains(&url.scheme()).then_some(url)
}
