//! The home has one day, whatever a process's zone and the machine's clock say.

use std::{sync::Arc, time::Duration};

use jiff::{Timestamp, tz::TimeZone};
use pagu_config::Home;
use pagu_llm::{Caps, Charge, Meter, ModelError, Models, Price, Request};
use pagu_protocol::{Clock, Message};
use pagu_store::Db;
use pagu_testkit::{MachineClock, ScriptedModel, text};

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
async fn a_night_switched_off_renews_the_cap_and_a_wrong_start_is_paid_for() {
    let machine = Machine::new();
    machine.spend().await;
    machine.clock.restart_at("2026-12-21T08:00:00Z");
    assert_eq!(machine.spend().await.0, 2);

    machine.clock.restart_at("2036-01-01T00:00:00Z");
    assert_eq!(machine.spend().await.0, 2);
    machine.clock.set("2026-12-22T08:00:00Z");
    assert_eq!(machine.spend().await, (0, "2026-12-23T00:00:00Z".parse().unwrap()));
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
