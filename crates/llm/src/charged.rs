//! Models together with whom their calls are charged to.

use std::{any::TypeId, collections::BTreeMap, ops::Deref, sync::Arc};

use parking_lot::Mutex;
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Allowance, Charge, ModelError, Models, OnText, Reply, Request};

/// Who pays for a task: for its model calls, its searches and its embeddings alike.
#[derive(Clone, Debug)]
pub struct Budget {
    pub crab: Option<String>,
    /// How its model calls appear in the ledger.
    pub purpose: String,
    /// Only the owner's work may use the last fifth of a cap.
    pub for_owner: bool,
    pub allowance: Option<Allowance>,
}

impl Budget {
    pub fn charge(&self) -> Charge<'_> {
        let (crab, allowance) = (self.crab.as_deref(), self.allowance.as_ref());
        Charge { crab, purpose: &self.purpose, for_owner: self.for_owner, allowance }
    }
}

#[derive(Clone)]
pub struct Charged {
    models: Arc<Models>,
    budget: Budget,
    is_chore: bool,
}

/// A reply, and the value in it if it holds a whole one.
pub struct Answer<T> {
    pub value: Option<T>,
    pub reply: Reply,
}

impl Deref for Charged {
    type Target = Models;

    fn deref(&self) -> &Models {
        &self.models
    }
}

impl Charged {
    pub fn new(models: Arc<Models>, budget: Budget) -> Self {
        Self { models, budget, is_chore: false }
    }

    pub fn shared(&self) -> Arc<Models> {
        self.models.clone()
    }

    /// On the cheaper model, if one is named and it answers.
    pub fn for_chore(mut self, purpose: &str) -> Self {
        (self.budget.purpose, self.is_chore) = (purpose.into(), true);
        self
    }

    pub async fn reply(&self, request: &Request<'_>, on_text: OnText<'_>) -> Result<Reply, ModelError> {
        match self.is_chore {
            true => self.models.ask_chore(request, &self.budget.charge(), on_text).await,
            false => self.models.ask(request, &self.budget.charge(), on_text).await,
        }
    }

    /// Asks for a `T` by its schema, and finds it in the reply whatever stands around it.
    pub async fn ask<T>(&self, request: &Request<'_>) -> Result<Answer<T>, ModelError>
    where
        T: DeserializeOwned + JsonSchema + 'static,
    {
        let reply = self.reply(&request.asking_for::<T>(), &|_| {}).await?;
        let text = &reply.message.text;
        let object = text.find('{').zip(text.rfind('}')).and_then(|(start, end)| text.get(start..=end));
        Ok(Answer { value: object.and_then(|object| serde_json::from_str(object).ok()), reply })
    }
}

impl Request<'_> {
    pub fn asking_for<T: JsonSchema + 'static>(&self) -> Self {
        static MADE: Mutex<BTreeMap<TypeId, &'static Value>> = Mutex::new(BTreeMap::new());
        let schema = *MADE.lock().entry(TypeId::of::<T>()).or_insert_with(|| Box::leak(Box::new(schema_of::<T>())));
        Self { answer_schema: Some(schema), ..*self }
    }
}

fn schema_of<T: JsonSchema>() -> Value {
    let bare = |schema: &mut Schema| {
        ["$schema", "title", "description", "default", "format"].iter().for_each(|key| drop(schema.remove(*key)));
        if schema.get("properties").is_some() {
            schema.insert("additionalProperties".into(), false.into());
        }
    };
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    settings.with_transform(RecursiveTransform(bare)).into_generator().into_root_schema_for::<T>().to_value()
}
