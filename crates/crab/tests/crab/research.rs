use pagu_testkit::{call, text};
use serde_json::json;

use crate::{
    receipts::{beside, fetch, shore, write},
    tank::Tank,
};

#[tokio::test]
async fn research_for_the_owner_ends_in_a_short_answer_that_names_a_page() {
    let plan = json!({"title": "Homing", "parts": [{"heading": "Counts", "needs": [{"ask": "limpets came home"}]}]});
    let site = shore();
    let tank = beside(
        &site,
        [
            call("use_tool", json!({"tool": "research", "arguments": {"question": "Do limpets come home?"}})),
            text(&plan.to_string()),
            text("Of 1,248 limpets, most came home [p1]."),
            text("**Of 1,248 limpets, most came home [p1].**"),
            text("Most do."),
        ],
    );
    tank.say("Do limpets come home?");
    tank.settle().await;
    let said = tank.field("said", "text");
    let first = said[0].as_str().unwrap();
    assert!(first.contains("research/homing.html") && first.ends_with("most came home."), "{said:?}");
    assert!(
        tank.read("research/homing.md").contains("/limpets#") && tank.read("research/homing.html").contains("1,248")
    );
    assert!(tank.told().last().unwrap().contains("The report is in research/homing.md"));
}

#[tokio::test]
async fn a_report_written_by_hand_is_announced_once() {
    let site = shore();
    let url = site.0.url("/limpets");
    let report = write("homing.md", &format!("# Homing\n\nOf 1,248 limpets, most came home ({url})."));
    let done = |words: &str| text(&format!("{words} [project done]"));
    let tank = beside(
        &site,
        [fetch(&url), report, done("That answers it."), text(r#"{"focus": "Barnacles"}"#), done("No news.")],
    );
    tank.work().await;
    tank.work().await;
    let said = tank.field("said", "text").into_iter().map(|text| text.to_string());
    assert_eq!(said.filter(|text| text.contains("I have finished a report, “Homing”: homing.md (1 ")).count(), 1);
}

#[tokio::test]
async fn a_search_begins_with_what_the_crab_already_knows() {
    let search = |query: &str| call("web_search", json!({"query": query}));
    let notes = write("limpets.md", "# Limpets\n\nA limpet grinds a home scar. See https://example.org/made-up");
    let tank = Tank::quiet([notes, search("limpet home scar"), search("volcanoes"), text("Done.")]);
    tank.work().await;
    let told = tank.told();
    assert!(told[2].contains("You already know:\n- in limpets.md: ") && told[2].contains("grinds"), "{}", told[2]);
    assert!(!told[2].contains("made-up") && !told[3].contains("already know"), "{told:?}");
}

#[tokio::test]
async fn a_second_report_on_a_subject_is_pointed_to_the_first() {
    let page = "# Limpet homing\n\nThey come home.";
    let tank =
        Tank::quiet([write("homing.md", page), write("homing.md", page), write("homing-v2.md", page), text("Done.")]);
    tank.work().await;
    assert!(!tank.told()[2].contains("same title"));
    assert!(tank.told()[3].contains("homing-v2.md has the same title as homing.md"), "{}", tank.told()[3]);
}
