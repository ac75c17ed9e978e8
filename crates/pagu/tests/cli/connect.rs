//! `pagu connect` and `disconnect` on the hosts' files. `tests/hosts` runs the hosts themselves.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use pagu_testkit::{TestHome, fuzz};
use serde_json::{Value, json};

use crate::support::{command, pagu};

const CLAUDE: (&str, &str) = ("claude-code", ".claude/settings.json");
const HERMES: (&str, &str) = ("hermes", ".hermes/config.yaml");
const OPENCLAW: (&str, &str) = ("openclaw", ".openclaw/openclaw.json");

/// Every file and folder, a folder having no text.
fn tree(folder: &Path) -> BTreeMap<PathBuf, Option<String>> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| tree(&path).into_iter().chain([(path.clone(), fs::read_to_string(path).ok())])).collect()
}

fn put(file: &Path, text: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}

fn json_in(file: &Path) -> Value {
    serde_json::from_str(&fs::read_to_string(file).unwrap()).unwrap()
}

#[test]
fn connecting_can_be_repeated_and_is_taken_back_to_the_byte() {
    let json5 = "// mine\n{\n  gateway: {mode: 'local'}, // local\n  plugins: {\n    allow: ['x',],\n    slots: {memory: 'lance'},\n  },\n}\n";
    let cases = [
        (CLAUDE, None),
        (CLAUDE, Some("")),
        (CLAUDE, Some("{}")),
        (CLAUDE, Some("\u{feff}{\r\n\t\"model\": \"opus\",\r\n\t\"enabledPlugins\": {\"pagu@pagu\": false}\r\n}\r\n")),
        (CLAUDE, Some(r#"{"enabledPlugins":{},"extraKnownMarketplaces":null,"env":{"É":"ü"}}"#)),
        (HERMES, None),
        (HERMES, Some("model:\n  provider: custom # mine\n\nmemory:\n    # built in\n    memory_enabled: true")),
        (HERMES, Some("\u{feff}model: {provider: x}\r\nmemory:\r\n  provider: 'honcho'  # was\r\n")),
        (HERMES, Some("memory: {memory_enabled: true}\n")),
        (HERMES, Some("memory:\n  provider: ''\n")),
        (HERMES, Some("# nothing yet")),
        (HERMES, Some("memory: null\nmodel: x\n")),
        (HERMES, Some("{}\n")),
        (OPENCLAW, None),
        (OPENCLAW, Some(json5)),
        (OPENCLAW, Some(r#"{"plugins": {"load": {"paths": ["/a"]}, "entries": {"pagu": {"enabled": false}}}}"#)),
    ];
    for ((host, file), text) in cases {
        let home = TestHome::default();
        text.inspect(|text| put(&home.user().join(file), text));
        let before = tree(&home.user());
        pagu(&home, &["connect", host]).ok();
        let connected = tree(&home.user());
        assert_ne!(connected[&home.user().join(file)].as_deref(), text);
        assert!(!pagu(&home, &["connect", host]).ok().contains("changed"));
        assert_eq!(tree(&home.user()), connected, "{text:?}");
        assert_eq!(pagu(&home, &["connect"]).ok(), format!("{host}: ok\n"));
        pagu(&home, &["disconnect", host]).ok();
        assert_eq!(tree(&home.user()), before);
        assert!(!home.path().join("plugins").exists());
        assert!(pagu(&home, &["disconnect", host]).ok().contains("was not connected"));
    }
}

#[test]
fn what_the_user_changes_meanwhile_stays() {
    let home = TestHome::default();
    let (openclaw, hermes) = (home.user().join(OPENCLAW.1), home.user().join(HERMES.1));
    put(&openclaw, r#"{"plugins": {"slots": {"memory": "lance"}}}"#);
    put(&hermes, "memory:\n  provider: honcho\n");
    assert!(pagu(&home, &["connect", "OpenClaw"]).ok().contains("`lance` is off"));
    pagu(&home, &["connect", "hermes"]).ok();

    let mut settings = json_in(&openclaw);
    assert_eq!(settings["plugins"]["entries"]["pagu"]["hooks"]["allowConversationAccess"], true);
    assert_eq!(settings["plugins"].get("allow"), None);
    settings["plugins"]["entries"]["mine"] = json!({"enabled": true});
    put(&openclaw, &settings.to_string());
    put(&hermes, "memory:\n  provider: mem0\n");
    let listed = pagu(&home, &["connect"]);
    assert!(listed.code == Some(1) && listed.stdout.contains("Run `pagu connect hermes`"), "{}", listed.stdout);

    pagu(&home, &["disconnect", "openclaw"]).ok();
    pagu(&home, &["disconnect", "hermes"]).ok();
    let left = json!({"plugins": {"slots": {"memory": "lance"}, "entries": {"mine": {"enabled": true}}}});
    assert_eq!(json_in(&openclaw), left);
    assert_eq!(fs::read_to_string(hermes).unwrap(), "memory:\n  provider: mem0\n");
}

#[test]
fn files_that_cannot_be_used_are_refused_untouched() {
    let deep = "[".repeat(100_000);
    let cases = [
        (CLAUDE, r#"{"model": "opus""#, "cannot edit"),
        (CLAUDE, "[]", "not an object"),
        (CLAUDE, r#"{"model": "opus",}"#, "plain JSON"),
        (CLAUDE, "// mine\n{}", "plain JSON"),
        (CLAUDE, &deep, "cannot edit"),
        (CLAUDE, r#"{"disableAllHooks": true}"#, "disableAllHooks"),
        (HERMES, "api_key: [secret\n", "cannot edit"),
        (("hermes", ".hermes/plugins/pagu/mine.py"), "pass", "Move it away"),
        (OPENCLAW, r#"{"plugins": {"load": {"paths": "/a"}}}"#, "not a list"),
        (OPENCLAW, r#"{"plugins": {"deny": ["pagu"]}}"#, "plugins.deny"),
    ];
    for ((host, file), text, cause) in cases {
        let home = TestHome::default();
        put(&home.user().join(file), text);
        let (before, refusal) = (tree(&home.user()), pagu(&home, &["connect", host]).failed());
        assert!(refusal.contains(cause) && !refusal.contains("secret"), "{refusal}");
        assert_eq!(tree(&home.user()), before);
        assert_eq!(pagu(&home, &["connect"]).ok(), "");
    }
}

#[test]
fn the_binary_holds_every_file_of_each_plugin_and_mends_an_edited_one() {
    let home = TestHome::default();
    let names = |folder: &Path| {
        let files = tree(folder).into_keys().filter(|path| path.is_file() && path.extension() != Some("pyc".as_ref()));
        Vec::from_iter(
            files.map(|path| path.strip_prefix(folder).unwrap().to_owned()).filter(|it| !it.starts_with("bin")),
        )
    };
    let own = |host| (host, home.path().join("plugins").join(host));
    for (host, folder) in [own("claude-code"), own("openclaw"), ("hermes", home.user().join(".hermes/plugins/pagu"))] {
        pagu(&home, &["connect", host]).ok();
        assert_eq!(names(&folder), names(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../plugins").join(host)));
        assert!(tree(&folder).into_values().flatten().any(|text| text.contains(env!("CARGO_PKG_VERSION"))));
        put(&folder.join(&names(&folder)[0]), "edited");
        assert!(pagu(&home, &["connect"]).stdout.contains("edited or from another release"));
        pagu(&home, &["connect", host]).ok();
        pagu(&home, &["connect"]).ok();
    }
}

#[test]
fn scopes_share_the_marketplace_until_the_last_is_disconnected() {
    for order in [["user", "local"], ["local", "user"]] {
        let home = TestHome::default();
        for scope in ["user", "local"] {
            pagu(&home, &["connect", "claude-code", "--scope", scope]).ok();
        }
        pagu(&home, &["disconnect", "claude-code", "--scope", order[0]]).ok();
        assert_eq!(pagu(&home, &["connect"]).ok().matches(": ok").count(), 1);
        pagu(&home, &["disconnect", "claude-code", "--scope", order[1]]).ok();
        assert_eq!((tree(&home.user()), tree(&home.project())), Default::default());
    }
}

#[test]
fn hatching_writes_to_the_shared_or_the_local_files_as_the_plugin_is_installed() {
    for (scope, notes, settings) in [
        ("user", "CLAUDE.local.md", "settings.local.json"),
        ("local", "CLAUDE.local.md", "settings.local.json"),
        ("project", "CLAUDE.md", "settings.json"),
    ] {
        let home = TestHome::default();
        let read = |name: &str| fs::read_to_string(home.project().join(name)).unwrap_or_default();
        put(&home.project().join("CLAUDE.md"), "# Mine\r\nUse tabs.");
        put(&home.project().join(".git/info/exclude"), "*.o\n");
        let before = tree(&home.project());
        pagu(&home, &["connect", "claude-code", "--scope", scope]).ok();
        pagu(&home, &["hermit", "hatch"]).ok();

        assert!(read(notes).contains("/pagu:open"));
        assert!(read(&format!(".claude/{settings}")).contains("Bash(pagu session log:*)"));
        assert_eq!(read("CLAUDE.md") == "# Mine\r\nUse tabs.", scope != "project");
        assert_eq!(read(".git/info/exclude").contains("/CLAUDE.local.md"), scope != "project");
        assert!(!read(".claude/settings.json").contains(home.path().to_str().unwrap()));
        pagu(&home, &["disconnect", "claude-code"]).ok();
        pagu(&home, &["disconnect", "project"]).ok();
        assert_eq!(tree(&home.project()), before, "{scope}");
    }
}

#[test]
fn local_files_stay_out_of_git_in_a_subfolder_and_in_a_worktree() {
    let home = TestHome::default();
    let (main, worktree) = (home.project().join("main"), home.project().join("other"));
    let (subfolder, exclude) = (main.join("apps/[shop]"), main.join(".git/info/exclude"));
    fs::create_dir_all(&subfolder).unwrap();
    let git = |folder: &Path, words: &str| {
        let output = home.command("git").current_dir(folder).args(words.split(' ')).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let run = |folder: &Path, words: &[&str]| {
        let output = command(&home, words).current_dir(folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    git(&main, "init");
    git(&main, "-c user.name=test -c user.email=test@example.org commit --allow-empty -m first");
    git(&main, "worktree add ../other");
    put(&exclude, "*.o\n");
    for folder in [&subfolder, &worktree] {
        run(folder, &["hermit", "hatch"]);
        assert!(folder.join("CLAUDE.local.md").exists());
        assert_eq!(git(folder, "status --porcelain"), "");
    }
    run(&subfolder, &["disconnect", "project"]);
    assert_eq!(git(&worktree, "status --porcelain"), "");
    run(&worktree, &["disconnect", "project"]);
    assert_eq!(fs::read_to_string(exclude).unwrap(), "*.o\n");
}

#[test]
fn connecting_sends_no_conversation_to_a_provider_until_the_owner_says_so() {
    let model = pagu_testkit::ChatServer::new([]);
    let home = TestHome::default().with_model(&model);
    assert!(pagu(&home, &["connect", "claude-code"]).ok().contains("read on this machine only"));
    assert!(pagu(&home, &["config", "get", "capture"]).ok().contains("rules"));
    pagu(&home, &["config", "set", "capture", "model"]).ok();
    assert!(pagu(&home, &["connect", "hermes"]).ok().contains("Capture sends the words of your conversations"));
}

/// A host's settings are refused untouched, or they are edited and then taken back to the byte.
fn connect_damaged((host, name): (&str, &str), samples: &[&str]) {
    let home = TestHome::default();
    let file = home.user().join(name);
    put(&file, "");
    for (number, input) in fuzz(40, samples).enumerate() {
        fs::write(&file, &input).unwrap();
        let ran = pagu(&home, &["connect", host]);
        if number < samples.len() || ran.code == Some(0) {
            ran.ok();
            pagu(&home, &["disconnect", host]).ok();
        } else {
            let why = ran.failed();
            assert!(why.contains(name), "{why}");
        }
        assert_eq!(fs::read(&file).unwrap().escape_ascii().to_string(), input.escape_ascii().to_string());
    }
}

#[test]
fn fuzz_a_hosts_json() {
    let samples = [
        "// Mine\n{\n  plugins: { // all\n    allow: ['a', /* b, */ \"c\",],\n    slots: {memory: 'old'}, load: null,\n    entries: {},\n  },\n  port: 0x1F,\n}\n",
        "\u{feff}{\r\n\t\"plugins\": {\"load\": {\"paths\": [ ]}, \"entries\": {\"pagu\": {\"enabled\": 1.5e3}}}\r\n}",
    ];
    connect_damaged(OPENCLAW, &samples);
}

#[test]
fn fuzz_a_hosts_yaml() {
    let samples = [
        "# Mine\nmodel: &a {provider: b}\nmemory:\n    # Old\n    provider: 'c' # d\n    limit: 2200\nnote: |\n  provider: e\nsame: *a\n",
        "memory: {limit: 1}\r\ntools:\r\n- a\r\n",
        "memory: ~\nport: 80",
        "{port: 80}",
    ];
    connect_damaged(HERMES, &samples);
}
