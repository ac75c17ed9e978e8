use std::{sync::Arc, time::Duration};

use pagu_crab::Next;
use pagu_llm::{ModelError, Price};
use pagu_protocol::{Clock, State};
use pagu_testkit::{Say, ScriptedModel, text};

use crate::tank::{Tank, dutiful, novel};

const HOUR: Duration = Duration::from_secs(3600);

/// Each cycle costs `usd`, all of it in its thousand tokens of output.
pub fn costing(usd: f64) -> Arc<ScriptedModel> {
    let model = dutiful(|_, call| text(&format!("{} [importance: 4]", novel(call))).using(1_000, 1_000));
    model.info.lock().unwrap().price = Some(Price { output: usd * 1_000.0, ..Price::default() });
    model
}

#[tokio::test]
async fn the_cap_holds_across_a_restart_and_the_owner_is_told_once() {
    let mut tank = Tank::new(costing(0.30), &[("PAGU_PACE", "off"), ("PAGU_CYCLE_OUTPUT_TOKENS", "1000")]);
    for half_hour in 0..47 {
        tank.say(&novel(half_hour));
        tank.live_until(tank.clock.now() + HOUR / 2).await;
        if half_hour == 23 {
            tank.restart();
        }
    }
    assert_eq!(tank.model.requests().len(), 3);
    let rests = tank.events("resting");
    assert_eq!(rests.len(), 1, "{rests:?}");
    assert!(rests[0]["reason"].to_string().contains("cap") && rests[0]["until"] == "2027-03-02T00:00:00Z", "{rests:?}");

    tank.live_until(tank.clock.now() + HOUR).await;
    assert!(tank.told().iter().any(|told| told.contains(&novel(46))), "the messages waited for the new day");
}

#[tokio::test]
async fn free_thought_is_lively_at_first_then_lasts_the_day_and_leaves_a_fifth() {
    let tank = Tank::new(costing(0.01), &[]);
    let (start, mut cycles) = (tank.clock.now(), Vec::new());
    for minutes in [5, 6 * 60, 12 * 60, 18 * 60, 24 * 60 - 1] {
        tank.live_until(start + Duration::from_secs(minutes * 60)).await;
        cycles.push(tank.crab.status().unwrap().cycles);
    }
    assert!(cycles[0] >= 20 && cycles.windows(2).all(|pair| (10..18).contains(&(pair[1] - pair[0]))), "{cycles:?}");
    let models = tank.world.providers.models(tank.crab.config()).await.unwrap();
    let spent = models.meter().today(&models.caps()).unwrap().usd;
    assert!((0.75..=0.801).contains(&spent), "{spent}");
    assert!(tank.crab.status().unwrap().resting.is_some_and(|rest| rest.until.is_some()));

    tank.say("Still there?");
    tank.settle().await;
    assert_eq!(tank.field("cycle_start", "trigger").last().unwrap(), "message");
    assert!(!tank.field("said", "text").is_empty());
}

#[tokio::test]
async fn failures_back_off_and_are_reported_once() {
    let tank = Tank::new(ScriptedModel::answering(|_| Say::Fail(ModelError::Refused("401: bad key".into()))), &[]);
    tank.live_until(tank.clock.now() + 24 * HOUR).await;
    assert!(tank.model.requests().len() < 80);
    assert_eq!((tank.events("error").len(), tank.events("resting").len()), (1, 1));
    let status = tank.crab.status().unwrap();
    assert!(status.state == State::Resting && status.problem.unwrap().contains("bad key"));
}

#[tokio::test]
async fn a_model_on_this_machine_rests_twice_as_long_as_it_worked() {
    let clock = Arc::new(std::sync::OnceLock::<Arc<pagu_testkit::TestClock>>::new());
    let slow = clock.clone();
    let model = ScriptedModel::answering(move |_| {
        slow.wait().advance(Duration::from_secs(40));
        text("Slowly.")
    });
    model.info.lock().unwrap().on_this_machine = true;
    let tank = Tank::new(model, &[]);
    clock.get_or_init(|| tank.clock.clone());
    assert_eq!(tank.settle().await, Next::At(tank.clock.now() + Duration::from_secs(80)));
    assert!(tank.field("resting", "reason")[0].to_string().contains("cool down"));
}
