use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use jiff::{Timestamp, tz::TimeZone};
use pagu_protocol::{Clock, Uptime};

/// A UTC clock that moves only when told to, or when someone sleeps on it.
pub struct TestClock {
    now: Mutex<Timestamp>,
    tick: Mutex<Duration>,
}

impl TestClock {
    pub fn at(instant: &str) -> Arc<Self> {
        Arc::new(Self { now: Mutex::new(instant.parse().unwrap()), tick: Mutex::default() })
    }

    pub fn set(&self, now: Timestamp) {
        *self.now.lock().unwrap() = now;
    }

    pub fn advance(&self, duration: Duration) {
        *self.now.lock().unwrap() += duration;
    }

    /// From now on it moves this much after each reading, as on a busy machine.
    pub fn tick(&self, tick: Duration) {
        *self.tick.lock().unwrap() = tick;
    }
}

#[async_trait::async_trait]
impl Clock for TestClock {
    fn now(&self) -> Timestamp {
        let now = *self.now.lock().unwrap();
        self.advance(*self.tick.lock().unwrap());
        now
    }

    fn zone(&self) -> TimeZone {
        TimeZone::UTC
    }

    async fn sleep(&self, duration: Duration) {
        self.advance(duration);
        tokio::task::yield_now().await;
    }
}

/// The clock of a machine, which can be set wrongly while its uptime runs on.
pub struct MachineClock(Mutex<(Timestamp, TimeZone, Uptime)>);

impl MachineClock {
    pub fn at(instant: &str) -> Arc<Self> {
        let uptime = Uptime { boot: "first".into(), elapsed: Duration::ZERO };
        Arc::new(Self(Mutex::new((instant.parse().unwrap(), TimeZone::UTC, uptime))))
    }

    /// Sets the clock, in no time.
    pub fn set(&self, instant: &str) {
        self.0.lock().unwrap().0 = instant.parse().unwrap();
    }

    pub fn set_zone(&self, zone: TimeZone) {
        self.0.lock().unwrap().1 = zone;
    }

    pub fn advance(&self, duration: Duration) {
        let (now, _, uptime) = &mut *self.0.lock().unwrap();
        *now += duration;
        uptime.elapsed += duration;
    }

    pub fn restart_at(&self, instant: &str) {
        self.set(instant);
        self.0.lock().unwrap().2 = Uptime { boot: instant.into(), elapsed: Duration::ZERO };
    }
}

#[async_trait::async_trait]
impl Clock for MachineClock {
    fn now(&self) -> Timestamp {
        self.0.lock().unwrap().0
    }

    fn zone(&self) -> TimeZone {
        self.0.lock().unwrap().1.clone()
    }

    async fn sleep(&self, duration: Duration) {
        self.advance(duration);
        tokio::task::yield_now().await;
    }

    fn uptime(&self) -> Option<Uptime> {
        Some(self.0.lock().unwrap().2.clone())
    }
}

const BEHIND: jiff::SignedDuration = jiff::SignedDuration::from_hours(48);

/// The `Date` of a server that knows the system's clock to be two days ahead.
pub fn true_date() -> String {
    jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&(Timestamp::now() - BEHIND)).unwrap()
}

/// Has a home find that the system's clock has jumped two days ahead, with or without a restart of the machine.
pub fn jump_ahead(home: &std::path::Path, restarted: bool) {
    let (at, mut uptime) = (Timestamp::now() - BEHIND, pagu_protocol::SystemClock.uptime().unwrap());
    if restarted {
        uptime.boot = "an earlier one".into();
    }
    let record = serde_json::json!({"zone": "UTC", "at": at, "uptime": uptime, "gaps": []});
    std::fs::write(home.join("clock.json"), record.to_string()).unwrap();
}
