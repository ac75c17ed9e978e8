//! One source of settings, read and checked on its own so that an error can name it.

use std::{
    collections::BTreeMap,
    fmt,
    io::{ErrorKind, Read},
    ops::Range,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{Error, Secret, Settings};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// `PAGU_` variables that are not settings.
const OTHER_VARIABLES: [&str; 3] = ["PAGU_HOME", "PAGU_API_KEY", "PAGU_TOKEN"];

static DEFAULTS: LazyLock<Map<String, Value>> = LazyLock::new(|| by_key(&Settings::default()));

pub(crate) fn by_key(settings: &Settings) -> Map<String, Value> {
    match serde_json::to_value(settings) {
        Ok(Value::Object(values)) => values,
        _ => unreachable!("settings are a struct"),
    }
}

pub(crate) type Variables = BTreeMap<String, String>;

/// Where a setting's value came from.
#[derive(Clone, Debug, PartialEq)]
pub enum SetBy {
    Default,
    File(PathBuf),
    Environment,
    Flag,
}

impl fmt::Display for SetBy {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Default => formatter.write_str("the default"),
            Self::File(path) => path.display().fmt(formatter),
            Self::Environment => formatter.write_str("the environment"),
            Self::Flag => formatter.write_str("the command line"),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Layer {
    pub origin: SetBy,
    pub values: Map<String, Value>,
    pub variables: BTreeMap<String, Secret>,
    pub warnings: Vec<String>,
}

impl Layer {
    pub fn new(origin: SetBy) -> Self {
        Self { origin, values: Map::new(), variables: BTreeMap::new(), warnings: Vec::new() }
    }

    /// Keys in `others` belong to another reader of the same file.
    pub fn from_toml(path: &Path, others: &[&str]) -> Result<Self, Error> {
        let mut layer = Self::new(SetBy::File(path.into()));
        let text = read(path)?.unwrap_or_default();
        let table: Map<String, Value> =
            toml::from_str(&text).map_err(|error| broken(path, &text, error.span(), error.message()))?;
        for (key, value) in table.into_iter().filter(|(key, _)| !others.contains(&key.as_str())) {
            layer.set(&key, &key, value)?;
        }
        Ok(layer)
    }

    pub fn from_variables(origin: SetBy, variables: Variables) -> Result<Self, Error> {
        let mut layer = Self::new(origin);
        for (name, value) in variables.into_iter().filter(|(_, value)| !value.trim().is_empty()) {
            let is_setting = !OTHER_VARIABLES.contains(&name.as_str()) && !name.starts_with("PAGU_TEST_");
            match name.strip_prefix("PAGU_").filter(|_| is_setting) {
                Some(key) => layer.set(key, &name, value.trim().into())?,
                None => drop(layer.variables.insert(name, Secret::new(value.trim()))),
            }
        }
        Ok(layer)
    }

    /// `written` is the key as the user spelled it.
    pub fn set(&mut self, key: &str, written: &str, value: Value) -> Result<(), Error> {
        let key = normal(key);
        if !DEFAULTS.contains_key(&key) {
            let advice = advice(&key, written);
            self.warnings.push(format!("`{written}` in {} is not a setting and is ignored. {advice}", self.origin));
            return Ok(());
        }
        let value =
            checked(&key, value).map_err(|why| Error(format!("`{written}` in {}: {}", self.origin, plain(&why))))?;
        self.values.insert(key, value);
        Ok(())
    }
}

pub(crate) fn broken(path: &Path, text: &str, at: Option<Range<usize>>, why: &str) -> Error {
    let line = at.map_or(1, |span| text[..text.floor_char_boundary(span.start)].split('\n').count());
    Error(format!("{}, line {line}: {}. Mend that line and try again", path.display(), why.trim()))
}

pub(crate) fn normal(key: &str) -> String {
    key.to_lowercase().replace('-', "_")
}

pub(crate) fn known(key: &str) -> Result<(), Error> {
    if DEFAULTS.contains_key(key) {
        Ok(())
    } else {
        Err(Error(format!("`{key}` is not a setting. {}", advice(key, key))))
    }
}

/// What to write in place of an unknown key.
fn advice(key: &str, written: &str) -> String {
    let is_variable = written.len() > key.len();
    let key = key.strip_prefix("pagu_").unwrap_or(key);
    if !is_variable && (key.ends_with("api_key") || key == "token") {
        let prefix = if key.ends_with("_api_key") { "" } else { "PAGU_" };
        return format!("Put it in the .env of pagu's home, as {prefix}{}=...", key.to_uppercase());
    }
    let nearest = DEFAULTS.keys().min_by_key(|known| strsim::damerau_levenshtein(known, key));
    match nearest.map_or("", String::as_str) {
        nearest if is_variable => format!("The nearest one is `PAGU_{}`", nearest.to_uppercase()),
        nearest => format!("The nearest one is `{nearest}`"),
    }
}

/// serde names Rust's types.
pub(crate) fn plain(error: &serde_json::Error) -> String {
    let whole = ["u8", "u16", "u32", "u64", "usize"].map(|kind| (kind, "a whole number such as 20"));
    let kinds = whole.into_iter().chain(["f32", "f64"].map(|kind| (kind, "a number such as 0.5")));
    kinds.fold(error.to_string(), |text, (kind, words)| {
        let text = text.replace(&format!("expected a nonzero {kind}"), "expected a whole number above 0");
        text.replace(&format!("expected {kind}"), &format!("expected {words}"))
    })
}

/// The first reading of `value` that its setting accepts. Text may stand for a number, a switch or a comma list.
pub(crate) fn checked(key: &str, value: Value) -> Result<Value, serde_json::Error> {
    let check = |value: &Value| Settings::deserialize(Map::from_iter([(key.into(), value.clone())])).map(drop);
    if value.is_null() {
        // TOML's `inf` and `nan` arrive like this, and would pass for an unset value.
        return Err(serde::de::Error::custom("expected a finite number, or `off`"));
    }
    let Err(mut error) = check(&value) else { return Ok(value) };
    let Some(text) = value.as_str() else { return Err(error) };
    let lower = text.trim().to_lowercase();
    if let Ok(number) = serde_json::from_str::<Value>(&lower.replace('_', ""))
        && (number.is_number() || number.is_boolean())
    {
        match check(&number) {
            Ok(()) => return Ok(number),
            Err(better) => error = better,
        }
    }
    let switch = match lower.as_str() {
        "1" | "on" | "yes" => true.into(),
        "0" | "off" | "no" => false.into(),
        _ => lower.as_str().into(),
    };
    let list = text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
    let json = serde_json::from_str(text).ok().filter(|json: &Value| json.is_array() || json.is_object());
    json.into_iter().chain([lower.into(), switch, list]).find(|reading| check(reading).is_ok()).ok_or(error)
}

pub(crate) fn read(path: &Path) -> Result<Option<String>, Error> {
    let mut bytes = Vec::new();
    match crate::open_file(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(size) if size as u64 > MAX_FILE_BYTES => {
            Err(Error(format!("{} is over 1 MiB, the limit for a settings file", path.display())))
        }
        Ok(_) => Ok(Some(pagu_protocol::text::decode(&bytes))),
        // Python users often name a virtual environment `.env`.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => Ok(None),
        Err(error) if error.kind() == ErrorKind::InvalidInput => Err(Error(error.to_string())),
        Err(error) => Err(Error(format!("cannot read {}: {error}", path.display()))),
    }
}
