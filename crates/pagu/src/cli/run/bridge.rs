//! One run for the Python package, in JSON Lines on standard input and output. Both ends ship in one wheel, so the
//! lines are no public interface.
//!
//! In: a [`Request`], then `{id, answer}` for each question. Any other line, or the end, cancels the run.
//! Out: `{event}` and `{id, ask, …}`, then `{outcome}` or `{error}`.

use std::{
    collections::{BTreeMap, HashMap},
    process::ExitCode,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc,
    },
    time::Duration,
};

use anyhow::{Context, Result};
use pagu_agent::{Agent, AgentEvent, Conversation, Event, Permission, RecordError, Recorder};
use pagu_config::{Config, SubAgent};
use pagu_protocol::{Message, ToolCall, ToolSpec};
use pagu_runtime::{Answer, Approver, Place, Runtime};
use pagu_sandbox::MemoryWorkspace;
use pagu_tools::{Output, Tool};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::{Args, Runner, interrupted};

#[derive(Deserialize)]
struct Request {
    task: Option<String>,
    instruction: Option<String>,
    context: Vec<String>,
    tools: Vec<ToolSpec>,
    /// Which of `before_model`, `before_tool`, `after_tool` and `approve` to ask.
    hooks: Vec<String>,
    subagents: BTreeMap<String, SubAgent>,
    /// A workspace in memory. Each character stands for one byte.
    files: Option<BTreeMap<String, String>>,
    remember: bool,
    /// The names of those that came as flags. A misspelt one may have been a permission, so it is an error.
    settings: Vec<String>,
    truncate_output: Option<usize>,
}

/// The program at the other end.
struct Peer {
    /// `None` once it has cancelled or gone.
    waiting: Mutex<Option<HashMap<u64, mpsc::Sender<Value>>>>,
    asked: AtomicU64,
    cancelled: Notify,
}

impl Peer {
    fn listen() -> Arc<Self> {
        let peer = Arc::new(Self { waiting: Some(HashMap::new()).into(), asked: 0.into(), cancelled: Notify::new() });
        let heard = peer.clone();
        std::thread::spawn(move || {
            let waiting = || heard.waiting.lock().unwrap_or_else(PoisonError::into_inner);
            let lines = std::io::stdin().lines().map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok());
            for (id, mut line) in lines.map_while(|line| Some((line["id"].as_u64()?, line))) {
                let asker = waiting().as_mut().and_then(|waiting| waiting.remove(&id));
                asker.into_iter().for_each(|asker| drop(asker.send(line["answer"].take())));
            }
            heard.cancelled.notify_one();
            *waiting() = None;
        });
        peer
    }

    /// Blocks until the answer comes. `None` once the run is cancelled.
    fn ask(&self, what: &str, mut question: Value) -> Option<Value> {
        let (id, (asker, answer)) = (self.asked.fetch_add(1, Relaxed), mpsc::channel());
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner).as_mut()?.insert(id, asker);
        (question["id"], question["ask"]) = (id.into(), what.into());
        println!("{question}");
        answer.recv().ok()
    }

    async fn ask_aside(self: Arc<Self>, what: &'static str, question: Value) -> Value {
        match tokio::task::spawn_blocking(move || self.ask(what, question)).await {
            Ok(Some(answer)) => answer,
            _ => std::future::pending().await,
        }
    }
}

impl Recorder for Peer {
    fn record(&self, event: &AgentEvent, _: &Conversation) -> Result<(), RecordError> {
        // A hook that failed has cancelled the run, and what it was to edit must go nowhere.
        let is_cancelled = || self.waiting.lock().unwrap_or_else(PoisonError::into_inner).is_none();
        if matches!(event, AgentEvent::Request(_)) && is_cancelled() {
            return Err("the run was cancelled".into());
        }
        Event::of(event).into_iter().for_each(|event| println!("{}", json!({"event": event})));
        Ok(())
    }
}

struct PeersTool(ToolSpec, Arc<Peer>);

#[pagu::async_trait]
impl Tool for PeersTool {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn read_only(&self) -> bool {
        false
    }

    /// A Python function cannot be stopped, so giving up on it would only hide what it goes on to do.
    fn time_limit(&self) -> Option<Duration> {
        None
    }

    async fn call(&self, arguments: Value) -> Output {
        let answer = self.1.clone().ask_aside("tool", json!({"name": self.0.name, "arguments": arguments})).await;
        let mut output = Output::default().outside(format!("the tool {}", self.0.name));
        take_result(&mut output, Some(answer));
        output
    }
}

fn take_result(output: &mut Output, answer: Option<Value>) {
    let answer = answer.unwrap_or_default();
    (output.ok, output.text) =
        (answer["ok"] == true, answer["text"].as_str().unwrap_or("the run was cancelled").into());
}

fn about(call: &ToolCall) -> Value {
    json!({"name": call.name, "arguments": call.arguments})
}

fn hooked(agent: Agent, hook: &str, peer: Arc<Peer>) -> Agent {
    match hook {
        "before_model" => agent.before_model(move |messages| {
            let edited = peer.ask("before_model", json!({"messages": messages}));
            *messages = edited.and_then(|edited| Vec::<Message>::deserialize(edited).ok()).unwrap_or_default();
        }),
        "before_tool" => agent.before_tool(move |call| match peer.ask("before_tool", about(call)) {
            Some(Value::Bool(true)) => Permission::Allow,
            _ => Permission::Block("the program's `before_tool` hook refused it.".into()),
        }),
        "after_tool" => agent.after_tool(move |call, output| {
            let mut question = about(call);
            (question["ok"], question["text"]) = (output.ok.into(), output.text.as_str().into());
            take_result(output, peer.ask("after_tool", question));
        }),
        _ => agent.approver(Approver::new(move |asked| {
            let mut question = about(&asked.call);
            question["reason"] = asked.why.to_string().into();
            let answer = peer.clone().ask_aside("approve", question);
            async { if answer.await == true { Answer::Yes } else { Answer::NotNow("the user said no.".into()) } }
        })),
    }
}

pub async fn run(arguments: &Args, config: &Config) -> Result<ExitCode> {
    let mut line = String::new();
    std::io::stdin().read_line(&mut line)?;
    let request: Request = serde_json::from_str(&line).context("the request cannot be read")?;
    request.settings.iter().try_for_each(|key| config.get(key).map(drop))?;
    let (peer, workspace) = (Peer::listen(), Arc::new(MemoryWorkspace::default()));
    let bytes = |text: &String| Vec::from_iter(text.chars().map(|byte| byte as u8));
    workspace.seed(request.files.iter().flatten().map(|(path, content)| (path, bytes(content))))?;
    let place =
        if request.files.is_some() { Place::Given(workspace.clone()) } else { Place::Folder(std::env::current_dir()?) };
    let mut runner = Runner::open(arguments, config, |providers| {
        let vault = request.remember.then(|| pagu::shared_vault(config, providers)).transpose()?;
        Ok(Runtime::beside_ledger(config.clone().into(), providers.meter(), place)?.with_vault(vault))
    })?;
    let equip = |mut agent: Agent| {
        agent = request.instruction.into_iter().fold(agent, Agent::instruction);
        agent = request.context.iter().fold(agent, |agent, text| agent.inject_context(text));
        agent = request.tools.into_iter().fold(agent, |agent, spec| agent.tool(PeersTool(spec, peer.clone())));
        agent = request.subagents.into_iter().fold(agent, |agent, (name, kind)| agent.subagent(&name, kind));
        agent = request.hooks.iter().fold(agent, |agent, hook| hooked(agent, hook, peer.clone()));
        request.truncate_output.into_iter().fold(agent, Agent::truncate_output)
    };
    let (agent, log) = runner.begin(request.task, equip).await?;
    let interrupted = interrupted()?;
    let cancelled = async {
        tokio::select! {
            () = interrupted => {}
            () = peer.cancelled.notified() => {}
        }
    };
    let outcome = agent.resume(&mut runner.conversation, &(&log, &*peer), cancelled).await;
    let text = |(path, content): (String, Vec<u8>)| (path, String::from_iter(content.into_iter().map(char::from)));
    let files = BTreeMap::from_iter(workspace.snapshot().into_iter().map(text));
    let (score, messages) = (outcome.score(), runner.conversation.messages());
    let end = json!({
        "outcome": outcome, "run": log.id(), "score": score, "messages": messages, "files": files,
        "trajectory_file": log.trajectory_file().map(|file| file.to_string_lossy().into_owned()),
    });
    println!("{end}");
    Ok(ExitCode::SUCCESS)
}
