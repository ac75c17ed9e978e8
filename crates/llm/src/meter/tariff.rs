use pagu_protocol::Usage;

use super::MaxUsage;
use crate::Price;

/// A model's prices, which may rise for a long prompt.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Tariff {
    pub base: Price,
    /// Each price holds for the whole of a call whose prompt has more than so many tokens. Shortest first.
    pub tiers: Vec<(u64, Price)>,
    /// Dollars, beside those for tokens.
    pub per_call: f64,
    pub per_search: f64,
}

impl From<Price> for Tariff {
    fn from(base: Price) -> Self {
        Self { base, ..Self::default() }
    }
}

impl Tariff {
    pub fn usd(&self, usage: &Usage) -> f64 {
        self.per_call + self.at(usage.input_tokens).usd(usage)
    }

    fn at(&self, input_tokens: u64) -> Price {
        self.tiers.iter().rfind(|(above, _)| input_tokens > *above).map_or(self.base, |(_, price)| *price)
    }

    /// The cost if nothing is found in the provider's cache and everything is written to it.
    pub fn most(&self, worst: &MaxUsage) -> f64 {
        let price = self.at(worst.input_tokens);
        let input = worst.input_tokens as f64 * price.input.max(price.cache_write).max(price.cache_read);
        self.per_call
            + f64::from(worst.searches) * self.per_search
            + (input + f64::from(worst.output_tokens) * price.output) / 1e6
    }

    /// How many output tokens `usd` buys once the prompt is paid for; negative if it does not cover the prompt.
    pub fn output_within(&self, usd: f64, worst: &MaxUsage) -> f64 {
        let left = usd.max(0.0) - self.most(&MaxUsage { output_tokens: 0, ..*worst });
        match self.at(worst.input_tokens).output {
            _ if left < 0.0 => -1.0,
            0.0 => f64::INFINITY,
            price => left * 1e6 / price,
        }
    }
}
