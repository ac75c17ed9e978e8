use pagu_llm::{ModelError, TextRole};
use serde_json::json;

use crate::support::*;

fn texts() -> [String; 2] {
    ["é".repeat(9_000), String::new()]
}

#[tokio::test]
async fn each_provider_gives_unit_vectors_in_order() {
    let listed = json!([{"index": 1, "embedding": [0, 2]}, {"index": 0, "embedding": [3, 4]}]);
    for (provider, path, reply) in [
        ("openai", "/v1/embeddings", json!({"data": listed})),
        ("gemini", "/v1/models/e:batchEmbedContents", json!({"embeddings": [{"values": [3, 4]}, {"values": [0, 2]}]})),
        ("ollama", "/api/embed", json!({"embeddings": [[3, 4], [0, 2]]})),
    ] {
        let server = Server::new([Answer::of(503, "busy"), Answer::of(200, reply)]);
        let caller = server.caller(provider, "chat", &[("PAGU_EMBEDDER", &format!("{provider}:e"))]);
        let embedder = caller.providers.embedder(&caller.config).unwrap();
        assert_eq!(embedder.embed(&texts(), TextRole::Document).await.unwrap(), [[0.6, 0.8], [0.0, 1.0]]);
        let seen = server.seen().remove(1);
        assert!(seen.path == path && seen.body.to_string().len() < 8_500 && !seen.body.to_string().contains("\"\""));
    }
}

#[tokio::test]
async fn embedding_is_metered_and_capped() {
    let reply = json!({"data": [{"embedding": [1]}, {"embedding": [1]}], "usage": {"total_tokens": 5_000}});
    let server = Server::new([Answer::of(200, reply)]);
    let settings = [("PAGU_EMBEDDER", "openai:text-embedding-3-small"), ("PAGU_USD_PER_DAY", "0.0003")];
    let caller = server.caller("openai", "gpt-6-luna", &settings);
    let embedder = caller.providers.embedder(&caller.config).unwrap();
    embedder.embed(&texts(), TextRole::Document).await.unwrap();
    let row = caller.providers.meter().history(1).unwrap().remove(0);
    assert_eq!((row.purpose.as_str(), row.tokens, row.usd), ("embed", 5_000, Some(0.0001)));
    assert!(matches!(embedder.embed(&texts(), TextRole::Document).await, Err(ModelError::Budget { .. })));
}

#[tokio::test]
async fn a_reranker_on_its_own_server_gives_logits_and_gets_no_key() {
    let results = json!([{"index": 1, "relevance_score": 0.9}, {"index": 0, "relevance_score": 0.1}]);
    let (main, ranker) =
        (Server::new([]), Server::new([json!(results), json!([])].map(|it| Answer::of(200, json!({"results": it})))));
    let url = ranker.url();
    let settings = [("PAGU_RERANKER", "r"), ("PAGU_RERANKER_URL", &url), ("PAGU_API_KEY", "own-key")];
    let caller = main.caller("custom", "acme-9", &settings);
    assert!(caller.providers.embedder(&caller.config).is_none());
    let reranker = caller.providers.reranker(&caller.config).unwrap();
    let scores = reranker.rerank("tide", &texts()).await.unwrap();
    assert!((scores[0] + 2.197).abs() < 1e-3 && (scores[1] - 2.197).abs() < 1e-3, "{scores:?}");
    assert!(!ranker.seen()[0].headers.contains_key("authorization"));
    assert!(reranker.rerank("tide", &texts()).await.is_err(), "a reply with no scores is not a ranking");
}
