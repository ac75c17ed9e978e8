use std::fs;

use pagu_testkit::{ChatServer, TestHome, call, eventually, text};
use serde_json::json;

use crate::{
    api_support::coral,
    support::{Server, pagu},
};

#[test]
fn a_run_shows_its_diff_and_is_taken_back_in_its_own_folder_only() {
    let edit = call("edit_file", json!({"path": "a.txt", "old": "six", "new": "seven\u{1b}[2J"}));
    let model = ChatServer::new([edit.and_call("execute", json!({"command": "rm b.txt"})), text("Done.")]);
    let home = TestHome::default().with_model(&model);
    let read = |name: &str| fs::read_to_string(home.project().join(name)).ok();
    ["a.txt", "b.txt"].iter().for_each(|name| fs::write(home.project().join(name), "six\n").unwrap());
    assert!(pagu(&home, &["undo"]).failed().contains("--crab ID"));
    let shown = pagu(&home, &["run", "Mend it."]).stderr;
    let diff = "changed a.txt (+1 -1)\n@@ -1 +1 @@\n-six\n+seven\u{FFFD}[2J\nremoved b.txt (+0 -1)\n";
    assert!(shown.contains(diff) && shown.contains("` takes this back"), "{shown}");
    assert!(pagu(&home, &["undo", "--show"]).ok().contains(diff));
    assert!(!crate::support::command(&home, &["undo"]).current_dir(home.user()).output().unwrap().status.success());

    assert!(pagu(&home, &["undo"]).ok().ends_with("did to a.txt, b.txt.\n"));
    assert_eq!([read("a.txt"), read("b.txt")], [Some("six\n".into()), Some("six\n".into())]);
    assert!(pagu(&home, &["undo", "--list"]).ok().contains("(taken back): a.txt, b.txt"));
    assert!(pagu(&home, &["undo", "beef"]).failed().contains("no change `beef` is kept. `pagu undo --list`"));
    assert_eq!(pagu(&home, &["undo", "--redo", "--json"]).json()["restored"], json!(["a.txt", "b.txt"]));
    assert_eq!(read("b.txt"), None);
    assert!(pagu(&home, &["undo", "--file", "./b.txt"]).ok().ends_with("did to b.txt.\n"));
    assert!(pagu(&home, &["undo", "--list"]).ok().contains("(taken back but for a.txt)"));
}

#[test]
fn a_running_crabs_last_change_is_in_the_feed_and_is_taken_back_from_outside() {
    let write = |content: &str| call("write_file", json!({"path": "notes.md", "content": content}));
    let model =
        ChatServer::new([write("one\n"), text("One."), write("two\n"), text("Two."), text("Three."), text("Four.")]);
    let (server, home) = coral(TestHome::default().with_model(&model));
    for number in 1..=3 {
        server.say("coral", "Go on.");
        server.nth("coral", "cycle_end", number);
    }
    let change = server.nth("coral", "changed", 2)["change"].as_str().unwrap().to_owned();
    let hint = format!("`pagu undo {change} --crab coral` takes this back");
    let feed = eventually("the diff", || Some(server.output()).filter(|feed| feed.contains(&hint)));
    assert!(feed.contains(" -one\n") && feed.contains(" +two\n"), "{feed}");
    assert_eq!(server.fetch(&format!("/api/crabs/coral/changes/{change}"))["files"][0]["added"], 1);
    server.ask("POST /api/crabs/coral/changes/nothing/undo", "").refused(404);

    assert_eq!(pagu(&home, &["undo", "--crab", "coral"]).ok(), "Took back what cycle 2 did to notes.md.\n");
    assert_eq!(fs::read_to_string(home.path().join("crabs/coral/box/notes.md")).unwrap(), "one\n");
    server.say("coral", "Go on.");
    server.nth("coral", "cycle_end", 4);
    assert!(server.events("coral").iter().all(|event| event["type"] != "file_dropped"));
}

#[test]
fn after_a_kill_the_commands_work_is_taken_back_and_the_owners_later_edit_is_not() {
    let model = ChatServer::new([call("execute", json!({"command": "echo crab > a; touch made; sleep 200"}))]);
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off");
    ["a", "b"].iter().for_each(|name| fs::write(home.project().join(name), "old").unwrap());
    pagu(&home, &["hatch", "Coral", "--in", "."]).ok();
    let server = Server::start(&home);
    server.say("coral", "Work.");
    eventually("the command", || home.project().join("made").exists().then_some(()));
    drop(server);
    std::thread::sleep(std::time::Duration::from_millis(1_100));
    fs::write(home.project().join("b"), "owner").unwrap();
    assert_eq!(pagu(&home, &["undo", "--crab", "coral", "--json"]).json()["restored"], json!(["a", "made"]));
    assert_eq!(["a", "b"].map(|name| fs::read_to_string(home.project().join(name)).unwrap()), ["old", "owner"]);
}

#[test]
fn a_monitors_files_are_no_gifts() {
    let model = ChatServer::answering(|_| text("Seen."));
    let (server, home) = coral(TestHome::default().with_model(&model));
    let the_box = home.path().join("crabs/coral/box");
    let command =
        "name=tide; date >> $name.log; touch draft.tmp; chmod 644 draft.tmp; mv draft.tmp latest.txt; sleep 200";
    assert!(server.ask("POST /api/crabs/coral/monitors", json!({"name": "tide", "command": command})).status < 300);
    eventually("the monitor", || the_box.join("latest.txt").exists().then_some(()));
    fs::write(the_box.join("yours.txt"), "For you.").unwrap();
    server.nth("coral", "cycle_end", 1);
    let dropped = server.events("coral").into_iter().filter(|event| event["type"] == "file_dropped");
    assert_eq!(Vec::from_iter(dropped.map(|event| event["path"].clone())), ["yours.txt"]);
}

#[test]
fn a_damaged_history_is_named_once_with_the_way_out() {
    let home = TestHome::default();
    fs::create_dir_all(home.path()).unwrap();
    fs::write(home.path().join("undo.db"), "no database ".repeat(500)).unwrap();
    let message = pagu(&home, &["undo"]).failed();
    assert!(message.matches("is damaged").count() == 1 && message.contains("--start-afresh"), "{message}");
}
