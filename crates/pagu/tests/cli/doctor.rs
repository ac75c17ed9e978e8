//! `pagu doctor`.

use std::{fs, os::unix::fs::PermissionsExt};

use pagu_testkit::{ChatServer, Say, TestHome, eventually, text};
use serde_json::Value;

use crate::{api_support::coral, support::pagu};

/// The exit code, and what is not well as `level check: text | fix`.
fn troubles(home: &TestHome) -> (i32, Vec<String>) {
    let ran = pagu(home, &["doctor", "--json"]);
    let findings = ran.json()["findings"].as_array().unwrap().clone();
    let line = |finding: &Value| {
        let [level, check, text, fix] = ["level", "check", "text", "fix"].map(|key| finding[key].as_str().expect(key));
        format!("{level} {check}: {text} | {fix}")
    };
    // These two depend on the machine.
    let is_ours = |line: &String| !line.starts_with("warn disk") && !line.contains("has no namespaces");
    (ran.code.unwrap(), findings.iter().filter(|it| it["level"] != "ok").map(line).filter(is_ours).collect())
}

#[track_caller]
fn assert_finds(troubles: &[String], start: &str, fix: &str) {
    assert!(
        troubles.iter().any(|it| it.starts_with(start) && it.contains(fix)),
        "no `{start}`, `{fix}`: {troubles:#?}"
    );
}

#[test]
fn a_healthy_home_has_no_findings_but_a_sandbox_that_is_off_is_never_forgotten() {
    let model = ChatServer::answering(|_| text("OK"));
    let home = TestHome::default().with_model(&model);
    fs::set_permissions(home.path(), fs::Permissions::from_mode(0o700)).unwrap();
    let (_server, home) = coral(home);
    assert_eq!(troubles(&home), (0, vec![]));
    assert_eq!(model.requests().len(), 1);

    pagu(&home, &["config", "set", "sandbox", "off", "--crab", "coral"]).ok();
    assert_finds(&troubles(&home).1, "warn sandbox: the sandbox of coral is off", "crab.toml");
    pagu(&home, &["config", "set", "sandbox", "off"]).ok();
    for _ in 0..2 {
        assert_finds(&troubles(&home).1, "warn sandbox: the sandbox is off", "pagu config unset sandbox");
    }
}

#[test]
fn each_fault_is_found_and_has_a_fix() {
    let model = ChatServer::answering(|_| Say::Http { status: 401, headers: Vec::new(), body: "bad key".into() });
    let home = TestHome::default().with_model(&model);
    ["coral", "kelp"].iter().for_each(|name| drop(pagu(&home, &["hatch", name]).ok()));
    pagu(&home, &["cron", "add", "@daily", "--tool", "read_file", "--args", "gone.txt", "--crab", "coral"]).ok();
    pagu(&home, &["cron", "run", "job-1", "--crab", "coral"]).failed();
    let mut add = crate::support::command(&home, &["channel", "add", "telegram", "--crab", "coral"]);
    fs::write(home.user().join("bot"), "123456:abcdefghijklmnopqrstuvwxyz").unwrap();
    assert!(add.stdin(fs::File::open(home.user().join("bot")).unwrap()).output().unwrap().status.success());
    fs::write(home.path().join("config.toml"), "pase = 1\n").unwrap();
    fs::write(home.path().join(".env"), "").unwrap();
    fs::set_permissions(home.path().join(".env"), fs::Permissions::from_mode(0o644)).unwrap();
    let state = home.path().join("crabs/kelp/state.db");
    let mut bytes = fs::read(&state).unwrap();
    let last_page = bytes.len() - 4096;
    bytes[last_page..].fill(0xFF);
    fs::write(state, bytes).unwrap();

    let (code, found) = troubles(&home);
    assert_eq!(code, 1);
    assert_finds(&found, "warn settings: `pase`", "`pace`");
    assert_finds(&found, "fail model", ".env");
    assert_finds(&found, "warn files", "chmod 600");
    assert_finds(&found, "fail databases", "pagu restore BACKUP --damaged");
    assert_finds(&found, "warn service: pagu is not running", "pagu service install");
    assert_finds(&found, "warn schedules: the job `job-1` of coral failed", "pagu cron run job-1 --crab coral");
    assert_finds(&found, "warn channels: telegram of coral is not paired", "pagu channel pair telegram");

    fs::write(home.path().join("config.toml"), "pace = \n").unwrap();
    assert_finds(&troubles(&home).1, "fail settings", "line 1");
}

#[test]
fn a_running_pagu_tells_its_owner_of_each_new_finding_once() {
    let model = ChatServer::new([]);
    let (server, home) = coral(TestHome::default().with_model(&model).set("PAGU_CHECKUP", "1s"));
    let times_told = |words: &str| {
        let events = server.events("coral");
        events.iter().filter(|event| event["type"] == "said" && event["text"].as_str().unwrap().contains(words)).count()
    };
    for (key, value, words) in [("sandbox", "off", "the sandbox is off"), ("dry_run", "true", "`dry_run` is on")] {
        pagu(&home, &["config", "set", key, value]).ok();
        eventually("the owner to be told", || (times_told(words) > 0).then_some(()));
    }
    assert_eq!((times_told("the sandbox is off"), model.requests().len()), (1, 0));
}
