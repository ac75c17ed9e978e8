//! The gateway of a running `pagu serve`.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
};

use pagu_testkit::{ChatServer, TestHome, call, eventually, text};
use serde_json::{Value, json};

use crate::support::{Server, pagu};

struct Gateway {
    server: Server,
    home: TestHome,
    model: ChatServer,
}

impl Gateway {
    /// Its model notes each task in `log`. A task that starts with `hold` then waits for a file named `go`.
    fn start(settings: &str) -> Self {
        let model = ChatServer::answering(|request| match request["messages"].as_array().unwrap().as_slice() {
            [_, task] => {
                let task = task["content"].as_str().unwrap();
                let wait = if task.starts_with("hold") { "; until [ -e go ]; do sleep 0.05; done" } else { "" };
                call("execute", json!({"command": format!("echo {task} >> log{wait}"), "timeout": 120_000}))
            }
            _ => text("All noted."),
        });
        let home = TestHome::default().with_model(&model);
        fs::write(home.path().join("config.toml"), settings).unwrap();
        Self { server: Server::start(&home), home, model }
    }

    /// Sends a request and leaves its answer unread.
    fn open(&self, path: &str, body: Value) -> TcpStream {
        let (Server { address, token, .. }, body) = (&self.server, body.to_string());
        let mut stream = TcpStream::connect(address).unwrap();
        let head = format!("Host: {address}\r\nAuthorization: Bearer {token}\r\nContent-Length: {}", body.len());
        write!(stream, "POST {path} HTTP/1.0\r\n{head}\r\n\r\n{body}").unwrap();
        stream
    }

    fn post(&self, path: &str, body: Value) -> (u16, Value) {
        self.server.request("POST", path, &body).unwrap()
    }

    fn await_queue(&self, total: u64, active: u64) -> Value {
        let queue = || self.server.request("GET", "/queue", &Value::Null).unwrap().1;
        eventually("the queue", || Some(queue()).filter(|queue| queue["total"] == total && queue["active"] == active))
    }

    fn log(&self) -> Vec<String> {
        let log = fs::read_to_string(self.home.path().join("gateway/log")).unwrap_or_default();
        log.lines().map(Into::into).collect()
    }

    fn await_log(&self, lines: usize) {
        eventually("the tasks to start", || (self.log().len() == lines).then_some(()));
    }
}

fn frames(mut stream: TcpStream) -> Vec<(String, Value)> {
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    assert!(head.contains("text/event-stream") && head.contains("no-cache"), "{head}");
    let frames = body.split("\n\n").filter_map(|frame| frame.strip_prefix("event: ")?.split_once("\ndata: "));
    frames.map(|(name, data)| (name.into(), serde_json::from_str(data).unwrap())).collect()
}

#[test]
fn a_task_runs_in_the_gateways_own_folder_and_answers_with_clawagents_fields() {
    let gateway = Gateway::start("");
    for (lane, meant) in [(json!(" CRON "), "cron"), (json!("sideways"), "main"), (Value::Null, "main")] {
        let (code, report) = gateway.post("/chat", json!({"task": "tea", "lane": lane}));
        let fields = ["success", "lane", "status", "result", "iterations"].map(|field| &report[field]);
        assert_eq!((code, json!(fields)), (200, json!([true, meant, "done", "All noted.", 2])));
    }
    assert_eq!(gateway.log(), ["tea"; 3]);
    assert_eq!(pagu(&gateway.home, &["runs", "--json"]).json().as_array().unwrap().len(), 3);

    let idle = json!({"lanes": {"main": 0, "cron": 0, "subagent": 0, "nested": 0}, "total": 0, "active": 0});
    assert_eq!(gateway.await_queue(0, 0), idle);
    let health = gateway.server.request("GET", "/health", &Value::Null).unwrap().1;
    assert_eq!(json!([health["status"], health["provider"], health["model"]]), json!(["ok", "custom", "scripted"]));
}

#[test]
fn the_stream_tells_each_step_in_order() {
    let gateway = Gateway::start("");
    let frames = frames(gateway.open("/chat/stream", json!({"task": "tea"})));
    let names: Vec<_> = frames.iter().map(|(name, data)| data["kind"].as_str().unwrap_or(name)).collect();
    let steps =
        ["queued", "started", "tool_call", "tool_result", "text", "text", "final_content", "agent_done", "done"];
    assert_eq!(names, steps);
    assert_eq!(frames[0].1, json!({"lane": "main", "position": 0}));
    assert_eq!((frames[2].0.as_str(), &frames[2].1["data"]["name"]), ("agent", &json!("execute")));
    assert_eq!(frames[8].1["result"], "All noted.");
}

#[test]
fn lanes_are_independent_ordered_and_bounded() {
    let gateway = Gateway::start("lane_queue = 2\nlanes = { cron = 2 }");
    let mut held = Vec::new();
    for (task, lane, active) in [("hold", "main", 1), ("second", "main", 1), ("third", "main", 1)] {
        held.push(gateway.open("/chat/stream", json!({"task": task, "lane": lane})));
        gateway.await_queue(held.len() as u64, active);
    }
    for path in ["/chat", "/chat/stream"] {
        let (code, refusal) = gateway.post(path, json!({"task": "fourth"}));
        assert_eq!((code, &refusal["success"]), (429, &json!(false)));
    }
    gateway.await_log(1);
    held.extend(["hold-a", "hold-b"].map(|task| gateway.open("/chat/stream", json!({"task": task, "lane": "cron"}))));
    assert_eq!(gateway.await_queue(5, 3)["lanes"], json!({"main": 3, "cron": 2, "subagent": 0, "nested": 0}));
    gateway.await_log(3);

    fs::write(gateway.home.path().join("gateway/go"), "").unwrap();
    let streams: Vec<_> = held.into_iter().map(frames).collect();
    assert!(streams.iter().all(|frames| frames.last().unwrap().1["status"] == "done"));
    assert_eq!(streams[..3].iter().map(|frames| &frames[0].1["position"]).collect::<Vec<_>>(), [0, 1, 2]);
    assert_eq!(gateway.log()[3..], ["second", "third"]);
}

#[test]
fn a_client_that_leaves_cancels_its_run_or_gives_up_its_place() {
    for path in ["/chat", "/chat/stream"] {
        let gateway = Gateway::start("");
        let running = gateway.open(path, json!({"task": "hold"}));
        gateway.await_log(1);
        let waiting = gateway.open(path, json!({"task": "never"}));
        gateway.await_queue(2, 1);
        drop(waiting);
        gateway.await_queue(1, 1);
        drop(running);
        gateway.await_queue(0, 0);
        let status = || pagu(&gateway.home, &["runs", "--json"]).json()[0]["status"].clone();
        eventually("the cancellation", || (status() == "cancelled").then_some(()));
        assert_eq!((gateway.log(), gateway.model.requests().len()), (vec!["hold".into()], 1));
    }
}

#[test]
fn bad_requests_and_a_missing_model_are_clear_errors() {
    let home = TestHome::default();
    let mut gateway = Gateway { server: Server::start(&home), home, model: ChatServer::new([]) };
    for body in [json!({}), json!(["tea"]), json!({"task": " "}), json!({"task": 7})] {
        let (code, refusal) = gateway.post("/chat", body);
        assert!(code == 400 && refusal["error"].is_string(), "{code} {refusal}");
    }
    let (code, failure) = gateway.post("/chat", json!({"task": "tea"}));
    assert!(code == 500 && failure["success"] == false && failure["error"].as_str().unwrap().contains("no model"));
    assert_eq!(frames(gateway.open("/chat/stream", json!({"task": "tea"}))).last().unwrap().0, "error");

    gateway.server.token = "wrong".into();
    assert_eq!(gateway.post("/chat", json!({"task": "tea"})).0, 401);
}

#[test]
fn every_field_is_honoured_or_refused() {
    let Gateway { server, home, model } = &Gateway::start("");
    let post = |body| server.request("POST", "/chat", &body).unwrap();
    let first =
        json!({"task": "one", "session_id": "s", "instruction": "Be a pirate.", "model": "other", "cwd": "a/b"});
    assert_eq!(post(first).1["session_id"], "s");
    let asked = &model.requests()[0];
    assert!(asked["model"] == "other" && asked["messages"][0]["content"].as_str().unwrap().starts_with("Be a pirate."));
    assert_eq!(fs::read_to_string(home.path().join("gateway/a/b/log")).unwrap(), "one\n");
    for (session, remembers) in [("s", true), ("t", false)] {
        let before = model.requests().len();
        assert_eq!(post(json!({"task": "two", "session_id": session})).0, 200);
        assert_eq!(model.requests()[before].to_string().contains("echo one"), remembers);
    }
    std::os::unix::fs::symlink(home.project(), home.path().join("gateway/out")).unwrap();
    for (field, value) in
        [("cwd", json!("../x")), ("cwd", json!(home.project())), ("cwd", json!("out/x")), ("colour", json!(1))]
    {
        let (status, refusal) = post(json!({"task": "three", field: value}));
        assert!(status == 400 && refusal["error"].to_string().contains(field), "{refusal}");
    }
    assert!(!home.project().join("x").exists());
}

#[test]
fn of_the_requests_that_come_at_once_in_one_session_only_one_begins() {
    let gateway = Gateway::start("lane_concurrency = 8");
    let streams = [(); 8].map(|()| gateway.open("/chat", json!({"task": "hold", "session_id": "s"})));
    gateway.await_log(1);
    gateway.await_queue(1, 1);
    fs::write(gateway.home.path().join("gateway/go"), "").unwrap();
    let mut statuses = streams.map(|stream| std::io::read_to_string(stream).unwrap()[9..12].to_owned());
    statuses.sort();
    assert_eq!(statuses, ["200", "409", "409", "409", "409", "409", "409", "409"]);
}
