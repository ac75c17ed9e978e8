use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{Config, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolSettings {
    /// The most characters of one tool's output that a model sees at once, at least 500. The rest is saved for it to
    /// page through. Unless this is set, the view of a document follows the model's window.
    pub tool_output_chars: usize,
    /// The most characters of `AGENTS.md` and its kin that join the system prompt. With 0 they are not read. A crab
    /// takes at most 2,000, and the smallest models 1,000.
    pub project_memory_chars: usize,
    /// Folders of skills beside the usual ones. A relative one starts from pagu's home.
    pub skill_folders: Vec<PathBuf>,
    /// MCP servers, a table for each. They run outside the sandbox.
    pub mcp_servers: BTreeMap<String, McpServer>,
}

impl Default for ToolSettings {
    fn default() -> Self {
        Self {
            tool_output_chars: 12_000,
            project_memory_chars: 32_000,
            skill_folders: Vec::new(),
            mcp_servers: BTreeMap::new(),
        }
    }
}

impl Config {
    /// The owner's folders of skills, weakest first.
    pub fn home_skill_folders(&self) -> Vec<PathBuf> {
        let user = self.variable("HOME").map(|user| Path::new(user.expose()));
        // A relative folder starts from pagu's home, so that a project cannot stand in for it.
        let named = self.tools.skill_folders.iter().map(|folder| match (folder.strip_prefix("~"), user) {
            (Ok(rest), Some(user)) => user.join(rest),
            _ => self.home.path().join(folder),
        });
        let usual = user.map(|user| user.join(".agents/skills")).into_iter().chain([self.home.path().join("skills")]);
        usual.chain(named).collect()
    }
}

/// A program to start (`command`) or an address to call (`url`).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    /// The program to start. `~/` is understood.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its variables. `${NAME}` in a value stands for that variable, here and in `headers`.
    pub env: BTreeMap<String, String>,
    /// Where the program starts, by default in pagu's home.
    pub cwd: Option<PathBuf>,
    /// The address of a server, in place of `command`. Redirects to another origin are not followed.
    pub url: Option<String>,
    /// Headers for each request to `url`.
    pub headers: BTreeMap<String, String>,
    /// The only tools to offer, by the server's own names, at most 1,000. Empty means all.
    pub tools: Vec<String>,
    /// How long it has to start and list its tools, by default `1m`.
    pub start_timeout: Span,
    /// How long a call may take, by default `2m`.
    pub timeout: Span,
}

impl Default for McpServer {
    fn default() -> Self {
        Self {
            command: None,
            args: Vec::new(),
            env: BTreeMap::new(),
            cwd: None,
            url: None,
            headers: BTreeMap::new(),
            tools: Vec::new(),
            start_timeout: Span::seconds(60),
            timeout: Span::seconds(120),
        }
    }
}
