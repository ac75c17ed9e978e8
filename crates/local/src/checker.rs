//! The model that judges claims, and whether one statement contradicts another.

use std::sync::Arc;

use async_trait::async_trait;
use pagu_llm::{Checker, Entailment, ModelError};
use tokio::sync::Mutex;

use crate::{
    deberta::Deberta,
    hub::{Hub, Kind},
    resident::{Limits, Resident},
    unavailable,
};

pub struct LocalChecker {
    name: String,
    hub: Arc<Hub>,
    model: Resident<Deberta>,
    /// Held by the download, which goes on when whoever began it stops waiting.
    downloading: Arc<Mutex<()>>,
}

impl LocalChecker {
    pub fn new(name: &str, hub: Arc<Hub>, limits: Limits) -> Self {
        Self { name: name.into(), hub, model: Resident::new(limits, Deberta::open), downloading: Arc::default() }
    }
}

#[async_trait]
impl Checker for LocalChecker {
    fn name(&self) -> &str {
        &self.name
    }

    async fn judge(&self, pairs: &[(String, String)]) -> Result<Vec<Entailment>, ModelError> {
        let (hub, name, turn) = (self.hub.clone(), self.name.clone(), self.downloading.clone().lock_owned().await);
        let fetched = tokio::spawn(async move { (hub.fetch(&name, Kind::Checker).await, turn).0 });
        let (path, pairs) = (fetched.await.map_err(|panic| unavailable(panic.into()))??, pairs.to_vec());
        let chances = self.model.run(path, move |model, _| model.judge(pairs)).await.map_err(unavailable)?;
        Ok(chances.into_iter().map(|[follows, contradicted]| Entailment { follows, contradicted }).collect())
    }
}
