//! What a model costs, and so which caps hold for it.

use std::{path::PathBuf, process::Stdio};

use pagu_config::{Config, Limit, Provider};
use rusqlite::OptionalExtension;

use super::Listing;
use crate::meter::MoreCaps;
use crate::{
    Caps, Meter, Price,
    meter::{Tariff, Terms},
    remote::Endpoint,
};

const USUAL_USD_PER_DAY: f64 = 1.0;
/// About a dollar of a cheap model.
const USUAL_UNPRICED_TOKENS_PER_DAY: u64 = 2_000_000;

/// Models that run only at their makers', so a server nearby that offers one is a proxy.
const HOSTED_FAMILIES: [&str; 9] = ["gpt-3", "gpt-4", "gpt-5", "gpt-6", "o1", "o3", "o4-", "claude-", "gemini-"];

#[derive(Clone)]
pub(super) struct Pricing {
    pub meter: Meter,
    /// A program and its first arguments.
    pub helper: Option<(PathBuf, Vec<String>)>,
}

impl Pricing {
    /// `relayed` is whether an Ollama passes the model on to its cloud.
    pub async fn listing(&self, config: &Config, endpoint: &Endpoint, model: &str, relayed: bool) -> Listing {
        let free = Listing { tariff: Some(Price::default().into()), context_window: None };
        let name = model.rsplit('/').next().unwrap_or(model);
        let is_proxied = HOSTED_FAMILIES.iter().any(|family| name.starts_with(family));
        let caps_dollars = matches!(config.models.usd_per_day, Some(Limit::At(_)));
        // An owner who sets a cap expects to pay, and an unknown server on this machine may be a proxy too.
        let is_capped = caps_dollars || matches!(config.models.tokens_per_day, Some(Limit::At(_)));
        match endpoint.provider {
            Provider::Ollama if relayed => Listing::default(),
            Provider::Ollama => free,
            _ if endpoint.is_on_this_machine() && !is_proxied && !is_capped => free,
            Provider::Custom if endpoint.url.scheme() == "http" => match is_proxied && caps_dollars {
                true => self.look_up("any", name).await,
                false => Listing::default(),
            },
            Provider::Custom => match self.look_up(&endpoint.address(), model).await {
                Listing { tariff: None, .. } if is_proxied => self.look_up("any", name).await,
                listing => listing,
            },
            provider => self.look_up(&provider.to_string(), model).await,
        }
    }

    /// The table is read at most once a day for a model, whatever the number of processes.
    async fn look_up(&self, seller: &str, model: &str) -> Listing {
        let (key, day) = (format!("{seller} {model}"), self.meter.day());
        let kept = self.meter.db.read(|connection| {
            let select = "SELECT listing FROM listings WHERE model = ? AND day = ?";
            connection.query_row(select, [&key, &day], |row| row.get::<_, String>(0)).optional()
        });
        if let Some(listing) = kept.ok().flatten().and_then(|kept| serde_json::from_str(&kept).ok()) {
            return listing;
        }
        let listing = match self.ask_helper(seller, model).await {
            Some(listing) => listing,
            None => Listing::look_up(seller, model, self.meter.clock.now()),
        };
        let row = (key, day, serde_json::json!(listing).to_string());
        // Without the copy, the next process only has to look it up again.
        let _ = self.meter.db.write(|connection| connection.execute("REPLACE INTO listings VALUES (?, ?, ?)", row));
        listing
    }

    async fn ask_helper(&self, seller: &str, model: &str) -> Option<Listing> {
        let (program, arguments) = self.helper.as_ref()?;
        let mut command = tokio::process::Command::new(program);
        command.args(arguments).args([seller, model]).stdin(Stdio::null()).kill_on_drop(true);
        serde_json::from_slice(&command.output().await.ok()?.stdout).ok()
    }
}

pub(super) fn terms(config: &Config, tariff: Option<Tariff>) -> Terms {
    let is_free = tariff.as_ref().is_some_and(|tariff| tariff.base.is_free());
    let usd = config.models.usd_per_day.map_or(Some(USUAL_USD_PER_DAY), Limit::value).filter(|_| !is_free);
    let tokens =
        config.models.tokens_per_day.map_or(tariff.is_none().then_some(USUAL_UNPRICED_TOKENS_PER_DAY), Limit::value);
    let more_caps = if is_free { MoreCaps::default() } else { MoreCaps::of(&config.models) };
    Terms { caps: Caps { usd, tokens }, more_caps, stand_in_token_cap: config.models.tokens_per_day.is_none(), tariff }
}
