use std::{collections::BTreeSet, time::Duration};

use pagu_crab::Next;
use pagu_protocol::{Clock, Image, Input, Location};
use pagu_testkit::{ScriptedModel, call, text};
use serde_json::{Value, json};

use crate::tank::{Tank, dutiful, musing, novel};

#[tokio::test]
async fn a_cycle_without_tools_is_one_call_that_carries_its_importance() {
    for (reply, thought, importance) in [
        ("Limpets go home. [importance: 8]", "Limpets go home.", 8),
        ("Limpets go home.\n**Importance:** 9/10", "Limpets go home.", 9),
        ("Limpets go home. Importance: 99", "Limpets go home.", 10),
        ("Limpets go home.", "Limpets go home.", 3),
        ("The importance of 2 shells.", "The importance of 2 shells.", 4),
    ] {
        let tank = Tank::new(ScriptedModel::new([text(reply)]), &[]);
        assert_eq!(tank.settle().await, Next::At(tank.clock.now() + Duration::from_secs(5)));
        assert_eq!(tank.model.requests().len(), 1);
        let memory = tank.crab.vault().recent(1).unwrap().remove(0);
        assert_eq!((memory.content.as_str(), memory.importance), (thought, importance));
        let prompt = tank.field("thought", "prompt")[0].as_u64().unwrap();
        assert_eq!(
            tank.crab.journal().prompt(prompt).unwrap().unwrap()["messages"],
            tank.model.requests()[0]["messages"]
        );
    }
}

#[tokio::test]
async fn the_start_of_the_prompt_never_changes_and_a_first_request_stays_small() {
    let long = |call| (0..30).map(|part| novel(call * 100 + part)).collect::<Vec<_>>().join(" limpets ");
    let mut tank = Tank::new(dutiful(move |_, call| text(&format!("{} [importance: 6]", long(call)))), &[]);
    (0..60).for_each(|number| tank.put(&format!("research/a-rather-long-file-name-{number}.md"), "x"));
    tank.put("projects.md", format!("# Current Focus\n{}\n# Ideas Backlog\n{}", long(1), long(2)));
    tank.live_cycles(25).await;
    tank.put("projects.md", format!("# Current Focus\n{}\n# Ideas Backlog\n{}", long(3), long(4)));
    tank.restart();
    tank.live_cycles(28).await;

    let requests = tank.model.requests();
    let cycles: Vec<_> = requests.iter().filter(|request| request["tools"] != json!([])).collect();
    let starts: BTreeSet<_> = cycles.iter().map(|it| format!("{}{}", it["system"], it["tools"])).collect();
    assert_eq!((cycles.len(), starts.len()), (28, 1));
    // What the owner hands over comes on top.
    for request in cycles.iter().filter(|request| !request.to_string().contains("Your owner has put")) {
        let bytes = request.to_string().len();
        assert!(bytes < 7_600, "{bytes} bytes may be 2,000 tokens: {request}");
    }
}

#[tokio::test]
async fn all_six_moods_come_up_even_with_a_focus() {
    let tank = Tank::new(musing(1), &[]);
    tank.live_cycles(50).await;
    let moods: BTreeSet<_> = tank.field("cycle_start", "mood")[10..].iter().map(Value::to_string).collect();
    assert_eq!(moods.len(), 6, "{moods:?}");
    assert!(tank.told()[12].contains("Your current focus: Map the limpets"), "{}", tank.told()[12]);
}

#[tokio::test]
async fn reading_without_writing_earns_a_mild_nudge_and_then_a_firm_one() {
    let model = dutiful(|request, number| match request["messages"].as_array().unwrap().as_slice() {
        [nudge] if nudge.to_string().contains("Do not search now") => {
            call("write_file", json!({"path": "limpets.md", "content": "They go home."}))
        }
        [_] => call("web_search", json!({"query": "limpets"})),
        _ => text(&novel(number)),
    });
    let tank = Tank::new(model, &[]);
    tank.live_cycles(7).await;
    let told = tank.told();
    let firmness =
        |nudge: &String| u8::from(nudge.contains("time to write")) + 2 * u8::from(nudge.contains("Do not search"));
    assert_eq!(told.iter().step_by(2).map(firmness).collect::<Vec<_>>(), [0, 0, 0, 1, 1, 2, 0]);
    assert!(told[1].contains("same scar"), "{}", told[1]);
    assert_eq!(tank.field("wrote", "path"), ["limpets.md"]);
}

#[tokio::test]
async fn a_crab_that_repeats_itself_is_steered_elsewhere() {
    let thoughts =
        ["The tide comes in twice a day, I notice.", "Bridges sway.", "The tide comes in twice a day, I see.", "New."];
    let tank = Tank::new(ScriptedModel::new(thoughts.map(text)), &[]);
    tank.live_cycles(4).await;
    let told = tank.told();
    assert!(!told[2].contains("repeating") && told[2].contains("You thought: The tide"), "{}", told[2]);
    assert!(told[3].contains("repeating yourself") && !told[3].contains("twice a day"), "{}", told[3]);
}

#[tokio::test]
async fn older_memories_come_back_with_the_thought_that_touches_them() {
    let first = "Barnacles glue their heads to rock.";
    let model = dutiful(move |_, call| match call {
        1 => text(first),
        8 => text("What kind of glue do barnacles use?"),
        _ => text(&novel(call)),
    });
    let tank = Tank::new(model, &[]);
    tank.live_cycles(9).await;
    let told = tank.told();
    assert!(!told[7].contains(first) && told[8].contains(first), "{}", told[8]);
}

#[tokio::test]
async fn focus_mode_keeps_to_the_owners_material_and_outlives_a_restart() {
    let mut tank = Tank::new(musing(1), &[]);
    tank.put("brief.txt", "Count the gulls.");
    tank.crab.inbox().send(Input::Focus { on: true }, None).unwrap();
    tank.restart();
    tank.live_cycles(3).await;
    assert_eq!(tank.field("cycle_start", "trigger"), ["file", "wake", "focus"]);
    for nudge in &tank.told()[1..] {
        assert!(
            nudge.contains("Focus mode") && nudge.contains("brief.txt") && !nudge.contains("You remember"),
            "{nudge}"
        );
    }
}

#[tokio::test]
async fn a_crab_moves_sees_its_room_once_and_follows_standing_orders() {
    let replies =
        [call("move", json!({"location": "window"})), call("move", json!({"location": "moon"})), text("Nice.")];
    let tank = Tank::new(ScriptedModel::new(replies.into_iter().chain([text("Calm sea.")])), &[]);
    let orders = tank.crab.folder().join("OPERATOR.md");
    std::fs::write(&orders, std::fs::read_to_string(&orders).unwrap() + "Answer in rhyme.\r\n").unwrap();
    let image = Image { media_type: "image/png".into(), base64: "AAAA".into() };
    tank.crab.inbox().send(Input::Snapshot { image }, None).unwrap();
    tank.live_cycles(2).await;

    assert_eq!(tank.crab.status().unwrap().location, Location::Window);
    let requests = tank.model.requests();
    assert_eq!(requests[0]["messages"][0]["images"][0]["base64"], "AAAA");
    assert!(requests[3]["messages"][0]["images"].is_null());
    let system = requests[0]["system"].as_str().unwrap();
    assert!(system.contains("Answer in rhyme.") && !system.contains("German"), "{system}");
}

#[tokio::test]
async fn long_orders_are_read_to_their_end_or_the_owner_is_told_once() {
    for (lines, is_whole) in [(500, true), (5_000, false)] {
        let tank = Tank::quiet([text("Aye."), text("Aye aye.")]);
        let orders = "Keep it short.\n".repeat(lines) + "Never mail anyone.";
        std::fs::write(tank.crab.folder().join("OPERATOR.md"), orders).unwrap();
        for message in ["Hello", "Hello again"] {
            tank.say(message);
            tank.settle().await;
        }
        assert_eq!(tank.model.requests()[1]["system"].as_str().unwrap().contains("Never mail anyone."), is_whole);
        let told = tank.field("said", "text").iter().filter(|said| said.to_string().contains("OPERATOR.md")).count();
        assert_eq!(told, usize::from(!is_whole));
    }
}

#[tokio::test]
async fn a_cycle_ends_at_its_round_limit() {
    let tank =
        Tank::new(dutiful(|_, n| call("write_file", json!({"path": format!("{n}.md"), "content": novel(n)}))), &[]);
    tank.settle().await;
    assert_eq!((tank.model.requests().len(), tank.events("cycle_end").len()), (15, 1));
}
