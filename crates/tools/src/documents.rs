//! Showing a model part of a document.

use pagu_documents::{Document, Part};

use crate::{Output, state::Caller};

/// Room for pagu's notes on what is missing.
const NOTES_CHARS: usize = 400;

/// As much as fits the output limit, so that it is never cut and saved in its turn.
pub(crate) fn show(document: &Document, part: &Part, source: &str, is_whole: bool) -> Output {
    let view = document
        .show(part, if is_whole { usize::MAX } else { Caller::current().max_chars.saturating_sub(NOTES_CHARS) });
    let notes = view.notes.iter().map(|note| format!("\n[{note}]"));
    let text = std::iter::once(view.text).chain(notes).collect::<String>();
    Output { images: view.images, ..Output::ok(text.trim_start_matches('\n')) }.outside(source)
}
