use std::time::Duration;

use pagu_protocol::{Clock, Event};

use crate::{budget::costing, tank::Tank};

#[tokio::test]
async fn a_week_alone_stays_under_the_cap_answers_every_day_and_keeps_only_what_it_should() {
    let mut tank = Tank::new(costing(0.01), &[]);
    let start = tank.clock.now();
    for day in 0..7 {
        tank.live_until(start + Duration::from_secs((day * 24 + 13) * 3600)).await;
        tank.restart();
        tank.say(&format!("Good day number {day}."));
    }
    tank.live_until(start + Duration::from_secs(7 * 24 * 3600 - 1)).await;

    let ledger = tank.world.providers.meter().history(7).unwrap();
    let mut days = std::collections::BTreeMap::<_, f64>::new();
    ledger.iter().for_each(|row| *days.entry(row.day.to_string()).or_default() += row.usd.unwrap());
    assert!(days.len() == 7 && days.values().all(|usd| (0.7..=1.0).contains(usd)), "{days:?}");
    assert_eq!(tank.field("said", "text").iter().filter(|text| !text.to_string().contains('$')).count(), 7);
    assert!(tank.events("plan").len() > 40 && tank.events("reflection").len() > 60);
    assert_eq!(std::fs::read_dir(tank.crab.box_path().join("logs")).unwrap().count(), 7);

    let entries = tank.crab.journal().events_after(0, usize::MAX).unwrap();
    assert!(entries.iter().zip(1..).all(|(entry, seq)| entry.seq == seq));
    for entry in entries {
        let Event::Thought { prompt: Some(prompt), .. } = entry.event else { continue };
        let hours = tank.clock.now().duration_since(entry.at).as_hours();
        let is_kept = tank.crab.journal().prompt(prompt).unwrap().is_some();
        assert!(if is_kept { hours < 52 } else { hours >= 48 }, "{hours} hours old, kept: {is_kept}");
    }
    assert_eq!(tank.crab.digest(0).unwrap().cycles as usize, tank.events("cycle_end").len());
}

#[tokio::test]
async fn tool_output_expires_but_its_event_and_the_owners_words_stay() {
    let list = pagu_testkit::call("web_search", serde_json::json!({"query": "limpets"}));
    let tank = Tank::quiet([list, pagu_testkit::text("Found them.")]);
    tank.say("Look for limpets.");
    let mut outputs = Vec::new();
    for days in [0, 29, 2] {
        tank.clock.advance(Duration::from_secs(days * 24 * 3600));
        tank.settle().await;
        outputs.push(tank.field("tool_result", "output")[0].to_string().contains("scar"));
    }
    assert_eq!(outputs, [true, true, false]);
    assert_eq!(tank.field("message", "text"), ["Look for limpets."]);
}
