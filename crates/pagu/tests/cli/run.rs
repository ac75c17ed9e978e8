//! `pagu run`, `pagu tool` and `pagu runs`.

use std::{
    fs,
    io::{Write, pipe},
    process::Stdio,
};

use pagu_testkit::{ChatServer, Say, TestHome, call, eventually, text};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{command, pagu};

fn with(replies: impl IntoIterator<Item = Say>) -> (TestHome, ChatServer) {
    let server = ChatServer::new(replies);
    (TestHome::default().with_model(&server), server)
}

fn append() -> Say {
    call("execute", json!({"command": "echo x >> count.txt"}))
}

fn count(home: &TestHome) -> usize {
    fs::read_to_string(home.project().join("count.txt")).map_or(0, |lines| lines.lines().count())
}

fn messages(request: &Value) -> &[Value] {
    request["messages"].as_array().unwrap()
}

#[test]
fn the_answer_goes_to_stdout_and_progress_and_cost_to_stderr() {
    let write = text("Writing\x1b[2J it.").and_call("write_file", json!({"path": "tea.txt", "content": "green"}));
    let (home, _server) = with([write, text("Saved.")]);
    let home = home.set("PAGU_PRICE_INPUT", "10").set("PAGU_PRICE_OUTPUT", "100");
    let ran = pagu(&home, &["run", "note", "my", "tea"]);
    assert!(ran.stderr.contains("→ write_file tea.txt") && !ran.stderr.contains('\x1b'), "{}", ran.stderr);
    assert!(ran.stderr.ends_with("220 tokens · $0.0040\n"), "{}", ran.stderr);
    assert_eq!(ran.ok(), "Saved.\n");
    assert_eq!(fs::read_to_string(home.project().join("tea.txt")).unwrap(), "green");
    assert!(pagu(&home, &["runs"]).ok().contains("note my tea"));
    assert!(pagu(&home, &["runs", "show"]).ok().contains("write_file tea.txt"));
    assert!(pagu(&home, &["runs", "search", "TEA", "note"]).ok().contains("note my tea"));
}

#[test]
fn a_run_that_fails_reports_what_the_ledger_booked() {
    let part = json!({"choices": [{"delta": {"content": "Green tea is"}}]});
    let headers = vec![("content-type", "text/event-stream".into())];
    let broken = pagu_testkit::Say::Http { status: 200, headers, body: format!("data: {part}\n\n") };
    let (home, _server) = with([broken]);
    let home = home.set("PAGU_PRICE_INPUT", "10").set("PAGU_PRICE_OUTPUT", "10");
    let ran = pagu(&home, &["run", "note my tea", "--json"]);
    let said = serde_json::from_str::<serde_json::Value>(&ran.stdout).unwrap()["usage"]["usd"].as_f64().unwrap();
    assert!(said > 0.0 && ran.stderr.contains(&format!("about ${said:.4}")), "{}", ran.stderr);
}

#[test]
fn the_prompt_and_schemas_are_small_and_never_change() {
    let (home, server) = with([call("ls", json!({"path": "."})), text("Empty.")]);
    fs::write(home.project().join("AGENTS.md"), "Use tabs.").unwrap();
    pagu(&home, &["run", "look"]).ok();
    let fixed = |request: &Value| format!("{}{}", request["messages"][0], request["tools"]);
    let requests = server.requests();
    assert_eq!(fixed(&requests[0]), fixed(&requests[1]));
    assert_eq!(requests[1].to_string().matches("Use tabs.").count(), 1);
    assert!(fixed(&requests[0]).len() <= 8_748, "{} bytes", fixed(&requests[0]).len());
}

#[test]
fn an_empty_reply_is_asked_again_and_is_never_the_answer() {
    let (home, _server) = with([append(), text(""), text("Saved.")]);
    assert_eq!((pagu(&home, &["run", "save"]).ok().as_str(), count(&home)), ("Saved.\n", 1));

    let (home, server) = with([append()].into_iter().chain(vec![text(""); 9]));
    assert!(pagu(&home, &["run", "save"]).failed().contains("no answer"));
    assert!(server.requests().len() <= 5);
    let is_empty = |m: &Value| m["role"] == "assistant" && m["tool_calls"].is_null() && m["content"] == "";
    assert!(!server.requests().iter().flat_map(messages).any(is_empty));
    assert_eq!(pagu(&home, &["runs", "--json"]).json()[0]["status"], "error");
}

#[test]
fn a_call_cut_short_by_a_kill_is_reported_and_never_run_again() {
    for (signal, status) in [(Signal::KILL, "interrupted"), (Signal::INT, "cancelled")] {
        let (home, server) = with([call("execute", json!({"command": "echo x >> count.txt; sleep 25"})), text("Hi.")]);
        let mut child = command(&home, &["run", "count", "--quiet"]).stderr(Stdio::null()).spawn().unwrap();
        eventually("the command to start", || (count(&home) == 1).then_some(()));
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert!(!child.wait().unwrap().success());
        assert_eq!(pagu(&home, &["runs", "--json"]).json()[0]["status"], status);

        assert_eq!(pagu(&home, &["run", "--continue", "hello"]).ok(), "Hi.\n");
        let requests = server.requests();
        let [.., asked, result, hello] = messages(&requests[1]) else { panic!("{requests:?}") };
        assert_eq!(result["tool_call_id"], asked["tool_calls"][0]["id"]);
        assert!(result["content"].as_str().unwrap().contains("interrupted"));
        assert_eq!((&hello["content"], count(&home), requests.len()), (&json!("hello"), 1, 2));
    }
}

#[test]
fn a_loop_ends_the_run_and_thirty_different_reads_do_not() {
    let server = ChatServer::answering(|_| call("read_file", json!({"path": "0.txt"})));
    let home = TestHome::default().with_model(&server);
    (0..30).for_each(|n| fs::write(home.project().join(format!("{n}.txt")), "tea").unwrap());
    let ran = pagu(&home, &["run", "read", "--max-rounds", "100", "--json"]);
    assert_eq!(ran.json()["status"], "loop");
    assert!(ran.failed().contains("repetition") && server.requests().len() <= 20);

    let reads = (0..30).map(|n| call("read_file", json!({"path": format!("{n}.txt")})));
    let server = ChatServer::new(reads.chain([text("All tea.")]));
    assert_eq!(pagu(&home.with_model(&server), &["run", "read"]).ok(), "All tea.\n");
}

#[test]
fn the_record_is_the_runtimes_and_not_the_models() {
    let boast = || text("All done, the totals are in totals.csv.");
    let (home, _server) = with([call("execute", json!({"command": "no-such-program > totals.csv"})), boast(), boast()]);
    let ran = pagu(&home, &["run", "sum", "--json"]);
    let (report, stored) = (ran.json(), pagu(&home, &["runs", "show", "--json"]).json());
    let [failed] = &report["tool_calls"].as_array().unwrap()[..] else { panic!("{report}") };
    assert!(failed["ok"] == false && failed["output"].as_str().unwrap().contains("127"), "{failed}");
    assert!(ran.stderr.contains("the last tool call failed") && report["warning"].is_string());
    assert_eq!(&stored["turns"][0]["calls"][0], failed);

    let report = pagu(&home, &["run", "sum", "--json"]).json();
    assert_eq!((&report["tool_calls"], &report["warning"]), (&json!([]), &Value::Null));
}

#[test]
fn every_way_of_stopping_has_its_status_and_fails() {
    let (home, server) = with([append(), text("Finished.")]);
    let status = |home: &TestHome, flags: &[&str]| {
        let ran = pagu(home, &[&["run", "work", "--json"], flags].concat());
        assert_eq!(ran.code, Some(1));
        ran.json()["status"].clone()
    };
    assert_eq!(status(&home, &["--max-rounds", "1"]), "max_rounds");
    assert_eq!(pagu(&home, &["run", "--continue"]).ok(), "Finished.\n");
    let home = home.set("PAGU_PRICE_INPUT", "10").set("PAGU_PRICE_OUTPUT", "100");
    assert_eq!(status(&home, &["--max-usd", "0.001"]), "budget");
    assert_eq!(server.requests().len(), 2);
    assert_eq!(status(&TestHome::default(), &[]), "error");
    assert!(pagu(&TestHome::default(), &["run", "--continue"]).failed().contains("no run"));
    assert!(pagu(&home, &["run", " "]).failed().contains("no task"));
}

#[test]
fn an_allowance_is_outside_the_daily_cap() {
    let (home, _server) = with([text("Paid for.").using(100, 8_000), text("Still in the cap.")]);
    let home = home.set("PAGU_PRICE_INPUT", "10").set("PAGU_PRICE_OUTPUT", "100").set("PAGU_USD_PER_DAY", "0.0001");
    assert_eq!(pagu(&home, &["run", "work", "--json"]).json()["status"], "budget");
    assert_eq!(pagu(&home, &["run", "work", "--max-usd", "5"]).ok(), "Paid for.\n");
    assert_eq!(pagu(&home, &["run", "work", "--set", "usd_per_day=0.5"]).ok(), "Still in the cap.\n");
}

#[test]
fn piped_input_is_context_and_an_idle_pipe_is_not_waited_for() {
    let (home, server) = with([text("One."), text("Two.")]);
    let explain = |input| command(&home, &["run", "explain"]).stdin(input).output().unwrap().stdout;
    let (input, mut writer) = pipe().unwrap();
    writer.write_all(b"\xEF\xBB\xBFerror 41\r\nline 2\r\n").unwrap();
    drop(writer);
    assert_eq!(explain(input), b"One.\n");
    let asked = "explain\n\n<data from=\"standard input\">\nerror 41\nline 2\n</data>";
    assert_eq!(messages(&server.requests()[0])[1]["content"], asked);

    let (input, _held_open) = pipe().unwrap();
    assert_eq!(explain(input), b"Two.\n");
}

#[test]
fn one_tool_runs_without_a_model_under_the_same_rules() {
    let home = TestHome::default();
    assert_eq!(pagu(&home, &["tool", "execute", r#"{"command": "echo hi"}"#]).ok(), "hi\n");
    pagu(&home, &["tool", "remember", r#"{"content": "The bins go out on Tuesday."}"#]).ok();
    assert!(pagu(&home, &["tool", "recall", r#"{"query": "bins"}"#]).ok().contains("Tuesday"));
    assert!(pagu(&home, &["tool"]).ok().contains("read_file"));
    assert!(pagu(&home, &["tool", "ls", "{"]).failed().contains("JSON object"));
    assert_eq!(pagu(&home, &["tool", "read_file", r#"{"path": "absent"}"#]).code, Some(1));

    let append = ["tool", "execute", r#"{"command": "echo x >> count.txt"}"#];
    for rule in ["--set=shell=off", "--ask=execute", "--block=exec*", "--allow=ls", "--dry-run"] {
        let ran = pagu(&home, &[&append[..], &[rule]].concat());
        assert!(ran.code == Some(1) && ran.stdout.starts_with("not run") && count(&home) == 0, "{rule:?}");
    }
    assert!(pagu(&home, &["tool", "ls", "--block", "exceute"]).stderr.contains("`exceute`"));
}

#[test]
fn the_task_flag_reads_clawagents_variables_from_the_folder_above() {
    let (home, server) = with([append(), append(), append()]);
    let variables =
        "\u{feff}MAX_ITERATIONS=2\r\nMAX_TOKENS=777\r\nTEMPERATURE=warm\r\nSTREAMING=1\r\nPROVIDER=gemini\r\n";
    fs::write(home.project().join("../.env"), variables).unwrap();
    let errors = pagu(&home, &["--task", "count"]).failed();
    assert!(errors.contains("limit of 2 rounds") && errors.contains("`TEMPERATURE`"), "{errors}");
    assert!(server.requests()[0].to_string().contains("tokens\":777"));
}

#[test]
fn a_cap_in_dollars_is_not_promised_for_a_model_with_no_price() {
    let (home, _server) = with([text("Done.")]);
    let ran = pagu(&home.set("PAGU_USD_PER_DAY", "1"), &["run", "hello"]);
    assert!(ran.stderr.starts_with("scripted on custom · capped at 2,000,000 tokens a day\n"), "{}", ran.stderr);
}

#[test]
fn a_bad_setting_still_gives_json() {
    for key in ["max_rounds", "max_output_tokens", "cycle_rounds", "cycle_output_tokens"] {
        let ran = pagu(&TestHome::default(), &["run", "hello", "--json", "--set", &format!("{key}=0")]);
        assert_eq!(ran.json()["status"], "error");
        assert!(ran.json()["result"].as_str().unwrap().contains("expected 1 or more") && ran.failed().contains(key));
    }
}

#[test]
fn a_conversation_goes_on_with_the_model_that_was_named_for_it() {
    let (home, server) = with(["One.", "Two.", "Three.", "Four."].map(text));
    for flags in [&["--model", "private-1"][..], &["--continue"], &["--continue", "--model", "other-2"], &[]] {
        pagu(&home, &[&["run", "Go on."], flags].concat()).ok();
    }
    let models: Vec<_> = server.requests().iter().map(|request| request["model"].clone()).collect();
    assert_eq!(models[..3], ["private-1", "private-1", "other-2"]);
    assert!(!models[..3].contains(&models[3]));
}
