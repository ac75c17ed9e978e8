use pagu_config::Config;
use pagu_crab::{Action, Author, Schedule, Steer, Workflow, time_zone};
use pagu_evidence::Judges;
use pagu_protocol::Clock;
use pagu_research::export::{Export, Format};
use pagu_testkit::{ScriptedModel, fuzz, text};

use crate::{
    receipts::shore,
    tank::{Tank, last_message},
};

#[test]
fn schedules() {
    let samples = "*/15 8-18 * jan-mar 1-5;0 9 L * *;0 9 * * Sun#2;@every 2h30m;@daily;in 20m;18:00;tomorrow 9:30am;\
                   2027-03-28 02:30;2027-03-01T18:00:00+01:00;every 3 days;every other friday at 4;@every 2d from 2027-03-01 09:00;on Sunday at 3pm;tonight at 9;\
                   mon-fri 9am;in half an hour;every month on the 1st at noon;next friday morning;14 March at 8.30pm";
    let (zone, now) = (time_zone("Europe/Berlin").unwrap(), "2027-03-27T12:00:00Z".parse().unwrap());
    for text in fuzz(2_000, &Vec::from_iter(samples.split(';'))).texts() {
        let Ok(schedule) = Schedule::parse(&text, zone.clone(), now) else { continue };
        let times: Vec<_> = std::iter::successors(Some(now), |time| schedule.after(*time)).take(4).collect();
        assert!(times.is_sorted_by(|a, b| a < b), "{times:?}");
        assert_eq!(Schedule::parse(schedule.text(), zone.clone(), now).unwrap().after(now), times.get(1).copied());
    }
}

#[tokio::test]
async fn workflows_and_checklists() {
    let tank = Tank::quiet([]);
    let samples = [
        r#"{"name":"it","steps":[{"tool":"math","args":"{0} + {1}"},{"tool":"file_write","args":"a/{1}.txt {result} {{0}}"}]}"#,
        r#"{"name":"it","desc":"Say","steps":[{"tool":"execute","args":{"command":"echo '{0}' \"{args}\" $(wc {1})"}}]}"#,
        "# Checks\n<!-- a\nnote -->\n- [ ] Is the disk over 90%?\n* Tides\n\n## Later\n1. Mail\n",
    ];
    for input in fuzz(150, &samples) {
        std::fs::write(tank.crab.heartbeats().path(), &input).unwrap();
        drop(tank.crab.heartbeats().get());
        let Ok(workflow) = Workflow::parse(&input) else { continue };
        if tank.crab.workflows().save(&workflow).is_ok() {
            let action = Action::Workflow { name: workflow.name.clone(), args: "3 4".into() };
            drop(tank.crab.actions().rehearse(&action, Author::Owner).await);
            tank.crab.workflows().remove(&workflow.name).unwrap();
        }
    }
}

/// Whatever a model answers, as a thought, a reflection or a plan, the life goes on.
#[tokio::test]
async fn thoughts_reflections_and_plans() {
    let samples = [
        "Limpets come home. **Importance: 9/10** [project done]",
        "It rains [importance: 4].",
        r#"{"focus":"Map the limpets","projects":["A map"],"ideas":[],"completed":["Zones"],"log":"Looked at 3 rocks."}"#,
        r#"Here: {"insights":[{"text":"Homing saves water.","sources":[1,2]}]}"#,
    ];
    let answer = std::sync::Arc::new(std::sync::Mutex::new(String::new()));
    let said = answer.clone();
    let model = ScriptedModel::answering(move |_| text(&said.lock().unwrap()));
    let tank = Tank::new(model, &[("PAGU_PLAN_EVERY", "1"), ("PAGU_REFLECT_AT", "1"), ("PAGU_TOKENS_PER_DAY", "off")]);
    for text in fuzz(100, &samples).texts() {
        *answer.lock().unwrap() = text;
        if let pagu_crab::Next::At(time) = tank.step().await {
            tank.clock.set(time.max(tank.clock.now()));
        }
    }
    assert!(tank.crab.status().unwrap().cycles > 10);
}

/// A refusal names the file, and any span that is accepted can be added to the clock.
#[tokio::test]
async fn settings_files() {
    let samples = [
        "pace = '5s'\nreply_window = \"1h30m\"\nkeep_pages = '30d'\nkeep_prompts = '2d'\nkeep_raw = '14d'\nplan_every = 10\n",
        "usd_per_day = 1.5\ntokens_per_day = 'off'\nallow_hosts = ['a.example:80']\n[mcp.notes]\ncommand = 'x'\n",
        "export PAGU_PACE=5s # slow\nPAGU_MODEL=\"a \\\"b\\\"\nc\"\nPAGU_CYCLE_ROUNDS='15'\nOTHER=${HOME}/x\n",
    ];
    let tank = Tank::quiet([]);
    let (config, env) = (tank.crab.config(), tank.home.path().join(".env"));
    for input in fuzz(500, &samples) {
        let file = tank.home.user().join("crab.toml");
        std::fs::write(&file, &input).unwrap();
        std::fs::write(&env, &input).unwrap();
        let from_env: Result<Config, _> = config.reload();
        std::fs::remove_file(&env).unwrap();
        for loaded in [from_env, config.for_crab(&file)] {
            match loaded {
                Ok(config) => {
                    let life = &config.life;
                    let spans = [life.pace.value(), life.keep_pages.value(), Some(life.reply_window)];
                    assert!(spans.into_iter().flatten().all(|span| tank.clock.now().checked_add(span.0).is_ok()));
                }
                Err(error) => {
                    assert!(error.to_string().contains(".env") || error.to_string().contains("crab.toml"), "{error}")
                }
            }
        }
    }
}

/// Whatever a model writes, and whatever its owner then makes of the report, it is checked, exported and deepened.
#[tokio::test]
async fn drafts_reports_and_exports() {
    let samples = [
        "**Of 1,248 limpets, most came home [p1].** We recommend rock, e.g. `a.b`.\n\n- They “follow their own trail” [p1] [p2].\nMISSING: Why? | limpets",
        "| | Limpets |\n|---|---|\n| Home | Most came home [p1]. |\n\n> A trail[^1] [[1]](http://a.example/x#:~:text=a%20b)\n\n[^1]: a.pdf, p. 3",
        "1: Most limpets came home [p1].\n2: DROP\n\n## Sources\n\n1. [A](b.md), read 2027-03-01\n\n```sh\nls\n```",
    ];
    let (site, draft) = (shore(), std::sync::Arc::new(std::sync::Mutex::new(String::new())));
    let said = draft.clone();
    let model = ScriptedModel::answering(move |request| match last_message(request).starts_with("Plan the research") {
        true => {
            text(r#"{"title": "Homing", "parts": [{"heading": "Counts", "needs": [{"ask": "limpets came home"}]}]}"#)
        }
        false => text(&said.lock().unwrap()),
    });
    let (host, search) = (site.0.address.to_string(), site.0.url(""));
    let web = [("PAGU_ALLOW_HOSTS", &*host), ("PAGU_SEARCH_URL", &search)];
    let tank = Tank::new(model, &[&[("PAGU_PACE", "off"), ("PAGU_TOKENS_PER_DAY", "off")], &web[..]].concat());
    let mut exported = 0;
    for (number, text) in fuzz(8, &samples).texts().enumerate() {
        let path = format!("{number}.md");
        tank.put(&path, format!("# Homing\n\n{text}"));
        *draft.lock().unwrap() = text;
        tank.crab.adopt_files(&[(&path).into()]).unwrap();
        if let Ok(project) = tank.crab.projects().keep(&path, true) {
            tank.crab.projects().steer(&project.id, Steer::Deeper, "").unwrap();
            tank.settle().await;
        }
        let Ok(verdict) = tank.crab.receipts().verify(&path, &Judges::default()).await else { continue };
        let export = Export::new(&tank.read(&path), &verdict, &tank.crab.runtime().evidence, false).unwrap();
        for format in [Format::Html, Format::Word, Format::Markdown, Format::Bibtex] {
            export.bytes(format, tank.crab.config()).await.unwrap();
        }
        exported += usize::from(verdict.verified > 0);
    }
    assert!(exported > 0);
}
