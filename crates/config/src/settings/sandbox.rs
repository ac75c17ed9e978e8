use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SandboxSettings {
    /// How commands are confined.
    pub sandbox: SandboxMode,
    /// More files and folders that tools may read.
    pub sandbox_read: Vec<String>,
    /// More files and folders that tools may read and change.
    pub sandbox_write: Vec<String>,
    /// Names of more variables that commands may see.
    pub sandbox_env: Vec<String>,
    /// Use no Landlock feature newer than this version, to try the sandbox as an older kernel would run it.
    pub sandbox_landlock: Option<u8>,
    /// Paths in a workspace that tools cannot change, because other programs run what they hold.
    pub protected_paths: Vec<String>,
    /// Files in a workspace that tools can neither read nor change.
    pub hidden_paths: Vec<String>,
    /// When set, web tools reach these `host[:port]` and nothing else. Only a listed host may be a private address.
    pub allow_hosts: Vec<String>,
    /// A SearXNG instance, used as the only search source.
    pub search_url: Option<String>,
    /// The search service, when there is no `search_url`.
    pub search: SearchService,
    /// An email address or URL sent to Wikipedia and arXiv, which give known callers a higher rate.
    pub search_contact: Option<String>,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        let protected = [".git/hooks", ".git/config", ".git/commondir", ".claude", ".mcp.json", ".envrc"];
        Self {
            sandbox: SandboxMode::On,
            sandbox_read: Vec::new(),
            sandbox_write: Vec::new(),
            sandbox_env: Vec::new(),
            sandbox_landlock: None,
            protected_paths: protected.map(Into::into).into(),
            hidden_paths: vec![".env".into()],
            allow_hosts: Vec::new(),
            search_url: None,
            search: SearchService::Auto,
            search_contact: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SandboxMode {
    /// The strongest confinement that this machine allows.
    On,
    /// No namespaces, even where they are allowed.
    Basic,
    /// Commands can do whatever their user can.
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SearchService {
    /// The first service whose key is set, else `free`.
    Auto,
    Brave,
    Tavily,
    Ollama,
    /// DuckDuckGo, Wikipedia and arXiv, which need no key.
    Free,
}
