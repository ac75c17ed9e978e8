//! What a crab keeps when pagu is killed.

use std::{collections::BTreeSet, fs, time::Duration};

use pagu_testkit::{ChatServer, TestHome, call, eventually, text};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Server, pagu};

#[test]
fn a_command_cut_short_is_reported_as_interrupted_and_not_run_again() {
    let model = ChatServer::new([call("execute", json!({"command": "echo x >> count.txt; sleep 30"})), text("Hello!")]);
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off");
    let count = home.path().join("crabs/pagu/box/count.txt");
    let server = Server::start_with(&home, &["--port", "0"]);
    server.say("pagu", "Count.");
    eventually("the command", || fs::read_to_string(&count).ok().filter(|text| !text.is_empty()));
    drop(server);

    let server = Server::start(&home);
    server.nth("pagu", "cycle_end", 1);
    let messages = &model.requests()[1]["messages"];
    assert!(messages[3]["role"] == "tool" && messages[3].to_string().contains("interrupted"), "{messages}");
    assert_eq!(fs::read_to_string(&count).unwrap(), "x\n");
    assert!(server.events("pagu").iter().all(|event| event["type"] != "file_dropped"));
}

#[test]
fn a_hundred_kills_lose_no_message_and_repeat_no_tool_call() {
    let mut calls = 0;
    let model = ChatServer::answering(move |request| {
        calls += 1;
        match request["messages"].as_array().unwrap().last().unwrap()["role"].as_str() {
            Some("user") if request["tools"].is_array() => {
                call("execute", json!({"command": format!("echo {calls} >> ran.txt")}))
            }
            _ => text(&format!("Thought {calls}.")),
        }
    });
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off").set("PAGU_TOKENS_PER_DAY", "off");
    pagu(&home, &["hatch", "Coral"]).ok();
    let send = |server: &Server, number: usize| {
        let message = json!({"text": format!("parcel <{number}>"), "key": number.to_string()});
        server
            .request("POST", "/api/crabs/coral/messages", &message)
            .inspect(|reply| assert_eq!(reply.0, 202))
            .is_some()
    };

    let (mut dice, mut acknowledged) = (fastrand::Rng::with_seed(9), 0);
    for kill in 0..100 {
        // Some lives are long enough for a command even on a busy machine.
        let longest = if kill % 10 == 0 { 1_000_000 } else { 160_000 };
        let (server, life) = (Server::start(&home), Duration::from_micros(dice.u64(..longest)));
        std::thread::scope(|threads| {
            threads.spawn(|| {
                std::thread::sleep(life);
                server.signal(Signal::KILL);
            });
            // A message without an answer is sent again under its key, as a client would.
            while send(&server, acknowledged) {
                acknowledged += 1;
                std::thread::sleep(Duration::from_millis(dice.u64(..40)));
            }
        });
    }
    let server = Server::start(&home);
    assert!(send(&server, acknowledged));
    let last = format!("parcel <{acknowledged}>");
    let heard = eventually("the last message", || {
        Some(Value::from(model.requests()).to_string()).filter(|all| all.contains(&last))
    });
    eventually("a command", || home.path().join("crabs/coral/box/ran.txt").exists().then_some(()));
    let events = server.events("coral");
    drop(server);

    let sent: Vec<_> = (0..=acknowledged).map(|number| format!("parcel <{number}>")).collect();
    assert_eq!(sent.iter().find(|message| !heard.contains(*message)), None);
    let of_type = |kind: &'static str| events.iter().filter(move |event| event["type"] == kind);
    assert_eq!(of_type("message").map(|event| event["text"].as_str().unwrap()).collect::<Vec<_>>(), sent);
    let ran = fs::read_to_string(home.path().join("crabs/coral/box/ran.txt")).unwrap();
    assert_eq!(ran.lines().count(), ran.lines().collect::<BTreeSet<_>>().len(), "a command ran twice");
    assert!(ran.lines().count() >= of_type("tool_result").filter(|event| event["ok"] == true).count());
    for database in ["home.db", "crabs/coral/state.db"] {
        let connection = rusqlite::Connection::open(home.path().join(database)).unwrap();
        assert_eq!(connection.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
    }
    let interrupted = of_type("tool_result").filter(|event| event["ok"] == false).count();
    println!("{} messages, {} commands, {interrupted} interrupted", sent.len(), ran.lines().count());
}
