//! Changing one setting in a file, and nothing else in it.

use std::path::Path;

use serde_json::Map;
use toml_edit::{DocumentMut, InlineTable, Item, TableLike, Value};

use crate::{Error, Home, layer, load::HOME_CAPS, write_atomically};

/// Stands in for a value whose line is to go. Removing its key would take the comments above it too.
const GONE: &str = "pagu-removes-this-line";

impl Home {
    /// Sets one key in `config.toml`, or removes it, and keeps the file's comments and order.
    pub fn save(&self, key: &str, value: Option<&str>) -> Result<(), Error> {
        self.edit_settings(key, || save(&self.config(), key, value))
    }

    /// The same in a crab's own file.
    pub fn save_for_crab(&self, id: &str, key: &str, value: Option<&str>) -> Result<(), Error> {
        let setting = layer::normal(key.split('.').next().unwrap_or_default());
        if setting == "identity" {
            return Err(Error("a crab's identity is not a setting. Edit its crab.toml by hand".into()));
        }
        if value.is_some() && setting == "timezone" {
            return Err(Error(
                "a home has one `timezone`, so set it without --crab. A job can have its own, with --tz".into(),
            ));
        }
        if value.is_some() && HOME_CAPS.contains(&setting.as_str()) {
            return Err(Error(format!(
                "`{key}` caps the whole home, so set it without --crab. A crab's own cap is `crab_usd_per_day`"
            )));
        }
        save(&self.crabs().join(id).join("crab.toml"), key, value)
    }
}

/// `key` may lead into a table, as `lanes.cron` does. A value that its setting would refuse is not saved.
fn save(path: &Path, key: &str, value: Option<&str>) -> Result<(), Error> {
    let text = layer::read(path)?.unwrap_or_default();
    let document: DocumentMut = text
        .parse()
        .map_err(|error: toml_edit::TomlError| layer::broken(path, &text, error.span(), error.message()))?;
    let mut names: Vec<_> = key.trim().split('.').map(String::from).collect();
    let setting = layer::normal(&names[0]);
    let written = document.iter().map(|(name, _)| name).filter(|name| layer::normal(name) == setting).last();
    if value.is_some() || written.is_none() {
        layer::known(&setting)?;
    }
    names[0] = written.unwrap_or(&setting).into();
    let changed = match value {
        Some(value) => with_value(&document, &names, value).map_err(|why| Error(format!("`{key}`: {why}")))?,
        None => without(document, &names),
    };
    if changed == text {
        return Ok(());
    }
    write_atomically(path, changed.as_bytes()).map_err(|error| {
        Error(format!("cannot save `{key}` in {}: {error}. Check its permissions and the disk", path.display()))
    })
}

/// The file with the first reading of `text` that the setting accepts: as TOML, as in a variable, or as it stands.
fn with_value(document: &DocumentMut, names: &[String], text: &str) -> Result<String, String> {
    let setting = layer::normal(&names[0]);
    let as_variable = layer::checked(&setting, text.into()).ok().filter(|_| names.len() == 1);
    let is_toml = text.starts_with(['[', '{']);
    let readings = [
        text.parse::<Value>().ok(),
        as_variable.and_then(|value| value.to_string().parse().ok()).filter(|_| !is_toml),
        Some(text.into()),
        Some(text.split(',').map(str::trim).collect()).filter(|_| !is_toml && names.len() > 1),
    ];
    let mut first_refusal = None;
    for reading in readings.into_iter().flatten() {
        let changed = put(document.clone(), names, reading).ok_or("it lies inside a value that is not a table")?;
        let mut file: Map<_, _> = toml::from_str(&changed).map_err(|error| error.message().to_owned())?;
        let value = file.remove(&names[0]).unwrap_or_default();
        match layer::checked(&setting, value.clone()) {
            Ok(read) if read == value => return Ok(changed),
            Ok(_) => {}
            Err(why) => drop(first_refusal.get_or_insert(layer::plain(&why))),
        }
    }
    Err(first_refusal.unwrap_or_else(|| "write a list as `a,b` or as `[\"a\", \"b\"]`".into()))
}

fn put(mut document: DocumentMut, names: &[String], mut value: Value) -> Option<String> {
    let (last, parents) = names.split_last()?;
    let is_new = !document.contains_key(&names[0]);
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for name in parents {
        table = table.entry(name).or_insert(Item::Value(InlineTable::new().into())).as_table_like_mut()?;
    }
    let item = table.entry(last).or_insert(Item::None);
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = Item::Value(value);
    let has_sections = document.iter().any(|(_, item)| item.as_table().is_some_and(|table| !table.is_dotted()));
    if is_new && !has_sections {
        // A new line belongs below the comments that end the file.
        let comments = document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
        if !comments.is_empty() {
            document.set_trailing("");
            document.key_mut(&names[0])?.leaf_decor_mut().set_prefix(comments + "\n");
        }
    }
    Some(document.to_string())
}

fn without(mut document: DocumentMut, names: &[String]) -> String {
    let Some((last, parents)) = names.split_last() else { return document.to_string() };
    let parent = parents.iter().try_fold(document.as_item_mut(), |item, name| item.as_table_like_mut()?.get_mut(name));
    match parent {
        Some(Item::Table(table)) if table.contains_value(last) => table[last.as_str()] = toml_edit::value(GONE),
        parent => drop(parent.and_then(Item::as_table_like_mut).and_then(|table| table.remove(last))),
    }
    document.to_string().split_inclusive('\n').filter(|line| !line.contains(GONE)).collect()
}
