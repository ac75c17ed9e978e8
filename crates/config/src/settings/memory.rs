use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Home, Limit, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MemorySettings {
    /// How hard a search tries: `speed` (words), `balanced` (and embeddings) or `deep` (and a reranker). Unset, it is
    /// `deep` if a reranker is named, `speed` with no embedder, and else `balanced`.
    pub memory_profile: Option<MemoryProfile>,
    /// Which of the home's vaults is the shared one, as `--vault` says for one command.
    pub vault: VaultName,
    /// Whether a crab may recall from the shared vault as well as its own. It never writes there.
    pub shared_vault: bool,
    /// The age at which a crab's unimportant thoughts are summarised and archived, or `off`.
    pub consolidate_after: Limit<Span>,
    /// How long a file stays in `raw/` before it moves to `raw/.archive/`, or `off`. One that a compiled note names
    /// stays.
    pub keep_raw: Limit<Span>,
    /// The most bytes of `compiled/` notes that a crab wakes up with.
    pub compiled_bytes: usize,
    /// How hooks take memories from other agents' conversations: `rules`, `model` (rules, and then the chosen provider
    /// reads the turns) or `off`.
    pub capture: Capture,
}

impl Default for MemorySettings {
    fn default() -> Self {
        Self {
            memory_profile: None,
            vault: VaultName::default(),
            shared_vault: false,
            consolidate_after: Limit::At(Span::days(7)),
            keep_raw: Limit::At(Span::days(14)),
            compiled_bytes: 1_000,
            capture: Capture::Rules,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MemoryProfile {
    /// Words alone.
    Speed,
    /// Words and embeddings.
    Balanced,
    /// Words, embeddings and a reranker.
    Deep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Capture {
    /// By rules, and afterwards by the model if the owner has chosen one.
    Model,
    Rules,
    /// Hooks only read.
    Off,
}

/// It is part of a file's name, so it has no capitals, dots or slashes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct VaultName(String);

impl Default for VaultName {
    fn default() -> Self {
        Self("default".into())
    }
}

impl TryFrom<String> for VaultName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_plain = (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        is_plain.then(|| Self(name.to_lowercase())).ok_or("expected a vault's name: up to 64 letters, digits, _ and -")
    }
}

impl std::fmt::Display for VaultName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Home {
    pub fn vault(&self, name: &VaultName) -> PathBuf {
        if *name == VaultName::default() { self.shared_vault() } else { self.path().join(format!("vault-{name}.db")) }
    }

    /// The default vault, and then those that have been made.
    pub fn vaults(&self) -> Vec<VaultName> {
        let files = std::fs::read_dir(self.path()).into_iter().flatten().flatten();
        let name = |file: &str| file.strip_prefix("vault-")?.strip_suffix(".db")?.to_owned().try_into().ok();
        let mut names: Vec<_> = files.filter_map(|file| name(file.file_name().to_str()?)).collect();
        names.sort();
        [vec![VaultName::default()], names].concat()
    }
}
