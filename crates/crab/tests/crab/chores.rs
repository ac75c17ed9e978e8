use pagu_testkit::{ScriptedModel, text};
use serde_json::json;

use crate::tank::{Tank, dutiful, musing, novel};

#[tokio::test]
async fn reflection_comes_at_fifty_across_a_restart_cites_its_sources_and_deepens() {
    let mut tank = Tank::new(musing(10), &[("PAGU_PLAN_EVERY", "100")]);
    tank.live_cycles(4).await;
    assert!(tank.events("reflection").is_empty());
    tank.restart();
    tank.live_cycles(5).await;
    let thoughts = tank.field("thought", "memory");
    assert_eq!(tank.field("reflection", "sources"), [json!(thoughts[..2]), json!(thoughts)]);

    tank.live_cycles(15).await;
    assert_eq!(tank.field("reflection", "depth"), [1, 1, 1, 2, 2, 3]);
}

#[tokio::test]
async fn a_reflection_in_prose_gives_one_insight_a_line() {
    let replies = ["Crabs molt. [importance: 5]", "Insights:\n- Growth needs risk.\n\n- Shells are borrowed."];
    let tank = Tank::new(ScriptedModel::new(replies.map(text)), &[("PAGU_REFLECT_AT", "5")]);
    tank.settle().await;
    assert_eq!(tank.field("reflection", "text"), ["Growth needs risk.", "Shells are borrowed."]);
}

#[tokio::test]
async fn every_tenth_cycle_plans_and_logs_and_keeps_the_owners_sections() {
    let mut tank = Tank::new(musing(1), &[]);
    tank.put("projects.md", "\u{feff}# **current focus**\r\nOld\r\n\r\n# From me\r\nKeep this.\r\n");
    tank.live_cycles(6).await;
    tank.restart();
    tank.live_cycles(10).await;
    assert!(tank.events("plan").is_empty(), "the dropped file restarted the count");
    tank.live_cycles(21).await;

    let plan = "# Current Focus\nMap the limpets\n\n# Active Projects\n- Limpet map\n\n# Ideas Backlog\n\n\
                # Recently Completed\n\n# From me\nKeep this.\n";
    assert_eq!(tank.read("projects.md"), plan);
    assert_eq!(tank.read("logs/2027-03-01.md"), "## 00:00\nLooked at rocks.\n\n## 00:01\nLooked at rocks.\n");
    assert_eq!((tank.events("plan").len(), tank.events("file_dropped").len()), (2, 1));
}

#[tokio::test]
async fn the_end_of_a_project_brings_a_plan_at_once() {
    let model = dutiful(|_, call| text(&format!("{} {}", novel(call), if call >= 3 { "[Project done]" } else { "" })));
    let tank = Tank::new(model, &[]);
    tank.live_cycles(4).await;
    assert!(tank.told()[3].contains("time to plan"));
    assert_eq!((tank.events("plan").len(), tank.field("thought", "text")[2].clone()), (1, json!(novel(3))));
}

#[tokio::test]
async fn a_bad_plan_changes_nothing_and_is_not_tried_every_cycle() {
    for bad in [text(r#"{"focus": "Half a tho"#).cut_off(), text("I would rather not.")] {
        let mut calls = 0;
        let model = ScriptedModel::answering(move |request| {
            calls += 1;
            if request["answer_schema"].is_null() {
                text(&format!("{} [importance: 1]", novel(calls)))
            } else {
                bad.clone()
            }
        });
        let tank = Tank::new(model, &[]);
        tank.put("projects.md", "# Current Focus\nMine\n");
        tank.live_cycles(15).await;
        assert_eq!((tank.read("projects.md").as_str(), tank.model.requests().len()), ("# Current Focus\nMine\n", 16));
    }
}
