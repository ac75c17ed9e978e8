//! Reading JSON with the slips that models make. Nothing that is missing is ever made up.

use serde_json::{Map, Value};

/// A call's arguments. Empty text is an empty object; one encoded twice or put in a code fence is unwrapped.
pub(super) fn arguments(written: Value) -> Option<Value> {
    let read = |value: Value| match value {
        Value::String(text) if text.trim().is_empty() => Some(Value::Null),
        Value::String(text) => parse(&text),
        other => Some(other),
    };
    match read(read(written)?)? {
        Value::Null => Some(Map::new().into()),
        value => Some(value).filter(Value::is_object),
    }
}

/// Forgives a code fence, single quotes, bare keys, Python's constants, trailing commas, raw line breaks and
/// unknown escapes in strings, and surplus closing braces.
pub(super) fn parse(text: &str) -> Option<Value> {
    let text = text.trim();
    let fenced = text.strip_prefix("```").and_then(|text| text.strip_suffix("```"));
    let text = fenced.map_or(text, |inside| inside.strip_prefix("json").unwrap_or(inside));
    serde_json::from_str(text).ok().or_else(|| {
        let mended = mend(text);
        let mut values = serde_json::Deserializer::from_str(&mended).into_iter::<Value>();
        let value = values.next()?.ok()?;
        mended[values.byte_offset()..].chars().all(|rest| rest == '}' || rest.is_whitespace()).then_some(value)
    })
}

fn mend(text: &str) -> String {
    let mut mended = String::with_capacity(text.len());
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '"' | '\'' => mend_string(letter, &mut letters, &mut mended),
            '}' | ']' => {
                mended.truncate(mended.trim_end().trim_end_matches(',').len());
                mended.push(letter);
            }
            'a'..='z' | 'A'..='Z' | '_' => {
                let mut word = String::from(letter);
                word.extend(std::iter::from_fn(|| letters.next_if(|next| next.is_alphanumeric() || *next == '_')));
                match word.as_str() {
                    _ if letters.peek() == Some(&':') => mended.extend(["\"", &word, "\""]),
                    "True" | "False" => mended.push_str(&word.to_lowercase()),
                    "None" => mended.push_str("null"),
                    _ => mended.push_str(&word),
                }
            }
            _ => mended.push(letter),
        }
    }
    mended
}

fn mend_string(quote: char, letters: &mut std::iter::Peekable<std::str::Chars>, mended: &mut String) {
    mended.push('"');
    while let Some(letter) = letters.next() {
        match letter {
            _ if letter == quote => return mended.push('"'),
            '\\' => match letters.next_if(|next| "\"\\/bfnrtu'".contains(*next)) {
                Some('\'') => mended.push('\''),
                Some(escape) => mended.extend(['\\', escape]),
                None => mended.push_str("\\\\"),
            },
            '"' => mended.push_str("\\\""),
            '\0'..' ' => mended.push_str(&format!("\\u{:04x}", letter as u32)),
            _ => mended.push(letter),
        }
    }
}
