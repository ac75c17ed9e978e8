//! The live feed in the terminal. Like every front end, it only reads the journal from its own cursor.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal, Write},
    sync::{Arc, LazyLock},
};

use anyhow::Result;
use jiff::Timestamp;
use pagu_crab::{Crab, Driver};
use pagu_protocol::{
    Activity, ApprovalState, Clock, Entry, Event, Live, SystemClock, Trigger,
    text::{clip, one_line},
};
use serde_json::Value;
use tokio::sync::broadcast::{Receiver, error::RecvError};

use super::undo;

const PAGE: usize = 200;
const LONGEST_TEXT: usize = 2_000;

const PLAIN: &str = "0";
const DIM: &str = "2";
const RED: &str = "31";
const GREEN: &str = "32";
const YELLOW: &str = "33";
const BLUE: &str = "34";
const MAGENTA: &str = "35";
const BOLD_CYAN: &str = "1;36";

pub static COLOURED: LazyLock<bool> =
    LazyLock::new(|| io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty()));

pub struct Feed {
    driver: Arc<dyn Driver>,
    live: Receiver<Live>,
    cursors: BTreeMap<String, u64>,
    since: Timestamp,
}

impl Feed {
    /// Shows what happens from now on. It opens no crab before it has news.
    pub fn new(driver: Arc<dyn Driver>) -> Self {
        Self { live: driver.watch(), driver, cursors: BTreeMap::new(), since: Timestamp::now() }
    }

    /// Prints from a thread of its own, so that a terminal that is slow or held never holds up a crab.
    pub fn show(mut self) {
        std::thread::spawn(move || {
            loop {
                let crabs = match self.live.blocking_recv() {
                    Ok(Live::Journal { crab }) => vec![crab],
                    Ok(Live::Fragment { .. }) => continue,
                    Err(RecvError::Lagged(_)) => self.cursors.keys().cloned().collect(),
                    Err(RecvError::Closed) => return,
                };
                // One reading serves all the news that has gathered meanwhile.
                std::thread::sleep(std::time::Duration::from_millis(50));
                let mut crabs: std::collections::BTreeSet<_> = crabs.into_iter().collect();
                while let Ok(news) = self.live.try_recv() {
                    if let Live::Journal { crab } = news {
                        crabs.insert(crab);
                    }
                }
                for id in crabs {
                    // A crab that cannot be read is the driver's to report, and a closed pipe is nobody's loss.
                    let _ = self.catch_up(&id);
                }
            }
        });
    }

    fn catch_up(&mut self, id: &str) -> Result<()> {
        let crab = self.driver.crab(id)?;
        if !self.cursors.contains_key(id) {
            let latest = crab.journal().events_before(u64::MAX, PAGE)?;
            let first_new = latest.iter().find(|entry| entry.at.as_millisecond() >= self.since.as_millisecond());
            let seen = first_new.map(|entry| entry.seq - 1).or(latest.last().map(|entry| entry.seq));
            self.cursors.insert(id.into(), seen.unwrap_or_default());
        }
        loop {
            let cursor = self.cursors.entry(id.into()).or_default();
            let entries = crab.journal().events_after(*cursor, PAGE)?;
            let Some(last) = entries.last() else { return Ok(()) };
            *cursor = last.seq;
            entries.iter().try_for_each(|entry| print(&crab, entry))?;
        }
    }
}

pub fn print(crab: &Crab, entry: &Entry) -> io::Result<()> {
    let Some((colour, label, text)) = describe(&entry.event, &crab.identity().id) else { return Ok(()) };
    let is_today = clock(entry.at, "%F") == clock(Timestamp::now(), "%F");
    let margin = format!("{} {}", clock(entry.at, if is_today { "%T" } else { "%F %T" }), crab.identity().name);
    let indent = margin.chars().count() + 11;
    let columns = rustix::termios::tcgetwinsize(io::stdout()).map_or(0, |size| usize::from(size.ws_col));
    let width = if columns > indent + 20 { columns - indent - 1 } else { usize::MAX };
    let mut lines = wrap(&clip(&text, LONGEST_TEXT), width);
    if let Event::Changed { change, .. } = &entry.event {
        let diff = undo::glimpse(&crab.history(), change, &format!(" --crab {}", crab.identity().id));
        for line in diff.unwrap_or_default() {
            let line = if line.starts_with('`') { line } else { clip(&line, width).into_owned() };
            lines.push(if *COLOURED { undo::painted(&line) } else { line });
        }
    }
    let text = lines.join(&format!("\n{:indent$}", ""));
    let gap = if matches!(entry.event, Event::CycleStart { .. }) { "\n" } else { "" };
    if *COLOURED {
        writeln!(io::stdout(), "{gap}\x1b[{DIM}m{margin}\x1b[0;{colour}m {label:>8}  {text}\x1b[0m")
    } else {
        writeln!(io::stdout(), "{gap}{margin} {label:>8}  {text}")
    }
}

fn describe(event: &Event, crab: &str) -> Option<(&'static str, &'static str, String)> {
    Some(match event {
        Event::Hatched { .. } => (GREEN, "hatches", String::new()),
        Event::Message { text, from: pagu_protocol::Origin::Agent(name), .. } => {
            (BOLD_CYAN, "hears", format!("{name}: {text}"))
        }
        Event::Message { text, .. } => (BOLD_CYAN, "hears", text.clone()),
        Event::Said { text, .. } => (BOLD_CYAN, "says", text.clone()),
        Event::FileDropped { path } => (BOLD_CYAN, "is given", path.clone()),
        Event::CycleStart { cycle, trigger, mood } => {
            let why = match trigger {
                Trigger::File => "a file from you",
                Trigger::Message => "a message",
                Trigger::Wake => "waking up",
                Trigger::Focus => "focus mode",
                Trigger::Free | Trigger::Assignment | Trigger::Project => mood.as_deref().unwrap_or_default(),
            };
            (DIM, "cycle", format!("{cycle}: {why}"))
        }
        Event::Thought { text, .. } => (PLAIN, "thinks", text.clone()),
        Event::ToolCall { activity: Activity::Talking | Activity::Moving, .. } => return None,
        Event::ToolCall { name, arguments, .. } => (BLUE, "uses", format!("{name} {}", gist(arguments))),
        Event::ToolResult { ok: false, output, .. } => (YELLOW, "fails", one_line(output, 200)),
        Event::Moved { location } => (DIM, "walks", format!("to the {location:?}").to_lowercase()),
        Event::Wrote { path } => (GREEN, "writes", path.clone()),
        Event::Changed { files: 1, .. } => (PLAIN, "changed", "1 file".into()),
        Event::Changed { files, .. } => (PLAIN, "changed", format!("{files} files")),
        Event::Undone { text, undone, .. } => (YELLOW, if *undone { "undo" } else { "redo" }, text.clone()),
        Event::Reflection { text, sources, .. } => (MAGENTA, "realises", format!("{text} [{}]", sources.join(", "))),
        Event::Plan { focus, text, .. } => (MAGENTA, "plans", format!("{text}\nNext: {focus}")),
        Event::Resting { reason, until } => {
            let is_soon = |until: &Timestamp| until.duration_since(Timestamp::now()).as_hours() < 12;
            let time = |until: Timestamp| clock(until, if is_soon(&until) { "%H:%M:%S" } else { "%a %H:%M" });
            (DIM, "rests", format!("until {}: {reason}", until.map_or("you speak".into(), time)))
        }
        Event::Focus { on } => (YELLOW, "focus", if *on { "on" } else { "off" }.into()),
        Event::Pause { on } => (YELLOW, if *on { "pauses" } else { "resumes" }, String::new()),
        Event::Approval { id, state: ApprovalState::Pending, text, .. } => (
            BOLD_CYAN,
            "asks",
            format!("{id}: {}\n`pagu approval --crab {crab}` shows and answers it", one_line(text, 300)),
        ),
        Event::Approval { id, state, .. } => {
            (YELLOW, "request", format!("{id} is {}", format!("{state:?}").to_lowercase()))
        }
        Event::JobChanged { text, .. } => (YELLOW, "schedule", text.clone()),
        Event::JobEnd { job, ok, output, .. } => {
            let text = format!("{}: {}", job.as_deref().unwrap_or("by hand"), one_line(output, 200));
            if *ok { (BLUE, "ran", text) } else { (RED, "failed", text) }
        }
        Event::Project { project, text, .. } => (GREEN, "project", format!("{project}: {text}")),
        Event::Progress { text, .. } => (DIM, "works", text.clone()),
        Event::Notice { text } => (YELLOW, "notice", text.clone()),
        Event::Error { text } => (RED, "error", text.clone()),
        _ => return None,
    })
}

/// The argument that says most about a call.
fn gist(arguments: &Value) -> String {
    let telling = ["path", "query", "url", "command"].iter().find_map(|key| arguments[key].as_str());
    one_line(&telling.map_or_else(|| arguments.to_string(), Into::into), 120)
}

fn clock(at: Timestamp, format: &str) -> String {
    at.to_zoned_datetime(SystemClock.zone()).strftime(format).to_string()
}

/// Lines of at most `width`, without the control characters by which outside text could steer the terminal.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in text.lines().filter(|line| !line.trim().is_empty()) {
        let mut line = String::new();
        for word in paragraph.split(|letter: char| letter == ' ' || letter.is_control()) {
            if !line.is_empty() && line.chars().count() + word.chars().count() > width {
                lines.push(std::mem::take(&mut line).trim_end().into());
            }
            line.extend([word, " "]);
        }
        lines.push(line.trim_end().into());
    }
    lines
}
