//! What is booked when a price is not listed, or a stream goes wrong.

use pagu_llm::{Caps, ModelError, Request};
use pagu_protocol::Message;
use serde_json::{Value, json};

use crate::support::*;

/// A dollar for 10,000 tokens of output.
const PRICED: [(&str, &str); 2] = [("PAGU_PRICE_INPUT", "0"), ("PAGU_PRICE_OUTPUT", "100")];

fn spent(caller: &Caller) -> f64 {
    caller.providers.meter().today(&Caps::default()).unwrap().usd
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

#[tokio::test]
async fn an_unlisted_model_costs_what_the_dearest_of_its_family_does() {
    let server = Server::new([]);
    for (provider, model, output) in [
        ("anthropic", "claude-fable-5-2", 50.0),
        ("anthropic", "claude-haiku-9", 5.0),
        ("anthropic", "claude-mythos-5-2", 75.0),
        ("openai", "gpt-6.4-luna", 1.2),
        ("gemini", "gemini-4.5-flash-lite", 2.5),
        ("openrouter", "anthropic/claude-fable-9", 50.0),
        ("custom", "claude-fable-5-2", 50.0),
    ] {
        let models = server.caller(provider, model, &[]).models().await;
        assert_eq!(models.info().price.map(|price| price.output), Some(output), "{model}");
        assert_eq!(
            (models.caps(), models.priced_as().is_some()),
            (Caps { usd: Some(1.0), tokens: None }, true),
            "{model}"
        );
    }
    for (settings, notices) in [(&[][..], 1), (&PRICED, 0)] {
        let caller = server.caller("custom", "claude-fable-5-2", settings);
        for _ in 0..2 {
            server.will(Answer::text("Here."));
            assert!(caller.ask().await.unwrap().usage.usd.is_some());
        }
        let told = caller.models().await.take_notices();
        assert!(
            told.len() == notices && told.iter().all(|notice| notice.contains("booked as claude-fable-5")),
            "{told:?}"
        );
    }
}

#[tokio::test]
async fn a_refusal_inside_a_stream_costs_nothing() {
    let limit = json!({"type": "invalid_request_error", "code": "rate_limit_exceeded", "message": "Slow down"});
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    let failed = json!({"type": "response.failed", "response": {"error": limit, "usage": null}});
    for (provider, model, events) in [
        ("openai", "gpt-6-luna", vec![json!({"type": "response.created", "response": {}}), failed]),
        ("anthropic", "claude-haiku-5-5", vec![json!({"type": "ping"}), overloaded]),
        ("gemini", "gemini-3.5-flash-lite", vec![json!({"error": {"code": 503, "message": "Busy"}})]),
        ("custom", "acme-9", vec![delta(json!({"role": "assistant", "content": ""})), json!({"error": limit})]),
        ("custom", "acme-9", vec![]),
    ] {
        let server = Server::new(vec![Answer::events(&events); 4]);
        let caller = server.caller(provider, model, &PRICED);
        assert!(matches!(caller.ask().await, Err(ModelError::Transient { .. } | ModelError::Fault(_))), "{provider}");
        assert_eq!((server.seen().len(), spent(&caller)), (4, 0.0), "{provider}");
    }
}

#[tokio::test]
async fn a_failure_costs_what_was_counted_or_what_came_and_a_lost_connection_its_worst_case() {
    let (error, words) = (json!({"error": {"message": "Busy"}}), delta(json!({"content": "tide".repeat(100)})));
    let counted = json!({"error": {"message": "Busy"}, "usage": {"prompt_tokens": 9, "completion_tokens": 300}});
    for (events, usd) in [(vec![words.clone(), counted], 0.03), (vec![words.clone(), error], 0.01), (vec![words], 0.4)]
    {
        let server = Server::new([Answer::events(&events), Answer::text("Ten tokens.")]);
        let caller = server.caller("custom", "acme-9", &PRICED);
        caller.ask().await.unwrap();
        assert!((spent(&caller) - usd - 0.001).abs() < 1e-9, "{} for {usd}", spent(&caller));
    }
}

#[tokio::test]
async fn a_wait_that_is_given_only_in_words_is_obeyed() {
    for (words, seconds) in [
        ("Limit 30000, Used 29000. Please try again in 6.5s. Visit the docs", 6.5),
        ("Please try again in 1m12s", 72.0),
        ("Try again in 250ms.", 0.25),
        ("Please retry after 20 seconds.", 20.0),
    ] {
        let error = json!({"error": {"message": words}});
        for refusal in [Answer::of(429, &error), Answer::events(std::slice::from_ref(&error))] {
            let server = Server::new([refusal, Answer::text("Here.")]);
            let caller = server.custom();
            caller.ask().await.unwrap();
            assert_eq!(caller.waited().as_secs_f64(), seconds, "{words}");
        }
    }
}

#[tokio::test]
async fn a_server_that_ignores_the_limit_is_left_and_what_came_is_booked() {
    // Each event is 100 tokens.
    let words = "tide".repeat(100);
    let call = json!({"tool_calls": [{"index": 0, "function": {"name": "now", "arguments": words}}]});
    for (provider, event) in [
        ("custom", delta(json!({"content": words}))),
        ("custom", delta(json!({"reasoning": words}))),
        ("custom", delta(call)),
        ("openai", json!({"type": "response.function_call_arguments.delta", "delta": words})),
        ("anthropic", json!({"type": "content_block_delta", "delta": {"thinking": words}})),
        ("gemini", json!({"candidates": [{"content": {"parts": [{"text": words}]}}]})),
    ] {
        let then = Some(&*format!("data: {event}\n\n").leak());
        let server = Server::new([Answer { then, ..Answer::events(&[]) }]);
        let caller = server.caller(provider, "acme-9", &PRICED);
        let reply = caller.send(&Request::new("", &[Message::user("Go on.")], 300)).await.0.unwrap();
        assert!(reply.cut_off && reply.message.calls.is_empty() && reply.usage.output_tokens >= 500, "{event}");
        assert!(
            (spent(&caller) - reply.usage.output_tokens as f64 / 1e4).abs() < 1e-9 && spent(&caller) < 0.5,
            "{event}"
        );
    }
}

#[tokio::test]
async fn a_flood_that_breaks_off_is_booked_whole_and_not_asked_for_again() {
    let server = Server::new(vec![Answer::events(&[delta(json!({"content": "tide".repeat(500_000)}))]); 4]);
    let caller = server.caller("custom", "acme-9", &PRICED);
    assert!(caller.ask().await.unwrap().cut_off);
    assert!(matches!(caller.ask().await, Err(ModelError::Budget { .. })));
    assert_eq!((spent(&caller), server.seen().len()), (50.0, 1));
}
