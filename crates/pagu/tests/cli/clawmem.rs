//! `pagu memory serve`, and the binary under the name `clawmem`.

use std::{fs, os::unix::fs::symlink, process::Command};

use pagu_testkit::{ChatServer, TestHome, eventually, text};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    hook_recall::embedder,
    hook_support::*,
    support::{Server, command, pagu},
};

fn clawmem(home: &TestHome, arguments: &[&str]) -> Command {
    let link = home.user().join("clawmem");
    let _ = symlink(env!("CARGO_BIN_EXE_pagu"), &link);
    let mut command = home.command(link);
    command.args(arguments);
    command
}

fn served(home: &TestHome) -> Server {
    Server::of_vault(home, command(home, &["memory", "serve", "--port", "0"]))
}

impl Server {
    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let answer = self.ask(&format!("POST {path}"), body);
        assert_eq!(answer.status, 200, "{}", answer.json());
        answer.json()
    }
}

#[test]
fn the_link_answers_the_hermes_plugins_hooks() {
    let home = TestHome::default().set("CLAWMEM_PROFILE", "deep");
    assert!(piped(clawmem(&home, &["--version"]), b"").ok().starts_with("clawmem 0.28.0 (pagu "));
    let said = messages(&["We decided to use DHL for shipping labels.", "The label printer is wired up."]);
    let line = |message| {
        format!("{}\n", json!({"type": "message", "message": message, "timestamp": "2026-03-14T08:00:00.000Z"}))
    };
    let path = append(&home, "clawmem-transcripts/a.jsonl", &String::from_iter(said.into_iter().map(line)));
    let hook = |name, input| context(clawmem(&home, &["hook", name]), &input);
    for name in ["precompact-extract", "decision-extractor", "handoff-generator", "feedback-loop", "curator-nudge"] {
        assert_eq!(hook(name, json!({"session_id": "a", "transcript_path": path})), "");
    }
    assert!(hook("postcompact-inject", json!({"session_id": "a"})).contains("before its context was compacted"));
    let next =
        json!({"session_id": "b", "transcript_path": path.with_file_name("b.jsonl"), "prompt": "shipping labels"});
    assert!(hook("session-bootstrap", next.clone()).contains("Left at: The label printer"));
    assert!(hook("context-surfacing", next).contains("(2026-03-14, decision, host:hermes) We decided"));

    import(&home, (0..30).map(|n| json!({"content": format!("Zeppelin {n} is moored.")})));
    assert_eq!(hook("context-surfacing", json!({"prompt": "zeppelin"})).matches("is moored").count(), 15);
}

#[test]
fn the_link_reads_clawmems_model_variables() {
    let (embedder, model) = (embedder(), ChatServer::answering(|_| text(r#"{"summary": "The car was parked."}"#)));
    let home =
        TestHome::default().set("PAGU_PROVIDER", "").set("PAGU_EMBEDDER", "").set("CLAWMEM_NO_LOCAL_MODELS", "true");
    let home =
        home.set("CLAWMEM_EMBED_URL", &embedder.url("")).set("CLAWMEM_SERVE_PORT", "0").set("HF_HUB_OFFLINE", "1");
    let home = home.set("CLAWMEM_LLM_URL", model.url().trim_end_matches("/v1")).set("CLAWMEM_LLM_MODEL", "tiny");
    let said = messages(&["Park the car on level three."]);
    context(clawmem(&home, &["hook", "decision-extractor"]), &json!({"session_id": "a", "messages": said}));
    eventually("the summary", || of_kind(&home, "handoff")[0].starts_with("Summary: The car").then_some(()));
    assert_eq!(model.requests()[0]["model"], "tiny");
    let server = Server::of_vault(&home, clawmem(&home, &["serve"]));
    eventually("a match by meaning", || {
        (server.post("/retrieve", json!({"query": "automobile"}))["count"] == 1).then_some(())
    });
}

#[test]
fn the_vault_is_served_under_no_name_without_a_token() {
    let home = TestHome::default();
    let foreign = [("Host", "rebound.example"), ("Origin", "https://elsewhere.example"), ("Origin", "null")];
    let mut link = Server::of_vault(&home, clawmem(&home, &["serve", "--port", "0"]));
    link.bare("GET /health", &[], b"").refused(401);
    assert_eq!(link.fetch("/health")["service"], "clawmem");
    foreign.into_iter().for_each(|name| drop(link.bare("POST /retrieve", &[name], br#"{"query": "x"}"#).refused(403)));
    link.signal(Signal::TERM);
    assert!(link.child.wait().unwrap().success());

    let own = served(&home);
    own.bare("GET /health", &[], b"").refused(401);
    own.bare("GET /sessions", &[("Authorization", &own.bearer()), foreign[0]], b"").refused(403);
    let home = home.set("CLAWMEM_API_TOKEN", "theirs");
    let closed = Server::of_vault(&home, clawmem(&home, &["serve", "--port", "0"]));
    closed.bare("GET /health", &[], b"").refused(401);
    closed.bare("GET /health", &[("Authorization", "Bearer wrong")], b"").refused(401);
    assert_eq!(closed.bare("GET /health", &[("Authorization", "Bearer theirs")], b"").status, 200);
}

#[test]
fn the_reading_routes_answer_in_clawmems_shapes_and_wake_no_crab() {
    let model = ChatServer::new([]);
    let home = TestHome::default().with_model(&model).set("PAGU_CAPTURE", "rules");
    pagu(&home, &["hatch", "Coral"]).ok();
    let file = append(&home, "notes/shed.md", "# Shed\nThe shed key is under the blue pot.\n");
    pagu(&home, &["memory", "collection", "add", file.parent().unwrap().to_str().unwrap()]).ok();
    let spare = add(&home, "A spare shed key is with the neighbour.");
    hook(
        &home,
        "session-end",
        json!({"session_id": "a", "messages": messages(&["Fix the gate", "The gate is fixed."])}),
    );
    let server = served(&home);

    let found = server.post(
        "/retrieve",
        json!({"query": "Where did I put the key to the shed?", "compact": true, "collection": "notes"}),
    );
    let (first, docid) = (&found["results"][0], found["results"][0]["docid"].as_str().unwrap());
    assert_eq!(
        (&found["count"], &first["path"], &first["title"]),
        (&json!(1), &json!("notes/shed.md"), &json!("Shed"))
    );
    assert_eq!(first["snippet"], "The shed key is under the blue pot.");
    assert_eq!(
        server.fetch(&format!("/graph/similar/{}?limit=5", &docid[..6]))["similar"],
        json!([format!("note/{spare}")])
    );
    let around = server.fetch(&format!("/timeline/{spare}?before=5&after=5"));
    assert_eq!(
        [&around["before"][0]["id"], &around["focus"]["id"], &around["after"][0]["contentType"]],
        [docid, &spare, "handoff"]
    );
    let session = &server.fetch("/sessions?limit=5")["sessions"][0];
    assert!(session["sessionId"] == "a" && session["endedAt"].is_string() && session["filesChanged"] == json!([]));
    assert!(session["summary"].as_str().unwrap().contains("The gate is fixed."));

    fs::write(&file, "# Shed\nThe shed key has moved to the porch.\n").unwrap();
    server.post("/reindex", json!({}));
    assert_eq!(server.fetch(&format!("/documents/%23{}", &docid[..6]))["body"], "The shed key has moved to the porch.");
    assert_eq!(server.fetch("/documents?pattern=notes/**/*.md")["documents"][0]["docid"], docid);
    server.ask("GET /documents/ffffff", "").refused(404);
    server.ask("GET /sessions?limit=many", "").refused(400);
    server.ask("POST /retrieve", "{").refused(400);
    server.ask("POST /search", "{}").refused(400);
    server.ask("GET /graph/causal/ffffff", "").refused(404);
    assert!(model.requests().is_empty() && !home.path().join("serve.lock").exists());
}

#[test]
fn the_lifecycle_routes_change_only_what_they_name() {
    let home = TestHome::default();
    let old = |id, text| json!({"id": id, "content": text, "kind": "handoff", "timestamp": "2020-01-01"});
    import(&home, [old("fence", "Painted the fence."), old("boat", "Sold the boat."), old("roof", "Mended the roof.")]);
    let (server, note) = (served(&home), add(&home, "The shed key is under the blue pot."));
    let finds = |query: &str| server.post("/search", json!({"query": query}))["count"] == 1;
    server.ask("POST /documents/roof/pin", "");
    assert_eq!(server.post("/lifecycle/sweep", json!({}))["candidates"], 2);
    assert!(finds("fence"));
    server.post("/lifecycle/sweep", json!({"dry_run": false}));
    server.post(&format!("/documents/{note}/snooze"), json!({"until": "2099-01-01"}));
    assert_eq!(server.fetch("/lifecycle/status"), json!({"active": 2, "archived": 2, "pinned": 1, "snoozed": 1}));

    server.ask("POST /lifecycle/restore", "{}").refused(400);
    assert_eq!(server.post("/lifecycle/restore", json!({"query": "fence"}))["restored"], 1);
    assert_eq!(["fence", "boat", "roof", "shed"].map(finds), [true, false, true, false]);
    server.post(&format!("/documents/{note}/snooze"), json!({"unsnooze": true}));
    assert!(finds("shed"));
    server.post(&format!("/documents/{note}/forget"), json!({}));
    server.ask(&format!("GET /documents/{note}"), "").refused(404);
}
