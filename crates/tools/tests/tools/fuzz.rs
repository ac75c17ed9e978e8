use std::sync::Arc;

use axum::{Router, http::header::CONTENT_TYPE};
use pagu_testkit::{documents::pdf, fuzz, serve};
use pagu_tools::{Output, Profile, instructions, web_search_through};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::*;

/// A toolbox turns a panic into a failure, in these words.
#[track_caller]
fn survived(output: Output) {
    assert!(output.ok || !["crashed", "panicked"].iter().any(|word| output.text.contains(word)), "{}", output.text);
}

#[tokio::test]
async fn arguments_of_the_file_tools() {
    let calls = [
        json!({"tool": "read_file", "arguments": {"path": "a/b.txt", "offset": 1, "limit": 2, "column": 1}}),
        json!({"tool": "edit_file", "arguments": {"path": "a/b.txt", "old": "  twö\nthree", "new": "2\n3"}}),
        json!({"tool": "insert_lines", "arguments": {"path": "a/b.txt", "line": 2, "content": "x\n"}}),
        json!({"tool": "grep", "arguments": {"pattern": "t(w|h)+", "path": "a", "include": "*.{txt,md}"}}),
        json!({"tool": "glob", "arguments": {"pattern": "**/[ab].txt"}}),
        json!({"tool": "tree", "arguments": {"path": ".", "max_depth": 2}}),
        json!({"tool": "write_todos", "arguments": {"todos": ["Sweep", "Mop"]}}),
        json!({"tool": "update_todo", "arguments": {"index": 1}}),
    ];
    let place = Place::in_memory(&[]);
    let mut tools = place.tools(Profile::Task).await;
    tools.retain(|name| calls.iter().any(|call| call["tool"] == name));
    for input in fuzz(2_000, &calls.each_ref().map(Value::to_string)) {
        place.write("a/b.txt", "öne\r\n\ttwö\r\nthree");
        survived(tools.call("use_tool", serde_json::from_slice(&input).unwrap_or_default()).await);
    }
}

#[tokio::test]
async fn skills_and_text_files() {
    let samples = [
        b"---\nname: a\ndescription: >-\n  Plan: meals\nallowed-tools: Bash(git add:*) Read, mcp__x\n---\nCook.".into(),
        b"--- \nDescription: 'It''s \"so\"' #4\nallowed-tools:\n  - Read(a/**)\nmetadata: {a: [1]}\n---\n# Fold\n"
            .into(),
        utf16("# Fold\r\n\r\nNeatly, 潮."),
    ];
    let place = Place::in_memory(&[]);
    let (config, path) = (place.config(), "skills/a/SKILL.md");
    for input in fuzz(200, &samples) {
        place.write(path, &input);
        instructions(&*place.workspace, &config, Profile::Task);
        let tools = place.tools(Profile::Task).await;
        survived(tools.call("use_skill", json!({"name": "a"})).await);
        survived(tools.call("read_file", json!({"path": path})).await);
        survived(tools.call("edit_file", json!({"path": path, "old": "Fold", "new": "Föld"})).await);
    }
}

/// The server gives the same answer to a fetch and to each search service.
#[tokio::test]
async fn pages_and_search_results() {
    let samples = [
        b"<html><meta charset=iso-8859-1><title>A</title><base href=/x/><table><td>1<td>\xe9</table><a href='../b#c'>B</a>".into(),
        b"<div class=result><a class=result__a href='/l/?uddg=https%3A%2F%2Fa.example'>A</a><p class=result__snippet>B".into(),
        br#"{"results":[{"url":"https://a.example","title":"A","content":"B"}],"query":{"search":[{"title":"A/b","snippet":"<b>C"}]}}"#.into(),
        b"<feed><entry><id>http://arxiv.example/abs/1</id><title>A</title><summary>B &amp; C</summary></entry></feed>".into(),
        pdf(&["BT /F 12 Tf 20 200 Td (Tides) Tj ET"]),
    ];
    let body = Arc::new(Mutex::new(Vec::new()));
    let served = body.clone();
    let server = serve(Router::new().fallback(async move || ([(CONTENT_TYPE, "text/html")], served.lock().clone())));
    let mut place = Place::in_memory(&[]).set("PAGU_ALLOW_HOSTS", &server.address.to_string());
    place.home.variables.retain(|(name, _)| name != "PAGU_SEARCH_URL");
    let config = place.config();
    for (number, input) in fuzz(40, &samples).enumerate() {
        *body.lock() = input;
        // A page is parsed in a process of its own, whose death is an ordinary failure.
        place.tools(Profile::Task).await.call("web_fetch", json!({"url": server.url("/")})).await;
        // Each address is paced by itself.
        web_search_through(&config, &server.url(&format!("/{number}")), "tides").await;
    }
}
