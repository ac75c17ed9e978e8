//! Embedding and reranking on a provider's server, through the meter like any other call.

use pagu_config::Provider;
use pagu_protocol::Usage;
use serde_json::{Value, json};

use super::{
    Endpoint,
    draft::{count, items},
};
use crate::{
    Billed, Charge, Failed, Meter, ModelError, TextRole,
    client::backoff,
    meter::{Billing, MaxUsage},
};

/// Gemini takes 100 texts a request and OpenAI 300,000 tokens, which these two keep to for any text.
const BATCH: usize = 32;
const MOST_TEXT_BYTES: usize = 8_000;
/// A server with a small window refuses a long text, which is then halved down to this.
const LEAST_TEXT_BYTES: usize = 250;
const MOST_FRAME_TOKENS: usize = 8;

pub(crate) struct Retriever {
    pub endpoint: Endpoint,
    pub model: String,
    pub terms: Billing,
    pub meter: Meter,
}

impl Retriever {
    pub async fn embed(
        &self,
        texts: &[String],
        role: TextRole,
        charge: &Charge<'_>,
    ) -> Result<Vec<Vec<f32>>, ModelError> {
        let model = &self.model;
        let request = |texts: &[&str]| match self.endpoint.provider {
            Provider::Gemini => {
                let task = if role == TextRole::Query { "RETRIEVAL_QUERY" } else { "RETRIEVAL_DOCUMENT" };
                let one = |text| json!({"model": format!("models/{model}"), "content": {"parts": [{"text": text}]}, "taskType": task});
                let requests: Vec<_> = texts.iter().map(one).collect();
                (format!("models/{model}:batchEmbedContents"), json!({"requests": requests}))
            }
            Provider::Ollama => ("api/embed".into(), json!({"model": model, "input": texts})),
            _ => ("embeddings".into(), json!({"model": model, "input": texts})),
        };
        let mut vectors = Vec::with_capacity(texts.len());
        for batch in texts.chunks(BATCH) {
            let reply = self.ask(charge, batch, 0, &request).await?;
            let listed = reply.get("data").unwrap_or(&reply["embeddings"]);
            let vector = |item: &Value| unit(item.get("embedding").or(item.get("values")).unwrap_or(item));
            vectors.extend(self.in_order(listed, batch.len(), vector)?);
        }
        match vectors.iter().all(|vector| vector.len() == vectors[0].len()) {
            true => Ok(vectors),
            false => Err(self.endpoint.broken("its vectors differ in length")),
        }
    }

    pub async fn rerank(&self, query: &str, documents: &[String], charge: &Charge<'_>) -> Result<Vec<f32>, ModelError> {
        let query = start(query, 2 * LEAST_TEXT_BYTES);
        let request = |documents: &[&str]| {
            ("rerank".into(), json!({"model": self.model, "query": query, "documents": documents}))
        };
        let mut scores = Vec::with_capacity(documents.len());
        for batch in documents.chunks(BATCH) {
            let reply = self.ask(charge, batch, query.len(), &request).await?;
            let listed = reply.get("results").or(reply.get("data")).unwrap_or(&reply);
            let score = |item: &Value| item.get("relevance_score").unwrap_or(&item["score"]).as_f64();
            scores.extend(self.in_order(listed, batch.len(), score)?);
        }
        // llama-server gives logits; hosted services give probabilities.
        let probabilities = scores.iter().all(|score| (0.0..=1.0).contains(score));
        let logit = |score: f64| if probabilities { ((score + 1e-6) / (1.0 - score + 1e-6)).ln() } else { score };
        Ok(scores.into_iter().map(|score| logit(score) as f32).collect())
    }

    /// `beside` is how many bytes are read together with each text.
    async fn ask(
        &self,
        charge: &Charge<'_>,
        texts: &[String],
        beside: usize,
        request: &(dyn Fn(&[&str]) -> (String, Value) + Sync),
    ) -> Result<Value, ModelError> {
        let (mut most_bytes, mut failures) = (MOST_TEXT_BYTES, 0);
        loop {
            let texts: Vec<_> = texts.iter().map(|text| start(text, most_bytes)).collect();
            let bytes = texts.iter().map(|text| text.len() + beside + MOST_FRAME_TOKENS).sum::<usize>();
            let longest = texts.iter().map(|text| text.len()).max().unwrap_or(0);
            match self.metered(charge, bytes as u64, request(&texts)).await {
                Ok(reply) => return Ok(reply),
                Err(ModelError::Overflow(_)) if longest > LEAST_TEXT_BYTES => most_bytes = longest / 2,
                Err(error) => {
                    self.meter.clock.sleep(backoff(&error, failures).ok_or(error)?).await;
                    failures += 1;
                }
            }
        }
    }

    async fn metered(&self, charge: &Charge<'_>, bytes: u64, request: (String, Value)) -> Result<Value, ModelError> {
        let label = format!("{}:{}", self.endpoint.provider, self.model);
        let worst = MaxUsage { input_tokens: bytes, ..MaxUsage::default() };
        let reservation = self.meter.reserve(&label, &self.terms, charge, worst, self.endpoint.date()).await?;
        let reply = self.endpoint.post(&request.0, &request.1).await;
        match &reply {
            Ok(reply) => {
                let counts = [&reply["usage"]["total_tokens"], &reply["prompt_eval_count"]];
                let counted = counts.map(count).into_iter().find(|tokens| *tokens > 0);
                let input_tokens = counted.unwrap_or(bytes.div_ceil(3));
                let usage = Usage { input_tokens, estimated: counted.is_none(), ..Usage::default() };
                let listed = self.terms.tariff.as_ref().map(|tariff| tariff.usd(&usage));
                let reported = reply["usage"]["cost"].as_f64().filter(|cost| *cost > 0.0);
                reservation.settle(&Usage { usd: reported.or(listed), ..usage });
            }
            Err(Failed { billed: Billed::Nothing, .. }) => reservation.release(),
            Err(_) => {}
        }
        reply.map_err(|failed| failed.error)
    }

    /// One value for each text, in the texts' order whatever order the reply lists them in.
    fn in_order<T>(
        &self,
        listed: &Value,
        texts: usize,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Vec<T>, ModelError> {
        let mut slots: Vec<_> = std::iter::repeat_with(|| None).take(texts).collect();
        for (at, item) in items(listed).iter().enumerate() {
            if let Some(slot) = slots.get_mut(item["index"].as_u64().map_or(at, |index| index as usize)) {
                *slot = read(item);
            }
        }
        slots.into_iter().collect::<Option<_>>().ok_or_else(|| self.endpoint.broken("it lacks a result for some text"))
    }
}

/// An empty text is refused, so a dot stands in for it.
fn start(text: &str, most_bytes: usize) -> &str {
    let text = text.trim();
    if text.is_empty() { "." } else { &text[..text.floor_char_boundary(most_bytes)] }
}

fn unit(vector: &Value) -> Option<Vec<f32>> {
    let vector = vector.as_array()?.iter().map(Value::as_f64).collect::<Option<Vec<_>>>()?;
    let length = vector.iter().map(|x| x * x).sum::<f64>().sqrt();
    length.is_normal().then(|| vector.iter().map(|x| (x / length) as f32).collect())
}
