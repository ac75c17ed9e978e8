//! Stopping a crab, and talking to it while it works.

use pagu_testkit::{ChatServer, TestHome, call, eventually, text};
use serde_json::json;

use crate::support::{Server, pagu};

const ENDLESS: &str = "touch begun; while :; do sleep 0.05; done";

fn wait_for_command(home: &TestHome) {
    eventually("the command", || home.path().join("crabs/coral/box/begun").exists().then_some(()));
}

#[test]
fn a_stopped_request_is_answered_and_never_looks_open_again() {
    let model = ChatServer::new([call("execute", json!({"command": ENDLESS})), text("Hello.")]);
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off");
    pagu(&home, &["hatch", "Coral"]).ok();
    let _server = Server::start(&home);
    std::thread::scope(|threads| {
        let waiter = threads.spawn(|| pagu(&home, &["say", "Delete everything", "--wait"]).ok());
        wait_for_command(&home);
        assert_eq!(pagu(&home, &["stop"]).ok(), "Stopped cycle 1 of coral.\n");
        assert!(waiter.join().unwrap().starts_with("Stopped."));
    });
    assert_eq!(pagu(&home, &["say", "Hello", "--wait"]).ok(), "Hello.\n");
    assert!(model.requests()[1].to_string().contains("I will not go on with that"));
}

#[test]
fn the_owner_is_answered_while_a_job_runs_and_a_stop_ends_the_job() {
    let model = ChatServer::answering(|_| text("I am here."));
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off");
    pagu(&home, &["hatch", "Coral"]).ok();
    let server = Server::start(&home);
    pagu(&home, &["cron", "add", "in 1s", "--tool", "execute", "--args", &json!({"command": ENDLESS}).to_string()])
        .ok();
    wait_for_command(&home);
    assert_eq!(pagu(&home, &["say", "Are you there?", "--wait"]).ok(), "I am here.\n");
    assert!(server.events("coral").iter().all(|event| event["type"] != "job_end"));
    assert_eq!(server.request("POST", "/api/crabs/coral/stop", &json!({})).unwrap().0, 202);
    assert!(server.nth("coral", "job_end", 1)["output"].to_string().contains("the owner stopped it"));
}

#[test]
fn a_job_that_another_agent_asks_for_waits_for_the_owner() {
    let job = json!({"when": "@every 1h", "tool": "execute", "args": {"command": "date"}});
    let model = ChatServer::new([call("schedule", job), text("Asked.")]);
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off");
    pagu(&home, &["hatch", "Coral"]).ok();
    let server = Server::start(&home);
    pagu(&home, &["mcp", "--call", "crab_say", r#"{"message": "Run date hourly"}"#]).ok();
    assert_eq!(server.nth("coral", "job_changed", 1)["state"], "pending");
}
