//! Terminals, and pipes whose reader has gone.

use std::{
    io::{Write, pipe},
    process::{Child, Stdio},
};

use pagu_testkit::{ChatServer, TestHome, available, call, eventually, text};
use serde_json::json;

use crate::support::{command, pagu};

fn closed_pipe() -> Stdio {
    pipe().unwrap().1.into()
}

/// Starts pagu on a terminal of its own, where `typed` is waiting.
pub fn on_a_terminal(home: &TestHome, arguments: &str, typed: &[u8]) -> Option<Child> {
    let version = home.command("script").arg("--version").output();
    available("util-linux's `script`", version.is_ok_and(|version| version.status.success())).then_some(())?;
    let mut script = home.command("script");
    script.args(["-qec", &format!("exec '{}' {arguments}", env!("CARGO_BIN_EXE_pagu")), "/dev/null"]);
    let mut child = script.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(typed).unwrap();
    Some(child)
}

#[test]
fn a_closed_standard_error_changes_no_result() {
    let server = ChatServer::new([text("Done.")]);
    let home = TestHome::default().with_model(&server).set("PAGU_WORTH_A_WARNING", "1");
    for (arguments, code) in [(["hatch", "Coral"], 0), (["hatch", "Coral"], 1), (["run", "hello"], 0)] {
        let output = command(&home, &arguments).stderr(closed_pipe()).output().unwrap();
        assert_eq!((output.status.code(), output.stdout.is_empty()), (Some(code), code == 1), "{arguments:?}");
    }
}

#[test]
fn a_reader_that_leaves_is_no_error_to_report() {
    let server = ChatServer::new([]);
    let home = TestHome::default().with_model(&server);
    for (arguments, code) in [("model", 0), ("tool", 141)] {
        let output = command(&home, &[arguments]).stdout(closed_pipe()).output().unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(code), ""));
    }
}

#[test]
fn a_task_asks_its_user_only_on_a_terminal() {
    let server = ChatServer::new([text("Alone."), call("ask_user", json!({"question": "Which tea?"})), text("Done.")]);
    let home = TestHome::default().with_model(&server);
    pagu(&home, &["run", "brew"]).ok();
    assert!(!server.requests()[0]["tools"].to_string().contains("ask_user"));

    let Some(mut child) = on_a_terminal(&home, "run brew", b"oolong\n") else { return };
    let _keyboard = child.stdin.take();
    assert!(child.wait().unwrap().success());
    assert_eq!(server.requests()[2]["messages"].as_array().unwrap().last().unwrap()["content"], "oolong");
}

#[test]
fn a_crab_still_hears_typing_after_a_line_that_is_not_utf8() {
    let server = ChatServer::answering(|_| text("Yes."));
    let home = TestHome::default().with_model(&server).set("PAGU_PACE", "off");
    pagu(&home, &["hatch", "Coral"]).ok();
    let Some(mut child) = on_a_terminal(&home, "serve --port 0", b"caf\xE9\nand oolong\n") else { return };
    let heard = |words| server.requests().iter().any(|request| request.to_string().contains(words));
    eventually("both lines", || (heard("café") && heard("and oolong")).then_some(()));
    child.stdin.as_mut().unwrap().write_all(b"\x03").unwrap();
    child.wait().unwrap();
}

#[test]
fn a_chat_keeps_every_line_that_was_typed_ahead() {
    let home = TestHome::default().set("TERM", "xterm");
    let typed = b"/tool write_file a.txt one\n/tool write_file b.txt two\n/tool write_file c.txt three\n";
    let Some(mut child) = on_a_terminal(&home, "chat", typed) else { return };
    let written = |name: &str| home.path().join("crabs/pagu/box").join(name).exists();
    eventually("all three lines", || ["a.txt", "b.txt", "c.txt"].into_iter().all(written).then_some(()));
    child.stdin.as_mut().unwrap().write_all(b"/exit\n").unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn no_outside_text_steers_the_terminal() {
    let hostile = "Low tide \u{1b}]0;owned\u{7} at \u{9b}2J six";
    let home = TestHome::with_site(pagu_testkit::Site::new(&[("/tide", "Tide", hostile)]));
    std::fs::write(home.project().join("tide.txt"), hostile).unwrap();
    pagu(&home, &["hatch", "Coral"]).ok();
    pagu(&home, &["memory", "add", hostile]).ok();
    pagu(&home, &["memory", "add", hostile, "--crab", "coral"]).ok();
    let version = home.command("script").arg("--version").output();
    if !available("util-linux's `script`", version.is_ok_and(|version| version.status.success())) {
        return;
    }
    for arguments in [
        &format!(r#"tool web_fetch '{{"url": "{}"}}' | cat"#, home.site().0.url("/tide")),
        r#"tool execute '{"command": "cat tide.txt"}'"#,
        r#"mcp --call memory_search '{"query": "low tide"}'"#,
        "soul",
        "memory search tide --json",
        r#"undo --crab "$(cat tide.txt)""#,
    ] {
        let line = format!("'{}' {arguments}", env!("CARGO_BIN_EXE_pagu"));
        let shown = home.command("script").args(["-qec", &line, "/dev/null"]).output().unwrap().stdout;
        let shown = String::from_utf8(shown).unwrap();
        assert!(shown.contains("Low tide") && !shown.contains(['\u{1b}', '\u{7}', '\u{9b}']), "{arguments}: {shown:?}");
    }
    assert!(pagu(&home, &["tool", "execute", r#"{"command": "cat tide.txt"}"#]).ok().contains(hostile));
}

#[test]
fn always_for_a_host_holds_for_the_rest_of_the_run_and_is_saved() {
    let site = pagu_testkit::Site::new(&[]);
    let fetch = |path: &str| call("web_fetch", json!({"url": site.0.url(path)}));
    let server = ChatServer::new([fetch("/a"), fetch("/a"), fetch("/b"), text("Done.")]);
    let home = TestHome::default().with_model(&server).set("PAGU_ALLOW_HOSTS", "");
    let Some(mut child) = on_a_terminal(&home, "run look", b"a\nn\n") else { return };
    let _keyboard = child.stdin.take();
    assert!(child.wait().unwrap().success());
    let result = |round: usize| server.requests()[round]["messages"].as_array().unwrap().last().unwrap().to_string();
    let is_held_back = |round| result(round).contains("web_search") || result(round).contains("said no");
    assert_eq!([1, 2, 3].map(is_held_back), [true, false, false], "{}", result(3));
    assert!(pagu(&home, &["config", "get", "trusted_hosts"]).ok().contains(&site.0.address.to_string()));
}

#[test]
fn a_task_hears_the_owners_notes_and_a_project_imports_no_secret() {
    let server = ChatServer::new([text("Done.")]);
    let home = TestHome::default().with_model(&server);
    for (folder, path, content) in [
        (home.user(), ".claude/CLAUDE.md", "Be brief. @~/style.txt"),
        (home.user(), "style.txt", "Use metres. @.claude/CLAUDE.md"),
        (home.user(), ".claude/skills/knots/SKILL.md", "---\nname: knots\ndescription: Ties knots\n---\nLoop it."),
        (home.user(), "diary.md", "SECRET"),
        (home.project(), ".env", "NOTE=SECRET"),
        (home.project(), "CLAUDE.md", "See @docs/rules.md. Not `@docs/other.md`, @~/diary.md or @.env"),
        (home.project(), "docs/rules.md", "Test first."),
        (home.project(), "docs/other.md", "SECRET"),
        (home.project(), "CLAUDE.local.md", "My port is 81."),
    ] {
        std::fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        std::fs::write(folder.join(path), content).unwrap();
    }
    pagu(&home, &["memory", "add", "I prefer tabs", "--kind", "preference"]).ok();
    pagu(&home, &["memory", "add", "We rent the studio by the hour", "--kind", "preference"]).ok();
    pagu(&home, &["memory", "add", "We signed a yearly lease on the studio"]).ok();
    pagu(&home, &["run", "hello"]).ok();
    let system = server.requests()[0]["messages"][0].to_string();
    for heard in [
        "Be brief.",
        "Use metres.",
        "Ties knots",
        "See @docs",
        "Test first.",
        "My port is 81.",
        "I prefer tabs",
        "on the studio\\n- We rent the studio by the hour (said earlier",
    ] {
        assert_eq!(system.matches(heard).count(), 1, "{heard}: {system}");
    }
    assert!(!system.contains("SECRET"));
}

#[test]
fn json_is_json_whatever_fails() {
    let (home, broken) = (TestHome::default(), TestHome::default().set("PAGU_PACE", "soon"));
    for (home, line, why) in [
        (&broken, "cost", "PAGU_PACE"),
        (&broken, "run hello", "PAGU_PACE"),
        (&broken, "research why", "PAGU_PACE"),
        (&broken, "memory search tide", "PAGU_PACE"),
        (&home, "run hello --max-rounds none", "--max-rounds"),
        (&home, "cron add someday --remind Tea --crab nobody", "nobody"),
        (&home, "read missing.pdf", "missing.pdf"),
    ] {
        let output = command(home, &Vec::from_iter(line.split(' ').chain(["--json"]))).output().unwrap();
        let answer: serde_json::Value = serde_json::from_slice(&output.stdout).expect(line);
        assert!(!output.status.success() && answer["error"].as_str().unwrap().contains(why), "{line}: {answer}");
    }
}
