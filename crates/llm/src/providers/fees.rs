//! Services other than models that charge for each request.

use std::sync::Arc;

use pagu_config::Config;
use pagu_protocol::{SystemClock, Usage};
use pagu_store::Db;

use super::pricing;
use crate::{
    Charge, Meter, ModelError,
    meter::{Tariff, Worst},
};

/// Makes a search that costs `usd`, if the home's dollar caps have room for it. One that fails is free.
pub async fn paid_search<T, E>(
    config: &Config,
    service: &str,
    usd: f64,
    search: impl Future<Output = Result<T, E>>,
) -> Result<Result<T, E>, ModelError> {
    if usd <= 0.0 {
        return Ok(search.await);
    }
    let meter = Db::open(&config.home.database()).and_then(|db| Meter::open(db, Arc::new(SystemClock)));
    let meter = meter.map_err(|error| ModelError::Unavailable(format!("its cost cannot be recorded: {error}")))?;
    let mut terms = pricing::terms(config, None);
    (terms.tariff, terms.caps.tokens) = (Some(Tariff { per_call: usd, ..Tariff::default() }), None);
    let charge = Charge { for_owner: false, ..Charge::owner("search") };
    let reservation = meter.reserve(service, &terms, &charge, Worst::default()).await?;
    let outcome = search.await;
    match outcome {
        Ok(_) => reservation.settle(&Usage { usd: Some(usd), ..Usage::default() }),
        Err(_) => reservation.release(),
    }
    Ok(outcome)
}

/// Tells the owner how to get a better service, once in the life of the home.
pub fn advise_owner(config: &Config, topic: &str, text: &str) {
    let meter = Db::open(&config.home.database()).and_then(|db| Meter::open(db, Arc::new(SystemClock)));
    if let Err(error) = meter.and_then(|meter| meter.advise(topic, text)) {
        tracing::debug!("advice on {topic} waits for the next time: {error}");
    }
}
