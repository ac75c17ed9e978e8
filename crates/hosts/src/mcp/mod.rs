//! The vault and the crabs as an MCP server.

mod crabs;
mod memory;
mod reports;
mod research;

use std::sync::Arc;

use pagu_config::Config;
use pagu_protocol::Origin;
use pagu_runtime::{Place, Runtime, Scope};
use pagu_sandbox::MemoryWorkspace;
use pagu_store::Db;
use pagu_tools::{FnTool, Output, Role, Tool as _, Toolbox};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
    },
    service::{RequestContext, ServerInitializeError},
};
use serde_json::Value;

use crate::{Caller, Result, SharedVault, show};

const OUTPUT_CHARS: usize = 24_000;

pub struct Server {
    pub shared: SharedVault,
    /// With an empty `host`, the client's own name is taken.
    pub caller: Caller,
    pub providers: Arc<pagu_llm::Providers>,
}

/// What every tool works with.
#[derive(Clone)]
struct Client {
    shared: SharedVault,
    caller: Caller,
}

impl Server {
    /// Only those that the caller may use.
    pub fn tools(&self) -> Vec<Tool> {
        let describe = |tool: &FnTool| {
            let (spec, read_only) = (tool.spec().clone(), tool.read_only());
            let hints = ToolAnnotations::new().read_only(read_only).destructive(tool.role() == Role::Erasure);
            let schema = spec.parameters.as_object().cloned().unwrap_or_default();
            let hints = hints.open_world(tool.role() == Role::Delegation);
            Tool::new(spec.name, spec.description, schema).with_annotations(hints)
        };
        self.offered(None).iter().map(describe).collect()
    }

    /// Whether it worked, and its text as a model should see it.
    pub async fn call(&self, client: Option<String>, name: &str, arguments: Value) -> (bool, String) {
        let mut toolbox = Toolbox::default();
        for tool in self.offered(client.clone()) {
            toolbox.add(tool);
        }
        let Output { ok, text, source, .. } = match self.scope(client) {
            Ok(scope) => toolbox.limit_output(OUTPUT_CHARS).call(&scope, name, arguments).await,
            Err(error) => Output::error(error.to_string()),
        };
        (ok, source.map_or(text.clone(), |source| show::framed(&source, &text)))
    }

    /// A client has no files here and keeps no history. Whatever it does, it does in its own name.
    fn scope(&self, client: Option<String>) -> Result<Scope> {
        let (SharedVault { config, clock, .. }, place) =
            (&self.shared, Place::Given(Arc::new(MemoryWorkspace::default())));
        let runtime = Runtime::open(Arc::new(Config::clone(config)), Db::in_memory()?, clock.clone(), place)?;
        Ok(runtime.scope("mcp", &Origin::Agent(self.host(client)))?)
    }

    fn host(&self, client: Option<String>) -> String {
        Some(self.caller.host.clone()).filter(|host| !host.is_empty()).or(client).unwrap_or("mcp".into())
    }

    fn offered(&self, client: Option<String>) -> Vec<FnTool> {
        let host = self.host(client);
        let client = Client { shared: self.shared.clone(), caller: Caller { host, ..self.caller.clone() } };
        let tools = memory::tools(&client, self.providers.clone()).into_iter().chain([
            crabs::say(client.clone()),
            research::tool(self.providers.clone()),
            reports::verify(client.clone(), self.providers.clone()),
        ]);
        tools.filter(|tool| self.caller.may_write || tool.read_only()).collect()
    }

    /// Serves on standard input and output until the client leaves.
    pub async fn run(self) -> Result<()> {
        match self.serve(rmcp::transport::stdio()).await {
            Ok(running) => Ok(running.waiting().await.map(drop).map_err(std::io::Error::other)?),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(std::io::Error::other(error).into()),
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("pagu", env!("CARGO_PKG_VERSION")))
            .with_instructions(include_str!("../../prompts/mcp.md").trim())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let client = context.client_info().map(|client| pagu_protocol::text::one_line(&client.name, 60));
        let (ok, text) = self.call(client, &request.name, request.arguments.unwrap_or_default().into()).await;
        let content = vec![ContentBlock::text(text)];
        Ok(if ok { CallToolResult::success(content) } else { CallToolResult::error(content) }.into())
    }
}
