use std::future::pending;

use pagu_agent::{Conversation, Runs, Status};
use pagu_llm::{ModelError, Request, estimate_tokens};
use pagu_protocol::{Message, SystemClock};
use pagu_testkit::{Say, TestHome, call, text, unpaired};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use crate::support::*;

const OVERFLOW: &str = "request (9100 tokens) exceeds the available context size (8192 tokens)";

#[tokio::test]
async fn an_overflow_is_retried_smaller_and_loses_nothing_even_when_the_summary_fails() {
    let broken = ModelError::Transient { message: "HTTP 500".into(), retry_after: None };
    for (summary, works) in [(text("The code was given."), true), (Say::Fail(broken), false), (text(""), false)] {
        let rig = Rig::answering(move |request| match texts(request).len() {
            _ if is_summary(request) => summary.clone(),
            20.. => Say::Fail(ModelError::Overflow(OVERFLOW.into())),
            _ => text("Here you are."),
        });
        let home = TestHome::default();
        let runs = Runs::open(&config(&home), std::sync::Arc::new(SystemClock)).unwrap();
        let mut conversation = Conversation::default();
        let (_, log) = runs.begin(&runtime(&home), "chat", "scripted", &conversation).unwrap();
        for turn in 1..=60 {
            let words = if turn == 5 { "The shed code is 4417.".into() } else { format!("Turn {turn}. ").repeat(30) };
            conversation.push(Message::user(words));
            conversation.push(Message::assistant("Noted."));
        }
        conversation.push(Message::user("What is left to do?"));
        let heard = Heard::default();
        let outcome = rig.agent.resume(&mut conversation, &(&log, &heard), pending()).await;

        assert_eq!((outcome.status, outcome.rounds), (Status::Done, 1));
        let requests = rig.model.requests();
        let retry = requests.last().unwrap();
        assert_eq!(retry["system"], "Be useful.");
        assert_eq!(texts(retry).last().unwrap(), "What is left to do?");
        assert!(texts(&requests[1])[0].contains("4417"));
        assert_eq!(retry.to_string().contains("The code was given."), works);
        assert_eq!(heard.warnings().iter().any(|warning| warning.contains("without a summary")), !works);

        let run = runs.get(log.id()).unwrap().unwrap();
        assert_eq!(runs.archive(&run).unwrap().len(), 122);
        assert_eq!(runs.search("SHED code", None, 9).unwrap()[0].excerpt, "The shed code is 4417.");
        assert_eq!(runs.conversation(&run).unwrap(), conversation);
    }
}

#[tokio::test]
async fn a_summary_that_is_empty_or_cut_off_never_stands_for_the_history() {
    let cut = || text("The user wants").cut_off();
    for (summaries, kept) in [
        ([cut(), text("The shed code is 4417, in short.")], "4417, in short"),
        ([cut(), cut()], "The shed code is 4417."),
        ([text("").cut_off(), text("...")], "The shed code is 4417."),
    ] {
        let mut summaries = summaries.into_iter();
        let rig =
            Rig::answering(move |request| if is_summary(request) { summaries.next().unwrap() } else { text("Ok.") });
        rig.model.info.lock().unwrap().context_window = 8_000;
        let mut conversation = Conversation::new("Mind the garden.");
        for turn in 1..=12 {
            conversation.push(Message::assistant("Weeding. ".repeat(300)));
            conversation.push(Message::user(if turn == 3 { "The shed code is 4417." } else { "Go on." }));
        }
        assert_eq!(rig.agent.resume(&mut conversation, &(), pending()).await.status, Status::Done);
        let sent = rig.model.requests().pop().unwrap().to_string();
        assert!(sent.contains("no longer fit") && sent.contains(kept) && !sent.contains("The user wants"), "{sent}");
    }
}

#[tokio::test]
async fn an_overflow_that_nothing_cures_ends_with_the_fix() {
    let rig = Rig::answering(|_| Say::Fail(ModelError::Overflow(OVERFLOW.into())));
    let outcome = rig.agent.run("hi").await;
    assert_eq!((outcome.status, rig.model.requests().len()), (Status::Error, 4));
    assert!(outcome.result.contains("larger context window"));
}

#[tokio::test]
async fn a_task_larger_than_the_window_keeps_both_ends_and_says_so() {
    let rig = Rig::new([text("ok")]);
    rig.model.info.lock().unwrap().context_window = 8_000;
    let (heard, task) = (Heard::default(), format!("Count the crabs. {} The end.", "🦀 ".repeat(50_000)));
    rig.agent.resume(&mut Conversation::new(task), &heard, pending()).await;
    let sent = &rig.sent(0)[0];
    assert!(sent.starts_with("Count the crabs.") && sent.ends_with("The end.") && sent.len() < 32_000);
    assert!(heard.warnings().iter().any(|warning| warning.contains("only its start and its end")));
}

#[tokio::test]
async fn compaction_begins_at_three_quarters_of_the_window_as_the_model_counts_it() {
    // Each round adds about 1,000 tokens by pagu's estimate.
    for (model_counts, first_summary) in [(1, 14..=15), (3, 5..=6)] {
        let mut rounds = 0..;
        let rig = Rig::answering(move |request| match rounds.next().unwrap() {
            _ if is_summary(request) => text("Notes."),
            round => on("read", 2_000 + round).using(round * 1_000 * model_counts, 10),
        });
        rig.model.info.lock().unwrap().context_window = 20_000;
        rig.agent.clone().max_rounds(17).run("go").await;
        assert!(first_summary.contains(&rig.model.requests().iter().position(is_summary).unwrap()));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    /// Each round is the sizes of its calls' outputs, the size of an argument, and whether the user speaks first.
    #[test]
    fn any_trim_keeps_pairs_the_task_and_the_latest_words_within_the_window(
        window in 3_000..12_000_u32,
        rounds in prop::collection::vec((prop::collection::vec(0..6_000_usize, 1..7), 0..9_000_usize, prop::bool::weighted(0.2)), 1..14),
        summaries_work: bool,
    ) {
        let mut replies = rounds.clone().into_iter().enumerate().map(|(round, (sizes, argument, _))| {
            let write = call("write", json!({"path": format!("{round} {}", "x".repeat(argument))}));
            sizes.into_iter().fold(write, |reply, size| reply.and_call("read", path_of(size)))
        });
        let rig = Rig::answering(move |request| match is_summary(request) {
            true if summaries_work => text("Notes."),
            true => Say::Fail(ModelError::Refused("no".into())),
            false => replies.next().unwrap(),
        });
        rig.model.info.lock().unwrap().context_window = window;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let (mut conversation, mut latest) = (Conversation::new("The task."), "The task.".to_owned());
        for (round, (.., speaks)) in rounds.iter().enumerate() {
            if *speaks {
                latest = format!("Also this, {round}.");
                conversation.push(Message::user(&latest));
            }
            while conversation.rounds() as usize == round {
                runtime.block_on(rig.agent.round(&mut conversation, &())).unwrap();
                // The conversation itself, before the door to models has had a chance to repair it.
                prop_assert_eq!(unpaired(conversation.messages()), None);
                prop_assert_eq!(conversation.messages()[0].text(), "The task.");
                prop_assert!(conversation.messages().iter().any(|message| message.text() == latest));
            }
        }
        for request in rig.model.requests() {
            let messages: Vec<Message> = serde_json::from_value(request["messages"].clone()).unwrap();
            prop_assert!(estimate_tokens(&Request::new("", &messages, 0)) <= u64::from(window) * 3 / 4);
        }
    }
}
