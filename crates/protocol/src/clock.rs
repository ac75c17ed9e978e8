use std::{
    env, fs,
    path::PathBuf,
    process::Command,
    sync::{LazyLock, Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use jiff::{Timestamp, ZonedDateTime, fmt::temporal::DateTimeParser, tz::TimeZone};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// Time is passed in everywhere, so that a month of life runs in a test in seconds.
#[async_trait]
pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;

    /// The owner's zone.
    fn zone(&self) -> TimeZone;

    async fn sleep(&self, duration: Duration);

    /// What shows that the clock was set. A clock without it is taken at its word.
    fn uptime(&self) -> Option<Uptime> {
        None
    }

    fn local(&self) -> ZonedDateTime {
        self.now().to_zoned_datetime(self.zone())
    }
}

/// How long a machine has been on, sleep included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Uptime {
    /// Differs after every restart.
    pub boot: String,
    pub elapsed: Duration,
}

/// The machine's time, in the owner's zone.
pub struct SystemClock;

/// The name of the owner's zone, once the settings have been read.
static OWNERS_ZONE: Mutex<Option<String>> = Mutex::new(None);

impl SystemClock {
    /// Has the whole process tell the time in this zone. With none it is the machine's.
    pub fn keep_zone(name: Option<String>) {
        *OWNERS_ZONE.lock().unwrap_or_else(PoisonError::into_inner) = name;
    }
}

#[async_trait]
impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn zone(&self) -> TimeZone {
        let (machine, owners) = (linked_zone(), OWNERS_ZONE.lock().unwrap_or_else(PoisonError::into_inner));
        let other = owners.as_deref().filter(|name| machine.as_ref().and_then(TimeZone::iana_name) != Some(name));
        let other = other.and_then(|name| DateTimeParser::new().parse_time_zone(name).ok());
        other.or(machine).unwrap_or_else(TimeZone::system)
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    fn uptime(&self) -> Option<Uptime> {
        static BOOT: LazyLock<Option<String>> = LazyLock::new(boot);
        Some(Uptime { boot: BOOT.clone()?, elapsed: since_boot()? })
    }
}

fn boot() -> Option<String> {
    let id = match cfg!(target_os = "macos") {
        true => Command::new("/usr/sbin/sysctl").args(["-n", "kern.bootsessionuuid"]).output().ok()?.stdout,
        false => fs::read("/proc/sys/kernel/random/boot_id").ok()?,
    };
    Some(String::from_utf8_lossy(&id).trim().to_owned()).filter(|id| !id.is_empty())
}

/// By the clock that runs on during sleep, which `Instant` does not.
fn since_boot() -> Option<Duration> {
    #[cfg(target_os = "linux")]
    let clock = ClockId::Boottime;
    #[cfg(not(target_os = "linux"))]
    let clock = ClockId::Monotonic;
    clock_gettime(clock).try_into().ok()
}

/// The zone that `/etc/localtime` links to. jiff would first list every zone there is: a quarter of a short task's work.
fn linked_zone() -> Option<TimeZone> {
    static LAST: Mutex<Option<(PathBuf, TimeZone)>> = Mutex::new(None);
    let link = fs::read_link("/etc/localtime").ok().filter(|_| env::var_os("TZ").is_none())?;
    let mut last = LAST.lock().ok()?;
    if last.as_ref().is_none_or(|(known, _)| *known != link) {
        let name = link.to_str()?.rsplit_once("zoneinfo/")?.1;
        let zone = TimeZone::tzif(name, &fs::read("/etc/localtime").ok()?).ok()?;
        *last = Some((link, zone));
    }
    last.as_ref().map(|(_, zone)| zone.clone())
}
