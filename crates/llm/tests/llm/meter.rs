use std::{sync::Arc, time::Duration};

use pagu_llm::{Allowance, Caps, Charge, Meter, ModelError, Models, Price, Reply, Request, estimate_tokens};
use pagu_protocol::Message;
use pagu_store::Db;
use pagu_testkit::{Say, ScriptedModel, TestClock, text};
use serde_json::{Value, json};

use crate::support::*;

const DOLLAR: Caps = Caps { usd: Some(1.0), tokens: None };
const THOUGHT: Charge = Charge { crab: Some("pip"), purpose: "think", for_owner: false, allowance: None };
const PRICED: [(&str, &str); 2] = [("PAGU_PRICE_INPUT", "0"), ("PAGU_PRICE_OUTPUT", "100")];

/// Output costs a dollar for 10,000 tokens, and input `input` dollars a million.
fn priced(input: f64, answer: impl FnMut(&Value) -> Say + Send + 'static) -> Arc<ScriptedModel> {
    let model = ScriptedModel::answering(answer);
    model.info.lock().unwrap().price = Some(Price { input, output: 100.0, ..Price::default() });
    model
}

fn uses_its_limit(request: &Value) -> Say {
    text("Done.").using(1, request["max_output_tokens"].as_u64().unwrap())
}

fn door(model: &Arc<ScriptedModel>, caps: Caps) -> Models {
    let clock = TestClock::at(NOON);
    Models::new(model.clone(), Meter::in_memory(clock.clone()), caps, clock)
}

async fn ask(models: &Models, charge: &Charge<'_>, output: u32) -> Result<Reply, ModelError> {
    models.ask(&Request::new("", &[Message::user("Go on.")], output), charge, &|_| ()).await
}

fn spent(models: &Models) -> f64 {
    models.meter().today(&DOLLAR).unwrap().usd
}

#[tokio::test]
async fn the_output_shrinks_to_fit_and_a_fifth_is_kept_for_the_owner() {
    let model = priced(0.0, uses_its_limit);
    let models = door(&model, DOLLAR);
    for _ in 0..6 {
        ask(&models, &THOUGHT, 500).await.unwrap();
    }
    while ask(&models, &THOUGHT, 9_000).await.is_ok() {}
    assert!((0.799..=0.8).contains(&spent(&models)), "{}", spent(&models));
    while ask(&models, &Charge::owner("talk"), 3_000).await.is_ok() {}
    assert!((0.999..=1.0).contains(&spent(&models)) && model.requests().len() == 8);
    let rows = models.meter().history(1).unwrap();
    let accounts = Vec::from_iter(rows.iter().map(|row| (row.crab.as_deref(), row.purpose.as_str(), row.calls)));
    assert_eq!(accounts, [(None, "talk", 1), (Some("pip"), "think", 7)]);
}

#[tokio::test]
async fn a_restart_keeps_the_sum_and_midnight_resets_it() {
    let (folder, clock) = (tempfile::tempdir().unwrap(), TestClock::at(NOON));
    // Far more than it was asked for, as from a proxy that adds to the prompt.
    let model = priced(0.0, |_| text("Done.").using(1, 3_000));
    let start = || {
        let meter = Meter::open(Db::open(&folder.path().join("home.db")).unwrap(), clock.clone()).unwrap();
        Models::new(model.clone(), meter, DOLLAR, clock.clone())
    };
    for _ in 0..3 {
        ask(&start(), &Charge::owner("task"), 300).await.unwrap();
    }
    let Err(ModelError::Budget { message, until }) = ask(&start(), &Charge::owner("task"), 300).await else { panic!() };
    assert!(message.contains("$0.90 of $1.00") && message.contains("usd_per_day"), "{message}");
    assert_eq!(until, "2026-12-21T00:00:00Z".parse().ok());
    clock.set(until.unwrap());
    ask(&start(), &Charge::owner("task"), 300).await.unwrap();
    let meter = start().meter().clone();
    assert_eq!([1, 2].map(|days| meter.history(days).unwrap().len()), [1, 2]);
}

#[tokio::test]
async fn input_is_bounded_by_its_bytes_until_the_provider_has_counted_it() {
    // Text at one token a byte would cost $1.20, where a guess from its length says $0.40.
    let dense = [Message::user("𓀀".repeat(3_000))];
    let request = Request::new("", &dense, 300);
    assert!(estimate_tokens(&request) < 4_000);
    let model = priced(100.0, |_| text("Done.").using(1_000, 0));
    let models = door(&model, DOLLAR);
    assert!(matches!(models.ask(&request, &THOUGHT, &|_| ()).await, Err(ModelError::Budget { .. })));

    let mut messages = Vec::new();
    for _ in 0..3 {
        messages.extend([Message::assistant("Done."), Message::user("tide ".repeat(800))]);
        models.ask(&Request::new("", &messages[1..], 300), &THOUGHT, &|_| ()).await.unwrap();
    }
    let changed = Request::new("Another prompt.", &messages[1..], 300);
    assert!(matches!(models.ask(&changed, &THOUGHT, &|_| ()).await, Err(ModelError::Budget { .. })));
}

#[tokio::test]
async fn a_call_dropped_midway_stands_at_its_worst_case() {
    let begun = Answer::events(&[json!({"choices": [{"delta": {"content": "The"}}]})]);
    let server = Server::new([Answer { then: Some(""), ..begun }, Answer::text("Next.")]);
    let models = server.caller("custom", "acme-9", &PRICED).models().await;
    let (heard, messages) = (tokio::sync::Notify::new(), [Message::user("Go on.")]);
    let (request, on_text) = (Request::new("", &messages, 3_000), |_: &str| heard.notify_one());
    tokio::select! {
        _ = models.ask(&request, &THOUGHT, &on_text) => panic!("the stream never ends"),
        () = heard.notified() => {}
    }
    let row = models.meter().history(1).unwrap().remove(0);
    assert_eq!((row.usd, row.estimated), (Some(0.3), true));
    ask(&models, &THOUGHT, 6_000).await.unwrap();
    assert!((4_999..=5_000).contains(&server.bodies()[1]["max_tokens"].as_u64().unwrap()));
}

#[tokio::test]
async fn calls_wait_for_running_ones_rather_than_being_refused() {
    let server = Server::new(vec![Answer::text("Done."); 8]);
    let models = server.caller("custom", "acme-9", &PRICED).models().await;
    let replies = futures_util::future::join_all((0..8).map(|_| ask(&models, &THOUGHT, 5_000))).await;
    assert!(replies.iter().all(Result::is_ok) && server.bodies().iter().all(|body| body["max_tokens"] == 5_000));
    assert_eq!(spent(&models), 0.008);
}

#[tokio::test]
async fn an_allowance_is_shared_and_never_lifts() {
    let (models, allowance) = (door(&priced(0.0, uses_its_limit), DOLLAR), Allowance::new(0.25));
    let shared = allowance.clone();
    for allowance in [&allowance, &shared] {
        ask(&models, &Charge { allowance: Some(allowance), ..THOUGHT }, 2_000).await.unwrap();
    }
    let refused = ask(&models, &Charge { allowance: Some(&allowance), ..THOUGHT }, 2_000).await;
    assert!(matches!(refused, Err(ModelError::Budget { until: None, .. })));
    let in_history = models.meter().history(1).unwrap()[0].usd.unwrap();
    assert!((0.2..=0.25).contains(&in_history) && spent(&models) == 0.0, "{in_history}");
}

#[tokio::test]
async fn an_unknown_price_is_never_free_and_a_token_cap_still_fires() {
    let uncounted = json!({"choices": [{"delta": {"content": "tide ".repeat(200)}, "finish_reason": "stop"}]});
    let server = Server::new(vec![Answer::events(&[uncounted]); 20]);
    let models = server.caller("custom", "acme-9", &[("PAGU_TOKENS_PER_DAY", "2000")]).models().await;
    let usage = ask(&models, &THOUGHT, 300).await.unwrap().usage;
    assert_eq!((usage.usd, usage.estimated, usage.output_tokens), (None, true, 250));
    let refusal = loop {
        if let Err(refusal) = ask(&models, &THOUGHT, 300).await {
            break refusal.to_string();
        }
    };
    let today = models.meter().today(&models.caps()).unwrap();
    assert!(refusal.contains("tokens_per_day") && (1_000..=1_600).contains(&today.unpriced_tokens), "{today:?}");
    assert_eq!(models.meter().history(1).unwrap()[0].usd, None);
    let notices = models.take_notices();
    assert!(notices.len() == 2 && notices[0].contains("No price is known") && notices[1].contains("estimated"));
}

#[tokio::test]
async fn a_long_prompt_is_priced_at_its_tier() {
    let events = |tokens: u64| {
        let usage = json!({"input_tokens": tokens, "output_tokens": 0});
        let said = json!({"type": "response.output_text.delta", "delta": "Hi"});
        Answer::events(&[said, json!({"type": "response.completed", "response": {"usage": usage}})])
    };
    let server = Server::new([events(272_000), events(272_001)]);
    let caller = server.caller("openai", "gpt-6-luna", &[]);
    for usd in [0.0272, 0.054_400_2] {
        assert!((caller.ask().await.unwrap().usage.usd.unwrap() - usd).abs() < 1e-9);
    }
}

#[tokio::test]
async fn a_spent_cap_falls_back_only_to_a_free_model() {
    let [unpriced, free] = [(); 2].map(|()| ScriptedModel::answering(|_| text("Done.")));
    free.info.lock().unwrap().price = Some(Price::default());
    let models = door(&priced(0.0, uses_its_limit), DOLLAR).with_fallback(unpriced.clone()).with_fallback(free.clone());
    for _ in 0..2 {
        ask(&models, &THOUGHT, 7_900).await.unwrap();
    }
    assert_eq!((unpriced.requests().len(), free.requests().len()), (0, 1));
    assert!(models.take_notices()[0].contains("daily cap"));
}

#[tokio::test]
async fn a_listed_price_that_changes_is_noticed_the_next_day() {
    let server = Server::new([]);
    let caller = server.caller("gemini", "gemini-3.8-flash", &[]);
    assert_eq!(caller.models().await.info().price.unwrap().input, 0.75);
    caller.clock.advance(Duration::from_secs(14 * 86_400));
    assert_eq!(caller.models().await.info().price.unwrap().input, 1.5);
}

#[tokio::test]
async fn any_cap_or_a_hosted_name_says_that_a_server_nearby_is_not_free() {
    let server = Server::new([]);
    let is_free = async |model, settings: &[(&str, &str)]| {
        server.caller("custom", model, settings).models().await.info().price.is_some_and(|price| price.is_free())
    };
    assert!(is_free("acme-9", &[]).await && !is_free("text-embedding-3-small", &[]).await);
    for cap in ["PAGU_USD_PER_DAY", "PAGU_USD_PER_WEEK", "PAGU_USD_PER_MONTH", "PAGU_CRAB_USD_PER_DAY"] {
        assert!(!is_free("acme-9", &[(cap, "1")]).await, "{cap}");
    }
}
