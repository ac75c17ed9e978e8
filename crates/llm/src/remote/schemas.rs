//! JSON Schemas, rewritten into the part of the standard that providers take.

use std::borrow::Cow;

use pagu_protocol::ToolSpec;
use serde_json::{Map, Value, json};

use super::draft::items;

type Schema = Map<String, Value>;

const COMBINERS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// What no provider takes at the root of a tool's parameters, beside the combiners.
const NOT_AT_ROOT: [&str; 3] = ["$ref", "enum", "not"];
/// A schema may refer to itself.
const MOST_BRANCHES: usize = 256;

const BOUNDS: [&str; 12] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minProperties",
    "maxProperties",
];
const FORMATS: [&str; 10] =
    ["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"];

/// One tool that a provider refuses would fail every request.
pub(super) fn portable_tools(tools: &[ToolSpec]) -> Cow<'_, [ToolSpec]> {
    let is_refused =
        |tool: &ToolSpec| COMBINERS.iter().chain(&NOT_AT_ROOT).any(|key| tool.parameters.get(key).is_some());
    let mut tools = Cow::Borrowed(tools);
    if tools.iter().any(is_refused) {
        for tool in tools.to_mut().iter_mut().filter(|tool| is_refused(tool)) {
            tool.parameters = portable_parameters(&tool.parameters).into();
        }
    }
    tools
}

/// A tool's parameters as one plain object, which accepts at least what `schema` does.
pub fn portable_parameters(schema: &Value) -> Value {
    let mut root = flattened(schema, schema, &mut { MOST_BRANCHES });
    root.retain(|key, _| !NOT_AT_ROOT.contains(&key.as_str()));
    root.insert("type".into(), "object".into());
    each_schema(&mut root, &|schema| {
        // A server that holds calls to the schema reads an object that lists nothing as one that takes nothing.
        let says_more = |key: &str| schema.contains_key(key);
        if is_object(schema) && !["properties", "patternProperties"].into_iter().chain(COMBINERS).any(says_more) {
            schema.entry("additionalProperties").or_insert(true.into());
        }
    });
    // Some providers insist on the key.
    root.entry("properties").or_insert(json!({}));
    root.into()
}

/// Offers the properties of every branch, requires those that each needs, and says the rest in words.
fn flattened(schema: &Value, root: &Value, branches_left: &mut usize) -> Schema {
    let mut flat = schema.as_object().cloned().unwrap_or_default();
    let target = flat.shift_remove("$ref").and_then(|path| root.pointer(path.as_str()?.strip_prefix('#')?).cloned());
    let groups = COMBINERS.map(|key| (key != "allOf", flat.shift_remove(key).unwrap_or_default()));
    for (is_choice, group) in groups.into_iter().chain([(false, Value::from_iter(target))]) {
        let group = &items(&group)[..items(&group).len().min(*branches_left)];
        *branches_left -= group.len();
        let branches = Vec::from_iter(group.iter().map(|branch| Value::from(flattened(branch, root, branches_left))));
        let needs = Vec::from_iter(branches.iter().map(|branch| items(&branch["required"])));
        for (name, property) in branches.iter().filter_map(|branch| branch["properties"].as_object()).flatten() {
            if let Value::Object(properties) = flat.entry("properties").or_insert(json!({})) {
                widen(properties.entry(name).or_insert(property.clone()), property);
            }
        }
        let is_always_needed = |name: &Value| !is_choice || needs.iter().all(|needed| needed.contains(name));
        for name in needs.concat().into_iter().filter(is_always_needed) {
            if let Value::Array(required) = flat.entry("required").or_insert(json!([]))
                && !required.contains(&name)
            {
                required.push(name);
            }
        }
        if !needs.concat().iter().all(is_always_needed) {
            describe(&mut flat, &format!("Give one of these sets of arguments: {}", json!(needs)));
        }
    }
    flat
}

/// Makes `schema` accept what `other` does as well.
fn widen(schema: &mut Value, other: &Value) {
    let is_choice = schema.as_object().is_some_and(|fields| fields.len() == 1) && schema["anyOf"].is_array();
    let mut choices = if is_choice { items(&schema["anyOf"]).to_vec() } else { vec![schema.clone()] };
    if schema != other && !choices.contains(other) {
        choices.push(other.clone());
        *schema = json!({"anyOf": choices});
    }
}

/// The schema of an answer as Anthropic takes it: every object closed, and every bound said in words.
pub(super) fn plain(schema: &Value) -> Value {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    each_schema(&mut root, &|schema| {
        let bounds = BOUNDS.iter().filter_map(|key| Some(format!("{key}: {}", schema.shift_remove(*key)?)));
        let bounds = Vec::from_iter(bounds).join(", ");
        if !bounds.is_empty() {
            describe(schema, &format!("({bounds})"));
        }
        schema.retain(|key, value| key != "format" || FORMATS.iter().any(|format| value == format));
        if let Some(choices) = schema.shift_remove("oneOf") {
            schema.insert("anyOf".into(), choices);
        }
        if schema.contains_key("anyOf") && !schema.contains_key("properties") {
            schema.shift_remove("type");
        }
        // Closed, an object that lists nothing could only be empty. It is better refused, and then asked for in words.
        if schema.contains_key("properties") {
            schema.insert("additionalProperties".into(), false.into());
        }
    });
    root.into()
}

fn describe(schema: &mut Schema, more: &str) {
    let said = schema.get("description").and_then(Value::as_str).unwrap_or_default();
    schema.insert("description".into(), format!("{said} {more}").trim().into());
}

fn is_object(schema: &Schema) -> bool {
    schema.get("type").is_some_and(|kind| kind == "object" || items(kind).contains(&"object".into()))
}

/// Visits schemas only, so that a property may be called `minimum`.
fn each_schema(schema: &mut Schema, visit: &dyn Fn(&mut Schema)) {
    visit(schema);
    for (key, value) in schema {
        let inner = match (key.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => named.values_mut().collect(),
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(listed)) => listed.iter_mut().collect(),
            ("items" | "additionalProperties", one) => vec![one],
            _ => Vec::new(),
        };
        inner.into_iter().filter_map(Value::as_object_mut).for_each(|inner| each_schema(inner, visit));
    }
}
