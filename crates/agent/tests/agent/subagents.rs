use std::future::pending;

use pagu_agent::{Event, Status};
use pagu_config::SubAgent;
use pagu_llm::{Allowance, Price};
use pagu_testkit::{Say, call, text};
use pagu_tools::tool;
use serde_json::json;

use crate::support::*;

fn task(description: &str) -> Say {
    call("task", json!({"description": description}))
}

#[tokio::test]
async fn a_subagent_starts_fresh_and_its_calls_and_cost_are_its_parents() {
    let rig = Rig::new([task("save a"), on("write", "a"), text("Saved a."), text("Done.")]);
    let outcome = rig.agent.clone().with_subagents(1).run("the parent's secret").await;
    assert_eq!(rig.sent(1), ["save a"]);
    assert_eq!(rig.sent(3).last().unwrap(), "Saved a.");
    assert_eq!((outcome.rounds, outcome.usage.tokens()), (2, 440));
    assert_eq!(outcome.tool_calls[0].calls[0].name, "write");
}

#[tokio::test]
async fn a_subagent_has_no_more_permission_than_its_parent() {
    let scribe = SubAgent { instruction: "Rhyme.".into(), tools: vec!["write".into()], ..SubAgent::default() };
    let delegate = call("task", json!({"description": "save a", "agent": "scribe"}));
    let rig = Rig::new([delegate, on("write", "a").and_call("read", path_of("a")), text("No."), text("No.")])
        .with(|agent| agent.with_subagents(1).subagent("scribe", scribe).ask_tools(["write"]));
    rig.agent.run("go").await;
    assert!(rig.written().is_empty());
    assert!(rig.sent(2)[3].contains("this sub-agent's list"));
    assert!(rig.model.requests()[1]["system"].as_str().unwrap().ends_with("Rhyme."));
}

#[tokio::test]
async fn nesting_ends_at_the_depth_limit() {
    let rig = Rig::answering(|request| if texts(request).len() == 1 { task("deeper") } else { text("Back.") });
    assert_eq!(rig.agent.clone().with_subagents(2).run("go").await.status, Status::Done);
    let offered: Vec<_> = rig.model.requests().iter().map(|r| r["tools"].to_string().contains("\"task\"")).collect();
    assert_eq!(offered, [true, true, false, false, true, true]);
}

#[tokio::test]
async fn a_subagent_that_stops_short_is_a_failed_call() {
    let greedy = call("task", json!({"description": "work", "max_iterations": 1000}));
    let rig = Rig::new([greedy, on("write", 1), on("write", 2), text("Done.")]);
    let outcome = rig.agent.clone().with_subagents(1).max_rounds(2).run("go").await;
    assert!(outcome.warning.unwrap().contains("limit of 2 rounds"));
}

#[tokio::test]
async fn a_run_cancelled_inside_a_subagent_still_reports_what_that_cost() {
    let hang = tool("hang", "", |_: Path| pending::<Result<String, String>>());
    let mut run = Rig::new([task("work"), on("hang", "")]).agent.tool(hang).with_subagents(1).start("go");
    while !matches!(run.event().await.unwrap(), Event::ToolCall { depth: 1, .. }) {}
    run.cancel();
    assert_eq!(run.outcome().await.usage.tokens(), 220);
}

#[tokio::test]
async fn subagents_spend_their_parents_allowance() {
    let mut replies = 0..;
    let rig = Rig::answering(move |_| match replies.next().unwrap() {
        0 => task("work").using(1, 1_000),
        n => on("write", n).using(1, 1_000),
    });
    rig.model.info.lock().unwrap().price = Some(Price { output: 100.0, ..Price::default() });
    let agent = rig.agent.clone().with_subagents(1).max_output_tokens(1_000).allowance(Allowance::new(0.4001));
    let outcome = agent.run("go").await;
    assert_eq!((outcome.status, rig.model.requests().len()), (Status::Budget, 4));
    assert!((outcome.usage.usd.unwrap() - 0.4).abs() < 1e-9);
}
