//! Building a chain of models from settings.

use std::sync::Arc;

use async_trait::async_trait;
use pagu_config::{Config, Provider};

use super::{
    Providers, listing,
    pricing::{self, terms},
    probe::{self, Abilities},
    vendors::{self, Vendor},
};
use crate::{
    Model, ModelError, ModelInfo, Models, OnText, Price, Reply, Request, Turns,
    client::Retrying,
    meter::Billing,
    remote::{Endpoint, Quirks, Remote},
};

/// A server with a smaller window says so by refusing a request, which is then compacted.
const USUAL_CONTEXT_WINDOW: u32 = 128_000;
const USUAL_PARALLEL_CALLS: usize = 16;
const LEAST_CONTEXT_WINDOW: u32 = 256;

pub(super) struct Assembly<'a> {
    pub providers: &'a Providers,
    pub config: &'a Config,
    /// Some server could not be asked about its model, so the chain should soon be built again.
    pub provisional: bool,
}

impl Assembly<'_> {
    pub async fn models(
        &mut self,
        provider: Provider,
        model: Option<&str>,
        is_main: bool,
    ) -> Result<Models, ModelError> {
        let config = self.config;
        check(config)?;
        let mut wanted = vec![(provider, model)];
        for spec in config.models.fallback.iter().chain(&config.models.chore_model) {
            let (other, model) = vendors::split(spec);
            wanted.push((other.unwrap_or(provider), model));
        }
        let (mut chain, mut errors) = (Vec::new(), Vec::new());
        for (at, (provider, model)) in wanted.into_iter().enumerate() {
            chain.push(self.link(provider, model, is_main && at == 0).await.unwrap_or_else(|error| {
                errors.push((at, error.clone()));
                Missing::link(provider, model, error)
            }));
        }
        // `none` means no model at all, whatever the fallbacks are.
        if provider == Provider::None
            || (0..=config.models.fallback.len()).all(|at| errors.get(at).is_some_and(|(failed, _)| *failed == at))
        {
            return Err(errors.swap_remove(0).1);
        }
        self.provisional |= !errors.is_empty();
        // The owner hears of the main model's trouble when another answers for it.
        let others = errors.iter().filter(|(at, _)| *at > 0);
        let notices =
            Vec::from_iter(others.map(|(at, error)| format!("{} cannot be used: {error}", chain[*at].label())));
        let chore = chain.pop_if(|_| config.models.chore_model.is_some());
        let models = Models::of(chain, chore, self.providers.meter().clone(), self.providers.clock.clone());
        notices.into_iter().for_each(|notice| models.notify(notice));
        Ok(models)
    }

    /// The window, size and prices that the owner set describe only the main model.
    async fn link(&mut self, provider: Provider, model: Option<&str>, is_main: bool) -> Result<Retrying, ModelError> {
        let config = self.config;
        let (window, small) =
            if is_main { (config.models.context_window, config.models.small_model) } else { (None, None) };
        let endpoint = match provider {
            Provider::None => return Err(unavailable("no model is set. Choose one with `pagu model set`")),
            Provider::Local => {
                let model = self.providers.local()?.model(model, window);
                if is_main {
                    model.settle().await;
                }
                let terms = terms(config, Some(model.info().price.unwrap_or_default().into()));
                let mut link = Retrying::new(Arc::new(Resized(model, small)), terms);
                link.turns = Some(self.turns(provider, String::new()));
                return Ok(link);
            }
            _ => vendors::endpoint(config, provider, None, self.providers.clock.clone())?,
        };
        let name = match model {
            Some(name) => name.into(),
            None => default_model(&endpoint).await?,
        };
        let abilities = self.abilities(&endpoint, &name).await?;
        let listing = pricing::listing(config, &endpoint, &name, abilities.relayed, self.providers.clock.now());
        let tariff = listing::overridden(listing.tariff, if is_main { prices(config) } else { [None; 4] });

        let priced_as = listing.priced_as.filter(|_| !is_main || config.models.price_input.is_none());
        let small = small.unwrap_or(abilities.is_small(&name));
        let mut quirks = Quirks::of(&name);
        quirks.blind = abilities.vision.map_or(quirks.blind, |vision| !vision);
        quirks.prompted_tools = abilities.tools == Some(false) || small && abilities.constrains;
        if provider == Provider::Ollama {
            quirks.reasons = abilities.thinking;
            quirks.thinks &= abilities.thinking;
        }
        let window = window.or(abilities.context_window).or(listing.context_window);
        let price = tariff.as_ref().map(|tariff| tariff.base);
        let is_paid = abilities.relayed || price.is_some_and(|price| !price.is_free());
        let info = ModelInfo {
            price,
            on_this_machine: endpoint.is_on_this_machine() && !is_paid,
            small,
            ..ModelInfo::new(&provider.to_string(), &name, window.unwrap_or(USUAL_CONTEXT_WINDOW))
        };
        let hosted_searches =
            Some(config.models.hosted_searches).filter(|most| *most > 0 && provider == Provider::OpenAi);
        let reasoning_effort = config.models.reasoning_effort.as_ref().filter(|_| is_main).map(|it| it.to_lowercase());
        let terms = terms(config, tariff.clone());
        let turns = Some(self.turns(provider, endpoint.address()));
        let remote = Remote {
            endpoint,
            info,
            quirks: quirks.into(),
            refused_schemas: Default::default(),
            reasoning_effort,
            hosted_searches,
            tariff,
        };
        let thinking_room = remote.thinking_room();
        let mut link = Retrying::new(Arc::new(remote), terms);
        (link.hosted_searches, link.turns) = (hosted_searches.unwrap_or(0), turns);
        (link.thinking_room, link.priced_as) = (thinking_room, priced_as);
        Ok(link)
    }

    fn turns(&self, provider: Provider, address: String) -> Arc<Turns> {
        // These two serve one request at a time, and their own queues know nothing of owners.
        let usual = if matches!(provider, Provider::Local | Provider::Ollama) { 1 } else { USUAL_PARALLEL_CALLS };
        let places = self.config.models.parallel_calls.map_or(usual, Into::into);
        self.providers.turns.lock().entry((address, places)).or_insert_with(|| Turns::new(places).into()).clone()
    }

    async fn abilities(&mut self, endpoint: &Endpoint, model: &str) -> Result<Abilities, ModelError> {
        match endpoint.provider {
            Provider::Ollama => probe::ollama(endpoint, model).await,
            Provider::Custom if endpoint.url.scheme() == "http" => {
                let abilities = probe::custom(endpoint, model).await;
                self.provisional |= abilities.is_err();
                Ok(abilities.unwrap_or_default())
            }
            _ => Ok(Abilities::default()),
        }
    }
}

async fn default_model(endpoint: &Endpoint) -> Result<String, ModelError> {
    match Vendor::of(endpoint.provider) {
        Some(vendor) => Ok(vendor.model.into()),
        None if endpoint.provider == Provider::Ollama => probe::ollama_default(endpoint).await,
        None => probe::custom_default(endpoint).await,
    }
}

fn prices(config: &Config) -> [Option<f64>; 4] {
    [
        config.models.price_input,
        config.models.price_output,
        config.models.price_cache_read,
        config.models.price_cache_write,
    ]
}

fn check(config: &Config) -> Result<(), ModelError> {
    if prices(config).into_iter().flatten().any(|price| price < 0.0) {
        return Err(unavailable("a `price_` setting is negative. Give US dollars for a million tokens, or 0"));
    }
    if config.models.price_input.is_some() != config.models.price_output.is_some() {
        return Err(unavailable("`price_input` and `price_output` go together. Set both, or neither"));
    }
    if config.models.context_window.is_some_and(|window| window < LEAST_CONTEXT_WINDOW) {
        return Err(unavailable("`context_window` is under 256. Give it in tokens, such as 32768"));
    }
    Ok(())
}

fn unavailable(why: &str) -> ModelError {
    ModelError::Unavailable(why.into())
}

/// Holds the place in a chain of a model that could not be set up.
struct Missing(ModelInfo, ModelError);

impl Missing {
    fn link(provider: Provider, model: Option<&str>, error: ModelError) -> Retrying {
        let info = ModelInfo::new(&provider.to_string(), model.unwrap_or("default"), USUAL_CONTEXT_WINDOW);
        let link = Retrying::new(Arc::new(Self(info, error.clone())), Billing::default());
        link.cool(jiff::Timestamp::MAX, &error);
        link
    }
}

#[async_trait]
impl Model for Missing {
    fn info(&self) -> ModelInfo {
        ModelInfo { price: Some(Price::default()), ..self.0.clone() }
    }

    async fn complete(&self, _: &Request<'_>, _: OnText<'_>) -> Result<Reply, ModelError> {
        Err(self.1.clone())
    }
}

/// A model with the owner's word on whether it is small.
struct Resized(Arc<dyn Model>, Option<bool>);

#[async_trait]
impl Model for Resized {
    fn info(&self) -> ModelInfo {
        let info = self.0.info();
        ModelInfo { small: self.1.unwrap_or(info.small), ..info }
    }

    async fn complete(&self, request: &Request<'_>, on_text: OnText<'_>) -> Result<Reply, ModelError> {
        self.0.complete(request, on_text).await
    }
}
