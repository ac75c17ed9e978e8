use std::{
    future::pending,
    sync::{Arc, Mutex},
};

use pagu_agent::{AgentError, AgentEvent, Conversation, Event, RecordError, Recorder, Round, Status};
use pagu_llm::ModelError;
use pagu_protocol::Message;
use pagu_testkit::{Say, text, unpaired};
use pagu_tools::{Output, tool};
use tokio::sync::{Barrier, oneshot};

use crate::support::*;

#[tokio::test]
async fn a_round_is_one_reply_and_its_tools() {
    let rig = Rig::new([on("write", "a"), text("Saved.")]);
    let mut conversation = Conversation::new("save a");
    assert_eq!(rig.agent.round(&mut conversation, &()).await.unwrap(), Round::Continue);
    assert_eq!((rig.model.requests().len(), rig.written()), (1, vec!["a".into()]));
    for _ in 0..2 {
        assert_eq!(rig.agent.round(&mut conversation, &()).await.unwrap(), Round::Done("Saved.".into()));
    }
    assert_eq!((rig.model.requests().len(), conversation.rounds(), conversation.usage().tokens()), (2, 2, 220));
}

#[tokio::test]
async fn reads_run_together_and_writes_keep_their_place() {
    let reply = on("meet", 1).and_call("meet", path_of(2)).and_call("slow", path_of("a")).and_call("look", path_of(3));
    let (barrier, done) = (Arc::new(Barrier::new(2)), Arc::new(Mutex::new(false)));
    let seen = done.clone();
    // Neither call of `meet` can end unless the other is running.
    let meet = move |Path { path }| {
        let barrier = barrier.clone();
        async move {
            barrier.wait().await;
            Ok::<_, String>(path)
        }
    };
    let slow = move |_: Path| {
        let done = done.clone();
        async move {
            tokio::task::yield_now().await;
            *done.lock().unwrap() = true;
            Ok::<_, String>("changed")
        }
    };
    let look = move |_: Path| std::future::ready(Ok::<_, String>(seen.lock().unwrap().to_string()));
    let rig = Rig::new([reply, text("ok")]).with(|agent| {
        let agent = agent.tool(tool("meet", "", meet).reads_only()).tool(tool("slow", "", slow));
        agent.tool(tool("look", "", look).reads_only())
    });
    rig.agent.run("go").await;
    assert_eq!(rig.sent(1)[2..], ["1", "2", "changed", "true"]);
}

/// Stores the conversation at each step, and dies at the `n`th.
struct Crash(Mutex<(usize, String)>);

impl Recorder for Crash {
    fn record(&self, event: &AgentEvent, now: &Conversation) -> Result<(), RecordError> {
        if matches!(event, AgentEvent::Text(_)) {
            return Ok(());
        }
        let (left, stored) = &mut *self.0.lock().unwrap();
        *left = left.checked_sub(1).ok_or("power cut")?;
        *stored = serde_json::to_string(now)?;
        Ok(())
    }
}

#[tokio::test]
async fn after_a_crash_at_any_step_no_call_runs_twice_or_is_lost_unsaid() {
    let mut interruptions = 0;
    for steps in 0..14 {
        let rig = Rig::answering(|request| match texts(request).len() {
            1 => on("write", "a").and_call("write", path_of("b")).and_call("write", path_of("c")),
            _ => text("Saved."),
        });
        let mut conversation = Conversation::new("save");
        let crash = Crash(Mutex::new((steps, serde_json::to_string(&conversation).unwrap())));
        while let Ok(Round::Continue) = rig.agent.round(&mut conversation, &crash).await {}

        let mut loaded: Conversation = serde_json::from_str(&crash.0.lock().unwrap().1).unwrap();
        assert_eq!(rig.agent.resume(&mut loaded, &(), pending()).await.result, "Saved.");
        assert_eq!(unpaired(loaded.messages()), None);
        for (name, result) in ["a", "b", "c"].iter().zip(&loaded.messages()[2..]) {
            let times = rig.written().iter().filter(|written| written == name).count();
            let interrupted = result.text().contains("interrupted");
            assert!(times == 1 || times == 0 && interrupted, "{name} ran {times} times after {steps} steps");
            interruptions += usize::from(interrupted);
        }
    }
    assert!(interruptions >= 3);
}

#[tokio::test]
async fn a_waiting_call_suspends_the_conversation_and_the_calls_after_it() {
    let wait = tool("wait", "", |_: Path| async { Ok::<_, String>(Output::waiting()) });
    let rig =
        Rig::new([on("wait", "").and_call("write", path_of("a")), text("Thanks.")]).with(|agent| agent.tool(wait));
    let mut conversation = Conversation::new("ask me");
    assert_eq!(rig.agent.round(&mut conversation, &()).await.unwrap(), Round::Waiting);

    let mut loaded: Conversation = serde_json::from_value(serde_json::json!(conversation)).unwrap();
    assert_eq!(rig.agent.round(&mut loaded, &()).await.unwrap(), Round::Waiting);
    assert!(rig.written().is_empty() && !loaded.can_hear());
    assert_eq!(loaded.resolve(Output::ok("blue")).unwrap().name, "wait");
    assert_eq!(rig.agent.resume(&mut loaded, &(), pending()).await.result, "Thanks.");
    assert_eq!(rig.sent(1)[2..], ["blue", "written"]);
}

#[tokio::test]
async fn a_failed_model_call_leaves_the_conversation_as_it_was() {
    let rig = Rig::new([Say::Fail(ModelError::Refused("bad key".into())), text("Hello.")]);
    let mut conversation = Conversation::new("hi");
    assert!(matches!(rig.agent.round(&mut conversation, &()).await, Err(AgentError::Model(_))));
    assert_eq!(conversation.messages(), [Message::user("hi")]);
    assert_eq!(rig.agent.round(&mut conversation, &()).await.unwrap(), Round::Done("Hello.".into()));
}

#[tokio::test]
async fn an_answer_that_was_cut_off_is_finished_or_fails() {
    let outcome = Rig::new([text("The answer is fo").cut_off(), text("rty-two.")]).agent.run("answer").await;
    assert_eq!((outcome.status, outcome.result.as_str()), (Status::Done, "The answer is forty-two."));

    let outcome = Rig::answering(|_| text("and so on").cut_off()).agent.run("answer").await;
    assert_eq!((outcome.status, outcome.rounds), (Status::Error, 4));
    assert!(outcome.result.contains("max_output_tokens"));
}

#[tokio::test]
async fn cancelling_or_dropping_a_run_stops_its_tool() {
    for by_dropping in [false, true] {
        let (alive, stopped) = oneshot::channel::<()>();
        let alive = Mutex::new(Some(alive));
        let hang = tool("hang", "", move |_: Path| {
            let alive = alive.lock().unwrap().take();
            async move {
                let _alive = alive;
                pending::<Result<String, String>>().await
            }
        });
        let mut run = Rig::new([on("hang", "")]).agent.tool(hang).start("hang");
        while !matches!(run.event().await.unwrap(), Event::ToolCall { .. }) {}
        if by_dropping {
            drop(run);
        } else {
            run.cancel();
            let outcome = run.outcome().await;
            assert_eq!((outcome.status, outcome.tool_calls[0].ok), (Status::Cancelled, false));
            assert_eq!(outcome.score().run_score, -1);
        }
        assert!(stopped.await.is_err());
    }
}
