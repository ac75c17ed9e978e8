//! A remote embedder or reranker, set up on its first use so that naming one costs nothing.

use std::sync::Arc;

use async_trait::async_trait;
use pagu_config::{Config, Provider};
use tokio::sync::OnceCell;

use super::{
    pricing::{listing, terms},
    vendors,
};
use crate::{Budget, Charge, Embedder, Meter, ModelError, Reranker, TextRole, remote::Retriever};

#[derive(Clone)]
pub(super) struct Lazy {
    name: String,
    provider: Provider,
    model: Option<String>,
    url: Option<String>,
    config: Arc<Config>,
    meter: Meter,
    retriever: Arc<OnceCell<Retriever>>,
    budget: Option<Budget>,
}

impl Lazy {
    pub fn new(config: &Config, provider: Provider, model: Option<&str>, url: Option<&str>, meter: Meter) -> Self {
        Self {
            name: format!("{provider}:{}", model.unwrap_or_default()),
            provider,
            model: model.map(Into::into),
            url: url.map(Into::into),
            config: Arc::new(config.clone()),
            meter,
            retriever: Arc::default(),
            budget: None,
        }
    }

    fn charge<'a>(&'a self, purpose: &'a str, for_owner: bool) -> Charge<'a> {
        Charge { purpose, for_owner, ..self.budget.as_ref().map_or(Charge::owner(purpose), Budget::charge) }
    }

    async fn retriever(&self) -> Result<&Retriever, ModelError> {
        let set_up = || async {
            let (config, provider, meter) = (&self.config, self.provider, self.meter.clone());
            let unnamed = || format!("the embedder or reranker names no model. Write it as `{provider}:MODEL`");
            let model = self.model.clone().ok_or_else(|| ModelError::Unavailable(unnamed()))?;
            let endpoint = vendors::endpoint(config, provider, self.url.as_deref(), meter.clock.clone())?;
            let terms = terms(config, listing(config, &endpoint, &model, false, meter.clock.now()).tariff);
            Ok(Retriever { endpoint, model, terms, meter })
        };
        self.retriever.get_or_try_init(set_up).await
    }
}

#[async_trait]
impl Embedder for Lazy {
    fn name(&self) -> &str {
        &self.name
    }

    async fn embed(&self, texts: &[String], role: TextRole) -> Result<Vec<Vec<f32>>, ModelError> {
        self.retriever().await?.embed(texts, role, &self.charge("embed", role == TextRole::Query)).await
    }

    fn charged_to(&self, budget: &Budget) -> Option<Arc<dyn Embedder>> {
        Some(Arc::new(Self { budget: Some(budget.clone()), ..self.clone() }))
    }
}

#[async_trait]
impl Reranker for Lazy {
    async fn rerank(&self, query: &str, documents: &[String]) -> Result<Vec<f32>, ModelError> {
        self.retriever().await?.rerank(query, documents, &self.charge("rerank", true)).await
    }

    fn charged_to(&self, budget: &Budget) -> Option<Arc<dyn Reranker>> {
        Some(Arc::new(Self { budget: Some(budget.clone()), ..self.clone() }))
    }
}
