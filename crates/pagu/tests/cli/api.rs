//! What the API does for a caller with the token.

use std::{fs, os::unix::fs::symlink};

use pagu_testkit::{ChatServer, TestHome, text};
use serde_json::{Value, json};

use crate::{
    api_support::{PNG, coral},
    support::Server,
};

fn seqs<'a>(events: impl IntoIterator<Item = &'a Value>) -> Vec<u64> {
    events.into_iter().map(|event| event["seq"].as_u64().unwrap()).collect()
}

#[test]
fn crabs_hatch_from_a_genome_or_from_keys() {
    let home = TestHome::default();
    let server = Server::start(&home);
    assert_eq!(server.fetch("/api/crabs"), json!([]));
    let hatch = |egg: Value| server.ask("POST /api/crabs", egg);
    let given = hatch(json!({"name": "Old Salt", "genome": "AB".repeat(32), "about": "knots"})).json();
    assert_eq!([&given["id"], &given["genome"], &given["about"]], ["old-salt", &"ab".repeat(32), "knots"]);

    let genome =
        |name: &str, ms: f64| hatch(json!({"name": name, "keys": [["é", 1], ["b", ms]]})).json()["genome"].take();
    let (a, b, c) = (genome("a", 20.5), genome("b", 20.5), genome("c", 20.6));
    assert!(a == b && b != c, "the same keys at the same times give the same genome");

    assert!(hatch(json!({"name": "old salt"})).refused(409).contains("already"));
    assert!(hatch(json!({"name": "../x"})).refused(400).contains("name"));
    assert!(hatch(json!({"name": "x", "genome": "abc"})).refused(400).contains("64 hex"));
    assert_eq!(server.fetch("/api/crabs").as_array().unwrap().len(), 4);
}

#[test]
fn bad_requests_are_told_what_is_wrong() {
    let (server, _home) = coral(TestHome::default());
    let long = json!({"text": "x".repeat(40_000)}).to_string();
    for (line, body, status, why) in [
        ("POST /api/crabs/coral/messages", "{", 400, "JSON"),
        ("POST /api/crabs/coral/messages", "{}", 400, "`text`"),
        ("POST /api/crabs/coral/messages", r#"{"text": " "}"#, 400, "empty"),
        ("POST /api/crabs/coral/messages", &long, 400, "at most"),
        ("POST /api/crabs/nobody/messages", r#"{"text": "hi"}"#, 404, "no crab"),
        ("POST /api/crabs/coral/snapshot", r#"{"image": "data:image/png;base64,AAAA"}"#, 400, "PNG"),
        ("GET /api/crabs/..%2Fcrabs%2Fcoral", "", 404, "no crab"),
        ("GET /api/crabs/coral/events?after=-1", "", 400, "after"),
        ("GET /api/crabs/coral/events?after=1&before=5", "", 400, "not both"),
        ("GET /api/crabs/coral/prompts/7", "", 404, "keep_prompts"),
        ("DELETE /api/crabs/coral/memories/none", "", 404, "no memory"),
        ("POST /api/crabs/coral/files?name=..", "", 400, "name"),
        ("DELETE /api/crabs", "", 405, "openapi.json"),
        ("GET /api/nothing", "", 404, "openapi.json"),
    ] {
        let refusal = server.ask(line, body).refused(status);
        assert!(refusal.contains(why), "{line}: {refusal}");
    }
    for (line, limit) in [("POST /api/crabs/coral/messages", 4), ("POST /api/crabs/coral/files?name=a", 32)] {
        let length = ((limit << 20) + 1).to_string();
        let unread = server.bare(line, &[("Authorization", &server.bearer()), ("Content-Length", &length)], b"");
        assert!(unread.refused(413).contains(&format!("{limit} MiB")));
    }
    assert_eq!(server.events("coral").iter().filter(|event| event["type"] == "message").count(), 0);
    assert_eq!(server.ask("POST /api/crabs/coral/snapshot", json!({"image": PNG})).status, 202);
}

#[test]
fn the_journal_pages_both_ways_and_a_socket_resumes_from_any_cursor() {
    let model = ChatServer::new([]);
    let (server, _home) = coral(TestHome::default().with_model(&model));
    server.ask("POST /api/crabs/coral/pause", json!({"on": true}));
    // Each key comes twice, and counts once.
    for key in (6..500).map(|number| (number / 2).to_string()) {
        assert_eq!(server.ask("POST /api/crabs/coral/messages", json!({"text": "hi", "key": key})).status, 202);
    }
    let page = |query: &str| seqs(server.fetch(&format!("/api/crabs/coral/events?{query}")).as_array().unwrap());
    assert_eq!(page(""), Vec::from_iter(1..=200));
    assert_eq!(page("after=247"), [248, 249]);
    assert_eq!(page("before=10&limit=3"), [7, 8, 9]);
    assert!(page("after=249").is_empty() && page("after=18446744073709551615").is_empty());

    let mut socket = server.socket("/api/crabs/coral/live?after=5", &[("authorization", &server.bearer())]).unwrap();
    server.say("coral", "one more");
    let frames = socket.until(|frame| frame["events"].as_array().unwrap().iter().any(|event| event["seq"] == 250));
    assert_eq!(seqs(frames.iter().flat_map(|frame| frame["events"].as_array().unwrap())), Vec::from_iter(6..=250));
    assert_eq!(frames[0]["status"]["state"], "paused");
}

#[test]
fn a_reply_streams_and_leaves_a_memory_and_a_cost() {
    let model = ChatServer::new([text("Limpets find their way home.")]);
    let home = TestHome::default().with_model(&model).set("PAGU_PRICE_INPUT", "1").set("PAGU_PRICE_OUTPUT", "10");
    let (server, _home) = coral(home);
    let mut socket = server.socket("/api/crabs/coral/live", &[("authorization", &server.bearer())]).unwrap();
    server.say("coral", "Tell me something");
    let frames = socket.until(|frame| frame["events"].to_string().contains("cycle_end"));
    let streamed: String = frames.iter().filter_map(|frame| frame["text"].as_str()).collect();
    assert_eq!(streamed, "Limpets find their way home.");
    assert_eq!(server.fetch("/api/crabs/coral/digest?after=1")["said"], json!([streamed]));

    let found = server.fetch("/api/crabs/coral/memories?q=limpets");
    assert_eq!((&found["total"], &found["memories"][0]["content"]), (&json!(2), &json!(streamed)));
    let memory = format!("/api/crabs/coral/memories/{}", found["memories"][0]["id"].as_str().unwrap());
    assert_eq!(server.ask(&format!("DELETE {memory}"), "").status, 204);
    server.ask(&format!("GET {memory}"), "").refused(404);
    assert_eq!(server.nth("coral", "said", 1)["text"], "[forgotten].");

    let spend = server.fetch("/api/spend");
    assert_eq!((&spend["history"][0]["purpose"], &spend["history"][0]["usd"]), (&json!("talk"), &json!(0.0002)));
    assert_eq!(spend["today"]["caps"]["usd"], 1.0);
    let model = server.fetch("/api/model");
    let told = ["provider", "model", "problem", "usd_per_day"].map(|field| &model[field]);
    assert_eq!(json!(told), json!(["custom", "scripted", null, 1.0]));
}

#[test]
fn files_go_in_and_come_out_and_no_path_leaves_the_box() {
    let home = TestHome::default();
    let granted = home.project().join("granted.txt");
    fs::write(&granted, "the crab's tools may read this").unwrap();
    let (server, home) = coral(home.set("PAGU_SANDBOX_READ", granted.to_str().unwrap()));
    let give =
        |name: &str| server.ask(&format!("POST /api/crabs/coral/files?name={name}"), "<p>").json()["path"].take();
    assert_eq!(
        [give("a%20b.html"), give("../../a%20b.html"), give("c.SVG")],
        ["raw/a b.html", "raw/a b-2.html", "raw/c.SVG"]
    );

    let file = |path: &str| server.ask(&format!("GET /api/crabs/coral/files/{path}"), "");
    for (path, kind) in [("raw/a%20b.html", "application/octet-stream"), ("raw/c.SVG", "image/svg+xml")] {
        let answer = file(path);
        assert_eq!((answer.body.as_slice(), answer.header("content-type")), (&b"<p>"[..], kind));
        assert_eq!(
            (answer.header("content-disposition"), answer.header("x-content-type-options")),
            ("attachment", "nosniff")
        );
        assert!(answer.header("content-security-policy").contains("sandbox"));
    }

    let the_box = home.path().join("crabs/coral/box");
    symlink(home.path(), the_box.join("home")).unwrap();
    symlink(&granted, the_box.join("granted")).unwrap();
    fs::write(the_box.join(".hidden"), "").unwrap();
    let absolute = home.path().join("token").display().to_string();
    for path in ["../crab.toml", "..%2F..%2F..%2Ftoken", "raw/../../state.db", "home/token", "granted", &absolute] {
        file(path).refused(403);
    }
    file("raw").refused(400);
    file("absent.md").refused(404);
    file("a%00b").refused(400);
    let listing = server.fetch("/api/crabs/coral/files");
    let paths: Vec<_> = listing["files"].as_array().unwrap().iter().map(|file| &file["path"]).collect();
    assert_eq!(
        (paths, &listing["complete"]),
        (vec![&json!("raw/a b-2.html"), &json!("raw/a b.html"), &json!("raw/c.SVG")], &json!(true))
    );
}
