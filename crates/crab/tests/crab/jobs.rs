use std::time::Duration;

use jiff::Timestamp;
use pagu_crab::{Action, Author, Job, NewJob, Next, Outcome, Step};
use pagu_llm::ModelError;
use pagu_protocol::{Clock, Input, JobState};
use pagu_testkit::{Say, ScriptedModel, call, text};
use serde_json::{Value, json};

use crate::{
    budget::costing,
    tank::{Tank, last_message},
};

const HOUR: Duration = Duration::from_secs(3600);

pub fn at(instant: &str) -> Timestamp {
    instant.parse().unwrap()
}

pub fn without_model() -> Tank {
    Tank::new(ScriptedModel::new([]), &[("PAGU_PROVIDER", "none")])
}

fn tool(tool: &str, args: Value) -> Action {
    Action::Tool(Step { tool: tool.into(), args })
}

fn prompt(text: &str) -> Action {
    Action::Prompt { text: text.into() }
}

fn add(tank: &Tank, id: &str, schedule: &str, zone: Option<&str>, action: Action) -> Job {
    let (id, zone) = (Some(id.into()), zone.map(Into::into));
    tank.crab.jobs().add(NewJob { id, zone, ..NewJob::new(schedule, action) }).unwrap()
}

fn schedule(arguments: Value) -> Say {
    call("use_tool", json!({"tool": "schedule", "arguments": arguments}))
}

#[tokio::test]
async fn an_outage_is_made_up_for_by_one_run() {
    let mut tank = Tank::quiet([text("First brief."), text("Second brief.")]);
    tank.clock.set(at("2027-06-01T05:00:00Z"));
    add(&tank, "brief", "0 7 * * *", Some("Europe/London"), prompt("Brief me."));
    tank.live_until(at("2027-06-01T07:00:00Z")).await;
    for start in ["2027-06-04T10:00:00Z", "2027-06-04T10:05:00Z"] {
        tank.clock.set(at(start));
        tank.restart();
        assert_eq!(tank.settle().await, Next::At(at("2027-06-05T06:00:00Z")));
    }
    assert_eq!(tank.field("said", "text"), ["First brief.", "Second brief."]);
    assert_eq!(tank.field("job_start", "missed"), [0, 3]);
    assert_eq!(tank.crab.job_runs().list(Some("brief"), 9).unwrap()[0].missed, 3);
}

#[tokio::test]
async fn in_a_month_with_restarts_and_a_clock_change_every_job_fires_as_often_as_it_should() {
    let mut tank = Tank::new(ScriptedModel::answering(|_| text("Done.")), &[("PAGU_PACE", "off")]);
    let (berlin, sum) = (Some("Europe/Berlin"), || tool("math", json!("1+1")));
    add(&tank, "night", "30 2 * * *", berlin, sum());
    add(&tank, "hourly", "@hourly", berlin, sum());
    add(&tank, "interval", "@every 7h", None, sum());
    add(&tank, "weekly", "@weekly", None, Action::Remind { text: "Bins.".into() });
    add(&tank, "weekdays", "0 9 * * 1-5", Some("America/New_York"), prompt("Look around."));
    add(&tank, "once", "2027-03-20 12:00", None, Action::Remind { text: "Spring.".into() });
    let (end, mut dice) = (at("2027-03-31T23:30:00Z"), fastrand::Rng::with_seed(7));
    let mut restarts = 0;
    while tank.clock.now() < end {
        match tank.step().await {
            Next::At(time) => tank.clock.set(time),
            next => assert_eq!(next, Next::Now),
        }
        // Before a run, or in the middle of a routine.
        if dice.u8(..12) == 0 {
            tank.restart();
            restarts += 1;
        }
    }
    let (starts, ends) = (tank.field("job_start", "job"), tank.field("job_end", "job"));
    for (job, times) in
        [("night", 31), ("hourly", 743), ("interval", 106), ("weekly", 4), ("weekdays", 23), ("once", 1)]
    {
        let count = |events: &[Value]| events.iter().filter(|id| *id == job).count();
        assert_eq!((count(&starts), count(&ends)), (times, times), "{job}");
    }
    assert!(restarts > 40 && tank.field("job_end", "ok").iter().all(|ok| ok == true));
    assert_eq!((tank.model.requests().len(), tank.events("said").len()), (23, 23 + 4 + 1));
    assert_eq!(tank.crab.job_runs().list(Some("hourly"), 1_000).unwrap().len(), 100);
}

#[tokio::test]
async fn a_tool_job_needs_no_model_and_a_streak_of_failures_is_told_once() {
    let tank = without_model();
    let job = NewJob { tell: true, ..NewJob::new("@hourly", tool("shell", json!("cat .level"))) };
    let id = tank.crab.jobs().add(job).unwrap().id;
    tank.live_until(at("2027-03-01T03:30:00Z")).await;
    tank.put(".level", "High water");
    tank.live_until(at("2027-03-01T04:30:00Z")).await;
    let outcomes: Vec<_> = tank.crab.job_runs().list(Some(&id), 9).unwrap().iter().map(|run| run.outcome).collect();
    assert_eq!(outcomes, [Outcome::Done, Outcome::Failed, Outcome::Failed, Outcome::Failed]);
    let said = tank.field("said", "text");
    assert!(said.len() == 2 && said[0].to_string().contains("`job-1` failed: exit code 1"), "{said:?}");
    assert_eq!(said[1], "High water");
}

#[tokio::test]
async fn a_run_that_a_crash_cut_short_is_reported_and_not_repeated() {
    let mut tank = without_model();
    add(
        &tank,
        "slow",
        "in 1m",
        None,
        tool("execute", json!({"command": "echo x >> count; sleep 600", "timeout": 600_000})),
    );
    tank.clock.advance(HOUR);
    let has_begun = async {
        while std::fs::read(tank.crab.box_path().join("count")).unwrap_or_default().is_empty() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        _ = tank.step() => panic!("{:?}", tank.crab.job_runs().list(None, 1)),
        () = has_begun => {}
    }
    tank.restart();
    tank.settle().await;
    assert_eq!(tank.crab.job_runs().list(None, 9).unwrap()[0].outcome, Outcome::Interrupted);
    assert_eq!((tank.read("count").as_str(), tank.events("job_start").len()), ("x\n", 1));
    assert!(tank.field("said", "text")[0].to_string().contains("not run again"));
    assert!(tank.events("file_dropped").is_empty());
}

#[tokio::test]
async fn history_holds_what_the_tools_did_whatever_the_model_says() {
    let claim = || text("All done, the totals are in totals.csv.");
    let tank = Tank::quiet([call("execute", json!({"command": "no-such-program > totals.csv"})), claim(), claim()]);
    add(&tank, "totals", "@hourly", None, prompt("Add it up."));
    tank.live_until(at("2027-03-01T02:30:00Z")).await;
    let [idle, failed] = &tank.crab.job_runs().list(None, 9).unwrap()[..] else { panic!() };
    assert!(idle.calls.is_empty() && failed.calls.len() == 1 && !failed.calls[0].ok);
    assert!(failed.calls[0].error.as_ref().unwrap().starts_with("exit code 127"), "{failed:?}");
    let said = tank.field("said", "text");
    assert!(said[0].to_string().contains("All done") && said[0].to_string().contains("exit code 127"), "{said:?}");
}

#[tokio::test]
async fn a_routine_fails_aloud_when_the_model_gives_no_answer_and_outlasts_a_short_outage() {
    let tank = Tank::new(ScriptedModel::answering(|_| text("")), &[("PAGU_PACE", "off")]);
    add(&tank, "mute", "in 1m", None, prompt("Speak."));
    tank.live_until(tank.clock.now() + HOUR).await;
    let run = &tank.crab.job_runs().list(None, 9).unwrap()[0];
    assert!(run.outcome == Outcome::Failed && run.output.contains("no answer"), "{run:?}");
    assert_eq!((tank.model.requests().len(), tank.events("said").len()), (8, 1));

    let down = Say::Fail(ModelError::Transient { message: "no route".into(), retry_after: None });
    let tank = Tank::quiet(std::iter::repeat_n(down, 6).chain([text("Back.")]));
    add(&tank, "patient", "in 1m", None, prompt("Speak."));
    tank.live_until(tank.clock.now() + HOUR).await;
    assert_eq!(tank.field("said", "text"), ["Back."]);
}

#[tokio::test]
async fn a_routine_waits_out_the_cap_and_leaves_the_owner_their_share() {
    let tank = Tank::new(costing(0.1), &[("PAGU_PACE", "off"), ("PAGU_CYCLE_OUTPUT_TOKENS", "1000")]);
    add(&tank, "eager", "@hourly", None, prompt("Muse."));
    tank.live_until(at("2027-03-01T20:30:00Z")).await;
    let calls = tank.model.requests().len();
    assert!((7..=8).contains(&calls), "{calls}");
    tank.say("Still there?");
    tank.live_until(at("2027-03-01T23:30:00Z")).await;
    assert!(tank.told()[calls..].iter().all(|told| told.contains("Still there?") && !told.contains("Muse.")));
    assert_eq!(tank.model.requests().len(), calls + 1);
    tank.live_until(at("2027-03-02T00:30:00Z")).await;
    assert_eq!(tank.model.requests().len(), calls + 2, "the waiting hours are one run");
}

#[tokio::test]
async fn remind_me_at_six() {
    let tank = Tank::quiet([schedule(json!({"when": "18:00", "remind": "Call Ana"})), text("I will.")]);
    tank.say("Remind me at six to call Ana");
    assert_eq!(tank.settle().await, Next::At(at("2027-03-01T18:00:00Z")));
    let first = &tank.model.requests()[0];
    assert!(first["system"].to_string().contains("schedule") && !first["tools"].to_string().contains("schedule"));
    tank.live_until(at("2027-03-03T00:00:00Z")).await;
    assert_eq!(tank.field("said", "text"), ["I will.", "Reminder: Call Ana"]);
    assert_eq!((tank.model.requests().len(), tank.crab.jobs().list().unwrap()[0].state), (2, JobState::Finished));
}

#[tokio::test]
async fn a_plain_reminder_needs_no_model() {
    let tank = without_model();
    tank.clock.set(at("2027-03-01T12:00:00Z"));
    for words in
        ["Remind me at six to call Ana.", "please remind me to meet Bo at the pier in 20 minutes", "remind me at six"]
    {
        tank.say(words);
    }
    tank.say("Remind me why limpets return.");
    tank.live_until(at("2027-03-02T00:00:00Z")).await;
    let said = tank.field("said", "text");
    assert_eq!(said[0], "I will remind you on Monday 1 March at 18:00.");
    assert_eq!(said[3..], ["Reminder: meet Bo at the pier", "Reminder: call Ana", "Reminder: it is time"]);
}

#[tokio::test]
async fn a_reminder_takes_its_whole_time_and_leaves_the_errand_whole() {
    let tank = without_model();
    tank.clock.set(at("2027-03-04T06:00:00Z"));
    for words in [
        "remind me to call Ana on Sunday at 3pm",
        "Remind me tomorrow to turn the oven on at 3",
        "remind me to log in on weekdays at 9am",
        "remind me to sit in the sun at 4",
        "remind me tomorrow at 6 to run",
        "remind me to ring Bo on Sunday about the rent at 3pm",
    ] {
        tank.say(words);
    }
    tank.settle().await;
    let jobs = tank.crab.jobs().list().unwrap();
    assert_eq!(
        jobs.iter().map(|job| format!("{} {}", job.schedule, job.action)).collect::<Vec<_>>(),
        [
            "2027-03-07T15:00:00Z remind: call Ana",
            "2027-03-05T15:00:00Z remind: turn the oven on",
            "0 9 * * 1-5 remind: log in",
            "2027-03-04T16:00:00Z remind: sit in the sun"
        ]
    );
    let said = tank.field("said", "text");
    assert_eq!(said[2], "I will remind you every weekday at 09:00.");
    assert!(said[4..6].iter().all(|asked| asked.to_string().contains("I have not set it yet")), "{said:?}");
}

#[tokio::test]
async fn a_crab_needs_a_yes_for_a_routine_that_recurs_in_any_way() {
    let model = ScriptedModel::answering(|request| match last_message(request) {
        told if told.contains("Every hour") => schedule(json!({"when": "@hourly", "prompt": "Look at the sea"})),
        told if told.contains("Look at the sea") => schedule(json!({"when": "in 1m", "prompt": "Look again"})),
        _ => text("Very well."),
    });
    let tank = Tank::new(model, &[("PAGU_PACE", "off")]);
    tank.say("Every hour, look out.");
    tank.live_until(at("2027-03-01T05:30:00Z")).await;
    assert!(tank.events("job_start").is_empty() && tank.crab.job_runs().start_job("job-1").is_err());
    assert!(tank.crab.jobs().resume("job-1").is_err());
    assert!(tank.field("said", "text")[0].to_string().contains("pagu approval approve job-1"));

    tank.crab.jobs().approve("job-1").unwrap();
    tank.live_until(at("2027-03-01T06:30:00Z")).await;
    assert_eq!(tank.field("job_start", "job"), ["job-1"]);
    tank.crab.jobs().refuse("job-2").unwrap();
    assert_eq!(tank.field("job_changed", "state"), ["pending", "active", "pending", "removed"]);
}

#[tokio::test]
async fn a_crab_cannot_remove_its_owners_job_and_bad_jobs_are_refused() {
    let unschedule = call("use_tool", json!({"tool": "unschedule", "arguments": {"id": "mine"}}));
    let tank = Tank::quiet([unschedule, text("I may not.")]);
    add(&tank, "mine", "@daily", None, tool("math", json!("1")));
    tank.say("Tidy up.");
    tank.settle().await;
    assert!(tank.told()[1].contains("only they can") && tank.crab.jobs().get("MINE").is_ok());

    let job = |schedule| NewJob::new(schedule, tool("math", json!("1")));
    for (new, why) in [
        (job("2020-01-01 10:00"), "in the past"),
        (job("0 0 31 4 *"), "matches no date"),
        (NewJob { zone: Some("Mars/Olympus".into()), ..job("@daily") }, "not a time zone"),
        (NewJob { id: Some("Mine".into()), ..job("@daily") }, "already a job"),
        (NewJob { id: Some("../x".into()), ..job("@daily") }, "a job's name"),
        (NewJob { author: Author::Crab, ..job("@every 5s") }, "once a minute"),
        (NewJob::new("@daily", prompt(" ")), "say what"),
    ] {
        let error = tank.crab.jobs().add(new).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[tokio::test]
async fn a_paused_crab_catches_up_and_a_paused_job_does_not() {
    let tank = without_model();
    add(&tank, "tea", "@hourly", None, Action::Remind { text: "Tea".into() });
    tank.crab.jobs().pause("tea").unwrap();
    tank.live_until(at("2027-03-01T05:30:00Z")).await;
    assert_eq!(tank.crab.jobs().resume("tea").unwrap().next, Some(at("2027-03-01T06:00:00Z")));
    tank.crab.inbox().send(Input::Pause { on: true }, None).unwrap();
    tank.live_until(at("2027-03-01T08:30:00Z")).await;
    tank.crab.inbox().send(Input::Pause { on: false }, None).unwrap();
    tank.settle().await;
    assert_eq!(tank.field("said", "text"), ["Reminder: Tea (This was due Mon 1 Mar, 06:00.)"]);
}

#[tokio::test]
async fn a_routine_can_follow_a_skill() {
    let load = call("use_tool", json!({"tool": "use_skill", "arguments": {"name": "tides"}}));
    let tank = Tank::quiet([load, text("Low at noon.")]);
    let skill = |name: &str| Action::Skill { name: name.into(), args: "for Brest".into() };
    std::fs::create_dir(tank.home.path().join("skills")).unwrap();
    let file = "---\nname: tides\ndescription: Tide times\n---\nRead the table.";
    std::fs::write(tank.home.path().join("skills/tides.md"), file).unwrap();
    add(&tank, "gone", "in 1m", None, skill("currents"));
    add(&tank, "tides", "in 2m", None, skill("tides"));
    tank.live_until(tank.clock.now() + HOUR).await;
    assert!(tank.told()[0].contains("`tides`") && tank.told()[0].contains("for Brest"));
    assert!(tank.told()[1].contains("Read the table."));
    assert_eq!(tank.field("job_end", "ok"), [false, true]);
}

#[tokio::test]
async fn an_assignment_comes_after_the_owner_and_once_for_its_key() {
    let mut tank = Tank::quiet([text("Hello."), text("The build broke."), text("ALL_QUIET")]);
    assert!(tank.crab.assignments().add("A build ended.", "webhook", Some("build-1")).unwrap());
    tank.crab.assignments().add("Nothing much.", "webhook", None).unwrap();
    tank.say("Hello?");
    tank.restart();
    tank.settle().await;
    assert!(!tank.crab.assignments().add("A build ended.", "webhook", Some("build-1")).unwrap());
    assert_eq!(tank.settle().await, Next::OnInput);
    assert_eq!(tank.field("cycle_start", "trigger"), ["message", "assignment", "assignment"]);
    assert_eq!(tank.field("said", "text"), ["Hello.", "The build broke."]);
    let ledger = tank.world.providers.meter().history(1).unwrap();
    assert!(ledger.iter().any(|row| row.purpose == "webhook" && row.calls == 2), "{ledger:?}");
}

#[tokio::test]
async fn a_short_wait_is_not_over_before_it_is_understood() {
    let tank = without_model();
    tank.clock.tick(Duration::from_secs(2));
    assert!(add(&tank, "soon", "in 1s", None, Action::Remind { text: "Tea".into() }).next.is_some());
}
