//! The home's own time, on which caps renew and old things expire.
//!
//! A process may have any `TZ`, and a clock can be set to anything. So the home records its zone once, and holds the
//! clock against the machine's uptime, which nobody can set. Where uptime cannot say, as after a restart, it holds it
//! against another machine's clock.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use jiff::{
    SignedDuration, Timestamp,
    civil::Date,
    fmt::temporal::{DateTimeParser, DateTimePrinter},
    tz::TimeZone,
};
use pagu_protocol::{Clock, SystemClock, Uptime};
use serde::{Deserialize, Serialize};

use crate::{Home, read_file, write_atomically};

pub(crate) const FILE: &str = "clock.json";
/// A clock that is no further off has been corrected, and has not jumped.
const DRIFT: SignedDuration = SignedDuration::from_mins(5);
const RECORD_EVERY: SignedDuration = SignedDuration::from_hours(1);
const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);

/// One reading of the home's time.
pub struct HomeTime {
    pub now: Timestamp,
    pub zone: TimeZone,
    /// What the machine's clock says, which is `now` unless it has jumped.
    clock: Timestamp,
    gaps: Vec<Gap>,
    /// It has gone forward on the clock's word alone, and [`HomeTime::confirm_in`] has not been called since.
    pub is_unconfirmed: bool,
}

/// Time that only the clock vouches for: it jumped, or the machine was off.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Gap {
    from: Timestamp,
    to: Timestamp,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Record {
    zone: String,
    /// The zone before that, in which the day of the change runs out. Or a change to and fro would renew the caps.
    left: Option<LeftZone>,
    /// The home's time when the machine had been up for `uptime`.
    at: Timestamp,
    uptime: Option<Uptime>,
    /// Since when, in the home's time, the clock has disagreed.
    doubted: Option<Timestamp>,
    /// The last time that was sure, if the home's has since gone forward on the clock's word alone.
    sure_until: Option<Timestamp>,
    /// Oldest first.
    gaps: Vec<Gap>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct LeftZone {
    name: String,
    /// Filled in at the next reading.
    last_day: Option<Date>,
}

impl Home {
    pub fn time(&self, clock: &dyn Clock) -> HomeTime {
        HomeTime::kept_in(self.path(), clock)
    }

    /// Makes the home's zone that of this process. One that the owner has `chosen` becomes the home's.
    pub(crate) fn follow_zone(&self, chosen: Option<String>) {
        let record = Record::kept_in(self.path());
        SystemClock::keep_zone(chosen.clone().or(record.as_ref().map(|record| record.zone.clone())));
        if let Some((zone, record)) = chosen.zip(record).filter(|(zone, record)| *zone != record.zone) {
            let left = record.left.clone().or(Some(LeftZone { name: record.zone.clone(), last_day: None }));
            Record { zone, left, ..record }.keep_in(self.path());
        }
    }
}

impl HomeTime {
    /// The time of the home in `folder`.
    pub fn kept_in(folder: &Path, clock: &dyn Clock) -> Self {
        // Read before the uptime is, so that no other process's record can be from later.
        let old = Record::kept_in(folder);
        let (mut time, uptime) = (Self::of(clock), clock.uptime());
        let mut record = old.clone().unwrap_or_else(|| Record {
            zone: time.zone_name(),
            left: None,
            at: time.now,
            uptime: uptime.clone(),
            doubted: None,
            sure_until: None,
            gaps: Vec::new(),
        });
        time = time.in_zone(record.left.as_ref().map_or(&record.zone, |left| &left.name));
        if let Some(uptime) = uptime {
            record.advance(&mut time, uptime);
        }
        if record.left.take_if(|left| *left.last_day.get_or_insert(time.date()) < time.date()).is_some() {
            time = time.in_zone(&record.zone);
        }
        if old.as_ref() != Some(&record) {
            record.keep_in(folder);
        }
        Self { is_unconfirmed: record.sure_until.is_some(), ..time }
    }

    /// Holds the home's time against what another machine says, if it says anything. That can only take back time
    /// which the clock alone vouched for, so a wrong answer renews no cap.
    pub fn confirm_in(folder: &Path, clock: &dyn Clock, elsewhere: Option<Timestamp>) {
        let now = Self::kept_in(folder, clock).now;
        let Some(mut record) = Record::kept_in(folder) else { return };
        let true_time = record.sure_until.take().zip(elsewhere).map(|(sure, said)| sure.max(said));
        if let Some(at) = true_time.filter(|at| now.duration_since(*at) > DRIFT) {
            record.gaps.retain(|gap| gap.from < at);
            record.gaps.iter_mut().for_each(|gap| gap.to = gap.to.min(at));
            (record.at, record.uptime, record.doubted) = (at, clock.uptime(), Some(at));
        }
        record.keep_in(folder);
    }

    /// The clock's word, where there is no home to keep a record in.
    pub fn of(clock: &dyn Clock) -> Self {
        let now = clock.now();
        Self { now, zone: clock.zone(), clock: now, gaps: Vec::new(), is_unconfirmed: false }
    }

    /// The zone as [`HomeTime::in_zone`] reads it. One that has no name is its present offset.
    pub fn zone_name(&self) -> String {
        let name = DateTimePrinter::new().time_zone_to_string(&self.zone);
        name.unwrap_or_else(|_| self.now.to_zoned_datetime(self.zone.clone()).strftime("%:z").to_string())
    }

    pub fn in_zone(mut self, name: &str) -> Self {
        // Looking a zone up lists all that there are, which is slow.
        if self.zone.iana_name() != Some(name) {
            self.zone = DateTimeParser::new().parse_time_zone(name).unwrap_or(TimeZone::UTC);
        }
        self
    }

    pub fn date(&self) -> Date {
        self.zone.to_datetime(self.now).date()
    }

    /// How far the machine's clock is ahead of the home's time.
    pub fn jump(&self) -> SignedDuration {
        self.clock.duration_since(self.now)
    }

    /// Whatever is dated before this is surely older than `age`. Anything that deletes by age asks here.
    pub fn ago(&self, age: Duration) -> Timestamp {
        self.before(SignedDuration::try_from(age).unwrap_or(SignedDuration::MAX))
    }

    /// The same, to compare with a file's date.
    pub fn file_time_ago(&self, age: Duration) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.ago(age).as_duration().unsigned_abs()
    }

    fn before(&self, mut age: SignedDuration) -> Timestamp {
        let mut time = self.now.min(self.clock);
        for gap in self.gaps.iter().rev() {
            let since = time.duration_since(gap.to).max(SignedDuration::ZERO);
            if since >= age {
                break;
            }
            (age, time) = (age - since, time.min(gap.from));
        }
        time.checked_sub(age).unwrap_or(Timestamp::MIN).max(Timestamp::UNIX_EPOCH)
    }
}

impl Record {
    fn kept_in(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&read_file(&folder.join(FILE)).ok()?).ok()
    }

    /// On a full disk the last record stays, and the same time follows from it.
    fn keep_in(&self, folder: &Path) {
        let _ = write_atomically(&folder.join(FILE), serde_json::json!(self).to_string().as_bytes());
    }

    /// Gives `time` the home's time in place of the clock's, and notes what a later reading needs.
    fn advance(&mut self, time: &mut HomeTime, uptime: Uptime) {
        let last = self.uptime.as_ref().filter(|last| last.boot == uptime.boot);
        let elapsed = last.and_then(|last| uptime.elapsed.checked_sub(last.elapsed));
        let counted = self.at.checked_add(elapsed.unwrap_or_default()).unwrap_or(self.at);
        let (clock, jump) = (time.clock, time.clock.duration_since(counted));
        time.gaps.clone_from(&self.gaps);
        let mut doubted = None;
        if jump.abs() <= DRIFT {
            // They agree.
        } else if time.gaps.pop_if(|gap| jump.is_negative() && (gap.from..gap.to).contains(&clock)).is_some() {
            // The clock has taken its last jump back.
        } else if elapsed.is_none() && jump.is_positive() {
            // Nothing on this machine knows how long it was off.
            self.sure_until.get_or_insert(counted);
            let booted = clock.checked_sub(uptime.elapsed).unwrap_or(clock);
            time.gaps.extend((booted > counted).then_some(Gap { from: counted, to: booted }));
        } else if self.has_stood(jump, counted, &time.zone) {
            if jump.is_positive() {
                self.sure_until.get_or_insert(counted);
                time.gaps.push(Gap { from: counted, to: clock });
            }
        } else {
            (time.now, doubted) = (counted, self.doubted.or(Some(counted)));
        }

        let is_stale = elapsed.is_none() || time.now.duration_since(self.at).abs() >= RECORD_EVERY;
        if is_stale || doubted != self.doubted || time.gaps != self.gaps {
            let stands = |gap: &Gap| gap.to >= time.before(gap.to.duration_since(gap.from).max(WEEK));
            self.gaps = time.gaps.iter().copied().filter(stands).collect();
            time.gaps.clone_from(&self.gaps);
            (self.at, self.uptime, self.doubted) = (time.now, Some(uptime), doubted);
        }
    }

    /// A jump may be right: a virtual machine counts no uptime while its host sleeps. It is believed only as a day
    /// begins, when the daily cap renews anyway.
    fn has_stood(&self, jump: SignedDuration, now: Timestamp, zone: &TimeZone) -> bool {
        let wait = if jump.abs() < WEEK { SignedDuration::ZERO } else { WEEK };
        let date = |time: Timestamp| zone.to_datetime(time).date();
        self.doubted.and_then(|since| since.checked_add(wait).ok()).is_some_and(|until| date(now) > date(until))
    }
}
