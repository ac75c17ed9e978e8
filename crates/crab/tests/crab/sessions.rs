use std::{fs, time::Duration};

use pagu_crab::{Action, BriefKind, Closing, NewJob, Next, SessionStatus};
use pagu_llm::Price;
use pagu_protocol::Clock;
use pagu_testkit::{Say, ScriptedModel, call, text};
use serde_json::{Value, json};

use crate::tank::{Tank, dutiful};

const HOUR: Duration = Duration::from_secs(3600);

fn using(tool: &str, arguments: Value) -> Say {
    call("use_tool", json!({"tool": tool, "arguments": arguments}))
}

fn file(tank: &Tank, name: &str) -> String {
    fs::read_to_string(tank.crab.folder().join("sessions").join(name)).unwrap()
}

#[tokio::test]
async fn a_task_is_worked_on_closed_into_a_report_and_followed_by_the_next() {
    let model = ScriptedModel::new([
        using("progress", json!({"plan": ["Count", "Write up"], "note": "Counted 12 gulls."})),
        text("Half way."),
        call("write_file", json!({"path": "gulls.md", "content": "12"})),
        using("close_session", json!({"status": "completed", "lessons": ["Gulls are easier to count at dusk."]})),
        text("All counted."),
        text("Which terns?"),
    ]);
    model.info.lock().unwrap().price = Some(Price { output: 1_000.0, ..Price::default() });
    let tank = Tank::new(model, &[("PAGU_PACE", "off"), ("PAGU_USD_PER_DAY", "off")]);
    for task in ["Count the gulls", "Count the terns", "Never mind"] {
        tank.crab.sessions().queue_task(task).unwrap();
    }
    tank.crab.sessions().drop_task(3).unwrap();
    tank.settle().await;

    assert!(tank.told()[2].contains("- Write up") && tank.told()[2].contains("- Counted 12 gulls."));
    let report = file(&tank, "S-001-REPORT.md");
    for part in ["Status: completed", "Cost: $0.05, 550 tokens", "[00:00] All counted.", "- gulls.md", "at dusk"] {
        assert!(report.contains(part), "{part} is not in {report}");
    }
    assert!(tank.crab.vault().recent(1).unwrap()[0].content.contains("at dusk"));
    // A cycle that only asks a question is not followed by another.
    assert!(file(&tank, "SHELL.md").contains("Count the terns") && tank.model.requests().len() == 6);

    let brief = tank.crab.briefs().write(BriefKind::Evening).unwrap();
    let expected = "Coral's evening brief, Mon 1 Mar\nWorking on: Count the terns\n\
                    Done: S-001 completed ($0.05): Count the gulls\nWrote: gulls.md\nSpent today: $0.06";
    assert_eq!(brief, expected);

    let lessons = tank.crab.vault().recent(9).unwrap().into_iter().filter(|memory| memory.kind == "lesson");
    lessons.for_each(|lesson| tank.crab.forgetting().forget(&lesson.id).unwrap());
    assert!(!file(&tank, "S-001-REPORT.md").contains("at dusk") && file(&tank, "SHELL.md").contains("terns"));
}

#[tokio::test]
async fn a_quiet_session_closes_by_itself_and_work_by_the_clock_is_not_its_own() {
    let tank = Tank::new(dutiful(|_, _| text("Waiting for you.")), &[("PAGU_PACE", "off")]);
    tank.crab.jobs().add(NewJob::new("@hourly", Action::Prompt { text: "Look at the sea.".into() })).unwrap();
    tank.crab.sessions().queue_task("Mend the net").unwrap();
    let start = tank.clock.now();
    tank.live_until(start + 13 * HOUR).await;
    let session = tank.crab.sessions().get("s-1").unwrap();
    assert_eq!((session.closed, session.closed_by.as_str()), (Some(start + 12 * HOUR), "auto"));
    assert_eq!((session.usage.tokens(), session.closing.unwrap().status), (110, SessionStatus::Partial));

    tank.crab.sessions().queue_task("Mend the sail").unwrap();
    tank.live_until(start + 25 * HOUR).await;
    assert_eq!(tank.crab.sessions().get("S-002").unwrap().closed, Some(start + 24 * HOUR));
}

#[tokio::test]
async fn a_crab_that_never_finishes_stops_after_its_cycles() {
    let busy =
        dutiful(|request, _| if request["messages"][1].is_null() { call("ls", json!({})) } else { text("Busy.") });
    let tank = Tank::new(busy, &[("PAGU_PACE", "off")]);
    tank.crab.sessions().queue_task("Count the waves").unwrap();
    assert_eq!(tank.settle().await, Next::At(tank.clock.now() + 12 * HOUR));
    assert_eq!(tank.events("cycle_end").len(), 5);
}

#[tokio::test]
async fn many_writers_lose_no_line_of_progress() {
    let tank = Tank::quiet([text("On it.")]);
    tank.crab.sessions().queue_task("Sort shells").unwrap();
    tank.settle().await;
    std::thread::scope(|threads| {
        for number in 0..8 {
            let crab = pagu_crab::Crab::open(tank.crab.config(), "coral", tank.clock.clone()).unwrap();
            threads.spawn(move || crab.sessions().note_progress(Some(&format!("line {number}")), None).unwrap());
        }
    });
    assert_eq!(file(&tank, "SHELL.md").matches("] line ").count(), 8);
    tank.crab.sessions().close(Closing::default()).unwrap();
    assert!(
        tank.crab.sessions().note_progress(Some("late"), None).unwrap_err().to_string().contains("no work session")
    );
}

#[tokio::test]
async fn briefs_come_on_time_with_no_model_call() {
    let tank = Tank::quiet([]);
    tank.crab.jobs().add(NewJob::new("30 9 * * *", Action::Remind { text: "Water the plant".into() })).unwrap();
    tank.crab.briefs().schedule(BriefKind::Morning, Some("0 5 * * *")).unwrap();
    tank.crab.briefs().schedule(BriefKind::Morning, None).unwrap();
    tank.live_until(tank.clock.now() + 9 * HOUR).await;
    let said = tank.field("said", "text");
    assert!(said.len() == 1 && said[0].to_string().contains("Coming up: 09:30 remind: Water the plant"), "{said:?}");
    assert!(tank.told().is_empty());
}

#[tokio::test]
async fn the_boot_skill_runs_once_at_each_start() {
    let mut tank =
        Tank::new(dutiful(|_, _| text("Tidied.")), &[("PAGU_PACE", "off"), ("PAGU_BOOT_SKILL", "tidy desk")]);
    let skill = tank.home.path().join("skills/tidy");
    fs::create_dir_all(&skill).unwrap();
    fs::write(skill.join("SKILL.md"), "---\nname: tidy\ndescription: Tidy up\n---\nPut the shells away.").unwrap();
    for starts in 1..=2 {
        tank.settle().await;
        tank.settle().await;
        assert_eq!(tank.told().len(), starts);
        tank.restart();
    }
    assert!(tank.told()[0].contains("desk"), "{:?}", tank.told());
}
