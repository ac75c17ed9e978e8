//! Faults under the real driver, for which a test must hold the clock or plant the bug.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use pagu_crab::{Action, Driver, Hatching, HomeLock, LocalDriver, NewJob};
use pagu_llm::{Embedder, LocalModels, Meter, Model, ModelError, Price, Providers, Reranker, TextRole};
use pagu_protocol::{Clock, Input};
use pagu_testkit::{ScriptedModel, TestHome, call, eventually, text};
use serde_json::{Value, json};

use crate::tank::{config, last_message, musing};

/// Real time, which can jump. Timers know nothing of that, and only come round sooner than real ones.
#[derive(Default)]
struct Jumpy {
    offset: Mutex<SignedDuration>,
    /// Each sleeper holds a clone.
    bed: Arc<()>,
}

#[async_trait::async_trait]
impl Clock for Jumpy {
    fn now(&self) -> Timestamp {
        Timestamp::now() + *self.offset.lock().unwrap()
    }

    fn zone(&self) -> TimeZone {
        TimeZone::UTC
    }

    async fn sleep(&self, duration: Duration) {
        let _asleep = self.bed.clone();
        tokio::time::sleep(duration.min(Duration::from_millis(20))).await;
    }
}

/// Lends the model. As a reranker it has a bug, which the word "urchin" brings out until it is mended.
#[derive(Clone)]
struct Parts {
    model: Arc<ScriptedModel>,
    is_mended: Arc<AtomicBool>,
}

impl LocalModels for Parts {
    fn model(&self, _: Option<&str>, _: Option<u32>) -> Arc<dyn Model> {
        self.model.clone()
    }

    fn embedder(&self, _: Option<&str>) -> Arc<dyn Embedder> {
        Arc::new(self.clone())
    }

    fn reranker(&self, _: Option<&str>) -> Arc<dyn Reranker> {
        Arc::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Embedder for Parts {
    fn name(&self) -> &str {
        "lengths"
    }

    async fn embed(&self, texts: &[String], _: TextRole) -> Result<Vec<Vec<f32>>, ModelError> {
        Ok(texts.iter().map(|text| vec![1.0, text.len() as f32]).collect())
    }
}

#[async_trait::async_trait]
impl Reranker for Parts {
    async fn rerank(&self, query: &str, documents: &[String]) -> Result<Vec<f32>, ModelError> {
        assert!(self.is_mended.load(Relaxed) || !query.contains("urchin"), "a spine in the works");
        Ok(vec![0.0; documents.len()])
    }
}

/// Coral and Pearl, alive.
struct Shore {
    machine: Arc<LocalDriver>,
    clock: Arc<Jumpy>,
    parts: Parts,
    _home: TestHome,
}

impl Shore {
    fn new(model: Arc<ScriptedModel>, pace: &str) -> Self {
        model.info.lock().unwrap().price = Some(Price::default());
        let home = TestHome::default().set("PAGU_PROVIDER", "local").set("PAGU_PACE", pace);
        let home = home.set("PAGU_EMBEDDER", "lengths").set("PAGU_RERANKER", "spiny");
        let (config, clock, parts) =
            (config(&home), Arc::<Jumpy>::default(), Parts { model, is_mended: Arc::default() });
        for name in ["Coral", "Pearl"] {
            pagu_crab::hatch(&config.home, Hatching { name: name.into(), ..Hatching::default() }, &*clock).unwrap();
        }
        let providers = Providers::new(Some(Arc::new(parts.clone())), Meter::in_memory(clock.clone()), clock.clone());
        let lock = HomeLock::acquire(&config.home).unwrap();
        let (machine, lives) = LocalDriver::start(lock, config, providers.into(), clock.clone()).unwrap();
        tokio::spawn(lives);
        Self { machine, clock, parts, _home: home }
    }

    fn jump(&self, hours: i64) {
        eventually("both crabs to sleep", || (Arc::strong_count(&self.clock.bed) > 2).then_some(()));
        *self.clock.offset.lock().unwrap() += SignedDuration::from_hours(hours);
    }

    async fn say(&self, crab: &str, text: &str) {
        self.machine.send(crab, Input::message(text), None).await.unwrap();
    }

    fn events(&self, crab: &str, kind: &str) -> Vec<Value> {
        let entries = self.machine.crab(crab).unwrap().journal().events_after(0, 10_000).unwrap();
        entries.into_iter().map(|entry| json!(entry)).filter(|event| event["type"] == kind).collect()
    }

    fn nth(&self, crab: &str, kind: &str, count: usize) -> Value {
        eventually(kind, || self.events(crab, kind).into_iter().nth(count - 1))
    }

    fn notice(&self, crab: &str, words: &str) -> String {
        let texts = || self.events(crab, "notice").into_iter().map(|event| event["text"].to_string());
        eventually(words, || texts().find(|text| text.contains(words)))
    }

    fn remind(&self, schedule: &str) {
        let job = NewJob::new(schedule, Action::Remind { text: schedule.into() });
        self.machine.crab("coral").unwrap().jobs().add(job).unwrap();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_clock_set_back_a_year_does_not_make_a_crab_or_its_jobs_wait_a_year() {
    let shore = Shore::new(musing(1), "1h");
    shore.remind("every 2h");
    shore.remind("in 30d");
    ["coral", "pearl"].iter().for_each(|crab| drop(shore.nth(crab, "cycle_end", 1)));
    let jobs = || shore.machine.crab("coral").unwrap().jobs().list().unwrap();
    let appointment = jobs()[1].next;
    shore.jump(-24 * 365);
    for crab in ["coral", "pearl"] {
        assert!(shore.notice(crab, "The clock was set back by about 36").contains("Waits now follow"));
    }
    assert_eq!(shore.events("coral", "cycle_start").len(), 1);
    shore.jump(3);
    ["coral", "pearl"].iter().for_each(|crab| drop(shore.nth(crab, "cycle_end", 2)));
    assert!(shore.nth("coral", "said", 1)["text"].as_str().unwrap().starts_with("Reminder: every 2h"));
    assert_eq!(jobs()[1].next, appointment);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn after_a_night_asleep_what_fell_due_is_done_once() {
    let shore = Shore::new(musing(1), "1h");
    shore.remind("every 1h");
    shore.remind("in 2h");
    ["coral", "pearl"].iter().for_each(|crab| drop(shore.nth(crab, "cycle_end", 1)));
    shore.jump(9);
    ["coral", "pearl"].iter().for_each(|crab| drop(shore.nth(crab, "cycle_end", 2)));
    shore.notice("pearl", "This machine slept, or its clock jumped, for about 9h");
    assert!(shore.nth("coral", "said", 2)["text"].as_str().unwrap().starts_with("Reminder: in 2h (This was due"));
    shore.say("coral", "Good morning.").await;
    shore.nth("coral", "said", 3);
    assert_eq!(Vec::from_iter(shore.events("coral", "job_start").iter().map(|run| run["missed"].clone())), [9, 1]);
    assert_eq!(shore.events("coral", "cycle_start").len(), 3);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_panic_in_a_tool_fails_the_call_and_one_outside_it_holds_up_one_crab() {
    let model = ScriptedModel::answering(|request| match last_message(request) {
        told if told.contains("Look it up")
            && request["messages"][1].is_null()
            && !told.contains("Your owner said") =>
        {
            call("recall", json!({"query": "urchin"}))
        }
        _ => text("Here I am."),
    });
    let shore = Shore::new(model, "off");
    for note in ["An urchin has five teeth.", "The urchin grazes on kelp."] {
        shore.machine.crab("coral").unwrap().vault().add(note.into()).unwrap();
    }
    shore.say("coral", "Look it up.").await;
    let result = shore.nth("coral", "tool_result", 1);
    assert_eq!(
        (&result["ok"], &result["output"]),
        (&json!(false), &json!("Error: recall crashed: a spine in the works"))
    );
    shore.nth("coral", "cycle_end", 1);

    shore.say("coral", "And the urchin?").await;
    let problem = eventually("the problem", || shore.machine.crabs().unwrap().remove(0).problem);
    assert_eq!(problem, "a bug in pagu stopped its step (a spine in the works). Please report it");
    shore.say("pearl", "Hello.").await;
    shore.nth("pearl", "said", 1);
    shore.parts.is_mended.store(true, Relaxed);
    shore.nth("coral", "said", 2);
    shore.notice("coral", "Working again");
    assert!(last_message(shore.parts.model.requests().last().unwrap()).contains("And the urchin?"));
}
