//! A conversation as the tokens of a ChatML prompt.

use pagu_protocol::{Assistant, Message, ToolSpec};
use serde_json::{Value, json};

use super::{
    Job,
    vocabulary::{TURN_END, TURN_START, Vocabulary},
};

pub const CALL_START: &str = "<tool_call>";
pub const CALL_END: &str = "</tool_call>";

struct Prompt<'a> {
    vocabulary: &'a Vocabulary,
    tokens: Vec<u32>,
    /// Text since the last marker, which is tokenised as one piece.
    text: String,
}

pub fn render(vocabulary: &Vocabulary, job: &Job) -> Vec<u32> {
    let mut prompt = Prompt { vocabulary, tokens: Vec::new(), text: String::new() };
    prompt.system(job);
    let both_results = |a: &Message, b: &Message| matches!((a, b), (Message::Tool(_), Message::Tool(_)));
    for turn in job.messages.chunk_by(both_results) {
        match &turn[0] {
            Message::User { text, .. } => prompt.open("user").write(text).close(),
            Message::Assistant(said) => prompt.assistant(said),
            Message::Tool(_) => prompt.results(turn),
        }
    }
    prompt.open_reply();
    prompt.flush();
    prompt.tokens
}

impl Prompt<'_> {
    fn write(&mut self, text: &str) -> &mut Self {
        self.text.push_str(text);
        self
    }

    fn flush(&mut self) {
        self.tokens.extend(self.vocabulary.encode(&std::mem::take(&mut self.text)));
    }

    fn mark(&mut self, marker: &str) -> &mut Self {
        let Some(token) = self.vocabulary.marker(marker) else { return self.write(marker) };
        self.flush();
        self.tokens.push(token);
        self
    }

    fn open(&mut self, role: &str) -> &mut Self {
        self.mark(TURN_START).write(role).write("\n")
    }

    fn close(&mut self) {
        self.mark(TURN_END).write("\n");
    }

    fn open_reply(&mut self) {
        self.open("assistant");
        if self.vocabulary.thinks {
            self.mark("<think>").write("\n\n").mark("</think>").write("\n\n");
        }
    }

    fn system(&mut self, job: &Job) {
        let mut text = job.system.trim_end().to_owned();
        if !job.tools.is_empty() {
            let tools: Vec<_> = job.tools.iter().map(describe).collect();
            let (before, after) = include_str!("tools.md").trim_end().split_once("{tools}").unwrap_or_default();
            self.open("system").write(&text).write(if text.is_empty() { "" } else { "\n\n" });
            self.write(before).write(&tools.join("\n"));
            text = after.into();
            for marker in [CALL_START, CALL_END] {
                let (before, after) = text.split_once(marker).unwrap_or_default();
                self.write(before).mark(marker);
                text = after.into();
            }
            self.write(&text).close();
        } else if !text.is_empty() {
            self.open("system").write(&text).close();
        }
    }

    fn assistant(&mut self, said: &Assistant) {
        self.open_reply();
        self.write(&said.text);
        for (index, call) in said.calls.iter().enumerate() {
            self.write(if index == 0 && said.text.is_empty() { "" } else { "\n" });
            let call = spaced(&json!({"name": call.name, "arguments": call.arguments}));
            self.mark(CALL_START).write("\n").write(&call).write("\n").mark(CALL_END);
        }
        self.close();
    }

    fn results(&mut self, results: &[Message]) {
        self.open("user");
        for (index, result) in results.iter().enumerate() {
            self.write(if index == 0 { "" } else { "\n" });
            self.mark("<tool_response>")
                .write("\n")
                .write(result.text().trim_end())
                .write("\n")
                .mark("</tool_response>");
        }
        self.close();
    }
}

fn describe(tool: &ToolSpec) -> String {
    spaced(&json!({"type": "function", "function": tool}))
}

/// JSON with a space after each comma and colon, as the models saw it in training and as the grammar writes it.
fn spaced(value: &Value) -> String {
    let list = |items: Vec<String>| items.join(", ");
    match value {
        Value::Array(items) => format!("[{}]", list(items.iter().map(spaced).collect())),
        Value::Object(fields) => {
            format!(
                "{{{}}}",
                list(fields.iter().map(|(key, value)| format!("{}: {}", json!(key), spaced(value))).collect())
            )
        }
        plain => plain.to_string(),
    }
}
