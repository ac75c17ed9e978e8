use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SandboxSettings {
    /// When set, web tools reach these `host[:port]` and nothing else. Only a listed host may be a private address.
    pub allow_hosts: Vec<String>,
    /// A SearXNG instance, used as the only search source.
    pub search_url: Option<String>,
}
