use pagu_testkit::{ChatServer, TestHome, call, text};
use serde_json::json;

use crate::support::pagu;

/// A home in a zone where the day will not end during the test.
fn at_midday() -> TestHome {
    let hour = jiff::Timestamp::now().as_second() / 3_600 % 24;
    TestHome::default().set("TZ", &format!("MID{:+}", hour - 12))
}

#[test]
fn the_model_is_shown_tested_and_accounted_for() {
    let server = ChatServer::new([call("read_file", json!({"path": "tides.txt"})).using(1_000, 100)]);
    let home = at_midday().with_model(&server).set("PAGU_MODEL", "gpt-4o").set("PAGU_USD_PER_DAY", "2");
    assert!(pagu(&home, &["model", "test"]).ok().contains("It called the tool"));
    let shown = pagu(&home, &["model"]).ok();
    for fact in
        ["custom, because `provider` is set in the environment", "$2.5 in", "$2 a day", "1 call, 1100 tokens, $0.0035"]
    {
        assert!(shown.contains(fact), "{fact} is not in {shown}");
    }
    let by_model = pagu(&home, &["cost", "--by", "model", "--json"]).json();
    assert!(
        by_model[0]["usd"] == 0.0035 && by_model[0]["model"].is_string() && by_model[0]["day"].is_null(),
        "{by_model}"
    );
    let table = pagu(&home, &["cost"]).ok();
    assert!(table.starts_with("DAY") && table.lines().last().unwrap().ends_with("$0.0035"), "{table}");
}

#[test]
fn with_no_model_the_fix_is_named() {
    let home = TestHome::default();
    assert_eq!(pagu(&home, &["model", "--json"]).json()["provider"], "none");
    assert!(pagu(&home, &["model", "test"]).failed().contains("pagu model set"));
}

#[test]
fn setting_a_model_keeps_the_rest_of_the_file_and_drops_what_described_the_old_one() {
    let server = ChatServer::new([text("Hello.")]);
    let home = TestHome::default().set("PAGU_PROVIDER", "");
    let file = home.path().join("config.toml");
    let before = "# Mine\npace = \"9s\"\nprovider = \"none\"\nprice_input = 0\nprice_output = 0\n";
    std::fs::write(&file, before).unwrap();
    assert!(pagu(&home, &["model", "set", "custom", "acme-9"]).failed().contains("--url"));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), before);

    assert!(pagu(&home, &["model", "set", "Custom", "acme-9", "--url", &server.url()]).ok().contains("acme-9"));
    assert_eq!(pagu(&home, &["model", "test", "--json"]).json()["model"], "acme-9");
    let after = std::fs::read_to_string(&file).unwrap();
    assert!(after.starts_with("# Mine\npace = \"9s\"\n") && !after.contains("price_"), "{after}");
    let overruled = pagu(&home.set("PAGU_MODEL", "other"), &["model", "set", "none"]);
    assert!(overruled.stderr.contains("also set in the environment"), "{}", overruled.stderr);
}

#[test]
fn processes_that_race_never_pass_the_cap() {
    let server = ChatServer::answering(|request| text("Done.").using(1, request["max_tokens"].as_u64().unwrap()));
    let home = at_midday().with_model(&server).set("PAGU_PRICE_INPUT", "0").set("PAGU_PRICE_OUTPUT", "300");
    let refusals = std::thread::scope(|scope| {
        let runs = [(); 8].map(|()| scope.spawn(|| pagu(&home, &["model", "test"])));
        runs.into_iter().map(|run| run.join().unwrap()).filter(|ran| ran.stderr.contains("daily cap")).count()
    });
    let tokens: u64 = server.requests().iter().map(|request| request["max_tokens"].as_u64().unwrap()).sum();
    assert_eq!((tokens, refusals), (3 * 1_024, 5), "a dollar buys three whole replies");
}

#[test]
fn a_spent_cap_stays_spent_in_another_zone_and_with_its_file_emptied() {
    let server = ChatServer::new([text("One.").using(1, 1_000), text("Two.")]);
    let mut home = at_midday().with_model(&server).set("PAGU_PRICE_INPUT", "0").set("PAGU_PRICE_OUTPUT", "50");
    pagu(&home, &["config", "set", "usd_per_day", "0.05"]).ok();
    pagu(&home, &["model", "test"]).ok();
    for zone in ["Etc/GMT+12", "Pacific/Kiritimati"] {
        home = home.set("TZ", zone);
        assert!(pagu(&home, &["model", "test"]).failed().contains("$0.05 of $0.05"), "{zone}");
    }
    for zone in ["Etc/GMT+12", "Pacific/Kiritimati", "Etc/GMT+12", "UTC"] {
        pagu(&home, &["config", "set", "timezone", zone]).ok();
        assert!(pagu(&home, &["model", "test"]).failed().contains("$0.05 of $0.05"), "{zone}");
    }
    std::fs::write(home.path().join("config.toml"), "").unwrap();
    let refusal = pagu(&home, &["model", "test"]).failed();
    assert!(refusal.contains("$0.05 of $0.05") && refusal.contains("still holds"), "{refusal}");
}

#[test]
fn a_clock_that_has_jumped_ahead_expires_no_run_and_no_undo() {
    for has_jumped in [true, false] {
        let server = ChatServer::new([
            call("write_file", json!({"path": "first.txt", "content": "a"})),
            text("Done."),
            text("Done."),
        ]);
        let home = at_midday().with_model(&server).set("PAGU_KEEP_UNDO", "1s").set("PAGU_KEEP_RUNS", "1s");
        pagu(&home, &["run", "The first task."]).ok();
        if has_jumped {
            // The machine's clock cannot be set here, so the home's is put back.
            let path = home.path().join("clock.json");
            let mut record: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
            record["at"] = json!(jiff::Timestamp::now() - jiff::SignedDuration::from_hours(2));
            std::fs::write(path, record.to_string()).unwrap();
        }
        std::thread::sleep(std::time::Duration::from_millis(1_100));
        pagu(&home, &["run", "The second task."]).ok();
        pagu(&home, &["tool", "write_file", r#"{"path": "second.txt", "content": "b"}"#]).ok();
        assert_eq!(pagu(&home, &["runs"]).ok().contains("The first task."), has_jumped);
        assert_eq!(pagu(&home, &["undo", "--list"]).ok().contains("first.txt"), has_jumped);
    }
}
