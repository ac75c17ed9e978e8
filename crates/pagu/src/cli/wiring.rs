//! Plugging the ledger and the in-process engine into the providers.

use std::sync::Arc;

use anyhow::Result;
use pagu_config::Config;
use pagu_llm::{LocalModels, Meter, Providers};
use pagu_protocol::SystemClock;
use pagu_store::Db;

pub fn providers(config: &Config) -> Result<Arc<Providers>> {
    let clock = Arc::new(SystemClock);
    let meter = Meter::open(Db::open(&config.home.database())?, clock.clone())?;
    let mut providers = Providers::new(local_models(config), meter, clock);
    if let Ok(pagu) = std::env::current_exe() {
        providers = providers.with_price_helper(pagu, &["model", "listing", "--"]);
    }
    Ok(Arc::new(providers))
}

#[cfg(feature = "local")]
fn local_models(config: &Config) -> Option<Arc<dyn LocalModels>> {
    Some(Arc::new(pagu_local::Engine::new(config)))
}

#[cfg(not(feature = "local"))]
fn local_models(_config: &Config) -> Option<Arc<dyn LocalModels>> {
    None
}
