//! Hatching and living, through the command line and the API.

use std::fs;

use pagu_testkit::{ChatServer, TestHome, call, eventually, text};
use rustix::process::Signal;
use serde_json::json;

use crate::support::{Server, pagu};

#[test]
fn hatching_needs_no_model_and_no_terminal() {
    let (home, genome) = (TestHome::default(), "5c".repeat(32));
    let hatch = |name| pagu(&home, &["hatch", name, "--genome", &genome, "--about", "tides", "--json"]);
    let (first, twin) = (hatch("Coral").json(), hatch("Kelp").json());
    assert_eq!((&first["id"], &first["name"], &first["genome"]), (&json!("coral"), &json!("Coral"), &json!(genome)));
    assert_eq!(first["traits"], twin["traits"]);
    assert!(fs::metadata(first["box"].as_str().unwrap()).unwrap().is_dir());
    assert_ne!(pagu(&home, &["hatch", "Reef", "--json"]).json()["genome"], first["genome"]);

    assert!(hatch("CORAL").failed().contains("already"));
    assert!(pagu(&home, &["hatch", "Odd", "--genome", "12"]).failed().contains("64 hex digits"));
    let around_the_home = home.path().parent().unwrap().display().to_string();
    assert!(pagu(&home, &["hatch", "Odd", "--in", &around_the_home]).failed().contains("pagu's home"));
}

#[test]
fn one_command_hatches_a_crab_that_works_answers_and_carries_on_after_ctrl_c() {
    let write = call("write_file", json!({"path": "tides.md", "content": "Twice a day."}));
    let thought = text("The moon \u{1b}[2J pulls the sea. [importance: 6]");
    let model = ChatServer::new([write, thought, text("I wrote about tides."), text("Awake again.")]);
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "1h");
    let mut server = Server::start_with(&home, &["--port", "0"]);
    server.nth("pagu", "cycle_end", 1);
    server.say("pagu", "What did you do?");
    eventually("the answer in the feed", || server.output().contains("says  I wrote about tides.").then_some(()));
    let output = server.output();
    assert!(
        output.contains("writes  tides.md") && output.contains("pulls the sea") && !output.contains('\u{1b}'),
        "{output}"
    );

    let refusal = pagu(&home, &["serve", "--port", "0"]).failed();
    assert!(refusal.contains(&format!("pid {}", server.child.id())) && refusal.contains(&server.address), "{refusal}");
    server.signal(Signal::INT);
    assert!(server.child.wait().unwrap().success());

    let server = Server::start_with(&home, &["--port", "0"]);
    assert_eq!(server.nth("pagu", "cycle_end", 3)["cycle"], 3);
    let waking = model.requests()[3]["messages"][1].to_string();
    assert!(waking.contains("tides.md") && waking.contains("pulls the sea"), "{waking}");
    let found = pagu(&home, &["memory", "search", "what pulls the sea?", "--crab", "pagu", "--json"]).json();
    assert!(found[0]["content"].to_string().contains("The moon"), "{found}");
}

#[test]
fn every_crab_lives_at_once_and_a_broken_one_harms_no_other() {
    let model = ChatServer::answering(|_| text("Hello."));
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off");
    for name in ["Coral", "Broken"] {
        pagu(&home, &["hatch", name]).ok();
    }
    fs::write(home.path().join("crabs/broken/crab.toml"), "identity = [").unwrap();
    let server = Server::start(&home);
    pagu(&home, &["hatch", "Late"]).ok();
    for id in ["coral", "late"] {
        fs::write(home.path().join("crabs").join(id).join("box/note.txt"), "A note.").unwrap();
        server.nth(id, "cycle_end", 1);
    }
    let crabs = server.request("GET", "/api/crabs", &json!(null)).unwrap().1;
    assert!(crabs[0]["problem"].to_string().contains("crab.toml"), "{crabs}");
}

#[test]
fn messages_wait_for_a_model_and_a_mended_setting_needs_no_restart() {
    let model = ChatServer::new([text("Here at last.")]);
    let mut home = TestHome::default().set("PAGU_PACE", "off");
    home.variables.retain(|(name, _)| name != "PAGU_PROVIDER");
    fs::write(home.path().join("config.toml"), "provider = 'none'").unwrap();
    let server = Server::start_with(&home, &["--port", "0"]);
    server.say("pagu", "Anyone there?");
    server.nth("pagu", "error", 1);

    let mended = format!("provider = 'custom'\nmodel = 'scripted'\nbase_url = '{}'", model.url());
    fs::write(home.path().join("config.toml"), mended).unwrap();
    assert_eq!(server.nth("pagu", "said", 1)["text"], "Here at last.");
}

#[test]
fn a_crab_in_a_project_works_there_and_only_when_asked() {
    let model = ChatServer::new([call("write_file", json!({"path": "todo.md", "content": "x"})), text("Done.")]);
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "0");
    pagu(&home, &["hatch", "Coral", "--in", "."]).ok();
    let server = Server::start(&home);
    fs::write(home.project().join("main.rs"), "").unwrap();
    server.say("coral", "Start a list.");
    server.nth("coral", "cycle_end", 1);
    assert!(home.project().join("todo.md").exists());
    assert_eq!(server.nth("coral", "cycle_start", 1)["trigger"], "message");
    assert!(!model.requests()[0].to_string().contains("main.rs"));
}

#[test]
fn before_spending_it_names_the_model_the_cap_and_what_that_buys() {
    let model = ChatServer::new([]);
    let home = TestHome::default().with_model(&model).set("PAGU_TOKENS_PER_DAY", "950000");
    let output = Server::start(&home).output();
    assert!(
        output.contains("scripted") && output.contains("950000 tokens a day, which buys about 100 cycles"),
        "{output}"
    );
}

#[test]
fn a_start_names_a_crabs_own_model_and_what_its_file_has_wrong() {
    let model = ChatServer::new([]);
    let home = TestHome::default().with_model(&model).set("PAGU_MODEL", "").set("PAGU_PACE", "off");
    fs::write(home.path().join("config.toml"), "model = 'common'\ncolour_mode = 1").unwrap();
    pagu(&home, &["hatch", "Coral"]).ok();
    let file = home.path().join("crabs/coral/crab.toml");
    fs::write(&file, format!("model = 'rare'\npase = '1m'\n{}", fs::read_to_string(&file).unwrap())).unwrap();
    let output = Server::start(&home).output();
    for once in ["`pase`", "`colour_mode`", "Model: common on", "`coral` has a model of its own:\nModel: rare on"] {
        assert_eq!(output.matches(once).count(), 1, "{once} in {output}");
    }
}
