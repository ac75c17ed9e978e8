//! Showing a model part of a document.

use pagu_documents::{Document, Part};

use crate::{Output, state::Caller};

/// Room for pagu's notes on what is missing.
const NOTES_CHARS: usize = 400;

/// As much as fits the output limit, so that it is never cut and saved in its turn.
pub(crate) fn show(document: &Document, part: &Part, source: &str) -> Output {
    let view = document.show(part, Caller::current().max_chars.saturating_sub(NOTES_CHARS));
    Output { images: view.images, ..Output::ok(view.text) }.noting(view.notes).outside(source)
}
