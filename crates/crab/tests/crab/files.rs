use std::{fs, os::unix::fs::PermissionsExt};

use pagu_testkit::{call, text};
use serde_json::json;

use crate::tank::Tank;

const PIXEL: &[u8] = b"GIF89a\x01\0\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\0;";

#[tokio::test]
async fn a_drop_or_an_edit_is_announced_once_and_a_restart_announces_nothing() {
    let mut tank = Tank::quiet([text("Seen."), text("Seen again.")]);
    tank.put("deep/down/tides.txt", format!("High water at six. {} THE END", "x".repeat(2_100)));
    tank.put("photo.gif", PIXEL);
    tank.put(".hidden/secret.txt", "no");
    tank.settle().await;
    let told = &tank.told()[0];
    assert!(told.contains("High water at six.") && !told.contains("THE END") && !told.contains("secret"), "{told}");
    assert_eq!(tank.model.requests()[0]["messages"][0]["images"][0]["media_type"], "image/gif");

    tank.restart();
    tank.settle().await;
    tank.put("deep/down/tides.txt", "Low water at noon.");
    tank.settle().await;
    assert!(tank.told()[1].contains("Low water at noon."));
    assert_eq!(tank.field("file_dropped", "path"), ["deep/down/tides.txt", "photo.gif", "deep/down/tides.txt"]);
}

#[tokio::test]
async fn its_own_files_are_no_news_but_one_dropped_during_a_command_is() {
    let command = "for n in 1 2; do echo x > made$n; done; until [ -e .go ]; do sleep 0.02; done";
    let work = call("write_file", json!({"path": "./notes/../notes/a.md", "content": "a"}));
    let tank = Tank::quiet([work.and_call("execute", json!({"command": command})), text("Done.")]);
    tank.say("Work.");
    let the_box = tank.crab.box_path();
    let owner = std::thread::spawn(move || {
        pagu_testkit::eventually("the command", || the_box.join("made2").exists().then_some(()));
        fs::write(the_box.join("gift.txt"), "For you.").unwrap();
        fs::set_permissions(the_box.join("gift.txt"), fs::Permissions::from_mode(0o644)).unwrap();
        fs::write(the_box.join(".go"), "").unwrap();
    });
    tank.settle().await;
    owner.join().unwrap();
    assert_eq!(tank.field("wrote", "path"), ["notes/a.md", "made1", "made2"]);
    assert_eq!(tank.field("file_dropped", "path"), ["gift.txt"]);
    assert!(tank.told()[1].contains("For you."));
}

#[tokio::test]
async fn a_given_file_stays_in_the_box_and_replaces_nothing() {
    let tank = Tank::quiet([text("Thanks.")]);
    assert_eq!(tank.crab.give_file("../../crab.toml", b"one").unwrap(), "raw/crab.toml");
    assert_eq!(tank.crab.give_file("crab.toml", b"two").unwrap(), "raw/crab-2.toml");
    assert!(tank.crab.give_file("..", b"").is_err());
    tank.settle().await;
    assert_eq!((tank.read("raw/crab.toml").as_str(), tank.events("file_dropped").len()), ("one", 2));
}

#[tokio::test]
async fn a_link_in_the_box_shows_nothing_outside_it() {
    let tank = Tank::quiet([text("Hi.")]);
    fs::write(tank.home.user().join("diary.md"), "# Current Focus\nprivate").unwrap();
    std::os::unix::fs::symlink(tank.home.user().join("diary.md"), tank.crab.box_path().join("projects.md")).unwrap();
    std::os::unix::fs::symlink(tank.home.user(), tank.crab.box_path().join("out")).unwrap();
    tank.say("Hello.");
    tank.settle().await;
    assert!(!tank.told()[0].contains("private") && !tank.told()[0].contains("diary"));
}

#[tokio::test]
async fn a_copied_crab_does_not_take_its_files_for_gifts() {
    let mut tank = Tank::quiet([text("Seen.")]);
    tank.put("notes.md", "Mine.");
    tank.settle().await;
    fs::rename(tank.crab.box_path(), tank.home.user().join("old-box")).unwrap();
    tank.put("notes.md", "Mine.");
    tank.restart();
    tank.settle().await;
    assert_eq!(tank.events("file_dropped").len(), 1);
}
