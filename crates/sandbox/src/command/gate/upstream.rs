//! The owner's own proxy, on a network that has one.

use base64::{Engine, prelude::BASE64_STANDARD};
use pagu_config::Config;
use url::Url;

use crate::network::Place;

#[derive(Clone)]
pub(super) struct Upstream {
    plain: Option<Url>,
    secure: Option<Url>,
    /// The domains in `NO_PROXY`.
    direct: Vec<String>,
}

impl Upstream {
    pub fn new(config: &Config) -> Self {
        let variable = |name: &str| Some(config.variable(name).or(config.variable(&name.to_uppercase()))?.expose());
        let proxy = |name: &str| {
            let written = variable(name).or(variable("all_proxy"))?;
            let url = Url::parse(&if written.contains("://") { written.into() } else { format!("http://{written}") });
            url.ok().filter(|url| url.scheme() == "http")
        };
        let direct = variable("no_proxy").unwrap_or_default().split(',').map(str::trim).filter(|it| !it.is_empty());
        let direct = direct.map(|domain| domain.trim_start_matches(['*', '.']).to_lowercase()).collect();
        Self { plain: proxy("http_proxy"), secure: proxy("https_proxy"), direct }
    }

    pub fn url_for(&self, place: &Place, is_tunnel: bool) -> Option<&Url> {
        let host = format!(".{}", place.host);
        let is_direct = self.direct.iter().any(|domain| domain.is_empty() || host.ends_with(&format!(".{domain}")));
        if is_tunnel { &self.secure } else { &self.plain }.as_ref().filter(|_| !is_direct)
    }

    /// The proxy's `host:port`, and the header lines that sign in to it.
    pub fn for_place(&self, place: &Place, is_tunnel: bool) -> Option<(String, String)> {
        let url = self.url_for(place, is_tunnel)?;
        let login = url.password().map(|password| {
            let login = format!("{}:{password}", url.username()).replace('+', "%2B").replace('&', "%26");
            let decoded: String = url::form_urlencoded::parse(login.as_bytes()).map(|(text, _)| text).collect();
            format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(decoded))
        });
        Some((Place::of(url)?.to_string(), login.unwrap_or_default()))
    }
}
