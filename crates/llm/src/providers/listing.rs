//! Prices and context windows, from the table of the `genai-prices` crate.

use std::time::{Duration, SystemTime};

use genai_prices::{Calculator, PriceRequest, UsageKey};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Price, meter::Tariff};

const SHORT_PROMPT: u64 = 1_000;
const LONGEST_PROMPT: u64 = 4_000_000;
const USUAL_SEARCH_FEE: f64 = 0.01;

/// What the price table says of one model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub(crate) tariff: Option<Tariff>,
    pub(crate) context_window: Option<u32>,
}

impl Listing {
    /// `seller` is a provider's name, the URL of a server, or `any`. A price that varies by the hour counts at
    /// its highest of the coming day.
    ///
    /// The table takes tens of milliseconds to decode, and then stays in memory for good.
    pub fn look_up(seller: &str, model: &str, now: Timestamp) -> Self {
        let now = SystemTime::UNIX_EPOCH + now.as_duration().unsigned_abs();
        let hours = (0..=24).map(|hour| now + Duration::from_secs(hour * 3_600));
        let entries = hours.map(|at| Entry { seller, model, at });
        let dearest = entries.filter_map(|entry| Some((entry.price(SHORT_PROMPT)?, entry)));
        let dearest = dearest.max_by(|(a, _), (b, _)| (a.input + a.output).total_cmp(&(b.input + b.output)));
        let Some((base, entry)) = dearest else { return Self::default() };
        // The table also gives no price for routers, whose price is that of whichever model they pick.
        let known = !base.is_free() || model.ends_with(":free");
        Self { tariff: entry.tariff(base).filter(|_| known), context_window: entry.context_window() }
    }
}

/// The table only prices whole calls, so the rates are read off made-up ones.
struct Entry<'a> {
    seller: &'a str,
    model: &'a str,
    at: SystemTime,
}

impl Entry<'_> {
    fn calculate(&self, used: &[(UsageKey, u64)]) -> Option<genai_prices::PriceCalculation> {
        let usage = used.iter().map(|(key, amount)| (key.clone(), *amount as f64)).collect();
        let request = PriceRequest::new(self.model, &usage).with_timestamp(self.at);
        let request = match self.seller {
            "any" => request,
            "gemini" => request.with_provider_id("google"),
            url if url.contains("://") => request.with_provider_api_url(url),
            name => request.with_provider_id(name),
        };
        Calculator::bundled().calculate(&request).ok()
    }

    fn price(&self, prompt: u64) -> Option<Price> {
        let rate = |usd: f64| (usd * 1e12 / prompt as f64).round() / 1e6;
        let with = |key| self.calculate(&[(UsageKey::INPUT_TOKENS, prompt), (key, prompt)]);
        let plain = with(UsageKey::OUTPUT_TOKENS)?;
        Some(Price {
            input: rate(plain.input_price),
            cache_read: rate(with(UsageKey::CACHE_READ_TOKENS)?.input_price),
            cache_write: rate(with(UsageKey::CACHE_WRITE_TOKENS)?.input_price),
            output: rate(plain.output_price),
        })
    }

    fn tariff(&self, base: Price) -> Option<Tariff> {
        let (mut tiers, mut price, mut below) = (Vec::new(), base, SHORT_PROMPT);
        while self.price(LONGEST_PROMPT)? != price && tiers.len() < 8 {
            let mut above = LONGEST_PROMPT;
            while above - below > 1 {
                let middle = below.midpoint(above);
                *(if self.price(middle)? == price { &mut below } else { &mut above }) = middle;
            }
            price = self.price(above)?;
            tiers.push((below, price));
            below = above;
        }
        let per_call = self.calculate(&[])?.total_price;
        let searched = self.calculate(&[(UsageKey::WEB_SEARCHES, 1)])?.total_price - per_call;
        Some(Tariff { base, tiers, per_call, per_search: if searched > 0.0 { searched } else { USUAL_SEARCH_FEE } })
    }

    fn context_window(&self) -> Option<u32> {
        let found = self.calculate(&[])?;
        let provider = Calculator::bundled().providers().find(|provider| provider.id() == found.provider_id)?;
        provider.models().find(|model| model.id() == found.model_id)?.context_window()?.try_into().ok()
    }
}

/// The listed tariff with the owner's prices in place of its own. A cache price that is not given is that of input.
pub(super) fn overridden(listed: Option<Tariff>, [input, output, read, write]: [Option<f64>; 4]) -> Option<Tariff> {
    if [input, output, read, write].iter().all(Option::is_none) {
        return listed;
    }
    let old = listed.as_ref().map(|listed| listed.base);
    let base = Price {
        input: input.or(old.map(|old| old.input))?,
        output: output.or(old.map(|old| old.output))?,
        cache_read: read.or(input).or(old.map(|old| old.cache_read))?,
        cache_write: write.or(input).or(old.map(|old| old.cache_write))?,
    };
    Some(Tariff { per_search: listed.map_or(USUAL_SEARCH_FEE, |listed| listed.per_search), ..base.into() })
}
