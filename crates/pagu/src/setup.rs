//! From settings to an agent.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use pagu_agent::Agent;
use pagu_config::{Config, Sources};
use pagu_llm::{LocalModels, Meter, Model, ModelError, Providers};
use pagu_memory::Vault;
use pagu_protocol::{Origin, SystemClock};
use pagu_runtime::{Place, Runtime};
use pagu_sandbox::Workspace;
use pagu_store::Db;

/// Why an agent could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Settings(#[from] pagu_config::Error),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Workspace(#[from] io::Error),
    #[error(transparent)]
    Ledger(#[from] pagu_store::Error),
    #[error(transparent)]
    Memory(#[from] pagu_memory::Error),
}

/// An agent for the current folder, with the model and the settings that `pagu run` would use.
pub async fn agent() -> Result<Agent, Error> {
    Setup::new().agent().await
}

/// Where an agent works and what it thinks with. Whatever is not chosen comes from pagu's settings.
#[must_use]
pub struct Setup {
    sources: Sources,
    folder: PathBuf,
    workspace: Option<Arc<dyn Workspace>>,
    model: Option<Arc<dyn Model>>,
    remembers: bool,
}

impl Default for Setup {
    fn default() -> Self {
        Self::new()
    }
}

impl Setup {
    pub fn new() -> Self {
        Self { sources: Sources::from_process(), folder: ".".into(), workspace: None, model: None, remembers: false }
    }

    /// Overrides a setting, as in `set("provider", "ollama")`.
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.sources.flags.push((key.into(), value.to_string()));
        self
    }

    /// The key for the chosen provider.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.sources.environment.insert("PAGU_API_KEY".into(), key.into());
        self
    }

    /// Where the settings and the ledger are, in place of `PAGU_HOME`.
    pub fn home(mut self, home: impl AsRef<Path>) -> Self {
        self.sources.environment.insert("PAGU_HOME".into(), home.as_ref().to_string_lossy().into());
        self
    }

    /// Works in this folder, sandboxed, instead of the current one.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), workspace: None, ..self }
    }

    /// Works somewhere other than a folder, such as a [`crate::MemoryWorkspace`].
    pub fn workspace(self, workspace: Arc<dyn Workspace>) -> Self {
        Self { workspace: Some(workspace), ..self }
    }

    /// Thinks with a model of your own. Its calls are retried and count against the daily caps like any other.
    pub fn model(self, model: Arc<dyn Model>) -> Self {
        Self { model: Some(model), ..self }
    }

    /// Adds `remember` and `recall`, on the home's shared vault.
    pub fn with_memory(self) -> Self {
        Self { remembers: true, ..self }
    }

    pub async fn agent(self) -> Result<Agent, Error> {
        let project = self.workspace.is_none().then(|| self.folder.clone());
        let in_project = project.as_deref().and_then(pagu_memory::project_of);
        let config = Config::load(Sources { project, ..self.sources })?;
        config.warnings().for_each(|warning| tracing::warn!("{warning}"));
        let providers = providers(&config)?;
        let models = match self.model {
            Some(model) => providers.around(model, &config),
            None => providers.models(&config).await?,
        };
        let vault = self.remembers.then(|| shared_vault(&config, &providers)).transpose()?;
        let vault = vault.map(|vault| vault.in_project(in_project));
        let place = self.workspace.map_or(Place::Folder(self.folder), Place::Given);
        let runtime = Runtime::beside_ledger(config.into(), providers.meter(), place)?.with_vault(vault);
        // The name of what is changed outside any run, in a loop of the program's own.
        let rounds = format!("a program at {:.3}", runtime.clock.now());
        Ok(Agent::for_tasks(runtime.scope(&rounds, &Origin::Owner)?.with_models(models)).await.starting_tasks())
    }
}

/// The providers, with the home's ledger and the in-process engine plugged in.
pub fn providers(config: &Config) -> Result<Providers, Error> {
    let clock = Arc::new(SystemClock);
    let meter = Meter::open(Db::open(&config.home.database())?, clock.clone())?;
    Ok(Providers::new(local_models(config), meter, clock))
}

pub fn shared_vault(config: &Config, providers: &Providers) -> Result<Vault, Error> {
    let vault = Vault::shared(config, Arc::new(SystemClock))?;
    Ok(vault.served_by(providers, config))
}

#[cfg(feature = "local")]
fn local_models(config: &Config) -> Option<Arc<dyn LocalModels>> {
    Some(Arc::new(pagu_local::Engine::new(config)))
}

#[cfg(not(feature = "local"))]
fn local_models(_config: &Config) -> Option<Arc<dyn LocalModels>> {
    None
}
