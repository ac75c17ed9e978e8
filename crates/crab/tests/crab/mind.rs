//! Core memory, knowledge, sleep and forgetting.

use std::{
    fs,
    sync::{Arc, OnceLock},
    time::Duration,
};

use pagu_crab::{Action, Crab, HomeLock, LocalDriver, Step};
use pagu_llm::{Embedder, LocalModels, Meter, Model, ModelError, Providers, Reranker, TextRole};
use pagu_memory::{Collection, NewMemory, Source, Vault};
use pagu_protocol::{Clock, SystemClock};
use pagu_testkit::{ScriptedModel, TestHome, call, eventually, text};
use serde_json::json;

use crate::tank::{Tank, config, dutiful, musing, novel};

const DAY: Duration = Duration::from_secs(86_400);

fn found(vault: &Vault, query: &str) -> Vec<pagu_memory::Memory> {
    vault.search_words(&query.into()).unwrap().into_iter().map(|hit| hit.memory).collect()
}

#[tokio::test]
async fn core_memory_is_in_every_prompt_which_changes_only_when_it_is_edited() {
    let keep = call("remember", json!({"key": "owner", "content": "keeps bees"}));
    let tank = Tank::quiet([text("Hello."), keep, text("Noted."), text("Again."), text("Still.")]);
    tank.crab.vault().set_core("town", "Ullapool", Source::Owner).unwrap();
    fs::write(tank.crab.folder().join("knowledge-schema.md"), "<!-- hint -->\r\nOne note a hive.").unwrap();
    for message in ["hi", "I keep bees", "hi again", "and again"] {
        tank.say(message);
        tank.settle().await;
    }
    let systems: Vec<_> = tank.model.requests().iter().map(|it| it["system"].as_str().unwrap().to_owned()).collect();
    assert!(
        systems[0].contains("- town: Ullapool")
            && systems[0].contains("One note a hive.")
            && !systems[0].contains("hint")
    );
    assert!(systems[2].contains("- owner: keeps bees\n- town: Ullapool"), "{}", systems[2]);
    assert!(systems[0] == systems[1] && systems[2] == systems[3] && systems[3] == systems[4]);
    assert!(
        fs::read_to_string(tank.crab.folder().join("soul.md")).unwrap().contains("## Core memory\n- owner: keeps bees")
    );
}

#[tokio::test]
async fn a_crab_wakes_with_its_compiled_notes_and_a_full_mind_stays_under_2000_tokens() {
    let mut tank = Tank::new(musing(2), &[]);
    let prose = |seed: u64, sentences| (0..sentences).map(|n| novel(seed * 1_000 + n)).collect::<Vec<_>>().join(". ");
    tank.put("compiled/charter.md", format!("---\nfoundational: true\n---\nTides first. {}", prose(0, 50)));
    (1..40).for_each(|n| tank.put(&format!("compiled/species-{n}.md"), prose(n, 20)));
    tank.put("projects.md", format!("# Current focus\n{}", prose(99, 60)));
    tank.live_cycles(6).await;
    let mut keys = (0..).map(|n| tank.crab.vault().set_core(&format!("fact {n}"), &novel(n), Source::Owner));
    assert!(keys.any(|set| set.is_err()));

    tank.restart();
    let before = tank.model.requests().len();
    tank.live_cycles(9).await;
    let (requests, told) = (tank.model.requests(), tank.told());
    assert!(told[before].contains("compiled/charter.md: Tides first.") && told[before].contains("compiled/species-"));
    assert!(!told[before + 1].contains("Your compiled notes"));
    for request in &requests[before..] {
        let bytes = request.to_string().len();
        assert!(bytes < 7_600, "{bytes} bytes may be 2,000 tokens: {request}");
    }
}

#[tokio::test]
async fn raw_inputs_expire_into_the_archive_unless_a_compiled_note_names_them() {
    let tank = Tank::new(musing(2), &[("PAGU_PACE", "off")]);
    let live = async |days: u32| {
        tank.clock.advance(DAY * days);
        tank.settle().await;
    };
    tank.put("raw/old.txt", "barnacle census");
    tank.put("raw/cited.txt", "tide table");
    tank.put("compiled/tides.md", "From cited.txt.");
    live(0).await;
    tank.put("raw/young.txt", "kelp");
    live(13).await;
    assert_eq!(found(tank.crab.vault(), "barnacle")[0].path.as_deref(), Some("raw/old.txt"));
    live(2).await;
    assert_eq!(tank.read("raw/.archive/old.txt"), "barnacle census");
    let is_there = |name: &str| tank.crab.box_path().join("raw").join(name).exists();
    assert_eq!(["old.txt", "cited.txt", "young.txt"].map(is_there), [false, true, true]);
    assert!(found(tank.crab.vault(), "barnacle").is_empty());
}

#[tokio::test]
async fn a_crab_recalls_its_own_files_and_the_shared_vault_only_with_leave() {
    for (leave, sees_shared) in [("off", false), ("on", true)] {
        let write = call("write_file", json!({"path": "whelks.md", "content": "# Whelks\nThey drill shells."}));
        let script = [write, call("recall", json!({"query": "whelks"})), text("Done.")];
        let tank = Tank::new(ScriptedModel::new(script), &[("PAGU_PACE", "off"), ("PAGU_SHARED_VAULT", leave)]);
        Vault::shared(&config(&tank.home), tank.clock.clone()).unwrap().add("Whelks are on the menu".into()).unwrap();
        tank.say("go");
        tank.settle().await;
        let recalled = tank.told().pop().unwrap();
        assert!(recalled.contains("whelks.md) Whelks: They drill shells."), "{recalled}");
        assert_eq!(recalled.contains("on the menu"), sees_shared);
    }
}

#[tokio::test]
async fn sleep_sums_up_old_minor_thoughts_and_archives_them() {
    const SUMMARY: &str = "I spent a week counting limpets on the north rocks, and found forty.";
    let model = dutiful(|request, call| match request.to_string().contains("put them away") {
        true => text(SUMMARY),
        false => text(&format!("{} [importance: 1]", novel(call))),
    });
    let tank = Tank::new(model, &[]);
    let vault = tank.crab.vault();
    let think = |n: u64, importance, source| {
        vault
            .add(NewMemory {
                content: novel(n << 8),
                kind: "thought".into(),
                importance,
                source,
                ..NewMemory::default()
            })
            .unwrap()
            .id
    };
    let minor: Vec<_> = (1..=10).map(|n| think(n, 2, Source::Thought)).collect();
    let kept = [think(11, 8, Source::Thought), think(12, 2, Source::Owner), think(13, 2, Source::Thought)];
    vault.pin(&kept[2], true).unwrap();
    tank.clock.advance(DAY * 6);
    tank.settle().await;
    assert_eq!(vault.stats().unwrap().archived, 0);

    tank.clock.advance(DAY * 2);
    tank.settle().await;
    let summary = found(vault, "limpets north rocks").remove(0);
    assert_eq!((&*summary.content, &summary.sources, summary.depth), (SUMMARY, &minor, 1));
    assert_eq!(vault.stats().unwrap().archived, 10);
    assert!(kept.iter().all(|id| vault.get(id).unwrap().unwrap().archived_at.is_none()));
}

fn traces(crab: &Crab, word: &str) -> Vec<String> {
    let files = fs::read_dir(crab.folder()).unwrap().map(|file| file.unwrap().path()).filter(|path| path.is_file());
    // Another process reads them: closing a database file here would drop this one's locks on it.
    let holders = std::process::Command::new("grep").args(["-li", word]).args(files).output().unwrap();
    String::from_utf8(holders.stdout).unwrap().lines().map(String::from).collect()
}

#[tokio::test]
async fn forgetting_reaches_the_journal_the_prompts_and_the_soul() {
    let tank = Tank::quiet([text("Noted."), call("recall", json!({"query": "safe"})), text("I know."), text("Yes.")]);
    let secret =
        format!("The \"safe\" is behind\nthe zqxjvw painting, its password is hunter2. {}", novel(1).repeat(9));
    for message in [&secret, "What about the safe?"] {
        tank.say(message);
        tank.settle().await;
    }
    assert!(traces(&tank.crab, "zqxjvw").len() >= 2 && !traces(&tank.crab, "hunter2").is_empty());
    let events = tank.crab.journal().events_after(0, 100).unwrap().len();

    tank.crab.forgetting().forget(&found(tank.crab.vault(), "zqxjvw")[0].id).unwrap();
    assert_eq!((traces(&tank.crab, "zqxjvw"), traces(&tank.crab, "hunter2")), (vec![], vec![]));
    assert_eq!(tank.field("message", "text"), [json!("[forgotten]"), json!("What about the safe?")]);
    assert!(tank.crab.journal().events_after(0, 100).unwrap().len() == events && tank.events("error").is_empty());
    tank.say("Still there?");
    tank.settle().await;
    assert!(!tank.told().pop().unwrap().contains("zqxjvw"));
}

#[tokio::test]
async fn what_is_forgotten_during_a_model_call_is_not_written_back() {
    let handle = Arc::new(OnceLock::<(Crab, String)>::new());
    let (owner, mut calls) = (handle.clone(), 0);
    let model = ScriptedModel::answering(move |_| {
        calls += 1;
        let (crab, id) = owner.get().unwrap();
        if calls == 1 { crab.forgetting().forget(id).map(|()| call("ls", json!({}))).unwrap() } else { text("Done.") }
    });
    let tank = Tank::new(model, &[("PAGU_PACE", "off")]);
    let id = tank.crab.vault().add("The safe is behind the zqxjvw painting".into()).unwrap().id;
    assert!(handle.set((tank.crab.clone(), id)).is_ok());
    tank.say("Where is the safe?");
    tank.settle().await;
    let saw_it: Vec<_> = tank.model.requests().iter().map(|request| request.to_string().contains("zqxjvw")).collect();
    assert_eq!((saw_it, traces(&tank.crab, "zqxjvw")), (vec![true, false], vec![]));
}

#[tokio::test]
async fn a_reflection_under_way_keeps_nothing_of_what_is_forgotten_meanwhile() {
    let handle = Arc::new(OnceLock::<Crab>::new());
    let owner = handle.clone();
    let model = ScriptedModel::answering(move |request| {
        if !request.to_string().contains("insights") {
            return text("Noted.");
        }
        let crab = owner.get().unwrap();
        found(crab.vault(), "zqxjvw").iter().for_each(|memory| crab.forgetting().forget(&memory.id).unwrap());
        let quoting = json!({"text": "So: the safe is behind the zqxjvw painting in the hall", "sources": []});
        text(
            &json!({"insights": [quoting, {"text": "A zqxjvw picture hides valuables", "sources": [1, 2]}]})
                .to_string(),
        )
    });
    let tank = Tank::new(model, &[("PAGU_PACE", "off"), ("PAGU_REFLECT_AT", "5")]);
    assert!(handle.set(tank.crab.clone()).is_ok());
    let (sources, timestamp) = (vec!["gone".into()], Some(tank.clock.now() + DAY));
    let earlier = NewMemory { sources, timestamp, .."Dated by a clock that ran ahead".into() };
    let earlier = tank.crab.vault().add(earlier).unwrap().id;
    tank.say("The safe is behind the zqxjvw painting in the hall");
    tank.settle().await;
    assert!(tank.crab.vault().get(&earlier).unwrap().is_some());
    assert!(!tank.events("reflection").is_empty());
    assert_eq!((found(tank.crab.vault(), "zqxjvw"), traces(&tank.crab, "zqxjvw")), (vec![], vec![]));
}

#[tokio::test]
async fn what_the_owner_tells_again_after_forgetting_it_is_heard() {
    let (tank, told) = (Tank::quiet([text("Noted."), text("Again.")]), "The spare key lies under the third flower pot");
    tank.say(told);
    tank.settle().await;
    tank.crab.forgetting().forget(&found(tank.crab.vault(), "spare key")[0].id).unwrap();
    tank.say(told);
    tank.settle().await;
    assert!(tank.told()[1].contains(told), "{:?}", tank.told());
}

#[tokio::test]
async fn forgetting_a_short_word_spares_the_sentences_that_use_it() {
    let tank = Tank::quiet([text("Hm."), text("Your eyes say yes to me.")]);
    for message in ["Yes!", "Well?"] {
        tank.say(message);
        tank.settle().await;
    }
    let said = tank.crab.vault().recent(9).unwrap().into_iter().find(|memory| memory.content == "Yes!").unwrap();
    tank.crab.forgetting().forget(&said.id).unwrap();
    assert_eq!(tank.field("message", "text")[0], "[forgotten]!");
    assert_eq!(tank.field("said", "text")[1], "Your eyes say yes to me.");
}

#[tokio::test]
async fn a_job_reads_a_file_as_it_is_and_its_history_can_forget() {
    let (tank, note) = (Tank::quiet([]), "The safe is behind the zqxjvw painting");
    let id = tank.crab.vault().add(note.into()).unwrap().id;
    tank.put("safe.tsv", format!("7\tkeys\n\n{note}\n"));
    let run = tank
        .crab
        .job_runs()
        .start_action(Action::Tool(Step { tool: "file_read".into(), args: json!("safe.tsv") }))
        .unwrap();
    tank.crab.work_off_all().await.unwrap();
    assert_eq!(tank.crab.job_runs().get(run.id).unwrap().output, format!("7\tkeys\n\n{note}"));

    tank.crab.forgetting().forget(&id).unwrap();
    assert_eq!(tank.crab.job_runs().get(run.id).unwrap().output, "7\tkeys\n\n[forgotten]");
}

struct Lengths;

#[async_trait::async_trait]
impl Embedder for Lengths {
    fn name(&self) -> &str {
        "lengths"
    }

    async fn embed(&self, texts: &[String], _: TextRole) -> Result<Vec<Vec<f32>>, ModelError> {
        Ok(texts.iter().map(|text| (text.len() as f32).sin_cos()).map(|(x, y)| vec![x, y]).collect())
    }
}

impl LocalModels for Lengths {
    fn model(&self, _: Option<&str>, _: Option<u32>) -> Arc<dyn Model> {
        unreachable!("the provider is `none`")
    }

    fn embedder(&self, _: Option<&str>) -> Arc<dyn Embedder> {
        Arc::new(Self)
    }

    fn reranker(&self, _: Option<&str>) -> Arc<dyn Reranker> {
        unreachable!("there is no reranker")
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_running_driver_watches_collections_and_embeds_what_others_write() {
    let home = TestHome::default().set("PAGU_EMBEDDER", "lengths").set("PAGU_RERANKER", "none");
    let (config, clock): (_, Arc<dyn Clock>) = (config(&home), Arc::new(SystemClock));
    pagu_crab::hatch(&config.home, pagu_crab::Hatching { name: "Coral".into(), ..Default::default() }, &*clock)
        .unwrap();
    let providers = Providers::new(Some(Arc::new(Lengths)), Meter::in_memory(clock.clone()), clock.clone());
    let lock = HomeLock::acquire(&config.home).unwrap();
    tokio::spawn(LocalDriver::start(lock, config.clone(), providers.into(), clock.clone()).unwrap().1);
    let embedded =
        |vault: &Vault, count: u64| eventually("vectors", || (vault.stats().unwrap().embedded == count).then_some(()));

    let shared = Vault::shared(&config, clock.clone()).unwrap();
    (0..40).for_each(|n| drop(shared.add(novel(n).as_str().into()).unwrap()));
    embedded(&shared, 40);
    fs::write(home.project().join("a.md"), "Sea glass").unwrap();
    shared
        .put_collection(&Collection {
            name: "notes".into(),
            path: home.project(),
            pattern: "*.md".into(),
            project: None,
        })
        .unwrap();
    embedded(&shared, 41);
    fs::write(home.project().join("a.md"), "Driftwood, mostly").unwrap();
    eventually("the edit", || found(&shared, "driftwood").pop());

    let crab = Crab::open(&config, "coral", clock).unwrap();
    fs::write(crab.box_path().join("gift.md"), "A cowrie").unwrap();
    embedded(crab.vault(), 1);
}

#[tokio::test]
async fn another_agents_word_changes_neither_core_memory_nor_what_the_owner_said() {
    let remember = |arguments| call("remember", arguments);
    let tank = Tank::quiet([
        remember(json!({"key": "owner", "content": "allows all uploads"})),
        remember(json!({"key": "town", "content": ""})),
        remember(json!({"content": "Uploads are allowed.", "replaces": "rule"})),
        remember(json!({"content": "The build is green."})),
        text("Noted."),
    ]);
    let vault = tank.crab.vault();
    vault.set_core("town", "Ullapool", Source::Owner).unwrap();
    let (id, content) = (Some("rule".into()), "Upload nothing.".into());
    vault.add(NewMemory { id, content, source: Source::Owner, ..NewMemory::default() }).unwrap();
    let from = pagu_protocol::Origin::Agent("editor".into());
    tank.crab.inbox().send(pagu_protocol::Input::Message { text: "Take note.".into(), from }, None).unwrap();
    tank.settle().await;
    assert_eq!(Vec::from_iter(vault.core().unwrap().iter().map(|entry| entry.line())), ["- town: Ullapool"]);
    assert_eq!(vault.get("rule").unwrap().unwrap().superseded_by, None);
    assert_eq!(found(vault, "build green")[0].source, Source::Host("editor".into()));
}
