//! The providers, as the command uses them.

use std::sync::Arc;

use anyhow::Result;
use pagu_config::Config;
use pagu_llm::Providers;

pub fn providers(config: &Config) -> Result<Arc<Providers>> {
    Ok(Arc::new(pagu::providers(config)?))
}
