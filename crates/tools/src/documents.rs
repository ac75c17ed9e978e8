//! Showing a model part of a document.

use pagu_documents::{Document, Part};

use crate::{Output, state::Caller};

/// The most characters of a document that this call may show.
pub(crate) fn room() -> usize {
    let caller = Caller::current();
    caller.document_chars.unwrap_or(caller.max_chars)
}

pub(crate) fn show(document: &Document, part: &Part, source: &str, room: usize) -> Output {
    let view = document.show(part, room);
    Output { images: view.images, is_fitted: true, ..Output::ok(view.text) }.noting(view.notes).outside(source)
}
