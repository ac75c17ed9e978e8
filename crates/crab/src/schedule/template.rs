//! Putting `{args}`, `{0}` and `{result}` into a call. The call is parsed first, so a value is only ever text.

use std::sync::LazyLock;

use pagu_protocol::{ToolCall, text::one_line};
use pagu_tools::Target;
use regex::Regex;
use serde_json::Value;

/// Doubled braces stand for the placeholder's own text.
static PLACEHOLDER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\{(\{(?:args|result|[0-9]{1,2})\})\}|\{(args|result|[0-9]{1,2})\}").ok());

pub(super) struct Values<'a> {
    pub args: &'a str,
    pub result: &'a str,
}

impl Values<'_> {
    fn get(&self, name: &str) -> Result<&str, String> {
        match name.parse::<usize>() {
            Ok(place) => (self.args.split_whitespace().nth(place))
                .ok_or_else(|| format!("`{{{name}}}` needs {} or more words as arguments", place + 1)),
            Err(_) if name == "args" => Ok(self.args),
            Err(_) => Ok(self.result),
        }
    }
}

pub(super) fn fill(
    mut call: ToolCall,
    schema: &Value,
    targets: &[Target],
    values: &Values,
) -> Result<ToolCall, String> {
    for (name, argument) in call.arguments.as_object_mut().into_iter().flatten() {
        let wants = &schema["properties"][name]["type"];
        let is_command_line = targets.iter().any(|target| matches!(target, Target::CommandLine(key) if key == name));
        match argument {
            Value::String(_) if wants == "array" || wants == "object" => {
                return Err(format!("write `{name}` as JSON, with the placeholders inside its strings"));
            }
            Value::String(text) if is_command_line => *text = command(text, values)?,
            Value::String(text) if name == "url" => {
                // A value that begins the address is the address.
                *text = replace(text, |before, name| {
                    values.get(name).map(|value| if before.is_empty() { value.into() } else { percent_encoded(value) })
                })?;
            }
            other => plainly(other, values)?,
        }
    }
    Ok(call)
}

fn plainly(value: &mut Value, values: &Values) -> Result<(), String> {
    match value {
        Value::String(text) => replace(text, |_, name| values.get(name).map(Into::into)).map(|filled| *text = filled),
        Value::Array(items) => items.iter_mut().try_for_each(|item| plainly(item, values)),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| plainly(field, values)),
        _ => Ok(()),
    }
}

/// One pass, so a value is never read as a template. `value` gets the template up to the placeholder, and its name.
fn replace(template: &str, mut value: impl FnMut(&str, &str) -> Result<String, String>) -> Result<String, String> {
    let (mut text, mut done) = (String::new(), 0);
    for found in PLACEHOLDER.iter().flat_map(|placeholder| placeholder.captures_iter(template)) {
        let whole = found.get_match();
        text += &template[done..whole.start()];
        text += &match found.get(2) {
            Some(name) => value(&template[..whole.start()], name.as_str())?,
            None => found[1].into(),
        };
        done = whole.end();
    }
    Ok(text + &template[done..])
}

/// Values reach the shell as variables, which it expands but does not parse, whatever quotes stand around them.
fn command(template: &str, values: &Values) -> Result<String, String> {
    let mut variables = std::collections::BTreeMap::new();
    let script = replace(template, |before, name| {
        if before.ends_with('$') {
            return Ok(format!("{{{name}}}"));
        }
        let value = values.get(name)?;
        if is_arithmetic(before, &template[before.len()..]) && value.trim().parse::<i64>().is_err() {
            return Err(format!("`{{{name}}}` is used as a number, but is `{}`", one_line(value, 60)));
        }
        variables.insert(name.to_owned(), quoted(value));
        Ok(match open_quote(before) {
            Some('\'') => format!("'\"${{pagu_{name}}}\"'"),
            Some('"') => format!("${{pagu_{name}}}"),
            _ => format!("\"${{pagu_{name}}}\""),
        })
    })?;
    Ok(variables.iter().map(|(name, value)| format!("pagu_{name}={value}; ")).collect::<String>() + &script)
}

/// bash evaluates what a variable holds in `(( ))`, `$[ ]` and the numeric tests of `[[ ]]`.
fn is_arithmetic(before: &str, after: &str) -> bool {
    let inside = |open: &str, close: &str| before.rsplit_once(open).map(|(_, it)| it).filter(|it| !it.contains(close));
    let test = inside("[[", "]]").map(|start| [start, after.split("]]").next().unwrap_or_default()].concat());
    let compares = |test: String| ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"].iter().any(|sign| test.contains(sign));
    inside("((", "))").or(inside("$[", "]")).is_some() || test.is_some_and(compares)
}

/// The innermost quote or bracket that is open at the end of `script`.
fn open_quote(script: &str) -> Option<char> {
    let (mut open, mut letters) = (Vec::new(), script.chars().peekable());
    while let Some(letter) = letters.next() {
        match (open.last(), letter) {
            (Some('\''), '\'') | (Some('"'), '"') | (Some('('), ')') => _ = open.pop(),
            (Some('\''), _) => {}
            (_, '\\') => _ = letters.next(),
            (_, '$') if letters.next_if_eq(&'(').is_some() => open.push('('),
            (Some('"'), _) => {}
            (_, '\'' | '"' | '(') => open.push(letter),
            _ => {}
        }
    }
    open.pop()
}

fn quoted(value: &str) -> String {
    format!("'{}'", value.replace('\'', r"'\''"))
}

fn percent_encoded(value: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    value.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}
