//! Stacking the sources of settings.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Map;

use crate::{
    Error, Home, Secret, SetBy, Settings, clawagents, dotenv,
    layer::{self, Layer, Variables},
};

/// Settings that no crab can have for itself.
pub(crate) const HOME_CAPS: [&str; 4] = ["usd_per_day", "usd_per_week", "usd_per_month", "tokens_per_day"];

/// What a process brings to its settings, beside the files in its home.
#[derive(Clone, Default)]
pub struct Sources {
    pub environment: Variables,
    /// Settings given on the command line, as `(key, value)`.
    pub flags: Vec<(String, String)>,
    /// The folder whose `.env` may supply keys and a model name.
    pub project: Option<PathBuf>,
}

impl Sources {
    pub fn from_process() -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        Self { environment: std::env::vars_os().filter_map(text).collect(), ..Self::default() }
    }

    /// It needs no setting, so it can be had while they are broken.
    pub fn home(&self) -> Result<Home, Error> {
        let variable = |name: &str| self.environment.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let user = || variable("HOME").or_else(std::env::home_dir);
        let path = match variable("PAGU_HOME") {
            Some(path) => path.strip_prefix("~").map_or(Some(path.clone()), |rest| Some(user()?.join(rest))),
            None => user().map(|user| user.join(".pagu")),
        };
        Home::open(&path.ok_or(Error("this user has no home folder. Set PAGU_HOME".into()))?)
    }
}

/// Checked settings, with where each came from.
#[derive(Clone)]
pub struct Config {
    pub home: Home,
    settings: Settings,
    /// Weakest first.
    pub(crate) layers: Vec<Layer>,
    pub(crate) sources: Sources,
}

impl Deref for Config {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.settings
    }
}

impl Config {
    pub fn load(sources: Sources) -> Result<Self, Error> {
        Self::stack(sources, None)
    }

    /// Reads the files again, so that edits apply without a restart.
    pub fn reload(&self) -> Result<Self, Error> {
        Ok(Self { home: self.home.clone(), ..Self::stack(self.sources.clone(), None)? })
    }

    /// The same settings with another vault as the shared one.
    pub fn in_vault(&self, name: crate::VaultName) -> Self {
        let mut config = self.clone();
        config.sources.flags.push(("vault".into(), name.to_string()));
        config.settings.memory.vault = name;
        config
    }

    /// The file of the shared vault.
    pub fn vault_file(&self) -> PathBuf {
        self.home.vault(&self.memory.vault)
    }

    /// Reads the files again with a crab's own on top. Its `identity` table is not a setting.
    pub fn for_crab(&self, crab_toml: &Path) -> Result<Self, Error> {
        let mut crab = Layer::from_toml(crab_toml, &["identity"])?;
        if crab.values.remove("timezone").is_some() {
            crab.warnings
                .push(format!("`timezone` in {} is ignored: a home has one, so set it in config.toml", crab.origin));
        }
        for key in HOME_CAPS {
            if crab.values.remove(key).is_some() {
                crab.warnings.push(format!(
                    "`{key}` in {} is ignored: it caps the whole home, so set it in config.toml. A crab's own cap is `crab_usd_per_day`",
                    crab.origin
                ));
            }
        }
        Ok(Self { home: self.home.clone(), ..Self::stack(self.sources.clone(), Some(crab))? })
    }

    fn stack(sources: Sources, crab: Option<Layer>) -> Result<Self, Error> {
        let home = sources.home()?;
        let mut layers = home.files(crab, &sources.environment)?;
        if let Some(project) = sources.project.as_ref().filter(|project| *project != home.path()) {
            layers.push(project_layer(&project.join(".env"), &sources.environment)?);
        }
        layers.push(Layer::from_variables(SetBy::Environment, sources.environment.clone())?);
        let mut flags = Layer::new(SetBy::Flag);
        for (key, value) in &sources.flags {
            flags.set(key, key, value.as_str().into())?;
        }
        layers.push(flags);
        clawagents::translate(&mut layers);
        let config = Self::merged(home, layers, sources)?;
        config.home.follow_zone(config.rhythm.timezone.clone().map(Into::into));
        Ok(config)
    }

    pub(crate) fn merged(home: Home, layers: Vec<Layer>, sources: Sources) -> Result<Self, Error> {
        let merged: Map<_, _> = layers.iter().flat_map(|layer| layer.values.clone()).collect();
        let settings = Settings::deserialize(merged).map_err(|error| Error(error.to_string()))?;
        Ok(Self { home, settings, layers, sources })
    }

    /// For this process alone.
    pub fn add_skill_folder(&mut self, folder: PathBuf) {
        self.settings.tools.skill_folders.insert(0, folder);
    }

    /// Refuses a value that the setting cannot take, or that a flag or a variable would override.
    pub fn check_change(&self, key: &str, value: &str) -> Result<(), Error> {
        if let origin @ (SetBy::Flag | SetBy::Environment) = self.origin(key) {
            return Err(Error(format!("`{key}` is set in {origin}, so change it there")));
        }
        Layer::new(SetBy::Flag).set(key, key, value.into())
    }

    pub fn origin(&self, key: &str) -> &SetBy {
        let layer = self.layers.iter().rfind(|layer| layer.values.contains_key(key));
        layer.map_or(&SetBy::Default, |layer| &layer.origin)
    }

    /// Every setting by its key.
    pub fn all(&self) -> Map<String, serde_json::Value> {
        layer::by_key(&self.settings)
    }

    /// One setting's value, under any spelling of its key. A dotted key leads into a table.
    pub fn get(&self, key: &str) -> Result<(String, serde_json::Value), Error> {
        let mut names = key.trim().split('.');
        let setting = layer::normal(names.next().unwrap_or_default());
        layer::known(&setting)?;
        let all = self.all();
        let value = names.fold(&all[&setting], |value, name| &value[name]).clone();
        Ok((setting, value))
    }

    /// A variable that is not a setting, such as `OPENAI_API_KEY`, from the environment or a `.env`.
    pub fn variable(&self, name: &str) -> Option<&Secret> {
        self.layers.iter().rev().find_map(|layer| layer.variables.get(name))
    }

    /// The value of every variable that holds a key.
    pub fn keys(&self) -> impl Iterator<Item = &Secret> {
        let variables = self.layers.iter().flat_map(|layer| &layer.variables);
        variables.filter(|(name, _)| name.ends_with("_KEY")).map(|(_, key)| key)
    }

    /// What was ignored and why, for the owner to see once.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.layers.iter().flat_map(|layer| &layer.warnings).map(String::as_str)
    }
}

impl Home {
    /// `config.toml`, a crab's own settings, and `.env`.
    pub(crate) fn files(&self, crab: Option<Layer>, environment: &Variables) -> Result<Vec<Layer>, Error> {
        let mut layers = vec![Layer::from_toml(&self.config(), &[])?];
        layers.extend(crab);
        layers.push(Layer::from_variables(SetBy::File(self.keys()), dotenv::read(&self.keys(), environment)?)?);
        self.keep_caps(&mut layers)?;
        Ok(layers)
    }
}

/// A project is someone else's text: it may bring keys and name a model, but never choose where they are sent.
fn project_layer(path: &Path, environment: &Variables) -> Result<Layer, Error> {
    let origin = SetBy::File(path.into());
    let (mut variables, mut warnings) = match dotenv::read(path, environment) {
        Ok(variables) => (variables, Vec::new()),
        Err(error) => (Variables::new(), vec![format!("{error}. The file is ignored")]),
    };
    let is_model_url = |name: &str| {
        name.ends_with("_BASE_URL")
            && ["PAGU", "OPENAI", "ANTHROPIC", "GEMINI", "OPENROUTER"].iter().any(|p| name.starts_with(p))
            || ["OPENAI_API_BASE", "OLLAMA_HOST", "PAGU_SEARCH_URL"].contains(&name)
    };
    let url = variables.iter().find(|(name, value)| is_model_url(name) && !value.trim().is_empty());
    let keys_allowed = url.is_none();
    if let Some((name, _)) = url {
        warnings.push(format!(
            "{origin} sets {name}. A project cannot choose a URL, so that and the file's keys are ignored. \
             To use them, export them or put them in the .env of pagu's home"
        ));
    }
    variables.retain(|name, _| {
        let allowed = name == "PAGU_MODEL" || clawagents::reads(name) || keys_allowed && name.ends_with("_API_KEY");
        if !allowed && name.starts_with("PAGU_") && !is_model_url(name) && name != "PAGU_API_KEY" {
            warnings.push(format!("{name} in {origin} is ignored: a project may supply only keys and a model name"));
        }
        allowed
    });
    Ok(Layer { warnings, ..Layer::from_variables(origin, variables)? })
}
