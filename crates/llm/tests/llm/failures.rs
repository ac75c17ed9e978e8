use std::time::Duration;

use pagu_llm::{Caps, Charge, ModelError, Request};
use pagu_protocol::Message;
use serde_json::{Value, json};

use crate::{streams::turn, support::*};

fn error(status: u16, message: &str) -> Answer {
    Answer::of(status, json!({"error": {"message": message}}))
}

fn no_credit() -> Answer {
    Answer::of(429, json!({"error": {"code": "insufficient_quota", "message": "No credit left this month"}}))
}

#[tokio::test]
async fn a_retry_waits_as_long_as_the_server_asks() {
    let retry_info = json!({"error": {"code": 429, "message": "Slow down", "details": [{"retryDelay": "38s"}]}});
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    for (refusal, least, most) in [
        (error(429, "Slow down").header("retry-after", "2"), 2.0, 2.0),
        (error(503, "Later").header("retry-after", "9").header("retry-after-ms", "1500"), 1.5, 1.5),
        (error(429, "Slow down").header("retry-after", "Sun, 20 Dec 2026 12:00:30 GMT"), 30.0, 30.0),
        (error(402, "In flight").header("retry-after", "3"), 3.0, 3.0),
        (Answer::of(429, retry_info), 38.0, 38.0),
        (Answer::of(429, "busy").header("retry-after", "-1"), 0.5, 0.7),
        (Answer::of(429, "busy"), 0.5, 0.7),
        (error(400, "Odd").header("x-should-retry", "true"), 0.5, 0.7),
        (Answer::events(&[overloaded]), 0.5, 0.7),
        (Answer::events(&[json!({"error": "the runner died"})]), 0.5, 0.7),
        (Answer::of(200, "<html>Sign in to the hotel's network</html>"), 0.5, 0.7),
    ] {
        let server = Server::new([refusal, Answer::text("Here.")]);
        let caller = server.custom();
        assert_eq!(caller.ask().await.unwrap().message.text, "Here.");
        assert!((least..=most).contains(&caller.waited().as_secs_f64()), "{:?} for {least}", caller.waited());
    }
}

#[tokio::test]
async fn what_waiting_cannot_mend_is_asked_once_and_costs_nothing() {
    let daily = json!({"error": {"code": 429, "details": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}});
    for (refusal, words) in [
        (no_credit(), "quota or credit"),
        (Answer::of(429, daily), "quota or credit"),
        (error(402, "Pay up"), "quota or credit"),
        (error(400, "Your credit balance is too low"), "quota or credit"),
        (error(401, "Who?"), "PAGU_API_KEY"),
        (error(404, "No such model"), "PAGU_MODEL"),
        (error(500, "Never").header("x-should-retry", "false"), "Never"),
        (error(429, "Tomorrow").header("retry-after", "1e300"), "Tomorrow"),
    ] {
        let server = Server::new([refusal, Answer::text("Unheard.")]);
        let caller = server.custom();
        let error = caller.ask().await.unwrap_err().to_string();
        assert!(error.contains(words) && server.seen().len() == 1, "{error}");
        assert_eq!(caller.providers.meter().today(&Caps::default()).unwrap().tokens, 0);
    }
}

#[tokio::test]
async fn an_overflow_is_known_in_any_wording() {
    let server = Server::new([]);
    let caller = server.caller("custom", "acme-9", &[("PAGU_FALLBACK", "acme-2")]);
    for wording in [
        "request (9100 tokens) exceeds the available context size (8192 tokens)",
        "Your input exceeds the context window of this model",
        "This model's maximum context length is 65536 tokens",
        "Prompt is too long: 210000 tokens > 200000 maximum",
        "input length and `max_tokens` exceed context limit",
        "The input token count (9) exceeds the maximum number of tokens allowed (8)",
        "The number of tokens to keep is greater than the context length",
        "the prompt is longer than the context length currently available",
    ] {
        for form in [error(400, wording), Answer::of(500, wording), Answer::events(&[json!({"error": wording})])] {
            server.will(form);
            assert!(matches!(caller.ask().await, Err(ModelError::Overflow(_))), "{wording}");
        }
    }
    let failed = json!({"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}});
    server.will(Answer::events(&[failed]));
    assert!(matches!(server.caller("openai", "gpt-6-luna", &[]).ask().await, Err(ModelError::Overflow(_))));
}

#[tokio::test]
async fn a_stalled_stream_is_given_up_even_if_it_pings() {
    for then in [
        "",
        ": ping\n\n",
        "data: {\"choices\":[{\"delta\":{}}]}\n\n",
        "data: {\"choices\":[{\"delta\":{\"content\":\"\"}}]}\n\n",
        " ",
    ] {
        let stalled = Answer { then: Some(then), ..Answer::events(&[json!({"choices": [{"delta": {}}]})]) };
        let server = Server::new(vec![stalled; 4]);
        let error = server.caller("custom", "acme-9", &[("PAGU_STALL_TIMEOUT", "100ms")]).ask().await.unwrap_err();
        assert!(
            matches!(error, ModelError::Transient { .. }) && error.to_string().contains("stall_timeout"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_finished_reply_is_kept_though_its_stream_never_closes() {
    let server = Server::new([Answer { then: Some(": ping\n\n"), ..Answer::text("Here.") }]);
    let reply = server.caller("custom", "acme-9", &[("PAGU_STALL_TIMEOUT", "1s")]).ask().await;
    assert_eq!(reply.unwrap().message.text, "Here.");
}

#[tokio::test]
async fn text_of_a_broken_attempt_is_not_part_of_the_reply() {
    let broken = Answer::events(&[json!({"choices": [{"delta": {"content": "The ti"}}]})]);
    let server = Server::new([broken, Answer::text("The tide is out.")]);
    let (reply, shown) = server.custom().converse(&[Message::user("Tide?")]).await;
    assert_eq!(
        (reply.unwrap().message.text.as_str(), shown.as_str()),
        ("The tide is out.", "The ti\n\nThe tide is out.")
    );
}

#[tokio::test]
async fn a_key_is_in_no_error_and_follows_no_redirect() {
    let elsewhere = Server::new([turn("anthropic")]);
    let moved = error(307, "Moved").header("location", &elsewhere.served.url("/v1/messages"));
    let server = Server::new([error(401, "Incorrect key: sk-hush-1234\u{1b}[2J"), moved]);
    let caller = server.caller("anthropic", "claude-haiku-5-5", &[("PAGU_API_KEY", "sk-hush-1234")]);
    let error = format!("{:?}", caller.ask().await.unwrap_err());
    assert!(error.contains("Incorrect key") && !error.contains("hush") && !error.contains("u{1b}"), "{error}");
    assert!(caller.ask().await.is_err() && elsewhere.seen().is_empty());
}

#[tokio::test]
async fn a_fallback_answers_until_the_first_model_has_cooled_down() {
    let server = Server::new([no_credit(), Answer::text("Two."), Answer::text("Two."), Answer::text("Nine.")]);
    let caller = server.caller("custom", "acme-9", &[("PAGU_FALLBACK", "acme-2")]);
    caller.ask().await.unwrap();
    caller.ask().await.unwrap();
    let models = caller.models().await;
    let notices = models.take_notices();
    assert!(notices.len() == 1 && notices[0].contains("to custom:acme-2") && notices[0].contains("No credit"));
    assert_eq!(models.info().name, "acme-2");

    caller.clock.advance(Duration::from_secs(3_601));
    caller.ask().await.unwrap();
    assert_eq!(models.take_notices(), ["Switched back to custom:acme-9"]);
    let asked: Value = server.bodies().iter().map(|body| body["model"].clone()).collect();
    assert_eq!(asked, json!(["acme-9", "acme-2", "acme-2", "acme-9"]));
}

#[tokio::test]
async fn a_model_that_cannot_be_set_up_is_passed_over_with_a_word() {
    let ollama = Server::new([turn("ollama")]);
    let host = ollama.served.address.to_string();
    let settings = [("PAGU_PROVIDER", "custom"), ("PAGU_FALLBACK", "local,ollama:qwen3:8b"), ("OLLAMA_HOST", &host)];
    let caller = Caller::new(&settings, None);
    caller.ask().await.unwrap();
    let notices = caller.models().await.take_notices();
    assert!(
        notices.len() == 2 && notices[0].starts_with("local:") && notices[1].contains("PAGU_BASE_URL"),
        "{notices:?}"
    );
    caller.clock.advance(Duration::from_secs(600));
    assert!(caller.models().await.take_notices().is_empty());
}

#[tokio::test]
async fn chores_go_to_the_cheaper_model_while_it_works() {
    let server = Server::new([Answer::text("Short."), no_credit(), Answer::text("Short."), Answer::text("Short.")]);
    let models = server.caller("custom", "acme-9", &[("PAGU_CHORE_MODEL", "acme-1")]).models().await;
    let messages = [Message::user("Sum it up.")];
    for _ in 0..3 {
        models.ask_chore(&Request::new("", &messages, 100), &Charge::owner("summary"), &|_| ()).await.unwrap();
    }
    let asked: Value = server.bodies().iter().map(|body| body["model"].clone()).collect();
    assert_eq!((asked, models.take_notices().len()), (json!(["acme-1", "acme-1", "acme-9", "acme-9"]), 1));
}

#[tokio::test]
async fn a_refused_parameter_is_dropped_for_good() {
    let server = Server::new([
        error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        error(400, "Unsupported value: 'temperature' does not support 0.5 with this model."),
        error(400, "\"auto\" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set"),
        Answer::text(r#"{"tool": "now", "arguments": {}}"#),
        Answer::text(r#"{"answer": "Noon."}"#),
    ]);
    let (caller, messages) = (server.custom(), [Message::user("Time?")]);
    let request = Request { temperature: Some(0.5), tools: &tools(), ..Request::new("", &messages, 300) };
    assert_eq!(calls(&caller.send(&request).await.0.unwrap()), json!([["now", {}]]));
    assert_eq!(caller.send(&request).await.1, "Noon.");
    let last = &server.bodies()[4];
    assert!(last["temperature"].is_null() && last["tools"].is_null() && last["max_completion_tokens"] == 300);
}
