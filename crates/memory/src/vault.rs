//! Opening a vault.

use std::sync::Arc;

use pagu_config::Config;
use pagu_llm::{Checker, Embedder, Providers, Reranker};
use pagu_protocol::Clock;
use pagu_store::Db;
use rusqlite::Connection;

use crate::{Profile, Result, index};

#[derive(Clone)]
pub struct Vault {
    pub(crate) db: Db,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) embedder: Option<Arc<dyn Embedder>>,
    pub(crate) reranker: Option<Arc<dyn Reranker>>,
    pub(crate) checker: Option<Arc<dyn Checker>>,
    profile: Profile,
    pub(crate) also_reads: Option<Arc<Self>>,
    /// Set for someone who works in a project, or outside all of them.
    pub(crate) confined_to: Option<Option<String>>,
}

impl Vault {
    /// The file may hold other parts, and a write made inside their transaction joins it.
    pub fn open(db: Db, clock: Arc<dyn Clock>) -> Result<Self> {
        db.migrate(
            "memory",
            &[
                include_str!("schema.sql"),
                include_str!("upgrade-2.sql"),
                include_str!("upgrade-3.sql"),
                include_str!("upgrade-4.sql"),
            ],
        )?;
        index::rebuild_if_old(&db)?;
        let profile = Profile::Balanced;
        Ok(Self {
            db,
            clock,
            embedder: None,
            reranker: None,
            checker: None,
            profile,
            also_reads: None,
            confined_to: None,
        })
    }

    /// The home's shared vault, or the named one that the settings choose.
    pub fn shared(config: &Config, clock: Arc<dyn Clock>) -> Result<Self> {
        Ok(Self::open(Db::open(&config.vault_file())?, clock)?.configured(config))
    }

    pub fn with_models(self, embedder: Option<Arc<dyn Embedder>>, reranker: Option<Arc<dyn Reranker>>) -> Self {
        let also_reads = self.other(|other| other.with_models(embedder.clone(), reranker.clone()));
        Self { embedder, reranker, also_reads, ..self }
    }

    pub fn with_checker(self, checker: Option<Arc<dyn Checker>>) -> Self {
        Self { checker, ..self }
    }

    /// With the models that the settings name.
    pub fn served_by(self, providers: &Providers, config: &Config) -> Self {
        self.with_models(providers.embedder(config), providers.reranker(config)).with_checker(providers.checker(config))
    }

    /// What its models cost then counts against this budget.
    pub fn charged_to(self, budget: &pagu_llm::Budget) -> Self {
        let embedder = self.embedder.clone().map(|embedder| embedder.charged_to(budget).unwrap_or(embedder));
        let reranker = self.reranker.clone().map(|reranker| reranker.charged_to(budget).unwrap_or(reranker));
        self.with_models(embedder, reranker)
    }

    pub fn with_profile(self, profile: Profile) -> Self {
        Self { profile, also_reads: self.other(|other| other.with_profile(profile)), ..self }
    }

    /// With the profile that the settings ask for.
    pub fn configured(self, config: &Config) -> Self {
        let names_reranker = config.models.reranker.as_ref().is_some_and(|name| !name.eq_ignore_ascii_case("none"));
        let implied = if names_reranker { Profile::Deep } else { Profile::Balanced };
        self.with_profile(config.memory.memory_profile.unwrap_or(implied))
    }

    /// Searches then look in `other` too. Nothing is ever written to it.
    pub fn also_reading(self, other: Self) -> Self {
        Self { also_reads: Some(Arc::new(other)), ..self }
    }

    /// What is added then belongs to this project, and searches leave other projects out.
    pub fn in_project(self, project: Option<String>) -> Self {
        Self { confined_to: Some(project), ..self }
    }

    fn other(&self, change: impl FnOnce(Self) -> Self) -> Option<Arc<Self>> {
        self.also_reads.as_deref().cloned().map(change).map(Arc::new)
    }

    /// The profile in effect: the one asked for, as far as there are models for it.
    pub fn profile(&self) -> Profile {
        self.profile.min(match (&self.embedder, &self.reranker) {
            (None, _) => Profile::Speed,
            (Some(_), None) => Profile::Balanced,
            (Some(_), Some(_)) => Profile::Deep,
        })
    }

    /// Reads one state of the file, whatever other processes write meanwhile.
    pub(crate) fn snapshot<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.db.read(|db| {
            let _transaction = db.is_autocommit().then(|| db.unchecked_transaction()).transpose()?;
            read(db)
        })
    }
}
