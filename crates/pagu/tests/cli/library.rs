//! The library, as a program that embeds it would use it.

use std::{fs, sync::Arc};

use pagu::{Event, MemoryWorkspace, Setup, Status, model::Price};
use pagu_testkit::{ChatServer, ScriptedModel, TestHome, call, text};
use serde_json::json;

fn setup(home: &TestHome) -> Setup {
    let site = &home.site().0;
    let setup = Setup::new().home(home.path()).set("provider", "none").set("embedder", "none");
    setup.set("allow_hosts", site.address).set("search_url", site.url(""))
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Pair {
    a: i64,
    b: i64,
}

#[tokio::test]
async fn a_model_a_tool_and_a_workspace_of_ones_own_are_watched_through_events() {
    let (home, files) = (TestHome::default(), Arc::new(MemoryWorkspace::default()));
    files.seed([("AGENTS.md", "Sums go in sum.txt.")]).unwrap();
    let write = call("write_file", json!({"path": "sum.txt", "content": "5"}));
    let model = ScriptedModel::new([call("add", json!({"a": 2, "b": 3})), write, text("It is 5.")]);
    let add = pagu::tool("add", "Adds.", async |Pair { a, b }| Ok::<_, String>((a + b).to_string()));
    let agent = setup(&home).model(model.clone()).workspace(files.clone()).agent().await.unwrap();

    let mut run = agent.instruction("You add.").tool(add).start("2 + 3");
    let (mut said, mut results) = (String::new(), Vec::new());
    while let Some(event) = run.event().await {
        match event {
            Event::Text { text } => said += &text,
            Event::ToolResult { preview, .. } => results.push(preview),
            _ => {}
        }
    }
    assert_eq!((run.outcome().await.status, said.as_str(), results[0].as_str()), (Status::Done, "It is 5.", "5"));
    assert_eq!(files.snapshot()["sum.txt"], b"5");
    let system = model.requests()[0]["system"].as_str().unwrap().to_owned();
    assert!(system.starts_with("You add.") && system.contains("Sums go in sum.txt."), "{system}");
}

#[tokio::test]
async fn commands_run_confined_inside_another_program() {
    let server = ChatServer::new([call("execute", json!({"command": "echo in > a; echo out > ../b"})), text("Tried.")]);
    let home = TestHome::default();
    let setup = setup(&home).set("provider", "custom").set("base_url", server.url()).set("model", "scripted");
    assert_eq!(setup.folder(home.project()).agent().await.unwrap().run("write").await.result, "Tried.");
    assert_eq!(fs::read_to_string(home.project().join("a")).unwrap(), "in\n");
    assert!(!home.project().join("../b").exists());
}

#[tokio::test]
async fn a_model_of_ones_own_is_under_the_daily_cap() {
    let (home, model) = (TestHome::default(), ScriptedModel::new([text("Dear words.")]));
    model.info.lock().unwrap().price = Some(Price { input: 1e6, output: 1e6, ..Price::default() });
    let agent = setup(&home).model(model.clone()).folder(home.project()).agent().await.unwrap();
    assert_eq!((agent.run("talk").await.status, model.requests().len()), (Status::Budget, 0));
}
