//! Costs that another program reports. They are in the history, and count against no cap.

use jiff::Timestamp;
use pagu_protocol::Usage;

use super::{Meter, ledger};
use crate::Listing;

/// Calls that pagu did not make itself.
#[derive(Clone, Debug)]
pub struct Reported {
    /// Makes a repeat harmless.
    pub key: String,
    pub at: Timestamp,
    pub crab: Option<String>,
    pub model: String,
    /// Stands in the ledger as the purpose.
    pub source: String,
    pub usage: Usage,
}

impl Meter {
    /// Whether its key was new.
    pub fn report(&self, reported: &Reported) -> Result<bool, pagu_store::Error> {
        let day = self.this_day().time.zone.to_datetime(reported.at).date().to_string();
        Ok(self.db.write(|connection| ledger::add_reported(connection, &day, reported))?)
    }
}

impl Listing {
    /// What a call costs at the listed price, if there is one.
    pub fn usd(&self, usage: &Usage) -> Option<f64> {
        self.tariff.as_ref().map(|tariff| tariff.usd(usage))
    }
}
