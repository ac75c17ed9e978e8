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

/// The tokens, and how many of them are the opening that no conversation changes.
pub fn render(vocabulary: &Vocabulary, job: &Job) -> (Vec<u32>, usize) {
    let mut prompt = Prompt { vocabulary, tokens: Vec::new(), text: String::new() };
    let (examples, messages) = job.messages.split_at(job.examples);
    prompt.system(job);
    prompt.turns(examples);
    let opening = prompt.tokens.len();
    prompt.turns(messages);
    prompt.open_reply();
    prompt.flush();
    (prompt.tokens, opening)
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
        let text = job.system.trim_end();
        if text.is_empty() && job.tools.is_empty() {
            return;
        }
        self.open("system").write(text);
        if !job.tools.is_empty() {
            let tools: Vec<_> = job.tools.iter().map(if job.habits.brief_tools { signature } else { schema }).collect();
            let (before, after) = include_str!("tools.md").split_once("{tools}").unwrap_or_default();
            self.write(if text.is_empty() { "" } else { "\n\n" }).write(before).write(&tools.join("\n")).write(after);
            self.call(r#"{"name": <tool name>, "arguments": <object>}"#);
        }
        self.close();
    }

    fn turns(&mut self, messages: &[Message]) {
        for turn in messages.chunk_by(|a, b| matches!((a, b), (Message::Tool(_), Message::Tool(_)))) {
            match &turn[0] {
                Message::User { text, .. } => self.open("user").write(text).close(),
                Message::Assistant(said) => self.assistant(said),
                Message::Tool(_) => self.results(turn),
            }
        }
    }

    fn call(&mut self, json: &str) {
        self.mark(CALL_START).write("\n").write(json).write("\n").mark(CALL_END);
    }

    fn assistant(&mut self, said: &Assistant) {
        self.open_reply();
        self.write(&said.text);
        for (index, call) in said.calls.iter().enumerate() {
            self.write(if index == 0 && said.text.is_empty() { "" } else { "\n" });
            self.call(&spaced(&json!({"name": call.name, "arguments": call.arguments})));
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

fn signature(tool: &ToolSpec) -> String {
    let arguments = tool.parameters["properties"].as_object().into_iter().flat_map(|all| all.keys());
    format!("{}({}): {}", tool.name, arguments.cloned().collect::<Vec<_>>().join(", "), tool.description)
}

fn schema(tool: &ToolSpec) -> String {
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
