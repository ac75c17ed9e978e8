use std::{io::Write, process::Stdio};

use pagu_llm::{ModelError, Request};
use pagu_protocol::{Message, ToolResult};
use proptest::{collection::vec, prelude::*, sample::Index};
use serde_json::{Value, json};

use crate::{
    streams::{MODELS, SAID, made_calls, turn},
    support::*,
};

/// One more turn by this provider, and its results: one with an image, and one that failed.
async fn advance(caller: &Caller, server: &Server, provider: &str, messages: &mut Vec<Message>) {
    server.will(turn(provider));
    let request = Request { temperature: Some(0.7), tools: &tools(), ..Request::new("Be brief.", messages, 4_000) };
    let (reply, shown) = caller.send(&request).await;
    let reply = reply.unwrap_or_else(|error| panic!("{provider}: {error}"));
    assert_eq!((reply.message.text.as_str(), shown.as_str(), calls(&reply)), (SAID, SAID, made_calls()), "{provider}");
    let read = ToolResult { images: vec![image()], ..result(&reply.message.calls[0], "Green.") };
    let failed = ToolResult { ok: false, ..result(&reply.message.calls[1], "No clock.") };
    messages.extend([Message::Assistant(reply.message), Message::Tool(read), Message::Tool(failed)]);
}

fn opening() -> Vec<Message> {
    vec![Message::User { text: "What is this?".into(), images: vec![image()] }]
}

async fn second_request(provider: &str, model: &str, more: &[(&str, &str)]) -> Seen {
    let (server, mut messages) = (Server::new([]), opening());
    let caller = server.caller(provider, model, more);
    advance(&caller, &server, provider, &mut messages).await;
    advance(&caller, &server, provider, &mut messages).await;
    server.seen().remove(1)
}

#[tokio::test]
async fn a_conversation_survives_every_change_of_provider() {
    let (server, mut messages) = (Server::new([]), opening());
    let callers = MODELS.map(|(provider, model)| server.caller(provider, model, &[]));
    for _ in 0..2 {
        for (caller, (provider, _)) in callers.iter().zip(MODELS) {
            advance(caller, &server, provider, &mut messages).await;
            let sent = server.bodies().pop().unwrap().to_string();
            for (owner, mark) in
                [("openai", "openai-sealed"), ("anthropic", "anthropic-signed"), ("gemini", "Z2VtaW5p")]
            {
                assert!(provider == owner || !sent.contains(mark), "{provider} was sent {mark}");
            }
            assert_eq!(sent.matches(&image().base64).count(), 1 + (messages.len() - 4) / 3, "{provider}");
        }
    }
}

#[tokio::test]
async fn cached_tokens_are_priced_as_such() {
    let expected = [
        (400.0 * 0.1 + 600.0 * 0.01 + 50.0 * 0.5, 600),
        (100.0 * 0.1 + 300.0 * 0.125 + 600.0 * 0.01 + 50.0 * 0.5, 600),
        (400.0 * 0.3 + 600.0 * 0.03 + 50.0 * 2.5, 600),
        (0.0, 0),
        (400.0 * 1.0 + 600.0 * 0.1 + 50.0 * 5.0, 600),
    ];
    for ((provider, model), (micro_usd, cached)) in MODELS.into_iter().zip(expected) {
        let server = Server::new([turn(provider)]);
        let caller = server.caller(provider, model, &[]);
        let usage = caller.ask().await.unwrap().usage;
        assert_eq!(
            (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens),
            (1_000, cached, 50),
            "{provider}"
        );
        let booked = caller.providers.meter().history(1).unwrap().remove(0);
        assert!((booked.usd.unwrap() * 1e6 - micro_usd).abs() < 1e-3, "{provider}: {booked:?}");
        assert!(!booked.estimated);
    }
}

#[tokio::test]
async fn openai_gets_its_reasoning_back_in_place() {
    let body = second_request("openai", "gpt-6-luna", &[]).await.body;
    let kinds = Vec::from_iter(items(&body["input"])[1..5].iter().map(|item| [&item["type"], &item["id"]]));
    let expected =
        json!([["reasoning", "rs_1"], ["message", "msg_1"], ["function_call", "fc_c1"], ["function_call", "fc_c2"]]);
    assert_eq!(json!(kinds), expected);
    assert_eq!(body["input"][2]["phase"], "commentary");
    assert_eq!(items(&body["tools"]).len(), 3, "hosted search is off unless asked for");
}

#[tokio::test]
async fn hosted_search_is_capped_cited_and_metered() {
    let done = |item: Value| json!({"type": "response.output_item.done", "item": item});
    let search = done(json!({"type": "web_search_call", "id": "ws_1", "status": "completed"}));
    let cited = json!([{"annotations": [{"type": "url_citation", "url": "https://tides.example/"}]}]);
    let server = Server::new([Answer::events(&[
        search.clone(),
        search,
        json!({"type": "response.output_text.delta", "delta": "At six."}),
        done(json!({"type": "message", "id": "msg_1", "content": cited})),
        json!({"type": "response.completed", "response": {"usage": {"input_tokens": 10_000, "output_tokens": 0}}}),
    ])]);
    let reply = server.caller("openai", "gpt-6-luna", &[("PAGU_HOSTED_SEARCHES", "3")]).ask().await.unwrap();
    assert_eq!(reply.message.text, "At six.\nSource: https://tides.example/");
    assert!((reply.usage.usd.unwrap() - 0.021).abs() < 1e-9);
    let body = &server.bodies()[0];
    assert_eq!((&body["max_tool_calls"], &body["tools"][3]), (&json!(3), &json!({"type": "web_search"})));

    let poor = [("PAGU_HOSTED_SEARCHES", "3"), ("PAGU_USD_PER_DAY", "0.02")];
    assert!(matches!(server.caller("openai", "gpt-6-luna", &poor).ask().await, Err(ModelError::Budget { .. })));
}

#[tokio::test]
async fn anthropic_gets_its_thinking_back_and_is_asked_to_cache() {
    let body = second_request("anthropic", "claude-fable-5-1", &[("PAGU_USD_PER_DAY", "off")]).await.body;
    let content = &body["messages"][1]["content"];
    assert_eq!(content[0], json!({"type": "thinking", "thinking": "Pondering", "signature": "anthropic-signed"}));
    assert_eq!(content[1], json!({"type": "redacted_thinking", "data": "hidden"}));
    assert_eq!(body["thinking"]["block_binding"]["prefix_mismatch_behavior"], "drop_block");
    let last = &body["messages"][2]["content"][1];
    assert!(body["system"][0]["cache_control"].is_object() && last["cache_control"].is_object());
    assert_eq!(last["is_error"], true);
}

#[tokio::test]
async fn gemini_gets_its_signature_back_on_the_same_part() {
    let seen = second_request("gemini", "gemini-3.5-flash-lite", &[]).await;
    assert_eq!(seen.path, "/v1/models/gemini-3.5-flash-lite:streamGenerateContent?alt=sse");
    let signatures =
        Vec::from_iter(items(&seen.body["contents"][1]["parts"]).iter().map(|part| &part["thoughtSignature"]));
    assert_eq!(json!(signatures), json!([null, "Z2VtaW5p", null]));
    assert_eq!(seen.body["contents"][2]["parts"][1]["functionResponse"]["response"], json!({"error": "No clock."}));
}

#[tokio::test]
async fn openrouter_gets_its_reasoning_back_and_its_charge_is_believed() {
    let body = second_request("openrouter", "anthropic/claude-haiku-4.5", &[]).await.body;
    let details = json!([{"type": "reasoning.text", "index": 0, "text": "Pondering", "signature": "s"}]);
    assert_eq!(body["messages"][2]["reasoning_details"], details);
    assert!(body["cache_control"].is_object());

    let usage = json!({"prompt_tokens": 5, "completion_tokens": 5, "cost": 0.25});
    let event = json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}], "usage": usage});
    let server = Server::new([Answer::events(&[event])]);
    assert_eq!(server.caller("openrouter", "openai/gpt-6-luna", &[]).ask().await.unwrap().usage.usd, Some(0.25));
}

#[tokio::test]
async fn ollama_is_given_the_window_that_compaction_uses() {
    let server = Server::new([turn("ollama")]);
    let caller = server.caller("ollama", "qwen3:8b", &[("PAGU_CONTEXT_WINDOW", "16384")]);
    caller.converse(&[Message::user("tide ".repeat(7_000))]).await.0.unwrap();
    let seen = &server.seen()[0];
    assert_eq!((seen.path.as_str(), &seen.body["options"]["num_ctx"]), ("/api/chat", &json!(16_384)));
    assert_eq!(caller.models().await.info().context_window, 16_384);
    assert!(seen.body["think"].is_null(), "a model that is not known to think refuses the field");
}

#[tokio::test]
async fn a_small_model_on_ollama_is_constrained_and_shown_examples() {
    let facts = json!({"general.architecture": "llama", "llama.context_length": 8192, "general.parameter_count": 1e9});
    let line = |content: &str, reason: &str| {
        Answer::of(200, json!({"message": {"content": content}, "done": true, "done_reason": reason}))
    };
    let server = Server::new([
        line(r#"{"tool": "read_file", "arguments": {"path": "tea.txt"}}"#, "stop"),
        line(r#"{"answer": "It is green."}"#, "stop"),
        line(r#"{"answer": "It is gr"#, "length"),
        line(r#"{"tool": "write_file", "arguments": {"path": "plan.md", "content": "First, bu"#, "length"),
    ])
    .knowing("/api/show", None, json!({"capabilities": ["completion", "tools", "thinking"], "model_info": facts}));
    let caller = server.caller("ollama", "tiny", &[]);
    let mut messages = opening();
    let (reply, shown) = caller.converse(&messages).await;
    let reply = reply.unwrap();
    assert_eq!((calls(&reply), shown.as_str()), (json!([["read_file", {"path": "tea.txt"}]]), ""));
    let read = result(&reply.message.calls[0], "Green.");
    messages.extend([Message::Assistant(reply.message), Message::Tool(read)]);
    assert_eq!(caller.converse(&messages).await.1, "It is green.");

    let body = &server.bodies()[1];
    assert_eq!((items(&body["format"]["anyOf"]).len(), &body["tools"]), (4, &Value::Null));
    assert_eq!((&body["options"]["num_ctx"], &body["think"]), (&json!(8_192), &json!(false)));
    let sent = body["messages"].to_string();
    assert!(items(&body["messages"]).len() > 4, "examples come first");
    assert!(!sent.contains("edit_file"), "but none of a tool that is not offered");
    assert!(sent.contains("cannot see images") && !sent.contains(&image().base64));

    assert_eq!(caller.ask().await.unwrap().message.text, "It is gr");
    let cut = caller.ask().await.unwrap();
    assert!(cut.cut_off && cut.message.calls.is_empty() && cut.message.text.is_empty());
}

#[test]
fn any_split_of_a_stream_gives_the_same_reply() {
    for (provider, model) in MODELS {
        let server = Server::new([turn(provider)]);
        let caller = server.caller(provider, model, &[]);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let ask = || runtime.block_on(caller.converse(&[Message::user("Go on.")]));
        let (whole, bytes) = (ask(), turn(provider).chunks.concat());
        assert!(whole.0.is_ok());
        server.will(Answer { chunks: bytes.iter().map(|byte| vec![*byte]).collect(), ..turn(provider) });
        assert_eq!(ask(), whole);
        let split = |cuts: Vec<Index>| {
            let mut cuts = Vec::from_iter(cuts.iter().map(|cut| cut.index(bytes.len())).chain([0, bytes.len()]));
            cuts.sort_unstable();
            cuts.dedup();
            let chunks = cuts.windows(2).map(|cut| bytes[cut[0]..cut[1]].to_vec()).collect();
            server.will(Answer { chunks, ..turn(provider) });
            prop_assert_eq!(&ask(), &whole);
            Ok(())
        };
        seeded(24).run(&vec(any::<Index>(), 1..60), split).unwrap();
    }
}

#[tokio::test]
async fn a_stream_that_stops_short_is_never_a_reply() {
    for (provider, model) in MODELS {
        let bytes = turn(provider).chunks.concat();
        let short =
            |tenths: usize| Answer { chunks: vec![bytes[..bytes.len() * tenths / 10].into()], ..turn(provider) };
        let server = Server::new([1, 3, 5, 7].map(short));
        let error = server.caller(provider, model, &[]).ask().await.unwrap_err();
        assert!(
            matches!(error, ModelError::Transient { .. } | ModelError::Fault(_)) && server.seen().len() == 4,
            "{provider}: {error}"
        );
    }
}

#[tokio::test]
async fn requests_fit_the_types_in_the_vendors_sdks() {
    let python = std::env::var_os("PAGU_TEST_SDK_PYTHON");
    if !pagu_testkit::available("the vendors' SDKs (PAGU_TEST_SDK_PYTHON)", python.is_some()) {
        return;
    }
    let (server, mut messages) = (Server::new([]), opening());
    let others = [("anthropic", "claude-fable-5-1"), ("anthropic", "claude-haiku-4-5"), ("gemini", "gemini-2.5-flash")];
    let settings = [("PAGU_REASONING_EFFORT", "high"), ("PAGU_HOSTED_SEARCHES", "2"), ("PAGU_USD_PER_DAY", "off")];
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    // Only OpenRouter's own dialect has `reasoning_details`, so the plain one goes last and never sees its own turn.
    for (provider, model) in others.into_iter().chain(MODELS).chain([("custom", "o3")]) {
        let caller = server.caller(provider, model, &settings);
        for _ in 0..if provider == "custom" { 1 } else { 2 } {
            advance(&caller, &server, provider, &mut messages).await;
        }
        server.will(turn(provider));
        let plain = Request { answer_schema: Some(&schema), ..Request::new("", &messages[..1], 4_000) };
        caller.send(&plain).await.0.unwrap();
    }
    let requests: Value = server.seen().into_iter().map(|seen| json!([seen.path, seen.body])).collect();
    let validate = |requests: &Value| {
        let mut command = std::process::Command::new(python.as_ref().unwrap());
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/llm/sdk_types.py"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(requests.to_string().as_bytes()).unwrap();
        serde_json::from_slice::<Vec<Option<String>>>(&child.wait_with_output().unwrap().stdout).unwrap()
    };
    let misspelt = requests.to_string().replace("\"role\":", "\"rolle\":");
    let both = [items(&requests), items(&serde_json::from_str(&misspelt).unwrap())].concat();
    let verdicts = validate(&both.into());
    let (ours, broken) = verdicts.split_at(server.seen().len());
    assert_eq!(Vec::from_iter(ours.iter().flatten()), Vec::<&String>::new());
    assert!(broken.len() == ours.len() && broken.iter().all(Option::is_some), "the check can fail");
}
