//! What storing vectors as bytes, and scanning them as bits, costs on real ones.
//!
//!     cargo run --release -p pagu --example recall_quantised -- TEXTS QUERIES
//!
//! Both files hold one text a line. It reports how many of the 10 nearest texts by exact cosine are among the 10 that
//! the vault finds. The vault is shown only labels for the texts, so that their words cannot help it.

use std::{
    fs,
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result};
use pagu_config::{Config, Sources};
use pagu_llm::{Embedder, Meter, ModelError, Providers, TextRole};
use pagu_memory::{Memory, Vault};
use pagu_protocol::SystemClock;

/// Answers a label, such as `12`, with that text's vector, and anything else by asking the real model.
struct Labelled {
    real: Arc<dyn Embedder>,
    texts: Vec<Vec<f32>>,
    queries: Vec<Vec<f32>>,
    /// The vault's own background texts, whose mean it takes from every vector.
    background: OnceLock<Vec<Vec<f32>>>,
}

#[async_trait::async_trait]
impl Embedder for Labelled {
    fn name(&self) -> &str {
        self.real.name()
    }

    async fn embed(&self, labels: &[String], role: TextRole) -> Result<Vec<Vec<f32>>, ModelError> {
        let known = |label: &String| match label.parse::<usize>().ok()? {
            at if role == TextRole::Query => self.queries.get(at - self.texts.len()).cloned(),
            at => self.texts.get(at).cloned(),
        };
        if let Some(vectors) = labels.iter().map(known).collect() {
            return Ok(vectors);
        }
        let vectors = self.real.embed(labels, role).await?;
        Ok(self.background.get_or_init(|| vectors).clone())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (config, clock) = (Config::load(Sources::from_process())?, Arc::new(SystemClock));
    #[cfg(feature = "local")]
    let local = Some(Arc::new(pagu_local::Engine::new(&config)) as _);
    #[cfg(not(feature = "local"))]
    let local = None;
    let providers = Providers::new(local, Meter::in_memory(clock.clone()), clock.clone());
    let real = providers.embedder(&config).context("PAGU_EMBEDDER names no model")?;
    let lines = |at| -> Result<Vec<String>> {
        let file = std::env::args().nth(at).context("usage: recall_quantised TEXTS QUERIES")?;
        Ok(fs::read_to_string(file)?.lines().map(String::from).collect())
    };
    let texts = real.embed(&lines(1)?, TextRole::Document).await?;
    let queries = real.embed(&lines(2)?, TextRole::Query).await?;
    let labelled = Arc::new(Labelled { real, texts, queries, background: OnceLock::new() });
    let Labelled { texts, queries, background, .. } = &*labelled;

    let vault = Vault::open(pagu_store::Db::in_memory()?, clock)?.with_models(Some(labelled.clone()), None);
    vault.import_memories((0..texts.len()).map(|at| Memory { content: at.to_string(), ..Memory::default() }))?;
    while vault.embed_some(1_000).await? > 0 {}

    let background = background.get().context("there are no texts")?;
    let mean = |at| background.iter().map(|vector| vector[at]).sum::<f32>() / background.len() as f32;
    let mean: Vec<f32> = (0..background[0].len()).map(mean).collect();
    let centred = |vector: &Vec<f32>| vector.iter().zip(&mean).map(|(value, mean)| value - mean).collect::<Vec<_>>();
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let texts: Vec<_> = texts.iter().map(centred).map(|text| (dot(&text, &text).sqrt(), text)).collect();
    let (mut kept, mut asked) = (0, 0);
    for (label, query) in (texts.len()..).zip(queries.iter().map(centred)) {
        let hits = vault.search(&label.to_string().as_str().into()).await?;
        let mut exact: Vec<_> = texts.iter().map(|(length, text)| dot(text, &query) / length).zip(0..).collect();
        exact.sort_by(|a, b| b.0.total_cmp(&a.0));
        // A query that is near nothing is answered with nothing, by design.
        asked += hits.len();
        let is_found = |at: &u32| hits.iter().any(|hit| hit.memory.content == at.to_string());
        kept += exact.iter().take(hits.len()).filter(|(_, at)| is_found(at)).count();
    }
    println!("{} vectors: {kept} of the {asked} nearest found, {:.1}%", texts.len(), 1e2 * kept as f64 / asked as f64);
    Ok(())
}
