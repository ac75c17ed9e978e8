//! Holding a call's arguments against its tool's schema.

use pagu_protocol::text::one_line;
use serde_json::{Map, Value};

use crate::schema::{is_required, outline, properties};

/// Mends what has only one reading: an alias, `replaceAll`, `"5"` for 5, `null` for an argument left out.
pub(crate) fn mend(schema: &Value, aliases: &[(&str, &str)], arguments: Value) -> Value {
    let given = match arguments {
        Value::Null => Map::new(),
        Value::Object(given) => given,
        Value::String(text) => match serde_json::from_str(&text) {
            Ok(given) => given,
            Err(_) => return text.into(),
        },
        other => return other,
    };
    let plain = |name: &str| name.replace(['_', '-'], "").to_lowercase();
    let mut mended = Map::new();
    for (written, value) in &given {
        let alias = aliases.iter().find(|(alias, _)| alias == written).map(|(_, name)| *name);
        let respelled = || properties(schema).map(|(name, _)| name.as_str()).find(|name| plain(name) == plain(written));
        let is_free = |name: &&str| !given.contains_key(*name) && !mended.contains_key(*name);
        let name = match schema["properties"].get(written) {
            Some(_) => written,
            None => alias.or_else(respelled).filter(is_free).unwrap_or(written),
        };
        if !value.is_null() || is_required(schema, name) {
            mended.insert(name.into(), convert(&schema["properties"][name], value));
        }
    }
    mended.into()
}

fn convert(schema: &Value, value: &Value) -> Value {
    let other_reading = match value {
        _ if has_type(schema, value) => None,
        Value::String(text) => serde_json::from_str(text).or_else(|_| serde_json::from_str(&text.to_lowercase())).ok(),
        Value::Number(_) | Value::Bool(_) if schema["type"] == "string" => Some(value.to_string().into()),
        Value::Number(number) => number.as_f64().filter(|number| number.fract() == 0.0).map(|n| (n as i64).into()),
        _ => None,
    };
    other_reading.filter(|reading| has_type(schema, reading)).unwrap_or_else(|| value.clone())
}

fn has_type(schema: &Value, value: &Value) -> bool {
    let is = |kind: &Value| match kind.as_str() {
        Some("string") => value.is_string(),
        Some("integer") => value.is_i64() || value.is_u64(),
        Some("number") => value.is_number(),
        Some("boolean") => value.is_boolean(),
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        Some("null") => value.is_null(),
        _ => true,
    };
    match schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        Some(choices) => choices.iter().any(|choice| has_type(choice, value)),
        None => schema["type"].as_array().map_or_else(|| is(&schema["type"]), |kinds| kinds.iter().any(is)),
    }
}

/// Everything wrong with the arguments, so that one more call can mend it all. Rarer keywords are left to the tool.
pub(crate) fn problems(schema: &Value, arguments: &Value) -> Vec<String> {
    if !arguments.is_object() {
        return vec!["the arguments must be a JSON object".into()];
    }
    let mut found = Vec::new();
    check(schema, arguments, "", &mut found);
    found.truncate(8);
    found
}

fn check(schema: &Value, value: &Value, path: &str, found: &mut Vec<String>) {
    let mut expected =
        |what: String| found.push(format!("`{path}` must be {what}, not {}", one_line(&value.to_string(), 40)));
    if !has_type(schema, value) || schema["enum"].as_array().is_some_and(|choices| !choices.contains(value)) {
        return expected(outline(schema));
    }
    match value {
        Value::Number(number) => {
            if schema["minimum"].as_f64().is_some_and(|least| number.as_f64() < Some(least)) {
                expected(format!("at least {}", schema["minimum"]));
            } else if schema["maximum"].as_f64().is_some_and(|most| number.as_f64() > Some(most)) {
                expected(format!("at most {}", schema["maximum"]));
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                check(&schema["items"], item, &format!("{path}[{index}]"), found);
            }
        }
        Value::Object(fields) => {
            let inside = |name: &str| if path.is_empty() { name.into() } else { format!("{path}.{name}") };
            let missing =
                properties(schema).filter(|(name, _)| is_required(schema, name) && !fields.contains_key(*name));
            found.extend(missing.map(|(name, _)| format!("`{}` is missing", inside(name))));
            for (name, field) in fields {
                match schema["properties"].get(name) {
                    Some(_) if field.is_null() && !is_required(schema, name) => {}
                    Some(schema) => check(schema, field, &inside(name), found),
                    // Ignoring an argument such as `append` would do something that the model did not ask for.
                    None if is_closed(schema) => found.push(format!("there is no `{}`", one_line(&inside(name), 60))),
                    None => {}
                }
            }
        }
        _ => {}
    }
}

fn is_closed(schema: &Value) -> bool {
    let openings = ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"];
    schema["properties"].is_object() && openings.iter().all(|key| schema.get(key).is_none_or(|value| value == false))
}
