use std::sync::Arc;

use pagu_config::Provider;
use pagu_llm::{Caps, Embedder, LocalModels, Model, ModelError, Reranker};
use pagu_testkit::ScriptedModel;
use serde_json::json;

use crate::{
    streams::{MODELS, turn},
    support::*,
};

struct InProcess;

impl LocalModels for InProcess {
    fn model(&self, _: Option<&str>, _: Option<u32>) -> Arc<dyn Model> {
        ScriptedModel::new([])
    }

    fn embedder(&self, _: Option<&str>) -> Arc<dyn Embedder> {
        unreachable!("no test here embeds")
    }

    fn reranker(&self, _: Option<&str>) -> Arc<dyn Reranker> {
        unreachable!("no test here ranks")
    }
}

async fn chosen(variables: &[(&str, &str)]) -> (Provider, String, bool) {
    let caller = Caller::new(&[&[("PAGU_PROVIDER", "")], variables].concat(), Some(Arc::new(InProcess)));
    let choice = caller.providers.choice(&caller.config).await.unwrap();
    (choice.provider, choice.model, choice.found_key)
}

#[tokio::test]
async fn a_key_comes_first_then_ollama_then_this_process() {
    let names = ["big:cloud", "embed", "plain", "handy"].map(|name| json!({"name": name}));
    let ollama = Server::new([])
        .knowing("/api/tags", None, json!({"models": names}))
        .knowing("/api/show", Some("embed"), json!({"capabilities": ["embedding"]}))
        .knowing("/api/show", Some("plain"), json!({"capabilities": ["completion"]}))
        .knowing("/api/show", None, json!({"capabilities": ["completion", "tools"]}));
    let host = ollama.served.address.to_string();
    let (running, gemini, openai) = (("OLLAMA_HOST", host.as_str()), ("GOOGLE_API_KEY", "g"), ("OPENAI_API_KEY", "o"));
    assert_eq!(chosen(&[running, gemini]).await, (Provider::Gemini, "gemini-3.5-flash-lite".into(), true));
    assert_eq!(chosen(&[openai, gemini]).await.0, Provider::OpenAi);
    assert_eq!(chosen(&[openai, gemini, ("PAGU_MODEL", "gemini-3.8-flash")]).await.0, Provider::Gemini);
    assert_eq!(chosen(&[running]).await, (Provider::Ollama, "handy".into(), false));
    assert_eq!(chosen(&[]).await, (Provider::Local, "scripted".into(), false));
    let url = ollama.url();
    assert_eq!(chosen(&[openai, ("PAGU_BASE_URL", &url), ("PAGU_MODEL", "m")]).await.0, Provider::Custom);
    assert_eq!(chosen(&[openai, ("OPENAI_BASE_URL", &url)]).await.0, Provider::Local, "that key is another server's");
}

#[tokio::test]
async fn each_default_model_has_a_price_a_window_and_a_cap() {
    let server = Server::new([]);
    for provider in ["openai", "anthropic", "gemini", "openrouter"] {
        let models = server.caller(provider, "", &[]).models().await;
        let info = models.info();
        assert!(info.price.is_some_and(|price| price.input > 0.0) && info.context_window >= 1_000_000, "{info:?}");
        assert_eq!((models.caps(), info.on_this_machine), (Caps { usd: Some(1.0), tokens: None }, false));
    }
}

#[tokio::test]
async fn caps_follow_from_what_is_known_of_the_price() {
    let server = Server::new([]);
    let (usd, unpriced) = (("PAGU_USD_PER_DAY", "5"), Some(2_000_000));
    let free = [("PAGU_PRICE_INPUT", "0"), ("PAGU_PRICE_OUTPUT", "0"), usd];
    for (provider, model, settings, caps) in [
        ("custom", "acme-9", &[][..], (None, None)),
        ("custom", "acme-9", &[usd], (Some(5.0), unpriced)),
        ("custom", "acme-9", &free, (None, None)),
        ("custom", "gpt-4o", &[], (Some(1.0), None)),
        ("custom", "Claude-Sonnet-5-5", &[], (Some(1.0), None)),
        ("custom", "bedrock/us.anthropic.claude-sonnet-5-5-v1:0", &[], (Some(1.0), None)),
        ("custom", "deepseek-chat", &[], (Some(1.0), None)),
        ("custom", "gpt-4o", &[usd], (Some(5.0), None)),
        ("ollama", "qwen3:8b", &[usd], (None, None)),
        ("ollama", "qwen3:8b", &[("PAGU_TOKENS_PER_DAY", "9")], (None, Some(9))),
        ("ollama", "gpt-oss:120b-cloud", &[], (Some(1.0), unpriced)),
        ("openai", "gpt-6-luna", &[("PAGU_USD_PER_DAY", "off")], (None, None)),
    ] {
        let found = server.caller(provider, model, settings).models().await.caps();
        assert_eq!((found.usd, found.tokens), caps, "{provider} {model} {settings:?}");
    }
}

#[tokio::test]
async fn a_key_goes_only_to_its_own_provider() {
    let usual = ["OPENAI", "ANTHROPIC", "GEMINI", "OPENROUTER", "OLLAMA"].map(|vendor| format!("{vendor}_API_KEY"));
    let usual = usual.each_ref().map(|name| (name.as_str(), "usual-key"));
    for (provider, model) in MODELS {
        let server = Server::new([turn(provider), turn(provider)]);
        server.caller(provider, model, &usual).ask().await.unwrap();
        server.caller(provider, model, &[("PAGU_API_KEY", "own-key")]).ask().await.unwrap();
        let [first, second] = &server.seen()[..] else { panic!() };
        assert!(first.headers.values().all(|value| !value.to_str().unwrap().contains("usual-key")), "{provider}");
        let (name, value) = match provider {
            "anthropic" => ("x-api-key", "own-key"),
            "gemini" => ("x-goog-api-key", "own-key"),
            _ => ("authorization", "Bearer own-key"),
        };
        assert_eq!(second.headers[name], value);
    }

    let (main, ollama) = (Server::new([Answer::of(402, "")]), Server::new([turn("ollama")]));
    let host = ollama.served.address.to_string();
    let settings = [("PAGU_API_KEY", "own-key"), ("PAGU_FALLBACK", "ollama:qwen3:8b"), ("OLLAMA_HOST", &host)];
    main.caller("custom", "acme-9", &settings).ask().await.unwrap();
    assert!(!ollama.seen()[0].headers.contains_key("authorization"));
}

#[tokio::test]
async fn settings_that_lead_nowhere_name_their_fix() {
    let server = Server::new([]).knowing("/v1/models", None, json!({"data": [{"id": "one"}, {"id": "two"}]}));
    let url = server.url();
    let (custom, at) = (("PAGU_PROVIDER", "custom"), ("PAGU_BASE_URL", url.as_str()));
    for (settings, fix) in [
        (&[][..], "pagu model set"),
        (&[("PAGU_PROVIDER", "anthropic")], "ANTHROPIC_API_KEY"),
        (&[("PAGU_PROVIDER", "local")], "`local` feature"),
        (&[("PAGU_PROVIDER", ""), ("PAGU_API_KEY", "k")], "PAGU_PROVIDER"),
        (&[custom], "PAGU_BASE_URL"),
        (&[custom, ("PAGU_BASE_URL", "localhost:8080/v1")], "such as http://"),
        (&[custom, at], "one, two"),
        (&[custom, at, ("PAGU_PRICE_INPUT", "3")], "price_output"),
        (&[custom, at, ("PAGU_PRICE_INPUT", "-3"), ("PAGU_PRICE_OUTPUT", "3")], "negative"),
        (&[custom, at, ("PAGU_CONTEXT_WINDOW", "32")], "in tokens"),
    ] {
        let caller = Caller::new(settings, None);
        let error = caller.providers.models(&caller.config).await.err();
        assert!(matches!(&error, Some(ModelError::Unavailable(why)) if why.contains(fix)), "{settings:?}: {error:?}");
    }
}

#[tokio::test]
async fn a_url_may_be_pasted_whole() {
    for ending in ["/", "/chat/completions", "/chat/completions/"] {
        let server = Server::new([Answer::text("Hi.")]);
        Caller::at(&format!("{}{ending}", server.url()), "custom", "acme-9", &[]).ask().await.unwrap();
        assert_eq!(server.seen()[0].path, "/v1/chat/completions");
    }
}

#[tokio::test]
async fn size_is_read_from_the_name_unless_the_owner_says() {
    let server = Server::new([]);
    for (model, small) in [
        ("HuggingFaceTB/SmolLM2-360M-Instruct", true),
        ("llama3.2:3b", true),
        ("Qwen3-1.7B-Q4_K_M.gguf", true),
        ("qwen3-30b-a3b", false),
        ("qwen-turbo-1m", false),
        ("acme-9", false),
    ] {
        assert_eq!(server.caller("custom", model, &[]).models().await.info().small, small, "{model}");
        let opposite = [("PAGU_SMALL_MODEL", if small { "no" } else { "yes" })];
        assert_eq!(server.caller("custom", model, &opposite).models().await.info().small, !small, "{model}");
    }
}
