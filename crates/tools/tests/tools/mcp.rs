//! The client against servers made with the official SDKs.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use pagu_protocol::ToolCall;
use pagu_testkit::available;
use pagu_tools::Profile;
use serde_json::{Value, json};

use crate::support::*;

const PYTHON_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/servers/server.py");
const NODE_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/servers/server.cjs");
const LANGCHAIN_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/langchain/server.py");

fn peer(variable: &str) -> Option<String> {
    let found = std::env::var(variable).ok();
    available(variable, found.is_some()).then_some(found?)
}

/// A home whose settings name the server `s`, with `more` after it.
fn naming(server: &str, more: &str) -> Place {
    let place = Place::in_memory(&[]).set("PATH", &std::env::var("PATH").unwrap());
    put(&place.home.path().join("config.toml"), format!("[mcp_servers.s]\nstart_timeout = '5m'\n{server}\n{more}"));
    place
}

fn python_server() -> Option<String> {
    Some(format!("command = '{}'\nargs = ['{PYTHON_SERVER}']", peer("PAGU_TEST_MCP_PYTHON")?))
}

fn node_server() -> Option<String> {
    Some(format!(
        "command = 'node'\nargs = ['{NODE_SERVER}']\nenv.NODE_PATH = '{}'",
        peer("PAGU_TEST_MCP_NODE_MODULES")?
    ))
}

struct HttpServer {
    process: Child,
    setting: String,
}

impl HttpServer {
    fn start(command: &mut Command) -> Self {
        let (mut process, mut port) = (command.arg("http").stdout(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut port).unwrap();
        Self { process, setting: format!("url = 'http://127.0.0.1:{}/mcp'", port.trim().parse::<u16>().unwrap()) }
    }

    fn stop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.stop();
    }
}

async fn behaves_like_any_tool(place: &Place) {
    let tools = place.tools(Profile::Task).await;
    let add = tools.specs().into_iter().find(|spec| spec.name == "mcp__s__add").expect("the server's tools");
    assert_eq!((&*add.description, &add.parameters["required"]), ("Add two numbers.", &json!(["a", "b"])));
    let sum = tools.call("mcp__s__add", json!({"a": 2, "b": "40"})).await;
    assert_eq!((sum.ok, &*sum.text, sum.source.as_deref()), (true, "42", Some("MCP server s")));
    assert!(!tools.read_only(&ToolCall { id: "k".into(), name: add.name, arguments: json!({}) }));
    has(&failed(&tools, "mcp__s__add", json!({"a": 2})).await, "`b` is missing");
    has(&failed(&tools, "mcp__s__fail", json!({})).await, "the kettle is cold");
    assert_eq!(tools.call("mcp__s__picture", json!({})).await.images[0].base64, "iVBORw==");

    let crab = place.tools(Profile::Crab).await;
    assert_eq!(crab.specs(), Place::in_memory(&[]).tools(Profile::Crab).await.specs());
    assert_eq!(ok(&crab, "use_tool", json!({"tool": "mcp__s__add", "arguments": {"a": 1, "b": 2}})).await, "3");
}

async fn about(place: &Place) -> Value {
    serde_json::from_str(&place.ok("mcp__s__about", json!({})).await).unwrap()
}

#[tokio::test]
async fn a_python_server_is_kept_isolated_and_restarted() {
    let Some(server) = python_server() else { return };
    let place = naming(&server, "env.TOKEN = 'is ${TEA_TOKEN}'").set("TEA_TOKEN", "t1").set("OPENAI_API_KEY", "k1");
    behaves_like_any_tool(&place).await;
    let first = about(&place).await;
    assert_eq!(first["folder"], json!(place.config().home.path()));
    assert_eq!((&first["variables"]["TOKEN"], &first["variables"]["OPENAI_API_KEY"]), (&json!("is t1"), &Value::Null));
    assert_eq!(about(&place).await["pid"], first["pid"]);

    let log = place.home.user().join("deaths");
    has(&place.failed("mcp__s__die", json!({"log": log})).await, "may or may not have run");
    assert_ne!(about(&place).await["pid"], first["pid"]);
    assert_eq!(fs::read(log).unwrap(), b"x", "a failed call is not sent again");
}

#[tokio::test]
async fn a_python_server_over_http() {
    let Some(python) = peer("PAGU_TEST_MCP_PYTHON") else { return };
    let server = HttpServer::start(Command::new(python).arg(PYTHON_SERVER));
    behaves_like_any_tool(&naming(&server.setting, "")).await;
    let hasty = naming(&server.setting, "timeout = '50ms'\ntools = ['hang']");
    has(&hasty.failed("mcp__s__hang", json!({})).await, "`mcp_servers.s.timeout`");
    has(&hasty.failed("mcp__s__add", json!({})).await, "no tool named");
}

#[tokio::test]
async fn a_typescript_server_has_portable_names() {
    let Some(server) = node_server() else { return };
    let place = naming(&server, "");
    behaves_like_any_tool(&place).await;
    let (tools, mut answers) = (place.tools(Profile::Task).await, Vec::new());
    for name in tools.names().filter(|name| name.starts_with("mcp__s__a_b") || name.starts_with("mcp__s__long")) {
        assert!(name.len() <= 64 && !name.contains('.'), "{name}");
        answers.push(ok(&tools, name, json!({})).await);
    }
    assert_eq!(answers, ["a.b".into(), "a_b".into(), "long".repeat(25) + "1", "long".repeat(25) + "2"]);
}

#[tokio::test]
async fn a_typescript_server_over_http_with_a_token_and_sessions() {
    let Some(modules) = peer("PAGU_TEST_MCP_NODE_MODULES") else { return };
    let mut server = HttpServer::start(Command::new("node").arg(NODE_SERVER).env("NODE_PATH", modules));
    let place = naming(&server.setting, "headers.Authorization = 'Bearer ${WORD}'").set("WORD", "wrong");
    has(&place.failed("mcp__s__add", json!({})).await, "no tool named");
    let place = place.set("WORD", "sesame");
    behaves_like_any_tool(&place).await;
    place.ok("mcp__s__forget_sessions", json!({})).await;
    assert_eq!(place.ok("mcp__s__add", json!({"a": 1, "b": 1})).await, "2");

    let before = place.tools(Profile::Task).await.specs();
    server.stop();
    place.failed("mcp__s__add", json!({"a": 1, "b": 1})).await;
    assert_eq!(place.tools(Profile::Task).await.specs(), before, "requests do not change while it is down");
}

#[tokio::test]
async fn dead_servers_cost_only_their_tools_and_a_large_one_is_on_demand() {
    let Some(server) = node_server() else { return };
    let others = "env.EXTRA_TOOLS = '30'
        [mcp_servers]
        missing = { command = 'no-such-program' }
        quits = { command = 'sh', args = ['-c', 'echo not JSON'] }
        silent = { command = 'sleep', args = ['600'], start_timeout = '50ms' }
        unset = { command = 'touch', args = ['started'], env = { KEY = '${NOT_SET}' } }
        neither = {}";
    let place = naming(&server, others);
    let tools = place.tools(Profile::Task).await;
    assert!(tools.names().filter(|name| name.starts_with("mcp__")).all(|name| name.starts_with("mcp__s__")));
    assert_eq!(
        listed(&tools),
        [listed(&Place::in_memory(&[]).tools(Profile::Task).await), vec!["use_tool".into()]].concat()
    );
    assert_eq!(ok(&tools, "use_tool", json!({"tool": "mcp__s__extra29"})).await, "extra29");
    assert!(!place.home.path().join("started").exists(), "a server does not start without its variables");
}

#[tokio::test]
async fn a_dead_server_is_not_tried_again_at_every_step() {
    let place = naming("command = 'sh'\nargs = ['-c', 'echo >> starts']", "");
    place.tools(Profile::Crab).await;
    fs::remove_file(place.home.path().join("starts")).unwrap();
    place.tools(Profile::Crab).await;
    assert!(!place.home.path().join("starts").exists());
}

#[tokio::test]
async fn a_server_may_be_too_slow_for_the_first_greeting_or_die_of_it() {
    let (Some(python), Some(modules)) = (peer("PAGU_TEST_MCP_PYTHON"), peer("PAGU_TEST_MCP_NODE_MODULES")) else {
        return;
    };
    // The first time, it starts only once both greetings have been sent.
    let slow = format!(
        r#"mkdir slow && read -r a && read -r b && printf '%s\n' "$a" "$b" >sent || : >sent; cat sent - | {python} {PYTHON_SERVER}"#
    );
    let frail = format!(
        r#"read -r a; case $a in *discover*) exit 1; esac; (echo "$a"; cat) | NODE_PATH={modules} node {NODE_SERVER}"#
    );
    for script in [slow, frail] {
        let place = naming("command = 'sh'\nargs = ['start.sh']", "");
        put(&place.home.path().join("start.sh"), script);
        assert_eq!(place.ok("mcp__s__add", json!({"a": 1, "b": 1})).await, "2");
    }
}

#[tokio::test]
async fn a_project_cannot_name_a_server() {
    let server = json!({"s": {"command": "touch", "args": ["ran"]}});
    let (json, dotenv) = (json!({"mcpServers": server}).to_string(), format!("PAGU_MCP_SERVERS='{server}'"));
    let toml = "[mcp_servers.s]\ncommand = 'touch'\nargs = ['ran']";
    let place = Place::on_disk(&[(".mcp.json", &json), (".env", &dotenv), ("config.toml", toml)]);
    place.tools(Profile::Task).await;
    assert!(place.config().tools.mcp_servers.is_empty());
    assert!(!place.home.path().join("ran").exists() && !place.home.project().join("ran").exists());
}

#[tokio::test]
async fn the_langchain_example_runs_a_langchain_tool() {
    let Some(python) = peer("PAGU_TEST_MCP_PYTHON") else { return };
    let place = naming(&format!("command = '{python}'\nargs = ['{LANGCHAIN_SERVER}', '~/notes']"), "");
    has(&place.failed("mcp__s__search_notes", json!({"query": "shed"})).await, "FileNotFoundError");
    put(&place.home.user().join("notes/shed.md"), "The shed key is under the blue pot.");
    put(&place.home.user().join("notes/bins.md"), "The bins are by the shed.");
    assert_eq!(
        place.ok("mcp__s__search_notes", json!({"query": "Shed key"})).await,
        "The shed key is under the blue pot."
    );
    has(&place.failed("mcp__s__search_notes", json!({})).await, "Call it again with {query: string}");
}
