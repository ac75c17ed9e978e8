//! One set of caps for meters on several machines. Each keeps its own ledger, and is told what the others hold.

use std::sync::Arc;

use async_trait::async_trait;

use super::{
    Billing, Charge, MaxUsage, Meter, Reservation, SpendRow,
    ledger::{self, Account, Amount},
};
use crate::ModelError;

/// A sum that a cap is checked against: a day's, or one crab's on that day.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sum {
    pub day: String,
    pub crab: Option<String>,
}

/// The other meters that obey the same caps.
#[async_trait]
pub trait Peers: Send + Sync {
    /// Grows whenever the meter has been told of more spending.
    fn news(&self) -> u64;

    /// Makes sure that the others allow for all that `meter` has booked under `sum`. False if they hold more than
    /// the meter knew when [`Peers::news`] was `seen`.
    async fn claim(&self, meter: &Meter, sum: Sum, seen: u64) -> Result<bool, String>;

    /// After a refusal: waits for the others' running calls, and says whether they gave anything back.
    async fn make_room(&self, meter: &Meter, sum: Sum) -> bool;

    /// The others' rows of the days after `day`.
    fn rows_after(&self, day: &str) -> Vec<SpendRow>;
}

impl Meter {
    pub fn with_peers(self, peers: Arc<dyn Peers>) -> Self {
        Self { peers: Some(peers), ..self }
    }

    /// What this meter has booked, with what it was told of the others.
    pub fn booked(&self, Sum { day, crab }: &Sum) -> rusqlite::Result<Amount> {
        self.db.read(|connection| match crab {
            Some(crab) => ledger::usd_of_crab(connection, day, crab).map(Amount::of_usd),
            None => ledger::total(connection, day),
        })
    }

    /// Counts a change in what the others hold. Its row has no model, which keeps it out of the history.
    pub fn count_elsewhere(&self, Sum { day, crab }: &Sum, change: Amount) -> rusqlite::Result<()> {
        // A crab's dollars are in the day's sum already.
        let (day, granted, crab) = (day.clone(), crab.is_some(), crab.clone().unwrap_or_default());
        let account = Account { day, crab, model: String::new(), purpose: String::new(), granted };
        self.db.write(|connection| ledger::add(connection, &account, change))
    }

    /// Whether a call holds a reservation.
    pub fn is_busy(&self) -> bool {
        *self.running.borrow() > 0
    }

    /// The rows of the calls that passed this meter, on the days after `day`.
    pub fn own_rows_after(&self, day: &str) -> rusqlite::Result<Vec<SpendRow>> {
        self.db.read(|connection| ledger::rows_after(connection, day))
    }

    /// One try at a reservation. With peers, it stands only once they allow for it.
    pub(super) async fn book(
        &self,
        model: &str,
        terms: &Billing,
        charge: &Charge<'_>,
        worst: MaxUsage,
        whole: bool,
    ) -> Result<Reservation, ModelError> {
        let is_capped = terms.caps != Default::default() || terms.more_caps != Default::default();
        let Some(peers) = self.peers.as_ref().filter(|_| is_capped) else {
            return self.try_reserve(model, terms, charge, worst, whole);
        };
        let own_cap = charge.crab.filter(|_| terms.more_caps.crab.is_some()).map(|crab| Some(crab.to_owned()));
        let sums = |day: &str| {
            Vec::from_iter(own_cap.clone().into_iter().chain([None]).map(|crab| Sum { day: day.into(), crab }))
        };
        'check: loop {
            let seen = peers.news();
            let reservation = match self.try_reserve(model, terms, charge, worst, whole) {
                Err(refusal @ ModelError::Budget { .. }) if !whole => {
                    for sum in sums(&self.day()) {
                        if peers.make_room(self, sum).await {
                            continue 'check;
                        }
                    }
                    return Err(refusal);
                }
                other => other?,
            };
            for sum in sums(&reservation.account.day) {
                let claimed = peers.claim(self, sum, seen).await;
                if claimed != Ok(true) {
                    reservation.release();
                    let unshared = |why| format!("no model is called while its cost cannot be shared: {why}");
                    claimed.map_err(unshared).map_err(ModelError::Unavailable)?;
                    continue 'check;
                }
            }
            return Ok(reservation);
        }
    }
}
