use std::time::Duration;

use pagu_crab::Next;
use pagu_llm::ModelError;
use pagu_memory::{Query, Source};
use pagu_protocol::{Clock, Input, State};
use pagu_testkit::{Say, ScriptedModel, call, text};
use serde_json::json;

use crate::tank::Tank;

fn respond(message: &str) -> Say {
    call("respond", json!({"message": message}))
}

#[tokio::test]
async fn every_message_is_heard_once_answered_and_remembered() {
    let tank = Tank::quiet([text("Noted! [importance: 2]"), text("4417.")]);
    assert_eq!(tank.settle().await, Next::OnInput);
    for _ in 0..2 {
        tank.crab.inbox().send(Input::message("The shed code is 4417."), Some("one")).unwrap();
    }
    tank.say("I like kelp.");
    tank.settle().await;
    let told = &tank.told()[0];
    assert!(told.matches("4417").count() == 1 && told.contains("kelp"), "{told}");
    assert_eq!((tank.events("message").len(), tank.field("said", "text")), (2, vec![json!("Noted!")]));

    let hits = tank.crab.vault().search(&Query { text: "shed".into(), ..Query::default() }).await.unwrap();
    assert_eq!(hits[0].memory.source, Source::Owner);
    tank.say("What is the shed code?");
    tank.settle().await;
    assert!(tank.told()[1].contains("4417"));
}

#[tokio::test]
async fn a_message_is_heard_at_the_next_tool_boundary() {
    let tank = Tank::new(ScriptedModel::new([call("ls", json!({"path": "."})), text("Yes?")]), &[]);
    assert_eq!(tank.step().await, Next::Now);
    tank.say("Stop a moment.");
    tank.settle().await;
    assert!(tank.told()[1].contains("Stop a moment."));
    assert_eq!((tank.events("cycle_start").len(), tank.field("said", "text")), (1, vec![json!("Yes?")]));
}

#[tokio::test]
async fn an_answer_within_the_window_is_the_result_of_respond_even_across_a_restart() {
    let mut tank = Tank::quiet([respond("Which pool?"), respond("On my way."), text("Off to the pool."), text("Hi.")]);
    tank.say("Visit a pool.");
    let until = tank.clock.now() + Duration::from_secs(15);
    assert_eq!(tank.settle().await, Next::At(until));
    tank.restart();
    assert_eq!(tank.settle().await, Next::At(until));
    assert_eq!(tank.crab.status().unwrap().state, State::Listening);

    tank.say("The north one.");
    tank.live_until(until + Duration::from_secs(60)).await;
    tank.say("Sorry, I was away.");
    tank.settle().await;
    let told = tank.told();
    assert_eq!(tank.model.requests()[1]["messages"][2]["role"], "tool");
    assert!(told[1].contains("The north one.") && told[2].contains("not answered") && told[3].contains("I was away"));
    assert_eq!(tank.field("reply_window_closed", "answered"), [true, false]);
    assert_eq!(tank.field("said", "text"), ["Which pool?", "On my way.", "Hi."]);
}

#[tokio::test]
async fn a_message_outlives_a_failing_model_and_a_dropped_file() {
    let failures = (0..5).map(|_| Say::Fail(ModelError::Refused("bad key".into())));
    let tank = Tank::quiet(failures.chain([text("OK"), text("Here.")]));
    tank.say("Are you there?");
    tank.put("note.txt", "hello");
    tank.live_until(tank.clock.now() + Duration::from_secs(3600)).await;
    assert!(tank.told()[6].contains("Are you there?") && tank.told()[6].contains("note.txt"));
    assert_eq!(tank.field("said", "text"), ["Here."]);
    assert_eq!(tank.crab.status().unwrap().problem, None);
}

#[tokio::test]
async fn a_paused_crab_keeps_its_messages_for_later() {
    let tank = Tank::quiet([text("Back.")]);
    tank.crab.inbox().send(Input::Pause { on: true }, None).unwrap();
    tank.say("Hello?");
    assert_eq!((tank.settle().await, tank.crab.status().unwrap().state), (Next::OnInput, State::Paused));
    assert!(tank.told().is_empty());
    tank.crab.inbox().send(Input::Pause { on: false }, None).unwrap();
    tank.settle().await;
    assert_eq!(tank.field("said", "text"), ["Back."]);
}

#[tokio::test]
async fn more_messages_than_fit_one_request_all_arrive() {
    let model = ScriptedModel::answering(|_| text("Go on."));
    model.info.lock().unwrap().context_window = 8_192;
    let tank = Tank::new(model, &[("PAGU_PACE", "off"), ("PAGU_REFLECT_AT", "1000")]);
    let messages: Vec<_> = (0..6).map(|number| format!("{} end{number}", "word ".repeat(700))).collect();
    messages.iter().for_each(|message| tank.say(message));
    tank.settle().await;
    let told = tank.told();
    assert!(told.len() > 1 && messages.iter().all(|message| told.iter().any(|told| told.contains(message))));
}
