use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use jiff::{Timestamp, tz::TimeZone};
use pagu_protocol::{Clock, Uptime};

/// A UTC clock that moves only when told to, or when someone sleeps on it.
pub struct TestClock(Mutex<Timestamp>);

impl TestClock {
    pub fn at(instant: &str) -> Arc<Self> {
        Arc::new(Self(Mutex::new(instant.parse().unwrap())))
    }

    pub fn set(&self, now: Timestamp) {
        *self.0.lock().unwrap() = now;
    }

    pub fn advance(&self, duration: Duration) {
        *self.0.lock().unwrap() += duration;
    }
}

#[async_trait::async_trait]
impl Clock for TestClock {
    fn now(&self) -> Timestamp {
        *self.0.lock().unwrap()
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
