//! What a call produces.

use std::fmt::Display;

use pagu_protocol::{Image, ToolCall, ToolResult, text};

/// What a call produced. `text` is undecorated; [`Output::into_result`] makes what a model sees.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    pub ok: bool,
    pub text: String,
    pub images: Vec<Image>,
    /// The result comes later, from outside the loop.
    pub waiting: bool,
    /// Where the text came from, when someone other than pagu or the owner wrote it.
    pub source: Option<String>,
    /// pagu's own words on the call. A model sees them after the text, and outside its frame.
    pub notes: Vec<String>,
    /// The tool has sized it for the model and says how to get the rest, so it is not cut.
    pub is_fitted: bool,
}

impl Output {
    pub fn ok(text: impl Into<String>) -> Self {
        Self { ok: true, text: text.into(), ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { ok: false, text: text.into(), ..Self::default() }
    }

    pub fn waiting() -> Self {
        Self { ok: true, waiting: true, ..Self::default() }
    }

    /// Marks the text as outside text from `source`: a file, an address, a command.
    pub fn outside(self, source: impl Into<String>) -> Self {
        Self { source: Some(source.into()), ..self }
    }

    /// Adds a word on what the text lacks, such as how to read on.
    pub fn noting(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes.extend(notes.into_iter().map(|note| format!("[{note}]")));
        self
    }

    /// The text and the notes, for a person.
    pub fn whole(&self) -> String {
        self.with_notes(self.text.clone())
    }

    fn with_notes(&self, text: String) -> String {
        self.notes.iter().fold(text, |text, note| {
            if text.is_empty() { note.clone() } else { format!("{}\n{note}", text.trim_end_matches('\n')) }
        })
    }

    /// The answer to `call` as a model sees it: outside text is framed as data, and a failure says that it is one.
    pub fn into_result(self, call: &ToolCall) -> ToolResult {
        let text = match &self.source {
            _ if self.text.trim().is_empty() => "(no output)".into(),
            Some(source) => text::as_data(source, &self.text),
            None => self.text.clone(),
        };
        let text = self.with_notes(if self.ok { text } else { format!("Error: {text}") });
        ToolResult { call_id: call.id.clone(), name: call.name.clone(), ok: self.ok, text, images: self.images }
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self::ok(text)
    }
}

impl From<&str> for Output {
    fn from(text: &str) -> Self {
        Self::ok(text)
    }
}

impl<O: Into<Output>, E: Display> From<Result<O, E>> for Output {
    fn from(result: Result<O, E>) -> Self {
        result.map_or_else(|error| Self::error(format!("{error:#}")), Into::into)
    }
}
