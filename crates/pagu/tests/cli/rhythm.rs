use std::fs;

use pagu_testkit::{ChatServer, TestHome, eventually, text};
use serde_json::{Value, json};

use crate::{
    api_support::coral,
    support::{Server, pagu},
};

#[test]
fn cron_next_needs_no_crab() {
    let home = TestHome::default();
    let times = pagu(
        &home,
        &["cron", "next", "30 2 * * *", "--tz", "Europe/Berlin", "--after", "2027-03-27T12:00:00Z", "-n", "2"],
    );
    assert_eq!(times.ok(), "2027-03-28T01:00:00Z\n2027-03-29T00:30:00Z\n");
    assert!(pagu(&home, &["cron", "next", "0 0 30 2 *"]).failed().contains("never run"));
    assert!(pagu(&home, &["cron", "next", "@daily", "--tz", "Berlin"]).failed().contains("not a time zone"));
    assert!(pagu(&home, &["cron"]).failed().contains("pagu hatch"));
}

#[test]
fn jobs_and_workflows_run_with_no_server_and_no_model() {
    let home = TestHome::default();
    let note = pagu(&home, &["hatch", "Coral", "--json"]).json()["box"].as_str().unwrap().to_owned() + "/note";
    let steps = json!([{"tool": "math", "args": "{args}"}, {"tool": "file_write", "args": "note {result}"}]);
    let file = format!("\u{feff}{:#}", json!({"name": "keep", "desc": "Keeps a sum", "steps": steps}));
    fs::write(home.project().join("keep.json"), file.replace('\n', "\r\n")).unwrap();
    pagu(&home, &["workflow", "add", "keep.json"]).ok();
    pagu(&home, &["cron", "add", "@daily", "--workflow", "keep", "--args", "6*7", "--name", "sum"]).ok();

    assert!(pagu(&home, &["cron", "run", "sum", "--dry-run"]).ok().contains("would call write_file"));
    assert!(fs::metadata(&note).is_err());
    pagu(&home, &["cron", "run", "sum"]).ok();
    assert_eq!(fs::read_to_string(&note).unwrap(), "42");
    assert_eq!(pagu(&home, &["workflow", "run", "keep", "1", "+"]).code, Some(1));
    assert_eq!(pagu(&home, &["cron", "history", "sum", "--json"]).json()[0]["calls"][1]["tool"], "write_file");

    pagu(&home, &["cron", "add", "@daily", "--prompt", "Muse", "--name", "muse"]).ok();
    assert_eq!(pagu(&home, &["cron", "run", "muse", "--json"]).json()["outcome"], "failed");
    assert!(pagu(&home, &["cron", "add", "@daily", "--tool", "maths"]).failed().contains("not a tool"));
    assert!(pagu(&home, &["cron", "add", "@daily", "--tool", "math"]).failed().contains("`expression`"));
    pagu(&home, &["cron", "remove", "muse"]).ok();
    let list = pagu(&home, &["cron"]).ok();
    assert!(list.contains("workflow keep 6*7") && !list.contains("muse"), "{list}");
}

#[test]
fn a_running_server_notices_a_job_and_an_edited_checklist() {
    let model = ChatServer::new([text("1: The pump is off.")]);
    let (server, home) = coral(TestHome::default().with_model(&model).set("PAGU_ACTIVE_HOURS", "off"));
    pagu(&home, &["cron", "add", "in 1s", "--remind", "Tea"]).ok();
    assert!(server.nth("coral", "said", 1)["text"].to_string().contains("Reminder: Tea"));
    fs::write(home.path().join("crabs/coral/HEARTBEAT.md"), "- Is the pump on?").unwrap();
    assert_eq!(server.nth("coral", "said", 2)["text"], "The pump is off.");
    assert!(pagu(&home, &["heartbeat"]).ok().contains("The pump is off."));

    let job = json!({"id": "sum", "schedule": "0 0 1 1 *", "action": {"type": "tool", "tool": "math", "args": "6*7"}});
    assert_eq!(server.ask("POST /api/crabs/coral/jobs", &job).status, 201);
    assert!(server.ask("POST /api/crabs/coral/jobs", &job).refused(400).contains("already"));
    assert_eq!(pagu(&home, &["cron", "run", "sum"]).ok(), "42\n");
    assert_eq!(server.fetch("/api/crabs/coral/jobs")[1]["last"]["output"], "42");
    assert_eq!(server.ask("POST /api/crabs/coral/jobs/sum/pause", "").json()["state"], "paused");
    assert_eq!(server.ask("DELETE /api/crabs/coral/jobs/sum", "").status, 204);
    server.ask("DELETE /api/crabs/coral/jobs/sum", "").refused(404);
}

#[test]
fn a_dry_server_runs_no_job_for_real() {
    let home = TestHome::default();
    pagu(&home, &["hatch", "Coral"]).ok();
    let server = Server::start_with(&home, &["serve", "--port", "0", "--dry-run"]);
    pagu(&home, &["cron", "add", "in 1s", "--tool", "write_file", "--args", "made x"]).ok();
    pagu(&home, &["cron", "add", "@every 2s", "--name", "again", "--tool", "write_file", "--args", "more x"]).ok();
    let ended = server.nth("coral", "job_end", 1);
    assert!(ended["job"] == "again" && ended["output"].to_string().contains("would call write_file"), "{ended}");
    let is_there = |name| home.path().join("crabs/coral/box").join(name).exists();
    assert!(!is_there("made") && !is_there("more"));

    drop(server);
    let _server = Server::start(&home);
    eventually("the one-off job", || is_there("made").then_some(()));
}

#[test]
fn a_flood_from_a_monitor_is_one_cycle_and_removing_it_ends_the_command() {
    let model = ChatServer::answering(|_| text("The log is full of errors."));
    let (server, home) = coral(TestHome::default().with_model(&model).set("PAGU_MONITOR_GAP", "1h"));
    let command = "exec 9>.lock; flock 9; while :; do seq -f 'error %g' 5000; sleep 0.2; done";
    pagu(&home, &["monitor", "add", "log", command, "--prompt", "Tell me of errors."]).ok();
    assert_eq!(server.nth("coral", "said", 1)["text"], "The log is full of errors.");
    let told = model.requests()[0]["messages"][1]["content"].to_string();
    assert!(told.contains("Tell me of errors.") && told.contains("lines left out") && told.len() < 2_000, "{told}");

    let heard = || server.fetch("/api/crabs/coral/monitors")[0]["last_heard"].clone();
    for _ in 0..6 {
        let before = heard();
        eventually("more output", || (heard() != before).then_some(()));
    }
    assert_eq!(model.requests().len(), 1);
    pagu(&home, &["monitor", "remove", "log"]).ok();
    let lock = fs::File::open(home.path().join("crabs/coral/box/.lock")).unwrap();
    eventually("the command's end", || lock.try_lock().ok());
}

#[test]
fn a_polling_monitor_wakes_the_crab_only_with_news_and_a_broken_one_is_reported_once() {
    let model = ChatServer::answering(|_| text("ALL_QUIET"));
    let (server, home) = coral(TestHome::default().with_model(&model).set("PAGU_MONITOR_GAP", "0s"));
    let in_box = |name: &str| home.path().join("crabs/coral/box").join(name);
    fs::write(in_box(".gauge"), "calm\n").unwrap();
    pagu(&home, &["monitor", "add", "gauge", "cat .gauge; echo >> .runs", "--every", "1s"]).ok();
    pagu(&home, &["monitor", "add", "broken", "exit 3", "--every", "1s"]).ok();
    server.nth("coral", "cycle_end", 1);
    let runs = || fs::read(in_box(".runs")).unwrap_or_default().len();
    let before = runs();
    eventually("more runs", || (runs() > before + 3).then_some(()));
    fs::write(in_box(".next"), "calm\nstorm\n").unwrap();
    fs::rename(in_box(".next"), in_box(".gauge")).unwrap();
    server.nth("coral", "cycle_end", 2);
    let told = model.requests()[1]["messages"][1]["content"].to_string();
    assert!(told.contains("storm") && !told.contains("calm"), "{told}");
    let said: Vec<_> = server.events("coral").into_iter().filter(|event| event["type"] == "said").collect();
    assert!(said.len() == 1 && said[0]["text"].to_string().contains("exit code 3"), "{said:?}");
}

#[test]
fn a_routine_and_the_heartbeat_use_their_own_models_and_the_owner_the_usual_one() {
    let model = ChatServer::answering(|request| text(request["model"].as_str().unwrap()));
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off").set("PAGU_ACTIVE_HOURS", "off");
    let home = home.set("PAGU_HEARTBEAT_MODEL", "custom:frugal");
    pagu(&home, &["hatch", "Coral"]).ok();
    assert!(
        pagu(&home, &["cron", "add", "@yearly", "--remind", "Tea", "--model", "x"]).failed().contains("only a routine")
    );
    pagu(&home, &["cron", "add", "@yearly", "--prompt", "Report", "--model", "thrifty", "--name", "report"]).ok();
    assert_eq!(pagu(&home, &["cron", "run", "report"]).ok().trim(), "thrifty");
    pagu(&home, &["heartbeat", "add", "Is it raining?"]).ok();
    let server = Server::start(&home);
    assert_eq!(server.nth("coral", "said", 2)["text"], "frugal");
    server.say("coral", "Who is this?");
    assert_eq!(server.nth("coral", "said", 3)["text"], "scripted");
}

#[test]
fn a_job_that_does_not_write_its_expected_file_has_failed() {
    let write = pagu_testkit::call("write_file", json!({"path": "report.md", "content": "Calm."}));
    let model = ChatServer::new([write, text("Written."), text("All done.")]);
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off");
    pagu(&home, &["hatch", "Coral"]).ok();
    let add =
        |name, file| pagu(&home, &["cron", "add", "@yearly", "--prompt", "Report", "--name", name, "--expect", file]);
    assert!(add("astray", "../report.md").failed().contains("box or project"));
    add("report", "report.md").ok();
    pagu(&home, &["cron", "run", "report"]).ok();
    let idle = pagu(&home, &["cron", "run", "report"]);
    assert_eq!((idle.code, idle.stdout.trim()), (Some(1), "it did not write report.md. It ended with: All done."));

    pagu(&home, &["cron", "add", "@yearly", "--tool", "ls", "--name", "dated", "--expect", "log-{date}.md"]).ok();
    assert!(pagu(&home, &["cron", "run", "dated"]).stdout.contains("did not write log-2"));
}

#[test]
fn the_shutdown_skill_is_followed_before_pagu_stops() {
    let note = pagu_testkit::call("write_file", json!({"path": "bye.md", "content": "Shutters down."}));
    let model = ChatServer::new([note, text("Closed up.")]);
    let home =
        TestHome::default().with_model(&model).set("PAGU_PACE", "off").set("PAGU_SHUTDOWN_SKILL", "close-up gently");
    pagu(&home, &["hatch", "Coral"]).ok();
    fs::create_dir(home.path().join("skills")).unwrap();
    fs::write(home.path().join("skills/close-up.md"), "Pull the shutters down.").unwrap();
    let mut server = Server::start(&home);
    server.events("coral");
    assert!(model.requests().is_empty());
    server.signal(rustix::process::Signal::TERM);
    assert!(server.child.wait().unwrap().success());
    assert!(["close-up", "gently"].iter().all(|word| model.requests()[0]["messages"][1].to_string().contains(word)));
    assert_eq!(fs::read_to_string(home.path().join("crabs/coral/box/bye.md")).unwrap(), "Shutters down.");
    assert_eq!(pagu(&home, &["cron", "history", "--json"]).json()[0]["outcome"], "done");
}

#[test]
fn a_job_is_edited_in_place_and_follows_the_owners_zone() {
    let (server, home) = coral(TestHome::default());
    let added =
        pagu(&home, &["cron", "add", "on weekdays at 9am", "--name", "sum", "--tool", "math", "--args", "1+1"]).ok();
    assert!(added.contains("every weekday at 09:00"), "{added}");
    assert_eq!(pagu(&home, &["cron", "run", "sum"]).ok(), "2\n");
    pagu(&home, &["cron", "edit", "sum", "--args", "2+2"]).ok();
    assert_eq!(pagu(&home, &["cron", "run", "sum"]).ok(), "4\n");
    let job = "PATCH /api/crabs/coral/jobs/sum";
    assert!(server.ask(job, json!({"schedule": "every day at 6"})).refused(400).contains("Do you mean"));
    assert!(server.ask(job, json!({"schedule": "every day at 8"})).json()["next"].to_string().contains("T08:00:00Z"));
    assert_eq!(server.fetch("/api/crabs/coral/runs?job=sum").as_array().unwrap().len(), 2);

    pagu(&home, &["config", "set", "timezone", "asia/tokyo"]).ok();
    let next = || server.fetch("/api/crabs/coral/jobs")[0]["next"].to_string();
    eventually("the job to move", || next().contains("T23:00:00Z").then_some(()));
    assert!(pagu(&home, &["cron"]).ok().contains(" 08:00"));
    let read = server.fetch("/api/times?text=every+day+at+6");
    assert_eq!((&read["zone"], &read["readings"][1]["words"]), (&json!("Asia/Tokyo"), &json!("every day at 06:00")));
    drop(server);
    let ledger = pagu_config::Home::open(&home.path()).unwrap();
    assert_eq!(ledger.time(&pagu_protocol::SystemClock).zone_name(), "UTC", "the day under way runs out");
    let tomorrow = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24)).to_string();
    assert_eq!(ledger.time(&*pagu_testkit::TestClock::at(&tomorrow)).zone_name(), "Asia/Tokyo");
}

#[test]
fn a_monitor_of_a_local_server_waits_for_leave_and_never_calls_it_down() {
    let (server, home) = coral(TestHome::default());
    let site = pagu_testkit::serve(axum::Router::new().fallback(async || "alive"));
    let command = format!("curl -s {} || echo down", site.url("/"));
    let trial = &pagu(&home, &["monitor", "add", "up", &command, "--json"]).json()["trial"];
    assert_eq!(trial["needs"][0], site.url("").trim_start_matches("http://"));
    assert!(server.nth("coral", "said", 1)["text"].to_string().contains("pagu config set trusted_hosts 127.0.0.1:"));
    assert_eq!(server.fetch("/api/crabs/coral/monitors")[0]["last_line"], Value::Null);
    assert!(pagu(&home, &["monitor", "add", "up", &command, "--allow"]).ok().ends_with("it printed:\nalive\n"));
    eventually("its line", || (server.fetch("/api/crabs/coral/monitors")[0]["last_line"] == "alive").then_some(()));
    pagu(&home, &["monitor", "add", "up", &command]).ok();
    assert_eq!(server.fetch("/api/crabs/coral/monitors")[0]["last_line"], "alive", "saving it again forgets nothing");
}
