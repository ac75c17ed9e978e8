use serde::{Deserialize, Serialize};

use crate::{Limit, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SandboxSettings {
    /// How commands are confined: `on`, `basic` (no namespaces) or `off`, which lets them do all that the owner can.
    /// File tools stay confined.
    pub sandbox: SandboxMode,
    /// More files and folders that tools may read, starting with `/` or `~/`. It never opens pagu's home.
    pub sandbox_read: Vec<String>,
    /// More files and folders that tools may read and change.
    pub sandbox_write: Vec<String>,
    /// Names of more variables that commands may see.
    pub sandbox_env: Vec<String>,
    /// Use no Landlock feature newer than this version, to try the sandbox as an older kernel would run it.
    pub sandbox_landlock: Option<u8>,
    /// Paths in a workspace that change only after the owner's yes, because other programs run what they hold.
    pub protected_paths: Vec<String>,
    /// Files in a workspace that tools can neither read nor change, unless git tracks them. An entry is the end of a
    /// path, in any letter case. A name may have one `*`, and `!` starts an exception.
    pub hidden_paths: Vec<String>,
    /// Where commands may connect: `listed` (the registries and `trusted_hosts`), `log` (also any public host, which is
    /// named in the result) or `off`.
    pub command_network: CommandNetwork,
    /// `host[:port]` that commands may reach beside the registries, and that a crab may fetch from unasked.
    pub trusted_hosts: Vec<String>,
    /// The most memory of one command, in MiB, or `off`.
    pub command_memory_mb: Limit<u64>,
    /// The most processes and threads of one command, or `off`.
    pub command_processes: Limit<u64>,
    /// The largest file that a command may write, in MiB, or `off`.
    pub command_file_mb: Limit<u64>,
    /// The most that a crab's box may hold, and that one command may add to a project, in MiB, or `off`.
    pub box_mb: Limit<u64>,
    /// How long a crab's request waits for its owner before the answer is no.
    pub approval_timeout: Span,
    /// When set, web tools reach these `host[:port]` and nothing else, so list the search service too. Only a listed
    /// host may be a private address. No port means every port; a subdomain needs its own entry.
    pub allow_hosts: Vec<String>,
    /// The Chromium or Chrome that runs a page's scripts and prints PDFs, or `off`. Unset, it is the first on `PATH` or
    /// in `/Applications`.
    pub browser: Option<String>,
    /// A SearXNG instance, used as the only search source. It must have `json` in `search.formats`.
    pub search_url: Option<String>,
    /// The search service, when there is no `search_url`: `brave`, `tavily`, `ollama`, `free` (no key is used) or
    /// `auto` (the first whose key is set).
    pub search: SearchService,
    /// What one search costs at the service with a key. Unset, it is $0.005 at Brave and $0.008 at Tavily.
    pub search_usd: Option<f64>,
    /// An email address or URL sent to Wikipedia, arXiv, OpenAlex and PubMed, which give known callers a higher rate.
    pub search_contact: Option<String>,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        #[rustfmt::skip]
        let protected = [
            ".git/hooks", ".git/config", ".git/commondir", ".claude", ".mcp.json", ".envrc", ".vscode", ".cursor", ".husky",
            ".githooks", ".pre-commit-config.yaml",
        ];
        #[rustfmt::skip]
        let hidden = [
            ".env", ".env.*", "*.pem", "*.key", "*.p12", "*.pfx", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".netrc",
            ".pypirc", ".git-credentials", "!.env*.example", "!.env*.sample", "!.env*.template", "!.env*.dist",
        ];
        Self {
            sandbox: SandboxMode::On,
            sandbox_read: Vec::new(),
            sandbox_write: Vec::new(),
            sandbox_env: Vec::new(),
            sandbox_landlock: None,
            protected_paths: protected.map(Into::into).into(),
            hidden_paths: hidden.map(Into::into).into(),
            command_network: CommandNetwork::Listed,
            trusted_hosts: Vec::new(),
            command_memory_mb: Limit::At(4096),
            command_processes: Limit::At(2048),
            command_file_mb: Limit::At(4096),
            box_mb: Limit::At(10_240),
            approval_timeout: Span::days(1),
            allow_hosts: Vec::new(),
            browser: None,
            search_url: None,
            search: SearchService::Auto,
            search_usd: None,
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
pub enum CommandNetwork {
    /// To the package registries and `trusted_hosts`.
    Listed,
    /// Also to any public host, which is logged.
    Log,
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
    /// The sources that need no key.
    Free,
}
