use std::{fs, os::unix::fs::PermissionsExt};

use pagu_crab::{Action, Step};
use pagu_testkit::{call, eventually, text};
use serde_json::json;

use crate::tank::Tank;

#[tokio::test]
async fn a_cycle_and_a_job_in_its_midst_are_separate_changes_and_an_undo_is_no_gift() {
    let write = |path: &str| call("write_file", json!({"path": path, "content": "Limpets wander."}));
    let tank = Tank::quiet([text("Seen."), write("notes.md"), write("more.md"), text("Done."), text("I see.")]);
    tank.put("notes.md", "Limpets stay.");
    tank.settle().await;
    tank.say("Work.");
    tank.step().await;
    tank.crab
        .job_runs()
        .start_action(Action::Tool(Step { tool: "execute".into(), args: "touch job.txt".into() }))
        .unwrap();
    tank.settle().await;
    assert_eq!(tank.field("changed", "paths"), [json!(["job.txt"]), json!(["more.md", "notes.md"])]);

    let cycle = tank.field("changed", "change").remove(1);
    let outcome = tank.crab.undo(cycle.as_str(), false).unwrap();
    assert_eq!(outcome.to_string(), "Took back what cycle 2 did to more.md, notes.md.");
    tank.settle().await;
    assert_eq!((tank.read("notes.md").as_str(), tank.read("job.txt").as_str()), ("Limpets stay.", ""));
    assert_eq!(tank.events("file_dropped").len(), 1);
    let hits = tank.crab.vault().search_words(&"limpets".into()).unwrap();
    assert_eq!(Vec::from_iter(hits.iter().map(|hit| &hit.memory.content)), ["Limpets stay."]);
    tank.say("Well?");
    tank.settle().await;
    assert!(tank.told()[4].contains("Took back what cycle 2 did"));
}

#[tokio::test]
async fn a_file_dropped_during_a_command_is_not_taken_back_with_it() {
    let command = "touch made; until [ -e .pagu-go.tmp ]; do sleep 0.02; done";
    let tank = Tank::quiet([call("execute", json!({"command": command})), text("Done.")]);
    tank.say("Work.");
    let the_box = tank.crab.box_path();
    let owner = std::thread::spawn(move || {
        eventually("the command", || the_box.join("made").exists().then_some(()));
        fs::write(the_box.join("gift.txt"), "For you.").unwrap();
        fs::set_permissions(the_box.join("gift.txt"), fs::Permissions::from_mode(0o644)).unwrap();
        fs::write(the_box.join(".pagu-go.tmp"), "").unwrap();
    });
    tank.settle().await;
    owner.join().unwrap();
    assert_eq!(tank.crab.undo(None, false).unwrap().restored, ["made"]);
    assert_eq!(tank.read("gift.txt"), "For you.");
}

#[tokio::test]
async fn in_a_large_box_every_kind_of_change_is_still_noticed() {
    let make = "mkdir many; cd many; for n in $(seq 150); do echo $n > $n.csv; done; echo Cowries > shells.md";
    let tank = Tank::quiet([call("execute", json!({"command": make})), text("Made."), text("Seen."), text("Seen.")]);
    let found = |words: &str| {
        let hits = tank.crab.vault().search_words(&words.into()).unwrap();
        Vec::from_iter(hits.into_iter().filter_map(|hit| hit.memory.path))
    };
    tank.say("Work.");
    tank.settle().await;
    assert_eq!((tank.events("wrote").len(), found("cowries")), (151, vec!["many/shells.md".into()]));
    fs::remove_file(tank.crab.box_path().join("many/shells.md")).unwrap();
    tank.put("many/7.csv", "seven");
    tank.put("new/deep/kelp.md", "Kelp");
    tank.settle().await;
    fs::rename(tank.crab.box_path().join("new"), tank.crab.box_path().join("old")).unwrap();
    tank.settle().await;
    assert_eq!(tank.field("file_dropped", "path"), ["many/7.csv", "new/deep/kelp.md", "old/deep/kelp.md"]);
    assert_eq!((found("cowries"), found("kelp")), (vec![], vec!["old/deep/kelp.md".into()]));
}
