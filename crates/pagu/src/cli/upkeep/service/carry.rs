//! A service does not see the shell's variables. Saving them keeps the owner's model and caps the same in it.

use anyhow::{Context, Result, ensure};
use pagu_config::{Config, SetBy, Sources, write_atomically};

use crate::cli::wiring;

/// The secrets that pagu reads.
const KEYS: [&str; 12] = [
    "PAGU_API_KEY",
    "PAGU_TOKEN",
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "OPENROUTER_API_KEY",
    "OLLAMA_API_KEY",
    "BRAVE_API_KEY",
    "TAVILY_API_KEY",
    "OPENALEX_API_KEY",
    "HF_TOKEN",
];

pub async fn settings_and_keys(sources: Sources, with_keys: bool) -> Result<()> {
    let shell = crate::cli::load(Sources { project: None, ..sources })?;
    let home = &shell.home;
    let environment = [("PAGU_HOME".into(), home.path().to_string_lossy().into())].into();
    let service = Config::load(Sources { environment, ..Sources::default() })?;
    let (theirs, dotenv) = (service.all(), home.path().join(".env"));

    let mut saved = Vec::new();
    for (key, value) in shell.all().into_iter().filter(|(key, value)| theirs[key] != *value) {
        if *service.origin(&key) == SetBy::File(dotenv.clone()) {
            tracing::warn!("the service takes `{key}` from {}, not from this shell. Change it there", dotenv.display());
        } else {
            home.save(&key, Some(&value.as_str().map_or_else(|| value.to_string(), Into::into)))?;
            saved.push(key);
        }
    }
    // Without its key, the service would otherwise turn to another provider.
    if shell.models.provider.is_none()
        && let Ok(choice) = wiring::providers(&shell)?.choice(&shell).await
    {
        home.save("provider", Some(&choice.provider.to_string()))?;
        saved.push("provider".into());
    }
    if !saved.is_empty() {
        eprintln!("Saved in {}, for the service to find: {}.", home.config().display(), saved.join(", "));
    }

    let differs =
        |name: &'static str| Some((name, shell.variable(name).filter(|key| service.variable(name) != Some(key))?));
    let keys: Vec<_> = KEYS.into_iter().filter_map(differs).collect();
    let names = Vec::from_iter(keys.iter().map(|(name, _)| *name)).join(", ");
    if keys.is_empty() {
        return Ok(());
    }
    if !with_keys {
        let fix = format!("`pagu service install --with-keys` copies them to {}", dotenv.display());
        tracing::warn!("the service will not see these variables of this shell: {names}. {fix}");
        return Ok(());
    }
    let mut file = pagu_protocol::text::decode(&pagu_config::read_file(&dotenv).unwrap_or_default());
    for (name, key) in keys {
        ensure!(!key.expose().contains('\''), "{name} holds a quote. Put it in {} by hand", dotenv.display());
        file = format!("{}\n{name}='{}'\n", file.trim_end(), key.expose());
    }
    write_atomically(&dotenv, file.trim_start().as_bytes())
        .with_context(|| format!("cannot write {}; check its permissions", dotenv.display()))?;
    eprintln!("Saved in {}: {names}.", dotenv.display());
    Ok(())
}
