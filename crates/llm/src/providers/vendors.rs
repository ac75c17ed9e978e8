//! Each provider's address, key and default model, and the rule on where a key may go.

use std::{sync::Arc, time::Duration};

use pagu_config::{Config, Provider, Secret};
use pagu_protocol::Clock;
use reqwest::Url;

use crate::{ModelError, remote::Endpoint};

const OWN_KEY: &str = "PAGU_API_KEY";
const STALL_TIMEOUT: Duration = Duration::from_secs(300);
/// An ordinary processor can take this long to read a long prompt, and says nothing meanwhile.
const SELF_HOSTED_STALL_TIMEOUT: Duration = Duration::from_secs(900);

pub(super) struct Vendor {
    pub provider: Provider,
    url: &'static str,
    keys: &'static [&'static str],
    /// Variables with which other programs send those keys to some other server.
    detours: &'static [&'static str],
    pub model: &'static str,
}

/// In the order in which their keys are looked for.
pub(super) const VENDORS: [Vendor; 4] = [
    Vendor {
        provider: Provider::OpenAi,
        url: "https://api.openai.com/v1",
        keys: &["OPENAI_API_KEY"],
        detours: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        model: "gpt-6-luna",
    },
    Vendor {
        provider: Provider::Anthropic,
        url: "https://api.anthropic.com/v1",
        keys: &["ANTHROPIC_API_KEY"],
        detours: &["ANTHROPIC_BASE_URL"],
        model: "claude-haiku-5-5",
    },
    Vendor {
        provider: Provider::Gemini,
        url: "https://generativelanguage.googleapis.com/v1beta",
        keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        detours: &["GOOGLE_GEMINI_BASE_URL"],
        model: "gemini-3.5-flash-lite",
    },
    Vendor {
        provider: Provider::OpenRouter,
        url: "https://openrouter.ai/api/v1",
        keys: &["OPENROUTER_API_KEY"],
        detours: &["OPENROUTER_BASE_URL"],
        model: "openai/gpt-6-luna",
    },
];

const OLLAMA_CLOUD: Vendor = Vendor {
    provider: Provider::Ollama,
    url: "https://ollama.com",
    keys: &["OLLAMA_API_KEY"],
    detours: &[],
    model: "",
};

impl Vendor {
    pub fn of(provider: Provider) -> Option<&'static Self> {
        VENDORS.iter().find(|vendor| vendor.provider == provider)
    }

    pub fn key(&self, config: &Config) -> Option<(&'static str, Secret)> {
        let key = self.keys.iter().find_map(|name| Some((*name, config.variable(name)?.clone())));
        key.filter(|_| self.detour(config).is_none())
    }

    /// The variable that shows the key to be another server's.
    fn detour(&self, config: &Config) -> Option<&'static str> {
        let leads_away = |url: &Secret| !Url::parse(url.expose()).is_ok_and(|url| self.owns(&url));
        self.detours.iter().copied().find(|name| config.variable(name).is_some_and(leads_away))
    }

    /// Whether the name is of the same family as the default model's, or like it has a vendor in front.
    pub fn makes(&self, model: &str) -> bool {
        match self.model.contains('/') {
            true => model.contains('/'),
            false => model.split('-').next() == self.model.split('-').next(),
        }
    }

    fn owns(&self, url: &Url) -> bool {
        Url::parse(self.url).is_ok_and(|own| own.origin() == url.origin())
    }
}

/// The provider that the owner named, if only by giving a URL. It alone gets `base_url` and `PAGU_API_KEY`.
pub(super) fn named(config: &Config) -> Option<Provider> {
    config.models.provider.or(config.models.base_url.as_ref().map(|_| Provider::Custom))
}

/// Splits `provider:model`. Text with no provider in front is a model's name, colons and all.
pub(super) fn split(spec: &str) -> (Option<Provider>, Option<&str>) {
    let spec = spec.trim();
    let (first, rest) = spec.split_once(':').unwrap_or((spec, ""));
    match first.parse() {
        Ok(provider) => (Some(provider), Some(rest).filter(|rest| !rest.is_empty())),
        Err(_) => (None, Some(spec).filter(|spec| !spec.is_empty())),
    }
}

/// Every variable that an endpoint can depend on.
pub(super) fn variables(config: &Config) -> Vec<Option<Secret>> {
    let keys = VENDORS.iter().chain([&OLLAMA_CLOUD]).flat_map(|vendor| vendor.keys.iter().chain(vendor.detours));
    keys.chain(&[OWN_KEY, "OLLAMA_HOST"]).map(|name| config.variable(name).cloned()).collect()
}

/// `elsewhere` is a URL for this one purpose, in place of `base_url`.
pub(super) fn endpoint(
    config: &Config,
    provider: Provider,
    elsewhere: Option<&str>,
    clock: Arc<dyn Clock>,
) -> Result<Endpoint, ModelError> {
    let is_named = named(config) == Some(provider);
    let vendor = Vendor::of(provider);
    let usual = match provider {
        Provider::Ollama => Some(ollama_url(config.variable("OLLAMA_HOST").map_or("localhost", Secret::expose))),
        _ => vendor.map(|vendor| vendor.url.into()),
    };
    let main =
        config.models.base_url.clone().filter(|_| is_named).or(usual).map(|url| parse(&url, provider)).transpose()?;
    let url = elsewhere.map(|url| parse(url, provider)).transpose()?.or(main.clone()).ok_or_else(|| {
        ModelError::Unavailable("the custom provider needs a server. Set PAGU_BASE_URL, with its /v1".into())
    })?;

    let is_main = is_named && main.is_some_and(|main| main.origin() == url.origin());
    let own_key = config.variable(OWN_KEY).filter(|_| is_main).map(|key| (OWN_KEY, key.clone()));
    let owner = VENDORS.iter().chain([&OLLAMA_CLOUD]).find(|vendor| vendor.owns(&url));
    let key = own_key.or_else(|| owner?.key(config));
    if let (None, Some(owner)) = (&key, owner) {
        let (name, dotenv) = (owner.keys[0], config.home.path().join(".env"));
        let fix = match owner.detour(config) {
            Some(detour) => format!(
                "{name} is not used, since {detour} gives it to another server. Set {OWN_KEY}, and PAGU_BASE_URL for that server"
            ),
            None => format!("Set {name} in the environment or in {}", dotenv.display()),
        };
        return Err(ModelError::Unavailable(format!("the {provider} provider needs a key. {fix}")));
    }
    let usual_stall = if url.scheme() == "http" { SELF_HOSTED_STALL_TIMEOUT } else { STALL_TIMEOUT };
    let stall_timeout = config.models.stall_timeout.map(|span| span.0).filter(|limit| !limit.is_zero());
    Ok(Endpoint::new(provider, url, key, stall_timeout.unwrap_or(usual_stall), clock))
}

/// Takes a URL as people paste it: with a last slash, or with the whole route.
fn parse(text: &str, provider: Provider) -> Result<Url, ModelError> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| {
        let example = "such as http://localhost:8080/v1";
        ModelError::Unavailable(format!("the {provider} provider's address is not an http or https URL, {example}"))
    })?;
    let routes: &[_] = match provider {
        Provider::Ollama => &["/api/chat", "/api", "/v1"],
        _ => &["/chat/completions", "/responses", "/messages"],
    };
    let path = url.path().trim_end_matches('/');
    let path = routes.iter().find_map(|route| path.strip_suffix(route)).unwrap_or(path).to_owned();
    url.set_path(&path);
    Ok(url)
}

/// `OLLAMA_HOST` may be a URL, `host:port`, a host or `:port`.
fn ollama_url(host: &str) -> String {
    match host.rsplit_once(':') {
        _ if host.contains("://") => host.into(),
        Some(("", port)) => format!("http://localhost:{port}"),
        Some((_, port)) if !port.ends_with(']') => format!("http://{host}"),
        _ => format!("http://{host}:11434"),
    }
}
