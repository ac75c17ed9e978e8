//! Real servers with real, small models.

use std::{
    net::TcpListener,
    process::{Child, Command, Stdio},
    time::Duration,
};

use pagu_llm::{ModelError, Reply, Request, TextRole, http_client_builder};
use pagu_protocol::{Assistant, Message, ToolCall, ToolSpec};
use serde_json::json;

use crate::support::*;

/// The values of the variables, if all are set.
fn peers<const N: usize>(variables: [&str; N]) -> Option<[String; N]> {
    let present = variables.iter().all(|name| std::env::var(name).is_ok());
    pagu_testkit::available(&variables.join(", "), present).then(|| variables.map(|name| std::env::var(name).unwrap()))
}

struct Running {
    child: Child,
    address: String,
}

impl Running {
    async fn start(ready: &str, command: impl Fn(u16) -> Command) -> Self {
        let client = http_client_builder().no_proxy().build().unwrap();
        // The port is free when it is picked, but another test may take it before the server does.
        for _ in 0..5 {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let child = command(port).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            let mut running = Self { child, address: format!("127.0.0.1:{port}") };
            while running.child.try_wait().unwrap().is_none() {
                let response = client.get(format!("http://{}{ready}", running.address)).send().await;
                if response.is_ok_and(|response| response.status().is_success()) {
                    return running;
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
        panic!("{:?} does not start", command(0));
    }

    async fn llama(program: &str, model: &str, flags: &[&str]) -> Self {
        Self::start("/health", |port| {
            let mut command = Command::new(program);
            command.args(["--host", "127.0.0.1", "--port", &port.to_string(), "-t", "1", "-np", "1", "-m", model]);
            command.args(flags);
            command
        })
        .await
    }

    fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Asked rather than killed, so that Ollama takes its runner with it.
        let _ = Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).stderr(Stdio::null()).status();
        let _ = self.child.wait();
    }
}

async fn answers_and_overflows(caller: &Caller) {
    let question = [Message::user("What is the capital of France?")];
    let (reply, shown) = caller.send(&Request { temperature: Some(0.0), ..Request::new("", &question, 16) }).await;
    let reply = reply.unwrap();
    assert!(reply.message.text.contains("Paris") && shown == reply.message.text, "{reply:?}");
    assert!(!reply.usage.estimated && (10..80).contains(&reply.usage.input_tokens), "{reply:?}");
    let long = [Message::user("tide ".repeat(3_000))];
    let refused = caller.send(&Request::new("", &long, 16)).await.0;
    assert!(matches!(refused, Err(ModelError::Overflow(_))), "{refused:?}");
}

/// Calls a tool and answers from its result. The tool has a name that no built-in example uses, and two earlier
/// turns show the way, so that this tests the wire and not the model's wit.
async fn calls_a_tool(caller: &Caller) -> Reply {
    let tools = [ToolSpec { name: "read_note".into(), ..tools().remove(0) }];
    let mut messages = Vec::new();
    for (id, file, content) in [("k1", "tea.txt", "Green."), ("k2", "jam.txt", "Plum.")] {
        let call = ToolCall { id: id.into(), name: "read_note".into(), arguments: json!({"path": file}) };
        let read = Message::Tool(result(&call, content));
        let turn = Message::Assistant(Assistant { calls: vec![call], ..Assistant::default() });
        messages.extend([Message::user(format!("Read {file}")), turn, read, Message::assistant(content)]);
    }
    messages.push(Message::user("Read shed.txt"));
    let ask = async |messages: &[Message]| {
        let request = Request { tools: &tools, temperature: Some(0.0), ..Request::new("", messages, 48) };
        caller.send(&request).await.0.unwrap()
    };
    let reply = ask(&messages).await;
    assert_eq!(calls(&reply), json!([["read_note", {"path": "shed.txt"}]]), "{reply:?}");
    let read = Message::Tool(result(&reply.message.calls[0], "4417."));
    messages.extend([Message::Assistant(reply.message), read]);
    let answer = ask(&messages).await;
    assert!(answer.message.text.contains("4417"), "{answer:?}");
    answer
}

/// The model's own template knows nothing of tools, so they go into its prompt and its decoding is constrained.
async fn is_known_to_be_small(caller: &Caller) {
    let info = caller.models().await.info();
    assert!(info.small && info.on_this_machine && !info.sees_images && info.context_window == 1_024, "{info:?}");
    calls_a_tool(caller).await;
    let (question, schema) = ([Message::user("Write a poem.")], json!({"enum": ["tide"]}));
    let constrained = caller.send(&Request { answer_schema: Some(&schema), ..Request::new("", &question, 16) }).await;
    assert_eq!(constrained.0.unwrap().message.text, "\"tide\"");
}

fn notes() -> [String; 3] {
    ["The train leaves at noon.".into(), "Crabs eat algae and worms.".into(), "Trains are late. ".repeat(400)]
}

async fn embeds(caller: &Caller) {
    let embedder = caller.providers.embedder(&caller.config).unwrap();
    let query = embedder.embed(&["what do crabs eat".into()], TextRole::Query).await.unwrap().remove(0);
    let notes = embedder.embed(&notes(), TextRole::Document).await.unwrap();
    let scores = Vec::from_iter(notes.iter().map(|note| note.iter().zip(&query).map(|(a, b)| a * b).sum::<f32>()));
    assert!(query.len() == 384 && scores[1] > 0.5 && scores[0] < 0.3 && scores[2] < 0.3, "{scores:?}");
}

#[tokio::test]
async fn llama_server_runs_a_small_model_with_constrained_tools() {
    let Some([program, model]) = peers(["PAGU_TEST_LLAMA_SERVER", "PAGU_TEST_GGUF"]) else { return };
    let server = Running::llama(&program, &model, &["-c", "1024"]).await;
    let caller = Caller::at(&server.url(), "custom", "", &[]);
    answers_and_overflows(&caller).await;
    is_known_to_be_small(&caller).await;
}

#[tokio::test]
async fn llama_server_calls_tools_in_three_dialects() {
    let Some([program, model]) = peers(["PAGU_TEST_LLAMA_SERVER", "PAGU_TEST_GGUF"]) else { return };
    let template = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/llm/tools.jinja");
    let server =
        Running::llama(&program, &model, &["-c", "1024", "--temp", "0", "--chat-template-file", template]).await;
    let callers = ["custom", "openai", "anthropic"]
        .map(|it| Caller::at(&server.url(), it, "smol", &[("PAGU_SMALL_MODEL", "no")]));
    for caller in &callers {
        answers_and_overflows(caller).await;
    }
    for caller in &callers {
        assert!(calls_a_tool(caller).await.usage.cache_read_tokens > 0);
    }
}

#[tokio::test]
async fn llama_server_embeds_and_reranks() {
    let variables = ["PAGU_TEST_LLAMA_SERVER", "PAGU_TEST_EMBEDDER_GGUF", "PAGU_TEST_RERANKER_GGUF"];
    let Some([program, embedder, reranker]) = peers(variables) else { return };
    let embedding = Running::llama(&program, &embedder, &["--embeddings"]).await;
    let ranking = Running::llama(&program, &reranker, &["--reranking"]).await;
    let (embedder, reranker) = (embedding.url(), ranking.url());
    let settings = [
        ("PAGU_EMBEDDER", "e"),
        ("PAGU_EMBEDDER_URL", &embedder),
        ("PAGU_RERANKER", "r"),
        ("PAGU_RERANKER_URL", &reranker),
    ];
    let caller = Caller::new(&settings, None);
    embeds(&caller).await;
    let reranker = caller.providers.reranker(&caller.config).unwrap();
    let scores = reranker.rerank("what do crabs eat", &notes()).await.unwrap();
    // The third note is there for its length, which the server refuses until it has been halved.
    assert!(scores.len() == 3 && scores[1] > scores[0], "{scores:?}");
}

#[tokio::test]
async fn ollama_is_found_and_chats_calls_and_embeds() {
    let variables = ["PAGU_TEST_OLLAMA", "PAGU_TEST_GGUF", "PAGU_TEST_EMBEDDER_GGUF"];
    let Some([program, chat, embedder]) = peers(variables) else { return };
    let home = tempfile::tempdir().unwrap();
    let ollama = |address: &str, arguments: &[&str]| {
        let mut command = Command::new(&program);
        command.env_clear().env("HOME", home.path()).env("OLLAMA_HOST", address).env("OLLAMA_NO_CLOUD", "1");
        command.current_dir(home.path()).args(arguments);
        command
    };
    let server = Running::start("/api/version", |port| ollama(&format!("127.0.0.1:{port}"), &["serve"])).await;
    for (name, file) in [("smol", chat), ("mini", embedder)] {
        std::fs::write(home.path().join("Modelfile"), format!("FROM {file}\nPARAMETER num_thread 1\n")).unwrap();
        assert!(ollama(&server.address, &["create", name]).output().unwrap().status.success());
    }
    let found = [("PAGU_PROVIDER", ""), ("OLLAMA_HOST", &server.address), ("PAGU_CONTEXT_WINDOW", "1024")];
    let caller = Caller::new(&[&found[..], &[("PAGU_EMBEDDER", "ollama:mini")]].concat(), None);
    assert_eq!(caller.providers.choice(&caller.config).await.unwrap().model, "smol:latest");
    answers_and_overflows(&caller).await;
    is_known_to_be_small(&caller).await;
    embeds(&caller).await;
    let missing = Caller::at(&server.url(), "ollama", "absent", &[]).ask().await.unwrap_err();
    assert!(missing.to_string().contains("ollama pull absent"), "{missing}");
}
