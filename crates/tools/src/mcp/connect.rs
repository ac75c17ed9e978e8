//! Starting a server, or reaching one over HTTP.

use std::{
    collections::{BTreeMap, HashMap},
    error::Error,
    path::PathBuf,
    process::Stdio,
    sync::LazyLock,
    time::Duration,
};

use pagu_config::{Config, McpServer};
use pagu_protocol::text::one_line;
use regex::{Captures, Regex};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    RoleClient,
    model::{ClientConfig, Implementation, ProtocolVersion, Tool},
    service::{ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::{
        IntoTransport, StreamableHttpClientTransport, TokioChildProcess,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tokio::{io::AsyncReadExt, process::ChildStderr, sync::watch};

const MAX_TOOLS: usize = 1_000;
const LOG_BYTES: usize = 400;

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
    log: Log,
}

impl Connection {
    pub async fn explain(&self, error: &(dyn Error + Sync)) -> String {
        self.log.added_to(causes(error)).await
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
        let mut log = Log::default();
        let start = async {
            let client = match (&self.settings.command, &self.settings.url) {
                (Some(command), None) => greet(self.spawn(command, &mut log)?).await?,
                (None, Some(url)) => greet(self.http(url)?).await?,
                _ => return Err("give it either a `command` or a `url`".into()),
            };
            let tools = client.list_all_tools().await.map_err(|error| causes(&error))?;
            Ok((client, tools))
        };
        let limit = self.settings.start_timeout.0;
        let too_slow = |_| Err(format!("no answer in {limit:?}, which is its `start_timeout`"));
        match tokio::time::timeout(limit, start).await.unwrap_or_else(too_slow) {
            Ok((client, tools)) => Ok((Connection { client, log }, self.chosen(tools))),
            Err(why) => Err(log.added_to(why).await),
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

    fn spawn(&self, program: &str, log: &mut Log) -> Result<TokioChildProcess, String> {
        let from_user = |word: &str| match (word.strip_prefix("~/"), &self.user) {
            (Some(rest), Some(user)) => user.join(rest),
            _ => word.into(),
        };
        let folder =
            self.folder.join(self.settings.cwd.as_ref().map_or("".into(), |cwd| from_user(&cwd.to_string_lossy())));
        let mut command = tokio::process::Command::new(from_user(program));
        command.args(self.settings.args.iter().map(|word| from_user(word)));
        command.current_dir(&folder).env_clear().envs(self.environment.clone()?);
        let (process, stderr) = (TokioChildProcess::builder(command).stderr(Stdio::piped()).spawn())
            .map_err(|error| format!("cannot start `{program}` in {}: {error}", folder.display()))?;
        *log = stderr.map(Log::of).unwrap_or_default();
        Ok(process)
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
        let client = pagu_llm::http_client_builder().redirect(same_origin).build().map_err(|error| causes(&error))?;
        let settings = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
        Ok(StreamableHttpClientTransport::with_client(client, settings))
    }
}

/// Tries the protocol without a handshake first, then the older one.
async fn greet<E: Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
) -> Result<Client, String> {
    let mut pagu = ClientConfig::default();
    pagu.client_info = Implementation::new("pagu", env!("CARGO_PKG_VERSION"));
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    pagu.serve_with_lifecycle(transport, lifecycle).await.map_err(|error| causes(&error))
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
fn causes(error: &dyn Error) -> String {
    let innermost = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    one_line(&innermost.to_string(), 400)
}

/// The end of what a server wrote to standard error, which usually says why it stopped.
#[derive(Default)]
struct Log(Option<watch::Receiver<Vec<u8>>>);

impl Log {
    fn of(mut stderr: ChildStderr) -> Self {
        let (end, log) = watch::channel(Vec::new());
        tokio::spawn(async move {
            let mut buffer = [0; 4_096];
            while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
                end.send_modify(|end| {
                    end.extend(&buffer[..length]);
                    end.drain(..end.len().saturating_sub(LOG_BYTES));
                });
            }
        });
        Self(Some(log))
    }

    async fn added_to(&self, why: String) -> String {
        let Some(mut log) = self.0.clone() else { return why };
        // Its last words may still be in the pipe. The wait ends when that closes.
        let _ = tokio::time::timeout(Duration::from_secs(2), async { while log.changed().await.is_ok() {} }).await;
        match one_line(String::from_utf8_lossy(&log.borrow()).trim_start_matches('\u{FFFD}'), LOG_BYTES) {
            last if last.is_empty() => why,
            last => format!("{why}. It last wrote: {last}"),
        }
    }
}
