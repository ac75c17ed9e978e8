//! `pagu memory` and `pagu soul`.

use std::{fs, process::Stdio};

use pagu_testkit::TestHome;
use serde_json::{Value, json};

use crate::support::{Ran, command, pagu};

fn memory(home: &TestHome, arguments: &[&str]) -> Ran {
    pagu(home, &[&["memory"], arguments].concat())
}

fn add(home: &TestHome, text: &str) -> String {
    memory(home, &["add", text]).ok().trim().into()
}

fn found(home: &TestHome, arguments: &[&str]) -> Vec<Value> {
    let hits = memory(home, &[&["search", "--json"], arguments].concat()).json();
    hits.as_array().unwrap().iter().map(|hit| hit["content"].clone()).collect()
}

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_query_is_plain_text_in_any_script() {
    let home = TestHome::default();
    let notes =
        ["下周三去牙医那里复诊", "駅前の図書館で本を返す", "The club's build-server runs v2.4", "--force is banned"];
    notes.iter().for_each(|note| drop(add(&home, note)));
    for (query, note) in [("牙医", 0), ("図書館", 1), ("build-server", 2), ("club's", 2), ("v2.4", 2), ("--force", 3)]
    {
        assert_eq!(found(&home, &[query])[0], notes[note], "{query}");
    }
    assert_eq!(memory(&home, &["search", "\"", "--json"]).ok(), "[]\n");
    let explained = memory(&home, &["search", "club servers", "--explain"]).ok();
    assert!(explained.contains("(words 1.00 [club server])"), "{explained}");
}

#[test]
fn twenty_processes_write_a_new_vault_at_once_and_a_repeat_is_stored_once() {
    let home = TestHome::default();
    let parcels: Vec<_> = (1..=20).map(|n| format!("parcel {n:02}")).collect();
    let at_once = |texts: &[String]| {
        let start = |text: &String| {
            command(&home, &["memory", "add", text]).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
        };
        let children: Vec<_> = texts.iter().map(|text| start(text).unwrap()).collect();
        children.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
        lines(&memory(&home, &["export"]).ok())
    };
    let before = at_once(&parcels);
    let mut stored: Vec<_> = before.iter().map(|line| line["content"].as_str().unwrap()).collect();
    stored.sort();
    assert_eq!(stored, parcels);

    let after = at_once(&vec!["The bins go out on Tuesday.".to_string(); 5]);
    assert_eq!((&after[..20], after.len()), (&before[..], 21));
    assert_eq!(found(&home, &["parcel", "-n", "50"]).len(), 20);
}

#[test]
fn import_keeps_ids_names_bad_lines_and_answers_a_file_of_queries() {
    let home = TestHome::default();
    let write = |name: &str, text: &str| fs::write(home.project().join(name), text).unwrap();
    write(
        "in.jsonl",
        "{\"id\": \"a:1\", \"content\": \"Otters hold hands\"}\n{\"content\n{\"content\": \"Moles dig\"}\n",
    );
    let complaint = memory(&home, &["import", "in.jsonl"]).failed();
    assert!(complaint.contains("in.jsonl, line 2: not a JSON object"), "{complaint}");
    write("q.jsonl", "\u{feff}{\"query\": \"otter\"}\r\n\r\n{\"query\": \"volcano\", \"other\": 1}\r\n");
    let answers = lines(&memory(&home, &["search", "--queries", "q.jsonl"]).ok());
    assert_eq!((&answers[0][0]["id"], &answers[1]), (&json!("a:1"), &json!([])));
    assert!(memory(&home, &["import", "missing.jsonl"]).failed().contains("cannot read missing.jsonl"));
}

#[test]
fn a_memory_can_be_hidden_restored_and_forgotten_by_the_start_of_its_id() {
    let home = TestHome::default();
    let id = add(&home, "The ladder is at the neighbour's");
    for (change, visible) in [("snooze", 0), ("restore", 1), ("archive", 0), ("restore", 1), ("pin", 1), ("forget", 0)]
    {
        memory(&home, &[change, &id[..5]]).ok();
        assert_eq!(found(&home, &["ladder"]).len(), visible, "after {change}");
    }
    assert!(memory(&home, &["forget", &id]).failed().contains("there is no memory"));
}

#[test]
fn a_search_sees_a_collections_edits_without_a_server() {
    let home = TestHome::default();
    fs::write(home.project().join("boat.md"), "# Boat\nThe hull is sound.").unwrap();
    assert!(memory(&home, &["collection", "add", "."]).ok().contains("project: 1 sections added"));
    fs::write(home.project().join("boat.md"), "# Boat\nThe hull needs caulking.").unwrap();
    assert_eq!(found(&home, &["boat hull"]), ["The hull needs caulking."]);
}

#[test]
fn front_matter_is_read_with_spaces_after_its_fences() {
    let home = TestHome::default();
    fs::write(home.project().join("boat.md"), "--- \ntitle: Boat \n--- \nThe hull is sound.").unwrap();
    assert!(memory(&home, &["collection", "add", "."]).ok().contains("1 sections added"));
    let hit = &memory(&home, &["search", "hull", "--collection", "project", "--json"]).json()[0];
    assert_eq!((&hit["title"], &hit["content"]), (&json!("Boat"), &json!("The hull is sound.")));
}

#[test]
fn a_misspelt_collection_and_a_json_array_are_named_as_such() {
    let home = TestHome::default();
    for command in [&["search", "hull", "--collection", "ntoes"][..], &["list", "--collection", "ntoes"]] {
        assert!(memory(&home, command).failed().contains("no collection `ntoes`"));
    }
    fs::write(home.project().join("in.json"), r#"[{"content": "Moles dig"}]"#).unwrap();
    assert!(memory(&home, &["import", "in.json"]).failed().contains("one memory on each line"));
}

#[test]
fn embedding_a_crabs_vault_counts_against_that_crabs_cap() {
    let embedder = crate::hook_recall::embedder();
    let home = TestHome::default()
        .set("PAGU_EMBEDDER", "custom:text-embedding-3-large")
        .set("PAGU_EMBEDDER_URL", &embedder.url("/v1"))
        .set("PAGU_CRAB_USD_PER_DAY", "0.0000001");
    pagu(&home, &["hatch", "Coral"]).ok();
    let note = "The car is parked on level three.";
    memory(&home, &["add", note, "--crab", "coral"]).ok();
    let refusal = memory(&home, &["embed", "--crab", "coral"]).failed();
    assert!(refusal.contains("crab's daily"), "{refusal}");
    add(&home, note);
    memory(&home, &["embed"]).ok();
}

#[test]
fn a_crab_whose_settings_were_emptied_says_how_to_get_its_memories_back() {
    let home = TestHome::default();
    let file = |id: &str| home.path().join("crabs").join(id).join("crab.toml");
    pagu(&home, &["hatch", "Coral"]).ok();
    memory(&home, &["add", "Limpets home to their scar", "--crab", "coral"]).ok();
    fs::write(file("coral"), "").unwrap();
    let advice = memory(&home, &["list", "--crab", "coral"]).failed();
    assert!(advice.contains("crab.toml") && advice.contains("newly hatched"), "{advice}");
    pagu(&home, &["hatch", "Pearl"]).ok();
    fs::copy(file("pearl"), file("coral")).unwrap();
    assert_eq!(found(&home, &["limpet", "--crab", "coral"]).len(), 1);
}

#[test]
fn each_crab_has_its_own_vault_and_a_soul_that_follows_it() {
    let home = TestHome::default();
    let egg = pagu_crab::Hatching { name: "Coral".into(), ..Default::default() };
    pagu_crab::hatch(&pagu_config::Home::open(&home.path()).unwrap(), egg, &pagu_protocol::SystemClock).unwrap();
    memory(&home, &["add", "Limpets home to their scar", "--crab", "coral"]).ok();
    memory(&home, &["core", "set", "owner", "keeps bees", "--crab", "coral"]).ok();
    assert_eq!((found(&home, &["limpet"]).len(), found(&home, &["limpet", "--crab", "coral"]).len()), (0, 1));
    assert_eq!(lines(&memory(&home, &["export", "--crab", "coral"]).ok())[0]["content"], "keeps bees");
    for soul in [fs::read_to_string(home.path().join("crabs/coral/soul.md")).unwrap(), pagu(&home, &["soul"]).ok()] {
        assert!(
            ["# Coral\n", "- owner: keeps bees", "- Limpets home to their scar"].iter().all(|it| soul.contains(it)),
            "{soul}"
        );
    }
    assert!(memory(&home, &["search", "x", "--crab", "pearl"]).failed().contains("no crab `pearl`"));
}

#[cfg(feature = "local")]
#[test]
fn the_default_models_find_a_note_that_shares_no_word_with_the_question() {
    let models = std::env::var("PAGU_TEST_MODELS");
    if !pagu_testkit::available("PAGU_TEST_MODELS, a folder for downloaded models", models.is_ok()) {
        return;
    }
    let mut home = TestHome::default().set("PAGU_MODELS_FOLDER", &models.unwrap());
    home.variables.retain(|(name, _)| name != "PAGU_EMBEDDER");
    let notes = [
        "The vet says the puppy needs more exercise.",
        "Our mortgage rate is fixed until spring.",
        "The train to Leeds was cancelled.",
    ];
    notes.iter().for_each(|note| drop(add(&home, note)));
    for profile in ["balanced", "deep"] {
        assert_eq!(found(&home, &["How is my dog's health?", "--profile", profile])[0], notes[0], "{profile}");
    }
    assert!(found(&home, &["How is my dog's health?", "--profile", "speed"]).is_empty());
    assert!(found(&home, &["Explain quantum chromodynamics", "--strict"]).is_empty());
}

#[cfg(feature = "local")]
#[test]
fn the_default_models_see_a_change_of_mind_in_other_words() {
    let models = std::env::var("PAGU_TEST_MODELS");
    if !pagu_testkit::available("PAGU_TEST_MODELS, a folder for downloaded models", models.is_ok()) {
        return;
    }
    let mut home = TestHome::default().set("PAGU_MODELS_FOLDER", &models.unwrap());
    home.variables.retain(|(name, _)| !["PAGU_EMBEDDER", "PAGU_CHECKER"].contains(&&**name));
    let notes = [
        "The staff cafeteria takes only cash.",
        "The car park opens at six.",
        "You can pay for lunch by card in the canteen these days.",
        "The car park now has chargers.",
    ];
    let ids = notes.map(|note| add(&home, note));
    memory(&home, &["embed"]).ok();
    assert_eq!(found(&home, &["Does the staff cafeteria take only cash?"])[..2], [notes[2], notes[0]]);
    assert_eq!(found(&home, &["When does the car park open?"])[0], notes[1]);
    assert!(!memory(&home, &["show", &ids[1]]).ok().contains(&ids[3]));
}

#[test]
fn an_emoji_is_found_like_a_word() {
    let home = TestHome::default();
    let notes = ["The 🦀 is back", "I ❤️ rye", "Mind the ⚠️ sign 👍🏽"];
    notes.iter().for_each(|note| drop(pagu(&home, &["memory", "add", note]).ok()));
    for (query, note) in [("🦀", 0), ("❤️", 1), ("❤", 1), ("👍", 2), ("which bread, rye? 🤔", 1)] {
        let hits = pagu(&home, &["memory", "search", query, "--json"]).json();
        assert_eq!((hits.as_array().unwrap().len(), hits[0]["content"].as_str()), (1, Some(notes[note])), "{query}");
    }
}
