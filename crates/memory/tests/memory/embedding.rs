use std::sync::{Arc, atomic::Ordering::Relaxed};

use pagu_llm::{ModelError, Reranker};
use pagu_memory::{Memory, Profile, Vault};

use crate::support::*;

async fn search(vault: &Vault, text: &str) -> Vec<String> {
    vault.search(&text.into()).await.unwrap().into_iter().map(|hit| hit.memory.content).collect()
}

#[tokio::test]
async fn writes_never_call_the_model_and_search_uses_what_is_there() {
    let embedder = WordEmbedder::named("a");
    let vault = embedder.serving(&vault());
    ["the car stalls", "the doctor called"].iter().for_each(|text| drop(add(&vault, text)));
    assert_eq!(search(&vault, "car").await, ["the car stalls"]);
    assert!(search(&vault, "automobile").await.is_empty());
    assert_eq!((embedder.texts.load(Relaxed), vault.unembedded().unwrap()), (0, 2));

    catch_up(&vault).await;
    assert_eq!(search(&vault, "automobile").await, ["the car stalls"]);
    assert!(search(&vault, "volcano").await.is_empty());
    assert!(search(&vault.clone().with_profile(Profile::Speed), "automobile").await.is_empty());
    add(&vault, "the car needs tyres");
    assert_eq!(search(&vault, "car tyres").await[0], "the car needs tyres");

    embedder.broken.store(true, Relaxed);
    assert_eq!(search(&vault, "doctor").await, ["the doctor called"]);
}

#[tokio::test]
async fn a_new_model_embeds_everything_again_and_the_two_never_mix() {
    let plain = holding(&["the car stalls", "the doctor called"]);
    let (old, second) = (WordEmbedder::named("a").serving(&plain), WordEmbedder::named("b"));
    let new = second.serving(&plain);
    catch_up(&old).await;
    assert_eq!(new.unembedded().unwrap(), 2);

    second.broken.store(true, Relaxed);
    assert!(new.embed_some(1).await.is_err());
    assert_eq!(search(&old, "physician").await, ["the doctor called"], "a model that fails costs no vectors");

    second.broken.store(false, Relaxed);
    new.embed_some(1).await.unwrap();
    let stats = new.stats().unwrap();
    assert_eq!((stats.embedder.as_deref(), stats.embedded), (Some("b"), 1));
    assert_eq!(search(&new, "automobile").await, ["the car stalls"]);
    assert!(search(&new, "physician").await.is_empty() && search(&old, "automobile").await.is_empty());
}

#[tokio::test]
async fn a_memory_forgotten_while_it_is_embedded_leaves_no_vector() {
    let vault = WordEmbedder::named("a").serving(&vault());
    let id = add(&vault, "the car stalls");
    let (embedded, _) = tokio::join!(biased; vault.embed_some(10), async { vault.forget(&id).unwrap() });
    assert_eq!((embedded.unwrap(), vault.stats().unwrap().embedded), (1, 0));
}

#[tokio::test]
async fn a_large_vault_is_scanned_by_its_bits() {
    let vault = WordEmbedder::named("a").serving(&vault());
    let text = |n| if n == 2_345 { "the car stalls".into() } else { format!("thing{n} other{}", n % 97) };
    vault.import_memories((0..3_000).map(|n| Memory { content: text(n), ..Memory::default() })).unwrap();
    catch_up(&vault).await;
    assert_eq!(search(&vault, "automobile").await[0], "the car stalls");
}

struct Prefers(&'static str);

#[async_trait::async_trait]
impl Reranker for Prefers {
    async fn rerank(&self, _: &str, documents: &[String]) -> Result<Vec<f32>, ModelError> {
        Ok(documents.iter().map(|text| if text.contains(self.0) { 8.0 } else { -8.0 }).collect())
    }
}

#[tokio::test]
async fn only_the_deep_profile_asks_the_reranker() {
    let vault = holding(&["kiln", "the kiln fires overnight on low"]);
    let vault = vault.with_models(Some(WordEmbedder::named("a")), Some(Arc::new(Prefers("overnight"))));
    assert_eq!(search(&vault, "kiln").await[0], "kiln");
    assert_ne!(search(&vault.with_profile(Profile::Deep), "kiln").await[0], "kiln");
}
