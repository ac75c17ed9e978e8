//! Services other than models that charge for each request.

use std::{io, sync::Arc};

use pagu_config::Config;
use pagu_protocol::{SystemClock, Usage};
use pagu_store::Db;
use reqwest::RequestBuilder;

use super::pricing;
use crate::{
    Charge, Meter, ModelError,
    meter::{MaxUsage, Reservation, Tariff},
    remote::date_by,
};

pub struct Fee<'a> {
    pub service: &'a str,
    pub usd: f64,
    /// A request to the service that costs nothing, for when its clock must say which day it is.
    pub free_request: RequestBuilder,
}

/// Sets a fee aside, if the payer's dollar caps have room for it.
pub async fn reserve_fee(config: &Config, fee: Fee<'_>, payer: &Charge<'_>) -> Result<Reservation, ModelError> {
    let Fee { service, usd, free_request } = fee;
    let meter = Db::open(&config.home.database()).and_then(|db| Meter::open(db, Arc::new(SystemClock)));
    let meter = meter.map_err(|error| ModelError::Unavailable(format!("its cost cannot be recorded: {error}")))?;
    let mut terms = pricing::terms(config, None);
    (terms.tariff, terms.caps.tokens) = (Some(Tariff { per_call: usd, ..Tariff::default() }), None);
    let unreached = |error| ModelError::Unavailable(format!("{service} could not be asked for the time: {error}"));
    let its_time = async { date_by(free_request).await.map_err(unreached) };
    meter.reserve(service, &terms, payer, MaxUsage::default(), its_time).await
}

/// Makes a search, if the payer's dollar caps have room for its fee. One that is refused is free.
pub async fn paid_search<T>(
    config: &Config,
    fee: Fee<'_>,
    payer: &Charge<'_>,
    search: impl Future<Output = io::Result<T>>,
) -> Result<io::Result<T>, ModelError> {
    let usd = fee.usd;
    if usd <= 0.0 {
        return Ok(search.await);
    }
    let reservation = reserve_fee(config, fee, &Charge { purpose: "search", ..*payer }).await?;
    let outcome = search.await;
    match &outcome {
        Ok(_) => reservation.settle(&Usage { usd: Some(usd), ..Usage::default() }),
        Err(error) if error.kind() == io::ErrorKind::TimedOut => {}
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
