//! Real models, downloaded from the real hub.

use pagu_llm::{LocalModels, Request, TextRole};
use pagu_local::Engine;
use pagu_protocol::{Assistant, Message, ToolCall, ToolResult};
use pagu_testkit::available;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    support::{self, ask, tool},
    tiny::REFERENCE,
};

const GRANITE: &str = "ibm-granite/granite-embedding-107m-multilingual";
const SMOLLM: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

fn engine() -> Option<Engine> {
    let folder = std::env::var_os("PAGU_TEST_MODELS");
    available("PAGU_TEST_MODELS, a folder for downloaded models", folder.is_some());
    Some(support::engine(folder?.as_ref(), &[]))
}

fn texts(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.into()).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[tokio::test]
async fn embedders_find_the_note_that_answers() {
    let Some(engine) = engine() else { return };
    let long = "Sea otters hold hands. ".repeat(2_000);
    let notes = texts(&["The cat sleeps on the sofa.", "The train leaves at noon from platform two.", "", &long]);
    for (name, query) in [
        ("sentence-transformers/all-MiniLM-L6-v2", "When does the railway service depart?"),
        ("intfloat/e5-small-v2", "When does the railway service depart?"),
        (GRANITE, "Wann fährt der Zug ab?"),
        (GRANITE, "火车几点开？"),
    ] {
        let embedder = engine.embedder(Some(name));
        let vectors = embedder.embed(&notes, TextRole::Document).await.unwrap();
        let query = embedder.embed(&texts(&[query]), TextRole::Query).await.unwrap().remove(0);
        assert!(vectors.iter().all(|vector| vector.len() == 384 && (dot(vector, vector) - 1.0).abs() < 1e-4));
        let scores: Vec<_> = vectors.iter().map(|vector| dot(vector, &query)).collect();
        assert!([0, 2, 3].iter().all(|&other| scores[1] > scores[other]), "{name}: {scores:?}");
        let alone = embedder.embed(&notes[1..2], TextRole::Document).await.unwrap();
        assert_eq!(alone[0], vectors[1], "{name}: a vector does not depend on its batch");
    }
}

#[tokio::test]
async fn the_default_embedder_gives_unit_vectors_that_hold_across_languages() {
    let Some(engine) = engine() else { return };
    let embedder = engine.embedder(None);
    let notes = texts(&["The cat sleeps on the sofa.", "The train leaves at noon from platform two."]);
    let vectors = embedder.embed(&notes, TextRole::Document).await.unwrap();
    assert!(vectors.iter().all(|vector| vector.len() == 768 && (dot(vector, vector) - 1.0).abs() < 1e-4));
    for query in embedder.embed(&texts(&["When is the departure?", "火车几点开？"]), TextRole::Query).await.unwrap()
    {
        assert!(dot(&vectors[1], &query) > dot(&vectors[0], &query));
    }
}

#[tokio::test]
async fn encoders_match_transformers() {
    let Some(engine) = engine() else { return };
    let [query, text] = ["query", "text"].map(|key| REFERENCE[key].as_str().unwrap());
    for name in ["sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"] {
        let vectors = engine.embedder(Some(name)).embed(&texts(&[query]), TextRole::Query).await.unwrap();
        let cosine = dot(&vectors[0], &Vec::deserialize(&REFERENCE[name]).unwrap());
        println!("{name}: {cosine}");
        assert!(cosine > 0.999);
    }
    for (text, expected) in Vec::<(String, Vec<f32>)>::deserialize(&REFERENCE[GRANITE]).unwrap() {
        let vectors = engine.embedder(Some(GRANITE)).embed(std::slice::from_ref(&text), TextRole::Query).await.unwrap();
        assert!(dot(&vectors[0], &expected) > 0.999, "{text}: {}", dot(&vectors[0], &expected));
    }
    let score = engine.reranker(None).rerank(query, &texts(&[text])).await.unwrap()[0];
    println!("{score} against {}", REFERENCE["score"]);
    assert!((f64::from(score) - REFERENCE["score"].as_f64().unwrap()).abs() < 0.15);
}

#[tokio::test]
async fn a_reranker_prefers_the_answer_and_is_no_embedder() {
    let Some(engine) = engine() else { return };
    let documents = texts(&["Hermit crabs live in borrowed shells.", "The oven takes ten minutes to heat."]);
    let scores = engine.reranker(None).rerank("Where do hermit crabs live?", &documents).await.unwrap();
    assert!(scores[0] > 5.0 && scores[1] < -5.0, "{scores:?}");
    let mistaken = engine.embedder(Some("cross-encoder/ms-marco-MiniLM-L6-v2"));
    let error = mistaken.embed(&documents, TextRole::Query).await.unwrap_err();
    assert!(error.to_string().contains("it is a reranker"), "{error}");
}

#[tokio::test]
async fn smollm_answers_calls_a_tool_and_follows_a_schema() {
    let Some(engine) = engine() else { return };
    let model = engine.model(Some(SMOLLM), None);
    let question = [Message::user("What is the capital of France?")];
    let plain = ask(&*model, &Request::new("Answer briefly.", &question, 100)).await;
    assert!(plain.message.text.contains("Paris") && !plain.cut_off, "{plain:?}");

    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    let request = Request { answer_schema: Some(&schema), ..Request::new("Answer in JSON.", &question, 100) };
    let answer: Value = serde_json::from_str(&ask(&*model, &request).await.message.text).unwrap();
    assert_eq!(answer, json!({"city": "Paris"}));

    let tools = [tool("weather", "Today's weather in a city", schema)];
    let call = ToolCall { id: "1".into(), name: "weather".into(), arguments: json!({"city": "Oslo"}) };
    let result =
        ToolResult { call_id: "1".into(), name: "weather".into(), ok: true, text: "Rain".into(), images: vec![] };
    let messages = [
        Message::user("How is the weather in Oslo?"),
        Message::Assistant(Assistant { calls: vec![call], ..Assistant::default() }),
        Message::Tool(result),
        Message::assistant("It rains in Oslo."),
        Message::user("How is the weather in Lima?"),
    ];
    let reply = ask(&*model, &Request { tools: &tools, ..Request::new("", &messages, 100) }).await.message;
    assert_eq!((reply.text.as_str(), reply.calls.len()), ("", 1), "{reply:?}");
    assert_eq!((reply.calls[0].name.as_str(), &reply.calls[0].arguments), ("weather", &json!({"city": "Lima"})));
}

#[tokio::test]
async fn smollm_reads_a_prompt_alike_from_gguf_and_safetensors() {
    let gguf = std::env::var("PAGU_TEST_GGUF").ok();
    let Some(engine) = engine().filter(|_| available("PAGU_TEST_GGUF, SmolLM2-360M as GGUF", gguf.is_some())) else {
        return;
    };
    let question = [Message::user("It's  2031, in Zürich 🦀.\n\nWhat is the capital of Japan?")];
    let request = Request { temperature: Some(0.0), ..Request::new("Answer briefly.", &question, 20) };
    let converted = ask(&*engine.model(gguf.as_deref(), None), &request).await;
    let original = ask(&*engine.model(Some(SMOLLM), None), &request).await;
    assert_eq!(converted.usage.input_tokens, original.usage.input_tokens);
    assert!(converted.message.text.contains("Tokyo"), "{converted:?}");
}

/// The last passage is long enough for distances that share a row of the position table.
#[tokio::test]
async fn the_checker_agrees_with_transformers() {
    let Some(engine) = engine() else { return };
    let claims = Vec::<(usize, String)>::deserialize(&REFERENCE["claims"]).unwrap();
    let passage = |times| vec![REFERENCE["text"].as_str().unwrap(); times].join(" ");
    let pairs: Vec<_> = claims.into_iter().map(|(times, claim)| (passage(times), claim)).collect();
    let found = engine.checker(None).unwrap().judge(&pairs).await.unwrap();
    let expected = Vec::<[f32; 2]>::deserialize(&REFERENCE["entailment"]).unwrap();
    assert_eq!(found.len(), expected.len());
    for (it, [follows, contradicted]) in found.into_iter().zip(expected) {
        assert!((it.follows - follows).abs() + (it.contradicted - contradicted).abs() < 0.08, "{it:?} for {follows}");
    }
}
