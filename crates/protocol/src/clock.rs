use std::time::Duration;

use async_trait::async_trait;
use jiff::{Timestamp, ZonedDateTime, tz::TimeZone};

/// Time is passed in everywhere, so that a month of life runs in a test in seconds.
#[async_trait]
pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;

    /// The owner's zone, in which days begin and end.
    fn zone(&self) -> TimeZone;

    async fn sleep(&self, duration: Duration);

    fn local(&self) -> ZonedDateTime {
        self.now().to_zoned_datetime(self.zone())
    }
}

/// The machine's own time and zone.
pub struct SystemClock;

#[async_trait]
impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn zone(&self) -> TimeZone {
        TimeZone::system()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}
