//! One crab on a test clock, with a scripted model.

use std::{fs, sync::Arc, time::Duration};

use jiff::Timestamp;
use pagu_config::{Config, Sources};
use pagu_crab::{Crab, Hatching, Next, World};
use pagu_llm::{Embedder, LocalModels, Meter, Model, Price, Providers, Reranker};
use pagu_protocol::{Clock, Event, Input};
use pagu_store::Db;
use pagu_testkit::{Say, ScriptedModel, Site, TestClock, TestHome, text};
use serde_json::{Value, json};

pub struct Tank {
    pub crab: Crab,
    pub clock: Arc<TestClock>,
    pub model: Arc<ScriptedModel>,
    pub world: World,
    pub home: TestHome,
}

struct Lent(Arc<ScriptedModel>);

impl LocalModels for Lent {
    fn model(&self, _: Option<&str>, _: Option<u32>) -> Arc<dyn Model> {
        self.0.clone()
    }

    fn embedder(&self, _: Option<&str>) -> Arc<dyn Embedder> {
        unreachable!("the embedder is `none`")
    }

    fn reranker(&self, _: Option<&str>) -> Arc<dyn Reranker> {
        unreachable!("there is no reranker")
    }
}

pub fn config(home: &TestHome) -> Config {
    Config::load(Sources { environment: home.variables.iter().cloned().collect(), ..Sources::default() }).unwrap()
}

impl Tank {
    /// The model is free unless a test gives it a price.
    pub fn new(model: Arc<ScriptedModel>, variables: &[(&str, &str)]) -> Self {
        model.info.lock().unwrap().price.get_or_insert(Price::default());
        let site = Site::new(&[("/limpets", "Limpets", "A limpet returns to the same scar after every tide.")]);
        let home = TestHome::with_site(site).set("PAGU_PROVIDER", "local").set("PAGU_RERANKER", "none");
        let home = variables.iter().fold(home, |home, (name, value)| home.set(name, value));
        let clock = TestClock::at("2027-03-01T00:00:00Z");
        let egg = Hatching { name: "Coral".into(), genome: "07".repeat(32).parse().ok(), ..Hatching::default() };
        pagu_crab::hatch(&config(&home).home, egg, &*clock).unwrap();
        let (crab, world) = Self::open(&home, &clock, &model);
        Self { crab, clock, model, world, home }
    }

    /// A crab that acts only on inputs.
    pub fn quiet(replies: impl IntoIterator<Item = Say>) -> Self {
        Self::new(ScriptedModel::new(replies), &[("PAGU_PACE", "off")])
    }

    fn open(home: &TestHome, clock: &Arc<TestClock>, model: &Arc<ScriptedModel>) -> (Crab, World) {
        let config = config(home);
        let meter = Meter::open(Db::open(&config.home.database()).unwrap(), clock.clone()).unwrap();
        let providers = Providers::new(Some(Arc::new(Lent(model.clone()))), meter, clock.clone());
        let world = World { providers: providers.into(), since: clock.now(), seed: 1, crabs: 1 };
        (Crab::open(&config, "coral", clock.clone()).unwrap(), world)
    }

    pub fn restart(&mut self) {
        self.clock.advance(Duration::from_secs(1));
        (self.crab, self.world) = Self::open(&self.home, &self.clock, &self.model);
    }

    pub async fn step(&self) -> Next {
        let next = self.crab.step(&self.world).await.unwrap();
        if self.crab.work_off_all().await.unwrap() { Next::Now } else { next }
    }

    /// Steps until the crab wants to wait.
    pub async fn settle(&self) -> Next {
        for _ in 0..500 {
            match self.step().await {
                Next::Now => {}
                later => return later,
            }
        }
        panic!("the crab never waits");
    }

    pub async fn live_until(&self, end: Timestamp) {
        while let Next::At(time) = self.settle().await
            && time < end
        {
            assert!(time > self.clock.now(), "the crab asks to wait for the past");
            self.clock.set(time);
        }
        self.clock.set(end);
    }

    /// Lives until this many cycles have ended, with the chores after them.
    pub async fn live_cycles(&self, cycles: u64) {
        while let Next::At(time) = self.settle().await
            && self.crab.status().unwrap().cycles < cycles
        {
            assert_eq!(self.crab.status().unwrap().problem, None);
            self.clock.set(time);
        }
    }

    pub fn say(&self, text: &str) {
        self.crab.inbox().send(Input::message(text), None).unwrap();
    }

    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.crab.box_path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.crab.box_path().join(path)).unwrap()
    }

    /// The events of one type, as JSON.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let entries = self.crab.journal().events_after(0, usize::MAX).unwrap().into_iter();
        let events = entries.map(|entry| serde_json::to_value::<Event>(entry.event).unwrap());
        events.filter(|event| event["type"] == kind).collect()
    }

    /// One field of each event of one type.
    pub fn field(&self, kind: &str, field: &str) -> Vec<Value> {
        self.events(kind).into_iter().map(|event| event[field].clone()).collect()
    }

    /// The last message of each request.
    pub fn told(&self) -> Vec<String> {
        self.model.requests().iter().map(last_message).collect()
    }
}

pub fn last_message(request: &Value) -> String {
    request["messages"].as_array().unwrap().last().unwrap()["text"].as_str().unwrap().into()
}

/// A sentence that shares little with those of other numbers.
pub fn novel(number: u64) -> String {
    let mut dice = fastrand::Rng::with_seed(number);
    let words = (0..8).map(|_| (0..6).map(|_| dice.lowercase()).collect::<String>());
    words.collect::<Vec<_>>().join(" ")
}

/// Answers reflections and plans well, and leaves think cycles to `think`, which gets the call's number.
pub fn dutiful(mut think: impl FnMut(&Value, u64) -> Say + Send + 'static) -> Arc<ScriptedModel> {
    let mut calls = 0;
    ScriptedModel::answering(move |request| {
        calls += 1;
        let wants = &request["answer_schema"]["properties"];
        if wants["insights"].is_object() {
            let insights =
                [json!({"sources": [1, 2], "text": novel(calls << 20)}), json!({"text": novel(calls << 40)})];
            text(&json!({"insights": insights}).to_string())
        } else if wants["focus"].is_object() {
            text(
                &json!({"focus": "Map the limpets", "projects": ["Limpet map"], "log": "Looked at rocks."}).to_string(),
            )
        } else {
            think(request, calls)
        }
    })
}

/// Thinks something new each time, with this importance.
pub fn musing(importance: u8) -> Arc<ScriptedModel> {
    dutiful(move |_, call| text(&format!("{} [importance: {importance}]", novel(call))))
}
