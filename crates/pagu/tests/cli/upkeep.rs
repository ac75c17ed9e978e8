//! `pagu status`, `crabs`, `logs`, `say`, `pause`, `retire`, `config` and the metrics.

use std::fs;

use pagu_testkit::{ChatServer, TestHome, call, eventually, text};
use serde_json::{Value, json};

use crate::{
    api_support::coral,
    support::{Server, command, pagu},
};

#[test]
fn a_crab_is_spoken_to_paused_and_watched_from_another_process() {
    let model = ChatServer::answering(|_| text("Low at six.").using(100, 10));
    let (server, home) = coral(TestHome::default().with_model(&model));
    let followed = home.user().join("followed");
    let mut logs = command(&home, &["logs", "-f", "--json"]);
    let mut logs = logs.stdout(fs::File::create(&followed).unwrap()).spawn().unwrap();
    eventually("the first line", || fs::read_to_string(&followed).unwrap().contains("hatched").then_some(()));

    assert_eq!(pagu(&home, &["say", "When is the tide?", "--wait"]).ok(), "Low at six.\n");
    assert_eq!(pagu(&home, &["pause", "Coral", "--json"]).json()["changed"], json!(["coral"]));
    assert!(pagu(&home, &["say", "coral", "And tomorrow?", "--wait"]).failed().contains("`pagu resume coral`"));
    let status = pagu(&home, &["status", "--json"]).json();
    assert_eq!((&status["running"], &status["states"]), (&json!(true), &json!({"paused": 1})));
    assert_eq!((&status["today"]["tokens"], &status["model"]), (&json!(110), &json!("custom:scripted")));
    assert!(!pagu(&home, &["status"]).ok().contains(&server.token));
    assert_eq!(pagu(&home, &["status", "--link"]).ok(), format!("http://{}/?token={}\n", server.address, server.token));
    pagu(&home, &["resume", "--all"]).ok();
    let last = server.nth("coral", "cycle_end", 2)["seq"].as_u64().unwrap();

    let seqs = eventually("the last line", || {
        let lines = fs::read_to_string(&followed).unwrap();
        let entries = lines.lines().map_while(|line| serde_json::from_str::<Value>(line).ok());
        let seqs: Vec<_> = entries.map(|entry| entry["seq"].as_u64().unwrap()).take(last as usize).collect();
        (seqs.len() == last as usize).then_some(seqs)
    });
    logs.kill().and_then(|()| logs.wait()).unwrap();
    assert_eq!(seqs, Vec::from_iter(1..=last));
    assert!(pagu(&home, &["logs", "coral"]).ok().contains("Coral     says  Low at six."));
    assert_eq!(pagu(&home, &["status", "--crab", "coral", "--json"]).json()["today"]["calls"], 2);

    assert_eq!(server.bare("GET /metrics", &[], b"").status, 401);
    let metrics = String::from_utf8(server.ask("GET /metrics?crabs=true", "").body).unwrap();
    for line in ["pagu_cycles_total 2", r#"pagu_crabs{state="paused"} 0"#, r#"pagu_crab_cycles_total{crab="coral"} 2"#]
    {
        assert!(metrics.lines().any(|sample| sample == line), "{line} is not in {metrics}");
    }
    let tokens = metrics.lines().filter(|line| line.starts_with("pagu_today_tokens{"));
    assert_eq!(tokens.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum::<u32>(), 220);
}

#[test]
fn a_crowd_is_summed_up_with_its_troubles_first() {
    let home = TestHome::default();
    (10..33).for_each(|number| drop(pagu(&home, &["hatch", &format!("c{number}")]).ok()));
    fs::write(home.path().join("crabs/c32/state.db"), "not a database at all, whatever it is").unwrap();
    let status = pagu(&home, &["status"]).ok();
    assert!(status.contains("22 idle, 1 in trouble") && status.contains("and 3 more"), "{status}");
    assert!(status.split("NOTE\n").nth(1).unwrap().starts_with("c32"), "{status}");
    assert_eq!(pagu(&home, &["crabs", "--state", "trouble", "--json"]).json()[0]["id"], "c32");
    assert!(pagu(&home, &["say", "Hello"]).failed().contains("c17 and 15 more"));

    for _ in 0..2 {
        let sent = pagu(&home, &["say", "--crab", "c11", "Hello", "--key", "once"]);
        assert!(sent.stderr.contains("pagu is not running"), "{}", sent.stderr);
    }
    let latest = pagu(&home, &["logs", "-n", "2", "--json"]).ok();
    assert_eq!(latest.lines().map(|line| line.contains("Hello")).collect::<Vec<_>>(), [false, true]);
    assert!(pagu(&home, &["pause", "c10"]).ok().contains("`pagu resume c10`"));
    assert!(pagu(&home, &["pause", "--all"]).failed().contains("c32 could not be reached"));
    assert_eq!(pagu(&home, &["crabs", "--state", "paused", "--json"]).json().as_array().unwrap().len(), 22);
    pagu(&home, &["retire", "c32"]).ok();
    assert_eq!(pagu(&home, &["crabs", "--retired"]).ok(), "c32\n");
}

#[test]
fn a_crab_is_retired_in_the_middle_of_a_command_and_comes_back_whole() {
    let model = ChatServer::new([call("execute", json!({"command": "touch begun; sleep 280"})), text("Back again.")]);
    let (server, home) = coral(TestHome::default().with_model(&model));
    server.say("coral", "Take a long nap");
    eventually("the command", || home.path().join("crabs/coral/box/begun").exists().then_some(()));
    pagu(&home, &["retire", "Coral"]).ok();
    assert_eq!(server.fetch("/api/crabs"), json!([]));
    assert!(home.path().join("retired/coral/box/begun").exists());

    pagu(&home, &["revive", "coral"]).ok();
    pagu(&home, &["resume"]).ok();
    pagu(&home, &["say", "Awake?"]).ok();
    assert!(server.nth("coral", "said", 1)["text"].to_string().contains("Stopped"));
    assert_eq!(server.nth("coral", "said", 2)["text"], "Back again.");
    assert_eq!(server.nth("coral", "message", 1)["text"], "Take a long nap");
    assert!(pagu(&home, &["revive", "coral"]).failed().contains("pagu crabs --retired"));
}

#[test]
fn settings_are_shown_with_their_origins_and_mended_while_broken() {
    let home = TestHome::default().set("PAGU_PORT", "9");
    let file = home.path().join("config.toml");
    let servers =
        "[mcp_servers.a]\nurl = \"https://me:hush@a.test\"\nheaders = { Key = \"hush\", Other = \"${KEY}\" }\n";
    fs::write(&file, format!("# Slowly\npace = \"soon\" # was 5s\n{servers}")).unwrap();
    assert!(pagu(&home, &["config"]).failed().contains("`pace` in"));
    assert_eq!(pagu(&home, &["config", "set", "pace", "90s"]).ok(), "pace = 90s\n");
    assert_eq!(fs::read_to_string(&file).unwrap(), format!("# Slowly\npace = \"90s\" # was 5s\n{servers}"));

    let all = pagu(&home, &["config", "--json"]);
    assert!(!all.stdout.contains("hush") && all.stdout.contains("${KEY}"), "{}", all.stdout);
    assert_eq!(pagu(&home, &["config", "get", "mcp_servers.a.headers.Key"]).ok(), "[hidden]\n");
    let origin =
        |key: &str| all.json().as_array().unwrap().iter().find(|it| it["key"] == key).unwrap()["origin"].clone();
    assert_eq!([origin("pace"), origin("port"), origin("host")], [file.to_str().unwrap(), "environment", "default"]);
    assert!(pagu(&home, &["config", "set", "port", "10"]).stderr.contains("also set in the environment, which wins"));

    pagu(&home, &["hatch", "Old Coral"]).ok();
    pagu(&home, &["config", "set", "pace", "off", "--crab", "Old Coral"]).ok();
    assert_eq!(pagu(&home, &["config", "get", "PACE", "--crab", "old-coral"]).ok(), "off\n");
    assert!(pagu(&home, &["config", "set", "usd_per_day", "9", "--crab", "old-coral"]).failed().contains("whole home"));
    assert_eq!(pagu(&home, &["config", "unset", "pace", "--crab", "old-coral"]).ok(), "pace = 90s\n");
    drop(Server::start(&home));
}

#[test]
fn a_setting_before_a_commands_name_outlasts_another_after_it() {
    let home = TestHome::default();
    let get = |key| pagu(&home, &["--set", "pace=30s", "config", "--set=port=7", "get", key, "--set", "port=8"]).ok();
    assert_eq!([get("pace"), get("port")], ["30s\n", "8\n"]);
}
