//! Parting a model's answer from the reasoning and the calls that it wrote into the same text.
//!
//! Text is held back until it is known to be part of the answer, so the outcome never depends on how it was split.

/// No tag is longer, spaces inside it included.
const LONGEST_TAG: usize = 24;

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Thought,
    ThoughtEnd,
    Call,
    CallEnd,
    /// Opens a call and is a part of it.
    Function,
    /// The beginning of a closing tag, at the very end.
    Stump,
}

const MARKS: [(&str, Mark); 17] = [
    ("<think>", Mark::Thought),
    ("<thinking>", Mark::Thought),
    ("<thought>", Mark::Thought),
    ("<reasoning>", Mark::Thought),
    ("[think]", Mark::Thought),
    ("</think>", Mark::ThoughtEnd),
    ("</thinking>", Mark::ThoughtEnd),
    ("</thought>", Mark::ThoughtEnd),
    ("</reasoning>", Mark::ThoughtEnd),
    ("[/think]", Mark::ThoughtEnd),
    ("<tool_call>", Mark::Call),
    ("<function_call>", Mark::Call),
    ("[tool_calls]", Mark::Call),
    ("<|python_tag|>", Mark::Call),
    ("</tool_call>", Mark::CallEnd),
    ("</function_call>", Mark::CallEnd),
    ("<function=", Mark::Function),
];

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Answer,
    /// Inside a span that this many backticks opened.
    Code(usize),
    Thought,
    Call,
}

#[derive(Default)]
pub(super) struct Filter {
    expects_calls: bool,
    /// Nothing is shown before a closing reasoning tag.
    muted: bool,
    place: Place,
    unread: String,
    /// How much of `answer` was handed out.
    shown: usize,
    pub answer: String,
    /// What stood inside each call tag.
    pub calls: Vec<String>,
    /// A reasoning tag closed that the reply had not opened.
    pub began_in_thought: bool,
    thought: bool,
}

enum Found {
    Mark(Mark, usize),
    Nothing,
    TooEarly,
}

impl Filter {
    pub fn new(expects_calls: bool, muted: bool) -> Self {
        Self { expects_calls, muted, ..Self::default() }
    }

    /// Reads a whole reply.
    pub fn whole(text: &str, expects_calls: bool) -> Self {
        let mut filter = Self::new(expects_calls, false);
        filter.read(text, true);
        filter.answer.truncate(filter.answer.trim_end().len());
        filter
    }

    /// Reads a fragment, and returns the text that is now known to be part of the answer.
    pub fn push(&mut self, fragment: &str) -> &str {
        self.read(fragment, false);
        if self.muted || self.shown == 0 && self.expects_calls && may_be_bare_call(&self.answer) {
            return "";
        }
        let fresh = self.answer[self.shown..].trim_end();
        self.shown += fresh.len();
        fresh
    }

    fn read(&mut self, fragment: &str, last: bool) {
        let text = std::mem::take(&mut self.unread) + fragment;
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let plain = rest.find(['<', '[', '`', '\n']).unwrap_or(rest.len());
            let taken = if plain > 0 { Some(self.keep(&rest[..plain])) } else { self.special(rest, last) };
            let Some(taken) = taken else { break };
            rest = &rest[taken..];
        }
        self.unread = rest.into();
    }

    /// Takes the backticks, line break or possible tag at the start of `rest`, unless more text must decide.
    fn special(&mut self, rest: &str, last: bool) -> Option<usize> {
        let ticks = rest.len() - rest.trim_start_matches('`').len();
        match self.place {
            _ if ticks == rest.len() && !last => return None,
            Place::Answer if ticks > 0 => self.place = Place::Code(ticks),
            Place::Code(opened) if ticks == opened || opened >= 3 && ticks > opened => self.place = Place::Answer,
            Place::Code(1 | 2) if rest.starts_with('\n') => self.place = Place::Answer,
            Place::Code(_) => {}
            _ => match find_mark(rest, last) {
                Found::TooEarly => return None,
                Found::Mark(_, length) if length == rest.len() && !last => return None,
                Found::Mark(mark, length) if self.obey(mark, &rest[..length], &rest[length..]) => return Some(length),
                _ => {}
            },
        }
        Some(self.keep(&rest[..ticks.max(1)]))
    }

    /// Whether the mark was markup rather than text.
    fn obey(&mut self, mark: Mark, written: &str, after: &str) -> bool {
        match (self.place, mark) {
            (Place::Thought, Mark::ThoughtEnd) => (self.place, self.muted) = (Place::Answer, false),
            (Place::Call, Mark::CallEnd) if !self.calls.last().is_some_and(|call| in_json_string(call)) => {
                self.place = Place::Answer;
            }
            (Place::Call, Mark::Call) if !self.calls.last().is_some_and(|call| in_json_string(call)) => {
                self.calls.push(String::new());
            }
            (_, Mark::Stump) => {}
            (Place::Thought | Place::Call, _) => return false,
            (_, Mark::Call | Mark::CallEnd | Mark::Function) if !self.expects_calls => return false,
            _ if self.answer.starts_with('{') && in_json_string(&self.answer) => return false,
            _ if is_mention(mark, &self.answer, after) => return false,
            (_, Mark::Thought) => (self.place, self.thought) = (Place::Thought, true),
            (_, Mark::ThoughtEnd) if !self.thought => {
                (self.began_in_thought, self.thought) = (true, true);
                // If some of it was shown, the rest waits for the end, when the answer is shown afresh.
                self.muted = self.shown > 0;
                self.answer.clear();
                self.calls.clear();
                self.shown = 0;
            }
            (_, Mark::Call | Mark::Function) => {
                self.place = Place::Call;
                self.calls.push(if mark == Mark::Function { written.into() } else { String::new() });
            }
            (_, Mark::ThoughtEnd | Mark::CallEnd) => {}
        }
        true
    }

    fn keep(&mut self, text: &str) -> usize {
        match (self.place, self.calls.last_mut()) {
            (Place::Thought, _) => {}
            (Place::Call, Some(call)) => call.push_str(text),
            _ if self.answer.is_empty() => self.answer.push_str(text.trim_start()),
            _ => self.answer.push_str(text),
        }
        text.len()
    }
}

/// Letter case and spaces inside a tag do not matter, and a line break may stand for its last bracket.
fn find_mark(text: &str, last: bool) -> Found {
    let mut seen = String::new();
    for (at, letter) in text.char_indices().take(LONGEST_TAG) {
        match letter {
            ' ' if at > 0 => continue,
            '\n' if seen.starts_with('<') => seen.push('>'),
            _ => seen.push(letter.to_ascii_lowercase()),
        }
        match MARKS.iter().find(|(tag, _)| tag.starts_with(&seen)) {
            Some((tag, mark)) if *tag == seen => return Found::Mark(*mark, at + 1),
            Some(_) => {}
            None => return Found::Nothing,
        }
    }
    match MARKS.iter().find(|(tag, _)| tag.starts_with(&seen)) {
        _ if text.len() >= LONGEST_TAG => Found::Nothing,
        _ if !last => Found::TooEarly,
        // The reply ended inside a tag.
        Some((_, Mark::ThoughtEnd | Mark::CallEnd)) if seen.len() > 2 => Found::Mark(Mark::Stump, text.len()),
        Some((_, Mark::Thought)) if seen.len() > 2 => Found::Mark(Mark::Thought, text.len()),
        _ => Found::Nothing,
    }
}

/// A tag that stands in a sentence as a word ("use the <think> tag") or in quotes is being talked about.
fn is_mention(mark: Mark, before: &str, after: &str) -> bool {
    let mut letters = before.chars().rev();
    let follows_word = match (letters.next(), letters.next()) {
        (Some(' '), Some(letter)) => letter.is_alphanumeric(),
        (Some('"' | '\'' | '('), Some(' ')) => true,
        _ => false,
    };
    let opens_something = match mark {
        Mark::Call => after.starts_with(['{', '[', '<', '\n']),
        Mark::Function => false,
        _ => after.starts_with(char::is_alphanumeric),
    };
    follows_word && !opens_something
}

fn in_json_string(json: &str) -> bool {
    let step = |(inside, escaped): (bool, bool), byte| match byte {
        b'"' if !escaped => (!inside, false),
        _ => (inside, inside && !escaped && byte == b'\\'),
    };
    json.trim_start().starts_with(['{', '[']) && json.bytes().fold((false, false), step).0
}

/// Whether an answer that begins so could still turn out to be nothing but a call in JSON.
fn may_be_bare_call(answer: &str) -> bool {
    if "```json".starts_with(answer) {
        return true;
    }
    let inside = answer.strip_prefix("```").map_or(answer, |fenced| fenced.strip_prefix("json").unwrap_or(fenced));
    inside.trim_start().trim_start_matches('[').trim_start().chars().next().is_none_or(|first| first == '{')
}
