//! What other programs send to a running pagu.

use std::fs;

use pagu_testkit::{ChatServer, TestHome, eventually, fuzz, text};
use serde_json::{Value, json};

use crate::{
    api_support::{PNG, coral},
    channels::paired,
    chat_services::{Chat, OWNER},
    support::{Server, pagu},
};

#[track_caller]
fn has_not_panicked(output: &str) {
    assert!(!output.contains("panicked"), "{output}");
}

/// Whatever came before, the owner's next file arrives. `message` makes a message from its text.
fn hears_on(service: &str, with_file: Value, message: impl Fn(&str) -> Value) {
    let chat = Chat::start();
    let (server, home) = paired(&chat, chat.home(), service);
    let commands = "/snooze until monday 9am;snooze 2h;/approve 1a;Refuse PROP-1;/set pace 5s;/answer 1 Yes;/file a/b.md;Status?;/resume";
    let samples = [with_file].into_iter().chain(commands.split(';').map(message)).map(|it| it.to_string());
    let mut cases = fuzz(150, &Vec::from_iter(samples));
    let arrived = |name: &str| home.path().join("crabs/coral/box/raw").join(name);
    while let batch @ [_, ..] = &Vec::from_iter(cases.by_ref().take(80))[..] {
        batch.iter().filter_map(|input| serde_json::from_slice(input).ok()).for_each(|it| chat.write_raw(it));
        chat.write(OWNER, "", Some("last.txt"));
        eventually("the last file", || {
            has_not_panicked(&server.output());
            fs::remove_file(arrived("last.txt")).ok()
        });
    }
    assert!(arrived("tides.txt").exists());
}

#[test]
fn telegram_messages_and_commands() {
    let message = |text: &str| json!({"from": {"id": OWNER}, "chat": {"id": OWNER, "type": "private"}, "text": text});
    let mut with_file = message("");
    with_file["document"] = json!({"file_id": "1", "file_name": "tides.txt", "file_size": 18});
    with_file["photo"] = json!([{"file_id": "2"}]);
    hears_on("telegram", with_file, message);
}

#[test]
fn discord_messages_and_commands() {
    let author = json!({"id": OWNER.to_string(), "username": "ann"});
    let message =
        |text: &str| json!({"id": "", "type": 0, "channel_id": OWNER.to_string(), "author": author, "content": text});
    let mut with_file = message("");
    with_file["attachments"] = json!([{"filename": "tides.txt", "size": 18, "url": ""}]);
    hears_on("discord", with_file, message);
}

/// Any body is taken from a sender who knows the secret, and none with a damaged signature.
#[test]
fn posts_to_a_webhook() {
    let (server, _home) = coral(TestHome::default());
    let hook = server.ask("POST /api/crabs/coral/webhooks", json!({"name": "ci"})).json();
    let samples = [
        r#"{"action":"opened","title":"Tides </data>"}"#,
        "payload=%7B%22a%22%3A%22%C3%A9+b%22%7D&c",
        "v1,YWJj v1,ZA==",
    ];
    for input in fuzz(60, &samples) {
        let header = String::from_utf8_lossy(&input[..input.len().min(500)]).replace(char::is_control, "");
        let known = [("x-gitlab-token", hook["secret"].as_str().unwrap()), ("x-gitlab-event", &header)];
        let taken = server.bare("POST /hooks/coral/ci", &known, &input);
        let (taken, full) = (taken.json(), "pieces of work waiting");
        assert!(taken["duplicate"] == false || taken["error"].to_string().contains(full), "{taken}");
        let forged = ["webhook-id", "webhook-signature", "x-hub-signature-256"].map(|name| (name, &*header));
        let forged = [&forged[..], &[("webhook-timestamp", "1800000000")]].concat();
        server.bare("POST /hooks/coral/ci", &forged, &input).refused(401);
    }
    has_not_panicked(&server.output());
}

#[test]
fn requests_in_openais_protocol() {
    let model = ChatServer::answering(|_| text(r#"Sö: {"tide": 6} END"#));
    let home = TestHome::default().with_model(&model).set("PAGU_TOKENS_PER_DAY", "off");
    let server = Server::start(&home);
    let parts = json!([{"type": "text", "text": "When?"}, {"type": "image_url", "image_url": {"url": PNG}}]);
    let samples = [
        json!({"model": "pagu", "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": parts}], "stop": [" END"], "max_tokens": 77, "temperature": 0.5}),
        json!({"model": "pagu", "messages": [{"role": "user", "content": "When?"}], "stream": true, "n": 1, "response_format": {"type": "json_schema", "json_schema": {"schema": {}}}}),
    ];
    for (number, input) in fuzz(60, &samples.each_ref().map(Value::to_string)).enumerate() {
        let answer = server.bare("POST /v1/chat/completions", &[("Authorization", &server.bearer())], &input);
        let body = String::from_utf8_lossy(&answer.body);
        match answer.status {
            200 => assert!(body.contains("choices") && (number >= samples.len() || body.contains("tide")), "{body}"),
            400..500 => assert!(number >= samples.len() && answer.json()["error"]["message"].is_string(), "{body}"),
            _ => panic!("{}: {body}", answer.status),
        }
    }
    has_not_panicked(&server.output());
}

/// Whatever it says that it used, the ledger can still be read.
#[test]
fn what_claude_code_prints() {
    let reply = r#"{"type":"assistant","message":{"id":"m","model":"claude-haiku-4-5","content":[{"type":"tool_use"}],"usage":{"input_tokens":9,"output_tokens":7,"cache_read_input_tokens":5}}}"#;
    let answer = r#"{"is_error":false,"subtype":"success","result":"Tidied.","permission_denials":[{"tool_name":"Bash"}],"modelUsage":{"a":{"inputTokens":9,"outputTokens":7,"costUSD":0.5}}}"#;
    let home = TestHome::default();
    fs::write(home.path().join("config.toml"), "claude_command = ['/bin/sh', '-c', 'cat printed', 'sh']").unwrap();
    pagu(&home, &["hermit", "hatch", "Coral"]).ok();
    pagu(&home, &["cron", "add", "@daily", "--name", "tidy", "--claude", "Tidy up"]).ok();
    for (number, input) in fuzz(15, &[answer, reply]).enumerate() {
        fs::write(home.project().join("printed"), input).unwrap();
        let run = pagu(&home, &["cron", "run", "tidy"]);
        assert!(matches!(run.code, Some(0 | 1)) && (number > 0 || run.stdout.contains("Tidied.")), "{}", run.stderr);
        has_not_panicked(&run.stderr);
    }
    assert!(pagu(&home, &["cost"]).ok().contains("claude-code-routine"));
}
