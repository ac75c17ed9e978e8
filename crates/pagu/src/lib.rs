//! pagu's agent as a library: the same loop, tools, sandbox and spending caps as `pagu run`.
//!
//! ```no_run
//! # async fn example() -> Result<(), pagu::Error> {
//! let agent = pagu::agent().await?;
//! let outcome = agent.run("Which file here is the largest?").await;
//! println!("{}", outcome.result);
//! # Ok(()) }
//! ```
//!
//! [`Setup`] chooses another workspace, model or settings. The methods of [`Agent`] add tools, permissions and hooks.
//!
//! # A tool from a function
//!
//! The argument's fields and their doc comments become the schema.
//!
//! ```
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Port {
//!     /// Such as "Oslo"
//!     name: String,
//! }
//!
//! let tide = pagu::tool("tide", "The next high tide at a port.", async |port: Port| match port.name.as_str() {
//!     "Oslo" => Ok("14:05"),
//!     other => Err(format!("no table for {other}")),
//! });
//! assert_eq!(pagu::Tool::spec(&tide).parameters["required"][0], "name");
//! ```
//!
//! # Events and cancellation
//!
//! ```no_run
//! # async fn example(agent: pagu::Agent) {
//! let mut run = agent.start("Tidy the notes");
//! while let Some(event) = run.event().await {
//!     match event {
//!         pagu::Event::Text { text } => print!("{text}"),
//!         pagu::Event::ToolCall { name, .. } if name == "execute" => run.cancel(),
//!         _ => {}
//!     }
//! }
//! println!("{:?}", run.outcome().await.status);
//! # }
//! ```

mod setup;

pub use async_trait::async_trait;
pub use pagu_agent::{
    Agent, AgentError, AgentEvent, CallRecord, Conversation, Event, Outcome, Permission, Quality, RecordError,
    Recorder, Round, Running, Score, Status, Turn,
};
pub use pagu_config::SubAgent;
pub use pagu_llm::Allowance;
pub use pagu_protocol::{Activity, Image, Message, ToolCall, ToolResult, ToolSpec, Usage};
pub use pagu_runtime::Scope;
pub use pagu_sandbox::MemoryWorkspace;
pub use pagu_tools::{FnTool, Output, Role, Target, Tool, scoped_tool, tool};
pub use setup::{Error, Setup, agent};

/// What a model of your own implements.
pub mod model {
    pub use pagu_llm::{Model, ModelError, ModelInfo, OnText, Price, Reply, Request};
    pub use pagu_protocol::{Assistant, Opaque};
}

/// What a workspace of your own implements.
pub mod workspace {
    pub use pagu_sandbox::{DirEntry, Exit, Finished, Kind, Stat, Workspace};
}

#[doc(hidden)]
pub use setup::{providers, shared_vault};
