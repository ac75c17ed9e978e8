//! A crab's projects and its library, by command and by route.

use std::fs;

use pagu_testkit::eventually;
use serde_json::json;

use crate::{
    api_support::coral,
    research::{QUESTION, shore},
    support::pagu,
};

const PROJECTS: &str = "/api/crabs/coral/projects";

#[test]
fn a_project_is_researched_found_steered_and_refused_by_route() {
    let (server, home) = coral(shore());
    assert_eq!(
        server.ask(&format!("POST {PROJECTS}"), json!({"question": QUESTION, "watch": true})).json()["id"],
        "P1"
    );
    server.nth("coral", "cycle_end", 1);
    let project = server.fetch(&format!("{PROJECTS}/P1"));
    assert_eq!((&project["state"], &project["watching"]), (&json!("finished"), &json!([QUESTION])), "{project}");
    assert!(project["history"][0]["kind"] == "written" && project["sources"][0]["url"].to_string().contains("http"));
    assert!(server.fetch(&format!("{PROJECTS}?q=centimetres"))[0]["matches"][0]["sentence"].to_string().contains("42"));
    assert_eq!(server.fetch(&format!("{PROJECTS}?q=volcano")), json!([]));

    server.ask(&format!("POST {PROJECTS}/P1/deeper"), json!({"text": "How long do limpets live?"})).json();
    eventually("the deeper report", || {
        (server.fetch(&format!("{PROJECTS}/P1"))["history"][0]["kind"] == "deepened").then_some(())
    });
    assert_eq!(server.ask(&format!("POST {PROJECTS}/P1/drop"), "").json()["state"], "dropped");
    assert!(server.ask(&format!("POST {PROJECTS}/P9/drop"), "").refused(404).contains("no project"));
    assert!(server.ask(&format!("POST {PROJECTS}/P1/tell"), "{}").refused(400).contains("characters"));
    assert!(
        server.ask(&format!("POST {PROJECTS}"), json!({"question": "x".repeat(9_000)})).refused(400).contains("8000")
    );
    assert!(
        pagu(&home, &["project"]).ok().contains("dropped")
            && pagu(&home, &["project", "show", "P1"]).ok().contains("Added to")
    );
}

#[test]
fn the_site_holds_the_library_and_nothing_private_unless_it_is_named() {
    let home = shore();
    pagu(&home, &["hatch", "Coral"]).ok();
    fs::write(home.project().join("diary.txt"), "My secret limpet lives behind the boathouse.").unwrap();
    pagu(&home, &["research", QUESTION, "--crab", "coral"]).ok();
    pagu(&home, &["research", "Where does my secret limpet live?", "--crab", "coral", "--from", "diary.txt"]).ok();
    assert!(pagu(&home, &["project", "list", "centimetres"]).ok().starts_with("P1 How far"));
    let site = |more: &[&str]| {
        let ran = pagu(&home, &[&["export", "--crab", "coral", "--out", "site", "--json"], more].concat());
        let files = ["site", "site/reports"].into_iter().flat_map(|it| fs::read_dir(home.project().join(it)).unwrap());
        (ran.json(), files.filter_map(|file| fs::read_to_string(file.unwrap().path()).ok()).collect::<String>())
    };
    let (_, all) = site(&["--include", "P2", "--quote-private"]);
    assert!(all.contains("boathouse"));
    let (_, all) = site(&["--include", "P2"]);
    assert!(all.contains("secret limpet") && !all.contains("boathouse"), "{all}");
    let (made, all) = site(&[]);
    assert!(made["left_out"] == json!(["P2"]) && !all.contains("secret") && all.contains("42 centimetres"), "{all}");
    let feed = pagu(&home, &["read", "site/feed.xml"]).ok();
    assert!(feed.contains("## How far do limpets roam?") && feed.contains("reports/P1.html"), "{feed}");

    fs::write(home.project().join("index.html"), "Mine").unwrap();
    assert!(pagu(&home, &["export", "--crab", "coral", "--out", "."]).failed().contains("another site"));
}
