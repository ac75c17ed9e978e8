//! A few worked turns, from which a small model learns more than from any instruction.

use std::sync::LazyLock;

use pagu_protocol::{Assistant, Message, ToolCall, ToolResult, ToolSpec};

use crate::Request;

static EXAMPLES: LazyLock<Vec<Vec<Message>>> =
    LazyLock::new(|| include_str!("../../prompts/examples.md").split("\n## ").skip(1).enumerate().map(parse).collect());

/// The examples whose calls all fit one of `tools`.
pub(super) fn for_tools(tools: &[ToolSpec]) -> Vec<Message> {
    let fits = |call: &ToolCall| {
        let mut arguments = call.arguments.as_object().into_iter().flat_map(|arguments| arguments.keys());
        let tool = tools.iter().find(|tool| tool.name == call.name);
        tool.is_some_and(|tool| arguments.all(|name| tool.parameters["properties"].get(name).is_some()))
    };
    let usable = |message: &Message| match message {
        Message::Assistant(turn) => turn.calls.iter().all(fits),
        _ => true,
    };
    EXAMPLES.iter().filter(|example| example.iter().all(usable)).flatten().cloned().collect()
}

/// How many of a request's first messages are examples, and so the same in every conversation.
pub fn leading_examples(request: &Request) -> usize {
    let examples = for_tools(request.tools);
    if request.messages.starts_with(&examples) { examples.len() } else { 0 }
}

fn parse((number, example): (usize, &str)) -> Vec<Message> {
    let (mut id, mut name) = (String::new(), String::new());
    let lines = example.lines().skip(1).filter_map(|line| line.split_once(": ")).enumerate();
    let turns = lines.map(|(line, (speaker, rest))| {
        let text = rest.replace("\\n", "\n");
        match speaker {
            "user" => Message::user(text),
            "answer" => Message::assistant(text),
            "call" => {
                let (tool, arguments) = rest.split_once(' ').expect("an example's call has arguments");
                (id, name) = (format!("shown{number:02}{line:02}"), tool.into());
                let arguments = serde_json::from_str(arguments).expect("an example's arguments are JSON");
                let calls = vec![ToolCall { id: id.clone(), name: name.clone(), arguments }];
                Message::Assistant(Assistant { calls, ..Assistant::default() })
            }
            _ => Message::Tool(ToolResult { call_id: id.clone(), name: name.clone(), ok: true, text, images: vec![] }),
        }
    });
    turns.collect()
}
