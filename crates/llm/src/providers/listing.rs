//! Prices and context windows, from the table of the `genai-prices` crate.

use std::time::{Duration, SystemTime};

use genai_prices::{Calculator, PriceRequest, ProviderInfo, UsageKey};
use jiff::Timestamp;

use crate::{Price, meter::Tariff};

const SHORT_PROMPT: u64 = 1_000;
const LONGEST_PROMPT: u64 = 4_000_000;
const USUAL_SEARCH_FEE: f64 = 0.01;

/// What the price table says of one model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing {
    pub(crate) tariff: Option<Tariff>,
    pub(crate) context_window: Option<u32>,
    /// The model whose tariff stands in, where the table lacks the one that was asked for.
    pub(crate) priced_as: Option<String>,
}

impl Listing {
    /// The model's own entry, or else the dearest of its family. `seller` is a provider's name, the URL of a server,
    /// or `any`.
    pub fn look_up(seller: &str, model: &str, now: Timestamp) -> Self {
        Self::listed(seller, model, now).or_else(|| Self::of_family(seller, model, now)).unwrap_or_default()
    }

    /// A price that varies by the hour counts at its highest of the coming day.
    pub(super) fn listed(seller: &str, model: &str, now: Timestamp) -> Option<Self> {
        let hours = (0..=24).map(|hour| system_time(now) + Duration::from_secs(hour * 3_600));
        let (base, entry) = dearest(hours.map(|at| Entry { seller, model, at }))?;
        // The table also gives no price for routers, whose price is that of whichever model they pick.
        let known = !base.is_free() || model.ends_with(":free");
        let tariff = entry.tariff(base).filter(|_| known);
        Some(Self { tariff, context_window: entry.context_window(), priced_as: None })
    }

    /// A family is the models whose names differ only in their numbers or, failing that, begin with the same word.
    pub(super) fn of_family(seller: &str, model: &str, now: Timestamp) -> Option<Self> {
        let (seller, own) = (find_seller(seller, model).filter(|_| !model.ends_with(":free"))?, words(model));
        Self::dearest_of(seller, now, |other| words(other) == own)
            .or_else(|| Self::dearest_of(seller, now, |other| words(other).first() == own.first()))
    }

    /// The dearest model that is sold at this address.
    pub(super) fn of_vendor(address: &str, now: Timestamp) -> Option<Self> {
        Self::dearest_of(find_seller(address, "")?, now, |_| true)
    }

    fn dearest_of(seller: ProviderInfo, now: Timestamp, is_related: impl Fn(&str) -> bool) -> Option<Self> {
        let related = seller.models().map(|model| model.id()).filter(|model| is_related(model));
        let (_, Entry { model, .. }) =
            dearest(related.map(|model| Entry { seller: seller.id(), model, at: system_time(now) }))?;
        let tariff = Self::listed(seller.id(), model, now)?.tariff.filter(|tariff| !tariff.base.is_free())?;
        Some(Self { tariff: Some(tariff), context_window: None, priced_as: Some(model.into()) })
    }
}

fn system_time(time: Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + time.as_duration().unsigned_abs()
}

fn dearest<'a>(entries: impl Iterator<Item = Entry<'a>>) -> Option<(Price, Entry<'a>)> {
    let priced = entries.filter_map(|entry| Some((entry.price(SHORT_PROMPT)?, entry)));
    priced.max_by(|(a, _), (b, _)| (a.input + a.output).total_cmp(&(b.input + b.output)))
}

/// The words of a model's name, without its maker, versions and dates.
fn words(model: &str) -> Vec<String> {
    let name = model.rsplit('/').next().unwrap_or(model).to_lowercase();
    let words = name.split(|letter: char| !letter.is_alphabetic());
    words.filter(|word| !["", "latest", "preview"].contains(word)).map(Into::into).collect()
}

fn find_seller(seller: &str, model: &str) -> Option<ProviderInfo<'static>> {
    let (id, url) = match (seller, words(model).first().map(String::as_str)) {
        ("any", Some("claude")) => (Some("anthropic"), None),
        ("any", Some("gemini")) | ("gemini", _) => (Some("google"), None),
        ("any", Some("grok")) => (Some("x-ai"), None),
        ("any", _) => (Some("openai"), None),
        (url, _) if url.contains("://") => (None, Some(url)),
        (name, _) => (Some(name), None),
    };
    Calculator::bundled().find_provider(id, url).ok()?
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
