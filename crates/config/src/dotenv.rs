//! `.env` files as Python and Node programs read them, since a project's file is written for those. The dotenvy crate
//! refuses a bare space or apostrophe, and drops whatever follows a `$` in a key.

use std::path::Path;

use crate::{
    Error,
    layer::{self, Variables},
    write_atomically,
};

/// Values that refer to each other could otherwise double with every line.
const MAX_VALUES_BYTES: usize = 4 << 20;
const MAX_KEY_BYTES: usize = 4096;

pub(crate) fn read(path: &Path, environment: &Variables) -> Result<Variables, Error> {
    let text = layer::read(path)?.unwrap_or_default();
    let (mut variables, mut rest, mut room) = (Variables::new(), text.trim_start(), MAX_VALUES_BYTES);
    while !rest.is_empty() {
        if !rest.starts_with('#') {
            // The line itself may hold a key, so it is not shown.
            let fault = |why: &str| {
                let line = text[..text.len() - rest.len()].split('\n').count();
                Error(format!("{}, line {line}: {why}", path.display()))
            };
            let (name, value, after) =
                assignment(rest).ok_or_else(|| fault("expected NAME=value, with any quotes closed"))?;
            let known = |name: &str| environment.get(name).or(variables.get(name));
            let value = match value {
                Value::Literal(value) => value,
                Value::Template(value) => {
                    expand(&value, known, room).ok_or_else(|| fault("values pass 4 MiB in all"))?
                }
            };
            room = room.saturating_sub(value.len());
            variables.insert(name.into(), value);
            rest = after;
        }
        rest = rest.split_once('\n').map_or("", |(_, next)| next.trim_start());
    }
    Ok(variables)
}

/// A key as services hand them out, which needs no escaping.
pub(crate) fn plain(key: &str) -> Result<&str, Error> {
    match key.len() <= MAX_KEY_BYTES && key.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\'') {
        true => Ok(key),
        false => Err(Error("that is not a key: one is a single word of ASCII, with no quotes. Copy it again".into())),
    }
}

/// Sets or removes one key, and keeps the file's other lines.
pub(crate) fn save(path: &Path, name: &str, key: Option<&str>) -> Result<(), Error> {
    let text = layer::read(path)?.unwrap_or_default();
    let others = text.lines().filter(|line| assignment(line.trim_start()).is_none_or(|(other, ..)| other != name));
    let own = key.map(plain).transpose()?.map(|key| format!("{name}='{key}'"));
    let lines: String = others.chain(own.as_deref()).flat_map(|line| [line, "\n"]).collect();
    write_atomically(path, lines.as_bytes())
        .map_err(|error| Error(format!("cannot save {name} in {}: {error}", path.display())))
}

enum Value {
    Literal(String),
    Template(String),
}

/// The name and value that `text` starts with, and what follows them.
fn assignment(text: &str) -> Option<(&str, Value, &str)> {
    let (name, written) = text.strip_prefix("export ").unwrap_or(text).split_once('=')?;
    let name =
        Some(name.trim_matches([' ', '\t'])).filter(|name| !name.is_empty() && !name.contains(char::is_whitespace))?;
    let value = written.trim_start_matches([' ', '\t']);
    let (value, after) = if let Some(quoted) = value.strip_prefix('\'') {
        quoted.split_once('\'').map(|(value, after)| (Value::Literal(value.into()), after))?
    } else if let Some(quoted) = value.strip_prefix('"') {
        unescape(quoted).map(|(value, after)| (Value::Template(value), after))?
    } else {
        let line = written.lines().next().unwrap_or_default();
        let end = [" #", "\t#"].into_iter().filter_map(|comment| line.find(comment)).min().unwrap_or(line.len());
        (Value::Template(line[..end].trim().into()), &written[end..])
    };
    let trailing = after.lines().next().unwrap_or_default().trim();
    (trailing.is_empty() || trailing.starts_with('#')).then_some((name, value, after))
}

/// The text up to a closing double quote, and what follows that.
fn unescape(quoted: &str) -> Option<(String, &str)> {
    let (mut value, mut rest) = (String::new(), quoted.chars());
    loop {
        match rest.next()? {
            '"' => return Some((value, rest.as_str())),
            '\\' => match rest.next()? {
                'n' => value.push('\n'),
                plain @ ('"' | '\\') => value.push(plain),
                other => value.extend(['\\', other]),
            },
            other => value.push(other),
        }
    }
}

/// Fills in `${NAME}`, `${NAME:-default}` and `$NAME`. A bare unknown name inside a value stays, as in a password.
fn expand<'a>(template: &str, known: impl Fn(&str) -> Option<&'a String>, room: usize) -> Option<String> {
    let mut parts = template.split('$');
    let mut value = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, after) =
            part.split_at(part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len()));
        if value.ends_with('\\') {
            value.pop();
            value.extend(["$", part]);
        } else if let Some((inside, after)) = part.strip_prefix('{').and_then(|part| part.split_once('}')) {
            let (name, default) = inside.split_once(":-").unwrap_or((inside, ""));
            value.extend([known(name).filter(|set| !set.is_empty()).map_or(default, String::as_str), after]);
        } else if known(name).is_some() || value.is_empty() && name.starts_with(|c: char| c.is_ascii_uppercase()) {
            value.extend([known(name).map_or("", String::as_str), after]);
        } else {
            value.extend(["$", part]);
        }
        if value.len() > room {
            return None;
        }
    }
    Some(value)
}
