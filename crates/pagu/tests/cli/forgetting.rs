//! What `pagu memory forget` leaves in the files of a home.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pagu_testkit::{ChatServer, Say, Site, TestHome, call, text};
use serde_json::json;

use crate::support::{Server, pagu};

const SECRET: &str = "The safe is behind the zqxjvw painting";

fn traces(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| traces(&entry.unwrap().path())).collect(),
        Err(_) if fs::read(path).is_ok_and(|bytes| bytes.windows(6).any(|run| run == b"zqxjvw")) => vec![path.into()],
        Err(_) => Vec::new(),
    }
}

fn home_with(replies: impl IntoIterator<Item = Say>) -> (TestHome, ChatServer) {
    let model = ChatServer::new(replies);
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off");
    pagu(&home, &["hatch", "Coral"]).ok();
    (home, model)
}

fn ask_coral(home: &TestHome) {
    let server = Server::start(home);
    server.say("coral", "Where is the safe?");
    server.nth("coral", "cycle_end", 1);
    // A running crab may move the words from its log to its database between two reads.
    drop(server);
    assert!(!traces(&home.path().join("crabs/coral")).is_empty());
}

#[test]
fn a_shared_memory_leaves_the_runs_and_the_crabs_that_recalled_it() {
    let recall = || call("recall", json!({"query": "safe"}));
    let (home, _model) = home_with([recall(), text(SECRET), recall(), text("I know.")]);
    let home = home.set("PAGU_SHARED_VAULT", "on");
    let id = pagu(&home, &["memory", "add", SECRET]).ok();
    pagu(&home, &["run", "Where is the safe?"]).ok();
    assert!(traces(&home.path()).contains(&home.path().join("home.db")));
    ask_coral(&home);

    pagu(&home, &["memory", "forget", id.trim()]).ok();
    assert_eq!(traces(&home.path()), [] as [PathBuf; 0]);
    let run = pagu(&home, &["runs", "show"]).ok();
    assert!(run.contains("Where is the safe?") && run.contains("[forgotten]"), "{run}");
}

#[test]
fn a_key_of_core_memory_leaves_the_prompts_and_the_chat_history() {
    let (home, _model) = home_with([text("I know.")]);
    pagu(&home, &["memory", "core", "set", "safe", SECRET, "--crab", "coral"]).ok();
    ask_coral(&home);
    // As a crash leaves it.
    fs::write(home.path().join("crabs/coral/.soul-draft"), SECRET).unwrap();
    let history = home.path().join("crabs/coral/.chat-history");
    fs::write(&history, format!("#V2\nhello\nNote this:\\n{SECRET}\n/state\n")).unwrap();

    pagu(&home, &["memory", "forget", "Safe", "--crab", "coral"]).ok();
    assert_eq!(traces(&home.path()), [] as [PathBuf; 0]);
    assert_eq!(fs::read_to_string(history).unwrap(), "#V2\nhello\n/state\n");
}

#[test]
fn other_memories_that_hold_the_same_words_are_named() {
    let home = TestHome::default();
    let add = |text: &str| pagu(&home, &["memory", "add", text]).ok().trim().to_owned();
    let (id, quoting) = (add(SECRET), add(&format!("Ana wrote on her first day, \"{SECRET}\", and asked for a key")));
    add("A painting of a safe harbour hangs in the hall");
    let forgot = pagu(&home, &["memory", "forget", &id, "--json"]);
    assert_eq!(forgot.json()["repeated_by"], json!([quoting]));
    assert!(forgot.stderr.contains(&quoting), "{}", forgot.stderr);
}

#[test]
fn a_message_with_a_link_takes_nothing_from_other_work_on_that_site() {
    let site = Site::new(&[("/research/coastal-erosion/limpets", "Limpets", "Most limpets came home.")]);
    let (page, path) = (site.0.url("/research/coastal-erosion/limpets"), "research/coastal-erosion-at-dover/report.md");
    let write = |content: String| call("write_file", json!({"path": path, "content": content}));
    let model = ChatServer::new([
        call("web_fetch", json!({"url": page})),
        write(format!("Most limpets came home ({page}).\n")),
        text("Written."),
        write(format!("Most limpets came home, it says ({page}).\n")),
        text("Mended."),
        text("Got it, the safe is behind the zqxjvw painting."),
    ]);
    let home = TestHome::with_site(site).with_model(&model).set("PAGU_PACE", "off");
    pagu(&home, &["hatch", "Coral"]).ok();
    let server = Server::start(&home);
    let ask =
        |what: &str| format!("Read {page}, on coastal erosion at Dover. Then tell me what you think of it. {what}");
    for message in [ask("Report."), "Mend it.".into(), ask("And remember the safe is behind the zqxjvw painting.")] {
        pagu(&home, &["say", &message, "--wait"]).ok();
    }
    let before = server.events("coral");
    let found = server.fetch("/api/crabs/coral/memories?q=zqxjvw")["memories"].as_array().unwrap().clone();
    let id = found.iter().find(|memory| memory["kind"] == "message").unwrap()["id"].as_str().unwrap();
    let going = server.fetch(&format!("/api/crabs/coral/memories/{id}/traces"));
    assert_eq!((&going["undo_copies"], &going["receipts"]), (&json!([]), &json!([])));

    pagu(&home, &["memory", "forget", id, "--crab", "coral"]).ok();
    let changed = before.iter().zip(server.events("coral")).filter(|(before, after)| *before != after);
    assert_eq!(
        Vec::from_iter(changed.map(|(_, after)| after["text"].clone())),
        ["[forgotten].", "Got it, [forgotten]."]
    );
    pagu(&home, &["undo", "--crab", "coral"]).ok();
    pagu(&home, &["verify", path, "--crab", "coral", "--strict"]).ok();
}

#[test]
fn what_will_go_is_said_first_with_the_undo_copies_and_receipts_that_hold_it() {
    let write = call("write_file", json!({"path": "copy.md", "content": format!("Noted: {SECRET}.")}));
    let (home, _model) = home_with([write, text("Copied.")]);
    let id = pagu(&home, &["memory", "add", SECRET, "--crab", "coral"]).ok();
    let server = Server::start(&home);
    assert_eq!(server.ask("POST /api/crabs/coral/files?name=letter.log", format!("Dear Ana. {SECRET}.")).status, 201);
    server.nth("coral", "cycle_end", 1);
    drop(server);

    let forget = |more: &[&str]| pagu(&home, &[&["memory", "forget", id.trim(), "--crab", "coral"], more].concat());
    let going = forget(&["--dry-run", "--json"]).json()["traces"].clone();
    assert_eq!((&going["undo_copies"], &going["receipts"]), (&json!(["copy.md"]), &json!(["raw/letter.log"])));
    assert!(going["records"].as_u64() > Some(0));
    let forgot = forget(&["--json"]);
    assert!(forgot.stderr.contains("copy.md") && forgot.stderr.contains("raw/letter.log"), "{}", forgot.stderr);
    assert_eq!(forgot.json()["traces"], going);
    assert!(!traces(&home.path()).iter().any(|file| file.ends_with("undo.db")));
    let pages = "SELECT count(*) FROM pages";
    let state = rusqlite::Connection::open(home.path().join("crabs/coral/state.db")).unwrap();
    assert_eq!(state.query_row(pages, [], |row| row.get::<_, i64>(0)).unwrap(), 0);
}

#[test]
fn an_older_copy_with_some_of_its_words_stays_and_a_rewording_is_named() {
    let write = |content: &str| call("write_file", json!({"path": "r.md", "content": content}));
    let (home, _model) = home_with([write("Please check the tide tables again."), text("Written.")]);
    let server = Server::start(&home);
    pagu(&home, &["say", "Write it", "--wait"]).ok();
    drop(server);
    let add = |text: &str| pagu(&home, &["memory", "add", text, "--crab", "coral"]).ok().trim().to_owned();
    let id = add("Please check the tide tables again. My boat is called Xanthe.");
    let reworded = add("Xanthe, the boat, needs its tables of tides checked");
    let forgot = pagu(&home, &["memory", "forget", &id, "--crab", "coral", "--json"]).json();
    assert_eq!(forgot["traces"]["undo_copies"], json!([]));
    assert!(forgot["repeated_by"].to_string().contains(&reworded), "{forgot}");
}
