//! `pagu mcp`.

use pagu_testkit::{ChatServer, TestHome, available, call};
use serde_json::{Value, json};

use crate::{
    hook_support::*,
    support::{Ran, Server, command, pagu},
};

fn tool(home: &TestHome, name: &str, arguments: Value) -> Ran {
    pagu(home, &["mcp", "--call", name, &arguments.to_string()])
}

#[test]
fn the_official_python_client_uses_every_tool_with_either_handshake() {
    let python = std::env::var("PAGU_TEST_MCP_PYTHON").ok();
    if !available("PAGU_TEST_MCP_PYTHON", python.is_some()) {
        return;
    }
    let model = ChatServer::answering(|_| call("respond", json!({"message": "Low tide is at noon."})));
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off").set("PAGU_CAPTURE", "rules");
    pagu(&home, &["hatch", "Coral"]).ok();
    capture(&home, "s1", &["Fix the login redirect", "The redirect works."]);
    let _server = Server::start(&home);
    let mut client = home.command(python.unwrap());
    client.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp_client.py"), env!("CARGO_BIN_EXE_pagu")]);
    assert_eq!(piped(client, b"").ok(), "auto ok\nlegacy ok\n");
    assert!(model.requests()[0].to_string().contains("The agent tester (not your owner"));
}

#[test]
fn a_plugin_lists_and_calls_tools_without_a_client() {
    let home = TestHome::default();
    let names = |arguments| {
        Vec::from_iter(pagu(&home, arguments).json().as_array().unwrap().iter().map(|it| it["name"].clone()))
    };
    assert_eq!(names(&["mcp", "--list"]).len(), 13);
    let reading =
        ["memory_search", "memory_read", "memory_timeline", "memory_sessions", "memory_similar", "memory_profile"];
    assert_eq!(names(&["mcp", "--list", "--context", "cron"]), reading);
    let fact = json!({"content": "The shed key is under the blue pot.", "replaces": ""}).to_string();
    assert_eq!(pagu(&home, &["mcp", "--context", "cron", "--call", "memory_remember", &fact]).code, Some(1));
    assert!(stored(&home).is_empty());

    piped(command(&home, &["mcp", "--host", "hermes", "--call", "memory_remember", "-"]), fact.as_bytes()).ok();
    assert!(
        tool(&home, "memory_search", json!({"query": "shed", "limit": "3"})).ok().contains("host:hermes) The shed key")
    );
    let refusals = [
        ("memory_search", json!({}), "`query` is missing"),
        ("memory_search", json!({"query": "x", "limit": 1_000}), "at most 30"),
        ("memory_read", json!({"id": "ffffffff"}), "there is no memory"),
        ("crab_say", json!({"message": "hi"}), "pagu hatch"),
        ("memory_eat", json!({}), "memory_search"),
    ];
    for (name, arguments, why) in refusals {
        let ran = tool(&home, name, arguments);
        assert!(ran.code == Some(1) && ran.stdout.contains(why), "{}", ran.stdout);
    }
    assert!(pagu(&home, &["mcp", "--call", "memory_search", "{query"]).failed().contains("must be JSON"));

    let long = add(&home, &format!("{}The end.", "word ".repeat(5_000)));
    assert!(tool(&home, "memory_read", json!({"id": long})).ok().contains("offset 20000"));
    assert!(tool(&home, "memory_read", json!({"id": long, "offset": 20_000})).ok().contains("The end."));
    pagu(&home, &["hatch", "Coral"]).ok();
    assert!(tool(&home, "crab_say", json!({"message": "hi"})).ok().contains("Coral will read it later"));
}
