//! Models that run inside pagu's process.

mod bert;
mod chat;
mod checker;
mod choice;
mod deberta;
mod decoder;
mod encoder;
mod encodings;
mod gguf;
mod hub;
mod model;
mod pair;
mod resident;
mod tokenizer;
mod weights;

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use pagu_config::{Config, Provider};
use pagu_llm::{Checker, Embedder, LocalModels, Model, ModelError, Reranker};

pub use crate::decoder::Decoder;
use crate::{
    checker::LocalChecker,
    encoder::Encoder,
    hub::Hub,
    model::{LanguageModel, Shared},
    pair::Pair,
    resident::{Limits, lock},
};

const DEFAULT_RERANKER: &str = "cross-encoder/ms-marco-MiniLM-L6-v2";
const DEFAULT_CHECKER: &str = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli";

/// Every model of this process. Each is loaded once, however many ask for it, and has its own threads, so a search
/// never waits behind a reply.
pub struct Engine {
    hub: Arc<Hub>,
    limits: Limits,
    openings: PathBuf,
    small: Option<bool>,
    models: Mutex<HashMap<Option<String>, Arc<Shared>>>,
    encoders: Mutex<HashMap<String, Arc<Encoder>>>,
    checkers: Mutex<HashMap<String, Arc<LocalChecker>>>,
}

impl Engine {
    pub fn new(config: &Config) -> Self {
        let limits = Limits {
            threads: config.local.local_threads.map(|threads| threads.get().into()),
            idle: config.local.unload_after.value().map_or(Duration::MAX, |span| span.0),
        };
        let is_main = config.models.provider.is_none_or(|provider| provider == Provider::Local);
        let small = config.models.small_model.filter(|_| is_main);
        let openings = config.home.path().join("cache/prompts");
        Self {
            hub: Arc::new(Hub::new(config)),
            limits,
            openings,
            small,
            models: Mutex::default(),
            encoders: Mutex::default(),
            checkers: Mutex::default(),
        }
    }

    fn encoder(&self, name: &str) -> Arc<Encoder> {
        let new = || Arc::new(Encoder::new(name, self.hub.clone(), self.limits));
        lock(&self.encoders).entry(name.into()).or_insert_with(new).clone()
    }
}

impl LocalModels for Engine {
    fn model(&self, name: Option<&str>, context_window: Option<u32>) -> Arc<dyn Model> {
        let new = || Arc::new(Shared::new(name, self.hub.clone(), self.limits, self.openings.clone()));
        let shared = lock(&self.models).entry(name.map(Into::into)).or_insert_with(new).clone();
        Arc::new(LanguageModel { shared, context_window, small: self.small })
    }

    fn embedder(&self, name: Option<&str>) -> Arc<dyn Embedder> {
        match name {
            Some(name) => self.encoder(name),
            None => Arc::new(Pair(pair::MODELS.map(|name| self.encoder(name)))),
        }
    }

    fn reranker(&self, name: Option<&str>) -> Arc<dyn Reranker> {
        self.encoder(name.unwrap_or(DEFAULT_RERANKER))
    }

    fn downloads(&self) -> Vec<pagu_llm::Download> {
        self.hub.downloads()
    }

    fn checker(&self, name: Option<&str>) -> Option<Arc<dyn Checker>> {
        let name = name.unwrap_or(DEFAULT_CHECKER);
        let new = || Arc::new(LocalChecker::new(name, self.hub.clone(), self.limits));
        Some(lock(&self.checkers).entry(name.into()).or_insert_with(new).clone())
    }
}

fn unavailable(error: anyhow::Error) -> ModelError {
    ModelError::Unavailable(format!("{error:#}"))
}
