use pagu_testkit::{Say, ScriptedModel, call, text};
use serde_json::json;

use crate::tank::Tank;

fn small(replies: impl IntoIterator<Item = Say>, pace: &str) -> Tank {
    let model = ScriptedModel::new(replies);
    model.info.lock().unwrap().small = true;
    Tank::new(model, &[("PAGU_PACE", pace)])
}

#[tokio::test]
async fn a_small_model_asks_and_the_workflow_researches() {
    let replies =
        ["Sure! Here is one: Where do limpets go? I wonder.", "To the moon.", "Why volcanoes?", "At its scar."];
    let tank = small(replies.map(text), "5s");
    tank.live_cycles(4).await;
    let report = tank.read("research/where-do-limpets-go.md");
    assert!(report.contains("same scar") && report.contains("/limpets#") && !report.contains("moon"), "{report}");
    assert!(tank.field("thought", "text")[1].to_string().contains("same scar"));
    assert!(tank.field("said", "text")[0].to_string().contains("research/where-do-limpets-go.html"));
    assert!(tank.model.requests().iter().all(|it| it["tools"] == json!([]) && it["messages"][1].is_null()));
    assert_eq!(tank.crab.projects().get("P2").unwrap().state, pagu_crab::ProjectState::Unanswered);

    tank.say("Where is a limpet after the tide?");
    tank.settle().await;
    let answer = tank.field("said", "text").pop().unwrap().to_string();
    assert!(answer.contains("At its scar.") && answer.contains("(P1)") && answer.contains("/limpets#"), "{answer}");
}

#[tokio::test]
async fn a_full_stop_in_a_name_does_not_cut_its_question() {
    let tank = small(["Well. What does \".dump\" do in v3.2? Tell me."].map(text), "5s");
    tank.settle().await;
    assert_eq!(tank.crab.projects().get("P1").unwrap().question, "What does \".dump\" do in v3.2?");
}

#[tokio::test]
async fn a_summary_with_a_figure_that_the_file_lacks_gives_way_to_the_files_own_words() {
    let tank = small(["There were 14 crabs."].map(text), "off");
    tank.put("crabs.txt", "We counted 41 crabs.");
    tank.settle().await;
    assert_eq!(tank.field("said", "text"), ["crabs.txt begins: We counted 41 crabs."]);
}

#[tokio::test]
async fn its_research_gives_way_to_the_owner() {
    let tank = small(["Where do limpets go?", "Hello!"].map(text), "5s");
    tank.settle().await;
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
    tank.say("How many crabs did the survey find?");
    tank.say("Write hi to hi.txt.");
    tank.settle().await;
    assert!(tank.told()[1].contains("The survey found 41 crabs."));
    assert_eq!(tank.read("hi.txt"), "hi");
    assert_eq!(tank.field("said", "text"), ["The survey found 41 crabs.", "41.", "Done."]);
}
