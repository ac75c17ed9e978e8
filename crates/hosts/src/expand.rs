//! Asking a model for the other words in which the answer to a question may have been written.

use pagu_config::Config;
use pagu_llm::{Budget, Charged, ModelError, Providers, Request};
use pagu_protocol::{
    Message,
    text::{as_data, clip, one_line},
};
use schemars::JsonSchema;
use serde::Deserialize;

const QUESTION_CHARS: usize = 2_000;
const OUTPUT_TOKENS: u32 = 300;

#[derive(Deserialize, JsonSchema)]
struct Rewordings {
    searches: Vec<String>,
}

/// For [`pagu_memory::Query::rewordings`]. The model sees the question and nothing of the vault.
pub async fn rewordings(question: &str, config: &Config, providers: &Providers) -> Result<Vec<String>, ModelError> {
    let budget = Budget { crab: None, purpose: "recall".into(), for_owner: true, allowance: None };
    let models = Charged::new(providers.models(config).await?, budget).for_chore("recall");
    let messages = [Message::user(as_data("the question", &clip(question, QUESTION_CHARS)))];
    let answer =
        models.ask::<Rewordings>(&Request::new(include_str!("../prompts/expand.md"), &messages, OUTPUT_TOKENS)).await?;
    let found = answer.value.ok_or_else(|| ModelError::Unavailable("the model gave no other wordings".into()))?;
    Ok(found.searches.iter().map(|text| one_line(text, 300)).collect())
}
