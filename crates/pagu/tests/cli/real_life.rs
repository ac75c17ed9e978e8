//! A short life on a real model.

use std::fs;

use pagu_testkit::{Site, TestHome, available};

use crate::support::Server;

#[test]
fn a_crab_on_a_real_model_researches_reads_a_gift_and_answers_after_a_restart() {
    let models = std::env::var("PAGU_TEST_MODELS").unwrap_or_default();
    if !available("PAGU_TEST_MODELS, a folder to download models into", !models.is_empty()) {
        return;
    }
    let page = "A limpet grazes on algae while the tide is in. Before the water leaves it returns to its home scar. \
                Its shell grows to fit the scar exactly, which keeps it from drying out.";
    let home = TestHome::with_site(Site::new(&[("/limpets", "How limpets live", page)]))
        .set("PAGU_PROVIDER", "local")
        .set("PAGU_MODEL", "HuggingFaceTB/SmolLM2-360M-Instruct")
        .set("PAGU_MODELS_FOLDER", &models)
        .set("PAGU_PACE", "1h");
    let the_box = home.path().join("crabs/pagu/box");
    let server = Server::start_with(&home, &["--port", "0", "--about", "limpets"]);
    server.nth("pagu", "cycle_end", 1);
    // Its question would otherwise wait for the pace.
    server.request("POST", "/api/crabs/pagu/projects/P1/resume", &serde_json::Value::Null);
    server.nth("pagu", "cycle_end", 2);
    let mut files = fs::read_dir(the_box.join("research")).unwrap().map(|entry| entry.unwrap().path());
    let notes = fs::read_to_string(files.find(|path| path.extension().unwrap() == "md").unwrap()).unwrap();
    assert!(
        ["algae", "scar", "tide"].iter().any(|word| notes.contains(word)) && notes.contains("/limpets#"),
        "{notes}"
    );

    fs::write(the_box.join("survey.txt"), "We counted 41 hermit crabs in the North Pool.").unwrap();
    server.nth("pagu", "cycle_end", 3);
    drop(server);

    let home = home.set("PAGU_PACE", "off");
    let server = Server::start(&home);
    server.say("pagu", "How many hermit crabs were counted in the North Pool?");
    let answer = server.nth("pagu", "said", 3);
    assert!(answer["text"].to_string().contains("41"), "{answer}");
}
