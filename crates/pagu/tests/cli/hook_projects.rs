//! What keeps projects and vaults apart, and what the hosts can do with their own.

use std::{fs, path::PathBuf};

use pagu_testkit::{ChatServer, TestHome, text};
use serde_json::{Value, json};

use crate::{
    hook_support::*,
    support::{Server, command, pagu},
};

const CONFIDENTIAL: [&str; 3] = ["merger", "deploy-acme", "Retainer"];

/// A client's project with its secrets, and the folder of a blog.
fn two_projects(home: &TestHome) -> [PathBuf; 2] {
    let [acme, blog] = ["acme-portal", "blog"].map(|name| home.project().join(name));
    [".git", "docs"].iter().for_each(|name| fs::create_dir_all(acme.join(name)).unwrap());
    fs::create_dir_all(&blog).unwrap();
    fs::write(acme.join("docs/fees.md"), "# Fees\nRetainer for each deploy of the site.\n").unwrap();
    pagu(home, &["memory", "collection", "add", acme.join("docs").to_str().unwrap()]).ok();
    let said = "Remember that the site must not mention the merger. Always deploy with make deploy-acme. I prefer short commit messages.";
    hook(
        home,
        "capture",
        json!({"session_id": "a", "cwd": acme, "messages": messages(&[said, "The site is deployed, with no word of the merger."])}),
    );
    [acme, blog]
}

fn in_folder(home: &TestHome, folder: &PathBuf, arguments: &[&str]) -> String {
    let mut command = command(home, arguments);
    command.current_dir(folder);
    piped(command, b"").ok()
}

#[test]
fn what_was_learned_in_a_project_stays_there_on_every_way_in() {
    let home = TestHome::default();
    let [acme, blog] = two_projects(&home);
    let seen = |folder: &PathBuf| {
        let (search, call) =
            (r#"{"query": "deploy the site"}"#, |name, json| in_folder(&home, folder, &["mcp", "--call", name, json]));
        [
            hook(&home, "recall", json!({"cwd": folder, "prompt": "How do I deploy the site?"})),
            hook(&home, "session-start", json!({"cwd": folder})),
            call("memory_search", search),
            call("memory_timeline", "{}"),
            call("memory_sessions", "{}"),
            call("memory_profile", "{}"),
            in_folder(&home, folder, &["tool", "recall", search]),
        ]
    };
    let tells = |text: &String| CONFIDENTIAL.iter().any(|word| text.contains(word));
    assert!(seen(&acme).iter().all(tells), "{:#?}", seen(&acme));
    assert!(!seen(&blog).iter().any(tells), "{:#?}", seen(&blog));
    assert!(seen(&blog)[1].contains("short commit messages"), "a preference of the person's goes everywhere");
    for name in ["recall", "session-start"] {
        assert!(!tells(&hook(&home, name, json!({"cwd": home.user(), "prompt": "deploy the site"}))), "{name}");
    }
    in_folder(&home, &blog, &["tool", "remember", r#"{"content": "The zeppelin post is a draft."}"#]);
    assert!(!in_folder(&home, &acme, &["tool", "recall", r#"{"query": "zeppelin"}"#]).contains("draft"));
}

#[test]
fn the_owner_can_ask_across_projects() {
    let home = TestHome::default();
    let [_, blog] = two_projects(&home);
    let recalled = |folder: &PathBuf, prompt: &str| hook(&home, "recall", json!({"cwd": folder, "prompt": prompt}));
    for prompt in ["How do I deploy in my other projects?", "How do we deploy in the acme project?"] {
        assert!(recalled(&blog, prompt).contains("project acme-portal) Always deploy"), "{prompt}");
    }
    assert_eq!(recalled(&blog, "Write a post on how I deploy for acme"), "");
    assert!(recalled(&home.user(), "How do we deploy?").contains("deploy-acme"));
    let everywhere = r#"{"query": "deploy", "everywhere": true}"#;
    assert!(in_folder(&home, &blog, &["mcp", "--call", "memory_search", everywhere]).contains("deploy-acme"));
    let found = stored(&home).into_iter().find(|it| it["content"] == "Always deploy with make deploy-acme.").unwrap();
    let id = found["id"].as_str().unwrap();
    for (asked, is_given) in [(id, true), (&id[..4], false)] {
        let mut read = command(&home, &["mcp", "--call", "memory_read", &json!({"id": asked}).to_string()]);
        read.current_dir(&blog);
        assert_eq!(piped(read, b"").stdout.contains("deploy-acme"), is_given, "{asked}");
    }
}

#[test]
fn a_named_vault_is_apart_in_commands_hooks_mcp_and_rest() {
    let home = TestHome::default();
    add(&home, "The shed key is under the blue pot.");
    assert!(pagu(&home, &["memory", "search", "key", "--vault", "work"]).failed().contains("there is no vault `work`"));
    assert!(pagu(&home, &["memory", "add", "x", "--vault", "../work"]).failed().contains("a vault's name"));
    pagu(&home, &["memory", "add", "The office key is at reception.", "--vault", "Work"]).ok();
    assert_eq!(pagu(&home, &["memory", "vaults"]).ok(), "default\nwork\n");
    let server = Server::of_vault(&home, command(&home, &["memory", "serve", "--port", "0"]));
    for (vault, own, other) in [("work", "reception", "blue pot"), ("default", "blue pot", "reception")] {
        let answers = [
            pagu(&home, &["memory", "search", "key", "--vault", vault]).ok(),
            context(command(&home, &["hook", "recall", "--vault", vault]), &json!({"prompt": "Where is the key?"})),
            pagu(&home, &["mcp", "--vault", vault, "--call", "memory_search", r#"{"query": "key"}"#]).ok(),
            server.ask(&format!("POST /search?vault={vault}"), json!({"query": "key"})).json().to_string(),
            server.fetch(&format!("/export?vault={vault}")).to_string(),
        ];
        assert!(answers.iter().all(|it| it.contains(own) && !it.contains(other)), "{answers:#?}");
    }
    server.ask("GET /health?vault=wrok", "").refused(404);
    server.ask("POST /search", json!({"query": "key", "vault": "work"})).refused(400);
}

#[test]
fn a_host_pins_snoozes_keeps_a_diary_and_sets_its_focus() {
    let home = TestHome::default();
    let call = |name, arguments: Value| pagu(&home, &["mcp", "--call", name, &arguments.to_string()]);
    let ids = ["The invoice timeout is a minute.", "The upload timeout is an hour."].map(|text| add(&home, text));
    assert_eq!(call("memory_focus", json!({"topic": "invoices"})).code, Some(1));
    hook(&home, "session-start", json!({"session_id": "a"}));
    let is_first = |id: &str| recall(&home, "a", "What is the timeout?").split("- [").nth(1).unwrap().starts_with(id);
    call("memory_focus", json!({"topic": "invoices"})).ok();
    assert!(is_first(&ids[0]));
    pagu(&home, &["memory", "focus", "uploads", "--session", "a"]).ok();
    assert!(is_first(&ids[1]));
    for (action, is_shown) in
        [("snooze", false), ("restore", true), ("archive", false), ("restore", true), ("pin", true)]
    {
        call("memory_change", json!({"id": ids[1], "action": action})).ok();
        assert_eq!(is_first(&ids[1]), is_shown, "{action}");
    }
    assert!(
        call("memory_change", json!({"id": ids[1], "action": "snooze", "until": "soon"}))
            .stdout
            .contains("a date ahead")
    );

    pagu(&home, &["memory", "diary", "Slept badly."]).ok();
    call("memory_remember", json!({"content": "The user seemed pleased.", "kind": "diary"})).ok();
    for diary in [pagu(&home, &["memory", "diary"]).ok(), call("memory_timeline", json!({"kind": "diary"})).ok()] {
        assert!(diary.contains("Slept") && diary.contains("pleased") && !diary.contains("timeout"), "{diary}");
    }
    let server = Server::of_vault(&home, command(&home, &["memory", "serve", "--port", "0"]));
    for profile in [pagu(&home, &["memory", "profile"]).ok(), server.fetch("/profile")["body"].to_string()] {
        assert!(profile.contains("upload") && !profile.contains("invoice"), "{profile}");
    }
}

#[test]
fn a_model_finds_the_words_that_the_question_lacks() {
    let model = ChatServer::answering(|_| text(r#"{"searches": ["sedan parked"]}"#));
    let home = TestHome::default().with_model(&model);
    add(&home, "The sedan is on level two.");
    assert_eq!(pagu(&home, &["memory", "search", "Where is my car?"]).ok(), "");
    assert!(model.requests().is_empty());
    assert!(pagu(&home, &["memory", "search", "Where is my car?", "--expand"]).ok().contains("level two"));
    assert!(
        pagu(&home, &["mcp", "--call", "memory_search", r#"{"query": "my car", "expand": true}"#])
            .ok()
            .contains("level two")
    );
    assert!(!json!(model.requests()).to_string().contains("level two"));
}

#[test]
fn claude_codes_history_is_imported_as_the_hooks_would_have_kept_it() {
    let (home, model) = (TestHome::default(), ChatServer::new([]));
    let home = home.with_model(&model).set("PAGU_CAPTURE", "model");
    let sessions = [
        ("b", "2026-03-01T09:00:00Z", "let's go with Celery for the job queue. DB_PASS=otterpond"),
        ("a", "2026-03-04T09:00:00Z", "Celery is too heavy, rip it out. Switch to a Postgres table"),
    ];
    for (session, at, said) in sessions {
        for mut line in messages(&[said, "The worker is wired up."]).into_iter().map(line) {
            (line["cwd"], line["sessionId"], line["timestamp"]) = (json!(home.project()), session.into(), at.into());
            append(&home, &format!(".claude/projects/-project/{session}.jsonl"), &format!("{line}\n"));
        }
    }
    append(&home, ".claude/projects/-project/memory/build.md", "---\nname: Build\n---\nThe build needs protoc.\n");
    let import = |more: &[&str]| {
        pagu(&home, &[&["import", home.user().join(".claude").to_str().unwrap(), "--json"], more].concat()).json()
    };
    assert_eq!((import(&["--dry-run"])["memories"].clone(), stored(&home).len()), (json!(5), 0));
    assert_eq!((import(&[])["source"].clone(), import(&[])["memories"].clone()), (json!("claude-code"), json!(0)));
    let memories = stored(&home);
    assert!(memories.len() == 5 && memories.iter().all(|it| it["project"].is_string()), "{memories:#?}");
    assert!(!json!(memories).to_string().contains("otterpond") && model.requests().is_empty());
    let briefing = hook(&home, "session-start", json!({"context": "cron"}));
    assert!(briefing.contains("(2026-03-04, handoff") && briefing.contains("2026-03-04\n- Celery is"), "{briefing}");
    assert!(!briefing.contains("go with Celery"), "{briefing}");
    assert!(recall(&home, "c", "Does the build need protoc?").contains("Build: The build needs"));
}

#[test]
fn imported_history_and_what_the_vault_holds_follow_their_own_times() {
    let home = TestHome::default();
    let transcript = |name: &str, at: &str, said: &[&str]| {
        let lines = said.iter().map(|content| {
            let mut line = line(json!({"role": "user", "content": content}));
            (line["cwd"], line["sessionId"], line["timestamp"]) = (json!(home.project()), at.into(), at.into());
            format!("{line}\n")
        });
        append(&home, name, &String::from_iter(lines))
    };
    let live = [
        ("2026-01-01T09:00:00Z", "We use Jest for tests"),
        ("2026-05-01T09:00:00Z", "Celery is too heavy, rip it out. Switch to a Postgres table"),
    ];
    for (at, said) in live {
        let path = transcript(&format!("{at}.jsonl"), at, &[said]);
        hook(&home, "capture", json!({"session_id": at, "transcript_path": path}));
    }
    let imported = ["let's go with Celery for the job queue", "We dropped Jest, tests run on Vitest"];
    transcript(".claude/projects/-project/old.jsonl", "2026-03-01T09:00:00Z", &imported);
    pagu(&home, &["import", home.user().join(".claude").to_str().unwrap()]).ok();

    let outdated = stored(&home).into_iter().filter(|memory| memory["superseded_by"].is_string());
    assert_eq!(Vec::from_iter(outdated.map(|memory| memory["content"].clone())), [live[0].1, imported[0]]);
    assert!(recall(&home, "c", "What do we use for the job queue?").split("- [").nth(1).unwrap().contains("Postgres"));
}

#[test]
fn a_liking_leaves_its_project_only_in_words_that_give_nothing_away() {
    let home = TestHome::default();
    let [acme, blog] = two_projects(&home);
    let private = [
        "I prefer to keep the Globex layoffs out of the release notes",
        "I like to ssh in through jump.globex.internal",
        "I prefer not to mention the layoffs until the takeover is announced",
        "我喜欢用跳板机登录招商银行的服务器",
    ];
    let general = ["I prefer tabs over spaces", "Call me Robin", "我喜欢简短的回答", "Ich mag kurze Antworten"];
    for said in private.iter().chain(&general) {
        hook(&home, "capture", json!({"session_id": said, "cwd": acme, "messages": messages(&[said])}));
    }
    let (there, elsewhere) = [&acme, &blog].map(|cwd| hook(&home, "session-start", json!({"cwd": cwd}))).into();
    assert!(private.iter().all(|said| there.contains(said) && !elsewhere.contains(said)), "{there}{elsewhere}");
    assert!(general.iter().all(|said| elsewhere.contains(said)), "{elsewhere}");
    let prompt = "how do I deploy this without breaking other projects?";
    assert_eq!(hook(&home, "recall", json!({"cwd": blog, "prompt": prompt})), "");
}

#[test]
fn a_general_liking_is_changed_and_changed_back_everywhere() {
    let home = TestHome::default();
    let [acme, blog] = two_projects(&home);
    let [tabs, spaces] = ["I prefer tabs for indentation.", "Actually I prefer spaces for indentation now."];
    for (session, said) in [tabs, spaces, tabs].into_iter().enumerate() {
        hook(&home, "capture", json!({"session_id": session.to_string(), "cwd": acme, "messages": messages(&[said])}));
        for cwd in [&acme, &blog] {
            let briefing = hook(&home, "session-start", json!({"cwd": cwd}));
            assert!(
                briefing.lines().find(|line| line.contains("indentation")).unwrap().contains(said),
                "{session}: {briefing}"
            );
        }
    }
}

#[test]
fn a_briefing_in_a_project_has_nothing_of_the_owners_life_outside_it() {
    let home = TestHome::default();
    pagu(&home, &["memory", "add", "--kind", "decision", "I decided to leave my job in March"]).ok();
    pagu(&home, &["memory", "add", "--kind", "preference", "Write British English"]).ok();
    let private = [
        "What do I tell my boss about the biopsy?",
        "We decided to sell the house.",
        "I prefer my lawyer to call after six.",
    ];
    let said = Vec::from_iter(
        private.iter().chain(&["I prefer short answers."]).map(|it| json!({"role": "user", "content": it})),
    );
    let mut assistant = json!({"session_id": "a", "host": "hermes", "cwd": home.user(), "messages": said});
    hook(&home, "capture", assistant.clone());
    assistant["session_id"] = "b".into();
    let parts = ["biopsy", "sell the house", "lawyer", "leave my job", "short answers", "British"];
    for (input, is_told) in [(assistant, [true; 6]), (json!({}), [false, false, false, false, true, true])] {
        let briefing = hook(&home, "session-start", input);
        assert_eq!(parts.map(|part| briefing.contains(part)), is_told, "{briefing}");
    }
    assert!(recall(&home, "c", "Did we decide to sell the house?").contains("We decided to sell"));

    let later = messages(&["From now on I prefer long answers about my treatment."]);
    hook(&home, "capture", json!({"session_id": "d", "host": "hermes", "cwd": home.user(), "messages": later}));
    let briefing = hook(&home, "session-start", json!({}));
    assert!(!briefing.contains("answers"), "{briefing}");
}
