//! Hard daily caps: the worst case of a call is reserved before it, and its real usage settled after.

mod day;
mod ledger;
mod peers;
mod periods;
mod reported;
mod tariff;

use std::{path::Path, sync::Arc};

use jiff::{Timestamp, ToSpan};
use pagu_protocol::{Clock, Usage, text::dollars};
use pagu_store::Db;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::watch;

pub(crate) use self::periods::MoreCaps;
pub(crate) use self::tariff::Tariff;
use self::{day::Day, ledger::Account};
pub use self::{
    ledger::{Amount, SpendRow},
    peers::{Peers, Sum},
    periods::Period,
    reported::Reported,
};
use crate::ModelError;

/// The part of a cap that work nobody asked for may use.
const UNASKED_SHARE: f64 = 0.8;

/// An output limit is not shrunk below this, since a shorter reply would be paid for and of no use.
const LEAST_OUTPUT_TOKENS: u32 = 256;

/// Who a call is for.
#[derive(Clone, Copy)]
pub struct Charge<'a> {
    pub crab: Option<&'a str>,
    pub purpose: &'a str,
    /// Only the owner's calls may use the last fifth of a cap.
    pub for_owner: bool,
    pub allowance: Option<&'a Allowance>,
}

impl<'a> Charge<'a> {
    /// A call that the owner asked for, outside any crab.
    pub fn owner(purpose: &'a str) -> Self {
        Self { crab: None, purpose, for_owner: true, allowance: None }
    }
}

/// Dollars that the owner grants one run, outside the daily dollar cap. A token cap still holds, since it is all
/// that stops a model of unknown price. Clones share it.
#[derive(Clone, Debug)]
pub struct Allowance {
    usd: f64,
    spent: Arc<Mutex<f64>>,
}

impl Allowance {
    pub fn new(usd: f64) -> Self {
        Self { usd, spent: Arc::default() }
    }

    pub fn left(&self) -> f64 {
        (self.usd - *self.spent.lock()).max(0.0)
    }
}

/// The most that a whole home may use in a day.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Caps {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
}

/// The day so far. A call that is running, or that never finished, counts as its worst case.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Spend {
    /// Leaves out `unpriced_tokens`.
    pub usd: f64,
    pub tokens: u64,
    /// Those of `tokens` whose price is unknown.
    pub unpriced_tokens: u64,
    pub calls: u64,
    pub caps: Caps,
    pub resets_at: Timestamp,
}

/// How one model is billed and capped.
#[derive(Clone, Debug, Default)]
pub(crate) struct Billing {
    pub caps: Caps,
    pub more_caps: MoreCaps,
    /// The token cap only stands in for an unknown price, so tokens that have a price do not count towards it.
    pub stand_in_token_cap: bool,
    pub tariff: Option<Tariff>,
}

/// The most that a call can use.
#[derive(Clone, Copy, Default)]
pub(crate) struct MaxUsage {
    pub input_tokens: u64,
    pub output_tokens: u32,
    pub searches: u32,
}

/// The ledger of one home. Every process that opens the same file obeys the same caps.
#[derive(Clone)]
pub struct Meter {
    pub(crate) db: Db,
    pub(crate) clock: Arc<dyn Clock>,
    /// The folder that keeps its time.
    home: Option<Arc<Path>>,
    /// In place of that folder's.
    zone: Option<String>,
    /// How many calls of this process hold a reservation that a cap counts.
    running: watch::Sender<usize>,
    booked_here: Arc<Mutex<f64>>,
    peers: Option<Arc<dyn Peers>>,
}

impl Meter {
    pub fn open(db: Db, clock: Arc<dyn Clock>) -> Result<Self, pagu_store::Error> {
        db.migrate("meter", ledger::MIGRATIONS)?;
        let home = db.path().parent().filter(|folder| *folder != Path::new("")).map(Into::into);
        Ok(Self {
            db,
            clock,
            home,
            zone: None,
            running: watch::Sender::new(0),
            booked_here: Arc::default(),
            peers: None,
        })
    }

    /// The dollars that this process has booked, with its fees and the calls that failed.
    pub fn booked_here(&self) -> f64 {
        *self.booked_here.lock()
    }

    pub fn db(&self) -> &Db {
        &self.db
    }

    pub fn clock(&self) -> Arc<dyn Clock> {
        self.clock.clone()
    }

    /// A ledger that ends with the process.
    pub fn in_memory(clock: Arc<dyn Clock>) -> Self {
        Db::in_memory().and_then(|db| Self::open(db, clock)).expect("an empty database in memory always opens")
    }

    /// Adds what a later copy of this ledger has counted since, so that going back to a backup refunds nothing.
    pub fn catch_up_with(&self, later: &Path) -> Result<(), pagu_store::Error> {
        self.db.read(|connection| connection.execute("ATTACH ? AS other", [later.to_string_lossy()]))?;
        let caught_up = self.db.write(|connection| connection.execute_batch(ledger::CATCH_UP));
        Ok(caught_up.and(self.db.read(|connection| connection.execute_batch("DETACH other")))?)
    }

    pub fn today(&self, caps: &Caps) -> Result<Spend, pagu_store::Error> {
        let day = self.this_day();
        let total = self.db.read(|connection| ledger::total(connection, &day.name()))?;
        Ok(Spend {
            usd: total.usd(),
            tokens: total.tokens as u64,
            unpriced_tokens: total.unpriced_tokens as u64,
            calls: total.calls as u64,
            caps: *caps,
            resets_at: day.end(),
        })
    }

    /// Today and the `days - 1` before it, oldest first.
    pub fn history(&self, days: u32) -> Result<Vec<SpendRow>, pagu_store::Error> {
        let before = self.this_day().date.saturating_sub(i64::from(days.min(36_500)).days());
        let mut rows = self.own_rows_after(&before.to_string())?;
        if let Some(peers) = &self.peers {
            rows.extend(peers.rows_after(&before.to_string()));
            rows = SpendRow::summed(rows);
        }
        Ok(rows)
    }

    /// Books `worst`, with its output shrunk to what the caps leave. `payees_time` is awaited only if the day is in doubt.
    pub(crate) async fn reserve(
        &self,
        model: &str,
        terms: &Billing,
        charge: &Charge<'_>,
        worst: MaxUsage,
        payees_time: impl Future<Output = Result<Option<Timestamp>, ModelError>>,
    ) -> Result<Reservation, ModelError> {
        if terms.tariff.as_ref().is_none_or(|tariff| !tariff.base.is_free() || tariff.per_call > 0.0) {
            self.confirm_day(payees_time).await?;
        }
        let mut running = self.running.subscribe();
        loop {
            let others = *running.borrow_and_update();
            match self.book(model, terms, charge, worst, others > 0).await {
                // Running calls nearly always cost less than they reserved, so there may soon be room.
                Err(ModelError::Budget { .. }) if others > 0 || running.has_changed().unwrap_or(false) => {
                    let _ = running.changed().await;
                }
                result => return result,
            }
        }
    }

    fn try_reserve(
        &self,
        model: &str,
        terms: &Billing,
        charge: &Charge<'_>,
        worst: MaxUsage,
        whole: bool,
    ) -> Result<Reservation, ModelError> {
        let (crab, granted) = (charge.crab.unwrap_or_default().into(), charge.allowance.is_some());
        let least = if whole { worst.output_tokens } else { worst.output_tokens.min(LEAST_OUTPUT_TOKENS) };
        let booked = self.db.write(|connection| {
            let day = self.this_day();
            let account =
                Account { day: day.name(), crab, model: model.into(), purpose: charge.purpose.into(), granted };
            // Peers have been told of each sum under its day.
            if self.peers.is_none() {
                ledger::bring_back(connection, &day.latest_possible(), &account.day)?;
            }
            let overrun = ledger::overrun(connection, &account, terms.tariff.is_some())?;
            let spent =
                (ledger::total(connection, &account.day)?, day.periods(connection, terms.more_caps, charge.crab)?);
            let room = match day.room(spent, overrun, terms, charge, worst, least) {
                Ok(room) => room,
                Err(refusal) => return Ok(Err(refusal)),
            };
            let worst = MaxUsage { output_tokens: room.min(worst.output_tokens), ..worst };
            let usd = terms.tariff.as_ref().map(|tariff| tariff.most(&worst));
            let (input_tokens, output_tokens) = (worst.input_tokens, worst.output_tokens.into());
            let usage = Usage { input_tokens, output_tokens, usd, estimated: true, ..Usage::default() };
            let held = Amount::of(&usage).plus(overrun);
            ledger::add(connection, &account, held)?;
            *self.booked_here.lock() += held.usd();
            if let Some(allowance) = charge.allowance {
                *allowance.spent.lock() += held.usd();
            }
            let counts = usd != Some(0.0) || terms.caps.tokens.is_some();
            self.running.send_modify(|running| *running += usize::from(counts));
            let (meter, allowance) = (self.clone(), charge.allowance.cloned());
            let hang_up_after = counts.then_some((output_tokens + output_tokens / 2).min(room.into()));
            Ok(Ok(Reservation { meter, account, held, overrun, allowance, counts, worst, hang_up_after }))
        });
        booked.unwrap_or_else(|error: rusqlite::Error| {
            let path = self.db.path().display();
            Err(ModelError::Unavailable(format!("no model is called while {path} cannot record the cost: {error}")))
        })
    }
}

impl Day {
    /// How many output tokens every cap has room for, once the prompt is paid.
    fn room(
        &self,
        (spent, periods): (Amount, Vec<Period>),
        overrun: Amount,
        terms: &Billing,
        charge: &Charge,
        worst: MaxUsage,
        least: u32,
    ) -> Result<u32, ModelError> {
        let share = if charge.for_owner { 1.0 } else { UNASKED_SHARE };
        let kept = if charge.for_owner { "" } else { ", and the last fifth is kept for the owner" };
        let daily = |state: String, key: &str| {
            let message = format!(
                "the next call could pass the daily cap: {state}{kept}. It resets {}; `{key}` raises it",
                self.when_it_ends()
            );
            ModelError::Budget { message, until: Some(self.end()) }
        };
        let affordable = |usd: f64| match &terms.tariff {
            Some(tariff) => tariff.output_within(usd - overrun.usd(), &worst),
            None if usd > overrun.usd() => f64::INFINITY,
            None => -1.0,
        };
        // A reply squeezed below what calls have cost today would most likely be cut off, and its price wasted.
        let is_worth_trying = |usd: f64| {
            affordable(usd) >= f64::from(worst.output_tokens) || usd * spent.calls.max(1) as f64 >= spent.usd()
        };
        let mut output = f64::INFINITY;
        let mut shrink = |to: f64| {
            output = output.min(to);
            output >= f64::from(least)
        };
        for Period { key, name, cap, usd, resets_at, .. } in periods {
            if charge.allowance.is_none()
                && !(shrink(affordable(cap * share - usd)) && is_worth_trying(cap * share - usd))
            {
                let (usd, cap) = (dollars(usd), dollars(cap));
                let message = format!(
                    "the next call could pass the {name} cap: {usd} of {cap} is spent{kept}. `{key}` raises it"
                );
                return Err(ModelError::Budget { message, until: Some(resets_at) });
            }
        }
        if let Some(cap) = terms.caps.usd.filter(|_| charge.allowance.is_none())
            && !(shrink(affordable(cap * share - spent.usd())) && is_worth_trying(cap * share - spent.usd()))
        {
            return Err(daily(format!("{} of {} is spent", dollars(spent.usd()), dollars(cap)), "usd_per_day"));
        }
        let prompt = worst.input_tokens + overrun.tokens as u64;
        let used = if terms.stand_in_token_cap { spent.unpriced_tokens } else { spent.tokens };
        if let Some(cap) = terms.caps.tokens
            && !shrink(cap as f64 * share - used as f64 - prompt as f64)
        {
            let state = format!("{used} of {cap} tokens are used, its prompt may take {prompt} more");
            return Err(daily(state, "tokens_per_day"));
        }
        if let Some(allowance) = charge.allowance
            && !shrink(affordable(allowance.left()))
        {
            let (usd, left) = (dollars(allowance.usd), dollars(allowance.left()));
            let message = format!("the next call could pass this run's allowance: {left} of {usd} is left");
            return Err(ModelError::Budget { message, until: None });
        }
        Ok(output as u32)
    }
}

/// A call's worst case, in the ledger. Unless it is settled or released it stands, since a provider bills a call
/// that was abandoned midway and nobody learns for how much.
pub struct Reservation {
    meter: Meter,
    account: Account,
    held: Amount,
    /// The part of `held` that allows for what earlier calls took beyond their worst case.
    overrun: Amount,
    allowance: Option<Allowance>,
    counts: bool,
    /// With its output shrunk to what the caps leave.
    pub(crate) worst: MaxUsage,
    /// The output, by its length, at which a server that ignores its limit is left. Length only suggests a number of
    /// tokens, so it is half as much again where the caps allow. `None` for a call that is free.
    pub(crate) hang_up_after: Option<u64>,
}

impl Reservation {
    pub fn settle(self, usage: &Usage) {
        self.replace(Amount::of(usage));
    }

    /// The provider turned the call away, so nothing was billed.
    pub fn release(self) {
        self.replace(Amount::default());
    }

    fn replace(self, real: Amount) {
        let change = real.minus(self.held);
        *self.meter.booked_here.lock() += change.usd();
        if let Some(allowance) = &self.allowance {
            *allowance.spent.lock() += change.usd();
        }
        let saved = self.meter.db.write(|connection| {
            if self.counts {
                ledger::note_overrun(connection, &self.account, change.plus(self.overrun))?;
            }
            ledger::add(connection, &self.account, change)
        });
        if let Err(error) = saved {
            tracing::warn!("the ledger keeps a call's worst case, because its real cost cannot be saved: {error}");
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.meter.running.send_modify(|running| *running -= usize::from(self.counts));
    }
}
