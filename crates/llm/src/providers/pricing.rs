//! What a model costs, and so which caps hold for it.

use jiff::Timestamp;
use pagu_config::{Config, Limit, Provider};

use super::Listing;
use crate::meter::MoreCaps;
use crate::{
    Caps, Price,
    meter::{Billing, Tariff},
    remote::Endpoint,
};

const USUAL_USD_PER_DAY: f64 = 1.0;
/// About a dollar of a cheap model.
const USUAL_UNPRICED_TOKENS_PER_DAY: u64 = 2_000_000;

/// Models that run only at their makers', so a server nearby that offers one is a proxy.
const HOSTED_FAMILIES: [&str; 17] = [
    "gpt-3",
    "gpt-4",
    "gpt-5",
    "gpt-6",
    "gpt-7",
    "gpt-8",
    "gpt-9",
    "o1",
    "o3",
    "o4-",
    "claude-",
    "gemini-",
    "grok-",
    "deepseek-chat",
    "deepseek-reasoner",
    "text-embedding-3",
    "text-embedding-ada",
];

/// `relayed` is whether an Ollama passes the model on to its cloud.
pub(super) fn listing(config: &Config, endpoint: &Endpoint, model: &str, relayed: bool, now: Timestamp) -> Listing {
    let free = Listing { tariff: Some(Price::default().into()), ..Listing::default() };
    // Proxies put the maker in front, as in `bedrock/us.anthropic.claude-…`.
    let name = model.to_lowercase();
    let name = name.rsplit('/').next().and_then(|name| name.rsplit("anthropic.").next()).unwrap_or(model);
    let is_proxied = HOSTED_FAMILIES.iter().any(|family| name.starts_with(family));
    // An owner who sets a cap expects to pay, and an unknown server on this machine may be a proxy too.
    let caps = &config.models;
    let dollars = [caps.usd_per_day, caps.usd_per_week, caps.usd_per_month, caps.crab_usd_per_day];
    let is_capped = dollars.iter().any(|cap| matches!(cap, Some(Limit::At(_))))
        || matches!(caps.tokens_per_day, Some(Limit::At(_)));
    let seller = match endpoint.provider {
        Provider::Ollama if relayed => return Listing::default(),
        Provider::Ollama => return free,
        _ if endpoint.is_on_this_machine() && !is_proxied && !is_capped => return free,
        Provider::Custom => Some(endpoint.address()).filter(|_| endpoint.url.scheme() == "https"),
        provider => Some(provider.to_string()),
    };
    let sellers = seller.iter().map(|seller| (seller.as_str(), model)).chain(is_proxied.then_some(("any", name)));
    let listed = sellers.clone().map(|(seller, model)| Listing::listed(seller, model, now));
    let of_family = sellers.map(|(seller, model)| Listing::of_family(seller, model, now));
    // OpenRouter sells too many makers' models for its dearest to say anything, and reports what each call cost.
    let is_vendor = endpoint.url.scheme() == "https" && endpoint.url.host_str() != Some("openrouter.ai");
    let of_vendor = is_vendor.then(|| endpoint.address()).into_iter().map(|address| Listing::of_vendor(&address, now));
    listed.chain(of_family).chain(of_vendor).flatten().next().unwrap_or_default()
}

pub(super) fn terms(config: &Config, tariff: Option<Tariff>) -> Billing {
    let is_free = tariff.as_ref().is_some_and(|tariff| tariff.base.is_free());
    let usd = config.models.usd_per_day.map_or(Some(USUAL_USD_PER_DAY), Limit::value).filter(|_| !is_free);
    let tokens =
        config.models.tokens_per_day.map_or(tariff.is_none().then_some(USUAL_UNPRICED_TOKENS_PER_DAY), Limit::value);
    let more_caps = if is_free { MoreCaps::default() } else { MoreCaps::of(&config.models) };
    Billing {
        caps: Caps { usd, tokens },
        more_caps,
        stand_in_token_cap: config.models.tokens_per_day.is_none(),
        tariff,
    }
}
