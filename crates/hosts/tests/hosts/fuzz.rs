use std::fs;

use pagu_config::{Config, Sources};
use pagu_hosts::{
    Error, SharedVault, hermit,
    hook::{Hook, Input},
};
use pagu_testkit::{TestClock, TestHome, fuzz};
use serde_json::{Value, json};

fn config(home: &TestHome) -> Config {
    Config::load(Sources { environment: home.variables.iter().cloned().collect(), ..Sources::default() }).unwrap()
}

#[test]
fn transcripts_and_prompts() {
    let said =
        "<system-reminder>x</system-reminder>Remember that we use tabs. No, don't use `rye`; I prefer **Oban** v1.2.";
    let answer =
        "We decided to keep SQLite, because it is 3 times faster.\n\n```sh\nmake\n```\n- Next: fix the tide table.";
    let blocks = json!([
        {"type": "text", "text": answer},
        {"type": "tool_use", "name": "Edit", "input": {"file_path": "a.rs"}},
        {"type": "tool_use", "name": "TodoWrite", "input": {"todos": [{"content": "Mop", "status": "pending"}]}},
    ]);
    let usage = json!({"input_tokens": 100, "output_tokens": 10, "cache_read_input_tokens": 5});
    let message =
        json!({"id": "m1", "role": "assistant", "model": "claude-haiku-4-5", "content": blocks, "usage": usage});
    let lines = [
        json!({"type": "user", "timestamp": "2026-06-17T11:00:00Z", "message": {"role": "user", "content": said}}),
        json!({"type": "assistant", "timestamp": "2026-06-17T11:00:09Z", "requestId": "r1", "message": message}),
    ];
    let home = TestHome::default();
    let config = config(&home);
    let shared = SharedVault::open(config.clone(), TestClock::at("2026-06-17T12:00:00Z")).unwrap();
    for (number, input) in fuzz(60, &[format!("{}\n{}\n", lines[0], lines[1])]).enumerate() {
        drop(Input::parse(input.split(|byte| *byte == b'\n').next().unwrap()));
        let (path, text) = (home.project().join(format!("{number}.jsonl")), String::from_utf8_lossy(&input));
        fs::write(&path, &input).unwrap();
        let mut sent = json!({"session_id": format!("s{number}"), "transcript_path": path, "cwd": home.project()});
        (sent["prompt"], sent["tool_input"]) = (json!(text), json!({"command": text}));
        let parsed = Input::parse(sent.to_string().as_bytes()).unwrap();
        for hook in [Hook::Capture, Hook::Recall, Hook::SessionEnd, Hook::AfterCompact] {
            match shared.hook(hook, &parsed) {
                Ok(answer) => assert!(answer.context.chars().count() < 10_000),
                Err(error) => assert!(matches!(error, Error::Invalid(_)), "{hook:?}: {error}"),
            }
        }
        for event in ["PreToolUse", "Stop"] {
            sent["hook_event_name"] = Value::from(event);
            hermit::hook(&config, &sent.to_string()).unwrap();
        }
        fs::remove_file(path).unwrap();
    }
}
