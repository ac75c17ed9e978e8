//! The few settings that the room changes: the model, search, the day's caps and the time zone.

use std::collections::BTreeMap;

use axum::{Json, extract::State, http::StatusCode};
use pagu_config::{Change, Config, Provider};
use pagu_llm::{Charge, Request};
use pagu_protocol::{Clock, Message, SystemClock, text::one_line};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    Routes, Shared,
    extract::Sent,
    refusal::{Refusal, Result},
};

/// Nothing that widens what a crab may do is among these.
const OPEN: [&str; 11] = [
    "search",
    "search_url",
    "usd_per_day",
    "usd_per_week",
    "usd_per_month",
    "crab_usd_per_day",
    "tokens_per_day",
    "timezone",
    "BRAVE_API_KEY",
    "TAVILY_API_KEY",
    "OLLAMA_API_KEY",
];
const OF_MODEL: [&str; 3] = ["provider", "model", "base_url"];
/// The key of whichever server the settings name.
const OWN_KEY: &str = "PAGU_API_KEY";
const MODEL_KEYS: [(Provider, &str); 5] = [
    (Provider::OpenAi, "OPENAI_API_KEY"),
    (Provider::Anthropic, "ANTHROPIC_API_KEY"),
    (Provider::Gemini, "GEMINI_API_KEY"),
    (Provider::OpenRouter, "OPENROUTER_API_KEY"),
    (Provider::Custom, OWN_KEY),
];
const TEST_TOKENS: u32 = 256;

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(get_settings, change_settings)).routes(routes!(choose_model))
}

#[derive(Serialize, ToSchema)]
struct Settings {
    /// Each setting that is given, as text. A key that is given is `set`, and is never shown.
    values: BTreeMap<String, String>,
    /// For those that cannot be changed here, where they are given.
    fixed: BTreeMap<String, String>,
    /// The time zone in force.
    zone: String,
}

fn shown(config: &Config) -> Result<Json<Settings>> {
    let (config, mut values, mut fixed) =
        (config.reload().map_err(Refusal::internal)?, BTreeMap::new(), BTreeMap::new());
    let all = config.all();
    for name in OPEN.into_iter().chain(OF_MODEL).chain(MODEL_KEYS.map(|(_, key)| key)) {
        let value = match all.get(name) {
            None => config.variable(name).map(|_| "set".into()),
            Some(Value::Null) => None,
            Some(value) => Some(value.as_str().map_or_else(|| value.to_string(), Into::into)),
        };
        values.extend(value.map(|value| (name.into(), value)));
        fixed.extend(config.fixed_by(name).map(|origin| (name.into(), origin.to_string())));
    }
    Ok(Json(Settings { values, fixed, zone: SystemClock.zone().iana_name().unwrap_or("UTC").into() }))
}

fn check_unfixed(config: &Config, changes: &[Change]) -> Result<()> {
    match changes.iter().find_map(|(name, _)| Some((name, config.fixed_by(name)?))) {
        Some((name, origin)) => {
            Err(Refusal::new(StatusCode::CONFLICT, format!("`{name}` is set in {origin}, which wins. Change it there")))
        }
        None => Ok(()),
    }
}

fn given(text: Option<String>) -> Option<String> {
    text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// The settings that the room can change.
#[utoipa::path(get, path = "/api/settings", responses((status = OK, body = Settings)))]
async fn get_settings(State(app): State<Shared>) -> Result<Json<Settings>> {
    shown(&app.config)
}

/// Saves settings by name, all or none. An empty text removes one.
///
/// They are `search`, `search_url`, the caps, `timezone`, `BRAVE_API_KEY`, `TAVILY_API_KEY` and `OLLAMA_API_KEY`.
#[utoipa::path(
    patch, path = "/api/settings", request_body = BTreeMap<String, String>, responses((status = OK, body = Settings)),
)]
async fn change_settings(
    State(app): State<Shared>,
    Sent(wanted): Sent<BTreeMap<String, Option<String>>>,
) -> Result<Json<Settings>> {
    let change = |(name, value): (String, _)| match OPEN.into_iter().find(|open| *open == name) {
        Some(name) => Ok((name, given(value))),
        None => Err(Refusal::invalid(format!("`{}` is changed with `pagu config set`", one_line(&name, 64)))),
    };
    let changes = wanted.into_iter().map(change).collect::<Result<Vec<_>>>()?;
    let config = app.settings()?;
    check_unfixed(&config, &changes)?;
    config.save(&changes).map_err(Refusal::invalid)?;
    shown(&config)
}

#[derive(Deserialize, ToSchema)]
struct Wanted {
    #[schema(value_type = String)]
    provider: Provider,
    /// Left out, the provider's default.
    model: Option<String>,
    /// With its `/v1`.
    url: Option<String>,
    /// Left out, the one that is stored for this provider.
    key: Option<String>,
}

/// Tries a model with one small call, and saves it with its key if it answers. A local model is downloaded first.
#[utoipa::path(put, path = "/api/settings/model", request_body = Wanted, responses((status = OK, body = Settings)))]
async fn choose_model(State(app): State<Shared>, Sent(wanted): Sent<Wanted>) -> Result<Json<Settings>> {
    let (config, provider, url) = (app.settings()?, wanted.provider, given(wanted.url));
    // A vendor's own variable is sent only to that vendor.
    let variable = MODEL_KEYS.iter().find(|(of, _)| *of == provider && url.is_none()).map_or(OWN_KEY, |(_, key)| key);
    let mut changes = config.model_changes(provider, given(wanted.model), url).map_err(Refusal::invalid)?;
    let key = given(wanted.key).map(|key| (variable, Some(key)));
    // The old server's key must not go to the new one, nor stand in for a new key.
    let is_stale = key.is_some() || changes.iter().any(|(name, _)| *name == "base_url");
    changes.splice(..0, (is_stale && config.variable(OWN_KEY).is_some()).then_some((OWN_KEY, None)));
    changes.extend(key);
    check_unfixed(&config, &changes)?;
    if provider != Provider::None {
        // No other model may answer for it.
        let alone = [&changes[..], &[("fallback", None), ("chore_model", None)]].concat();
        let tried = config.trying(&alone).map_err(Refusal::invalid)?;
        let models = app.providers.models(&tried).await.map_err(Refusal::invalid)?;
        let messages = [Message::user("Answer with the one word: ready")];
        let request = Request::new("", &messages, if provider == Provider::Local { 4 } else { TEST_TOKENS });
        models.ask(&request, &Charge::owner("test"), &|_| ()).await.map_err(Refusal::invalid)?;
    }
    config.save(&changes).map_err(Refusal::invalid)?;
    shown(&config)
}
