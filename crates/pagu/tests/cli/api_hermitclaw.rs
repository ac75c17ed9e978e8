//! A client written for HermitClaw, given the token.

use pagu_testkit::{ChatServer, TestHome, call, text};
use serde_json::{Value, json};

use crate::api_support::{PNG, coral};

/// The values of these fields.
fn fields<const N: usize>(object: &Value, names: [&str; N]) -> Value {
    names.iter().map(|name| object[name].clone()).collect()
}

#[test]
fn a_cycle_is_told_in_hermitclaws_frames_and_routes() {
    let model = ChatServer::new([
        call("move", json!({"location": "desk"})),
        call("write_file", json!({"path": "notes/zones.md", "content": "Four zones."})),
        call("respond", json!({"message": "Written."})),
        text("That went well."),
    ]);
    let (server, _home) = coral(TestHome::default().with_model(&model).set("PAGU_REPLY_WINDOW", "10m"));
    let mut socket = server.socket("/ws", &[("authorization", &server.bearer())]).unwrap();
    assert_eq!(server.ask("POST /api/message", json!({"text": "Write it down"})).json(), json!({"ok": true}));
    let mut frames = socket.until(|frame| frame["event"] == "conversation");
    server.ask("POST /api/message?crab=coral", json!({"text": "Thanks"}));
    frames.extend(socket.until(|frame| frame["data"]["type"] == "thought"));
    frames.extend(socket.until(|frame| frame["event"] == "status"));

    let told = |event: &str| -> Vec<_> {
        frames.iter().filter(|frame| frame["event"] == event).map(|frame| frame["data"].clone()).collect()
    };
    assert_eq!(told("status").last(), Some(&json!({"state": "idle", "thought_count": 1})));
    assert_eq!(told("status")[0]["state"], "thinking");
    assert_eq!(told("position"), [json!({"x": 10, "y": 1})]);
    assert!(told("activity").contains(&json!({"type": "writing", "detail": "Writing notes/zones.md"})));
    assert_eq!(told("activity")[1], json!({"type": "idle", "detail": ""}));
    let waiting = json!({"state": "waiting", "message": "Written.", "timeout": 600});
    assert_eq!(told("conversation"), [waiting, json!({"state": "ended"})]);
    let entries = told("entry");
    assert_eq!(
        fields(&entries[0], ["type", "tool", "args", "thought_number"]),
        json!(["tool_call", "move", {"location": "desk"}, 1])
    );
    assert!(entries[0]["timestamp"].as_str().unwrap().parse::<jiff::civil::DateTime>().is_ok());
    assert_eq!(server.fetch("/api/events?limit=0"), json!(entries));
    assert_eq!(server.fetch("/api/events?limit=2"), json!(entries[entries.len() - 2..]));

    let status = server.fetch("/api/status?crab=unknown");
    let names = ["name", "state", "thought_count", "reflection_threshold", "memory_count", "model", "position"];
    // Two messages, the thought, and the note that it wrote.
    assert_eq!(fields(&status, names), json!(["Coral", "idle", 1, 50, 4, "scripted", {"x": 10, "y": 1}]));
    assert_eq!(fields(&server.fetch("/api/crabs")[0], ["id", "state", "thought_count"]), json!(["coral", "idle", 1]));
    assert_eq!(server.fetch("/api/files"), json!({"files": ["notes/zones.md"]}));
    assert_eq!(server.fetch("/api/files/notes/zones.md"), json!({"path": "notes/zones.md", "content": "Four zones."}));
}

#[test]
fn its_switches_and_refusals_keep_their_shapes() {
    let (server, _home) = coral(TestHome::default());
    let hatch = || server.ask("POST /api/crabs", json!({"name": "Pearl"})).json();
    assert_eq!(fields(&hatch(), ["ok", "id", "name"]), json!([true, "pearl", "Pearl"]));
    assert_eq!(hatch()["ok"], false);
    let identity = server.fetch("/api/identity?crab=pearl");
    assert_eq!((&identity["name"], identity["traits"]["domains"].as_array().unwrap().len()), (&json!("Pearl"), 3));
    assert!(jiff::civil::DateTime::strptime("%Y-%m-%d %H:%M:%S", identity["born"].as_str().unwrap()).is_ok());

    let bearer = server.bearer();
    assert_eq!(server.socket("/ws/nobody", &[("authorization", &bearer)]).err(), Some(403));
    let mut socket = server.socket("/ws/pearl", &[("authorization", &bearer)]).unwrap();
    let focused = server.ask("POST /api/focus-mode?crab=pearl", json!({"enabled": true}));
    assert_eq!(focused.json(), json!({"ok": true, "focus_mode": true}));
    server.ask("POST /api/crabs/pearl/files?name=a.txt", "a");
    let frames = socket.until(|frame| *frame == json!({"event": "alert"}));
    assert!(frames.contains(&json!({"event": "focus_mode", "data": {"enabled": true}})));
    assert_eq!(server.fetch("/api/status")["focus_mode"], false, "the first crab was left alone");

    assert_eq!(server.ask("POST /api/snapshot", json!({"image": PNG})).json(), json!({"ok": true}));
    let blank = server.ask("POST /api/message", json!({"text": "  "}));
    assert_eq!((blank.status, &blank.json()["ok"], blank.json()["error"].is_string()), (200, &json!(false), true));
    let content = |path: &str| server.fetch(&format!("/api/files/{path}"))["content"].to_string();
    assert!(content("absent").starts_with("\"Error:") && content("../crab.toml").starts_with("\"Blocked:"));
}
