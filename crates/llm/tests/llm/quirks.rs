//! What particular models and servers need of a request.

use pagu_llm::{Request, portable_parameters};
use pagu_protocol::{Message, ToolSpec};
use serde_json::{Value, json};

use crate::{streams::turn, support::*};

const UNCAPPED: (&str, &str) = ("PAGU_USD_PER_DAY", "off");

/// The request for a plan of 1,000 tokens.
async fn chore(provider: &str, model: &str, effort: &str, schema: Option<&Value>) -> Value {
    let server = Server::new([turn(provider)]);
    let caller = server.caller(provider, model, &[("PAGU_REASONING_EFFORT", effort), UNCAPPED]);
    let messages = [Message::user("Plan.")];
    caller.send(&Request { answer_schema: schema, ..Request::new("", &messages, 1_000) }).await.0.unwrap();
    server.bodies().remove(0)
}

#[tokio::test]
async fn thinking_is_brief_has_room_of_its_own_and_goes_off_in_each_models_way() {
    for (model, effort, expected) in [
        ("claude-haiku-5-5", "", json!(["adaptive", "low", 5_096])),
        ("claude-sonnet-5-5", "high", json!(["adaptive", "high", 17_384])),
        ("claude-haiku-5-5", "none", json!(["disabled", null, 1_000])),
        ("claude-opus-5", "none", json!(["disabled", null, 1_000])),
        ("claude-sonnet-5-5", "none", json!(["between_tools", null, 1_000])),
        ("claude-opus-5-5", "none", json!(["adaptive", "low", 5_096])),
        ("claude-fable-5-2", "none", json!(["adaptive", "low", 5_096])),
        ("claude-haiku-4-5", "", json!([null, null, 1_000])),
        ("claude-opus-4-8", "none", json!([null, null, 1_000])),
    ] {
        let body = chore("anthropic", model, effort, None).await;
        assert_eq!(
            json!([body["thinking"]["type"], body["output_config"]["effort"], body["max_tokens"]]),
            expected,
            "{model}"
        );
    }
    assert_eq!(chore("openai", "gpt-6-luna", "", None).await["max_output_tokens"], 5_096);
    assert_eq!(chore("openrouter", "anthropic/claude-opus-5.5", "none", None).await["reasoning"]["effort"], "low");
}

#[tokio::test]
async fn claude_gets_a_schemas_bounds_in_words() {
    let number = json!({"type": "integer", "format": "uint8", "minimum": 1, "maximum": 9});
    let properties = json!({"minimum": {"type": "array", "items": number, "maxItems": 5}});
    let schema = json!({"type": "object", "properties": properties});
    let number = json!({"type": "integer", "description": "(minimum: 1, maximum: 9)"});
    let properties = json!({"minimum": {"type": "array", "items": number, "description": "(maxItems: 5)"}});
    let plain = json!({"type": "object", "properties": properties, "additionalProperties": false});
    let sent = chore("anthropic", "claude-haiku-5-5", "", Some(&schema)).await;
    assert_eq!(sent["output_config"]["format"]["schema"], plain);
    for (provider, model, expected) in
        [("openrouter", "anthropic/claude-haiku-5.5", &plain), ("custom", "acme-9", &schema)]
    {
        assert_eq!(
            &chore(provider, model, "", Some(&schema)).await["response_format"]["json_schema"]["schema"],
            expected
        );
    }
}

#[tokio::test]
async fn one_refused_schema_does_not_drop_the_others() {
    let refusal = Answer::of(400, json!({"error": {"message": "response_format: too complex"}}));
    let server = Server::new([refusal, Answer::text("1"), Answer::text("2"), Answer::text("3")]);
    let (caller, messages) = (server.custom(), [Message::user("Plan.")]);
    for kind in ["array", "object", "array"] {
        let schema = json!({"type": kind});
        caller.send(&Request { answer_schema: Some(&schema), ..Request::new("", &messages, 300) }).await.0.unwrap();
    }
    let sent = Vec::from_iter(server.bodies().iter().map(|body| body["response_format"].is_object()));
    assert_eq!(sent, [true, false, true, false]);
}

#[tokio::test]
async fn a_choice_at_the_root_of_a_tools_schema_becomes_one_object() {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let by_url = json!({"properties": {"page": number, "url": text}, "required": ["page", "url"]});
    let inline = json!({"properties": {"page": text, "fields": {"type": "object"}}, "required": ["page", "fields"]});
    for key in ["anyOf", "oneOf", "allOf"] {
        let parameters = json!({key: [inline, {"$ref": "#/$defs/url"}], "$defs": {"url": by_url}}).into();
        let tools = [ToolSpec { name: "attach".into(), description: "Attach.".into(), parameters }];
        let (server, messages) = (Server::new([turn("anthropic")]), [Message::user("Go on.")]);
        let request = Request { tools: &tools, ..Request::new("", &messages, 300) };
        server.caller("anthropic", "claude-haiku-5-5", &[]).send(&request).await.0.unwrap();
        let sent = &server.bodies()[0]["tools"][0]["input_schema"];
        let fields = json!({"type": "object", "additionalProperties": true});
        assert_eq!(sent["properties"], json!({"page": {"anyOf": [text, number]}, "fields": fields, "url": text}));
        let required = if key == "allOf" { json!(["page", "fields", "url"]) } else { json!(["page"]) };
        assert_eq!((&sent["type"], &sent["required"]), (&json!("object"), &required));
        assert_eq!(sent["description"].is_string(), key != "allOf");
    }
    let endless = portable_parameters(&json!({"anyOf": [{"$ref": "#"}, {"$ref": "#"}]}));
    assert_eq!(endless, json!({"type": "object", "additionalProperties": true, "properties": {}}));
}

#[tokio::test]
async fn on_chat_completions_newer_gpt_models_are_told_not_to_reason_while_they_have_tools() {
    for (model, effort) in [("gpt-5.6-terra", ""), ("gpt-6-luna", "high"), ("azure-gpt-6-luna", "")] {
        let server = Server::new([Answer::text("Here.")]);
        server.caller("custom", model, &[("PAGU_REASONING_EFFORT", effort)]).ask().await.unwrap();
        assert_eq!(server.bodies()[0]["reasoning_effort"], "none");
    }
    assert_eq!(chore("custom", "gpt-6-luna", "high", None).await["reasoning_effort"], "high");

    // A deployment may have any name.
    let words = "Function tools with reasoning_effort are not supported for ours in /v1/chat/completions.";
    let server = Server::new([Answer::of(400, json!({"error": {"message": words}})), Answer::text("Here.")]);
    server.caller("custom", "ours", &[]).ask().await.unwrap();
    assert_eq!(server.bodies()[1]["reasoning_effort"], "none");
}

#[tokio::test]
async fn the_ollama_model_that_is_recommended_does_not_think() {
    let server = Server::new([]).knowing("/api/tags", None, json!({"models": []}));
    let error = server.caller("ollama", "", &[]).ask().await.unwrap_err().to_string();
    assert!(error.contains("`ollama pull qwen3:4b-instruct`"), "{error}");
}

#[tokio::test]
async fn the_ollama_model_that_always_thinks_shows_none_of_it() {
    let line = |content: &str, done: bool| format!("{}\n", json!({"message": {"content": content}, "done": done}));
    let server = Server::new([Answer::of(200, line("They want a sum. ", false) + &line("</think>It is 12.", true))]);
    assert_eq!(server.caller("ollama", "qwen3:4b", &[]).converse(&[Message::user("Sum?")]).await.1, "It is 12.");
}
