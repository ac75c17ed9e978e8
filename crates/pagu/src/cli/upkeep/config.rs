//! `pagu config`.

use anyhow::{Context, Result};
use pagu_config::{Config, SetBy, Sources};
use serde_json::{Value, json};

use super::id_of;
use crate::cli::{rhythm::table, run::printable};

const WIDEST_VALUE: usize = 60;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// This crab's settings, in its crab.toml
    #[arg(long, global = true, value_name = "ID")]
    crab: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show every setting with its origin (the default)
    #[command(alias = "show")]
    List {
        /// Only those that are set somewhere
        #[arg(long)]
        changed: bool,
    },
    /// Print one setting's value
    Get {
        /// Such as `pace`, or `lanes.cron` inside a table
        key: String,
    },
    /// Save one setting, and keep the rest of the file as it is
    Set {
        /// Such as `pace`, or `lanes.cron` inside a table
        key: String,
        /// Such as `30s`, `off` or `a,b`
        #[arg(allow_negative_numbers = true)]
        value: String,
    },
    /// Take one setting out of the file
    Unset {
        /// Such as `pace`, or `lanes.cron` inside a table
        key: String,
    },
    /// Print where the file is
    Path,
}

pub fn run(Args { action, crab, json }: Args, sources: Sources) -> Result<()> {
    let home = sources.home()?;
    let crab = crab.map(|name| id_of(&home, &name)).transpose()?;
    let file = crab.as_ref().map_or(home.config(), |id| home.crabs().join(id).join("crab.toml"));
    let load = || -> Result<Config> {
        let config = Config::load(sources.clone())?;
        let config = if crab.is_some() { config.for_crab(&file)? } else { config };
        config.warnings().for_each(|warning| tracing::warn!("{warning}"));
        Ok(config)
    };
    let (key, value) = match action.unwrap_or(Action::List { changed: false }) {
        Action::List { changed } => {
            list(&load()?, changed, json);
            return Ok(());
        }
        Action::Get { key } => return get(&load()?, &key, json),
        Action::Path if json => {
            println!("{}", json!({"path": file.to_string_lossy()}));
            return Ok(());
        }
        Action::Path => {
            println!("{}", file.display());
            return Ok(());
        }
        Action::Set { key, value } => (key, Some(value)),
        Action::Unset { key } => (key, None),
    };
    match &crab {
        Some(id) => home.save_for_crab(id, &key, value.as_deref())?,
        None => home.save(&key, value.as_deref())?,
    }
    eprintln!("Saved in {}.", file.display());
    let config = load().context("the change is saved, but another setting needs mending")?;
    // A misspelt key can be removed, and has no value to show.
    let Ok((setting, now)) = config.get(&key) else { return Ok(()) };
    let origin = config.origin(&setting);
    if value.is_some() && *origin != SetBy::File(file.clone()) {
        tracing::warn!("`{setting}` is also set in {origin}, which wins. Remove it there");
    }
    if ["host", "port", "server_names"].contains(&&*setting) && pagu_crab::HomeLock::is_held(&home) {
        eprintln!("It applies when pagu next starts: `pagu service restart`.");
    }
    let shown = described(&config, &setting, &key, now);
    if json {
        println!("{shown}")
    } else {
        println!("{key} = {}", printable(&plain(&shown["value"])))
    }
    Ok(())
}

fn list(config: &Config, changed: bool, json: bool) {
    let mut all: Vec<_> = config.all().into_iter().collect();
    all.retain(|(key, _)| !changed || *config.origin(key) != SetBy::Default);
    all.sort_by(|(a, _), (b, _)| a.cmp(b));
    let all: Vec<_> = all.into_iter().map(|(key, value)| described(config, &key, &key, value)).collect();
    let row = |setting: &Value| {
        let value = Some(plain(&setting["value"])).filter(|value| !value.is_empty()).unwrap_or("-".into());
        [plain(&setting["key"]), pagu_protocol::text::one_line(&value, WIDEST_VALUE), plain(&setting["origin"])]
    };
    match json {
        true => println!("{}", json!(all)),
        false if all.is_empty() => eprintln!("Nothing is set. `pagu config set KEY VALUE` changes a setting."),
        false => println!("{}", printable(table(["SETTING", "VALUE", "ORIGIN"], all.iter().map(row)).trim_end())),
    }
}

fn get(config: &Config, key: &str, json: bool) -> Result<()> {
    let (setting, value) = config.get(key)?;
    let shown = described(config, &setting, key, value);
    if json {
        println!("{shown}")
    } else {
        println!("{}", printable(&plain(&shown["value"])))
    }
    Ok(())
}

fn described(config: &Config, setting: &str, key: &str, mut value: Value) -> Value {
    let origin = match config.origin(setting) {
        SetBy::Default => "default".into(),
        SetBy::Environment => "environment".into(),
        SetBy::Flag => "command line".into(),
        SetBy::File(path) => path.display().to_string(),
    };
    hide_secrets(&mut value, key.split('.').any(holds_secrets));
    json!({"key": key, "value": value, "origin": origin})
}

fn holds_secrets(table: &str) -> bool {
    ["env", "headers"].contains(&table)
}

/// People paste this command's output when they ask for help.
fn hide_secrets(value: &mut Value, is_secret: bool) {
    match value {
        Value::String(text) if is_secret && !text.contains("${") => *text = "[hidden]".into(),
        Value::String(text) => match url::Url::parse(text).ok().filter(|url| url.password().is_some()) {
            Some(mut url) => *text = url.set_password(Some("hidden")).map_or("[hidden]".into(), |()| url.into()),
            None => *text = pagu_memory::mask_secrets(text).into(),
        },
        Value::Array(items) => items.iter_mut().for_each(|item| hide_secrets(item, is_secret)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, field)| hide_secrets(field, is_secret || holds_secrets(name)));
        }
        _ => {}
    }
}

/// As one would write it in a variable.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) if items.iter().all(Value::is_string) => Vec::from_iter(items.iter().map(plain)).join(","),
        other => other.to_string(),
    }
}
