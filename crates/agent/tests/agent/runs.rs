use std::{fs, future::pending, time::Duration};

use pagu_agent::{Conversation, Runs};
use pagu_protocol::{Message, Usage};
use pagu_testkit::{TestClock, TestHome, text};
use serde_json::{Value, json};

use crate::support::*;

async fn record(rig: &Rig, runs: &Runs, home: &TestHome, mut conversation: Conversation, task: &str) -> String {
    let (_, log) = runs.begin(&runtime(home), task, "scripted", &conversation).unwrap();
    conversation.push(Message::user(task));
    rig.agent.resume(&mut conversation, &log, pending()).await;
    log.id().into()
}

#[tokio::test]
async fn a_continued_run_outlives_the_expired_run_that_it_continues() {
    let (home, clock) = (TestHome::default(), TestClock::at("2027-01-01T00:00:00Z"));
    let runs = Runs::open(&config(&home), clock.clone()).unwrap();
    let rig = Rig::answering(|_| text("Noted."));
    for task in ["one", "two", "three"] {
        let earlier = runs.latest_in(&home.project()).unwrap().map(|run| runs.conversation(&run).unwrap());
        record(&rig, &runs, &home, earlier.unwrap_or_default(), task).await;
        clock.advance(Duration::from_hours(20 * 24));
    }
    assert_eq!(rig.sent(2), ["one", "Noted.", "two", "Noted.", "three"]);
    let kept: Vec<_> = runs.list(9).unwrap().into_iter().map(|run| (run.task, run.usage.tokens())).collect();
    assert_eq!(kept, [("three".into(), 110), ("two".into(), 110)]);
    assert!(runs.latest_in(&home.user()).unwrap().is_none());
}

#[test]
fn a_run_from_before_calls_had_roles_keeps_its_score() {
    let home = TestHome::default();
    let db = pagu_store::Db::open(&config(&home).home.database()).unwrap();
    db.migrate("runs", &[include_str!("../../src/runs/schema.sql")]).unwrap();
    db.write(|db| db.execute("INSERT INTO runs VALUES (1, 'abc', '/', 'go', 'm', 1, 1, 2, 'done', 'Done.', NULL)", []))
        .unwrap();
    for calls in [&[("execute", true), ("ls", false)][..], &[("think", false)], &[]] {
        let call = |(name, ok): &_| json!({"id": "c", "name": name, "arguments": {}, "ok": ok, "output": "", "duration_ms": 1});
        let calls = Vec::from_iter(calls.iter().map(call));
        let turn = json!({"at": "1970-01-01T00:00:00Z", "text": "", "usage": Usage::default(), "calls": calls});
        db.write(|db| db.execute("INSERT INTO run_turns VALUES (1, ?)", [turn.to_string()])).unwrap();
    }
    let runs = Runs::open(&config(&home), TestClock::at("1970-01-02T00:00:00Z")).unwrap();
    assert_eq!(runs.get("abc").unwrap().unwrap().score.turn_scores, [1, 0, 0]);
}

#[tokio::test]
async fn trajectories_are_written_as_json_lines_when_asked_for() {
    let home = TestHome::default().set("CLAW_TRAJECTORY", "yes");
    let runs = Runs::open(&config(&home), TestClock::at("2027-01-01T00:00:00Z")).unwrap();
    let rig = Rig::new([on("fail", "a"), on("read", 500), text("Done.")]);
    let id = record(&rig, &runs, &home, Conversation::default(), "go").await;

    let lines = |name: &str| -> Vec<Value> {
        let file = fs::read_to_string(home.path().join("trajectories").join(name)).unwrap();
        file.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let (turns, run) = (lines(&format!("{id}.jsonl")), &lines("runs.jsonl")[0]);
    assert_eq!(turns.iter().map(|turn| &turn["cumulative_score"]).collect::<Vec<_>>(), [-1, 0, 0]);
    assert_eq!(turns[0]["tool_calls"][0]["error"], "no a");
    assert_eq!(turns[1]["tool_calls"][0]["output_preview"].as_str().unwrap().chars().count(), 120);
    assert_eq!(json!([run["outcome"], run["run_score"], run["tokens_total"]]), json!(["done", 1, 330]));
}
