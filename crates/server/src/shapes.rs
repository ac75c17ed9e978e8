//! JSON Schemas from `shapes.txt`, so that the crates whose types the routes pass on need know nothing of OpenAPI.

use std::{iter::Peekable, vec::IntoIter};

use serde_json::{Map, Value, json};

type Tokens = Peekable<IntoIter<String>>;

/// Each statement's name, its sign (`=`, `->` or `<-`) and its schema.
pub(crate) fn all() -> Vec<(String, String, Value)> {
    let text: String = include_str!("shapes.txt").lines().filter(|line| !line.starts_with('#')).collect();
    let spaced = ["{", "}", "(", ")", "[]", "|", "&", ",", ":", "?"]
        .iter()
        .fold(text, |text, mark| text.replace(mark, &format!(" {mark} ")));
    let statement = |statement: &str| {
        let tokens = &mut Vec::from_iter(statement.split_whitespace().map(String::from)).into_iter().peekable();
        Some((tokens.next()?, tokens.next()?, either(tokens)))
    };
    spaced.split(';').filter_map(statement).collect()
}

fn takes(tokens: &mut Tokens, mark: &str) -> bool {
    tokens.next_if(|token| token == mark).is_some()
}

fn joined(tokens: &mut Tokens, mark: &str, part: fn(&mut Tokens) -> Value) -> Vec<Value> {
    let first = part(tokens);
    std::iter::once(first).chain(std::iter::from_fn(|| takes(tokens, mark).then(|| part(tokens)))).collect()
}

fn either(tokens: &mut Tokens) -> Value {
    let shapes = joined(tokens, "|", both);
    match (&shapes[..], shapes.iter().map(|shape| shape.get("enum")?.get(0)).collect::<Option<Vec<_>>>()) {
        ([only], _) => only.clone(),
        (_, Some(words)) => json!({"type": "string", "enum": words}),
        _ => json!({"anyOf": shapes}),
    }
}

fn both(tokens: &mut Tokens) -> Value {
    match &joined(tokens, "&", single)[..] {
        [only] => only.clone(),
        shapes => json!({"allOf": shapes}),
    }
}

fn single(tokens: &mut Tokens) -> Value {
    let mut shape = match tokens.next().unwrap_or_default().as_str() {
        "{" => object(tokens),
        "(" => (either(tokens), tokens.next()).0,
        "any" => json!({}),
        "int" => json!({"type": "integer"}),
        "bool" => json!({"type": "boolean"}),
        "time" => json!({"type": "string", "format": "date-time"}),
        kind @ ("string" | "number" | "null") => json!({"type": kind}),
        word if word.starts_with('\'') => json!({"type": "string", "enum": [word.trim_matches('\'')]}),
        name => json!({"$ref": format!("#/components/schemas/{name}")}),
    };
    while takes(tokens, "[]") {
        shape = json!({"type": "array", "items": shape});
    }
    shape
}

fn object(tokens: &mut Tokens) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    while let Some(name) = tokens.next().filter(|token| token != "}") {
        required.extend((!takes(tokens, "?")).then(|| name.clone()));
        takes(tokens, ":");
        properties.insert(name, either(tokens));
        takes(tokens, ",");
    }
    json!({"type": "object", "properties": properties, "required": required})
}
