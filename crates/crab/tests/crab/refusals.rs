//! What a model refuses must not make a crab deaf, and a rest must not outlast its cause.

use std::{fs, sync::Arc};

use pagu_crab::{Crab, Next};
use pagu_llm::{ModelError, Price};
use pagu_testkit::{Say, ScriptedModel, call, text};
use serde_json::json;

use crate::tank::{Tank, config, last_message};

fn refusing(what: &'static str) -> Arc<ScriptedModel> {
    ScriptedModel::answering(move |request| match last_message(request) {
        _ if request["messages"].to_string().contains(what) => Say::Fail(ModelError::Refused("400: no".into())),
        last if last.contains("Look at it") => call("read_file", json!({"path": ".shell.png"})),
        _ => text("Noted."),
    })
}

fn said(tank: &Tank) -> String {
    json!(tank.field("said", "text")).to_string()
}

#[tokio::test]
async fn a_refused_picture_is_left_out_whether_it_was_dropped_or_read() {
    let tank = Tank::new(refusing("base64"), &[("PAGU_PACE", "off")]);
    tank.put("shell.png", b"\x89PNG\r\n\x1a\nbroken");
    tank.put(".shell.png", b"\x89PNG\r\n\x1a\nbroken");
    for message in ["Hello?", "Look at it."] {
        tank.say(message);
        assert_eq!(tank.settle().await, Next::OnInput);
    }
    assert_eq!(said(&tank).matches("refused a picture").count(), 2, "{}", said(&tank));
    assert_eq!((said(&tank).matches("Noted.").count(), tank.crab.status().unwrap().problem), (2, None));
}

#[tokio::test]
async fn a_picture_that_is_always_too_large_or_breaks_the_server_is_left_out_and_words_wait_out_a_rate_limit() {
    let (fault, limit) =
        (ModelError::Fault("500: no".into()), ModelError::Transient { message: "429".into(), retry_after: None });
    for (what, error) in [("base64", ModelError::Overflow("413".into())), ("base64", fault), ("Hello", limit)] {
        let model = ScriptedModel::answering(move |request| match request["messages"].to_string().contains(what) {
            true => Say::Fail(error.clone()),
            false => text("Noted."),
        });
        let tank = Tank::new(model, &[("PAGU_PACE", "off")]);
        tank.put("shell.png", b"\x89PNG\r\n\x1a\nbroken");
        tank.settle().await;
        let id = tank.crab.inbox().send(pagu_protocol::Input::message("Hello?"), None).unwrap();
        for _ in 0..20 {
            tank.settle().await;
            tank.clock.advance(std::time::Duration::from_secs(60));
        }
        let (reply, is_picture) = (tank.crab.inbox().reply_to(&id).unwrap(), what == "base64");
        assert_eq!((reply.is_whole, reply.words.contains(&"Noted.".into())), (is_picture, is_picture), "{what}");
        assert_eq!(said(&tank).contains("refuse"), is_picture, "{}", said(&tank));
    }
}

#[tokio::test]
async fn only_the_refused_message_is_set_aside_and_it_does_not_come_back() {
    let tank = Tank::new(refusing("xyzzy"), &[("PAGU_PACE", "off")]);
    ["Before.", "Say xyzzy.", "After."].iter().for_each(|message| tank.say(message));
    assert_eq!(tank.settle().await, Next::OnInput);
    tank.say("Later.");
    tank.settle().await;
    let aside = "I have set aside your message “Say xyzzy.”, because the model refuses it: 400: no";
    assert_eq!(tank.field("said", "text"), ["Noted.", aside, "Noted.", "Noted."]);
}

#[tokio::test]
async fn a_message_that_breaks_the_server_is_set_aside_but_none_is_while_all_fails() {
    for is_outage in [false, true] {
        let model = ScriptedModel::answering(move |request| {
            match is_outage || request["messages"].to_string().contains("xyzzy") {
                true => Say::Fail(ModelError::Fault("500: no".into())),
                false => text("Noted."),
            }
        });
        let tank = Tank::new(model, &[("PAGU_PACE", "off")]);
        ["Before.", "Say xyzzy.", "After."].iter().for_each(|message| tank.say(message));
        for _ in 0..30 {
            tank.settle().await;
            tank.clock.advance(std::time::Duration::from_secs(60));
        }
        let aside = "I have set aside your message “Say xyzzy.”, because the model refuses it: 500: no";
        assert_eq!(tank.field("said", "text"), if is_outage { vec![] } else { vec!["Noted.", aside, "Noted."] });
    }
}

#[tokio::test]
async fn refused_work_of_another_kind_ends_too() {
    let tank = Tank::new(refusing("xyzzy"), &[("PAGU_PACE", "off")]);
    tank.crab.assignments().add("Say xyzzy.", "webhook", None).unwrap();
    assert_eq!(tank.settle().await, Next::OnInput);
    tank.say("Hello?");
    tank.settle().await;
    assert_eq!((tank.events("error").len(), said(&tank)), (1, r#"["Noted."]"#.into()));
}

#[tokio::test]
async fn a_higher_cap_or_a_new_key_ends_a_rest_at_once() {
    let model = ScriptedModel::answering(|_| text("Here."));
    model.info.lock().unwrap().price = Some(Price { input: 1e3, output: 1e3, ..Price::default() });
    let mut tank = Tank::new(model, &[("PAGU_PACE", "off")]);
    let change = |tank: &mut Tank, file: &str, content: &str| {
        fs::write(tank.home.path().join(file), content).unwrap();
        tank.crab = Crab::open(&config(&tank.home), "coral", tank.clock.clone()).unwrap();
    };
    tank.say("Hello?");
    for cap in ["0.05", "0.07"] {
        change(&mut tank, "config.toml", &format!("usd_per_day = {cap}"));
        assert!(matches!(tank.settle().await, Next::At(_)));
        assert!(tank.crab.status().unwrap().resting.unwrap().reason.contains(cap));
    }
    change(&mut tank, ".env", "OPENAI_API_KEY=another");
    tank.settle().await;
    assert_eq!(tank.events("resting").len(), 3, "it has tried again");
    change(&mut tank, "config.toml", "usd_per_day = 500");
    assert_eq!((tank.settle().await, said(&tank)), (Next::OnInput, r#"["Here."]"#.into()));
}
