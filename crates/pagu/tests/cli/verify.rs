use std::fs;

use pagu_testkit::{ChatServer, Site, TestHome, call, text};
use serde_json::json;

use crate::{
    api_support::coral,
    support::{command, pagu},
};

#[test]
fn verify_gives_each_citations_state_with_or_without_a_server() {
    let site = Site::new(&[("/limpets", "Limpets", "Of 1,248 limpets, most came \u{1b}[31mhome. It cost $70.")]);
    let (read, unread) = (site.0.url("/limpets"), site.0.url("/pools"));
    let report = format!("There were 1248 ([a]({read})). Of those, 900 came home ([a]({read})).\n\nSee {unread}.\n");
    let write = call("write_file", json!({"path": "out/a.md", "content": report}));
    let model = ChatServer::new([call("web_fetch", json!({"url": read})), write, text("Done.")]);
    let (server, home) = coral(TestHome::with_site(site).with_model(&model));
    server.say("coral", "Report on limpets.");
    server.nth("coral", "cycle_end", 1);
    let verify = |more: &[&str]| pagu(&home, &[&["verify", "out/a.md", "--crab", "coral"], more].concat());
    let verdict = verify(&["--json"]).json();
    let states: Vec<_> =
        verdict["citations"].as_array().unwrap().iter().map(|it| [&it["url"], &it["status"]]).collect();
    assert_eq!(json!(states), json!([[read, "verified"], [read, "misquoted"], [unread, "unfetched"]]));
    assert_eq!(server.fetch("/api/crabs/coral/citations/out/a.md"), verdict);
    server.ask("GET /api/crabs/coral/citations/none.md", "").refused(404);
    server.ask("GET /api/crabs/coral/citations/..%2Fcrab.toml", "").refused(400);
    server.ask("GET /api/crabs/coral/receipts/00", "").refused(404);
    drop(server);

    let shown = verify(&[]).ok();
    for part in
        ["»Of 1,248 limpets", "does not hold 900", "1 of 2 claims verified; citations: 1 misquoted, 1 unfetched"]
    {
        assert!(shown.contains(part) && !shown.contains('\u{1b}'), "{part} in {shown}");
    }
    assert!(verify(&["--open", "2"]).ok().contains("Of 1,248 limpets, most came"));
    assert!(verify(&["--open", "3"]).failed().contains("no text is stored"));
    assert_eq!(verify(&["--strict"]).code, Some(1));
    let path = home.path().join("crabs/coral/box/out/a.md");
    fs::write(&path, format!("There were 1248 ({read}).")).unwrap();
    verify(&["--strict"]).ok();
    let beside = command(&home, &["verify", "a.md", "--strict"]).current_dir(path.parent().unwrap()).output().unwrap();
    assert!(beside.status.success(), "{beside:?}");
    assert!(pagu(&home, &["verify", "a.md"]).failed().contains("crabs/coral/box"));
    fs::write(&path, format!("It cost €70 ({read}).")).unwrap();
    assert!(verify(&[]).ok().contains("does not hold €70"));
    fs::write(&path, "There were 1248.").unwrap();
    let uncited = json!([{"line": 1, "column": 16, "sentence": "There were 1248."}]);
    assert_eq!(
        verify(&["--json"]).json(),
        json!({"citations": [], "uncited": uncited, "claims": 1, "verified": 0, "unsourced": true})
    );
    assert_eq!(verify(&["--strict"]).code, Some(1));
}

#[test]
fn anyones_report_is_checked_with_its_sources_read_and_a_dead_link_is_no_wrong_claim() {
    let site = Site::new(&[("/tower", "Tower", "The tower has 219 steps. The lamp burns oil.")]);
    let (page, dead) = (site.0.url("/tower"), site.0.url("/gone"));
    let home = TestHome::with_site(site);
    let html = format!(
        "<p>The lamp burns oil (<a href='{page}'>guide</a>). The tower has 500 steps (<a href='{page}#top'>guide</a>).</p>\
         <p>It is painted red<sup><a href='{dead}'>1</a></sup>. It was built in 1802.</p>"
    );
    fs::write(home.project().join("memo.html"), html).unwrap();
    let verify = |more: &[&str]| pagu(&home, &[&["verify", "memo.html"], more].concat());
    assert!(verify(&[]).ok().contains("0 of 4 claims verified; 1 uncited; citations: 3 unfetched"));
    let shown = verify(&["--fetch"]).ok();
    let order = ["2. misquoted", "3. unfetched", "could not be read", "404", "uncited", "1. verified", "1 of 4 claims"];
    assert!(order.map(|part| shown.find(part).expect(&shown)).is_sorted(), "{shown}");
    assert_eq!(verify(&["--json"]).json()["verified"], 1);

    let call = json!({"text": format!("The tower has 500 steps ({page})."), "fetch": true}).to_string();
    assert!(pagu(&home, &["mcp", "--call", "verify_report", &call]).ok().contains("The tower has 219 steps."));

    let above_home = home.path().parent().unwrap().to_owned();
    fs::write(above_home.join("own.md"), format!("The lamp burns oil ({page}).")).unwrap();
    let there = command(&home, &["verify", "own.md", "--strict"]).current_dir(above_home).output().unwrap();
    assert!(there.status.success(), "{there:?}");

    fs::write(home.project().join("count.txt"), "We counted 41 crabs.").unwrap();
    fs::write(home.project().join("memo.md"), "We counted 41 crabs ([count](count.txt)).").unwrap();
    pagu(&home, &["verify", "memo.md", "--fetch", "--strict"]).ok();
}

#[test]
fn claims_are_judged_line_by_line_and_offline_by_the_rules() {
    let home = TestHome::default()
        .set("PAGU_CHECKER", "no/such-model")
        .set("HF_HUB_OFFLINE", "1")
        .set("PAGU_PROVIDER", "none");
    let line = |claim| format!("{}\r\n", json!({"claim": claim, "source": "The tower has 219 steps."}));
    let lines = ["The tower has 219 steps.", "The tower has 500 steps.", "Owls nest in the tower."].map(line).concat();
    fs::write(home.project().join("claims.jsonl"), format!("\u{feff}{lines}\n")).unwrap();
    let printed = pagu(&home, &["verify", "--claims", "claims.jsonl"]).ok();
    let found = printed.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let found: Vec<_> = found.map(|it| json!([it["status"], it["score"].as_f64().unwrap() >= 0.5])).collect();
    assert_eq!(json!(found), json!([["verified", true], ["misquoted", false], ["unconfirmed", false]]));
    fs::write(home.project().join("claims.jsonl"), lines + "{}").unwrap();
    assert!(pagu(&home, &["verify", "--claims", "claims.jsonl"]).failed().contains("line 4"));
}

#[test]
fn what_was_read_in_one_folder_is_not_seen_from_another() {
    let home = TestHome::default();
    std::fs::write(home.project().join("notes.md"), "The merger with Limpet Holdings closes on 3 May.").unwrap();
    pagu(&home, &["research", "When does the merger close?", "--from", "notes.md", "--out", "r.md"]).ok();
    let other = home.user().join("blog");
    std::fs::create_dir_all(&other).unwrap();
    std::fs::write(other.join("post.md"), "The merger closes on 3 June ([notes](notes.md)).").unwrap();
    let seen_from = |folder: &std::path::Path, arguments: &[&str]| {
        let output = crate::support::command(&home, arguments).current_dir(folder).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap().contains("Limpet Holdings")
    };
    for asked in ["{}", r#"{"find": "merger"}"#, r#"{"source": "notes.md"}"#] {
        assert!(seen_from(&home.project(), &["tool", "sources", asked]));
        assert!(!seen_from(&other, &["tool", "sources", asked]));
    }
    assert!(!seen_from(&other, &["verify", "post.md"]));
}

fn run_beside_notes(model: &ChatServer) -> TestHome {
    let home = TestHome::default().with_model(model);
    fs::write(home.project().join("notes.md"), "The crane lifts 6 tonnes.").unwrap();
    std::thread::sleep(std::time::Duration::from_millis(50));
    pagu(&home, &["run", "Report on the harbour"]).ok();
    home
}

#[test]
fn the_owners_files_that_a_run_read_are_sources_and_its_own_are_not() {
    let report = "The crane lifts 6 tonnes ([a](notes.md)). The quay is 80 metres long ([b](own.md)).\n";
    let model = ChatServer::new([
        call("read_file", json!({"path": "notes.md"})),
        call("write_file", json!({"path": "own.md", "content": "The quay is 80 metres long."})),
        call("read_file", json!({"path": "own.md"})),
        call("write_file", json!({"path": "a.md", "content": report})),
        text("Done."),
    ]);
    let home = run_beside_notes(&model);
    fs::write(home.project().join("notes.md"), "Gone.").unwrap();
    let verdict = pagu(&home, &["verify", "a.md", "--json"]).json();
    assert_eq!(verdict["citations"].as_array().unwrap().len(), 1, "{verdict}");
    assert_eq!([&verdict["citations"][0]["url"], &verdict["citations"][0]["status"]], ["notes.md", "verified"]);
    assert!(verdict["uncited"].to_string().contains("The quay"), "{verdict}");
    assert!(pagu(&home, &["verify", "a.md"]).stderr.contains("--fetch reads them"));
}

#[test]
fn a_run_hears_of_faults_in_a_report_on_the_owners_files_but_not_in_a_readme() {
    for (report, is_told) in [
        ("The crane lifts 9 tonnes.[^1]\n\n[^1]: [Notes](notes.md)\n", true),
        ("The crane \"lifts nine tonnes at most\" ([notes](notes.md)).\n", true),
        ("It needs Python 3.11. Read [the notes](notes.md) in 5 minutes.\n", false),
    ] {
        let model = ChatServer::new([
            call("read_file", json!({"path": "notes.md"})),
            call("write_file", json!({"path": "a.md", "content": report})),
            text("Done."),
        ]);
        run_beside_notes(&model);
        assert_eq!(model.requests()[2]["messages"].to_string().contains("misquoted"), is_told, "{report}");
    }
}
