//! What a chat shows: the answer as it is written, the tools behind it, and what the crab says unasked.

use std::io::Write;

use pagu_crab::Crab;
use pagu_protocol::{ApprovalState, Entry, Event, text::one_line};
use rustyline::{DefaultEditor, ExternalPrinter};

use super::line::News;
use crate::cli::run::{describe, printable};

/// A crab's marks, which are for pagu and not for its owner.
const MARKS: [&str; 2] = ["[importance", "[project done]"];

pub struct Screen {
    name: String,
    /// Prints above a prompt that is being edited. There is none without a terminal.
    above_prompt: Option<Box<dyn ExternalPrinter + Send>>,
    /// The journal's length when the owner last spoke.
    asked_at: u64,
    streamed: String,
    shown: usize,
}

impl Screen {
    pub fn new(crab: &Crab, editor: &mut DefaultEditor) -> Self {
        let above_prompt = editor.create_external_printer().ok().map(|printer| Box::new(printer) as _);
        let name = crab.identity().name.clone();
        Self { name, above_prompt, asked_at: 0, streamed: String::new(), shown: 0 }
    }

    pub fn expect_answer_after(&mut self, seq: u64) {
        self.asked_at = seq;
    }

    /// Holds back whatever may yet turn out to be a mark.
    pub fn stream(&mut self, fragment: &str) {
        self.streamed += &printable(fragment);
        let is_mark = |rest: &str| MARKS.iter().any(|mark| mark.starts_with(rest) || rest.starts_with(mark));
        let lower = self.streamed.to_ascii_lowercase();
        let end = lower.match_indices('[').map(|(at, _)| at).find(|at| is_mark(&lower[*at..])).unwrap_or(lower.len());
        if let Some(fresh) = self.streamed[..end].trim_end().get(self.shown..).filter(|fresh| !fresh.is_empty()) {
            let speaker = if self.shown == 0 { format!("{}: ", self.name) } else { String::new() };
            out(&format!("{speaker}{fresh}"));
            self.shown += fresh.len();
        }
    }

    /// Shows an event while an answer is awaited. True if the answer may now be complete.
    pub fn show(&mut self, entry: &Entry) -> bool {
        if entry.seq <= self.asked_at {
            self.spoken(&entry.event).inspect(|line| out(line));
            return false;
        }
        match &entry.event {
            Event::ToolCall { name, arguments, activity, .. } if *activity != pagu_protocol::Activity::Talking => {
                self.end_line();
                eprintln!("  · {}", printable(&describe(name, arguments)));
            }
            Event::ToolResult { ok: false, output, .. } => eprintln!("    {}", printable(&one_line(output, 200))),
            Event::Said { text, .. } => {
                let text = printable(text);
                match text.strip_prefix(self.streamed[..self.shown].trim_start()).filter(|_| self.shown > 0) {
                    Some(rest) => out(rest),
                    None => {
                        self.end_line();
                        out(&format!("{}: {text}\n", self.name));
                    }
                }
                self.end_line();
                return true;
            }
            event @ Event::Approval { .. } => {
                self.end_line();
                self.spoken(event).inspect(|line| out(line));
            }
            Event::Notice { text } => {
                self.end_line();
                eprintln!("  ({})", printable(text));
            }
            Event::CycleEnd { .. } => {
                self.end_line();
                return true;
            }
            _ => {}
        }
        false
    }

    /// Shows news that comes while the owner is at the prompt.
    pub fn aside(&mut self, news: &News) {
        let News::Entry(entry) = news else { return };
        match (self.spoken(&entry.event), &mut self.above_prompt) {
            (Some(line), Some(printer)) => drop(printer.print(line)),
            (Some(line), None) => out(&line),
            (None, _) => {}
        }
    }

    pub fn interrupted(&mut self) {
        self.end_line();
        eprintln!(" Interrupted.");
    }

    fn spoken(&self, event: &Event) -> Option<String> {
        match event {
            Event::Said { text, .. } => Some(format!("{}: {}\n", self.name, printable(text))),
            Event::Approval { id, state: ApprovalState::Pending, text, .. } => {
                Some(format!("{} asks to call: {}\n  /approve {id} or /refuse {id}\n", self.name, printable(text)))
            }
            _ => None,
        }
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.shown) > 0 {
            out("\n");
        }
        self.streamed.clear();
    }
}

pub fn out(text: &str) {
    // A reader that has gone loses nothing: the journal has it all.
    let _ = crate::printing::write(text).and_then(|()| std::io::stdout().flush());
}
