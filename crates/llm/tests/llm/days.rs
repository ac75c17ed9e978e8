//! The home has one day, whatever a process's zone and the machine's clock say.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{Router, http::Uri};
use jiff::{Timestamp, tz::TimeZone};
use pagu_config::{Config, Home, Sources};
use pagu_llm::{Caps, Charge, Meter, ModelError, Models, Price, Providers, Request};
use pagu_protocol::{Clock, Message};
use pagu_store::Db;
use pagu_testkit::{MachineClock, ScriptedModel, TestHome, serve, text};

use crate::support::NOON;

const HOUR: Duration = Duration::from_secs(3_600);
const DAY: Duration = Duration::from_secs(86_400);

struct Machine {
    home: Home,
    clock: Arc<MachineClock>,
    _folder: tempfile::TempDir,
}

impl Machine {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { home: Home::open(folder.path()).unwrap(), clock: MachineClock::at(NOON), _folder: folder }
    }

    /// A new process spends half a dollar at a time, under a cap of one: how often, and when the cap lifts.
    async fn spend(&self) -> (u32, Timestamp) {
        let model = ScriptedModel::answering(|_| text("Done.").using(1, 5_000));
        model.info.lock().unwrap().price = Some(Price { output: 100.0, ..Price::default() });
        let meter = Meter::open(Db::open(&self.home.database()).unwrap(), self.clock.clone()).unwrap();
        let models = Models::new(model, meter, Caps { usd: Some(1.0), tokens: None }, self.clock.clone());
        for calls in 0..9 {
            match models.ask(&Request::new("", &[Message::user("Go.")], 5_000), &Charge::owner("task"), &|_| ()).await {
                Err(ModelError::Budget { until, .. }) => return (calls, until.unwrap()),
                reply => drop(reply.unwrap()),
            }
        }
        panic!("the cap never held")
    }

    fn ago(&self, age: Duration) -> String {
        self.home.time(&*self.clock).ago(age).to_string()
    }
}

#[tokio::test]
async fn the_zone_of_the_first_process_stays() {
    let zones = [TimeZone::get("Asia/Tokyo"), TimeZone::posix("MID-9"), Ok(TimeZone::fixed(jiff::tz::offset(9)))];
    for first in zones {
        let (machine, midnight) = (Machine::new(), "2026-12-20T15:00:00Z".parse().unwrap());
        machine.clock.set_zone(first.unwrap());
        assert_eq!(machine.spend().await, (2, midnight));
        for later in ["Etc/GMT+12", "Pacific/Kiritimati", "UTC"] {
            machine.clock.set_zone(TimeZone::get(later).unwrap());
            assert_eq!(machine.spend().await, (0, midnight), "{later}");
        }
        machine.clock.advance(3 * HOUR);
        assert_eq!(machine.spend().await.0, 2);
    }
}

#[tokio::test]
async fn setting_the_clock_renews_nothing_and_a_day_that_passes_does() {
    let machine = Machine::new();
    assert_eq!(machine.spend().await.0, 2);
    for wrong in ["2026-12-21T01:00:00Z", "2031-05-05T05:00:00Z", "2001-01-01T00:00:00Z", NOON, "2026-12-22T09:00:00Z"]
    {
        machine.clock.set(wrong);
        assert_eq!(machine.spend().await, (0, machine.clock.now() + 12 * HOUR), "{wrong}");
    }
    // A jump that has stood, as after the sleep of a virtual machine's host, is believed once the day is over.
    machine.clock.advance(12 * HOUR);
    assert_eq!(machine.spend().await, (2, "2026-12-23T00:00:00Z".parse().unwrap()));
}

#[tokio::test]
async fn where_no_provider_tells_the_time_a_night_off_renews_the_cap_and_a_wrong_start_is_paid_for() {
    let machine = Machine::new();
    machine.spend().await;
    machine.clock.restart_at("2026-12-21T08:00:00Z");
    assert_eq!(machine.spend().await.0, 2);

    machine.clock.restart_at("2036-01-01T00:00:00Z");
    assert_eq!(machine.spend().await.0, 2);
    machine.clock.set("2026-12-22T08:00:00Z");
    assert_eq!(machine.spend().await, (0, "2026-12-23T00:00:00Z".parse().unwrap()));
}

#[tokio::test]
async fn after_a_restart_the_providers_clock_decides_whether_a_day_has_passed() {
    let (machine, date) = (Machine::new(), Arc::new(Mutex::new("Sun, 20 Dec 2026 12:30:00 GMT")));
    let told = date.clone();
    let provider = serve(Router::new().fallback(async move |uri: Uri| {
        let reply = r#"data: {"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]}"#;
        let body = if uri.path().ends_with("completions") { format!("{reply}\n\n") } else { "{}".into() };
        ([("date", *told.lock().unwrap())], body)
    }));
    let settings = [("PAGU_PROVIDER", "custom"), ("PAGU_BASE_URL", &provider.url("/v1")), ("PAGU_MODEL", "gpt-4o")];
    let home = settings.iter().fold(TestHome::default(), |home, (name, value)| home.set(name, value));
    let environment = home.variables.iter().cloned().collect();
    let config = Config::load(Sources { environment, ..Sources::default() }).unwrap();
    let is_allowed = async || {
        let meter = Meter::open(Db::open(&machine.home.database()).unwrap(), machine.clock.clone()).unwrap();
        let models = Providers::new(None, meter, machine.clock.clone()).models(&config).await.unwrap();
        match models.ask(&Request::new("", &[Message::user("Go.")], 500), &Charge::owner("task"), &|_| ()).await {
            Err(ModelError::Budget { .. }) => false,
            reply => reply.map(|_| true).unwrap(),
        }
    };
    assert_eq!(machine.spend().await.0, 2);
    for wrong in ["2026-12-21T01:00:00Z", "2036-01-01T00:00:00Z", "2026-12-21T08:30:00Z"] {
        machine.clock.restart_at(wrong);
        assert!(!is_allowed().await, "{wrong}");
        assert_eq!(&machine.ago(30 * DAY)[..10], "2026-11-20");
    }

    // The clock stays 20 hours ahead, and still each real day has one allowance.
    machine.clock.advance(12 * HOUR);
    *date.lock().unwrap() = "Mon, 21 Dec 2026 00:30:00 GMT";
    assert!(is_allowed().await);
    assert_eq!(machine.spend().await.0, 2);
    machine.clock.advance(5 * HOUR);
    assert!(!is_allowed().await);

    // A provider whose clock is wrong takes back no more than was in doubt.
    machine.clock.restart_at("2026-12-22T08:00:00Z");
    *date.lock().unwrap() = "Mon, 01 Jan 2001 00:00:00 GMT";
    assert!(!is_allowed().await);
    machine.clock.restart_at("2026-12-22T09:00:00Z");
    *date.lock().unwrap() = "Tue, 22 Dec 2026 09:00:00 GMT";
    assert!(is_allowed().await);
}

#[test]
fn only_time_that_has_passed_makes_a_thing_old() {
    for by_restart in [false, true] {
        let machine = Machine::new();
        assert_eq!(machine.ago(30 * DAY), "2026-11-20T12:00:00Z");
        let wrong = "2036-01-01T00:00:00Z";
        if by_restart {
            machine.clock.restart_at(wrong)
        } else {
            machine.clock.set(wrong)
        }
        for day in 0..20 {
            assert_eq!(
                machine.ago(30 * DAY),
                ("2026-11-20T12:00:00Z".parse::<Timestamp>().unwrap() + day * DAY).to_string()
            );
            machine.clock.advance(DAY);
        }
        machine.clock.set("2027-01-09T12:00:00Z");
        assert_eq!(machine.ago(30 * DAY), "2026-12-10T12:00:00Z");
    }
}

#[test]
fn a_night_switched_off_counts_once_the_clock_has_stood_for_a_week() {
    let machine = Machine::new();
    machine.ago(DAY);
    machine.clock.restart_at("2026-12-21T00:00:00Z");
    assert_eq!(machine.ago(30 * DAY), "2026-11-20T12:00:00Z");
    machine.clock.advance(8 * DAY);
    assert_eq!(machine.ago(30 * DAY), "2026-11-29T00:00:00Z");
}
