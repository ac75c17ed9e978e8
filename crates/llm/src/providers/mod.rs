//! From settings to models: which provider, at which address, with which key, price and caps.

mod assemble;
pub(crate) mod fees;
mod listing;
mod pricing;
mod probe;
mod retrievers;
mod vendors;

use std::{collections::HashMap, sync::Arc};

use futures_util::future::BoxFuture;
use jiff::{SignedDuration, Timestamp};
use pagu_config::{Config, ModelSettings, Provider, Secret};
use pagu_protocol::Clock;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::OnceCell;

pub use self::listing::Listing;
use self::{
    assemble::Assembly,
    retrievers::Lazy,
    vendors::{VENDORS, Vendor},
};
use crate::{Checker, Embedder, LocalModels, Meter, Model, ModelError, Models, Reranker, Turns, client::Retrying};

const REMEMBERED_SETTINGS: usize = 64;
const PROVISIONAL_FOR: SignedDuration = SignedDuration::from_mins(1);

/// Which model the settings lead to.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Choice {
    pub provider: Provider,
    /// Empty for the provider `none`.
    pub model: String,
    /// Completes "because …".
    pub why: String,
    /// Nobody named the provider: pagu found its key, and should say what it will cost before spending it.
    pub found_key: bool,
}

/// Hands out models. Equal settings get the same ones, so crabs share connections and what was learned.
pub struct Providers {
    local: Option<Arc<dyn LocalModels>>,
    meter: Meter,
    clock: Arc<dyn Clock>,
    shelves: Mutex<Vec<Arc<Shelf>>>,
    /// By a provider's address and its limit.
    turns: Mutex<HashMap<(String, usize), Arc<Turns>>>,
}

/// What has been made for one set of settings.
#[derive(Default)]
struct Shelf {
    settings: ModelSettings,
    variables: Vec<Option<Secret>>,
    /// Found once, so that a provider never changes while pagu runs.
    detected: OnceCell<Choice>,
    /// By the name of the model that leads, where that is not `model`.
    models: tokio::sync::Mutex<HashMap<Option<String>, Built>>,
    embedder: std::sync::OnceLock<Option<Arc<dyn Embedder>>>,
    reranker: std::sync::OnceLock<Option<Arc<dyn Reranker>>>,
}

struct Built {
    models: Arc<Models>,
    until: Timestamp,
    provisional: bool,
}

impl Providers {
    pub fn new(local: Option<Arc<dyn LocalModels>>, meter: Meter, clock: Arc<dyn Clock>) -> Self {
        Self { local, meter, clock, shelves: Mutex::default(), turns: Mutex::default() }
    }

    /// With a ledger other than the home's.
    pub fn with_meter(mut self, meter: Meter) -> Self {
        self.meter = meter;
        self
    }

    pub fn meter(&self) -> &Meter {
        &self.meter
    }

    pub fn downloads(&self) -> Vec<crate::Download> {
        self.local.as_ref().map(|local| local.downloads()).unwrap_or_default()
    }

    pub async fn choice(&self, config: &Config) -> Result<Choice, ModelError> {
        let choice = self.chosen(config).await?;
        let model = match (choice.provider, Vendor::of(choice.provider)) {
            (Provider::None, _) => String::new(),
            _ if !choice.model.is_empty() => choice.model,
            (_, Some(vendor)) => vendor.model.into(),
            _ => self.models(config).await?.main().name,
        };
        Ok(Choice { model, ..choice })
    }

    pub async fn models(&self, config: &Config) -> Result<Arc<Models>, ModelError> {
        self.models_led_by(config, None).await
    }

    /// The same, with `other` in the place of the setting `model`. It may name its provider.
    pub fn models_led_by<'a>(
        &'a self,
        config: &'a Config,
        other: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Arc<Models>, ModelError>> {
        Box::pin(async move {
            let Choice { provider, model, .. } = self.chosen(config).await?;
            let other = other.filter(|other| provider != Provider::None && *other != model);
            let (provider, model) = match other.map(vendors::split) {
                Some((own, name)) => (own.unwrap_or(provider), name),
                None => (provider, Some(model.as_str()).filter(|model| !model.is_empty())),
            };
            let (shelf, now, key) = (self.shelf(config), self.clock.now(), other.map(String::from));
            let mut built = shelf.models.lock().await;
            if let Some(built) = built.get(&key).filter(|built| now < built.until) {
                return Ok(built.models.clone());
            }
            let mut assembly = Assembly { providers: self, config, provisional: false };
            let models = assembly.models(provider, model, other.is_none()).await?;
            let provisional = assembly.provisional;
            let models = match built.remove(&key) {
                // Nothing new was learned, and the owner has been told of the trouble already.
                Some(old) if old.provisional && provisional && old.models.main() == models.main() => old.models,
                _ => Arc::new(models.with_checker(self.checker(config))),
            };
            // Listed prices change on given days.
            let until = if provisional { now + PROVISIONAL_FOR } else { self.meter().midnight() };
            built.insert(key, Built { models: models.clone(), until, provisional });
            Ok(models)
        })
    }

    /// The door to a model that the caller brings, under the owner's caps.
    pub fn around(&self, model: Arc<dyn Model>, config: &Config) -> Arc<Models> {
        let terms = pricing::terms(config, model.info().price.map(Into::into));
        let models = Models::of(vec![Retrying::new(model, terms)], None, self.meter().clone(), self.clock.clone());
        Arc::new(models.with_checker(self.checker(config)))
    }

    /// `None` if it is set to `none`, or would run in this process and this build cannot.
    pub fn embedder(&self, config: &Config) -> Option<Arc<dyn Embedder>> {
        let make = || match retriever(config.models.embedder.as_deref(), config.models.embedder_url.as_deref()) {
            (Provider::None, _) => None,
            (Provider::Local, name) => Some(self.local.as_ref()?.embedder(name)),
            (provider, name) => Some(Arc::new(Lazy::new(
                config,
                provider,
                name,
                config.models.embedder_url.as_deref(),
                self.meter.clone(),
            )) as _),
        };
        self.shelf(config).embedder.get_or_init(make).clone()
    }

    pub fn reranker(&self, config: &Config) -> Option<Arc<dyn Reranker>> {
        let make = || match retriever(config.models.reranker.as_deref(), config.models.reranker_url.as_deref()) {
            (Provider::None, _) => None,
            (Provider::Local, name) => Some(self.local.as_ref()?.reranker(name)),
            (provider, name) => Some(Arc::new(Lazy::new(
                config,
                provider,
                name,
                config.models.reranker_url.as_deref(),
                self.meter.clone(),
            )) as _),
        };
        self.shelf(config).reranker.get_or_init(make).clone()
    }

    /// `None` if it is set to `none`, or this build runs no models.
    pub fn checker(&self, config: &Config) -> Option<Arc<dyn Checker>> {
        match config.models.checker.as_deref() {
            Some(name) if name.eq_ignore_ascii_case("none") => None,
            name => self.local.as_ref()?.checker(name),
        }
    }

    /// The model is empty where it is the provider's default.
    async fn chosen(&self, config: &Config) -> Result<Choice, ModelError> {
        let model = config.models.model.as_deref().unwrap_or_default().trim().to_owned();
        let Some(provider) = vendors::named(config) else {
            return self.shelf(config).detected.get_or_try_init(|| self.detect(config, model)).await.cloned();
        };
        let key = if config.models.provider.is_some() { "provider" } else { "base_url" };
        Ok(Choice { provider, model, why: format!("`{key}` is set in {}", config.origin(key)), found_key: false })
    }

    async fn detect(&self, config: &Config, model: String) -> Result<Choice, ModelError> {
        let mut keyed: Vec<_> = VENDORS.iter().filter_map(|vendor| Some((vendor, vendor.key(config)?.0))).collect();
        // Of several keys, the one for the maker of the named model.
        keyed.sort_by_key(|(vendor, _)| !vendor.makes(&model));
        if let Some((vendor, variable)) = keyed.first() {
            return Ok(Choice { provider: vendor.provider, model, why: format!("{variable} is set"), found_key: true });
        }
        if config.variable("PAGU_API_KEY").is_some() {
            let why = "PAGU_API_KEY is set, but not whose key it is. Set PAGU_PROVIDER or PAGU_BASE_URL";
            return Err(ModelError::Unavailable(why.into()));
        }
        let ollama = vendors::endpoint(config, Provider::Ollama, None, self.clock.clone())?;
        if let Ok(installed) = probe::ollama_default(&ollama).await {
            let (model, why) = (if model.is_empty() { installed } else { model }, ollama.address());
            let why = format!("Ollama is running at {why}");
            return Ok(Choice { provider: Provider::Ollama, model, why, found_key: false });
        }
        self.local()?;
        let why = "there is no provider's key and no Ollama with a model".into();
        Ok(Choice { provider: Provider::Local, model, why, found_key: false })
    }

    fn local(&self) -> Result<&dyn LocalModels, ModelError> {
        self.local.as_deref().ok_or_else(|| {
            let fix = "Set a provider's key, start Ollama, or build with the `local` feature";
            ModelError::Unavailable(format!("this build of pagu cannot run a model itself. {fix}"))
        })
    }

    fn shelf(&self, config: &Config) -> Arc<Shelf> {
        let variables = vendors::variables(config);
        let mut shelves = self.shelves.lock();
        let found = shelves.iter().position(|shelf| shelf.settings == config.models && shelf.variables == variables);
        let shelf = match found {
            Some(at) => shelves.remove(at),
            None => Arc::new(Shelf { settings: config.models.clone(), variables, ..Shelf::default() }),
        };
        shelves.truncate(REMEMBERED_SETTINGS - 1);
        shelves.insert(0, shelf.clone());
        shelf
    }
}

/// An embedder or reranker runs in this process unless its name or its URL says otherwise.
fn retriever<'a>(spec: Option<&'a str>, url: Option<&str>) -> (Provider, Option<&'a str>) {
    let (provider, name) = vendors::split(spec.unwrap_or_default());
    (provider.unwrap_or(if url.is_some() { Provider::Custom } else { Provider::Local }), name)
}
