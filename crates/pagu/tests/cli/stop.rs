//! Stopping a crab, and talking to it while it works.

use pagu_testkit::{ChatServer, Say, TestHome, call, eventually, text};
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

/// It counts for as long as it runs, and ends once `enough` is there.
const COUNTING: &str = "touch begun; until [ -e enough ]; do echo >>count; sleep 0.02; done; echo whole";

/// Pauses the crab, sees the command stand still, and then lets the command end.
fn hold_and_go_on(home: &TestHome) {
    let the_box = home.path().join("crabs/coral/box");
    let counted_in = |millis| {
        let count = || std::fs::read(the_box.join("count")).unwrap_or_default().len();
        let before = count();
        std::thread::sleep(std::time::Duration::from_millis(millis));
        count() - before
    };
    pagu(home, &["pause"]).ok();
    eventually("the command to stand still", || (counted_in(500) == 0).then_some(()));
    std::fs::write(the_box.join("enough"), "").unwrap();
    assert_eq!(counted_in(1_000), 0);
    pagu(home, &["resume"]).ok();
}

#[test]
fn a_pause_holds_the_command_of_a_job_and_it_ends_whole_afterwards() {
    let home = TestHome::default().set("PAGU_PACE", "off");
    pagu(&home, &["hatch", "Coral"]).ok();
    let server = Server::start(&home);
    pagu(&home, &["cron", "add", "in 1s", "--tool", "execute", "--args", &json!({"command": COUNTING}).to_string()])
        .ok();
    wait_for_command(&home);
    assert_eq!(pagu(&home, &["status", "coral", "--json"]).json()["state"], "working");
    hold_and_go_on(&home);
    assert!(server.nth("coral", "job_end", 1)["output"].to_string().contains("whole"));
}

#[test]
fn a_pause_holds_the_command_of_a_cycle_and_no_model_is_called_meanwhile() {
    let model = ChatServer::new([call("execute", json!({"command": COUNTING})), text("Counted.")]);
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off");
    pagu(&home, &["hatch", "Coral"]).ok();
    let server = Server::start(&home);
    server.say("coral", "Count");
    wait_for_command(&home);
    hold_and_go_on(&home);
    assert_eq!(server.nth("coral", "said", 1)["text"], "Counted.");
    assert!(server.nth("coral", "tool_result", 1).to_string().contains("whole"));
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_stop_ends_a_command_that_is_held() {
    let home = TestHome::default().set("PAGU_PACE", "off");
    pagu(&home, &["hatch", "Coral"]).ok();
    let server = Server::start(&home);
    pagu(&home, &["cron", "add", "in 1s", "--tool", "execute", "--args", &json!({"command": ENDLESS}).to_string()])
        .ok();
    wait_for_command(&home);
    pagu(&home, &["pause"]).ok();
    pagu(&home, &["stop"]).ok();
    assert!(server.nth("coral", "job_end", 1)["output"].to_string().contains("the owner stopped it"));
}

#[test]
fn stop_works_as_the_owners_message_in_any_chat_and_the_model_never_sees_it() {
    let model = ChatServer::answering(|_| call("execute", json!({"command": ENDLESS})));
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off");
    pagu(&home, &["hatch", "Coral"]).ok();
    let server = Server::start(&home);
    assert_eq!(pagu(&home, &["say", "/stop", "--wait"]).ok(), "Nothing was under way.\n");
    server.say("coral", "Count for ever");
    wait_for_command(&home);
    let chat = json!({"model": "crab/coral", "messages": [{"role": "user", "content": " /stop\n"}]});
    let (_, answer) = server.request("POST", "/v1/chat/completions", &chat).unwrap();
    assert!(answer.to_string().contains("Stopped cycle 1."), "{answer}");
    assert_eq!(server.nth("coral", "cycle_end", 1)["stopped"], true);
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn the_owner_is_answered_while_a_routine_waits_for_the_model() {
    let busy = Say::Http { status: 503, headers: vec![("retry-after", "100".into())], body: "{}".into() };
    let model = ChatServer::new([busy, text("I am here.")]);
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off");
    pagu(&home, &["hatch", "Coral"]).ok();
    let server = Server::start(&home);
    pagu(&home, &["cron", "add", "in 1s", "--prompt", "Tidy up"]).ok();
    eventually("the routine's call", || model.requests().pop());
    assert_eq!(pagu(&home, &["say", "Are you there?", "--wait"]).ok(), "I am here.\n");
    assert_eq!(server.nth("coral", "cycle_end", 1)["cycle"], 2);
}
