//! The day that the ledger books under: the home's, whatever a process's zone or the machine's clock says.

use jiff::{SignedDuration, Timestamp, ToSpan, civil::Date};
use pagu_config::{Home, HomeTime};

use super::Meter;
use crate::ModelError;

pub(super) struct Day {
    pub time: HomeTime,
    pub date: Date,
}

impl Day {
    pub fn name(&self) -> String {
        self.date.to_string()
    }

    /// What the machine's clock will say when `date` begins.
    pub fn start_of(&self, date: Date) -> Timestamp {
        let start = self.time.zone.to_timestamp(date.into());
        start.and_then(|start| start.checked_add(self.time.jump())).unwrap_or(Timestamp::MAX)
    }

    pub fn end(&self) -> Timestamp {
        self.start_of(self.date.saturating_add(1.day()))
    }

    /// What is booked after this day was booked by a wrong clock. A small correction may take one back over midnight.
    pub fn latest_possible(&self) -> String {
        let soon = self.time.now.checked_add(SignedDuration::from_mins(10)).unwrap_or(self.time.now);
        self.time.zone.to_datetime(soon).date().to_string()
    }

    /// Completes "It resets …".
    pub fn when_it_ends(&self) -> String {
        let midnight = format!("at midnight ({})", self.time.zone_name());
        match self.time.jump().is_zero() {
            true => midnight,
            false => {
                let now = self.time.zone.to_datetime(self.time.now).strftime("%H:%M on %-d %B %Y");
                format!("{midnight}: this machine's clock has jumped, and by its uptime it is {now}")
            }
        }
    }
}

impl Meter {
    /// For a ledger that is kept outside `home`, and shares its day with others: `zone` is the one that they agreed on.
    pub fn on_time_of(self, home: &Home, zone: String) -> Self {
        Self { home: Some(home.path().into()), zone: Some(zone), ..self }
    }

    pub fn day(&self) -> String {
        self.this_day().name()
    }

    /// After a restart only the clock says that a new day has come, so whoever is to be paid is asked first.
    pub(super) async fn confirm_day(
        &self,
        payees_time: impl Future<Output = Result<Option<Timestamp>, ModelError>>,
    ) -> Result<(), ModelError> {
        if let Some(home) = self.home.as_ref().filter(|_| self.this_day().time.is_unconfirmed) {
            HomeTime::confirm_in(home, &*self.clock, payees_time.await?);
        }
        Ok(())
    }

    pub(crate) fn midnight(&self) -> Timestamp {
        self.this_day().end()
    }

    pub(super) fn this_day(&self) -> Day {
        let clock = &*self.clock;
        let mut time = self.home.as_ref().map_or_else(|| HomeTime::of(clock), |home| HomeTime::kept_in(home, clock));
        if let Some(zone) = &self.zone {
            time = time.in_zone(zone);
        }
        Day { date: time.date(), time }
    }
}
