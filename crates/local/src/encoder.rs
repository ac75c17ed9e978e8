//! The embedder and the reranker.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use pagu_llm::{Embedder, ModelError, Reranker, TextRole};

use crate::{
    bert::Bert,
    hub::{Hub, Kind},
    resident::{Limits, Resident},
    unavailable,
};

/// Texts in one job. A query that arrives during a long import waits for one job, not for all of them.
const TEXTS_AT_ONCE: usize = 16;
/// Far more than the 512 tokens that an encoder reads; cutting first saves tokenising the rest.
const LONGEST_TEXT: usize = 8_192;

pub struct Encoder {
    name: String,
    hub: Arc<Hub>,
    bert: Resident<Bert>,
}

impl Encoder {
    pub fn new(name: &str, hub: Arc<Hub>, limits: Limits) -> Self {
        Self { name: name.into(), hub, bert: Resident::new(limits, Bert::open) }
    }

    async fn each<I: Send + 'static, O: Send + 'static>(
        &self,
        texts: &[String],
        input: impl Fn(&str) -> I,
        work: fn(&Bert, Vec<I>) -> Result<Vec<O>>,
    ) -> Result<Vec<O>, ModelError> {
        let mut results = Vec::with_capacity(texts.len());
        for texts in texts.chunks(TEXTS_AT_ONCE) {
            let path = self.hub.fetch(&self.name, Kind::Encoder).await?;
            let inputs = texts.iter().map(|text| input(start_of(text))).collect();
            results.extend(self.bert.run(path, move |bert, _| work(bert, inputs)).await.map_err(unavailable)?);
        }
        Ok(results)
    }

    /// E5 models were trained with these words, and their files do not say so.
    fn prefix(&self, role: TextRole) -> &'static str {
        let model = self.name.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        match role {
            _ if !model.split('-').any(|word| word.eq_ignore_ascii_case("e5")) => "",
            TextRole::Query => "query: ",
            TextRole::Document => "passage: ",
        }
    }
}

fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_TEXT)]
}

#[async_trait]
impl Embedder for Encoder {
    fn name(&self) -> &str {
        &self.name
    }

    async fn embed(&self, texts: &[String], role: TextRole) -> Result<Vec<Vec<f32>>, ModelError> {
        self.each(texts, |text| format!("{}{text}", self.prefix(role)), Bert::embed).await
    }
}

#[async_trait]
impl Reranker for Encoder {
    async fn rerank(&self, query: &str, documents: &[String]) -> Result<Vec<f32>, ModelError> {
        self.each(documents, |document| (start_of(query).to_owned(), document.to_owned()), Bert::score).await
    }
}
