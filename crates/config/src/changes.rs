//! Several settings and keys changed together: tried first, and then saved.

use crate::{Config, Error, Provider, Secret, SetBy, dotenv, layer::Layer};

/// Settings that describe one model, and would be wrong for the next.
const MODEL_KEYS: [&str; 7] = [
    "context_window",
    "small_model",
    "reasoning_effort",
    "price_input",
    "price_output",
    "price_cache_read",
    "price_cache_write",
];

/// A setting such as `model`, or a key such as `OPENAI_API_KEY`, with its new value. `None` removes it.
pub type Change = (&'static str, Option<String>);

fn is_key(name: &str) -> bool {
    name.ends_with("_API_KEY")
}

impl Config {
    /// What to save so that another model is used. The same provider keeps its address.
    pub fn model_changes(
        &self,
        provider: Provider,
        model: Option<String>,
        url: Option<String>,
    ) -> Result<Vec<Change>, Error> {
        let is_saved = |key: &str| *self.origin(key) == SetBy::File(self.home.config());
        let keeps_url = self.models.provider == Some(provider)
            && is_saved("provider")
            && (url.is_none() || url == self.models.base_url);
        match &url {
            Some(url) if !url.starts_with("http://") && !url.starts_with("https://") => {
                return Err(Error(
                    "the URL must begin with http:// or https://, as in http://localhost:8080/v1".into(),
                ));
            }
            None if provider == Provider::Custom && !(keeps_url && self.models.base_url.is_some()) => {
                return Err(Error(
                    "the custom provider needs its server's address: add --url http://localhost:8080/v1".into(),
                ));
            }
            _ => {}
        }
        let is_other = !keeps_url || model != self.models.model;
        let stale = MODEL_KEYS.into_iter().filter(|key| is_other && is_saved(key)).map(|key| (key, None));
        let address = (!keeps_url).then_some(("base_url", url));
        Ok(stale.chain(address).chain([("model", model), ("provider", Some(provider.to_string()))]).collect())
    }

    /// Where a setting or a key is given so that saving it would have no effect.
    pub fn fixed_by(&self, name: &str) -> Option<&SetBy> {
        let (origin, saved_in) = match is_key(name) {
            true => (&self.layers.iter().rfind(|layer| layer.variables.contains_key(name))?.origin, self.home.keys()),
            false => (self.origin(name), self.home.config()),
        };
        Some(origin).filter(|origin| ![SetBy::Default, SetBy::File(saved_in)].contains(origin))
    }

    /// These settings as they would be after the changes. Nothing is saved.
    pub fn trying(&self, changes: &[Change]) -> Result<Self, Error> {
        let (mut layers, mut tried) = (self.layers.clone(), Layer::new(SetBy::File(self.home.config())));
        for (name, value) in changes {
            for layer in &mut layers {
                layer.values.remove(*name);
                layer.variables.remove(*name);
            }
            match value {
                Some(key) if is_key(name) => {
                    drop(tried.variables.insert((*name).into(), Secret::new(dotenv::plain(key)?)))
                }
                Some(value) => tried.set(name, name, value.as_str().into())?,
                None => {}
            }
        }
        layers.push(tried);
        Self::merged(self.home.clone(), layers, self.sources.clone())
    }

    /// Saves settings in `config.toml` and keys in the home's `.env`. If one is refused, none is saved.
    pub fn save(&self, changes: &[Change]) -> Result<(), Error> {
        self.trying(changes)?;
        changes.iter().try_for_each(|(name, value)| match is_key(name) {
            true => dotenv::save(&self.home.keys(), name, value.as_deref()),
            false => self.home.save(name, value.as_deref()),
        })
    }
}
