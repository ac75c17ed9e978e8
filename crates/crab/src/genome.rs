//! A crab's genome, and the traits that it always gives.

use std::{fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Error;

// The order of these lists is part of the format: a genome must give the same traits in every release.
const DOMAINS: &str = include_str!("../traits/domains.txt");
const STYLES: &str = include_str!("../traits/styles.txt");
const TEMPERAMENTS: &str = include_str!("../traits/temperaments.txt");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Genome([u8; 32]);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Traits {
    pub domains: Vec<String>,
    pub thinking_styles: Vec<String>,
    pub temperament: String,
}

impl Genome {
    pub fn random() -> Result<Self, Error> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes)
            .map_err(|error| Error::Invalid(format!("no randomness ({error}): give a genome")))?;
        Ok(Self(bytes))
    }

    /// From mashed keys, each with the time since the mashing began.
    pub fn from_keys(keys: &[(char, Duration)]) -> Self {
        let hash = keys.iter().fold(Sha256::new(), |hash, (key, at)| {
            hash.chain_update(u32::from(*key).to_be_bytes()).chain_update(at.as_nanos().to_be_bytes())
        });
        Self(hash.finalize().into())
    }

    pub fn traits(&self) -> Traits {
        Traits {
            domains: self.draw("domain", DOMAINS, 3),
            thinking_styles: self.draw("style", STYLES, 2),
            temperament: self.draw("temperament", TEMPERAMENTS, 1).concat(),
        }
    }

    /// Draws without putting back, so there is no repeat to draw again for.
    fn draw(&self, label: &str, list: &str, count: u64) -> Vec<String> {
        let mut pool: Vec<_> = list.lines().collect();
        (0..count).map(|pick| pool.remove((self.number(label, pick) % pool.len() as u64) as usize).into()).collect()
    }

    pub(crate) fn number(&self, label: &str, index: u64) -> u64 {
        let hash = Sha256::new().chain_update(self.0).chain_update(label).chain_update(index.to_be_bytes()).finalize();
        hash.iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte))
    }
}

impl FromStr for Genome {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let digits: Option<Vec<_>> = text.trim().chars().map(|digit| digit.to_digit(16)).collect();
        let digits = digits.filter(|digits| digits.len() == 64);
        let digits = digits.ok_or(Error::Invalid("a genome is exactly 64 hex digits (0-9, a-f)".into()))?;
        Ok(Self(std::array::from_fn(|byte| (digits[2 * byte] * 16 + digits[2 * byte + 1]) as u8)))
    }
}

impl fmt::Display for Genome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}

impl From<Genome> for String {
    fn from(genome: Genome) -> Self {
        genome.to_string()
    }
}

impl TryFrom<String> for Genome {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}
