use std::sync::{Arc, LazyLock, Mutex};

use pagu_agent::{Agent, AgentEvent, Conversation, Event, RecordError, Recorder};
use pagu_config::{Config, Sources};
use pagu_llm::{Caps, Meter, Models};
use pagu_runtime::{Place, Runtime, Scope};
use pagu_testkit::{Say, ScriptedModel, TestClock, TestHome, call};
use pagu_tools::{Toolbox, tool};
use serde_json::{Value, json};

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Path {
    pub path: String,
}

/// An agent with three tools: `read` (a path `N` gives N characters), `write` and `fail`.
pub struct Rig {
    pub agent: Agent,
    pub model: Arc<ScriptedModel>,
    written: Arc<Mutex<Vec<String>>>,
}

impl Rig {
    pub fn new(replies: impl IntoIterator<Item = Say>) -> Self {
        Self::on(ScriptedModel::new(replies))
    }

    pub fn answering(answer: impl FnMut(&Value) -> Say + Send + 'static) -> Self {
        Self::on(ScriptedModel::answering(answer))
    }

    pub fn on(model: Arc<ScriptedModel>) -> Self {
        let written = Arc::new(Mutex::new(Vec::new()));
        let log = written.clone();
        let read = |Path { path }| async move { Ok::<_, String>(path.parse().map_or("tea".into(), |n| "é".repeat(n))) };
        let write = move |Path { path }| {
            log.lock().unwrap().push(path);
            async { Ok::<_, String>("written") }
        };
        let mut tools = Toolbox::default();
        tools.add(tool("read", "Reads.", read).reads_only()).add(tool("write", "Writes.", write));
        tools.add(tool("fail", "Fails.", |Path { path }| async move { Err::<String, _>(format!("no {path}")) }));
        Self { agent: Agent::new(scope(models(model.clone())), "Be useful.".into(), tools), model, written }
    }

    pub fn with(self, change: impl FnOnce(Agent) -> Agent) -> Self {
        Self { agent: change(self.agent), ..self }
    }

    pub fn written(&self) -> Vec<String> {
        self.written.lock().unwrap().clone()
    }

    /// The text of each message of the `index`th request.
    pub fn sent(&self, index: usize) -> Vec<String> {
        texts(&self.model.requests()[index])
    }
}

pub fn models(model: Arc<ScriptedModel>) -> Arc<Models> {
    let clock = TestClock::at("2027-01-01T00:00:00Z");
    Arc::new(Models::new(model, Meter::in_memory(clock.clone()), Caps::default(), clock))
}

pub fn scope(models: Arc<Models>) -> Scope {
    static HOME: LazyLock<TestHome> = LazyLock::new(TestHome::default);
    scope_in(&HOME, models)
}

pub fn scope_in(home: &TestHome, models: Arc<Models>) -> Scope {
    runtime(home).scope("test", &pagu_protocol::Origin::Owner).unwrap().with_models(models)
}

pub fn runtime(home: &TestHome) -> Runtime {
    let (db, clock) = (pagu_store::Db::in_memory().unwrap(), TestClock::at("2027-01-01T00:00:00Z"));
    Runtime::open(config(home).into(), db, clock, Place::Folder(home.project())).unwrap()
}

pub fn config(home: &TestHome) -> Config {
    Config::load(Sources { environment: home.variables.iter().cloned().collect(), ..Sources::default() }).unwrap()
}

pub fn on(tool: &str, path: impl ToString) -> Say {
    call(tool, path_of(path))
}

pub fn path_of(path: impl ToString) -> Value {
    json!({"path": path.to_string()})
}

pub fn texts(request: &Value) -> Vec<String> {
    request["messages"].as_array().unwrap().iter().map(|message| message["text"].as_str().unwrap().into()).collect()
}

pub fn is_summary(request: &Value) -> bool {
    request["tools"].as_array().unwrap().is_empty()
}

#[derive(Default)]
pub struct Heard(Mutex<Vec<Event>>);

impl Heard {
    pub fn warnings(&self) -> Vec<String> {
        let events = self.0.lock().unwrap();
        events
            .iter()
            .filter_map(|event| if let Event::Warn { message } = event { Some(message.clone()) } else { None })
            .collect()
    }
}

impl Recorder for Heard {
    fn record(&self, event: &AgentEvent, _: &Conversation) -> Result<(), RecordError> {
        self.0.lock().unwrap().extend(Event::of(event));
        Ok(())
    }
}
