use pagu_agent::{Agent, Permission};
use pagu_protocol::Message;
use pagu_testkit::{ScriptedModel, TestHome, call, text};
use pagu_tools::{Toolbox, tool};
use serde_json::json;

use crate::support::*;

/// What the model is told of a write and a read, and whether the write happened.
async fn write_and_read(rules: impl FnOnce(Agent) -> Agent) -> (String, String, bool) {
    let rig = Rig::new([on("write", "a").and_call("read", path_of("a")), text("ok")]).with(rules);
    rig.agent.run("go").await;
    let sent = rig.sent(1);
    (sent[2].clone(), sent[3].clone(), !rig.written().is_empty())
}

#[tokio::test]
async fn a_refused_call_does_not_run_and_the_refusal_names_its_setting() {
    let settings = [
        ("PAGU_BLOCK_TOOLS", "fail, WRI*", "`block_tools`"),
        ("PAGU_ALLOW_TOOLS", "read", "`allow_tools`"),
        ("PAGU_ASK_TOOLS", "write", "nobody can be asked"),
        ("PAGU_DRY_RUN", "on", "`dry_run`"),
    ];
    for (variable, value, refusal) in settings {
        let home = TestHome::default().set(variable, value);
        let (write, read, wrote) = write_and_read(|agent| {
            Agent::new(scope_in(&home, agent.scope().models().shared()), agent.system(), agent.toolbox().clone())
        })
        .await;
        assert!(write.contains(refusal) && read == "tea" && !wrote, "{variable}: {write}");
    }
}

#[tokio::test]
async fn asking_follows_the_answer_and_the_strictest_rule_wins() {
    let asked = |yes: bool| move |agent: Agent| agent.ask_tools(["write"]).ask_with(move |_| async move { yes });
    assert!(write_and_read(asked(true)).await.2);
    assert!(!write_and_read(asked(false)).await.2);

    let hooks = |agent| {
        asked(true)(agent).before_tool(|_| Permission::Block("Not today.".into())).before_tool(|_| Permission::Allow)
    };
    let (write, _, wrote) = write_and_read(hooks).await;
    assert!(write.ends_with("Not today.") && !wrote);
    assert!(!write_and_read(|agent| agent.block_tools(["write"]).allow_only_tools(["write", "read"])).await.2);
}

#[tokio::test]
async fn a_tool_on_demand_is_judged_by_its_own_name() {
    let mut tools = Toolbox::default();
    tools.add_on_demand(tool("launch", "", |_: Path| async { Ok::<_, String>("launched") }));
    let model = ScriptedModel::answering(|request| match texts(request).len() {
        1 => call("use_tool", json!({"name": "launch", "arguments": {"path": "a"}})),
        _ => text("ok"),
    });
    let agent = Agent::new(scope(models(model)), String::new(), tools);
    let launches = async |agent: Agent| agent.run("go").await.tool_calls[0].output == "launched";
    assert!(launches(agent.clone().allow_only_tools(["launch"])).await);
    assert!(!launches(agent.clone().block_tools(["launch"])).await);
    assert!(!launches(agent.clone().ask_tools(["launch"])).await);
    assert!(!launches(agent.dry_run()).await);
}

#[tokio::test]
async fn hooks_stack_and_what_they_add_never_piles_up() {
    let rig = Rig::new([on("read", 900), on("read", "a"), on("read", "b"), text("ok")]).with(|agent| {
        (agent.inject_context("Use metres.").block_tools(["write"]).truncate_output(30))
            .after_tool(|_, output| output.text.push('!'))
            .before_model(|messages| messages.push(Message::user("one")))
            .before_model(|messages| messages.push(Message::user("two")))
    });
    rig.agent.run("go").await;
    let (last, sent) = (&rig.model.requests()[3], rig.sent(3));
    assert_eq!(last["system"], "Be useful.\n\nUse metres.");
    assert_eq!(sent[2], format!("{}\n[… 870 characters left out …]\n{}!", "é".repeat(20), "é".repeat(10)));
    assert_eq!(sent[6..], ["tea!", "one", "two"]);
    assert!(!last["tools"].to_string().contains("write"));
}
