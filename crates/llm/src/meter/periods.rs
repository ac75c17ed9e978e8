//! The dollar caps beside the home's daily one, and the alerts that come before any cap is reached.

use jiff::{Timestamp, ToSpan};
use pagu_config::{Limit, ModelSettings};
use rusqlite::{Connection, Result};
use serde::Serialize;

use super::{Billing, Day, Meter, UNASKED_SHARE, dollars, ledger};

/// A day is a spike at this many times the median of the days before it.
const SPIKE: f64 = 2.0;
const DAYS_COMPARED: u32 = 7;
const FEWEST_DAYS_COMPARED: usize = 3;
/// Twice a few cents is no news.
const LEAST_SPIKE_USD: f64 = 0.10;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct MoreCaps {
    pub(super) crab: Option<f64>,
    week: Option<f64>,
    month: Option<f64>,
}

impl MoreCaps {
    pub fn of(settings: &ModelSettings) -> Self {
        let [crab, week, month] = [settings.crab_usd_per_day, settings.usd_per_week, settings.usd_per_month];
        Self {
            crab: crab.and_then(Limit::value),
            week: week.and_then(Limit::value),
            month: month.and_then(Limit::value),
        }
    }
}

/// One dollar cap, and what has been spent under it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Period {
    /// The setting.
    pub key: &'static str,
    /// Completes "the … cap".
    pub name: &'static str,
    pub cap: f64,
    pub usd: f64,
    pub resets_at: Timestamp,
    /// Only one crab spends under it.
    pub is_crabs_own: bool,
}

impl Day {
    /// Weeks begin on Monday. Each sum reads at most a month of daily totals, or one crab's rows of today.
    pub fn periods(&self, connection: &Connection, caps: MoreCaps, crab: Option<&str>) -> Result<Vec<Period>> {
        let today = self.date;
        let monday = today.saturating_sub(i64::from(today.weekday().to_monday_zero_offset()).days());
        let first = today.first_of_month();
        let mut periods = Vec::new();
        for (key, name, cap, from, to) in [
            ("usd_per_week", "weekly", caps.week, monday, monday.saturating_add(1.week())),
            ("usd_per_month", "monthly", caps.month, first, first.saturating_add(1.month())),
        ] {
            let Some(cap) = cap else { continue };
            let usd = ledger::usd_since(connection, &from.to_string())?;
            periods.push(Period { key, name, cap, usd, resets_at: self.start_of(to), is_crabs_own: false });
        }
        if let Some((cap, crab)) = caps.crab.zip(crab) {
            let (usd, resets_at) = (ledger::usd_of_crab(connection, &self.name(), crab)?, self.end());
            periods.push(Period {
                key: "crab_usd_per_day",
                name: "crab's daily",
                cap,
                usd,
                resets_at,
                is_crabs_own: true,
            });
        }
        Ok(periods)
    }
}

impl Meter {
    pub(crate) fn periods(&self, caps: MoreCaps, crab: Option<&str>) -> Result<Vec<Period>> {
        self.db.read(|connection| self.this_day().periods(connection, caps, crab))
    }

    /// Adds `text` to the next alerts, unless this home has been advised on `topic` before.
    pub fn advise(&self, topic: &str, text: &str) -> Result<(), pagu_store::Error> {
        Ok(self.db.write(|connection| ledger::add_advice(connection, topic, text))?)
    }

    /// Each is handed out once in its period, whichever process asks.
    pub(crate) fn alerts(&self, terms: &Billing, crab: Option<&str>) -> Result<Vec<String>> {
        self.db.read(|connection| {
            let day = self.this_day();
            let today = ledger::total(connection, &day.name())?;
            // A period is known by its end in the home's time, which no clock changes.
            let known_as = |end: Timestamp| end.checked_sub(day.time.jump()).unwrap_or(end);
            let midnight = known_as(day.end());
            let daily = |cap| {
                let (key, name, usd) = ("usd_per_day", "daily", today.usd());
                Period { key, name, cap, usd, resets_at: day.end(), is_crabs_own: false }
            };
            let mut alerts = Vec::new();
            for period in day.periods(connection, terms.more_caps, crab)?.into_iter().chain(terms.caps.usd.map(daily)) {
                let Period { key, name, cap, usd, resets_at, is_crabs_own } = period;
                if usd > 0.0 && usd >= UNASKED_SHARE * cap {
                    let text = format!("{} of the {name} cap of {} is spent (`{key}`).", dollars(usd), dollars(cap));
                    alerts.push((
                        format!("{key} {} {}", known_as(resets_at), crab.filter(|_| is_crabs_own).unwrap_or_default()),
                        text,
                    ));
                }
            }
            let tokens = if terms.stand_in_token_cap { today.unpriced_tokens } else { today.tokens };
            if let Some(cap) =
                terms.caps.tokens.filter(|cap| tokens > 0 && tokens as f64 >= UNASKED_SHARE * *cap as f64)
            {
                let text = format!("{tokens} of the daily cap of {cap} tokens are used (`tokens_per_day`).");
                alerts.push((format!("tokens_per_day {midnight}"), text));
            }
            if today.usd() >= LEAST_SPIKE_USD {
                let mut days = ledger::usd_of_days_before(connection, &day.name(), DAYS_COMPARED)?;
                days.sort_by(f64::total_cmp);
                let median = days.get(days.len() / 2).filter(|_| days.len() >= FEWEST_DAYS_COMPARED);
                if let Some(median) = median.filter(|median| today.usd() > SPIKE * **median) {
                    let (today, usual) = (dollars(today.usd()), dollars(*median));
                    let text =
                        format!("Today has cost {today}, over twice the usual {usual}. `pagu cost` shows on what.");
                    alerts.push((format!("spike {midnight}"), text));
                }
            }
            let fresh =
                alerts.into_iter().map(|(key, text)| Ok(ledger::is_first_alert(connection, &key)?.then_some(text)));
            fresh.filter_map(Result::transpose).chain(ledger::take_advice(connection)?.into_iter().map(Ok)).collect()
        })
    }
}
