use std::sync::Arc;

use pagu_crab::{BriefKind, NewMonitor, Next, ProjectState, RevisionKind, Steer};
use pagu_llm::{ModelError, Price};
use pagu_protocol::{Clock, Input};
use pagu_testkit::{Say, ScriptedModel, Site, call, text};
use serde_json::{Value, json};

use crate::{
    month::{DAY, Web, article, shelve},
    tank::{Tank, last_message},
};

const ROAM: &str = "Limpets roam up to 42 centimetres from their scar on each tide.";
const GLUE: &str = "Barnacles glue their heads to rock with a protein cement.";
const TEETH: &str = "Limpet teeth are made of goethite fibres.";

fn shore() -> Site {
    Site::new(&[("/roam", "Roaming", ROAM), ("/glue", "Cement", GLUE), ("/teeth", "Teeth", TEETH)])
}

/// Plans one part, named after the last word that it knows, and writes what it is shown. All else goes to `think`.
fn replies(mut think: impl FnMut(&str, &Value) -> Say + Send + 'static) -> impl FnMut(&Value) -> Say + Send {
    move |request| {
        let prompt = last_message(request);
        let facts = [("teeth", TEETH), ("glue", GLUE), ("roam", ROAM)];
        if let Some(asked) = prompt.strip_prefix("Plan the research") {
            let asked = asked.split("\n\n").nth(1).unwrap();
            let (word, fact) = facts.into_iter().find(|(word, _)| asked.contains(word)).unwrap_or(facts[0]);
            let title = if prompt.contains("It follows report") {
                "Limpet roam notes".into()
            } else {
                format!("Limpet {word} notes")
            };
            text(&json!({"title": title, "parts": [{"heading": word, "needs": [{"ask": fact}]}]}).to_string())
        } else if let Some((_, fact)) = facts.iter().find(|(word, _)| prompt.contains(&format!("section \"{word}\""))) {
            let mark = prompt.rsplit_once(fact).unwrap().0.rsplit_once("[p").unwrap().1.split_once(']').unwrap().0;
            text(&format!("{} [p{mark}].", fact.trim_end_matches('.')))
        } else if prompt.contains("Write the opening") {
            text(&format!("**{}**", prompt.lines().find(|line| line.ends_with("].")).unwrap()))
        } else {
            think(&prompt, request)
        }
    }
}

fn researcher(think: impl FnMut(&str, &Value) -> Say + Send + 'static) -> Arc<ScriptedModel> {
    ScriptedModel::answering(replies(think))
}

fn beside(site: &Site, model: Arc<ScriptedModel>, more: &[(&str, &str)]) -> Tank {
    let (address, url) = (site.0.address.to_string(), site.0.url(""));
    Tank::new(model, &[&[("PAGU_ALLOW_HOSTS", &*address), ("PAGU_SEARCH_URL", &*url)], more].concat())
}

fn state(tank: &Tank, id: &str) -> ProjectState {
    tank.crab.projects().get(id).unwrap().state
}

#[tokio::test]
async fn free_cycles_become_linked_reports_that_repeat_nothing_and_then_the_crab_rests() {
    let mut questions =
        ["How far do limpets roam?", "Limpets: how far do they roam?", "What are limpet teeth made of?"].into_iter();
    let model = researcher(move |_, _| {
        text(&questions.next().map_or("Enough. [rest]".into(), |it| format!("Hm. [question: {it}]")))
    });
    let site = shore();
    let tank = beside(&site, model, &[]);
    tank.live_cycles(6).await;
    let Next::At(later) = tank.settle().await else { panic!("it never wakes") };
    assert_eq!(tank.field("cycle_start", "trigger"), ["wake", "project", "free", "free", "project", "free"]);
    assert!(
        later > tank.clock.now() + DAY / 25
            && tank.crab.status().unwrap().resting.unwrap().reason.contains("nothing is open")
    );
    let told = tank.told();
    assert!(
        told[4].contains("P1 Limpet roam notes, in research/limpet-roam-notes.md: Limpets roam up to 42"),
        "{}",
        told[4]
    );
    assert!(told[5].contains("only repeated P1") && told[6].contains("already has these reports"), "{told:#?}");
    assert!(tank.read("research/limpet-teeth-notes.md").contains("- [Limpet roam notes](limpet-roam-notes.md)"));
    assert!(tank.crab.projects().list().unwrap().iter().all(|it| it.unchecked.is_empty() && it.verified == 2));
    assert!(tank.read("library.md").contains("See also [Limpet teeth notes](<research/limpet-teeth-notes.md>)"));
    let brief = tank.crab.briefs().write(BriefKind::Evening).unwrap();
    assert!(
        brief.contains(&format!("Learned: Limpet teeth notes (P2). {TEETH}")) && !brief.contains("Wrote"),
        "{brief}"
    );

    tank.live_until(tank.clock.now() + 30 * DAY).await;
    assert!(tank.model.requests().len() < told.len() + 12, "{}", tank.model.requests().len());
}

#[tokio::test]
async fn the_days_reports_have_a_limit_that_does_not_hold_up_the_owner() {
    let site = shore();
    let tank = beside(
        &site,
        researcher(|_, _| text("[question: How far do limpets roam?]")),
        &[("PAGU_REPORTS_PER_DAY", "1")],
    );
    tank.live_until(tank.clock.now() + DAY / 2).await;
    assert_eq!(
        (tank.crab.status().unwrap().cycles, tank.field("resting", "until")),
        (2, vec![json!("2027-03-02T00:00:00Z")])
    );
    tank.crab.projects().add("How do barnacles glue themselves?").unwrap();
    tank.settle().await;
    assert_eq!((state(&tank, "P2"), tank.crab.status().unwrap().cycles), (ProjectState::Finished, 3));
}

#[tokio::test]
async fn with_no_model_a_question_gets_a_brief_and_set_phrases_steer_it() {
    let site = shore();
    let tank = beside(&site, ScriptedModel::new([]), &[("PAGU_PROVIDER", "none")]);
    tank.say("Keep me up to date on how far limpets roam.");
    tank.settle().await;
    let project = tank.crab.projects().get("P1").unwrap();
    assert!(project.answer == ROAM && project.watching == ["how far limpets roam"], "{project:?}");
    assert!(!tank.events("progress").is_empty() && tank.field("said", "answers")[0].is_array());
    for (phrase, answer) in
        [("More like this!", "more like"), ("Go deeper on limpet teeth", "go deeper"), ("drop it", "dropped")]
    {
        let before = tank.events("said").len();
        tank.say(phrase);
        tank.settle().await;
        assert!(tank.field("said", "text")[before].to_string().contains(answer), "{:?}", tank.field("said", "text"));
    }
    let report = tank.read(&project.report.unwrap());
    assert!(report.contains("42 centimetres") && report.contains("goethite"), "{report}");
    assert!(state(&tank, "P1") == ProjectState::Dropped && tank.crab.projects().sources("P1").unwrap().is_empty());
}

#[tokio::test]
async fn what_is_dropped_stays_dropped_and_only_the_owner_steers() {
    let model = researcher(|prompt, _| match prompt {
        _ if prompt.contains("It is ") && prompt.contains("said so") => {
            call("use_tool", json!({"tool": "project", "arguments": {"action": "resume", "project": "P1"}}))
        }
        _ => text("Hm. [question: Do limpets roam by night?]"),
    });
    let site = shore();
    let mut tank = beside(&site, model, &[]);
    tank.crab.projects().add("How far do limpets roam?").unwrap();
    tank.step().await;
    tank.step().await;
    tank.crab.projects().steer("P1", Steer::Drop, "").unwrap();
    tank.restart();
    tank.crab.assignments().add("A page said so.", "test", None).unwrap();
    tank.live_until(tank.clock.now() + DAY / 48).await;
    assert!(tank.field("tool_result", "output").iter().any(|it| it.to_string().contains("only your owner")));
    assert_eq!((tank.crab.projects().list().unwrap().len(), state(&tank, "P1")), (1, ProjectState::Dropped));
    assert!(tank.told().last().unwrap().contains("keep off it: Limpet roam"));
}

#[tokio::test]
async fn a_message_about_a_report_opens_with_its_card_and_its_verified_claims() {
    let site = shore();
    let tank = beside(&site, researcher(|_, _| text("So it is.")), &[("PAGU_PACE", "off")]);
    tank.crab.projects().add("How far do limpets roam?").unwrap();
    tank.crab.projects().steer("P1", Steer::Tell, "My shore is granite.").unwrap();
    tank.crab.projects().add("How do barnacles glue themselves?").unwrap();
    tank.settle().await;
    assert!(tank.told()[0].contains("My shore is granite.") && tank.events("cycle_start").len() == 2);
    tank.say("How many centimetres does a limpet roam?");
    tank.settle().await;
    let told = tank.told().pop().unwrap();
    for part in ["P1 “Limpet roam notes”", "The owner says: My shore is granite.", "42 centimetres", "/roam#:~:text="]
    {
        assert!(told.contains(part) && !told.contains("cement ("), "{part} in {told}");
    }
}

#[tokio::test]
async fn going_deeper_keeps_the_owners_edits_and_the_old_text() {
    let site = shore();
    let tank = beside(&site, researcher(|_, _| text("Seen.")), &[("PAGU_PACE", "off")]);
    tank.crab.projects().add("How far do limpets roam?").unwrap();
    tank.settle().await;
    let path = "research/limpet-roam-notes.md";
    let edited = tank.read(path).replace("## Sources", "## My notes\n\nI like them.\n\n## Sources");
    tank.put(path, &edited);
    tank.settle().await;
    tank.crab.projects().steer(path, Steer::Deeper, "their teeth").unwrap();
    tank.settle().await;
    let (report, history) = (tank.read(path), tank.crab.projects().history("P1").unwrap());
    for part in [
        "## roam\n\nLimpets roam up to 42 centimetres from their scar on each tide [[1]](http",
        "I like them",
        "goethite",
    ] {
        assert!(report.contains(part), "{part} in {report}");
    }
    assert_eq!(
        (report.matches("## Sources").count(), history[0].kind, &history[0].before),
        (1, RevisionKind::Deepened, &Some(edited))
    );
}

#[tokio::test]
async fn a_reflection_becomes_the_next_step_and_the_planner_knows_the_owners_facts() {
    let model = researcher(|prompt, request| match &request["answer_schema"]["properties"] {
        wants if wants["insights"].is_object() => {
            let steps = [json!({"project": "P1", "step": "Recheck the figure for night tides"})];
            text(&json!({"insights": [{"text": "The figure may hold only by day."}], "steps": steps}).to_string())
        }
        wants if wants["focus"].is_object() => text(r#"{"focus": "Limpets"}"#),
        _ if prompt.contains("Next step: Recheck") => call("write_file", json!({"path": "night.py", "content": "1"})),
        _ => text("Done. [importance: 1]"),
    });
    let site = shore();
    let tank = beside(&site, model, &[("PAGU_REFLECT_AT", "7"), ("PAGU_PLAN_EVERY", "2")]);
    tank.crab.vault().set_core("shore", "Forty limpets a metre", pagu_memory::Source::Owner).unwrap();
    tank.crab.projects().add("How far do limpets roam?").unwrap();
    tank.live_cycles(3).await;
    assert_eq!(tank.field("cycle_start", "mood")[1], "P1: Recheck the figure for night tides");
    let project = tank.crab.projects().get("P1").unwrap();
    assert!(project.files == ["night.py"] && project.steps.is_empty(), "{project:?}");
    let plan = tank.told().into_iter().find(|told| told.contains("time to plan")).unwrap();
    assert!(plan.contains("Forty limpets") && plan.contains("P1 Limpet roam"), "{plan}");
}

#[tokio::test]
async fn a_stop_holds_and_the_owners_rules_hold_for_a_project() {
    let site = shore();
    let tank =
        beside(&site, researcher(|_, _| text("No.")), &[("PAGU_PACE", "off"), ("PAGU_BLOCK_TOOLS", "web_fetch")]);
    tank.crab.projects().add("How far do limpets roam?").unwrap();
    tank.live_until(tank.clock.now() + 3 * DAY).await;
    assert!(tank.model.requests().is_empty() && state(&tank, "P1") == ProjectState::Stopped);
    assert!(tank.events("said").len() == 1 && tank.field("said", "text")[0].to_string().contains("stopped work on"));

    let tank = beside(&site, researcher(|_, _| text("No.")), &[("PAGU_PACE", "off")]);
    tank.crab.projects().add("How far do limpets roam?").unwrap();
    tokio::select! {
        biased;
        () = async { while tank.events("progress").is_empty() { tokio::task::yield_now().await } } => {}
        _ = tank.settle() => panic!("it was not caught at work"),
    }
    tank.crab.inbox().send(Input::Stop, None).unwrap();
    tank.live_until(tank.clock.now() + 3 * DAY).await;
    assert_eq!(state(&tank, "P1"), ProjectState::Stopped);
    tank.crab.projects().steer("P1", Steer::Resume, "").unwrap();
    tank.settle().await;
    assert_eq!(state(&tank, "P1"), ProjectState::Finished);
}

#[tokio::test]
async fn research_that_meets_the_cap_is_finished_when_it_lifts() {
    let (site, mut is_first, mut inner) = (shore(), true, replies(|_, _| text("No.")));
    let capped = ScriptedModel::answering(move |request| match std::mem::take(&mut is_first) {
        true => Say::Fail(ModelError::Budget { message: "the daily cap".into(), until: None }),
        false => inner(request),
    });
    capped.info.lock().unwrap().price = Some(Price::default());
    let tank = beside(&site, capped, &[("PAGU_PACE", "off")]);
    tank.crab.projects().add("How far do limpets roam?").unwrap();
    tank.live_until(tank.clock.now() + DAY / 2).await;
    assert!(
        state(&tank, "P1") == ProjectState::Open && tank.field("said", "text")[0].to_string().contains("unfinished")
    );
    tank.live_until(tank.clock.now() + DAY).await;
    let library = tank.crab.projects().library().unwrap();
    assert!(library.len() == 1 && library[0].state == ProjectState::Finished, "{library:?}");
    assert!(!tank.read(library[0].report.as_ref().unwrap()).contains("unfinished"));
}

#[tokio::test]
async fn a_revision_that_fails_the_check_gives_way_to_the_sources_words() {
    let web = Web::default();
    let host = web.host();
    let page =
        |fee: u32| article("Fees", &format!("<p>A berth costs {fee} euros a night. The office opens at dawn.</p>"));
    web.set("/fees", 200, page(20));
    let wrong = json!({"edits": [{"sentence": 3, "text": "A berth costs 53 euros a night [p1]."}], "summary": "It is 53.", "conclusion_changed": true});
    let tank = Tank::new(
        ScriptedModel::new([text(&wrong.to_string())]),
        &[("PAGU_PACE", "off"), ("PAGU_ALLOW_HOSTS", &host.address.to_string())],
    );
    let table = format!(
        "# Fees\n\n| Place | Fee |\n|---|---|\n| Berth | A berth costs 20 euros a night ([fees]({})) |\n",
        host.url("/fees")
    );
    shelve(&tank, "fees.md", &table);
    tank.settle().await;
    web.set("/fees", 200, page(35));
    tank.live_until(tank.clock.now() + 2 * DAY).await;
    let (report, said) = (tank.read("fees.md"), tank.field("said", "text")[0].to_string());
    assert!(
        report.contains("| Berth | “A berth costs 35 euros a night” [[1]](http") && report.ends_with(" |\n"),
        "{report}"
    );
    assert!(said.contains("The conclusion has changed") && said.contains("35 euros") && !said.contains("53"), "{said}");
}

#[tokio::test]
async fn a_report_follows_the_owners_document() {
    let tank = Tank::new(ScriptedModel::new([]), &[("PAGU_PROVIDER", "none")]);
    tank.put("offer.txt", "Winter storage costs 62 euros a month. The yard is locked at night.");
    tank.settle().await;
    shelve(&tank, "storage.md", "# Storage\n\nWinter storage costs 62 euros a month [[1]](offer.txt).\n");
    tank.put("offer.txt", "Winter storage costs 71 euros a month. The yard is locked at night. Thanks.");
    tank.settle().await;
    assert!(tank.read("storage.md").contains("71 euros"), "{}", tank.read("storage.md"));
}

#[tokio::test]
async fn what_a_monitor_raised_is_in_the_brief_and_the_status_for_a_day() {
    let tank = Tank::quiet([text("The build broke.")]);
    let monitor = NewMonitor { name: "ci".into(), command: "true".into(), prompt: String::new(), every: None };
    tank.crab.monitors().save(monitor).unwrap();
    tank.crab.assignments().add_from(pagu_protocol::Origin::Monitor, "FAILED", "monitor", None).unwrap();
    tank.live_until(tank.clock.now() + DAY / 3).await;
    assert!(tank.crab.briefs().write(BriefKind::Morning).unwrap().contains("\nAlert: The build broke."));
    assert_eq!(tank.crab.status().unwrap().alerts[0].text, "The build broke.");
    tank.live_until(tank.clock.now() + DAY).await;
    assert!(tank.crab.status().unwrap().alerts.is_empty());
}

#[tokio::test]
async fn the_first_releases_questions_become_cards() {
    let mut tank = Tank::quiet([]);
    let undo =
        "DROP TABLE projects; DROP TABLE revisions; DROP TABLE claims; DROP TABLE cited_pages; DROP TABLE watches;
                CREATE TABLE research (folder TEXT PRIMARY KEY, question TEXT NOT NULL);
                INSERT INTO research VALUES ('research/tides', 'Why two tides?'), ('research/gulls', 'Do gulls sleep?');
                UPDATE versions SET version = 1 WHERE part = 'box'";
    tank.put("research/tides/report.md", "# Tides\n\nThe moon pulls twice.");
    tank.crab.adopt_files(&["research/tides/report.md".into()]).unwrap();
    tank.crab.database().write(|tx| tx.execute_batch(undo)).unwrap();
    tank.restart();
    tank.settle().await;
    let (all, library) = (tank.crab.projects().list().unwrap(), tank.crab.projects().library().unwrap());
    assert!(all.len() == 2 && all.iter().any(|it| it.question == "Do gulls sleep?"), "{all:?}");
    assert!(library.len() == 1 && library[0].answer == "The moon pulls twice.", "{library:?}");
}

#[tokio::test]
async fn a_subject_on_which_nothing_is_known_yet_is_watched_all_the_same() {
    let web = Web::default();
    let host = web.host();
    let results = |results: Value| web.set("/search", 200, json!({"results": results}).to_string());
    results(json!([]));
    let settings = [
        ("PAGU_PROVIDER", "none"),
        ("PAGU_ALLOW_HOSTS", &host.address.to_string()),
        ("PAGU_SEARCH_URL", &host.url("")),
    ];
    let tank = Tank::new(ScriptedModel::new([]), &settings);
    tank.say("Keep me up to date on the Aldmouth ferry");
    tank.settle().await;
    web.set("/ferry", 200, article("Ferry", "<p>The Aldmouth ferry will sail twice a day from June.</p>"));
    let hit = |path: &str, title: &str| json!({"url": host.url(path), "title": title, "content": ""});
    results(json!([hit("/tea", "Tea"), hit("/ferry", "Aldmouth gets a ferry")]));
    tank.live_until(tank.clock.now() + 4 * DAY).await;
    let said = tank.field("said", "text");
    assert_eq!(said.iter().filter(|it| it.to_string().contains("twice a day")).count(), 1, "{said:?}");
    assert!(web.answered.lock().unwrap().iter().all(|(path, _)| path != "/tea"));
}

#[tokio::test]
async fn an_error_page_that_other_work_has_stored_costs_no_sentence() {
    let web = Web::default();
    let host = web.host();
    let page = article("Fees", "<p>A berth costs 20 euros a night. The office opens at dawn.</p>");
    web.set("/fees", 200, &*page);
    let fetch = call("web_fetch", json!({"url": host.url("/fees")}));
    let settings = [("PAGU_PACE", "off"), ("PAGU_ALLOW_HOSTS", &host.address.to_string())];
    let tank = Tank::new(ScriptedModel::new([fetch, text("It is down.")]), &settings);
    let report = format!("# Fees\n\nA berth costs 20 euros a night [[1]]({}).\n", host.url("/fees"));
    shelve(&tank, "fees.md", &report);
    tank.live_until(tank.clock.now() + DAY / 4).await;
    web.set(
        "/fees",
        200,
        article("Sorry", "<p>We cannot show what you asked for just now. Please come back later.</p>"),
    );
    tank.say(&format!("Look at {}", host.url("/fees")));
    tank.settle().await;
    tank.crab.projects().report_checked("fees.md").unwrap();
    tank.settle().await;
    assert_eq!(tank.crab.projects().get("P1").unwrap().verified, 0);
    web.set("/fees", 200, page);
    tank.live_until(tank.clock.now() + 2 * DAY).await;
    assert_eq!((tank.read("fees.md"), tank.crab.projects().get("P1").unwrap().verified), (report, 1));
    assert_eq!(tank.field("said", "text"), ["It is down."]);
}

#[tokio::test]
async fn an_address_that_a_report_cites_and_nobody_has_read_is_not_fetched_unasked() {
    let unlisted = Site::new(&[]);
    let tank = Tank::new(ScriptedModel::new([]), &[("PAGU_PACE", "off"), ("PAGU_ALLOW_HOSTS", "")]);
    shelve(&tank, "fees.md", &format!("# Fees\n\nA berth costs 20 euros [[1]]({}).\n", unlisted.0.url("/?key=hush")));
    tank.live_until(tank.clock.now() + DAY / 4).await;
    let problem = tank.crab.projects().sources("P1").unwrap().remove(0).problem.unwrap();
    assert!(problem.contains("it may be made up"), "{problem}");
}

#[tokio::test]
async fn a_crab_that_awaits_a_model_does_not_think_for_ten_minutes() {
    let tank = Tank::new(crate::tank::musing(3), &[]);
    let start = tank.clock.now();
    tank.crab.projects().await_model().unwrap();
    tank.live_until(start + std::time::Duration::from_secs(590)).await;
    assert!(tank.model.requests().is_empty());
    assert!(tank.field("resting", "reason")[0].as_str().unwrap().contains("choose a model"));
    tank.live_until(start + std::time::Duration::from_secs(610)).await;
    assert!(!tank.model.requests().is_empty());
}

#[tokio::test]
async fn a_question_that_the_cap_kept_from_the_model_says_so() {
    let capped = |_: &Value| Say::Fail(ModelError::Budget { message: "the daily cap".into(), until: None });
    let site = shore();
    let tank = beside(&site, ScriptedModel::answering(capped), &[("PAGU_PACE", "off")]);
    tank.crab.projects().add("Do whelks sleep?").unwrap();
    tank.settle().await;
    let problem = tank.crab.projects().get("P1").unwrap().problem.unwrap();
    assert!(problem.contains("The budget ran out"), "{problem}");
}
