//! The tools of the owner's MCP servers.

mod connect;
mod process;
mod server;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use futures_util::future::join_all;
use pagu_config::Config;
use pagu_protocol::{Image, ToolSpec, text::clip};
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::{connect::Launch, server::Server};
use crate::{Output, Tool, long_output::digest};

/// The longest name that every provider accepts.
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 2_000;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// A server that no toolbox has asked for in this long has probably left the settings.
const UNWANTED_AFTER: Duration = Duration::from_secs(3_600);

/// Every server of this process, with when it was last asked for.
static SERVERS: Mutex<Vec<(Arc<Server>, Instant)>> = Mutex::new(Vec::new());

pub(crate) async fn tools_by_server(config: &Config) -> Vec<Vec<Arc<dyn Tool>>> {
    let servers =
        config.tools.mcp_servers.iter().map(|(name, settings)| shared_server(Launch::new(name, settings, config)));
    let servers: Vec<_> = servers.collect();
    SERVERS.lock().retain(|(_, asked)| asked.elapsed() < UNWANTED_AFTER);
    let tools_of = async |server: Arc<Server>| {
        let offered = server.tools().await;
        offered.iter().map(|tool| Arc::new(RemoteTool::new(&server, tool)) as Arc<dyn Tool>).collect()
    };
    join_all(servers.into_iter().map(tools_of)).await
}

fn shared_server(launch: Launch) -> Arc<Server> {
    let mut servers = SERVERS.lock();
    let known = servers.iter().position(|(server, _)| server.launch == launch);
    let server = known.map_or_else(|| Arc::new(Server::new(launch)), |at| servers.swap_remove(at).0);
    servers.push((server.clone(), Instant::now()));
    server
}

struct RemoteTool {
    spec: ToolSpec,
    remote_name: String,
    server: Arc<Server>,
}

impl RemoteTool {
    fn new(server: &Arc<Server>, tool: &rmcp::model::Tool) -> Self {
        let mut parameters = (*tool.input_schema).clone();
        parameters.retain(|key, _| key != "$schema" && key != "title");
        let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or(&tool.name);
        let spec = ToolSpec {
            name: portable_name(&format!("mcp__{}__{}", server.launch.name, tool.name)),
            description: clip(description.trim(), MAX_DESCRIPTION_CHARS).into(),
            parameters: Arc::new(pagu_llm::portable_parameters(&parameters.into())),
        };
        Self { spec, remote_name: tool.name.to_string(), server: server.clone() }
    }
}

/// A name that had to change ends in a digest of the original, so that two never become one.
fn portable_name(name: &str) -> String {
    let mut portable = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if portable != name || portable.len() > MAX_NAME_CHARS {
        portable.truncate(MAX_NAME_CHARS - 7);
        portable += &format!("_{}", &digest(name.as_bytes())[..6]);
    }
    portable
}

#[async_trait]
impl Tool for RemoteTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    /// A server may claim so, but nothing holds it to its word.
    fn read_only(&self) -> bool {
        false
    }

    async fn call(&self, arguments: Value) -> Output {
        let output = self.server.call(&self.remote_name, arguments).await.map(|result| output(&json!(result)));
        Output::from(output).outside(format!("MCP server {}", self.server.launch.name))
    }

    fn time_limit(&self) -> Option<Duration> {
        None
    }
}

fn output(result: &Value) -> Output {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for block in result["content"].as_array().into_iter().flatten() {
        let block = block.get("resource").unwrap_or(block);
        let field = |key: &str| block[key].as_str();
        match (field("text"), field("data").or(field("blob")), field("mimeType").unwrap_or("a file")) {
            (Some(text), ..) => texts.push(text.into()),
            (_, Some(base64), kind) if IMAGE_TYPES.contains(&kind) => {
                texts.push(format!("[an image, {kind}]"));
                images.push(Image { media_type: kind.into(), base64: base64.into() });
            }
            (_, Some(_), kind) => texts.push(format!("[{kind}, which cannot be shown]")),
            _ => texts.push(format!("[a link to {}]", field("uri").unwrap_or("a resource"))),
        }
    }
    if let Some(structured) = result.get("structuredContent").filter(|_| texts.is_empty()) {
        texts.push(structured.to_string());
    }
    Output { ok: result["isError"] != true, images, ..Output::ok(texts.join("\n")) }
}
