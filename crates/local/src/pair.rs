//! The default embedder, which is two small ones whose vectors are joined.
//!
//! Each misses much that the other finds. One knows many languages and which statements are alike; the other knows only
//! English, but is better at which passage answers a question. bench/README.md has the figures.

use std::sync::Arc;

use async_trait::async_trait;
use pagu_llm::{Embedder, ModelError, TextRole};

use crate::encoder::Encoder;

pub const MODELS: [&str; 2] = ["ibm-granite/granite-embedding-107m-multilingual", "intfloat/e5-small-v2"];
pub const NAME: &str = "granite-embedding-107m-multilingual with e5-small-v2";
/// Their squares add up to 1. The second model's vectors lie closer together, so it needs more to have its say.
const WEIGHTS: [f32; 2] = [0.6, 0.8];

pub struct Pair(pub [Arc<Encoder>; 2]);

#[async_trait]
impl Embedder for Pair {
    fn name(&self) -> &str {
        NAME
    }

    async fn embed(&self, texts: &[String], role: TextRole) -> Result<Vec<Vec<f32>>, ModelError> {
        let mut joined = vec![Vec::new(); texts.len()];
        // One after the other, since each uses all the threads that it is allowed.
        for (encoder, weight) in self.0.iter().zip(WEIGHTS) {
            for (whole, part) in joined.iter_mut().zip(encoder.embed(texts, role).await?) {
                whole.extend(part.into_iter().map(|value| weight * value));
            }
        }
        Ok(joined)
    }
}
