use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

use pagu_llm::{Embedder, ModelError, TextRole};
use pagu_memory::{NewMemory, Query, Source, Vault};
use pagu_store::Db;
use pagu_testkit::TestClock;

pub const NOW: &str = "2026-06-17T12:00:00Z";

pub fn vault() -> Vault {
    Vault::open(Db::in_memory().unwrap(), TestClock::at(NOW)).unwrap()
}

pub fn on_disk(folder: &Path) -> Vault {
    Vault::open(Db::open(&folder.join("vault.db")).unwrap(), TestClock::at(NOW)).unwrap()
}

pub fn holding(texts: &[&str]) -> Vault {
    let vault = vault();
    texts.iter().for_each(|text| drop(add(&vault, text)));
    vault
}

pub fn said(text: &str) -> NewMemory {
    NewMemory { source: Source::Owner, ..text.into() }
}

pub fn on(date: &str, text: &str) -> NewMemory {
    NewMemory { timestamp: Some(format!("{date}T09:00:00Z").parse().unwrap()), ..said(text) }
}

pub fn add(vault: &Vault, text: &str) -> String {
    vault.add(said(text)).unwrap().id
}

/// The texts that a search by words finds, best first.
pub fn find(vault: &Vault, query: impl Into<Query>) -> Vec<String> {
    vault.search_words(&query.into()).unwrap().into_iter().map(|hit| hit.memory.content).collect()
}

#[track_caller]
pub fn first(vault: &Vault, query: &str) -> String {
    find(vault, query).into_iter().next().unwrap_or_else(|| panic!("`{query}` found nothing"))
}

/// Gives each word a random direction, and the words of each pair in `SYNONYMS` the same one.
pub struct WordEmbedder {
    name: &'static str,
    pub texts: AtomicUsize,
    pub broken: AtomicBool,
}

const SYNONYMS: [(&str, &str); 2] = [("automobile", "car"), ("physician", "doctor")];

impl WordEmbedder {
    pub fn named(name: &'static str) -> Arc<Self> {
        Arc::new(Self { name, texts: 0.into(), broken: false.into() })
    }

    pub fn serving(self: &Arc<Self>, vault: &Vault) -> Vault {
        vault.clone().with_models(Some(self.clone()), None)
    }

    fn vector(&self, text: &str) -> Vec<f32> {
        let mut sum = vec![0.0f32; 200];
        for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2) {
            let word = SYNONYMS.iter().find(|pair| pair.0 == word).map_or(word, |pair| pair.1);
            let seed = self.name.bytes().chain(word.bytes()).fold(0u64, |seed, b| seed.wrapping_mul(131) ^ b as u64);
            let mut dice = fastrand::Rng::with_seed(seed);
            sum.iter_mut().for_each(|value| *value += dice.f32() - 0.5);
        }
        let length = sum.iter().map(|value| value * value).sum::<f32>().sqrt().max(1e-6);
        sum.iter().map(|value| value / length).collect()
    }
}

#[async_trait::async_trait]
impl Embedder for WordEmbedder {
    fn name(&self) -> &str {
        self.name
    }

    async fn embed(&self, texts: &[String], _: TextRole) -> Result<Vec<Vec<f32>>, ModelError> {
        tokio::task::yield_now().await;
        if self.broken.load(Relaxed) {
            return Err(ModelError::Unavailable("it is down".into()));
        }
        self.texts.fetch_add(texts.len(), Relaxed);
        Ok(texts.iter().map(|text| self.vector(text)).collect())
    }
}

pub async fn catch_up(vault: &Vault) {
    while vault.embed_some(100).await.unwrap() > 0 {}
}
