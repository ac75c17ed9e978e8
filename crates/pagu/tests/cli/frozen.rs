//! Every home that a release has frozen (`scripts/freeze.py`) opens in this version, with nothing lost.

use std::{collections::BTreeMap, fs, path::Path};

use pagu_testkit::{ChatServer, TestHome, eventually, text};
use rusqlite::Connection;
use serde_json::Value;

use crate::support::{Server, pagu};

const OWNERS_FILES: [&str; 5] = [
    "config.toml",
    "crabs/coral/crab.toml",
    "crabs/coral/OPERATOR.md",
    "crabs/coral/HEARTBEAT.md",
    "crabs/coral/box/notes/tide.md",
];

/// A later version may say more, but not less and nothing else.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| holds(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}

fn schema(file: &Path) -> Vec<String> {
    let db = Connection::open(file).unwrap();
    let mut select = db.prepare("SELECT sql FROM sqlite_schema WHERE sql NOTNULL").unwrap();
    select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// Each frozen home, restored, with what its release said of it.
fn thawed() -> impl Iterator<Item = (TestHome, ChatServer, BTreeMap<String, Value>)> {
    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen");
    let answers = fs::read_dir(&frozen).unwrap().map(|file| file.unwrap().path());
    let answers: Vec<_> = answers.filter(|file| file.extension().unwrap() == "json").collect();
    assert!(!answers.is_empty());
    answers.into_iter().map(|file| {
        let model = ChatServer::answering(|_| text("At seven."));
        let home = TestHome::default().with_model(&model);
        pagu(&home, &["restore", file.with_extension("tar.gz").to_str().unwrap()]).ok();
        (home, model, serde_json::from_slice(&fs::read(&file).unwrap()).unwrap())
    })
}

#[test]
fn it_answers_as_it_did() {
    for (home, _model, answers) in thawed() {
        for (asked, then) in &answers {
            let said = pagu(&home, &Vec::from_iter(asked.split(' '))).ok();
            let now = said.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
            assert!(holds(&now, then), "`pagu {asked}` said\n{then}\nand now says\n{now}");
        }
        let found = pagu(&home, &["memory", "search", "where is the bucket?", "--json"]).json();
        assert_eq!(found[0]["content"], "The bucket is in the shed");
    }
}

#[test]
fn its_receipts_verify_its_change_is_taken_back_and_its_job_runs() {
    for (home, _model, _) in thawed() {
        let verdict = pagu(&home, &["verify", "limpets.md", "--crab", "coral", "--json"]).json();
        let states = Vec::from_iter(verdict["citations"].as_array().unwrap().iter().map(|it| &it["status"]));
        assert_eq!(states, ["verified", "misquoted"]);

        let tide = || fs::read_to_string(home.path().join("crabs/coral/box/notes/tide.md")).unwrap();
        assert_eq!(tide(), "Low water is at seven.\n");
        pagu(&home, &["undo", "--crab", "coral"]).ok();
        assert_eq!(tide(), "Low water is at six.\n");

        assert!(pagu(&home, &["cron", "run", "leap", "--crab", "coral"]).ok().contains("42"));
    }
}

#[test]
fn its_saved_run_is_continued() {
    for (home, model, answers) in thawed() {
        let id = answers["runs list --json"][0][0]["id"].as_str().unwrap();
        assert_eq!(pagu(&home, &["run", "--resume", id, "And the next?"]).ok().trim(), "At seven.");
        let request = &model.requests()[0];
        for part in ["Write down the tide", "Slack water is at noon.", "It is in tide.txt.", "And the next?"] {
            assert!(request.to_string().contains(part), "{part} in {request}");
        }
    }
}

#[test]
fn its_crabs_carry_on_with_all_that_waited() {
    for (home, model, _) in thawed() {
        let owners = || OWNERS_FILES.map(|name| fs::read(home.path().join(name)).unwrap());
        let (as_written, server) = (owners(), Server::start(&home));
        let asked_with = |words| model.requests().into_iter().find(|request| request.to_string().contains(words));
        server.nth("coral", "cycle_end", 5);
        assert!(asked_with("And tomorrow?").unwrap().to_string().contains("Dover"), "core memory is in the prompt");
        server.nth("pearl", "cycle_end", 1);
        let resumed = asked_with("Begin the chart.").unwrap();
        assert!(resumed["messages"].as_array().unwrap().iter().any(|it| it["role"] == "tool"), "{resumed}");

        pagu(&home, &["approval", "approve", "ASK-1", "--crab", "coral"]).ok();
        let whelks = home.path().join("crabs/coral/box/whelks.txt");
        eventually("the approved command", || fs::read_to_string(&whelks).ok().filter(|count| count == "41\n"));
        let events = [server.events("coral"), server.events("pearl")].concat();
        assert!(events.iter().all(|event| event["type"] != "error" && event["type"] != "file_dropped"), "{events:?}");
        drop(server);
        assert_eq!(owners(), as_written);
        pagu(&home, &["doctor"]).ok();

        pagu(&home, &["run", "hello"]).ok();
        let fresh = TestHome::default().with_model(&model);
        for command in ["hatch Coral", "run hello", "memory add hello", "webhook add door", "status"] {
            pagu(&fresh, &Vec::from_iter(command.split(' '))).ok();
        }
        for name in ["home.db", "vault.db", "crabs/coral/state.db", "crabs/coral/connections.db"] {
            let upgraded = schema(&home.path().join(name));
            let lacks: Vec<_> =
                schema(&fresh.path().join(name)).into_iter().filter(|it| !upgraded.contains(it)).collect();
            assert!(
                lacks.is_empty(),
                "a released migration was edited; add a new one. An upgraded {name} lacks {lacks:?}"
            );
        }
    }
}
