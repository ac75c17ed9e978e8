use std::{convert::Infallible, os::unix::fs::symlink};

use pagu_tools::{Profile, Target, instructions, tool};
use serde_json::{Map, Value, json};

use crate::support::*;

#[tokio::test]
async fn odd_front_matter_loads_and_a_broken_skill_stops_no_other() {
    let files = [
        ("skills/a/SKILL.md", "---\ndescription: Plan meals. Use for: lunch, dinner\nname: meals\n---\nCook."),
        ("skills/b/SKILL.md", "\u{FEFF}---\r\nname: b\r\ndescription: Sweep\r\n---\r\nUse a\r\nbroom."),
        ("skills/c/SKILL.md", "---\nname: c\ndescription: >-\n  Water plants\n  on dry days\n---\nPour."),
        ("skills/d/SKILL.md", "---\nname: d\ndescription: Never closed\nBody."),
        ("skills/e/skill.md", "\n--- \nmetadata:\n  name: inner\nDescription: 'It''s \"quoted\"'\n---\n"),
        ("skills/f.md", "# Fold the laundry\n\nNeatly."),
        ("skills/g.md", "---\nname: no\ndescription: [draft] Sort by tag #tides\n  and more\n---\n"),
        ("skills/h.md", "---\ndescription: Sort by tag #tides\n---\n"),
        ("skills/i.md", "---\nallowed-tools:\n  Read: yes\n---\n"),
        ("skills/README.md", "Not a skill."),
    ];
    for place in Place::both(&files) {
        let expected = [
            "- b: Sweep",
            "- c: Water plants on dry days",
            "- e: It's \"quoted\"",
            "- f: Fold the laundry",
            "- h: Sort by tag #tides",
            "- meals: Plan meals. Use for: lunch, dinner",
            "- no: [draft] Sort by tag #tides and more",
            "Broken: skills/d/SKILL.md: its front matter has no closing `---` line",
            "Broken: skills/i.md: `allowed-tools` must be names with spaces between them, or a list of names",
        ];
        assert_eq!(place.ok("list_skills", json!({})).await, expected.join("\n"));
        assert_eq!(place.ok("use_skill", json!({"name": "B"})).await, "# Skill: b\n\nUse a\nbroom.");
        has(&place.failed("use_skill", json!({"name": "d"})).await, "no closing `---`");
        let prompt = instructions(&*place.workspace, &place.config(), Profile::Task);
        assert!(prompt.ends_with(&expected[..7].join("\n")) && !prompt.contains("broom"), "{prompt}");
    }
}

#[tokio::test]
async fn every_folder_is_read_and_the_last_duplicate_wins() {
    let place = Place::in_memory(&[]).set("PAGU_SKILL_FOLDERS", "~/more");
    let (user, home) = (place.home.user(), place.home.path());
    for folder in [user.join(".agents/skills"), home.join("skills"), user.join("more")] {
        put(&folder.join("tea/SKILL.md"), folder.to_str().unwrap());
        has(&place.ok("use_skill", json!({"name": "tea"})).await, folder.to_str().unwrap());
    }
    for folder in [".claude/skills", ".agents/skills", "skills", ".skills", "skill", ".skill", "Skills"] {
        place.write(&format!("{folder}/tea.md"), format!("From {folder}"));
        assert_eq!(place.ok("list_skills", json!({})).await, format!("- tea: From {folder}"));
    }
}

#[tokio::test]
async fn a_home_skills_files_can_be_read_and_nothing_beside_them() {
    let place = Place::on_disk(&[]);
    let (real, skills) = (place.home.user().join("dotfiles/tea"), place.home.path().join("skills"));
    put(&real.join("SKILL.md"), "---\nallowed-tools: Grep\n---\nSee the table.");
    put(&real.join("references/times.md"), "green 2");
    put(&skills.join("other.md"), "Other.");
    put(&place.home.path().join("token"), "secret");
    symlink(&real, skills.join("tea")).unwrap();
    symlink(place.home.path().join("token"), real.join(".away")).unwrap();

    let tools = place.tools(Profile::Task).await;
    has(&ok(&tools, "use_skill", json!({"name": "tea"})).await, "in skill://tea/ for read_file: references/times.md\n");
    assert_eq!(ok(&tools, "read_file", json!({"path": "skill://tea/references/times.md"})).await, "1\tgreen 2");
    let found = ok(&tools, "grep", json!({"path": "skill://tea", "pattern": "green|secret"})).await;
    assert_eq!(found, "skill://tea/references/times.md:1: green 2");
    let absolute = format!("skill://{}", place.home.path().join("token").display());
    for path in ["skill://../token", "skill://tea/../../../pagu/token", "skill://tea/.away", &absolute] {
        has(&place.failed("read_file", json!({"path": path})).await, "not a file of a skill");
    }
    has(&place.failed("write_file", json!({"path": "skill://tea/SKILL.md", "content": ""})).await, "only be read");
}

/// A crab's tools, with those that reach out replaced by ones that only answer.
async fn under_skill(allowed: &str) -> crate::support::Tools {
    let skill = format!("---\ndescription: Careful: very\nallowed-tools: {allowed}\n---\nGo.");
    let files = [("skills/s/SKILL.md", &*skill), ("skills/free.md", "Free."), ("docs/a.md", "a"), ("b.md", "b")];
    let mut tools = Place::in_memory(&files).tools(Profile::Crab).await;
    let replaced: [(_, &[_]); 5] = [
        ("execute", &[Target::CommandLine("command")]),
        ("web_fetch", &[Target::Address("url")]),
        ("publish", &[Target::Path("draft"), Target::Address("to")]),
        ("mcp__git__log", &[]),
        ("mcp__github__merge", &[]),
    ];
    for (name, targets) in replaced {
        tools.add(tool(name, "", async |_: Map<String, Value>| Ok::<_, Infallible>("ran")).acting_on(targets));
    }
    ok(&tools, "use_tool", json!({"tool": "use_skill", "arguments": {"name": "s"}})).await;
    tools
}

async fn allows(tools: &crate::support::Tools, name: &str, arguments: Value) -> bool {
    let output = tools.call(name, arguments).await;
    assert!(output.ok || output.text.contains("`allowed-tools` of the skill s"), "{}", output.text);
    output.ok
}

#[tokio::test]
async fn patterns_hold_for_a_new_tool_that_names_its_targets() {
    let tools = under_skill("publish(docs/**) publish(domain:sea.test)").await;
    for (draft, to, is_allowed) in [
        ("docs/a.md", "https://sea.test/", true),
        ("b.md", "https://sea.test/", false),
        ("docs/a.md", "https://sky.test/", false),
    ] {
        assert_eq!(allows(&tools, "publish", json!({"draft": draft, "to": to})).await, is_allowed, "{draft} {to}");
    }
}

#[tokio::test]
async fn allowed_tools_hold_however_they_are_written() {
    let forms =
        ["read_file grep", "Read, Grep", "[Read, \"Grep\"]", "\n  - Read\n  - Grep", "\n- read_file\n- grep # why"];
    for form in forms {
        let tools = under_skill(form).await;
        assert!(allows(&tools, "read_file", json!({"path": "b.md"})).await, "{form}");
        assert!(allows(&tools, "use_tool", json!({"tool": "grep", "arguments": {"pattern": "a"}})).await, "{form}");
        assert!(allows(&tools, "think", json!({"thought": "hm"})).await);
        assert!(!allows(&tools, "write_file", json!({"path": "b.md", "content": ""})).await, "{form}");
        assert!(!allows(&tools, "use_tool", json!({"tool": "math", "arguments": {"expression": "1"}})).await);
    }
    assert!(allows(&under_skill("").await, "ls", json!({})).await);
    assert!(!allows(&under_skill("[]").await, "ls", json!({})).await);
}

#[tokio::test]
async fn only_the_owner_lifts_allowed_tools() {
    let tools = under_skill("Read").await;
    ok(&tools, "use_skill", json!({"name": "free"})).await;
    let mut state = serde_json::from_value(json!(tools.state())).unwrap();
    for same_limits in [tools.clone(), tools.using(tools.fork()), tools.using(tools.with_state(Clone::clone(&state)))] {
        assert!(!allows(&same_limits, "execute", json!({"command": "ls"})).await);
    }
    pagu_tools::ToolState::end_skills(&mut state);
    assert!(allows(&tools.using(tools.with_state(state)), "execute", json!({"command": "ls"})).await);
}

#[tokio::test]
async fn a_command_pattern_must_cover_every_command_in_the_line() {
    let tools = under_skill("Bash(git:*) Bash(npm run *), Bash(make test)").await;
    let allowed = [
        "git",
        "git status && git diff | git apply; make test\n",
        "git commit -m 'a; b $(c) > d' -m \"it's (fine) & $HOME\"",
        "npm run lint 2>&1",
        "git log 2>/dev/null",
    ];
    for command in allowed {
        assert!(allows(&tools, "execute", json!({"command": command})).await, "{command}");
    }
    let refused = [
        "",
        "gitk",
        "npm install",
        "make test-all",
        "X=1 git status",
        "git status; touch x",
        "git status & touch x",
        "git status\ntouch x",
        "git log \"$(touch x)\"",
        "git log `touch x`",
        "git diff <(touch x)",
        "git log > x",
        "git log >/dev/null.txt",
        "git log \\'; touch x; git \\'",
        "git log $'\\''; touch x; git \\'",
        "git log # '\ntouch x # '",
        "git log \\\n# '\ntouch x # '",
        "git log 'open",
    ];
    for command in refused {
        assert!(!allows(&tools, "execute", json!({"command": command})).await, "{command}");
    }
}

#[tokio::test]
async fn patterns_limit_paths_hosts_and_servers() {
    let tools = under_skill("Read(./docs/**) Write(*.txt) WebFetch(domain:tea.example) mcp__git").await;
    for (name, arguments, allowed) in [
        ("read_file", json!({"path": "docs/a.md"}), true),
        ("ls", json!({"path": "docs"}), true),
        ("read_file", json!({"path": "skills/s/SKILL.md"}), true),
        ("read_file", json!({"file_path": "b.md"}), false),
        ("read_file", json!({"path": "docs/../b.md"}), false),
        ("read_file", json!({"path": "skills/s/../../b.md"}), false),
        ("diff", json!({"file_a": "docs/a.md", "file_b": "b.md"}), false),
        ("write_file", json!({"path": "out/x.txt", "content": ""}), true),
        ("write_file", json!({"path": "x.md", "content": ""}), false),
        ("web_fetch", json!({"url": "https://tea.example/a"}), true),
        ("web_fetch", json!({"url": "https://tea.example@jam.example/"}), false),
        ("mcp__git__log", json!({}), true),
        ("mcp__github__merge", json!({}), false),
    ] {
        assert_eq!(allows(&tools, name, arguments.clone()).await, allowed, "{name} {arguments}");
    }
}
