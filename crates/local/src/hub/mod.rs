//! From a model's name to its files on this machine.

mod download;

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock},
};

use pagu_config::{Config, Secret};
use pagu_llm::ModelError;

use crate::{
    bert::{LENGTH, POOLING},
    weights::{SHARD_INDEX, WEIGHTS, shards},
};

#[derive(Clone, Copy)]
pub enum Kind {
    Decoder,
    Encoder,
    Checker,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The hub does not have the file.
    #[error("{0}")]
    Missing(String),
    /// The hub will not hand the file out.
    #[error("{0}")]
    Refused(String),
    /// The hub did not answer, or not to the end.
    #[error("{0}")]
    Unreachable(String),
    /// The fault is on this machine: a bad name, a full disk.
    #[error("{0}")]
    Here(String),
}

impl From<Failure> for ModelError {
    fn from(failure: Failure) -> Self {
        Self::Unavailable(failure.to_string())
    }
}

pub struct Hub {
    folder: PathBuf,
    user: Option<PathBuf>,
    endpoint: String,
    token: Option<Secret>,
    offline: bool,
    clients: OnceLock<Result<download::Clients, String>>,
    /// Each download that is worth telling of, by its model.
    bars: Mutex<Vec<(String, indicatif::WeakProgressBar)>>,
}

/// `owner/model`, and the file if it is a GGUF.
struct Remote {
    repository: String,
    gguf: Option<String>,
}

impl Remote {
    fn parse(name: &str) -> Option<Self> {
        let (name, quantisation) = name.split_once(':').unwrap_or((name, "Q4_K_M"));
        let plain = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
        };
        let parts: Vec<_> = name.split('/').collect();
        let gguf = match parts[..] {
            [_, model] if !is_gguf(model) => {
                model.strip_suffix("-GGUF").map(|model| format!("{model}-{quantisation}.gguf"))
            }
            [_, _, file] if is_gguf(file) => Some(file.into()),
            _ => return None,
        };
        (parts.iter().copied().all(plain) && plain(quantisation))
            .then(|| Self { repository: parts[..2].join("/"), gguf })
    }
}

fn is_gguf(name: &str) -> bool {
    name.to_ascii_lowercase().ends_with(".gguf")
}

impl Hub {
    pub fn new(config: &Config) -> Self {
        let variable = |name| config.variable(name).map(Secret::expose).filter(|value| !value.is_empty());
        let user = variable("HOME").map(PathBuf::from).or_else(std::env::home_dir);
        let usual = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
        let cache = variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(user.as_ref()?.join(usual)));
        let folder = match (&config.local.models_folder, cache) {
            (Some(folder), _) => expand(folder, user.as_deref()),
            (None, Some(cache)) => cache.join("pagu/models"),
            (None, None) => config.home.path().join("models"),
        };
        Self {
            folder,
            user,
            endpoint: variable("HF_ENDPOINT").unwrap_or("https://huggingface.co").trim_end_matches('/').into(),
            token: variable("HF_TOKEN").map(Secret::new),
            offline: variable("HF_HUB_OFFLINE")
                .is_some_and(|value| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str())),
            clients: OnceLock::new(),
            bars: Mutex::default(),
        }
    }

    /// Where a hub model's files belong.
    pub fn folder_of(&self, name: &str) -> Option<PathBuf> {
        Remote::parse(name).map(|remote| self.folder.join(remote.repository))
    }

    /// The model's GGUF file or folder, if all of it is here.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        let path = expand(name, self.user.as_deref());
        if path.exists() {
            return Some(path);
        }
        let remote = Remote::parse(name)?;
        let folder = self.folder.join(remote.repository);
        match remote.gguf {
            Some(file) => Some(folder.join(file)).filter(|path| path.exists()),
            // The weights come last, so they stand for the rest.
            None => shards(&folder).ok()?.iter().all(|file| folder.join(file).exists()).then_some(folder),
        }
    }

    fn remote(name: &str) -> Result<Remote, Failure> {
        Remote::parse(name).ok_or_else(|| {
            Failure::Here(format!(
                "there is no model at `{name}`. Give the path of a GGUF file or of a folder of safetensors, \
                 or a hub name such as `owner/model` or `owner/model/file.gguf`"
            ))
        })
    }

    /// Whether the hub would hand the model out, without downloading it.
    pub async fn offers(&self, name: &str) -> Result<(), Failure> {
        let remote = Self::remote(name)?;
        self.describe(&remote.repository, remote.gguf.as_deref().unwrap_or("config.json")).await.map(drop)
    }

    /// Downloads what is not here yet.
    pub async fn fetch(&self, name: &str, kind: Kind) -> Result<PathBuf, Failure> {
        if let Some(path) = self.find(name) {
            return Ok(path);
        }
        let Remote { repository, gguf } = Self::remote(name)?;
        if let Some(file) = gguf {
            return self.download(&repository, &file).await;
        }
        for file in ["config.json", "tokenizer.json"] {
            self.download(&repository, file).await?;
        }
        let optional: &[_] = match kind {
            Kind::Decoder => &["tokenizer_config.json"],
            Kind::Encoder => &[POOLING, LENGTH],
            Kind::Checker => &[],
        };
        for file in optional {
            match self.download(&repository, file).await {
                Ok(_) | Err(Failure::Missing(_)) => {}
                Err(failure) => return Err(failure),
            }
        }
        let folder = self.folder.join(&repository);
        match self.download(&repository, WEIGHTS).await {
            Err(whole @ Failure::Missing(_)) => {
                self.download(&repository, SHARD_INDEX).await.map_err(|_| whole)?;
                for file in shards(&folder).map_err(|error| Failure::Refused(format!("{error:#}")))? {
                    self.download(&repository, &file).await?;
                }
            }
            whole => drop(whole?),
        }
        Ok(folder)
    }
}

fn expand(path: &str, user: Option<&Path>) -> PathBuf {
    path.strip_prefix("~/").zip(user).map_or_else(|| path.into(), |(rest, user)| user.join(rest))
}
