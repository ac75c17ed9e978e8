//! Starting a server, or reaching one over HTTP.

use std::{
    collections::{BTreeMap, HashMap},
    error::Error,
    path::PathBuf,
    sync::LazyLock,
};

use pagu_config::{Config, McpServer};
use pagu_protocol::text::one_line;
use regex::{Captures, Regex};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    RoleClient,
    model::{ClientConfig, ErrorCode, Implementation, ProtocolVersion, Tool},
    service::{
        ClientInitializeError::{self, JsonRpcError},
        ClientLifecycleMode, ClientServiceExt, RunningService,
    },
    transport::{
        StreamableHttpClientTransport, TokioChildProcess,
        streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};

use super::process::Process;

const MAX_TOOLS: usize = 1_000;

/// All that a server inherits. Keys reach it only through its own `env`.
const INHERITED: [&str; 18] = [
    "HOME",
    "LANG",
    "LC_ALL",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TMPDIR",
    "TZ",
    "USER",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
];

type Client = RunningService<RoleClient, ClientConfig>;
type Variables = BTreeMap<String, String>;

/// Everything that decides how a server starts. Equal launches share one server.
#[derive(PartialEq)]
pub(super) struct Launch {
    pub name: String,
    pub settings: McpServer,
    /// Never the project: `npx` or `python -m` would load the project's code from there, outside the sandbox.
    folder: PathBuf,
    user: Option<PathBuf>,
    environment: Result<Variables, String>,
    headers: Result<Variables, String>,
}

pub(super) struct Connection {
    pub client: Client,
    process: Process,
}

impl Connection {
    pub async fn explain(&self, error: &(dyn Error + Sync + 'static)) -> String {
        self.process.with_last_words(cause(error)).await
    }
}

impl Launch {
    pub fn new(name: &str, settings: &McpServer, config: &Config) -> Self {
        let inherited =
            INHERITED.iter().filter_map(|name| Some((name.to_string(), config.variable(name)?.expose().into())));
        Self {
            name: name.into(),
            settings: settings.clone(),
            folder: config.home.path().into(),
            user: config.variable("HOME").map(|user| user.expose().into()),
            environment: filled_in(&settings.env, config).map(|own| inherited.chain(own).collect()),
            headers: filled_in(&settings.headers, config),
        }
    }

    pub async fn connect(&self) -> Result<(Connection, Vec<Tool>), String> {
        let mut process = Process::default();
        let start = async {
            let modern = || vec![ProtocolVersion::LATEST];
            let either = ClientLifecycleMode::Auto { preferred_versions: modern(), legacy_version: None };
            let client = match self.greet(either, &mut process).await? {
                // A server that is slow to start finds both greetings waiting. It takes the first and refuses the second.
                Err(JsonRpcError(refusal)) if refusal.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION => {
                    self.greet(ClientLifecycleMode::Discover { preferred_versions: modern() }, &mut process).await?
                }
                // Some old servers die of a request that they do not know.
                Err(_) => self.greet(ClientLifecycleMode::Initialize, &mut process).await?,
                client => client,
            };
            let client = client.map_err(|error| cause(&error))?;
            let tools = client.list_all_tools().await.map_err(|error| cause(&error))?;
            Ok((client, tools))
        };
        let limit = self.settings.start_timeout.0;
        let too_slow = |_| Err(format!("no answer in {limit:?}, which is its `start_timeout`"));
        match tokio::time::timeout(limit, start).await.unwrap_or_else(too_slow) {
            Ok((client, tools)) => Ok((Connection { client, process }, self.chosen(tools))),
            Err(why) => Err(process.with_last_words(why).await),
        }
    }

    /// The outer error is in the settings, so no other greeting would help.
    async fn greet(
        &self,
        how: ClientLifecycleMode,
        process: &mut Process,
    ) -> Result<Result<Client, ClientInitializeError>, String> {
        let mut pagu = ClientConfig::default();
        pagu.client_info = Implementation::new("pagu", env!("CARGO_PKG_VERSION"));
        pagu.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        match (&self.settings.command, &self.settings.url) {
            (Some(command), None) => Ok(pagu.serve_with_lifecycle(self.spawn(command, process)?, how).await),
            (None, Some(url)) => Ok(pagu.serve_with_lifecycle(self.http(url)?, how).await),
            _ => Err("give it either a `command` or a `url`".into()),
        }
    }

    fn chosen(&self, mut tools: Vec<Tool>) -> Vec<Tool> {
        let wanted = &self.settings.tools;
        for missing in wanted.iter().filter(|name| !tools.iter().any(|tool| tool.name == **name)) {
            tracing::warn!("MCP server `{}` has no tool `{missing}`, which its `tools` setting names", self.name);
        }
        tools.retain(|tool| wanted.is_empty() || wanted.iter().any(|name| tool.name == *name));
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        if tools.len() > MAX_TOOLS {
            tracing::warn!("MCP server `{}` has over {MAX_TOOLS} tools. Choose among them with `tools`", self.name);
            tools.truncate(MAX_TOOLS);
        }
        tools
    }

    fn spawn(&self, program: &str, process: &mut Process) -> Result<TokioChildProcess, String> {
        let from_user = |word: &str| match (word.strip_prefix("~/"), &self.user) {
            (Some(rest), Some(user)) => user.join(rest),
            _ => word.into(),
        };
        let folder =
            self.folder.join(self.settings.cwd.as_ref().map_or("".into(), |cwd| from_user(&cwd.to_string_lossy())));
        let mut command = tokio::process::Command::new(from_user(program));
        command.args(self.settings.args.iter().map(|word| from_user(word)));
        command.current_dir(&folder).env_clear().envs(self.environment.clone()?);
        let transport;
        (*process, transport) = Process::start(command)
            .map_err(|error| format!("cannot start `{program}` in {}: {error}", folder.display()))?;
        Ok(transport)
    }

    fn http(&self, url: &str) -> Result<StreamableHttpClientTransport<reqwest::Client>, String> {
        let header = |(name, value): (String, String)| {
            let parsed = name.parse::<HeaderName>().ok().zip(value.parse::<HeaderValue>().ok());
            parsed.ok_or(format!("its header `{name}` is not valid in HTTP"))
        };
        let headers = self.headers.clone()?.into_iter().map(header).collect::<Result<HashMap<_, _>, _>>()?;
        // Its headers are for this address alone.
        let same_origin = reqwest::redirect::Policy::custom(|next| match next.previous() {
            [first, rest @ ..] if rest.len() < 5 && first.origin() == next.url().origin() => next.follow(),
            _ => next.stop(),
        });
        let client = pagu_llm::http_client_builder().redirect(same_origin).build().map_err(|error| cause(&error))?;
        let settings = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
        Ok(StreamableHttpClientTransport::with_client(client, settings))
    }
}

fn filled_in(values: &Variables, config: &Config) -> Result<Variables, String> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{(\w+)\}").expect("a valid pattern"));
    let mut unset = None;
    let mut look_up = |found: &Captures| match config.variable(&found[1]) {
        Some(value) => value.expose().to_owned(),
        None => unset.insert(found[1].to_owned()).clone(),
    };
    let filled =
        values.iter().map(|(key, value)| (key.clone(), VARIABLE.replace_all(value, &mut look_up).into())).collect();
    unset.map_or(Ok(filled), |name| Err(format!("{name} is not set. Export it, or put it in the .env of pagu's home")))
}

/// The innermost cause, since the outer ones name the types of the library.
fn cause(error: &(dyn Error + 'static)) -> String {
    let inner = match (error.downcast_ref(), error.downcast_ref::<StreamableHttpError<reqwest::Error>>()) {
        (Some(ClientInitializeError::ConnectionClosed(_)), _) => return "it stopped without answering".into(),
        (Some(ClientInitializeError::TransportError { error, .. }), _) => Some(error as &dyn Error),
        (_, Some(StreamableHttpError::Client(error))) => Some(error as &dyn Error),
        _ => error.source(),
    };
    inner.map_or_else(|| one_line(&error.to_string(), 400), cause)
}
