//! A run as its user sees it. Only the answer goes to standard output.

use std::{
    io::{self, IsTerminal, Write},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Instant,
};

pub use crate::printing::printable;
use indicatif::HumanCount;
use pagu_agent::{AgentEvent, Conversation, Event, Outcome, RecordError, Recorder, Status};
use pagu_llm::Models;
use pagu_protocol::{Usage, text::one_line};
use serde_json::Value;

const WIDTH: usize = 100;

#[derive(Clone, Copy)]
enum Tone {
    Dim = 2,
    Bad = 31,
    Warning = 33,
    Call = 36,
}

pub struct Progress {
    quiet: bool,
    /// Someone is watching, so text appears as it is generated.
    live: bool,
    colour: bool,
    is_session: bool,
    mid_line: AtomicBool,
    /// The whole answer so far has been streamed to the screen that standard output goes to.
    shown: AtomicBool,
    began: Instant,
}

impl Progress {
    pub fn new(quiet: bool, json: bool) -> Self {
        let watched = io::stderr().is_terminal();
        let colour = watched && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let live = watched && !quiet && !json;
        Self {
            quiet,
            live,
            colour,
            is_session: false,
            mid_line: false.into(),
            shown: false.into(),
            began: Instant::now(),
        }
    }

    pub fn in_session(self) -> Self {
        Self { is_session: true, ..self }
    }

    /// Names the model and what it may spend, before it spends anything.
    pub fn begin(&self, models: &Models, max_usd: Option<f64>) {
        let (model, caps) = (models.info(), models.caps());
        // Without a price, no limit in dollars holds.
        let binding = |usd: Option<f64>| usd.filter(|_| model.price.is_some());
        let limit = match (binding(max_usd), binding(caps.usd), caps.tokens) {
            (Some(usd), ..) => format!(" · at most ${usd}"),
            (_, Some(usd), _) => format!(" · capped at ${usd} a day"),
            (.., Some(tokens)) => format!(" · capped at {} tokens a day", HumanCount(tokens)),
            _ => String::new(),
        };
        self.note(Tone::Dim, &format!("{} on {}{limit}", model.name, model.provider));
    }

    pub fn answer(&self, answer: &str) -> io::Result<()> {
        match io::stdout().is_terminal() {
            true if self.shown.load(Relaxed) => Ok(()),
            true => writeln!(io::stdout(), "{}", printable(answer.trim_end())),
            false => writeln!(io::stdout(), "{}", answer.trim_end()),
        }
    }

    pub fn diff(&self, lines: &[String]) {
        self.end_line();
        for line in lines {
            let _ =
                writeln!(io::stderr(), "{}", if self.colour { crate::cli::undo::painted(line) } else { line.clone() });
        }
    }

    pub fn end(&self, id: &str, outcome: &Outcome) {
        if outcome.status != Status::Done {
            self.line(Tone::Bad, &format!("pagu: {}", outcome.result));
        }
        if !self.is_session && matches!(outcome.status, Status::MaxRounds | Status::Cancelled | Status::Budget) {
            self.note(Tone::Dim, "`pagu run --continue` carries on from here");
        }
        if let Some(warning) = &outcome.warning {
            self.line(Tone::Warning, &format!("warning: {warning}"));
        }
        let count = |n: usize, what: &str| format!("{n} {what}{}", if n == 1 { "" } else { "s" });
        let (rounds, calls) = (count(outcome.rounds as usize, "round"), count(outcome.tool_calls.len(), "tool call"));
        let (status, seconds) = (outcome.status.name(), self.began.elapsed().as_secs_f64());
        let (tokens, cost) = (HumanCount(outcome.usage.tokens()), cost(&outcome.usage));
        self.note(
            Tone::Dim,
            &format!("run {id}: {status} · {rounds} · {calls} · {seconds:.1} s · {tokens} tokens · {cost}"),
        );
    }

    fn show(&self, event: Event) {
        let indent = |depth: u32| "  ".repeat(depth as usize);
        match event {
            Event::Text { text } if self.live && !text.is_empty() => {
                let _ = write!(io::stderr(), "{}", printable(&text));
                self.mid_line.store(!text.ends_with('\n'), Relaxed);
                self.shown.store(true, Relaxed);
            }
            Event::ToolCall { name, arguments, depth } => {
                self.shown.store(false, Relaxed);
                self.note(Tone::Call, &format!("{}→ {}", indent(depth), describe(&name, &arguments)));
            }
            Event::ToolResult { success, preview, depth, .. } => {
                let (tone, mark) = if success { (Tone::Dim, '✓') } else { (Tone::Bad, '✗') };
                self.note(tone, &format!("{}  {mark} {}", indent(depth), one_line(&preview, WIDTH - 6)));
            }
            Event::ToolSkipped { reason, depth, .. } => {
                self.note(Tone::Warning, &format!("{}  not run: {reason}", indent(depth)));
            }
            Event::Context { message } => self.note(Tone::Dim, &one_line(&message, WIDTH)),
            Event::Warn { message } => self.line(Tone::Warning, &format!("warning: {message}")),
            _ => {}
        }
    }

    fn note(&self, tone: Tone, text: &str) {
        if !self.quiet {
            self.line(tone, text);
        }
    }

    /// A closed standard error is no reason to abandon the task.
    fn line(&self, tone: Tone, text: &str) {
        self.end_line();
        let (text, code) = (printable(text), tone as u8);
        let line = if self.colour { format!("\x1b[{code}m{text}\x1b[0m\n") } else { format!("{text}\n") };
        let _ = io::stderr().write_all(line.as_bytes());
    }

    fn end_line(&self) {
        if self.mid_line.swap(false, Relaxed) {
            let _ = writeln!(io::stderr());
        }
    }
}

impl Recorder for Progress {
    fn record(&self, event: &AgentEvent, _: &Conversation) -> Result<(), RecordError> {
        match event {
            AgentEvent::Reply(_) if self.live => self.end_line(),
            AgentEvent::Reply(reply) if !reply.message.calls.is_empty() && !reply.message.text.trim().is_empty() => {
                self.note(Tone::Dim, reply.message.text.trim());
            }
            _ => Event::of(event).into_iter().for_each(|event| self.show(event)),
        }
        Ok(())
    }
}

/// A call on one line: its name, then its arguments, the first text among them bare.
pub fn describe(name: &str, arguments: &Value) -> String {
    let arguments = arguments.as_object().into_iter().flatten().enumerate().map(|(at, (key, value))| match value {
        Value::String(text) if at == 0 => format!(" {}", one_line(text, WIDTH)),
        _ => format!(" {key}={}", one_line(&value.to_string(), 40)),
    });
    one_line(&format!("{name}{}", arguments.collect::<String>()), WIDTH - 4)
}

pub fn cost(usage: &Usage) -> String {
    match usage.usd {
        None if usage.tokens() > 0 => "cost unknown".into(),
        None | Some(0.0) => "no charge".into(),
        Some(..0.0001) => "under $0.0001".into(),
        Some(usd) => format!("{}${usd:.4}", if usage.estimated { "about " } else { "" }),
    }
}
