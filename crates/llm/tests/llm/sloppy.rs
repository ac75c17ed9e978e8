use std::sync::{Arc, Mutex};

use pagu_llm::{Caps, Charge, Meter, Model, ModelError, ModelInfo, Models, OnText, Reply, Request};
use pagu_protocol::{Assistant, Message};
use pagu_testkit::TestClock;
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::support::*;

const TEA: &str = r#"{"path":"tea.txt"}"#;
const JAM: &str = r#"{"path":"jam.txt"}"#;

fn fragment(index: Option<u32>, id: &str, name: &str, arguments: &str) -> Value {
    let mut fragment = json!({"function": {"arguments": arguments}});
    index.into_iter().for_each(|index| fragment["index"] = index.into());
    if !id.is_empty() {
        fragment["id"] = id.into();
    }
    if !name.is_empty() {
        fragment["function"]["name"] = name.into();
    }
    json!({"tool_calls": [fragment]})
}

#[tokio::test]
async fn calls_are_rebuilt_however_their_fragments_are_labelled() {
    let (zero, one, read) = (Some(0), Some(1), "read_file");
    let ((tea_a, tea_b), (jam_a, jam_b)) = (TEA.split_at(9), JAM.split_at(9));
    let labellings = [
        vec![(zero, "k1", read, TEA), (zero, "k2", read, JAM)],
        vec![(None, "k1", read, TEA), (None, "k2", read, JAM)],
        vec![(zero, "", read, TEA), (zero, "", read, JAM)],
        vec![(None, "", read, TEA), (None, "", read, JAM)],
        vec![(zero, "k", read, TEA), (one, "k", read, JAM)],
        vec![(zero, "k", read, TEA), (zero, "k", read, JAM)],
        vec![(zero, "k", read, ""), (zero, "", "", TEA), (zero, "k", read, ""), (zero, "", "", JAM)],
        vec![(zero, "k1", read, tea_a), (one, "k2", read, jam_a), (zero, "", "", tea_b), (one, "", "", jam_b)],
        vec![(zero, "k1", read, tea_a), (zero, "k2", read, jam_a), (zero, "k1", "", tea_b), (zero, "k2", "", jam_b)],
        vec![(zero, "k1", read, tea_a), (zero, "k1", read, tea_b), (one, "k2", read, jam_a), (one, "k2", read, jam_b)],
        vec![(zero, "k1", read, tea_a), (zero, "k2", "", tea_b), (one, "k3", read, jam_a), (one, "k4", "", jam_b)],
        vec![(zero, "k1", read, tea_a), (one, "", "", tea_b), (Some(2), "k2", read, jam_a), (Some(3), "", "", jam_b)],
        vec![(zero, "k1", read, "{}"), (zero, "", "", TEA), (one, "k2", read, JAM), (one, "k2", read, JAM)],
        vec![(zero, "k1", read, TEA), (zero, "k1", read, ""), (one, "k2", read, JAM), (one, "k2", read, "")],
        vec![(zero, "k1", "", tea_a), (zero, "", read, tea_b), (one, "k2", "", ""), (one, "", read, JAM)],
    ];
    let server = Server::new([]);
    let caller = server.custom();
    for labelling in labellings {
        let deltas = Vec::from_iter(labelling.iter().map(|(index, id, name, text)| fragment(*index, id, name, text)));
        server.will(Answer::deltas(&deltas, "stop"));
        let reply = caller.ask().await.unwrap_or_else(|error| panic!("{labelling:?}: {error}"));
        assert_eq!(calls(&reply), json!([[read, {"path": "tea.txt"}], [read, {"path": "jam.txt"}]]), "{labelling:?}");
        let [first, second] = &reply.message.calls[..] else { unreachable!() };
        assert!(!first.id.is_empty() && !second.id.is_empty() && first.id != second.id);
    }
}

#[tokio::test]
async fn a_cut_call_is_never_patched_up() {
    let cut = fragment(Some(1), "k2", "write_file", r#"{"path":"plan.md","content":"First, bu"#);
    let whole = fragment(Some(0), "k1", "read_file", TEA);
    let server = Server::new([
        Answer::deltas(&[whole.clone(), cut.clone()], "length"),
        Answer::deltas(&[whole, fragment(Some(1), "k2", "write_file", "")], "length"),
        Answer::deltas(&[json!({"content": r#"<tool_call>{"name":"write_file","arguments":{"path":"pl"#})], "length"),
        Answer::events(&[json!({"choices": [{"delta": cut}]})]),
        Answer::deltas(&[cut], "tool_calls"),
        Answer::deltas(&[fragment(Some(0), "k3", "now", "")], "tool_calls"),
    ]);
    let caller = server.custom();
    for kept in [1, 1, 0] {
        let reply = caller.ask().await.unwrap();
        assert_eq!((reply.cut_off, reply.message.calls.len(), reply.message.text.as_str()), (true, kept, ""));
    }
    assert_eq!(calls(&caller.ask().await.unwrap()), json!([["now", {}]]));
    assert!(server.bodies()[5]["messages"].to_string().contains("could not be read"));
}

#[tokio::test]
async fn harmless_slips_in_arguments_are_forgiven() {
    let server = Server::new([]);
    let caller = server.custom();
    let slips = [
        ("{\"a\": \"x\ny\",}", json!({"a": "x\ny"})),
        ("{'a': 'it\\'s \"so\"', b: [True, None, 1e3,]}", json!({"a": "it's \"so\"", "b": [true, null, 1e3]})),
        (r#"{"a": "\d+, ]"}}"#, json!({"a": "\\d+, ]"})),
        ("```json\n{\"a\": 1}\n```", json!({"a": 1})),
        (r#""{\"a\": 1}""#, json!({"a": 1})),
        ("null", json!({})),
    ];
    for (written, meant) in slips {
        server.will(Answer::deltas(&[fragment(Some(0), "k", "now", written)], "tool_calls"));
        assert_eq!(calls(&caller.ask().await.unwrap()), json!([["now", meant]]), "{written}");
    }
}

/// Says its fragments, whatever it is asked.
struct Fragments(Vec<String>);

#[async_trait::async_trait]
impl Model for Fragments {
    fn info(&self) -> ModelInfo {
        ModelInfo::new("test", "fragments", 8_000)
    }

    async fn complete(&self, _: &Request<'_>, on_text: OnText<'_>) -> Result<Reply, ModelError> {
        self.0.iter().for_each(|fragment| on_text(fragment));
        Ok(Reply { message: Assistant { text: self.0.concat(), ..Assistant::default() }, ..Reply::default() })
    }
}

fn door(fragments: Vec<String>) -> Models {
    let clock = TestClock::at(NOON);
    Models::new(Arc::new(Fragments(fragments)), Meter::in_memory(clock.clone()), Caps::default(), clock)
}

/// The answer, what was streamed, and the calls.
fn hear(models: &Models) -> Result<(String, String, Value), ModelError> {
    let (shown, messages) = (Mutex::new(String::new()), [Message::user("Go on.")]);
    let request = Request { tools: &tools(), ..Request::new("", &messages, 100) };
    let reply = block_on(models.ask(&request, &Charge::owner("task"), &|text| shown.lock().unwrap().push_str(text)))?;
    Ok((reply.message.text.clone(), shown.into_inner().unwrap(), calls(&reply)))
}

fn by_letter(text: &str) -> Models {
    door(text.chars().map(String::from).collect())
}

#[test]
fn a_call_written_as_text_is_a_call() {
    let call = r#"{"name":"read_file","arguments":{"path":"tea.txt"}}"#;
    for (written, answer) in [
        (format!("<tool_call>{call}</tool_call>"), ""),
        (format!("Let me look.\n<tool_call>\n{call}\n"), "Let me look."),
        (format!("I will read it <tool_call>{call}</tool_call>"), "I will read it"),
        (format!("<think>Hm.</think>\n{call}"), ""),
        (format!("```json\n{call}\n```"), ""),
        (format!("[TOOL_CALLS] [{call}]"), ""),
        (format!("[TOOL_CALLS]read_file[ARGS]{TEA}"), ""),
        (call.replace("arguments", "parameters"), ""),
        (format!("<function=read_file>{TEA}</function>"), ""),
        (
            "<tool_call>\n<function=read_file>\n<parameter=path>\ntea.txt\n</parameter>\n</function>\n</tool_call>"
                .into(),
            "",
        ),
        (call.into(), ""),
    ] {
        let expected = (answer.into(), answer.into(), json!([["read_file", {"path": "tea.txt"}]]));
        assert_eq!(hear(&by_letter(&written)).unwrap(), expected, "{written}");
    }
    let content = "<think> and </tool_call>";
    let call = json!({"name": "write_file", "arguments": {"content": content}});
    for written in [format!("<tool_call>{call}</tool_call>"), call.to_string()] {
        assert_eq!(hear(&by_letter(&written)).unwrap().2, json!([["write_file", {"content": content}]]));
    }
}

#[test]
fn reasoning_never_reaches_the_answer() {
    let split = door(["<th", "ink>They want a sum.</thi", "nk>It is 12."].map(String::from).into());
    let malformed = [
        "\n<THINK>They want `a sum.</think >\n\nIt is 12.",
        "<thinking>They want a sum.</think>It is 12.</think>",
        "<think\nThey want a sum.</think\nIt is 12.",
        "<think><think>They want a sum.</think>It is 12.\n<think>Or is it",
        "It is <think>a sum</think>12.",
        "[THINK]They want a sum.[/THINK]It is 12.</thi",
    ];
    for models in malformed.map(by_letter).into_iter().chain([split]) {
        assert_eq!(hear(&models).unwrap(), ("It is 12.".into(), "It is 12.".into(), json!([])));
    }
    // With no opening tag, only the closing one shows that it was reasoning. From then on it is expected.
    let unopened = by_letter("They want a sum.</think>It is 12.");
    assert_eq!(hear(&unopened).unwrap().0, "It is 12.");
    assert_eq!(hear(&unopened).unwrap().1, "It is 12.");
}

#[test]
fn text_about_markup_is_delivered_whole() {
    for text in [
        "Wrap it in `<think>` and go on.",
        "Use the <think> tag, and end with </think> or \"</thinking>\".",
        "A call is wrapped in <tool_call> tags.",
        "A call looks like this:\n```json\n{\"name\":\"read_file\",\"arguments\":{\"path\":\"tea.txt\"}}\n```\nSee?",
        "Like so:\n```\n<tool_call>{\"name\":\"now\"}</tool_call>\n```",
        "{\"name\": \"Ada\", \"arguments\": {}}",
        "{\"name\": \"now\", \"description\": \"Tell the time.\"}",
        "[1] says that a < b, and <b>so</b> on <",
    ] {
        assert_eq!(hear(&by_letter(text)).unwrap(), (text.into(), text.into(), json!([])));
    }
}

#[test]
fn any_split_of_the_text_streams_exactly_the_answer() {
    let pieces = vec![
        "<think>",
        "</think>",
        "<tool_call>",
        "</tool_call>",
        "{\"name\":\"now\"}",
        "`",
        "```",
        "\n",
        " ",
        "é",
        "so",
        "<",
        "</thi",
        "[",
        "{",
        "\"",
        ".",
        "json",
    ];
    let property = |(pieces, size): (Vec<&str>, usize)| {
        let text = format!("<think></think>{}", pieces.concat());
        let letters = Vec::from_iter(text.chars());
        let split = hear(&door(letters.chunks(size).map(String::from_iter).collect()));
        prop_assert_eq!(&split, &hear(&door(vec![text])));
        if let Ok((answer, shown, _)) = split {
            prop_assert_eq!(answer, shown);
        }
        Ok(())
    };
    seeded(500).run(&(vec(select(pieces), 0..10), 1..6_usize), property).unwrap();
}

#[tokio::test]
async fn an_empty_reply_is_retried_three_times() {
    let server = Server::new(["", "Saved.", "", " ", "<think>Hm.", "", "unheard"].map(Answer::text));
    let caller = server.custom();
    let reply = caller.ask().await.unwrap();
    assert_eq!((reply.message.text.as_str(), reply.usage.output_tokens), ("Saved.", 20));
    assert!(caller.ask().await.unwrap_err().to_string().contains("gave no answer"));
    assert_eq!(caller.providers.meter().today(&Caps::default()).unwrap().calls, 6);
}

#[tokio::test]
async fn a_server_that_does_not_stream_is_understood() {
    let call = json!({"id": "k", "function": {"name": "read_file", "arguments": {"path": "tea.txt"}}});
    let whole = json!({"choices": [{"message": {"content": "Here.", "tool_calls": [call]}}]});
    let reply = Server::new([Answer::of(200, format!("{whole:#}"))]).custom().ask().await.unwrap();
    assert_eq!((calls(&reply), reply.message.text.as_str()), (json!([["read_file", {"path": "tea.txt"}]]), "Here."));
}
