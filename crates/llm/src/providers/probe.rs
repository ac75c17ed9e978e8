//! Asking a self-hosted server which models it has and what they can do.

use serde_json::{Value, json};

use crate::{ModelError, remote::Endpoint};

/// Models below this many parameters do not call tools reliably on their own.
const SMALL: f64 = 3.9e9;
/// Ollama's memory grows with the window, so it gets less than most models could take.
const OLLAMA_WINDOW: u32 = 16_384;
const MOST_CANDIDATES: usize = 8;

/// `None` where the server does not say.
#[derive(Default)]
pub(super) struct Abilities {
    pub context_window: Option<u32>,
    pub parameters: Option<f64>,
    pub tools: Option<bool>,
    pub vision: Option<bool>,
    pub thinking: bool,
    /// The server can hold a reply to a JSON Schema.
    pub constrains: bool,
    /// The server only passes calls on to a paid one.
    pub relayed: bool,
}

impl Abilities {
    pub fn is_small(&self, model: &str) -> bool {
        self.parameters.or_else(|| parameters_in(model)).is_some_and(|parameters| parameters < SMALL)
    }
}

/// The size in a name such as `qwen3:1.7b` or `SmolLM2-360M-Instruct`. In `-1m` the million is of tokens.
fn parameters_in(name: &str) -> Option<f64> {
    let size = |word: &str| match (word.strip_suffix('b'), word.strip_suffix('m')) {
        (Some(billions), _) => Some(billions.parse::<f64>().ok()? * 1e9),
        (_, millions) => Some(millions?.parse::<f64>().ok().filter(|millions| *millions >= 50.0)? * 1e6),
    };
    name.to_lowercase().trim_end_matches(".gguf").split([':', '-', '_', '/', ' ']).find_map(size)
}

pub(super) async fn ollama(endpoint: &Endpoint, model: &str) -> Result<Abilities, ModelError> {
    let shown = match endpoint.probe("api/show", Some(json!({"model": model}))).await {
        Ok(shown) => shown,
        Err(ModelError::Refused(why)) if why.contains(&format!("'{model}' not found")) => {
            return Err(ModelError::Unavailable(format!("Ollama has no model {model}. Run `ollama pull {model}`")));
        }
        // A server that cannot describe a model may still run it.
        Err(ModelError::Refused(_)) => Value::Null,
        Err(error) => return Err(error),
    };
    let can = |what: &str| Some(shown["capabilities"].as_array()?.contains(&what.into()));
    let facts = &shown["model_info"];
    let window = number(&facts[format!("{}.context_length", facts["general.architecture"].as_str().unwrap_or(""))]);
    let relayed = shown["remote_host"].is_string() || is_cloud(model) || endpoint.url.host_str() == Some("ollama.com");
    Ok(Abilities {
        context_window: if relayed { window } else { Some(window.unwrap_or(u32::MAX).min(OLLAMA_WINDOW)) },
        parameters: facts["general.parameter_count"].as_f64().filter(|count| *count > 0.0),
        tools: can("tools"),
        vision: can("vision"),
        thinking: can("thinking") == Some(true),
        constrains: !relayed && !shown.is_null(),
        relayed,
    })
}

/// The most recently pulled model that runs here and calls tools, else any that runs here and chats.
pub(super) async fn ollama_default(endpoint: &Endpoint) -> Result<String, ModelError> {
    let tags = endpoint.probe("api/tags", None).await?;
    let names = tags["models"].as_array().into_iter().flatten().filter_map(|model| model["name"].as_str());
    let names: Vec<_> = names.filter(|name| !is_cloud(name)).take(MOST_CANDIDATES).collect();
    let mut second_best = None;
    for name in names {
        let shown = endpoint.probe("api/show", Some(json!({"model": name}))).await.unwrap_or_default();
        let can = |what: &str| shown["capabilities"].as_array().is_some_and(|all| all.contains(&what.into()));
        if shown["remote_host"].is_string() || can("embedding") {
            continue;
        }
        if can("tools") {
            return Ok(name.into());
        }
        second_best.get_or_insert(name);
    }
    let none = || ModelError::Unavailable("Ollama has no chat model. Run `ollama pull qwen3:4b-instruct`".into());
    second_best.map(Into::into).ok_or_else(none)
}

fn is_cloud(model: &str) -> bool {
    model.ends_with("-cloud") || model.ends_with(":cloud")
}

pub(super) async fn custom_default(endpoint: &Endpoint) -> Result<String, ModelError> {
    let listed = match endpoint.probe("models", None).await {
        Err(error @ ModelError::Unavailable(_)) => return Err(error),
        listed => listed.unwrap_or_default(),
    };
    let names = listed["data"].as_array().into_iter().flatten().filter_map(|model| model["id"].as_str());
    match names.filter(|name| !name.contains("embed")).take(MOST_CANDIDATES).collect::<Vec<_>>()[..] {
        [only] => Ok(only.into()),
        [] => Err(ModelError::Unavailable(format!("{} names no model. Set PAGU_MODEL", endpoint.address()))),
        ref several => Err(ModelError::Unavailable(format!(
            "{} has several models, such as {}. Set PAGU_MODEL to one",
            endpoint.address(),
            several.join(", ")
        ))),
    }
}

/// Fails only if the server is not there or not ready, since many list no models.
pub(super) async fn custom(endpoint: &Endpoint, model: &str) -> Result<Abilities, ModelError> {
    let listed = match endpoint.probe("models", None).await {
        Err(ModelError::Refused(_)) => Value::Null,
        listed => listed?,
    };
    let all = listed["data"].as_array().map_or(&[][..], Vec::as_slice);
    let only = all.first().filter(|first| all.len() == 1 && first["owned_by"] == "llamacpp");
    let Some(entry) = all.iter().find(|entry| entry["id"] == model).or(only) else { return Ok(Abilities::default()) };
    if entry["owned_by"] != "llamacpp" {
        let context_window = number(&entry["max_model_len"]).or(number(&entry["context_length"]));
        return Ok(Abilities { context_window, ..Abilities::default() });
    }
    let props = endpoint.probe("../props", None).await.unwrap_or_default();
    Ok(Abilities {
        context_window: number(&props["default_generation_settings"]["n_ctx"]),
        parameters: entry["meta"]["n_params"].as_f64(),
        tools: props["chat_template_caps"]["supports_tool_calls"].as_bool(),
        vision: props["modalities"]["vision"].as_bool(),
        constrains: true,
        ..Abilities::default()
    })
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok().filter(|number| *number > 0)
}
