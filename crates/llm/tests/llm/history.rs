use pagu_protocol::{Assistant, Message, ToolCall, ToolResult};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::json;

use crate::{
    streams::{MODELS, turn},
    support::*,
};

fn any_message() -> impl Strategy<Value = Message> {
    let text = || select(vec!["", " \n", "Hello"]).prop_map(String::from);
    let images = || vec(Just(image()), 0..2);
    let call = || {
        let id = select(vec!["", "a", "b", "functions.read_file:0", "fc_0123456789_0123456789_0123456789_0123456789"]);
        (id, select(vec!["read_file", "", "a.b ç"]), select(vec![json!({"path": "a"}), json!(null), json!("{")]))
            .prop_map(|(id, name, arguments)| ToolCall { id: id.into(), name: name.into(), arguments })
    };
    prop_oneof![
        (text(), images()).prop_map(|(text, images)| Message::User { text, images }),
        (text(), vec(call(), 0..3)).prop_map(|(text, calls)| Message::Assistant(Assistant {
            text,
            calls,
            opaque: None
        })),
        (call(), text(), images(), any::<bool>()).prop_map(|(call, text, images, ok)| Message::Tool(ToolResult {
            images,
            ok,
            ..result(&call, &text)
        })),
    ]
}

#[test]
fn any_history_is_accepted_by_every_provider() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for (provider, model) in MODELS {
        let server = Server::new([]);
        let caller = server.caller(provider, model, &[]);
        let accepted = |messages: Vec<Message>| {
            server.will(turn(provider));
            prop_assert_eq!(runtime.block_on(caller.converse(&messages)).0.err(), None, "{}", provider);
            Ok(())
        };
        seeded(64).run(&vec(any_message(), 0..8), accepted).unwrap();
    }
}

#[tokio::test]
async fn a_stray_result_rejoins_its_call_and_a_missing_one_is_called_interrupted() {
    let calls = ["k7", "k8"].map(|id| ToolCall { id: id.into(), name: "now".into(), arguments: json!({}) });
    let late = Message::Tool(result(&calls[1], "Noon."));
    let turn = Message::Assistant(Assistant { calls: calls.into(), ..Assistant::default() });
    let server = Server::new([Answer::text("Hi.")]);
    server.custom().converse(&[Message::user("Time?"), turn, Message::user("hello"), late]).await.0.unwrap();
    let sent = &server.bodies()[0]["messages"];
    assert!(sent[3]["tool_call_id"] == "k7" && sent[3]["content"].as_str().unwrap().contains("interrupted"));
    assert_eq!((&sent[4]["content"], &sent[5]["content"]), (&json!("Noon."), &json!("hello")));
}

#[tokio::test]
async fn a_model_that_refuses_images_gets_a_note_instead() {
    let refusal = json!({"error": {"code": 500, "message": "image input is not supported - hint: provide the mmproj"}});
    let server = Server::new([Answer::of(500, refusal), Answer::text("I cannot see it.")]);
    let caller = server.custom();
    caller.converse(&[Message::User { text: "Look.".into(), images: vec![image()] }]).await.0.unwrap();
    assert!(server.bodies()[1]["messages"][1]["content"].as_str().unwrap().starts_with("Look.\n[An image"));
    let models = caller.models().await;
    assert!(!models.info().sees_images && models.take_notices()[0].contains("cannot see images"));
}
