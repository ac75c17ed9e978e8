//! Memories as another agent reads them: one line each, within a budget, framed as data.

use pagu_memory::{Memory, terms};
use pagu_protocol::text::{as_data, one_line};

use crate::{
    Caller,
    prose::{BACKGROUND, FRAMES, sentences},
};

pub(crate) const SOURCE: &str = "pagu memory";
/// A line with less room than this for its text would only tease.
const LEAST_TEXT: usize = 80;
const MOST_TEXT: usize = 1_500;
/// Each line may take this share of the room that is left, so the best get the most.
const SHARE: usize = 3;
const SEARCHED_BYTES: usize = 20_000;

/// A text for another agent, which never grows past its room.
pub(crate) struct Page<'a> {
    caller: &'a Caller,
    lines: Vec<String>,
    room: usize,
    /// The memories on it.
    pub ids: Vec<String>,
}

impl<'a> Page<'a> {
    /// `chars` includes the frame.
    pub fn new(caller: &'a Caller, chars: usize) -> Self {
        let room = chars.saturating_sub(BACKGROUND.len() + as_data(SOURCE, "").len());
        Self { caller, lines: Vec::new(), room, ids: Vec::new() }
    }

    /// In characters.
    pub fn room(&self) -> usize {
        self.room
    }

    pub fn push(&mut self, line: &str) {
        let line = defused(line);
        if let Some(room) = self.room.checked_sub(line.chars().count() + 1) {
            self.room = room;
            self.lines.push(line);
        }
    }

    /// Adds the memories that are not on the page yet, in at most `chars`. A long one shows what matches `about`.
    pub fn list(&mut self, heading: &str, memories: &[Memory], about: &str, chars: usize) {
        let fresh: Vec<_> = memories.iter().filter(|memory| !self.ids.contains(&memory.id)).collect();
        let (mut heading, spared) = (heading, self.room.saturating_sub(chars));
        for (at, memory) in fresh.iter().enumerate() {
            let labels = format!("- {}{}", labels(memory, self.caller.project.as_deref()), doubt(memory, memories));
            let left = self.room.saturating_sub(spared + heading.len() + labels.chars().count() + 2);
            if left >= LEAST_TEXT.min(memory.content.len()) {
                let share = (left / (fresh.len() - at).min(SHARE)).clamp(left.min(3 * LEAST_TEXT), MOST_TEXT);
                if !heading.is_empty() {
                    self.push(std::mem::take(&mut heading));
                }
                self.push(&(labels + &excerpt(&defused(&memory.content), about, share)));
                self.ids.push(memory.id.clone());
            }
        }
    }

    /// Empty if nothing is on it.
    pub fn text(&self) -> String {
        if self.lines.is_empty() {
            String::new()
        } else {
            format!("{BACKGROUND}{}", framed(SOURCE, &self.lines.join("\n")))
        }
    }
}

pub(crate) fn framed(source: &str, text: &str) -> String {
    as_data(source, &defused(text))
}

/// A memory must not be able to close the frame that a host puts around it.
fn defused(text: &str) -> String {
    FRAMES.iter().fold(text.into(), |text: String, tag| text.replace(&format!("</{tag}"), &format!("<\\/{tag}")))
}

/// Dates do not tell which of a day's statements came later. A doubt is named only where its cause is shown too.
pub(crate) fn doubt(memory: &Memory, shown: &[Memory]) -> String {
    let cause = memory.doubt_among(shown);
    cause.map(|later| format!("(may have been changed by {}) ", one_line(&later.id, 80))).unwrap_or_default()
}

/// What stands before a memory's text: `[id] (date, kind, origin) title: `.
pub(crate) fn labels(memory: &Memory, here: Option<&str>) -> String {
    let origin = match (&memory.collection, &memory.path) {
        (Some(collection), Some(path)) => format!("{collection}/{path}"),
        (None, Some(path)) => format!("{} {path}", memory.source),
        _ => memory.source.to_string(),
    };
    let project = memory.project.as_deref().filter(|_| !memory.belongs_in(here));
    let labels = [
        Some(memory.timestamp.strftime("%F").to_string()),
        (memory.kind != "note").then(|| memory.kind.clone()),
        Some(origin),
        project.and_then(|path| path.rsplit('/').next()).map(|name| format!("project {name}")),
        memory.superseded_by.as_ref().map(|id| format!("outdated by {id}")),
    ];
    let labels: Vec<_> = labels.into_iter().flatten().map(|label| one_line(&label, 80)).collect();
    let title = memory.title.as_ref().map(|title| format!("{}: ", one_line(title, 80)));
    format!("[{}] ({}) {}", one_line(&memory.id, 200), labels.join(", "), title.unwrap_or_default())
}

/// The text on one line. If it is too long, the part from the sentence that has most of the words of `about`.
pub fn excerpt(text: &str, about: &str, max_chars: usize) -> String {
    if text.chars().nth(max_chars).is_none() || about.is_empty() {
        return one_line(text, max_chars);
    }
    let (wanted, text) = (terms(about), &text[..text.floor_char_boundary(SEARCHED_BYTES)]);
    // A sentence with no end in sight is taken in pieces.
    let words: Vec<Vec<_>> = sentences(text).map(|sentence| sentence.split_whitespace().collect()).collect();
    let pieces: Vec<_> =
        words.iter().flat_map(|words| words.chunks(max_chars / 10 + 1)).map(|it| it.join(" ")).collect();
    let best = (0..pieces.len()).rev().max_by_key(|at| terms(&pieces[*at]).intersection(&wanted).count());
    let (mut start, length) =
        (best.unwrap_or(0), |from: usize| pieces[from..].iter().map(|it| it.len() + 1).sum::<usize>());
    while start > 0 && length(start - 1) < max_chars {
        start -= 1;
    }
    one_line(&format!("{}{}", if start > 0 { "…" } else { "" }, pieces[start..].join(" ")), max_chars)
}
