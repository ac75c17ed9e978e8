use std::os::unix::fs::symlink;

use pagu_tools::Profile;
use serde_json::json;

use crate::support::*;

const PROJECT: [(&str, &str); 14] = [
    (".git/info/exclude", "private.rs"),
    (".gitignore", "\u{FEFF}*.log\r\n/out/\r\n!/dist/\r\n"),
    ("build/made.rs", "tea"),
    ("dist/kept.js", "tea"),
    ("node_modules/x/x.js", "tea"),
    ("out/made.rs", "tea"),
    ("private.rs", "tea"),
    ("src/.ignore", "!keep.log\n/draft.rs"),
    ("src/build/real.rs", "items[0] = open(tea)"),
    ("src/draft.rs", "tea"),
    ("src/keep.log", "tea"),
    ("src/lib.rs", "jam\nTea"),
    ("src/noise.log", "tea"),
    ("top.rs", "tea"),
];

#[tokio::test]
async fn walks_honour_ignore_files_from_any_start() {
    for place in Place::both(&PROJECT) {
        let all = "dist/kept.js:1: tea\nsrc/build/real.rs:1: items[0] = open(tea)\nsrc/keep.log:1: tea\ntop.rs:1: tea";
        assert_eq!(place.ok("grep", json!({"path": ".", "pattern": "tea"})).await, all);
        for path in ["src", "./src/", "src/build/..", place.workspace.root().join("src").to_str().unwrap()] {
            let tree = place.ok("tree", json!({"path": path})).await;
            assert_eq!(tree.split_once('\n').unwrap().1, "  .ignore\n  build/\n    real.rs\n  keep.log\n  lib.rs");
        }
        assert_eq!(place.ok("glob", json!({"path": "out", "pattern": "*"})).await, "out/made.rs", "named on purpose");
    }
}

#[tokio::test]
async fn glob_honours_the_whole_pattern() {
    for place in Place::both(&PROJECT) {
        for (pattern, found) in [
            ("*.rs", "top.rs"),
            ("**/*.rs", "src/build/real.rs\nsrc/lib.rs\ntop.rs"),
            ("./src/l?b.*", "src/lib.rs"),
            ("{src,dist}/k*", "dist/kept.js\nsrc/keep.log"),
            ("*/", "dist/\nsrc/"),
            ("src/*.py", "No matches"),
        ] {
            assert_eq!(place.ok("glob", json!({"pattern": pattern})).await, found);
        }
        has(&place.ok("glob", json!({"pattern": "lib.rs"})).await, "**/lib.rs");
        has(&place.failed("glob", json!({"pattern": "{a"})).await, "unclosed");
        has(&place.failed("glob", json!({"pattern": "*", "path": ".."})).await, "outside the workspace");
    }
}

#[tokio::test]
async fn grep_takes_regular_expressions_and_plain_text() {
    let place = Place::in_memory(&PROJECT);
    let real = "src/build/real.rs:1: items[0] = open(tea)";
    for (arguments, found) in [
        (json!({"pattern": "(?i)^t.a$", "include": "*.rs"}), "src/lib.rs:2: Tea\ntop.rs:1: tea"),
        (json!({"pattern": "tea", "recursive": false}), "top.rs:1: tea"),
        (json!({"pattern": "tea", "path": "src/noise.log"}), "src/noise.log:1: tea"),
        (json!({"pattern": "tea", "glob_filter": "src/**/*.rs"}), real),
        (json!({"pattern": "items[0]"}), real),
        (json!({"pattern": "open("}), real),
        (json!({"pattern": "coffee"}), "No matches"),
    ] {
        assert_eq!(place.ok("grep", arguments).await, found);
    }
    has(&place.failed("grep", json!({"pattern": "(?<=x)y"})).await, "look-around");
    has(&place.failed("grep", json!({"pattern": "x", "path": "nope"})).await, "no such file");

    place.write("min.js", format!("{}needle{}", "€".repeat(9_000), "€".repeat(9_000)));
    let found = place.ok("grep", json!({"pattern": "needle"})).await;
    assert!(found.contains("€needle€") && found.len() < 400, "{found}");
}

#[tokio::test]
async fn walks_pass_over_links_keys_and_binary_files() {
    let place = Place::on_disk(&[("a", "tea"), (".env", "KEY=tea"), ("b", "tea\0")]);
    put(&place.home.user().join("secret"), "tea");
    symlink(place.home.user(), place.home.project().join("away")).unwrap();
    symlink(".", place.home.project().join("circle")).unwrap();
    assert_eq!(place.ok("grep", json!({"pattern": "tea"})).await, "a:1: tea");
    has(&place.failed("grep", json!({"pattern": "tea", "path": "away"})).await, "outside the workspace");
}

#[tokio::test]
async fn long_listings_say_where_they_stop() {
    let place = Place::in_memory(&[("z/last", "")]);
    (0..600).for_each(|n| place.write(&format!("a/{n:03}"), "tea"));
    let tools = place.tools(Profile::Task).await;
    for (tool, arguments, end, advice) in [
        ("grep", json!({"pattern": "tea"}), "a/099:1: tea", "[Only the first 100: narrow the pattern or the path]"),
        ("glob", json!({"pattern": "a/*"}), "a/199", "[Only the first 200"),
        ("tree", json!({}), "./\n  a/\n  z/", "[Only to depth 1"),
        ("tree", json!({"path": "a"}), "  499", "[Only the first 500"),
    ] {
        let output = tools.toolbox.call(&tools.scope, tool, arguments).await;
        assert!(output.text.ends_with(end), "pagu's advice is no part of the data: {}", output.text);
        has(&output.notes.concat(), advice);
    }
}

#[tokio::test]
async fn ls_puts_folders_first() {
    let shape = regex::Regex::new(r"^z/\na\.txt  \(1\.5 KiB, 20\d\d-\d\d-\d\d \d\d:\d\d\)$").unwrap();
    for place in Place::both(&[("a.txt", &"x".repeat(1_536)), ("z/b", "")]) {
        let listing = place.ok("ls", json!({"path": "."})).await;
        assert!(shape.is_match(&listing), "{listing}");
        assert_eq!(place.ok("ls", json!({"path": ""})).await, listing);
        has(&place.ok("ls", json!({"path": "z/b"})).await, "z/b  (0 B");
        has(&place.failed("ls", json!({"path": "nope"})).await, "no such file");
    }
}
