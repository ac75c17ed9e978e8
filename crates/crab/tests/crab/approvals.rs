use std::time::Duration;

use pagu_crab::{Action, Next, Workflow};
use pagu_protocol::{ApprovalState, Clock};
use pagu_testkit::{Say, ScriptedModel, call, text};
use serde_json::json;

use crate::tank::Tank;

fn asking(replies: impl IntoIterator<Item = Say>) -> Tank {
    let settings = [("PAGU_PACE", "off"), ("PAGU_ASK_TOOLS", "execute"), ("PAGU_APPROVAL_TIMEOUT", "1h")];
    Tank::new(ScriptedModel::new(replies), &settings)
}

fn run(command: &str) -> Say {
    call("execute", json!({"command": command}))
}

#[tokio::test]
async fn a_request_holds_up_nothing_outlasts_a_restart_and_runs_once_after_a_yes() {
    let count = || run("echo 41 | tee -a count");
    let note = count().and_call("write_file", json!({"path": "note", "content": "meanwhile"}));
    let mut tank =
        asking([note, count(), text("I have asked."), text("Hello."), text("There are 41."), count(), text("Hm.")]);
    tank.say("Count the crabs.");
    assert_eq!(tank.settle().await, Next::At(tank.clock.now() + Duration::from_secs(3600)));
    assert!(tank.told()[2].contains("waits for the owner's yes as ASK-1"), "{:?}", tank.told());
    assert_eq!(tank.field("approval", "text"), [r#"execute {"command":"echo 41 | tee -a count"}"#]);
    tank.restart();
    tank.say("Yes, approve ASK-1. Hello?");
    tank.settle().await;
    assert!(tank.read("note") == "meanwhile" && !tank.crab.box_path().join("count").exists());

    for _ in 0..2 {
        assert_eq!(tank.crab.approvals().answer("ask-1", true).unwrap().state, ApprovalState::Approved);
        tank.settle().await;
    }
    let told = tank.told().pop().unwrap();
    assert!(told.contains("Count the crabs.") && told.contains("<data from=\"execute\">\n41\n"), "{told}");
    assert_eq!(tank.field("said", "text"), ["I have asked.", "Hello.", "There are 41."]);
    assert_eq!(tank.field("changed", "paths"), [json!(["note"]), json!(["count"])]);
    assert!(tank.crab.approvals().answer("ASK-1", false).unwrap_err().to_string().contains("already approved"));

    tank.say("Again.");
    tank.settle().await;
    assert_eq!((tank.read("count"), tank.field("approval", "id").pop().unwrap()), ("41\n".into(), "ASK-2".into()));
}

#[tokio::test]
async fn silence_is_a_no_and_a_no_is_not_asked_again_until_the_owner_speaks() {
    let tank = asking((0..4).flat_map(|_| [run("touch ran"), text("ALL_QUIET")]));
    let try_unasked = async || {
        tank.crab.assignments().add("Tidy up.", "routine", None).unwrap();
        tank.settle().await;
    };
    try_unasked().await;
    tank.clock.advance(Duration::from_secs(3600));
    assert!(tank.crab.approvals().answer("ASK-1", true).unwrap_err().to_string().contains("already expired"));
    assert_eq!((tank.settle().await, tank.told().len()), (Next::OnInput, 2));

    try_unasked().await;
    tank.crab.approvals().answer("2", false).unwrap();
    try_unasked().await;
    assert!(tank.told()[5].contains("the owner said no to this (ASK-2)"));
    tank.clock.advance(Duration::from_secs(1));
    tank.say("Try once more.");
    tank.settle().await;
    assert_eq!(tank.field("approval", "state"), ["pending", "expired", "pending", "refused", "pending"]);
    assert!(!tank.crab.box_path().join("ran").exists() && tank.crab.approvals().answer("ASK-9", true).is_err());
}

#[tokio::test]
async fn the_owner_is_neither_flooded_nor_misled() {
    let first = run(&"x".repeat(32_000)).and_call("execute", json!({"command": "ls\u{202e}\u{200b}\r\u{1b}[2K é"}));
    let tank = asking([
        (0..12).fold(first, |say, n| say.and_call("execute", json!({"command": format!("echo {n}")}))),
        text("Hm."),
    ]);
    tank.say("Go.");
    tank.settle().await;
    let asked = tank.field("approval", "text");
    assert_eq!((asked.len(), &asked[0]), (10, &json!(r#"execute {"command":"ls\u{202e}\u{200b}\r\u001b[2K é"}"#)));
    assert!(tank.field("tool_result", "output")[0].as_str().unwrap().contains("too long"));
}

#[tokio::test]
async fn a_workflow_goes_on_after_the_yes() {
    let tank = asking([]);
    let steps = r#"[{"tool": "execute", "args": "echo 20"}, {"tool": "math", "args": "{result} + {0}"}]"#;
    tank.crab
        .workflows()
        .save(&Workflow::parse(format!(r#"{{"name": "sum", "steps": {steps}}}"#).as_bytes()).unwrap())
        .unwrap();
    let action = Action::Workflow { name: "sum".into(), args: "3".into() };
    tank.crab.actions().rehearse(&action, pagu_crab::Author::Owner).await.unwrap();
    assert_eq!(tank.crab.approvals().list().unwrap(), []);
    tank.crab.job_runs().start_action(action).unwrap();
    tank.settle().await;
    tank.crab.approvals().answer("ASK-1", true).unwrap();
    tank.settle().await;
    assert_eq!(tank.field("said", "text"), ["After your yes to ASK-1, the run ended: 23"]);
}

#[tokio::test]
async fn an_approved_call_that_a_crash_cut_off_is_not_made_again() {
    let mut tank = asking([run("echo once >> log; sleep 120"), text("Asked."), text("It was cut off.")]);
    tank.say("Go.");
    tank.settle().await;
    tank.crab.approvals().answer("ASK-1", true).unwrap();
    let has_begun = async {
        while !tank.crab.box_path().join("log").metadata().is_ok_and(|log| log.len() > 0) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        _ = tank.step() => panic!("the command ended"),
        () = has_begun => {}
    }
    tank.restart();
    tank.settle().await;
    assert!(tank.told()[2].contains("It was not run again") && tank.read("log") == "once\n");
}
