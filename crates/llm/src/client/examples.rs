//! Worked turns, from which a small model learns more than from any instruction.
//!
//! It imitates most closely what it saw last, so a few fixed examples are followed by those most like its task.

use std::{collections::BTreeSet, sync::LazyLock};

use pagu_protocol::{Assistant, Message, ToolCall, ToolResult, ToolSpec, text::as_data};

use crate::Request;

/// The first examples of the file are always shown.
const FIXED: usize = 3;
const NEAREST: usize = 3;
/// An example much less like the task than the best one only leads astray.
const CLOSE_TO_BEST: f32 = 0.6;
/// About one word that no other example has.
const LEAST_LIKENESS: f32 = 3.5;
const FILLER: &str = "a an the of to in on at for and or is it its this that me my i be has have does do so out as what which who how make";
/// A task's start says what kind it is; the rest is mostly material.
const TELLING_WORDS: usize = 60;

static EXAMPLES: LazyLock<Vec<Example>> =
    LazyLock::new(|| include_str!("../../prompts/examples.md").split("\n## ").skip(1).enumerate().map(parse).collect());

struct Example {
    /// Of its heading and its task.
    words: BTreeSet<String>,
    turns: Vec<Message>,
}

impl Example {
    fn fits(&self, tools: &[ToolSpec]) -> bool {
        let fits = |call: &ToolCall| {
            let mut arguments = call.arguments.as_object().into_iter().flat_map(|arguments| arguments.keys());
            let tool = tools.iter().find(|tool| tool.name == call.name);
            tool.is_some_and(|tool| arguments.all(|name| tool.parameters["properties"].get(name).is_some()))
        };
        self.turns.iter().all(|turn| match turn {
            Message::Assistant(turn) => turn.calls.iter().all(fits),
            _ => true,
        })
    }

    /// The words it shares with the task, each counting the more the fewer examples have it.
    fn likeness(&self, task: &BTreeSet<String>) -> f32 {
        let holders = |word| EXAMPLES.iter().filter(|example| example.words.contains(word)).count();
        self.words.intersection(task).map(|word| (EXAMPLES.len() as f32 / holders(word) as f32).ln()).sum()
    }
}

fn fixed(tools: &[ToolSpec]) -> impl Iterator<Item = &'static Message> {
    EXAMPLES[..FIXED].iter().filter(|example| example.fits(tools)).flat_map(|example| &example.turns)
}

/// Chosen by the first message, so that they stay the same through a conversation and its prefix stays cached.
pub(super) fn for_request(request: &Request) -> Vec<Message> {
    let task = request.messages.first().map_or("", Message::text);
    // A task's first word is usually its verb, so it counts twice.
    let (all, verb) = (words(task), words(task.split_whitespace().next().unwrap_or_default()));
    let usable = EXAMPLES[FIXED..].iter().filter(|example| example.fits(request.tools));
    let mut ranked: Vec<_> =
        usable.map(|example| (example.likeness(&all) + example.likeness(&verb), example)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.truncate(NEAREST);
    let close = |(likeness, _): &&(f32, _)| *likeness > LEAST_LIKENESS.max(ranked[0].0 * CLOSE_TO_BEST);
    let nearest = ranked.iter().filter(close).rev().flat_map(|(_, example)| &example.turns);
    fixed(request.tools).chain(nearest).cloned().collect()
}

/// How many of a request's first messages are the fixed examples, and so the same in every conversation.
pub fn leading_examples(request: &Request) -> usize {
    fixed(request.tools).zip(request.messages).take_while(|(example, message)| example == message).count()
}

/// Addresses and numbers count by their kind, and file names by their ending and by whether there are several.
fn words(text: &str) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for written in text.split_whitespace().take(TELLING_WORDS) {
        let word = written.trim_matches(|letter: char| !letter.is_alphanumeric()).to_lowercase();
        words.extend(["?", "`"].into_iter().filter(|mark| written.contains(mark)).map(String::from));
        if word.contains("://") {
            words.insert("<address>".into());
        } else if word.parse::<f64>().is_ok() {
            words.insert("<number>".into());
        } else if let Some(dot) = word.rfind('.') {
            let kind = if words.contains("<file>") { "<files>" } else { "<file>" };
            words.extend([kind.into(), word[dot..].into()]);
        } else if !word.is_empty() && !FILLER.split(' ').any(|filler| filler == word) {
            words.insert(word.strip_suffix('s').filter(|stem| stem.len() > 3).unwrap_or(&word).into());
        }
    }
    words
}

fn parse((number, example): (usize, &str)) -> Example {
    let (mut id, mut name) = (String::new(), String::new());
    let (heading, body) = example.split_once('\n').expect("an example has turns");
    let lines = body.lines().filter_map(|line| line.split_once(": ")).enumerate();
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
            _ => {
                let text = speaker.strip_prefix("data from ").map_or(text.clone(), |source| as_data(source, &text));
                let ok = !text.starts_with("Error: ");
                Message::Tool(ToolResult { call_id: id.clone(), name: name.clone(), ok, text, images: vec![] })
            }
        }
    });
    let turns: Vec<_> = turns.collect();
    Example { words: words(&format!("{heading} {}", turns[0].text())), turns }
}
