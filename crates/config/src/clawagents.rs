//! ClawAgents' variables, read as pagu's settings. None of them is a URL or a permission.

use serde_json::Value;

use crate::layer::Layer;

const SETTINGS: [(&str, &str); 8] = [
    ("MAX_ITERATIONS", "max_rounds"),
    ("MAX_TOKENS", "max_output_tokens"),
    ("TEMPERATURE", "temperature"),
    ("CONTEXT_WINDOW", "context_window"),
    ("CLAW_TRAJECTORY", "trajectories"),
    ("CLAW_RETHINK", "rethink"),
    ("CLAW_PREVIEW_CHARS", "preview_chars"),
    ("CLAW_RESPONSE_CHARS", "response_chars"),
];

/// `(provider, its key, its model)`, in order of preference.
const PROVIDERS: [(&str, &str, &str); 2] =
    [("openai", "OPENAI_API_KEY", "OPENAI_MODEL"), ("gemini", "GEMINI_API_KEY", "GEMINI_MODEL")];

pub(crate) fn reads(name: &str) -> bool {
    name == "PROVIDER"
        || SETTINGS.iter().any(|(variable, _)| *variable == name)
        || PROVIDERS.iter().any(|(.., model)| *model == name)
}

/// Each variable counts in the layer where it stands, below pagu's own name for it there.
pub(crate) fn translate(layers: &mut [Layer]) {
    let model = choose_provider(layers).map(|variable| (variable, "model"));
    for layer in layers {
        for (variable, key) in SETTINGS.into_iter().chain(model) {
            let value = layer.variables.get(variable).filter(|_| !layer.values.contains_key(key));
            // Names this common may be meant for another program, so a bad value must not stop pagu.
            if let Some(Err(error)) = value.cloned().map(|value| layer.set(key, variable, value.expose().into())) {
                layer.warnings.push(format!("{error}. It is ignored"));
            }
        }
    }
}

/// Returns the variable that names the model. A provider or a server that the owner chose is never overruled.
fn choose_provider(layers: &mut [Layer]) -> Option<&'static str> {
    let setting = |key: &str| layers.iter().rev().find_map(|layer| layer.values.get(key));
    let holder = |name: &str| layers.iter().rposition(|layer| layer.variables.contains_key(name));
    let named = |name: &str| PROVIDERS.into_iter().find(|(provider, ..)| provider.eq_ignore_ascii_case(name));
    if setting("provider").or(setting("base_url")).is_some() {
        return setting("provider").and_then(Value::as_str).and_then(named).map(|(.., model)| model);
    }
    let asked = holder("PROVIDER").and_then(|at| Some((at, named(layers[at].variables["PROVIDER"].expose())?)));
    let (at, (provider, _, model)) = asked.or_else(|| {
        let keyed = PROVIDERS.into_iter().find(|(_, key, _)| holder(key).is_some())?;
        Some((holder(keyed.2)?, keyed))
    })?;
    layers[at].values.insert("provider".into(), provider.into());
    Some(model)
}
