//! A model of your own in a workspace in memory, with no key and no network: `cargo run --example offline`

use std::sync::Arc;

use pagu::{
    MemoryWorkspace, Message, Setup, ToolCall,
    model::{Model, ModelError, ModelInfo, OnText, Price, Reply, Request},
};
use serde_json::json;

/// Makes one edit, then reports what the tool said. A real one would call its server here.
struct Editor;

#[pagu::async_trait]
impl Model for Editor {
    fn info(&self) -> ModelInfo {
        ModelInfo { price: Some(Price::default()), ..ModelInfo::new("example", "editor", 32_000) }
    }

    async fn complete(&self, request: &Request<'_>, on_text: OnText<'_>) -> Result<Reply, ModelError> {
        let mut reply = Reply::default();
        if let Some(Message::Tool(result)) = request.messages.last() {
            reply.message.text = if result.ok { "Changed it.".into() } else { result.text.clone() };
            on_text(&reply.message.text);
        } else {
            let arguments = json!({"path": "menu.txt", "target": "tea", "replacement": "cocoa"});
            reply.message.calls.push(ToolCall { id: "edit".into(), name: "edit_file".into(), arguments });
        }
        Ok(reply)
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (files, home) = (Arc::new(MemoryWorkspace::default()), tempfile::tempdir()?);
    files.seed([("menu.txt", "toast and tea\n")])?;

    let agent = Setup::new().home(&home).model(Arc::new(Editor)).workspace(files.clone()).agent().await?;
    println!("{}", agent.run("Swap the tea for cocoa.").await.result);

    assert_eq!(files.snapshot()["menu.txt"], b"toast and cocoa\n");
    Ok(())
}
