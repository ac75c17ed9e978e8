//! Results for a person, or as JSON.

use std::{
    io::{self, ErrorKind, Write},
    process::ExitCode,
};

use anyhow::Result;
use pagu_memory::{Hit, Memory, Why};
use serde::Serialize;

const LINE_CHARS: usize = 300;

pub struct Printer {
    pub json: bool,
}

impl Printer {
    /// `value` as one line of JSON, or else `text`.
    pub fn either(&self, value: &impl Serialize, text: &str) -> Result<()> {
        if self.json {
            crate::printing::write(&(serde_json::to_string(value)? + "\n"))?;
        } else if !text.is_empty() {
            // A memory may come from a web page, and must not steer the terminal.
            writeln!(io::stdout(), "{}", text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', " "))?;
        }
        Ok(())
    }

    /// A list, or a word on standard error that there is none.
    pub fn list<T: Serialize>(&self, items: &[T], line: impl Fn(&T) -> String, when_empty: &str) -> Result<()> {
        if items.is_empty() && !self.json {
            eprintln!("{when_empty}");
        }
        self.either(&items, &items.iter().map(line).collect::<Vec<_>>().join("\n"))
    }

    pub fn memories(&self, memories: &[Memory]) -> Result<()> {
        self.list(memories, |memory| memory.line(LINE_CHARS), "No memories.")
    }

    pub fn memory(&self, memory: &Memory) -> Result<()> {
        let mut text = String::new();
        for (name, value) in serde_json::to_value(memory)?.as_object().into_iter().flatten() {
            if name != "content" && value.as_array().is_none_or(|items| !items.is_empty()) {
                text += &format!("{name}: {}\n", value.as_str().map_or_else(|| value.to_string(), String::from));
            }
        }
        self.either(memory, &format!("{text}\n{}", memory.content))
    }

    pub fn hits(&self, hits: &[Hit], explain: bool) -> Result<()> {
        #[derive(Serialize)]
        struct Shown<'a> {
            #[serde(flatten)]
            hit: &'a Hit,
            #[serde(skip_serializing_if = "Option::is_none")]
            why: Option<&'a Why>,
        }
        let line = |Shown { hit, why }: &Shown| {
            let why = why.map(|why| format!("\n     {why}")).unwrap_or_default();
            format!("{:.2} {}{why}", hit.score, hit.memory.line(LINE_CHARS))
        };
        let shown: Vec<_> = hits.iter().map(|hit| Shown { hit, why: explain.then_some(&hit.why) }).collect();
        self.list(&shown, line, "Nothing in the vault matches.")
    }
}

/// A reader that stops early, such as `head`, is no failure.
pub fn exit(result: Result<()>) -> Result<ExitCode> {
    let is_closed = |error: &anyhow::Error| match error.downcast_ref() {
        Some(pagu_memory::Error::Io(error)) => error.kind() == ErrorKind::BrokenPipe,
        _ => error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe),
    };
    match result {
        Err(error) if !is_closed(&error) => Err(error),
        _ => Ok(ExitCode::SUCCESS),
    }
}
