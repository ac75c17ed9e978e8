use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// What one or more model calls used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// All prompt tokens, the cached ones included.
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// All generated tokens, reasoning included.
    pub output_tokens: u64,
    /// `None` when the price is unknown, which is never the same as free.
    pub usd: Option<f64>,
    /// The provider reported no counts, so these come from the length of the text.
    pub estimated: bool,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        if *self == Self::default() {
            *self = other;
        } else if other != Self::default() {
            self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
            self.cache_read_tokens = self.cache_read_tokens.saturating_add(other.cache_read_tokens);
            self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
            self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
            self.usd = self.usd.zip(other.usd).map(|(a, b)| a + b);
            self.estimated |= other.estimated;
        }
    }
}
