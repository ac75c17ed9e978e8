//! Keeping one server in use through its failures.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rmcp::{
    ServiceError,
    model::{CallToolRequestParams, CallToolResult, Tool},
};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::connect::{Connection, Launch};

const RETRY_EVERY: Duration = Duration::from_secs(60);

pub(super) struct Server {
    pub launch: Launch,
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
    first_try: OnceCell<()>,
    /// As last listed. They stay while the server is down, so that requests to the model do not change.
    tools: Mutex<Option<Arc<[Tool]>>>,
    tried: Mutex<Instant>,
}

impl Server {
    pub fn new(launch: Launch) -> Self {
        let tried = Mutex::new(Instant::now());
        Self { launch, connection: Default::default(), first_try: OnceCell::new(), tools: Mutex::new(None), tried }
    }

    /// Waits only for the first attempt to connect. Later ones run behind the caller's back.
    pub async fn tools(self: &Arc<Self>) -> Arc<[Tool]> {
        let first_try = async || {
            if let Err(why) = self.connection().await {
                tracing::warn!("{why}. Its tools are left out");
            }
        };
        self.first_try.get_or_init(first_try).await;
        let tools = self.tools.lock().clone();
        let mut tried = self.tried.lock();
        if tools.is_none() && tried.elapsed() > RETRY_EVERY {
            *tried = Instant::now();
            let server = self.clone();
            tokio::spawn(async move { drop(server.connection().await) });
        }
        tools.unwrap_or_default()
    }

    async fn connection(&self) -> Result<Arc<Connection>, String> {
        let mut current = self.connection.lock().await;
        if let Some(open) = current.as_ref().filter(|connection| !connection.client.is_transport_closed()) {
            return Ok(open.clone());
        }
        let connected = self.launch.connect().await;
        let (connection, tools) =
            connected.map_err(|why| format!("MCP server `{}` cannot be used: {why}", self.launch.name))?;
        *self.tools.lock() = Some(tools.into());
        Ok(current.insert(Arc::new(connection)).clone())
    }

    /// A call that fails on the way is never sent again, since it may have run.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<CallToolResult, String> {
        let connection = self.connection().await?;
        let arguments = serde_json::from_value(arguments).unwrap_or_default();
        let call = connection.client.call_tool(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        let limit = self.launch.settings.timeout.0;
        match tokio::time::timeout(limit, call).await {
            Ok(Ok(result)) => Ok(result),
            Ok(Err(ServiceError::McpError(refusal))) => Err(refusal.message.into()),
            Ok(Err(error)) => {
                self.connection.lock().await.take_if(|current| Arc::ptr_eq(current, &connection));
                let why = connection.explain(&error).await;
                Err(format!("the call failed, and may or may not have run: {why}"))
            }
            Err(_) => Err(format!(
                "no answer in {limit:?}, which is `mcp_servers.{}.timeout`. The call may still be running",
                self.launch.name
            )),
        }
    }
}
