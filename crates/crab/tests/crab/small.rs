use pagu_testkit::{Say, ScriptedModel, call, text};
use serde_json::json;

use crate::tank::Tank;

fn small(replies: impl IntoIterator<Item = Say>, pace: &str) -> Tank {
    let model = ScriptedModel::new(replies);
    model.info.lock().unwrap().small = true;
    Tank::new(model, &[("PAGU_PACE", pace)])
}

#[tokio::test]
async fn a_small_model_is_led_from_a_question_to_sourced_notes() {
    let replies = ["Sure! Here is one: Where do limpets go? I wonder.", "To the moon.", "Why volcanoes?", "Who knows."];
    let mut tank = small(replies.map(text), "5s");
    tank.settle().await;
    assert_eq!(tank.field("tool_call", "arguments")[0], json!({"question": "Where do limpets go?"}));
    let report = tank.read("research/where-do-limpets-go.md");
    assert!(report.contains("same scar") && report.contains("/limpets#") && !report.contains("moon"), "{report}");
    assert!(tank.field("thought", "text")[0].to_string().contains("same scar"));
    assert!(tank.field("said", "text")[0].to_string().contains("research/where-do-limpets-go.html"));
    let request = &tank.model.requests()[1];
    assert!(request["tools"] == json!([]) && request["messages"][1].is_null() && tank.told()[1].contains("same scar"));

    tank.restart();
    tank.settle().await;
    assert_eq!(tank.read("musings.md"), "## Why volcanoes?\n\nWho knows.\n\n*From my own head, with no source.*\n");
}

#[tokio::test]
async fn it_gets_one_chance_to_mend_a_figure() {
    let tank = small(["There were 14 crabs.", "There were 41 crabs.", "15 snails.", "16 snails."].map(text), "off");
    tank.put("crabs.txt", "We counted 41 crabs.");
    tank.put("snails.txt", "We counted 51 snails.");
    tank.settle().await;
    assert!(tank.told()[1].contains("We counted 41 crabs.") && tank.told()[1].contains("Do not write 14"));
    assert!(tank.read("notes/crabs-txt.md").contains("41") && tank.read("notes/snails-txt.md").contains("16"));
}

#[tokio::test]
async fn its_research_gives_way_to_the_owner() {
    let tank = small(["Where do limpets go?", "Hello!"].map(text), "5s");
    tank.step().await;
    tank.say("Hello.");
    tank.settle().await;
    assert_eq!(tank.field("said", "text"), ["Hello!"]);
}

#[tokio::test]
async fn it_sums_up_a_file_answers_from_memory_and_uses_tools_for_a_task() {
    let write = call("write_file", json!({"path": "hi.txt", "content": "hi"}));
    let tank = small([text("The survey found 41 crabs."), text("41."), write, text("Done.")], "off");
    tank.put("survey.txt", "We counted 41 crabs.");
    tank.settle().await;
    assert_eq!(tank.read("notes/survey-txt.md"), "# survey.txt\n\nThe survey found 41 crabs.\n\nSource: survey.txt\n");
    tank.say("How many crabs did the survey find?");
    tank.say("Write hi to hi.txt.");
    tank.settle().await;
    assert!(tank.told()[1].contains("The survey found 41 crabs."));
    assert_eq!(tank.read("hi.txt"), "hi");
    assert_eq!(tank.field("said", "text"), ["The survey found 41 crabs.", "41.", "Done."]);
}
