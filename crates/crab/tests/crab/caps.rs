use std::time::Duration;

use pagu_protocol::Clock;

use crate::{
    budget::costing,
    tank::{Tank, novel},
};

const DAY: Duration = Duration::from_secs(24 * 3600);

/// Each message costs ten cents, and leads to nothing more.
fn asked(variables: &[(&str, &str)]) -> Tank {
    let quiet = [
        ("PAGU_PACE", "off"),
        ("PAGU_CYCLE_OUTPUT_TOKENS", "1000"),
        ("PAGU_REFLECT_AT", "9999"),
        ("PAGU_PLAN_EVERY", "9999"),
    ];
    Tank::new(costing(0.1), &[&quiet, variables].concat())
}

async fn ask(tank: &Tank, times: u64) {
    for number in 0..times {
        tank.say(&novel(number));
        tank.settle().await;
    }
}

fn alerts(tank: &Tank) -> Vec<String> {
    let said = tank.field("said", "text").into_iter().map(|text| text.as_str().unwrap().to_owned());
    said.filter(|text| text.contains('$')).collect()
}

#[tokio::test]
async fn each_cap_stops_calls_until_its_own_period_ends_and_warns_once() {
    for (key, name, until) in [
        ("PAGU_CRAB_USD_PER_DAY", "crab's daily", "2027-03-04T00:00:00Z"),
        ("PAGU_USD_PER_WEEK", "weekly", "2027-03-08T00:00:00Z"),
        ("PAGU_USD_PER_MONTH", "monthly", "2027-04-01T00:00:00Z"),
    ] {
        let mut tank = asked(&[(key, "0.61")]);
        tank.clock.advance(2 * DAY);
        ask(&tank, 5).await;
        tank.restart();
        ask(&tank, 3).await;
        assert_eq!(tank.told().len(), 6, "{key}");
        assert_eq!(
            alerts(&tank),
            [format!("$0.50 of the {name} cap of $0.61 is spent (`{}`).", key[5..].to_lowercase())]
        );
        assert_eq!(tank.field("resting", "until"), [until]);
        tank.live_until(until.parse::<jiff::Timestamp>().unwrap() + DAY).await;
        assert_eq!(tank.told().len(), 8, "the messages waited for {until}");
    }
}

#[tokio::test]
async fn free_thought_makes_a_weekly_cap_last_the_week() {
    let tank = Tank::new(costing(0.01), &[("PAGU_USD_PER_WEEK", "2")]);
    tank.live_until(tank.clock.now() + 7 * DAY - Duration::from_secs(1)).await;
    let rows = tank.world.providers.meter().history(7).unwrap();
    assert!(rows.iter().map(|row| row.usd.unwrap()).sum::<f64>() <= 1.601);
    assert!(rows.iter().any(|row| row.day == "2027-03-07" && row.purpose == "think"), "{rows:?}");
}

#[tokio::test]
async fn a_day_of_over_twice_the_median_is_reported_once() {
    let tank = asked(&[]);
    for times in [1, 5, 1, 2] {
        ask(&tank, times).await;
        tank.clock.advance(DAY);
    }
    assert!(alerts(&tank).is_empty(), "fewer than three days say nothing, and twice is not over twice");
    ask(&tank, 7).await;
    assert_eq!(alerts(&tank), ["Today has cost $0.50, over twice the usual $0.20. `pagu cost` shows on what."]);
}
