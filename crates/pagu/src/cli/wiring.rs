//! The providers, as the command uses them.

use std::sync::Arc;

use anyhow::Result;
use pagu_config::Config;
use pagu_llm::Providers;

pub fn providers(config: &Config) -> Result<Arc<Providers>> {
    let mut providers = pagu::providers(config)?;
    if let Ok(pagu) = std::env::current_exe() {
        providers = providers.with_price_helper(pagu, &["model", "listing", "--"]);
    }
    Ok(Arc::new(providers))
}
