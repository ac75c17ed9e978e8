//! Grammars that admit only valid tool calls and answers.

use std::sync::Arc;

use anyhow::Result;
use llguidance::{Matcher, ParserFactory, api::TopLevelGrammar, toktrie::TokEnv};
use pagu_protocol::ToolSpec;
use serde_json::{Value, json};

use super::vocabulary::Vocabulary;

pub struct Grammars(ParserFactory);

impl Grammars {
    pub fn new(vocabulary: Arc<Vocabulary>) -> Result<Self> {
        let mut factory = ParserFactory::new_simple(&(vocabulary as TokEnv))?;
        factory.quiet();
        Ok(Self(factory))
    }

    pub fn answer(&self, schema: &Value) -> Result<Matcher> {
        self.compile(TopLevelGrammar::from_json_schema(guided(schema)))
    }

    /// `{"name": …, "arguments": …}` for any of the tools.
    pub fn call(&self, tools: &[ToolSpec]) -> Result<Matcher> {
        let grammar = |schema: &dyn Fn(&ToolSpec) -> Value| {
            let (mut choices, mut rules) = (Vec::new(), String::new());
            for (index, tool) in tools.iter().enumerate() {
                let opening = format!(r#"{{"name": {}, "arguments": "#, json!(tool.name));
                choices.push(format!("{} arguments{index} \"}}\"", json!(opening)));
                rules += &format!("arguments{index}: %json {}\n", schema(tool));
            }
            self.compile(TopLevelGrammar::from_lark(format!("start: {}\n{rules}", choices.join(" | "))))
        };
        // One tool with a schema that cannot be compiled must not cost the others theirs.
        grammar(&|tool| guided(&tool.parameters)).or_else(|_| {
            grammar(&|tool| match self.answer(&tool.parameters) {
                Ok(_) => guided(&tool.parameters),
                Err(_) => guided(&json!({"type": "object"})),
            })
        })
    }

    fn compile(&self, grammar: TopLevelGrammar) -> Result<Matcher> {
        Ok(Matcher::new(Ok(self.0.create_parser(grammar)?)))
    }
}

/// Fixed spacing lets whole runs of punctuation be forced rather than sampled, and keeps a model from idling in it.
fn guided(schema: &Value) -> Value {
    let mut schema = if schema.is_object() { schema.clone() } else { json!({}) };
    forbid_invented_keys(&mut schema);
    schema["x-guidance"] = json!({
        "item_separator": ", ", "key_separator": ": ", "whitespace_flexible": false,
        "coerce_one_of": true, "lenient": true,
    });
    schema
}

fn forbid_invented_keys(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    let is_whole = !["allOf", "anyOf", "oneOf", "$ref"].iter().any(|key| fields.contains_key(*key));
    if is_whole && fields.contains_key("properties") {
        fields.entry("additionalProperties").or_insert(false.into());
    }
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("properties" | "$defs", Value::Object(schemas)) => schemas.values_mut().for_each(forbid_invented_keys),
            ("items", schema) => forbid_invented_keys(schema),
            _ => {}
        }
    }
}
