use pagu_agent::Status;
use pagu_testkit::{Say, call, text};
use pagu_tools::{Role, tool};
use serde_json::json;

use crate::support::*;

fn counting(mut reply: impl FnMut(usize) -> Say + Send + 'static) -> Rig {
    let mut replies = 0..;
    let muse = tool("muse", "", |Path { path }| async { Ok::<_, String>(path) }).with_role(Role::Notes);
    Rig::answering(move |_| reply(replies.next().unwrap())).with(|agent| agent.tool(muse).max_rounds(100))
}

#[tokio::test]
async fn repetition_of_any_shape_is_warned_of_and_then_stopped() {
    let loops: [fn(usize) -> Say; 5] = [
        |_| on("read", "tea.txt"),
        |n| on("read", ["a", "b", "c"][n % 3]),
        |n| call("read", json!({"path": "tea.txt", "limit": n})),
        |n| if n % 2 == 0 { on("muse", format!("idea {n}")) } else { on("read", "tea.txt") },
        |_| on("write", "a").and_call("fail", path_of("b")),
    ];
    for (shape, reply) in loops.into_iter().enumerate() {
        let rig = counting(reply);
        let outcome = rig.agent.run("go").await;
        assert_eq!(outcome.status, Status::Loop, "shape {shape}");
        assert!(outcome.result.contains("repetition") && outcome.rounds <= 20, "shape {shape}: {outcome:?}");
        assert!(rig.sent(outcome.rounds as usize - 1).iter().any(|text| text.contains("brought nothing new")));
    }
}

#[tokio::test]
async fn work_that_brings_something_new_is_left_alone() {
    let works: [fn(usize) -> Say; 3] = [
        |n| on("read", format!("file-{n}")),
        |n| if n % 2 == 0 { on("write", format!("edit-{n}")) } else { on("read", "test-results") },
        |n| on("muse", format!("idea {n}")),
    ];
    for work in works {
        let rig = counting(move |n| if n < 30 { work(n) } else { text("Finished.") });
        assert_eq!(rig.agent.run("go").await.status, Status::Done);
        assert!(rig.sent(30).iter().all(|text| !text.starts_with("[pagu]")));
    }
}

#[tokio::test]
async fn three_failures_in_a_row_bring_a_rethink_at_most_three_times() {
    let rig = counting(|n| match n {
        2 => on("read", "breaks the streak"),
        20 => text("I give up."),
        _ => on("fail", n),
    });
    rig.agent.run("go").await;
    let rethinks: Vec<_> = (0..=20).filter(|n| rig.sent(*n).last().unwrap().contains("another approach")).collect();
    assert_eq!(rethinks, [6, 9, 12]);
}

#[tokio::test]
async fn the_round_limit_is_exact_and_is_not_done() {
    let rig = counting(|n| on("write", n)).with(|agent| agent.max_rounds(4));
    let outcome = rig.agent.run("go").await;
    assert_eq!((outcome.status, outcome.rounds, rig.written().len()), (Status::MaxRounds, 4, 4));
    assert_eq!((rig.model.requests().len(), outcome.score().run_score), (4, -1));
}
